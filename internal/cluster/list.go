package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// PlaceholderID is a ledger ID that BookKeeper never reaches. A broker drops a last
// ledger that does not exist and keeps the one before, so this one can safely end a list.
const PlaceholderID int64 = 9_000_000_000_000_000_000

// ErrNative refuses a record in the native format.
var ErrNative = breaksf("Pulsar cannot read the native format, and the topic would go down; write Pulsar's format")

// CheckEdit refuses a change of a list that would make a broker lose or mix up messages.
// It passes a flaw that the list had before, so that such a list can still be written.
func (c *Cluster) CheckEdit(ctx context.Context, list List, before, after ledgerinfo.Info) error {
	if err := checkEnd(before, after); err != nil {
		return err
	}
	return c.checkLedgers(ctx, list, before, after)
}

// lastRealID returns the ID of the last ledger that is no placeholder, or -1.
func lastRealID(info ledgerinfo.Info) int64 {
	if last, ok := info.Remove(PlaceholderID).Last(); ok {
		return last.ID
	}
	return -1
}

// checkEnd checks the last ledger's offload, and the terminated position.
func checkEnd(before, after ledgerinfo.Info) error {
	// Each description names its ledger.
	if trouble := OffloadedLast(after); trouble != "" && trouble != OffloadedLast(before) {
		return breaksf("%s", trouble)
	}
	if end := after.Terminated(); endsUnlisted(after) && (end != before.Terminated() || !endsUnlisted(before)) {
		return breaksf("the terminated position %v would be in a ledger that is not listed, "+
			"and a broker would deliver nothing", end)
	}
	return nil
}

// checkLedgers holds the ledgers that a write closes, recounts or puts last against BookKeeper.
func (c *Cluster) checkLedgers(ctx context.Context, list List, before, after ledgerinfo.Info) error {
	oldLast, hadLast := before.Last()
	newLast, hasLast := after.Last()
	for l := range after.All() {
		old, listed := before.Find(l.ID)
		wasLast := listed && l.ID == oldLast.ID
		if l.ID == newLast.ID || listed && !wasLast && l.Entries == old.Entries {
			continue
		}
		if err := c.checkFigures(ctx, list, l, wasLast); err != nil {
			return err
		}
	}
	if hasLast && (!hadLast || newLast.ID != oldLast.ID) {
		return c.checkAdoptable(ctx, list, after, newLast.ID)
	}
	return nil
}

func endsUnlisted(info ledgerinfo.Info) bool {
	end, terminated := info.Terminated().Get()
	_, listed := info.Find(end.LedgerID)
	return terminated && !listed
}

// checkFigures is for a ledger that a write closes or recounts. A broker takes one
// without entries for empty and deletes it, and may skip the entries beyond the count.
func (c *Cluster) checkFigures(ctx context.Context, list List, l ledgerinfo.Ledger, wasLast bool) error {
	entries := l.Entries.Or(0)
	complete := l.Entries.IsSet() && l.Size.IsSet()
	if complete && entries > 0 && !wasLast {
		return nil // a whole list may be new, and reading every ledger would take too long
	}
	stored, err := c.Ledger(ctx, l.ID)
	if err != nil && !errors.Is(err, ErrUnreadable) {
		return err
	}
	inBookKeeper := stored.HoldsMessagesOf(list)
	switch {
	case inBookKeeper && stored.State == Closed && (!complete || entries != stored.Entries):
		return breaksf("ledger %d must be closed with its figures, or a broker loses its messages; "+
			"BookKeeper has %d entries of %d bytes in all", l.ID, stored.Entries, stored.Size)
	case !complete:
		return breaksf("ledger %d must be closed with its figures, or a broker deletes it as empty; "+
			"set its entries and size", l.ID)
	case inBookKeeper && stored.State != Closed && entries <= 0:
		return breaksf("ledger %d is closed as empty, so a broker would delete it, but BookKeeper has not "+
			"counted its entries yet; recover it there first", l.ID)
	}
	return nil
}

// checkAdoptable is for a new last ledger, which a broker fences and serves as its own.
func (c *Cluster) checkAdoptable(ctx context.Context, list List, info ledgerinfo.Info, id int64) error {
	stored, err := c.Ledger(ctx, id)
	if errors.Is(err, ErrUnreadable) {
		return nil
	}
	if err != nil || !stored.isPulsars() || stored.HoldsMessagesOf(list) {
		return err
	}
	if source, err := c.ShadowSource(ctx, list, info); source != "" || err != nil {
		return err
	}
	return breaksf("the last ledger, %d, is in BookKeeper with another owner, and a broker would adopt it; %s",
		id, placeholderAdvice)
}

