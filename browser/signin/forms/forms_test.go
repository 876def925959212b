package forms

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"belay/browser/classify"
	"belay/browser/protocol"
)

// formOf reads fields written as "type:label" or "type:label:autocomplete". Their nodes are their labels.
func formOf(action, heading, button string, fields ...string) []View {
	form := Form{Heading: heading, Text: heading}
	for _, field := range fields {
		parts := strings.Split(field+":", ":")
		form.Fields = append(form.Fields, Field{Node: parts[1], Type: parts[0], Label: parts[1], Autocomplete: parts[2], Action: "https://a.example" + action})
	}
	for name := range strings.SplitSeq(button, "|") {
		form.Buttons = append(form.Buttons, Button{Node: name, Name: name, Submits: true, After: len(fields)})
	}
	return []View{{URL: "https://a.example/", Document: "1", Forms: []Form{form}}}
}

func TestRecognise(t *testing.T) {
	const user, password = "text:User", "password:Password"
	for _, c := range []struct {
		views []View
		want  string // the fields and the button, "other" or "none"
	}{
		{formOf("/", "", "Log In", user, password), "User Password Log In"},
		{formOf("/", "", "Sign in with Google|Register|Sign in", "email:Mail", password), "Mail Password Sign in"},
		{formOf("/", "", "ログイン", "text:ID", password), "ID Password ログイン"},
		{formOf("/", "", "Se connecter", "text:Société", "text:Identifiant", password), "Identifiant Password Se connecter"},
		{formOf("/login", "", "Ingia", user, password), "User Password Ingia"},
		{formOf("/", "", "Submit", user, password), "User Password Submit"},
		{formOf("/", "Sign in or create account", "Continue", "email:Mail"), "Mail Continue"},
		{formOf("/login/two", "", "Next", password), "Password Next"},
		{formOf("/2fa", "", "Verify", "text:Code:one-time-code"), "Code Verify"},
		{formOf("/mfa", "Two-factor authentication", "Confirm", "text:Code"), "Code Confirm"},
		{formOf("/", "", "Sign in", user, password, "text:OTP"), "User Password OTP Sign in"},
		{formOf("/", "", "Σύνδεση", "text:", password), " Password Σύνδεση"},
		{formOf("/", "", "Let's go", "email:Mail", "text:Password"), "Mail Password Let's go"},
		{formOf("/login", "", "Send", user, password), "User Password Send"},
		{formOf("/", "", "Unlock", password), "Password Unlock"},
		{formOf("/", "", "Continue", "text:Username"), "Username Continue"},
		{formOf("/", "Welcome back", "Continue with email", "email:Mail"), "Mail Continue with email"},
		{formOf("/", "Stay in touch", "Continue", "email:Mail"), "none"},
		{formOf("/", "", "Send", user, password), "other"},
		{formOf("/", "", "Get started", user, password), "other"},
		{formOf("/", "", "Connect", "text:Title", password), "other"},
		{formOf("/", "", "Submit", "email:New email", password), "other"},
		{formOf("/", "This is permanent: everything is erased", "Continue", user, password), "other"},
		{formOf("/2fa", "", "Send", "text:Authenticator code"), "Authenticator code Send"},
		{formOf("/", "", "Continue", "email:Recipient", password), "other"},
		{formOf("/", "", "Continue", "text:Amount", password), "other"},
		{formOf("/", "", "Continue", password), "other"},
		{formOf("/", "", "Sign up", user, password), "other"},
		{formOf("/", "", "Log in and pay", user, password), "other"},
		{formOf("/auth/register", "", "Continue", user, password), "other"},
		{formOf("/session", "Change your email", "Submit", "email:Mail", password), "other"},
		{formOf("/login", "", "Confirm", user, "number:Amount", password), "other"},
		{formOf("/2fa/enable", "", "Verify", "text:Code:one-time-code"), "other"},
		{formOf("/otp", "Enter the code to confirm your transfer", "Verify", "text:Code:one-time-code"), "other"},
		{formOf("/login/forgot", "", "Submit", "email:Mail"), "none"},
		{formOf("/", "", "Subscribe", "email:Mail"), "none"},
		{formOf("/", "Basket", "Apply", "text:Promo code"), "none"},
	} {
		step, err := Recognise(c.views, false)
		got := map[bool]string{true: "none", false: "other"}[errors.Is(err, ErrNoForm)]
		if err == nil {
			got = ""
			for _, field := range []*Field{step.Username, step.Password, step.Code} {
				if field != nil {
					got += field.Node + " "
				}
			}
			got += step.Button.Node
		}
		if got != c.want {
			t.Errorf("%+v: got %q (%v), want %q", c.views[0].Forms[0], got, err, c.want)
		}
	}
}

