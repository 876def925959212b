package devtools

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"belay/allowlist"
)

// harmless are the methods that pass whatever their params, by domain.
var harmless = map[string]string{
	"Accessibility": "enable disable getFullAXTree getPartialAXTree getRootAXNode getChildAXNodes getAXNodeAndAncestors queryAXTree",
	"Animation":     "enable disable getCurrentTime getPlaybackRate seekAnimations setPaused setPlaybackRate",
	"Browser":       "getVersion getWindowBounds getWindowForTarget setWindowBounds setContentsSize resetPermissions cancelDownload",
	"CSS": `enable disable getStyleSheetText getComputedStyleForNode getMatchedStylesForNode getInlineStylesForNode
		forcePseudoState getBackgroundColors getMediaQueries getPlatformFontsForNode startRuleUsageTracking stopRuleUsageTracking takeCoverageDelta`,
	"Console": "enable disable clearMessages",
	"DOM": `enable disable describeNode focus getAttributes getBoxModel getContentQuads getDocument getFrameOwner getNodeForLocation
		getOuterHTML performSearch getSearchResults discardSearchResults pushNodesByBackendIdsToFrontend querySelector querySelectorAll
		removeAttribute removeNode requestChildNodes requestNode resolveNode scrollIntoViewIfNeeded setAttributeValue setNodeValue setOuterHTML
		getFlattenedDocument getTopLayerElements hideHighlight highlightNode highlightRect setAttributesAsText`,
	"DOMDebugger": "getEventListeners",
	"DOMSnapshot": "enable disable captureSnapshot getSnapshot",
	"DOMStorage":  "enable disable clear getDOMStorageItems removeDOMStorageItem setDOMStorageItem",
	"Debugger":    "enable disable getScriptSource resume setAsyncCallStackDepth setSkipAllPauses",
	"Emulation": `clearDeviceMetricsOverride clearGeolocationOverride clearIdleOverride getScreenInfos resetPageScaleFactor setAutoDarkModeOverride
		setCPUThrottlingRate setDefaultBackgroundColorOverride setDeviceMetricsOverride setEmulatedMedia setEmulatedVisionDeficiency
		setFocusEmulationEnabled setGeolocationOverride setIdleOverride setLocaleOverride setPageScaleFactor setScriptExecutionDisabled
		setScrollbarsHidden setTimezoneOverride setTouchEmulationEnabled setUserAgentOverride
		setAutomationOverride setEmitTouchEventsForMouse setHardwareConcurrencyOverride setNavigatorOverrides setSafeAreaInsetsOverride setVisibleSize`,
	"HeapProfiler": "enable disable collectGarbage",
	"IO":           "read close resolveBlob",
	"IndexedDB":    "enable disable clearObjectStore deleteDatabase requestData requestDatabase requestDatabaseNames",
	"Input":        "setInterceptDrags cancelDragging synthesizePinchGesture synthesizeScrollGesture",
	"Inspector":    "enable disable",
	"Log":          "enable disable clear",
	"Network": `enable disable clearBrowserCache clearBrowserCookies deleteCookies getAllCookies getCookies setCookie setCookies
		emulateNetworkConditions emulateNetworkConditionsByRule overrideNetworkState getRequestPostData getResponseBody
		setBlockedURLs setBypassServiceWorker setCacheDisabled setUserAgentOverride`,
	"Overlay": "enable disable hideHighlight highlightNode highlightQuad highlightRect",
	"Page": `enable disable addScriptToEvaluateOnNewDocument removeScriptToEvaluateOnNewDocument bringToFront captureScreenshot captureSnapshot
		close createIsolatedWorld getFrameTree getLayoutMetrics getNavigationHistory getResourceContent getResourceTree printToPDF
		resetNavigationHistory screencastFrameAck startScreencast stopScreencast setBypassCSP setDocumentContent setFontFamilies
		setInterceptFileChooserDialog setLifecycleEventsEnabled stopLoading clearDeviceMetricsOverride setDeviceMetricsOverride setFontSizes`,
	"Performance": "enable disable getMetrics",
	"Profiler":    "enable disable setSamplingInterval start stop startPreciseCoverage stopPreciseCoverage takePreciseCoverage",
	"Runtime": `enable disable addBinding removeBinding awaitPromise callFunctionOn discardConsoleEntries evaluate getHeapUsage getIsolateId
		getProperties queryObjects releaseObject releaseObjectGroup runIfWaitingForDebugger
		getExceptionDetails globalLexicalScopeNames setAsyncCallStackDepth terminateExecution`,
	"Security": "enable disable",
	"Storage":  "clearCookies getCookies setCookies clearDataForOrigin clearDataForStorageKey getStorageKey getStorageKeyForFrame getUsageAndQuota",
	"Target":   "activateTarget attachToBrowserTarget closeTarget detachFromTarget disposeBrowserContext getBrowserContexts getTargetInfo setDiscoverTargets",
}

// handler sees to a command and its reply, or returns why it is refused.
type handler func(*client, *command) error

