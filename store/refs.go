package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Referrer is a ledger list or a cursor with the data that it refers to, or a list's pending data.
type Referrer struct {
	Kind Kind
	Name Name

	// Refs is never nil, and yields nothing if Err is set.
	Refs iter.Seq[ledgerinfo.Ref]
	// Err says why the record cannot be read.
	Err error
}

// Refs yields every ledger list under a prefix, which is as for [Table.List], and then
// every cursor of those, and last what they have pending. It is for hunting orphans: ledgers and offloaded objects that
// nothing refers to. The ledgers of Pulsar's schemas are listed elsewhere, and are not
// among these.
//
// It holds as little as [Store.Scan] does. Each record is read no earlier than the call, but
// not all at one moment. An error of its own comes last if data that was not named may
// still be needed: when a record was unreadable or not reached, when the store has no
// ledger lists or Pulsar has left it, and when a topic's compacted ledger is not known.
func (s *Store) Refs(ctx context.Context, prefix string) iter.Seq2[Referrer, error] {
	return job("refs", func(out *report[Referrer]) error {
		p, err := parsePrefix(prefix)
		if err != nil {
			return err
		}
		if err := s.driver.Sync(ctx); err != nil {
			return err
		}
		f := refFinder{s: s.forJob(), out: out}
		wrongStore := s.checkIsLive(ctx)
		w := walk{s: f.s, prefix: p}
		lists := w.lists(ctx)
		for _, name := range w.mixed {
			f.add(unreadable(KindLedgers, name, errMixed))
		}
		if !fatal(w.err()) {
			f.readAll(ctx, KindLedgers, lists)
		}
		if !fatal(w.err()) && !out.shouldStop() {
			f.readAll(ctx, KindCursor, w.cursors(ctx, lists))
		}
		var pendingErr error
		if !fatal(w.err()) && !out.shouldStop() {
			pendingErr = f.readPending(ctx, p)
		}
		return errors.Join(wrongStore, w.err(), pendingErr, f.incomplete())
	})
}

// checkIsLive fails if the records that brokers use must be elsewhere.
func (s *Store) checkIsLive(ctx context.Context) error {
	migration, err := s.cluster.Migration(ctx)
	if migration != "" {
		return errors.New(migration)
	}
	if err == nil {
		_, err = s.driver.Stat(ctx, ledgersRoot)
	}
	if errors.Is(err, ErrNotFound) {
		return errors.New(ledgersRoot + " does not exist, so the ledger lists may be in another store")
	}
	return err
}

// refFinder is one run of Refs.
type refFinder struct {
	s      jobStore
	out    *report[Referrer]
	failed int

	mu        sync.Mutex
	compacted []Name // the cursors whose pointer to compacted data may be outdated
}

func (f *refFinder) readAll(ctx context.Context, kind Kind, names []Name) {
	for group := range f.s.groups(ctx, kind, names, fullGroups) {
		for _, r := range mapParallel(group, func(rec fetched) Referrer { return f.decode(ctx, rec) }) {
			f.add(r)
		}
		if f.out.shouldStop() {
			return
		}
	}
}

func (f *refFinder) readPending(ctx context.Context, p prefix) error {
	names, err := f.s.pendingLists(ctx, p)
	for i := 0; i < len(names) && !f.out.shouldStop(); i++ {
		switch refs, err := f.s.pendingRefs(ctx, names[i]); {
		case err != nil:
			f.add(unreadable(KindPending, names[i], err))
		case len(refs) > 0:
			f.add(Referrer{Kind: KindPending, Name: names[i], Refs: slices.Values(refs)})
		}
	}
	return err
}

func (f *refFinder) decode(ctx context.Context, rec fetched) Referrer {
	if rec.err != nil {
		return unreadable(rec.kind, rec.name, rec.err)
	}
	if rec.kind == KindCursor {
		read, err := f.s.readCursor(ctx, rec)
		if err != nil {
			return unreadable(rec.kind, rec.name, err)
		}
		cursor := cluster.Brief(read.Value)
		if subscription, _ := rec.name.Subscription(); cluster.HidesCompactedLedger(subscription, cursor) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.compacted = append(f.compacted, rec.name)
		}
		return Referrer{Kind: rec.kind, Name: rec.name, Refs: cursor.Refs()}
	}
	list, err := f.s.segments().NewReader().Read(ctx, rec.path, rec.node)
	if err != nil {
		return unreadable(rec.kind, rec.name, err)
	}
	return Referrer{Kind: rec.kind, Name: rec.name, Refs: list.Info.Refs()}
}

func unreadable(kind Kind, name Name, err error) Referrer {
	return Referrer{Kind: kind, Name: name, Refs: func(func(ledgerinfo.Ref) bool) {}, Err: err}
}

func (f *refFinder) add(r Referrer) {
	if r.Err != nil && !vanished(r.Err) && !fatal(r.Err) {
		f.failed++
	}
	f.out.add(r, r.Err)
}

func (f *refFinder) incomplete() error {
	var gaps []error
	if f.failed > 0 {
		gaps = append(gaps, fmt.Errorf("%d of the records could not be read", f.failed))
	}
	sortNames(f.compacted)
	for _, name := range f.compacted {
		gaps = append(gaps, fmt.Errorf("the compacted ledger of %v is not known, since its cursor is only a snapshot; "+
			"unloading the topic stores it", name.Ledgers()))
	}
	return errors.Join(gaps...)
}
