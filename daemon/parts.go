package daemon

import (
	"context"
	"slices"
	"sync"

	"belay/agent"
	"belay/browser"
	"belay/browser/wall"
	"belay/connectors"
	"belay/connectors/email"
	"belay/connectors/mcpserver"
	"belay/connectors/quickbooks"
	"belay/connectors/workspace"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/egress"
	"belay/jobs"
)

// ConnectorTypes are the kinds of connection that belay.yaml can name.
func ConnectorTypes() []connectors.Type {
	return []connectors.Type{quickbooks.Type, email.Type, mcpserver.Type, workspace.Type}
}

// ConfigChecks are the checks that belay's parts make of belay.yaml.
func ConfigChecks() []config.Check {
	return []config.Check{policy.CheckConfig, connectors.CheckConfig(ConnectorTypes()...), jobs.CheckConfig(ConnectorTypes()...), checkToolNames, egress.CheckConfig}
}

func checkToolNames(cfg *config.Config) error {
	return policy.CheckToolNames(cfg, func() (map[string][]guard.Tool, error) {
		tools, err := connectors.StaticTools(cfg, ConnectorTypes()...)
		if err == nil {
			tools[guard.OwnConnection] = agent.Tools()
		}
		return tools, err
	})
}

// Core is everything that a run needs: the guard, with the browser and the connections behind it.
type Core struct {
	*Stores
	Guard    *guard.Guard
	Registry *connectors.Registry
	Door     *agent.Door
	Dialer   *wall.Dialer // for confined programs
	Route    *egress.Route

	browsers    *browser.Pool
	ports       []int    // of the inbox
	scriptPorts sync.Map // of the DevTools endpoints, as keys
	ready       sync.WaitGroup
}

// startCore starts the core on open stores. onCard hears of each new card and must not block.
func startCore(ctx context.Context, s *Stores, ports []int, onCard func(guard.Card)) (*Core, error) {
	key, err := s.Vault.Key(ctx, "cards")
	if err != nil {
		return nil, err
	}
	c := &Core{Stores: s, ports: ports}
	// The guard and the door need each other, so what either calls of the other waits until both are there.
	c.ready.Add(1)
	defer c.ready.Done()
	c.Guard, err = guard.New(ctx, guard.Options{
		DB: s.DB, Log: s.Log, Recorder: s.Recorder, Key: key, Config: s.Config, Home: s.Home,
		Redact: s.Vault.Redact, RedactJSON: s.Vault.RedactJSON, Describe: c.describe, OnCard: onCard,
	})
	if err != nil {
		return nil, err
	}
	s.follow(c.Guard.Config)
	context.AfterFunc(ctx, c.Guard.Shutdown)
	c.Route = egress.New(c.Guard.Config, s.Vault.ProxyPassword)
	c.Dialer = wall.NewDialer(wall.Network{Route: c.Route, OwnPorts: c.ownPorts})
	c.browsers = browser.NewPool(browser.Outside{OwnPorts: c.ownPorts, Config: c.Guard.Config, Route: c.Route})
	c.Registry = connectors.NewRegistry(connectors.Env{
		DB: s.DB, Log: s.Log, Vault: s.Vault, Config: c.Guard.Config, Home: s.Home, Route: c.Route,
		Settle: c.Guard.Settle, Redefined: c.Guard.Redefined, Switched: c.Guard.Switched, WithdrawCards: c.Guard.WithdrawCards,
		Dialer: c.Dialer, Hosts: func(room string) []config.Site { return c.Guard.Rulebook().HostRules(room) },
		OwnPorts: func() []int { return append(c.ownPorts(), wall.Ports()...) },
	}, ConnectorTypes()...)
	c.Door = agent.New(agent.Options{
		Home: s.Home, DB: s.DB, Log: s.Log, Vault: s.Vault, Guard: c.Guard, Browsers: c.browsers, Registry: c.Registry,
	})
	return c, nil
}

func (c *Core) describe(ctx context.Context, room string, call guard.Call) (guard.Action, error) {
	c.ready.Wait()
	return c.Door.Describe(ctx, room, call)
}

func (c *Core) ownPorts() []int {
	c.ready.Wait()
	ports := slices.Concat(c.ports, c.Door.Ports())
	for port := range c.scriptPorts.Range {
		ports = append(ports, port.(int))
	}
	return ports
}

// stop ends the runs before the guard that records their end, and that before the connections
// on which it may still be finishing an approved action.
func (c *Core) stop() {
	c.Guard.Shutdown()
	c.Door.Close()
	c.browsers.Close()
	c.Guard.Close()
	c.Registry.Close()
}
