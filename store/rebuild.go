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
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// RebuildOptions configure [Store.Rebuild].
type RebuildOptions struct {
	// Old is an earlier copy of the list, for what BookKeeper does not know.
	Old ledgerinfo.Info

	// From is the ID at which the new list starts. Without it, the list gets every labelled ledger
	// but those that it has trimmed, and those that are older than its node.
	From optional.Value[int64]

	// DryRun makes every check, and writes nothing.
	DryRun bool
}

// Rebuilt is what [Store.Rebuild] made of a topic.
type Rebuilt struct {
	Before, After ledgerinfo.Info
	Changed       []Name // the list and the cursors that differ from what was stored

	// Notes say, for the list or a cursor, what was changed and what could not be recovered.
	Notes map[Name][]string
}

// Rebuild makes a ledger list that is lost, damaged or outdated again from the labels in
// BookKeeper's metadata, and repairs the cursors that refer to ledgers which are gone. It keeps what the
// stored list knows, such as offloads and properties. See docs/operations.md.
//
// The result is also returned beside an error of the write, such as [ErrInUse].
func (s *Store) Rebuild(ctx context.Context, name Name, opts RebuildOptions) (Rebuilt, error) {
	result, err := s.forJob().rebuild(ctx, name, opts)
	if err != nil {
		err = named("rebuild", KindLedgers, name, err)
	}
	return result, err
}

func (s jobStore) rebuild(ctx context.Context, name Name, opts RebuildOptions) (result Rebuilt, _ error) {
	if _, err := name.pathAs(KindLedgers); err != nil {
		return result, err
	}
	if err := s.driver.Sync(ctx); err != nil {
		return result, err
	}
	// The topic is read before the survey. If a broker loads it in between, the write fails.
	stored, err := s.readTopic(ctx, name)
	if err != nil {
		return result, err
	}
	survey, err := s.surveyCluster(ctx, name.scope())
	if err != nil {
		return result, err
	}
	repair, err := survey.Rebuild(stored.Records, opts.Old, opts.From)
	if err != nil {
		return result, err
	}
	writes, err := s.writesFor(stored, repair, storedTopic{})
	if err != nil {
		return result, err
	}
	result = Rebuilt{Before: stored.Info, After: repair.Info, Notes: map[Name][]string{}}
	for node, notes := range repair.Notes {
		result.Notes[name.child(node)] = notes
	}
	for _, w := range writes {
		result.Changed = append(result.Changed, w.name)
	}
	if err := s.checkTopicWrites(ctx, stored, repair.Info, writes); err != nil || opts.DryRun {
		return result, err
	}
	_, err = s.writeTopic(ctx, stored, writes)
	return result, err
}

// scope returns the prefix that selects a topic's namespace.
func (n Name) scope() prefix {
	p, _ := parsePrefix(n.Path())
	return prefix{scope: p.scope}
}

// A storedTopic is a ledger list and all its cursors.
type storedTopic struct {
	cluster.Records
	name  Name
	nodes map[Name]fetched // of the list and the cursors that exist
}

// readTopic fails unless each record is read, missing or damaged. Nothing else may be overwritten.
func (s jobStore) readTopic(ctx context.Context, name Name) (storedTopic, error) {
	f := s.fetch(ctx, s.measure(ctx, KindLedgers, name))
	t := storedTopic{name: name, nodes: map[Name]fetched{}}
	t.Records = cluster.Records{List: name, Born: f.node.Born, Cursors: map[string]ledgerinfo.Cursor{}}
	err := f.err
	if err == nil {
		read, readErr := s.segments().NewReader().Read(ctx, f.path, f.node)
		t.Info, err = read.Info, readErr
	}
	switch t.State = listStateOf(err); t.State {
	case cluster.ListLost:
		return t, nil
	case cluster.ListUnread:
		return t, err
	case cluster.ListDamaged:
		t.Info = cluster.Salvage(f.node.Data)
	case cluster.ListSound:
	}
	t.nodes[name] = f

	names, err := s.cursorsOf(ctx, name)
	if err != nil {
		return t, err
	}
	cursors := make([]fetched, len(names))
	_ = parallel.Do(len(names), inFlight, func(i int) error {
		cursors[i] = s.fetch(ctx, s.measure(ctx, KindCursor, names[i]))
		return nil
	})
	for _, f := range cursors {
		switch cursor, err := s.readCursor(ctx, f); {
		case vanished(err):
			continue
		case errors.Is(err, ErrCorrupt):
			t.CursorsUnread = true
		case err != nil:
			return t, fmt.Errorf("%v: %w", f.name, err)
		default:
			t.Cursors[f.name.node()] = cursor.Value
		}
		t.nodes[f.name] = f
	}
	return t, nil
}

