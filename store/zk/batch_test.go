package zk

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
)

// count counts the requests that match picks, from now on.
func (r *rig) count(match zktest.Matcher) *atomic.Int64 {
	var n atomic.Int64
	r.proxy.Observe(func(req zktest.Request) {
		if match(req) {
			n.Add(1)
		}
	})
	return &n
}

// A trio is three writes that share a batch.
type trio struct {
	*rig
	stamps                  []backend.Stamp
	good, second, abandoned <-chan outcome
}

// faultTrio injects a fault into the batch of a trio. When the batch reaches the proxy,
// it calls meanwhile and has the third caller leave.
func faultTrio(t *testing.T, fault zktest.Fault, meanwhile func(*trio)) (*trio, *zktest.Trap) {
	tr := &trio{rig: newRig(t, Options{})}
	paths := []string{"/good", "/second", "/abandoned"}
	var creates, checks []backend.Op
	for _, path := range paths {
		creates = append(creates, bt.Create(path, "old"))
		checks = append(checks, bt.Check(path, backend.Any))
	}
	tr.stamps = bt.Commit(t, tr.direct, creates...)

	// The three wait for a commit that depends on their nodes, and then go together.
	ahead := tr.proxy.Trap(zktest.HoldReply, zktest.Match(zktest.OpMulti, "/good"))
	tr.start(t.Context(), checks...)
	ahead.Wait(t)
	ctx, leave := context.WithCancel(t.Context())
	tr.good = tr.start(t.Context(), bt.Set("/good", "new", tr.stamps[0]))
	tr.second = tr.start(t.Context(), bt.Set("/second", "new", tr.stamps[1]))
	tr.abandoned = tr.start(ctx, bt.Set("/abandoned", "new", tr.stamps[2]))
	bt.Eventually(t, "the three wait", func() bool { return tr.d.(*driver).writes.Waiting() == 3 })

	trap := tr.proxy.Trap(fault, func(req zktest.Request) bool {
		if !zktest.Commit(paths...)(req) {
			return false
		}
		meanwhile(tr)
		leave()
		for len(tr.abandoned) == 0 {
			time.Sleep(time.Millisecond)
		}
		return true
	})
	ahead.Release()
	trap.Wait(t)
	return tr, trap
}

func TestEachMemberOfALostBatchGetsItsTrueResult(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	for _, fault := range zktest.Faults {
		all.run(fault.String()+"/one is stale", func(t *testing.T) {
			var rival <-chan outcome
			tr, trap := faultTrio(t, fault, func(tr *trio) {
				result := make(chan outcome, 1)
				stamps, err := tr.direct.Commit(t.Context(), []backend.Op{bt.Set("/second", "rival", tr.stamps[1])})
				result <- outcome{stamps, err}
				rival = result
			})
			good := tr.finish(tr.good)
			bt.WantError(t, bt.Receive(t, tr.second).err, errs.Conflict)
			wantUnknown(t, bt.Receive(t, tr.abandoned).err)
			bt.Must(t, tr.d.Sync(t.Context()))
			trap.Release()

			bt.WantNode(t, tr.direct, "/good", "new", backend.Stamp{Created: tr.stamps[0].Created, Changes: 1})
			bt.WantNode(t, tr.direct, "/good", "new", good[0])
			bt.WantNode(t, tr.direct, "/second", "rival", tr.finish(rival)[0])
			bt.WantNode(t, tr.direct, "/abandoned", "old", tr.stamps[2]) // it was not sent again
		})
		all.run(fault.String()+"/none is stale", func(t *testing.T) {
			tr, trap := faultTrio(t, fault, func(*trio) {})
			good, second := tr.finish(tr.good), tr.finish(tr.second)
			wantUnknown(t, bt.Receive(t, tr.abandoned).err)
			bt.Must(t, tr.d.Sync(t.Context()))
			trap.Release()

			bt.WantNode(t, tr.direct, "/good", "new", good[0])
			bt.WantNode(t, tr.direct, "/second", "new", second[0])
			if good[0].Changes != 1 || second[0].Changes != 1 {
				t.Errorf("the writes left %v and %v", good, second)
			}
			if fault == zktest.ResetReply || fault == zktest.DropReply || fault == zktest.HoldReply {
				bt.WantNode(t, tr.direct, "/abandoned", "new", backend.Stamp{Created: tr.stamps[2].Created, Changes: 1})
			} else {
				bt.WantNode(t, tr.direct, "/abandoned", "old", tr.stamps[2])
			}
		})
	}
}

