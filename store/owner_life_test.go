package store_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/storetest"
	"github.com/ledgermeta/ledgermeta/store/zk"
	"github.com/ledgermeta/ledgermeta/stream"
)

func TestRoll(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	s := r.store(store.Options{})
	must(s.Ledgers().Create(r.ctx, orders, ledgerinfo.Info{}))
	o, five := r.acquire(orders), stream.Usage{LedgerID: 5, Entries: 3, Size: 30}
	refuses := func(closed stream.Usage, next int64, text string) {
		r.Helper()
		before := r.contents()
		r.fails(o.Roll(r.ctx, closed, next), store.ErrInvalidRoll, text)
		r.check(r.contents() == before, "something was written")
	}
	refuses(five, 6, "no ledger is open")
	r.ok(o.Roll(r.ctx, stream.Usage{}, 5))
	refuses(five, 5, "does not rise")
	refuses(five, 4, "does not rise")
	refuses(five, -1, "no ledger can have")
	refuses(five, cluster.PlaceholderID, "no ledger can have")
	refuses(stream.Usage{LedgerID: 4}, 6, "the open one is 5")
	refuses(stream.Usage{LedgerID: 5, Entries: -1}, 6, "cannot have")

	r.ok(o.Roll(r.ctx, five, 8))
	closed, _ := r.list(orders).Find(5)
	open, _ := r.list(orders).Last()
	r.check(closed.Entries.Or(0) == 3 && closed.Size.Or(0) == 30 && closed.Timestamp.Or(0) > 0, "it is %+v", closed)
	r.check(open.ID == 8 && !open.Entries.IsSet() && open.Timestamp.Or(1) == 0, "the open ledger is %+v", open)

	// The next owner can repeat it too, but only with the same figures.
	fenced, o := o, r.acquire(orders)
	version := r.holds(orders, o.Ledgers())
	r.ok(o.Roll(r.ctx, five, 8))
	r.check(r.holds(orders, o.Ledgers()) == version, "the repetition has written")
	refuses(stream.Usage{LedgerID: 5, Entries: 4, Size: 30}, 8, "does not rise")
	r.fails(fenced.Roll(r.ctx, five, 8), store.ErrFenced)

	withoutOpen := ledgers(8, cluster.PlaceholderID)
	r.ok(o.Update(r.ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return withoutOpen, nil }))
	r.ok(o.Roll(r.ctx, stream.Usage{}, 9))
	r.check(o.Ledgers().String() == "2 ledgers (8 to 9)", "the list has %v", o.Ledgers())
	r.ok(o.Update(r.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) { return endingAt(info, 9, 0), nil }))
	refuses(stream.Usage{LedgerID: 9, Entries: 1}, 10, "terminated")
}

func TestRollIsRepeatedAfterAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	for _, fault := range []storetest.Fault{storetest.UnknownApplied, storetest.UnknownNotApplied} {
		b := storetest.New(t)
		r := &rig{T: t, ctx: t.Context(), backend: b}
		must(r.store(store.Options{}).Ledgers().Create(r.ctx, orders, ledgers(1)))
		o, closed := r.acquire(orders), stream.Usage{LedgerID: 1, Entries: 2, Size: 3}
		b.FailNextWrite(fault)
		r.fails(o.Roll(r.ctx, closed, 2), store.ErrOutcomeUnknown)
		must(o.Trim(r.ctx, store.TrimOptions{Settings: keepLast, Open: stream.Usage{LedgerID: 2, Entries: 5}}))
		r.ok(o.Roll(r.ctx, closed, 2))
		last, _ := r.list(orders).Last()
		r.check(last.ID == 2, "the list has %v", r.list(orders))
	}
}

func (r *rig) awaitDone(o *store.Owner) {
	r.Helper()
	select {
	case <-o.Done():
	case <-time.After(30 * time.Second):
		r.Fatal("Done is still open")
	}
	r.fails(o.Update(r.ctx, unchanged), store.ErrFenced)
}

func (r *rig) isNotDone(o *store.Owner) {
	r.Helper()
	select {
	case <-o.Done():
		r.Fatalf("Done is closed: %v", o.Update(r.ctx, unchanged))
	case <-time.After(200 * time.Millisecond):
	}
}