// CheckAppended is for an edit by hand, which cannot have made a ledger. It refuses a new
// last ID that BookKeeper does not have, and may yet give to another topic.
//
// It passes any list in place of an empty or a damaged one. That is a backup, whose last
// ledger has often been deleted as empty, and BookKeeper gives no ID out twice.
func (c *Cluster) CheckAppended(ctx context.Context, before, after ledgerinfo.Info) error {
	newLast, _ := after.Last()
	if before.Len() == 0 || newLast.ID <= lastRealID(before) || newLast.ID == PlaceholderID {
		return nil
	}
	stored, err := c.Ledger(ctx, newLast.ID)
	if errors.Is(err, ErrUnreadable) || err == nil && stored.State == Missing {
		return breaksf("the new last ledger, %d, was not found in BookKeeper, and a broker would adopt "+
			"whichever ledger gets that ID; %s", newLast.ID, placeholderAdvice)
	}
	return err
}

var placeholderAdvice = fmt.Sprintf("to end a list by hand, add the ledger %d, which a broker drops", PlaceholderID)

// OffloadedLast describes the danger of a list that ends in an offloaded ledger. For any
// other list it returns "".
//
// A broker takes the last ledger for the open one, and looks for it in BookKeeper. If
// it is not there, the entry is dropped. If it is, the entry is made anew without its
// offload context. Either way the only pointer to the offloaded copy is gone.
func OffloadedLast(info ledgerinfo.Info) string {
	last, _ := info.Last()
	if last.Offload.Or(ledgerinfo.Offload{}) == (ledgerinfo.Offload{}) {
		return ""
	}
	return fmt.Sprintf("the last ledger, %d, is offloaded, so a broker that loads the topic drops its offloaded copy "+
		"from the list; %s", last.ID, placeholderAdvice)
}

// CheckReplacement is for a list that comes from a file, and so may be outdated. It refuses one that
// ends before the topic's ledgers do, or that brings in another owner's. It returns the
// ledgers that after brings in, and that have no copy anywhere.
func (c *Cluster) CheckReplacement(
	ctx context.Context, list List, before, after ledgerinfo.Info,
) (missing []int64, _ error) {
	if source, err := c.ShadowSource(ctx, list, after); source != "" {
		return nil, nil
	} else if err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, err
	}
	var brought []ledgerinfo.Ledger
	for l := range after.All() {
		if _, known := before.Find(l.ID); !known && !isOnlyOffloaded(l) {
			brought = append(brought, l)
		}
	}
	last := lastRealID(after)
	from := last + 1
	if len(brought) > 0 {
		from = min(from, brought[0].ID)
	}
	ledgers, _, err := c.readLedgers(ctx, from, nil, func(int64) (Ledger, bool) { return Ledger{}, false })
	if errors.Is(err, ErrUnreadable) {
		return nil, nil // a list must stay repairable, and CheckUnloaded has refused it if any broker is alive
	}
	const advice = "`ledgermeta rebuild NAME FILE` brings the file's list up to date"
	// A list that keeps its end loses nothing, and must stay editable after remove-ledgers has taken its last ledger.
	keepsEnd := last >= 0 && last == lastRealID(before)
	for _, l := range ledgers {
		if !keepsEnd && l.ID > last && l.role() == roleMessages && l.HoldsMessagesOf(list) && !l.isEmpty() {
			return nil, breaksf("the topic goes on to ledger %d, whose messages would be lost; %s", l.ID, advice)
		}
	}
	survey := Survey{ledgers: ledgers}
	for _, l := range brought {
		switch stored := survey.find(l.ID); {
		case stored.State == Missing && !mayBeMissing(after, l):
			missing = append(missing, l.ID)
		case stored.isPulsars() && !stored.HoldsMessagesOf(list):
			return nil, breaksf("ledger %d is in BookKeeper with another owner, whose data a broker would serve and "+
				"delete; %s", l.ID, advice)
		}
	}
	return missing, err
}

// CheckLiveState is CheckReplacement for a cursor. It refuses a snapshot whose ledger is gone.
func (c *Cluster) CheckLiveState(ctx context.Context, list List, cursor ledgerinfo.Cursor) error {
	if !cursor.IsSnapshot() {
		return nil
	}
	l, err := c.Ledger(ctx, cursor.CursorsLedgerID.Or(0))
	if errors.Is(err, ErrUnreadable) {
		return nil
	}
	isOwn := l.role() == roleCursor && l.label().owner == list.Path()
	if err != nil || isOwn || l.State != Missing && l.role() == roleUnlabelled {
		return err
	}
	return breaksf("the cursor's state is in ledger %d, which is gone, so a broker would trim up to a position that "+
		"may be ahead of the live one; set cursorsLedgerId to -1 if that position is right", l.ID)
}
