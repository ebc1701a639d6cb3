package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/pending"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/stream"
)

// CopyOptions configure [Store.CopyTo].
type CopyOptions struct {
	// Prefix selects what is copied, as in [Table.List].
	Prefix string

	// Force overwrites records that differ. Otherwise they are reported with
	// [ErrExists] and left alone. A stream is overwritten whole, even its
	// encryption and its number of partitions.
	Force bool
}

// Copied is what [Store.CopyTo] did with one record. If neither Written nor Err
// is set, the destination already had the same bytes.
type Copied struct {
	Kind Kind
	Name Name
	Size int // in bytes, segments included

	Written  bool
	Replaced bool // it was written over one that differed

	// Notes say how the record was brought up to date for Pulsar's store.
	Notes []string

	// Err says why the record was not copied. With [ErrOutcomeUnknown] it may
	// have been.
	Err error
}

// CopyTo copies every ledger list, cursor, stream and pending entry to another store with its
// bytes unchanged, damaged records included. A segmented record is copied only
// with all its segments verified, a record of a newer format not at all, and a cursor only if its list was.
// A stream is
// copied only after all its lists and all their cursors, so that a trim of the
// copy drops nothing unconsumed. Nothing is deleted from dst, and running it
// again picks up where it stopped.
//
// A copy of a store that is being written to is consistent record by record,
// but not across records.
//
// If dst is Pulsar's store, each topic is first held against BookKeeper's metadata, and brought up
// to date as by [Store.Rebuild]. One of which BookKeeper has nothing is refused with [ErrBreaksPulsar].
// So set a new cluster up before you restore into its store.
//
// It writes and can be stopped as [Store.Recompress] can. If anything was not
// copied, an error of its own comes last.
func (s *Store) CopyTo(ctx context.Context, dst *Store, opts CopyOptions) iter.Seq2[Copied, error] {
	return job("copy", func(out *report[Copied]) error {
		p, err := parsePrefix(opts.Prefix)
		if err != nil {
			return err
		}
		// A salvaged file that may have lost its last commit says so here. All that it
		// has is still copied, and the error is kept for the end.
		lostCommit := s.driver.Sync(ctx)
		if lostCommit != nil && !errors.Is(lostCommit, ErrCorrupt) {
			return lostCommit
		}
		if err := dst.driver.Sync(ctx); err != nil {
			return err
		}
		cp := &copier{
			src: s.forJob(), dst: dst.forJob(), opts: opts, prefix: p, out: out,
			lists: map[Name]listState{}, unready: map[Name]bool{},
		}
		return errors.Join(lostCommit, cp.run(ctx))
	})
}

// copier is one run of CopyTo.
type copier struct {
	src, dst jobStore
	opts     CopyOptions
	prefix   prefix
	out      *report[Copied]
	dirs     map[string][]string // the source's directories of segments, by their record's path
	unlisted map[string]bool     // the source's paths whose children are not all known

	// reservations keeps the streams of a group from making each other's reservations stale.
	reservations sync.RWMutex

	// The fields below change only between groups, and so need no lock.
	failures int
	lists    map[Name]listState
	unready  map[Name]bool // the names of the streams that could own an incomplete list
	parents  []string      // cursors that have children
}

func (cp *copier) run(ctx context.Context) error {
	// Streams are found first and written last, so none is without its lists and cursors.
	w := &walk{s: cp.src, prefix: cp.prefix}
	streams := w.streams(ctx)
	lists := w.lists(ctx)
	cursors := w.cursors(ctx, lists)
	cp.unlisted = w.unlisted

	// A sound list names its own segments, so damage to their listing need not stop it.
	dirsErr := cp.findDirectories(ctx)
	if dirsErr != nil && !errors.Is(dirsErr, ErrCorrupt) {
		return dirsErr
	}
	restores, err := cp.dst.cluster.IsPulsars(ctx)
	if restores {
		lists, err = cp.restoreAll(ctx, lists)
		cursors = w.cursors(ctx, lists)
	}
	if err != nil {
		return err
	}
	cp.copyAll(ctx, KindLedgers, lists)
	cp.copyAll(ctx, KindCursor, cursors)
	pendingErr := cp.copyPending(ctx, restores)
	cp.copyAll(ctx, KindStream, streams)
	if cp.out.shouldStop() {
		return nil
	}
	return errors.Join(w.err(), dirsErr, pendingErr, cp.incomplete(), cp.checkNoStrays(ctx, w.folders))
}

