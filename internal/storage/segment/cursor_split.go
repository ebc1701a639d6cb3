package segment

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A large cursor is a base, the changes since then, and a head. Each is a packed cursor, and
// [ledgerinfo.Cursor.WithChanges] puts them together. The head has the cursor's fields and its newest
// changes. When those outgrow it they become a segment, and when such segments pile up the base is written again.
const (
	// A cursor with up to this many ranges and batches is cheaper to write whole, unless its batches are large.
	maxWholeCursor = 4096

	// The base is cut into pieces of this many, each of which is halved until it makes a modest request.
	pieceItems     = 1 << 16
	maxSegmentSize = backend.ModestRequest * 3 / 4

	// Every write sends the head, with its changes and 20 bytes for each segment.
	maxNewestSize = 1 << 10
	maxChanges    = 128

	// Changes are slower to load than the base, so they may be only this share of the cursor.
	changesShare = 12

	// The segments may hold this many times the cursor's size, since they keep what it has outgrown.
	// That bounds what a reader allocates.
	maxOverhead = 2
)

// A CursorSplit is a cursor divided into segments and a head. It is immutable.
type CursorSplit struct {
	whole  ledgerinfo.Cursor
	newest ledgerinfo.Cursor // the fields, and the changes that are in no segment
	store  Store             // that is to write it

	dir   manifest.DirID
	parts []cursorPart // the base and then the changes
	base  int          // how many parts are the base
	rest  []byte       // the base count and newest, as the head has them
}

// A cursorPart is one segment.
type cursorPart struct {
	id   manifest.SegmentID
	size int64  // as protobuf
	data []byte // nil if it is stored
}

// SplitCursor divides a cursor for the Store's codec, which must be native. If the record that it is to
// replace is split too, pass that as stored, and only what has changed is new. SplitCursor returns nil if
// the cursor belongs in one node.
func (s Store) SplitCursor(c ledgerinfo.Cursor, stored *CursorSplit) (*CursorSplit, error) {
	items := c.RangeCount() + c.BatchCount()
	if items <= maxWholeCursor && (c.BatchCount() == 0 || c.Size() <= maxSegmentSize) {
		return nil, nil
	}
	// Segments are merged when they are read, which would not keep ranges or batches that are out of order.
	// What a cursor has gained since itself is its fields alone.
	fields, inOrder := c.ChangesSince(c)
	if !inOrder {
		return nil, nil
	}
	if items > list.MaxLen {
		return nil, errs.TooLargef("the cursor has more than %d ranges and batches", list.MaxLen)
	}
	if err := (*envelope.Codec)(s.Codec).CheckSize(c.Size()); err != nil {
		return nil, err
	}
	if stored != nil {
		if split, err := s.splitChanges(c, fields, stored); split != nil || err != nil {
			return split, err
		}
	}
	return s.splitWhole(c, fields)
}

// splitWhole returns the split of c that is a new base and nothing else.
func (s Store) splitWhole(c, fields ledgerinfo.Cursor) (*CursorSplit, error) {
	split := &CursorSplit{whole: c, store: s}
	if err := addPieces(split, c.Ranges(), ledgerinfo.Cursor{}.WithRanges); err != nil {
		return nil, err
	}
	if err := addPieces(split, c.Batches(), ledgerinfo.Cursor{}.WithBatches); err != nil {
		return nil, err
	}
	split.base = len(split.parts)
	return split, split.setNewest(fields)
}

// IsModest reports whether a node makes a modest request, and leaves as much room again for its commit's other ops.
func (s Store) IsModest(data []byte) bool {
	op := backend.Op{Kind: backend.Create, Path: root, Data: data}
	return len(data) <= maxSegmentSize && s.Driver.Fits([]backend.Op{op, op}) == nil
}

