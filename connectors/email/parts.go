package email

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"belay/connectors"
	"belay/internal/mailtext"
	"belay/internal/plain"
)

// part is one leaf of a message's structure.
type part struct {
	*imap.BodyStructureSinglePart
	path    []int
	heading string // shown before its text
}

type attachment struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	Type   string `json:"type"`
	part   part
}

// parts is what a mail program would show of a message.
type parts struct {
	texts       []part
	attachments []attachment
}

// partsOf gives the source of a message that has no structure as its text.
func partsOf(message *imapclient.FetchMessageBuffer) (all parts) {
	if message.BodyStructure == nil {
		source := &imap.BodyStructureSinglePart{Size: uint32(min(message.RFC822Size, math.MaxUint32))} //nolint:gosec // it fits
		return parts{texts: []part{{BodyStructureSinglePart: source, heading: "--- Its parts cannot be told apart, so this is its source ---\n"}}}
	}
	all.addMessage(message.BodyStructure, nil)
	return all
}

func (all *parts) addMessage(body imap.BodyStructure, path []int) {
	if _, single := body.(*imap.BodyStructureSinglePart); single {
		path = append(slices.Clone(path), 1)
	}
	all.add(body, path)
}

// addForwarded opens a message that is attached to another: the invoice is often in there.
func (all *parts) addForwarded(message *imap.BodyStructureMessageRFC822, path []int) {
	first := len(all.texts)
	if all.addMessage(message.BodyStructure, path); len(all.texts) > first {
		all.texts[first].heading = fmt.Sprintf("--- Attached message from %s: %s ---\n",
			addressLine(message.Envelope.From), plain.Line(connectors.Text(message.Envelope.Subject))) + all.texts[first].heading
	}
}

func (all *parts) add(structure imap.BodyStructure, path []int) {
	switch structure := structure.(type) {
	case *imap.BodyStructureSinglePart:
		p, kind := part{BodyStructureSinglePart: structure, path: path}, structure.MediaType()
		if name := p.name(); name != "" || kind != "text/plain" && kind != "text/html" {
			all.attachments = append(all.attachments, attachment{len(all.attachments) + 1, cmp.Or(name, "unnamed"), kind, p})
		} else {
			all.texts = append(all.texts, p)
		}
		if structure.MessageRFC822 != nil {
			all.addForwarded(structure.MessageRFC822, path)
		}
	case *imap.BodyStructureMultiPart:
		before := len(all.texts)
		for i, child := range structure.Children {
			shown := len(all.texts)
			all.add(child, append(slices.Clone(path), i+1))
			// Of alternatives the last is the one that people see, and a plain one is often a stub.
			if structure.MediaType() == "multipart/alternative" && len(all.texts) > shown {
				all.texts = slices.Delete(all.texts, before, shown)
			}
		}
	}
}

func (p part) name() string {
	disposition := cmp.Or(p.Disposition(), &imap.BodyStructureDisposition{})
	return cmp.Or(parameter(disposition.Params, "filename"), parameter(p.Params, "name"))
}

// fileName is the sender's name for the file, without anything that would make it a path or hide it.
func (a attachment) fileName() string {
	name := strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, a.Name)
	if runes := []rune(name); len(name) > 200 {
		name = string(runes[len(runes)-50:])
	}
	return cmp.Or(strings.TrimLeft(name, ". "), "unnamed")
}

func (p part) text(encoded []byte) string {
	content, err := decodeTransfer(p.Encoding, encoded)
	text := strings.ReplaceAll(mailtext.Decode(content, p.Params["charset"]), "\r\n", "\n")
	if p.MediaType() == "text/html" {
		text = mailtext.FromHTML(text)
	}
	if text = p.heading + strings.TrimSpace(text); err != nil {
		text += fmt.Sprintf("\n[The rest cannot be read: %v.]", err)
	}
	return text
}
