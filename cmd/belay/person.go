package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"belay/inbox/client"
	"belay/inbox/people"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/plain"
)

// asPerson gives a command the sign-in flags, and runs its work in a session that ends with it.
// With --password-stdin the password is the first line, and the rest is left for the command.
func asPerson(cmd *cobra.Command, run func(cmd *cobra.Command, api *client.Client, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	user := flags.String("user", cmp.Or(os.Getenv("BELAY_USER"), people.FirstOwner), "who signs in (or set BELAY_USER)")
	address := flags.String("inbox", os.Getenv("BELAY_INBOX"), "the address of a daemon that is not this home's (or set BELAY_INBOX)")
	fromStdin := flags.Bool("password-stdin", false, "read your password from the first line of standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, ".") || slices.Contains(args, "..") { // in an address, they would lead elsewhere
			return wrongCall(errors.New("“.” and “..” are not names"))
		}
		transport, base, err := reachDaemon(cmd, *address)
		if err != nil {
			return err
		}
		password, err := readPassword(cmd, "Password for "+*user, *fromStdin)
		if err != nil {
			return err
		}
		api, err := client.SignIn(cmd.Context(), transport, base, *user, password)
		if err != nil {
			return err
		}
		defer api.Close()
		err = run(cmd, api, args)
		if refused, ok := errors.AsType[*client.Error](err); ok && (refused.WrongCall() || refused.Status == http.StatusNotFound) {
			return wrongCall(err)
		}
		return err
	}
	return cmd
}

func reachDaemon(cmd *cobra.Command, address string) (transport http.RoundTripper, base string, err error) {
	if address != "" {
		if !keepsPasswordPrivate(address) {
			return nil, "", wrongCall(errors.New("--inbox must start with https://, or with http:// for this machine, such as http://127.0.0.1:7417"))
		}
		return http.DefaultTransport, address, nil
	}
	dir, err := home.Locate()
	if err != nil {
		return nil, "", wrongCall(err)
	}
	socket, err := local.Client(cmd.Context(), dir)
	if err != nil {
		return nil, "", err
	}
	return socket.Transport, local.URL, nil
}

func keepsPasswordPrivate(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name gives the zero address, which is not loopback
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (ip.IsLoopback() || parsed.Hostname() == "localhost")
}

// printTable prints rows under a heading whose columns are separated by tabs, or ifNone without any.
// No cell can act on the terminal or start a row of its own.
func printTable[T any](w io.Writer, heading, ifNone string, items []T, row func(T) []string) {
	if len(items) == 0 {
		fmt.Fprintln(w, ifNone)
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = cmp.Or(plain.Line(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // as with any print, there is nowhere to report this
}

// localTime words a time for a table.
func localTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format("2006-01-02 15:04") //nolint:gosmopolitan // it is for the person at this terminal
}

// change calls the API, and says done if that worked.
func change(cmd *cobra.Command, api *client.Client, method, path string, body any, done string) error {
	if err := api.Do(cmd.Context(), method, path, body, nil); err != nil {
		return err
	}
	return sayDone(cmd, done)
}

// listCommand returns a "list" command for the API's reply at path, whose one member is named key.
func listCommand[T any](short, path, key, heading, ifNone string, row func(T) []string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: short, Args: cobra.NoArgs}
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, _ []string) error {
		var reply map[string][]T
		if err := api.Do(cmd.Context(), http.MethodGet, path, nil, &reply); err != nil {
			return err
		}
		return show(cmd, reply, func() { printTable(cmd.OutOrStdout(), heading, ifNone, reply[key], row) })
	}))
}

// withSubcommands groups commands under a name.
func withSubcommands(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short}
	parent.AddCommand(commands...)
	return parent
}
