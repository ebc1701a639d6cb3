package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// PutCursor creates or replaces a subscription's cursor. In the native format, it sends only what a
// large cursor has gained since it was last stored.
//
// It refuses a cursor that fails [ledgerinfo.Cursor.Validate], and with [ledgerinfo.ErrInvalidPosition]
// one that has acknowledged what the list shows not to exist. It stores the batches tidy, and brings LastActive
// up to the present, and IdleSince too if that is set, since Pulsar expires a subscription by them.
//
// Of a cursor that is too large, it stores the position and the earliest ranges and batches that fit, and
// returns [ErrPartlyStored].
//
// A cursor that a Pulsar broker has left may be a snapshot, and stays one until the caller
// unsets its CursorsLedgerID. See [ledgerinfo.Cursor.IsSnapshot].
//
// Only a write of the list fences an Owner. If someone else has changed the cursor
// alone, PutCursor replaces that too, as a Pulsar broker does, and logs a warning.
func (o *Owner) PutCursor(ctx context.Context, subscription string, c ledgerinfo.Cursor) error {
	now := time.Now().UnixMilli()
	c.LastActive = optional.Of(max(c.LastActive.Or(0), now))
	if since, ok := c.IdleSince.Get(); ok {
		c.IdleSince = optional.Of(max(since, now))
	}
	return o.putCursor(o.s.during(ctx, "Owner.PutCursor"), o.cursorName(subscription), c)
}

func (o *Owner) putCursor(ctx context.Context, name Name, c ledgerinfo.Cursor) error {
	w := cursorWrite{o: o, name: name, value: &c}
	op := o.s.begin(ctx, "update", KindCursor, w.name)
	err := w.run(ctx)
	if w.creates {
		op.event.Op = "create"
	}
	kept, all := itemsOf(w.written.value), itemsOf(*w.value)
	if err == nil && kept < all {
		err = fmt.Errorf("%w: it has its position, and the first %d of %d ranges and batches; %s",
			ErrPartlyStored, kept, all, o.s.advice(ctx, KindCursor, w.encoded))
	}
	return op.end(w.written.sizes, err)
}

// DeleteCursor removes a subscription's cursor, or fails with [ErrNotFound].
func (o *Owner) DeleteCursor(ctx context.Context, subscription string) error {
	ctx = o.s.during(ctx, "Owner.DeleteCursor")
	w := cursorWrite{o: o, name: o.cursorName(subscription)}
	op := o.s.begin(ctx, "delete", KindCursor, w.name)
	return op.end(sizes{}, w.run(ctx))
}

// A cursorWrite is one call of PutCursor or DeleteCursor.
//
// The write's commit checks the list's version, which the Owner's own rollover can change at
// any time. To prevent that, every rollover would have to wait for the backlog of cursor
// writes. So the first try is optimistic, and only a retry holds the list's lock. A retry
// skips the backlog, so as not to keep a rollover waiting for long.
type cursorWrite struct {
	o      *Owner
	name   Name
	value  *ledgerinfo.Cursor // nil to delete
	cursor *ownedCursor

	// These are of the latest try.
	encoded encoded
	written record[ledgerinfo.Cursor]
	creates bool
}

func (w *cursorWrite) run(ctx context.Context) error {
	if err := w.prepare(); err != nil {
		return err
	}
	c := change{native: w.value != nil && isNative(w.o.s.cursorCodec)}
	if err := w.o.s.checkOwnersWrite(ctx, w.name, ledgerinfo.Info{}, c); err != nil {
		return err
	}
	cursor, unlock, err := w.o.lockCursor(ctx, w.name, w.value)
	if err != nil {
		return err
	}
	defer unlock()
	w.cursor = cursor

	verdict := w.tryUnlocked(ctx)
	if verdict.Outcome == commit.GuardFailed || verdict.Outcome == commit.Refused {
		last := verdict
		verdict = commit.Retry(ctx, func() commit.Verdict {
			last = w.tryLocked(ctx, last)
			return last.StaleIfChanged()
		})
	}
	w.recordOutcome(verdict)
	return verdict.Err
}

func (w *cursorWrite) prepare() error {
	if err := w.o.checkFence(); err != nil {
		return err
	}
	if _, err := w.name.pathAs(KindCursor); err != nil || w.value == nil {
		return err
	}
	if err := w.value.Validate(); err != nil {
		return err
	}
	*w.value = w.value.WithTidyBatches()
	return nil
}

