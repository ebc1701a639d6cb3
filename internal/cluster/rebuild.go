package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// A Repair is a topic's records as they should be, given what BookKeeper has.
type Repair struct {
	Info    ledgerinfo.Info
	Cursors map[string]ledgerinfo.Cursor // by their node's name

	// Notes say what was changed and what could not be recovered, by the node of the
	// cursor that they concern, or "" for the list.
	Notes map[string][]string
}

// Rebuild makes a topic's list from the labels, and repairs its cursors. It keeps what the stored
// list and an old copy know, if there are any. With from, the list has exactly the ledgers from that ID on.
func (s *Survey) Rebuild(stored Records, old ledgerinfo.Info, from optional.Value[int64]) (Repair, error) {
	if s.isShadow(stored) {
		return Repair{}, errors.New("it is a shadow topic, whose list a broker makes from its source's")
	}
	known := stored
	if old.Len() > 0 {
		known.Info, known.State = merge(old, stored.Info), ListSound
	}
	b := s.newBuilder(known, stored)
	b.from = from
	if err := b.build(); err != nil {
		return Repair{}, err
	}
	if lastRealID(b.Info) < 0 && (stored.State != ListSound || from.IsSet()) {
		reasons := append([]string{"BookKeeper has no ledger to make its list from"}, b.Notes[""]...)
		return Repair{}, errors.New(strings.Join(reasons, "; "))
	}
	if stored.State == ListSound && len(b.dropped) > 0 && !b.inBookKeeper {
		return Repair{}, errors.New("BookKeeper has none of the topic's ledgers, so it may be another cluster's; " +
			"if they are all lost, run remove-ledgers --missing first")
	}
	if known.State != ListSound {
		b.note("", "BookKeeper does not know the list's properties, its termination or its offloaded ledgers; "+
			"only an old copy has those")
	}
	b.holdUnconsumed()
	return b.Repair, nil
}

// Restore is Rebuild for a backup's records, which take the place of those that are stored.
// It refuses a topic of which BookKeeper has nothing left.
func (s *Survey) Restore(backup, stored Records) (Repair, error) {
	if s.isShadow(backup) {
		return Repair{Info: backup.Info, Cursors: backup.Cursors}, nil
	}
	backup.Info = merge(backup.Info, stored.Info)
	backup.Born = time.Time{} // the backup's node is no incarnation of the topic
	b := s.newBuilder(backup, stored)
	if err := b.build(); err != nil {
		return Repair{}, err
	}
	if len(b.dropped) > 0 && !b.inBookKeeper {
		return Repair{}, breaksf("BookKeeper has none of the topic's ledgers, so the topic has been deleted since, " +
			"or this is another cluster; its IDs would get a second owner")
	}
	return b.Repair, nil
}

// merge returns an old copy of a list with what the stored list has learned since.
func merge(old, stored ledgerinfo.Info) ledgerinfo.Info {
	first, _ := old.First()
	if lastRealID(stored) >= lastRealID(old) {
		first.ID = 0 // what the stored list has before the copy's start was recovered since, and not trimmed
	}
	var later []ledgerinfo.Ledger
	for l := range stored.From(first.ID) {
		if _, known := old.Find(l.ID); !known || hasOffloadedCopy(l) {
			later = append(later, l)
		}
	}
	merged := old.Put(later...)
	if lastRealID(stored) > lastRealID(old) {
		// Some properties are counters that must not go back, such as the next transaction's ID.
		properties := old.Properties().WithAll(maps.Collect(stored.Properties().All()))
		merged = merged.WithProperties(properties).WithTerminated(stored.Terminated())
	}
	return merged
}

// Salvage returns the ledgers at the front of a damaged list, if that is bare protobuf.
func Salvage(record []byte) (info ledgerinfo.Info) {
	sound := 0
	for f := range wire.Fields(record) {
		if _, err := ledgerinfo.Decode(f.Raw, nil); err != nil || f.Number != field.ListLedgers {
			break
		}
		sound += len(f.Raw)
	}
	info, _ = ledgerinfo.Decode(record[:sound], nil)
	return info
}

// A builder makes one Repair.
type builder struct {
	Repair
	survey *Survey
	known  Records // what is known of the topic
	stored Records // what the store has
	from   optional.Value[int64]

	added, dropped []int64
	inBookKeeper   bool // whether BookKeeper has any ledger of the new list
}

func (s *Survey) newBuilder(known, stored Records) *builder {
	repair := Repair{Info: known.Info, Cursors: map[string]ledgerinfo.Cursor{}, Notes: map[string][]string{}}
	return &builder{Repair: repair, survey: s, known: known, stored: stored}
}

func (b *builder) note(cursor, format string, args ...any) {
	b.Notes[cursor] = append(b.Notes[cursor], fmt.Sprintf(format, args...))
}

func (b *builder) noteLedgers(ids []int64, format string) {
	if len(ids) > 0 {
		b.note("", format, DescribeLedgers(ids))
	}
}

func (b *builder) build() error {
	if b.survey.Err != nil {
		return breaksf("the records cannot be held against BookKeeper: %v", b.survey.Err)
	}
	b.dropGone()
	b.addUnlisted()
	if err := b.setEnd(); err != nil {
		return err
	}
	if err := b.setFigures(); err != nil {
		return err
	}
	b.repairCursors()
	return nil
}

