package ledgerinfo

// A branch is a node's children. Copying them would be most of a change's cost, so the versions of a branch
// share one array, and each holds the few children that differ from it as patches.
type branch struct {
	shared  *childArray
	lasts   *[fanout]key      // of the children
	patches [maxPatches]*node // those in use come first
	patched [maxPatches]uint8 // the index of the child that each patch replaces
	width   int32             // how many children there are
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

// appendChildren appends the children to dst. A leaf, whose branch is nil, has none.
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

// setChild is for a branch that has just been copied, and that no tree has yet.
func (b *branch) setChild(i int, child *node) {
	for n, patch := range &b.patches {
		if patch == nil || int(b.patched[n]) == i {
			b.patches[n], b.patched[n] = child, uint8(i)
			return
		}
	}
	all := new(childArray)
	b.appendChildren(all[:0])
	all[i] = child
	b.shared, b.patches = all, [maxPatches]*node{}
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

// withChild returns n with one child replaced. It reads no other child, since each read may miss the cache.
func (n *node) withChild(i int, child *node) *node {
	old, b := n.child(i), nodeOf(*n.branch, n.height)
	b.setChild(i, child)
	b.count = n.count - old.count + child.count
	b.size = n.size - old.size + child.size
	b.last = n.last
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
		b.count += child.count
		b.size += child.size
		b.last, b.lasts[i] = child.last, child.last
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
