package ledgerinfo

import (
	"encoding/binary"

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

// isUsualRange reports whether the first of some encoded ranges is usual.
func isUsualRange(items string) bool { return items[0] == 0 && items[1]|items[2] <= maxUsualStep }

// A leafWriter encodes the items of one leaf.
type leafWriter struct {
	count int32
	size  int64 // of the items, as protobuf
	last  key   // where the next step starts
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

// appendUnknown appends an item's unknown fields, and notes that in the byte at flags.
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
	at    int // the offset of the next item
	last  key // where the next step starts
}

func (r *leafReader) done() bool { return r.at == len(r.items) }

// number reads a varint.
func (r *leafReader) number() (n int64) {
	for shift := 0; ; shift += 7 {
		b := r.items[r.at]
		r.at++
		n |= int64(b&0x7f) << (shift & 63) // the mask spares the compiler a check of the shift
		if b < 0x80 {
			return n
		}
	}
}

// step is the reverse of leafWriter.appendStep.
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

// readUsualRange returns the entries of the next range, which must be usual.
func (r *leafReader) readUsualRange() (lower, upper int64) {
	s := r.items[r.at:][:usualRangeSize]
	lower = r.last.entry + int64(s[1])
	r.at, r.last.entry = r.at+usualRangeSize, lower+int64(s[2])
	return lower, r.last.entry
}

func (r *leafReader) readRange(next *Range) {
	if isUsualRange(r.items[r.at:]) {
		lower, _ := r.readUsualRange()
		*next = Range{Lower: Position{LedgerID: r.last.ledger, EntryID: lower}, Upper: r.last.position()}
		return
	}
	flags := r.number()
	next.Lower = r.step(flags&firstInNewLedger != 0)
	next.Upper = r.step(flags&secondInNewLedger != 0)
	next.unknown = internedFields{}
	if flags&withUnknown != 0 {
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

// skipUsualRanges passes the usual ranges that end at or before the entry end, but no more than most, and returns
// how many. It is what makes a large leaf cheap to search.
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

// unreadUsualRange goes back over the last range that was read, which must be usual.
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

// appendBatches appends the batches of a leaf, which may be nil. The caller owns each DeleteSet.
func (n *node) appendBatches(dst []Batch) []Batch {
	if n == nil {
		return dst
	}
	var words []int64 // of all the batches, which saves an allocation for each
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
	return batchLeaves(b.appendBatches(a.appendBatches(nil)))
}
