package ledgerinfo

// A leafEdit replaces a few neighbouring items of a leaf, and copies the bytes of all others. Since an
// item is a step from the one before, the new items must end where the old ones did, or else end the leaf.
type leafEdit struct {
	leaf        *node      // nil if the tree is empty
	start, next leafReader // the items between these two have been taken, and are to be replaced
	count       int32      // of the items that have been taken
	size        int64      // likewise
}

func newLeafEdit(leaf *node) leafEdit {
	if leaf == nil {
		return leafEdit{}
	}
	r := leafReader{items: leaf.items}
	return leafEdit{leaf: leaf, start: r, next: r}
}

// editRanges begins an edit at the last range that ends before k, or else at the first.
func editRanges(leaf *node, k key) leafEdit {
	e := newLeafEdit(leaf)
	var skipped Range
	for r := e.start; !r.done(); {
		if r.last.ledger == k.ledger && r.skipUsualRanges(len(r.items), k.entry-1) > 0 {
			e.start = r
			e.start.unreadUsualRange()
		}
		if r.done() {
			break
		}
		before := r
		r.readRange(&skipped)
		if !r.last.less(k) {
			break
		}
		e.start = before
	}
	e.next = e.start
	return e
}

// editBatches begins an edit at the first batch that is not before k.
func editBatches(leaf *node, k key) leafEdit {
	e := newLeafEdit(leaf)
	for r := e.start; !r.done(); e.start = r {
		r.skipBatch()
		if !r.last.less(k) {
			break
		}
	}
	e.next = e.start
	return e
}

// takeRange adds the next range to those that are replaced, and appends it to dst. At the leaf's end it does nothing.
func (e *leafEdit) takeRange(dst []Range) []Range {
	if e.next.done() {
		return dst
	}
	dst = append(dst, Range{})
	r := &dst[len(dst)-1]
	e.next.readRange(r)
	e.count, e.size = e.count+1, e.size+int64(r.fieldSize())
	return dst
}

// takeBatch is takeRange for a batch.
func (e *leafEdit) takeBatch(dst []Batch) []Batch {
	if e.next.done() {
		return dst
	}
	dst = append(dst, Batch{})
	b := &dst[len(dst)-1]
	e.next.readBatch(b, nil)
	e.count, e.size = e.count+1, e.size+int64(b.fieldSize())
	return dst
}

// putRanges returns the leaves that have ranges in place of those that were taken.
func (e *leafEdit) putRanges(ranges []Range) siblings {
	w, b := leafWriter{last: e.start.last}, make([]byte, 0, 64)
	for i := range ranges {
		b = w.appendRange(b, &ranges[i])
	}
	leaf := e.finish(&w, b)
	if leaf != nil && leaf.count > leafItems {
		return joinRanges(leaf, nil) // which splits it
	}
	return siblings{leaf}
}

// putBatches is putRanges for batches.
func (e *leafEdit) putBatches(batches []Batch) siblings {
	w, b := leafWriter{last: e.start.last}, make([]byte, 0, 64)
	for i := range batches {
		b = w.appendBatch(b, &batches[i])
	}
	leaf := e.finish(&w, b)
	if leaf != nil && leaf.count > leafItems {
		return joinBatches(leaf, nil) // which splits it
	}
	return siblings{leaf}
}

// finish returns the leaf that has w's items in place of those that were taken, or nil if it would be empty.
func (e *leafEdit) finish(w *leafWriter, items []byte) *node {
	if e.leaf == nil {
		return w.finish(items)
	}
	leaf := &node{count: e.leaf.count - e.count + w.count, size: e.leaf.size - e.size + w.size, last: e.leaf.last}
	if leaf.count == 0 {
		return nil
	}
	if e.next.done() {
		leaf.last = w.last
	}
	leaf.items = e.leaf.items[:e.start.at] + string(items) + e.leaf.items[e.next.at:]
	return leaf
}
