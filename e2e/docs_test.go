package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/daemon"
	"belay/e2e/rig"
	"belay/internal/home"
	"belay/internal/testca"
)

// manual returns the text of the README and of each page of the docs, by path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	err := fs.WalkDir(os.DirFS(rig.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && !strings.HasPrefix(path, "docs") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".md") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(rig.Root(), path))
		pages[path] = string(text)
		return err
	})
	if err != nil || len(pages) < 10 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	return pages
}

func TestEveryConfigurationInTheDocsLoads(t *testing.T) {
	t.Parallel()
	files := strings.NewReplacer("/etc/office/ca.pem", testca.File(t), "~/.config/belay/bank.pem", testca.Save(t, testca.Issue("clerk")))
	for path, text := range manual(t) {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
			dir := home.Dir(t.TempDir())
			if err := os.WriteFile(dir.Config(), []byte(files.Replace(block[1])), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := daemon.LoadConfig(dir); err != nil {
				t.Errorf("%s: %v in:\n%s", path, err, block[1])
			}
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	notInAnchors := regexp.MustCompile(`[^\pL\pN -]`)
	for path, text := range pages {
		text = regexp.MustCompile(`<img src="(.*?)"`).ReplaceAllString(text, "]($1)")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			var anchors []string
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
			}
			if _, err := os.Stat(filepath.Join(rig.Root(), target)); err != nil || link[2] != "" && !slices.Contains(anchors, link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	}
}

func TestEveryCommandInTheDocsExists(t *testing.T) {
	t.Parallel()
	b := rig.Init(t, "")
	helps := map[string]rig.Result{}
	for path, text := range manual(t) {
		for _, use := range regexp.MustCompile("(?m)(?:^|`|\\$ )belay ([a-z]+(?: [a-z][a-z-]+)?)( --[a-z-]+)?(?:$|`| [A-Z\\[-])").FindAllStringSubmatch(text, -1) {
			if _, known := helps[use[1]]; !known {
				helps[use[1]] = b.Run("", append(strings.Fields(use[1]), "--help")...)
			}
			if help := helps[use[1]]; help.Status != 0 || !strings.Contains(help.Stdout, use[2]) {
				t.Errorf("%s: there is no %s", path, use[0])
			}
		}
	}
}
