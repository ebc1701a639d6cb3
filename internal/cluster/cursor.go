package cluster

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

const (
	// compactionSubscription is the cursor through which Pulsar's compactor reads a topic.
	compactionSubscription = "__compaction"
	// holdSubscription is the cursor with which a rebuild keeps a broker from trimming what it has recovered.
	holdSubscription = "ledgermeta-hold"
)

// HidesCompactedLedger reports whether a topic's compacted ledger cannot be told from a
// cursor's record. A broker writes each new one only to the cursor's own ledger, so the
// pointer in a snapshot may be outdated or missing.
func HidesCompactedLedger(subscription string, c ledgerinfo.Cursor) bool {
	compacts := subscription == compactionSubscription
	for ref := range c.Refs() {
		compacts = compacts || ref.Kind == ledgerinfo.RefCompacted
	}
	return compacts && c.IsSnapshot()
}

// repairCursors leaves no cursor that refers to a ledger which is gone. The list must be final.
func (b *builder) repairCursors() {
	for node, c := range b.known.Cursors {
		b.Cursors[node] = c
		if stored, ok := b.stored.Cursors[node]; ok && b.isDead(c) && !b.isDead(stored) && !b.fillsGaps() {
			b.Cursors[node] = stored
			b.note(node, "kept the stored cursor, since the ledger with the copy's state is gone")
		}
	}
	if b.stored.State == ListLost || b.fillsGaps() {
		b.recoverCursors()
	}
	for node, c := range b.Cursors {
		dead := b.isDead(c)
		if dead {
			c = b.restart(node, c)
		}
		if node == compactionSubscription && (dead || !c.IsSnapshot()) {
			c = b.pointAtCompacted(c)
		}
		b.Cursors[node] = b.withoutLostBuckets(node, b.withinList(node, c))
	}
}

// fillsGaps reports whether the new list has a ledger that the stored one has gone past.
func (b *builder) fillsGaps() bool {
	last := lastRealID(b.stored.Info)
	for l := range b.Info.All() {
		if _, listed := b.stored.Info.Find(l.ID); !listed {
			return l.ID < last && b.stored.State == ListSound
		}
	}
	return false
}

// isDead reports whether a cursor's live state is in a ledger that is gone.
func (b *builder) isDead(c ledgerinfo.Cursor) bool {
	return c.IsSnapshot() && !b.survey.has(c.CursorsLedgerID.Or(0), b.known.List, roleCursor)
}

// recoverCursors makes the cursors that only labels still tell of.
func (b *builder) recoverCursors() {
	isKnown := func(node string) bool {
		_, copied := b.known.Cursors[node]
		_, stored := b.stored.Cursors[node]
		return copied || stored
	}
	for _, l := range slices.Backward(b.survey.withRole(b.known.List, roleCursor)) {
		node := l.label().cursor
		_, made := b.Cursors[node]
		isName := !strings.Contains(node, "/") && node != "" && backend.CheckPath("/"+node) == nil
		if !made && !isKnown(node) && isName && !l.stranded && l.ID >= b.from.Or(0) {
			b.Cursors[node] = b.atStart(ledgerinfo.Cursor{CursorsLedgerID: optional.Of(l.ID)})
			b.note(node, "recovered from ledger %d, which has its state", l.ID)
		}
	}
	_, made := b.Cursors[compactionSubscription]
	if _, compacted := b.newestCompacted(); compacted && !made && !isKnown(compactionSubscription) {
		b.Cursors[compactionSubscription] = b.atStart(ledgerinfo.Cursor{})
	}
}

// atStart returns a cursor with nothing acknowledged.
func (b *builder) atStart(c ledgerinfo.Cursor) ledgerinfo.Cursor {
	start := ledgerinfo.Position{LedgerID: -1, EntryID: -1}
	if first, ok := b.Info.Remove(PlaceholderID).First(); ok {
		start.LedgerID = first.ID
	}
	return movedTo(c, start)
}

func movedTo(c ledgerinfo.Cursor, p ledgerinfo.Position) ledgerinfo.Cursor {
	c.MarkDeleteLedgerID, c.MarkDeleteEntryID = optional.Of(p.LedgerID), optional.Of(p.EntryID)
	return c.WithRanges(slices.Values([]ledgerinfo.Range{})).WithBatches(slices.Values([]ledgerinfo.Batch{}))
}

