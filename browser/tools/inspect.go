package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"belay/browser/page"
	"belay/internal/plain"
)

type screenshotArgs struct {
	Target, Type, Filename string
	FullPage               bool
}

var imageFormats = map[string]string{".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}

func screenshot(ctx context.Context, b *page.Browser, args screenshotArgs) (*Step, error) {
	if args.FullPage && args.Target != "" {
		return nil, errors.New("a screenshot is of the full page or of a target, not both")
	}
	element, err := optional(ctx, b, args.Target)
	format := cmp.Or(args.Type, imageFormats[strings.ToLower(filepath.Ext(args.Filename))], "png")
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		image, err := b.Screenshot(ctx, page.Shot{Format: format, Element: element, FullPage: args.FullPage})
		if err != nil {
			return Reply{}, err
		}
		reply, err := saved(ctx, b, cmp.Or(args.Filename, timedName(format)), image)
		reply.Image, reply.MIME = image, "image/"+format
		return reply, err
	}}, err
}

func savePDF(_ context.Context, b *page.Browser, args struct{ Filename string }) (*Step, error) {
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		pdf, err := b.PDF(ctx)
		if err != nil {
			return Reply{}, err
		}
		return saved(ctx, b, cmp.Or(args.Filename, timedName("pdf")), pdf)
	}}, nil
}

func timedName(extension string) string {
	return time.Now().Format("page-2006-01-02T15-04-05.") + extension
}

type consoleArgs struct {
	Level, Filename string
	All             bool
}

var levels = []string{"error", "warning", "info", "debug"}

func consoleMessages(_ context.Context, b *page.Browser, args consoleArgs) (*Step, error) {
	least := slices.Index(levels, cmp.Or(args.Level, "info"))
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		messages, err := b.Console(ctx, args.All)
		if err != nil {
			return Reply{}, err
		}
		var text strings.Builder
		for _, m := range messages {
			if slices.Index(levels, m.Level) <= least {
				text.WriteString(strings.TrimSuffix(fmt.Sprintf("[%s] %s @ %s", strings.ToUpper(m.Level), m.Text, plain.Cut(m.Source, lineLimit)), " @ ") + "\n")
			}
		}
		return output(ctx, b, args.Filename, cmp.Or(text.String(), "No console messages."))
	}}, nil
}

type requestsArgs struct {
	Filter, Filename string
	Static           bool
}

var staticTypes = []string{"Image", "Font", "Script", "Stylesheet", "Media", "Manifest", "TextTrack"}

func networkRequests(_ context.Context, b *page.Browser, args requestsArgs) (*Step, error) {
	filter, err := regexp.Compile(args.Filter)
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		requests, err := b.Requests()
		if err != nil {
			return Reply{}, err
		}
		var text strings.Builder
		hidden := 0
		for _, r := range requests {
			switch {
			case !filter.MatchString(r.URL):
			case !args.Static && slices.Contains(staticTypes, r.Type) && r.Failure == "" && r.Status < 400:
				hidden++
			default:
				text.WriteString(requestLine(r, lineLimit))
			}
		}
		if hidden > 0 {
			fmt.Fprintf(&text, "Static requests not shown: %d. Pass static to list them.", hidden)
		}
		return output(ctx, b, args.Filename, cmp.Or(text.String(), "No requests."))
	}}, err
}

func requestLine(r page.Request, longestURL int) string {
	state := "[pending]"
	if r.Status != 0 {
		state = fmt.Sprintf("[%d] %s", r.Status, r.StatusText)
	} else if r.Failure != "" {
		state = "[FAILED] " + r.Failure
	}
	return fmt.Sprintf("%d. [%s] %s => %s\n", r.Index, r.Method, plain.Cut(r.URL, longestURL), state)
}

type requestArgs struct {
	Part, Filename string
	Index          int
}

func networkRequest(_ context.Context, b *page.Browser, args requestArgs) (*Step, error) {
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		requests, err := b.Requests()
		if err != nil {
			return Reply{}, err
		}
		at := slices.IndexFunc(requests, func(r page.Request) bool { return r.Index == args.Index })
		if at < 0 {
			return Reply{}, fmt.Errorf("there is no request %d. Call browser_network_requests for their numbers", args.Index)
		}
		if args.Part != "" {
			text, err := requestPart(ctx, b, requests[at], args.Part)
			if err != nil {
				return Reply{}, err
			}
			return output(ctx, b, args.Filename, text)
		}
		sections := []string{requestLine(requests[at], bodyLimit/2)}
		for _, part := range []string{"request-headers", "request-body", "response-headers", "response-body"} {
			if content, err := requestPart(ctx, b, requests[at], part); err == nil && content != "" {
				sections = append(sections, part+":\n"+strings.TrimSuffix(content, "\n")+"\n")
			}
		}
		return output(ctx, b, args.Filename, strings.Join(sections, "\n"))
	}}, nil
}

func requestPart(ctx context.Context, b *page.Browser, r page.Request, part string) (string, error) {
	ofResponse := strings.HasPrefix(part, "response")
	if strings.HasSuffix(part, "headers") {
		return b.Headers(r, ofResponse), nil
	}
	return b.Body(ctx, r, ofResponse)
}
