package email

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/emersion/go-imap/v2"

	"belay/connectors"
	"belay/guard/policy"
)

// maxArrivals is how many of a sender's new messages are read at once.
const maxArrivals = 5

// Arrivals reads a sender's new mail for belay itself, which takes one-time codes from it.
type Arrivals struct{ Registry *connectors.Registry }

// Check fails unless a connection is a mailbox that belay can read. It contacts no server.
func (a Arrivals) Check(connection string) error {
	_, err := a.open(connection)
	return err
}

func (a Arrivals) open(connection string) (*Mailbox, error) {
	connector, err := a.Registry.Connector(connection)
	if err != nil {
		return nil, err
	}
	if mailbox, ok := connector.(*Mailbox); ok && mailbox.settings.IMAP != "" {
		return mailbox, nil
	}
	return nil, connectors.Invalid("%s is not an email connection with an imap server", connection)
}

// Since returns the subject and text of what a sender has put into the inbox after a position, newest first,
// and the position after them. With no position it returns only the present one. Positions come from
// the server's numbering, so no clock and no Date header can make an old message new.
func (a Arrivals) Since(ctx context.Context, connection, sender, position string) (texts []string, next string, err error) {
	m, err := a.open(connection)
	if err != nil {
		return nil, position, err
	}
	if m.link.Is(policy.SwitchOff, "") {
		return nil, position, fmt.Errorf("%s is switched off", connection)
	}
	err = m.inFolder(ctx, "INBOX", func(f folder) (err error) {
		var validity uint32
		var last imap.UID
		if position == "" {
			last, err = f.newest()
		} else if _, err = fmt.Sscan(position, &validity, &last); err == nil && validity != f.validity {
			err = errors.New("the server has renumbered the inbox, so new mail cannot be told from old")
		} else if err == nil {
			texts, last, err = f.arrivals(sender, last)
		}
		next = fmt.Sprint(f.validity, last)
		return err
	})
	return texts, next, err
}

// newest returns the highest UID in the folder; 0 if it is empty.
func (f folder) newest() (imap.UID, error) {
	found, err := f.UIDSearch(&imap.SearchCriteria{UID: []imap.UIDSet{imap.UIDSetNum(0)}}, nil).Wait() // 0 is written as *
	if err != nil {
		return 0, err
	}
	return slices.Max(append(found.AllUIDs(), 0)), nil
}

func (f folder) arrivals(sender string, after imap.UID) (texts []string, last imap.UID, err error) {
	found, err := f.UIDSearch(&imap.SearchCriteria{UID: []imap.UIDSet{{{Start: after + 1}}}}, nil).Wait()
	if err != nil {
		return nil, after, err
	}
	// A range that is open at its end always holds the newest message, however old.
	uids := slices.DeleteFunc(found.AllUIDs(), func(uid imap.UID) bool { return uid <= after })
	messages, err := f.outlines(uids...)
	if err != nil {
		return nil, after, err
	}
	for _, message := range messages {
		if from := message.Envelope.From; len(texts) < maxArrivals && len(from) == 1 && isSender(from[0].Addr(), sender) {
			text, err := f.textOf(message.UID, message.texts)
			if err != nil {
				return nil, after, err
			}
			texts = append(texts, message.Envelope.Subject+"\n"+text)
		}
	}
	return texts, slices.Max(append(uids, after)), nil
}

// isSender matches an address, or with a sender such as @vendor.example its domain.
func isSender(address, sender string) bool {
	if at := strings.LastIndex(address, "@"); at >= 0 && strings.HasPrefix(sender, "@") {
		address = address[at:]
	}
	return strings.EqualFold(address, sender)
}
