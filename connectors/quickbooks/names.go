package quickbooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"belay/internal/config"
)

// company is what every change is checked against.
type company struct {
	Realm         string `json:"id"`
	Name          string `json:"name"`
	Environment   string `json:"environment"`
	Country       string `json:"country,omitempty"`
	HomeCurrency  string `json:"home_currency"`
	Multicurrency bool   `json:"multicurrency"`
	ClosedThrough string `json:"closed_through,omitempty"`
}

type preferences struct {
	CurrencyPrefs struct {
		MultiCurrencyEnabled bool
		HomeCurrency         ref
	}
	AccountingInfoPrefs struct{ BookCloseDate string }
}

func (b *books) company(ctx context.Context) (company, error) {
	saved, err := b.link.Secrets(ctx, clientSecret, refreshToken, realmID)
	if err != nil {
		return company{}, err
	}
	realm := saved[realmID].Reveal()
	info, err := fetch[struct{ CompanyName, Country string }](ctx, b, realm, "CompanyInfo", realm)
	if err != nil {
		return company{}, err
	}
	prefs, err := fetch[preferences](ctx, b, realm, "Preferences", "")
	return company{
		Realm: realm, Name: info.CompanyName, Environment: b.settings.Environment, Country: info.Country,
		HomeCurrency: prefs.CurrencyPrefs.HomeCurrency.Value, Multicurrency: prefs.CurrencyPrefs.MultiCurrencyEnabled,
		ClosedThrough: fmt.Sprintf("%.10s", prefs.AccountingInfoPrefs.BookCloseDate),
	}, err
}

func (c company) title() string {
	if c.Environment == "sandbox" {
		return c.Name + " (sandbox)"
	}
	return c.Name
}

// openDate reads a transaction's date, which must be after the books were closed.
func (c company) openDate(text string) (string, error) {
	date, err := parseDate("date", text)
	if err == nil && date <= c.ClosedThrough {
		return "", fmt.Errorf("the books are closed through %s, so nothing dated %s can change", c.ClosedThrough, date)
	}
	return date, err
}

// currency is that of a new record: the one asked for, else that of the records that it involves.
// QuickBooks may book a foreign amount as a home one without a word, so a mismatch stops here.
func (c company) currency(asked string, involved ...record) (string, error) {
	code := strings.ToUpper(strings.TrimSpace(asked))
	for _, r := range involved {
		if own := r.CurrencyRef.Value; own != "" && code != "" && own != code {
			return "", fmt.Errorf("%s is kept in %s, not %.10s: give the amount in %[2]s", cmp.Or(r.DisplayName, r.accountName(), "the bill"), own, code)
		}
		code = cmp.Or(code, r.CurrencyRef.Value)
	}
	switch code = cmp.Or(code, c.HomeCurrency); {
	case c.HomeCurrency == "":
		return "", errors.New("QuickBooks did not say what the company's currency is")
	case code != c.HomeCurrency && !c.Multicurrency:
		return "", fmt.Errorf("%s keeps its books in %s only, not %.10s: use %[2]s", c.Name, c.HomeCurrency, code)
	}
	return code, nil
}

var companyWords = []string{"ag", "and", "bv", "co", "company", "corp", "corporation", "gmbh", "inc", "limited", "llc", "ltd", "plc", "sa", "the"}

// nameWords returns the words that tell a business apart: "The Larch Paper Co." has Larch and Paper.
func nameWords(name string) []string {
	words := strings.FieldsFunc(replaceApostrophes(name, ' '), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(words, func(word string) bool { return slices.Contains(companyWords, strings.ToLower(word)) })
}

// nameCore also drops accents, which one person types and the next does not.
func nameCore(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(strings.Join(nameWords(name), "")))
}

// vendorsLike returns the vendors, inactive ones too, whose name shares its longest word with name.
// Searching by a word also finds a name that cannot be written in a query.
func (b *books) vendorsLike(ctx context.Context, realm, name string) ([]record, error) {
	longest := slices.MaxFunc(append(nameWords(name), ""), func(a, b string) int { return len(a) - len(b) })
	pattern := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Latin, r) { // the books may spell it with no accent, or with a combining one
			return '%'
		}
		return r
	}, longest)
	return b.all(ctx, realm, "Vendor", "DisplayName LIKE "+quote("%"+pattern+"%"), withInactive)
}

