package store_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
	"github.com/ledgermeta/ledgermeta/stream"
)

// abandon starts a write, and gives up on it once a fault has struck its commit.
func (f *faulty) abandon(fault zktest.Fault, write func(context.Context) error) *zktest.Trap {
	f.Helper()
	ctx, cancel := context.WithCancel(f.ctx)
	trap, result := f.proxy.Trap(fault, zktest.Commit()), make(chan error)
	go func() { result <- write(ctx) }()
	trap.Wait(f.T)
	cancel()
	f.fails(<-result, store.ErrOutcomeUnknown)
	return trap
}

func (f *faulty) ownedTopic(n store.Name) *store.Owner {
	f.trimmable(n)
	return must(f.victim.Acquire(f.ctx, n))
}

func TestWriteOnTheWireDoesNotLandAfterAcquire(t *testing.T) {
	t.Parallel()
	for what, write := range ownerWrites {
		t.Run(what, func(t *testing.T) {
			f := newFaulty(t)
			old := f.ownedTopic(orders)
			trap, result := f.proxy.Trap(zktest.HoldRequest, zktest.Commit()), make(chan error)
			go func() { result <- write(f.ctx, old) }()
			trap.Wait(t)
			next := f.acquire(orders)
			trap.Release()
			f.fails(<-result, store.ErrFenced)
			f.agrees(next, orders)
		})
	}
}

func TestOwnerFindsOutWhatBecameOfItsWrite(t *testing.T) {
	t.Parallel()
	f, topics := newFaulty(t), 0
	for what, write := range ownerWrites {
		for fault, applied := range map[zktest.Fault]bool{zktest.DropRequest: false, zktest.DropReply: true} {
			topics++
			n := name(fmt.Sprint("t", topics))
			o := f.ownedTopic(n)
			before := f.contents()
			f.abandon(fault, func(ctx context.Context) error { return write(ctx, o) })
			f.proxy.Cut()
			f.check((f.contents() != before) == applied, "%s with %v: applied is not %t", what, fault, applied)

			f.ok(o.PutCursor(f.ctx, "another", cursorAt(5)))
			f.agrees(o, n)
			f.ok(o.Update(f.ctx, unchanged))
			f.agrees(o, n)
		}
	}
}

func TestOwnerDoesNotTakeARivalsWriteForItsOwn(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		fault  zktest.Fault
		change func(ledgerinfo.Info) (ledgerinfo.Info, error)
		rival  func(*faulty)
	}{
		"an Acquire has the same bytes": {zktest.DropRequest, unchanged, func(f *faulty) { f.acquire(orders) }},
		"a rollover has the same bytes": {zktest.DropRequest, roll, func(f *faulty) {
			valueOf(f.store(native).Ledgers().Modify(f.ctx, orders, roll))
		}},
		"an Acquire follows its own": {zktest.DropReply, roll, func(f *faulty) { f.acquire(orders) }},
	} {
		t.Run(what, func(t *testing.T) {
			f := newFaulty(t)
			o := f.ownedTopic(orders)
			f.abandon(c.fault, func(ctx context.Context) error { return o.Update(ctx, c.change) })
			c.rival(f)
			f.proxy.Cut()
			f.staysFenced(o)
		})
	}
}

func TestOwnerWithoutEvidenceIsFenced(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		o := must(s.Acquire(r.ctx, orders))
		h.beforeCommit = func(ops []backend.Op) error {
			must(r.driver.Commit(r.ctx, ops))
			return store.ErrOutcomeUnknown
		}
		r.fails(o.Update(r.ctx, roll), store.ErrOutcomeUnknown)
		h.beforeCommit = nil
		r.fails(o.Update(r.ctx, roll), store.ErrFenced, "nothing shows whether")
		r.staysFenced(o)
	})
}

