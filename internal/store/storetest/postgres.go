package storetest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"belay/internal/checkout"
	"belay/internal/ident"
)

// PostgresURL returns the address of a new Postgres database, which is dropped when the test ends.
// The server is that of BELAY_TEST_POSTGRES, or else one that lives as long as this process.
func PostgresURL(t testing.TB) string {
	t.Helper()
	server, err := serverURL()
	if err != nil {
		t.Fatal(err)
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	run := func(statement string) {
		ctx := context.WithoutCancel(t.Context())
		conn, err := pgx.Connect(ctx, server)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, statement); err != nil {
			t.Fatal(err)
		}
	}
	name := ident.New("test")
	run("CREATE DATABASE " + name)
	t.Cleanup(func() { run("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

// lifeline is the input of the script that owns the server. It closes when this process ends, however it ends.
var lifeline io.Closer //nolint:unused // held so that it is not collected

var serverURL = sync.OnceValues(func() (string, error) {
	if server := os.Getenv("BELAY_TEST_POSTGRES"); server != "" {
		return server, nil
	}
	script := exec.CommandContext(context.Background(), filepath.Join(checkout.Root(), "scripts", "with-postgres"), //nolint:gosec // the project's own
		"sh", "-c", `echo "$BELAY_TEST_POSTGRES"; cat`)
	var complaint strings.Builder
	script.Stderr = &complaint
	input, err := script.StdinPipe()
	if err != nil {
		return "", err
	}
	output, err := script.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := script.Start(); err != nil {
		return "", err
	}
	lifeline = input
	server, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		err = script.Wait()
		return "", fmt.Errorf("start Postgres: %w: %s", err, complaint.String())
	}
	return strings.TrimSpace(server), nil
})
