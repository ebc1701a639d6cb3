package list

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/lzblock"
	"github.com/ledgermeta/ledgermeta/internal/format/mark"
	"github.com/ledgermeta/ledgermeta/internal/format/scratch"
	"github.com/ledgermeta/ledgermeta/internal/format/zframe"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
)

// appendJoined writes Pulsar's envelope around a body that is made of one part for each
// chunk, and one for the tail. It compresses only the chunks that are not yet compressed.
func (l List) appendJoined(dst []byte, h envelope.Header) []byte {
	parts := encodeMissing(l.chunks,
		func(c *Chunk) *compress.Part {
			if cached := c.compressed.Load(); cached != nil && cached.method == h.Method {
				return &cached.part
			}
			return nil
		},
		func(c *Chunk) *compress.Part { return c.compress(h.Method) })
	if l.tail != "" {
		tail := h.Method.Part([]byte(l.tail))
		parts = append(parts, &tail)
	}
	return h.AppendJoined(dst, parts)
}

// encodeMissing returns an encoded form of each chunk: the cached one, or else
// a new one. The new ones are made in parallel if they are large enough.
func encodeMissing[T any](chunks []*Chunk, cached, encode func(*Chunk) *T) []*T {
	forms := make([]*T, len(chunks))
	var missing []int
	var size int64
	for n, c := range chunks {
		forms[n] = cached(c)
		if forms[n] == nil {
			missing = append(missing, n)
			size += c.size
		}
	}
	_ = parallel.Do(len(missing), parallel.Cores(int(size)), func(i int) error {
		forms[missing[i]] = encode(chunks[missing[i]])
		return nil
	})
	return forms
}

// compress returns c's protobuf in compressed form, and caches it.
func (c *Chunk) compress(m compress.Method) *compress.Part {
	plain := scratch.Get(int(c.size))
	defer plain.Release()
	payload := plain.B[:c.size]

	result := &compressedChunk{method: m}
	if g, ok := c.guide(m); ok {
		marks := markers.Get().(*marker)
		defer markers.Put(marks)
		*marks = marker{guide: g, all: marks.all[:0]}
		c.writeProto(payload, marks)
		result.part = m.GuidedPart(payload, func(dst []byte) ([]byte, bool) { return g.write(dst, payload, marks.all) })
	} else {
		c.writeProto(payload, nil)
		result.part = m.Part(payload)
	}
	c.compressed.Store(result)
	return &result.part
}

// The kinds of mark (see package mark). Kinds below numValues belong to a row's values.
const (
	markLedger = numValues + iota
	markOffload
	markBooleans
	markDriver                            // the first of driverKinds, chosen by the driver's index
	markText   = markDriver + driverKinds // the first of textKinds, chosen by the text's first bytes

	driverKinds = 64
	textKinds   = 128
)

// A guide is a compressor that is told where a chunk's fields are, and the choice of fields to mark for it.
type guide struct {
	write writer

	// values are the row values that get a mark. The other values mostly share only their last bytes
	// with earlier ones, and a matcher finds those by extending the next mark's match backwards.
	values valueSet

	// fewDrivers leaves most drivers unmarked, for a matcher that finds a driver from the next ledger.
	// The last ledger has no next, so its driver is marked, and so is the one before, to be matched.
	fewDrivers bool
}

// A writer appends src in compressed form, or returns false if src does not suit it.
type writer func(dst, src []byte, marks []mark.Mark) ([]byte, bool)

// A valueSet has a bit for each index into Row.Values.
type valueSet uint8

const allValues valueSet = 1<<numValues - 1

