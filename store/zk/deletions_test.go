package zk

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
)

// splitCounters has the rig's driver add the children of the root counter, and check those from now on.
func (r *rig) splitCounters() {
	s := currentSession(r, r.d)
	root, err := r.d.(*driver).readRootCounter(r.Context(), s, true)
	if err != nil || !root.split {
		r.Fatalf("the root is %+v: %v", root, err)
	}
	s.counters.mu.Lock()
	defer s.counters.mu.Unlock()
	s.counters.busyUntil = time.Now().Add(time.Hour)
}

func TestCountersAreTheSameInEveryRelease(t *testing.T) {
	// The CRC-32 of this text is cbf43926.
	got := childCounter("123456789", 0) + " " + childCounter("123456789", 1)
	if got != rootCounter+"/026 "+rootCounter+"/139" {
		t.Error(got)
	}
}

func TestDelayedWriteDoesNotLandOnANodeThatWeHaveCreatedAgain(t *testing.T) {
	for _, split := range []bool{false, true} {
		r := newRig(t, Options{})
		stale := bt.Commit(t, r.direct, bt.Create("/a", ""))[0]
		if split {
			r.splitCounters()
		}
		late := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/a"))
		done := r.start(t.Context(), bt.Set("/a", "stale", stale))
		late.Wait(t)
		fresh := bt.Commit(t, r.direct, bt.Delete("/a", backend.Any), bt.Create("/a", "new"))[1]
		late.Release()
		bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
		bt.WantNode(t, r.direct, "/a", "new", fresh)
	}
}

func TestDelayedDeletionMovesCountersThatAreNewerThanIt(t *testing.T) {
	r := newRig(t, Options{})
	stale := bt.Commit(t, r.direct, bt.Create("/a", ""))[0]
	slow := zktest.NewProxy(t, r.server.Addr)
	deleter, deleted := mustDial(t, slow.URL(r.chroot), Options{}), make(chan struct{})
	deletion := slow.Trap(zktest.HoldRequest, zktest.Commit("/a"))
	go func() {
		defer close(deleted)
		_, _ = deleter.Commit(t.Context(), []backend.Op{bt.Delete("/a", backend.Any), bt.Create("/a", "new")})
	}()
	deletion.Wait(t)

	r.splitCounters()
	late := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/a"))
	done := r.start(t.Context(), bt.Set("/a", "stale", stale))
	late.Wait(t)
	deletion.Release()
	bt.Receive(t, deleted)
	late.Release()
	bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
}

func TestAMissingChildDoesNotStopDeletionsFromMovingTheOthers(t *testing.T) {
	r := newRig(t, Options{})
	stale := bt.Commit(t, r.direct, bt.Create("/a", ""))[0]
	r.splitCounters()
	late := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/a"))
	done := r.start(t.Context(), bt.Set("/a", "stale", stale))
	late.Wait(t)
	bt.Must(t, r.server.Conn(t).Delete(r.chroot+childCounter("/other", 1), -1))
	fresh := bt.Commit(t, r.direct, bt.Delete("/a", backend.Any), bt.Create("/a", "new"))[1]
	late.Release()
	bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
	bt.WantNode(t, r.direct, "/a", "new", fresh)
}

func TestABatchChecksNoMoreCountersThanItsSizeAllowsFor(t *testing.T) {
	r := newRig(t, Options{})
	r.splitCounters()
	writes := make([]*batch.Write, 2)
	for n := range writes {
		writes[n] = &batch.Write{Notes: &writeFailures{overtaken: n}}
		for i := range 400 {
			writes[n].Ops = append(writes[n].Ops, bt.Set(fmt.Sprint("/", n, "-", i), "", backend.Stamp{Created: 1}))
		}
	}
	g, err := r.d.(*driver).planCounters(t.Context(), &multi{session: currentSession(t, r.d)}, writes)
	if err != nil || len(g.checks) > zksize.CountersInAFamily {
		t.Errorf("the batch checks %d counters: %v", len(g.checks), err)
	}
}

