package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"

	"belay/allowlist"
	"belay/guard"
	"belay/internal/config"
)

// Tool is what the record calls a program's connection.
const Tool = "program_connect"

// Options describe the network of a run's program.
type Options struct {
	Dialer   Dialer
	Run      *guard.Run
	RunPorts []int         // of this machine, at which the run itself answers
	Also     []config.Site // what it may reach beside the room's programs.hosts
	OnlyAlso string        // why it may reach nothing else; empty if it may
	Tell     func(string)  // hears why a connection was not made; may be nil
}

// asker puts each connection to the guard.
type asker struct {
	Options
	also *allowlist.List
	told sync.Map // the texts that Tell has had

	mu    sync.Mutex
	hosts map[string]*host         // that are not listed, by rule
	conns map[net.Conn]destination // open because the room lists them
}

// host is what people have said, in this run, of one that is not listed.
type host struct {
	turn     chan struct{} // held by the connection that is asking, so that there is one card at a time
	card     string        // that waits
	once     bool          // its next connection may be made
	forRun   bool
	rejected bool
}

// ForRun returns a gateway that records each connection, and raises a card for a host that is not listed.
func ForRun(o Options) (*Gateway, error) {
	also, err := allowlist.New(o.Also)
	if err != nil {
		return nil, err
	}
	k := &asker{Options: o, also: also, hosts: map[string]*host{}, conns: map[net.Conn]destination{}}
	o.Run.OnSites(k.cutUnlisted)
	return newGateway(o.Run.Context(), o.RunPorts, k.open), nil
}

func (k *asker) open(ctx context.Context, to destination) (conn net.Conn, err error) {
	defer func() {
		if err != nil && !errors.Is(err, context.Canceled) && ctx.Err() == nil && k.Tell != nil {
			text := fmt.Sprintf("No connection to %s. %v", to.HostPort(), err)
			if _, told := k.told.LoadOrStore(text, nil); !told {
				k.Tell(text)
			}
		}
	}()
	if k.Dialer.Own(to.Address) {
		return nil, k.refuse(ctx, to, "it is one of belay's own ports, which no rule can open")
	}
	if a, m := to.match(k.also); m.Allowed {
		return k.dial(ctx, to, a, m.Private, "the job's ports list it")
	}
	if k.OnlyAlso != "" {
		return nil, k.refuse(ctx, to, k.OnlyAlso)
	}
	if _, m := to.match(k.Run.Hosts()); !m.Allowed {
		switch approved, err := k.ask(ctx, to); {
		case err != nil:
			return nil, err
		case approved:
			return k.dial(ctx, to, to.Address, false, "a person allowed it")
		}
	}
	return k.dialListed(ctx, to)
}

// dialListed keeps the connection open only for as long as its host is listed.
func (k *asker) dialListed(ctx context.Context, to destination) (net.Conn, error) {
	a, m := to.match(k.Run.Hosts())
	if !m.Allowed {
		return nil, k.refuse(ctx, to, "it is no longer listed")
	}
	conn, err := k.dial(ctx, to, a, m.Private, m.Reason)
	if err != nil {
		return nil, err
	}
	k.Run.ReachedHost(m.Rule)
	k.mu.Lock()
	k.conns[conn] = to
	k.mu.Unlock()
	context.AfterFunc(ctx, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.conns, conn)
	})
	if _, m := to.match(k.Run.Hosts()); !m.Allowed { // it was taken off the list meanwhile
		_ = conn.Close()
	}
	return conn, nil
}

func (k *asker) cutUnlisted() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for conn, to := range k.conns {
		if _, m := to.match(k.Run.Hosts()); !m.Allowed {
			_ = conn.Close()
		}
	}
}

func (k *asker) action(to destination, effect guard.Effect) guard.Action {
	data := map[string]string{"host": to.HostPort()}
	args, _ := json.Marshal(data)
	return guard.Action{
		Call: guard.Call{Connection: guard.OwnConnection, Tool: Tool, Args: args}, Kind: guard.KindHost, Effect: effect, Account: to.Origin(), Data: data,
		View: guard.View{Title: "Connect to " + to.HostPort(), Where: to.Origin()},
	}
}

func (k *asker) refuse(ctx context.Context, to destination, why string) error {
	action := k.action(to, guard.Unclassified)
	action.Forbidden = why
	return notAllowed(k.Run.Do(ctx, action).Text)
}