// tryUnlocked holds the list's lock only to read its stamp.
func (w *cursorWrite) tryUnlocked(ctx context.Context) commit.Verdict {
	unlock, err := w.o.lockList(ctx, shared)
	if err != nil {
		return commit.Fail(err)
	}
	t := w.target()
	unlock()
	return w.send(ctx, t)
}

// tryLocked holds the list's lock throughout, so only a rival can make its guard fail.
func (w *cursorWrite) tryLocked(ctx context.Context, last commit.Verdict) commit.Verdict {
	unlock, err := w.o.lockList(ctx, shared)
	if err != nil {
		return commit.Fail(err)
	}
	defer unlock()
	if last.Outcome == commit.Refused {
		if err := w.refresh(ctx); err != nil {
			return commit.Fail(err)
		}
	}
	t := w.target()
	t.Deferrable = false
	verdict := w.send(ctx, t)
	switch {
	case verdict.Outcome == commit.GuardFailed:
		return commit.Fail(w.o.fence(whyTaken))
	case w.value == nil && t.Creates():
		return commit.Fail(ErrNotFound)
	}
	return verdict
}

// refresh reads a cursor again that was not as the Owner thought. A backend names only one
// fault of a commit, so refresh also checks whether a rival has written the list.
func (w *cursorWrite) refresh(ctx context.Context) error {
	o := w.o
	if err := o.checkList(ctx); err != nil {
		return err
	}
	if w.value != nil {
		o.s.log.WarnContext(ctx, "replacing a cursor that someone else has changed", "cursor", w.name.String())
	}
	return o.reread(ctx, w.cursor)
}

// A cursorTarget is a cursor's node, and what the Owner knew to be stored when it addressed that node.
type cursorTarget struct {
	target
	ledgers ledgerinfo.Info
	stored  storedCursor
}

// target addresses the cursor, with a guard on the list. The caller must hold the list's lock.
func (w *cursorWrite) target() cursorTarget {
	w.o.mu.Lock()
	defer w.o.mu.Unlock()
	t, _ := newTarget(KindCursor, w.name) // prepare has checked the name
	t.Stamp, t.Segmented = w.cursor.stamp, w.cursor.segmented
	t.Guards = []backend.Op{w.o.list.CheckOp()}
	w.creates = t.Creates()
	return cursorTarget{t, w.o.ledgers, w.cursor.storedCursor}
}

func (w *cursorWrite) send(ctx context.Context, t cursorTarget) (verdict commit.Verdict) {
	s := w.o.s
	switch {
	case w.value == nil && t.Creates(): // the Owner knows of no such cursor
		return commit.Verdict{Outcome: commit.Refused, Err: ErrNotFound}
	case w.value == nil:
		return s.segments().Replace(ctx, t.Head, t.Delete())
	}
	if err := t.checkPositions(w.value); err != nil {
		return commit.Fail(err)
	}
	c, err := w.encodeWhatFits(t)
	if err != nil {
		return commit.Fail(err)
	}
	w.written, verdict = cursorRules{s}.put(ctx, t.target, c, w.encoded)
	return verdict
}

// checkPositions refuses a cursor that begins or ends where the list shows that nothing is. A position
// that is stored already passes unless it is beyond the end, since its ledger may have been removed since.
func (t *cursorTarget) checkPositions(c *ledgerinfo.Cursor) error {
	mark, _ := c.MarkDelete()
	end, _ := c.Furthest()
	for _, p := range []ledgerinfo.Position{mark, end} {
		if err := t.ledgers.CheckPosition(p); err != nil && (!t.isStored(p) || t.ledgers.IsBeyondEnd(p)) {
			return err
		}
	}
	return nil
}

// isStored reports whether the stored cursor begins or ends at p.
func (t *cursorTarget) isStored(p ledgerinfo.Position) bool {
	mark, _ := t.stored.value.MarkDelete()
	end, _ := t.stored.value.Furthest()
	return !t.Creates() && (p.Compare(mark) == 0 || p.Compare(end) == 0)
}

// recordOutcome tells the Owner what became of the write.
func (w *cursorWrite) recordOutcome(verdict commit.Verdict) {
	o, c := w.o, w.cursor
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case verdict.Outcome == commit.Unknown:
		c.users++
		c.unresolved = w.value
		o.unresolvedCursors = append(o.unresolvedCursors, c)
	case verdict.Outcome == commit.Done && w.value == nil:
		c.storedCursor = storedCursor{}
	case verdict.Outcome == commit.Done:
		w.written.node.Stamp = verdict.Stamp
		o.noteStored(c, storedCursorOf(w.written))
	}
}
