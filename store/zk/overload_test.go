package zk

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

const largeSize = 800_000

// These limits of package conn are documented in docs/zookeeper.md.
const (
	maxReplyBytes    = 16 << 20
	maxUnusedWatches = 2048
)

// readers are callers that read /large over and over, with a deadline for each read.
type readers struct {
	served, failed atomic.Int64
	stop           func()
}

func (r *rig) startReaders(callers int, deadline time.Duration) *readers {
	m := new(readers)
	over, end := context.WithTimeout(r.Context(), 2*time.Minute)
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for over.Err() == nil {
				ctx, cancel := context.WithTimeout(over, deadline)
				if _, err := r.d.Get(ctx, "/large"); err == nil {
					m.served.Add(1)
				} else {
					m.failed.Add(1)
				}
				cancel()
			}
		})
	}
	m.stop = func() {
		end()
		wg.Wait()
	}
	r.Cleanup(m.stop)
	return m
}

func TestTimedOutReadsLeaveNothingBehind(t *testing.T) {
	r := newRig(t, Options{})
	stamps := bt.Commit(t, r.direct, bt.Create("/large", strings.Repeat("x", largeSize)), bt.Create("/small", ""))
	before := runtime.NumGoroutine()
	m := r.startReaders(1000, 20*time.Millisecond)
	bt.Eventually(t, "40,000 reads have timed out", func() bool { return m.failed.Load() >= 40_000 })
	bt.Commit(t, r.d, bt.Set("/small", "x", stamps[1]))
	m.stop()
	if left := runtime.NumGoroutine() - before; left > 50 {
		t.Errorf("%d goroutines remain", left)
	}
}

func TestReadsRecoverFromAPause(t *testing.T) {
	r := newRigOn(t, zktest.NewServer(t, zktest.Options{}), Options{})
	bt.Commit(t, r.d, bt.Create("/large", strings.Repeat("x", largeSize)))
	r.server.Freeze(t)
	sent := r.count(zktest.Match(zktest.OpGet))
	m := r.startReaders(200, 200*time.Millisecond)
	bt.Eventually(t, "each caller has timed out ten times", func() bool { return m.failed.Load() >= 2000 })
	if n := sent.Load(); n > maxReplyBytes/largeSize {
		t.Errorf("%d reads were sent to a frozen server", n)
	}

	r.server.Thaw(t)
	bt.Eventually(t, "reads succeed again", func() bool { return m.served.Load() >= 20 })
	if n := sent.Load(); n > 200 {
		t.Errorf("it took %d reads for 20 to be in time", n)
	}
}

func TestThrottledRequestsAreRepeatedOnTheSameSession(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{
		"zookeeper.throttled_op_wait_time=1", "zookeeper.request_throttle_max_requests=1",
		"zookeeper.request_throttle_stall_time=5",
	}})
	// No chroot, since the bare client that makes one would be throttled too.
	d := mustDial(t, "zk://"+server.Addr, Options{})
	before := currentSession(t, d)
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			op := bt.CreateAll(fmt.Sprint("/dir/", i), "")
			for n := range int32(10) {
				stamps, err := d.Commit(t.Context(), []backend.Op{op})
				node, readErr := d.Get(t.Context(), op.Path)
				if err := errors.Join(err, readErr, d.Sync(t.Context())); err != nil || node.Stamp.Changes != n {
					t.Errorf("write %d of %s left %v: %v", n, op.Path, node.Stamp, err)
					return
				}
				op = bt.Set(op.Path, "", stamps[0])
			}
		})
	}
	writers.Wait()
	metrics, err := server.Command("mntr")
	bt.Must(t, err)
	if !regexp.MustCompile(`zk_throttled_ops\s+[1-9]`).MatchString(metrics) {
		t.Error("the server throttled nothing")
	}
	if currentSession(t, d) != before {
		t.Error("the session was given up")
	}
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	bt.WantError(t, err, errs.Permission)
	wantText(t, err, cause)
	if errors.Is(err, errs.Unavailable) {
		t.Errorf("a refusal is called unavailable: %v", err)
	}
}

func TestQuotaIsNamed(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.enforceQuota=true"}})
	r := newRigOn(t, server, Options{})
	stamp := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
	server.SetQuota(t, r.chroot, "count=-1,bytes=-1=;byteHardLimit=1000")
	_, err := r.d.Commit(t.Context(), []backend.Op{bt.Set("/a", strings.Repeat("x", 2000), stamp)})
	wantRefusal(t, err, "quota")
	bt.Commit(t, r.d, bt.Set("/a", "small", stamp))
}

