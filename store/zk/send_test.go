package zk

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// A write is a kind of commit, made on a store that holds /old and /other.
type write struct {
	name string
	ops  func(old backend.Stamp) []backend.Op
}

var writes = []write{
	{"create", func(backend.Stamp) []backend.Op { return []backend.Op{bt.CreateAll("/dir/new", "made")} }},
	{"set", func(old backend.Stamp) []backend.Op { return []backend.Op{bt.Set("/old", "changed", old)} }},
	{"delete", func(old backend.Stamp) []backend.Op { return []backend.Op{bt.Delete("/old", old)} }},
	{"many", func(old backend.Stamp) []backend.Op {
		return []backend.Op{
			bt.Check("/other", backend.Any), bt.Create("/probe", ""), bt.Delete("/probe", backend.Any),
			bt.CreateAll("/dir/new", ""), bt.Set("/dir/new", "made", backend.Any),
			bt.Set("/other", "forced", backend.Any), bt.Set("/old", "changed", old),
		}
	}},
}

func (r *rig) prepare(w write) []backend.Op {
	return w.ops(bt.Commit(r, r.direct, bt.Create("/old", "was"), bt.Create("/other", "was"))[0])
}

// wantAppliedOnce compares the nodes with ops and the stamps that were reported.
func (r *rig) wantAppliedOnce(ops []backend.Op, stamps []backend.Stamp) {
	r.Helper()
	last, sets := make(map[string]int), make(map[string]int32)
	for i, op := range ops {
		if op.Kind != backend.Check {
			last[op.Path] = i
		}
		if op.Kind == backend.Set {
			sets[op.Path]++
		}
	}
	for path, i := range last {
		if ops[i].Kind == backend.Delete {
			bt.WantAbsent(r, r.direct, path)
			continue
		}
		bt.WantNode(r, r.direct, path, string(ops[i].Data), stamps[i])
		if stamps[i].Changes != sets[path] {
			r.Errorf("%s was set %d times, not %d", path, stamps[i].Changes, sets[path])
		}
	}
}

func anyButPing(r zktest.Request) bool { return r.Op != zktest.OpPing }

func countRequests(t *testing.T, w write) int {
	r := newRig(t, Options{})
	ops := r.prepare(w)
	var seen []zktest.Op
	r.proxy.Observe(func(req zktest.Request) { seen = append(seen, req.Op) })
	bt.Commit(t, r.d, ops...)
	r.proxy.Observe(nil)
	if slices.Contains(seen, zktest.OpConnect) { // a busy machine looked like a frozen server
		return countRequests(t, w)
	}
	return len(seen)
}

// Each kind of write is first run to count its requests. Then each fault is injected
// into each of those requests. Whatever was held is delivered after the write has returned.
func TestFaultAtEachStep(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	for _, w := range writes {
		for step, steps := 1, countRequests(t, w); step <= steps; step++ {
			for _, fault := range zktest.Faults {
				all.run(fmt.Sprint(w.name, "/", step, "/", fault), func(t *testing.T) {
					r := newRig(t, Options{})
					ops := r.prepare(w)
					trap := r.proxy.Trap(fault, zktest.Nth(step, anyButPing))
					done := r.start(t.Context(), ops...)
					trap.Wait(t)
					stamps := r.finish(done)
					trap.Release()
					r.wantAppliedOnce(ops, stamps)
				})
			}
		}
	}
}

func TestFailedCommitWithLostReplyIsStillRefused(t *testing.T) {
	r := newRig(t, Options{})
	bt.Commit(t, r.direct, bt.Create("/a", "same"))
	trap := r.proxy.Trap(zktest.ResetReply, zktest.Commit())
	bt.WantRefused(t, r.d, 0, errs.Exists, bt.Create("/a", "same"))
	trap.Wait(t)
}

