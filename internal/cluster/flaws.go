package cluster

import (
	"maps"
	"slices"
	"sync"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// A Flaw is one mismatch between a topic's records and the cluster. Flaws compare with ==,
// so that two readings can be held against each other.
type Flaw struct {
	kind   flawKind
	cursor string // the node of the cursor that has the flaw, or "" for the list
	ledger int64
}

type flawKind int8

const (
	// A record refers to a ledger that is not as it should be.
	flawMissing flawKind = iota
	flawAnothers
	flawListedTwice
	flawUnreadable
	flawStranded
	flawEntries
	flawSize
	flawUncounted
	flawOffloadedLast

	// BookKeeper has a ledger of the topic that no record refers to.
	flawListLost
	flawNewer
	flawSkipped
	flawSkippedOpen
	flawEarlier

	flawPastTermination
	flawEndUnlisted
	flawCursorPastEnd

	flawCursorLedger
	flawCompactedLedger
	flawDelayedLedger
	flawSchemaLedger

	flawStrayPartition
	flawNotAPartition
)

// An Audit finds the flaws of topics. It is safe for concurrent use.
type Audit struct {
	*Survey

	// listers has the first list that was seen with each ledger whose label names no owner.
	listers sync.Map
}

// Flaws holds a topic's records against each other and against the survey.
func (a *Audit) Flaws(r Records) []Flaw {
	e := examination{Audit: a, Records: r}
	if r.State != ListLost {
		e.checkPartition()
	}
	e.checkSchema()
	shadow := a.isShadow(r)
	if r.State == ListSound && !shadow {
		e.checkListed()
	}
	if r.State != ListUnread && !shadow {
		e.checkUnlisted()
	}
	for _, node := range slices.Sorted(maps.Keys(r.Cursors)) {
		e.checkCursorsLedgers(node)
		if c := r.Cursors[node]; r.State == ListSound && !shadow && isPastEnd(r.Info, c) {
			end, _ := c.Furthest()
			e.flaws = append(e.flaws, Flaw{flawCursorPastEnd, node, end.LedgerID})
		}
	}
	return e.flaws
}

// An examination is one call of Audit.Flaws.
type examination struct {
	*Audit
	Records
	flaws []Flaw
}

func (e *examination) add(kind flawKind, ledger int64) {
	e.flaws = append(e.flaws, Flaw{kind: kind, ledger: ledger})
}

func (e *examination) checkListed() {
	last, _ := e.Info.Last()
	// The newest brokers offload a terminated topic's last ledger on purpose.
	if OffloadedLast(e.Info) != "" && !e.Info.Terminated().IsSet() {
		e.add(flawOffloadedLast, last.ID)
	}
	if end, _ := e.Info.Terminated().Get(); endIsLost(e.Info) {
		e.add(flawEndUnlisted, end.LedgerID)
	}
	for _, id := range e.pastTermination(e.List, e.Info) {
		e.add(flawPastTermination, id)
	}
	for l := range e.Info.All() {
		stored := e.find(l.ID)
		counted := stored.State == Closed && !e.isAnothers(stored, e.List, roleMessages)
		if e.Err == nil && !isOnlyOffloaded(l) {
			e.checkStored(l, stored)
		}
		entries := l.Entries.Or(0)
		switch {
		case l.ID == last.ID: // a broker takes the last ledger's figures from BookKeeper
		case counted && entries != stored.Entries:
			e.add(flawEntries, l.ID)
		case counted && l.Size.Or(0) != stored.Size:
			e.add(flawSize, l.ID)
		case l.Entries == optional.Of[int64](0) && l.Size.Or(0) == 0: // it was closed empty
		case entries <= 0 && !counted && (e.Err != nil || stored.State != Missing):
			e.add(flawUncounted, l.ID)
		}
	}
}

// endIsLost reports whether a terminated topic ends at an entry of a ledger that is not listed.
// A broker itself drops a last ledger that has no entries, and trims a topic that is consumed past its end.
func endIsLost(info ledgerinfo.Info) bool {
	end, _ := info.Terminated().Get()
	first, ok := info.First()
	return endsUnlisted(info) && end.EntryID >= 0 && ok && first.ID < end.LedgerID
}

// pastTermination returns the listed ledgers that have entries after a terminated topic's end.
func (s *Survey) pastTermination(list List, info ledgerinfo.Info) (ids []int64) {
	end, terminated := info.Terminated().Get()
	if !terminated {
		return nil
	}
	for l := range info.From(end.LedgerID) {
		entries := l.Entries.Or(0)
		if stored := s.find(l.ID); stored.State == Closed && s.has(l.ID, list, roleMessages) {
			entries = stored.Entries
		}
		if entries > 0 && end.Compare(ledgerinfo.Position{LedgerID: l.ID, EntryID: entries - 1}) < 0 {
			ids = append(ids, l.ID)
		}
	}
	return ids
}

func (e *examination) checkStored(l ledgerinfo.Ledger, stored Ledger) {
	switch {
	case stored.State == Missing && mayBeMissing(e.Info, l):
	case stored.State == Missing:
		e.add(flawMissing, l.ID)
	case stored.State == Unreadable:
		e.add(flawUnreadable, l.ID)
	case e.isAnothers(stored, e.List, roleMessages):
		e.add(flawAnothers, l.ID)
	case stored.stranded && !hasOffloadedCopy(l):
		e.add(flawStranded, l.ID)
	case e.OwnerOf(stored) == nil:
		if lister, _ := e.listers.LoadOrStore(l.ID, e.List); lister != e.List {
			e.add(flawListedTwice, l.ID)
		}
	}
}

func (e *examination) checkUnlisted() {
	for _, l := range e.withRole(e.List, roleMessages) {
		switch standing := e.standingOf(e.Records, l); {
		case l.isEmpty() || l.stranded: // listing it would give a consumer nothing
		case e.hasDropped(l):
		case e.State != ListSound:
			e.add(flawListLost, l.ID)
		case standing == newer:
			e.add(flawNewer, l.ID)
		case standing == skipped && l.State == Closed:
			e.add(flawSkipped, l.ID)
		case standing == skipped:
			e.add(flawSkippedOpen, l.ID)
		case standing == earlier:
			e.add(flawEarlier, l.ID)
		}
	}
}

// isPastEnd reports whether a cursor has acknowledged what the list shows not to exist.
func isPastEnd(info ledgerinfo.Info, c ledgerinfo.Cursor) bool {
	p, _ := c.Furthest()
	if info.Terminated().IsSet() {
		return info.IsBeyondEnd(p)
	}
	return p.LedgerID > lastRealID(info)
}

// Brief returns a cursor with one range in place of all its ranges and batches. An Audit looks only at where they end.
func Brief(c ledgerinfo.Cursor) ledgerinfo.Cursor {
	var ranges []ledgerinfo.Range
	if c.RangeCount()+c.BatchCount() > 0 {
		end, _ := c.Furthest()
		ranges = append(ranges, ledgerinfo.Range{Lower: end, Upper: end})
	}
	return c.WithRanges(slices.Values(ranges)).WithBatches(slices.Values([]ledgerinfo.Batch{}))
}

func (e *examination) checkCursorsLedgers(node string) {
	if e.Err != nil {
		return
	}
	cursor := e.Cursors[node]
	newest, isCompacted := e.newestCompacted(e.Records)
	hasPointer := false
	for ref := range cursor.Refs() {
		flaw, r := Flaw{flawCursorLedger, node, ref.LedgerID}, roleCursor
		switch ref.Kind {
		case ledgerinfo.RefDelayed:
			flaw.kind, r = flawDelayedLedger, roleDelayed
		case ledgerinfo.RefCompacted:
			flaw.kind, r, hasPointer = flawCompactedLedger, roleCompacted, true
			if cursor.IsSnapshot() && isCompacted { // a snapshot's pointer may be outdated
				flaw.ledger = max(flaw.ledger, newest.ID)
			}
		}
		if !e.canRead(flaw.ledger, r) {
			e.flaws = append(e.flaws, flaw)
		}
	}
	// A broker that cannot recover this cursor from its ledger drops the pointer.
	if node == compactionSubscription && !cursor.IsSnapshot() && isCompacted && !hasPointer {
		e.flaws = append(e.flaws, Flaw{flawCompactedLedger, node, newest.ID})
	}
}

func (e *examination) canRead(id int64, r role) bool {
	l := e.find(id)
	return e.has(id, e.List, r) && !l.stranded && l.State != Unreadable
}

// newestCompacted returns a topic's last complete compacted ledger. One that is older than
// both the list's node and its first ledger is taken for an earlier topic's.
func (s *Survey) newestCompacted(r Records) (Ledger, bool) {
	first, _ := r.Info.First()
	for _, l := range slices.Backward(s.withRole(r.List, roleCompacted)) {
		ofThisTopic := !r.predates(l) || r.Info.Len() > 0 && l.ID > first.ID
		if l.State == Closed && ofThisTopic {
			return l, true
		}
	}
	return Ledger{}, false
}

func (e *examination) checkSchema() {
	for _, id := range e.schemas[e.List] {
		if e.Err == nil && !e.canRead(id, roleSchema) {
			e.add(flawSchemaLedger, id)
		}
	}
}

// checkPartition does not look for partitions that lack a list. Pulsar makes a partition's list on its first use.
func (e *examination) checkPartition() {
	if !e.besidePulsar || e.partitionsErr != nil || !isTopic(e.List) {
		return
	}
	index, isPartition := partitionOf(e.List)
	partitions := e.partitioned[withoutPartition(labelOf(e.List))].Partitions
	switch {
	case isPartition && index >= partitions:
		e.add(flawStrayPartition, 0)
	case !isPartition && partitions > 0:
		e.add(flawNotAPartition, 0)
	}
}
