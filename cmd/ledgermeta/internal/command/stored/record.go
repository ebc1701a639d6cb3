// Package stored loads and writes records for the commands, and holds the parts that their reports share.
package stored

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/storage/oversize"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

// Value is a ledger list or a cursor.
type Value interface{ HasUnknownFields() bool }

// A Kind is what differs between storing a ledger list and storing a cursor.
type Kind[T Value] struct {
	ID     store.Kind
	Noun   string
	Table  func(*store.Store) store.Table[T]
	Decode func([]byte, *codec.Codec) (T, error)
	Encode func([]byte, T, *codec.Codec) ([]byte, error)
}

// The two kinds of record that commands read and write whole.
var (
	Lists = Kind[ledgerinfo.Info]{
		store.KindLedgers, "ledger list", (*store.Store).Ledgers, ledgerinfo.Decode, ledgerinfo.Encode,
	}
	Cursors = Kind[ledgerinfo.Cursor]{
		store.KindCursor, "cursor", (*store.Store).Cursors, ledgerinfo.DecodeCursor, ledgerinfo.EncodeCursor,
	}
)

// A Record is one version of a stored ledger list or cursor.
type Record[T Value] struct {
	view.Storage
	Node  []byte
	Value T
}

// Exists reports whether the record's node is there, even if reading the node failed.
func (r Record[T]) Exists() bool { return r.Version != store.Version{} }

// Load reads a record and how it is stored.
// If the node is there but cannot be decoded, Load returns its bytes and version with the error.
func (k Kind[T]) Load(ctx context.Context, s *store.Store, name store.Name) (Record[T], error) {
	rec, err := k.LoadNode(ctx, s, name)
	if err != nil {
		return rec, err
	}
	if rec.Header.Body.IsManifest() {
		whole, err := k.Table(s).GetStored(ctx, name)
		return recordOf(name, whole), err
	}
	if rec.Value, err = k.Decode(rec.Node, nil); err != nil {
		return rec, fmt.Errorf("%s %v: %w", k.Noun, name, err)
	}
	return rec, nil
}

// LoadNode is [Kind.Load] without decoding the value.
func (k Kind[T]) LoadNode(ctx context.Context, s *store.Store, name store.Name) (Record[T], error) {
	node, version, err := k.Table(s).Raw(ctx, name)
	return recordOf(name, store.Stored[T]{Node: node, Version: version}), err
}

func recordOf[T Value](name store.Name, from store.Stored[T]) Record[T] {
	header, _ := codec.Inspect(from.Node) // decoding the node reports the same error
	storage := view.Storage{
		Name:        name,
		Version:     from.Version,
		Header:      header,
		NodeSize:    len(from.Node),
		SegmentSize: from.SegmentSize,
	}
	return Record[T]{Storage: storage, Node: from.Node, Value: from.Value}
}

// IsUnreadable reports whether err means that a record is there, but cannot be decoded.
func IsUnreadable(err error) bool {
	return errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrTooLarge) ||
		errors.Is(err, store.ErrNewerFormat) || errors.Is(err, codec.ErrSegmented)
}

// EncodeReplacement encodes v with c, and returns the record and its header.
// It warns if Pulsar could read a record with the header old, but may not read the new one.
func (k Kind[T]) EncodeReplacement(a *cli.App, old codec.Header, v T, c *codec.Codec) ([]byte, codec.Header, error) {
	record, err := k.Encode(nil, v, c)
	if err != nil {
		return nil, codec.Header{}, err
	}
	h, err := codec.Inspect(record)
	WarnOfForm(a, k.ID, old, h)
	return record, h, err
}

// Write stores v with c in place of old, or as a new record if old does not exist.
// It returns the version and header that the record then has.
func (k Kind[T]) Write(
	ctx context.Context, a *cli.App, s *store.Store, old Record[T], v T, c *codec.Codec,
) (now view.Storage, err error) {
	if _, now.Header, err = k.EncodeReplacement(a, old.Header, v, c); err != nil {
		return now, err
	}
	a.BackUpOneRecord(old.Name)
	table := k.Table(s.WithCodec(c))
	if old.Exists() {
		now.Version, err = table.Update(ctx, old.Name, v, old.Version)
	} else {
		now.Version, err = table.Create(ctx, old.Name, v)
	}
	if errors.Is(err, store.ErrTooLarge) {
		record := oversize.WrittenBy(c, k.ID == store.KindCursor, now.Header)
		record.ForPulsar = a.MustSuitPulsar()
		flags := record.Flags()
		err = fmt.Errorf("%w (see %s)", err, strings.Join(append(flags, "--max-request-size"), ", "))
	}
	return now, err
}