// restart is for a snapshot whose ledger is gone. A broker would go on from the snapshot's position,
// and trim all before it. But after a seek that position is ahead of the live one, so only the start is safe.
func (b *builder) restart(node string, c ledgerinfo.Cursor) ledgerinfo.Cursor {
	gone := c.CursorsLedgerID.Or(0)
	snapshot, _ := c.MarkDelete()
	c = b.atStart(c)
	for _, l := range slices.Backward(b.survey.withRole(b.known.List, roleCursor)) {
		if l.label().cursor == node && l.ID > gone && !l.stranded {
			c.CursorsLedgerID = optional.Of(l.ID)
			b.note(node, "its state is now in ledger %d, in place of %d", l.ID, gone)
			return c
		}
	}
	c.CursorsLedgerID = optional.Value[int64]{}
	if node != compactionSubscription {
		b.note(node, "ledger %d, which had its state, is gone, so every message is delivered again; "+
			"it was at %v at some time, and move-cursor can put it there", gone, snapshot)
	}
	return c
}

func (b *builder) newestCompacted() (Ledger, bool) {
	r := b.known
	r.Info = b.Info
	l, ok := b.survey.newestCompacted(r)
	return l, ok && l.ID >= b.from.Or(0)
}

// pointAtCompacted gives the compactor's cursor the newest compacted ledger, whose label says how far it reaches.
func (b *builder) pointAtCompacted(c ledgerinfo.Cursor) ledgerinfo.Cursor {
	pointer, hasPointer := c.Properties.Get(field.CompactedLedgerKey)
	alive := hasPointer && b.survey.has(pointer, b.known.List, roleCompacted)
	newest, found := b.newestCompacted()
	if !found && alive {
		newest = b.survey.find(pointer)
	}
	position, _ := c.MarkDelete()
	horizon := newest.label().compactedTo
	switch {
	case alive && pointer >= newest.ID && position.Compare(horizon) >= 0:
	case found || alive:
		c = movedTo(c, horizon)
		c.CursorsLedgerID = optional.Value[int64]{}
		c.Properties = c.Properties.With(field.CompactedLedgerKey, newest.ID)
		b.note(compactionSubscription, "the compacted data is in ledger %d, which reaches %v", newest.ID, horizon)
	case hasPointer:
		c = b.atStart(c)
		c.Properties = c.Properties.Without(field.CompactedLedgerKey)
		b.note(compactionSubscription, "the compacted ledger %d is gone, and with it each key whose last message "+
			"has been trimmed; compact the topic again", pointer)
	}
	return c
}

// withinList takes back what a cursor has acknowledged beyond the list's end. Those positions would
// cover messages that are yet to be written.
func (b *builder) withinList(node string, c ledgerinfo.Cursor) ledgerinfo.Cursor {
	if !isPastEnd(b.Info, c) {
		return c
	}
	end := ledgerinfo.Position{LedgerID: lastRealID(b.Info), EntryID: -1}
	if stored := b.survey.find(end.LedgerID); stored.State == Closed {
		end.EntryID = stored.Entries - 1
	}
	end = b.Info.Terminated().Or(end)
	if p, _ := c.MarkDelete(); p.Compare(end) < 0 {
		end = p
	}
	b.note(node, "it had acknowledged entries beyond the topic's end, and goes on after %v", end)
	return movedTo(c, end)
}

// withoutLostBuckets drops the indexes of delayed messages that are gone. A broker makes them again from the messages.
func (b *builder) withoutLostBuckets(node string, c ledgerinfo.Cursor) ledgerinfo.Cursor {
	var lost []int64
	for key, value := range c.CursorProperties.All() {
		id, err := strconv.ParseInt(value, 10, 64)
		isBucket := err == nil && strings.HasPrefix(key, field.DelayedBucketPrefix)
		if isBucket && !b.survey.has(id, b.known.List, roleDelayed) {
			c.CursorProperties = c.CursorProperties.Without(key)
			lost = append(lost, id)
		}
	}
	if len(lost) > 0 {
		b.note(node, "dropped the index of delayed messages in %s, which is gone", DescribeLedgers(lost))
	}
	return c
}

// holdUnconsumed adds a subscription at the start, if those that needed the recovered ledgers are lost
// or have gone past them. By default a broker trims at once whatever no subscription holds.
func (b *builder) holdUnconsumed() {
	if b.stored.State != ListLost && !b.fillsGaps() {
		return
	}
	b.Cursors[holdSubscription] = b.atStart(ledgerinfo.Cursor{})
	others := "make the subscriptions that are missing, at the earliest position"
	if b.stored.State != ListLost {
		others = "move back the subscriptions that have passed them"
	}
	b.note(holdSubscription, "this subscription keeps a broker from trimming the recovered messages; %s, "+
		"and then run `pulsar-admin topics unsubscribe %s -s %s`",
		others, shell.Word(topicName(b.known.List)), holdSubscription)
}
