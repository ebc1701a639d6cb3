package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/pending"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/stream"
)

// TrimOptions configure [Owner.Trim] and [Store.Trim].
type TrimOptions struct {
	// Now is the time that ages are measured from. Zero means the present.
	Now time.Time
	// Open is what the open ledger holds, which the record does not say.
	Open stream.Usage
	// IgnoreCursors drops ledgers that subscriptions have yet to consume.
	IgnoreCursors bool
	// DryRun stores nothing, so the plan's ledgers must not be deleted.
	DryRun bool

	// Delete is given the data that the trim hands out. The trim's commit stores that data as pending,
	// and the entry is cleared once Delete has returned nil. If Delete fails, so does the call, though the
	// list has been trimmed.
	//
	// Without Delete, the caller must delete [Trimmed].Refs before its next trim of the list through the same
	// Owner or Store, which clears the entry. A trim through any other hands the data out again.
	Delete Deleter

	// Live are the mark-delete positions that the broker has in memory, by subscription. Each holds ledgers
	// back beside its stored cursor, or if there is none, so a seek can come at any time. Only a stored snapshot
	// gives way to it. One that the list shows to be impossible is refused with [ledgerinfo.ErrInvalidPosition].
	Live map[string]ledgerinfo.Position
	// TrustSnapshots takes a snapshot's stored position for its live one. Without it,
	// such a cursor holds every ledger back unless Live has it: after a seek, the live
	// position may be anywhere before the stored one. See [ledgerinfo.Cursor.IsSnapshot].
	TrustSnapshots bool
	// Settings are for a list that has no stream. A stream's own always come first.
	Settings optional.Value[stream.Settings]
}

// Trimmed is the result of a trim.
type Trimmed struct {
	// Plan.Drop are the ledgers that the list no longer has, and whose data was not known to be deleted.
	Plan stream.Plan

	// Refs are exactly the data to delete now, unless a Deleter has: the ledgers of Plan.Drop that are still in
	// BookKeeper, and their offloaded objects. An object that a kept ledger shares is left out.
	Refs []ledgerinfo.Ref

	// Ledgers and Version are the list as it is now stored.
	Ledgers ledgerinfo.Info
	Version Version
}

// A trimming is all that a trim is decided from.
type trimming struct {
	opts    TrimOptions
	ledgers ledgerinfo.Info
	list    target // at the version that ledgers were read at
	stream  membership
	cursors []namedCursor

	pending   pendingData // read after the list, and while it was still at that version
	handedOut *handedOut

	shadowSource string // "" unless the list is a shadow topic's
	statedOnly   bool   // the built-in limits do not count
}

// settings returns those to trim by, or why the list is not to be trimmed.
func (t trimming) settings(defaults stream.Config) (stream.Settings, error) {
	if t.shadowSource != "" {
		return stream.Settings{}, fmt.Errorf("%w (%q), so they are not its own to drop", ErrShadow, t.shadowSource)
	}
	settings, ok := t.stream.settings(defaults).Get()
	if !ok {
		settings, ok = t.opts.Settings.Get()
	}
	if !ok {
		return settings, ErrNoStream
	}
	if t.statedOnly && hasBuiltInAge(settings) {
		settings.RetentionMaxAge = 0
	}
	return settings, nil
}

// hasBuiltInAge reports whether nobody has chosen the retention age. It is the only limit
// whose built-in default drops anything.
func hasBuiltInAge(settings stream.Settings) bool {
	builtIn := stream.Resolve(stream.Config{}, stream.Config{})
	for s := range settings.All() {
		if s.Key == string(stream.RuleAge) {
			// A caller that assigns to the field leaves the source as it was.
			return s.Source == stream.SourceDefault && settings.RetentionMaxAge == builtIn.RetentionMaxAge
		}
	}
	return false
}

// decide returns the plan.
func (t trimming) decide(defaults stream.Config) (stream.Plan, error) {
	settings, err := t.settings(defaults)
	if err != nil {
		return stream.Plan{}, err
	}
	retention := stream.Retention{Now: t.opts.Now, Open: t.opts.Open}
	if retention.Now.IsZero() {
		retention.Now = time.Now()
	}
	if !t.opts.IgnoreCursors {
		if retention.Cursors, err = t.slowest(); err != nil {
			return stream.Plan{}, err
		}
	}
	return settings.Retain(t.ledgers, retention), nil
}

// slowest returns the first ledger that each subscription needs. A subscription can
// have several cursors, as when nodes that were named by hand decode to one name. The
// one that is furthest behind then counts.
func (t trimming) slowest() (map[string]int64, error) {
	needed := make(map[string]int64, len(t.cursors))
	for subscription, p := range t.opts.Live {
		if err := t.ledgers.CheckPosition(p); err != nil {
			return nil, fmt.Errorf("the live position of %q: %w", subscription, err)
		}
		needed[subscription] = firstNeeded(t.ledgers, p)
	}
	for _, c := range t.cursors {
		replaced := t.opts.replaces(c)
		if replaced && !c.recent {
			continue
		}
		first := int64(math.MinInt64)
		switch p, ok := c.value.MarkDelete(); {
		case c.value.IsSnapshot() && !replaced && !t.opts.TrustSnapshots:
		case !ok:
			return nil, fmt.Errorf("cursor %v: %w: it has no mark-delete position", c.name, ErrCorrupt)
		case t.ledgers.CheckPosition(p) == nil: // an impossible position shows nothing to be consumed
			first = firstNeeded(t.ledgers, p)
		}
		subscription, _ := c.name.Subscription()
		if other, seen := needed[subscription]; !seen || first < other {
			needed[subscription] = first
		}
	}
	return needed, nil
}