func TestSteadyDeletionsStarveNoWriter(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	far := mustDial(t, "zk://"+zktest.Network{Delay: 20 * time.Millisecond}.To(t, r.server.Addr)+r.chroot, Options{})
	stamp := bt.Commit(t, r.direct, bt.Create("/a", ""))[0]
	wide := []backend.Op{bt.Set("/a", "", backend.Any)}
	for i := range 1000 {
		wide = append(wide, bt.Create(fmt.Sprint("/guard-", i), ""))
	}
	for i, created := range bt.Commit(t, r.direct, wide[1:]...) {
		wide[1+i] = bt.Check(wide[1+i].Path, created)
	}

	// One busy path shares the writer's counter in the first family.
	busy := "/busy"
	for i := 0; childCounter(busy, 0) != childCounter("/a", 0) || childCounter(busy, 1) == childCounter("/a", 1); i++ {
		busy = fmt.Sprint("/busy-", i)
	}
	ctx, stop := context.WithCancel(t.Context())
	var deleters sync.WaitGroup
	defer deleters.Wait()
	defer stop()
	for _, pathOf := range []func(int) string{
		func(int) string { return busy }, func(i int) string { return fmt.Sprint("/other-", i) },
	} {
		deleters.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				_, _ = r.direct.Commit(ctx, []backend.Op{bt.Create(pathOf(i), ""), bt.Delete(pathOf(i), backend.Any)})
				time.Sleep(2 * time.Millisecond)
			}
		})
	}

	commit := func(ops ...backend.Op) {
		stamps, err := far.Commit(within(t, bt.WaitLimit), ops)
		bt.Must(t, err)
		stamp = stamps[0]
	}
	for range 10 {
		commit(bt.Set("/a", "", stamp))
	}
	wide[0].Stamp = stamp
	commit(wide...)
}

func TestVersionsThatWrapAround(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.digest.enabled=false"}})
	r := newRigOn(t, server, Options{})
	versions := map[string]int32{}
	for path, version := range map[string]int32{
		"/sign": math.MaxInt32, "/before": -2, "/lost": -2, "/at": -1, "/delete": -1, "/overtaken": -1,
	} {
		bt.Commit(t, r.direct, bt.Create(path, ""))
		versions[r.chroot+path] = version
	}
	server.SetVersions(t, versions)
	r.d = mustDial(t, r.proxy.URL(r.chroot), Options{})
	stampAt := func(path string) backend.Stamp {
		stamp, err := backend.StampAt(t.Context(), r.d, path)
		if err != nil || stamp.Changes != versions[r.chroot+path] {
			t.Fatalf("%s is at %v: %v", path, stamp, err)
		}
		return stamp
	}

	r.proxy.Trap(zktest.ResetReply, zktest.Commit("/lost"))
	for _, path := range []string{"/sign", "/before", "/lost", "/at"} {
		old := stampAt(path)
		stamp := bt.Commit(t, r.d, bt.Set(path, "first", old))[0]
		bt.WantNode(t, r.d, path, "first", stamp)
		bt.WantRefused(t, r.d, 0, errs.Conflict, bt.Set(path, "again", old))
		bt.Commit(t, r.d, bt.Check(path, stamp), bt.Set(path, "second", stamp))
	}
	bt.Commit(t, r.d, bt.Delete("/delete", stampAt("/delete")))

	late := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/overtaken"))
	done := r.start(t.Context(), bt.Set("/overtaken", "late", stampAt("/overtaken")))
	late.Wait(t)
	_, err := server.Conn(t).Set(r.chroot+"/overtaken", []byte("a rival's"), -1)
	bt.Must(t, err)
	late.Release()
	bt.WantError(t, bt.Receive(t, done).err, errs.Conflict)
}

func TestAFullCacheOfIncarnationsMakesRoom(t *testing.T) {
	var in incarnations
	for i := range maxKnown + 10 {
		if in.add(fmt.Sprint("/", i), false) == nil {
			t.Fatalf("node %d has no room", i)
		}
	}
	if used, unused := in.count(); used != maxKnown || unused != 10 {
		t.Errorf("%d watches are used, and %d are not", used, unused)
	}
}

func TestAWritersOwnACLLocksNobodyOutOfTheCounters(t *testing.T) {
	r := newRig(t, Options{User: "operator", Password: "secret", ACL: []ACL{{Scheme: "auth", Perms: PermAll}}})
	stamp := bt.Commit(t, r.direct, bt.Create("/a", ""))[0] // this makes /ledgermeta, but no counter
	r.splitCounters()
	stamp = bt.Commit(t, r.direct, bt.Set("/a", "", stamp))[0]
	bt.Commit(t, r.direct, bt.Delete("/a", stamp))
}