// findDirectories fills in cp.dirs. After an error, cp.dirs has the directories that were found.
func (cp *copier) findDirectories(ctx context.Context) error {
	dirs, listErr := cp.src.segments().Directories(ctx)
	if listErr != nil {
		listErr = fmt.Errorf("the directories of segments: %w", listErr)
	}
	nodes, _, failure := mapUntilFatal(dirs, jobWidth, func(dir string) (backend.Node, error) {
		return cp.src.driver.Get(ctx, dir)
	})
	cp.dirs = map[string][]string{}
	for i, node := range nodes {
		record := string(node.Data)
		cp.dirs[record] = append(cp.dirs[record], dirs[i])
	}
	return cmp.Or(failure, listErr)
}

func (cp *copier) copyAll(ctx context.Context, kind Kind, names []Name) {
	if cp.out.shouldStop() {
		return
	}
	for group := range cp.src.groups(ctx, kind, names, growingGroups) {
		for i, c := range mapParallel(group, func(f fetched) Copied { return cp.copyOne(ctx, f) }) {
			cp.note(group[i], c.Err)
			cp.out.add(c, c.Err)
		}
		if cp.out.shouldStop() {
			return
		}
	}
}

// copyPending comes after the lists, so that a ledger which a trim moves meanwhile is copied twice and not never.
// Pending ledgers go only where their list has gone, since that list may refer to them again. Those of a list
// that has been deleted go too, but not to Pulsar's store, where their IDs may have other owners.
func (cp *copier) copyPending(ctx context.Context, restores bool) error {
	if cp.out.shouldStop() {
		return nil
	}
	names, err := cp.src.pendingLists(ctx, cp.prefix)
	for group := range slices.Chunk(names, inFlight) {
		for _, c := range mapParallel(group, func(name Name) Copied {
			c := Copied{Kind: KindPending, Name: name, Err: errListNotCopied}
			if state := cp.lists[name]; state != listFailed && (state != listUnseen || !restores) {
				c.Size, c.Written, c.Err = pending.Copy(ctx, cp.src.driver, cp.dst.driver, name.Path())
			}
			return c
		}) {
			if c.Err != nil {
				cp.failures++
			}
			if c.Err != nil || c.Size > 0 {
				cp.out.add(c, c.Err)
			}
		}
		if cp.out.shouldStop() {
			break
		}
	}
	return err
}

// note remembers what later records and the final error need to know of one record's result.
func (cp *copier) note(f fetched, err error) {
	if f.kind == KindCursor && f.node.Children > 0 {
		cp.parents = append(cp.parents, f.path)
	}
	if vanished(err) {
		return
	}
	if err != nil {
		cp.failures++
	}
	switch {
	case f.kind == KindCursor && err != nil:
		cp.noteIncomplete(f.name.Ledgers(), listLacksCursor)
	case f.kind == KindLedgers && err != nil:
		cp.noteIncomplete(f.name, listFailed)
	case f.kind == KindLedgers && cp.unlisted[f.path]:
		cp.noteIncomplete(f.name, listLacksCursor)
	case f.kind == KindLedgers:
		cp.lists[f.name] = listCopied
	}
}

func (cp *copier) incomplete() error {
	if cp.failures == 0 {
		return nil
	}
	return fmt.Errorf("%d of the records could not be copied", cp.failures)
}

// checkNoStrays reports what is stored but is no record, so that a backup never
// lacks something unnoticed.
func (cp *copier) checkNoStrays(ctx context.Context, folders []string) error {
	var strays []error
	for _, path := range cp.parents {
		strays = append(strays, fmt.Errorf("%q has nodes below it that are no cursors, and were not copied", path))
	}
	stats, errs, failure := mapUntilFatal(folders, jobWidth, func(path string) (backend.Stat, error) {
		return cp.src.driver.Stat(ctx, path)
	})
	for i, stat := range stats {
		path := folders[i]
		switch {
		case stat.Size > 0:
			stray := fmt.Errorf("%q holds data, but is no ledger list or cursor, and was not copied", path)
			strays = append(strays, stray)
		case cp.unlisted[path]:
			// The walk has reported it.
		case errs[i] != nil && !errors.Is(errs[i], ErrNotFound):
			strays = append(strays, fmt.Errorf("%s: %w", path, errs[i]))
		}
	}
	return errors.Join(append(strays, failure)...)
}

