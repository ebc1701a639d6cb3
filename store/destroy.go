package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/pending"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/stream"
)

// destroyingKey is the property that marks a ledger list whose topic is half destroyed.
const destroyingKey = "ledgermeta.destroying"

func isMarked(info ledgerinfo.Info) bool {
	_, marked := info.Properties().Get(destroyingKey)
	return marked
}

var errDestroying = errors.New("the topic is half destroyed; destroy it again to finish")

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
	d := destruction{s: s, name: name, del: del, callers: ctx}
	ctx = s.during(ctx, "Store.Destroy")
	op := s.begin(ctx, "delete", KindLedgers, name)
	verdict := d.run(ctx)
	if d.stream.node.Exists() {
		op.event.Kind = KindStream
	}
	if d.begun.Load() && !errors.Is(verdict.Err, errDestroyedAlready) {
		verdict = verdict.OfPartialDeletion() // which tells the caller to try again
	}
	return op.end(sizes{}, verdict.Err)
}

// A destruction is one call of Destroy.
type destruction struct {
	s       *Store
	name    Name
	del     Deleter
	callers context.Context // the context for del

	stream record[stream.Stream] // zero for a lone list
	born   int64                 // the incarnation of a lone list, or 0 if it is gone
	begun  atomic.Bool           // whether anything has been written
}

func (d *destruction) run(ctx context.Context) commit.Verdict {
	if d.del == nil {
		return commit.Fail(errors.New("the Deleter is nil"))
	}
	var lists []Name
	verdict := commit.Retry(ctx, func() commit.Verdict {
		var err error
		if lists, err = d.findLists(ctx); err == nil {
			err = parallel.Do(len(lists), inFlight, func(i int) error { return d.checkDestroyable(ctx, lists[i]) })
		}
		if err != nil {
			return commit.Fail(err)
		}
		return d.markStream(ctx).StaleIfChanged()
	})
	if verdict.Err != nil {
		return verdict
	}
	return commit.Retry(ctx, func() commit.Verdict { return d.attempt(ctx, lists) })
}

// findLists reads the stream that the name stands for, if there is one, and returns the lists to destroy.
func (d *destruction) findLists(ctx context.Context) (lists []Name, err error) {
	if _, err := d.name.pathAs(KindLedgers); err != nil {
		return nil, err
	}
	if err := d.s.driver.Sync(ctx); err != nil {
		return nil, err
	}
	if d.name.suitsStream() {
		d.stream, err = streamRules{d.s}.readIfAny(ctx, d.name)
		if errors.Is(err, ErrCorrupt) && d.s.destroyDamaged {
			return nil, nil // nothing says which lists are its own
		}
	}
	if err != nil {
		return nil, err
	}
	partitions := d.stream.value.Partitions
	if partitions == 0 {
		return []Name{d.name}, d.checkIsLone(ctx)
	}
	if partitions > 1 && !d.stream.value.Deleting {
		// A second call, after the stream had gone, would take this list for what is left of it.
		lone, err := backend.StampAt(ctx, d.s.driver, d.name.Path())
		if err != nil || lone != (backend.Stamp{}) {
			return nil, cmp.Or(err, errTwoTopics)
		}
	}
	for i := range partitions {
		lists = append(lists, d.name.Partition(i, partitions))
	}
	return lists, nil
}

var errTwoTopics = fmt.Errorf("a ledger list of the stream's name %w beside its partitions; "+
	"delete that list and its cursors first", ErrExists)

