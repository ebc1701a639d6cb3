package ledgerinfo

import (
	"errors"
	"fmt"
	"slices"
)

// ErrInvalidCursor means that a cursor fails [Cursor.Validate].
var ErrInvalidCursor = errors.New("invalid cursor")

// Validate reports whether c's acknowledgements are in order, as [Cursor.Ack] keeps
// them: there is a mark-delete position, and each range begins at or after it, ends
// after it begins, and does not reach into the next. The error matches [ErrInvalidCursor].
//
// A Pulsar broker can store ranges that lie before the mark-delete position.
// Ack and [Cursor.AckUpTo] remove such ranges.
func (c Cursor) Validate() error {
	end, ok := c.MarkDelete()
	if !ok {
		return fmt.Errorf("%w: it has no mark-delete position", ErrInvalidCursor)
	}
	if end.EntryID < beforeFirst {
		return fmt.Errorf("%w: the mark-delete position %v has an entry below -1", ErrInvalidCursor, end)
	}
	if root := c.ranges.root; root == nil || !c.ranges.irregular && root.firstRange().Lower.Compare(end) >= 0 {
		return nil
	}
	i := 0
	for r := range c.Ranges() {
		var problem string
		switch {
		case r.Lower.EntryID < beforeFirst || r.Upper.EntryID < beforeFirst:
			problem = "has an entry below -1"
		case r.Upper.Compare(r.Lower) <= 0:
			problem = "does not end after it begins"
		case r.Lower.Compare(end) < 0 && i == 0:
			problem = fmt.Sprintf("begins before the mark-delete position %v", end)
		case r.Lower.Compare(end) < 0:
			problem = fmt.Sprintf("begins before the end of the one before it, %v", end)
		default:
			end, i = r.Upper, i+1
			continue
		}
		return fmt.Errorf("%w: range %d, (%v, %v], %s", ErrInvalidCursor, i, r.Lower, r.Upper, problem)
	}
	return nil
}

// Furthest returns the last position of which c has acknowledged anything, or false if it has no position at all.
// If the ranges are out of order, it goes by the one that is stored last.
func (c Cursor) Furthest() (Position, bool) {
	furthest := c.mark()
	for _, root := range []*node{c.ranges.root, c.batches.root} {
		if root != nil && furthest.less(root.last) {
			furthest = root.last
		}
	}
	return furthest.position(), furthest != lowestKey
}

// IsAcked reports whether the whole of an entry is acknowledged. If the ranges are out of
// order, IsAcked may miss an acknowledgement, but it never reports one that was not made.
// The same holds for [Cursor.Ack].
func (c Cursor) IsAcked(p Position) bool { return c.isAcked(p.key()) }

func (c *Cursor) isAcked(k key) bool { return !c.mark().less(k) || c.isInRange(k) }

func (c *Cursor) isInRange(k key) bool {
	leaf, _ := c.ranges.leafFor(k)
	e := editRanges(leaf, k)
	for r := (Range{}); !e.next.done(); {
		if e.next.readRange(&r); !r.Upper.key().less(k) {
			return r.Lower.key().less(k)
		}
	}
	return false
}

// Ack acknowledges one entry. It merges ranges that have no entry between them, and moves the
// mark-delete position over all that is contiguous.
//
// The list in must be the topic's whole and current list. An entry that it shows not to exist is refused
// with [ErrInvalidPosition], and changes nothing. The list does not count the open ledger, so
// only the caller can tell that an entry of that one has been written.
//
// A ledger that is older than the list's first is taken to have been trimmed. A ledger without
// Entries that is not the last is taken to be empty, as a Pulsar broker takes it, unless one of
// its entries is acknowledged.
func (c *Cursor) Ack(in Info, p Position) error {
	if err := c.checkAck(in, p); err != nil {
		return err
	}
	c.ack(in, p.key())
	return nil
}

// checkAck passes a position that is acknowledged already, since the list may have changed since.
// It then leaves c with a mark-delete position and regular batches.
func (c *Cursor) checkAck(in Info, p Position) error {
	if err := in.CheckPosition(p); err != nil && (!c.isAcked(p.key()) || in.IsBeyondEnd(p)) {
		return err
	}
	if _, ok := c.MarkDelete(); !ok {
		start := key{-1, beforeFirst} // Pulsar's "earliest"
		if first, ok := in.First(); ok {
			start.ledger = first.ID
		}
		c.setMark(start)
	}
	c.tidyBatches()
	return nil
}

func (c *Cursor) ack(in Info, k key) {
	mark := c.mark()
	switch before := (key{k.ledger, k.entry - 1}); {
	case k.entry <= beforeFirst || !mark.less(k):
	case in.nothingBetween(mark, before):
		mark = k
	default:
		c.addRange(in, before, k)
		c.dropBatch(k)
	}
	c.advance(in, mark)
}

