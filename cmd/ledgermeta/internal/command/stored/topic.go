package stored

import (
	"context"
	"errors"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// A Topic is a ledger list, and as much as is known of where the topic ends.
//
// Its Value is for counting and must not be stored: a placeholder is left out of it,
// and its last ledger may have BookKeeper's figures.
type Topic struct {
	Record[ledgerinfo.Info]

	End   ledgerinfo.Position // the last entry that is known to exist
	Exact bool                // false if the open ledger may have more
}

// LoadTopic is [TopicOf] for a list that has yet to be read.
func LoadTopic(ctx context.Context, a *cli.App, s *store.Store, name store.Name) (Topic, error) {
	list, err := Lists.Load(ctx, s, name)
	if err != nil {
		return Topic{}, err
	}
	return TopicOf(ctx, a, list)
}

// TopicOf finds where a topic ends, from the ledger list or, on Pulsar's store, from BookKeeper's metadata.
func TopicOf(ctx context.Context, a *cli.App, list Record[ledgerinfo.Info]) (Topic, error) {
	list.Value = list.Value.Remove(cluster.PlaceholderID)
	t := Topic{Record: list, End: ledgerinfo.Position{LedgerID: -1, EntryID: -1}, Exact: true}
	if last, ok := list.Value.Last(); ok {
		if err := t.endIn(ctx, a, last); err != nil {
			return t, err
		}
	}
	if end, terminated := list.Value.Terminated().Get(); terminated {
		t.End, t.Exact = end, true
	}
	return t, nil
}

// endIn sets the topic's end from its last ledger.
func (t *Topic) endIn(ctx context.Context, a *cli.App, last ledgerinfo.Ledger) error {
	// An open ledger has no count, or a stale one, and no timestamp.
	t.Exact = last.Entries.IsSet() && last.Timestamp.Or(0) != 0
	if a.OnPulsarsStore {
		ledger, err := a.Cluster.Ledger(ctx, last.ID)
		if err != nil && !errors.Is(err, cluster.ErrUnreadable) {
			return err
		}
		if ledger.State == cluster.Closed && ledger.HoldsMessagesOf(t.Name) {
			last.Entries, last.Size = optional.Of(ledger.Entries), optional.Of(ledger.Size)
			t.Value, t.Exact = t.Value.Put(last), true
		}
	}
	t.End = ledgerinfo.Position{LedgerID: last.ID, EntryID: -1}
	if t.Exact {
		t.End.EntryID = max(last.Entries.Or(0), 0) - 1
	}
	return nil
}

// Backlog returns how many of the entries up to End a cursor has yet to acknowledge.
func (t Topic) Backlog(c ledgerinfo.Cursor) int64 { return c.Backlog(t.Value, t.End) }
