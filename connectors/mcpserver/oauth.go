package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"belay/allowlist"
	"belay/connectors"
	"belay/credentials"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

func (s *settings) validateOAuth() error {
	switch {
	case !s.OAuth && (s.ClientID != "" || s.RedirectURL != "" || len(s.Scopes) > 0):
		return errors.New(`"client_id", "scopes" and "redirect_url" go with "oauth: true"`)
	case s.OAuth && (s.URL == "" || len(s.Secrets) > 0):
		return errors.New(`"oauth" goes with "url", and takes the place of "secrets"`)
	case s.RedirectURL != "":
		return connectors.CheckURL("redirect_url", s.RedirectURL)
	}
	return nil
}

func (s *settings) oauth() *connectors.OAuth {
	address, _ := url.Parse(s.URL) // Validate has read it
	return &connectors.OAuth{
		Service: address.Host, RedirectURL: s.RedirectURL, App: connectors.App{For: s.URL, ClientID: s.ClientID},
		Discover: func(ctx context.Context, link connectors.Link, redirect string) (connectors.App, credentials.Secret, error) {
			app, secret, err := discovery{link, s}.app(ctx, redirect)
			if err != nil {
				err = fmt.Errorf("find out how to sign in to %s: %w", address.Host, err)
			}
			return app, secret, err
		},
	}
}

// discovery finds a server's authorization server and registers belay there. The SDK's own handler
// does the same, but holds the consent in one process's memory until the person comes back.
type discovery struct {
	link connectors.Link
	*settings
}

func (d discovery) app(ctx context.Context, redirect string) (app connectors.App, secret credentials.Secret, err error) {
	resource, err := d.resource(ctx)
	if err != nil {
		return app, secret, err
	}
	server, err := d.authorizationServer(ctx, resource.AuthorizationServers[0])
	if err != nil {
		return app, secret, err
	}
	methods := server.TokenEndpointAuthMethodsSupported
	app = connectors.App{
		For: d.URL, Resource: resource.Resource, ClientID: d.ClientID, Scopes: d.Scopes, BasicAuth: !slices.Contains(methods, "client_secret_post"),
		ConsentURL: server.AuthorizationEndpoint, TokenURL: server.TokenEndpoint, RevokeURL: server.RevocationEndpoint,
		Issuer: server.Issuer, NamesItself: server.AuthorizationResponseIssParameterSupported,
	}
	if len(app.Scopes) == 0 {
		app.Scopes = resource.ScopesSupported
	}
	if slices.Contains(server.ScopesSupported, "offline_access") && !slices.Contains(app.Scopes, "offline_access") {
		app.Scopes = append(slices.Clone(app.Scopes), "offline_access")
	}
	if app.ClientID != "" {
		return app, secret, nil
	}
	if server.RegistrationEndpoint == "" {
		return app, secret, fmt.Errorf(`it lets no app register itself: register one with the redirect address %s, and give its "client_id" in belay.yaml`, redirect)
	}
	wanted := &oauthex.ClientRegistrationMetadata{
		ClientName: "belay", RedirectURIs: []string{redirect}, Scope: strings.Join(app.Scopes, " "), ApplicationType: "web",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: "none",
	}
	if len(methods) > 0 && !slices.Contains(methods, "none") {
		if wanted.TokenEndpointAuthMethod = "client_secret_post"; app.BasicAuth {
			wanted.TokenEndpointAuthMethod = "client_secret_basic"
		}
	}
	if to, err := allowlist.ParseURL(redirect); err == nil && to.Loopback() {
		wanted.ApplicationType = "native"
	}
	client, err := oauthex.RegisterClient(ctx, server.RegistrationEndpoint, wanted, d.link.Route.Client())
	if err != nil {
		return app, secret, fmt.Errorf("%.500s", err.Error())
	}
	method := cmp.Or(client.TokenEndpointAuthMethod, wanted.TokenEndpointAuthMethod)
	app.ClientID, app.BasicAuth = client.ClientID, method == "client_secret_basic"
	return app, credentials.NewSecret(client.ClientSecret), nil
}

// resource reads what the server says of itself, with the scopes that its refusal asks for.
func (d discovery) resource(ctx context.Context) (*oauthex.ProtectedResourceMetadata, error) {
	challenge, err := d.challenge(ctx)
	if err != nil {
		return nil, err
	}
	address, _ := url.Parse(d.URL) // Validate has read it
	origin := address.Scheme + "://" + address.Host
	found := &oauthex.ProtectedResourceMetadata{Resource: d.URL, AuthorizationServers: []string{origin}} // as before there was such metadata
search:
	for _, place := range []string{challenge["resource_metadata"], origin + resourceMetadataPath + address.EscapedPath(), origin + resourceMetadataPath} {
		if place == "" || d.checkOffered(place) != nil {
			continue
		}
		for _, name := range []string{d.URL, origin, origin + "/"} { // it may speak for itself only
			if said, err := oauthex.GetProtectedResourceMetadata(ctx, place, name, d.link.Route.Client()); err == nil && len(said.AuthorizationServers) > 0 {
				found = said
				break search
			}
		}
	}
	if scopes := strings.Fields(challenge["scope"]); len(scopes) > 0 {
		found.ScopesSupported = scopes
	}
	return found, nil
}

// challenge returns the parameters with which the server turns away a request that has no token.
func (d discovery) challenge(ctx context.Context) (map[string]string, error) {
	if err := d.checkOffered(d.URL); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range d.Headers {
		request.Header.Set(name, value)
	}
	response, err := d.link.Route.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // the usual places are tried anyway
	if at := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); at >= 0 {
		return challenges[at].Params, nil
	}
	return map[string]string{}, nil
}

func (d discovery) authorizationServer(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	if err := d.checkOffered(issuer); err != nil {
		return nil, err
	}
	server, err := auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(issuer, "/"), d.link.Route.Client())
	switch {
	case err != nil:
		return nil, err
	case server == nil || server.AuthorizationEndpoint == "" || server.TokenEndpoint == "":
		return nil, errors.New("it names no place to give consent: if it takes a token, write `secrets: [token]` in place of `oauth`")
	case !slices.Contains(server.CodeChallengeMethodsSupported, "S256"):
		return nil, errors.New("it does not protect a consent with PKCE (S256)")
	}
	for _, address := range []string{server.AuthorizationEndpoint, server.TokenEndpoint, server.RegistrationEndpoint, server.RevocationEndpoint} {
		if err := d.checkOffered(address); address != "" && err != nil {
			return nil, err
		}
	}
	return server, nil
}

// checkOffered keeps a server elsewhere from sending belay to this machine, and any server from sending it to itself.
func (d discovery) checkOffered(raw string) error {
	if connectors.CheckURL("", raw) != nil {
		return fmt.Errorf("it names %.200q, which is no plain HTTPS address", raw)
	}
	address, _ := allowlist.ParseURL(raw) // CheckURL has read both
	server, _ := allowlist.ParseURL(d.URL)
	if address.Loopback() && (!server.Loopback() || slices.Contains(d.link.OwnPorts(), address.Port)) {
		return fmt.Errorf("it names %.200q, on belay's own machine", raw)
	}
	return nil
}
