package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// destroyingKey is the property that marks a ledger list whose topic is half destroyed.
const destroyingKey = "ledgermeta.destroying"

func isMarked(info ledgerinfo.Info) bool {
	_, marked := info.Properties().Get(destroyingKey)
	return marked
}

var errDestroying = errors.New("the topic is half destroyed; destroy it again to finish")

// checkAdoptable keeps a stream from adopting a half destroyed list, which could never be acquired.
func (s *Store) checkAdoptable(ctx context.Context, name Name, stat backend.Stat) error {
	if stat.Size > backend.ModestRequest {
		return nil // a marked list has no ledgers, so a large one is not worth its download
	}
	node, err := s.driver.Get(ctx, name.Path())
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	// A list that cannot be read is adopted, so that its stream can be made again before it is repaired.
	if info, err := ledgerinfo.Decode(node.Data, s.codec); err == nil && isMarked(info) {
		return fmt.Errorf("ledger list %v %w, and %w", name, ErrExists, errDestroying)
	}
	return nil
}

// A doomedList is a ledger list as Destroy has read it.
type doomedList struct {
	record[ledgerinfo.Info]      // without a value if the list is missing or damaged
	shadow                  bool // whether its ledgers may be another topic's
}

func (d *destruction) readList(ctx context.Context, name Name) (doomedList, error) {
	list, err := d.s.Ledgers().read(ctx, name.Path(), d.s.Ledgers().rules.decoder())
	if errors.Is(err, ErrNotFound) || isUnreadable(err) && list.node.Exists() && d.s.destroyDamaged {
		list.value = ledgerinfo.Info{}
		return doomedList{record: list}, nil
	}
	if err != nil {
		return doomedList{}, named("read", KindLedgers, name, err)
	}

	source, err := d.s.cluster.ShadowSource(ctx, name, list.value)
	if errors.Is(err, cluster.ErrUnreadable) && d.s.destroyDamaged {
		return doomedList{list, true}, nil
	}
	if err != nil {
		return doomedList{}, named("read", KindLedgers, name, err)
	}
	return doomedList{list, source != ""}, nil
}

// checkList finds what would stop the destruction of a list, while the topic is still whole.
func (d *destruction) checkList(ctx context.Context, name Name) error {
	list, err := d.readList(ctx, name)
	if err != nil {
		return err
	}
	if isMarked(list.value) {
		d.marked.Store(true)
	} else if list.node.Exists() && !d.stream.value.Deleting { // a deletion that has begun must be able to finish
		_, verdict := d.s.checkBesidePulsar(ctx, list.target(KindLedgers, name), change{deletes: true})
		if verdict.Outcome == commit.Failed { // any other failure says only that the list has changed
			return verdict.Err
		}
	}
	_, err = d.readData(ctx, name)
	return err
}

// A markedList is a list that has the mark.
type markedList struct {
	target
	left ledgerinfo.Info // the ledgers that it still has, if a quota had no room for them as pending
}

// markList marks a list and empties it, and returns it as it is then stored. A missing list stays missing.
func (d *destruction) markList(ctx context.Context, name Name) (marked markedList, _ error) {
	overtaken := false
	verdict := commit.RetryWithoutLimit(ctx, func() (verdict commit.Verdict) {
		marked, verdict = d.tryToMark(ctx, name, overtaken)
		overtaken = true
		return verdict.StaleIfChanged()
	})
	return marked, verdict.Err
}

// tryToMark is one attempt of markList.
func (d *destruction) tryToMark(ctx context.Context, name Name, overtaken bool) (markedList, commit.Verdict) {
	list, err := d.readList(ctx, name)
	if err == nil {
		err = d.checkIsSameTopic(ctx, list.node.Stamp)
	}
	t := markedList{target: list.target(KindLedgers, name)}
	nothingToMark := !list.node.Exists() || isMarked(list.value) && list.value.Len() == 0
	if err != nil || nothingToMark {
		return t, commit.Fail(err)
	}

	protects, err := d.s.protectsPulsar(ctx)
	if protects {
		_, err = d.s.readUnloaded(ctx, name)
	}
	if err != nil {
		return t, commit.Fail(err)
	}

	// A busy owner would always overtake a mark that takes several requests. This fences it, as Acquire does.
	if overtaken && d.s.checkFits(t.target, list.node.Data) == nil {
		verdict := commit.Apply(ctx, d.s.driver, t.Put(list.node.Data))
		if verdict.Err != nil {
			return t, verdict
		}
		t.Stamp = verdict.Stamp
	}
	verdict := d.writeMark(ctx, &t, list)
	return t, verdict
}

// writeMark replaces a list with an empty one that has the mark. The same commit makes the list's ledgers
// pending. So a list of any size can be marked, and no reader finds a ledger whose data is gone.
func (d *destruction) writeMark(ctx context.Context, t *markedList, list doomedList) commit.Verdict {
	var (
		dropped    ledgerinfo.Info
		properties ledgerinfo.Properties
	)
	if list.shadow {
		// A Pulsar broker that loads the topic lists the source's ledgers again. The properties then
		// tell the next attempt whose those are.
		properties = list.value.Properties()
	} else {
		dropped = list.value
	}
	mark := ledgerinfo.Info{}.WithProperties(properties.With(destroyingKey, ""))

	verdict := d.store(ctx, t, mark, dropped)
	if errors.Is(verdict.Err, errs.Quota) && dropped.Len() > 0 {
		// An operator must be able to delete their way out of a quota, so the list keeps its ledgers for now.
		t.left = list.value
		verdict = d.store(ctx, t, list.value.WithProperties(mark.Properties()), ledgerinfo.Info{})
	}
	return verdict
}

