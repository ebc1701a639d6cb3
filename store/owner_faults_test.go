package store_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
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

func TestOwnerWhoseWriteLandsOnANewListIsFenced(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	old, s := f.ownedTopic(orders), f.store(native)
	trap, result := f.proxy.Trap(zktest.HoldRequest, zktest.Commit()), make(chan error)
	go func() { result <- old.Update(f.ctx, roll) }()
	trap.Wait(t)
	f.ok(s.Destroy(f.ctx, orders, keepData))
	must(s.Ledgers().Create(f.ctx, orders, ledgers(9)))
	f.acquire(orders)
	trap.Release()
	f.ok(<-result) // ZooKeeper checks only the count of changes
	f.staysFenced(old)
}

func TestOwnerWhoseAbandonedWriteLandsOnANewListIsFenced(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	old, s := f.ownedTopic(orders), f.store(native)
	trap := f.abandon(zktest.HoldRequest, func(ctx context.Context) error { return old.Update(ctx, roll) })
	f.ok(s.Destroy(f.ctx, orders, keepData))
	must(s.Ledgers().Create(f.ctx, orders, ledgers(9)))
	f.acquire(orders)
	trap.Release()
	f.fails(old.Update(f.ctx, roll), store.ErrFenced)
	f.staysFenced(old)
}
