package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Check is a higher package's check of its part of the file. It returns an error from [Errorf].
type Check func(*Config) error

// Load reads the belay.yaml of a home, which is the folder that it is in.
// If there is no such file, the error is also fs.ErrNotExist.
func Load(path string, checks ...Check) (*Config, error) {
	data, err := ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Errorf(0, "%w; run belay init to make one", errors.Unwrap(err))
	}
	if err != nil {
		return nil, err
	}
	return parse(data, filepath.Dir(path), checks)
}

// ReadFile reads a file for [ParseNode], stopping just past the size that it would refuse.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Errorf(0, "%w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	return data, atLine(0, err)
}

// Parse reads the text of a belay.yaml that belongs to no home.
func Parse(data []byte, checks ...Check) (*Config, error) { return parse(data, "", checks) }

func parse(data []byte, home string, checks []Check) (*Config, error) {
	top, err := ParseNode(data)
	if err != nil {
		return nil, err
	}
	c := &Config{source: data, digest: digest(top)}
	if err := Decode(top, c); err != nil {
		return nil, err
	}
	c.Uses = slices.Sorted(maps.Keys(c.Connections))
	for _, own := range []struct {
		key string
		err error
	}{
		{"listen", checkListen(c.Listen)},
		{"workspace", checkWorkspace(c.Workspace, home)},
		{"database", checkDatabase(c.Database)},
		{"proxy", checkProxy(c.Proxy)},
		{"rooms", c.completeRooms(valueOf(top, "rooms"))},
	} {
		if own.err == nil {
			continue
		}
		if value := valueOf(top, own.key); value != nil {
			return nil, atLine(value.Line, own.err)
		}
		return nil, atLine(0, own.err)
	}
	for _, check := range checks {
		if err := check(c); err != nil {
			return nil, atLine(0, err)
		}
	}
	return c, nil
}

// completeRooms gives each room the top level's value for the keys that it leaves out.
func (c *Config) completeRooms(rooms *yaml.Node) error {
	for name, node := range pairs(rooms) {
		if name.Value == "" || name.Value != strings.TrimSpace(name.Value) || strings.ContainsFunc(name.Value, unicode.IsControl) {
			return Errorf(name.Line, "a room needs a name on one line, with no spaces around it")
		}
		room := c.Rooms[name.Value]
		own, top := reflect.ValueOf(&room).Elem(), reflect.ValueOf(c.Room)
		for _, f := range shapeOf(own.Type()).fields {
			if value := valueOf(node, f.key); value == nil || isNull(value) && f.Type.Kind() != reflect.Slice {
				own.FieldByIndex(f.Index).Set(top.FieldByIndex(f.Index))
			}
		}
		for _, connection := range room.Uses {
			if _, ok := c.Connections[connection]; !ok {
				return Errorf(valueOf(node, "connections").Line, "there is no connection %q under the top level's connections%s",
					connection, Suggest(connection, c.Uses))
			}
		}
		room.Uses = slices.Compact(slices.Sorted(slices.Values(room.Uses)))
		c.Rooms[name.Value] = room
	}
	return nil
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return errors.New(`"listen" must be a host and a port, such as 127.0.0.1:7417`)
	}
	return nil
}

// checkWorkspace keeps the keys and the database out of the folder that an agent reads and writes.
func checkWorkspace(workspace, home string) error {
	own, err := os.Stat(home)
	if err != nil {
		return nil //nolint:nilerr // no home, so nothing lies inside it
	}
	for path := workspace; path != filepath.Dir(path); path = filepath.Dir(path) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue // not made yet: it will lie inside its parent
		}
		for ; resolved != filepath.Dir(resolved); resolved = filepath.Dir(resolved) {
			if info, err := os.Stat(resolved); err == nil && os.SameFile(info, own) {
				return fmt.Errorf(`the workspace %s is in belay's home, where an agent must not reach; set "workspace" to another folder`, workspace)
			}
		}
		break
	}
	return nil
}

// checkDatabase never quotes the address, which may hold a password.
func checkDatabase(source string) error {
	if source == "" {
		return nil
	}
	address, err := url.Parse(source)
	if err != nil || !strings.HasPrefix(source, "postgres://") && !strings.HasPrefix(source, "postgresql://") {
		return errors.New(`"database" must be a URL such as postgres://belay@db.example/belay; leave it out to use SQLite`)
	}
	if _, has := address.User.Password(); has || address.Query().Has("password") || address.Query().Has("sslpassword") {
		return errors.New(`"database" holds a password, and this file must hold no secret; put it in PGPASSWORD or ~/.pgpass`)
	}
	return nil
}

func digest(top *yaml.Node) string {
	sum := sha256.New()
	writeCanonical(sum, top)
	return hex.EncodeToString(sum.Sum(nil))
}

func writeCanonical(sum hash.Hash, node *yaml.Node) {
	fmt.Fprintf(sum, "%s %d %q", node.ShortTag(), len(node.Content), node.Value)
	children := node.Content
	if node.Kind == yaml.MappingNode {
		entries := slices.SortedFunc(slices.Chunk(children, 2), func(a, b []*yaml.Node) int { return strings.Compare(a[0].Value, b[0].Value) })
		children = slices.Concat(entries...)
	}
	for _, child := range children {
		writeCanonical(sum, child)
	}
}
