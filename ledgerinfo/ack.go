package ledgerinfo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
)

// ErrInvalidCursor means that a cursor fails [Cursor.Validate].
var ErrInvalidCursor = errors.New("invalid cursor")

// Validate reports whether c's acknowledgements are in order, as [Cursor.Ack] keeps
// them: there is a mark-delete position, and each range begins at or after it, ends
// after it begins, and does not reach into the next. The error matches [ErrInvalidCursor].
//
// A Pulsar broker can store ranges that the mark-delete position has overtaken.
// Ack and [Cursor.AckUpTo] remove those.
func (c Cursor) Validate() error {
	end, ok := c.MarkDelete()
	if !ok {
		return fmt.Errorf("%w: it has no mark-delete position", ErrInvalidCursor)
	}
	if end.EntryID < beforeFirst {
		return fmt.Errorf("%w: the mark-delete position %v has an entry below -1", ErrInvalidCursor, end)
	}
	for i := range c.Ranges {
		r := &c.Ranges[i]
		var fault string
		switch {
		case r.Lower.EntryID < beforeFirst || r.Upper.EntryID < beforeFirst:
			fault = "has an entry below -1"
		case r.Upper.Compare(r.Lower) <= 0:
			fault = "does not end after it begins"
		case r.Lower.Compare(end) < 0 && i == 0:
			fault = fmt.Sprintf("begins before the mark-delete position %v", end)
		case r.Lower.Compare(end) < 0:
			fault = fmt.Sprintf("begins before the end of the one before it, %v", end)
		default:
			end = r.Upper
			continue
		}
		return fmt.Errorf("%w: range %d, (%v, %v], %s", ErrInvalidCursor, i, r.Lower, r.Upper, fault)
	}
	return nil
}

// IsAcked reports whether the whole of an entry is acknowledged. If the ranges are
// out of order it may overlook one, but it never takes an entry for acknowledged that
// is not. The same holds for [Cursor.Ack].
func (c Cursor) IsAcked(p Position) bool {
	if p.Compare(c.mark()) <= 0 {
		return true
	}
	i := c.rangeReaching(p)
	return i < len(c.Ranges) && c.Ranges[i].Lower.Compare(p) < 0
}

// Backlog returns the number of entries up to and including last that are not
// acknowledged. An entry of which only some messages are still counts. One in a
// ledger that in does not list yet does not, and if last lies there, nor does one in
// the ledger that in still shows as open. So give the current list.
func (c Cursor) Backlog(in Info, last Position) int64 {
	var total int64
	acked := c.mark() // the end of what has been looked at
	for i := range c.Ranges {
		r := &c.Ranges[i]
		if r.Lower.Compare(last) >= 0 {
			break
		}
		total = addCounts(total, in.Count(acked, r.Lower))
		if r.Upper.Compare(acked) > 0 {
			acked = r.Upper
		}
	}
	return addCounts(total, in.Count(acked, last))
}

// Ack acknowledges one entry. It merges ranges that no entry of in keeps apart, and
// moves the mark-delete position over all that is contiguous. It may change c's slices
// in place, and so any copy of c that is not a [Cursor.Clone].
//
// A ledger that is missing from in, and older than its last, is taken to have been
// trimmed. So in must be the topic's whole list, though it may be out of date. One
// without Entries that is not the last is taken to be empty, as a Pulsar broker takes
// it, unless an entry of it is acknowledged.
func (c *Cursor) Ack(in Info, p Position) {
	c.ensureMark(in)
	if p.EntryID > beforeFirst && !c.IsAcked(p) {
		c.addRange(in, p)
		c.dropBatches(func(q Position) bool { return q.Compare(p) == 0 })
	}
	c.advance(in, c.mark())
}

// AckUpTo is [Cursor.Ack] for every entry up to and including p. It never moves the
// mark-delete position back.
func (c *Cursor) AckUpTo(in Info, p Position) {
	c.ensureMark(in)
	p.EntryID = max(p.EntryID, beforeFirst)
	if mark := c.mark(); p.Compare(mark) < 0 {
		p = mark
	}
	c.advance(in, p)
}

// mark returns the mark-delete position, or one before all others if there is none.
func (c *Cursor) mark() Position {
	if p, ok := c.MarkDelete(); ok {
		return p
	}
	return Position{LedgerID: math.MinInt64, EntryID: math.MinInt64}
}

func (c *Cursor) setMark(p Position) {
	*c.MarkDeleteLedgerID.Edit() = p.LedgerID
	*c.MarkDeleteEntryID.Edit() = p.EntryID
}

// ensureMark puts a cursor that has no position before the first entry.
func (c *Cursor) ensureMark(in Info) {
	if _, ok := c.MarkDelete(); ok {
		return
	}
	start := Position{LedgerID: -1, EntryID: beforeFirst} // Pulsar's "earliest"
	if first, ok := in.First(); ok {
		start.LedgerID = first.ID
	}
	c.setMark(start)
}

// rangeReaching returns the index of the first range that ends at or after p.
func (c *Cursor) rangeReaching(p Position) int {
	return sort.Search(len(c.Ranges), func(i int) bool { return c.Ranges[i].Upper.Compare(p) >= 0 })
}

// addRange adds an entry that is in no range.
func (c *Cursor) addRange(in Info, p Position) {
	added := Range{
		Lower: Position{LedgerID: p.LedgerID, EntryID: p.EntryID - 1},
		Upper: Position{LedgerID: p.LedgerID, EntryID: p.EntryID},
	}
	i := c.rangeReaching(p)
	joinsPrevious := i > 0 && in.nothingBetween(c.Ranges[i-1].Upper, added.Lower)
	joinsNext := i < len(c.Ranges) && in.nothingBetween(added.Upper, c.Ranges[i].Lower)
	switch {
	case joinsPrevious && joinsNext:
		c.Ranges[i-1].Upper = c.Ranges[i].Upper
		c.removeRange(i)
	case joinsPrevious:
		c.Ranges[i-1].Upper = added.Upper
	case joinsNext:
		c.Ranges[i].Lower = added.Lower
	default:
		c.Ranges = slices.Insert(c.Ranges, i, added)
	}
}

// removeRange moves the ranges on whichever side of i has fewer.
func (c *Cursor) removeRange(i int) {
	if i >= len(c.Ranges)/2 {
		c.Ranges = slices.Delete(c.Ranges, i, i+1)
		return
	}
	copy(c.Ranges[1:], c.Ranges[:i])
	c.Ranges = c.Ranges[1:]
}

// advance moves the mark-delete position to mark, and on over the ranges that follow
// it without a gap.
func (c *Cursor) advance(in Info, mark Position) {
	for len(c.Ranges) > 0 && in.nothingBetween(mark, c.Ranges[0].Lower) {
		if upper := c.Ranges[0].Upper; upper.Compare(mark) > 0 {
			mark = upper
		}
		c.Ranges = c.Ranges[1:]
	}
	if len(c.Ranges) == 0 {
		c.Ranges = nil // or it would keep all that it has moved past in memory
	}
	if mark.Compare(c.mark()) != 0 {
		c.setMark(mark)
		c.dropBatches(func(p Position) bool { return p.Compare(mark) <= 0 })
	}
}

// dropBatches forgets which messages of an entry were acknowledged, once all are.
func (c *Cursor) dropBatches(acked func(Position) bool) {
	c.Batches = slices.DeleteFunc(c.Batches, func(b Batch) bool { return acked(b.Position) })
}
