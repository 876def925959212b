package guard

import (
	"cmp"
	"context"

	"belay/guard/cluster"
)

// What a daemon publishes to the others.
const (
	itemRun      = "run"
	itemQuestion = "question"
)

// Daemon returns the number by which other daemons know this one. It is new at each start.
func (g *Guard) Daemon() int64 { return g.daemon }

// Dead reports whether a daemon is known to be gone.
func (g *Guard) Dead(ctx context.Context, daemon int64) bool { return g.cluster.Dead(ctx, daemon) }

// publish shows a run or a question to people, on every daemon.
func (g *Guard) publish(ctx context.Context, kind, id string, item any) {
	logFailure("show a "+kind+" to other daemons", g.cluster.Publish(ctx, kind, id, item))
	g.Changed()
}

func (g *Guard) unpublish(id string) {
	logFailure("tell other daemons of an end", g.cluster.Unpublish(context.Background(), id))
	g.Changed()
}

// listen catches up with what the other daemons did since last.
func (g *Guard) listen(ctx context.Context, last *cluster.News) error {
	if own := g.watched.Load(); g.recent(own) && (own > last.Watched || !g.recent(last.Watched)) {
		if err := g.cluster.SetWatched(ctx, own); err != nil {
			return err
		}
	}
	now, newsErr := g.cluster.News(ctx)
	ofCards, cardsErr := g.cards.Fingerprint(ctx)
	if err := cmp.Or(newsErr, cardsErr); err != nil {
		return err
	}
	if g.recent(now.Watched) && (now.Watched > g.watched.Load() || !g.isWatched()) {
		g.watched.Store(now.Watched)
	}
	if now.Fingerprint += ofCards; now.Fingerprint != last.Fingerprint {
		if err := g.keepCurrent(ctx); err != nil {
			return err
		}
		g.Changed()
	}
	*last = now
	return g.runRemoteCommands(ctx)
}