// target addresses a record of the topic as it was read, or as missing.
func (t storedTopic) target(name Name) target {
	target, _ := newTarget(name.kind(), name)
	target.Stamp, target.Segmented = t.nodes[name].node.Stamp, isManifest(t.nodes[name].node.Data)
	return target
}

// A recordWrite is one record of a topic's repair.
type recordWrite struct {
	target
	data []byte
}

// writesFor returns the records of a repair that differ from the stored ones: the list, and then the
// cursors from the slowest on. A record that is as the backup has it keeps the backup's bytes.
func (s *Store) writesFor(
	stored storedTopic,
	repair cluster.Repair,
	backup storedTopic,
) (writes []recordWrite, _ error) {
	add := func(name Name, isBackups, isStored bool, encode func() ([]byte, error)) error {
		data := backup.nodes[name].node.Data
		if there, exists := stored.nodes[name]; isBackups {
			isStored = exists && slices.Equal(data, there.node.Data)
		}
		var err error
		if !isBackups && !isStored {
			data, err = encode()
		}
		if !isStored {
			writes = append(writes, recordWrite{stored.target(name), data})
		}
		return err
	}
	err := add(stored.name, backup.hasList(repair.Info), stored.hasList(repair.Info), func() ([]byte, error) {
		return ledgerinfo.Encode(nil, repair.Info, s.codec)
	})
	for _, node := range slowestFirst(repair.Cursors) {
		c := repair.Cursors[node]
		err = cmp.Or(err, add(stored.name.child(node), backup.hasCursor(node, c), stored.hasCursor(node, c),
			func() ([]byte, error) { return ledgerinfo.EncodeCursor(nil, c, s.cursorCodec) }))
	}
	return writes, err
}

func (t storedTopic) hasList(info ledgerinfo.Info) bool {
	return t.List != nil && t.State == cluster.ListSound && t.Info.Equal(info)
}

func (t storedTopic) hasCursor(node string, c ledgerinfo.Cursor) bool {
	have, ok := t.Cursors[node]
	return ok && have.Equal(c)
}

func slowestFirst(cursors map[string]ledgerinfo.Cursor) []string {
	return slices.SortedFunc(maps.Keys(cursors), func(a, b string) int {
		p, _ := cursors[a].MarkDelete()
		q, _ := cursors[b].MarkDelete()
		return cmp.Or(p.Compare(q), cmp.Compare(a, b))
	})
}

// checkTopicWrites is checkBesidePulsar for writeTopic. info is the list that the topic is to have.
func (s *Store) checkTopicWrites(ctx context.Context, t storedTopic, info ledgerinfo.Info, writes []recordWrite) error {
	if protects, err := s.protectsPulsar(ctx); !protects || len(writes) == 0 {
		return err
	}
	if slices.ContainsFunc(writes, func(w recordWrite) bool { return hasNativeFormat(w.data) }) {
		return cluster.ErrNative
	}
	list, err := s.readUnloaded(ctx, t.name)
	if err == nil && !list.exists() {
		err = s.cluster.CheckCreation(ctx, t.name)
	}
	if err != nil {
		return err
	}
	return s.cluster.CheckNotBeingWritten(ctx, t.name, info)
}

// writeTopic applies writes if the topic's list is still as it was read, and returns how many surely were.
// They are one commit if they fit. Otherwise the list goes with the slowest cursors, so that
// a broker never finds it without those that hold its ledgers back.
func (s *Store) writeTopic(ctx context.Context, t storedTopic, writes []recordWrite) (applied int, _ error) {
	if len(writes) == 0 {
		return 0, nil
	}
	list := t.target(t.name)
	head := list.Check()
	writesList := writes[0].name == t.name
	if writesList {
		head, writes, applied = list.Put(writes[0].data), writes[1:], 1
	} else {
		list.Segmented = false // its segments stay
	}
	var cursors, first []commit.Step
	for _, w := range writes {
		cursors = append(cursors, commit.Support(w.PutOp(w.data))...)
	}
	if len(cursors) > 0 {
		first = commit.NextPart(s.driver, head, cursors)
	}
	verdict := s.segments().Replace(ctx, list.Head, slices.Concat(head, first))
	if verdict.Err != nil {
		return 0, topicError(verdict)
	}
	if writesList {
		list.Stamp = verdict.Stamp
	}
	rest, verdict := commit.ApplyInParts(ctx, s.driver, list.Check(), cursors[len(first):])
	return applied + len(first) + rest, topicError(verdict)
}

func topicError(verdict commit.Verdict) error {
	if verdict.Outcome == commit.Stale || verdict.Outcome == commit.Refused {
		return fmt.Errorf("%w: the topic has changed since it was read; run this again", ErrConflict)
	}
	return verdict.Err
}
