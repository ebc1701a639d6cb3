package ledgerinfo

import (
	"fmt"
	"math/bits"
	"slices"
)

const (
	wordBits = 64

	// maxBatchSize is the most messages that an entry may have. Pulsar's messages are at most 5 MB by default.
	maxBatchSize = 1 << 24
)

// AckIndex acknowledges one message of an entry that holds batchSize of them. With the last one, it
// acknowledges the entry. It refuses a position as [Cursor.Ack] does, and likewise an index that the
// batch does not have, and a batchSize below that which earlier calls have shown.
func (c *Cursor) AckIndex(in Info, p Position, index, batchSize int) error {
	if index < 0 || index >= batchSize || batchSize > maxBatchSize || p.EntryID < 0 {
		return fmt.Errorf("%w: there is no message %d in a batch of %d at %v", ErrInvalidPosition, index, batchSize, p)
	}
	next := *c // c must not change if the batch turns out to be larger
	k := p.key()
	if err := next.checkAck(in, p); err != nil || next.isAcked(k) {
		return err
	}
	edit, batches, found := next.findBatch(k)
	if !found {
		batches = slices.Insert(batches, 0, Batch{Position: k.position(), DeleteSet: fullSet(batchSize)})
	}
	set := withoutTrailingZeros(batches[0].DeleteSet)
	if highest := (len(set)-1)*wordBits + bits.Len64(uint64(set[len(set)-1])) - 1; highest >= batchSize {
		return fmt.Errorf("%w: the batch at %v has more than %d messages", ErrInvalidPosition, p, batchSize)
	}
	if index/wordBits < len(set) {
		set[index/wordBits] &^= 1 << (index % wordBits)
	}
	if batches[0].DeleteSet = withoutTrailingZeros(set); len(batches[0].DeleteSet) == 0 {
		next.ack(in, k)
	} else {
		next.batches = next.batches.replace(k, edit.putBatches(batches), joinBatches)
	}
	*c = next
	return nil
}

// IsIndexAcked reports whether one message of an entry is acknowledged, by itself or with the entry.
func (c Cursor) IsIndexAcked(p Position, index int) bool {
	if c.isAcked(p.key()) {
		return true
	}
	isClear := func(b Batch) bool {
		return b.Position.key() == p.key() && index >= 0 &&
			(index/wordBits >= len(b.DeleteSet) || b.DeleteSet[index/wordBits]&(1<<(index%wordBits)) == 0)
	}
	if c.batches.irregular {
		return slices.ContainsFunc(slices.Collect(c.Batches()), isClear)
	}
	_, batches, found := c.findBatch(p.key())
	return found && isClear(batches[0])
}

// findBatch begins an edit that has taken the first batch at or after k, if k's leaf has one.
func (c *Cursor) findBatch(k key) (edit leafEdit, taken []Batch, found bool) {
	leaf, _ := c.batches.leafFor(k)
	edit = editBatches(leaf, k)
	taken = edit.takeBatch(nil)
	return edit, taken, len(taken) > 0 && taken[0].Position.key() == k
}

// fullSet returns the delete set of a batch of which nothing is acknowledged.
func fullSet(batchSize int) []int64 {
	set := slices.Repeat([]int64{-1}, (batchSize+wordBits-1)/wordBits)
	if rest := batchSize % wordBits; rest > 0 {
		set[len(set)-1] = 1<<rest - 1
	}
	return set
}

func withoutTrailingZeros(set []int64) []int64 {
	for len(set) > 0 && set[len(set)-1] == 0 {
		set = set[:len(set)-1]
	}
	return set
}

// isComplete reports whether a delete set has no message left to acknowledge.
func isComplete(set []int64) bool { return len(withoutTrailingZeros(set)) == 0 }

// intersect combines two delete sets of one entry: a message is acknowledged if either has it so.
func intersect(a, b []int64) []int64 {
	a = a[:min(len(a), len(b))]
	for i := range a {
		a[i] &= b[i]
	}
	return withoutTrailingZeros(a)
}

// dropBatch removes the batch of an entry that is now wholly acknowledged, if it has one.
func (c *Cursor) dropBatch(k key) {
	if c.batches.root == nil {
		return
	}
	if edit, _, found := c.findBatch(k); found {
		c.batches = c.batches.replace(k, edit.putBatches(edit.takeBatch(nil)), joinBatches)
	}
}

// dropPassedBatches removes the batches that the mark-delete position has passed.
func (c *Cursor) dropPassedBatches() {
	for mark := c.mark(); c.batches.root != nil; {
		leaf, _ := c.batches.leafFor(lowestKey)
		reader := leafReader{items: leaf.items}
		if first := reader.step(reader.number()&firstInNewLedger != 0); mark.less(first.key()) {
			return
		}
		isPassed := func(b Batch) bool { return !mark.less(b.Position.key()) }
		batches := slices.DeleteFunc(leaf.appendBatches(nil, nil), isPassed)
		c.batches = c.batches.replace(lowestKey, batchLeaves(batches), joinBatches)
	}
}

// WithTidyBatches returns c with its batches as acknowledgements keep them: in order, one for each entry, and none for
// an entry that is acknowledged. A batch that has no message left acknowledges its entry.
func (c Cursor) WithTidyBatches() Cursor {
	c.tidyBatches()
	c.dropPassedBatches()
	return c
}

func (c *Cursor) tidyBatches() {
	if !c.batches.irregular {
		return
	}
	all := slices.SortedStableFunc(c.Batches(), func(a, b Batch) int { return a.Position.Compare(b.Position) })
	var tidy treeBuilder
	for len(all) > 0 {
		b, k := all[0], all[0].Position.key()
		for all = all[1:]; len(all) > 0 && all[0].Position.key() == k; all = all[1:] {
			b.DeleteSet = intersect(b.DeleteSet, all[0].DeleteSet)
		}
		switch {
		case k.entry < 0 || c.isAcked(k):
		case isComplete(b.DeleteSet):
			c.addRange(Info{}, key{k.ledger, k.entry - 1}, k) // without a list, it joins ranges only within the ledger
		default:
			tidy.addBatch(&b)
		}
	}
	c.batches = tidy.tree()
}
