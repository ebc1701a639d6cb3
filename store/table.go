package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/oversize"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
)

// Table is the records of one kind. Get one from [Store.Ledgers],
// [Store.Cursors] or [Store.Streams].
type Table[T any] struct {
	s     *Store
	rules rules[T]

	// listed says that the names to be read come from a listing, which has done checkStored.
	listed bool
}

// rules are what differs between the kinds of record.
type rules[T any] interface {
	kind() Kind

	// decoder returns a function that may keep parts of one record for the next.
	// It is for one goroutine.
	decoder() decoder[T]

	// check is the precondition of a write through a Table, and returns the target to write.
	check(ctx context.Context, t target, value T) (target, commit.Verdict)

	// write creates or replaces a record, and returns it as it was stored.
	write(ctx context.Context, t target, value T) (record[T], commit.Verdict)

	remove(ctx context.Context, t target) commit.Verdict

	// clone returns a copy that changes to value do not reach.
	clone(value T) T
	equal(a, b T) bool
}

// A decoder makes a record of the node at path, and reads any other nodes that
// this takes. If it fails, the record still has its node and version.
type decoder[T any] func(ctx context.Context, path string, node backend.Node) (record[T], error)

// record is a value and how it is stored.
type record[T any] struct {
	value T
	written

	// These are set only by a read.
	node        backend.Node
	segmentSize int
}

// written is how a record is stored.
type written struct {
	version Version
	sizes   sizes
	split   *segment.CursorSplit // of a segmented cursor
}

// recordOf returns all of a record but its value.
func recordOf[T any](path string, node backend.Node) record[T] {
	if !node.Exists() {
		return record[T]{}
	}
	h, _ := codec.Inspect(node.Data) // damage is for the decoder to report
	rec := record[T]{node: node}
	rec.version = newVersion(path, node.Stamp, h.Body.IsManifest())
	rec.sizes = sizes{plain: h.Size, stored: len(node.Data)}
	return rec
}

// segmentedRecordOf is recordOf for a kind of record that may have segments.
func segmentedRecordOf[T any](path string, read segment.Record, value T) record[T] {
	rec := recordOf[T](path, read.Head)
	rec.value, rec.segmentSize = value, read.SegmentSize
	rec.sizes.stored += read.Fetched
	return rec
}

// leaveEncoded returns a decoder that gives a record no value, and so cannot fail.
func leaveEncoded[T any]() decoder[T] {
	return func(_ context.Context, path string, node backend.Node) (record[T], error) {
		return recordOf[T](path, node), nil
	}
}

// Get returns a record and its version, or [ErrNotFound], [ErrCorrupt] or
// [ErrNewerFormat].
func (t Table[T]) Get(ctx context.Context, name Name) (T, Version, error) {
	ctx = t.s.during(ctx, "Table.Get")
	rec, err := t.get(ctx, name, t.rules.decoder())
	if err != nil {
		var none T
		return none, Version{}, err
	}
	return rec.value, rec.version, nil
}

// Raw returns the bytes of a record's node without decoding them, so it also
// gives the version with which to replace or delete a damaged record. For a
// segmented record the bytes are only its manifest. If a file's own
// checksum shows the bytes damaged, the version comes beside [ErrCorrupt].
func (t Table[T]) Raw(ctx context.Context, name Name) ([]byte, Version, error) {
	ctx = t.s.during(ctx, "Table.Raw")
	rec, err := t.get(ctx, name, leaveEncoded[T]())
	return rec.node.Data, rec.version, err
}

// Stored is one version of a record, and what it takes up.
type Stored[T any] struct {
	Value   T
	Version Version

	Node        []byte // as [Table.Raw] returns it
	SegmentSize int    // of all its segments, in bytes
}

// GetStored is [Table.Get] and [Table.Raw] in one read. If the record cannot be
// decoded, its Version and Node come beside the error.
func (t Table[T]) GetStored(ctx context.Context, name Name) (Stored[T], error) {
	ctx = t.s.during(ctx, "Table.GetStored")
	rec, err := t.get(ctx, name, t.rules.decoder())
	stored := Stored[T]{Version: rec.version, Node: rec.node.Data}
	if err == nil {
		stored.Value, stored.SegmentSize = rec.value, rec.segmentSize
	}
	return stored, err
}

