package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// roll is a change for Owner.Update that adds a ledger.
func roll(info ledgerinfo.Info) (ledgerinfo.Info, error) {
	last, _ := info.Last()
	next, _ := ledgers(last.ID + 1).First()
	return info.Put(next), nil
}

func unchanged(info ledgerinfo.Info) (ledgerinfo.Info, error) { return info, nil }

// ownerWrites are an Owner's ways to write a topic that trimmable has made.
var ownerWrites = map[string]func(context.Context, *store.Owner) error{
	"update":         func(ctx context.Context, o *store.Owner) error { return o.Update(ctx, roll) },
	"replace cursor": func(ctx context.Context, o *store.Owner) error { return o.PutCursor(ctx, "sub", cursorAt(4)) },
	"create cursor":  func(ctx context.Context, o *store.Owner) error { return o.PutCursor(ctx, "new", cursorAt(4)) },
	"delete cursor":  func(ctx context.Context, o *store.Owner) error { return o.DeleteCursor(ctx, "sub") },
	"trim": func(ctx context.Context, o *store.Owner) error {
		return errOf(o.Trim(ctx, store.TrimOptions{}))
	},
}

func (r *rig) acquire(n store.Name) *store.Owner {
	r.Helper()
	o, err := r.store(store.Options{}).Acquire(r.ctx, n)
	r.ok(err)
	return o
}

// agrees checks that an Owner shows its topic as it is stored.
func (r *rig) agrees(o *store.Owner, n store.Name) {
	r.Helper()
	r.holds(n, o.Ledgers())
	s, cursors := r.store(store.Options{}), o.Cursors()
	names := must(s.CursorsOf(r.ctx, n))
	r.check(len(names) == len(cursors), "%d cursors are stored, and the owner has %d", len(names), len(cursors))
	for _, cursor := range names {
		subscription, _ := cursor.Subscription()
		stored := valueOf(s.Cursors().Get(r.ctx, cursor))
		r.check(stored.Equal(cursors[subscription]), "%v is %+v, and the owner has %+v",
			cursor, stored, cursors[subscription])
	}
}

// staysFenced checks that every write of o fails, and stores nothing.
func (r *rig) staysFenced(o *store.Owner) {
	r.Helper()
	before := r.contents()
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	for _, write := range ownerWrites {
		r.fails(write(r.ctx, o), store.ErrFenced)
		r.fails(write(r.ctx, o), store.ErrConflict)
		r.fails(write(ended, o), store.ErrFenced)
	}
	r.check(r.contents() == before, "a fenced owner has written")
}

func TestAcquireReadsTheTopicAndChangesNoByte(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		text := fixture.Read(r.T, "records/local-3.txt")
		r.plant(orders.Path(), text)
		before := versionOf(s.Ledgers().Get(r.ctx, orders))

		o := r.acquire(orders)
		r.agrees(o, orders)
		r.check(slices.Equal(r.data(orders.Path()), text), "the record has changed its form")
		r.fails(errOf(s.Ledgers().Update(r.ctx, orders, ledgers(1), before)), store.ErrConflict)
		settings, ok := o.Settings()
		r.check(ok && settings.RetentionMaxMessages == 20, "the settings are %+v, %t", settings, ok)

		for what, write := range ownerWrites {
			r.check(write(r.ctx, o) == nil, "%s failed", what)
			r.agrees(o, orders)
			r.ok(o.PutCursor(r.ctx, "sub", cursorAt(5)))
		}
	})
}

func TestAcquireOfOtherKindsOfList(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		s := r.store(native)
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2, Config: keepTwo}))
		_, hasStream := r.acquire(orders.Partition(1, 2)).Settings()
		r.check(hasStream, "a partition has no settings")

		large := name("persistent://acme/cluster/eu/large") // no stream can have such a name
		must(s.Ledgers().Create(r.ctx, large, fixture.NewTopic(1).Tiered(3000)))
		old, o := must(s.Acquire(r.ctx, large)), must(s.Acquire(r.ctx, large))
		_, hasStream = o.Settings()
		r.check(!hasStream, "a list without a stream has settings")
		r.ok(o.Update(r.ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) {
			return fixture.NewTopic(2).Tiered(3000), nil
		}))
		r.fails(old.Update(r.ctx, roll), store.ErrFenced)
		r.agrees(o, large)
		r.tidy()
	})
}

func TestAcquireRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		r.fails(errOf(s.Acquire(r.ctx, name("missing"))), store.ErrNotFound)
		r.fails(errOf(s.Acquire(r.ctx, orders.Cursor("sub"))), store.ErrInvalidName)

		for _, path := range []string{orders.Cursor("sub").Path(), "/ledgermeta/streams/acme/eu/orders"} {
			sound := r.data(path)
			r.plant(path, []byte("\xffjunk"))
			r.fails(errOf(s.Acquire(r.ctx, orders)), store.ErrCorrupt, "orders")
			r.plant(path, sound)
		}
		r.plant(orders.Path(), []byte("\xffjunk"))
		damaged := versionOf(s.Ledgers().Raw(r.ctx, orders))
		r.fails(errOf(s.Acquire(r.ctx, orders)), store.ErrCorrupt)
		r.check(versionOf(s.Ledgers().Raw(r.ctx, orders)) == damaged, "a damaged list was rewritten")
	})
}

func TestEachWriteOfAnEarlierOwnerIsFenced(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		rivals := map[string]func(store.Name){
			"acquires": func(n store.Name) { r.acquire(n) },
			"acquires and writes cursors": func(n store.Name) {
				o := r.acquire(n)
				r.ok(errors.Join(o.PutCursor(r.ctx, "sub", cursorAt(3)), o.PutCursor(r.ctx, "new", cursorAt(3))))
			},
			"deletes the list and makes it again": func(n store.Name) {
				s := r.store(store.Options{})
				r.ok(s.Destroy(r.ctx, n, keepData))
				must(s.Ledgers().Create(r.ctx, n, ledgers(1, 2, 3, 4, 5)))
				r.acquire(n) // which brings it to the same count of changes
			},
		}
		topics := 0
		for rivalDoes, rival := range rivals {
			for what, write := range ownerWrites {
				topics++
				n := name(fmt.Sprint("t", topics))
				r.trimmable(n)
				s, h := r.hookedStore(store.Options{})
				old := must(s.Acquire(r.ctx, n))
				var after string
				h.onCommit(0, func() { // the write has been decided on, and is on its way
					rival(n)
					after = r.contents()
				})
				err := write(r.ctx, old)
				r.check(errors.Is(err, store.ErrFenced) && r.contents() == after,
					"%s, as a rival %s: %v", what, rivalDoes, err)
				r.staysFenced(old)
			}
		}
	})
}

func TestTrimWithNothingToDropNoticesARival(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		old := r.acquire(orders)
		must(old.Trim(r.ctx, store.TrimOptions{}))
		r.acquire(orders)
		r.fails(errOf(old.Trim(r.ctx, store.TrimOptions{})), store.ErrFenced)
	})
}

func TestOfRacingAcquiresOneStaysUnfenced(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		owners := make([]*store.Owner, 16)
		r.ok(parallel.Do(len(owners), len(owners), func(i int) (err error) {
			owners[i], err = s.Acquire(r.ctx, orders)
			return err
		}))
		unfenced := 0
		for _, o := range owners {
			if err := o.PutCursor(r.ctx, "sub", cursorAt(4)); err == nil {
				unfenced++
			} else {
				r.fails(err, store.ErrFenced)
			}
		}
		r.check(unfenced == 1, "%d owners can write", unfenced)
	})
}

func TestHandoverFromABusyOwner(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		old := r.acquire(orders)
		var writers, started sync.WaitGroup
		keepWriting := func(write func(n int64) error) {
			started.Add(1)
			writers.Go(func() {
				err := write(0)
				started.Done()
				for n := int64(1); err == nil; n++ {
					err = write(n)
				}
				if !errors.Is(err, store.ErrFenced) {
					r.Error(err)
				}
			})
		}
		keepWriting(func(int64) error { return old.Update(r.ctx, roll) })
		for i := range 20 {
			keepWriting(func(n int64) error { return old.PutCursor(r.ctx, fmt.Sprint("s", i), cursorAt(n)) })
		}
		started.Wait()
		next := r.acquire(orders)
		writers.Wait()
		r.agrees(next, orders)
		r.agrees(old, orders) // so no write was reported as fenced that had landed
	})
}

func TestOwnRolloversNeverFailCursorWrites(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		o := r.acquire(orders)
		var done atomic.Bool
		var roller sync.WaitGroup
		roller.Go(func() {
			for !done.Load() {
				if err := errors.Join(o.Update(r.ctx, roll), errOf(o.Trim(r.ctx, store.TrimOptions{}))); err != nil {
					r.Error(err)
					return
				}
			}
		})
		err := parallel.Do(600, 30, func(i int) error {
			open, _ := o.Ledgers().Last()
			return o.PutCursor(r.ctx, fmt.Sprint("s", i%10), cursorAt(open.ID))
		})
		done.Store(true)
		roller.Wait()
		r.ok(err)
		r.agrees(o, orders)
	})
}