func TestManyWritersShareRequests(t *testing.T) {
	r := newRig(t, Options{})
	const writers, each = 500, 4
	commits := r.count(zktest.Commit())
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			op := bt.Create(fmt.Sprint("/", i), "")
			for range each {
				stamps, err := r.d.Commit(t.Context(), []backend.Op{op})
				if err != nil {
					t.Error(err)
					return
				}
				op = bt.Set(op.Path, "", stamps[0])
			}
		})
	}
	wg.Wait()
	if n := commits.Load(); n > writers*each/8 {
		t.Errorf("%d writes took %d requests", writers*each, n)
	}
}

func TestWriteToAKnownNodeIsOneRequest(t *testing.T) {
	r := newRig(t, Options{})
	stamp := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
	requests := r.count(anyButPing)
	const writes = 100
	for range writes {
		stamp = bt.Commit(t, r.d, bt.Set("/a", "", stamp))[0]
	}
	// The first write needs a read for its version check, and so does one after any pause of a busy machine.
	if n := requests.Load(); n > writes+10 {
		t.Errorf("%d writes took %d requests", writes, n)
	}
}

func TestKnownNodeThatIsRecreatedRefusesItsOldStamp(t *testing.T) {
	prepare := func(t *testing.T) (r *rig, stale backend.Stamp, remake func() backend.Stamp) {
		r = newRig(t, Options{})
		stale = bt.Commit(t, r.d, bt.Set("/a", "", bt.Commit(t, r.d, bt.Create("/a", ""))[0]))[0]
		return r, stale, func() backend.Stamp {
			return bt.Commit(t, r.direct,
				bt.Delete("/a", stale), bt.Create("/a", ""), bt.Set("/a", "foreign", backend.Any))[2]
		}
	}
	t.Run("on a busy session", func(t *testing.T) {
		r, stale, remake := prepare(t)
		foreign := remake()
		bt.WantAbsent(t, r.d, "/other")
		bt.WantRefused(t, r.d, 0, errs.Conflict, bt.Set("/a", "stale", stale))
		bt.WantNode(t, r.direct, "/a", "foreign", foreign)
	})
	t.Run("with the event unread, as after a pause", func(t *testing.T) {
		r, stale, remake := prepare(t)
		held := r.proxy.Trap(zktest.HoldReply, zktest.Match(zktest.OpGet))
		go func() { _, _ = r.d.Get(t.Context(), "/") }()
		held.Wait(t)
		foreign := remake()
		time.Sleep(maxEventAge)
		requests := r.count(anyButPing)
		done := r.start(t.Context(), bt.Set("/a", "stale", stale))
		bt.Eventually(t, "the write has sent something", func() bool { return requests.Load() > 0 })
		held.Release()
		bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
		bt.WantNode(t, r.direct, "/a", "foreign", foreign)
	})
}

