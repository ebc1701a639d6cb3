package envelope

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/scratch"
)

// Limits on a payload's size. The ceiling keeps every sum of sizes within an
// int32, which is what the header holds and what an int may be.
const (
	defaultMaxSize = 256 << 20
	MaxSizeCeiling = 1 << 30
)

// Errors for bodies that are not a payload.
var (
	ErrColumns   = errors.New("the record is in native columns: read it with ledgerinfo.Decode or DecodeCursor")
	ErrSegmented = errors.New("the record is only the manifest of a segmented ledger list or cursor: " +
		"the rest is in other nodes, so read it through the store")
)

// Codec is the internal form of a codec.Codec. It has methods that the record packages
// need, and that users should not see.
type Codec struct {
	form      Header
	threshold int
	maxSize   int // zero means defaultMaxSize
}

// NewCodec returns a Codec that gives its records the format and method of form.
// The caller must have validated the arguments.
func NewCodec(form Header, threshold, maxSize int) *Codec {
	return &Codec{form, threshold, maxSize}
}

var defaultCodec = NewCodec(Header{Method: compress.Method{Algorithm: compress.Zstd}}, 16<<10, 0)

// OrDefault returns c, or the default Codec if c is nil.
func (c *Codec) OrDefault() *Codec {
	if c == nil {
		return defaultCodec
	}
	return c
}

// Form returns the header of a compressed record, without its size.
func (c *Codec) Form() Header { return c.form }

// Threshold returns the size up to which a payload is not compressed.
func (c *Codec) Threshold() int { return c.threshold }

// MaxSize returns the size of the largest payload.
func (c *Codec) MaxSize() int { return cmp.Or(c.maxSize, defaultMaxSize) }

// CheckSize refuses a payload size above MaxSize.
func (c *Codec) CheckSize(size int64) error {
	if limit := c.MaxSize(); size > int64(limit) {
		return errs.TooLargef("uncompressed size is %d bytes, and the limit (MaxSize) is %d", size, limit)
	}
	return nil
}

// Compresses reports whether c compresses a payload of this size.
func (c *Codec) Compresses(size int) bool {
	return c.form.Method.Algorithm != compress.None && size > c.threshold
}

// Encode appends the record for payload to dst.
func (c *Codec) Encode(dst, payload []byte) ([]byte, error) {
	if err := c.CheckSize(int64(len(payload))); err != nil {
		return nil, err
	}
	h := Header{Native: c.form.Native, Size: len(payload)}
	if c.Compresses(len(payload)) {
		// Compressors want room for the worst case, which dst should not keep.
		buf := scratch.Get(len(payload) + len(payload)/128 + 2*Overhead)
		defer buf.Release()
		packed := h
		packed.Method = c.form.Method
		buf.B = packed.Append(buf.B, func(b []byte) []byte { return packed.Method.Append(b, payload) })
		if len(buf.B) < len(payload) {
			return append(dst, buf.B...), nil
		}
	}
	if !h.Native && SafeBare(payload) {
		return append(dst, payload...), nil
	}
	return h.Append(dst, func(b []byte) []byte { return append(b, payload...) }), nil
}

// Open is Parse, and also checks the declared size against MaxSize and against
// what the body could expand to.
func (c *Codec) Open(record []byte) (Header, []byte, error) {
	h, body, err := Parse(record)
	if err != nil {
		return Header{}, nil, err
	}
	var impossible error
	if h.Enveloped && h.Body == Protobuf {
		impossible = h.Method.Algorithm.Check(body, h.Size)
	}
	tooLarge := c.CheckSize(int64(h.Size))
	switch {
	case impossible != nil && tooLarge != nil:
		return Header{}, nil, fmt.Errorf("%w; %w", impossible, tooLarge)
	case impossible != nil:
		return Header{}, nil, impossible
	case tooLarge != nil:
		return Header{}, nil, tooLarge
	}
	return h, body, nil
}

// Expand appends the payload of an opened record to dst.
func (h Header) Expand(dst, body []byte) ([]byte, error) {
	if err := notPayload[h.Body]; err != nil {
		return nil, err
	}
	return h.Method.Algorithm.Expand(dst, body, h.Size)
}

var notPayload = [...]error{
	Protobuf: nil, Columns: ErrColumns, Manifest: ErrSegmented, PackedCursor: ErrColumns, CursorManifest: ErrSegmented,
}

// Borrow returns the payload of an opened record, which is valid until buf is
// released. It copies nothing if the body is not compressed.
func (h Header) Borrow(body []byte) (payload []byte, buf *scratch.Buffer, err error) {
	if err := notPayload[h.Body]; err != nil {
		return nil, nil, err
	}
	if h.Method.Algorithm == compress.None && len(body) == h.Size {
		return body, nil, nil
	}
	buf = scratch.Get(h.Size + compress.Slack)
	payload, err = h.Expand(buf.B, body)
	return payload, buf, err
}
