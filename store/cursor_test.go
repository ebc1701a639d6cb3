package store_test

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/storetest"
	"github.com/ledgermeta/ledgermeta/stream"
)

var ordersSub = orders.Cursor("sub")

func at(ledger, entry int64) ledgerinfo.Position {
	return ledgerinfo.Position{LedgerID: ledger, EntryID: entry}
}

func markedAt(p ledgerinfo.Position) ledgerinfo.Cursor {
	return ledgerinfo.Cursor{MarkDeleteLedgerID: optional.Of(p.LedgerID), MarkDeleteEntryID: optional.Of(p.EntryID)}
}

// sameAcks compares two cursors, but for the time that PutCursor gives them.
func sameAcks(a, b ledgerinfo.Cursor) bool {
	a.LastActive = b.LastActive
	return a.Equal(b)
}

// segmentsOf returns how many segments a record lists.
func (r *rig) segmentsOf(n store.Name) int {
	if m := must(manifest.Parse(r.data(n.Path()))); m != nil {
		return len(m.Segments)
	}
	return 0
}

// largeCursor stores a topic whose cursor has a base, a segment of changes, and changes in its head.
func (r *rig) largeCursor(n store.Name) (*store.Owner, *fixture.Subscription) {
	sub := fixture.NewSubscription(1, 60_000)
	s := r.store(native)
	must(s.Ledgers().Create(r.ctx, n, sub.Info))
	o := must(s.Acquire(r.ctx, n))
	for _, acks := range []int{12_000, 600, 5} {
		sub.Work(acks)
		r.ok(o.PutCursor(r.ctx, "sub", sub.Cursor))
	}
	sub.Cursor = o.Cursors()["sub"]
	r.check(r.segmentsOf(n.Cursor("sub")) >= 3, "it has %d segments", r.segmentsOf(n.Cursor("sub")))
	return o, sub
}

// A cursorLife is a subscription whose owners come and go, and whose writes meet faults.
type cursorLife struct {
	*rig
	faults *storetest.Backend
	s      *store.Store
	rng    *rand.Rand
	owner  *store.Owner
	sub    *fixture.Subscription

	// possible are the last state that was stored, and those since whose outcome was unknown.
	possible []*fixture.Subscription
}

func (l *cursorLife) put() {
	var want error
	switch l.rng.IntN(10) {
	case 0:
		l.faults.FailNextWrite(storetest.Unavailable)
		want = store.ErrUnavailable
	case 1, 2:
		l.faults.FailNextWrite([]storetest.Fault{storetest.UnknownApplied, storetest.UnknownNotApplied}[l.rng.IntN(2)])
		want, l.possible = store.ErrOutcomeUnknown, append(l.possible, l.sub.Copy())
	default:
		l.possible = []*fixture.Subscription{l.sub.Copy()}
	}
	l.fails(l.owner.PutCursor(l.ctx, "sub", l.sub.Cursor), want)
}

func (l *cursorLife) handOver() {
	l.owner = must(l.s.Acquire(l.ctx, orders))
	found := l.owner.Cursors()["sub"]
	i := slices.IndexFunc(l.possible, func(s *fixture.Subscription) bool { return sameAcks(s.Cursor, found) })
	l.check(i >= 0, "the stored cursor is none of the %d that it may be", len(l.possible))
	l.possible = l.possible[i : i+1]
	l.sub.TakeAcknowledgements(l.possible[0], found)
	l.ok(l.sub.Check())
	l.tidy()
}

func (l *cursorLife) step() {
	switch choice := l.rng.IntN(100); {
	case choice < 8:
		l.handOver()
	case choice < 14:
		l.sub.Roll()
		l.ok(l.owner.Update(l.ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return l.sub.Info, nil }))
	case choice < 20:
		settings := stream.Resolve(stream.Config{RetentionMaxMessages: optional.Of[int64](1)}, stream.Config{})
		mark, _ := l.sub.Cursor.MarkDelete()
		opts := store.TrimOptions{Settings: optional.Of(settings), Live: map[string]ledgerinfo.Position{"sub": mark}}
		l.sub.Info = must(l.owner.Trim(l.ctx, opts)).Ledgers
	case choice < 22:
		l.sub.Reset()
		l.sub.Work(l.rng.IntN(9000))
	default:
		l.sub.Work([]int{1, 3, 40, 300}[l.rng.IntN(4)])
		l.put()
	}
}

