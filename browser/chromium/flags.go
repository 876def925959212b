package chromium

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// containment closes the ways out that do not pass through a proxy or through interception.
var containment = []string{
	"--disable-quic",
	"--webrtc-ip-handling-policy=disable_non_proxied_udp",       // the full build's spelling
	"--force-webrtc-ip-handling-policy=disable_non_proxied_udp", // the headless shell's
	"--disable-background-networking",
	"--disable-component-update",
	"--disable-domain-reliability",
	"--disable-client-side-phishing-detection",
	"--disable-sync",
	"--disable-breakpad",
	"--disable-extensions",
	"--disable-component-extensions-with-background-pages",
	"--disable-default-apps",
	"--disable-field-trial-config",
	"--no-pings",
	"--deny-permission-prompts",
	"--site-per-process", // the headless shell does not isolate sites unless told to
}

// amnesia keeps what a run sees off the disk and out of the system's keychain.
var amnesia = []string{
	"--incognito",
	"--disable-back-forward-cache", // a cached page would keep a filled secret, and come back unjudged
	"--password-store=basic",
	"--use-mock-keychain",
}

// automation makes a browser with no screen and no person behave like one with both.
var automation = []string{
	"--remote-debugging-pipe",
	"--no-first-run",
	"--no-default-browser-check",
	"--no-startup-window",
	"--window-size=1280,720",
	"--hide-scrollbars",
	"--mute-audio",
	"--disable-gpu",
	"--disable-dev-shm-usage",
	"--disable-hang-monitor",
	"--disable-popup-blocking",
	"--disable-smooth-scrolling",
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	"--disable-ipc-flooding-protection", // it drops a tab's navigations past 200 in ten seconds, and so an agent's clicks
	"--allow-pre-commit-input",
	"--js-flags=--invocation-count-for-maglev=5000", // V8 optimizes a function anew for each document, and most end before that pays
	"--disable-blink-features=WebAuth",              // a site that finds no passkeys offers its password form
	"--blink-settings=navigateOnDragDrop=false,primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
}

var disabledFeatures = []string{
	// Requests made ahead of time escape interception.
	"Prerender2", "Prerender2FallbackPrefetchSpecRules",
	// So do those that the full build makes for a page, in its own time.
	"BackgroundFetch",
	// Chromium's own traffic.
	"AutofillServerCommunication", "OptimizationHints", "Translate", "MediaRouter", "DialMediaRouteProvider",
	"NetworkTimeServiceQuerying", "Reporting", "NetworkErrorLogging", "WebRtcHideLocalIpsWithMdns",
	// What is sent during a handshake can reach a site twice.
	"EnableTLS13EarlyData",
	// The allowlist decides on upgrades.
	"HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable",
	// Each of these delays input or the end of a navigation.
	"PaintHolding", "RenderDocument", "BackForwardCache", "DeferRendererTasksAfterInput",
	// A process kept ready for another site costs each run its memory, and most runs never use it.
	"SpareRendererForSitePerProcess",
}

func enabledFeatures() []string {
	// Speculation rules prefetch unseen by interception. No flag stops them, but a queue with no slots does.
	const limit = "kPrefetchSchedulerTestingActiveSetSizeLimitFor"
	features := []string{"PrefetchSchedulerTesting:" + limit + "Base/0/" + limit + "Burst/0"}
	features = append(features, "CDPScreenshotNewSurface") // a screenshot need not wait for the next frame
	if runtime.GOOS == "linux" {
		// There the network service has no sandbox of its own to lose, and each intercepted request saves several hops.
		features = append(features, "NetworkServiceInProcess2")
	}
	return features
}

// preferences are the full build's settings that have no flag.
const preferences = `{
	"net": {"network_prediction_options": 2},
	"ssl": {"error_override_allowed": false},
	"policy": {"url_blocklist": ["chrome://*", "chrome-untrusted://*", "devtools://*", "file://*"]},
	"credentials_enable_service": false,
	"profile": {"password_manager_leak_detection": false, "cookie_controls_mode": 0},
	"autofill": {"profile_enabled": false, "credit_card_enabled": false},
	"safebrowsing": {"enabled": false},
	"search": {"suggest_enabled": false},
	"alternate_error_pages": {"enabled": false},
	"plugins": {"always_open_pdf_externally": true}
}`

func flags(o Options, dir string) []string {
	args := slices.Concat(containment, amnesia, automation, route(o), o.flags(), []string{
		"--user-data-dir=" + filepath.Join(dir, "profile"),
		"--enable-features=" + strings.Join(enabledFeatures(), ","),
		"--disable-features=" + strings.Join(disabledFeatures, ","),
	})
	if o.SPKI != "" {
		args = append(args, "--ignore-certificate-errors-spki-list="+o.SPKI)
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium refuses to sandbox as root
	}
	return args
}

// route sends everything to the wall, loopback included, and leaves Chromium no name to look up.
func route(o Options) []string {
	const noLookups = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"
	if o.Proxy == "" {
		return []string{"--no-proxy-server", noLookups + ", EXCLUDE localhost"}
	}
	web, sockets := strings.TrimPrefix(o.Proxy, "http://"), strings.TrimPrefix(o.SocketProxy, "http://")
	rules := "http=" + web + ";https=" + web
	if sockets != "" {
		rules += ";socks=http://" + sockets
	}
	return []string{"--proxy-server=" + rules, "--proxy-bypass-list=<-loopback>", noLookups}
}

// environment passes on only what decides the time zone and where libraries and fonts are.
func environment(dir string) []string {
	passed := inherited("PATH", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH", "CHROME_DEVEL_SANDBOX")
	return append(passed, "HOME="+dir, "TMPDIR="+dir)
}

func inherited(names ...string) (env []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
