package browser

import (
	"context"

	"belay/browser/chromium"
)

// HandOver gives the browser to a DevTools client. From then on the page's markup proves nothing,
// and an approval covers only the request on its card.
func (s *Session) HandOver(ctx context.Context) (*chromium.Conn, error) {
	if err := s.turn.take(ctx); err != nil {
		return nil, err
	}
	defer s.turn.release()
	g, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	if !s.isScripted() {
		if err := g.clearSecrets(ctx); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripted = true
	return g.conn, nil
}

func (s *Session) isScripted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scripted
}
