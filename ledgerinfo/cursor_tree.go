package ledgerinfo

import (
	"iter"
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

type node struct {
	count  int32 // of the items in and below it
	height int32 // 0 for a leaf
	size   int64 // of those items, as protobuf
	last   key   // of the last of them

	items string // of a leaf, encoded

	*branch // nil in a leaf

	gaps atomic.Pointer[gapCount] // see Cursor.Backlog
}

// A branch is a node's children. Its versions share what they can, since copying it is most of a change's cost.
type branch struct {
	shared  *childArray
	lasts   *[fanout]key // of the children
	patches [maxPatches]*node
	patched [maxPatches]uint8 // the index of the child that each patch replaces
	width   int32
}

type childArray [fanout]*node

// maxPatches is how many children may be replaced before all are copied.
const maxPatches = 4

func (b *branch) child(i int) *node {
	for n, patch := range &b.patches {
		if patch != nil && int(b.patched[n]) == i {
			return patch
		}
	}
	return b.shared[i]
}

// appendChildren appends nothing for a leaf.
func (b *branch) appendChildren(dst []*node) []*node {
	if b == nil {
		return dst
	}
	start := len(dst)
	dst = append(dst, b.shared[:b.width]...)
	for n, patch := range &b.patches {
		if patch != nil {
			dst[start+int(b.patched[n])] = patch
		}
	}
	return dst
}

func (b *branch) setChild(i int, child *node) {
	for n, patch := range &b.patches {
		if patch == nil || int(b.patched[n]) == i {
			b.patches[n], b.patched[n] = child, uint8(i)
			return
		}
	}
	all := new(childArray)
	b.appendChildren(all[:0])[i] = child
	b.shared, b.patches = all, [maxPatches]*node{}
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
		if middle := (low + high) / 2; n.lasts[middle].less(k) {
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
	for t.root.height > 0 && t.root.width == 1 {
		t.root = t.root.child(0)
	}
	return t
}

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
	if isOne {
		i = min(i, len(children)-2)
		joined := joinNodes(children[i], children[i+1], join)
		children = slices.Replace(children, i, i+2, joined.nodes()...)
	}
	return newBranches(children)
}

func (p *siblings) nodes() []*node {
	switch {
	case p[0] == nil:
		return nil
	case p[1] == nil:
		return p[:1]
	}
	return p[:]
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

// nodeOf makes a node and its branch in one allocation.
func nodeOf(b branch, height int32) *node {
	both := &struct {
		node
		own branch
	}{own: b}
	both.branch, both.height = &both.own, height
	return &both.node
}

// withChild is the usual case of replace. It reads no other child, since each read may miss the cache.
func (n *node) withChild(i int, child *node) *node {
	old, b := n.child(i), nodeOf(*n.branch, n.height)
	b.setChild(i, child)
	b.count, b.size, b.last = n.count-old.count+child.count, n.size-old.size+child.size, n.last
	if child.last != old.last {
		lasts := *n.lasts
		lasts[i] = child.last
		b.lasts, b.last = &lasts, lasts[b.width-1]
	}
	return b
}

func newBranch(nodes []*node) *node {
	b := nodeOf(branch{shared: new(childArray), lasts: new([fanout]key), width: int32(len(nodes))}, nodes[0].height+1)
	copy(b.shared[:], nodes)
	for i, child := range nodes {
		b.count, b.size, b.last = b.count+child.count, b.size+child.size, child.last
		b.lasts[i] = child.last
	}
	return b
}

// newBranches puts up to twice the fanout of children in as few branches as hold them.
func newBranches(children []*node) siblings {
	switch half := len(children) / 2; {
	case len(children) == 0:
		return siblings{}
	case len(children) > fanout:
		return siblings{newBranch(children[:half]), newBranch(children[half:])}
	}
	return siblings{newBranch(children)}
}

// newTree returns the tree of some leaves.
func newTree(level []*node, irregular bool) tree {
	for len(level) > 1 {
		var above []*node
		for children := range slices.Chunk(level, fanout) {
			above = append(above, newBranch(children))
		}
		level = above
	}
	if len(level) == 0 {
		return tree{}
	}
	return tree{root: level[0], irregular: irregular}
}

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

// unshared returns the leaves of each of two regular trees that the other does not have.
func unshared(a, b tree) (onlyA, onlyB []*node) {
	// Each stack has the nodes that are yet to be compared, with the first one on top.
	var stacks, only [2][]*node
	for i, t := range []tree{a, b} {
		if t.root != nil {
			stacks[i] = []*node{t.root}
		}
	}
	top := func(i int) *node { return stacks[i][len(stacks[i])-1] }
	open := func(i int) {
		n := top(i)
		stacks[i] = stacks[i][:len(stacks[i])-1]
		if n.height == 0 {
			only[i] = append(only[i], n)
		}
		for _, child := range slices.Backward(n.appendChildren(nil)) {
			stacks[i] = append(stacks[i], child)
		}
	}
	for len(stacks[0]) > 0 && len(stacks[1]) > 0 {
		switch x, y := top(0), top(1); {
		case x == y:
			stacks[0], stacks[1] = stacks[0][:len(stacks[0])-1], stacks[1][:len(stacks[1])-1]
		case x.height > y.height, x.height == y.height && x.last.less(y.last):
			open(0)
		default:
			open(1)
		}
	}
	for i := range stacks {
		for len(stacks[i]) > 0 {
			open(i)
		}
	}
	return only[0], only[1]
}
