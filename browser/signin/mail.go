package signin

import (
	"context"
	"fmt"
	"time"

	"belay/browser/signin/forms"
	"belay/credentials"
)

const (
	mailWait  = 90 * time.Second
	mailEvery = 500 * time.Millisecond
	// mailboxLife is how long a later call may go on with a sign-in whose code was mailed during an earlier one.
	mailboxLife = 10 * time.Minute
)

// Mail reads the mail in which sites send their codes.
type Mail interface {
	// Since returns the texts that a sender has mailed to a connection after a position, newest first,
	// and the position after them. With no position it returns only the present one.
	Since(ctx context.Context, connection, sender, position string) (texts []string, next string, err error)
}

// mailbox is how far a mailbox had got when a sign-in began. Only what arrives later can hold its code.
type mailbox struct {
	credentials.CodeMail
	position string
	began    time.Time
	err      error // it matters only if the site asks for a code
}

// byMail reports whether a step's code is to be taken from a mail.
func byMail(saved credentials.SignIn, step *forms.Step) bool {
	return step.Code != nil && saved.CodeMail != nil && (step.CodeIsSent || !saved.HasTOTP)
}

// watchMail notes where a sign-in's mailbox stands. Other runs' sign-ins with it wait for release, so that each gets its own code.
func (s *Signer) watchMail(ctx context.Context, saved credentials.SignIn) (release func(), err error) {
	if saved.CodeMail == nil {
		return func() {}, nil
	}
	if release, err = s.watch.Vault.Reserve(ctx, "the mail of "+saved.Name); err != nil {
		return nil, err
	}
	if box := s.currentMailbox(saved); box == nil || box.err != nil || time.Since(box.began) > mailboxLife {
		box = &mailbox{CodeMail: *saved.CodeMail, began: time.Now()}
		_, box.position, box.err = s.mail.Since(ctx, box.Connection, box.From, "")
		set(s, &s.mailbox, box)
	}
	return release, nil
}

func (s *Signer) currentMailbox(saved credentials.SignIn) *mailbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mailbox == nil || s.mailbox.CodeMail != *saved.CodeMail {
		return nil
	}
	return s.mailbox
}

// awaitCode waits for a mail with a code. No mail is used twice. Its error never quotes one.
func (s *Signer) awaitCode(ctx context.Context, saved credentials.SignIn) (code credentials.Secret, err error) {
	box := s.currentMailbox(saved)
	if box == nil {
		return code, fmt.Errorf("the mailbox of %q was changed meanwhile", saved.Name)
	}
	err, unreadable := box.err, false
	for began := time.Now(); err == nil; {
		var texts []string
		var next string
		if texts, next, err = s.mail.Since(ctx, box.Connection, box.From, box.position); err != nil {
			break
		}
		box.position = next
		for _, text := range texts {
			if found := forms.CodeIn(text); found != "" {
				return credentials.NewSecret(found), nil
			}
			unreadable = true
		}
		if time.Since(began) > mailWait || !pause(ctx, mailEvery) {
			if unreadable {
				return code, fmt.Errorf("belay could not tell which part of the mail from %s is the code", box.From)
			}
			return code, fmt.Errorf("no mail from %s arrived at %s in time", box.From, box.Connection)
		}
	}
	return code, fmt.Errorf("the mail connection %s cannot be read: %w", box.Connection, err)
}
