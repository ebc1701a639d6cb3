package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/stream"
)

// An Owner writes one ledger list and its cursors, until somebody else writes that
// list. Get one from [Store.Acquire]. It holds the versions, so that its caller need
// not. It is safe for concurrent use. Call [Owner.Release] once it is no longer needed.
//
// Each write checks the list's version in its own commit. Once that has moved, no
// write of this Owner can land, and each fails with [ErrFenced].
//
// After [ErrOutcomeUnknown], the Owner shows the record as it was before that write.
// It finds out what is stored before its next write, and is fenced if the list has
// changed and nothing proves that the change was its own.
type Owner struct {
	s    *Store
	name Name

	// listLock is a readers-writer lock on the list's version; see lockList.
	listLock *semaphore.Weighted

	lastRoll optional.Value[roll] // the latest that was sent; guarded by listLock

	// trimLock lets one Trim run at a time, so that none hands out or clears what another is deleting.
	trimLock  *semaphore.Weighted
	handedOut handedOut

	// handNamed has each subscription's nodes that are not named as Name.Cursor names them.
	handNamed map[string][]Name

	mu       sync.Mutex
	ledgers  ledgerinfo.Info
	list     target // the list's node, at the stamp of the Owner's last write
	settings optional.Value[stream.Settings]
	cursors  map[Name]*ownedCursor
	stores   int  // how many times a cursor has been stored
	writing  bool // whether a write of the list is under way

	fenced    error
	done      <-chan struct{} // nil until Done is called
	closeDone func()

	// These are the other nodes that the Owner's commits check.
	streamName Name
	segmentDir string

	// These are the writes that ended in ErrOutcomeUnknown, until resolve has run.
	unresolvedList    *listWrite
	unresolvedCursors []*ownedCursor
}

// Ledgers returns the list as it is stored.
func (o *Owner) Ledgers() ledgerinfo.Info {
	info, _ := o.stored()
	return info
}

func (o *Owner) stored() (ledgerinfo.Info, target) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ledgers, o.list
}

// Settings returns those of the list's stream, or false if it has no stream. They are
// as [Store.Acquire] or the latest [Owner.Trim] read them; [Store.WatchStreams] tells
// of changes as they happen.
func (o *Owner) Settings() (stream.Settings, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.settings.Get()
}

// Update passes the list to change, and stores the result. An error from change is
// returned as it is, and nothing is written.
//
// change runs at most once, and the Owner's other writes wait for it, so it must not
// make one. If an earlier Update ended in [ErrOutcomeUnknown], the list that change is
// given shows whether that was applied.
//
// On Pulsar's store, a list that would make a broker lose messages is refused with
// [ErrBreaksPulsar]. Pulsar leaves its last ledger without entries and size, so the first
// rollover after a takeover must fill those in.
func (o *Owner) Update(ctx context.Context, change func(ledgerinfo.Info) (ledgerinfo.Info, error)) error {
	ctx = o.s.during(ctx, "Owner.Update")
	unlock, err := o.lockList(ctx, exclusive)
	if err != nil {
		return named("update", KindLedgers, o.name, err)
	}
	defer unlock()
	info, list := o.stored()
	if info, err = change(info); err != nil {
		return err
	}
	return o.writeList(ctx, list, info).Err
}

// A listWrite is an unresolved write of an Owner's list.
type listWrite struct {
	ledgers ledgerinfo.Info
	err     error // through which the backend may report the write applied
}

// writeList stores the list at t, which is the Owner's target with any further steps. The caller
// must hold the list's lock exclusively.
func (o *Owner) writeList(ctx context.Context, t target, ledgers ledgerinfo.Info) commit.Verdict {
	op := o.s.beginWrite(ctx, t)
	c := change{native: isNative(o.s.codec), ledgers: &ledgers}
	if err := o.s.checkOwnersWrite(ctx, o.name, o.Ledgers(), c); err != nil {
		return commit.Fail(op.end(sizes{}, err))
	}
	o.mu.Lock()
	o.writing = true
	o.mu.Unlock()
	written, verdict := ledgerRules{o.s}.write(ctx, t, ledgers)
	switch {
	case verdict.Outcome == commit.Refused:
		verdict = commit.Fail(o.fence(whyTaken))
	case verdict.Outcome == commit.Done && verdict.Stamp.Created != t.Stamp.Created:
		// The list was deleted and created again while the write was on the wire, and ZooKeeper
		// applied it to the new list. The write must be reported as applied, but is the last.
		_ = o.fence(whyTaken)
	}
	verdict.Err = op.end(written.sizes, verdict.Err)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.writing = false
	switch verdict.Outcome {
	case commit.Done:
		o.ledgers = ledgers
		o.list.Stamp, o.list.Segmented = verdict.Stamp, written.version.segmented
	case commit.Unknown:
		o.unresolvedList = &listWrite{ledgers, verdict.Err}
	}
	return verdict
}

