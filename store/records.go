package store

import (
	"context"
	"errors"
	"slices"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

type ledgerRules struct{ s *Store }

func (ledgerRules) kind() Kind                                 { return KindLedgers }
func (ledgerRules) clone(info ledgerinfo.Info) ledgerinfo.Info { return info }
func (ledgerRules) equal(a, b ledgerinfo.Info) bool            { return a.Equal(b) }

func (r ledgerRules) decoder() decoder[ledgerinfo.Info] {
	reader := r.s.segments().NewReader()
	return func(ctx context.Context, path string, node backend.Node) (record[ledgerinfo.Info], error) {
		l, err := reader.Read(ctx, path, node)
		return segmentedRecordOf(path, l.Record, l.Info), err
	}
}

func encodeLedgers(info ledgerinfo.Info, c *codec.Codec) (e encoded, err error) {
	e.codec = c
	e.split, err = list.List(info).Split((*envelope.Codec)(c))
	if e.split == nil && err == nil {
		e.data, err = ledgerinfo.Encode(nil, info, c)
	}
	return e, err
}

func (r ledgerRules) check(ctx context.Context, t target, info ledgerinfo.Info) (target, commit.Verdict) {
	return r.s.checkBesidePulsar(ctx, t, change{native: isNative(r.s.codec), ledgers: &info})
}

func (r ledgerRules) write(
	ctx context.Context, t target, info ledgerinfo.Info,
) (rec record[ledgerinfo.Info], verdict commit.Verdict) {
	e, err := encodeLedgers(info, r.s.codec)
	if err != nil {
		return rec, commit.Fail(err)
	}
	rec.value = info
	rec.written, verdict = r.s.put(ctx, t, e)
	rec.sizes.plain = int(list.List(info).Size())
	return rec, verdict
}

func (r ledgerRules) remove(ctx context.Context, t target) commit.Verdict {
	t, verdict := r.s.checkBesidePulsar(ctx, t, change{deletes: true})
	if verdict.Err != nil {
		return verdict
	}
	verdict = r.s.segments().Replace(ctx, t.Head, t.Delete())
	if errors.Is(verdict.Err, backend.ErrNotEmpty) {
		verdict.Err = ErrHasCursors
	}
	return verdict
}

// CursorsOf returns the names of a ledger list's cursors, sorted by path. If
// the list does not exist, the error matches [ErrNotFound].
func (s *Store) CursorsOf(ctx context.Context, ledgers Name) ([]Name, error) {
	ctx = s.during(ctx, "Store.CursorsOf")
	op := s.begin(ctx, "list", KindCursor, Name{})
	var names []Name
	err := s.checkStored(ctx, ledgers)
	if err == nil {
		names, err = s.cursorsOf(ctx, ledgers)
	}
	if err != nil {
		err = named("cursors of", KindLedgers, ledgers, err)
	}
	return names, op.end(sizes{}, err)
}

func (s *Store) cursorsOf(ctx context.Context, ledgers Name) ([]Name, error) {
	path, err := ledgers.pathAs(KindLedgers)
	if err != nil {
		return nil, err
	}
	nodes, err := s.driver.Children(ctx, path)
	slices.Sort(nodes)
	names := make([]Name, len(nodes))
	for i, node := range nodes {
		names[i] = Name{ledgers.list, "/" + node}
	}
	return names, err
}

// A storedCursor is a cursor and what a writer must know of its node.
type storedCursor struct {
	value     ledgerinfo.Cursor
	stamp     backend.Stamp        // zero if the cursor does not exist
	segmented bool                 // the node is a manifest
	split     *segment.CursorSplit // nil unless it is also sound
}

func storedCursorOf(rec record[ledgerinfo.Cursor]) storedCursor {
	return storedCursor{rec.value, rec.node.Stamp, rec.version.segmented, rec.split}
}

// A namedCursor is a cursor as it was read.
type namedCursor struct {
	name Name
	storedCursor
	head []byte

	// recent says that the cursor was written during a trim or by someone other than the Owner.
	// If it is a snapshot, the live position that the trim was given then does not replace its own.
	recent bool
}

func (c namedCursor) isAbsent() bool { return c.name == Name{} }

// readCursors reads all cursors of a list, less any that is deleted meanwhile.
func (s *Store) readCursors(ctx context.Context, ledgers Name) ([]namedCursor, error) {
	names, err := s.CursorsOf(ctx, ledgers)
	if err != nil {
		return nil, err
	}
	cursors := make([]namedCursor, len(names))
	table := s.Cursors()
	table.listed = true // otherwise each read of a loose list's cursor would check all the others
	err = parallel.Do(len(names), inFlight, func(i int) error {
		rec, err := table.get(ctx, names[i], table.rules.decoder())
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		cursors[i] = namedCursor{name: names[i], storedCursor: storedCursorOf(rec), head: rec.node.Data}
		return err
	})
	return slices.DeleteFunc(cursors, namedCursor.isAbsent), err
}

type cursorRules struct{ s *Store }

func (cursorRules) kind() Kind                                  { return KindCursor }
func (cursorRules) clone(c ledgerinfo.Cursor) ledgerinfo.Cursor { return c }
func (cursorRules) equal(a, b ledgerinfo.Cursor) bool           { return a.Equal(b) }

func (r cursorRules) decoder() decoder[ledgerinfo.Cursor] {
	reader := r.s.cursorSegments().NewReader()
	return func(ctx context.Context, path string, node backend.Node) (record[ledgerinfo.Cursor], error) {
		c, err := reader.ReadCursor(ctx, path, node)
		rec := segmentedRecordOf(path, c.Record, c.Value)
		rec.split = c.Split
		return rec, err
	}
}

// readCursor decodes a cursor whose node a job has fetched.
func (s *Store) readCursor(ctx context.Context, f fetched) (segment.Cursor, error) {
	if f.err != nil {
		return segment.Cursor{}, f.err
	}
	return s.cursorSegments().NewReader().ReadCursor(ctx, f.path, f.node)
}

// encode is for a writer that does not go on to store changes, and so gains nothing by
// splitting a cursor that fits in a node of a modest size.
func (r cursorRules) encode(cursor ledgerinfo.Cursor, c *codec.Codec) (encoded, error) {
	data, err := ledgerinfo.EncodeCursor(nil, cursor, c)
	if isNative(c) && !r.s.segments().IsModest(data) {
		return cursorRules{r.s.WithCodec(c)}.encodeChange(cursor, nil)
	}
	return encoded{data: data, codec: c}, err
}

// encodeChange encodes a cursor that is to replace one which has the given split, or none.
func (r cursorRules) encodeChange(cursor ledgerinfo.Cursor, stored *segment.CursorSplit) (e encoded, err error) {
	e.codec = r.s.cursorCodec
	if isNative(e.codec) {
		e.cursorSplit, err = r.s.cursorSegments().SplitCursor(cursor, stored)
	}
	if e.cursorSplit == nil && err == nil {
		e.data, err = ledgerinfo.EncodeCursor(nil, cursor, e.codec)
	}
	return e, err
}

func (r cursorRules) check(ctx context.Context, t target, _ ledgerinfo.Cursor) (target, commit.Verdict) {
	return r.s.checkBesidePulsar(ctx, t, change{native: isNative(r.s.cursorCodec)})
}

func (r cursorRules) write(
	ctx context.Context, t target, cursor ledgerinfo.Cursor,
) (rec record[ledgerinfo.Cursor], verdict commit.Verdict) {
	e, err := r.encode(cursor, r.s.cursorCodec)
	if err != nil {
		return rec, commit.Fail(err)
	}
	return r.put(ctx, t, cursor, e)
}

func (r cursorRules) put(
	ctx context.Context, t target, cursor ledgerinfo.Cursor, e encoded,
) (rec record[ledgerinfo.Cursor], verdict commit.Verdict) {
	rec.value = cursor
	rec.written, verdict = r.s.put(ctx, t, e)
	if e.cursorSplit != nil {
		rec.sizes.plain = int(cursor.Size())
	}
	return rec, verdict
}

func (r cursorRules) remove(ctx context.Context, t target) commit.Verdict {
	t, verdict := r.s.checkBesidePulsar(ctx, t, change{deletes: true})
	if verdict.Err != nil {
		return verdict
	}
	return r.s.segments().Replace(ctx, t.Head, t.Delete())
}