func (b *books) vendor(ctx context.Context, realm, nameOrID string) (record, error) {
	nameOrID = strings.TrimSpace(nameOrID)
	if nameOrID == "" {
		return record{}, errors.New("vendor is empty: give a vendor's name or id")
	}
	candidates, err := b.vendorsLike(ctx, realm, nameOrID)
	switch {
	case err != nil:
	case isID(nameOrID):
		var byID []record
		byID, err = b.all(ctx, realm, "Vendor", "Id = "+quote(nameOrID), withInactive)
		candidates = append(candidates, byID...)
	case len(candidates) == 0: // that word may be the misspelt one
		candidates, _, err = page[record](ctx, b, realm, "SELECT * FROM Vendor", 1, largestPage)
	}
	if err != nil {
		return record{}, err
	}
	return choose("vendor", nameOrID, candidates, "list the vendors, or create it first")
}

// choose finds the one active record with a name or id. An exact name beats one in another case.
func choose(what, nameOrID string, candidates []record, remedy string) (record, error) {
	label := func(r record) string { return cmp.Or(r.DisplayName, r.accountName()) }
	exact := func(r record) bool { return r.ID == nameOrID || label(r) == nameOrID }
	loose := func(r record) bool { return sameName(label(r), nameOrID) || r.Name != "" && sameName(r.Name, nameOrID) }
	var names []string
	for _, matches := range []func(record) bool{exact, loose} {
		found := map[string]record{}
		for _, r := range candidates {
			if names = append(names, label(r)); r.active() && matches(r) {
				found[fmt.Sprintf("%q (id %s)", label(r), r.ID)] = r
			}
		}
		if len(found) > 1 {
			return record{}, fmt.Errorf("%s %q could be %s: give its full name or id", what, nameOrID, strings.Join(slices.Sorted(maps.Keys(found)), " or "))
		}
		for _, r := range found {
			return r, nil
		}
	}
	if slices.ContainsFunc(candidates, func(r record) bool { return exact(r) || loose(r) }) {
		return record{}, fmt.Errorf("%s %q is inactive: a person can make it active in QuickBooks", what, nameOrID)
	}
	if nearest := config.Nearest(nameOrID, names); nearest != "" {
		remedy = fmt.Sprintf("the nearest is %q. If that is not it, %s", nearest, remedy)
	}
	return record{}, fmt.Errorf("there is no %s %.80q: %s", what, nameOrID, remedy)
}

// apostrophes are one sign as keyboards, phones and PDFs write it.
const apostrophes = "'’‘ʼ´`"

func replaceApostrophes(name string, with rune) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(apostrophes, r) {
			return with
		}
		return r
	}, norm.NFC.String(name))
}

// sameName ignores what a reader would not see as a difference.
func sameName(a, b string) bool {
	return slices.EqualFunc(strings.Fields(replaceApostrophes(a, '\'')), strings.Fields(replaceApostrophes(b, '\'')), strings.EqualFold)
}

// namePattern is for LIKE. It finds a name however its apostrophes and spaces were typed.
func namePattern(name string) string {
	return strings.Join(strings.Fields(replaceApostrophes(name, '%')), "%")
}

// chart is a company's accounts.
type chart []record

func (b *books) chart(ctx context.Context, realm string) (chart, error) {
	return b.all(ctx, realm, "Account")
}

const (
	bankAccount = "Bank"
	cardAccount = "Credit Card"
)

func (c chart) only(keep func(kind string) bool) []record {
	return slices.DeleteFunc(slices.Clone(c), func(r record) bool { return !keep(r.AccountType) })
}

func (c chart) source(nameOrID string) (record, error) {
	accounts := c.only(func(kind string) bool { return kind == bankAccount || kind == cardAccount })
	return choose("bank or card account", strings.TrimSpace(nameOrID), accounts, "list the accounts")
}

func (c chart) category(nameOrID string) (record, error) {
	accounts := c.only(func(kind string) bool { return kind != "Accounts Payable" && kind != "Accounts Receivable" })
	return choose("category", strings.TrimSpace(nameOrID), accounts, "list the accounts")
}
