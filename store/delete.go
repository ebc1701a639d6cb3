package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/pending"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/stream"
)

// delete runs remove as an operation on the record at version v.
func (s *Store) delete(
	ctx context.Context, kind Kind, name Name, v Version, remove func(context.Context, target) commit.Verdict,
) error {
	op := s.begin(ctx, "delete", kind, name)
	t, err := targetAt(kind, name, v)
	if err == nil {
		err = t.explain(remove(ctx, t))
	}
	return op.end(sizes{}, err)
}

// A deletion removes a record and its contents: a ledger list and its cursors, or
// a stream and its lists. That is one commit if it fits in a request. Otherwise the
// record goes last, so that whatever is left can always be found again.
type deletion struct {
	s      *Store
	target target

	// contents returns the steps that delete the contents as they are now.
	contents func() ([]commit.Step, error)
	// markDeleting, if it is set, is called before the contents are deleted in commits of their own.
	markDeleting func() commit.Verdict

	begun bool // whether anything has changed ahead of the record
}

func (d *deletion) run(ctx context.Context) commit.Verdict {
	verdict := commit.Retry(ctx, func() commit.Verdict { return d.attempt(ctx) })
	if d.begun {
		return verdict.OfPartialDeletion()
	}
	return verdict
}

func (d *deletion) attempt(ctx context.Context) commit.Verdict {
	contents, err := d.contents()
	if err != nil {
		return commit.Fail(err)
	}
	if all := slices.Concat(contents, d.last()); commit.Fits(d.s.driver, all) == nil {
		return d.s.segments().Replace(ctx, d.target.Head, all)
	}

	if d.markDeleting != nil {
		if verdict := d.markDeleting(); verdict.Err != nil {
			return verdict
		}
	}
	applied, verdict := commit.ApplyInParts(ctx, d.s.driver, d.target.Check(), contents)
	if applied > 0 {
		d.begun = true
	}
	if verdict.Err != nil {
		return verdict
	}
	return d.s.segments().Replace(ctx, d.target.Head, d.last())
}

// last returns the steps that delete the record itself.
func (d *deletion) last() []commit.Step {
	steps := d.target.Delete()
	steps[0].Emptied = d.target.kind == KindLedgers // a stream's contents are not its children
	return steps
}

// deleteWithCursors removes a ledger list and its cursors.
func (s *Store) deleteWithCursors(ctx context.Context, list target) commit.Verdict {
	d := deletion{s: s, target: list}
	d.contents = func() ([]commit.Step, error) {
		cursors, err := backend.SortedChildren(ctx, s.driver, list.Path)
		return commit.Support(commit.Deletes(list.Path, cursors)...), err
	}
	return d.run(ctx)
}

// streamDeletion is the deletion of a stream, whose contents are its ledger lists
// and their cursors.
type streamDeletion struct {
	deletion
	stream stream.Stream
	dirs   []string // the directories of the segments of the lists and their cursors
}

func (r streamRules) remove(ctx context.Context, t target) commit.Verdict {
	node, verdict := t.ReadIf(ctx, r.s.driver, func(node backend.Node) bool {
		return node.Stamp == t.Stamp || r.onlyMarkedSince(t.Stamp, node)
	})
	if verdict.Err != nil {
		return verdict
	}
	t.Stamp = node.Stamp
	st, err := r.decode(node.Data)
	if errors.Is(err, ErrCorrupt) {
		// Nothing says which lists were this stream's, and a guess could take
		// another's. They stay, to be adopted or deleted by name.
		r.s.log.WarnContext(ctx, "deleting a damaged stream record, but not its ledger lists",
			"stream", t.name.String())
	} else if err != nil {
		return commit.Fail(err)
	}

	d := &streamDeletion{deletion: deletion{s: r.s, target: t}, stream: st}
	d.contents = func() ([]commit.Step, error) { return d.findLists(ctx) }
	d.markDeleting = func() commit.Verdict {
		wasMarked := d.stream.Deleting
		verdict := r.mark(ctx, &d.target, &d.stream)
		d.begun = d.begun || verdict.Outcome == commit.Done && !wasMarked
		return verdict
	}
	verdict = d.run(ctx)
	if verdict.Outcome == commit.Done || d.begun {
		slices.Sort(d.dirs)
		for _, dir := range slices.Compact(d.dirs) {
			r.s.segments().Sweep(ctx, dir)
		}
	}
	return verdict
}

// onlyMarkedSince reports whether the one change after stamp was the mark, so that
// an interrupted deletion can be called again with the version that it had.
func (r streamRules) onlyMarkedSince(stamp backend.Stamp, node backend.Node) bool {
	stamp.Changes++
	if node.Stamp != stamp {
		return false
	}
	st, err := r.decode(node.Data)
	return err == nil && st.Deleting
}

