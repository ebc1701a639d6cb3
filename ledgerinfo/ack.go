package ledgerinfo

import "slices"

// IsAcked reports whether the whole of an entry is acknowledged. If the ranges are out of
// order, IsAcked may miss an acknowledgement, but it never reports one that was not made.
// The same holds for [Cursor.Ack].
func (c Cursor) IsAcked(p Position) bool { return c.isAcked(p.key()) }

func (c *Cursor) isAcked(k key) bool { return !c.mark().less(k) || c.isInRange(k) }

func (c *Cursor) isInRange(k key) bool {
	leaf, _ := c.ranges.leafFor(k)
	reader := editRanges(leaf, k).next
	var r Range
	for !reader.done() {
		reader.readRange(&r)
		if !r.Upper.key().less(k) {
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
// its messages is acknowledged.
func (c *Cursor) Ack(in Info, p Position) error {
	if err := c.beginAck(in, p); err != nil {
		return err
	}
	c.ack(in, p.key())
	return nil
}

// beginAck checks p, and then gives c a mark-delete position and regular batches if it lacks them.
func (c *Cursor) beginAck(in Info, p Position) error {
	if err := in.CheckPosition(p); err != nil {
		// An acknowledgement may be repeated after its ledger has been removed from the list.
		if !c.isAcked(p.key()) || in.IsBeyondEnd(p) {
			return err
		}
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
	mark, entry := c.mark(), rangeOf(k)
	switch {
	case k.entry <= beforeFirst || !mark.less(k): // there is nothing to add
	case mark == entry.Lower.key():
		mark = k
	default:
		joined := c.addRange(in, entry)
		c.dropBatches(joined.Lower.key(), joined.Upper.key())
	}
	c.advance(in, mark)
}

// rangeOf returns the range of one entry.
func rangeOf(k key) Range {
	return Range{Lower: key{k.ledger, k.entry - 1}.position(), Upper: k.position()}
}

// AckUpTo is [Cursor.Ack] for every entry up to and including p. It never moves the
// mark-delete position back.
func (c *Cursor) AckUpTo(in Info, p Position) error {
	p.EntryID = max(p.EntryID, beforeFirst)
	if err := c.beginAck(in, p); err != nil {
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

// addRange adds a range whose last entry is the only one that is new, and joins it with its neighbours.
// It returns the range that then has that entry.
func (c *Cursor) addRange(in Info, added Range) Range {
	lower, upper := added.Lower.key(), added.Upper.key()
	leaf, previousEnd := c.ranges.leafFor(upper)
	edit := editRanges(leaf, upper)

	// The edit takes the leaf's ranges on either side of the entry, whose own range would get the index i.
	ranges, i := edit.takeRange(make([]Range, 0, 3)), 0
	if len(ranges) > 0 && ranges[0].Upper.key().less(upper) {
		previousEnd, i = ranges[0].Upper.key(), 1
		ranges = edit.takeRange(ranges)
	}
	hasNext := i < len(ranges)
	if hasNext && ranges[i].Lower.key().less(upper) {
		return ranges[i] // the entry is acknowledged already
	}

	joinsNext := hasNext && c.adjoins(in, upper, ranges[i].Lower.key())
	joinsPrevious := previousEnd != lowestKey && c.adjoins(in, previousEnd, lower)
	if i == 0 && c.ranges.irregular {
		joinsPrevious = false // a search might not find the leaf that the previous range ends
	}
	switch {
	case joinsPrevious && i == 0:
		// The previous range ends another leaf, so it is taken out there and added again with the entry.
		previous := c.takeLastRange(previousEnd)
		previous.Upper = added.Upper
		return c.addRange(in, previous)
	case joinsPrevious && joinsNext:
		ranges[0].Upper = ranges[1].Upper
		ranges, i = ranges[:1], 0
	case joinsPrevious:
		ranges[0].Upper, i = added.Upper, 0
	case joinsNext:
		ranges[i].Lower = added.Lower
	default:
		ranges = slices.Insert(ranges, i, added)
	}
	c.ranges = c.ranges.replace(upper, edit.putRanges(ranges), joinRanges)
	return ranges[i]
}

// adjoins reports whether a range that ends at one key can be joined with one that begins at another.
// Within a ledger there is no need to ask the list, since the added entry shows that the ledger reaches that far.
func (c *Cursor) adjoins(in Info, end, start key) bool {
	if end.ledger == start.ledger {
		return end.entry >= start.entry
	}
	return c.nothingBetween(in, end, start)
}

// nothingBetween is Info.nothingBetween, except that a batch too shows a ledger without a count to have entries.
func (c *Cursor) nothingBetween(in Info, after, upTo key) bool {
	if !in.nothingBetween(after, upTo) {
		return false
	}
	if after.ledger >= upTo.ledger {
		return true
	}
	batch, ok := c.firstBatchAfter(after)
	return !ok || upTo.less(batch) || !in.lacksCount(batch.position())
}

// takeLastRange removes the range that ends a leaf at k.
func (c *Cursor) takeLastRange(k key) Range {
	leaf, _ := c.ranges.leafFor(k)
	edit := editRanges(leaf, k)
	// The edit begins at the range before that one, if the leaf has two.
	ranges := edit.takeRange(edit.takeRange(nil))
	last := len(ranges) - 1
	c.ranges = c.ranges.replace(k, edit.putRanges(ranges[:last]), joinRanges)
	return ranges[last]
}

// advance moves the mark-delete position to mark, and on over the ranges that follow
// it without a gap.
func (c *Cursor) advance(in Info, mark key) {
	isReached := func(r Range) bool { return c.nothingBetween(in, mark, r.Lower.key()) }
	for c.ranges.root != nil && isReached(c.ranges.root.firstRange()) {
		leaf, _ := c.ranges.leafFor(lowestKey)
		edit := newLeafEdit(leaf)
		// next holds one range, or none at the leaf's end.
		next := edit.takeRange(make([]Range, 0, 1))
		for len(next) > 0 && isReached(next[0]) {
			if upper := next[0].Upper.key(); mark.less(upper) {
				mark = upper
			}
			next = edit.takeRange(next[:0])
		}
		c.ranges = c.ranges.replace(lowestKey, edit.putRanges(next), joinRanges)
	}
	if mark != c.mark() {
		c.setMark(mark)
		c.dropBatches(lowestKey, mark)
	}
}