// checkList fences the Owner if a read shows that someone else has written its list. The
// caller must hold the list's lock.
func (o *Owner) checkList(ctx context.Context) error {
	_, list := o.stored()
	stamp, err := backend.StampAt(ctx, o.s.driver, list.Path)
	if err == nil && stamp != list.Stamp {
		return o.fence(whyTaken)
	}
	return err
}

// Acquire takes a ledger list over. It rewrites the list unchanged, which fences the
// last owner, and only then reads the list's cursors and its stream, if it has one.
// Once it returns, no write of an earlier [Owner] lands, even one that is on its way.
// A Pulsar broker that loads the topic fences an Owner in the same way. On ZooKeeper
// there is one exception: a write that is on the wire while another program deletes the
// list, and the list is then created again and comes to the same count of changes.
//
// Which broker should own a topic is for the caller to decide: the latest Acquire
// wins. It tries until ctx ends, which an owner can make it do by rewriting the list more
// often than once in the caller's round trip. After an error the last owner may be fenced
// or not, and Acquire can be called again.
//
// On Pulsar's store, it fails with [ErrInUse] while a Pulsar broker has the topic. Such a
// broker would go on accepting messages until it next wrote the list.
//
// It removes the segments that an earlier owner's crash has left behind. A stored cursor that reaches beyond
// the list's end is moved back, to the earliest entry if its position is beyond, and a warning is logged.
//
// The list must exist, and must not be half destroyed. If it, one of its cursors or its stream cannot be read, that
// is the error, since a broker that went on without one would lose messages.
func (s *Store) Acquire(ctx context.Context, ledgers Name) (*Owner, error) {
	ctx = s.during(ctx, "Store.Acquire")
	o := &Owner{s: s, name: ledgers, listLock: semaphore.NewWeighted(exclusive), trimLock: semaphore.NewWeighted(1)}
	if err := o.acquire(ctx); err != nil {
		o.forgetNodes()
		return nil, named("acquire", KindLedgers, ledgers, err)
	}
	return o, nil
}

func (o *Owner) acquire(ctx context.Context) error {
	decode := o.s.Ledgers().rules.decoder()
	var head []byte
	verdict := commit.RetryWithoutLimit(ctx, func() (verdict commit.Verdict) {
		head, verdict = o.rewrite(ctx, decode)
		return verdict.StaleIfChanged()
	})
	if verdict.Err != nil {
		return verdict.Err
	}
	// These reads need no Sync. They follow our own commit, and so see all before it.
	o.segmentDir = segment.DirectoryFor(o.list.Path, head)
	var reads errgroup.Group
	reads.Go(func() error {
		if err := o.s.segments().Tidy(ctx, o.name.Path(), head); err != nil {
			o.s.log.WarnContext(ctx, "unused segments may be left for gc", "list", o.name.String(), "error", err)
		}
		return nil
	})
	reads.Go(func() error {
		_, err := o.readStream(ctx)
		return err
	})
	cursors, err := o.s.readCursors(ctx, o.name)
	o.adoptCursors(cursors)
	if err := cmp.Or(err, reads.Wait()); err != nil {
		return err
	}
	o.tidyCursors(ctx, cursors)
	return o.rewindCursors(ctx, cursors)
}

// rewrite stores the very bytes that it has read, so the record keeps its form, and
// any segments stay as they are. It decodes them first: if they are damaged, the last
// owner may have the only good copy, and must stay able to write it.
func (o *Owner) rewrite(ctx context.Context, decode decoder[ledgerinfo.Info]) (head []byte, _ commit.Verdict) {
	list, err := o.s.Ledgers().get(ctx, o.name, decode)
	if errors.Is(err, ErrNotFound) { // our server may not have heard of it yet
		if err := o.s.Sync(ctx); err != nil {
			return nil, commit.Fail(err)
		}
		list, err = o.s.Ledgers().get(ctx, o.name, decode)
	}
	if err != nil {
		return nil, commit.Fail(err)
	}
	if isMarked(list.value) {
		return nil, commit.Fail(fmt.Errorf("%w: %w", ErrNotFound, errDestroying))
	}
	if err := o.s.checkAcquirable(ctx, o.name, list.node); err != nil {
		return nil, commit.Fail(err)
	}

	o.ledgers, o.list = list.value, list.target(KindLedgers, o.name)
	op := o.s.beginWrite(ctx, o.list)
	verdict := commit.Apply(ctx, o.s.driver, o.list.Put(list.node.Data))
	verdict.Err = op.end(sizesOf(list.node.Data), o.list.explain(verdict))
	o.list.Stamp = verdict.Stamp
	return list.node.Data, verdict
}