// dropGone takes out the ledgers that have no copy anywhere.
func (b *builder) dropGone() {
	b.Info = b.Info.TrimBefore(b.from.Or(0))
	var onlyOffloaded []ledgerinfo.Ledger
	for l := range b.Info.All() {
		switch {
		case isOnlyOffloaded(l):
		case b.survey.has(l.ID, b.known.List, roleMessages):
			b.inBookKeeper = true
		case hasOffloadedCopy(l):
			// Without the mark, a trim would delete whichever ledger has that ID now.
			l.Offload.Edit().BookKeeperDeleted = optional.Of(true)
			onlyOffloaded = append(onlyOffloaded, l)
		case b.survey.find(l.ID).State != Missing || !mayBeMissing(b.Info, l):
			b.dropped = append(b.dropped, l.ID)
		}
	}
	b.Info = b.Info.Put(onlyOffloaded...).Remove(b.dropped...)
	b.noteLedgers(b.dropped, "left out %s, which BookKeeper does not have for this topic: trimmed, lost, "+
		"or offloaded after the list was written")
}

// addUnlisted puts in the ledgers that are labelled for the topic, and that it needs.
func (b *builder) addUnlisted() {
	var added []ledgerinfo.Ledger
	var earlierIDs, trimmedIDs, strandedIDs []int64
	for _, l := range b.survey.withRole(b.known.List, roleMessages) {
		standing := b.survey.standingOf(b.known, l)
		wanted := standing == newer || standing == skipped
		if from, given := b.from.Get(); given {
			wanted = l.ID >= from
		}
		switch {
		case standing == listed || l.isEmpty():
		case wanted && l.stranded && standing == skipped && b.stored.State == ListSound:
			// remove-ledgers may have given it up. Any other is listed, since its bookies may come back.
			strandedIDs = append(strandedIDs, l.ID)
		case wanted:
			added = append(added, ledgerinfo.Ledger{ID: l.ID, Timestamp: optional.Of[int64](0)})
			b.added, b.inBookKeeper = append(b.added, l.ID), true
		case standing == earlier:
			earlierIDs = append(earlierIDs, l.ID)
		default:
			trimmedIDs = append(trimmedIDs, l.ID)
		}
	}
	if len(added) > 0 {
		b.Info = b.Info.Remove(PlaceholderID).Put(added...)
	}
	b.noteLedgers(b.added, "added %s")
	b.noteLedgers(strandedIDs, "left out %s, whose bookies are not alive; rebuild again once they are")
	b.noteLedgers(earlierIDs, "left out %s, from before the list was made; if an earlier list was lost, "+
		"and no earlier topic deleted, rebuild with --from and the first ID")
	b.noteLedgers(trimmedIDs, "left out %s, which the list has trimmed, or --from excludes")
}

// setFigures gives each ledger but the last BookKeeper's figures. A broker counts the last one itself.
func (b *builder) setFigures() error {
	last, _ := b.Info.Last()
	var counted []ledgerinfo.Ledger
	var corrected, empty []int64
	for l := range b.Info.All() {
		stored := b.survey.find(l.ID)
		switch {
		case l.ID == last.ID || !b.survey.has(l.ID, b.known.List, roleMessages):
		case stored.State != Closed && l.Entries.Or(0) <= 0:
			return breaksf("ledger %d is not closed, so a broker would take it for empty and delete it; "+
				"have BookKeeper count its entries first, with `%s %[1]d`", l.ID, recoverCommand)
		case stored.isEmpty() && !l.Entries.IsSet():
			empty = append(empty, l.ID)
		case stored.State == Closed && (l.Entries != optional.Of(stored.Entries) || l.Size != optional.Of(stored.Size)):
			if l.Entries.IsSet() {
				corrected = append(corrected, l.ID)
			}
			l.Entries, l.Size = optional.Of(stored.Entries), optional.Of(stored.Size)
			if l.Timestamp.Or(0) == 0 {
				l.Timestamp = optional.Of(stored.changed)
			}
			counted = append(counted, l)
		}
	}
	b.Info = b.Info.Put(counted...).Remove(empty...)
	b.noteLedgers(corrected, "took the figures of %s from BookKeeper")
	return nil
}

// setEnd leaves the list with an end that a broker can go on from.
func (b *builder) setEnd() error {
	if end, terminated := b.Info.Terminated().Get(); terminated {
		goesOn := len(b.survey.pastTermination(b.known.List, b.Info)) > 0 ||
			len(b.added) > 0 && slices.Max(b.added) > end.LedgerID // an added ledger may be open
		if !goesOn && !endIsLost(b.Info) {
			return nil
		}
		b.Info = b.Info.WithTerminated(optional.Value[ledgerinfo.Position]{})
		b.note("", "lifted the termination at %v, which is not where the entries end; "+
			"`pulsar-admin topics terminate %s` sets it again", end, shell.Word(topicName(b.known.List)))
	}
	if last, n := lastRealID(b.Info), len(b.survey.ledgers); last >= 0 && (n == 0 || last > b.survey.ledgers[n-1].ID) {
		return breaksf("BookKeeper has no ledger as new as %d, so its counter may have gone back, and the next ledger "+
			"would come before that one; raise the counter, and make a ledger with `bookkeeper shell simpletest`", last)
	}
	if OffloadedLast(b.Info) != "" {
		b.Info = b.Info.Put(ledgerinfo.Ledger{ID: PlaceholderID})
	}
	return nil
}
