package store

import (
	"context"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// Trim applies retention to the list, and returns the ledgers to delete only once the
// shorter list is known to be stored. With any error it returns none. If a Trim that
// ended in [ErrOutcomeUnknown] turns out to have been applied, the next one returns
// its ledgers too.
//
// It goes by the cursors that the Owner has stored or is storing, and by opts.Live.
// So it is one commit, however many cursors there are and however busy, and it does
// not see a cursor that others have written since [Store.Acquire].
//
// It reads the stream's settings afresh, and its commit holds them to what it read.
// A list without a stream needs opts.Settings, or the error matches [ErrNoStream].
// A shadow topic's is refused with [ErrShadow].
func (o *Owner) Trim(ctx context.Context, opts TrimOptions) (Trimmed, error) {
	o.mu.Lock()
	calledAt := o.stores
	o.mu.Unlock()

	var result Trimmed
	verdict := commit.Retry(ctx, func() (verdict commit.Verdict) {
		result, verdict = o.trim(ctx, opts, calledAt)
		return verdict.StaleIfChanged()
	})
	if verdict.Err != nil {
		return Trimmed{}, named("trim", KindLedgers, o.name, verdict.Err)
	}
	return result, nil
}

// trim is one attempt of Trim.
func (o *Owner) trim(ctx context.Context, opts TrimOptions, calledAt int) (Trimmed, commit.Verdict) {
	// The stream is read outside the turn, since the Owner's other writes need not wait for that.
	if err := o.checkFence(); err != nil {
		return Trimmed{}, commit.Fail(err)
	}
	if err := o.s.Sync(ctx); err != nil {
		return Trimmed{}, commit.Fail(err)
	}
	m, err := o.readStream(ctx)
	if err != nil {
		return Trimmed{}, commit.Fail(err)
	}

	release, err := o.takeTurn(ctx, wholeTurn)
	if err != nil {
		return Trimmed{}, commit.Fail(err)
	}
	defer release()
	// A trim that has nothing to drop writes nothing, but must still notice a rival.
	if err := o.checkList(ctx); err != nil {
		return Trimmed{}, commit.Fail(err)
	}
	ledgers, version := o.list()
	t := trimming{opts: opts, ledgers: ledgers, version: version, stream: m, cursors: o.positions(calledAt)}
	result, err := t.decide(o.s.defaults)
	if err != nil {
		return Trimmed{}, commit.Fail(err)
	}
	if opts.DryRun {
		return result, commit.Verdict{}
	}
	if drop := result.Plan.Drop; len(drop) > 0 {
		verdict := o.writeList(ctx, listWrite{ledgers: without(ledgers, drop), dropped: drop}, m.guards()...)
		if verdict.Err != nil {
			return Trimmed{}, verdict
		}
	}
	result.Ledgers, result.Version = o.list()
	result.Plan.Drop = append(o.claimDropped(), result.Plan.Drop...)
	return result, commit.Verdict{}
}

// positions returns each cursor as it is stored, and again as it may be in a moment.
func (o *Owner) positions(calledAt int) []namedCursor {
	o.mu.Lock()
	defer o.mu.Unlock()
	cursors := make([]namedCursor, 0, len(o.cursors))
	for name, c := range o.cursors {
		if c.exists() {
			cursors = append(cursors, namedCursor{name: name, value: c.stored, recent: c.storedAt > calledAt})
		}
		heed := func(value *ledgerinfo.Cursor) {
			if value != nil {
				cursors = append(cursors, namedCursor{name: name, value: *value, recent: true})
			}
		}
		heed(c.doubted)
		for _, value := range c.coming {
			heed(value)
		}
	}
	return cursors
}

// claimDropped returns the ledgers that earlier trims have dropped without saying so.
// One that has been put back since must not be deleted.
func (o *Owner) claimDropped() []ledgerinfo.Ledger {
	o.mu.Lock()
	defer o.mu.Unlock()
	dropped := slices.DeleteFunc(o.unclaimed, func(l ledgerinfo.Ledger) bool {
		_, listed := o.ledgers.Find(l.ID)
		return listed
	})
	o.unclaimed = nil
	return dropped
}