func TestAStoredCursorMatchesAPlainSet(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			faults := storetest.New(t)
			l := &cursorLife{rig: newRig(t, func() store.Backend { return faults }), faults: faults}
			l.rng, l.sub = rand.New(rand.NewPCG(seed, 1)), fixture.NewSubscription(seed, 30_000)
			l.s = l.store([]store.Options{native, native, native, {}}[seed])
			must(l.s.Ledgers().Create(l.ctx, orders, l.sub.Info))
			l.owner = must(l.s.Acquire(l.ctx, orders))
			l.sub.Work(8000)
			l.ok(l.owner.PutCursor(l.ctx, "sub", l.sub.Cursor))
			l.possible = append(l.possible, l.sub.Copy())
			for range 150 {
				l.step()
			}
			l.handOver()
			l.ok(l.sub.CheckSearches())
			first, _ := l.sub.Info.First()
			l.check(first.ID > 1, "nothing was trimmed")
		})
	}
}

func TestAFailureAtEveryCallOfPutCursorLeavesTheOldOrTheNew(t *testing.T) {
	t.Parallel()
	sub := fixture.NewSubscription(1, 60_000)
	var states []ledgerinfo.Cursor // one node, a base, changes in the head, a segment of them, a new base, one node
	for _, acks := range []int{10, 12_000, 5, 600, 9000} {
		sub.Work(acks)
		states = append(states, sub.Cursor)
	}
	states = append(states, states[0])
	const limit = 16_000 // so that a base is staged
	onBoth(t, limit, func(r *rig) {
		atEveryCall(r, func(f *failing, n store.Name) {
			must(r.store(native).Ledgers().Create(r.ctx, n, sub.Info))
			must(r.store(native).Cursors().Create(r.ctx, n.Cursor("sub"), states[0]))
			stored := 0
			o, err := must(store.New(backend.NewHandle(f), native)).Acquire(r.ctx, n)
			for err == nil && stored+1 < len(states) {
				err = o.PutCursor(r.ctx, "sub", states[stored+1])
				stored += count(err == nil)
			}
			found := must(r.store(native).Acquire(r.ctx, n)).Cursors()["sub"]
			mayBeNext := errors.Is(err, store.ErrOutcomeUnknown) && sameAcks(found, states[stored+1])
			r.check(sameAcks(found, states[stored]) || mayBeNext, "%v: after %v, it is not state %d", n, err, stored)
			r.tidy()
			r.ok(r.store(native).Destroy(r.ctx, n, keepData))
		})
	})
}

func TestPutCursorSendsWhatHasChanged(t *testing.T) {
	t.Parallel()
	const entries, writes = 2_000_000, 400
	r := boltRig(t, stockLimit)
	sent := 0
	s, h := r.hookedStore(native)
	h.beforeCommit = func(ops []backend.Op) error {
		sent += r.driver.Size(ops)
		return nil
	}
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	must(s.Ledgers().Create(r.ctx, orders, info))
	c, rng := markedAt(at(1, -1)), rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		r.ok(c.Ack(info, at(1, rng.Int64N(entries))))
	}
	r.ok(must(s.Acquire(r.ctx, orders)).PutCursor(r.ctx, "sub", c))

	for acks, limit := range map[int]int{1: 2 << 10, 1000: 24 << 10} {
		o := must(s.Acquire(r.ctx, orders)) // a new owner goes on from the stored segments
		c, sent = o.Cursors()["sub"], 0
		for range writes {
			for range acks {
				r.ok(c.Ack(info, at(1, rng.Int64N(entries))))
			}
			r.ok(o.PutCursor(r.ctx, "sub", c))
			r.check(r.segmentsOf(ordersSub) < 150, "the segments pile up")
		}
		r.check(sent/writes <= limit, "a write of %d acknowledgements sends %d bytes", acks, sent/writes)
		r.agrees(o, orders)
	}

	// What the position has passed does not stay stored.
	o := must(s.Acquire(r.ctx, orders))
	before := must(s.Cursors().GetStored(r.ctx, ordersSub)).SegmentSize
	c = o.Cursors()["sub"]
	r.ok(c.AckUpTo(info, at(1, entries*3/4)))
	r.ok(o.PutCursor(r.ctx, "sub", c))
	r.check(must(s.Cursors().GetStored(r.ctx, ordersSub)).SegmentSize < before/2, "the old base has stayed")
	r.tidy()
}

