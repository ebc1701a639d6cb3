package ledgerinfo_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// These tests are of lists and records that acknowledgements alone do not lead to.

func TestALedgerWithoutACountIsNotPassedOnceItShowsEntries(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(1, 5), ledgerinfo.Ledger{ID: 2}, ledgerinfo.Ledger{ID: 3})
	for what, show := range map[string]func(*ledgerinfo.Cursor) error{
		"a range": func(c *ledgerinfo.Cursor) error { return c.Ack(info, at(2, 7)) },
		"a batch": func(c *ledgerinfo.Cursor) error { return c.AckIndex(info, at(2, 7), 0, 2) },
	} {
		// From 1:3 the position reaches the ledger, and from 1:0 a range does.
		for _, c := range []ledgerinfo.Cursor{markedAt(at(1, 3)), markedAt(at(1, 0))} {
			check(show(&c))
			check(c.Ack(info, at(1, 4)))
			check(c.Ack(info, at(3, 0)))
			if c.IsAcked(at(2, 0)) {
				t.Errorf("despite %s, 2:0 is acknowledged in %s", what, must(c.MarshalJSON()))
			}
		}
	}
}

func TestARangeThatSpansARemovedLedgerTakesItsBatches(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(1, 5), closedLedger(2, 500), ledgerinfo.Ledger{ID: 3})
	for _, ends := range [][]ledgerinfo.Position{{at(1, 4), at(3, 0)}, {at(3, 0), at(1, 4)}} {
		c := markedAt(at(1, 0))
		for _, p := range slices.Collect(c.Unacked(info, at(3, 1))) {
			check(c.AckIndex(info, p, 0, 2))
		}
		for _, p := range ends {
			check(c.Ack(info.Remove(2), p))
		}
		if c.RangeCount() != 1 || c.BatchCount() != 4 {
			t.Errorf("there are %d ranges and %d batches", c.RangeCount(), c.BatchCount())
		}
	}
}

func TestBacklogFollowsATerminationThatClosesTheLastLedger(t *testing.T) {
	open := ledgerinfo.Info{}.Put(closedLedger(1, 4))
	c := markedAt(at(1, -1), span(at(1, 0), at(1, 1)), span(at(1, 8), at(1, 9)))
	for _, info := range []ledgerinfo.Info{open, open.WithTerminated(optional.Of(at(2, -1)))} {
		want := len(slices.Collect(c.Unacked(info, at(1, 9))))
		if got := c.Backlog(info, at(1, 9)); got != int64(want) {
			t.Errorf("the backlog is %d, want %d", got, want)
		}
	}
}

// unusualRange returns a range from 1:2 to 1:3, with the unknown field 9.
func unusualRange() ledgerinfo.Range {
	const record = "\x08\x01\x22\x0e\x0a\x04\x08\x01\x10\x02\x12\x04\x08\x01\x10\x03\x48\x07"
	return slices.Collect(must(ledgerinfo.DecodeCursor([]byte(record), nil)).Ranges())[0]
}

func TestARangeKeepsItsUnknownFieldsAsItGrows(t *testing.T) {
	unusual := unusualRange()
	var ranges []ledgerinfo.Range
	for i := range int64(300) { // some of them end a leaf
		unusual.Lower.EntryID, unusual.Upper.EntryID = 4*i+1, 4*i+2
		ranges = append(ranges, unusual)
	}
	c, info := markedAt(at(1, -1), ranges...), ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	for i := range ranges {
		ranges[i].Upper.EntryID++
		check(c.Ack(info, ranges[i].Upper))
	}
	if !c.Equal(markedAt(at(1, -1), ranges...)) {
		t.Error("the ranges have lost fields")
	}
	encodeChecked(t, c, fixture.Native)
}

func TestACursorHasChangesAgainOnceItsDisorderIsPassed(t *testing.T) {
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	c := markedAt(at(1, 0), span(at(1, 2), at(1, 5)), span(at(1, 4), at(1, 6)), span(at(1, 20), at(1, 21)))
	check(c.AckUpTo(info, at(1, 10)))
	if _, ok := c.ChangesSince(c); !ok {
		t.Error("it is valid, and still taken to be out of order")
	}
}

func TestFurthestOfRangesAndBatchesInAnyOrder(t *testing.T) {
	batches := []ledgerinfo.Batch{
		{Position: at(9, 1), DeleteSet: []int64{1}},
		{Position: at(2, 1), DeleteSet: []int64{1}},
	}
	for _, c := range []ledgerinfo.Cursor{
		markedAt(at(1, 0), span(at(9, 0), at(9, 1)), span(at(2, 0), at(2, 1))),
		markedAt(at(1, 0)).WithBatches(slices.Values(batches)),
	} {
		if got, _ := c.Furthest(); got != at(9, 1) {
			t.Errorf("got %v in %s", got, must(c.MarshalJSON()))
		}
	}
}

func TestAnAcknowledgementCanBeRepeatedUnlessItIsBeyondTheEnd(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(1, 5), ledgerinfo.Ledger{ID: 3})
	c := markedAt(at(9, 0))
	if err := c.Ack(info, at(2, 0)); err != nil {
		t.Errorf("in a ledger that has been removed: %v", err)
	}
	if err := c.Ack(info, at(8, 0)); !errors.Is(err, ledgerinfo.ErrInvalidPosition) {
		t.Errorf("beyond the end: %v", err)
	}
}

