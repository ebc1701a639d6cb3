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

// A usual range has no flags, and two steps of one byte.
const (
	usualRangeSize = 3
	maxUsualStep   = 0x7f
)

func isUsualRange(items string) bool { return items[0] == 0 && items[1]|items[2] <= maxUsualStep }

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
	w.count++
	w.size += int64(r.fieldSize())
	gap, length := uint64(r.Lower.EntryID-w.last.entry), uint64(r.Upper.EntryID-r.Lower.EntryID)
	inOneLedger := r.Lower.LedgerID == w.last.ledger && r.Upper.LedgerID == w.last.ledger
	if inOneLedger && gap|length <= maxUsualStep && !r.hasUnknown() {
		w.last.entry = r.Upper.EntryID
		return append(b, 0, byte(gap), byte(length))
	}
	flags := len(b)
	b = w.appendStep(append(b, 0), r.Lower.key(), flags, firstInNewLedger)
	b = w.appendStep(b, r.Upper.key(), flags, secondInNewLedger)
	if r.hasUnknown() {
		return appendUnknown(b, flags, r.unknown, r.Lower.unknown, r.Upper.unknown)
	}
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
	if s := r.items[r.at:]; isUsualRange(s) {
		lower := r.last.entry + int64(s[1])
		r.at, r.last.entry = r.at+usualRangeSize, lower+int64(s[2])
		*next = Range{Lower: Position{LedgerID: r.last.ledger, EntryID: lower}, Upper: r.last.position()}
		return
	}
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

// skipUsualRanges passes up to most usual ranges that end by an entry, and returns how many. It is what
// makes a large leaf cheap to search.
func (r *leafReader) skipUsualRanges(most int, end int64) (n int) {
	items, entry := r.items[r.at:], r.last.entry
	for ; n < most && len(items) >= usualRangeSize; n++ {
		flags, gap, length := items[0], items[1], items[2]
		next := entry + int64(gap) + int64(length)
		if flags != 0 || gap|length > maxUsualStep || next > end {
			break
		}
		items, entry = items[usualRangeSize:], next
	}
	r.at, r.last.entry = r.at+n*usualRangeSize, entry
	return n
}

func (r *leafReader) unreadUsualRange() {
	r.at -= usualRangeSize
	r.last.entry -= int64(r.items[r.at+1]) + int64(r.items[r.at+2])
}

// peekBatch returns the key of the next batch, or false at the leaf's end.
func (r leafReader) peekBatch() (key, bool) {
	if r.done() {
		return key{}, false
	}
	flags := r.number()
	r.step(flags&firstInNewLedger != 0)
	return r.last, true
}

func (r *leafReader) skipBatch() {
	flags := r.number()
	r.step(flags&firstInNewLedger != 0)
	for range r.number() {
		r.number()
	}
	if flags&withUnknown != 0 {
		r.readUnknown(new(internedFields), new(internedFields))
	}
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

// rangeLeaves returns up to two leaves' worth of ranges in as few leaves as hold them.
func rangeLeaves(ranges []Range) siblings {
	if half := len(ranges) / 2; len(ranges) > leafItems {
		return siblings{rangeLeaves(ranges[:half])[0], rangeLeaves(ranges[half:])[0]}
	}
	var w leafWriter
	b := make([]byte, 0, 8*leafItems)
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
	b := make([]byte, 0, 8*leafItems)
	for i := range batches {
		b = w.appendBatch(b, &batches[i])
	}
	return siblings{w.finish(b)}
}

func joinRanges(a, b *node) siblings {
	return rangeLeaves(b.appendRanges(a.appendRanges(make([]Range, 0, 2*leafItems))))
}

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

// copyUsualRanges adds the usual ranges that r is at, as far as they end by limit. The range that r read
// last must be the last that was added.
func (b *treeBuilder) copyUsualRanges(r *leafReader, limit key) {
	w := &b.writer
	if w.count == 0 || r.last.entry < 0 { // a leaf's first range is a step from zero
		return
	}
	// They stop where an entry's varint gets longer, so that all have one size as protobuf.
	start := r.last.position()
	size := (&Range{Lower: start, Upper: start}).usualSize()
	end := int64(1)<<min(7*wire.SizeVarint(uint64(start.EntryID)), 62) - 1
	if limit.less(key{start.LedgerID, end}) {
		if end = limit.entry; limit.ledger != start.LedgerID {
			return
		}
	}
	from := r.at
	n := r.skipUsualRanges(leafItems-int(w.count), end)
	b.buffer = append(b.buffer, r.items[from:r.at]...)
	w.count, w.size, w.last = w.count+int32(n), w.size+int64(n*size), r.last
	b.added(r.last)
}

func (b *treeBuilder) tree() tree {
	b.endLeaf()
	return newTree(b.leaves, b.irregular)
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
