package ledgerinfo

import (
	"math"
	"slices"
	"sync/atomic"
)

// A tree holds a cursor's ranges, or its batches. It is an immutable B+ tree: a change makes new nodes
// from one leaf up to the root, and shares all others. So a change costs about the same at any
// size, copies of a Cursor cannot affect each other, and two versions are compared by the nodes that differ.
//
// The tree does not look into its leaves; cursor_leaf.go does. The zero value is empty.
type tree struct {
	root *node

	// irregular says that the items were not as acknowledgements keep them when the tree was built, as a
	// record may have them. Such a tree keeps their order, but a search in it may miss.
	irregular bool
}

const (
	leafItems = 128 // the most items in a leaf
	fanout    = 32  // the most children of a branch

	// A node with less than a quarter of that is joined with its neighbour.
	sparseShare = 4
)

// A key is a position without unknown fields. An item's key is the last entry that it covers.
type key struct{ ledger, entry int64 }

var (
	lowestKey  = key{math.MinInt64, math.MinInt64}
	highestKey = key{math.MaxInt64, math.MaxInt64}
)

func (k key) less(other key) bool {
	return k.ledger < other.ledger || k.ledger == other.ledger && k.entry < other.entry
}

// next returns the key after k. The highest key has none, and returns itself.
func (k key) next() key {
	switch {
	case k.entry < math.MaxInt64:
		return key{k.ledger, k.entry + 1}
	case k.ledger < math.MaxInt64:
		return key{k.ledger + 1, math.MinInt64}
	}
	return k
}

func (p *Position) key() key     { return key{p.LedgerID, p.EntryID} }
func (k key) position() Position { return Position{LedgerID: k.ledger, EntryID: k.entry} }

// A node is a leaf, which has items, or else has a branch. Only its gaps ever change.
type node struct {
	count  int32 // of the items in and below it
	height int32 // 0 for a leaf
	size   int64 // of those items, as protobuf
	last   key   // of the last of them

	items string // of a leaf, encoded

	*branch // nil in a leaf

	gaps atomic.Pointer[gapCount] // see Cursor.Backlog
}

func (t tree) len() int {
	if t.root == nil {
		return 0
	}
	return int(t.root.count)
}

func (t tree) size() int64 {
	if t.root == nil {
		return 0
	}
	return t.root.size
}

// childFor returns the first child that reaches k, or else the last.
func (n *node) childFor(k key) int {
	low, high := 0, int(n.width)-1
	for low < high {
		middle := (low + high) / 2
		if n.lasts[middle].less(k) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// leafFor returns the first leaf that reaches k, or else the last, and the last key before that leaf.
// The leaf is nil if the tree is empty, and the key is lowestKey if the leaf is the first.
func (t tree) leafFor(k key) (leaf *node, before key) {
	leaf, before = t.root, lowestKey
	for leaf != nil && leaf.height > 0 {
		i := leaf.childFor(k)
		if i > 0 {
			before = leaf.lasts[i-1]
		}
		leaf = leaf.child(i)
	}
	return leaf, before
}

// siblings are up to two neighbouring nodes. If there is one, it is the first.
type siblings [2]*node

func (s *siblings) nodes() []*node {
	switch {
	case s[0] == nil:
		return nil
	case s[1] == nil:
		return s[:1]
	}
	return s[:]
}

// A joiner makes one or two leaves of the items in two.
type joiner func(a, b *node) siblings

// replace returns the tree with other leaves in place of leafFor(k).
func (t tree) replace(k key, leaves siblings, join joiner) tree {
	if t.root != nil {
		leaves = t.root.replace(k, leaves, join)
	}
	if leaves[0] == nil {
		return tree{}
	}
	t.root = leaves[0]
	if leaves[1] != nil {
		t.root = newBranch(leaves[:])
	}
	for t.root.height > 0 && t.root.width == 1 { // a root needs two children
		t.root = t.root.child(0)
	}
	return t
}

// replace returns the nodes that take n's place: none if it is left empty, and two if it has overflowed.
func (n *node) replace(k key, leaves siblings, join joiner) siblings {
	if n.height == 0 {
		return leaves
	}
	i := n.childFor(k)
	made := n.child(i).replace(k, leaves, join)
	isOne := made[0] != nil && made[1] == nil
	if isOne && (!made[0].isSparse() || n.width == 1) {
		return siblings{n.withChild(i, made[0])}
	}

	var space [fanout + 1]*node
	children := slices.Replace(n.appendChildren(space[:0]), i, i+1, made.nodes()...)
	if isOne { // the child is sparse, and is joined with the next, or if it is the last, with the one before
		i = min(i, len(children)-2)
		joined := joinNodes(children[i], children[i+1], join)
		children = slices.Replace(children, i, i+2, joined.nodes()...)
	}
	return newBranches(children)
}

func (n *node) isSparse() bool {
	if n.height == 0 {
		return n.count < leafItems/sparseShare
	}
	return n.width < fanout/sparseShare
}

func joinNodes(a, b *node, join joiner) siblings {
	if a.height == 0 {
		return join(a, b)
	}
	return newBranches(b.appendChildren(a.appendChildren(nil)))
}
