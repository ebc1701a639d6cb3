package store_test

import (
	"errors"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
)

func TestAFewLargeBatchesAreSegmentedToo(t *testing.T) {
	t.Parallel()
	r, rng := boltRig(t, 100_000), rand.New(rand.NewPCG(1, 1))
	batches := make([]ledgerinfo.Batch, 1000)
	for i := range batches {
		batches[i].Position = at(1, int64(i+1))
		for range 30 {
			batches[i].DeleteSet = append(batches[i].DeleteSet, rng.Int64())
		}
	}
	c, s := cursorAt(1).WithBatches(slices.Values(batches)), r.store(native)
	must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
	r.ok(errOf(s.Cursors().Create(r.ctx, orders.Cursor("other"), c)))
	o := must(s.Acquire(r.ctx, orders))
	r.ok(o.PutCursor(r.ctx, "sub", c))
	r.agrees(o, orders)
}

func TestACopiedHeadGetsSegmentsOfItsOwn(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	_, sub := r.largeCursor(orders)
	r.plant(orders.Cursor("twin").Path(), r.data(ordersSub.Path()))
	o := must(r.store(native).Acquire(r.ctx, orders))
	r.ok(o.PutCursor(r.ctx, "twin", sub.Cursor))
	r.ok(o.DeleteCursor(r.ctx, "sub"))
	r.agrees(o, orders)
}

func TestAnOwnerRemovesTheSegmentsOfAWriteThatWasNotApplied(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 16_000) // so that a base is staged
	_, sub := r.largeCursor(orders)
	s, h := r.hookedStore(native)
	o := must(s.Acquire(r.ctx, orders))
	for _, subscription := range []string{"sub", "new"} {
		h.beforeCommit = func(ops []backend.Op) error {
			path := orders.Cursor(subscription).Path()
			writesHead := func(op backend.Op) bool { return op.Path == path && op.Data != nil }
			if slices.ContainsFunc(ops, writesHead) {
				return store.ErrOutcomeUnknown
			}
			return nil
		}
		sub.Work(9000)
		r.fails(o.PutCursor(r.ctx, subscription, sub.Cursor), store.ErrOutcomeUnknown)
		r.ok(o.PutCursor(r.ctx, "other", markedAt(at(-1, -1))))
		r.tidy()
	}
}

func TestAHeadMustDeclareWhatItsSegmentsHold(t *testing.T) {
	t.Parallel()
	for what, spoil := range map[string]func(*manifest.Manifest){
		"more":   func(m *manifest.Manifest) { m.Header.Size++ },
		"less":   func(m *manifest.Manifest) { m.Header.Size-- },
		"little": func(m *manifest.Manifest) { m.Header.Size = 100 },
		"repeated segments": func(m *manifest.Manifest) {
			m.Segments = slices.Repeat(m.Segments, 3)
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			r := boltRig(t, 0)
			r.largeCursor(orders)
			cursors := r.store(native).Cursors()
			next, stop := iter.Pull2(cursors.Watch(r.ctx, ordersSub)) // it keeps the segments that it has read
			defer stop()
			_, err, _ := next()
			r.ok(err)
			m := must(manifest.Parse(r.data(ordersSub.Path())))
			spoil(m)
			r.plant(ordersSub.Path(), m.Record())
			r.fails(getErr(cursors.Get(r.ctx, ordersSub)), store.ErrCorrupt)
			_, err, _ = next()
			r.fails(err, store.ErrCorrupt)
		})
	}
}

func TestACursorsSegmentIsHeldToItsSum(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	r.largeCursor(orders)
	segments := r.below(segmentsRoot)[1:]
	first, second := r.data(segments[0]), r.data(segments[1])
	r.plant(segments[0], second)
	r.plant(segments[1], first)
	r.fails(getErr(r.store(native).Cursors().Get(r.ctx, ordersSub)), store.ErrCorrupt, "not the segment")
}

func TestACursorsSegmentsDoNotPileUp(t *testing.T) {
	t.Parallel()
	// The cursor is so large that its changes never become a twelfth of it.
	const ranges, apart = 600_000, 1 << 40
	c := cursorAt(1).WithRanges(func(yield func(ledgerinfo.Range) bool) {
		for i := range int64(ranges) {
			if !yield(ledgerinfo.Range{Lower: at(1, i*apart+1), Upper: at(1, i*apart+2)}) {
				return
			}
		}
	})
	r, rng := boltRig(t, 0), rand.New(rand.NewPCG(1, 1))
	must(r.store(native).Ledgers().Create(r.ctx, orders, ledgers(1)))
	o := must(r.store(native).Acquire(r.ctx, orders))
	r.ok(o.PutCursor(r.ctx, "sub", c))
	base, most := r.segmentsOf(ordersSub), 0
	for range 135 {
		for range 200 {
			r.ok(c.Ack(o.Ledgers(), at(1, rng.Int64N(ranges*apart))))
		}
		r.ok(o.PutCursor(r.ctx, "sub", c))
		most = max(most, r.segmentsOf(ordersSub))
	}
	r.check(most == base+128, "a base of %d segments came to have %d more", base, most-base)
}

// FuzzCursorHead gives each head a valid checksum, and any choice of a real cursor's segments.
func FuzzCursorHead(f *testing.F) {
	path := filepath.Join(f.TempDir(), "store.db")
	must(0, os.WriteFile(path, fixture.Read(f, "frozen/segmented-cursor.db"), 0o600))
	file := must(bolt.Open(path, bolt.Options{}))
	defer file.Close()
	segments := segment.Store{Driver: backend.DriverOf(file)}
	stored := must(segments.Driver.Get(f.Context(), ordersSub.Path()))
	sound := must(manifest.Parse(stored.Data))
	f.Add([]byte{0, 1, 2, 3}, sound.Rest, uint32(sound.Header.Size))
	f.Add([]byte{3, 3, 0}, sound.Rest, uint32(sound.Header.Size))

	f.Fuzz(func(t *testing.T, chosen, rest []byte, size uint32) {
		m := manifest.Manifest{Header: sound.Header, Dir: sound.Dir, Rest: rest}
		m.Header.Size = int(size % (1 << 20))
		for _, i := range chosen {
			m.Segments = append(m.Segments, sound.Segments[int(i)%len(sound.Segments)])
		}
		head := stored
		head.Data = m.Record()
		c, err := segments.NewReader().ReadCursor(t.Context(), ordersSub.Path(), head)
		switch {
		case err == nil && len(must(ledgerinfo.EncodeCursor(nil, c.Value, fixture.Plain))) != m.Header.Size:
			t.Error("the cursor does not have the declared size")
		case err != nil && !isOneOf(err, store.ErrCorrupt, store.ErrTooLarge, store.ErrNewerFormat):
			t.Errorf("untyped error: %v", err)
		}
	})
}

func isOneOf(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