func TestEveryReaderSeesAWholeCursor(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		o, sub := r.largeCursor(orders)
		s := r.store(store.Options{})
		r.check(valueOf(s.Cursors().Get(r.ctx, ordersSub)).Equal(sub.Cursor), "Get differs")

		next, stop := iter.Pull2(s.Cursors().Watch(r.ctx, ordersSub))
		defer stop()
		for _, acks := range []int{3, 600, 9000, 0} {
			state, err, _ := next()
			r.check(err == nil && state.Value.Equal(o.Cursors()["sub"]), "Watch differs: %v", err)
			sub.Work(acks)
			sub.Cursor.Properties = sub.Cursor.Properties.With("CompactedTopicLedger", 777)
			r.ok(o.PutCursor(r.ctx, "sub", sub.Cursor))
		}
		want := o.Cursors()["sub"]

		scanned := collect(s.Scan(r.ctx, "", store.ScanOptions{}))[1]
		r.check(scanned.Items == want.RangeCount() && scanned.SegmentSize > 0, "scan gives %+v", scanned)
		refs := slices.Collect(collect(s.Refs(r.ctx, ""))[1].Refs)
		r.check(len(refs) == 1 && refs[0].LedgerID == 777, "refs gives %+v", refs)
		r.check(len(r.gc()) == 0, "gc takes some of it for garbage")

		backup := boltRig(t, 0)
		written, problems := r.copyTo(backup, store.CopyOptions{})
		r.check(written == 2 && problems == nil && backup.contents() == r.contents(), "the copy differs: %v", problems)

		for _, to := range []store.Options{{}, native} {
			for _, result := range collect(backup.store(to).Recompress(r.ctx, "", store.RecompressOptions{})) {
				r.check(result.Written, "recompress gives %+v", result)
			}
			r.check(valueOf(backup.store(to).Cursors().Get(r.ctx, ordersSub)).Equal(want), "recompress has changed it")
			isPulsars := must(codec.Inspect(backup.data(ordersSub.Path()))).Format == codec.Pulsar
			r.check(isPulsars == (to.Codec == nil), "it has the wrong format")
			backup.tidy()
		}
	})
}

func TestACursorsSegmentsGoWithIt(t *testing.T) {
	t.Parallel()
	for what, remove := range map[string]func(r *rig, o *store.Owner, s *store.Store){
		"DeleteCursor": func(r *rig, o *store.Owner, _ *store.Store) { r.ok(o.DeleteCursor(r.ctx, "sub")) },
		"Table.Delete": func(r *rig, _ *store.Owner, s *store.Store) {
			r.ok(s.Cursors().Delete(r.ctx, ordersSub, versionOf(s.Cursors().Get(r.ctx, ordersSub))))
		},
		"Destroy": func(r *rig, _ *store.Owner, s *store.Store) { r.ok(s.Destroy(r.ctx, orders, keepData)) },
		"Destroy, with a damaged head": func(r *rig, _ *store.Owner, _ *store.Store) {
			r.plant(ordersSub.Path(), []byte("?"))
			r.ok(r.store(store.Options{DestroyDamaged: true}).Destroy(r.ctx, orders, keepData))
		},
		"the deletion of a stream": func(r *rig, o *store.Owner, s *store.Store) {
			r.ok(o.Update(r.ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return ledgerinfo.Info{}, nil }))
			r.ok(s.Streams().Delete(r.ctx, orders, must(s.Streams().Create(r.ctx, orders, stream.Stream{}))))
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			r := boltRig(t, 0)
			o, _ := r.largeCursor(orders)
			remove(r, o, r.store(store.Options{}))
			r.check(len(r.below(segmentsRoot)) == 0, "%v are left", r.below(segmentsRoot))
		})
	}
}

func TestALostSegmentOfACursor(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	o, sub := r.largeCursor(orders)
	s := r.store(native)
	r.uproot(r.below(segmentsRoot)[1])
	r.fails(getErr(s.Cursors().Get(r.ctx, ordersSub)), store.ErrCorrupt, "is missing")
	_, problems := r.copyTo(boltRig(t, 0), store.CopyOptions{})
	r.check(len(problems) == 1, "the copy has the problems %v", problems)

	rescued, lost, err := segment.Store{Driver: r.driver}.RescueCursor(r.ctx, r.data(ordersSub.Path()))
	r.check(err == nil && lost == 1 && rescued.Validate() == nil, "the rescue has lost %d segments: %v", lost, err)
	_, onlyLacks := sub.Cursor.ChangesSince(rescued)
	r.check(onlyLacks && !rescued.Equal(sub.Cursor), "the rescue has acknowledgements that were not made")

	// The owner notices when it next adds a segment, and writes all that it has.
	sub.Work(600)
	r.ok(o.PutCursor(r.ctx, "sub", sub.Cursor))
	r.agrees(o, orders)
	r.tidy()
}

func TestCopyRefusesARecordOfANewerFormat(t *testing.T) {
	t.Parallel()
	r, backup := boltRig(t, 0), boltRig(t, 0)
	must(r.store(native).Ledgers().Create(r.ctx, orders, ledgers(1)))
	r.plant(ordersSub.Path(), envelope.Header{Native: true, Body: 99}.Append(nil, func(b []byte) []byte { return b }))
	_, problems := r.copyTo(backup, store.CopyOptions{})
	r.fails(errors.Join(problems...), store.ErrNewerFormat, "parts")
	r.fails(getErr(backup.store(native).Cursors().Raw(r.ctx, ordersSub)), store.ErrNotFound)
}

func TestACursorThatIsTooLargeKeepsItsEarliestRanges(t *testing.T) {
	t.Parallel()
	sub := fixture.NewSubscription(1, 100_000)
	sub.Work(40_000)
	lowMaxSize := fixture.Codec(codec.Options{Format: codec.Native, MaxSize: 100_000})
	onBoth(t, tightLimit, func(r *rig) {
		must(r.store(store.Options{}).Ledgers().Create(r.ctx, orders, sub.Info))
		for _, form := range []*codec.Codec{lowMaxSize, fixture.Plain, codec.Default()} {
			o := must(r.store(store.Options{CursorCodec: form}).Acquire(r.ctx, orders))
			err := o.PutCursor(r.ctx, "sub", sub.Cursor)
			r.fails(err, store.ErrPartlyStored, "ranges and batches")
			r.check(!errors.Is(err, store.ErrTooLarge), "%v says that nothing was stored", err)
			r.agrees(o, orders)

			stored := o.Cursors()["sub"]
			ranges := slices.Collect(stored.Ranges())
			r.check(stored.MarkDeleteEntryID == sub.Cursor.MarkDeleteEntryID && stored.BatchCount() > 0 &&
				slices.Equal(ranges, slices.Collect(sub.Cursor.Ranges())[:len(ranges)]), "it is not the beginning")
			size := len(r.data(ordersSub.Path()))
			r.check(form == lowMaxSize || size > tightLimit*85/100, "only %d bytes are used", size)
		}

		huge := sub.Cursor
		huge.CursorProperties = huge.CursorProperties.With("note", strings.Repeat("x", tightLimit))
		o := must(r.store(store.Options{Codec: fixture.Plain}).Acquire(r.ctx, orders))
		r.fails(o.PutCursor(r.ctx, "sub", huge), store.ErrTooLarge)
	})
}

func TestPutCursorRefusesImpossiblePositions(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	must(r.store(native).Ledgers().Create(r.ctx, orders, ledgers(1, 2, 5)))
	o := r.acquire(orders)
	before := r.contents()
	for _, p := range []ledgerinfo.Position{at(6, 0), at(6, -1), at(2, 10), at(3, 0)} {
		for _, c := range []ledgerinfo.Cursor{
			markedAt(p),
			cursorAt(1).WithRanges(slices.Values([]ledgerinfo.Range{{Lower: at(1, 5), Upper: p}})),
		} {
			r.fails(o.PutCursor(r.ctx, "sub", c), ledgerinfo.ErrInvalidPosition, p.String())
		}
		opts := store.TrimOptions{
			Settings: optional.Of(stream.Settings{}),
			Live:     map[string]ledgerinfo.Position{"sub": p},
		}
		r.fails(errOf(o.Trim(r.ctx, opts)), ledgerinfo.ErrInvalidPosition, `"sub"`)
	}
	r.check(r.contents() == before, "a refusal has written")

	// A cursor whose ledger has been removed can still be stored.
	r.ok(o.PutCursor(r.ctx, "sub", cursorAt(2)))
	r.ok(o.Update(r.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) { return info.Remove(2), nil }))
	r.ok(o.PutCursor(r.ctx, "sub", cursorAt(2)))

	// But not one that the list has come to end before.
	r.ok(o.Update(r.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) { return info.Remove(5), nil }))
	r.fails(o.PutCursor(r.ctx, "sub", cursorAt(2)), ledgerinfo.ErrInvalidPosition)
}