// splitChanges returns the split of c that keeps stored's segments, or nil if c needs a new base.
func (s Store) splitChanges(c, fields ledgerinfo.Cursor, stored *CursorSplit) (*CursorSplit, error) {
	changes, grown := c.ChangesSince(stored.whole)
	if !grown {
		return nil, nil
	}
	next := &CursorSplit{whole: c, store: s, dir: stored.dir, parts: slices.Clip(stored.parts), base: stored.base}
	newest := stored.newest.WithChanges(changes)
	changesSize := sizeOf(next.parts[next.base:]) + newest.Size() - fields.Size()
	if changesSize > c.Size()/changesShare {
		return nil, nil
	}
	if err := next.setNewest(newest); err != nil {
		return nil, err
	}
	if int64(len(next.rest)) > maxNewestSize+fields.Size() { // the changes have outgrown the head
		data, err := next.encode(ledgerinfo.Cursor{}.WithRanges(newest.Ranges()).WithBatches(newest.Batches()))
		if err != nil {
			return nil, err
		}
		if !s.IsModest(data) || len(next.parts)-next.base >= maxChanges {
			return nil, nil
		}
		next.addPart(data)
		if err := next.setNewest(fields); err != nil {
			return nil, err
		}
	}
	if sizeOf(next.parts) > maxOverhead*c.Size() { // a reader would refuse it
		return nil, nil
	}
	return next, nil
}

func sizeOf(parts []cursorPart) (size int64) {
	for _, p := range parts {
		size += p.size
	}
	return size
}

func (s *CursorSplit) encode(c ledgerinfo.Cursor) ([]byte, error) {
	return ledgerinfo.EncodeCursor(nil, c, s.store.Codec)
}

func (s *CursorSplit) addPart(data []byte) {
	h, _ := codec.Inspect(data) // it has just been encoded
	s.parts = append(s.parts, cursorPart{size: int64(h.Size), data: data})
}

// setNewest sets what the head itself holds.
func (s *CursorSplit) setNewest(newest ledgerinfo.Cursor) (err error) {
	s.newest = newest
	s.rest, err = ledgerinfo.EncodeCursor(binary.AppendUvarint(nil, uint64(s.base)), newest, s.store.Codec)
	return err
}

// addPieces adds the segments that hold a cursor's ranges, or its batches.
func addPieces[T any](s *CursorSplit, all iter.Seq[T], cursorOf func(iter.Seq[T]) ledgerinfo.Cursor) error {
	var piece []T
	for item := range all {
		piece = append(piece, item)
		if len(piece) == pieceItems {
			if err := addPiece(s, piece, cursorOf); err != nil {
				return err
			}
			piece = piece[:0]
		}
	}
	if len(piece) == 0 {
		return nil
	}
	return addPiece(s, piece, cursorOf)
}

// addPiece adds a segment of some items, or if that would not be modest, of each half of them.
func addPiece[T any](s *CursorSplit, items []T, cursorOf func(iter.Seq[T]) ledgerinfo.Cursor) error {
	data, err := s.encode(cursorOf(slices.Values(items)))
	if err != nil {
		return err
	}
	if s.store.IsModest(data) || len(items) == 1 {
		s.addPart(data)
		return nil
	}
	half := len(items) / 2
	if err := addPiece(s, items[:half], cursorOf); err != nil {
		return err
	}
	return addPiece(s, items[half:], cursorOf)
}

// Head returns the head's record. Until s is stored, its new segments have no names there.
func (s *CursorSplit) Head() []byte {
	m := manifest.Manifest{Header: (*envelope.Codec)(s.store.Codec).Form(), Dir: s.dir, Segments: s.ids(), Rest: s.rest}
	m.Header.Body, m.Header.Size = envelope.CursorManifest, int(s.whole.Size())
	return m.Record()
}

func (s *CursorSplit) ids() []manifest.SegmentID {
	ids := make([]manifest.SegmentID, len(s.parts))
	for i, p := range s.parts {
		ids[i] = p.id
	}
	return ids
}

// NewSegments returns how many bytes of segments are yet to be stored.
func (s *CursorSplit) NewSegments() (size int) {
	for _, p := range s.parts {
		size += len(p.data)
	}
	return size
}
