package compress

import (
	"bytes"
	"encoding/binary"

	"github.com/ledgermeta/ledgermeta/internal/format/scratch"
)

// A Part is one stretch of a payload, compressed so that it can be joined to others
// without compressing any of them again. It never changes.
type Part struct {
	data []byte
	lz4  lz4Ends
}

// A joiner is how an algorithm's bodies are made of parts.
type joiner struct {
	// cut makes a part of a whole compressed body, which it may keep.
	cut func(body []byte) Part
	// join appends the body of a payload of size bytes.
	join func(dst []byte, parts []*Part, size int) []byte
}

// joiners has no entry for Zlib: one decoder reads a zlib stream to its end, and the text that the
// parts share would be lost with each new start.
var joiners = map[Algorithm]joiner{
	Zstd:   {cut: func(frames []byte) Part { return Part{data: frames} }, join: joinFrames},
	Snappy: {cut: cutSnappy, join: joinSnappy},
	LZ4:    {cut: cutLZ4, join: joinLZ4},
}

// Joins reports whether a body of this algorithm can be made of parts.
func (a Algorithm) Joins() bool {
	_, ok := joiners[a]
	return ok
}

// Part compresses src.
func (m Method) Part(src []byte) Part {
	buf := scratch.Get(len(src) + len(src)/4 + Slack) // above the worst case of each algorithm
	defer buf.Release()
	return m.Algorithm.PartOf(m.Append(buf.B, src))
}

// Guided reports whether package zframe or lzblock is to write a cursor's parts, given where its fields are.
// That is quicker and smaller than a general search, except at the best level.
func (m Method) Guided() bool { return !m.Best && (m.Algorithm == Zstd || m.Algorithm == LZ4) }

// GuidedPart is Part with a writer from package zframe or lzblock.
// If write returns false, the general compressor is used.
func (m Method) GuidedPart(src []byte, write func(dst []byte) ([]byte, bool)) Part {
	buf := scratch.Get(len(src))
	defer buf.Release()
	if frame, ok := write(buf.B); ok {
		return m.Algorithm.PartOf(frame)
	}
	return m.Part(src)
}

// PartOf returns a Part that holds a copy of body, which must be valid.
func (a Algorithm) PartOf(body []byte) Part { return joiners[a].cut(bytes.Clone(body)) }

// Join appends the body that holds the parts' contents in order, size bytes in all.
func (a Algorithm) Join(dst []byte, parts []*Part, size int) []byte {
	return joiners[a].join(dst, parts, size)
}

// JoinedSize bounds what Join appends.
func JoinedSize(parts []*Part) int {
	size := binary.MaxVarintLen32
	for _, p := range parts {
		size += len(p.data) + 1 // merging two lengths of LZ4's can take a byte more
	}
	return size
}

// joinFrames concatenates the parts, since a zstd body may be any number of frames.
func joinFrames(dst []byte, parts []*Part, _ int) []byte {
	for _, p := range parts {
		dst = append(dst, p.data...)
	}
	return dst
}
