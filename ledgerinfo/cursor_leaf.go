package ledgerinfo

import (
	"encoding/binary"
	"iter"

	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

// A leaf holds its items as varints, each position as a step from the one before. That takes three
// or four bytes for a usual range, and has room for any. This form is never stored.
//
//	range: flags | step to its lower end | step to its upper end | [three strings of unknown fields]
//	batch: flags | step to its position  | word count | words    | [two strings of unknown fields]

// The flags of an item.
const (
	firstInNewLedger  = 1 << iota // the first step has a ledger, and then the entry itself
	secondInNewLedger             // likewise the second
	withUnknown
)

// A leafWriter encodes the items of one leaf.
type leafWriter struct {
	count int32
	size  int64
	last  key
}

// appendStep appends the step to k. If that leads to another ledger, it sets flag in the byte at flags.
func (w *leafWriter) appendStep(b []byte, k key, flags int, flag byte) []byte {
	from := w.last
	w.last = k
	if k.ledger != from.ledger {
		b[flags] |= flag
		b = binary.AppendUvarint(b, uint64(k.ledger-from.ledger))
		from.entry = beforeFirst
	}
	return binary.AppendUvarint(b, uint64(k.entry-from.entry))
}

func appendUnknown(b []byte, flags int, all ...internedFields) []byte {
	b[flags] |= withUnknown
	for _, unknown := range all {
		b = append(binary.AppendUvarint(b, uint64(len(unknown.fields()))), unknown.fields()...)
	}
	return b
}

func (w *leafWriter) appendRange(b []byte, r *Range) []byte {
	flags := len(b)
	b = w.appendStep(append(b, 0), r.Lower.key(), flags, firstInNewLedger)
	b = w.appendStep(b, r.Upper.key(), flags, secondInNewLedger)
	w.count++
	if r.hasUnknown() {
		w.size += int64(len(r.appendField(nil)))
		return appendUnknown(b, flags, r.unknown, r.Lower.unknown, r.Upper.unknown)
	}
	w.size += int64(r.usualSize())
	return b
}

func (w *leafWriter) appendBatch(b []byte, batch *Batch) []byte {
	flags := len(b)
	b = w.appendStep(append(b, 0), batch.Position.key(), flags, firstInNewLedger)
	b = binary.AppendUvarint(b, uint64(len(batch.DeleteSet)))
	for _, word := range batch.DeleteSet {
		b = binary.AppendUvarint(b, uint64(word))
	}
	w.count++
	w.size += int64(batch.fieldSize())
	if batch.hasUnknown() {
		return appendUnknown(b, flags, batch.unknown, batch.Position.unknown)
	}
	return b
}

// finish returns the leaf of the items in b, or nil if there is none, and starts the next.
func (w *leafWriter) finish(b []byte) *node {
	if w.count == 0 {
		return nil
	}
	leaf := &node{count: w.count, size: w.size, last: w.last, items: string(b)}
	*w = leafWriter{}
	return leaf
}

// A leafReader decodes the items of one leaf. It checks nothing, since a leafWriter has made them.
type leafReader struct {
	items string
	at    int
	last  key
}

func (r *leafReader) done() bool { return r.at == len(r.items) }

func (r *leafReader) number() (n int64) {
	for shift := 0; ; shift += 7 {
		b := r.items[r.at]
		r.at++
		if n |= int64(b&0x7f) << (shift & 63); b < 0x80 {
			return n
		}
	}
}

func (r *leafReader) step(inNewLedger bool) Position {
	if inNewLedger {
		r.last = key{r.last.ledger + r.number(), beforeFirst}
	}
	r.last.entry += r.number()
	return r.last.position()
}

func (r *leafReader) readUnknown(all ...*internedFields) {
	for _, unknown := range all {
		n := int(r.number())
		*unknown = internFields(wire.Canonical(r.items[r.at : r.at+n]))
		r.at += n
	}
}

func (r *leafReader) readRange(next *Range) {
	flags := r.number()
	next.Lower = r.step(flags&firstInNewLedger != 0)
	next.Upper = r.step(flags&secondInNewLedger != 0)
	if next.unknown = (internedFields{}); flags&withUnknown != 0 {
		r.readUnknown(&next.unknown, &next.Lower.unknown, &next.Upper.unknown)
	}
}

// readBatch appends the batch's words to words, and returns that.
func (r *leafReader) readBatch(next *Batch, words []int64) []int64 {
	flags := r.number()
	*next = Batch{Position: r.step(flags&firstInNewLedger != 0)}
	if n := int(r.number()); n > 0 {
		for range n {
			words = append(words, r.number())
		}
		next.DeleteSet = words[len(words)-n : len(words) : len(words)]
	}
	if flags&withUnknown != 0 {
		r.readUnknown(&next.unknown, &next.Position.unknown)
	}
	return words
}

// appendRanges appends the ranges of a leaf, which may be nil.
func (n *node) appendRanges(dst []Range) []Range {
	if n == nil {
		return dst
	}
	for r := (leafReader{items: n.items}); !r.done(); {
		dst = append(dst, Range{})
		r.readRange(&dst[len(dst)-1])
	}
	return dst
}

// appendBatches appends the batches of a leaf, which may be nil. Their words are appended to words.
func (n *node) appendBatches(dst []Batch, words []int64) []Batch {
	if n == nil {
		return dst
	}
	for r := (leafReader{items: n.items}); !r.done(); {
		dst = append(dst, Batch{})
		words = r.readBatch(&dst[len(dst)-1], words)
	}
	return dst
}

// usualLeafSize is room for the items of nearly any leaf, which can then be encoded on the stack.
const usualLeafSize = 16 * leafItems

// rangeLeaves returns up to two leaves' worth of ranges in as few leaves as hold them.
func rangeLeaves(ranges []Range) siblings {
	if half := len(ranges) / 2; len(ranges) > leafItems {
		return siblings{rangeLeaves(ranges[:half])[0], rangeLeaves(ranges[half:])[0]}
	}
	var w leafWriter
	b := make([]byte, 0, usualLeafSize)
	for i := range ranges {
		b = w.appendRange(b, &ranges[i])
	}
	return siblings{w.finish(b)}
}

// batchLeaves is rangeLeaves for batches.
func batchLeaves(batches []Batch) siblings {
	if half := len(batches) / 2; len(batches) > leafItems {
		return siblings{batchLeaves(batches[:half])[0], batchLeaves(batches[half:])[0]}
	}
	var w leafWriter
	b := make([]byte, 0, usualLeafSize)
	for i := range batches {
		b = w.appendBatch(b, &batches[i])
	}
	return siblings{w.finish(b)}
}

func joinRanges(a, b *node) siblings { return rangeLeaves(b.appendRanges(a.appendRanges(nil))) }

func joinBatches(a, b *node) siblings {
	return batchLeaves(b.appendBatches(a.appendBatches(nil, nil), nil))
}

// A treeBuilder makes a tree of the ranges, or the batches, that it is given in any order.
type treeBuilder struct {
	writer    leafWriter
	buffer    []byte
	leaves    []*node
	end       key // of the last item
	started   bool
	irregular bool
}

func (b *treeBuilder) addRange(r *Range) {
	lower, upper := r.Lower.key(), r.Upper.key()
	if b.started && lower.less(b.end) || !lower.less(upper) || min(lower.entry, upper.entry) < beforeFirst {
		b.irregular = true
	}
	b.buffer = b.writer.appendRange(b.buffer, r)
	b.added(upper)
}

func (b *treeBuilder) addBatch(batch *Batch) {
	if b.started && !b.end.less(batch.Position.key()) || batch.Position.EntryID < 0 || isComplete(batch.DeleteSet) {
		b.irregular = true
	}
	b.buffer = b.writer.appendBatch(b.buffer, batch)
	b.added(batch.Position.key())
}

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
	first := leaf.firstRange()
	b.irregular = b.irregular || b.started && first.Lower.key().less(b.end)
	b.leaves, b.end, b.started = append(b.leaves, leaf), leaf.last, true
}

func (b *treeBuilder) tree() tree {
	b.endLeaf()
	return newTree(b.leaves, b.irregular)
}

// firstRange returns the first range in or below a node.
func (n *node) firstRange() (first Range) {
	for n.height > 0 {
		n = n.children[0]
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
