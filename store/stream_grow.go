package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/stream"
)

// GrowStream raises a stream's number of partitions to the given one, and returns the
// stream as it then stands. In one atomic step it stores the stream and creates the
// new partitions' ledger lists, or adopts them untouched if they exist. It writes no
// other list, and so fences no owner.
//
// Each new partition gets the subscriptions of the first, at the earliest position, so that retention
// drops none of its messages unread. If those are too many for one request, the lists and their cursors
// are made ahead of the stream. On Pulsar's store, subscriptions are left to Pulsar.
//
// Asking for the number that the stream has changes nothing, so the call can be
// repeated after any error. Asking for fewer is refused with [stream.ErrInvalid]. So is
// growing from one partition, since the list NAME would have to become
// NAME-partition-0. If a new list belongs to another stream, the error matches
// [ErrExists].
func (s *Store) GrowStream(ctx context.Context, name Name, partitions int) (stream.Stream, Version, error) {
	ctx = s.during(ctx, "Store.GrowStream")
	var grown record[stream.Stream]
	op := s.begin(ctx, "update", KindStream, name)
	verdict := commit.Retry(ctx, func() (verdict commit.Verdict) {
		grown, verdict = streamRules{s}.grow(ctx, name, partitions)
		return verdict.StaleIfChanged()
	})
	if err := op.end(grown.sizes, verdict.Err); err != nil {
		return stream.Stream{}, Version{}, err
	}
	return grown.value, grown.version, nil
}

// grow is one attempt of GrowStream.
func (r streamRules) grow(ctx context.Context, name Name, partitions int) (record[stream.Stream], commit.Verdict) {
	path, err := name.pathAs(KindStream)
	if err == nil {
		err = r.s.driver.Sync(ctx)
	}
	if err != nil {
		return record[stream.Stream]{}, commit.Fail(err)
	}
	old, err := r.s.Streams().read(ctx, path, r.decoder())
	if err != nil {
		return old, commit.Fail(err)
	}
	st, err := grownStream(name, old.value, partitions)
	if err != nil {
		return old, commit.Fail(err)
	}
	if partitions == old.value.Partitions {
		return old, commit.Verdict{}
	}

	data, err := r.encode(st)
	if err != nil {
		return old, commit.Fail(err)
	}
	lists, err := r.partitionSteps(ctx, name, old.value.Partitions, partitions)
	if err != nil {
		return old, commit.Fail(err)
	}
	cursors, err := r.subscriptionSteps(ctx, name, old.value.Partitions, partitions)
	if err != nil {
		return old, commit.Fail(err)
	}
	verdict := r.applyGrowth(ctx, commit.Target{Path: path, Stamp: old.node.Stamp}, data, lists, cursors)
	verdict.Err = adviseOnSize(verdict.Err, len(data), streamAdvice)
	version := newVersion(path, verdict.Stamp, false)
	return record[stream.Stream]{value: st, written: written{version: version, sizes: sizesOf(data)}}, verdict
}

// subscriptionSteps returns the steps that give the partitions from first on each subscription of partition 0
// that they lack. On Pulsar's store there are none: Pulsar makes a partition, and its subscriptions with it.
func (r streamRules) subscriptionSteps(ctx context.Context, name Name, first, partitions int) ([]commit.Step, error) {
	if pulsars, err := r.s.protectsPulsar(ctx); pulsars || err != nil {
		return nil, err
	}
	models, err := r.s.cursorsOf(ctx, name.Partition(0, partitions))
	if len(models) == 0 {
		return nil, ignoreNotFound(err)
	}
	records := make([][]byte, len(models))
	err = parallel.Do(len(models), inFlight, func(i int) error {
		model, err := r.s.Cursors().read(ctx, models[i].Path(), r.s.Cursors().rules.decoder())
		if err == nil || isUnreadable(err) { // the subscription counts even if its properties are lost
			records[i], err = ledgerinfo.EncodeCursor(nil, newSubscription(model.value), r.s.cursorCodec)
		}
		return ignoreNotFound(err)
	})
	steps := make([][]commit.Step, partitions-first)
	if err == nil {
		err = parallel.Do(len(steps), inFlight, func(p int) error {
			list := name.Partition(first+p, partitions).Path()
			present, err := backend.SortedChildren(ctx, r.s.driver, list)
			for i, model := range models {
				if _, found := slices.BinarySearch(present, model.node()); !found && records[i] != nil {
					create := backend.Op{Kind: backend.Create, Path: list + model.cursor, Data: records[i]}
					steps[p] = append(steps[p], commit.Support(create)...)
				}
			}
			return err
		})
	}
	return slices.Concat(steps...), err
}

func ignoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// newSubscription returns a cursor at the earliest position, with the properties of another
// partition's cursor, less those that refer to that partition's data.
func newSubscription(model ledgerinfo.Cursor) ledgerinfo.Cursor {
	earliest := optional.Of[int64](-1)
	c := ledgerinfo.Cursor{MarkDeleteLedgerID: earliest, MarkDeleteEntryID: earliest}
	properties := maps.Collect(model.CursorProperties.All())
	maps.DeleteFunc(properties, func(key, _ string) bool { return strings.HasPrefix(key, field.DelayedBucketPrefix) })
	c.CursorProperties = c.CursorProperties.WithAll(properties)
	return c
}

// applyGrowth commits a grown stream with its lists and cursors. If the cursors make that too large, it makes
// only the lists and the cursors, and is Stale, so that the next attempt adopts them.
func (r streamRules) applyGrowth(
	ctx context.Context, t commit.Target, data []byte, lists, cursors []commit.Step,
) commit.Verdict {
	needed := slices.Concat(t.Put(data), lists)
	if err := commit.Fits(r.s.driver, needed); err != nil {
		return commit.Fail(err)
	}
	if all := slices.Concat(needed, cursors); commit.Fits(r.s.driver, all) == nil {
		return commit.Apply(ctx, r.s.driver, all)
	}

	// The other steps reserve the lists' names, which only the commit of the stream must do.
	isList := func(step commit.Step) bool { return strings.HasPrefix(step.Path, ledgersRoot+"/") }
	lists = slices.DeleteFunc(lists, func(step commit.Step) bool { return !isList(step) })
	_, verdict := commit.ApplyInParts(ctx, r.s.driver, t.Check(), slices.Concat(lists, cursors))
	if verdict.Err != nil {
		return verdict.OfPreparation()
	}
	return commit.Verdict{Outcome: commit.Stale, Err: ErrConflict}
}

func grownStream(name Name, st stream.Stream, partitions int) (stream.Stream, error) {
	switch {
	case st.Deleting:
		return st, fmt.Errorf("%w: %w", stream.ErrInvalid, errDeleting)
	case partitions < st.Partitions:
		return st, fmt.Errorf("%w: it has %d partitions, and cannot shrink to %d without losing their data",
			stream.ErrInvalid, st.Partitions, partitions)
	case st.Partitions == 1 && partitions > 1:
		return st, fmt.Errorf("%w: a stream of one partition cannot grow, since that would rename its ledger list "+
			"from %v to %v; create another stream", stream.ErrInvalid, name, name.Partition(0, partitions))
	}
	st.Partitions = partitions
	return asStored(st)
}
