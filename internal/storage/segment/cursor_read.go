package segment

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/column"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Cursor is a cursor as it was read.
type Cursor struct {
	Record
	Value ledgerinfo.Cursor
	Split *CursorSplit // nil if it is one node
}

// ReadCursor is [Reader.Read] for a cursor.
func (r *Reader) ReadCursor(ctx context.Context, path string, head backend.Node) (c Cursor, err error) {
	c.Record, err = r.read(ctx, path, head, func(rec *Record) (err error) {
		c = Cursor{} // an earlier try may have read another head
		c.Value, err = ledgerinfo.DecodeCursor(rec.Head.Data, r.store.Codec)
		err = r.openManifest(rec, err)
		if !rec.Segmented() {
			return err
		}
		c.Split, err = r.joinCursor(ctx, rec)
		if err == nil {
			c.Value = c.Split.whole
		}
		return err
	})
	return c, err
}

// joinCursor fetches the segments of a head, and merges them with what the head itself holds.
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

// decodePacked decodes a part of a cursor, which must be packed.
func (s Store) decodePacked(record []byte) (ledgerinfo.Cursor, error) {
	if h, err := codec.Inspect(record); err == nil && h.Body != codec.PackedCursor {
		return ledgerinfo.Cursor{}, errs.Corruptf("it holds no packed cursor")
	}
	return ledgerinfo.DecodeCursor(record, s.Codec)
}
