package ledgerinfo

// Acknowledgements only grow: a range goes when a larger one takes its place, or when the mark-delete position
// passes it, and a batch only loses bits. So what a cursor has gained is again a cursor, and
// cursors are put together by keeping the largest ranges and intersecting the batches.

// ChangesSince returns a cursor with c's fields, but only the ranges and batches that an earlier
// copy of it lacks. It takes time by what has changed. [Cursor.WithChanges] is its reverse.
//
// It returns false if c has taken an acknowledgement back, as after a reset, or if either cursor's ranges or
// batches are not as acknowledgements keep them.
func (c Cursor) ChangesSince(old Cursor) (Cursor, bool) {
	if !c.isRegular() || !old.isRegular() || c.mark().less(old.mark()) {
		return Cursor{}, false
	}
	ranges, grown := c.newRanges(old.ranges)
	batches, shrunk := c.newBatches(old.batches)
	changes := c
	changes.ranges, changes.batches = ranges, batches
	return changes, grown && shrunk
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

// newRanges returns the ranges that old lacks, and whether those cover all that c has lost of old.
func (c *Cursor) newRanges(old tree) (_ tree, covered bool) {
	oldLeaves, newLeaves := unshared(old, c.ranges)
	before := leafQueue[Range]{leaves: oldLeaves, read: (*node).appendRanges}
	mark := c.mark()
	for before.next() != nil && !mark.less(before.next().Upper.key()) {
		before.skip()
	}
	var added treeBuilder
	for now := (leafQueue[Range]{leaves: newLeaves, read: (*node).appendRanges}); now.next() != nil; now.skip() {
		r := now.next()
		if o := before.next(); o != nil && *o == *r {
			before.skip()
			continue
		}
		for o := before.next(); o != nil && o.Lower.key().less(r.Upper.key()); o = before.next() {
			if !r.isLargerThan(o) {
				return tree{}, false
			}
			before.skip()
		}
		added.addRange(r)
	}
	return added.tree(), before.next() == nil
}

func (r *Range) covers(other *Range) bool {
	return !other.Lower.key().less(r.Lower.key()) && !r.Upper.key().less(other.Upper.key())
}

func (r *Range) isLargerThan(other *Range) bool { return r.covers(other) && !other.covers(r) }

// newBatches returns the batches that differ from old's, and whether all of old's are acknowledged at least as far.
func (c *Cursor) newBatches(old tree) (_ tree, covered bool) {
	oldLeaves, newLeaves := unshared(old, c.batches)
	before := leafQueue[Batch]{leaves: oldLeaves, read: batchesOf}
	// skipCompleted passes the old batches that c has no batch for, up to a key.
	skipCompleted := func(isBefore func(key) bool) bool {
		for ; before.next() != nil && isBefore(before.next().Position.key()); before.skip() {
			if !c.isAcked(before.next().Position.key()) {
				return false
			}
		}
		return true
	}
	var changed treeBuilder
	for now := (leafQueue[Batch]{leaves: newLeaves, read: batchesOf}); now.next() != nil; now.skip() {
		b := now.next()
		if !skipCompleted(func(k key) bool { return k.less(b.Position.key()) }) {
			return tree{}, false
		}
		o := before.next()
		if o == nil || o.Position.key() != b.Position.key() {
			changed.addBatch(b)
			continue
		}
		if !b.equal(o) {
			if o.DeleteSet = intersect(o.DeleteSet, b.DeleteSet); !b.equal(o) {
				return tree{}, false
			}
			changed.addBatch(b)
		}
		before.skip()
	}
	return changed.tree(), skipCompleted(func(key) bool { return true })
}

// A leafQueue reads the items of some leaves, one at a time.
type leafQueue[T any] struct {
	leaves       []*node
	read         func(*node, []T) []T
	items, space []T
}

// next returns the first item, or nil at the end. The item is valid until the next call after skip.
func (q *leafQueue[T]) next() *T {
	if len(q.items) == 0 {
		if len(q.leaves) == 0 {
			return nil
		}
		q.space, q.leaves = q.read(q.leaves[0], q.space[:0]), q.leaves[1:]
		q.items = q.space
	}
	return &q.items[0]
}

func (q *leafQueue[T]) skip() { q.items = q.items[1:] }

func (t tree) leaves() (all []*node) {
	for leaf := range t.leavesFrom(0) {
		all = append(all, leaf)
	}
	return all
}
