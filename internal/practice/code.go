package practice

import (
	"crypto/rand"
	"fmt"
	"math/big"
	"net/http"
)

// CodeSender is the address from which the portal mails its codes.
const CodeSender = "codes@larch-paper.example"

// MailCodes has the portal ask for a code after the password. deliver is given each mail, whole.
func (s *Site) MailCodes(deliver func(message string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliver = deliver
}

// mailCode sends a new code, if the portal asks for one.
func (s *Site) mailCode() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deliver == nil {
		return false
	}
	number, _ := rand.Int(rand.Reader, big.NewInt(1_000_000)) // this reader never fails
	s.code = fmt.Sprintf("%06d", number)
	s.deliver(fmt.Sprintf("From: %s <%s>\nSubject: Your sign-in code\n\nYour code is %s. It works once.\n\n%[1]s, 1200 Mill Road\n", Vendor, CodeSender, s.code))
	return true
}

func (s *Site) checkCode(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.code == "" || r.PostFormValue("code") != s.code {
		s.render(w, "code", "That code is wrong.")
		return
	}
	s.code = ""
	s.admit(w, r)
}
