package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/pending"
	"github.com/ledgermeta/ledgermeta/stream"
)

// Destroy deletes a stream, or a ledger list that belongs to none, with its cursors and its data.
//
// It marks the topic, which fences its owners and keeps it from being acquired. It then gives del each
// list's data, pending data and that of its cursors included, and last deletes the records. A shadow
// topic's ledgers are its source's, and are not given to del.
//
// After a crash or an error, call it again. An error after the mark matches [ErrOutcomeUnknown].
// If nothing is left of the topic, the error matches [ErrNotFound]. A topic with a record that cannot be
// read is refused, since its data could not be named; see [Options].DestroyDamaged.
func (s *Store) Destroy(ctx context.Context, name Name, del Deleter) error {
	d := destruction{s: s, name: name, del: del, callersContext: ctx}
	ctx = s.during(ctx, "Store.Destroy")
	op := s.begin(ctx, "delete", KindLedgers, name)
	verdict := d.run(ctx)
	if d.stream.node.Exists() {
		op.event.Kind = KindStream
	}
	if d.marked.Load() && !errors.Is(verdict.Err, errDestroyedAlready) {
		verdict = verdict.OfPartialDeletion() // which tells the caller to try again
	}
	return op.end(sizes{}, verdict.Err)
}

// A destruction is one call of Destroy.
type destruction struct {
	s    *Store
	name Name
	del  Deleter
	// callersContext is passed to del, so that the Events of del's own calls do not name Destroy.
	callersContext context.Context

	lists       []Name
	stream      record[stream.Stream] // zero for a lone list
	loneCreated int64                 // the incarnation of a lone list, or 0 if it is gone
	marked      atomic.Bool           // whether any record is known to have the mark
}

func (d *destruction) run(ctx context.Context) commit.Verdict {
	if d.del == nil {
		return commit.Fail(errors.New("the Deleter is nil"))
	}
	if verdict := commit.Retry(ctx, func() commit.Verdict { return d.begin(ctx) }); verdict.Err != nil {
		return verdict
	}
	return commit.Retry(ctx, func() commit.Verdict { return d.finish(ctx) })
}

// begin finds the topic's lists, checks that all of them can be destroyed, and marks their stream.
func (d *destruction) begin(ctx context.Context) commit.Verdict {
	if err := d.findLists(ctx); err != nil {
		return commit.Fail(err)
	}
	err := parallel.Do(len(d.lists), inFlight, func(i int) error { return d.checkList(ctx, d.lists[i]) })
	if err != nil || d.stream.value.Partitions == 0 {
		return commit.Fail(err)
	}

	t := d.stream.target(KindStream, d.name)
	verdict := streamRules{d.s}.mark(ctx, &t, &d.stream.value)
	if verdict.Outcome == commit.Done {
		d.stream.node.Stamp = t.Stamp
		d.marked.Store(true)
	}
	return verdict.StaleIfChanged()
}

// findLists fills in d.lists, and d.stream if the name is that of a stream.
func (d *destruction) findLists(ctx context.Context) (err error) {
	d.lists = nil
	if _, err := d.name.pathAs(KindLedgers); err != nil {
		return err
	}
	if err := d.s.driver.Sync(ctx); err != nil {
		return err
	}
	if d.name.suitsStream() {
		d.stream, err = streamRules{d.s}.readIfAny(ctx, d.name)
	}

	st := d.stream.value
	switch {
	case errors.Is(err, ErrCorrupt) && d.s.destroyDamaged:
		return nil // nothing says which lists are the stream's, so only its own record goes
	case err != nil:
		return err
	case st.Partitions == 0:
		return d.findLoneList(ctx)
	}
	for i := range st.Partitions {
		d.lists = append(d.lists, d.name.Partition(i, st.Partitions))
	}
	if st.Partitions > 1 && !st.Deleting {
		return d.checkNoNamesake(ctx)
	}
	return nil
}

// checkNoNamesake refuses a stream of several partitions if a lone list has the stream's name.
// A second call of Destroy, after the stream had gone, would destroy that list too.
func (d *destruction) checkNoNamesake(ctx context.Context) error {
	stamp, err := backend.StampAt(ctx, d.s.driver, d.name.Path())
	if err != nil || stamp == (backend.Stamp{}) {
		return err
	}
	return fmt.Errorf("a ledger list of the stream's name %w beside its partitions; "+
		"delete that list and its cursors first", ErrExists)
}

// findLoneList is findLists for a name that is no stream's.
func (d *destruction) findLoneList(ctx context.Context) error {
	m, err := d.s.findMembership(ctx, d.name)
	if err != nil {
		return err
	}
	if m.exists() {
		return fmt.Errorf("%w: it is partition %d of stream %v, which can only be destroyed whole",
			ErrInvalidName, m.index, m.name)
	}
	if err := ignoreNotFound(d.s.checkStored(ctx, d.name)); err != nil {
		return err
	}
	stamp, err := backend.StampAt(ctx, d.s.driver, d.name.Path())
	d.lists, d.loneCreated = []Name{d.name}, stamp.Created
	if err != nil || stamp != (backend.Stamp{}) {
		return err
	}

	// A list that is gone may have left pending data.
	dir, err := pending.Read(ctx, d.s.driver, d.name.Path())
	if len(dir.Entries) == 0 && len(dir.Staged) == 0 {
		return cmp.Or(err, ErrNotFound)
	}
	return err
}

// finish marks the lists, and deletes their data and then the records. It is Stale if someone has
// written a list since that was marked.
func (d *destruction) finish(ctx context.Context) commit.Verdict {
	// Every owner is fenced before any data goes.
	marked := make([]markedList, len(d.lists))
	err := parallel.Do(len(marked), inFlight, func(i int) (err error) {
		marked[i], err = d.markList(ctx, d.lists[i])
		return err
	})
	if err != nil {
		return commit.Fail(err)
	}
	for i := range marked {
		if verdict := d.deleteData(ctx, &marked[i]); verdict.Err != nil {
			return verdict
		}
	}

	if d.stream.node.Exists() {
		verdict := streamRules{d.s}.remove(ctx, d.stream.target(KindStream, d.name))
		if errors.Is(verdict.Err, ErrHasData) {
			verdict.Outcome = commit.Stale
		}
		return verdict
	}
	if d.loneCreated == 0 {
		return commit.Verdict{} // there was only pending data
	}
	return d.s.deleteWithCursors(ctx, marked[0].target).StaleIfChanged()
}

var errDestroyedAlready = fmt.Errorf("%w: someone else has finished destroying it", errGone)

// checkIsSameTopic fails if a list that has just been read may be that of a later topic of the same name.
func (d *destruction) checkIsSameTopic(ctx context.Context, list backend.Stamp) error {
	if !d.stream.node.Exists() {
		if list.Created != d.loneCreated {
			return errDestroyedAlready
		}
		return nil
	}
	now, err := backend.StampAt(ctx, d.s.driver, d.name.streamPath())
	if err == nil && now != d.stream.node.Stamp {
		return errDestroyedAlready
	}
	return err
}
