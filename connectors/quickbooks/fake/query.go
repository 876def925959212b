package fake

import (
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"belay/internal/lazy"
)

const (
	defaultPage = 100
	largestPage = 1000
)

var tokenPattern = lazy.Regexp(`'(?:\\.|[^'\\])*'|[\w.]+|<=|>=|\S`)

// filterPaths gives where a filter's value is in a record, for the names that are no plain path.
var filterPaths = map[string]string{
	"VendorRef": "VendorRef.value", "CustomerRef": "CustomerRef.value", "AttachableRef.EntityRef.Type": "AttachableRef.EntityRef.type",
}

var (
	sortable = []string{
		"MetaData.CreateTime", "MetaData.LastUpdatedTime", "Name", "FullyQualifiedName", "DisplayName", "CompanyName", "FileName",
		"TxnDate", "DueDate", "DocNumber", "TotalAmt", "Balance", "CurrentBalance",
	}
	filterable = append([]string{
		"Id", "Active", "AccountType", "Classification", "VendorRef", "CustomerRef", "AttachableRef.EntityRef.Type", "AttachableRef.EntityRef.value",
	}, sortable...)
)

// statement is a parsed query.
type statement struct {
	tokens  []string
	escapes *strings.Replacer
	invalid bool

	entity, order     string
	count, descending bool
	filters           []filter
	start, most       int
}

type filter struct {
	field, operator string
	values          []string
}

func (b *books) query(text string) (Record, *fault) {
	q := statement{tokens: tokenPattern().FindAllString(text, -1), escapes: strings.NewReplacer(`\'`, `'`), start: 1, most: defaultPage}
	if b.switches.EscapesBackslash {
		q.escapes = strings.NewReplacer(`\'`, `'`, `\\`, `\`)
	}
	if q.parse(); q.invalid || len(q.tokens) > 0 || q.entity == "" || q.start < 1 || q.most < 1 || q.most > largestPage {
		return nil, refuse("4001", "QueryValidationError: Invalid query")
	}
	rows := slices.DeleteFunc(slices.Clone(b.records[q.entity]), func(r Record) bool { return !q.matches(r) })
	if q.count {
		return Record{"totalCount": len(rows)}, nil
	}
	if q.order != "" {
		slices.SortStableFunc(rows, func(a, b Record) int { return compare(a.Text(q.order), b.Text(q.order)) })
	}
	if q.descending {
		slices.Reverse(rows)
	}
	rows = rows[min(q.start-1, len(rows)):min(q.start-1+q.most, len(rows))]
	if len(rows) == 0 {
		return Record{}, nil
	}
	return Record{q.entity: rows, "startPosition": q.start, "maxResults": len(rows)}, nil
}

func (q *statement) next() string {
	if len(q.tokens) == 0 {
		q.invalid = true
		return ""
	}
	token := q.tokens[0]
	q.tokens = q.tokens[1:]
	return token
}

// take consumes the words if they come next.
func (q *statement) take(words ...string) bool {
	if len(q.tokens) < len(words) || !slices.EqualFunc(q.tokens[:len(words)], words, strings.EqualFold) {
		return false
	}
	q.tokens = q.tokens[len(words):]
	return true
}

func (q *statement) need(word string) { q.invalid = !q.take(word) || q.invalid }

func (q *statement) parse() {
	q.need("SELECT")
	if q.count = q.take("COUNT", "(", "*", ")"); !q.count {
		for q.next(); q.take(","); {
			q.next()
		}
	}
	q.need("FROM")
	q.entity = entityNamed(q.next())
	for more := q.take("WHERE"); more; more = q.take("AND") {
		q.filters = append(q.filters, q.filter())
	}
	if q.take("ORDERBY") || q.take("ORDER", "BY") {
		q.order = q.next()
		q.invalid = q.invalid || !slices.Contains(sortable, q.order)
		q.descending = !q.take("ASC") && q.take("DESC")
	}
	if q.take("STARTPOSITION") {
		q.start, _ = strconv.Atoi(q.next())
	}
	if q.take("MAXRESULTS") {
		q.most, _ = strconv.Atoi(q.next())
	}
}

func (q *statement) filter() filter {
	f := filter{field: q.next(), operator: strings.ToUpper(q.next())}
	if !slices.Contains(filterable, f.field) || !slices.Contains([]string{"=", "<", ">", "<=", ">=", "IN", "LIKE"}, f.operator) {
		q.invalid = true
	}
	if f.operator != "IN" {
		f.values = []string{q.value()}
		return f
	}
	q.need("(")
	for more := true; more; more = q.take(",") {
		f.values = append(f.values, q.value())
	}
	q.need(")")
	return f
}

func (q *statement) value() string {
	token := q.next()
	if len(token) >= 2 && token[0] == '\'' {
		return q.escapes.Replace(token[1 : len(token)-1])
	}
	q.invalid = q.invalid || !slices.Contains([]string{"true", "false"}, strings.ToLower(token))
	return token
}

func (q *statement) matches(record Record) bool {
	visible := record.active()
	for _, f := range q.filters {
		path, special := filterPaths[f.field]
		if !special {
			path = f.field
		}
		if !slices.ContainsFunc(f.values, func(value string) bool { return holds(record.Text(path), f.operator, value) }) {
			return false
		}
		visible = visible || f.field == "Active"
	}
	return visible
}

func holds(have, operator, want string) bool {
	if operator == "LIKE" {
		return like(strings.ToLower(have), strings.Split(strings.ToLower(want), "%"))
	}
	sign := []string{"<", "=", ">"}[compare(have, want)+1]
	return strings.Contains(strings.Replace(operator, "IN", "=", 1), sign)
}

// like reports whether text is the pieces in order, with anything between them.
func like(text string, pieces []string) bool {
	rest, found := strings.CutPrefix(text, pieces[0])
	if len(pieces) == 1 || !found {
		return found && rest == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if _, rest, found = strings.Cut(rest, piece); !found {
			return false
		}
	}
	return strings.HasSuffix(rest, pieces[len(pieces)-1])
}

func compare(a, b string) int {
	if x, err := decimal.NewFromString(a); err == nil {
		if y, err := decimal.NewFromString(b); err == nil {
			return x.Cmp(y)
		}
	}
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}
