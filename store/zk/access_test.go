package zk

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

const password = "hunter2-hunter2"

func owner(acl ...ACL) Options {
	return Options{User: "broker", Password: password, ACL: append(acl, ACL{Scheme: "auth", Perms: PermAll})}
}

func TestACLCoversEveryNodeWeMake(t *testing.T) {
	r := newRig(t, owner())
	bt.Commit(t, r.d, bt.CreateAll("/dir/a", "x"))
	bare := r.server.Conn(t)
	bt.Must(t, bare.AddAuth("digest", []byte("broker:"+password)))
	receiptPath := receiptDir + "/" + children(t, r.d, receiptDir)[0]
	for _, path := range []string{"/dir", "/dir/a", "/ledgermeta", receiptDir, receiptPath} {
		acl, _, err := bare.GetACL(r.chroot + path)
		if want := zk.DigestACL(zk.PermAll, "broker", password)[0]; err != nil || len(acl) != 1 || acl[0] != want {
			t.Errorf("%s has the ACL %v, %v", path, acl, err)
		}
	}
}

func TestRefusalIsAPermissionError(t *testing.T) {
	r := newRig(t, owner())
	bt.Commit(t, r.d, bt.Create("/a", "x"))
	log := new(logBuffer)
	opts := Options{User: "broker", Password: password + "?", Logger: log.logger()}
	wrong := mustDial(t, "zk://"+r.server.Addr+r.chroot, opts)
	_, get := wrong.Get(t.Context(), "/a")
	_, list := wrong.Children(t.Context(), "/a")
	_, commit := wrong.Commit(t.Context(), []backend.Op{bt.Create("/b", "")})
	for _, err := range []error{get, list, commit} {
		bt.WantError(t, err, errs.Permission)
	}
	wantText(t, commit, receiptDir)
	if text := errors.Join(get, list, commit).Error() + log.String(); strings.Contains(text, password) {
		t.Errorf("the password shows in %q", text)
	}
}

func TestRefusedOpIsBlamed(t *testing.T) {
	r := newRig(t, owner(ACL{"world", "anyone", PermRead}))
	bt.Commit(t, r.direct, bt.Create("/open", "")) // and with it an open directory for receipts
	stamp := bt.Commit(t, r.d, bt.Create("/a", "x"))[0]
	for _, op := range []backend.Op{bt.Set("/a", "y", stamp), bt.Create("/a/b", ""), bt.CreateAll("/a/b/c", "")} {
		bt.WantRefused(t, r.direct, 1, errs.Permission, bt.Set("/open", "y", backend.Any), op)
	}
	bt.WantNode(t, r.direct, "/a", "x", stamp)
}

func TestReadingNeedsNoWritePermission(t *testing.T) {
	r := newRig(t, owner(ACL{"world", "anyone", PermRead}))
	stamp := bt.Commit(t, r.d, bt.Create("/a", "x"))[0]
	_, err := r.server.Conn(t).SetACL(r.chroot, zk.DigestACL(zk.PermAll, "broker", password), conn.AnyVersion)
	bt.Must(t, err)
	reader := mustDial(t, "zk://"+r.server.Addr+r.chroot, Options{})
	bt.Must(t, reader.Sync(t.Context()))
	bt.Changed(t, reader, "/a")
	bt.WantNode(t, reader, "/a", "x", stamp)
	bt.Commit(t, reader, bt.Check("/a", stamp))
}

func TestACLThatLocksOutItsMaker(t *testing.T) {
	for _, acl := range []ACL{
		{"auth", "", PermAll},
		{"world", "anyone", PermRead},
		{"world", "anyone", PermAll &^ PermWrite},
	} {
		d := mustDial(t, zktest.URL(t), Options{ACL: []ACL{acl}})
		_, err := d.Commit(t.Context(), []backend.Op{bt.Create("/a", "")})
		bt.WantError(t, err, errs.Permission)
		bt.WantAbsent(t, d, "/a")
	}
}

func TestCredentialsSurviveFaults(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	for _, fault := range zktest.Faults {
		all.run(fault.String(), func(t *testing.T) {
			r := newRig(t, owner())
			r.proxy.Trap(zktest.ResetReply, zktest.Commit())
			trap := r.proxy.Trap(fault, zktest.Match(zktest.OpAuth))
			bt.WantNode(t, r.d, "/a", "x", bt.Commit(t, r.d, bt.Create("/a", "x"))[0])
			trap.Wait(t)
			if log := r.log.String(); strings.Contains(log, password) || !strings.Contains(log, "lost the connection") {
				t.Errorf("the log is %q", log)
			}
		})
	}
}