func TestOneOfTwoIdenticalRivalsWins(t *testing.T) {
	for _, w := range writes {
		t.Run(w.name+"/ours is applied", func(t *testing.T) {
			r := newRig(t, Options{})
			ops := r.prepare(w)
			trap := r.proxy.Trap(zktest.DropReply, zktest.Commit())
			bt.Commit(t, r.direct, bt.CreateAll("/dir/keep", ""))
			done := r.start(t.Context(), ops...)
			trap.Wait(t)
			if _, err := r.direct.Commit(t.Context(), ops); !errors.As(err, new(*backend.OpError)) {
				t.Errorf("the rival got %v", err)
			}
			r.proxy.Cut()
			r.wantAppliedOnce(ops, r.finish(done))
		})
		t.Run(w.name+"/theirs is applied", func(t *testing.T) {
			r := newRig(t, Options{})
			ops := r.prepare(w)
			trap := r.proxy.Trap(zktest.DropRequest, zktest.Commit())
			done := r.start(t.Context(), ops...)
			trap.Wait(t)
			r.proxy.Refuse()
			stamps := bt.Commit(t, r.direct, ops...)
			r.proxy.Heal()
			if o := bt.Receive(t, done); !errors.As(o.err, new(*backend.OpError)) {
				t.Errorf("the loser got %v", o.err)
			}
			r.wantAppliedOnce(ops, stamps)
		})
	}
}

