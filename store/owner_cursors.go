package store

import (
	"context"
	"errors"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// An ownedCursor is what an Owner knows of one cursor. Owner.mu guards every field but
// name and lock.
type ownedCursor struct {
	name  Name
	lock  chan struct{} // full while a write of this cursor is under way
	users int           // the writes that wait, are under way or are unresolved

	storedCursor
	storedAt int // the value of Owner.stores when the cursor was last stored

	// A trim must take these values into account too, since any of them may be a seek.
	pending    []*ledgerinfo.Cursor // of the writes that wait or are under way; nil for a deletion
	unresolved *ledgerinfo.Cursor   // of a write whose outcome is unknown
}

func newOwnedCursor(name Name) *ownedCursor {
	return &ownedCursor{name: name, lock: make(chan struct{}, 1)}
}

func (c *ownedCursor) exists() bool { return c.stamp != backend.Stamp{} }

// Cursors returns each subscription's cursor as it is stored.
func (o *Owner) Cursors() map[string]ledgerinfo.Cursor {
	cursors := make(map[string]ledgerinfo.Cursor)
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, c := range o.cursors {
		if subscription, _ := name.Subscription(); c.exists() && o.nodeOf(subscription) == name {
			cursors[subscription] = c.value
		}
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
		c.storedCursor = read.storedCursor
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
	if err != nil && !errors.Is(err, ErrNotFound) && (!rec.node.Exists() || !isUnreadable(err)) {
		return err
	}
	// A write that was not applied may have stored segments ahead of its head.
	o.tidyCursor(ctx, c.name, rec.node.Data)

	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		rec.value = c.value
	}
	o.noteStored(c, storedCursorOf(rec))
	return nil
}

// noteStored records a cursor's stored value. The caller must hold o.mu.
func (o *Owner) noteStored(c *ownedCursor, stored storedCursor) {
	o.stores++
	c.storedCursor, c.storedAt = stored, o.stores
}

// tidyCursors removes the segments that an earlier owner's crash has left of the cursors that Acquire has read.
func (o *Owner) tidyCursors(ctx context.Context, cursors []namedCursor) {
	_ = parallel.Do(len(cursors), inFlight, func(i int) error {
		o.tidyCursor(ctx, cursors[i].name, cursors[i].head)
		return nil
	})
}

// tidyCursor removes the segments that a cursor's node does not list. It only logs a failure.
func (o *Owner) tidyCursor(ctx context.Context, name Name, node []byte) {
	// Only a native writer leaves any beside a cursor of one node, so no other pays for the search.
	if !isNative(o.s.cursorCodec) && segment.DirectoryOf(node) == "" {
		return
	}
	if err := o.s.segments().Tidy(ctx, name.Path(), node); err != nil {
		o.s.log.WarnContext(ctx, "unused segments may be left for gc", "cursor", name.String(), "error", err)
	}
}

// rewindCursors resets each cursor that reaches beyond the list's end, since it would come to cover entries that
// are yet to be written. Such a cursor's other ranges and batches are in doubt as well, and so go too.
func (o *Owner) rewindCursors(ctx context.Context, cursors []namedCursor) error {
	ledgers := o.Ledgers()
	for _, c := range cursors {
		end, _ := c.value.Furthest()
		mark, hasMark := c.value.MarkDelete()
		if !hasMark || c.value.IsSnapshot() || !ledgers.IsBeyondEnd(end) {
			continue
		}
		// Nothing tells how far such a subscription had really come, and only the start loses no message.
		if ledgers.CheckPosition(mark) != nil {
			mark = ledgerinfo.Position{LedgerID: -1, EntryID: -1}
		}
		o.s.log.WarnContext(ctx, "moving back a cursor that is beyond its topic's end",
			"cursor", c.name.String(), "from", end.String(), "to", mark.String())
		if err := c.value.Reset(ledgers, mark); err != nil {
			return err
		}
		if err := o.putCursor(ctx, c.name, c.value); err != nil {
			return err
		}
	}
	return nil
}
