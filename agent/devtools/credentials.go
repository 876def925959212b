package devtools

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

const cookiesKept = "HttpOnly cookies were kept from the script, so its own requests and saved state are not signed in. " +
	"Use fetch in the page, and --sign-in or keep_cookies."

// withoutCredentials removes cookie and authorization headers and HttpOnly cookies from a reply or an event.
func withoutCredentials(method string, body json.RawMessage) json.RawMessage {
	domain, name, _ := strings.Cut(method, ".")
	carriesHeaders := domain == "Network" || domain == "Fetch" || domain == "Storage"
	if !carriesHeaders || name == "getResponseBody" || name == "getRequestPostData" || !mentionsCredentials(body) {
		return body
	}
	message, _ := decodeObject(body)
	scrub(message)
	return encode(message)
}

func mentionsCredentials(body []byte) bool {
	lower := bytes.ToLower(body)
	return bytes.Contains(lower, []byte("cookie")) || bytes.Contains(lower, []byte("authorization"))
}

func isCredentialHeader(name string) bool {
	return slices.Contains([]string{"cookie", "set-cookie", "set-cookie2", "authorization", "proxy-authorization"}, strings.ToLower(name))
}

func isCredentialEntry(entry any) bool { return isCredentialHeader(asObject(entry).text("name")) }

// scrub goes by the names of fields, not of events, so that it covers those that Chromium adds.
func scrub(message object) {
	for key, value := range message {
		list, isList := value.([]any)
		switch lower := strings.ToLower(key); {
		case isCredentialHeader(key) || strings.HasSuffix(lower, "headerstext"):
			delete(message, key)
		case isList && key == "cookies":
			message[key] = slices.DeleteFunc(list, func(cookie any) bool { return asObject(cookie)["httpOnly"] != false })
		case isList && strings.HasSuffix(lower, "cookies"): // those sent, blocked or exempted, with their values
			message[key] = []any{}
		case isList && strings.HasSuffix(lower, "headers"):
			message[key] = slices.DeleteFunc(list, isCredentialEntry)
		case isList:
			for _, item := range list {
				scrub(asObject(item))
			}
		default:
			scrub(asObject(value))
		}
	}
}

// isPicture marks what is not searched for secrets: a chance match would only spoil the file.
func isPicture(method string) bool {
	return method == "Page.captureScreenshot" || method == "Page.screencastFrame" || method == "Page.printToPDF"
}