func (d *destruction) checkIsLone(ctx context.Context) error {
	m, err := d.s.findMembership(ctx, d.name)
	if err == nil && m.exists() {
		return fmt.Errorf("%w: it is partition %d of stream %v, which can only be destroyed whole",
			ErrInvalidName, m.index, m.name)
	}
	if err == nil {
		err = d.s.checkStored(ctx, d.name)
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	// A list that is gone may have left pending data.
	list, errList := backend.StampAt(ctx, d.s.driver, d.name.Path())
	dir, errDir := pending.Read(ctx, d.s.driver, d.name.Path())
	if d.born = list.Created; list == (backend.Stamp{}) && len(dir.Entries)+len(dir.Staged) == 0 {
		return cmp.Or(errList, errDir, ErrNotFound)
	}
	return cmp.Or(errList, errDir)
}

// checkDestroyable finds what would stop the destruction of a list, while the topic is still whole.
func (d *destruction) checkDestroyable(ctx context.Context, name Name) error {
	list, _, err := d.readList(ctx, name)
	if err != nil {
		return err
	}
	if isMarked(list.value) {
		d.begun.Store(true)
	} else if list.node.Exists() && !d.stream.value.Deleting {
		t := list.target(KindLedgers, name)
		if _, verdict := d.s.checkBesidePulsar(ctx, t, change{deletes: true}); verdict.Outcome == commit.Failed {
			return verdict.Err
		}
	}
	_, err = d.readData(ctx, name, list.value)
	return err
}

// readList reads a list that may be missing. It also reports whether the list's ledgers may be another topic's.
func (d *destruction) readList(ctx context.Context, name Name) (_ record[ledgerinfo.Info], shadow bool, _ error) {
	list, err := d.s.Ledgers().read(ctx, name.Path(), d.s.Ledgers().rules.decoder())
	if errors.Is(err, ErrNotFound) || isUnreadable(err) && list.node.Exists() && d.s.destroyDamaged {
		list.value = ledgerinfo.Info{}
		return list, false, nil
	}
	source := ""
	if err == nil {
		source, err = d.s.cluster.ShadowSource(ctx, name, list.value)
	}
	if errors.Is(err, cluster.ErrUnreadable) && d.s.destroyDamaged {
		return list, true, nil
	}
	if err != nil {
		return list, false, named("read", KindLedgers, name, err)
	}
	return list, source != "", nil
}

func (d *destruction) markStream(ctx context.Context) commit.Verdict {
	if d.stream.value.Partitions == 0 {
		return commit.Verdict{}
	}
	t := d.stream.target(KindStream, d.name)
	verdict := streamRules{d.s}.mark(ctx, &t, &d.stream.value)
	if verdict.Outcome == commit.Done {
		d.stream.node.Stamp = t.Stamp
		d.begun.Store(true)
	}
	return verdict
}

// attempt is Stale if someone has written a list since it was marked.
func (d *destruction) attempt(ctx context.Context, lists []Name) commit.Verdict {
	// Every owner is fenced before any data goes.
	marked := make([]record[ledgerinfo.Info], len(lists))
	err := parallel.Do(len(lists), inFlight, func(i int) error {
		return commit.RetryWithoutLimit(ctx, d.marker(ctx, lists[i], &marked[i])).Err
	})
	if err != nil {
		return commit.Fail(err)
	}
	for i, name := range lists {
		if verdict := d.deleteData(ctx, name, marked[i]); verdict.Err != nil {
			return verdict
		}
	}
	switch {
	case d.stream.node.Exists():
		verdict := streamRules{d.s}.remove(ctx, d.stream.target(KindStream, d.name))
		if errors.Is(verdict.Err, ErrHasData) {
			verdict.Outcome = commit.Stale
		}
		return verdict
	case !marked[0].node.Exists():
		return commit.Verdict{}
	}
	return d.s.deleteWithCursors(ctx, marked[0].target(KindLedgers, d.name)).StaleIfChanged()
}

// marker returns the attempt to mark a list, which leaves the marked list in result.
//
// The mark's commit moves the list's ledgers to a pending entry. So a list of any size can be
// marked, and no reader finds a ledger whose data is gone.
func (d *destruction) marker(ctx context.Context, name Name, result *record[ledgerinfo.Info]) func() commit.Verdict {
	overtaken := false
	return func() commit.Verdict {
		list, shadow, err := d.readList(ctx, name)
		*result = list
		if err == nil {
			err = d.checkIsSameTopic(ctx, list)
		}
		if err != nil || !list.node.Exists() || isMarked(list.value) && (shadow || list.value.Len() == 0) {
			return commit.Fail(err)
		}
		protects, err := d.s.protectsPulsar(ctx)
		if protects {
			_, err = d.s.readUnloaded(ctx, name)
		}
		if err != nil {
			return commit.Fail(err)
		}
		t := list.target(KindLedgers, name)
		if overtaken && d.s.checkFits(t, list.node.Data) == nil {
			// A busy owner would overtake a mark that takes several requests every time.
			// This fences it, as Acquire does.
			verdict := commit.Apply(ctx, d.s.driver, t.Put(list.node.Data))
			if verdict.Err != nil {
				return verdict.StaleIfChanged()
			}
			t.Stamp = verdict.Stamp
		}
		overtaken = true

		kept, dropped := ledgerinfo.Info{}, slices.Collect(list.value.All())
		if shadow {
			kept, dropped = list.value, nil
		}
		kept = kept.WithProperties(kept.Properties().With(destroyingKey, ""))
		_, verdict := d.s.writeDropping(ctx, t, kept, dropped, func(t target, kept ledgerinfo.Info) (v commit.Verdict) {
			*result, v = ledgerRules{d.s}.write(ctx, t, kept)
			result.node.Stamp = v.Stamp
			return v
		})
		if verdict.Outcome == commit.Done {
			d.begun.Store(true)
		}
		return verdict.StaleIfChanged()
	}
}

var errDestroyedAlready = fmt.Errorf("%w: someone else has finished destroying it", errGone)

// checkIsSameTopic fails if a list that has just been read may be that of a later topic of the same name.
func (d *destruction) checkIsSameTopic(ctx context.Context, list record[ledgerinfo.Info]) error {
	if !d.stream.node.Exists() {
		if list.node.Stamp.Created != d.born {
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

// topicData is the data of one list that is being destroyed.
type topicData struct {
	refs  []ledgerinfo.Ref
	nodes []string // the pending nodes that name it
}

func (d *destruction) readData(ctx context.Context, name Name, kept ledgerinfo.Info) (data topicData, _ error) {
	p, err := d.s.readPending(ctx, name, nil)
	if err != nil || p.damage != nil && !d.s.destroyDamaged {
		return data, cmp.Or(err, p.damage)
	}
	data.refs = unneededRefs(p.due(nil, kept), kept)
	data.nodes = slices.Concat(p.garbage, nodesOf(p.entries), p.damagedNodes)

	cursors, err := d.s.cursorsOf(ctx, name)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return data, err
	}
	refs := make([][]ledgerinfo.Ref, len(cursors))
	err = parallel.Do(len(cursors), inFlight, func(i int) error {
		cursor, err := d.s.Cursors().read(ctx, cursors[i].Path(), d.s.Cursors().rules.decoder())
		switch {
		case cursor.node.Children > 0:
			return fmt.Errorf("%s: %w", cursors[i].Path(), backend.ErrNotEmpty)
		case err == nil:
			refs[i] = slices.Collect(cursor.value.Refs())
		case errors.Is(err, ErrNotFound):
		case !d.s.destroyDamaged || !isUnreadable(err) && !errors.Is(err, ErrPermission):
			return named("read", KindCursor, cursors[i], err)
		}
		return nil
	})
	data.refs = append(data.refs, slices.Concat(refs...)...)
	return data, err
}

// deleteData hands a marked list's data to the Deleter, and then clears all that the list has outside its own node.
func (d *destruction) deleteData(ctx context.Context, name Name, marked record[ledgerinfo.Info]) commit.Verdict {
	data, err := d.readData(ctx, name, marked.value)
	if err != nil {
		return commit.Fail(err)
	}
	// What was read is the marked list's only if that list is still there.
	if now, err := backend.StampAt(ctx, d.s.driver, name.Path()); err != nil {
		return commit.Fail(err)
	} else if now != marked.node.Stamp {
		return commit.Verdict{Outcome: commit.Stale, Err: ErrConflict}
	}
	if len(data.refs) > 0 {
		if err := d.del(d.callers, name, data.refs); err != nil {
			return commit.Verdict{Outcome: commit.Failed, Err: err}
		}
	}
	if verdict := d.s.deleteNodes(ctx, nil, data.nodes); verdict.Err != nil {
		return verdict
	}
	return commit.Fail(d.s.segments().Tidy(ctx, name.Path(), nil))
}
