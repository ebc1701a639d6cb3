package store

import (
	"context"
	"errors"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// An ownedCursor is what an Owner knows of one cursor. Owner.mu guards every field but
// name and lock.
type ownedCursor struct {
	name  Name
	lock  chan struct{} // full while a write of this cursor is under way
	users int           // the writes that wait, are under way or are unresolved

	stored   ledgerinfo.Cursor
	stamp    backend.Stamp // zero if the cursor does not exist
	storedAt int           // the value of Owner.stores when the cursor was last stored

	// A trim must take these values into account too, since any of them may be a seek.
	pending    []*ledgerinfo.Cursor // of the writes that wait or are under way; nil for a deletion
	unresolved *ledgerinfo.Cursor   // of a write whose outcome is unknown
}

func newOwnedCursor(name Name) *ownedCursor {
	return &ownedCursor{name: name, lock: make(chan struct{}, 1)}
}

func (c *ownedCursor) exists() bool { return c.stamp != backend.Stamp{} }

// Cursors returns a copy of each subscription's cursor as it is stored.
func (o *Owner) Cursors() map[string]ledgerinfo.Cursor {
	cursors := make(map[string]ledgerinfo.Cursor)
	o.mu.Lock()
	for name, c := range o.cursors {
		if subscription, _ := name.Subscription(); c.exists() && o.nodeOf(subscription) == name {
			cursors[subscription] = c.stored
		}
	}
	o.mu.Unlock()

	// A stored cursor is replaced and never changed, so this needs no lock.
	for subscription, c := range cursors {
		cursors[subscription] = c.Clone()
	}
	return cursors
}

func (o *Owner) cursorName(subscription string) Name {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.nodeOf(subscription)
}

// nodeOf returns the node that stands for a subscription. The caller must hold o.mu.
//
// A node that was named by hand counts, unless the usual one exists too. Otherwise such a
// cursor could never be moved, and would hold Trim back for good.
func (o *Owner) nodeOf(subscription string) Name {
	exists := func(name Name) bool { return o.cursors[name] != nil && o.cursors[name].exists() }
	usual, others := o.name.Cursor(subscription), o.handNamed[subscription]
	if i := slices.IndexFunc(others, exists); i >= 0 && !exists(usual) {
		return others[i]
	}
	return usual
}

// adoptCursors gives the Owner the cursors that Acquire has read.
func (o *Owner) adoptCursors(cursors []namedCursor) {
	o.cursors = make(map[Name]*ownedCursor, len(cursors))
	o.handNamed = make(map[string][]Name)
	for _, read := range cursors {
		c := newOwnedCursor(read.name)
		c.stored, c.stamp = read.value, read.stamp
		o.cursors[read.name] = c
		if subscription, _ := read.name.Subscription(); read.name != o.name.Cursor(subscription) {
			o.handNamed[subscription] = append(o.handNamed[subscription], read.name)
		}
	}
}

// lockCursor records the value that a cursor is to get as pending, and waits until no other
// write of the cursor is under way.
func (o *Owner) lockCursor(
	ctx context.Context, name Name, value *ledgerinfo.Cursor,
) (c *ownedCursor, unlock func(), err error) {
	o.mu.Lock()
	if o.cursors[name] == nil {
		o.cursors[name] = newOwnedCursor(name)
	}
	c = o.cursors[name]
	c.users++
	c.pending = append(c.pending, value)
	o.mu.Unlock()

	leave := func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		i := slices.Index(c.pending, value)
		c.pending = slices.Delete(c.pending, i, i+1)
		o.dropUser(c)
	}
	select {
	case c.lock <- struct{}{}:
	case <-ctx.Done():
		leave()
		return nil, nil, backend.Unavailable(ctx.Err())
	}
	return c, func() {
		<-c.lock
		leave()
	}, nil
}

// dropUser ends one use of a cursor, and forgets the cursor if it neither exists nor has
// another user. The caller must hold o.mu.
func (o *Owner) dropUser(c *ownedCursor) {
	c.users--
	if c.users == 0 && !c.exists() {
		delete(o.cursors, c.name)
	}
}

// reread adopts a cursor as it is now stored, whoever wrote it. Of a damaged cursor, reread
// adopts only the stamp, which is enough to replace the cursor.
func (o *Owner) reread(ctx context.Context, c *ownedCursor) error {
	table := o.s.Cursors()
	rec, err := table.read(ctx, c.name.Path(), table.rules.decoder())
	if !rec.node.Exists() && !errors.Is(err, ErrNotFound) {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	c.stamp = rec.node.Stamp
	if err == nil {
		o.noteStored(c, rec.value)
	}
	return nil
}

// noteStored records a cursor's stored value. The caller must hold o.mu.
func (o *Owner) noteStored(c *ownedCursor, value ledgerinfo.Cursor) {
	o.stores++
	c.stored, c.storedAt = value, o.stores
}

// PutCursor creates or replaces a subscription's cursor. It keeps a copy, so the
// caller may go on changing c. A cursor that fails [ledgerinfo.Cursor.Validate] is
// refused with that error.
//
// A cursor that a Pulsar broker has left may be a snapshot, and stays one until the caller
// unsets its CursorsLedgerID. See [ledgerinfo.Cursor.IsSnapshot].
//
// Only a write of the list fences an Owner. If someone else has changed the cursor
// alone, PutCursor replaces that too, as a Pulsar broker does, and logs a warning.
func (o *Owner) PutCursor(ctx context.Context, subscription string, c ledgerinfo.Cursor) error {
	ctx = o.s.during(ctx, "Owner.PutCursor")
	c = c.Clone()
	w := cursorWrite{o: o, name: o.cursorName(subscription), value: &c}
	op := o.s.begin(ctx, "update", KindCursor, w.name)
	err := w.run(ctx)
	if w.creates {
		op.event.Op = "create"
	}
	return op.end(w.sizes, err)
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
	o     *Owner
	name  Name
	value *ledgerinfo.Cursor // nil to delete

	encoded encoded
	sizes   sizes
	cursor  *ownedCursor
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
	var err error
	w.encoded, err = encodeCursor(*w.value, w.o.s.cursorCodec)
	w.sizes = sizesOf(w.encoded.data)
	return err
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

// target addresses the cursor, with a guard on the list. The caller must hold the list's lock.
func (w *cursorWrite) target() target {
	w.o.mu.Lock()
	defer w.o.mu.Unlock()
	t, _ := newTarget(KindCursor, w.name) // prepare has checked the name
	t.Stamp = w.cursor.stamp
	t.Guards = []backend.Op{w.o.list.CheckOp()}
	w.creates = t.Creates()
	return t
}

func (w *cursorWrite) send(ctx context.Context, t target) commit.Verdict {
	s := w.o.s
	switch {
	case w.value != nil:
		_, _, verdict := s.put(ctx, t, w.encoded)
		return verdict
	case t.Creates(): // the Owner knows of no such cursor
		return commit.Verdict{Outcome: commit.Refused, Err: ErrNotFound}
	}
	return commit.Apply(ctx, s.driver, t.Delete())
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
		c.stored, c.stamp = ledgerinfo.Cursor{}, backend.Stamp{}
	case verdict.Outcome == commit.Done:
		o.noteStored(c, *w.value)
		c.stamp = verdict.Stamp
	}
}
