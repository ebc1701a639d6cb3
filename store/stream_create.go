package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/stream"
)

// newStream returns st as it is stored under name.
func newStream(name Name, st stream.Stream, defaults stream.Config) (stream.Stream, error) {
	if st.Deleting {
		return st, errMarkedByCaller
	}
	if err := checkName(name, st); err != nil {
		return st, err
	}
	st.Name = name.Topic()
	st.Config.Encryption = optional.Of(stream.Resolve(st.Config, defaults).Encryption)
	if st.Created.IsZero() {
		st.Created = time.Now()
	}
	return asStored(st)
}

// create stores a stream's record and its missing ledger lists in one commit.
func (r streamRules) create(
	ctx context.Context, t target, st stream.Stream,
) (rec record[stream.Stream], verdict commit.Verdict) {
	st, err := newStream(t.name, st, r.s.defaults)
	if err != nil {
		return rec, commit.Fail(err)
	}
	data, err := r.encode(st)
	if err != nil {
		return rec, commit.Fail(err)
	}
	verdict = commit.Retry(ctx, func() commit.Verdict {
		lists, err := r.partitionSteps(ctx, t.name, 0, st.Partitions)
		if err != nil {
			return commit.Fail(err)
		}
		return commit.Apply(ctx, r.s.driver, slices.Concat(t.Put(data), lists))
	})
	rec = record[stream.Stream]{value: st, written: written{sizes: sizesOf(data)}}
	if verdict.Outcome == commit.Done {
		rec.version = newVersion(t.Path, verdict.Stamp, false)
	}
	verdict.Err = adviseOnSize(verdict.Err, len(data), streamAdvice)
	return rec, verdict
}

// partitionSteps returns the steps that give a stream its ledger lists, from partition first
// on. The steps reserve the lists, create the missing ones and check that the others are
// still there.
func (r streamRules) partitionSteps(ctx context.Context, name Name, first, partitions int) ([]commit.Step, error) {
	reservation, err := r.reserve(ctx, name, partitions)
	if err != nil {
		return nil, err
	}
	empty, err := ledgerinfo.Encode(nil, ledgerinfo.Info{}, r.s.codec)
	if err != nil {
		return nil, err
	}
	ops := make([]backend.Op, partitions-first)
	err = parallel.Do(len(ops), inFlight, func(i int) error {
		list, err := newTarget(KindLedgers, name.Partition(first+i, partitions))
		if err != nil {
			return err
		}
		stat, err := r.s.driver.Stat(ctx, list.Path)
		if ignoreNotFound(err) != nil {
			return err
		}
		if stat.Exists() {
			ops[i] = backend.Op{Kind: backend.Check, Path: list.Path, Stamp: backend.Any}
			return r.s.checkAdoptable(ctx, list.name, stat)
		}
		ops[i] = list.PutOp(empty)
		_, verdict := r.s.checkBesidePulsar(ctx, list, change{native: isNative(r.s.codec)})
		if verdict.Outcome == commit.Refused {
			return nil // the list has just been made, so the commit is stale
		}
		return verdict.Err
	})
	return append(reservation, commit.Support(ops...)...), err
}

// reserve makes sure that no other stream has the ledger lists of a new one, and
// returns steps that make its commit stale if that has changed.
//
// The only possible rivals are a stream "a" with several partitions, and a
// stream "a-partition-N" with one. The second kind is rare, so it bears the cost: its
// commit checks that "a" is as it was read, and moves the stamp of one shared node.
// The first kind only checks that stamp.
func (r streamRules) reserve(ctx context.Context, name Name, partitions int) ([]commit.Step, error) {
	parent, index, suffixed := name.cutPartition()
	if partitions == 1 && !suffixed {
		return nil, nil
	}
	if err := r.s.driver.Sync(ctx); err != nil {
		return nil, err
	}
	stamp, err := backend.StampAt(ctx, r.s.driver, reservationsPath)
	if err != nil {
		return nil, err
	}
	if partitions > 1 {
		return unchanged(reservationsPath, stamp), r.checkPartitionsFree(ctx, name, partitions)
	}

	rival, err := r.readIfAny(ctx, parent)
	if err != nil {
		return nil, err
	}
	if hasSuffixedList(rival.value, index) {
		return nil, belongsTo(name, parent)
	}
	moveStamp := commit.Target{Path: reservationsPath, Stamp: stamp, Parents: true}.PutOp(nil)
	return append(unchanged(parent.streamPath(), rival.node.Stamp), commit.Support(moveStamp)...), nil
}

// hasSuffixedList reports whether the list NAME-partition-index is one of st's.
func hasSuffixedList(st stream.Stream, index int) bool {
	return st.Partitions > 1 && index < st.Partitions
}

// checkPartitionsFree refuses a stream if one of its lists is a stream by itself.
func (r streamRules) checkPartitionsFree(ctx context.Context, name Name, partitions int) error {
	damage := make([]error, partitions) // reported only if no list certainly belongs to another stream
	err := parallel.Do(partitions, inFlight, func(i int) error {
		list := name.Partition(i, partitions)
		rival, err := r.readIfAny(ctx, list)
		switch {
		case errors.Is(err, ErrCorrupt):
			damage[i] = err
		case err != nil:
			return err
		case rival.value.Partitions == 1:
			return belongsTo(list, list)
		}
		return nil
	})
	return cmp.Or(err, cmp.Or(damage...))
}

func belongsTo(list, owner Name) error {
	return fmt.Errorf("%w: ledger list %v belongs to stream %v", ErrExists, list, owner)
}

// unchanged returns steps that succeed only if a node is still at stamp or, for
// the zero stamp, still missing. No op checks for absence, but creating does.
func unchanged(path string, stamp backend.Stamp) []commit.Step {
	if stamp != (backend.Stamp{}) {
		return commit.Support(backend.Op{Kind: backend.Check, Path: path, Stamp: stamp})
	}
	return commit.Support(
		backend.Op{Kind: backend.Create, Path: path, Parents: true},
		backend.Op{Kind: backend.Delete, Path: path, Stamp: backend.Any},
	)
}
