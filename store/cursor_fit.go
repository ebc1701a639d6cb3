package store

import (
	"errors"
	"iter"
	"sort"

	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

const (
	// A node of up to surelyFits bytes is not measured against the backend's limit, which spares the usual write that.
	surelyFits = 1 << 10

	// A codec does not say by how much a cursor is above its limit, so each try keeps this share of the last.
	shareAboveCodec = 0.9

	// Items compress unevenly, so a cut to the backend's limit aims this far short, and may still take another try.
	shareOfRoom = 0.99
)

// encodeWhatFits encodes the cursor, or else as much of it as can be stored, and returns that.
func (w *cursorWrite) encodeWhatFits(t cursorTarget) (ledgerinfo.Cursor, error) {
	s := w.o.s
	fits := func(node []byte) bool { return commit.Fits(s.driver, t.Put(node)) == nil }
	c := *w.value
	for {
		var err error
		w.encoded, err = cursorRules{s}.encodeChange(c, t.stored.split)
		node := w.encoded.data // nil if the cursor is split, and then its segments are made to fit
		switch {
		case itemsOf(c) == 0: // nothing is left to cut, so the write fails if this is too large
			return c, err
		case errors.Is(err, ErrTooLarge):
			c = earliestOf(c, shareAboveCodec)
		case err != nil, len(node) <= surelyFits, fits(node):
			return c, err
		default:
			room := sort.Search(len(node), func(n int) bool { return !fits(node[:n]) })
			c = earliestOf(c, shareOfRoom*float64(room)/float64(len(node)))
		}
	}
}

func itemsOf(c ledgerinfo.Cursor) int { return c.RangeCount() + c.BatchCount() }

// earliestOf returns c with only a share of its ranges, and the same share of its batches.
func earliestOf(c ledgerinfo.Cursor, share float64) ledgerinfo.Cursor {
	ranges := firstOf(c.Ranges(), int(share*float64(c.RangeCount())))
	batches := firstOf(c.Batches(), int(share*float64(c.BatchCount())))
	return c.WithRanges(ranges).WithBatches(batches)
}

func firstOf[T any](all iter.Seq[T], n int) iter.Seq[T] {
	return func(yield func(T) bool) {
		left := n
		for item := range all {
			if left == 0 || !yield(item) {
				return
			}
			left--
		}
	}
}
