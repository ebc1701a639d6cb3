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

// newRanges returns the ranges that old lacks, and whether those cover all that c has lost of old.
func (c *Cursor) newRanges(old tree) (_ tree, covered bool) {
	oldLeaves, newLeaves := unshared(old, c.ranges)
	before, now := rangesIn(oldLeaves), rangesIn(newLeaves)

	// The mark-delete position covers the old ranges that it has passed.
	mark := c.mark()
	for before.next() != nil && !mark.less(before.next().Upper.key()) {
		before.skip()
	}
	var added treeBuilder
	for ; now.next() != nil; now.skip() {
		r := now.next()
		if o := before.next(); o != nil && *o == *r {
			before.skip()
			continue
		}
		// An old range that begins before r ends can be covered by no later one.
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

// isLargerThan is false of two ranges that differ only in unknown fields, since a merge could keep either.
func (r *Range) isLargerThan(other *Range) bool { return r.covers(other) && !other.covers(r) }

// newBatches returns the batches that differ from old's, and whether all of old's are acknowledged at least as far.
func (c *Cursor) newBatches(old tree) (_ tree, covered bool) {
	oldLeaves, newLeaves := unshared(old, c.batches)
	before, now := batchesIn(oldLeaves), batchesIn(newLeaves)
	var changed treeBuilder
	for {
		switch o, b := before.next(), now.next(); {
		case o == nil && b == nil:
			return changed.tree(), true
		case o == nil, b != nil && b.Position.key().less(o.Position.key()): // the batch is new
			changed.addBatch(b)
			now.skip()
		case b == nil, o.Position.key().less(b.Position.key()): // the old batch is gone
			if !c.isAcked(o.Position.key()) {
				return tree{}, false
			}
			before.skip()
		default:
			if !b.equal(o) {
				// A merge of the two must give the new one.
				o.DeleteSet = intersect(o.DeleteSet, b.DeleteSet)
				if !b.equal(o) {
					return tree{}, false
				}
				changed.addBatch(b)
			}
			before.skip()
			now.skip()
		}
	}
}