func TestServerThatDemandsCredentials(t *testing.T) {
	t.Parallel()
	url := "zk://" + zktest.NewServer(t, zktest.Options{Properties: []string{
		"zookeeper.enforce.auth.enabled=true", "zookeeper.enforce.auth.schemes=digest",
	}}).Addr
	bt.Commit(t, mustDial(t, url, owner()), bt.Create("/a", ""))
	_, err := Dial(t.Context(), url, Options{ConnectTimeout: bt.WaitLimit})
	bt.WantError(t, err, errs.Permission)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{TLS: true})
	chroot := server.Chroot(t)
	byName := "zk://" + server.TLS.Addr + chroot
	byIP := strings.Replace(byName, "localhost", "127.0.0.1", 1)
	with := func(change func(*tls.Config)) Options {
		config := server.TLS.Config.Clone()
		change(config)
		return Options{TLS: config, ConnectTimeout: bt.WaitLimit, ACL: []ACL{{Scheme: "auth", Perms: PermAll}}}
	}

	d := mustDial(t, byName, with(func(*tls.Config) {}))
	large := strings.Repeat("x", 500_000)
	stamp := bt.Commit(t, d, bt.Create("/a", large))[0]
	bt.WantNode(t, mustDial(t, byIP, with(func(c *tls.Config) { c.ServerName = "localhost" })), "/a", large, stamp)
	_, err := mustDial(t, "zk://"+server.Addr+chroot, Options{}).Get(t.Context(), "/a")
	bt.WantError(t, err, errs.Permission)

	for name, c := range map[string]struct {
		url    string
		change func(*tls.Config)
	}{
		"wrong host name":   {byIP, func(*tls.Config) {}},
		"unknown authority": {byName, func(c *tls.Config) { c.RootCAs = x509.NewCertPool() }},
		"no certificate":    {byName, func(c *tls.Config) { c.Certificates = nil }},
		"none in TLS 1.2":   {byName, func(c *tls.Config) { c.Certificates, c.MaxVersion = nil, tls.VersionTLS12 }},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Dial(t.Context(), c.url, with(c.change))
			bt.WantError(t, err, errs.Permission)
			if errors.Is(err, errs.Unavailable) {
				t.Errorf("the refusal is a timeout: %v", err)
			}
		})
	}

	t.Run("refused later, then accepted again", func(t *testing.T) {
		var revoked atomic.Bool
		d := mustDial(t, byName, with(func(c *tls.Config) {
			c.VerifyConnection = func(tls.ConnectionState) error {
				if revoked.Load() {
					return errors.New("revoked")
				}
				return nil
			}
		}))
		revoked.Store(true)
		currentSession(t, d).Abandon(conn.ErrLost)
		bt.WantError(t, d.Sync(within(t, bt.WaitLimit)), errs.Permission)
		revoked.Store(false)
		bt.Eventually(t, "the server is accepted", func() bool { return d.Sync(t.Context()) == nil })
	})
}

func TestAServerThatWantsSASLIsNamed(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{
		"zookeeper.sessionRequireClientSASLAuth=true",
		"zookeeper.authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
	}})
	for _, opts := range []Options{{}, owner()} {
		_, err := Dial(t.Context(), "zk://"+server.Addr, opts)
		wantRefusal(t, err, "SASL")
	}
}

func TestSASL(t *testing.T) {
	t.Parallel()
	users := map[string]string{"broker": password, "latin": "pässword", "wide": "pass€word"}
	server := zktest.NewServer(t, zktest.Options{TLS: true, SASL: users})
	proxy, log := zktest.NewProxy(t, server.Addr), new(logBuffer)
	login := func(user, password string) Options {
		return Options{SASL: true, User: user, Password: password, Logger: log.logger(), ConnectTimeout: time.Minute}
	}

	private := login("broker", password)
	private.ACL = []ACL{{"sasl", "broker", PermAll}}
	d := mustDial(t, proxy.URL(""), private)
	stamp := bt.Commit(t, d, bt.Create("/a", ""))[0]
	for _, fault := range []zktest.Fault{zktest.ResetRequest, zktest.ResetReply} { // each connection logs in again
		proxy.Trap(fault, zktest.Commit("/a"))
		duringLogin := proxy.Trap(fault, zktest.Match(zktest.OpSASL, "response="))
		stamp = bt.Commit(t, d, bt.Set("/a", "x", stamp))[0]
		duringLogin.Wait(t)
	}

	configs := map[string]*tls.Config{"zk://" + server.Addr: nil, "zk://" + server.TLS.Addr: server.TLS.Config}
	for url, config := range configs {
		for user, secret := range users {
			opts := login(user, secret)
			opts.TLS = config
			_, err := mustDial(t, url, opts).Get(t.Context(), "/a")
			if isOwner := user == "broker"; isOwner != (err == nil) || !isOwner && !errors.Is(err, errs.Permission) {
				t.Errorf("%s reads the broker's node with %v", user, err)
			}
		}
		for _, opts := range []Options{login("broker", password+"!"), login(`no "body"`, password)} {
			opts.TLS = config
			_, err := Dial(t.Context(), url, opts)
			wantRefusal(t, err, "the user or the password is wrong")
			if text := fmt.Sprint(err, log, opts); strings.Contains(text, password) {
				t.Errorf("the password shows in %q", text)
			}
		}
	}
}

