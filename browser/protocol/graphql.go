package protocol

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"belay/browser/words"
)

const graphQLKeys set = "query variables operationname extensions id documentid docid queryid"

const maxTokens = 50_000

// graphQL judges a GraphQL request. It reports false if v is something else.
func (e *exchange) graphQL(v *value) ([]call, bool) {
	queries := v.all("query")
	if len(queries) == 0 || len(queries) == 1 && queries[0].kind == scalar {
		return e.persisted(v)
	}
	chosen := slices.Concat(v.all("operationName"), e.query.all("operationName"))
	var changes []call
	for _, query := range queries {
		document, ok := parseGraphQL(query.text)
		if !ok && len(queries) == 1 {
			return nil, false
		}
		if !ok {
			return []call{unreadable("it holds several queries")}, true
		}
		for _, operation := range running(document, chosen) {
			if operation.Operation == ast.Mutation {
				changes = append(changes, mutation(operation)...)
			}
		}
	}
	switch {
	case len(changes) > 0:
		return changes, true
	case !v.only(graphQLKeys) && !strings.Contains(strings.ToLower(e.address.Path), "graphql"):
		return nil, false // a query beside other fields may be there to be stored
	case slices.ContainsFunc(queries, func(q *value) bool { return e.typed("", q.text) }) && !e.gateway():
		return []call{unreadable("the agent typed the query, and this may be where it is stored")}, true
	}
	return []call{reading("it is a GraphQL query")}, true
}

func parseGraphQL(query string) (*ast.QueryDocument, bool) {
	if !strings.Contains(query, "{") {
		return nil, false
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	return document, err == nil && len(document.Operations) > 0
}

// running gives the operations that the server may run: the chosen ones, or all where the choice is unclear.
func running(document *ast.QueryDocument, chosen []*value) ast.OperationList {
	if len(chosen) == 0 || slices.ContainsFunc(chosen, func(name *value) bool {
		return name.text != chosen[0].text || name.kind != text || document.Operations.ForName(name.text) == nil || name.text == ""
	}) {
		return document.Operations
	}
	return slices.DeleteFunc(slices.Clone(document.Operations), func(o *ast.OperationDefinition) bool { return o.Name != chosen[0].text })
}

// mutation gives a call for each top field. The server dispatches on those; the operation's name is the page's own.
func mutation(operation *ast.OperationDefinition) []call {
	var calls []call
	for _, selection := range operation.SelectionSet {
		c := call{reason: "it is a GraphQL mutation", sense: words.Sense{Act: words.Changes}, untold: true}
		if field, ok := selection.(*ast.Field); ok {
			c.name, c.id = field.Name, "mutation "+field.Name
			// With no arguments, a field may only be the namespace of the real mutations.
			c.untold = len(field.Arguments) == 0 && len(field.SelectionSet) > 0
			if sense := words.Name(field.Name); sense.Act != words.None {
				c.sense = sense
			}
		}
		calls = append(calls, c)
	}
	return calls
}

// persisted judges a query that is sent as a hash or an id. Its name proves nothing, so a person must say that it reads.
func (e *exchange) persisted(v *value) ([]call, bool) {
	extensions := v.one("extensions")
	if inner := extensions.embedded(); inner != nil {
		extensions = inner
	}
	id := extensions.one("persistedQuery").one("sha256Hash").text
	for _, key := range []string{"documentId", "doc_id", "queryId", "id"} {
		if id == "" && v.has("variables") {
			id = v.one(key).text
		}
	}
	if id == "" {
		return nil, false
	}
	name := v.one("operationName").text
	c := call{reason: "it is a stored GraphQL operation, whose text belay cannot see", name: name}
	if sense := words.Name(name); sense.Act != words.None && (!sense.Noun || e.Method != http.MethodGet) && !strings.HasSuffix(name, "Query") {
		c = naming(name, sense)
	}
	c.id = "stored " + url.QueryEscape(id) + " " + url.QueryEscape(name)
	return []call{c}, true
}
