package sandbox

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// secretPaths hold keys, or a browser's sign-ins. They are relative to the user's home.
var secretPaths = []string{
	// belay's usual home, and the password of its database
	".config/belay", "Library/Application Support/belay", ".pgpass",
	// keychains
	".local/share/keyrings", ".local/share/kwalletd", ".gnome2/keyrings", "Library/Keychains", ".password-store", ".gnupg", ".pki",
	".config/op", ".config/1Password", ".config/Bitwarden", ".config/Bitwarden CLI", ".config/sops", ".Xauthority",
	// SSH, git and clouds
	".ssh", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli",
	".aws", ".azure", ".config/gcloud", ".boto", ".s3cfg", ".oci", ".config/doctl", ".config/hcloud", ".config/rclone", ".fly", ".kube", ".docker",
	".config/containers/auth.json", ".terraform.d/credentials.tfrc.json", ".vault-token", ".pypirc", ".cargo/credentials.toml",
	// browsers
	".mozilla", ".config/mozilla", ".librewolf", ".zen", ".thunderbird", ".config/chromium", ".config/google-chrome", ".config/google-chrome-beta",
	".config/google-chrome-unstable", ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi", ".config/opera", ".local/share/epiphany",
	".cache/mozilla", ".cache/chromium", ".cache/google-chrome", ".cache/BraveSoftware", ".cache/microsoft-edge",
	"snap/firefox", "snap/chromium", "snap/brave", "snap/opera", "snap/thunderbird", ".var/app",
	"Library/Safari", "Library/Cookies", "Library/Containers", "Library/Application Support/Google", "Library/Application Support/Chromium",
	"Library/Application Support/Firefox", "Library/Application Support/BraveSoftware", "Library/Application Support/Microsoft Edge",
	"Library/Application Support/Vivaldi", "Library/Application Support/Arc", "Library/Application Support/com.operasoftware.Opera",
}

// secretPathVariables name more of those.
var secretPathVariables = []string{
	"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS",
	"KUBECONFIG", "DOCKER_CONFIG", "GNUPGHOME", "PASSWORD_STORE_DIR", "PGPASSFILE", "XAUTHORITY", "CREDENTIALS_DIRECTORY",
}

// secretVariables hold keys, or lead to the user's sockets.
var secretVariables = []string{
	"PGPASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET", "CLOUDSDK_AUTH_ACCESS_TOKEN", "VAULT_TOKEN",
	"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY",
}

// caches are those without which go run, npx, uvx and Playwright MCP do not start. Unconfined programs run what is in the
// user's own, so confined ones have theirs in the workspace.
var caches = map[string]string{"GOCACHE": "go", "npm_config_cache": "npm", "UV_CACHE_DIR": "uv", "PWTEST_SERVER_REGISTRY": "playwright"}

const cacheFolder = ".belay-cache"

// projectSettings are the names of what editors, agents, shells and git run or obey in any folder.
// The current folder gets a placeholder for each of the first that it lacks.
var (
	commonProjectSettings = []string{".vscode", ".idea", ".cursor", ".claude", ".codex", ".envrc"}
	projectSettings       = slices.Concat(commonProjectSettings, []string{
		mcpServersFile, ".gemini", ".windsurf", ".zed", ".devcontainer", "opencode.json", ".nvim.lua", ".exrc", ".dir-locals.el",
		".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".gitconfig",
		".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout",
	})
)

const mcpServersFile = ".mcp.json"

// readProfile is for the files that bash reads in place of .profile, so that their placeholders change nothing.
const readProfile = "[ ! -r ~/.profile ] || . ~/.profile\n"

// userSettingFiles are the same kind of thing in the user's home, each with the content of its placeholder.
var userSettingFiles = map[string]string{
	".bashrc": "", ".bash_profile": readProfile, ".bash_login": readProfile, ".bash_logout": "", ".bash_aliases": "", ".profile": "",
	".zshrc": "", ".zshenv": "", ".zprofile": "", ".zlogin": "", ".xprofile": "", ".gitconfig": "", ".tmux.conf": "", ".npmrc": "",
	".claude.json": "{}", ".claude/settings.json": "{}", ".claude/settings.local.json": "{}", ".codex/config.toml": "", ".codex/hooks.json": "{}",
	".cursor/mcp.json": "{}", ".cursor/hooks.json": "{}", ".gemini/settings.json": "{}",
}

var userSettingFolders = []string{
	".ssh", "bin", ".local/bin", ".vim", ".emacs.d", ".vscode", ".config/fish", ".config/git", ".config/nvim", ".config/zed", ".config/Code", ".config/Cursor",
	".config/Claude", ".config/opencode", ".config/autostart", ".config/environment.d", ".config/systemd", ".local/share/systemd", ".local/share/applications",
	".claude/hooks", ".claude/commands", ".claude/agents", ".claude/skills", ".claude/plugins", ".claude/local", ".codex/rules", ".cursor/extensions",
}

// userHomes gives the named home or else HOME, and the account's own if that is another.
func userHomes(named string) (homes []string) {
	if home := cmp.Or(named, os.Getenv("HOME")); filepath.IsAbs(home) {
		homes = append(homes, filepath.Clean(home))
	}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		homes = append(homes, filepath.Clean(account.HomeDir))
	}
	return slices.Compact(homes)
}

// inHomes gives the places of paths that are relative to the user's home, wherever variables have moved them.
func inHomes(homes []string, relative ...string) (paths []string) {
	moved := map[string]string{
		".config/": os.Getenv("XDG_CONFIG_HOME"), ".local/share/": os.Getenv("XDG_DATA_HOME"), ".cache/": os.Getenv("XDG_CACHE_HOME"),
		".claude/": os.Getenv("CLAUDE_CONFIG_DIR"), ".codex/": os.Getenv("CODEX_HOME"),
	}
	for _, path := range relative {
		for _, home := range homes {
			paths = append(paths, filepath.Join(home, path))
		}
		for usual, folder := range moved {
			if rest, ok := strings.CutPrefix(path, usual); ok && filepath.IsAbs(folder) {
				paths = append(paths, filepath.Join(folder, rest))
			}
		}
	}
	return paths
}

func secretsOf(homes []string) []string {
	paths := inHomes(homes, secretPaths...)
	for _, name := range secretPathVariables {
		paths = append(paths, slices.DeleteFunc(filepath.SplitList(os.Getenv(name)), func(path string) bool { return !filepath.IsAbs(path) })...)
	}
	return paths
}
