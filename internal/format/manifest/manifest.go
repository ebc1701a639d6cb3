// Package manifest reads and writes the head of a record that is stored in segments. Its body is:
//
//	directory | segment count | segment IDs | what the head itself holds
//
// A ledger list and a cursor differ in the last part, and in what their segments are. See docs/formats.md.
package manifest

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/column"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
)

// Sum identifies a segment's contents: the first half of their SHA-256.
type Sum [16]byte

// SumOf returns the sum of data.
func SumOf(data []byte) Sum {
	full := sha256.Sum256(data)
	return Sum(full[:])
}

// SegmentID names a segment. The nonce is new each time that a segment is stored,
// so a name that has been deleted does not come back.
type SegmentID struct {
	Sum   Sum
	Nonce [4]byte
}

const segmentIDSize = len(Sum{}) + 4

// DirID names the node that holds a record's segments.
type DirID [16]byte

// A Manifest is a head.
type Manifest struct {
	Header   envelope.Header
	Dir      DirID
	Segments []SegmentID
	Rest     []byte // what the head itself holds
}

// Record returns the head's record.
func (m *Manifest) Record() []byte {
	size := envelope.Overhead + len(m.Dir) + binary.MaxVarintLen32 + len(m.Segments)*segmentIDSize + len(m.Rest)
	return m.Header.Append(make([]byte, 0, size), func(b []byte) []byte {
		b = append(b, m.Dir[:]...)
		b = binary.AppendUvarint(b, uint64(len(m.Segments)))
		for _, id := range m.Segments {
			b = append(append(b, id.Sum[:]...), id.Nonce[:]...)
		}
		return append(b, m.Rest...)
	})
}

// Parse reads a head. The result refers to record's bytes.
// For an intact record that is not a head, it returns nil.
func Parse(record []byte) (*Manifest, error) {
	h, body, err := envelope.Parse(record)
	if err != nil || !h.Body.IsManifest() {
		return nil, err
	}
	m := &Manifest{Header: h}
	r := &column.Reader{Data: body}
	copy(m.Dir[:], r.Bytes("directory", len(m.Dir)))
	m.Segments = make([]SegmentID, r.Count("segment count", len(r.Data)/segmentIDSize))
	for i := range m.Segments {
		id := &m.Segments[i]
		copy(id.Sum[:], r.Bytes("segment", len(id.Sum)))
		copy(id.Nonce[:], r.Bytes("segment", len(id.Nonce)))
	}
	if r.Err != nil {
		return nil, errs.Corruptf("manifest: %w", r.Err)
	}
	m.Rest = r.Data
	return m, nil
}
