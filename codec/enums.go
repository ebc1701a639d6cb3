package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
)

// Compression is an algorithm, by Pulsar's wire number. Its text form is its
// name, in any letter case.
type Compression uint8

// The compressions.
const (
	None   Compression = 0
	LZ4    Compression = 1
	Zlib   Compression = 2
	Zstd   Compression = 3
	Snappy Compression = 4
)

// Format is a kind of envelope. Its text form is its name, in any letter case.
type Format uint8

const (
	// Pulsar is the format that Pulsar brokers read.
	Pulsar Format = 0
	// Native is smaller and faster, and a store splits a large ledger list in
	// it over several nodes. Pulsar brokers refuse it.
	Native Format = 1
)

// Level says how hard a compressor tries. Its text form is "default" or "best".
type Level uint8

const (
	// DefaultLevel is tuned for ledger lists.
	DefaultLevel Level = 0
	// Best trades time for size.
	Best Level = 1
)

// Body says what a record holds. Its text form is its name.
type Body uint8

const (
	// Protobuf is a payload, which [Codec.Decode] returns.
	Protobuf Body = 0
	// Columns is a whole ledger list in the native format.
	Columns Body = 1
	// Manifest is the head of a native ledger list whose segments are in a store.
	Manifest Body = 2
	// PackedCursor is a native cursor with its ranges in columns.
	PackedCursor Body = 3
	// CursorManifest is the head of a native cursor whose segments are in a store.
	CursorManifest Body = 4
)

// IsPacked reports whether a record is a native cursor with its ranges in columns, or the head of one.
func (b Body) IsPacked() bool { return b == PackedCursor || b == CursorManifest }

// IsManifest reports whether a record is only a head, whose segments are in a store.
func (b Body) IsManifest() bool { return envelope.Body(b).IsManifest() }

var (
	compressions = enum[Compression]{"compression", compress.Names()}
	formats      = enum[Format]{"format", []string{"pulsar", "native"}}
	levels       = enum[Level]{"level", []string{"default", "best"}}
	bodies       = enum[Body]{"body", []string{"protobuf", "columns", "manifest", "packed", "cursor-manifest"}}
)

func (c Compression) String() string { return compressions.name(c) }
func (f Format) String() string      { return formats.name(f) }
func (l Level) String() string       { return levels.name(l) }
func (b Body) String() string        { return bodies.name(b) }

// MarshalText returns the name in lower case.
func (c Compression) MarshalText() ([]byte, error) { return compressions.marshal(c) }

// MarshalText returns the name in lower case.
func (f Format) MarshalText() ([]byte, error) { return formats.marshal(f) }

// MarshalText returns the name in lower case.
func (l Level) MarshalText() ([]byte, error) { return levels.marshal(l) }

// MarshalText returns the name in lower case.
func (b Body) MarshalText() ([]byte, error) { return bodies.marshal(b) }

// UnmarshalText parses a name. Its error lists the valid ones.
func (c *Compression) UnmarshalText(text []byte) error { return compressions.parse(c, text) }

// UnmarshalText parses a name. Its error lists the valid ones.
func (f *Format) UnmarshalText(text []byte) error { return formats.parse(f, text) }

// UnmarshalText parses a name. Its error lists the valid ones.
func (l *Level) UnmarshalText(text []byte) error { return levels.parse(l, text) }

// UnmarshalText parses a name. Its error lists the valid ones.
func (b *Body) UnmarshalText(text []byte) error { return bodies.parse(b, text) }

// enum names the values of T, from zero up.
type enum[T ~uint8] struct {
	kind  string
	names []string
}

func (e enum[T]) name(v T) string {
	if int(v) >= len(e.names) {
		return fmt.Sprintf("%s(%d)", e.kind, uint8(v))
	}
	return e.names[v]
}

func (e enum[T]) check(v T) error {
	if int(v) >= len(e.names) {
		return e.unknown(fmt.Sprint(uint8(v)))
	}
	return nil
}

func (e enum[T]) marshal(v T) ([]byte, error) {
	if err := e.check(v); err != nil {
		return nil, err
	}
	return []byte(e.names[v]), nil
}

func (e enum[T]) parse(v *T, text []byte) error {
	i := slices.Index(e.names, strings.ToLower(strings.TrimSpace(string(text))))
	if i < 0 {
		return e.unknown(string(text))
	}
	*v = T(i)
	return nil
}

func (e enum[T]) unknown(value string) error {
	return fmt.Errorf("unknown %s %q: use one of %s", e.kind, value, strings.Join(e.names, ", "))
}

func formatOf(native bool) Format {
	if native {
		return Native
	}
	return Pulsar
}

func levelOf(m compress.Method) Level {
	if m.Best {
		return Best
	}
	return DefaultLevel
}
