package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// folder is an open folder, for the length of one call.
type folder struct {
	*imapclient.Client
	name     string
	validity uint32
	// garbled are the messages whose structure, as the server gives it, cannot be parsed. That ends the
	// connection, and anyone can send such a message, so it must not keep the others from being read.
	garbled map[imap.UID]bool
}

var errGarbled = errors.New("the server's outline of a message cannot be read")

// inFolder opens a folder read-only, so that nothing can change a flag. use must be safe to repeat.
func (m *Mailbox) inFolder(ctx context.Context, name string, use func(folder) error) error {
	ctx, cancel := context.WithTimeout(ctx, imapTimeout)
	defer cancel()
	for garbled := map[imap.UID]bool{}; ; {
		err := m.withIMAP(ctx, func(client *imapclient.Client) error {
			opened, err := client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
			if refused, ok := errors.AsType[*imap.Error](err); ok {
				return fmt.Errorf("cannot open the folder %.80q (%s): list the folders", name, refused.Text)
			} else if err != nil {
				return err
			}
			return use(folder{client, name, opened.UIDValidity, garbled})
		})
		if !errors.Is(err, errGarbled) {
			return err
		}
	}
}

// outline is all of a message but its content.
type outline struct {
	*imapclient.FetchMessageBuffer
	parts
	id messageID
}

// outlines returns them newest first.
func (f folder) outlines(uids ...imap.UID) ([]outline, error) {
	sound := slices.DeleteFunc(slices.Sorted(slices.Values(uids)), func(uid imap.UID) bool { return f.garbled[uid] })
	all, err := f.fetchOutlines(sound, &imap.FetchItemBodyStructure{Extended: true})
	if _, refused := errors.AsType[*imap.Error](err); err != nil && !refused && len(all) < len(sound) {
		f.garbled[sound[len(all)]] = true // servers answer in order
		return nil, errGarbled
	} else if err != nil {
		return nil, err
	}
	rest, err := f.fetchOutlines(slices.DeleteFunc(slices.Clone(uids), func(uid imap.UID) bool { return !f.garbled[uid] }), nil)
	all = append(all, rest...)
	slices.SortFunc(all, func(a, b outline) int { return cmp.Compare(b.UID, a.UID) })
	return all, err
}

func (f folder) fetchOutlines(uids []imap.UID, structure *imap.FetchItemBodyStructure) (all []outline, err error) {
	if len(uids) == 0 {
		return nil, nil
	}
	options := &imap.FetchOptions{UID: true, Envelope: true, Flags: true, RFC822Size: true, BodyStructure: structure}
	messages, err := f.Fetch(imap.UIDSetNum(uids...), options).Collect()
	for _, message := range messages {
		// A server may slip in a bare note of another client's change of flags.
		if message.Envelope != nil && (message.BodyStructure != nil || structure == nil) {
			all = append(all, outline{message, partsOf(message), messageID{message.UID, f.validity, f.name}})
		}
	}
	return all, err
}
