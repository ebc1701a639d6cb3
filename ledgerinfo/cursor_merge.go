package ledgerinfo

import (
	"container/heap"
	"slices"
)

// WithChanges returns c with the acknowledgements of later cursors added, and with the fields of the
// last of them. They are results of [Cursor.ChangesSince], from the oldest on. If some are
// missing, so are their acknowledgements, but the result has none that was not made.
func (c Cursor) WithChanges(changes ...Cursor) Cursor {
	if len(changes) == 0 {
		return c
	}
	var queues rangeQueues
	var batches []Batch
	for _, part := range append([]Cursor{c}, changes...) {
		q := &rangeQueue{leaves: part.ranges.leaves(), regular: !part.ranges.irregular}
		if q.pop() {
			queues = append(queues, q)
		}
		batches = slices.AppendSeq(batches, part.Batches())
	}
	sum := changes[len(changes)-1]
	sum.ranges = queues.unite(sum.mark())
	return sum.WithBatches(slices.Values(batches)).WithTidyBatches()
}

// rangeQueues are a heap. Of two ranges that begin together the larger comes first, so a range is
// covered by another if it ends no later than the one before.
type rangeQueues []*rangeQueue

func (h rangeQueues) Less(i, j int) bool {
	a, b := &h[i].head, &h[j].head
	return a.Lower.key().less(b.Lower.key()) || a.Lower.key() == b.Lower.key() && b.Upper.key().less(a.Upper.key())
}

func (h rangeQueues) Len() int      { return len(h) }
func (h rangeQueues) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *rangeQueues) Push(q any)   { *h = append(*h, q.(*rangeQueue)) }

func (h *rangeQueues) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// unite returns the ranges that no other covers, and that end after mark.
func (h *rangeQueues) unite(mark key) tree {
	united := treeBuilder{end: mark}
	heap.Init(h)
	for len(*h) > 0 {
		q := (*h)[0]
		if united.end.less(q.head.Upper.key()) {
			q.moveTo(&united, h.secondStart())
		}
		if q.pop() {
			heap.Fix(h, 0)
		} else {
			heap.Pop(h)
		}
	}
	return united.tree()
}

// secondStart returns the earliest start of a range in any queue but the first.
func (h rangeQueues) secondStart() key {
	earliest := highestKey
	for _, q := range h[1:min(3, len(h))] { // in a heap, the second is one of the root's two children
		if start := q.head.Lower.key(); start.less(earliest) {
			earliest = start
		}
	}
	return earliest
}

// A rangeQueue is a leafQueue that decodes a range only when it is the next, so that others can be moved as they are.
type rangeQueue struct {
	leaves  []*node
	regular bool
	reader  leafReader

	head      Range
	untouched *node // head's leaf, if head is its first range
}

// pop reads the next head, if there is one.
func (q *rangeQueue) pop() bool {
	q.untouched = nil
	if q.reader.done() {
		if len(q.leaves) == 0 {
			return false
		}
		q.untouched, q.leaves = q.leaves[0], q.leaves[1:]
		q.reader = leafReader{items: q.untouched.items}
	}
	q.reader.readRange(&q.head)
	return true
}

// moveTo adds the head to a builder, and with it those after it that end by limit and need no decoding.
func (q *rangeQueue) moveTo(b *treeBuilder, limit key) {
	if leaf := q.untouched; leaf != nil && q.regular && !limit.less(leaf.last) {
		b.addLeaf(leaf)
		q.reader = leafReader{}
		return
	}
	b.addRange(&q.head)
	if q.regular {
		b.copyUsualRanges(&q.reader, limit)
	}
}