// firstNeeded returns the lowest ID of a ledger that may have an entry after p.
func firstNeeded(ledgers ledgerinfo.Info, p ledgerinfo.Position) int64 {
	first := p.LedgerID
	for l := range ledgers.From(p.LedgerID) {
		consumed := int64(0)
		if l.ID == p.LedgerID {
			consumed = p.EntryID + 1
		}
		if entries, counted := l.Entries.Get(); !counted || entries != consumed || entries == 0 && l.Size.Or(0) != 0 {
			break
		}
		first = l.ID + 1
	}
	return first
}

// replaces reports whether a live position takes the place of a stored cursor.
func (opts TrimOptions) replaces(c namedCursor) bool {
	subscription, _ := c.name.Subscription()
	_, isLive := opts.Live[subscription]
	return isLive && c.value.IsSnapshot()
}

// cutOff returns a list's n oldest ledgers, and the list without them.
func cutOff(ledgers ledgerinfo.Info, n int) (dropped, kept ledgerinfo.Info) {
	all := list.List(ledgers)
	first, rest := all.Cut(n)
	return ledgerinfo.Info(first), ledgerinfo.Info(rest.WithTail(all.Tail()))
}

// A storedTrim is a trim whose list is stored, and whose data is yet to be handed out.
type storedTrim struct {
	Trimmed
	trimming
	entries []pending.Entry // that hold its data
}

// storeTrim carries a plan out through write, and clears the pending nodes that are garbage.
// The result's Version is the one from before.
func (s *Store) storeTrim(
	ctx context.Context, t trimming, plan stream.Plan, write listWriter,
) (storedTrim, commit.Verdict) {
	if t.pending.damage != nil {
		s.log.WarnContext(ctx, "pending ledgers cannot be read",
			"list", t.list.name.String(), "error", t.pending.damage)
	}
	dropped, kept := cutOff(t.ledgers, len(plan.Drop))
	due := t.pending.due(dropped, kept)
	if due.Len() > dropped.Len() {
		plan.Drop = slices.AppendSeq(make([]ledgerinfo.Ledger, 0, due.Len()), due.All())
	}
	result := storedTrim{trimming: t, entries: t.pending.entries}
	result.Trimmed = Trimmed{
		Plan:    plan,
		Refs:    unneededRefs(due, kept),
		Ledgers: t.ledgers,
		Version: t.list.version(),
	}
	switch {
	case t.opts.DryRun:
		return result, commit.Verdict{}
	case dropped.Len() == 0:
		// If this fails, the next trim finds the same garbage.
		s.deleteNodes(ctx, commit.Support(t.list.CheckOp()), t.pending.garbage)
		return result, commit.Verdict{}
	}
	t.list.With = commit.Tidying(pending.Deletes(t.pending.garbage)...)
	if !commit.Modest(s.driver, t.list.With) {
		s.deleteNodes(ctx, commit.Support(t.list.CheckOp()), t.pending.garbage)
		t.list.With = nil
	}
	entry, verdict := s.writeDropping(ctx, t.list, kept, dropped, write)
	result.Ledgers, result.entries = kept, append(result.entries, entry...)
	return result, verdict
}

// handOut gives a trim's data to its Deleter, or else to its caller.
func (s *Store) handOut(ctx context.Context, t storedTrim) (Trimmed, error) {
	name, del := t.list.name, t.opts.Delete
	if t.opts.DryRun {
		return t.Trimmed, nil
	}
	if del != nil && len(t.Refs) > 0 {
		if err := del(ctx, name, t.Refs); err != nil {
			return Trimmed{}, named("trim", KindLedgers, name, fmt.Errorf("its dropped data stays pending: %w", err))
		}
	}
	// An entry that is not cleared now is garbage for the next trim, as are those that this one may have missed.
	done := t.pending.done
	if del == nil || s.deleteNodes(ctx, nil, nodesOf(t.entries)).Err != nil {
		for _, entry := range t.entries {
			done = append(done, entry.ID)
		}
	}
	t.handedOut.set(name, done)
	return t.Trimmed, nil
}