// Create stores a new record. If the name is taken, nothing changes and the
// error matches [ErrExists].
func (t Table[T]) Create(ctx context.Context, name Name, value T) (Version, error) {
	ctx = t.s.during(ctx, "Table.Create")
	target, err := newTarget(t.rules.kind(), name)
	if err == nil {
		err = t.s.checkCreatable(ctx, name)
	}
	if err != nil {
		return Version{}, named("create", t.rules.kind(), name, err)
	}
	written, verdict := t.write(ctx, target, value)
	return written.version, verdict.Err
}

// Update replaces a record if it is still at version v. If another writer came
// first, nothing changes and the error matches [ErrConflict].
func (t Table[T]) Update(ctx context.Context, name Name, value T, v Version) (Version, error) {
	ctx = t.s.during(ctx, "Table.Update")
	target, err := targetAt(t.rules.kind(), name, v)
	if err != nil {
		return Version{}, named("update", t.rules.kind(), name, err)
	}
	written, verdict := t.write(ctx, target, value)
	return written.version, verdict.Err
}

// Delete removes a record if it is still at version v, or fails with
// [ErrConflict]. A ledger list that has cursors is refused with [ErrHasCursors].
//
// A stream too large for one request is first marked as being deleted, after
// which it cannot be opened or changed. If Delete is then interrupted, its error
// matches [ErrOutcomeUnknown], and calling it again finishes the job.
func (t Table[T]) Delete(ctx context.Context, name Name, v Version) error {
	ctx = t.s.during(ctx, "Table.Delete")
	return t.s.delete(ctx, t.rules.kind(), name, v, t.rules.remove)
}

// Modify reads a record afresh, passes it to change, and stores the result. If
// another writer came between, it starts over, so change may run several times
// and must have no other effect. An error from change ends it and is returned as
// it is. If change leaves the value as it was, nothing is written.
//
// Modify returns the record as it then stands. It never repeats a write whose
// outcome is unknown.
func (t Table[T]) Modify(ctx context.Context, name Name, change func(T) (T, error)) (T, Version, error) {
	ctx = t.s.during(ctx, "Table.Modify")
	var none T
	if err := t.s.Sync(ctx); err != nil {
		return none, Version{}, named("modify", t.rules.kind(), name, err)
	}
	decode := t.rules.decoder()
	var result record[T]
	verdict := commit.RetryWithoutLimit(ctx, func() (verdict commit.Verdict) {
		old, err := t.get(ctx, name, decode)
		if err != nil {
			return commit.Fail(err)
		}
		value, err := change(t.rules.clone(old.value))
		if err != nil {
			return commit.Fail(err)
		}
		if t.rules.equal(value, old.value) {
			result = old
			return commit.Verdict{}
		}
		result, verdict = t.write(ctx, old.target(t.rules.kind(), name), value)
		return verdict.StaleIfChanged()
	})
	switch verdict.Outcome {
	case commit.Done:
		return result.value, result.version, nil
	case commit.GaveUp:
		return none, Version{}, named("modify", t.rules.kind(), name, verdict.Err)
	}
	return none, Version{}, verdict.Err
}

// get reads a record as an operation: the observer is told, and an error names the record.
func (t Table[T]) get(ctx context.Context, name Name, decode decoder[T]) (record[T], error) {
	op := t.s.begin(ctx, "get", t.rules.kind(), name)
	path, err := name.pathAs(t.rules.kind())
	if err == nil && !t.listed {
		err = t.s.checkStored(ctx, name)
	}
	if err != nil {
		return record[T]{}, op.end(sizes{}, err)
	}
	rec, err := t.read(ctx, path, decode)
	return rec, op.end(rec.sizes, err)
}

func (t Table[T]) read(ctx context.Context, path string, decode decoder[T]) (record[T], error) {
	node, err := t.s.driver.Get(ctx, path)
	if err != nil {
		return recordOf[T](path, node), err
	}
	return decode(ctx, path, node)
}

// write checks the preconditions of a write that no Owner makes, and then stores the value.
func (t Table[T]) write(ctx context.Context, target target, value T) (record[T], commit.Verdict) {
	op := t.s.beginWrite(ctx, target)
	var written record[T]
	target, verdict := t.rules.check(ctx, target, value)
	if verdict.Err == nil {
		written, verdict = t.rules.write(ctx, target, value)
	}
	verdict.Err = op.end(written.sizes, target.explain(verdict))
	return written, verdict
}

// target is the record that a write is for, and the state that it must be in.
type target struct {
	segment.Head
	kind Kind
	name Name
}

