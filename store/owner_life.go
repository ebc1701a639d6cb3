package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
)

// Done returns a channel that is closed once the Owner is fenced or released, without its having to write.
// A broker must then stop serving the topic. Closing the backend closes it too.
//
// The first call sets a watch on the list, which lasts until then, through lost connections too. The
// channel closes within a round trip of the rival's write. A broker that is paused, or cut off from the
// store, hears only later; see docs/guarantees.md.
func (o *Owner) Done() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.done == nil {
		ctx, cancel := context.WithCancel(context.Background())
		o.done, o.closeDone = ctx.Done(), cancel
		if o.fenced != nil {
			cancel()
		} else {
			go o.watchList(o.s.during(ctx, "Owner.Done"))
		}
	}
	return o.done
}

// watchList runs until the Owner is fenced, which ends ctx.
func (o *Owner) watchList(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		switch err := o.awaitChange(ctx); {
		case err == nil:
			failures = 0
		case errors.Is(err, ErrClosed):
			_ = o.fence(whyClosed)
		default:
			_ = commit.BackOff(ctx, failures)
			failures++
		}
	}
}

// awaitChange waits until the list may have changed, and fences the Owner if a rival has written it.
func (o *Owner) awaitChange(ctx context.Context) error {
	before := o.writeState()
	// Listening before reading leaves no moment in which to miss a change.
	notified := make(chan bool, 1)
	stop, err := o.s.driver.Watch(ctx, o.name.Path(), func(changed bool) { notified <- changed })
	if err != nil {
		return err
	}
	defer stop()
	if err := o.noticeRival(ctx); err != nil {
		return err
	}
	select {
	case changed := <-notified:
		if changed && !before.writing && o.writeState() == before {
			return o.fence(whyTaken) // the Owner has not written since the watch was set
		}
		return o.noticeRival(ctx)
	case <-ctx.Done():
		return nil
	}
}

// A writeState says what an Owner is doing to its list.
type writeState struct {
	stamp   backend.Stamp // of its last write that is known to be applied
	writing bool          // whether another is under way or unresolved
}

func (o *Owner) writeState() writeState {
	o.mu.Lock()
	defer o.mu.Unlock()
	return writeState{o.list.Stamp, o.writing || o.unresolvedList != nil}
}

// noticeRival is checkList for a caller that does not hold the list's lock. It waits for that lock only
// if the change may be the Owner's own.
func (o *Owner) noticeRival(ctx context.Context) error {
	before := o.writeState()
	stamp, err := backend.StampAt(ctx, o.s.driver, o.name.Path())
	if err != nil {
		return err
	}
	own := o.writeState()
	switch ahead := stamp.Changes - own.stamp.Changes; {
	case stamp.Created != own.stamp.Created:
		return o.fence(whyTaken)
	case stamp.Changes-before.stamp.Changes < 0: // a rival's writes could now pass for the Owner's old ones
		return o.fence(whyWentBack)
	case ahead <= 0: // the Owner may have written since the read
		return nil
	case !own.writing:
		return o.fence(whyTaken)
	}
	unlock, err := o.lockList(ctx, shared)
	if err != nil {
		return err
	}
	defer unlock()
	return o.checkList(ctx)
}

// Release gives the topic up, and frees what the Owner holds here and on the server. It writes nothing.
// Later writes fail with [ErrFenced], and [Owner.Done] is closed. It may be called again.
//
// It waits for the writes that are under way, and fails only if ctx ends first.
func (o *Owner) Release(ctx context.Context) error {
	_ = o.fence(whyReleased)
	if !o.listLock.TryAcquire(exclusive) {
		if err := o.listLock.Acquire(ctx, exclusive); err != nil {
			return named("release", KindLedgers, o.name, backend.Unavailable(err))
		}
	}
	defer o.listLock.Release(exclusive)
	o.forgetNodes() // those writes may have had the backend remember them again
	return nil
}

// forgetNodes tells the backend that the Owner will not write its nodes again.
func (o *Owner) forgetNodes() {
	o.mu.Lock()
	paths := []string{o.name.Path()}
	for name := range o.cursors {
		paths = append(paths, name.Path())
		if isNative(o.s.cursorCodec) {
			paths = append(paths, segment.DirectoryFor(name.Path(), nil))
		}
	}
	if o.streamName != (Name{}) {
		paths = append(paths, o.streamName.streamPath())
	}
	if o.segmentDir != "" {
		paths = append(paths, o.segmentDir)
	}
	o.mu.Unlock()
	o.s.driver.Forget(paths)
}

// The reasons for which an Owner is fenced.
const (
	whyTaken    = "someone else has written or deleted its ledger list"
	whyUnsure   = "its ledger list has changed, and nothing shows whether by its own interrupted write"
	whyWentBack = "its ledger list has gone back to an earlier version, as after a restore"
	whyReleased = "it has been released"
	whyClosed   = "its backend has been closed"
)

// fence stops the Owner for good, and returns the error that all its writes now get. The first
// reason stays.
func (o *Owner) fence(why string) error {
	o.mu.Lock()
	first := o.fenced == nil
	if first {
		o.fenced = fmt.Errorf("%w, since %s", ErrFenced, why)
	}
	closeDone := o.closeDone
	o.mu.Unlock()

	if closeDone != nil {
		closeDone()
	}
	if first {
		o.forgetNodes()
	}
	return o.checkFence()
}

// checkFence returns the error that the Owner's writes get, if it is fenced. After a restore, that has
// changed its list and not a rival.
func (o *Owner) checkFence() error {
	o.mu.Lock()
	err := o.fenced
	o.mu.Unlock()
	if err == nil {
		return nil
	}
	return cmp.Or(o.s.driver.Restored(), err)
}
