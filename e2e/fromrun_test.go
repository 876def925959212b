package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"belay/e2e/rig"
	"belay/internal/giteatest"
	"belay/jobs"
)

// An agent does the work once in Gitea, by references alone. The job that is written from it runs at night, and one press finishes it.
func TestARunInGiteaBecomesANightJob(t *testing.T) {
	t.Parallel()
	address, token := giteatest.Start(t)
	site := "http://" + address
	api := func(method, path, body string) string {
		return giteatest.Request(t.Context(), method, site+"/api/v1"+path, token, body)
	}
	api("POST", "/user/repos", `{"name": "books"}`)
	api("POST", "/repos/dev/books/issues", `{"title": "Rounding is off"}`)
	b := rig.Start(t, "sites: ["+site+"]")
	apiAccepts(t, b, "PUT", "/api/credentials/gitea", rig.Args{"username": "dev", "password": giteatest.Password, "destinations": []string{site}})

	leave, agent := b.Attend(rig.Always("once")), b.Agent()
	agent.Expect("^Signed in", "browser_sign_in", rig.Args{"credential": "gitea", "url": site + "/user/login"})
	agent.Go(site + "/dev/books/issues")
	agent.Click(agent.Ref("Rounding is off"))
	agent.Call("browser_type", rig.Args{"target": agent.Ref("Leave a comment"), "text": "Checked again"})
	agent.Click(agent.Ref("Comment"))
	leave()
	_ = agent.Close()
	b.Kill(syscall.SIGTERM)

	job := b.Run("", "jobs", "from-run", "last").Stdout
	if regexp.MustCompile(`\be\d+\b|null`).MatchString(job) {
		t.Fatal(job)
	}
	b.Accept("sites: [" + site + "]\n" + job)
	b.Serve()
	comments := func() int {
		return strings.Count(api("GET", "/repos/dev/books/issues/1/comments", ""), "Checked again")
	}
	night := runJob(t, b, "repeat", 3)
	if comments() != 1 {
		t.Fatalf("%d comments after the night", comments())
	}
	b.Decide(b.Card(), "once")
	if awaitRestated(t, b, night, jobs.Done); comments() != 2 {
		t.Errorf("%d comments from\n%s", comments(), job)
	}
}