// readStream finds the list's stream, and keeps its settings.
func (o *Owner) readStream(ctx context.Context) (membership, error) {
	m, err := o.s.findMembership(ctx, o.name)
	if err != nil {
		return m, err
	}
	if m.stream.value.Deleting {
		return m, fmt.Errorf("%w: %w", ErrNotFound, errDeleting)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.settings, o.streamName = m.settings(o.s.defaults), m.name
	return m, nil
}

// The two ways to hold an Owner's listLock. While anyone holds it, the Owner's stamp of the
// list is the stored one unless a rival has written, so a failed version check proves a rival.
const (
	exclusive = math.MaxInt64 // to write the list
	shared    = 1             // to rely on the list's stamp
)

// lockList is how every write begins. It fails if the Owner is fenced, and first resolves
// any earlier write whose outcome was unknown.
func (o *Owner) lockList(ctx context.Context, mode int64) (unlock func(), err error) {
	if err := o.lockUnlessFenced(ctx, mode); err != nil {
		return nil, err
	}
	if o.hasUnresolved() {
		// Resolving may change the list's stamp, and so needs the lock exclusively.
		o.listLock.Release(mode)
		if err := o.lockUnlessFenced(ctx, exclusive); err != nil {
			return nil, err
		}
		if err := o.resolve(ctx); err != nil {
			o.listLock.Release(exclusive)
			return nil, err
		}
		o.listLock.Release(exclusive - mode)
	}
	return func() { o.listLock.Release(mode) }, nil
}

func (o *Owner) lockUnlessFenced(ctx context.Context, mode int64) error {
	if err := o.listLock.Acquire(ctx, mode); err != nil {
		return cmp.Or(o.checkFence(), backend.Unavailable(err))
	}
	err := o.checkFence()
	if err != nil {
		o.listLock.Release(mode)
	}
	return err
}

func (o *Owner) hasUnresolved() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unresolvedList != nil || len(o.unresolvedCursors) > 0
}

// resolve finds out what became of the unresolved writes.
func (o *Owner) resolve(ctx context.Context) error {
	// Copy the unresolved writes first: Sync resolves only earlier ones.
	o.mu.Lock()
	list, cursors := o.unresolvedList, o.unresolvedCursors
	o.mu.Unlock()
	if list == nil && len(cursors) == 0 {
		return nil // another caller has resolved them
	}
	if err := o.s.Sync(ctx); err != nil {
		return err
	}
	if list != nil {
		if err := o.resolveList(ctx, list); err != nil {
			return err
		}
	}
	// Who wrote a cursor does not matter, since a rival Owner would have written the list first.
	err := parallel.Do(len(cursors), inFlight, func(i int) error { return o.reread(ctx, cursors[i]) })
	if err != nil {
		return err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	o.unresolvedCursors = o.unresolvedCursors[len(cursors):]
	for _, c := range cursors {
		c.unresolved = nil
		o.dropUser(c)
	}
	return nil
}

// resolveList counts a write as applied only if the backend says so. Finding the write's
// bytes at the next version would prove nothing, since a rival may have written the same
// bytes, as Acquire does.
func (o *Owner) resolveList(ctx context.Context, w *listWrite) error {
	_, before := o.stored()
	rec, err := o.s.Ledgers().read(ctx, before.Path, leaveEncoded[ledgerinfo.Info]())
	if !rec.node.Exists() && !errors.Is(err, ErrNotFound) {
		return err
	}
	now := rec.target(KindLedgers, o.name)
	stamps, applied := backend.KnownApplied(w.err)
	createdAgain := now.Stamp.Created != before.Stamp.Created // see writeList
	switch {
	case applied && (now.Stamp != stamps[0] || createdAgain):
		return o.fence(whyTaken)
	case !applied && now.Stamp != before.Stamp:
		return o.fence(whyUnsure)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	o.unresolvedList = nil
	if applied {
		o.ledgers, o.list = w.ledgers, now
	}
	return nil
}
