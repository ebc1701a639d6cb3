package ledgerinfo

import (
	"iter"
	"slices"
)

// This file has the ways to read a tree in order, and to compare two.

// leavesFrom yields the leaves from the one that has the item at an index. With each leaf it
// yields how many of the leaf's items come before that index.
func (t tree) leavesFrom(index int) iter.Seq2[*node, int] {
	return func(yield func(*node, int) bool) {
		if t.root != nil {
			t.root.walk(index, yield)
		}
	}
}

func (n *node) walk(skip int, yield func(*node, int) bool) bool {
	if skip >= int(n.count) {
		return true
	}
	if n.height == 0 {
		return yield(n, skip)
	}
	for i := range int(n.width) {
		child := n.child(i)
		if !child.walk(skip, yield) {
			return false
		}
		skip = max(skip-int(child.count), 0)
	}
	return true
}

func (t tree) leaves() (all []*node) {
	for leaf := range t.leavesFrom(0) {
		all = append(all, leaf)
	}
	return all
}

// firstRange returns the first range in or below a node.
func (n *node) firstRange() (first Range) {
	for n.height > 0 {
		n = n.child(0)
	}
	r := leafReader{items: n.items}
	r.readRange(&first)
	return first
}

// rangesFrom yields the ranges from an index on, a leaf at a time. The slice is valid only during each call.
func (t tree) rangesFrom(index int) iter.Seq[[]Range] {
	return func(yield func([]Range) bool) {
		space := make([]Range, 0, leafItems)
		for leaf, skip := range t.leavesFrom(index) {
			if !yield(leaf.appendRanges(space)[skip:]) {
				return
			}
		}
	}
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

func rangesIn(leaves []*node) leafQueue[Range] {
	return leafQueue[Range]{leaves: leaves, read: (*node).appendRanges}
}

func batchesIn(leaves []*node) leafQueue[Batch] {
	return leafQueue[Batch]{leaves: leaves, read: (*node).appendBatches}
}

// equalItems compares two trees, whose leaves may end at different items.
func equalItems[T any](a, b tree, itemsIn func([]*node) leafQueue[T], equal func(a, b *T) bool) bool {
	if a.root == b.root {
		return true
	}
	if a.len() != b.len() || a.size() != b.size() {
		return false
	}
	mine, theirs := itemsIn(a.leaves()), itemsIn(b.leaves())
	for mine.next() != nil {
		if !equal(mine.next(), theirs.next()) {
			return false
		}
		mine.skip()
		theirs.skip()
	}
	return true
}

// unshared returns the leaves of two regular trees, less most of those that both have. It walks the trees side by
// side, and does not enter a node that they share, so it takes time by how much they differ.
func unshared(a, b tree) (onlyA, onlyB []*node) {
	left, right := newDescent(a), newDescent(b)
	for {
		switch x, y := left.top(), right.top(); {
		case x == nil && y == nil:
			return left.leaves, right.leaves
		case x == y:
			left.pop()
			right.pop()
		case y == nil, x != nil && opensBefore(x, y):
			left.open()
		default:
			right.open()
		}
	}
}

// opensBefore reports which of two nodes to give up as unshared. The higher one may hold the other. Of two at
// one height, the one that ends first cannot come later in the other tree.
func opensBefore(x, y *node) bool {
	if x.height != y.height {
		return x.height > y.height
	}
	return x.last.less(y.last)
}

// A descent walks a tree in order, and enters only the nodes that it is told to.
type descent struct {
	stack  []*node // the nodes that are yet to be passed, with the first one on top
	leaves []*node // those that it has entered
}

func newDescent(t tree) descent {
	if t.root == nil {
		return descent{}
	}
	return descent{stack: []*node{t.root}}
}

// top returns the next node, or nil at the end.
func (d *descent) top() *node {
	if len(d.stack) == 0 {
		return nil
	}
	return d.stack[len(d.stack)-1]
}

func (d *descent) pop() { d.stack = d.stack[:len(d.stack)-1] }

// open replaces the next node with its children, or collects it if it is a leaf.
func (d *descent) open() {
	n := d.top()
	d.pop()
	if n.height == 0 {
		d.leaves = append(d.leaves, n)
	}
	start := len(d.stack)
	d.stack = n.appendChildren(d.stack)
	slices.Reverse(d.stack[start:])
}