func TestRolloverDoesNotWaitForACursorWriteThatIsQueued(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		var events []store.Event
		s, h := r.hookedStore(store.Options{Observer: func(e store.Event) { events = append(events, e) }})
		o := must(s.Acquire(r.ctx, orders))
		events = nil
		h.onCommit(0, func() { r.ok(o.Update(r.ctx, roll)) })
		r.ok(o.PutCursor(r.ctx, "sub", cursorAt(4)))
		r.agrees(o, orders)
		r.check(len(events) == 2 && events[1].Kind == store.KindCursor && events[1].Err == nil, "events: %+v", events)
	})
}

func TestOwnerReplacesACursorThatOthersHaveChanged(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		o, path := r.acquire(orders), orders.Cursor("sub").Path()
		for _, meddle := range []func(){
			func() { r.plant(path, must(ledgerinfo.EncodeCursor(nil, cursorAt(1), nil))) },
			func() { r.plant(path, []byte("\xffjunk")) },
			func() { r.uproot(path) },
		} {
			meddle()
			r.ok(o.PutCursor(r.ctx, "sub", cursorAt(4)))
			r.agrees(o, orders)
		}
		r.plant(orders.Cursor("foreign").Path(), r.data(path))
		r.ok(o.DeleteCursor(r.ctx, "foreign"))
		r.fails(o.DeleteCursor(r.ctx, "foreign"), store.ErrNotFound)
		r.agrees(o, orders)
	})
}

func TestOwnerMovesACursorThatWasNamedByHand(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		r.plant(orders.Path()+"/by hand", must(ledgerinfo.EncodeCursor(nil, cursorAt(1), nil)))
		r.plant(orders.Cursor("by hand").Path(), r.data(orders.Path()+"/by hand"))
		o := r.acquire(orders)
		r.ok(o.DeleteCursor(r.ctx, "by hand")) // which uncovers the other node of that name
		r.ok(o.PutCursor(r.ctx, "by hand", cursorAt(5)))
		r.agrees(o, orders)
		r.check(len(must(o.Trim(r.ctx, store.TrimOptions{})).Plan.Drop) == 3, "it still holds ledgers back")
	})
}

func TestOwnerRefusalsChangeNothing(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		o := r.acquire(orders)
		before := r.contents()
		inverted := cursorAt(1).WithRanges(slices.Values([]ledgerinfo.Range{{Lower: ledgerinfo.Position{LedgerID: 3}}}))
		r.fails(o.PutCursor(r.ctx, "sub", inverted), ledgerinfo.ErrInvalidCursor, "does not end after it begins")
		r.fails(o.PutCursor(r.ctx, "..", cursorAt(1)), store.ErrInvalidName)
		mine := errors.New("the caller's own")
		r.fails(o.Update(r.ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return ledgers(9), mine }), mine)
		r.check(r.contents() == before, "a refusal has written")
		r.agrees(o, orders)
	})
}

func TestOwnerTrimIsOneCommitWhateverTheCursors(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		o := must(s.Acquire(r.ctx, orders))
		const cursors = 2000
		r.ok(parallel.Do(cursors, 256, func(i int) error { return o.PutCursor(r.ctx, fmt.Sprint(i), cursorAt(5)) }))
		r.fails(errOf(s.Trim(r.ctx, orders, store.TrimOptions{})), store.ErrTooLarge, "too many cursors (2001)")

		var commits [][]backend.Op
		h.beforeCommit = func(ops []backend.Op) error {
			commits = append(commits, ops)
			return nil
		}
		got := must(o.Trim(r.ctx, store.TrimOptions{}))
		r.check(len(got.Plan.Drop) == 3 && got.Version == r.holds(orders, ledgers(4, 5)), "trimmed %+v", got)
		r.check(len(commits) == 1 && len(commits[0]) == 3, "its commits were %v", commits)
	})
}

func TestOwnerTrimOptions(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		must(s.Ledgers().Create(r.ctx, orders, ledgers(1, 2, 3, 4, 5)))
		o := r.acquire(orders)
		r.ok(o.PutCursor(r.ctx, "sub", cursorAt(3)))
		r.fails(errOf(o.Trim(r.ctx, store.TrimOptions{})), store.ErrNoStream)

		drops := func(want int, live map[string]ledgerinfo.Position) {
			r.Helper()
			settings := optional.Of(stream.Resolve(keepTwo, stream.Config{}))
			got := must(o.Trim(r.ctx, store.TrimOptions{Settings: settings, Live: live, DryRun: true}))
			r.check(len(got.Plan.Drop) == want, "it would drop %d ledgers, want %d", len(got.Plan.Drop), want)
			r.holds(orders, ledgers(1, 2, 3, 4, 5))
		}
		drops(2, nil)
		drops(2, map[string]ledgerinfo.Position{"sub": {LedgerID: 5}}) // a live position frees nothing
		drops(1, map[string]ledgerinfo.Position{"sub": {LedgerID: 2}})
		drops(0, map[string]ledgerinfo.Position{"a reader": {LedgerID: 1}})

		keepFour := keepTwo
		keepFour.RetentionMaxMessages = optional.Of[int64](40)
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Config: keepFour}))
		drops(1, nil)
	})
}

func TestOwnerTrimRespectsWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		direct := r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		o := must(s.Acquire(r.ctx, orders))

		var trimmed store.Trimmed
		h.onCommit(0, func() { trimmed = must(o.Trim(r.ctx, store.TrimOptions{})) })
		r.ok(o.PutCursor(r.ctx, "new", cursorAt(2)))
		r.check(len(trimmed.Plan.Drop) == 1 && trimmed.Plan.HeldBy == "new", "beside a new cursor: %+v", trimmed)

		r.ok(o.DeleteCursor(r.ctx, "new"))
		h.onCommit(0, func() {
			valueOf(direct.Streams().Modify(r.ctx, orders, setKey("retention.max.messages", "30")))
		})
		must(o.Trim(r.ctx, store.TrimOptions{}))
		r.holds(orders, ledgers(3, 4, 5))
		settings, _ := o.Settings()
		r.check(settings.RetentionMaxMessages == 30, "the settings are %+v", settings)
	})
}

func TestOwnerTrimRespectsASeekThatWaitsBehindAnotherWrite(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		o := must(s.Acquire(r.ctx, orders))
		wouldDrop := func() int { return len(must(o.Trim(r.ctx, store.TrimOptions{DryRun: true})).Plan.Drop) }
		r.check(wouldDrop() > 0, "there is nothing to hold back")

		waiting, giveUp := context.WithCancel(r.ctx)
		seek := make(chan error)
		h.onCommit(0, func() {
			go func() { seek <- o.PutCursor(waiting, "sub", cursorAt(1)) }()
			for deadline := time.Now().Add(10 * time.Second); wouldDrop() > 0; time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					r.Errorf("a trim ignores the seek")
					break
				}
			}
			giveUp()
			r.fails(<-seek, store.ErrUnavailable)
		})
		r.ok(o.PutCursor(r.ctx, "sub", cursorAt(5)))
		r.check(wouldDrop() > 0, "a seek that was given up still holds ledgers back")
	})
}

func TestOwnerTrimRespectsASeekThatBecomesUnresolvedDuringIt(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		o := must(s.Acquire(r.ctx, orders))
		sent, lost, seek := make(chan struct{}), make(chan struct{}), make(chan error)
		h.beforeCommit = func([]backend.Op) error {
			close(sent)
			<-lost
			return backend.Unknown(errors.New("no reply"))
		}
		go func() { seek <- o.PutCursor(r.ctx, "sub", cursorAt(1)) }()
		<-sent
		h.beforeStat = func(path string) {
			if path == orders.Path() { // the trim holds the lock, and checks the list
				close(lost)
				r.fails(<-seek, store.ErrOutcomeUnknown)
			}
		}
		got := must(o.Trim(r.ctx, store.TrimOptions{DryRun: true}))
		r.check(len(got.Plan.Drop) == 0, "it would drop %d ledgers", len(got.Plan.Drop))
	})
}

func TestOwnerRepairsADamagedSegmentFromACopyOfItsList(t *testing.T) {
	t.Parallel()
	onBoth(t, stockLimit, func(r *rig) {
		s := r.store(native)
		must(s.Ledgers().Create(r.ctx, orders, fixture.NewTopic(1).Tiered(20*512-1)))
		o := must(s.Acquire(r.ctx, orders))
		paths := r.below(segmentsRoot)
		r.plant(paths[len(paths)-1], []byte("rot"))
		r.fails(getErr(s.Ledgers().Get(r.ctx, orders)), store.ErrCorrupt)

		r.ok(o.Update(r.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) {
			return ledgerinfo.Decode(must(ledgerinfo.Encode(nil, info, nil)), nil)
		}))
		r.agrees(o, orders)
	})
}

func TestLivePositionDoesNotHideASeekDuringTheTrim(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		o := must(s.Acquire(r.ctx, orders))
		h.beforeGet = func(string) { r.ok(o.PutCursor(r.ctx, "sub", cursorAt(2))) } // as it reads the stream
		got := must(o.Trim(r.ctx, store.TrimOptions{Live: map[string]ledgerinfo.Position{"sub": {LedgerID: 5}}}))
		r.check(len(got.Plan.Drop) == 1, "it hands back %d ledgers", len(got.Plan.Drop))
	})
}
