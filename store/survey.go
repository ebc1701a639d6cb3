package store

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// This file reads what Scan and Suspects hold against each other: BookKeeper's metadata, and whole topics.

// surveyLedgers reads BookKeeper's metadata, if there is any.
func (s *Store) surveyLedgers(ctx context.Context) (*cluster.Survey, error) {
	return s.cluster.Survey(ctx, cluster.SurveyOptions{Progress: s.progress, ParseList: func(text string) cluster.List {
		if name, err := parseName(text); err == nil && name.cursor == "" {
			return name
		}
		return nil
	}})
}

// surveyCluster is surveyLedgers with the schemas and the partitioned topics under a prefix.
func (s *Store) surveyCluster(ctx context.Context, p prefix) (*cluster.Survey, error) {
	survey, err := s.surveyLedgers(ctx)
	if err != nil {
		return nil, err
	}
	return survey, survey.UpdateCatalog(ctx, p.scope)
}

// withOwners adds to the lists under a prefix those that only the survey tells of, which may be lost.
func withOwners(lists []Name, survey *cluster.Survey, p prefix) []Name {
	names := slices.Clone(lists)
	for owner := range survey.Owners() {
		if name := owner.(Name); p.selects(name) {
			names = append(names, name)
		}
	}
	sortNames(names)
	return slices.Compact(names)
}

// selects is matches for a name that may lie outside the scope.
func (p prefix) selects(n Name) bool {
	return strings.HasPrefix(n.Path()+"/", p.start(ledgersRoot)+"/") && p.matches(n)
}

func asLists(names []Name) []cluster.List {
	lists := make([]cluster.List, len(names))
	for i, name := range names {
		lists[i] = name
	}
	return lists
}

// A scannedTopic is the reports on a ledger list and its cursors, and what they hold.
type scannedTopic struct {
	list    Scanned
	cursors []Scanned
	records cluster.Records // its cursors lack their ranges, which may be far larger than all the rest
}

// topicOptions say what scanTopics does besides reading the records.
type topicOptions struct {
	estimates   []*codec.Codec
	withPending map[Name]bool // the lists whose pending ledgers are to be read
}

// failure returns the backend's error, if that kept a part of the topic from being read.
func (t *scannedTopic) failure() error {
	for _, r := range append([]Scanned{t.list}, t.cursors...) {
		if fatal(r.Err) {
			return r.Err
		}
	}
	return nil
}

// scanTopics reads the named lists and their cursors, and yields them in order. It ends after a
// group in which the backend has failed.
func (s jobStore) scanTopics(ctx context.Context, names []Name, opts topicOptions) iter.Seq[*scannedTopic] {
	return func(yield func(*scannedTopic) bool) {
		for group := range s.groups(ctx, KindLedgers, names, fullGroups) {
			topics := mapParallel(group, func(f fetched) *scannedTopic {
				t := s.scanList(ctx, f, opts.estimates)
				if opts.withPending[f.name] {
					s.scanPending(ctx, t)
				}
				return t
			})
			s.scanCursors(ctx, topics, opts.estimates)
			failed := false
			for _, t := range topics {
				if !yield(t) {
					return
				}
				failed = failed || t.failure() != nil
			}
			if failed {
				return
			}
		}
	}
}

// scanList returns a topic whose cursors have only their names yet.
func (s jobStore) scanList(ctx context.Context, f fetched, estimates []*codec.Codec) *scannedTopic {
	t := &scannedTopic{list: describe(f)}
	t.records = cluster.Records{List: f.name, Born: f.node.Born, Cursors: map[string]ledgerinfo.Cursor{}}
	if f.err == nil {
		read, err := s.segments().NewReader().Read(ctx, f.path, f.node)
		t.list.SegmentSize, t.list.Err, t.records.Info = read.SegmentSize, err, read.Info
	}
	t.records.State = listStateOf(t.list.Err)
	if t.list.Err == nil {
		t.list.Items = t.records.Info.Len()
		t.list.Warnings = driverWarnings(t.records.Info)
		if isMarked(t.records.Info) {
			t.list.Warnings = append(t.list.Warnings, errDestroying.Error())
		}
		t.list.Estimates, t.list.Err = estimate(estimates, t.records.Info, ledgerinfo.Encode)
	}
	if f.node.Children > 0 {
		names, err := s.cursorsOf(ctx, f.name)
		for _, name := range names {
			t.cursors = append(t.cursors, Scanned{Kind: KindCursor, Name: name})
		}
		t.records.CursorsUnread = err != nil
		if t.list.Err == nil {
			t.list.Err = err
		}
	}
	return t
}

// scanPending adds what a list has dropped, less what it lists again.
func (s jobStore) scanPending(ctx context.Context, t *scannedTopic) {
	p, err := s.readPending(ctx, t.list.Name, nil)
	if fatal(err) {
		t.list.Err = err
	} else if err := cmp.Or(err, p.damage); err != nil {
		t.list.Problems = append(
			t.list.Problems,
			"pending ledgers cannot be read, so their data is never deleted: "+err.Error(),
		)
	}
	t.records.Dropped = p.due(ledgerinfo.Info{}, t.records.Info)
	t.list.Pending = t.records.Dropped.Len()
}

// listStateOf says what the error of a read means for a ledger list.
func listStateOf(err error) cluster.ListState {
	switch {
	case err == nil:
		return cluster.ListSound
	case vanished(err):
		return cluster.ListLost
	case errors.Is(err, ErrCorrupt):
		return cluster.ListDamaged
	}
	return cluster.ListUnread
}

// scanCursors reads the cursors of topics.
func (s jobStore) scanCursors(ctx context.Context, topics []*scannedTopic, estimates []*codec.Codec) {
	type scannedCursor struct {
		Scanned
		value ledgerinfo.Cursor
	}
	var names []Name
	byName := map[Name]*scannedTopic{}
	for _, t := range topics {
		for _, c := range t.cursors {
			names = append(names, c.Name)
		}
		byName[t.list.Name], t.cursors = t, nil
	}
	for group := range s.groups(ctx, KindCursor, names, fullGroups) {
		failed := false
		for _, c := range mapParallel(group, func(f fetched) (c scannedCursor) {
			c.Scanned, c.value = s.scanCursor(ctx, f, estimates)
			return c
		}) {
			t := byName[c.Name.Ledgers()]
			t.cursors = append(t.cursors, c.Scanned)
			if c.Err == nil {
				t.records.Cursors[c.Name.node()] = c.value
			}
			t.records.CursorsUnread = t.records.CursorsUnread || c.Err != nil && !vanished(c.Err)
			failed = failed || fatal(c.Err)
		}
		if failed {
			return
		}
	}
}

func (s jobStore) scanCursor(ctx context.Context, f fetched, estimates []*codec.Codec) (Scanned, ledgerinfo.Cursor) {
	r := describe(f)
	if r.Err != nil {
		return r, ledgerinfo.Cursor{}
	}
	read, err := s.readCursor(ctx, f)
	if r.SegmentSize, r.Err = read.SegmentSize, err; err != nil {
		return r, ledgerinfo.Cursor{}
	}
	cursor := read.Value
	r.Items = cursor.RangeCount()
	if _, ok := cursor.MarkDelete(); !ok {
		r.Warnings = []string{"it has no mark-delete position"}
	}
	r.Estimates, r.Err = estimate(estimates, cursor, ledgerinfo.EncodeCursor)
	return r, cluster.Brief(cursor)
}
