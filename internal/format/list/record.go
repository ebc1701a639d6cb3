package list

import (
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/format/scratch"
)

// Encode appends l's record to dst.
func (l List) Encode(dst []byte, c *envelope.Codec) ([]byte, error) {
	h, err := l.header(c)
	if err != nil {
		return nil, err
	}
	if h.Native {
		return appendColumns(dst, h, l.blocks(h), l.tail), nil
	}
	if c.Compresses(h.Size) && h.Method.Algorithm.Joins() {
		if record := l.appendJoined(dst, h); len(record)-len(dst) < h.Size {
			return record, nil
		}
	}
	if !c.Compresses(h.Size) && !l.onlyUnknown() {
		record := slices.Grow(dst, h.Size)[:len(dst)+h.Size]
		l.writeProto(record[len(dst):])
		if envelope.SafeBare(record[len(dst):]) {
			return record, nil
		}
	}
	buf := scratch.Get(h.Size)
	defer buf.Release()
	payload := buf.B[:h.Size]
	l.writeProto(payload)
	if l.onlyUnknown() {
		return envelope.Header{Size: h.Size}.Append(dst, func(b []byte) []byte { return append(b, payload...) }), nil
	}
	return c.Encode(dst, payload)
}

// onlyUnknown reports whether l has fields, but none that we know. Much junk, such as "hi",
// parses as such a message. So a real list of that kind is stored in an envelope.
func (l List) onlyUnknown() bool {
	if l.len > 0 {
		return false
	}
	rest := l.tail
	rest.CutBytes(field.ListTerminated)
	rest.CutBytes(field.ListProperties)
	return rest != "" && rest == l.tail
}

// header returns the header that c gives l, unless l is above a limit.
func (l List) header(c *envelope.Codec) (envelope.Header, error) {
	size := l.Size()
	if err := checkLen(l.len); err != nil {
		return envelope.Header{}, err
	}
	if err := c.CheckSize(size); err != nil {
		return envelope.Header{}, err
	}
	h := c.Form()
	h.Size = int(size)
	return h, nil
}

// Decode reads a binary record that envelope.Codec.Open has split, and keeps no reference to it.
func Decode(h envelope.Header, body []byte) (List, error) {
	switch h.Body {
	case envelope.Columns:
		return parseColumns(h, body)
	case envelope.PackedCursor, envelope.CursorManifest:
		return List{}, errs.Corruptf("%w: it is a packed cursor, not a ledger list", errs.WrongKind)
	}
	if l, ok := parseFrames(h, body); ok {
		return l, nil
	}
	payload, buf, err := h.Borrow(body)
	defer buf.Release()
	if err != nil {
		return List{}, err
	}
	l, err := ParseProto(payload)
	if err == nil && !h.Enveloped && l.onlyUnknown() {
		return List{}, errs.Corruptf("ledger list: it sets no field that a ledger list has")
	}
	return l, err
}
