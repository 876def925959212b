package e2e

import (
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/e2e/rig"
	"belay/inbox/inboxtest"
	"belay/internal/practice"
	"belay/internal/testca"
)

var savePictures = flag.Bool("pictures", false, "save the guides' pictures in docs/pictures")

// reader follows a guide in a real terminal, as a user with an empty home. Each block of the guide must be used, in order.
type reader struct {
	*userTerminal
	home, settings string
	inbox          string // takes the place of the default address, which may be in use
	env            []string
	text           string
	blocks         []string
}

// followGuide takes pairs of what the guide names and what stands in for it.
func followGuide(t *testing.T, name string, standIns ...string) *reader {
	// The sandbox gives a program its own temporary folder, so a home must lie elsewhere.
	home := sure(os.MkdirTemp("/var/tmp", "belay-reader-"))(t)
	r := &reader{home: home, settings: ".config/belay/belay.yaml", inbox: rig.FreeAddress(t)}
	if runtime.GOOS == "darwin" {
		r.settings = "Library/Application Support/belay/belay.yaml"
	}
	bin := filepath.Join(home, "bin")
	succeed(t, os.Mkdir(bin, 0o700))
	succeed(t, os.Symlink(rig.Binary(t), filepath.Join(bin, "belay")))
	r.env = []string{"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH"), "LANG=C.UTF-8", "BELAY_KEYCHAIN=off", "BELAY_BROWSER=" + os.Getenv("BELAY_BROWSER")}
	t.Cleanup(func() {
		stop := exec.Command(rig.Binary(t), "stop")
		stop.Env = r.env
		_, _ = stop.Run(), os.RemoveAll(home)
		if len(r.blocks) > 0 && !t.Failed() {
			t.Errorf("nothing follows this part of the guide:\n%s", r.blocks[0])
		}
	})
	r.userTerminal = openTerminalIn(t, home, r.env)

	site := "127.0.0.1:8417"
	if !*savePictures {
		site = rig.FreeAddress(t)
	}
	_, port, _ := net.SplitHostPort(site)
	standIns = append(standIns, "127.0.0.1:8417", site, "belay demo site", "belay demo site --port "+port)
	r.text = strings.NewReplacer(standIns...).Replace(manual(t)["docs/guides/"+name])
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)\n```").FindAllStringSubmatch(r.text, -1) {
		r.blocks = append(r.blocks, block[1])
	}
	return r
}

func (r *reader) nextBlock() (block string) {
	block, r.blocks = r.blocks[0], r.blocks[1:]
	return block
}

// save writes the next block to a file in the home, with any further lines.
func (r *reader) save(path string, more ...string) {
	succeed(r.t, os.WriteFile(filepath.Join(r.home, path), []byte(r.nextBlock()+"\n"+strings.Join(more, "\n")), 0o600))
}

// start types the next block's commands, answers their prompts and awaits the lines that it shows. The last one may still be running.
func (r *reader) start(u *userTerminal) {
	for i, line := range strings.Split(r.nextBlock(), "\n") {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case isCommand && i > 0:
			exitsWith(u, 0)
			fallthrough
		case isCommand:
			u.answer(command + `; echo "[exit $?]"` + "\n")
		case line == "The site's password:":
			u.answer("", line)
			u.answer(practice.Password + "\n")
		case strings.HasSuffix(line, ":"):
			u.answer("", line)
			u.answer(rig.Password + "\n")
		default:
			u.answer("", line)
		}
	}
}

func exitsWith(u *userTerminal, status int) {
	u.answer("", fmt.Sprintf("[exit %d]", status), "outside> ")
}

// run follows the next block to its end.
func (r *reader) run(status int) {
	r.start(r.userTerminal)
	exitsWith(r.userTerminal, status)
}

// setUp follows the first steps of a guide: belay init, the practice site, belay.yaml and belay apply.
func (r *reader) setUp(settings ...string) {
	r.run(0)
	r.start(openTerminalIn(r.t, r.home, r.env))
	r.save(r.settings, append(settings, "listen: "+r.inbox)...)
	r.run(0)
}

// picture checks that the guide shows a picture, and with -pictures makes it anew from a part of the screen.
func (r *reader) picture(name string, person *inboxtest.Person, selector string) {
	if !strings.Contains(r.text, "../pictures/"+name) {
		r.t.Errorf("the guide does not show %s", name)
	}
	if !*savePictures {
		return
	}
	person.Must(person.Locator("form[data-steady] [aria-disabled]").First().WaitFor(playwright.LocatorWaitForOptions{State: playwright.WaitForSelectorStateDetached}))
	sure(person.Locator(selector).Screenshot(playwright.LocatorScreenshotOptions{Path: new(filepath.Join(rig.Root(), "docs/pictures", name))}))(r.t)
}

func TestTheGuideToGuardingACodingAgent(t *testing.T) {
	r := followGuide(t, "coding-agent.md")
	agent := sure(os.ReadFile("testdata/guides/claude.mjs"))(t)
	succeed(t, os.WriteFile(filepath.Join(r.home, "bin/claude.mjs"), agent, 0o700)) //nolint:gosec // a program
	succeed(t, os.Symlink("claude.mjs", filepath.Join(r.home, "bin/claude")))
	r.setUp()
	r.start(r.userTerminal)
	prompts := regexp.MustCompile(`Tell it: "(.*)"`).FindAllStringSubmatch(r.text, -1)
	r.answer("", "How can I help?")

	r.answer(prompts[0][1] + "\n")
	person := inboxtest.Open(t, rig.PersonsBrowser(t), "http://"+r.inbox)
	person.Must(person.SetViewportSize(640, 1100))
	person.SignIn("/", "owner", rig.Password)
	person.Sees("Click “Pay $184.00”")
	r.picture("payment.png", person, ".card.pending")
	person.Push("Pay $184.00")
	r.answer("", "We received $184.00 for LP-1057")

	r.answer(prompts[1][1] + "\n")
	person.Sees("Connect once")
	r.picture("shell.png", person, ".card.pending")
	person.Push("Reject")
	r.answer("", "curl failed.")
	r.answer("\x04")
	exitsWith(r.userTerminal, 0)
}

func TestTheGuideToANightJob(t *testing.T) {
	topic := rig.NewSite(t)
	topic.Page("/topic", "")
	// Like tailscale serve, this gives the inbox another address.
	front := httptest.NewUnstartedServer(nil)
	address := "http://" + front.Listener.Addr().String()
	r := followGuide(t, "night-job.md", "https://ntfy.sh/a-long-random-topic", topic.URL+"/topic", "https://desk.your-tailnet.ts.net", address)
	front.Config.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.inbox})
	front.Start()
	t.Cleanup(front.Close)
	r.setUp("ca_file: " + testca.File(t))
	r.run(3)

	rig.Eventually(t, "the phone is told", func() bool { return len(topic.Hits()) > 0 })
	told := topic.Hits()[0]
	if headline := regexp.MustCompile(`Your phone says "(.*?)"`).FindStringSubmatch(r.text)[1]; !strings.Contains(told.Body, headline) {
		t.Errorf("the phone says %q, not %q", told.Body, headline)
	}
	phone := inboxtest.Open(t, rig.PersonsBrowser(t), address)
	phone.Must(phone.SetViewportSize(390, 640))
	phone.SignIn(strings.TrimPrefix(told.Header.Get("Click"), address), "owner", rig.Password)
	for _, row := range []string{`LP-1057.*\$184.00`, `LP-1062.*\$92.25`} {
		phone.Must(phone.GetByRole("checkbox", playwright.PageGetByRoleOptions{Name: regexp.MustCompile(row)}).Check())
	}
	r.picture("morning.png", phone, "html")
	phone.Must(phone.GetByText("Approve the ticked").Click())
	phone.Must(phone.Locator("main .badge").GetByText("Done").Nth(2).WaitFor())
	r.picture("morning-done.png", phone, "html")
	r.answer("belay jobs run bills\n", "bills: done", "outside> ")
	r.run(0)
}

func TestTheGuideToTestingAnAllowlist(t *testing.T) {
	t.Parallel()
	r := followGuide(t, "allowlist-in-ci.md")
	r.save("belay.yaml")
	r.save("rules.yml")
	r.run(0)
	r.save("belay.yaml")
	r.run(1)
	if report := sure(os.ReadFile(filepath.Join(r.home, "report.xml")))(t); strings.Count(string(report), "<failure") != 2 {
		t.Errorf("the report is:\n%s", report)
	}
}