// dial makes a connection that is allowed, unless a team rule stands in its way.
func (k *asker) dial(ctx context.Context, to destination, a allowlist.Address, mayBePrivate bool, why string) (net.Conn, error) {
	action, made := k.action(to, guard.Reads), make(chan net.Conn)
	action.View.Approve = "Connect"
	action.Run = func(context.Context, guard.Approval) guard.Outcome {
		conn, err := k.Dialer.Dial(ctx, a, mayBePrivate)
		if err != nil {
			return guard.Failure(err)
		}
		go func() {
			select {
			case made <- conn:
			case <-ctx.Done():
				_ = conn.Close()
			}
		}()
		return guard.Success(fmt.Sprintf("Connected to %s: %s. What was sent over it was not judged.", to.HostPort(), why))
	}
	outcome := k.Run.Do(ctx, action)
	if card := outcome.Card; outcome.Status == guard.Held {
		outcome = k.Run.Await(ctx, card)
		k.Run.Withdraw(card, "the program gave up on the connection")
	}
	switch outcome.Status {
	case guard.Done:
	case guard.Failed:
		return nil, errors.New(outcome.Text)
	default:
		return nil, notAllowed(outcome.Text)
	}
	select {
	case conn := <-made:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// ask returns once the host is listed, or a person has approved this connection. A card outlasts the
// connection that raised it, since a program that gives up soon tries again.
func (k *asker) ask(ctx context.Context, to destination) (approved bool, err error) {
	// What a program has given up on must not be sent at a late press.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		select {
		case <-to.left:
			giveUp()
		case <-ctx.Done():
		}
	}()
	k.mu.Lock()
	h := cmp.Or(k.hosts[to.rule()], &host{turn: make(chan struct{}, 1)})
	k.hosts[to.rule()] = h
	k.mu.Unlock()
	select {
	case h.turn <- struct{}{}:
	default:
		select {
		case h.turn <- struct{}{}:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	defer func() { <-h.turn }()
	for {
		if _, m := to.match(k.Run.Hosts()); m.Allowed {
			k.Run.Withdraw(h.card, "the host is listed now")
			return false, nil
		}
		if h.card != "" && ctx.Err() != nil {
			return false, ctx.Err()
		}
		k.mu.Lock()
		approved, h.once = h.once || h.forRun, false
		k.mu.Unlock()
		switch {
		case approved:
			h.card = ""
			return true, nil
		case h.rejected:
			return false, k.refuse(ctx, to, "a person rejected it earlier in this run")
		}
		outcome := guard.Outcome{Status: guard.Held, Card: h.card}
		if h.card == "" {
			outcome = k.Run.Do(ctx, k.request(to, h))
		}
		if outcome.Status == guard.Held {
			h.card = outcome.Card
			if outcome = k.Run.Await(ctx, h.card); outcome.Status == guard.Held {
				return false, ctx.Err()
			}
		}
		if outcome.Status == guard.Skipped {
			outcome.Text = fmt.Sprintf("Skipped: the run is unattended, and %s is not under programs.hosts.", to.rule())
		}
		if h.card, h.rejected = "", outcome.Status == guard.Rejected; outcome.Status != guard.Done {
			return false, notAllowed(outcome.Text)
		}
	}
}

// request describes the card for a host that is not listed.
func (k *asker) request(to destination, h *host) guard.Action {
	action := k.action(to, guard.Unclassified)
	action.Site, action.AlwaysAsks = to.rule(), "the host is not under programs.hosts"
	action.View.Title, action.View.Approve = "Let a program connect to "+to.HostPort(), "Connect once"
	action.View.Detail = "It connects by itself, not through belay's browser. Nothing sent over the connection will be judged."
	if _, m := to.match(k.Run.Sites()); m.Allowed {
		action.View.Warnings = []string{"This site is listed for the browser, where each change asks. Over this connection the program can change it with no card."}
	}
	action.Run = func(_ context.Context, approval guard.Approval) guard.Outcome {
		k.mu.Lock()
		defer k.mu.Unlock()
		switch approval.Choice {
		case guard.AddSite:
			return guard.Success("Programs may connect to " + to.rule() + " from now on.")
		case guard.ForRun:
			h.forRun = true
			return guard.Success("The program may connect to " + to.HostPort() + " until its run ends.")
		default:
			h.once = true
			return guard.Success("The program may connect to " + to.HostPort() + " once.")
		}
	}
	return action
}