// AckUpTo is [Cursor.Ack] for every entry up to and including p. It never moves the
// mark-delete position back.
func (c *Cursor) AckUpTo(in Info, p Position) error {
	p.EntryID = max(p.EntryID, beforeFirst)
	if err := c.checkAck(in, p); err != nil {
		return err
	}
	mark := c.mark()
	if mark.less(p.key()) {
		mark = p.key()
	}
	c.advance(in, mark)
	return nil
}

// Reset makes after the mark-delete position, whether that is forwards or backwards, and
// forgets all that was acknowledged beyond it. It refuses a position as [Cursor.Ack] does. To start
// at the earliest entry, pass -1:-1.
func (c *Cursor) Reset(in Info, after Position) error {
	if err := in.CheckPosition(after); err != nil {
		return err
	}
	c.setMark(after.key())
	c.ranges, c.batches = tree{}, tree{}
	return nil
}

// mark returns the mark-delete position, or if there is none, a key before all others.
func (c *Cursor) mark() key {
	ledger, hasLedger := c.MarkDeleteLedgerID.Get()
	entry, hasEntry := c.MarkDeleteEntryID.Get()
	if !hasLedger || !hasEntry {
		return lowestKey
	}
	return key{ledger, entry}
}

func (c *Cursor) setMark(k key) {
	*c.MarkDeleteLedgerID.Edit() = k.ledger
	*c.MarkDeleteEntryID.Edit() = k.entry
}

// addRange acknowledges the one entry after lower, up to upper. That entry is in the list.
func (c *Cursor) addRange(in Info, lower, upper key) {
	leaf, before := c.ranges.leafFor(upper)
	edit := editRanges(leaf, upper)
	// These are the leaf's ranges on either side of the entry, whose own would get the index i.
	ranges, i := edit.takeRange(make([]Range, 0, 3)), 0
	if len(ranges) > 0 && ranges[0].Upper.key().less(upper) {
		before, i = ranges[0].Upper.key(), 1
		ranges = edit.takeRange(ranges)
	}
	if i < len(ranges) && ranges[i].Lower.key().less(upper) {
		return
	}

	// Within the entry's own ledger, the list need not be asked what lies between two positions.
	adjoins := func(a, b key) bool { return !a.less(b) || a.ledger != b.ledger && in.nothingBetween(a, b) }
	joinsNext := i < len(ranges) && adjoins(upper, ranges[i].Lower.key())
	joinsPrevious := before != lowestKey && adjoins(before, lower)
	switch {
	case joinsPrevious && i == 0 && c.ranges.irregular:
		ranges = slices.Insert(ranges, 0, Range{Lower: lower.position(), Upper: upper.position()})
	case joinsPrevious && i == 0:
		// The previous range ends another leaf. It is taken out there, and the entry is added with its lower end.
		previous := c.takeLastRange(before)
		c.addRange(in, previous.Lower.key(), upper)
		return
	case joinsPrevious && joinsNext:
		ranges[i-1].Upper = ranges[i].Upper
		ranges = slices.Delete(ranges, i, i+1)
	case joinsPrevious:
		ranges[i-1].Upper = upper.position()
	case joinsNext:
		ranges[i].Lower = lower.position()
	default:
		ranges = slices.Insert(ranges, i, Range{Lower: lower.position(), Upper: upper.position()})
	}
	c.ranges = c.ranges.replace(upper, edit.putRanges(ranges), joinRanges)
}

// takeLastRange removes the range that ends a leaf at k.
func (c *Cursor) takeLastRange(k key) Range {
	leaf, _ := c.ranges.leafFor(k)
	edit := editRanges(leaf, k)
	ranges := edit.takeRange(edit.takeRange(nil))
	c.ranges = c.ranges.replace(k, edit.putRanges(ranges[:len(ranges)-1]), joinRanges)
	return ranges[len(ranges)-1]
}

// advance moves the mark-delete position to mark, and on over the ranges that follow
// it without a gap.
func (c *Cursor) advance(in Info, mark key) {
	for c.ranges.root != nil {
		if first := c.ranges.root.firstRange(); !in.nothingBetween(mark, first.Lower.key()) {
			break
		}
		leaf, _ := c.ranges.leafFor(lowestKey)
		edit := newLeafEdit(leaf)
		next := edit.takeRange(make([]Range, 0, 1))
		for ; len(next) > 0 && in.nothingBetween(mark, next[0].Lower.key()); next = edit.takeRange(next[:0]) {
			if upper := next[0].Upper.key(); mark.less(upper) {
				mark = upper
			}
		}
		c.ranges = c.ranges.replace(lowestKey, edit.putRanges(next), joinRanges)
	}
	if mark != c.mark() {
		c.setMark(mark)
		c.dropPassedBatches()
	}
}