// methods is the whole list. A harmless method's handler is nil.
var methods = sync.OnceValue(func() map[string]handler {
	list := map[string]handler{
		"Audits.enable":                       (*client).ignore, // its events quote cookies, and Puppeteer needs only the reply
		"Browser.close":                       (*client).leave,
		"Browser.grantPermissions":            checked(mayGrant),
		"Browser.setPermission":               checked(mayGrant),
		"Browser.setDownloadBehavior":         (*client).setDownloads,
		"Page.setDownloadBehavior":            (*client).setDownloads,
		"DOM.setFileInputFiles":               (*client).upload,
		"Fetch.enable":                        (*client).route,
		"Fetch.disable":                       (*client).route,
		"Fetch.continueRequest":               (*client).answerPaused,
		"Fetch.continueResponse":              (*client).answerPaused,
		"Fetch.continueWithAuth":              (*client).answerChallenge,
		"Fetch.failRequest":                   (*client).answerPaused,
		"Fetch.fulfillRequest":                (*client).answerPaused,
		"Fetch.getResponseBody":               (*client).answerPaused,
		"Fetch.takeResponseBodyAsStream":      (*client).answerPaused,
		"Input.dispatchDragEvent":             (*client).drag,
		"Input.dispatchKeyEvent":              (*client).input,
		"Input.dispatchMouseEvent":            (*client).input,
		"Input.dispatchTouchEvent":            (*client).input,
		"Input.imeSetComposition":             (*client).input,
		"Input.insertText":                    (*client).input,
		"Network.setExtraHTTPHeaders":         checked(keepsMethods),
		"Page.handleJavaScriptDialog":         (*client).answerDialog,
		"Page.navigate":                       (*client).navigate,
		"Page.navigateToHistoryEntry":         (*client).navigate,
		"Page.reload":                         (*client).navigate,
		"Security.setIgnoreCertificateErrors": checked(keepsCertificateChecks),
		"Target.attachToTarget":               checked(flat),
		"Target.setAutoAttach":                checked(flatIfOn),
		"Target.createBrowserContext":         (*client).createContext,
		"Target.createTarget":                 checked(opensWebPage),
		"Target.getTargets":                   (*client).listTargets,
	}
	for domain, names := range harmless {
		for name := range strings.FieldsSeq(names) {
			list[domain+"."+name] = nil
		}
	}
	return list
})

// whyNot explains a method that is not on the list.
func whyNot(method string) string {
	switch domain, _, _ := strings.Cut(method, "."); {
	case method == "Network.loadNetworkResource" || method == "Network.replayXHR" || strings.Contains(method, "Intercept"):
		return "it would get around the checks on requests; use fetch in the page, or the Fetch domain"
	case domain == "Tracing" || domain == "HeapProfiler" || domain == "Audits":
		return "what it records can hold cookies and passwords"
	case method == "Target.sendMessageToTarget" || method == "Target.exposeDevToolsProtocol":
		return "the commands inside it would not be checked; attach with flatten: true"
	case domain == "Extensions" || method == "DOM.getFileInfo":
		return "it reaches files outside the workspace"
	}
	return "it is not among the methods that a guarded script may use"
}

var errOwnProxy = errors.New("a context cannot have a proxy or network rights of its own: all traffic goes through belay")

func checked(check func(args object) error) handler {
	return func(c *client, cmd *command) error {
		if err := check(cmd.args); err != nil {
			return err
		}
		c.forward(cmd)
		return nil
	}
}

func (c *client) ignore(cmd *command) error {
	c.reply(cmd, nil, nil)
	return nil
}

// leave ends the connection. The browser is the run's, and ends with it.
func (c *client) leave(cmd *command) error {
	c.reply(cmd, nil, nil)
	c.put(outgoing{}) // with no closing frame, as in Chromium: rod panics on one
	return nil
}

func flat(args object) error {
	if args["flatten"] != true {
		return errors.New("give flatten: true, so that each command can be checked")
	}
	return nil
}

func flatIfOn(args object) error {
	if args["autoAttach"] == false {
		return nil
	}
	return flat(args)
}

func keepsCertificateChecks(args object) error {
	if args["ignore"] != false {
		return errors.New("without certificate checks, anyone on the network could pass for a listed site")
	}
	return nil
}

// keepsMethods refuses X-HTTP-Method-Override and its kin. They would also go on a WebSocket's handshake, which is judged by its address.
func keepsMethods(args object) error {
	for name := range args.inner("headers") {
		if strings.Contains(strings.ToLower(name), "method") {
			return errors.New("a header that overrides the method cannot go on every request; add it in a route")
		}
	}
	return nil
}

// mayGrant keeps this machine's camera, microphone, screen and devices from pages.
func mayGrant(args object) error {
	names := args.list("permissions")
	if one := args.inner("permission"); one != nil && args["setting"] == "granted" {
		names = append(names, one["name"])
	}
	for _, name := range names {
		text, _ := name.(string)
		if !slices.Contains([]string{"geolocation", "notifications", "clipboardReadWrite", "clipboardSanitizedWrite", "clipboard-read", "clipboard-write"}, text) {
			return errors.New("only geolocation, notifications and the clipboard can be granted")
		}
	}
	return nil
}

// opensWebPage lets through what the gate will see, and pages that come from nowhere or from a web page.
func opensWebPage(args object) error {
	address := args.text("url")
	if page, _, _ := strings.Cut(address, "#"); page == "" || page == "about:blank" || strings.HasPrefix(page, "about:blank?") || strings.HasPrefix(page, "data:") {
		return nil
	}
	_, err := allowlist.ParseURL(strings.TrimPrefix(address, "blob:"))
	return err
}