func TestAfter(t *testing.T) {
	see := func(views []View, document, text string) Tab {
		views[0].Document, views[0].Text = document, text
		step, _ := Recognise(views, true)
		return Tab{Views: views, Step: step}
	}
	form := func() []View { return formOf("/", "", "Sign in", "text:User", "password:Password") }
	sent := see(form(), "1", "Welcome")
	for want, tabs := range map[Result][]Tab{
		Unmoved: {see(form(), "1", "Welcome")},
		Onward:  {see(formOf("/", "", "Verify", "text:OTP"), "2", ""), see(formOf("/", "", "Submit code", "text:Security code"), "2", "")},
		Through: {see([]View{{}}, "2", "Bills"), see(form(), "1", "Welcome. You are signed in"),
			see([]View{{}}, "2", strings.Repeat("Bills ", 50)+"Try again"), see(formOf("/", "", "Submit", "text:Gift code"), "2", ""),
			see(formOf("/mailbox", "", "Connect", "email:Mail", "password:Password"), "2", "")},
		Declined: {see(form(), "2", "Welcome"), see(form(), "1", "Wrong password"), see([]View{{}}, "2", "Login failed"), see([]View{{Status: 401}}, "2", ""),
			see([]View{{Status: 403}}, "2", ""), see([]View{{}}, "2", "We couldn't sign you in"), see([]View{{}}, "2", "Your account has been locked")},
	} {
		for _, tab := range tabs {
			if got := tab.After(sent); got != want {
				t.Errorf("%+v: got %v, want %v", tab.Views[0], got, want)
			}
		}
	}
}

func TestAPageThatWantsASecondFactorIsNotSignedIn(t *testing.T) {
	for text, want := range map[string]bool{
		"Check your phone": true, "Two-step verification: choose a way": true, "Welcome. Set up two-factor authentication": false, "Bills": false,
	} {
		if got := (Tab{Views: []View{{Text: text}}}).WantsSecondFactor(); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestABarePageIsARefusalOnlyIfItTurnsAway(t *testing.T) {
	for text, want := range map[string]bool{
		"Denied": true, "Error: invalid": true, "Please try again": true, "Welcome. No news; try again later": false, "3 failed jobs": false,
	} {
		if got := (Tab{Views: []View{{Text: text}}}).turnsAway(); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func post(kind, path, body string) (protocol.Request, classify.Finding) {
	r := protocol.Request{Method: http.MethodPost, Type: kind, URL: "https://a.example" + path, Body: []byte(body), Header: http.Header{}}
	r.Header.Set("Content-Type", map[bool]string{true: "application/json", false: "application/x-www-form-urlencoded"}[json.Valid(r.Body)])
	return r, classify.Request(r, classify.Context{})
}

func TestSubmissionIncludesOnlyTheSignIn(t *testing.T) {
	for _, c := range []struct {
		path, body string
		want       bool
	}{
		{"/api/v1/sessions", `{"user":"kim","proof":"9f86d0"}`, true},
		{"/api/session/create", `{"password":"SECRET"}`, true},
		{"/db/", `{"id":1,"method":"common.db.login","params":["kim",{}]}`, true},
		{"/graphql", `{"query":"mutation { signIn(password: \"SECRET\") { token } }"}`, true},
		{"/graphql", `{"query":"mutation { customerAccessTokenCreate(p: \"SECRET\") { token } }"}`, true},
		{"/graphql", `{"query":"mutation { login(p: \"SECRET\") { token } promote { id } }"}`, false},
		{"/graphql", `{"query":"mutation { setEmail(p: \"SECRET\") { id } }"}`, false},
		{"/rpc", `{"id":2,"method":"user.device.renew","params":[]}`, true},
		{"/subscription/renew", "", false},
		{"/idp/identify", `{"identifier":"kim"}`, true},
		{"/x", `p=SECRET`, true},
		{"/api/prelogin", `{"email":"kim"}`, true},
		{"/xrpc/org.app.server.createSession", `{"password":"SECRET"}`, true},
		{"/api/createCheckoutSession", `{"item":1}`, false},
		{"/profile", `{"name":"kim"}`, false},
		{"/notes", `{"token":"a","login":"b"}`, false},
		{"/account/delete", `p=SECRET`, false},
		{"/auth/change-email", `p=SECRET`, false},
		{"/session", `{"id":1,"method":"deleteAll","params":["SECRET"]}`, false},
		{"/rpc", `[{"id":1,"method":"login","params":["SECRET"]},{"id":2,"method":"promote","params":[]}]`, false},
	} {
		r, finding := post("Fetch", c.path, c.body)
		if got := (Submission{Username: "kim"}).Includes(r, finding, strings.Contains(c.body, "SECRET")); got != c.want {
			t.Errorf("%s %s: %v, with %+v", c.path, c.body, got, finding)
		}
	}
}

func TestProtocolOf(t *testing.T) {
	for _, c := range []struct {
		kind, path, body string
		want             Protocol
	}{
		{"Document", "/sso", "SAMLRequest=a&RelayState=b", Asks},
		{"Document", "/acs", "SAMLResponse=a", Answers},
		{"Document", "/signin-oidc", "code=a&state=b", MayAnswer},
		{"Document", "/acs", "SAMLResponse=a&amount=9", NoProtocol},
		{"Document", "/slo/logout", "SAMLRequest=a", NoProtocol},
		{"Fetch", "/oauth2/token", "grant_type=refresh_token&refresh_token=a", Renews},
		{"Fetch", "/api/auth/refresh", "", Renews},
		{"XHR", "/api/auth/renew", `{"refreshToken":"a"}`, Renews},
		{"Fetch", "/graphql", `{"query":"mutation { refreshToken { token } }"}`, Renews},
		{"Fetch", "/api/feeds/refresh", "", NoProtocol},
		{"Fetch", "/orders", "grant_type=refresh_token&item=1", NoProtocol},
	} {
		if got := ProtocolOf(post(c.kind, c.path, c.body)); got != c.want {
			t.Errorf("%s %s: %v", c.path, c.body, got)
		}
	}
}
