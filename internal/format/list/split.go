package list

import (
	"slices"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

// A list above maxWhole bytes is split. Its last block stays in the head, where
// a rollover changes it, unless that block is above maxInline.
const (
	maxWhole  = 64 << 10
	maxInline = 32 << 10
)

// Sum returns the block's sum.
func (b *Block) Sum() manifest.Sum {
	b.sumOnce.Do(func() { b.sum = manifest.SumOf(b.data) })
	return b.sum
}

// Segment returns the record that stores b as a segment: a native ledger list
// of that one block.
func (b *Block) Segment() []byte {
	return appendColumns(nil, envelope.Header{Native: true, Method: b.method, Size: b.size}, []*Block{b}, "")
}

// Split is a list divided into segments and a head.
type Split struct {
	Segments []*Block
	inline   []*Block
	tail     wire.Canonical
	header   envelope.Header
}

// Split divides l as a store keeps it. It returns nil if l belongs in one node,
// because it is small or c does not write the native format.
func (l List) Split(c *envelope.Codec) (*Split, error) {
	h, err := l.header(c)
	if err != nil || !h.Native || l.len == 0 {
		return nil, err
	}
	blocks := l.blocks(h)
	if envelope.Overhead+bodySize(blocks, l.tail) <= maxWhole {
		return nil, nil
	}
	n := len(blocks)
	if len(blocks[n-1].data) <= maxInline {
		n--
	}
	if n == 0 {
		return nil, nil
	}
	h.Body = envelope.Manifest
	return &Split{Segments: blocks[:n], inline: blocks[n:], tail: l.tail, header: h}, nil
}

// Head returns the head's record, given where each of s.Segments is stored. The head itself holds a columns body.
func (s *Split) Head(dir manifest.DirID, ids []manifest.SegmentID) []byte {
	rest := appendBody(make([]byte, 0, bodySize(s.inline, s.tail)), s.inline, s.tail, s.header.Method)
	return (&manifest.Manifest{Header: s.header, Dir: dir, Segments: ids, Rest: rest}).Record()
}

// A Joiner puts a split list together again.
type Joiner struct {
	*manifest.Manifest

	// The totals of the segments that ReadSegment has accepted, which must stay within the limits.
	size, ledgers atomic.Int64
}

// ReadSegment verifies and reads one of m's segments. It is safe for concurrent
// use, and stops allocating once the segments add up to more than m declares.
func (m *Joiner) ReadSegment(id manifest.SegmentID, record []byte) (*Chunk, error) {
	h, body, err := envelope.Parse(record)
	switch {
	case err != nil:
		return nil, err
	case h.Body != envelope.Columns:
		return nil, errs.Corruptf("it holds no columns")
	case m.size.Add(int64(h.Size)) > int64(m.Header.Size):
		return nil, errs.Corruptf("the segments hold more than the manifest declares")
	}
	if err := checkLen(int(m.ledgers.Load())); err != nil {
		return nil, err
	}
	l, err := parseColumns(h, body)
	if err != nil {
		return nil, err
	}
	if len(l.chunks) != 1 || l.tail != "" || l.chunks[0].Block().Sum() != id.Sum {
		return nil, errs.Corruptf("it is not the segment that the manifest lists")
	}
	m.ledgers.Add(int64(l.len))
	return l.chunks[0], nil
}

// Block returns the native form in which c was last read or written, or nil.
func (c *Chunk) Block() *Block { return c.block.Load() }

// Newest returns what the head itself holds: the newest ledgers, and the list's other fields.
func (m *Joiner) Newest() (List, error) { return parseBody(m.Header, m.Rest) }

// Join returns the whole list, given the chunk of each of m's segments.
func (m *Joiner) Join(segments []*Chunk) (List, error) {
	newest, err := m.Newest()
	if err != nil {
		return List{}, err
	}
	l := newList(slices.Concat(segments, newest.chunks), newest.tail)
	if err := checkLen(l.len); err != nil {
		return List{}, err
	}
	if err := checkDeclared(l, m.Header); err != nil {
		return List{}, err
	}
	return l, nil
}