func TestDone(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		for _, end := range []func(*store.Owner){
			func(*store.Owner) { r.acquire(orders) },
			func(o *store.Owner) { r.ok(o.Release(r.ctx)) },
			func(*store.Owner) { r.ok(s.Destroy(r.ctx, orders, keepData)) },
		} {
			o := r.acquire(orders)
			o.Done()
			for range 20 {
				r.ok(o.Update(r.ctx, roll))
				r.ok(o.PutCursor(r.ctx, "sub", cursorAt(1)))
			}
			r.isNotDone(o)
			end(o)
			r.awaitDone(o)
		}

		// The first call may come after the rival's write, and the backend may be closed.
		r.trimmable(orders)
		late, last := r.acquire(orders), r.acquire(orders)
		r.awaitDone(late)
		r.isNotDone(last)
		r.reopen()
		r.awaitDone(last)
	})
}

// setBack shows every node at an earlier version, as a ZooKeeper does that has been restored.
type setBack struct {
	backend.Driver
	restored atomic.Bool
}

func (d *setBack) Stat(ctx context.Context, path string) (backend.Stat, error) {
	stat, err := d.Driver.Stat(ctx, path)
	if d.restored.Load() {
		stat.Stamp.Changes--
	}
	return stat, err
}

func TestDoneClosesIfTheListHasGoneBack(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	r.trimmable(orders)
	d := &setBack{Driver: r.driver}
	o := must(must(store.New(backend.NewHandle(d), store.Options{})).Acquire(r.ctx, orders))
	d.restored.Store(true)
	r.awaitDone(o)
}

func TestDoneTellsARivalFromAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	for _, fault := range []storetest.Fault{storetest.UnknownApplied, storetest.UnknownNotApplied} {
		b := storetest.New(t)
		r := &rig{T: t, ctx: t.Context(), backend: b}
		r.trimmable(orders)
		o := r.acquire(orders)
		r.isNotDone(o)
		b.FailNextWrite(fault)
		r.fails(o.Update(r.ctx, roll), store.ErrOutcomeUnknown)
		r.isNotDone(o)
		r.acquire(orders)
		r.awaitDone(o)
	}
}