func TestACursorMayStandBeforeALedgerAfterATermination(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(1, 5)).WithTerminated(optional.Of(at(1, 4)))
	if err := info.CheckPosition(at(2, -1)); err != nil {
		t.Error(err)
	}
}

func TestBacklogOfRangesThatThePositionHasOvertaken(t *testing.T) {
	c := markedAt(at(1, 5), span(at(1, 0), at(1, 1)), span(at(1, 3), at(1, 4)), span(at(1, 7), at(1, 8)))
	if got := c.Backlog(ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1}), at(1, 9)); got != 3 {
		t.Errorf("the backlog is %d, want 3", got)
	}
}

func TestIsIndexAckedReadsEveryBatchOfAnEntry(t *testing.T) {
	c := markedAt(at(1, 0)).WithBatches(slices.Values([]ledgerinfo.Batch{
		{Position: at(1, 5), DeleteSet: []int64{0b110}},
		{Position: at(1, 5), DeleteSet: []int64{0b101}},
	}))
	for index, want := range []bool{true, true, false} {
		if c.IsIndexAcked(at(1, 5), index) != want {
			t.Errorf("message %d is not %v", index, want)
		}
	}
}

func TestWhatAMergeWouldNotKeepIsNoChange(t *testing.T) {
	plain := markedAt(at(1, 0), span(at(1, 2), at(1, 3)))
	passed := []ledgerinfo.Batch{{Position: at(1, 0), DeleteSet: []int64{1}}}
	for what, c := range map[string]ledgerinfo.Cursor{
		"a range's unknown field":     markedAt(at(1, 0), unusualRange()),
		"a batch behind the position": plain.WithBatches(slices.Values(passed)),
	} {
		if _, grown := c.ChangesSince(plain); grown {
			t.Errorf("%s is taken for a change", what)
		}
	}
}

func TestAMergeSizesTheRangesAfterALedgersStart(t *testing.T) {
	ranges := []ledgerinfo.Range{span(at(1, 5), at(2, -1)), span(at(2, 0), at(2, 1)), span(at(2, 8), at(2, 9))}
	merged := markedAt(at(1, 0), ranges...).WithChanges(markedAt(at(1, 0), span(at(2, 4), at(2, 5))))
	if size := len(plainCursor(merged)); merged.Size() != int64(size) {
		t.Errorf("the size is given as %d bytes, and is %d", merged.Size(), size)
	}
}

// An oddCursor starts from ranges and batches in any order, at positions that include the extremes.
type oddCursor struct {
	ledgerinfo.Cursor
	rng *rand.Rand
}

var oddEntries = []int64{math.MinInt64, -2, -1, 0, 1, 2, 3, 4, 5, 126, 127, 128, math.MaxInt64 - 1, math.MaxInt64}

func (c *oddCursor) anyPosition() ledgerinfo.Position {
	return at(c.rng.Int64N(5), oddEntries[c.rng.IntN(len(oddEntries))])
}

func newOddCursor(seed uint64) *oddCursor {
	c := &oddCursor{rng: rand.New(rand.NewPCG(seed, 0))}
	ranges, batches := make([]ledgerinfo.Range, c.rng.IntN(4)), make([]ledgerinfo.Batch, c.rng.IntN(4))
	for i := range ranges {
		ranges[i] = span(c.anyPosition(), c.anyPosition())
	}
	for i := range batches {
		batches[i] = ledgerinfo.Batch{Position: c.anyPosition(), DeleteSet: []int64{c.rng.Int64N(8), 0}}
	}
	c.Cursor = markedAt(at(0, -1), ranges...).WithBatches(slices.Values(batches))
	return c
}

// step makes one call, which the list may refuse.
func (c *oddCursor) step(info ledgerinfo.Info) {
	switch p, choice := c.anyPosition(), c.rng.IntN(20); {
	case choice == 0:
		_ = c.Reset(info, p)
	case choice == 1:
		_ = c.AckUpTo(info, p)
	case choice < 10:
		_ = c.AckIndex(info, p, c.rng.IntN(3), 3)
	default:
		_ = c.Ack(info, p)
	}
}

// A reader refuses a segmented cursor whose changes do not add up, so they must do so from any start.
func TestChangesAddUpFromAnyRecord(t *testing.T) {
	full := ledgerinfo.Info{}.
		Put(closedLedger(0, 4), closedLedger(1, 128), ledgerinfo.Ledger{ID: 2}, closedLedger(3, 2), closedLedger(4, 0))
	lists := []ledgerinfo.Info{full, full, full.Remove(1), full.Remove(3)}
	for seed := range uint64(3000) {
		c := newOddCursor(seed)
		for range 30 {
			old := c.Cursor
			c.step(lists[c.rng.IntN(len(lists))])
			if c.Size() != int64(len(plainCursor(c.Cursor))) {
				t.Fatalf("seed %d: the size of %s is not %d", seed, must(c.MarshalJSON()), c.Size())
			}
			if change, grown := c.ChangesSince(old); grown && !old.WithChanges(change).Equal(c.Cursor) {
				t.Fatalf("seed %d: %s does not lead to %s", seed, must(old.MarshalJSON()), must(c.MarshalJSON()))
			}
		}
	}
}
