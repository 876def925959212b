package takeover

import (
	"context"
	"errors"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/page"
)

const (
	pictureTime = 2 * time.Second
	inputTime   = 5 * time.Second
	maxInputs   = 100
)

// Screen is a page as the person who took it over sees it.
type Screen struct {
	Address string `json:"address"`
	Picture []byte `json:"picture,omitempty"` // a JPEG
	Problem string `json:"problem,omitempty"` // why there is none
}

// Screen shows a person the page that they took over, less any saved secret.
func (p *Page) Screen(ctx context.Context, person string) (Screen, error) {
	if _, err := p.holdOf(person); err != nil {
		return Screen{}, err
	}
	pages := p.watch.Pages
	tab, _ := pages.Frame(pages.CurrentTab())
	screen := Screen{Address: p.watch.Redact(tab.URL)}
	if dialog := pages.Dialog(); dialog != nil {
		screen.Problem = "the page asks “" + p.watch.Redact(dialog.Message) + "”. Enter says yes, and Backspace no"
		return screen, nil
	}
	var err error
	if p.options.Gate.NavigationCard() != "" {
		screen.Problem = "the page waits for a card"
	} else if screen.Picture, err = p.picture(ctx, tab.Session); err != nil {
		screen.Problem = "the page is busy"
	}
	return screen, nil
}

func (p *Page) picture(ctx context.Context, session string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, pictureTime)
	defer cancel()
	undo, err := p.watch.VeilSaved(ctx)
	if err != nil {
		return nil, err
	}
	defer undo()
	var shot proto.PageCaptureScreenshotResult
	err = p.watch.Pages.Conn().Call(ctx, session, proto.PageCaptureScreenshot{Format: proto.PageCaptureScreenshotFormatJpeg, Quality: new(75), OptimizeForSpeed: true}, &shot)
	return shot.Data, err
}

// Give gives a person's inputs to the page that they took over, in order.
func (p *Page) Give(ctx context.Context, person string, inputs []Input) error {
	if _, err := p.holdOf(person); err != nil {
		return err
	}
	if len(inputs) > maxInputs {
		return Refusal("send at most 100 inputs at a time")
	}
	for _, input := range inputs {
		if err := p.options.Gate.GiveAs(ctx, person, func(ctx context.Context) error { return p.give(ctx, input) }); err != nil {
			return Refusal(p.watch.Redact(err.Error()))
		}
	}
	return nil
}

func (p *Page) give(ctx context.Context, input Input) error {
	ctx, cancel := context.WithTimeout(ctx, inputTime)
	defer cancel()
	commands, err := input.commands()
	if err != nil {
		return err
	}
	pages := p.watch.Pages
	if dialog := pages.Dialog(); dialog != nil {
		if input.Kind != "key" {
			return errors.New("answer the page's question first")
		}
		return pages.Answer(ctx, dialog.ID, input.Text == "Enter", "")
	}
	if input.edits() {
		after, err := p.conceal(ctx, input)
		if err != nil {
			return err
		}
		defer after()
	}
	tab, _ := pages.Frame(pages.CurrentTab())
	for _, command := range commands {
		// An input that opens a dialog is not answered until that closes.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		err := pages.Conn().Call(brief, tab.Session, command, nil)
		cancel()
		if err != nil && pages.Dialog() == nil && p.options.Gate.NavigationCard() == "" {
			return err
		}
	}
	return nil
}

// conceal keeps an edit from the agent, and fails if that cannot be done.
func (p *Page) conceal(ctx context.Context, input Input) (after func(), err error) {
	if p.watch.CheckUnscripted() != nil {
		return nil, errors.New("the agent's script has run in this page, and could read what you type: press Reload first")
	}
	var more string
	if input.Kind == "text" {
		more = input.Text
	}
	if after, err = p.watch.ConcealTyping(ctx, more); err != nil || after != nil {
		return after, err
	}
	if more == " " { // it ticks a box or presses a button
		return func() {}, nil
	}
	_, _ = p.watch.Pages.Read(ctx, page.ReadOptions{}) // finds closed shadow roots, where the field may be
	if after, err = p.watch.ConcealTyping(ctx, more); err == nil && after == nil {
		err = errors.New("nothing was typed, because no field is chosen. First press the field in the picture")
	}
	return after, err
}
