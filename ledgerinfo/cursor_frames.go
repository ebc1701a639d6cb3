package ledgerinfo

import (
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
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

// appendFrames appends a zstd record whose ranges are in frames of their own, written by package
// zframe. A general compressor does badly on ranges: it finds matches by chance, whose distances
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
			return zframe.AppendRows(dst, payload[from:to], starts[first:next], from)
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