func TestLedgersOfAnUnknownTrimAreHandedBackOnceItIsKnown(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	o := f.ownedTopic(orders)
	f.abandon(zktest.DropReply, func(ctx context.Context) error { return errOf(o.Trim(ctx, store.TrimOptions{})) })
	f.proxy.Cut()
	f.ok(o.Update(f.ctx, roll))
	for _, want := range []string{"[1 2 3 4]", "[]"} {
		var ids []int64
		for _, l := range must(o.Trim(f.ctx, store.TrimOptions{})).Plan.Drop {
			ids = append(ids, l.ID)
		}
		f.check(fmt.Sprint(ids) == want, "it hands back %v, want %s", ids, want)
	}
	f.holds(orders, ledgers(5, 6))
}

func TestLedgerThatIsPutBackIsNotHandedOut(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	o := f.ownedTopic(orders)
	f.abandon(zktest.DropReply, func(ctx context.Context) error { return errOf(o.Trim(ctx, store.TrimOptions{})) })
	f.proxy.Cut()
	f.holds(orders, ledgers(4, 5))

	// Ledger 3 comes back, and a seek keeps the next trim from dropping it again.
	f.ok(o.Update(f.ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return ledgers(3, 4, 5), nil }))
	f.ok(o.PutCursor(f.ctx, "sub", cursorAt(3)))
	trimmed := must(o.Trim(f.ctx, store.TrimOptions{}))
	f.check(ledgerinfo.Info{}.Put(trimmed.Plan.Drop...).Equal(ledgers(1, 2)), "it hands out %+v", trimmed.Plan.Drop)
	f.holds(orders, ledgers(3, 4, 5))
}

// recreate deletes a topic as another program would, and brings it to the same version again.
func (f *faulty) recreate(n store.Name) {
	bare := zktest.Shared(f.T).Conn(f.T)
	for _, path := range []string{n.Cursor("sub").Path(), n.Path()} {
		f.ok(bare.Delete(f.chroot+path, -1))
	}
	must(f.store(native).Ledgers().Create(f.ctx, n, ledgers(9)))
	f.acquire(n)
}

func TestOwnerWhoseWriteLandsOnAnotherProgramsNewListIsFenced(t *testing.T) {
	t.Parallel()
	for what, losesReply := range map[string]bool{"answered": false, "unanswered": true} {
		t.Run(what, func(t *testing.T) {
			f := newFaulty(t)
			old := f.ownedTopic(orders)
			write := func(ctx context.Context) error { return old.Update(ctx, roll) }
			trap, result := f.proxy.Trap(zktest.HoldRequest, zktest.Commit()), make(chan error)
			settle := f.proxy.Trap(zktest.HoldRequest, zktest.Settle())
			go func() { result <- write(f.ctx) }()
			trap.Wait(t)
			f.recreate(orders)
			if losesReply {
				f.proxy.Cut()
				settle.Wait(t)
			}
			trap.Release()
			settle.Release()
			f.ok(<-result) // ZooKeeper checks only the count of changes
			f.staysFenced(old)
			must(f.victim.Ledgers().Create(f.ctx, name("acme/eu/other"), ledgers(1))) // it was no restore
		})
	}
}

func TestNoDelayedWriteLandsOnATopicThatWeHaveCreatedAgain(t *testing.T) {
	t.Parallel()
	sub := orders.Cursor("sub")
	for what, prepare := range map[string]func(f *faulty, o *store.Owner) (write func() error){
		"a rollover": func(f *faulty, o *store.Owner) func() error {
			return func() error { return o.Update(f.ctx, roll) }
		},
		"a new cursor": func(f *faulty, o *store.Owner) func() error {
			return func() error { return o.PutCursor(f.ctx, "new", cursorAt(5)) }
		},
		"a table's list": func(f *faulty, _ *store.Owner) func() error {
			v := versionOf(f.victim.Ledgers().Get(f.ctx, orders))
			return func() error { return errOf(f.victim.Ledgers().Update(f.ctx, orders, ledgers(7), v)) }
		},
		"a table's cursor": func(f *faulty, _ *store.Owner) func() error {
			v := versionOf(f.victim.Cursors().Get(f.ctx, sub))
			return func() error { return f.victim.Cursors().Delete(f.ctx, sub, v) }
		},
		"a stream": func(f *faulty, _ *store.Owner) func() error {
			v := versionOf(f.victim.Streams().Get(f.ctx, orders))
			return func() error { return errOf(f.victim.Streams().Update(f.ctx, orders, stream.Stream{}, v)) }
		},
	} {
		t.Run(what, func(t *testing.T) {
			f := newFaulty(t)
			write := prepare(f, f.ownedTopic(orders))
			trap, result := f.proxy.Trap(zktest.HoldRequest, zktest.Commit()), make(chan error)
			go func() { result <- write() }()
			trap.Wait(t)
			f.ok(f.store(native).Destroy(f.ctx, orders, keepData))
			f.trimmable(orders)
			f.acquire(orders)
			before := f.contents()
			trap.Release()
			f.fails(<-result, store.ErrConflict)
			f.check(f.contents() == before, "the write has landed")
		})
	}
}

