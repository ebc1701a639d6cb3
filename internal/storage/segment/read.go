package segment

import (
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Reader reads ledger lists, or cursors, in any form. It keeps the segments of its last
// read, so a restart or a watcher fetches only those that it lacks. It is for one
// goroutine.
type Reader struct {
	store     Store
	keepBytes bool

	dir      manifest.DirID
	segments map[manifest.SegmentID]segment
}

// A segment is what a segment's node holds, once it has been fetched and verified.
type segment struct {
	chunk *list.Chunk       // of a ledger list
	part  ledgerinfo.Cursor // of a cursor
	size  int               // 0 if it has not been fetched
	data  []byte            // only if the Reader keeps bytes
}

// A segmentReader verifies and decodes a segment's node.
type segmentReader func(id manifest.SegmentID, data []byte) (segment, error)

// NewReader returns a Reader.
func (s Store) NewReader() *Reader { return &Reader{store: s} }

// NewCopyReader returns a Reader whose records can be passed to [Store.Adopt].
func (s Store) NewCopyReader() *Reader { return &Reader{store: s, keepBytes: true} }

// A Record is the nodes of a ledger list or a cursor as they were read. After an error, it holds what could
// be read, and Head is set unless the head has been deleted.
type Record struct {
	Head backend.Node

	SegmentSize int // of all its segments, in bytes
	Fetched     int // the bytes of the segments that the Reader had not cached

	manifest *manifest.Manifest // nil unless it is segmented
	segments []segment
}

// Segmented reports whether the head is a manifest that could be read.
func (r *Record) Segmented() bool { return r.manifest != nil }

// A List is a ledger list as it was read.
type List struct {
	Record
	Info ledgerinfo.Info
}

// Read decodes the list whose node at path was head. If a writer takes the
// segments away meanwhile, Read returns the list that replaced it.
func (r *Reader) Read(ctx context.Context, path string, head backend.Node) (l List, err error) {
	l.Record, err = r.read(ctx, path, head, func(rec *Record) (err error) {
		l.Info, err = ledgerinfo.Decode(rec.Head.Data, r.store.Codec)
		err = r.openManifest(rec, err)
		if rec.Segmented() {
			l.Info, err = r.joinList(ctx, rec)
		}
		return err
	})
	return l, err
}

func (r *Reader) joinList(ctx context.Context, rec *Record) (ledgerinfo.Info, error) {
	joiner := &list.Joiner{Manifest: rec.manifest}
	err := r.fetchMissing(ctx, rec, func(id manifest.SegmentID, data []byte) (seg segment, err error) {
		if seg.chunk, err = joiner.ReadSegment(id, data); err == nil {
			r.store.remember(seg.chunk.Block(), rec.manifest.Dir, id)
		}
		return seg, err
	})
	if err != nil {
		return ledgerinfo.Info{}, err
	}
	chunks := make([]*list.Chunk, len(rec.segments))
	for i, seg := range rec.segments {
		chunks[i] = seg.chunk
	}
	whole, err := joiner.Join(chunks)
	return ledgerinfo.Info(whole), err
}

// read calls decode until it has a record whose segments are all there, or whose head has not moved.
func (r *Reader) read(ctx context.Context, path string, head backend.Node, decode func(*Record) error) (Record, error) {
	for {
		rec := Record{Head: head}
		err := decode(&rec)
		if !rec.Segmented() || !errors.Is(err, errs.Corrupt) {
			return rec, err
		}
		later, headErr := r.store.Driver.Get(ctx, path)
		if headErr != nil {
			return Record{Head: later}, headErr
		}
		if later.Stamp == head.Stamp {
			return rec, err
		}
		head = later
	}
}

// openManifest is given the result of decoding the head, which comes first since most records are one node.
// If that shows a manifest, it parses it. Otherwise it returns that result.
func (r *Reader) openManifest(rec *Record, decoded error) (err error) {
	if !errors.Is(decoded, ledgerinfo.ErrSegmented) {
		r.segments = nil
		return decoded
	}
	rec.manifest, err = manifest.Parse(rec.Head.Data)
	return err
}

// fetchMissing fills in rec's segments. The Reader caches each segment that
// arrives, even if another one fails.
func (r *Reader) fetchMissing(ctx context.Context, rec *Record, read segmentReader) error {
	m := rec.manifest
	if r.dir != m.Dir {
		r.dir, r.segments = m.Dir, nil
	}
	rec.segments = make([]segment, len(m.Segments))
	var missing []int
	for i, id := range m.Segments {
		rec.segments[i] = r.segments[id]
		if rec.segments[i].size == 0 {
			missing = append(missing, i)
		}
	}
	err := parallel.Do(len(missing), inFlight, func(n int) (err error) {
		i := missing[n]
		rec.segments[i], err = r.fetch(ctx, m.Dir, m.Segments[i], read)
		return err
	})

	for _, i := range missing {
		rec.Fetched += rec.segments[i].size
	}
	r.segments = make(map[manifest.SegmentID]segment, len(rec.segments))
	for i, seg := range rec.segments {
		r.segments[m.Segments[i]] = seg
		rec.SegmentSize += seg.size
	}
	return err
}

func (r *Reader) fetch(
	ctx context.Context, dir manifest.DirID, id manifest.SegmentID, read segmentReader,
) (seg segment, err error) {
	path := nodePath(dir, id)
	node, err := r.store.Driver.Get(ctx, path)
	if errors.Is(err, errs.NotFound) {
		return seg, errs.Corruptf("segment %s is missing", path)
	}
	if err == nil {
		seg, err = read(id, node.Data)
	}
	if err != nil {
		return segment{}, fmt.Errorf("segment %s: %w", path, err)
	}
	seg.size = len(node.Data)
	if r.keepBytes {
		seg.data = node.Data
	}
	return seg, nil
}