// newTarget addresses a record that does not exist yet.
func newTarget(kind Kind, name Name) (t target, err error) {
	t = target{kind: kind, name: name}
	t.Parents = kind != KindCursor // a cursor's parent is a record, and must exist
	t.Deferrable = kind == KindCursor
	t.Path, err = name.pathAs(kind)
	return t, err
}

// targetAt addresses a record at a version that a caller has passed in.
func targetAt(kind Kind, name Name, v Version) (target, error) {
	t, err := newTarget(kind, name)
	if err != nil {
		return t, err
	}
	t.Segmented = v.segmented
	t.Stamp, err = v.stamp(t.Path)
	return t, err
}

// target addresses a record as it was read.
func (r record[T]) target(kind Kind, name Name) target {
	t, _ := newTarget(kind, name) // the read has checked the name
	t.Stamp, t.Segmented = r.node.Stamp, r.version.segmented
	return t
}

func (t target) version() Version { return newVersion(t.Path, t.Stamp, t.Segmented) }

// explain returns a verdict's error, and says what a missing node means to the
// caller of a write.
func (t target) explain(verdict commit.Verdict) error {
	switch {
	case verdict.Outcome != commit.Refused || !errors.Is(verdict.Err, ErrNotFound):
		return verdict.Err
	case !t.Creates():
		return errGone
	case t.kind == KindCursor:
		return fmt.Errorf("its ledger list: %w", verdict.Err)
	}
	return verdict.Err
}

// encoded is a record that is ready to be stored: one node, a split list or a split cursor.
type encoded struct {
	data        []byte
	split       *list.Split
	cursorSplit *segment.CursorSplit

	codec *codec.Codec // the codec that encoded the record; nil for a copy from another store
}

func (e encoded) isSplit() bool { return e.split != nil || e.cursorSplit != nil }

// advice says how a record of this form could be made smaller.
func (s *Store) advice(ctx context.Context, kind Kind, e encoded) string {
	h, _ := codec.Inspect(e.data)
	record := oversize.Of(kind == KindCursor, h)
	switch {
	case kind == KindStream:
		return streamAdvice
	case e.isSplit():
		record = oversize.Record{Cursor: kind == KindCursor, Format: codec.Native}
	case e.codec != nil:
		record = oversize.WrittenBy(e.codec, kind == KindCursor, h)
	}
	record.ForPulsar, _ = s.protectsPulsar(ctx)
	return record.Advice()
}

// sizesOf measures a record of one node that has just been encoded.
func sizesOf(data []byte) sizes {
	h, _ := codec.Inspect(data)
	return sizes{plain: h.Size, stored: len(data)}
}

// put stores a record of any kind. The result's stored size is the bytes that were new, and its
// version is zero unless the verdict is Done.
func (s *Store) put(ctx context.Context, t target, e encoded) (w written, verdict commit.Verdict) {
	if !e.isSplit() && len(e.data) == 0 && t.name.needsData() {
		return w, commit.Fail(fmt.Errorf("%w: %w", ErrInvalidName, errWouldBeFolder))
	}
	sent := segment.Written{Head: len(e.data)}
	switch {
	case e.split != nil:
		sent, verdict = s.segments().Write(ctx, t.Head, e.split)
	case e.cursorSplit != nil:
		w.split, sent, verdict = s.segments().WriteCursor(ctx, t.Head, e.cursorSplit)
	case t.Segmented:
		verdict = s.segments().Replace(ctx, t.Head, t.Put(e.data))
	default:
		verdict = commit.Apply(ctx, s.driver, t.Put(e.data))
	}
	w.sizes = sizesOf(e.data)
	w.sizes.stored = sent.Head + sent.Segments
	if verdict.Outcome == commit.Done {
		w.version = newVersion(t.Path, verdict.Stamp, e.isSplit())
	}
	switch {
	case !errors.Is(verdict.Err, ErrTooLarge):
	case len(t.Guards) > 1 && s.checkFits(t, make([]byte, sent.Head)) == nil:
		verdict.Err = fmt.Errorf("%w: %w", errNoRoomForGuards, verdict.Err)
	default:
		verdict.Err = adviseOnSize(verdict.Err, sent.Head, s.advice(ctx, t.kind, e))
	}
	return w, verdict
}

// checkFits refuses a node that put would refuse for its size.
func (s *Store) checkFits(t target, data []byte) error {
	return s.driver.Fits([]backend.Op{t.PutOp(data)})
}
