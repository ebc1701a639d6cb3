package ledgerinfo

import (
	"errors"
	"fmt"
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
	if c.ranges.root == nil {
		return nil
	}
	// Regular ranges are in order among themselves, so only the first can be out of place.
	if !c.ranges.irregular && c.ranges.root.firstRange().Lower.Compare(end) >= 0 {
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

// isRegular reports whether c's ranges and batches are as acknowledgements keep them.
func (c Cursor) isRegular() bool {
	if c.ranges.irregular {
		c.noteStaleBatches() // earlier searches among such ranges may have missed one
	}
	if c.batches.irregular || c.Validate() != nil {
		return false
	}
	first, ok := c.firstBatchAfter(lowestKey)
	return !ok || c.mark().less(first)
}

// noteStaleBatches marks the batches as irregular if one of them lies in a range.
func (c *Cursor) noteStaleBatches() {
	if c.ranges.root == nil || c.batches.irregular {
		return
	}
	for b := range c.Batches() {
		if c.isInRange(b.Position.key()) {
			c.batches.irregular = true
			return
		}
	}
}
