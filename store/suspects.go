package store

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Suspect is a ledger in BookKeeper that no record and no schema refers to.
type Suspect struct {
	LedgerID int64
	Name     Name               // of the topic that its label names; zero if there is none
	Holds    ledgerinfo.RefKind // by its label, which may also say "schema"; "" if it has none

	Closed        bool
	Entries, Size int64 // of a closed ledger

	// Proven says that the ledger is an orphan: its owner does not need it, and no broker can be about
	// to refer to it. Any other suspect may be the only copy of its data.
	Proven bool
	// Reason is the proof, or what stands in its way.
	Reason string
}

// Suspects holds all of BookKeeper's ledgers against all records, and yields those that nothing
// refers to, by topic. It deletes nothing. The prefix is as for [Table.List], and selects by label.
//
// Pending ledgers are among them, and are all that it yields before its error if BookKeeper's metadata
// cannot be read. It yields none if a part of the tree cannot be read, or Pulsar has left the store.
func (s *Store) Suspects(ctx context.Context, prefixText string) iter.Seq2[Suspect, error] {
	return job("orphans", func(out *report[Suspect]) error {
		p, err := parsePrefix(prefixText)
		if err != nil {
			return err
		}
		suspects, err := s.forJob().findSuspects(ctx)
		for _, suspect := range suspects {
			if prefixText == "" || suspect.Name != (Name{}) && p.selects(suspect.Name) {
				out.add(suspect, nil)
			}
		}
		return err
	})
}

// findSuspects reads the whole store, since any list may refer to any topic's ledger.
func (s jobStore) findSuspects(ctx context.Context) ([]Suspect, error) {
	survey, err := s.surveyCluster(ctx, prefix{})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.driver.Sync(ctx), s.checkIsLive(ctx)); err != nil {
		return nil, errors.Join(survey.Err, err)
	}
	w := walk{s: s}
	lists := w.lists(ctx)
	withPending, err := s.pendingLists(ctx, prefix{})
	if err := cmp.Or(w.err(), err); err != nil {
		return nil, err
	}
	h := hunt{
		s:           s,
		survey:      survey,
		withPending: setOf(withPending),
		borrowed:    map[int64]bool{},
		droppedBy:   map[int64]Name{},
	}
	first, names, err := h.round(ctx, withOwners(slices.Concat(lists, withPending), survey, prefix{}))
	ownerless := survey.Ownerless()
	if err == nil && len(names) > 0 {
		err = survey.Settle(ctx, asLists(names))
	}
	if err != nil {
		return nil, err
	}
	second, _, err := h.round(ctx, names)
	if err != nil {
		return nil, err
	}
	return h.confirm(first, second, ownerless), survey.Err
}

// A hunt is one run of Suspects.
type hunt struct {
	s           jobStore
	survey      *cluster.Survey
	withPending map[Name]bool
	borrowed    map[int64]bool // the ledgers that some topic refers to without being their owner
	droppedBy   map[int64]Name // the lists that have each ledger pending
}

// round returns the suspects of the named topics, and the names of those that have any.
func (h hunt) round(ctx context.Context, names []Name) (suspects []cluster.Suspect, having []Name, _ error) {
	for t := range h.s.scanTopics(ctx, names, topicOptions{withPending: h.withPending}) {
		if err := t.failure(); err != nil {
			return nil, nil, err
		}
		for _, id := range h.survey.Borrowed(t.records) {
			h.borrowed[id] = true
		}
		dropped := h.survey.Dropped(t.records)
		for _, l := range dropped {
			h.droppedBy[l.ID] = t.list.Name
		}
		if found := append(dropped, h.survey.Suspects(t.records)...); len(found) > 0 {
			suspects, having = append(suspects, found...), append(having, t.list.Name)
		}
	}
	return suspects, having, nil
}

// confirm keeps the suspects of both rounds. One is proven only if it was both times.
func (h hunt) confirm(first, second, ownerless []cluster.Suspect) (confirmed []Suspect) {
	before := make(map[int64]cluster.Suspect, len(first))
	for _, s := range first {
		before[s.ID] = s
	}
	second = slices.DeleteFunc(second, func(s cluster.Suspect) bool { return before[s.ID].Reason == "" })
	ownerless = slices.DeleteFunc(ownerless, func(s cluster.Suspect) bool { return h.droppedBy[s.ID] != Name{} })
	shared := slices.ContainsFunc(second, h.survey.MayBeShared)
	for _, s := range append(second, ownerless...) {
		switch earlier := before[s.ID]; {
		case h.borrowed[s.ID]:
			continue
		case s.Proven && !earlier.Proven:
			s.Proven, s.Reason = false, earlier.Reason
		case s.Proven && shared:
			s.Proven = false
			s.Reason = "BookKeeper has open ledgers that no list here has, so another cluster may share it"
		}
		name, _ := h.survey.OwnerOf(s.Ledger).(Name)
		confirmed = append(confirmed, Suspect{
			LedgerID: s.ID, Name: cmp.Or(name, h.droppedBy[s.ID]), Holds: s.Holds(),
			Closed: s.State == cluster.Closed, Entries: s.Entries, Size: s.Size,
			Proven: s.Proven, Reason: s.Reason,
		})
	}
	return confirmed
}
