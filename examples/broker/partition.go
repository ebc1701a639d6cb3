package main

import (
	"context"
	"time"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// partition is what a broker holds for a partition that it owns. A real broker drops
// the partition at the first store.ErrFenced, since another broker has taken it over.
type partition struct{ owner *store.Owner }

func acquire(ctx context.Context, s *store.Store, ledgers store.Name) (*partition, error) {
	owner, err := s.Acquire(ctx, ledgers)
	return &partition{owner}, err
}

// fillAndRoll simulates a broker that fills the open ledger and then rolls it over.
func (p *partition) fillAndRoll(ctx context.Context) error {
	open, _ := p.owner.Ledgers().Last()
	entries, size := traffic()
	return p.owner.Roll(ctx, stream.Usage{LedgerID: open.ID, Entries: entries, Size: size}, open.ID+1)
}

func opened(id int64) ledgerinfo.Ledger {
	return ledgerinfo.Ledger{ID: id, Timestamp: optional.Of[int64](0)}
}

func closed(l ledgerinfo.Ledger, entries, size int64, at time.Time) ledgerinfo.Ledger {
	l.Entries = optional.Of(entries)
	l.Size = optional.Of(size)
	l.Timestamp = optional.Of(at.UnixMilli())
	return l
}

// subscription is a consumer's progress, which lives in memory and is stored now and then.
type subscription struct {
	owner  *store.Owner
	name   string
	cursor ledgerinfo.Cursor
}

// resume returns the subscriptions as the last owner left them.
func (p *partition) resume() map[string]*subscription {
	subscriptions := map[string]*subscription{}
	for name, cursor := range p.owner.Cursors() {
		subscriptions[name] = &subscription{p.owner, name, cursor}
	}
	return subscriptions
}

// subscribe starts a new subscription, at the beginning of the ledger for a time.
func (p *partition) subscribe(ctx context.Context, name string, from time.Time) (*subscription, error) {
	s := &subscription{owner: p.owner, name: name}
	info := p.owner.Ledgers()
	first, _ := info.At(from)
	if err := s.cursor.Reset(info, ledgerinfo.Position{LedgerID: first.ID, EntryID: -1}); err != nil {
		return nil, err
	}
	return s, s.owner.PutCursor(ctx, name, s.cursor)
}

// consume acknowledges the next entry, and stores the cursor. Nothing is ever written to
// this example's open ledger; a real broker would go up to its last confirmed entry.
func (s *subscription) consume(ctx context.Context) error {
	info := s.owner.Ledgers()
	open, _ := info.Last()
	done, _ := s.cursor.MarkDelete()
	if next, ok := info.Next(done); ok && next.LedgerID < open.ID {
		if err := s.cursor.Ack(info, next); err != nil {
			return err
		}
	}
	return s.owner.PutCursor(ctx, s.name, s.cursor)
}