func TestWritesAfterARestoreSaySo(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{})
	r := zkRig(t, server.URL(t), zk.Options{})
	r.trimmable(orders)
	s, large, info := r.store(native), name("acme/eu/large"), fixture.NewTopic(1).Tiered(4000)
	v := must(s.Ledgers().Create(r.ctx, large, info))
	restore := server.Backup(t)
	o := r.acquire(orders)
	v = must(s.Ledgers().Update(r.ctx, large, info.TrimBefore(5), v))
	for range 50 {
		r.ok(o.PutCursor(r.ctx, "sub", cursorAt(5)))
	}
	restore()
	r.fails(errOf(s.Ledgers().Update(r.ctx, large, info, v)), store.ErrRestored)
	r.fails(errOf(o.Trim(r.ctx, store.TrimOptions{})), store.ErrRestored)
	for _, write := range ownerWrites {
		r.fails(write(r.ctx, o), store.ErrRestored)
	}
}

func TestAFullQuotaLetsTopicsBeDestroyed(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.enforceQuota=true"}})
	chroot := server.Chroot(t)
	r := zkRig(t, "zk://"+server.Addr+chroot, zk.Options{})
	r.trimmable(orders)
	server.SetQuota(t, chroot, "count=-1,bytes=-1=;countHardLimit=1")
	r.reopen() // a new session has no receipt

	s := r.store(native)
	r.fails(errOf(s.Ledgers().Create(r.ctx, name("acme/eu/more"), ledgers(1))), store.ErrPermission, "quota")
	deleted := 0
	failing := func(context.Context, store.Name, []ledgerinfo.Ref) error { return errors.New("not now") }
	r.check(s.Destroy(r.ctx, orders, failing) != nil, "the Deleter's error is lost")
	r.ok(s.Destroy(r.ctx, orders, func(_ context.Context, _ store.Name, refs []ledgerinfo.Ref) error {
		deleted += len(refs)
		return nil
	}))
	r.check(deleted == 5, "%d of 5 ledgers were handed out", deleted)
	r.fails(getErr(s.Ledgers().Get(r.ctx, orders)), store.ErrNotFound)
}

func TestANewSubscriptionCostsTheSameBesideManyOthers(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	o := f.ownedTopic(orders)
	subscribe := func(i int) error { return o.PutCursor(f.ctx, fmt.Sprint("a-subscription-", i), cursorAt(5)) }
	f.ok(parallel.Do(2000, 200, subscribe))
	const rounds = 20
	before := f.proxy.BytesReceived()
	for i := range rounds {
		f.ok(subscribe(-1 - i))
		f.ok(o.DeleteCursor(f.ctx, fmt.Sprint("a-subscription-", i)))
		f.ok(o.Update(f.ctx, roll))
	}
	received := (f.proxy.BytesReceived() - before) / rounds
	f.check(received < 4<<10, "a round has downloaded %d bytes", received)
	t.Log(received, "bytes")

	f.uproot(orders.Cursor("sub").Path())
	f.ok(f.store(native).Destroy(f.ctx, orders, keepData))
	f.trimmable(orders)
	f.fails(subscribe(0), store.ErrFenced)
}