// Trim applies retention to a ledger list that no broker owns, and hands out data as [Owner.Trim] does.
//
// It writes the list, and so fences any owner. A broker uses [Owner.Trim] instead.
//
// It reads afresh, and its commit checks the versions of the list, the stream and
// every cursor; if one has changed, it decides again. So a rewound cursor or a
// raised limit is never overlooked. A cursor that is created between the read and the
// commit is not seen. If some cursor changes during every attempt, Trim gives up with
// [ErrUnavailable]. If the cursors are too many to check in one request, it fails with
// [ErrTooLarge].
//
// Only a limit that the stream, [Options.StreamDefaults] or opts.Settings states drops
// anything. The built-in retention age does not, since the topic's broker may have another.
//
// It refuses a list that has neither a stream nor opts.Settings with [ErrNoStream],
// and a shadow topic's with [ErrShadow]. It stops with [ErrCorrupt] if a cursor cannot
// be read or has no position.
func (s *Store) Trim(ctx context.Context, ledgers Name, opts TrimOptions) (Trimmed, error) {
	var (
		result     storedTrim
		overtaken  int   // attempts that found something changed
		lastChange error // which says what
	)
	within := s.during(ctx, "Store.Trim")
	verdict := commit.Retry(ctx, func() (verdict commit.Verdict) {
		result, verdict = s.trim(within, ledgers, opts)
		verdict = verdict.StaleIfChanged()
		if verdict.Outcome == commit.Stale {
			overtaken++
			lastChange = verdict.Err
		}
		return verdict
	})
	err := verdict.Err
	if errors.Is(err, ErrUnavailable) && overtaken > 1 {
		err = fmt.Errorf("%w; the cause is contention: %d times, the list, its stream or a cursor was written "+
			"between the read and the commit (%s); %s", err, overtaken, lastChange.Error(), leaveItToTheOwner)
	}
	if err != nil {
		return Trimmed{}, named("trim", KindLedgers, ledgers, err)
	}
	return s.handOut(ctx, result)
}

const leaveItToTheOwner = "let the topic's owner trim it, which checks no cursor"

// trim is one attempt of Trim.
func (s *Store) trim(ctx context.Context, name Name, opts TrimOptions) (storedTrim, commit.Verdict) {
	t, err := s.readForTrim(ctx, name, opts)
	var plan stream.Plan
	if err == nil {
		plan, err = t.decide(s.defaults)
	}
	if err == nil {
		t.pending, err = s.readPending(ctx, name, s.handedOut.of(name))
	}
	if err != nil {
		return storedTrim{}, commit.Fail(err)
	}
	// An entry that is newer than the list would seem to hold ledgers that have been put back.
	if len(t.pending.entries) > 0 {
		if _, verdict := t.list.Read(ctx, s.driver); verdict.Err != nil {
			return storedTrim{}, verdict
		}
	}

	t.list.Guards = t.stream.guards()
	for _, c := range t.cursors {
		if !opts.replaces(c) {
			t.list.Guards = append(t.list.Guards, backend.Op{Kind: backend.Check, Path: c.name.Path(), Stamp: c.stamp})
		}
	}
	version := t.list.version()
	result, verdict := s.storeTrim(ctx, t, plan, func(list target, kept ledgerinfo.Info) commit.Verdict {
		written, verdict := s.Ledgers().write(ctx, list, kept)
		version = written.version
		return verdict
	})
	result.Version = version
	if errors.Is(verdict.Err, errNoRoomForGuards) && len(t.cursors) > 0 {
		verdict.Err = fmt.Errorf("too many cursors (%d): %w; %s", len(t.cursors), verdict.Err, leaveItToTheOwner)
	}
	return result, verdict
}

// readForTrim reads all that a trim depends on, the list first. If the stream is deleted and
// created again after that, so is the list, and the commit fails. So no list is trimmed by
// another stream's settings.
func (s *Store) readForTrim(ctx context.Context, name Name, opts TrimOptions) (trimming, error) {
	t := trimming{opts: opts, statedOnly: true, handedOut: s.handedOut}
	// A lagging server could leave a new cursor out, and the commit checks only those that were read.
	if err := s.Sync(ctx); err != nil {
		return t, err
	}
	list, listErr := s.Ledgers().get(ctx, name, s.Ledgers().rules.decoder())
	if listErr != nil && !errors.Is(listErr, ErrNotFound) {
		return t, listErr
	}
	t.ledgers, t.list = list.value, list.target(KindLedgers, name)

	var err error
	t.stream, err = s.findMembership(ctx, name)
	switch {
	case err != nil:
		return t, err
	case t.stream.stream.value.Deleting:
		return t, fmt.Errorf("%w: %w", ErrNotFound, errDeleting)
	case listErr != nil && t.stream.exists():
		// Either the list is lost, or it has just been made. OpenPartition can tell.
		_, err = s.open(ctx, t.stream.name, t.stream.index)
		return t, cmp.Or(err, listErr)
	case listErr != nil:
		return t, listErr
	}
	if t.shadowSource, err = s.cluster.ShadowSource(ctx, name, t.ledgers); err != nil {
		return t, err
	}
	// A refusal of the list comes before any trouble with its cursors.
	if _, err := t.settings(s.defaults); err != nil || opts.IgnoreCursors {
		return t, err
	}
	t.cursors, err = s.readCursors(ctx, name)
	return t, err
}
