package credentials

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay/internal/lazy"
)

// MaxExport is the size in bytes of the largest file that Import reads.
const MaxExport = 10 << 20

// row is one item of a password manager's export.
type row struct {
	line                                             int
	title, addresses, username, password, totp, kind string
	archived                                         bool
	problem                                          string // why its cells cannot be trusted
}

// headings maps the column names of Chrome, Bitwarden and 1Password, letters only, to one set.
var headings = map[string]string{
	"name": "title", "title": "title",
	"url": "addresses", "urls": "addresses", "website": "addresses", "loginuri": "addresses", "loginurl": "addresses",
	"username": "username", "loginusername": "username",
	"password": "password", "loginpassword": "password",
	"otpauth": "totp", "totp": "totp", "logintotp": "totp", "onetimepassword": "totp",
	"type": "kind", "archived": "archived",
}

func readExport(export io.Reader) ([]row, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(export, encoding.BOMOverride(transform.Nop)), MaxExport+1))
	if err != nil {
		return nil, fmt.Errorf("read the export: %w", err)
	}
	if len(data) > MaxExport {
		return nil, Invalid(fmt.Sprintf("the file is over %d MB: export fewer items", MaxExport>>20))
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord = separator, -1
		if header := findHeader(reader); header != nil {
			return readRows(reader, header), nil
		}
	}
	return nil, Invalid("no row names a password column and a URL column: export from Chrome, Bitwarden or 1Password as CSV, in UTF-8, and keep the first row")
}

// findHeader reads past any title rows and returns each column's meaning.
func findHeader(reader *csv.Reader) []string {
	const titleRows = 10
	for range titleRows {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if header := meanings(cells); slices.Contains(header, "password") && slices.Contains(header, "addresses") {
			// Spaces after the separators of this row show that those before a password are not part of it.
			reader.TrimLeadingSpace = reader.Comma != '\t' && !slices.ContainsFunc(cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
			return header
		}
	}
	return nil
}

func meanings(cells []string) []string {
	header := make([]string, len(cells))
	for i, cell := range cells {
		letters := strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) })
		header[i] = headings[strings.Join(letters, "")]
	}
	return header
}

func readRows(reader *csv.Reader, header []string) []row {
	var rows []row
	for {
		cells, err := reader.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			rows = append(rows, row{line: broken.StartLine, problem: fmt.Sprintf("a quotation mark is out of place, so nothing up to line %d was read; export again", broken.Line)})
			continue
		}
		if err != nil {
			return rows
		}
		if !blank(cells) && !slices.Equal(meanings(cells), header) {
			line, _ := reader.FieldPos(0)
			rows = append(rows, rowOf(line, cells, header))
		}
	}
}

func rowOf(line int, cells, header []string) row {
	exact := func(meaning string) string {
		if i := slices.Index(header, meaning); i >= 0 && i < len(cells) {
			return cells[i]
		}
		return ""
	}
	cell := func(meaning string) string { return strings.TrimSpace(exact(meaning)) }
	r := row{
		line: line, title: cell("title"), addresses: cell("addresses"), username: cell("username"),
		password: exact("password"), // its spaces may be meant
		totp:     cell("totp"), kind: strings.ToLower(cell("kind")), archived: strings.EqualFold(cell("archived"), "true"),
	}
	switch account := r.addresses + r.username + r.password; {
	case len(cells) > len(header) && !blank(cells[len(header):]):
		r.problem = "it has more cells than the first row has columns; a value with a separator in it needs quotation marks"
	case !utf8.ValidString(account) || strings.ContainsRune(account, utf8.RuneError):
		r.problem = "it is not UTF-8 text; save the file as “CSV UTF-8”"
	case mangled().MatchString(r.password) || mangled().MatchString(r.username):
		r.problem = "a spreadsheet took its user name or password for a formula or a number; import the file as it was exported"
	}
	return r
}

// mangled matches what a spreadsheet saves of text that starts with =, + or -, or of a long row of digits.
var mangled = lazy.Regexp(`^(#(NAME\?|VALUE!|REF!|ERROR!|DIV/0!)|Err:5\d\d|\d([.,]\d+)?E\+\d+)$`)

func blank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }
