package tools

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"belay/browser/control"
	"belay/browser/page"
)

// complete adds a scheme to a bare name: http for this machine, https for any other.
func complete(address string) (string, error) {
	address = strings.TrimSpace(address)
	if address == "" {
		return "", errors.New("the url is empty. Give an address such as https://example.com")
	}
	scheme, rest, found := strings.Cut(address, ":")
	port := rest[:strings.IndexAny(rest+"/", "/?#")]
	if found && !strings.ContainsAny(scheme, "/?#[") && (port == "" || strings.Trim(port, "0123456789") != "" || scheme == "javascript") {
		return address, nil
	}
	address = strings.TrimPrefix(address, "//")
	if parsed, err := url.Parse("//" + address); err == nil {
		if ip, _ := netip.ParseAddr(parsed.Hostname()); ip.IsLoopback() || parsed.Hostname() == "localhost" {
			return "http://" + address, nil
		}
	}
	return "https://" + address, nil
}

// visit is the step that loads an address after first, if that is not nil.
func visit(ctx context.Context, b *page.Browser, address string, first func(context.Context) error) (*Step, error) {
	address, err := complete(address)
	if err != nil {
		return nil, err
	}
	b.TellLinks(ctx, address)
	return &Step{
		Gestures: []control.Gesture{{Verb: control.Navigate, Text: address}},
		Do: func(ctx context.Context) error {
			if first != nil {
				if err := first(ctx); err != nil {
					return err
				}
			}
			return b.Navigate(ctx, address)
		},
	}, nil
}

func navigate(ctx context.Context, b *page.Browser, args struct{ URL string }) (*Step, error) {
	return visit(ctx, b, args.URL, nil)
}

func navigateBack(_ context.Context, b *page.Browser, _ struct{}) (*Step, error) {
	return &Step{Do: b.Back}, nil
}

type tabsArgs struct {
	Action, URL string
	Index       *int
}

func tabs(ctx context.Context, b *page.Browser, args tabsArgs) (*Step, error) {
	step := &Step{Reply: func(ctx context.Context) (Reply, error) {
		list, err := tabList(ctx, b)
		return withNotices(ctx, b, list), err
	}}
	switch args.Action {
	case "new":
		if args.URL != "" {
			return visit(ctx, b, args.URL, b.NewTab)
		}
		step.Do = b.NewTab
	case "close":
		step.Do = func(context.Context) error { return b.CloseTab(args.Index) }
	case "select":
		if args.Index == nil {
			return nil, errors.New("select needs the index of a tab, from the action list")
		}
		return &Step{Do: func(ctx context.Context) error { return b.SelectTab(ctx, *args.Index) }}, nil
	}
	return step, nil
}

func resize(_ context.Context, b *page.Browser, args struct{ Width, Height float64 }) (*Step, error) {
	return &Step{Do: func(ctx context.Context) error {
		return b.Act(ctx, func(ctx context.Context) error { return b.Resize(ctx, int(args.Width), int(args.Height)) })
	}, Reply: func(ctx context.Context) (Reply, error) {
		return report(ctx, b, fmt.Sprintf("The window is %d by %d.\n", int(args.Width), int(args.Height)))
	}}, nil
}

var mediaFeatures = map[string]string{
	"colorScheme": "prefers-color-scheme", "reducedMotion": "prefers-reduced-motion", "forcedColors": "forced-colors",
	"contrast": "prefers-contrast", "media": "media",
}

func emulateMedia(_ context.Context, b *page.Browser, args map[string]string) (*Step, error) {
	features := map[string]string{}
	for name, value := range args {
		features[mediaFeatures[name]] = value
	}
	return &Step{Do: func(ctx context.Context) error {
		return b.Act(ctx, func(ctx context.Context) error { return b.Emulate(ctx, features) })
	}}, nil
}