// mark sets a stream's Deleting flag, so that nobody opens it once it has lost a partition.
// It brings t and st up to date.
func (r streamRules) mark(ctx context.Context, t *target, st *stream.Stream) commit.Verdict {
	if st.Deleting {
		return commit.Verdict{}
	}
	marked := *st
	marked.Deleting = true
	data, err := r.encode(marked)
	if err != nil {
		return commit.Fail(err)
	}
	verdict := commit.Apply(ctx, r.s.driver, t.Put(data))
	if verdict.Outcome == commit.Done {
		t.Stamp, *st = verdict.Stamp, marked
	}
	return verdict
}

// findLists returns the steps that delete the stream's cursors and ledger lists.
func (d *streamDeletion) findLists(ctx context.Context) ([]commit.Step, error) {
	// A list that a lagging server does not show would outlive its stream.
	if err := d.s.driver.Sync(ctx); err != nil {
		return nil, err
	}
	n := d.stream.Partitions
	steps := make([][]commit.Step, n)
	dirs := make([][]string, n)
	err := parallel.Do(n, inFlight, func(i int) (err error) {
		if steps[i], dirs[i], err = d.findList(ctx, d.target.name.Partition(i, n)); err != nil {
			return fmt.Errorf("partition %d: %w", i, err)
		}
		return nil
	})
	d.dirs = append(d.dirs, slices.Concat(dirs...)...)
	return slices.Concat(steps...), err
}

// findList returns the steps that delete one list and its cursors, and the directories of their segments.
func (d *streamDeletion) findList(ctx context.Context, name Name) (_ []commit.Step, dirs []string, _ error) {
	path := name.Path()
	node, err := d.s.driver.Get(ctx, path)
	if errors.Is(err, ErrNotFound) {
		return nil, nil, nil
	}
	if !node.Exists() {
		return nil, nil, err
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w, or may have: %s", ErrHasData, err.Error())
	}
	var cursors []string
	if node.Children > 0 {
		if cursors, err = backend.SortedChildren(ctx, d.s.driver, path); err != nil {
			return nil, nil, err
		}
	}
	// The commit checks the list's version, so neither check can be overtaken.
	if err = d.checkBesidePulsar(ctx, name); err == nil {
		err = d.checkHasNoData(ctx, name, node)
	}
	if err == nil {
		dirs, err = d.s.cursorDirectories(ctx, path, cursors)
	}
	if dir := segment.DirectoryOf(node.Data); dir != "" {
		dirs = append(dirs, dir)
	}
	return commit.Subtree(path, node.Stamp, cursors), dirs, err
}

// cursorDirectories returns the directories of segments that exist for some children of a list.
func (s *Store) cursorDirectories(ctx context.Context, list string, cursors []string) ([]string, error) {
	dirs := make([]string, len(cursors))
	err := parallel.Do(len(cursors), inFlight, func(i int) error {
		dir := segment.DirectoryFor(list+"/"+cursors[i], nil)
		stamp, err := backend.StampAt(ctx, s.driver, dir)
		if stamp != (backend.Stamp{}) {
			dirs[i] = dir
		}
		return err
	})
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" }), err
}

func (d *streamDeletion) checkBesidePulsar(ctx context.Context, name Name) error {
	if protects, err := d.s.protectsPulsar(ctx); !protects {
		return err
	}
	list, err := d.s.readUnloaded(ctx, name)
	if err != nil || d.stream.Deleting { // a deletion that has begun must be able to finish
		return err
	}
	return d.s.checkDeletable(ctx, name, list)
}

// checkHasNoData refuses a list that names ledgers or has pending ones, as a half destroyed list has.
// The ledgers that a shadow topic lists are its source's, and do not count.
func (d *streamDeletion) checkHasNoData(ctx context.Context, name Name, node backend.Node) error {
	dir, err := pending.Read(ctx, d.s.driver, name.Path())
	if err != nil {
		return err
	}
	if len(dir.Entries) > 0 {
		return fmt.Errorf("%w: dropped ledgers are pending", ErrHasData)
	}

	list, err := d.s.Ledgers().rules.decoder()(ctx, name.Path(), node)
	if isUnreadable(err) {
		return fmt.Errorf("%w, or may have: %s", ErrHasData, err.Error())
	}
	if err != nil || list.value.Len() == 0 {
		return err
	}
	if source, err := d.s.cluster.ShadowSource(ctx, name, list.value); err != nil || source != "" {
		return err
	}
	return fmt.Errorf("%w: %v", ErrHasData, list.value)
}