// guide returns the guided compressor for c, or false if a general compressor does better.
func (c *Chunk) guide(m compress.Method) (guide, bool) {
	offloaded := len(c.drivers) > 1
	switch {
	case m.Best:
		return guide{}, false
	case m.Algorithm == compress.Zstd && c.uniform() && offloaded:
		// A UUID never repeats, and the matches before the other values reach into them.
		return guide{write: zframe.Append, values: 1<<Entries | 1<<Timestamp | c.recurring(Size)}, true
	case m.Algorithm == compress.Zstd && c.uniform():
		return guide{write: zframe.Append, values: allValues}, true
	case m.Algorithm == compress.Zstd:
		return guide{write: zframe.AppendIrregular, values: 1 << Entries}, true
	}
	write, ok := blockWriters[m.Algorithm]
	// Package lzblock is only faster if ledgers are long and have few marks, as offloaded ones do.
	if !ok || !offloaded || !c.uniform() {
		return guide{}, false
	}
	values := c.recurring(Entries) | c.recurring(Size)
	return guide{write: write, values: values, fewDrivers: true}, true
}

var blockWriters = map[compress.Algorithm]writer{
	compress.LZ4:    lzblock.AppendLZ4,
	compress.Snappy: lzblock.AppendSnappy,
}

// recurring returns the set of just this value if two of c's first rows agree in it, as when
// ledgers are closed at a limit or messages are of one size. Otherwise the set is empty.
func (c *Chunk) recurring(value int) valueSet {
	const sample = 24
	rows := c.rows[:min(len(c.rows), sample)]
	for i := range rows {
		for j := range i {
			if rows[i].Values[value] == rows[j].Values[value] {
				return 1 << value
			}
		}
	}
	return 0
}

// uniform reports whether c's ledgers are alike but for their numbers, as most are.
// Ledgers with different drivers, properties or sets of fields need a wider search for matches.
func (c *Chunk) uniform() bool {
	changes := 0
	for i := 1; i < len(c.rows); i++ {
		if c.rows[i].Flags != c.rows[i-1].Flags {
			changes++
		}
	}
	return len(c.drivers) <= 2 && len(c.extras) == 1 && changes <= 4+len(c.rows)/32
}

// A marker collects the marks of a chunk.
type marker struct {
	guide
	all []mark.Mark
}

var markers = sync.Pool{New: func() any { return new(marker) }}

// parseFrames reads a zstd record that we wrote frame by frame, on all cores, and caches each frame
// in its chunk. If every frame is a run of whole fields, the result is the same as from reading the
// payload in one piece. Otherwise, and on any error, parseFrames returns false, and the caller
// reads the payload in one piece.
func parseFrames(h envelope.Header, body []byte) (List, bool) {
	// Only the checksum shows that the frames are ours, and so within the limits
	// of a broker's decoder when they are written again.
	if !h.Checksummed || h.Body != envelope.Protobuf || h.Method.Algorithm != compress.Zstd {
		return List{}, false
	}
	frames := compress.Frames(body, h.Size)
	// Ledgers are counted as frames are read, so no one frame may hold very many.
	tooLarge := func(f compress.Frame) bool { return f.Size > zframe.MaxSize }
	if len(frames) == 0 || slices.ContainsFunc(frames, tooLarge) {
		return List{}, false
	}
	pieces := make([]piece, len(frames))
	var ledgers atomic.Int64
	err := parallel.Do(len(frames), parallel.Cores(h.Size), func(i int) (err error) {
		pieces[i], err = parseFrame(frames[i], h.Method, &ledgers)
		return err
	})
	if err != nil {
		return List{}, false
	}
	l, err := assemble(pieces)
	return l, err == nil
}

func parseFrame(f compress.Frame, m compress.Method, ledgers *atomic.Int64) (piece, error) {
	buf := scratch.Get(f.Size + compress.Slack)
	defer buf.Release()
	data, err := compress.Zstd.Expand(buf.B, f.Data, f.Size)
	if err != nil {
		return piece{}, err
	}
	p, err := run{data: data, ledgers: f.Size / minLedgerSize}.parse()
	if err != nil {
		return piece{}, err
	}
	if p.verbatim && len(p.chunks) == 1 {
		p.chunks[0].compressed.Store(&compressedChunk{method: m, part: compress.Zstd.PartOf(f.Data)})
	}
	soFar := ledgers.Add(int64(newList(p.chunks, "").len))
	return p, checkLen(int(soFar))
}
