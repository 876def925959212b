package config

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchReportsEachFinishedSaveOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "belay.yaml")
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		write := func(path, text string) { must(os.WriteFile(path, []byte(text), 0o600)) }
		var mu sync.Mutex
		var reports []string
		expect := func(step string, want ...string) {
			time.Sleep(time.Minute)
			mu.Lock()
			defer mu.Unlock()
			if !slices.EqualFunc(reports, want, strings.Contains) {
				t.Errorf("%s: got %q, want %q", step, reports, want)
			}
			reports = nil
		}
		write(path, "policy: first")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go Watch(ctx, path, func(c *Config, err error) {
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				reports = append(reports, err.Error())
			} else {
				reports = append(reports, c.Policy)
			}
		})
		expect("the start", "first")

		write(path, "policy: first # and a comment")
		expect("a comment")

		must(os.Rename(path, path+"~"))
		time.Sleep(settledFault / 2)
		write(path+".new", "policy: renamed")
		must(os.Rename(path+".new", path))
		expect("a save by renaming", "renamed")

		for _, part := range []string{"", "sites: [a.exam", "sites: [a.example]\npolicy: slow"} {
			write(path, part)
			time.Sleep(settledFault / 2)
		}
		expect("a slow save", "slow")

		write(path, "polcy: x")
		expect("a fault", "unknown key")
		write(path, "sites: [a.example]\npolicy: slow")
		expect("the fault undone", "slow")
		must(os.Remove(path))
		expect("a removal", "no such file")
	})
}
