package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/stream"
)

// Roll closes the open ledger with its figures, and opens the ledger next. To open a list's first
// ledger, pass the zero Usage.
//
// After [ErrOutcomeUnknown], append to neither ledger, and repeat the call until it succeeds. A Roll
// that the list already shows writes nothing.
//
// It refuses with [ErrInvalidRoll] an ID that does not rise, figures for another ledger than the open
// one, and a terminated topic.
func (o *Owner) Roll(ctx context.Context, closed stream.Usage, next int64) error {
	ctx = o.s.during(ctx, "Owner.Roll")
	unlock, err := o.lockList(ctx, exclusive)
	if err != nil {
		return named("roll", KindLedgers, o.name, err)
	}
	defer unlock()

	r := roll{closed, next}
	info, list := o.stored()
	if r.isShownBy(info, o.lastRoll == optional.Of(r)) {
		if err := o.checkList(ctx); err != nil {
			return named("roll", KindLedgers, o.name, err)
		}
		return nil
	}
	if info, err = r.apply(info, time.Now()); err != nil {
		return named("roll", KindLedgers, o.name, err)
	}
	o.lastRoll = optional.Of(r)
	return o.writeList(ctx, list, info).Err
}

// A roll is the arguments of Roll.
type roll struct {
	closed stream.Usage
	next   int64
}

// isShownBy reports whether a list has had the roll. If the Owner has sent this very roll, the list
// need not have the closed ledger any more, since a trim may have come between.
func (r roll) isShownBy(info ledgerinfo.Info, sent bool) bool {
	if open, ok := info.Last(); !ok || open.ID != r.next {
		return false
	}
	before, ok := info.Remove(r.next).Last()
	if !ok {
		return sent || r.closed == stream.Usage{}
	}
	return sent ||
		r.closed == stream.Usage{LedgerID: before.ID, Entries: before.Entries.Or(-1), Size: before.Size.Or(-1)}
}

func (r roll) apply(info ledgerinfo.Info, now time.Time) (ledgerinfo.Info, error) {
	invalid := func(format string, args ...any) (ledgerinfo.Info, error) {
		return info, fmt.Errorf("%w: %s", ErrInvalidRoll, fmt.Sprintf(format, args...))
	}
	last, hasOpen := info.Last()
	if last.ID == cluster.PlaceholderID { // it ends a list that has no open ledger
		info, hasOpen = info.Remove(last.ID), false
	}
	last, hasLedgers := info.Last()
	opened := ledgerinfo.Ledger{ID: r.next, Timestamp: optional.Of[int64](0)}
	switch {
	case info.Terminated().IsSet():
		return invalid("the topic is terminated at %v", info.Terminated())
	case r.next < 0 || r.next == cluster.PlaceholderID: // the next Roll would remove a placeholder
		return invalid("no ledger can have the ID %d", r.next)
	case hasLedgers && r.next <= last.ID:
		return invalid("the next ledger's ID, %d, does not rise above %d", r.next, last.ID)
	case !hasOpen && r.closed != stream.Usage{}:
		return invalid("the figures are for ledger %d, but no ledger is open", r.closed.LedgerID)
	case !hasOpen:
		return info.Put(opened), nil
	case r.closed.LedgerID != last.ID:
		return invalid("the figures are for ledger %d, but the open one is %d", r.closed.LedgerID, last.ID)
	case r.closed.Entries < 0 || r.closed.Size < 0:
		return invalid("ledger %d cannot have %d entries of %d bytes", last.ID, r.closed.Entries, r.closed.Size)
	}
	last.Entries, last.Size = optional.Of(r.closed.Entries), optional.Of(r.closed.Size)
	last.Timestamp = optional.Of(now.UnixMilli())
	return info.Put(last, opened), nil
}
