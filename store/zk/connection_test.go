package zk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// soon is far above the one second that a bad server should cost, and far below the
// 40 seconds that the library alone would wait with a session timeout of a minute.
const soon = 15 * time.Second

// hang is a resolver that never answers.
func hang(ctx context.Context, _ string) ([]string, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestDialWithoutAServer(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	fails := func(t *testing.T, url string, resolve conn.Resolver, text string) {
		_, err := dial(t.Context(), url, Options{ConnectTimeout: 2500 * time.Millisecond}, resolve)
		bt.WantError(t, err, errs.Unavailable, context.DeadlineExceeded)
		wantText(t, err, url)
		wantText(t, err, text)
	}
	loopback := func(context.Context, string) ([]string, error) { return []string{"127.0.0.1"}, nil }
	all.run("down", func(t *testing.T) {
		proxy := zktest.NewProxy(t, zktest.Shared(t).Addr)
		proxy.Refuse()
		fails(t, proxy.URL(""), loopback, "no ZooKeeper server usable")
	})
	all.run("frozen", func(t *testing.T) {
		proxy := zktest.NewProxy(t, zktest.Shared(t).Addr)
		proxy.Blackhole()
		fails(t, proxy.URL(""), loopback, "no answer in time")
	})
	all.run("unknown name", func(t *testing.T) {
		unknown := func(context.Context, string) ([]string, error) { return nil, errors.New("no such host") }
		fails(t, "zk://a,b", unknown, "b:2181: no such host")
	})
	all.run("silent resolver", func(t *testing.T) { fails(t, "zk://a", hang, "a:2181") })
	all.run("another protocol", func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		bt.Must(t, err)
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}
		}()
		fails(t, "zk://"+listener.Addr().String(), loopback, "not ZooKeeper's")
	})
	all.run("context", func(t *testing.T) {
		start := time.Now()
		_, err := dial(within(t, 50*time.Millisecond), "zk://a", Options{ConnectTimeout: time.Minute}, hang)
		bt.WantError(t, err, errs.Unavailable)
		if time.Since(start) > soon {
			t.Error("Dial returned long after its context ended")
		}
	})
}

func TestChroot(t *testing.T) {
	server := zktest.Shared(t)
	_, err := Dial(t.Context(), "zk://"+server.Addr+"/missing", Options{})
	bt.WantError(t, err, errs.NotFound)
	wantText(t, err, "chroot /missing")

	chroot := server.Chroot(t)
	inside, outside := mustDial(t, "zk:"+server.Addr+chroot, Options{}), mustDial(t, "zk://"+server.Addr, Options{})
	bt.WantNode(t, outside, chroot+"/a", "x", bt.Commit(t, inside, bt.Create("/a", "x"))[0])
	if root, err := outside.Stat(t.Context(), "/"); err != nil || root.Stamp == backend.Any {
		t.Errorf("the server's root is at %v, %v", root.Stamp, err)
	}

	chroot = server.Chroot(t)
	orphan := mustDial(t, "zk://"+server.Addr+chroot, Options{})
	bt.Must(t, server.Conn(t).Delete(chroot, conn.AnyVersion))
	_, err = orphan.Commit(t.Context(), []backend.Op{bt.CreateAll("/a/b", "")})
	bt.WantError(t, err, errs.Unavailable)
	bt.WantAbsent(t, outside, chroot)
}

func TestBadServersAmongGood(t *testing.T) {
	t.Parallel()
	server := zktest.Shared(t)
	frozen, down := zktest.NewProxy(t, server.Addr), zktest.NewProxy(t, server.Addr)
	frozen.Blackhole()
	down.Refuse()
	var lookups atomic.Int32
	resolve := func(_ context.Context, host string) ([]string, error) {
		// The good server's name is unknown at first, so all the others are tried.
		if host == "nameless" || host == "good" && lookups.Add(1) == 1 {
			return nil, errors.New("no such host")
		}
		return []string{"127.0.0.1"}, nil
	}
	good := strings.Replace(server.Addr, "127.0.0.1", "good", 1)
	url := fmt.Sprintf("zk://%s,nameless,%s,%s", frozen.Addr, down.Addr, good)
	d, err := dial(t.Context(), url, Options{SessionTimeout: time.Minute, ConnectTimeout: soon}, resolve)
	bt.Must(t, err)
	bt.Must(t, d.Close())
}

