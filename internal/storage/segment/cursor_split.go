package segment

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/column"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A large cursor is a base, the changes since then, and a head. Each is a packed cursor, and
// [ledgerinfo.Cursor.WithChanges] puts them together. The head has the cursor's fields and its newest
// changes. When those outgrow it they become a segment, and when such segments pile up the base is written again.
const (
	// A cursor with up to this many ranges and batches is cheaper to write whole.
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
	rest  []byte       // of the manifest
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
	// A range has a bounded size, but a few batches can be large.
	if items <= maxWholeCursor && (c.BatchCount() == 0 || c.Size() <= maxSegmentSize) {
		return nil, nil
	}
	// Segments are merged when they are read, which would not keep ranges or batches that are out of order.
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

	split := &CursorSplit{whole: c, store: s}
	err := addPieces(split, c.Ranges(), ledgerinfo.Cursor{}.WithRanges)
	if err == nil {
		err = addPieces(split, c.Batches(), ledgerinfo.Cursor{}.WithBatches)
	}
	if err != nil {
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
	if int64(len(next.rest)) > maxNewestSize+fields.Size() {
		data, err := next.encode(ledgerinfo.Cursor{}.WithRanges(newest.Ranges()).WithBatches(newest.Batches()))
		if err != nil || !s.IsModest(data) || len(next.parts)-next.base == maxChanges {
			return nil, err
		}
		next.addPart(data)
		if err := next.setNewest(fields); err != nil {
			return nil, err
		}
	}
	if sizeOf(next.parts) > maxOverhead*c.Size() {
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
	h, _ := codec.Inspect(data)
	s.parts = append(s.parts, cursorPart{size: int64(h.Size), data: data})
}

func (s *CursorSplit) setNewest(newest ledgerinfo.Cursor) (err error) {
	s.newest = newest
	s.rest, err = ledgerinfo.EncodeCursor(binary.AppendUvarint(nil, uint64(s.base)), newest, s.store.Codec)
	return err
}

// addPieces adds the segments that hold a cursor's ranges, or its batches.
func addPieces[T any](s *CursorSplit, all iter.Seq[T], cursorOf func(iter.Seq[T]) ledgerinfo.Cursor) error {
	var add func(items []T) error
	add = func(items []T) error {
		if len(items) == 0 {
			return nil
		}
		data, err := s.encode(cursorOf(slices.Values(items)))
		if half := len(items) / 2; !s.store.IsModest(data) && half > 0 {
			if err := add(items[:half]); err != nil {
				return err
			}
			return add(items[half:])
		}
		s.addPart(data)
		return err
	}
	var piece []T
	for item := range all {
		if piece = append(piece, item); len(piece) == pieceItems {
			if err := add(piece); err != nil {
				return err
			}
			piece = piece[:0]
		}
	}
	return add(piece)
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

// WriteCursor stores a split cursor in place of head, which must be the record that the split was made
// to replace. It returns the split as it is stored, if the verdict is Done.
func (s Store) WriteCursor(ctx context.Context, head Head, split *CursorSplit) (*CursorSplit, Written, commit.Verdict) {
	// A head that lists nothing new need not check its directory. But if that is not the usual one, someone
	// may have copied another record's head here, whose segments would go with that record.
	if split.NewSegments() == 0 && split.dir == usualDir(head.Path) {
		data := split.Head()
		return split, Written{Head: len(data)}, commit.Apply(ctx, s.Driver, head.Put(data))
	}
	var placed CursorSplit
	_, written, verdict := s.write(ctx, head, func(p *plan) (err error) {
		if keepsBase := split.parts[0].data == nil; keepsBase && (!p.old.exists() || p.old.lostSegments) {
			if split, err = split.store.SplitCursor(split.whole, nil); err != nil {
				return err
			}
		}
		placed = *split
		placed.dir, placed.parts = p.dir.id, slices.Clone(split.parts)
		for i, part := range placed.parts {
			if part.data != nil {
				id, create := p.dir.newSegment(manifest.SumOf(part.data), part.data)
				placed.parts[i] = cursorPart{id: id, size: part.size}
				p.missing = append(p.missing, create)
			}
		}
		p.listed, p.data = placed.ids(), placed.Head()
		return nil
	})
	return &placed, written, verdict
}

// A Cursor is a cursor as it was read.
type Cursor struct {
	Record
	Value ledgerinfo.Cursor
	Split *CursorSplit // nil if it is one node
}

// ReadCursor is [Reader.Read] for a cursor.
func (r *Reader) ReadCursor(ctx context.Context, path string, head backend.Node) (c Cursor, err error) {
	c.Record, err = r.read(ctx, path, head, func(rec *Record) (err error) {
		c = Cursor{}
		c.Value, err = ledgerinfo.DecodeCursor(rec.Head.Data, r.store.Codec)
		if err = r.openManifest(rec, err); !rec.Segmented() {
			return err
		}
		if c.Split, err = r.joinCursor(ctx, rec); err == nil {
			c.Value = c.Split.whole
		}
		return err
	})
	return c, err
}

func (r *Reader) joinCursor(ctx context.Context, rec *Record) (*CursorSplit, error) {
	m := rec.manifest
	s, err := r.store.parseCursorHead(m)
	if err != nil {
		return nil, err
	}
	if err := r.fetchMissing(ctx, rec, r.store.cursorPartReader(m)); err != nil {
		return nil, err
	}
	var parts []ledgerinfo.Cursor
	for i, seg := range rec.segments {
		parts = append(parts, seg.part)
		s.parts = append(s.parts, cursorPart{id: m.Segments[i], size: seg.part.Size()})
	}
	if err := checkOverhead(m, sizeOf(s.parts)); err != nil { // the segments in the cache were not counted above
		return nil, err
	}
	s.whole = ledgerinfo.Cursor{}.WithChanges(append(parts, s.newest)...)
	if size := s.whole.Size(); size != int64(m.Header.Size) {
		return nil, errs.Corruptf("manifest: declared size is %d bytes, but the cursor has %d", m.Header.Size, size)
	}
	return s, nil
}

// checkOverhead refuses segments whose size as protobuf is more than a writer gives to m's cursor.
func checkOverhead(m *manifest.Manifest, size int64) error {
	if size > maxOverhead*int64(m.Header.Size) {
		return errs.Corruptf("the segments hold more than the manifest declares")
	}
	return nil
}

// parseCursorHead returns a split with only what the head itself holds.
func (s Store) parseCursorHead(m *manifest.Manifest) (split *CursorSplit, err error) {
	r := &column.Reader{Data: m.Rest}
	split = &CursorSplit{dir: m.Dir, base: r.Count("count of base segments", len(m.Segments))}
	if r.Err != nil {
		return nil, errs.Corruptf("manifest: %w", r.Err)
	}
	if split.newest, err = s.decodePacked(r.Data); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	return split, nil
}

// cursorPartReader returns a function that verifies and reads m's segments. It is safe for concurrent use.
func (s Store) cursorPartReader(m *manifest.Manifest) segmentReader {
	var total atomic.Int64
	return func(id manifest.SegmentID, data []byte) (seg segment, err error) {
		if manifest.SumOf(data) != id.Sum {
			return seg, errs.Corruptf("it is not the segment that the manifest lists")
		}
		h, _ := codec.Inspect(data) // damage is for the decoder to report
		if err := checkOverhead(m, total.Add(int64(h.Size))); err != nil {
			return seg, err
		}
		seg.part, err = s.decodePacked(data)
		return seg, err
	}
}

func (s Store) decodePacked(record []byte) (ledgerinfo.Cursor, error) {
	if h, err := codec.Inspect(record); err == nil && h.Body != codec.PackedCursor {
		return ledgerinfo.Cursor{}, errs.Corruptf("it holds no packed cursor")
	}
	return ledgerinfo.DecodeCursor(record, s.Codec)
}
