package records

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// cursorsAtOnce is how many cursors of one ledger list are read at a time.
const cursorsAtOnce = 64

// anySubscription selects all of a topic's subscriptions. No subscription has this name.
const anySubscription = ""

// readBacklogs returns the backlog of one subscription of a topic, or of each.
// A cursor that cannot be read gives a backlog with an error. The result is never nil, which JSON shows as null.
func readBacklogs(ctx context.Context, s *store.Store, t stored.Topic, subscription string) ([]view.Backlog, error) {
	names := []store.Name{t.Name.Cursor(subscription)}
	if subscription == anySubscription {
		var err error
		if names, err = s.CursorsOf(ctx, t.Name); err != nil {
			return nil, err
		}
	}
	backlogs := make([]view.Backlog, len(names))
	err := parallel.Do(len(names), cursorsAtOnce, func(i int) error {
		cursor, _, err := s.Cursors().Get(ctx, names[i])
		switch {
		case err == nil:
			backlogs[i] = backlogOf(t, names[i], cursor)
		case cannotRead(err):
			backlogs[i] = view.Backlog{Subscription: view.Subscription(names[i]), Error: cli.OneLine(err)}
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		return nil
	})
	notFound := func(b view.Backlog) bool { return b.Subscription == "" }
	return slices.DeleteFunc(backlogs, notFound), err
}

func backlogOf(t stored.Topic, name store.Name, cursor ledgerinfo.Cursor) view.Backlog {
	b := view.Backlog{
		Subscription: view.Subscription(name),
		Entries:      optional.Of(t.Backlog(cursor)),
		Snapshot:     cursor.IsSnapshot(),
		Complete:     t.Exact,
		Open:         !t.Exact,
	}
	if position, ok := cursor.MarkDelete(); ok {
		b.Position = position.String()
	}
	// The last ledger stays whatever is consumed, so no subscription holds a topic's only one.
	if oldest, _ := t.Value.First(); t.Value.Len() > 1 {
		endOfOldest := ledgerinfo.Position{LedgerID: oldest.ID, EntryID: math.MaxInt64}
		b.HoldsOldest = cursor.Backlog(t.Value, endOfOldest) > 0
	}
	return b
}

// cannotRead reports whether err concerns only one record, so that others can still be read.
func cannotRead(err error) bool {
	return stored.IsUnreadable(err) || errors.Is(err, store.ErrPermission)
}