var errListNotCopied = errors.New("its ledger list was not copied")

// copying is the copy of one record.
type copying struct {
	Copied
	*copier
	target target
	data   []byte

	record segment.Record // if it may have segments
	stream *stream.Stream // if it is a stream that can be read

	// salvage holds the directories of a head that cannot be read. They go along
	// unverified, since they may be all that is left of the record.
	salvage []string
}

func (cp *copier) copyOne(ctx context.Context, f fetched) Copied {
	c := copying{Copied: Copied{Kind: f.kind, Name: f.name}, copier: cp}
	c.Err = c.read(ctx, f)
	if c.Err == nil {
		c.Err = c.write(ctx)
	}
	return c.Copied
}

// read fetches what the record has besides its node. A damaged node is no error, since it can be
// copied as it is.
func (c *copying) read(ctx context.Context, f fetched) (err error) {
	if c.target, err = newTarget(f.kind, f.name); err != nil {
		return err
	}
	if f.err != nil {
		return f.err
	}
	c.data = f.node.Data
	if _, err := codec.Inspect(c.data); errors.Is(err, ErrNewerFormat) {
		return fmt.Errorf("it may have parts that this release does not know of: %w", err)
	}
	switch {
	case f.kind == KindStream:
		if st, err := (streamRules{c.src.Store}).decode(c.data); err == nil {
			c.stream = &st
		}
	case f.header.Body.IsManifest() || c.dirs[f.path] != nil:
		c.record, err = c.readSegments(ctx, f)
		c.data = c.record.Head.Data
		if err != nil && len(c.data) > 0 && !isManifest(c.data) {
			c.salvage = c.dirs[f.path]
			err = nil
		}
	}
	c.Size = len(c.data) + c.record.SegmentSize
	return err
}

func (c *copying) readSegments(ctx context.Context, f fetched) (segment.Record, error) {
	if f.kind == KindCursor {
		cursor, err := c.src.cursorSegments().NewCopyReader().ReadCursor(ctx, f.path, f.node)
		return cursor.Record, err
	}
	list, err := c.src.segments().NewCopyReader().Read(ctx, f.path, f.node)
	return list.Record, err
}

func isManifest(record []byte) bool {
	h, _ := codec.Inspect(record)
	return h.Body.IsManifest()
}

func (c *copying) write(ctx context.Context) error {
	if obstacle := c.checkReady(ctx); obstacle != nil {
		same, _, err := backend.Holds(ctx, c.dst.driver, c.target.Path, c.data)
		if same || err != nil {
			return err
		}
		return obstacle
	}
	verdict := commit.Retry(ctx, func() commit.Verdict { return c.attempt(ctx) })
	err := c.target.explain(verdict)
	if err == nil {
		err = c.salvageDirectories(ctx)
	}
	if vanished(err) {
		return errListNotCopied
	}
	return err
}

// checkReady keeps a cursor or a stream away from a list that is not as the source has
// it, where it could have the wrong ledgers trimmed.
func (c *copying) checkReady(ctx context.Context) error {
	switch {
	case c.Kind == KindStream:
		return c.checkStreamReady(ctx)
	case c.Kind == KindCursor && c.lists[c.Name.Ledgers()] == listFailed:
		return errListNotCopied
	}
	return nil
}

func (c *copying) attempt(ctx context.Context) (verdict commit.Verdict) {
	there, err := c.dst.driver.Get(ctx, c.target.Path)
	if !there.Exists() && !errors.Is(err, ErrNotFound) {
		return commit.Fail(err)
	}
	same := err == nil && bytes.Equal(there.Data, c.data)
	replaces := there.Exists() && !same
	if replaces && !c.opts.Force {
		return commit.Fail(segment.ErrDiffers)
	}
	c.target.Stamp = there.Stamp
	c.target.Segmented = isManifest(there.Data)

	wrote := !same
	switch {
	case c.record.Segmented():
		opts := segment.AdoptOptions{SameHead: same, Overwrite: c.opts.Force}
		wrote, verdict = c.dst.segments().Adopt(ctx, c.target.Head, &c.record, opts)
		verdict.Err = adviseOnSize(verdict.Err, len(c.data), c.dst.advice(ctx, c.Kind, encoded{data: c.data}))
	case same:
		// There is nothing to do.
	case c.stream != nil:
		verdict = c.putStream(ctx)
	default:
		_, verdict = c.dst.put(ctx, c.target, encoded{data: c.data})
	}
	if verdict.Outcome == commit.Done {
		c.Written, c.Replaced = wrote, replaces
	}
	return verdict
}