func TestDoneSurvivesReconnectsAndCostsNothingUnasked(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	var mu sync.Mutex
	requests := 0
	f.proxy.Observe(func(r zktest.Request) {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(string(r.Bytes), orders.Path()) {
			requests++
		}
	})
	o := f.ownedTopic(orders)
	f.ok(o.Update(f.ctx, roll))
	rollCosts := func() int {
		mu.Lock()
		before := requests
		mu.Unlock()
		f.ok(o.Update(f.ctx, roll))
		time.Sleep(100 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		return requests - before
	}
	f.check(rollCosts() == 1, "a rollover takes more than its write")

	o.Done()
	f.proxy.Cut()
	f.isNotDone(o)
	f.ok(o.Update(f.ctx, roll))
	f.proxy.Cut()
	f.acquire(orders)
	f.awaitDone(o)
}

func TestReleaseFreesTheServersWatches(t *testing.T) {
	t.Parallel()
	const owners = 600
	server := zktest.NewServer(t, zktest.Options{})
	r := zkRig(t, "zk://"+server.Addr, zk.Options{})
	s := r.store(store.Options{})
	all := make([]*store.Owner, owners)
	r.ok(parallel.Do(owners, 64, func(i int) error {
		n := name(fmt.Sprint("topic-", i))
		must(s.Ledgers().Create(r.ctx, n, ledgers(1)))
		all[i] = must(s.Acquire(r.ctx, n))
		all[i].Done()
		return cmp.Or(all[i].PutCursor(r.ctx, "sub", cursorAt(1)), all[i].PutCursor(r.ctx, "sub", cursorAt(1)))
	}))
	watches := func() (n int) {
		_, rest, _ := strings.Cut(must(server.Command("mntr")), "zk_watch_count")
		must(fmt.Sscan(rest, &n))
		return n
	}
	r.check(watches() >= 2*owners, "there are only %d watches", watches())
	for _, o := range all[1:] {
		r.ok(o.Release(r.ctx))
	}
	for deadline := time.Now().Add(30 * time.Second); watches() > 270; time.Sleep(50 * time.Millisecond) {
		r.check(time.Now().Before(deadline), "%d watches are left", watches())
	}
	r.isNotDone(all[0])
	r.ok(all[0].PutCursor(r.ctx, "sub", cursorAt(1)))
}

func TestAcquireRemovesTheSegmentsOfACrash(t *testing.T) {
	t.Parallel()
	large, other := fixture.NewTopic(1).Tiered(3000), fixture.NewTopic(2).Tiered(3000)
	for what, change := range map[string][2]ledgerinfo.Info{
		"into segments": {ledgers(1), large}, "other segments": {large, other}, "out of segments": {large, ledgers(1)},
	} {
		t.Run(what, func(t *testing.T) {
			onBoth(t, tightLimit, func(r *rig) {
				for commits, finished := 0, false; !finished; commits++ {
					n := name(fmt.Sprint("crash-", commits))
					v := must(r.store(native).Ledgers().Create(r.ctx, n, change[0]))
					dying, h := r.hookedStore(native)
					h.crashAfter(commits)
					finished = errOf(dying.Ledgers().Update(r.ctx, n, change[1], v)) == nil
					o := r.acquire(n)
					r.check(o.Ledgers().Equal(change[map[bool]int{true: 1}[finished]]), "the list has %v", o.Ledgers())
					garbage := collect(r.store(native).GC(r.ctx, store.GCOptions{DryRun: true}))
					r.check(len(garbage) == 0, "after %d commits, Acquire has left %+v", commits, garbage)
				}
			})
		})
	}
}

func TestNewPartitionsGetTheSubscriptions(t *testing.T) {
	t.Parallel()
	for _, count := range []int{2, 60} { // one request, and several
		onBoth(t, 3000, func(r *rig) {
			s, first := r.store(store.Options{}), orders.Partition(0, 2)
			must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2}))
			model := withBucket(7, snapshotIn(8, cursorAt(9)))
			model.CursorProperties = model.CursorProperties.With("team", "billing")
			for i := range count {
				must(s.Cursors().Create(r.ctx, first.Cursor(fmt.Sprint("sub ", i)), model))
			}
			adopted := orders.Partition(3, 4)
			must(s.Ledgers().Create(r.ctx, adopted, ledgers(1, 2, 3)))
			must(s.Cursors().Create(r.ctx, adopted.Cursor("sub 0"), cursorAt(3)))

			valueOf(s.GrowStream(r.ctx, orders, 4))
			for _, list := range []store.Name{orders.Partition(2, 4), adopted} {
				cursors := r.acquire(list).Cursors()
				c := cursors["sub 1"]
				r.check(len(cursors) == count && len(slices.Collect(c.Refs())) == 0 && c.CursorProperties.Len() == 1,
					"%v has %d cursors, such as %+v", list, len(cursors), c)
			}
			c, earliest := r.acquire(adopted).Cursors()["sub 1"], ledgerinfo.Position{LedgerID: 1}
			r.ok(c.Ack(ledgers(1, 2, 3), earliest))
			position, _ := c.MarkDelete()
			r.check(position == earliest, "acknowledging the first entry leads to %v", position)
			r.check(r.acquire(adopted).Cursors()["sub 0"].Equal(cursorAt(3)), "a cursor was overwritten")
			valueOf(s.Streams().Modify(r.ctx, orders, setKey("retention.max.messages", "1")))
			r.check(
				must(s.Trim(r.ctx, adopted, store.TrimOptions{})).Ledgers.Len() == 3,
				"unread messages were dropped",
			)
		})
	}
}

func TestEventsNameTheirCall(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	var mu sync.Mutex
	var writes []string
	s := r.store(store.Options{Observer: func(e store.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Call == "" || e.Op != "get" && e.Op != "sync" && e.Op != "list" {
			writes = append(writes, e.Call)
		}
	}})
	must(s.Ledgers().Create(r.ctx, orders, ledgers(1, 2)))
	o := must(s.Acquire(r.ctx, orders))
	r.ok(o.Roll(r.ctx, stream.Usage{LedgerID: 2, Entries: 5}, 3))
	r.ok(o.Update(r.ctx, unchanged))
	r.ok(o.PutCursor(r.ctx, "sub", cursorAt(3)))
	unsubscribe := func(ctx context.Context, _ store.Name, _ []ledgerinfo.Ref) error {
		return o.DeleteCursor(ctx, "sub")
	}
	must(o.Trim(r.ctx, store.TrimOptions{Settings: keepLast, Delete: unsubscribe}))
	valueOf(s.Ledgers().Modify(r.ctx, orders, withProperty))
	r.ok(s.Destroy(r.ctx, orders, keepData))
	want := "Table.Create Store.Acquire Owner.Roll Owner.Update Owner.PutCursor Owner.Trim Owner.DeleteCursor " +
		"Table.Modify Store.Destroy"
	r.check(strings.Join(writes, " ") == want, "the writes were %q", writes)
}
