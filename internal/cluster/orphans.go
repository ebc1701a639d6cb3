package cluster

import (
	"fmt"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Suspect is a ledger that its own topic does not refer to.
type Suspect struct {
	Ledger
	Proven bool   // whether it is proven that nothing needs the ledger, or will
	Reason string // the proof, or what stands in its way
}

// Suspects returns the ledgers that are labelled for a topic, and that neither its records nor its schema refer to.
//
// Most proofs rest on the order of IDs. A broker makes a ledger and then records it with a conditional
// write, so once a record names a newer ledger, no broker can be about to record an older one.
func (s *Survey) Suspects(r Records) (suspects []Suspect) {
	needed := map[int64]bool{}
	for id := range r.refs {
		needed[id] = true
	}
	for _, id := range s.schemas[r.List] {
		needed[id] = true
	}
	for l := range s.LabelledFor(r.List) {
		if !needed[l.ID] && !r.hasDropped(l) {
			proven, reason := s.judge(r, l)
			suspects = append(suspects, Suspect{l, proven, reason})
		}
	}
	return suspects
}

// Borrowed returns the ledgers that a topic refers to, and that are not labelled for it.
func (s *Survey) Borrowed(r Records) (ids []int64) {
	for id := range r.refs {
		if l := s.find(id); l.State != Missing && s.OwnerOf(l) != r.List {
			ids = append(ids, id)
		}
	}
	return ids
}

// refs yields the ID of each ledger in BookKeeper that the records refer to.
func (r Records) refs(yield func(int64) bool) {
	for l := range r.Info.All() {
		if !isOnlyOffloaded(l) && !yield(l.ID) {
			return
		}
	}
	for _, c := range r.Cursors {
		for ref := range c.Refs() {
			if !yield(ref.LedgerID) {
				return
			}
		}
	}
}

func (s *Survey) judge(r Records, l Ledger) (proven bool, reason string) {
	rebuild := "`ledgermeta rebuild " + shell.Word(r.List.String())
	switch {
	case l.role() == roleSchema:
		return s.judgeSchema(r, l)
	case r.State == ListLost:
		return false, "its topic has no ledger list, so it may be the only copy; see " + rebuild + "`"
	case r.State != ListSound:
		return false, "its topic's ledger list cannot be read, so it may be the only copy"
	case r.CursorsUnread:
		return false, "a cursor of its topic cannot be read"
	}
	switch standing := s.standingOf(r, l); {
	case l.role() == roleMessages && standing == listed:
		return true, "it is offloaded, and its list has given up this copy"
	case r.predates(l):
		// The records that knew this ledger are gone, and the present ones never decided to give it up.
		return false, "it is older than its topic's list, so it is an earlier topic's or a lost list's; see " +
			rebuild + " --from ID`"
	case l.role() != roleMessages:
		return s.judgeCursors(r, l)
	case standing == newer:
		return false, "it is newer than its topic's list, so it may be the only copy; see " + rebuild + "`"
	case l.isEmpty():
		return true, "it is empty, and its topic has gone on to newer ledgers"
	case standing == skipped:
		return false, "its topic's list skips it, so it may be the only copy; see " + rebuild + "`"
	case l.State != Closed: // a broker trims only closed ledgers
		return false, fmt.Sprintf("nobody closed it, so it may hold messages that no list had; "+
			"`%s %d` has BookKeeper count them", recoverCommand, l.ID)
	}
	return true, "it has been trimmed from its topic's list"
}

// judgeCursors is for the ledgers that cursors refer to: their own, compacted data, and indexes of delayed messages.
func (s *Survey) judgeCursors(r Records, l Ledger) (proven bool, reason string) {
	node := l.label().cursor
	if l.role() == roleCompacted {
		node = compactionSubscription
	}
	for ref := range r.Cursors[node].Refs() {
		switch {
		case ref.Kind != l.Holds():
		case !s.has(ref.LedgerID, r.List, l.role()):
			return false, "its cursor names a ledger that is gone, so it may be the live one"
		case ref.LedgerID > l.ID:
			return true, "its cursor has gone on to a newer ledger"
		}
	}
	switch {
	case l.role() == roleCompacted:
		return false, "it may be the live compacted ledger, which a broker stores only when it unloads the topic"
	case !s.isUnloaded(r):
		return false, "a broker may have its topic, and be about to record it"
	}
	return true, "no cursor refers to it, and no broker has its topic"
}

// isUnloaded is a cautious form of Cluster.CheckUnloaded that takes no request. It can be
// relied on only if it holds before and after Survey.Settle.
func (s *Survey) isUnloaded(r Records) bool {
	last, _ := r.Info.Last()
	stored := s.find(last.ID)
	for l := range s.LabelledFor(r.List) {
		if l.role() == roleMessages && l.ID > last.ID {
			return false // the list is outdated, and so may the cursors be
		}
	}
	return stored.State == Closed && stored.HoldsMessagesOf(r.List) && !r.Info.Terminated().IsSet()
}

func (s *Survey) judgeSchema(r Records, l Ledger) (proven bool, reason string) {
	versions := s.schemas[r.List]
	switch i, _ := slices.BinarySearch(versions, l.ID); {
	case s.schemasErr != nil || !s.besidePulsar:
		return false, "the schemas cannot be read"
	case i == 0: // the schema was deleted or lost since
		return false, "its topic has no schema that old, so it may be of one that was lost"
	case i == len(versions):
		return false, "it is newer than its topic's schema, so a broker may be about to record it"
	}
	return true, "its topic's schema has gone on to a newer version without it"
}

// Ownerless returns the ledgers whose label names no topic.
func (s *Survey) Ownerless() (suspects []Suspect) {
	for l := range s.LabelledFor(nil) {
		suspects = append(suspects, Suspect{Ledger: l, Reason: "no label names its owner"})
	}
	return suspects
}

// MayBeShared reports whether a suspect shows that another Pulsar cluster may use this BookKeeper.
// A label does not name its cluster, so that cluster's ledgers would pass for our orphans. Each
// running cluster has open ledgers, and is likely to have its lists in a store of its own.
func (s *Survey) MayBeShared(suspect Suspect) bool {
	return s.cluster.bookKeeper != s.cluster.local && suspect.State == Open && suspect.Holds() == ledgerinfo.RefMessages
}
