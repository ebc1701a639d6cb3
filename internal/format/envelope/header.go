// Package envelope reads and writes the wrapping of a record:
//
//	Pulsar:  47 78       | metadata size (4) | metadata | body
//	native:  FF 4C 4D 31 | metadata size (2) | metadata | body
//
// docs/formats.md describes both. Package codec is its public API.
package envelope

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

var (
	pulsarMagic = []byte{0x47, 0x78}
	nativeMagic = []byte{0xFF, 0x4C, 0x4D, 0x31}
)

// prefixSize covers magic and metadata size, in either envelope.
const prefixSize = 6

// Overhead is the most that an envelope adds to its body.
const Overhead = 32

// The metadata's fields. Brokers skip those from 100 on.
const (
	fieldCompression = 1
	fieldSize        = 2
	fieldChecksum    = 100
	fieldBody        = 101
	fieldLevel       = 102
)

// Body says what a native envelope holds. Its values are wire numbers.
type Body uint8

// The kinds of body. Pulsar's envelope only ever holds Protobuf.
const (
	Protobuf       Body = 0
	Columns        Body = 1
	Manifest       Body = 2
	PackedCursor   Body = 3
	CursorManifest Body = 4
)

// IsManifest reports whether a record of this kind has segments.
func (b Body) IsManifest() bool { return b == Manifest || b == CursorManifest }

// Header describes a record. A bare one has only a Size.
type Header struct {
	Enveloped   bool
	Native      bool
	Checksummed bool
	Method      compress.Method
	Body        Body
	Size        int // of the payload; for any other body, as protobuf
}

// Parse splits a record into header and body, and verifies any checksum.
func Parse(record []byte) (Header, []byte, error) {
	native := bytes.HasPrefix(record, nativeMagic)
	if !native && !bytes.HasPrefix(record, pulsarMagic) {
		if prefixDamaged(record) {
			return Header{}, nil, errs.Corruptf("the envelope's magic number is damaged")
		}
		return Header{Size: len(record)}, record, nil
	}
	if len(record) < prefixSize {
		return Header{}, nil, errs.Corruptf("cut short: %d bytes leave no room for the metadata size", len(record))
	}
	size := binary.BigEndian.Uint32(record[2:])
	if native {
		size &= 0xFFFF
	}
	if rest := len(record) - prefixSize; int64(size) > int64(rest) {
		return Header{}, nil, errs.Corruptf("metadata size is %d bytes, but only %d remain", size, rest)
	}
	end := prefixSize + int(size)
	m, err := readMetadata(record[:end])
	if err == nil {
		err = m.verify(record, native)
	}
	if err != nil {
		return Header{}, nil, err
	}
	h, err := m.header(native)
	return h, record[end:], err
}

// metadata is an envelope's metadata as it was read, before validation.
type metadata struct {
	compression, size, body, level uint64
	hasCompression, hasSize        bool
	checksumAt                     int // offset in the record, or 0
}

func readMetadata(head []byte) (metadata, error) {
	var m metadata
	for rest := head[prefixSize:]; len(rest) > 0; {
		f, err := wire.Next(rest)
		if err != nil {
			return m, errs.Corruptf("metadata: %w", err)
		}
		rest = rest[len(f.Raw):]
		switch {
		case f.Is(fieldCompression, protowire.VarintType):
			m.compression, m.hasCompression = f.Uint, true
		case f.Is(fieldSize, protowire.VarintType):
			m.size, m.hasSize = f.Uint, true
		case f.Is(fieldChecksum, protowire.Fixed32Type):
			m.checksumAt = len(head) - len(rest) - checksumSize
		case f.Is(fieldBody, protowire.VarintType):
			m.body = f.Uint
		case f.Is(fieldLevel, protowire.VarintType):
			m.level = f.Uint
		}
	}
	return m, nil
}

func (m metadata) verify(record []byte, native bool) error {
	switch {
	case m.checksumAt != 0:
		if !checksumMatches(record[:prefixSize], record, m.checksumAt) {
			return errs.Corruptf("checksum mismatch: the record is damaged or cut short")
		}
	case native:
		return errs.Corruptf("metadata has no checksum")
	case prefixDamaged(record):
		return errs.Corruptf("the envelope's metadata size is damaged")
	}
	return nil
}

func (m metadata) header(native bool) (Header, error) {
	if !native {
		m.body = uint64(Protobuf)
	}
	switch {
	case m.body > uint64(CursorManifest):
		return Header{}, fmt.Errorf("%w: unknown body kind %d", errs.NewerFormat, m.body)
	case !m.hasCompression:
		return Header{}, errs.Corruptf("metadata has no compression type")
	case !compress.Known(m.compression):
		cause := errs.Corrupt
		if native {
			cause = errs.NewerFormat // the checksum matched, so a later release wrote this
		}
		return Header{}, fmt.Errorf("%w: unknown compression type %d (known, from 0: %s)",
			cause, int64(m.compression), strings.Join(compress.Names(), ", "))
	case !m.hasSize:
		return Header{}, errs.Corruptf("metadata has no uncompressed size")
	case int64(m.size) < 0:
		return Header{}, errs.Corruptf("declared size is negative: %d", int64(m.size))
	case m.size > math.MaxInt32:
		return Header{}, errs.Corruptf("declared size %d overflows 32 bits", m.size)
	}
	return Header{
		Enveloped:   true,
		Native:      native,
		Checksummed: m.checksumAt != 0,
		Method:      compress.Method{Algorithm: compress.Algorithm(m.compression), Best: m.level == 1},
		Body:        Body(m.body),
		Size:        int(m.size),
	}, nil
}

// Append writes an envelope with h's format, method, body kind and size around
// whatever body appends.
func (h Header) Append(dst []byte, body func(dst []byte) []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, prefixSize)...)
	dst = wire.AppendInt(dst, fieldCompression, int64(h.Method.Algorithm))
	dst = wire.AppendInt(dst, fieldSize, int64(h.Size))
	if h.Body != Protobuf {
		dst = wire.AppendInt(dst, fieldBody, int64(h.Body))
	}
	if h.Method.Best && h.Method.Algorithm != compress.None {
		dst = wire.AppendInt(dst, fieldLevel, 1)
	}
	// The checksum goes last, where prefixDamaged expects it.
	dst = protowire.AppendTag(dst, fieldChecksum, protowire.Fixed32Type)
	at := len(dst) - start
	dst = body(protowire.AppendFixed32(dst, 0))

	record := dst[start:]
	putPrefix(record, h.Native, at+checksumSize-prefixSize)
	binary.LittleEndian.PutUint32(record[at:], checksum(record[:prefixSize], record, at))
	return dst
}

// AppendJoined is Append for a body that is made of parts.
func (h Header) AppendJoined(dst []byte, parts []*compress.Part) []byte {
	dst = slices.Grow(dst, Overhead+compress.JoinedSize(parts))
	return h.Append(dst, func(b []byte) []byte { return h.Method.Algorithm.Join(b, parts, h.Size) })
}

func putPrefix(dst []byte, native bool, metadataSize int) {
	binary.BigEndian.PutUint32(dst[2:], uint32(metadataSize))
	if native {
		copy(dst, nativeMagic)
	} else {
		copy(dst, pulsarMagic)
	}
}
