package view

import (
	"slices"
	"strings"
	"unicode"

	"belay/browser/protocol"
	"belay/browser/words"
	"belay/internal/lazy"
)

// What a label says of its value.
var (
	payeeLabels = strings.Fields(`payee payto paidto payableto recipient recipients beneficiary sendto transferto remitto
		empfänger zahlungsempfänger begünstigter bénéficiaire destinataire beneficiario destinatario`)
	partyLabels = strings.Fields(`to an vendor supplier biller merchant seller creditor billfrom customer client billto party employee
		lieferant kunde fournisseur proveedor cliente`)
	referenceLabel = lazy.Regexp(`^(to|payee|recipient|bank)?(invoice|bill|order|iban|bic|account|routing|sortcode|reference|ref|cc|bcc|rechnungs?|facture|factura)(number|nummer|no|nr|id)?$`)

	totalWords   = lazy.Regexp(`(?i)\b(total|gesamt\w*|summe|endbetrag)\b`)
	dueWords     = lazy.Regexp(`(?i)\b(amount|sum|due|owed?|owing|pay(ing|able)?|charged?|transfer|\w*betrag|montant|importe)\b`)
	extraWords   = lazy.Regexp(`(?i)\b(fees?|tip|shipping|surcharge|gebühr|frais)\b`)
	balanceWords = lazy.Regexp(`(?i)\b(balance|available|limit|paid|ytd|saldo|kontostand|solde)\b`)
	paysAllWords = lazy.Regexp(`(?i)\b(balance|full|all|everything|alles?|tout|todo)\b`)

	remark = lazy.Regexp(`\s*\(.*\)$`)
)

// payeeRank is 2 if a label names who is paid or written to, 1 if it names a party who may be, and otherwise 0.
func payeeRank(label, text string) int {
	name := strings.Join(slices.DeleteFunc(words.Split(label), func(word string) bool { return word == "name" || word == "id" }), "")
	switch {
	case !strings.ContainsFunc(text, unicode.IsLetter):
		return 0
	case slices.Contains(payeeLabels, name):
		return 2
	case slices.Contains(partyLabels, name):
		return 1
	}
	return 0
}

// isReference reports whether a label names the number of a record or an account.
func isReference(label string) bool {
	return referenceLabel().MatchString(strings.Join(words.Split(label), ""))
}

// namesSum reports whether a label or a field's name ends in a word for money, as "Amount (EUR)" and amount_2 do.
func namesSum(label string) bool {
	return protocol.NamesSum(withoutDigits(remark().ReplaceAllString(label, "")))
}

func withoutDigits(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
}

// lastName gives the end of a field's path, as payee of payment[payee].
func lastName(path string) string {
	path = strings.TrimRight(path, "[]")
	return path[strings.LastIndexAny(path, ".[")+1:]
}
