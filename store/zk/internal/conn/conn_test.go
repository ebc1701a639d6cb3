package conn

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"

	"github.com/ledgermeta/ledgermeta/internal/storage/zkurl"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
)

// TestMain fails if Close has left a goroutine behind in any test.
func TestMain(m *testing.M) { goleak.VerifyTestMain(withServer{m}) }

type withServer struct{ m *testing.M }

func (w withServer) Run() int { return zktest.Run(w.m) }

type noHandler struct{}

func (noHandler) OnEvent(zk.EventType, string) {}
func (noHandler) Watches() (used, unused int)  { return 0, 0 }

// connect returns a session in a fresh chroot, and a count of the requests that match.
func connect(t *testing.T, match zktest.Matcher) (*Session, *atomic.Int64) {
	server := zktest.Shared(t)
	proxy := zktest.NewProxy(t, server.Addr)
	var matched atomic.Int64
	proxy.Observe(func(req zktest.Request) {
		if match(req) {
			matched.Add(1)
		}
	})
	addr, err := zkurl.Parse(proxy.URL(server.Chroot(t)))
	bt.Must(t, err)
	c := New(Config{
		Address:        addr,
		Resolve:        net.DefaultResolver.LookupHost,
		SessionTimeout: 30 * time.Second,
		Logger:         slog.New(slog.DiscardHandler),
		BufferSize:     1 << 10,
		NewHandler:     func(*Session) Handler { return noHandler{} },
		OnConnect:      func(_, _ int64) {},
	})
	t.Cleanup(func() { c.Close(func(context.Context, *Session) {}) })
	s, err := c.Session(within(t, bt.WaitLimit))
	bt.Must(t, err)
	return s, &matched
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestRunCountsAsAPendingCall(t *testing.T) {
	s, _ := connect(t, zktest.Commit())
	closed := make(chan struct{})
	bt.Must(t, s.Run(1000, func() {
		if _, allowance := s.silence(); allowance != 1000*timePerByte {
			t.Errorf("the call is allowed %v for its size", allowance)
		}
		go func() {
			defer close(closed)
			s.close()
		}()
		select {
		case <-closed:
			t.Error("the session was closed during the call")
		case <-time.After(100 * time.Millisecond):
		}
	}))
	bt.Receive(t, closed)
	bt.WantError(t, s.Run(0, func() { t.Error("a call was made on a closed session") }), ErrLost)
}

func TestAbandonedWatchesCostOneRequest(t *testing.T) {
	s, requests := connect(t, zktest.Match(zktest.OpExists, "/a"))
	var changed chan struct{}
	for range 10000 {
		ch := make(chan struct{})
		_, err := s.Watch(t.Context(), "/a", func(bool) { close(ch) })
		bt.Must(t, err)
		changed = ch
	}
	_, err := zktest.Shared(t).Conn(t).Create(s.Chroot.Join("/a"), nil, 0, zk.WorldACL(zk.PermAll))
	bt.Must(t, err)
	bt.Receive(t, changed)
	if left := s.watches.len() > 0; requests.Load() != 1 || left {
		t.Errorf("%d watches were set; one is left: %t", requests.Load(), left)
	}
}

func TestStoppedWatchEndsTheHeartbeat(t *testing.T) {
	s, beats := connect(t, zktest.Match(zktest.OpExists))
	stop, err := s.Watch(t.Context(), "/a", func(bool) {})
	bt.Must(t, err)
	bt.Eventually(t, "there is a heartbeat", func() bool { return beats.Load() > 1 })
	stop()
	before := beats.Load()
	time.Sleep(2*heartbeat + 2*checkInterval)
	if n := beats.Load() - before; n > 0 {
		t.Errorf("there were %d more heartbeats", n)
	}
}

func TestGateNarrowsForLateRepliesAndWidensAgain(t *testing.T) {
	var g gate
	size := func() int { return 1 << 20 }
	fill := func(ctx context.Context) (releases []func()) {
		for g.reads == 0 || g.bytes+size() <= maxReplyBytes-g.narrowed {
			release, err := g.enter(ctx, size)
			bt.Must(t, err)
			releases = append(releases, release)
		}
		_, err := g.enter(within(t, time.Millisecond), size)
		bt.WantError(t, err, context.DeadlineExceeded)
		return releases
	}
	round := func(late bool) int {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		releases := fill(ctx)
		if late {
			cancel()
		}
		for _, release := range releases {
			release()
		}
		return len(releases)
	}
	if wide, narrow := round(true), round(false); wide != 16 || narrow != 1 {
		t.Errorf("it admitted %d, and after their late replies %d", wide, narrow)
	}
	for range 20 {
		round(false)
	}
	if wide := round(false); wide != 16 {
		t.Errorf("it has widened to %d", wide)
	}
}

func TestSilenceLimitGrowsAndDecays(t *testing.T) {
	var p silenceLimit
	p.raise()
	p.raise()
	if p.get() != 4*time.Second {
		t.Errorf("after two switches it is %v", p.get())
	}
	for range time.Minute / checkInterval {
		p.noteHealthy()
	}
	if p.get() != time.Second {
		t.Errorf("after a healthy minute it is %v", p.get())
	}
}
