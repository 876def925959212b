// Package emailtest runs Dovecot on loopback, for IMAP and for SMTP submission, with its own
// certificate. What it accepts goes to a relay inside the test and no further. Only tests import it.
package emailtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"belay/connectors/oauthtest"
)

// The one account.
const (
	Address  = "owner@office.example"
	Password = "mailbox pässword-71"
)

const dovecotConf = `
base_dir = {dir}/run
state_dir = {dir}/state
log_path = {dir}/log
protocols = imap submission
listen = 127.0.0.1
hostname = office.example
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
first_valid_gid = 1
auth_mechanisms = {mechanisms}
auth_failure_delay = 0
ssl = required
ssl_cert = <{dir}/cert.pem
ssl_key = <{dir}/key.pem
mail_location = maildir:{dir}/mail
mail_fsync = never
submission_relay_host = 127.0.0.1
submission_relay_port = {relay}
passdb {
  driver = {passdb}
  args = {dir}/users
}
userdb {
  driver = static
  args = uid={user} gid={group} home={dir}
}
namespace inbox {
  inbox = yes
  mailbox Sent {
    auto = create
  }
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = {imap}
  }
  inet_listener imaps {
    port = {imaps}
  }
}
service submission-login {
  chroot =
  inet_listener submission {
    port = {smtp}
  }
  inet_listener submissions {
    port = {smtps}
    ssl = yes
  }
}
`

// Server is a running Dovecot.
type Server struct {
	*Relay
	// IMAP and SMTP use STARTTLS; IMAPS and SMTPS start with TLS. Each is written as belay.yaml takes it.
	IMAP, IMAPS, SMTP, SMTPS string
	CAFile                   string

	t         testing.TB
	dir       string
	account   syscall.Credential
	delivered atomic.Int64
}

// Start runs Dovecot, without root's rights, until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	return start(t, "plain login", "passwd-file", Address+":{PLAIN}"+Password+"\n")
}

// StartWithOAuth runs a Dovecot that takes no password, only the tokens of authority by one mechanism: xoauth2 or oauthbearer.
func StartWithOAuth(t testing.TB, authority *oauthtest.Server, mechanism string) *Server {
	t.Helper()
	return start(t, mechanism, "oauth2", "introspection_mode = post\nintrospection_url = "+authority.URL+
		"/introspect\nusername_attribute = email\nactive_attribute = active\nactive_value = true\n")
}

func start(t testing.TB, mechanisms, passdb, users string) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "dovecot-") // its sockets need a short path
	s := &Server{t: t, dir: dir, Relay: startRelay(t), CAFile: filepath.Join(dir, "cert.pem")}
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	words := append(s.chooseAccount(), "{mechanisms}", mechanisms, "{passdb}", passdb)
	s.must(os.Chown(dir, int(s.account.Uid), int(s.account.Gid)))
	var last string
	var taken []net.Listener // until all are chosen, or two could get the same port
	for scheme, address := range map[string]*string{"imap": &s.IMAP, "imaps": &s.IMAPS, "smtp": &s.SMTP, "smtps": &s.SMTPS} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		last = listener.Addr().String()
		*address, words = scheme+"://"+last, append(words, "{"+scheme+"}", strings.TrimPrefix(last, "127.0.0.1:"))
		taken = append(taken, listener)
	}
	for _, listener := range taken {
		s.must(listener.Close())
	}
	s.write("dovecot.conf", strings.NewReplacer(append(words, "{dir}", dir, "{relay}", s.port)...).Replace(dovecotConf))
	s.write("users", users)
	s.writeCertificate()
	for _, folder := range []string{"mail", "mail/new", "mail/cur", "mail/tmp"} {
		s.must(os.Mkdir(filepath.Join(dir, folder), 0o700))
		s.must(os.Chown(filepath.Join(dir, folder), int(s.account.Uid), int(s.account.Gid)))
	}
	s.run(last)
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// chooseAccount picks the user that Dovecot runs as, and returns the words that name it.
func (s *Server) chooseAccount() []string {
	account, err := user.Current()
	if os.Geteuid() == 0 {
		account, err = user.Lookup("nobody")
	}
	s.must(err)
	group, err := user.LookupGroupId(account.Gid)
	s.must(err)
	uid, _ := strconv.ParseUint(account.Uid, 10, 32)
	gid, _ := strconv.ParseUint(account.Gid, 10, 32)
	s.account = syscall.Credential{Uid: uint32(uid), Gid: uint32(gid), NoSetGroups: os.Geteuid() != 0}
	return []string{"{user}", account.Username, "{group}", group.Name}
}

func (s *Server) write(name, content string) {
	path := filepath.Join(s.dir, name)
	s.must(os.WriteFile(path, []byte(content), 0o600))
	s.must(os.Chown(path, int(s.account.Uid), int(s.account.Gid)))
}

func (s *Server) writeCertificate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.must(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "belay test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	s.must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	s.must(err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func (s *Server) run(address string) {
	program, err := exec.LookPath("dovecot")
	if err != nil {
		program = "/usr/sbin/dovecot" // not on an ordinary user's PATH
	}
	command := exec.Command(program, "-F", "-c", filepath.Join(s.dir, "dovecot.conf"))
	command.Stderr, command.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true, Credential: &s.account}
	if err := command.Start(); err != nil {
		s.t.Fatalf("install dovecot-imapd and dovecot-submissiond: %v", err)
	}
	s.t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
		if s.t.Failed() {
			s.t.Log(s.Log())
		}
	})
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(s.Log(), "starting up"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("Dovecot did not start at %s: is dovecot-submissiond installed?", address)
		}
	}
}

// Log returns what Dovecot has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

// Settings is the account's entry under "connections" in belay.yaml, on one line, with more keys if given.
func (s *Server) Settings(more ...string) string {
	return fmt.Sprintf(`{type: email, address: %s, imap: "%s", smtp: "%s", ca_file: "%s", %s}`, Address, s.IMAPS, s.SMTP, s.CAFile, strings.Join(more, ", "))
}

// OAuthKeys are the further keys for signing in at authority as at the given provider.
func OAuthKeys(provider string, authority *oauthtest.Server) string {
	return fmt.Sprintf(`oauth: %s, client_id: %s, consent_url: "%s/authorize", token_url: "%[3]s/token", revoke_url: "%[3]s/revoke"`, provider, oauthtest.ClientID, authority.URL)
}

// Deliver puts a message in the inbox.
func (s *Server) Deliver(message string) {
	name := fmt.Sprintf("%d.test", 1_700_000_000+s.delivered.Add(1))
	s.write("mail/tmp/"+name, strings.ReplaceAll(message, "\n", "\r\n"))
	s.must(os.Rename(filepath.Join(s.dir, "mail/tmp", name), filepath.Join(s.dir, "mail/new", name)))
}

// Seen counts the messages of the inbox that are marked as read.
func (s *Server) Seen() int {
	seen, err := filepath.Glob(filepath.Join(s.dir, "mail/cur/*:2,*S*"))
	s.must(err)
	return len(seen)
}