func TestBarrierIsSharedButNeverOlderThanItsCaller(t *testing.T) {
	r := newRig(t, Options{})
	barriers := r.count(zktest.Match(zktest.OpMulti))
	first := r.proxy.Trap(zktest.HoldReply, zktest.Match(zktest.OpMulti))
	var callers, started sync.WaitGroup
	call := func() {
		started.Add(1)
		callers.Go(func() {
			started.Done()
			if err := r.d.Sync(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	call()
	first.Wait(t)
	for range 500 {
		call()
	}
	started.Wait()
	time.Sleep(100 * time.Millisecond) // for the last of them to ask
	first.Release()
	callers.Wait()
	if n := barriers.Load(); n < 2 || n > 10 {
		t.Errorf("one caller and then 500 took %d barriers", n)
	}
}

func TestNodeRecreatedDuringAnotherWritesVersionCheck(t *testing.T) {
	r := newRig(t, Options{})
	created := bt.Commit(t, r.direct, bt.Create("/a", ""), bt.Create("/b", ""))
	stale := bt.Commit(t, r.d, bt.Set("/a", "", created[0]))[0]

	// Two writes come to share a batch. The session knows the node of only one.
	ahead := r.proxy.Trap(zktest.HoldReply, zktest.Match(zktest.OpMulti, "/b"))
	r.start(t.Context(), bt.Check("/a", backend.Any), bt.Check("/b", backend.Any))
	ahead.Wait(t)
	known := r.start(t.Context(), bt.Set("/a", "stale", stale))
	unknown := r.start(t.Context(), bt.Set("/b", "x", created[1]))
	bt.Eventually(t, "both wait", func() bool { return r.d.(*driver).writes.Waiting() == 2 })
	versionCheck := r.proxy.Trap(zktest.HoldRequest, zktest.Match(zktest.OpExists, "/b"))
	ahead.Release()
	versionCheck.Wait(t)

	bt.Commit(t, r.direct, bt.Delete("/a", stale), bt.Create("/a", ""), bt.Set("/a", "a rival's", backend.Any))
	versionCheck.Release()
	r.finish(unknown)
	bt.WantError(t, bt.Receive(t, known).err, errs.Conflict)
}

func TestAbandonedWriteIsProvenOnceItIsSettled(t *testing.T) {
	for fault, applied := range map[zktest.Fault]bool{zktest.DropReply: true, zktest.DropRequest: false} {
		r := newRig(t, Options{})
		created := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
		ctx, cancel := context.WithCancel(t.Context())
		trap := r.proxy.Trap(fault, zktest.Commit("/a"))
		done := r.start(ctx, bt.Set("/a", "new", created))
		trap.Wait(t)
		cancel()
		err := bt.Receive(t, done).err
		wantUnknown(t, err)
		r.proxy.Cut()
		bt.Must(t, r.d.Sync(t.Context()))
		stamps, proven := backend.KnownApplied(err)
		if proven != applied {
			t.Fatalf("after %v, proven is %t", fault, proven)
		}
		if applied {
			bt.WantNode(t, r.d, "/a", "new", stamps[0])
		}
	}
}

func TestStats(t *testing.T) {
	r := newRig(t, Options{})
	stats := (&Backend{backend.NewHandle(r.d)}).Stats
	want := func(want Stats) {
		t.Helper()
		if got := stats(); got != want {
			t.Fatalf("the stats are %+v, want %+v", got, want)
		}
	}
	want(Stats{Connected: true})
	created := bt.Commit(t, r.d, bt.Create("/a", ""))[0]

	trap := r.proxy.Trap(zktest.DropRequest, zktest.Commit("/a"))
	done := r.start(t.Context(), bt.Set("/a", "new", created))
	trap.Wait(t)
	r.proxy.Refuse()
	bt.Eventually(t, "the loss is noticed", func() bool { return !stats().Connected })
	want(Stats{Batches: 2, Waiting: 1})

	r.proxy.Heal()
	r.finish(done)
	want(Stats{Connected: true, Batches: 3, Retries: 1, Reconnects: 1})
	bt.Must(t, r.d.Close())
	want(Stats{Batches: 3, Retries: 1, Reconnects: 1})
}

func TestNodeRecreatedWhileItsVersionCheckIsDelayed(t *testing.T) {
	r := newRig(t, Options{})
	stale := bt.Commit(t, r.direct, bt.Create("/a", ""))[0]
	versionCheck := r.proxy.Trap(zktest.HoldReply, zktest.Match(zktest.OpExists, "/a"))
	done := r.start(t.Context(), bt.Set("/a", "stale", stale))
	versionCheck.Wait(t)
	bt.Commit(t, r.direct, bt.Delete("/a", stale), bt.Create("/a", "a rival's"))
	time.Sleep(maxEventAge + 2*currentSession(t, r.d).RoundTrip())
	versionCheck.Release()
	bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
}
