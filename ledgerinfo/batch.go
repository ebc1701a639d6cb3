package ledgerinfo

import (
	"fmt"
	"slices"
)

// maxBatchSize is the most messages that an entry may have. Pulsar's messages are at most 5 MB by default.
const maxBatchSize = 1 << 24

// AckIndex acknowledges one message of an entry that holds batchSize of them. With the last one, it
// acknowledges the entry. It refuses a position as [Cursor.Ack] does, and likewise an index that the
// batch does not have, and a batchSize below that which earlier calls have shown.
func (c *Cursor) AckIndex(in Info, p Position, index, batchSize int) error {
	if index < 0 || index >= batchSize || batchSize > maxBatchSize || p.EntryID < 0 {
		return fmt.Errorf("%w: there is no message %d in a batch of %d at %v", ErrInvalidPosition, index, batchSize, p)
	}
	next := *c // c must not change if the batch turns out to be larger
	if err := next.beginAck(in, p); err != nil {
		return err
	}
	if !next.isAcked(p.key()) {
		if err := next.ackIndex(in, p.key(), index, batchSize); err != nil {
			return err
		}
	}
	*c = next
	return nil
}

func (c *Cursor) ackIndex(in Info, k key, index, batchSize int) error {
	edit, batches, found := c.findBatch(k)
	if !found {
		batches = slices.Insert(batches, 0, Batch{Position: k.position(), DeleteSet: fullSet(batchSize)})
	}
	set := withoutTrailingZeros(batches[0].DeleteSet)
	if bitLength(set) > batchSize {
		return fmt.Errorf("%w: the batch at %v has more than %d messages", ErrInvalidPosition, k.position(), batchSize)
	}
	if index/wordBits < len(set) {
		set[index/wordBits] &^= 1 << (index % wordBits)
	}
	if isComplete(set) {
		c.ack(in, k)
		return nil
	}
	batches[0].DeleteSet = withoutTrailingZeros(set)
	c.batches = c.batches.replace(k, edit.putBatches(batches), joinBatches)
	return nil
}

// IsIndexAcked reports whether one message of an entry is acknowledged, by itself or with the entry.
func (c Cursor) IsIndexAcked(p Position, index int) bool {
	if c.isAcked(p.key()) {
		return true
	}
	if c.batches.irregular { // a search might miss the entry's batch, and it may have several
		for b := range c.Batches() {
			if b.Position.key() == p.key() && isClear(b.DeleteSet, index) {
				return true
			}
		}
		return false
	}
	_, batches, found := c.findBatch(p.key())
	return found && isClear(batches[0].DeleteSet, index)
}

// editBatchesFrom begins an edit at the first batch that is not before k.
func (c *Cursor) editBatchesFrom(k key) leafEdit {
	leaf, _ := c.batches.leafFor(k)
	return editBatches(leaf, k)
}

// findBatch begins an edit that has taken the first batch at or after k, if there is one.
func (c *Cursor) findBatch(k key) (edit leafEdit, taken []Batch, found bool) {
	edit = c.editBatchesFrom(k)
	taken = edit.takeBatch(nil)
	return edit, taken, len(taken) > 0 && taken[0].Position.key() == k
}

func (c *Cursor) firstBatchAfter(k key) (key, bool) {
	return c.editBatchesFrom(k.next()).next.peekBatch()
}

// dropBatches removes the batches of the entries after one key and up to another, which are now wholly acknowledged.
func (c *Cursor) dropBatches(after, upTo key) {
	first := after.next()
	for c.batches.root != nil {
		edit := c.editBatchesFrom(first)
		for {
			if k, ok := edit.next.peekBatch(); !ok || upTo.less(k) {
				break
			}
			edit.takeBatch(nil)
		}
		if edit.count == 0 {
			return
		}
		// The batch that follows is written again, since it was a step from one that is gone.
		following := edit.takeBatch(nil)
		c.batches = c.batches.replace(first, edit.putBatches(following), joinBatches)
		if len(following) > 0 {
			return
		}
	}
}

// WithTidyBatches returns c with its batches as acknowledgements keep them: in order, one for each entry, and none for
// an entry that is acknowledged. A batch that has no message left acknowledges its entry.
func (c Cursor) WithTidyBatches() Cursor {
	if c.ranges.irregular {
		c.noteStaleBatches() // earlier searches among such ranges may have missed one
	}
	c.tidyBatches()
	c.dropBatches(lowestKey, c.mark())
	return c
}

// tidyBatches makes the tree of batches regular.
func (c *Cursor) tidyBatches() {
	if !c.batches.irregular {
		return
	}
	all := slices.SortedStableFunc(c.Batches(), func(a, b Batch) int { return a.Position.Compare(b.Position) })
	var tidy treeBuilder
	for len(all) > 0 {
		b, k := all[0], all[0].Position.key()
		all = all[1:]
		for len(all) > 0 && all[0].Position.key() == k {
			b.DeleteSet = intersect(b.DeleteSet, all[0].DeleteSet)
			all = all[1:]
		}
		switch {
		case k.entry < 0 || c.isAcked(k): // the batch says nothing
		case isComplete(b.DeleteSet):
			c.addRange(Info{}, rangeOf(k)) // without a list, this joins ranges only within the ledger
		default:
			tidy.addBatch(&b)
		}
	}
	c.batches = tidy.tree()
}