func recreate(t *testing.T, bare *zk.Conn, path string) {
	bt.Must(t, bare.Delete(path, conn.AnyVersion))
	_, err := bare.Create(path, []byte("foreign"), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	bt.Must(t, err)
}

func TestForeignDeleteAndCreate(t *testing.T) {
	r := newRig(t, Options{})
	bare := r.server.Conn(t)
	stamp := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
	recreate(t, bare, r.chroot+"/a")
	bt.WantRefused(t, r.d, 0, errs.Conflict, bt.Set("/a", "stale", stamp))

	// It may also happen between two tries.
	stat, err := r.d.Stat(t.Context(), "/a")
	bt.Must(t, err)
	trap := r.proxy.Trap(zktest.DropRequest, zktest.Commit())
	done := r.start(t.Context(), bt.Set("/a", "stale", stat.Stamp))
	trap.Wait(t)
	r.proxy.Refuse()
	recreate(t, bare, r.chroot+"/a")
	r.proxy.Heal()
	bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
}

func TestPruningSparesAForeignNode(t *testing.T) {
	r := newRig(t, Options{})
	bare := r.server.Conn(t)
	bt.Commit(t, r.d, bt.CreateAll("/dir/a", ""))
	bt.Must(t, bare.Delete(r.chroot+"/dir/a", conn.AnyVersion))
	recreate(t, bare, r.chroot+"/dir")
	bt.Commit(t, r.d, bt.Create("/dir/b", ""))
	bt.Commit(t, r.d, bt.Delete("/dir/b", backend.Any))
	_, err := r.d.Stat(t.Context(), "/dir")
	bt.Must(t, err)
}

func TestCountersSurviveRepeatedCuts(t *testing.T) {
	r := newRig(t, Options{})
	for n := range 6 {
		r.proxy.Trap(zktest.Faults[n%2], zktest.Nth(40*(n+1), zktest.Commit()))
	}
	var writers sync.WaitGroup
	for i := range 8 {
		path := fmt.Sprint("/", i)
		stamp := bt.Commit(t, r.direct, bt.Create(path, ""))[0]
		writers.Go(func() {
			for n := range int32(40) {
				stamps, err := r.d.Commit(t.Context(), []backend.Op{bt.Set(path, "same", stamp)})
				if err != nil || stamps[0].Changes != n+1 {
					t.Errorf("write %d of %s: %v, %v", n+1, path, stamps, err)
					return
				}
				stamp = stamps[0]
			}
		})
	}
	writers.Wait()
	if n := strings.Count(r.log.String(), "settled an interrupted write"); n < 6 {
		t.Errorf("only %d writes were interrupted", n)
	}
}

// The largest request is one that checks the children of the root counter.
func TestSizeIsThatOfTheLargestRequest(t *testing.T) {
	for _, w := range writes {
		r := newRig(t, Options{ACL: []ACL{{"world", "anyone", PermAll}, {"ip", "127.0.0.1", PermRead}}})
		ops, sent := r.prepare(w), 0
		r.splitCounters()
		r.proxy.Observe(func(req zktest.Request) {
			if zktest.Commit()(req) {
				sent = len(req.Bytes)
			}
		})
		bt.Commit(t, r.d, ops...)
		r.proxy.Observe(nil)
		if size := r.d.(*driver).Size(ops); sent > size || sent < size*8/10 {
			t.Errorf("%s: computed %d bytes and sent %d", w.name, size, sent)
		}
	}
}

func TestOversizeIsNotSent(t *testing.T) {
	r := newRig(t, Options{})
	before, sent := currentSession(t, r.d), r.proxy.BytesSent()
	_, err := r.d.Commit(t.Context(), []backend.Op{bt.Create("/a", strings.Repeat("x", defaultMaxRequestSize))})
	bt.WantError(t, err, errs.TooLarge)
	if r.proxy.BytesSent() > sent+100 || currentSession(t, r.d) != before {
		t.Error("the refusal disturbed the connection")
	}
}

func TestLimitAboveTheServers(t *testing.T) {
	r := newRig(t, Options{MaxRequestSize: 10 << 20})
	stamps := bt.Commit(t, r.d, bt.Create("/a", "kept"), bt.Create("/bystander", ""))
	done := r.start(t.Context(), bt.Set("/a", strings.Repeat("x", 2<<20), stamps[0]))
	for len(done) == 0 {
		stamps[1] = bt.Commit(t, r.d, bt.Set("/bystander", "x", stamps[1]))[0]
		bt.WantNode(t, r.d, "/a", "kept", stamps[0])
	}
	err := (<-done).err
	bt.WantError(t, err, errs.TooLarge, errs.Unavailable)
	wantText(t, err, "jute.maxbuffer")
	bt.Commit(t, r.d, bt.Set("/a", "small", stamps[0]))
}

func TestSmallWriteIsNotBlamedForLargeOnes(t *testing.T) {
	r := newRig(t, Options{MaxRequestSize: 10 << 20})
	d := r.d.(*driver)
	stamp := bt.Commit(t, r.d, bt.Create("/small", ""))[0]
	held := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/small"))
	small := r.start(t.Context(), bt.Set("/small", "x", stamp))
	for range maxLosses {
		// The small write is unanswered when a large one of the same session loses the connection.
		held.Wait(t)
		held = r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/small"))
		ops := []backend.Op{bt.Create("/large", strings.Repeat("x", 2<<20))}
		large := &multi{session: currentSession(r, d), ops: ops}
		large.recordReply(nil, io.EOF)
	}
	select {
	case <-held.Sprung():
		held.Release()
	case o := <-small:
		t.Fatalf("the small write has been given up: %v", o.err)
	}
	r.finish(small)
}

func TestWriteThatIsAlwaysLostGivesUp(t *testing.T) {
	r := newRig(t, Options{})
	for range maxLosses {
		r.proxy.Trap(zktest.ResetRequest, zktest.Commit())
	}
	_, err := r.d.Commit(t.Context(), []backend.Op{bt.Create("/a", "")})
	bt.WantError(t, err, errs.Unavailable)
	wantText(t, err, "jute.maxbuffer")
	if errors.Is(err, errs.TooLarge) {
		t.Errorf("a small write is called too large: %v", err)
	}
	bt.Commit(t, r.d, bt.Create("/a", ""))
}

func TestTenMebibytes(t *testing.T) {
	t.Parallel()
	const limit = 10 << 20
	d := mustDial(t, zktest.NewServer(t, zktest.Options{MaxBuffer: limit}).URL(t), Options{MaxRequestSize: limit})
	op := bt.Largest(d, bt.Create("/a", ""), limit)
	bt.WantNode(t, d, "/a", string(op.Data), bt.Commit(t, d, op)[0])
}
