package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/browser/chromium"
	"belay/browser/page"
	"belay/e2e/rig"
)

// contender is an MCP server behind Playwright MCP's tool names.
type contender struct {
	*rig.Agent
	translate func(tool string, args rig.Args) (string, rig.Args)
	// oneAtATime says that it has no tool that fills several fields, or that types and presses Enter.
	oneAtATime bool
	canFind    bool
	stop       func()
}

func (c contender) call(tool string, args rig.Args) string { return c.reply(tool, args).Text }

func (c contender) reply(tool string, args rig.Args) (reply rig.Reply) {
	if fields, isForm := args["fields"].([]rig.Args); isForm && c.oneAtATime {
		for _, field := range fields {
			reply = c.reply("browser_type", rig.Args{"target": field["target"], "text": field["value"]})
		}
		return reply
	}
	if args["submit"] == true && c.oneAtATime {
		if reply = c.reply(tool, rig.Args{"target": args["target"], "text": args["text"]}); reply.IsError {
			return reply
		}
		tool, args = "browser_press_key", rig.Args{"key": "Enter"}
	}
	if c.translate != nil {
		tool, args = c.translate(tool, args)
	}
	// agent-browser does not wait for a target, so its agent has to call again.
	for deadline := time.Now().Add(3 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if reply = c.Call(tool, args); !reply.IsError || !strings.Contains(reply.Text, "Element not found") || time.Now().After(deadline) {
			return reply
		}
	}
}

type peer struct {
	name  string
	start func(b *testing.B, site string) contender
}

// peers start as their users start them, each with its own list of sites where it has one.
var peers = []peer{
	{"playwright-mcp", playwrightMCP},
	{"playwright-mcp-no-settle", func(b *testing.B, site string) contender {
		return playwrightMCPWith(b, "--allowed-origins", site, "--timeout-settle", "0")
	}},
	{"agent-browser", agentBrowser},
	{"chrome-devtools-mcp", devToolsMCP},
}

// peerHome makes a folder for a peer, with a launcher of the same Chromium that can resolve no name.
func peerHome(b *testing.B) (dir, browser string) {
	path, err := chromium.Find()
	if err != nil {
		b.Fatal(err)
	}
	dir = b.TempDir()
	browser = filepath.Join(dir, "chromium")
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' --no-sandbox --disable-background-networking '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \"$@\"\n", path)
	if err := os.WriteFile(browser, []byte(script), 0o700); err != nil {
		b.Fatal(err)
	}
	return dir, browser
}

func startPeer(b *testing.B, dir string, env []string, command ...string) contender {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "CI=1", "HOME="+dir), env...)
	agent := rig.ConnectAt(b, &mcp.CommandTransport{Command: cmd}, benchProtocol)
	return contender{Agent: agent, stop: func() { _ = agent.Close() }}
}

func playwrightMCP(b *testing.B, site string) contender {
	return playwrightMCPWith(b, "--allowed-origins", site)
}

func playwrightMCPWith(b *testing.B, flags ...string) contender {
	dir, browser := peerHome(b)
	c := startPeer(b, dir, nil, append([]string{
		"node", rig.NodeModule(b, "@playwright/mcp/cli.js"), "--headless", "--isolated", "--executable-path", browser,
	}, flags...)...)
	c.canFind = true
	return c
}

