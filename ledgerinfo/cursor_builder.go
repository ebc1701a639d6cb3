package ledgerinfo

import (
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

// A treeBuilder makes a tree of the ranges, or the batches, that it is given in any order.
type treeBuilder struct {
	leaves    []*node
	writer    leafWriter // of the leaf that is being filled
	buffer    []byte     // that leaf's items
	end       key        // of the last item
	started   bool       // whether there is any item
	irregular bool
}

func (b *treeBuilder) addRange(r *Range) {
	lower, upper := r.Lower.key(), r.Upper.key()
	overlaps := b.started && lower.less(b.end)
	if overlaps || !lower.less(upper) || min(lower.entry, upper.entry) < beforeFirst {
		b.irregular = true
	}
	b.buffer = b.writer.appendRange(b.buffer, r)
	b.added(upper)
}

func (b *treeBuilder) addBatch(batch *Batch) {
	k := batch.Position.key()
	outOfOrder := b.started && !b.end.less(k)
	if outOfOrder || k.entry < 0 || isComplete(batch.DeleteSet) {
		b.irregular = true
	}
	b.buffer = b.writer.appendBatch(b.buffer, batch)
	b.added(k)
}

// added notes where an item has ended, and starts the next leaf if this one is full.
func (b *treeBuilder) added(end key) {
	b.end, b.started = end, true
	if b.writer.count == leafItems {
		b.endLeaf()
	}
}

func (b *treeBuilder) endLeaf() {
	if leaf := b.writer.finish(b.buffer); leaf != nil {
		b.leaves, b.buffer = append(b.leaves, leaf), b.buffer[:0]
	}
}

// addLeaf adds a leaf of a regular tree of ranges as it is.
func (b *treeBuilder) addLeaf(leaf *node) {
	b.endLeaf()
	if first := leaf.firstRange(); b.started && first.Lower.key().less(b.end) {
		b.irregular = true
	}
	b.leaves = append(b.leaves, leaf)
	b.end, b.started = leaf.last, true
}

// copyUsualRanges adds the usual ranges that r is at, as far as they end by limit. The range that r read
// last must be the last that was added.
func (b *treeBuilder) copyUsualRanges(r *leafReader, limit key) {
	w := &b.writer
	if w.count == 0 { // a leaf's first range is a step from zero, and so cannot be copied
		return
	}
	if r.last.entry < 0 || limit.ledger < r.last.ledger {
		return
	}
	// The copy stops where an entry's varint gets longer, so that all its ranges have one size as protobuf.
	start := r.last.position()
	size := (&Range{Lower: start, Upper: start}).usualSize()
	end := int64(1)<<min(7*wire.SizeVarint(uint64(start.EntryID)), 62) - 1
	if limit.ledger == start.LedgerID {
		end = min(end, limit.entry)
	}
	from := r.at
	n := r.skipUsualRanges(leafItems-int(w.count), end)
	b.buffer = append(b.buffer, r.items[from:r.at]...)
	w.count += int32(n)
	w.size += int64(n * size)
	w.last = r.last
	b.added(r.last)
}

// tree returns the tree of the items, whose branches it makes a level at a time.
func (b *treeBuilder) tree() tree {
	b.endLeaf()
	level := b.leaves
	if len(level) == 0 {
		return tree{}
	}
	for len(level) > 1 {
		var above []*node
		for children := range slices.Chunk(level, fanout) {
			above = append(above, newBranch(children))
		}
		level = above
	}
	return tree{root: level[0], irregular: b.irregular}
}
