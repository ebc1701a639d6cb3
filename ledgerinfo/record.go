package ledgerinfo

import (
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/scratch"
	"github.com/ledgermeta/ledgermeta/internal/format/zframe"
)

// Errors match these with [errors.Is]. All but ErrWrongKind are package codec's.
var (
	// ErrCorrupt means that a record is damaged, or is no record at all.
	ErrCorrupt = codec.ErrCorrupt
	// ErrWrongKind means that a cursor was read as a ledger list, or the
	// reverse. Such an error matches ErrCorrupt too.
	ErrWrongKind = errs.WrongKind
	// ErrTooLarge means that a record is above the codec's MaxSize, or has more than five
	// million ledgers, or as many ranges and batches.
	ErrTooLarge = codec.ErrTooLarge
	// ErrNewerFormat means that a record is intact, but needs a later release.
	ErrNewerFormat = codec.ErrNewerFormat
	// ErrSegmented means that a record is only a manifest, which the store that
	// holds its segments must read.
	ErrSegmented = codec.ErrSegmented
)

// Encode appends the record for info to dst, in the form that c writes. Its
// protobuf is canonical: fields by number, unknown ones last, ledgers by ID.
// A nil c is [codec.Default].
func Encode(dst []byte, info Info, c *codec.Codec) ([]byte, error) {
	return list.List(info).Encode(dst, unwrapCodec(c))
}

// unwrapCodec returns the internal form of c, or of the default codec if c is nil.
func unwrapCodec(c *codec.Codec) *envelope.Codec { return (*envelope.Codec)(c).OrDefault() }

// Decode reads a ledger list in any stored form: either envelope, bare protobuf,
// or protobuf text. An empty record is an empty list. As a broker does, it
// sorts the ledgers and keeps the last of a repeated ID.
//
// Decode validates the whole record and keeps no reference to it. Of c, which
// may be nil, it uses only MaxSize.
func Decode(record []byte, c *codec.Codec) (Info, error) {
	h, body, err := unwrapCodec(c).Open(record)
	if err != nil {
		return Info{}, err
	}
	l, err := list.Decode(h, body)
	if err != nil && !h.Enveloped {
		if body, err = ledgerText.toBinary(record, err); err == nil {
			l, err = list.ParseProto(body)
		}
	}
	if err != nil {
		return Info{}, err
	}
	return Info(l), nil
}

// EncodeCursor appends the record for cursor to dst, in the form that c writes.
// In the native format its ranges are packed as columns. Pulsar reads a compressed cursor
// only from 2.11 on.
func EncodeCursor(dst []byte, cursor Cursor, c *codec.Codec) ([]byte, error) {
	if err := cursor.checkCounts(); err != nil {
		return nil, err
	}
	inner := unwrapCodec(c)
	h := inner.Form()
	if h.Native {
		return cursor.appendPacked(dst, inner)
	}

	size := cursor.Size()
	if err := inner.CheckSize(size); err != nil {
		return nil, err
	}
	buf := scratch.Get(int(size) + roomForARange)
	defer buf.Release()
	if !h.Method.Guided() || cursor.RangeCount()*minRangeSize < zframe.MinSize {
		return c.Encode(dst, cursor.appendProto(buf.B, nil))
	}
	offsets := offsetBuffers.Get().(*rangeOffsets)
	defer offsetBuffers.Put(offsets)
	*offsets = (*offsets)[:0]
	payload := cursor.appendProto(buf.B, offsets)
	if inner.Compresses(len(payload)) {
		if record := appendFrames(dst, h, payload, *offsets); len(record)-len(dst) < len(payload) {
			return record, nil
		}
	}
	return c.Encode(dst, payload)
}

// DecodeCursor is [Decode] for a cursor. An empty record is an error.
func DecodeCursor(record []byte, c *codec.Codec) (Cursor, error) {
	h, body, err := unwrapCodec(c).Open(record)
	if err != nil {
		return Cursor{}, err
	}
	if h.Body == envelope.PackedCursor {
		return parsePacked(h, body)
	}
	if h.Body == envelope.CursorManifest {
		return Cursor{}, ErrSegmented
	}
	if h.Body != envelope.Protobuf {
		return Cursor{}, errs.Corruptf("%w: it is a native ledger list, not a cursor", errs.WrongKind)
	}
	payload, buf, err := h.Borrow(body)
	defer buf.Release()
	if err != nil {
		return Cursor{}, err
	}
	cursor, err := parseCursor(payload)
	if err != nil && !h.Enveloped {
		if payload, err = cursorText.toBinary(record, err); err == nil {
			return parseCursor(payload)
		}
	}
	return cursor, err
}