// installAgentBrowser puts a runnable copy of its native program on PATH, since npm's install scripts are not run.
func installAgentBrowser(b *testing.B) {
	name := "agent-browser-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	program, err := os.ReadFile(rig.NodeModule(b, "agent-browser/bin/"+name))
	dir := b.TempDir()
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "agent-browser"), program, 0o700)); err != nil {
		b.Fatal(err)
	}
	b.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func agentBrowser(b *testing.B, _ string) contender {
	dir, browser := peerHome(b)
	c := startPeer(b, dir, []string{
		"AGENT_BROWSER_EXECUTABLE_PATH=" + browser, "AGENT_BROWSER_SOCKET_DIR=" + dir,
		"AGENT_BROWSER_IDLE_TIMEOUT_MS=60000", "AGENT_BROWSER_ALLOWED_DOMAINS=127.0.0.1",
	}, "agent-browser", "mcp", "--tools", "all")
	disconnect := c.stop
	c.stop = func() {
		c.Call("agent_browser_close", rig.Args{})
		disconnect()
	}
	c.oneAtATime = true
	c.translate = func(tool string, args rig.Args) (string, rig.Args) {
		selector, _ := args["target"].(string)
		if page.IsRef(selector) {
			selector = "@" + selector
		}
		switch tool {
		case "browser_navigate":
			return "agent_browser_open", args
		case "browser_click":
			return "agent_browser_click", rig.Args{"selector": selector}
		case "browser_type":
			return "agent_browser_fill", rig.Args{"selector": selector, "text": args["text"]}
		case "browser_select_option":
			return "agent_browser_select", rig.Args{"selector": selector, "values": args["values"]}
		case "browser_press_key":
			return "agent_browser_press", args
		case "browser_wait_for":
			shown := fmt.Sprintf(`document.body?.innerText.replace(/\s+/g, ' ').toLowerCase().includes(%q)`, strings.ToLower(args["text"].(string)))
			return "agent_browser_wait_for_function", rig.Args{"expression": shown, "waitTimeoutMs": 5000}
		case "browser_take_screenshot":
			return "agent_browser_screenshot", rig.Args{}
		}
		return "agent_browser_snapshot", rig.Args{"interactive": false, "compact": false}
	}
	return c
}

func devToolsMCP(b *testing.B, _ string) contender {
	dir, browser := peerHome(b)
	c := startPeer(b, dir, []string{"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS=1"}, rig.NodeModule(b, ".bin/chrome-devtools-mcp"),
		"--headless", "--isolated", "--executablePath", browser, "--no-usage-statistics", "--no-performance-crux")
	c.translate = func(tool string, args rig.Args) (string, rig.Args) {
		switch tool {
		case "browser_navigate":
			return "navigate_page", rig.Args{"pageId": 1, "url": args["url"]}
		case "browser_click":
			return "click", rig.Args{"pageId": 1, "uid": args["target"], "includeSnapshot": true}
		case "browser_type":
			return "fill", rig.Args{"pageId": 1, "uid": args["target"], "value": args["text"], "includeSnapshot": true}
		case "browser_fill_form":
			var elements []rig.Args
			for _, field := range args["fields"].([]rig.Args) {
				elements = append(elements, rig.Args{"uid": field["target"], "value": field["value"]})
			}
			return "fill_form", rig.Args{"pageId": 1, "elements": elements}
		case "browser_take_screenshot":
			return "take_screenshot", rig.Args{"pageId": 1}
		}
		return "take_snapshot", rig.Args{"pageId": 1}
	}
	return c
}

// procNumber reads a field of one of a process's files in /proc. It is 0 on a system without them.
func procNumber(pid, file, field string) int {
	data, _ := os.ReadFile(filepath.Join("/proc", pid, file))
	_, rest, _ := strings.Cut(string(data), "\n"+field+":")
	number, _ := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(rest))
	return number
}

// memoryBelow sums the proportional memory, in MB, of the processes whose environment holds mark and of
// their descendants. Going by the environment finds a daemon that has left its parent.
func memoryBelow(mark string) float64 {
	var marked func(pid string) bool
	marked = func(pid string) bool {
		env, _ := os.ReadFile(filepath.Join("/proc", pid, "environ"))
		parent := procNumber(pid, "status", "PPid")
		return strings.Contains(string(env), mark+"\x00") || (parent > 1 && marked(strconv.Itoa(parent)))
	}
	kilobytes := 0
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if pid := filepath.Base(folder); marked(pid) {
			kilobytes += procNumber(pid, "smaps_rollup", "Pss")
		}
	}
	return float64(kilobytes) / 1024
}
