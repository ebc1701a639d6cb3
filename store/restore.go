package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
)

// A copy into Pulsar's store is a restore. The cluster has gone on since the backup, so each topic
// is held against BookKeeper's metadata, and written with its cursors as a whole.

// restoreAll restores the named topics. It returns those that are to be copied as they are
// instead, because they were refused and the caller has overridden that.
func (cp *copier) restoreAll(ctx context.Context, names []Name) (overridden []Name, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	survey, err := cp.dst.surveyCluster(ctx, cp.prefix)
	if err != nil {
		return nil, err
	}
	for group := range cp.src.groups(ctx, KindLedgers, names, growingGroups) {
		topics := make([]restoring, len(group))
		lists := make([]cluster.List, len(group))
		_ = parallel.Do(len(group), inFlight, func(i int) error {
			topics[i], lists[i] = cp.readBoth(ctx, group[i].name), group[i].name
			return nil
		})
		// The survey must be newer than the stamps that the writes check.
		if err := survey.Update(ctx, lists); err != nil {
			return nil, err
		}
		_ = parallel.Do(len(topics), inFlight, func(i int) error {
			topics[i].restore(ctx, survey)
			return nil
		})
		for _, t := range topics {
			if cp.dst.ignoreBroker && errors.Is(t.err, ErrBreaksPulsar) {
				overridden = append(overridden, t.backup.name)
			} else {
				t.report()
			}
		}
		if cp.out.shouldStop() {
			break
		}
	}
	return overridden, nil
}

// restoring is the restore of one topic.
type restoring struct {
	*copier
	backup, stored storedTopic

	err     error           // why nothing was written
	results map[Name]Copied // of the records that differ from the stored ones
}

func (cp *copier) readBoth(ctx context.Context, name Name) restoring {
	t := restoring{copier: cp, results: map[Name]Copied{}}
	var errBackup, errStored error
	t.backup, errBackup = cp.src.readTopic(ctx, name)
	t.stored, errStored = cp.dst.readTopic(ctx, name)
	if err := cmp.Or(errBackup, errStored); errors.Is(err, ErrNewerFormat) {
		t.err = fmt.Errorf("%w: %w", cluster.ErrNative, err)
	} else {
		t.err = err
	}
	return t
}

func (t *restoring) restore(ctx context.Context, survey *cluster.Survey) {
	if t.err != nil || t.isUnchanged() {
		return
	}
	if t.backup.State != cluster.ListSound || t.backup.CursorsUnread {
		t.err = fmt.Errorf("%w: the list or a cursor is damaged, and the topic would go down", ErrBreaksPulsar)
		return
	}
	for _, f := range t.backup.nodes {
		if hasNativeFormat(f.node.Data) {
			t.err = cluster.ErrNative
			return
		}
	}
	repair, err := survey.Restore(t.backup.Records, t.stored.Records)
	var writes []recordWrite
	if err == nil {
		writes, err = t.dst.writesFor(t.stored, repair, t.backup)
	}
	if t.err = err; err != nil {
		return
	}
	writes = t.permitted(writes)

	applied := 0
	if err = t.dst.checkTopicWrites(ctx, t.stored, repair.Info, writes); err == nil {
		applied, err = t.dst.writeTopic(ctx, t.stored, writes)
	}
	for i, w := range writes {
		result := Copied{Err: err}
		if i < applied {
			result = Copied{
				Size:     len(w.data),
				Written:  true,
				Replaced: !w.Creates(),
				Notes:    repair.Notes[w.name.node()],
			}
		}
		t.results[w.name] = result
	}
}

// isUnchanged reports whether the destination has every record of the backup, byte for byte.
func (t *restoring) isUnchanged() bool {
	for name, f := range t.backup.nodes {
		if there, exists := t.stored.nodes[name]; !exists || !slices.Equal(f.node.Data, there.node.Data) {
			return false
		}
	}
	return true
}

// permitted returns the writes that overwrite nothing, or all with Force. It notes why it leaves the others out.
func (t *restoring) permitted(writes []recordWrite) (permitted []recordWrite) {
	listDiffers := false
	for _, w := range writes {
		switch {
		case listDiffers:
			t.results[w.name] = Copied{Err: errListNotCopied}
		case !w.Creates() && !t.opts.Force:
			t.results[w.name] = Copied{Err: segment.ErrDiffers}
			listDiffers = w.kind == KindLedgers
		default:
			permitted = append(permitted, w)
		}
	}
	return permitted
}

// report passes on a result for each record of the backup, and for each cursor that was recovered from its ledger.
func (t *restoring) report() {
	if t.backup.State == cluster.ListLost {
		return
	}
	names := slices.Concat(slices.Collect(maps.Keys(t.backup.nodes)), slices.Collect(maps.Keys(t.results)))
	names = append(names, t.backup.name)
	slices.SortFunc(names, func(a, b Name) int { return cmp.Compare(a.cursor, b.cursor) })
	for _, name := range slices.Compact(names) {
		f := t.backup.nodes[name]
		f.kind, f.name, f.path = name.kind(), name, name.Path()
		c := t.results[name]
		c.Kind, c.Name, c.Size = f.kind, name, cmp.Or(c.Size, f.node.Size)
		if t.err != nil {
			c.Err = t.err
		}
		if t.err != nil && f.kind == KindCursor {
			c.Err = errListNotCopied
		}
		t.note(f, c.Err)
		t.out.add(c, c.Err)
	}
}
