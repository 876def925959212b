package page

import (
	"strconv"
	"strings"

	"belay/browser/outline"
)

// refs numbers the elements that the agent has been shown. A number is never given out twice.
type refs struct {
	last    int
	nodes   map[int]outline.Node
	numbers map[uint32]map[outline.Node]int // by document
}

func (r *refs) forget(document uint32) {
	for _, number := range r.numbers[document] {
		delete(r.nodes, number)
	}
	delete(r.numbers, document)
}

// Ref returns the reference of an element in a View.
func (b *Browser) Ref(node outline.Node) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, document := &b.refs, uint32(node>>32)
	number := r.numbers[document][node]
	if number == 0 {
		r.last++
		number = r.last
		if b.documents[document] != nil {
			if r.numbers[document] == nil {
				r.numbers[document] = map[outline.Node]int{}
			}
			r.numbers[document][node], r.nodes[number] = number, node
		}
	}
	return "e" + strconv.Itoa(number)
}

// IsRef reports whether a target is a reference rather than a selector.
func IsRef(target string) bool {
	_, isRef := parseRef(strings.TrimSpace(target))
	return isRef
}

// parseRef reads a reference, also as agents tend to copy it: with ref=, in brackets or after an @.
func parseRef(target string) (int, bool) {
	target = strings.Trim(target, "[]@")
	digits, ok := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(target, "aria-"), "ref="), "e")
	number, err := strconv.ParseUint(digits, 10, 31)
	return int(number), ok && err == nil
}

func (b *Browser) lookUp(number int) (*document, query, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	node := b.refs.nodes[number]
	d := b.documents[uint32(node>>32)]
	switch {
	case number > b.refs.last:
		return nil, query{}, &problem{Text: "is not a reference from any snapshot. Take one with browser_snapshot"}
	case d == nil:
		return nil, query{}, errGone
	case d.frame.tab != b.current:
		return nil, query{}, &problem{Text: "is in another tab. Select that tab with browser_tabs"}
	}
	return d, query{ID: int(uint32(node))}, nil
}