func TestServerWithoutSASLIsNamed(t *testing.T) {
	_, err := Dial(t.Context(), zktest.URL(t), Options{SASL: true, User: "broker", Password: password})
	wantRefusal(t, err, "offers no SASL DIGEST-MD5")
}

func TestNewNodesInheritTheirParentsACL(t *testing.T) {
	r := newRig(t, Options{User: "broker", Password: password})
	bare := r.server.Conn(t)
	bt.Must(t, bare.AddAuth("digest", []byte("admin:"+password)))
	admin := zk.DigestACL(zk.PermAll, "admin", password)
	outer := append(zk.DigestACL(zk.PermAll, "broker", password), admin...)
	inner := zk.DigestACL(zk.PermAll&^zk.PermAdmin, "broker", password) // which the server masks for "broker"
	_, err := bare.Create(r.chroot+"/inner", nil, 0, inner)
	bt.Must(t, err)
	_, err = bare.Create(r.chroot+"/masked", nil, 0, append(inner, admin...))
	bt.Must(t, err)
	_, err = bare.SetACL(r.chroot, outer, conn.AnyVersion)
	bt.Must(t, err)

	bt.Commit(t, r.d, bt.CreateAll("/dir/a", ""), bt.Create("/dir/a/b", ""), bt.Create("/inner/c", "x"))
	receiptPath := receiptDir + "/" + children(t, r.d, receiptDir)[0]
	for _, path := range []string{"/dir", "/dir/a", "/dir/a/b", "/ledgermeta", receiptDir, receiptPath} {
		if acl, _, err := bare.GetACL(r.chroot + path); err != nil || !slices.Equal(acl, outer) {
			t.Errorf("%s has the ACL %v, %v", path, acl, err)
		}
	}
	if _, _, err := bare.Get(r.chroot + "/inner/c"); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("a stranger to /inner reads its new child: %v", err)
	}
	bt.Commit(t, r.d, bt.Set("/inner/c", "y", backend.Any))

	_, err = r.d.Commit(t.Context(), []backend.Op{bt.Create("/masked/d", "")})
	bt.WantError(t, err, errs.Permission)
	wantText(t, err, "give an ACL for new nodes")
	bt.WantAbsent(t, r.d, "/masked/d")
}

func TestInheritedACLCountsAgainstTheRequestLimit(t *testing.T) {
	r := newRig(t, Options{})
	large := append(zk.WorldACL(zk.PermAll), zk.DigestACL(zk.PermAll, strings.Repeat("u", 2000), password)...)
	_, err := r.server.Conn(t).Create(r.chroot+"/dir", nil, 0, large)
	bt.Must(t, err)
	op := bt.Create("/dir/a", strings.Repeat("x", zksize.StockLimit-1000))
	bt.Must(t, r.d.Fits([]backend.Op{op}))
	_, err = r.d.Commit(t.Context(), []backend.Op{op})
	bt.WantError(t, err, errs.TooLarge)
	if log := r.log.String(); strings.Contains(log, "lost the connection") {
		t.Errorf("the request was sent: %s", log)
	}
}

func TestMaskedDigestThatNobodyNeedsIsLeftOut(t *testing.T) {
	r := newRig(t, Options{User: "broker", Password: password})
	bare := r.server.Conn(t)
	bt.Must(t, bare.AddAuth("digest", []byte("admin:"+password)))
	admin := zk.DigestACL(zk.PermAll, "admin", password)
	const allButAdmin = zk.PermAll &^ zk.PermAdmin
	for path, acl := range map[string][]zk.ACL{
		"/open":    append(zk.WorldACL(allButAdmin), admin...),
		receiptDir: append(zk.DigestACL(allButAdmin, "broker", password), admin...),
	} {
		_, _ = bare.Create(r.chroot+backend.Parent(path), nil, 0, zk.WorldACL(zk.PermAll))
		_, err := bare.Create(r.chroot+path, nil, 0, acl)
		bt.Must(t, err)
	}
	bt.Commit(t, r.d, bt.Create("/open/a", ""))
	if acl, _, err := bare.GetACL(r.chroot + "/open/a"); err != nil || !slices.Equal(acl, zk.WorldACL(allButAdmin)) {
		t.Errorf("the new node has the ACL %v, %v", acl, err)
	}
}

func TestStreamsAreAsProtectedAsTheLists(t *testing.T) {
	r := newRig(t, Options{User: "broker", Password: password})
	stranger := r.server.Conn(t)
	_, err := stranger.Create(r.chroot+"/managed-ledgers", nil, 0, zk.DigestACL(zk.PermAll, "broker", password))
	bt.Must(t, err)
	bt.Commit(t, r.d, bt.CreateAll("/ledgermeta/streams/a/b", "x"))
	if _, _, err := stranger.Get(r.chroot + "/ledgermeta/streams/a/b"); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("a stranger reads a stream: %v", err)
	}
	bt.Commit(t, r.direct, bt.Create("/other", "")) // others can still make receipts
}
