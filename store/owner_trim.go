package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/stream"
)

// Trim applies retention to the list, and hands out the data to delete only once the shorter list
// is known to be stored. It also hands out whatever earlier trims have left pending, those of
// earlier owners too; see [TrimOptions].Delete. With any error it returns none.
//
// It goes by the cursors that the Owner has stored or is storing, by opts.Live, and by
// any cursor that someone else has written since [Store.Acquire]. It checks none of them
// in its commit, so that is one request, however many cursors there are and however busy.
//
// It reads the stream's settings afresh, and its commit checks that they have not changed.
// A list without a stream needs opts.Settings, or the error matches [ErrNoStream].
// A shadow topic's is refused with [ErrShadow].
func (o *Owner) Trim(ctx context.Context, opts TrimOptions) (Trimmed, error) {
	o.mu.Lock()
	calledAt := o.stores
	o.mu.Unlock()

	if err := o.trimLock.Acquire(ctx, 1); err != nil {
		return Trimmed{}, named("trim", KindLedgers, o.name, cmp.Or(o.checkFence(), backend.Unavailable(err)))
	}
	defer o.trimLock.Release(1)

	var result storedTrim
	within := o.s.during(ctx, "Owner.Trim")
	verdict := commit.Retry(ctx, func() (verdict commit.Verdict) {
		result, verdict = o.trim(within, opts, calledAt)
		return verdict.StaleIfChanged()
	})
	if verdict.Err != nil {
		return Trimmed{}, named("trim", KindLedgers, o.name, verdict.Err)
	}
	return o.s.handOut(ctx, result)
}

// trim is one attempt of Trim.
func (o *Owner) trim(ctx context.Context, opts TrimOptions, calledAt int) (storedTrim, commit.Verdict) {
	// The stream is read before the list is locked, so that other writes need not wait for it.
	if err := o.checkFence(); err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	if err := o.s.Sync(ctx); err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	t := trimming{opts: opts, handedOut: &o.handedOut}
	var err error
	if t.stream, err = o.readStream(ctx); err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	if t.shadowSource, err = o.s.cluster.ShadowSource(ctx, o.name, o.Ledgers()); err != nil {
		return storedTrim{}, commit.Fail(err)
	}

	unlock, err := o.lockList(ctx, exclusive)
	if err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	defer unlock()
	if t.pending, err = o.s.readPending(ctx, o.name, o.handedOut.of(o.name)); err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	// A trim that has nothing to drop writes nothing, but must still notice a rival. This also shows
	// that the pending entries are no newer than the list.
	if err := o.checkList(ctx); err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	t.ledgers, t.list = o.stored()
	plan, err := o.decide(ctx, t, calledAt)
	if err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	t.list.Guards = t.stream.guards()
	result, verdict := o.s.storeTrim(ctx, t, plan, func(list target, kept ledgerinfo.Info) commit.Verdict {
		return o.writeList(ctx, list, kept)
	})
	_, list := o.stored()
	result.Version = list.version()
	return result, verdict
}

// decide completes t with the cursors, and returns the plan. The caller must hold the list's lock exclusively.
func (o *Owner) decide(ctx context.Context, t trimming, calledAt int) (stream.Plan, error) {
	t.cursors = o.positions(calledAt)
	plan, err := t.decide(o.s.defaults)
	// Most trims drop nothing, and so need not read other writers' cursors.
	if err != nil || len(plan.Drop) == 0 || t.opts.IgnoreCursors {
		return plan, err
	}
	others, err := o.readOthersCursors(ctx)
	if err != nil {
		return stream.Plan{}, err
	}
	// The Owner's own cursors are taken again, since a seek may have come during those reads.
	before, _ := t.slowest() // the plan has come from it
	t.cursors = append(o.positions(calledAt), others...)
	if now, err := t.slowest(); err == nil && maps.Equal(now, before) {
		return plan, nil
	}
	return t.decide(o.s.defaults)
}

// readOthersCursors returns the stored cursors that are not at the version the Owner
// knows: those that a tool, say, has created or moved. It downloads no other.
func (o *Owner) readOthersCursors(ctx context.Context) ([]namedCursor, error) {
	names, err := o.s.cursorsOf(ctx, o.name)
	if err != nil && !errors.Is(err, ErrNotFound) { // if the list is gone, its write fences the Owner
		return nil, err
	}
	cursors := make([]namedCursor, len(names))
	table := o.s.Cursors()
	err = parallel.Do(len(names), jobWidth, func(i int) error {
		name := names[i]
		stamp, err := backend.StampAt(ctx, o.s.driver, name.Path())
		if err != nil || stamp == o.cursorStamp(name) {
			return err
		}
		rec, err := table.read(ctx, name.Path(), table.rules.decoder())
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err != nil {
			return named("read", KindCursor, name, err)
		}
		cursors[i] = namedCursor{name: name, storedCursor: storedCursorOf(rec), recent: true}
		return nil
	})
	return slices.DeleteFunc(cursors, namedCursor.isAbsent), err
}

func (o *Owner) cursorStamp(name Name) (stamp backend.Stamp) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if c := o.cursors[name]; c != nil {
		stamp = c.stamp
	}
	return stamp
}

// positions returns each cursor as it is stored, and again with each value that a
// pending or unresolved write may give it.
func (o *Owner) positions(calledAt int) []namedCursor {
	o.mu.Lock()
	defer o.mu.Unlock()
	cursors := make([]namedCursor, 0, len(o.cursors))
	for name, c := range o.cursors {
		if c.exists() {
			recent := c.storedAt > calledAt
			cursors = append(cursors, namedCursor{name: name, storedCursor: c.storedCursor, recent: recent})
		}
		add := func(value *ledgerinfo.Cursor) {
			if value != nil {
				coming := storedCursor{value: *value}
				cursors = append(cursors, namedCursor{name: name, storedCursor: coming, recent: true})
			}
		}
		add(c.unresolved)
		for _, value := range c.pending {
			add(value)
		}
	}
	return cursors
}
