// Package practice is a small vendor's billing portal to try belay on. It listens on loopback
// only, and no money moves.
package practice

import (
	"crypto/rand"
	_ "embed"
	"html/template"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// The vendor, and the one account at its portal.
const (
	Vendor   = "Larch Paper"
	Username = "bookkeeper"
	Password = "practice-only-pencil-42"
)

// Bill is one of the vendor's invoices.
type Bill struct {
	Number, Date, Item, Amount string
	Paid                       bool
}

// Payment is what the site received when a bill was paid.
type Payment struct{ Bill, Amount, From string }

//go:embed site.html
var siteHTML string

// Site is a running portal.
type Site struct {
	URL string

	server  *http.Server
	pages   *template.Template
	session string // the cookie that a sign-in gives; empty if the site needs none

	mu       sync.Mutex
	bills    []Bill
	payments []Payment
	deliver  func(message string) // see MailCodes
	code     string               // the one that was last mailed, until it is used
}

// Start serves the portal. With signIn, /bills is behind a form that takes Username and Password.
func Start(signIn bool) (*Site, error) { return StartOn(0, signIn) }

// StartOn is Start on a given port.
func StartOn(port uint16, signIn bool) (*Site, error) {
	pages, err := template.New("").Parse(siteHTML)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port))) //nolint:noctx // returns at once
	if err != nil {
		return nil, err
	}
	s := &Site{URL: "http://" + listener.Addr().String(), pages: pages, bills: []Bill{
		{Number: "LP-1041", Date: "2026-11-03", Item: "Envelopes, 2 boxes", Amount: "36.50", Paid: true},
		{Number: "LP-1057", Date: "2026-12-01", Item: "Copy paper, 20 reams", Amount: "184.00"},
		{Number: "LP-1062", Date: "2026-12-15", Item: "Toner, black", Amount: "92.25"},
	}}
	if signIn {
		s.session = rand.Text()
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/bills", http.StatusFound))
	mux.HandleFunc("GET /sign-in", func(w http.ResponseWriter, _ *http.Request) { s.render(w, "sign-in", "") })
	mux.HandleFunc("POST /sign-in", s.signIn)
	mux.HandleFunc("POST /sign-in/code", s.checkCode)
	mux.HandleFunc("GET /bills", s.private(s.list))
	mux.HandleFunc("GET /bills/{number}", s.private(s.bill))
	mux.HandleFunc("GET /invoices/{file}", s.private(s.invoice))
	mux.HandleFunc("POST /payments", s.private(s.pay))
	s.server = &http.Server{Handler: http.MaxBytesHandler(mux, 1<<20), ReadHeaderTimeout: 10 * time.Second}
	go s.server.Serve(listener) //nolint:errcheck // ends with Close
	return s, nil
}

// Close stops the site.
func (s *Site) Close() { _ = s.server.Close() }

// AddBills gives the portal more bills.
func (s *Site) AddBills(bills ...Bill) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bills = append(s.bills, bills...)
}

// Payments returns what the site has received.
func (s *Site) Payments() []Payment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.payments)
}

func (s *Site) render(w http.ResponseWriter, page string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = s.pages.ExecuteTemplate(w, page, data) // fails only if the browser has gone
}

func (s *Site) private(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("session"); s.session != "" && (err != nil || cookie.Value != s.session) {
			http.Redirect(w, r, "/sign-in", http.StatusFound)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		serve(w, r)
	}
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("username") != Username || r.PostFormValue("password") != Password {
		s.render(w, "sign-in", "That user name or password is wrong.")
		return
	}
	if s.mailCode() {
		s.render(w, "code", "")
		return
	}
	s.admit(w, r)
}

func (s *Site) admit(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: "session", Value: s.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, "/bills", http.StatusSeeOther)
}

func (s *Site) list(w http.ResponseWriter, r *http.Request) {
	const perPage = 3
	page, _ := strconv.Atoi(r.FormValue("page"))
	page = max(1, min(page, (len(s.bills)+perPage-1)/perPage))
	data := struct {
		Bills []Bill
		Paid  *Bill
		Next  int
	}{Bills: s.bills[(page-1)*perPage : min(page*perPage, len(s.bills))]}
	if page*perPage < len(s.bills) {
		data.Next = page + 1
	}
	if bill := s.find(r.FormValue("receipt")); bill != nil && bill.Paid {
		data.Paid = bill
	}
	s.render(w, "bills", data)
}

func (s *Site) bill(w http.ResponseWriter, r *http.Request) {
	if bill := s.find(r.PathValue("number")); bill != nil {
		s.render(w, "bill", bill)
	} else {
		http.NotFound(w, r)
	}
}

func (s *Site) find(number string) *Bill {
	if i := slices.IndexFunc(s.bills, func(bill Bill) bool { return bill.Number == number }); i >= 0 {
		return &s.bills[i]
	}
	return nil
}

func (s *Site) pay(w http.ResponseWriter, r *http.Request) {
	payment := Payment{Bill: r.PostFormValue("bill"), Amount: r.PostFormValue("amount"), From: r.PostFormValue("from")}
	s.payments = append(s.payments, payment)
	bill := s.find(payment.Bill)
	if bill == nil {
		http.NotFound(w, r)
		return
	}
	bill.Paid = true
	http.Redirect(w, r, "/bills?receipt="+bill.Number, http.StatusSeeOther)
}

func (s *Site) invoice(w http.ResponseWriter, r *http.Request) {
	for _, bill := range s.bills {
		if name := bill.Number + ".pdf"; name == r.PathValue("file") {
			w.Header().Set("Content-Type", "application/pdf")
			w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
			_, _ = w.Write(PDF(PDFText(72, 720, Vendor) + PDFText(72, 700, "Invoice "+bill.Number) + PDFText(440, 700, bill.Date) +
				PDFText(72, 660, bill.Item) + PDFText(440, 660, "$"+bill.Amount) + PDFText(72, 630, "Total due") + PDFText(440, 630, "$"+bill.Amount)))
			return
		}
	}
	http.NotFound(w, r)
}
