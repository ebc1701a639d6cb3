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
		rec := recordOf[ledgerinfo.Info](path, l.Head)
		rec.value = l.Info
		rec.segmentSize = l.SegmentSize
		rec.sizes.stored += l.Fetched
		return rec, err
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
	rec.sizes.plain = int(list.List(info).Size())
	rec.version, rec.sizes.stored, verdict = r.s.put(ctx, t, e)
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

// A namedCursor is a cursor as it was read.
type namedCursor struct {
	name  Name
	value ledgerinfo.Cursor
	stamp backend.Stamp

	// recent says that the cursor was written during a trim or by someone other than the Owner.
	// The live position that the trim was given then does not replace the cursor's own.
	recent bool
}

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
		cursors[i] = namedCursor{name: names[i], value: rec.value, stamp: rec.node.Stamp}
		return err
	})
	return slices.DeleteFunc(cursors, func(c namedCursor) bool { return c.name == Name{} }), err
}

type cursorRules struct{ s *Store }

func (cursorRules) kind() Kind                                  { return KindCursor }
func (cursorRules) clone(c ledgerinfo.Cursor) ledgerinfo.Cursor { return c.Clone() }
func (cursorRules) equal(a, b ledgerinfo.Cursor) bool           { return a.Equal(b) }

func (r cursorRules) decoder() decoder[ledgerinfo.Cursor] {
	return func(_ context.Context, path string, node backend.Node) (rec record[ledgerinfo.Cursor], err error) {
		rec = recordOf[ledgerinfo.Cursor](path, node)
		rec.value, err = ledgerinfo.DecodeCursor(node.Data, r.s.cursorCodec)
		return rec, err
	}
}

func encodeCursor(cursor ledgerinfo.Cursor, c *codec.Codec) (encoded, error) {
	data, err := ledgerinfo.EncodeCursor(nil, cursor, c)
	return encoded{data: data, codec: c}, err
}

func (r cursorRules) check(ctx context.Context, t target, _ ledgerinfo.Cursor) (target, commit.Verdict) {
	return r.s.checkBesidePulsar(ctx, t, change{native: isNative(r.s.cursorCodec)})
}

func (r cursorRules) write(
	ctx context.Context, t target, cursor ledgerinfo.Cursor,
) (rec record[ledgerinfo.Cursor], verdict commit.Verdict) {
	e, err := encodeCursor(cursor, r.s.cursorCodec)
	if err != nil {
		return rec, commit.Fail(err)
	}
	rec.value = cursor
	rec.sizes = sizesOf(e.data)
	rec.version, _, verdict = r.s.put(ctx, t, e)
	return rec, verdict
}

func (r cursorRules) remove(ctx context.Context, t target) commit.Verdict {
	t, verdict := r.s.checkBesidePulsar(ctx, t, change{deletes: true})
	if verdict.Err != nil {
		return verdict
	}
	return commit.Apply(ctx, r.s.driver, t.Delete())
}