// A snapshot's stored position is not its live one, so it proves nothing.
func TestAcquireLeavesASnapshotCursorBeyondTheEnd(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	snapshot := cursorAt(99)
	snapshot.CursorsLedgerID = optional.Of[int64](50)
	must(r.trimmable(orders).Cursors().Create(r.ctx, orders.Cursor("other"), snapshot))
	r.check(r.acquire(orders).Cursors()["other"].Equal(snapshot), "it has been moved")
}

func TestAStoredPositionThatIsImpossibleFreesNoLedger(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	s := r.trimmable(orders)
	o := r.acquire(orders)
	for _, p := range []ledgerinfo.Position{at(4, 10), at(7, 3)} {
		r.plant(ordersSub.Path(), must(ledgerinfo.EncodeCursor(nil, markedAt(p), nil)))
		dry := store.TrimOptions{DryRun: true}
		for _, plan := range []stream.Plan{must(s.Trim(r.ctx, orders, dry)).Plan, must(o.Trim(r.ctx, dry)).Plan} {
			r.check(len(plan.Drop) == 0 && plan.HeldBy == "sub", "at %v the plan is %+v", p, plan)
		}
	}

	// Nor does it once the list has reached it, since Acquire moves it back.
	rangeBeyond := cursorAt(2).WithRanges(slices.Values([]ledgerinfo.Range{{Lower: at(7, 0), Upper: at(7, 3)}}))
	must(s.Cursors().Create(r.ctx, orders.Cursor("other"), rangeBeyond))
	o = r.acquire(orders)
	r.agrees(o, orders)
	r.check(o.Cursors()["other"].Equal(cursorAt(2)), "the other cursor is %+v", o.Cursors()["other"])
	for range 3 {
		r.ok(o.Update(r.ctx, roll))
	}
	r.check(!o.Cursors()["sub"].IsAcked(at(6, 0)), "an entry was acknowledged before it was written")
	r.check(len(must(o.Trim(r.ctx, store.TrimOptions{})).Plan.Drop) == 0, "it has freed ledgers")
}

func TestALedgerThatIsConsumedToItsEndIsTrimmed(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	empty := ledgerinfo.Ledger{ID: 3, Entries: optional.Of[int64](0), Timestamp: optional.Of[int64](3)}
	uncounted := ledgerinfo.Ledger{ID: 4, Timestamp: optional.Of[int64](4)}
	must(r.store(native).Ledgers().Create(r.ctx, orders, ledgers(1, 2, 5).Put(empty, uncounted)))
	o := r.acquire(orders)
	opts := store.TrimOptions{DryRun: true, Settings: optional.Of(stream.Settings{RetentionMaxAge: time.Hour})}
	for p, want := range map[ledgerinfo.Position]int{at(1, 8): 0, at(1, 9): 1, at(2, 8): 1, at(2, 9): 3, at(4, 9): 3} {
		r.ok(o.PutCursor(r.ctx, "sub", markedAt(p)))
		got := len(must(o.Trim(r.ctx, opts)).Plan.Drop)
		r.check(got == want, "at %v, %d ledgers would go, want %d", p, got, want)
	}

	// A ledger that has bytes is not empty, whatever its count says.
	empty.Size = optional.Of[int64](100)
	r.ok(o.Update(r.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) { return info.Put(empty), nil }))
	r.ok(o.PutCursor(r.ctx, "sub", markedAt(at(2, 9))))
	r.check(len(must(o.Trim(r.ctx, opts)).Plan.Drop) == 2, "a ledger with bytes would go")
}

func TestPutCursorStoresTidyBatchesAndThePresentTime(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	s := r.trimmable(orders)
	o := r.acquire(orders)
	twice := []ledgerinfo.Batch{
		{Position: at(2, 3), DeleteSet: []int64{6}},
		{Position: at(2, 3), DeleteSet: []int64{3}},
	}
	c := cursorAt(1).WithBatches(slices.Values(twice))
	c.LastActive = optional.Of[int64](1)
	start := time.Now().UnixMilli()
	for _, idleSince := range []optional.Value[int64]{{}, optional.Of[int64](1)} {
		c.IdleSince = idleSince
		r.ok(o.PutCursor(r.ctx, "sub", c))
		got := valueOf(s.Cursors().Get(r.ctx, ordersSub))
		batches := slices.Collect(got.Batches())
		r.check(len(batches) == 1 && batches[0].DeleteSet[0] == 2, "the batches are %+v", batches)
		r.check(got.LastActive.Or(0) >= start && got.IdleSince.Or(start) >= start, "it is not active: %+v", got)
		r.check(got.IdleSince.IsSet() == idleSince.IsSet(), "IdleSince is %v", got.IdleSince)
	}
}