func TestAWriteWithoutAReceiptIsStillSettled(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.enforceQuota=true"}})
	r := newRigOn(t, server, Options{})
	stamp := bt.Commit(t, r.direct, bt.Create("/a", ""))[0]
	stamp = bt.Commit(t, r.direct, bt.Set("/a", "", stamp))[0]
	server.SetQuota(t, r.chroot, "count=-1,bytes=-1=;countHardLimit=1")

	// The request that was cut off cannot be applied a second time, after its retry.
	late := r.proxy.Trap(zktest.HoldRequest, zktest.Match(zktest.OpMulti, "/a"))
	retry := r.proxy.Trap(zktest.HoldRequest, zktest.Match(zktest.OpMulti, "/a"))
	done := r.start(t.Context(), bt.Set("/a", "x", stamp))
	late.Wait(t)
	currentSession(t, r.d).Abandon(conn.ErrStalled)
	retry.Wait(t)
	late.Release()
	retry.Release()
	stamp = r.finish(done)[0]

	r.proxy.Trap(zktest.ResetReply, zktest.Match(zktest.OpMulti, "/a"))
	_, err := r.d.Commit(t.Context(), []backend.Op{bt.Delete("/a", stamp)})
	wantUnknown(t, err)
	wantText(t, err, "quota")
	bt.WantAbsent(t, r.direct, "/a")
}

func TestAFullByteQuotaLetsDeletionsThrough(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.enforceQuota=true"}})
	r := newRigOn(t, server, Options{})
	stamps := bt.Commit(t, r.d, bt.Create("/a", ""), bt.Create("/b", ""), bt.Create("/c", strings.Repeat("x", 99)))
	server.SetQuota(t, r.chroot, "count=-1,bytes=-1=;byteHardLimit=1")

	// A new session has no receipt yet.
	bt.Commit(t, r.direct, bt.Delete("/a", stamps[0]))

	// An older session can still mark its receipt either way.
	r.proxy.Trap(zktest.ResetRequest, zktest.Commit("/b"))
	bt.Commit(t, r.d, bt.Delete("/b", stamps[1]))
}

func TestAnUnconditionalWriteWithoutAReceiptIsStillSettled(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.enforceQuota=true"}})
	r := newRigOn(t, server, Options{})
	bt.Commit(t, r.direct, bt.Set("/a", "", bt.Commit(t, r.direct, bt.Create("/a", ""))[0]))
	server.SetQuota(t, r.chroot, "count=-1,bytes=-1=;countHardLimit=1")
	r.proxy.Trap(zktest.ResetRequest, zktest.Match(zktest.OpMulti, "/a"))
	bt.WantNode(t, r.direct, "/a", "x", bt.Commit(t, r.d, bt.Set("/a", "x", backend.Any))[0])
}

func TestLocalSessionIsNamed(t *testing.T) {
	t.Parallel()
	e := zktest.NewEnsemble(t, zktest.Options{Config: []string{"localSessionsEnabled=true"}})
	d := mustDial(t, "zk://"+e.Addrs(), Options{})
	_, err := d.Commit(t.Context(), []backend.Op{bt.Create("/a", "")})
	wantRefusal(t, err, "local session")
}

func TestSlowLinkIsNotAFrozenServer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what a peer has taken")
	}
	t.Parallel()
	server := zktest.Shared(t)
	d := mustDial(t, "zk://"+zktest.Network{Uplink: 125_000}.To(t, server.Addr)+server.Chroot(t), Options{})
	before := currentSession(t, d)
	bt.Commit(t, d, bt.Create("/a", strings.Repeat("x", 913_000)))
	if currentSession(t, d) != before {
		t.Error("the write was cut off")
	}
}

func TestSessionIsRenewedToShedWatches(t *testing.T) {
	r := newRig(t, Options{})
	first, kept := currentSession(t, r.d), r.follow("last")
	stamp := bt.Commit(t, r.d, bt.Create("/counter", ""))[0]
	for n := 0; currentSession(t, r.d) == first; n++ {
		stop, err := r.d.Watch(t.Context(), fmt.Sprint("/", n), func(bool) {})
		bt.Must(t, err)
		stop()
		if n > maxUnusedWatches {
			stamp = bt.Commit(t, r.d, bt.Set("/counter", "", stamp))[0]
		}
		if n > 5*maxUnusedWatches {
			t.Fatal("the session keeps its watches")
		}
	}
	bt.Commit(t, r.direct, bt.Create("/a", "last"))
	bt.Must(t, bt.Receive(t, kept))
	if log := r.log.String(); strings.Contains(log, "lost") || strings.Contains(log, "interrupted") {
		t.Errorf("the renewal was not smooth:\n%s", log)
	}
}

func TestLargeWritesLeaveASmallServerAlive(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{JavaFlags: []string{"-Xmx300m", "-XX:+ExitOnOutOfMemoryError"}})
	r := newRigOn(t, server, Options{})
	bt.Commit(t, r.direct, bt.Create("/list", ""))
	rewrite := []backend.Op{bt.Set("/list", strings.Repeat("x", 1_000_000), backend.Any)}
	for range 200 { // they would take 600 MB
		_, err := r.direct.Commit(within(t, bt.WaitLimit), rewrite)
		bt.Must(t, err)
	}
}
