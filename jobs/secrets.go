package jobs

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"belay/audit"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/egress"
	"belay/jobs/internal/endpoint"
	"belay/jobs/notify"
)

// Secret is a place in the vault that belay.yaml calls for: a model's key, a receiver's secret,
// a variable of a command job, or the proxy's password. It does not hold the value.
type Secret struct {
	Name  string `json:"name"` // models.NAME, notify.NAME, jobs.NAME.VARIABLE or proxy.password
	What  string `json:"what"`
	Saved bool   `json:"saved"`

	destination string // where it is sent; a value saved for one destination never goes to another
	receiver    config.Receiver
}

func originOf(address config.Located) string {
	parsed, err := endpoint.Parse(address.Text)
	if err != nil {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

func modelSecret(name string, model config.Model) Secret {
	return Secret{Name: "models." + name, What: "API key, if the endpoint wants one", destination: originOf(model.URL)}
}

func receiverSecret(name string, r config.Receiver) Secret {
	what := map[string]string{"webhook": "signing secret", "slack": "address of the Slack webhook", "ntfy": "access token, if the topic wants one"}
	return Secret{Name: "notify." + name, What: what[r.Type], destination: strings.TrimSpace(r.Type + " " + originOf(r.URL)), receiver: r}
}

func variableSecret(job, variable string) Secret {
	return Secret{Name: "jobs." + job + "." + variable, What: "variable of the command", destination: "the job " + job}
}

func secretsOf(cfg *config.Config) map[string]Secret {
	secrets := map[string]Secret{}
	add := func(secret Secret) { secrets[secret.Name] = secret }
	if proxy, err := url.Parse(cfg.Proxy); err == nil && proxy.User != nil {
		add(Secret{Name: credentials.ProxySecret, What: "password of the proxy", destination: egress.Origin(proxy)})
	}
	for name, model := range cfg.Models {
		add(modelSecret(name, model))
	}
	for name, receiver := range cfg.Notify {
		if receiver.Type != "email" {
			add(receiverSecret(name, receiver))
		}
	}
	for name, job := range cfg.Jobs {
		for _, variable := range job.Secrets {
			add(variableSecret(name, variable))
		}
	}
	return secrets
}

// Secrets lists the secrets that belay.yaml calls for, and says which are saved.
func (s *Scheduler) Secrets(ctx context.Context) ([]Secret, error) {
	secrets, list := secretsOf(s.Guard.Config()), []Secret{}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		secret := secrets[name]
		value, err := s.Vault.Bound(ctx, secret.Name, secret.destination)
		if err != nil {
			return nil, err
		}
		secret.Saved = !value.IsZero()
		list = append(list, secret)
	}
	return list, nil
}

func (s *Scheduler) secretNamed(name string) (Secret, error) {
	secrets := secretsOf(s.Guard.Config())
	secret, known := secrets[name]
	if !known {
		return secret, guard.Problemf(guard.ErrNotFound, "the configuration in force calls for no secret %q%s",
			name, config.Suggest(name, slices.Sorted(maps.Keys(secrets))))
	}
	return secret, nil
}

// DeleteSecret removes a secret, also one that belay.yaml no longer calls for.
func (s *Scheduler) DeleteSecret(ctx context.Context, actor, name string) error {
	saved, err := s.Vault.HasBound(ctx, name)
	if err != nil {
		return err
	}
	if !saved {
		return guard.Problemf(guard.ErrNotFound, "no secret %q is saved", name)
	}
	if err := s.Log.Commit(ctx, nil, audit.Entry{Event: "secret.deleted", Actor: actor, Subject: name}); err != nil {
		return err
	}
	return s.Vault.DeleteConnection(ctx, name)
}

// SetSecret saves one of the secrets that Secrets lists.
func (s *Scheduler) SetSecret(ctx context.Context, actor, name string, value credentials.Secret) error {
	secret, err := s.secretNamed(name)
	if err != nil {
		return err
	}
	if value = credentials.NewSecret(strings.TrimSpace(value.Reveal())); value.IsZero() {
		return guard.Problemf(guard.ErrInvalid, "the secret is empty")
	}
	if err := notify.CheckSecret(secret.receiver, value); err != nil {
		return guard.Problemf(guard.ErrInvalid, "%v", err)
	}
	if err := s.Log.Commit(ctx, nil, audit.Entry{Event: "secret.saved", Actor: actor, Subject: name, Account: secret.destination}); err != nil {
		return err
	}
	return s.Vault.SetBound(ctx, name, secret.destination, value)
}

// useSecret records a use, and only then gives the value. That is empty if none is saved.
func (s *Scheduler) useSecret(ctx context.Context, secret Secret, run string) (credentials.Secret, error) {
	value, err := s.Vault.Bound(ctx, secret.Name, secret.destination)
	if err == nil && !value.IsZero() {
		err = s.Log.Commit(ctx, nil, audit.Entry{Event: "secret.used", Run: run, Subject: secret.Name, Account: secret.destination})
	}
	if err != nil {
		return credentials.Secret{}, err
	}
	return value, nil
}
