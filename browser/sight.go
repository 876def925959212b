package browser

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/tools"
	"belay/guard"
)

const usedMeanwhile = "you gave the page other input while the card waited"

// sight is how a step's page stood when a person was asked. The step runs only if it still does.
type sight struct {
	step   *tools.Step
	around *control.Surroundings // of the last control, if they were read
	// tab is set if only the page's script knows what the step will send. Any other input to the
	// tab could then select another record, with no change to what the card shows.
	tab    string
	inputs int
}

func (g *gate) sightOf(step *tools.Step, facts *control.Facts) *sight {
	s := &sight{step: step}
	if facts == nil {
		return s
	}
	leaves := strings.HasPrefix(facts.Href, "http") && links.WithoutFragment(facts.Href) != links.WithoutFragment(facts.Page)
	if frame, _ := g.pages.Frame(facts.Frame); !leaves && !submits(step.Gestures[len(step.Gestures)-1]) {
		s.tab, s.inputs = frame.Tab, g.inputs[frame.Tab]
	}
	return s
}

// show adds to a card what a person needs besides the control: the page's picture, and what its script may send.
func (g *gate) show(ctx context.Context, s *sight, action *guard.Action) error {
	last := s.step.Gestures[len(s.step.Gestures)-1]
	action.View.Picture = g.pictures.take(ctx, last.Control)
	if last.Control == nil || last.Verb != control.Click && last.Verb != control.Press {
		return nil
	}
	around, err := g.pages.Surroundings(ctx, last.Control)
	s.around = &around
	addSurroundings(action, around, s.step.Gestures)
	return err
}

// countInput notes an input that no person saw, and withdraws the cards that it outdates. The caller has the turn.
func (g *gate) countInput(facts *control.Facts) {
	frame, known := g.pages.Frame(facts.Frame)
	if !known {
		return
	}
	g.inputs[frame.Tab]++
	g.withdraw(usedMeanwhile, func(c *card) bool {
		if c.tab == frame.Tab && c.id != "" {
			g.notes.add("Card " + c.id + " was withdrawn, because this input may have changed what it would do. Make that call again.")
		}
		return c.tab == frame.Tab && c.id != ""
	})
}

// lookAgain fails if a step would no longer do what its card shows. The caller has the turn.
func (g *gate) lookAgain(ctx context.Context, s *sight) error {
	if s.inputs != g.inputs[s.tab] {
		return errors.New(usedMeanwhile)
	}
	if s.step.Look == nil {
		return nil
	}
	now, err := s.step.Look(ctx)
	if err != nil {
		return fmt.Errorf("the page changed while the card waited: %w", err)
	}
	if !slices.EqualFunc(s.step.Gestures, now, sameGesture) {
		return errors.New("the control, its form or the amounts beside it changed while the card waited")
	}
	if s.around == nil {
		return nil
	}
	if around, err := g.pages.Surroundings(ctx, now[len(now)-1].Control); err != nil || !reflect.DeepEqual(*s.around, around) {
		return errors.New("the control's row or the fields around it changed while the card waited")
	}
	return nil
}

// sameGesture ignores what pages change by themselves to no effect, such as classes.
func sameGesture(then, now control.Gesture) bool {
	essence := func(gesture control.Gesture) control.Gesture {
		if gesture.Control != nil {
			facts := *gesture.Control
			facts.Attrs = maps.Clone(facts.Attrs)
			maps.DeleteFunc(facts.Attrs, func(name, _ string) bool { return !namesRecord(name) })
			facts.Within, facts.Around, facts.Column = nil, nil, nil
			if facts.Form != nil {
				form := *facts.Form
				form.Attrs = nil
				facts.Form = &form
			}
			gesture.Control = &facts
		}
		return gesture
	}
	return reflect.DeepEqual(essence(then), essence(now))
}

// namesRecord reports whether an attribute can tell a control's script which record to act on.
func namesRecord(attribute string) bool {
	isData := func(end string) bool {
		return strings.HasPrefix(attribute, "data-") && strings.HasSuffix(attribute, end)
	}
	return attribute == "onclick" || strings.HasPrefix(attribute, "hx-") || slices.ContainsFunc([]string{"-id", "-key", "-url", "-href"}, isData)
}