// store replaces a list with one that has the mark, and brings t up to date.
func (d *destruction) store(
	ctx context.Context, t *markedList, marked, dropped ledgerinfo.Info,
) commit.Verdict {
	var written record[ledgerinfo.Info]
	write := func(t target, marked ledgerinfo.Info) (verdict commit.Verdict) {
		written, verdict = ledgerRules{d.s}.write(ctx, t, marked)
		return verdict
	}
	_, verdict := d.s.writeDropping(ctx, t.target, marked, dropped, write)
	if verdict.Outcome == commit.Done {
		t.Stamp, t.Segmented = verdict.Stamp, written.version.segmented
		d.marked.Store(true)
	}
	return verdict
}

// deleteData hands a marked list's data to the Deleter, and then removes the list's pending entries and
// unused segments.
func (d *destruction) deleteData(ctx context.Context, list *markedList) commit.Verdict {
	data, err := d.readData(ctx, list.name)
	if err != nil {
		return commit.Fail(err)
	}
	// If the list has been written since the mark, as by an undo, it may need this data again.
	now, err := backend.StampAt(ctx, d.s.driver, list.Path)
	if err != nil {
		return commit.Fail(err)
	}
	if now != list.Stamp {
		return commit.Verdict{Outcome: commit.Stale, Err: ErrConflict}
	}

	refs := append(unneededRefs(list.left, ledgerinfo.Info{}), data.refs...)
	if len(refs) > 0 {
		if err := d.del(d.callersContext, list.name, refs); err != nil {
			return commit.Verdict{Outcome: commit.Failed, Err: err}
		}
	}
	if list.left.Len() > 0 { // their data is gone now, so the list is emptied with nothing to make pending
		if verdict := d.writeMark(ctx, list, doomedList{}); verdict.Err != nil {
			return verdict.StaleIfChanged()
		}
	}
	if verdict := d.s.deleteNodes(ctx, nil, data.pendingNodes); verdict.Err != nil {
		return verdict
	}
	err = parallel.Do(len(data.cursors), inFlight, func(i int) error {
		return d.clearSegments(ctx, list.target, data.cursors[i])
	})
	if err != nil {
		return commit.Fail(err)
	}
	return commit.Fail(d.s.segments().Tidy(ctx, list.Path, nil))
}

// clearSegments leaves a cursor no directory of segments, which nothing would lead to once the list is gone.
// A cursor that needs its directory, or may need it, goes in the same commit.
func (d *destruction) clearSegments(ctx context.Context, list target, c doomedCursor) error {
	if err := d.s.segments().Tidy(ctx, c.Path, c.head); err != nil || !c.Segmented && !c.damaged {
		return err
	}
	c.Guards = []backend.Op{list.CheckOp()}
	if verdict := d.s.segments().Replace(ctx, c.Head, c.Delete()); verdict.Err != nil {
		return verdict.Err
	}
	return d.s.segments().Tidy(ctx, c.Path, nil)
}

// listData is what a list that is being destroyed has outside its own node.
type listData struct {
	refs         []ledgerinfo.Ref // its pending data, and that of its cursors
	pendingNodes []string
	cursors      []doomedCursor
}

type doomedCursor struct {
	target
	head    []byte
	damaged bool
	refs    []ledgerinfo.Ref
}

func (d *destruction) readData(ctx context.Context, name Name) (data listData, _ error) {
	p, err := d.s.readPending(ctx, name, nil)
	if err != nil {
		return data, err
	}
	if p.damage != nil && !d.s.destroyDamaged {
		return data, p.damage
	}
	data.refs = unneededRefs(ledgerinfo.Info{}.Put(p.ledgers...), ledgerinfo.Info{})
	data.pendingNodes = slices.Concat(p.garbage, nodesOf(p.entries), p.damagedNodes)
	data.cursors, err = d.readCursors(ctx, name)
	for _, c := range data.cursors {
		data.refs = append(data.refs, c.refs...)
	}
	return data, err
}

func (d *destruction) readCursors(ctx context.Context, list Name) ([]doomedCursor, error) {
	names, err := d.s.cursorsOf(ctx, list)
	if ignoreNotFound(err) != nil {
		return nil, err
	}
	cursors := make([]doomedCursor, len(names))
	err = parallel.Do(len(names), inFlight, func(i int) error {
		cursor, err := d.s.Cursors().read(ctx, names[i].Path(), d.s.Cursors().rules.decoder())
		damaged := isUnreadable(err) || errors.Is(err, ErrPermission)
		c := &cursors[i]
		*c = doomedCursor{target: cursor.target(KindCursor, names[i]), head: cursor.node.Data}
		switch {
		case cursor.node.Children > 0: // such a cursor could not be deleted
			return fmt.Errorf("%s: %w", names[i].Path(), backend.ErrNotEmpty)
		case errors.Is(err, ErrNotFound), damaged && d.s.destroyDamaged:
			c.damaged = cursor.node.Exists()
			return nil
		case err != nil:
			return named("read", KindCursor, names[i], err)
		}
		c.refs = slices.Collect(cursor.value.Refs())
		return nil
	})
	return cursors, err
}
