package protocol

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

var graphQLKeys = keys("query", "variables", "operationname", "extensions")

const maxTokens = 50_000

// GraphQL reads a body or an address's query as GraphQL. It reports false if v is something else.
func (p *Parsed) GraphQL(v *Value) ([]Operation, bool) {
	queries := v.All("query")
	if len(queries) == 0 || len(queries) == 1 && queries[0].Kind == Scalar {
		return persisted(v)
	}
	chosen := slices.Concat(v.All("operationName"), p.Query.All("operationName"))
	var mutations []Operation
	several, extra := false, !v.Only(graphQLKeys)
	for _, query := range queries {
		document, ok := parseGraphQL(query.Text)
		if !ok && len(queries) == 1 {
			return nil, false
		}
		if !ok {
			several = true
			continue
		}
		extra = extra || slices.ContainsFunc(v.All("operationName"), func(name *Value) bool { return !name.Blank() && document.Operations.ForName(name.Text) == nil })
		for _, operation := range running(document, chosen) {
			if operation.Operation == ast.Mutation {
				mutations = append(mutations, mutation(operation, v)...)
			}
		}
	}
	if len(mutations) > 0 {
		return mutations, true
	}
	if several {
		return unreadable("it holds several queries"), true
	}
	if stored, ok := persisted(v); ok && !extra && stored[0].Scope != fmt.Sprintf("%x", sha256.Sum256([]byte(queries[0].Text))) {
		return stored, true // the server may go by the hash, which is that of another text
	}
	return []Operation{{Shape: Query, Name: v.One("operationName").Text, Source: queries[0].Text, Args: v, Extra: extra}}, true
}

func parseGraphQL(query string) (*ast.QueryDocument, bool) {
	if !strings.Contains(query, "{") {
		return nil, false
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	return document, err == nil && len(document.Operations) > 0
}

// running gives the operations that the server may run: the chosen ones, or all where the choice is unclear.
func running(document *ast.QueryDocument, chosen []*Value) ast.OperationList {
	if len(chosen) == 0 || slices.ContainsFunc(chosen, func(name *Value) bool {
		return name.Text != chosen[0].Text || name.Kind != String || document.Operations.ForName(name.Text) == nil || name.Text == ""
	}) {
		return document.Operations
	}
	return slices.DeleteFunc(slices.Clone(document.Operations), func(o *ast.OperationDefinition) bool { return o.Name != chosen[0].Text })
}

// mutation gives an operation for each top field. The server dispatches on those; the operation's name is the page's own.
func mutation(operation *ast.OperationDefinition, request *Value) []Operation {
	var all []Operation
	variables := &Value{Kind: Object, Key: "variables", Items: request.One("variables").opened().Items}
	for _, selection := range operation.SelectionSet {
		o := Operation{Shape: Mutation, Args: &Value{Kind: Object, Items: []*Value{variables}}}
		field, ok := selection.(*ast.Field)
		if !ok || len(field.Arguments) == 0 && len(field.SelectionSet) > 0 {
			o.Problem = "the real mutations may be further in"
		}
		if ok {
			o.Name = field.Name
			for _, argument := range field.Arguments {
				o.Args.Items = append(o.Args.Items, literal(argument.Name, argument.Value))
			}
		}
		all = append(all, o)
	}
	return all
}

// literal reads an argument that is written in the query.
func literal(key string, written *ast.Value) *Value {
	v := &Value{Kind: String, Key: key, Text: written.Raw}
	switch written.Kind {
	case ast.ObjectValue:
		v.Kind = Object
	case ast.ListValue:
		v.Kind = List
	}
	for _, child := range written.Children {
		v.Items = append(v.Items, literal(child.Name, child.Value))
	}
	return v
}

// opened gives the JSON that a text holds, or else the value itself.
func (v *Value) opened() *Value {
	if inner := v.Embedded(); inner != nil {
		return inner
	}
	return v
}

// persisted reads a query that is sent as a hash or an id.
func persisted(v *Value) ([]Operation, bool) {
	id := v.One("extensions").opened().One("persistedQuery").One("sha256Hash").Text
	for _, key := range []string{"documentId", "doc_id", "queryId", "id"} {
		if id == "" && v.Has("variables") {
			id = v.One(key).Text
		}
	}
	return []Operation{{Shape: Stored, Name: v.One("operationName").Text, Scope: id, Args: v}}, id != ""
}