func TestCallsEndWithTheirContexts(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{})
	d := mustDial(t, server.URL(t), Options{SessionTimeout: time.Minute})
	stamp := bt.Commit(t, d, bt.Create("/a", "kept"))[0]
	wantAllCutShort := func() {
		start := time.Now()
		for _, call := range []func(context.Context) error{
			func(ctx context.Context) error { _, err := d.Get(ctx, "/a"); return err },
			func(ctx context.Context) error { _, err := d.Stat(ctx, "/a"); return err },
			func(ctx context.Context) error { _, err := d.Children(ctx, "/a"); return err },
			func(ctx context.Context) error { _, err := d.Watch(ctx, "/a", func(bool) {}); return err },
			func(ctx context.Context) error {
				_, err := d.Commit(ctx, []backend.Op{bt.Delete("/a", stamp)})
				return err
			},
			d.Sync,
		} {
			bt.WantError(t, call(within(t, 50*time.Millisecond)), errs.Unavailable, context.DeadlineExceeded)
		}
		if time.Since(start) > soon {
			t.Error("calls returned long after their contexts ended")
		}
	}
	server.Freeze(t)
	wantAllCutShort()
	server.Thaw(t)
	bt.WantNode(t, d, "/a", "kept", stamp)
	server.Stop()
	wantAllCutShort()
	server.Start(t)
	bt.WantNode(t, d, "/a", "kept", stamp)
	bt.Commit(t, d, bt.Delete("/a", stamp))

	server.Freeze(t)
	start := time.Now()
	bt.Must(t, d.Close())
	if time.Since(start) > soon {
		t.Error("Close waited for a frozen server")
	}
}

func TestReadsRetry(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	for _, fault := range zktest.Faults {
		all.run(fault.String(), func(t *testing.T) {
			r := newRig(t, Options{})
			stamp := bt.Commit(t, r.direct, bt.Create("/a", "x"))[0]
			trap := r.proxy.Trap(fault, zktest.Match(zktest.OpGet))
			bt.WantNode(t, r.d, "/a", "x", stamp)
			trap.Wait(t)
		})
	}
}

// A new server may lag, so nothing may be asked of it before a barrier.
func TestNewSessionBeginsWithABarrier(t *testing.T) {
	r := newRig(t, Options{})
	barrier := r.proxy.Trap(zktest.HoldReply, zktest.Match(zktest.OpMulti))
	r.proxy.Cut()
	barrier.Wait(t)
	_, err := r.d.(*driver).session(within(t, 100*time.Millisecond))
	bt.WantError(t, err, errs.Unavailable)
	barrier.Release()
	bt.Must(t, r.d.Sync(t.Context()))
}

func TestSlowServerIsNotLeftWithoutABetterOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	before := currentSession(t, r.d)
	slow := r.proxy.Trap(zktest.HoldReply, zktest.Commit())
	spare := r.proxy.Trap(zktest.HoldRequest, zktest.Match(zktest.OpConnect))
	done := r.start(t.Context(), bt.Create("/a", ""))
	spare.Wait(t)
	slow.Release()
	r.finish(done)
	spare.Release()
	bt.Must(t, r.d.Sync(t.Context()))
	if currentSession(t, r.d) != before {
		t.Error("a session that answered was given up")
	}
}

func TestEnsemble(t *testing.T) {
	t.Parallel()
	e := zktest.NewEnsemble(t, zktest.Options{})
	chroot, opts := e.Leader(t).Chroot(t), Options{SessionTimeout: time.Minute}
	d := mustDial(t, "zk://"+e.Addrs()+chroot, opts)
	stamp := bt.Commit(t, d, bt.Create("/a", ""))[0]
	advance := func(what string) {
		t.Helper()
		start := time.Now()
		stamps, err := d.Commit(within(t, 8*soon), []backend.Op{bt.Set("/a", what, stamp)})
		if err != nil || stamps[0].Changes != stamp.Changes+1 {
			t.Fatalf("%s: from %v to %v, %v", what, stamp, stamps, err)
		}
		stamp = stamps[0]
		bt.WantNode(t, d, "/a", what, stamp)
		t.Logf("%s: %v", what, time.Since(start))
	}

	// A follower that was frozen through a write lags when it is thawed.
	lagging := e.Servers[slices.IndexFunc(e.Servers, func(s *zktest.Server) bool { return s.Mode() == "follower" })]
	reader := mustDial(t, "zk://"+lagging.Addr+chroot, opts)
	for range 3 {
		lagging.Freeze(t)
		advance("a follower is frozen")
		lagging.Thaw(t)
		bt.Must(t, reader.Sync(t.Context()))
		bt.WantNode(t, reader, "/a", "a follower is frozen", stamp)
	}

	// Sessions are dropped until one connects to that follower.
	for s := currentSession(t, d); s.Server.String() != lagging.Addr; s = currentSession(t, d) {
		s.Abandon(conn.ErrLost)
	}
	lagging.Freeze(t)
	advance("our server is frozen")
	lagging.Thaw(t)
	e.Start(t)

	leader := e.Leader(t)
	leader.Freeze(t)
	advance("the leader is frozen")
	leader.Stop()
	e.Start(t)

	e.Leader(t).Stop()
	advance("the leader is killed")
}
