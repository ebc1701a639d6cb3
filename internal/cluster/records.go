package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// Records are a topic's ledger list and cursors, as they were read.
type Records struct {
	List    List
	State   ListState
	Born    time.Time       // when the list's node was created; zero if that is not known
	Info    ledgerinfo.Info // of a damaged list, what could be read
	Dropped ledgerinfo.Info // the ledgers that a trim has taken out of it, and that are pending

	Cursors       map[string]ledgerinfo.Cursor // those that could be read, by their node's name
	CursorsUnread bool                         // whether there may be others
}

// A ListState says what was found in the place of a ledger list.
type ListState int

// The states of a list.
const (
	ListSound ListState = iota
	ListLost
	ListDamaged
	ListUnread // it is closed to this client, too large, or of a newer release
)

// A standing says how a ledger of messages stands to the list that it is labelled for.
// A list gets its ledgers in the order of their IDs, and loses them from the front.
type standing int

const (
	listed     standing = iota
	newer               // it is newer than every listed ledger
	skipped             // the list or a subscription has gone past it, and no trim explains that
	earlier             // it is older than the list's node, so it was in a list that is gone
	trimmedOff          // it was in this list, and has been trimmed
)

func (s *Survey) standingOf(r Records, l Ledger) standing {
	first, _ := r.Info.First()
	last := lastRealID(r.Info)
	if _, found := r.Info.Find(l.ID); found {
		return listed
	}
	switch {
	case r.State == ListLost, last >= 0 && l.ID > last:
		return newer
	case last >= 0 && l.ID > first.ID, r.awaits(l):
		return skipped
	case r.predates(l) && !s.isRestored(r):
		return earlier
	case last < 0:
		return newer
	}
	return trimmedOff
}

// predates reports whether a ledger was made before the list's node.
func (r Records) predates(l Ledger) bool { return l.born < r.Born.UnixMilli() }

// isRestored reports whether a list is younger than its own first ledger, as one is that was
// restored or rebuilt. The age of such a list says nothing about other ledgers.
func (s *Survey) isRestored(r Records) bool {
	first, ok := r.Info.First()
	if stored := s.find(first.ID); ok && stored.State != Missing {
		return r.predates(stored)
	}
	closedAt := first.Timestamp.Or(0)
	return closedAt > 0 && closedAt < r.Born.UnixMilli()
}

// awaits reports whether a subscription is known not to have consumed all of a ledger.
// A snapshot shows nothing, since its position may be hours old.
func (r Records) awaits(l Ledger) bool {
	end := ledgerinfo.Position{LedgerID: l.ID, EntryID: max(l.Entries, 1) - 1}
	for _, c := range r.Cursors {
		// Ledger -1 stands for the start of the list, wherever that is.
		if p, ok := c.MarkDelete(); ok && !c.IsSnapshot() && p.LedgerID >= 0 && p.Compare(end) < 0 {
			return true
		}
	}
	return false
}

// isShadow reports whether the list has another topic's ledgers by design, or may have.
func (s *Survey) isShadow(r Records) bool {
	if _, marked := r.Info.ShadowSource(); marked {
		return true
	}
	if _, isPartition := partitionOf(r.List); !isPartition {
		return false
	}
	topic, known := s.partitioned[withoutPartition(labelOf(r.List))]
	if !known && s.partitionsErr != nil { // the mark cannot be read, but a shadow has no ledger of its own
		return r.Info.Len() > 0 && len(s.withRole(r.List, roleMessages)) == 0
	}
	_, marked := topic.Properties[shadowSourceKey]
	return marked
}

// hasOffloadedCopy reports whether a listed ledger can be read without BookKeeper.
func hasOffloadedCopy(l ledgerinfo.Ledger) bool {
	return l.Offload.Or(ledgerinfo.Offload{}).Complete.Or(false)
}

// isOnlyOffloaded reports whether a list has given up a ledger's copy in BookKeeper.
func isOnlyOffloaded(l ledgerinfo.Ledger) bool {
	return hasOffloadedCopy(l) && l.Offload.Or(ledgerinfo.Offload{}).BookKeeperDeleted.Or(false)
}

// mayBeMissing reports whether a listed ledger is one that BookKeeper need not have.
func mayBeMissing(info ledgerinfo.Info, l ledgerinfo.Ledger) bool {
	if hasOffloadedCopy(l) || l.ID == PlaceholderID || l.Entries.Or(-1) == 0 {
		return true
	}
	// A broker that loads a terminated topic deletes an empty last ledger, and does not write the list.
	end, terminated := info.Terminated().Get()
	return terminated && !l.Entries.IsSet() && end.Compare(ledgerinfo.Position{LedgerID: l.ID, EntryID: 0}) < 0
}

// subscriptionOf decodes the name of a cursor's node.
func subscriptionOf(node string) string {
	if subscription, err := url.QueryUnescape(node); err == nil {
		return subscription
	}
	return node
}

// Missing returns the listed ledgers that have no copy anywhere, as far as BookKeeper's metadata shows.
func (c *Cluster) Missing(ctx context.Context, list List, info ledgerinfo.Info) ([]int64, error) {
	if source, err := c.ShadowSource(ctx, list, info); source != "" || err != nil {
		return nil, cmp.Or(err, errors.New("it is a shadow topic, whose list follows its source's"))
	}
	var ids []int64
	for l := range info.All() {
		if !mayBeMissing(info, l) {
			ids = append(ids, l.ID)
		}
	}
	states := make([]State, len(ids))
	err := parallel.Do(len(ids), readWidth, func(i int) error {
		l, err := c.Ledger(ctx, ids[i])
		states[i] = l.State
		return err
	})
	if err != nil {
		return nil, err
	}
	var missing []int64
	for i, id := range ids {
		if states[i] == Missing {
			missing = append(missing, id)
		}
	}
	return missing, nil
}