// putStream keeps the rule that a ledger list belongs to one stream. A damaged
// stream record, in either store, reserves no list.
func (c *copying) putStream(ctx context.Context) commit.Verdict {
	lock := c.reservations.RLocker()
	if _, _, suffixed := c.Name.cutPartition(); suffixed {
		lock = &c.reservations // this stream's reservation moves the stamp that all others check
	}
	lock.Lock()
	defer lock.Unlock()

	reservation, err := streamRules{c.dst.Store}.reserve(ctx, c.Name, c.stream.Partitions)
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return commit.Fail(err)
	}
	return commit.Apply(ctx, c.dst.driver, append(c.target.Put(c.data), reservation...))
}

func (c *copying) salvageDirectories(ctx context.Context) error {
	for _, dir := range c.salvage {
		size, wrote, err := c.dst.segments().Salvage(ctx, c.src.segments(), dir)
		c.Size += size
		c.Written = c.Written || wrote
		if err != nil {
			return err
		}
	}
	return nil
}

// A stream is what lets a ledger list be trimmed, and only the list's cursors hold a
// trim back. So a copy writes a stream only once all of those are in the destination.

// A listState says how much of a ledger list and its cursors a copy has carried over.
type listState int

const (
	listUnseen      listState = iota // no listing showed the list, or it has been deleted since
	listCopied                       // the list was copied, and none of its cursors has failed so far
	listFailed                       // the list itself was not copied
	listLacksCursor                  // a cursor was not copied, or may not have been listed
)

// checkStreamReady returns why a stream must not be written yet, if it must not.
func (c *copying) checkStreamReady(ctx context.Context) error {
	if c.stream == nil {
		return c.checkPossibleLists()
	}
	for i := range c.stream.Partitions {
		list := c.Name.Partition(i, c.stream.Partitions)
		if err := c.checkListReady(ctx, list); err != nil {
			return err
		}
	}
	return nil
}

func (cp *copier) checkListReady(ctx context.Context, list Name) error {
	switch cp.lists[list] {
	case listFailed:
		return fmt.Errorf("%w: %v", errListNotCopied, list)
	case listLacksCursor:
		return fmt.Errorf("held back, because not every cursor of %v is known to be copied", list)
	case listUnseen:
		return cp.checkListAbsent(ctx, list)
	}
	return nil
}

// checkListAbsent succeeds if a list exists in neither store, as when its stream is half deleted.
// It reads the source again, because a listing that failed or came too early proves nothing.
func (cp *copier) checkListAbsent(ctx context.Context, list Name) error {
	_, err := cp.src.driver.Stat(ctx, list.Path())
	if fatal(err) {
		return err
	}
	if !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: %v", errListNotCopied, list)
	}
	if cp.opts.Force {
		return nil
	}
	// The stream would take over a list of that name in the destination.
	there, err := backend.StampAt(ctx, cp.dst.driver, list.Path())
	if there != (backend.Stamp{}) {
		return fmt.Errorf("its ledger list %v %w in the destination, but not in the source", list, ErrExists)
	}
	return err
}

// checkPossibleLists is checkStreamReady for a stream that cannot be decoded, and so does not say
// how many partitions it has. A later release may be able to read the stream, and to trim by it.
func (c *copying) checkPossibleLists() error {
	for folder := range backend.Lineage(backend.Parent(c.Name.Path())) {
		if c.unlisted[folder] {
			return fmt.Errorf("held back, because its ledger lists may be missing from the listing of %s", folder)
		}
	}
	if c.unready[c.Name] {
		return errors.New("held back, because a ledger list or a cursor that may be its own was not copied")
	}
	return nil
}

// noteIncomplete records that a list or one of its cursors is not in the destination.
func (cp *copier) noteIncomplete(list Name, state listState) {
	if cp.lists[list] != listFailed {
		cp.lists[list] = state
	}
	cp.unready[list] = true
	if stream, _, suffixed := list.cutPartition(); suffixed {
		cp.unready[stream] = true
	}
}
