package ledgerinfo

import (
	"encoding/binary"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/lzblock"
	"github.com/ledgermeta/ledgermeta/internal/format/mark"
	"github.com/ledgermeta/ledgermeta/internal/format/zframe"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
)

// rangesPerFrame keeps a frame within zframe.MaxSize, even if every range has the longest numbers.
// Smaller frames would spread better over cores, but each must store the ranges' common bytes again.
const rangesPerFrame = 20_000

// shortTail is how much of a cursor's other fields may share the last frame of ranges,
// where they are hardly compressed. A frame of their own would cost more.
const shortTail = 128

// rangeOffsets are where each of a cursor's ranges begins in its protobuf, and then
// where the last one ends.
type rangeOffsets []uint32

// add records an offset. On a nil receiver it does nothing.
func (o *rangeOffsets) add(offset int) {
	if o != nil {
		*o = append(*o, uint32(offset))
	}
}

var offsetBuffers = sync.Pool{New: func() any { return new(rangeOffsets) }}

// appendFrames appends a record whose ranges are in frames of their own, written by package zframe
// or lzblock. A general compressor does badly on ranges: it finds matches by chance, whose distances
// cost more than the one byte in which a range differs from the one before.
func appendFrames(dst []byte, h envelope.Header, payload []byte, offsets rangeOffsets) []byte {
	h.Size = len(payload)
	starts, tail := offsets[:len(offsets)-1], int(offsets[len(offsets)-1])
	if len(payload)-tail <= shortTail {
		tail = len(payload)
	}

	frames := (len(starts) + rangesPerFrame - 1) / rangesPerFrame
	parts := make([]*compress.Part, frames, frames+1)
	_ = parallel.Do(frames, parallel.Cores(tail), func(n int) error {
		first, next := len(starts)*n/frames, len(starts)*(n+1)/frames
		from, to := 0, tail
		if n > 0 {
			from = int(starts[first])
		}
		if next < len(starts) {
			to = int(starts[next])
		}
		part := h.Method.GuidedPart(payload[from:to], func(dst []byte) ([]byte, bool) {
			return frameOfRanges{payload[from:to], starts[first:next], from}.append(dst, h.Method.Algorithm)
		})
		parts[n] = &part
		return nil
	})
	if tail < len(payload) {
		part := h.Method.Part(payload[tail:])
		parts = append(parts, &part)
	}
	return h.AppendJoined(dst, parts)
}

// A frameOfRanges is the content of one frame.
type frameOfRanges struct {
	src    []byte
	starts rangeOffsets // of its ranges, each plus base
	base   int
}

// With fewer ranges to a ledger than this, a cursor is spread thinly over its ledgers.
const thinSpread = 64

const (
	fieldHeader = 2               // the tag and the length that begin a short range or position
	ledgerIDAt  = fieldHeader + 1 // the offset of the ledger ID in a position's field, after the ID's tag
)

// append compresses the frame, or returns false if a general compressor does better.
func (f frameOfRanges) append(dst []byte, a compress.Algorithm) ([]byte, bool) {
	isThin := len(f.starts)/f.countLedgers() < thinSpread
	switch {
	case a == compress.Zstd:
		return f.appendZstd(dst, isThin)
	case isThin:
		return dst, false
	}
	return lzblock.AppendLZ4Rows(dst, f.src, f.starts, f.base)
}

// appendZstd takes each range for a near copy of the one before. If the cursor is spread thinly, a range
// may be more like one of an earlier ledger, so a wider search has a try too.
func (f frameOfRanges) appendZstd(dst []byte, isThin bool) ([]byte, bool) {
	out, ok := zframe.AppendRows(dst, f.src, f.starts, f.base)
	if !ok || !isThin {
		return out, ok
	}
	// A match may best begin at a position's tag, if its ledger ID is new, or else at that ID.
	for _, ledgerMark := range []int{0, ledgerIDAt} {
		other, ok := zframe.AppendIrregular(nil, f.src, f.marks(ledgerMark))
		if ok && len(other) < len(out)-len(dst) {
			out = append(out[:len(dst)], other...)
		}
	}
	return out, true
}

// countLedgers returns about how many ledgers the ranges begin in, by the first byte of each ID.
func (f frameOfRanges) countLedgers() int {
	ledgers, last := 1, byte(0)
	for _, start := range f.starts {
		if id := f.src[int(start)-f.base+fieldHeader+ledgerIDAt]; id != last {
			ledgers, last = ledgers+1, id
		}
	}
	return ledgers
}

// marks returns where to look for matches in each end of each range: at an offset, and at the entry.
func (f frameOfRanges) marks(ledgerMark int) []mark.Mark {
	marks := make([]mark.Mark, 0, 4*len(f.starts))
	for _, start := range f.starts {
		at := int(start) - f.base + fieldHeader
		if f.src[at-1] >= 0x80 { // unknown fields have given the range a longer length
			continue
		}
		const ends = 2 // the ledger and the entry of each end are a kind of mark of their own
		for end := range uint8(ends) {
			_, idSize := binary.Uvarint(f.src[at+ledgerIDAt:])
			marks = append(marks, mark.At(at+ledgerMark, end), mark.At(at+ledgerIDAt+idSize, ends+end))
			at += fieldHeader + int(f.src[at+1])
		}
	}
	return marks
}
