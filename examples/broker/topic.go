package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// A topic is one that this broker owns. Its calls run one at a time, for the sake of a short example.
type topic struct {
	name    store.Name
	owner   *store.Owner
	ledgers ledgerDir

	mu   sync.Mutex
	open *openLedger // nil once the topic is closed
}

type message struct {
	Position ledgerinfo.Position
	Body     string
}

// acquireTopic fences the last owner, finishes what that one has left undone, and opens a new ledger.
func acquireTopic(ctx context.Context, s *store.Store, ledgers ledgerDir, name store.Name) (*topic, error) {
	// A broker that dies between creating a ledger and listing it leaves a file behind. The files are
	// found before Acquire, so their creators are all fenced, and can list none of them any more.
	files, err := ledgers.list(name)
	if err != nil {
		return nil, err
	}
	owner, err := s.Acquire(ctx, name)
	if err != nil {
		return nil, err
	}
	unlisted := slices.DeleteFunc(files, func(file ledgerinfo.Ref) bool {
		_, listed := owner.Ledgers().Find(file.LedgerID)
		return listed
	})
	t := &topic{name: name, owner: owner, ledgers: ledgers}
	if err := errors.Join(ledgers.delete(ctx, name, unlisted), t.recover(ctx)); err != nil {
		return nil, errors.Join(err, owner.Release(ctx))
	}
	return t, nil
}

func (t *topic) recover(ctx context.Context) (err error) {
	var left stream.Usage
	if last, ok := t.owner.Ledgers().Last(); ok {
		if left, err = t.ledgers.recover(t.name, last.ID); err != nil {
			return err
		}
	}
	return t.roll(ctx, left)
}

// roll closes a ledger with its figures, and opens the next.
func (t *topic) roll(ctx context.Context, closed stream.Usage) error {
	next, err := t.ledgers.create(t.name)
	if err != nil {
		return err
	}
	if err := t.owner.Roll(ctx, closed, next.LedgerID); err != nil {
		next.file.Close()
		if errors.Is(err, store.ErrOutcomeUnknown) {
			return err // the list may have the ledger; the next owner will see
		}
		return errors.Join(err, t.ledgers.delete(ctx, t.name, []ledgerinfo.Ref{{LedgerID: next.LedgerID}}))
	}
	if t.open != nil {
		t.open.file.Close()
	}
	t.open = next
	return nil
}

// close gives the topic up. The caller must hold t.mu.
func (t *topic) close() {
	if t.open != nil {
		t.open.file.Close()
		t.open = nil
	}
	_ = t.owner.Release(context.Background()) // it fails only if its context ends
}

// publish returns a message's position once the message is safe.
func (t *topic) publish(ctx context.Context, body string) (ledgerinfo.Position, error) {
	var err error
	if settings, _ := t.owner.Settings(); settings.ShouldRoll(t.open.Size, t.open.firstWrite, time.Now()) {
		err = t.roll(ctx, t.open.Usage)
	}
	if err == nil {
		err = t.open.append(body)
	}
	if err != nil {
		t.close() // it is in doubt where the topic ends, which the next takeover finds out
		return ledgerinfo.Position{}, err
	}
	return t.open.last(), nil
}

// subscribe starts a subscription at the earliest message, unless it exists.
func (t *topic) subscribe(ctx context.Context, subscription string) error {
	cursor, exists := t.owner.Cursors()[subscription]
	if exists {
		return nil
	}
	if err := cursor.Reset(t.owner.Ledgers(), ledgerinfo.Position{LedgerID: -1, EntryID: -1}); err != nil {
		return err
	}
	return t.owner.PutCursor(ctx, subscription, cursor)
}

func (t *topic) cursor(subscription string) (ledgerinfo.Cursor, error) {
	cursor, exists := t.owner.Cursors()[subscription]
	if !exists {
		return cursor, fmt.Errorf("subscription %q: %w", subscription, store.ErrNotFound)
	}
	return cursor, nil
}

// receive returns the earliest messages that a subscription has not acknowledged, up to a limit.
func (t *topic) receive(subscription string, limit int) (messages []message, _ error) {
	cursor, err := t.cursor(subscription)
	if err != nil {
		return nil, err
	}
	entries := map[int64][]string{}
	for p := range cursor.Unacked(t.owner.Ledgers(), t.open.last()) {
		if len(messages) == limit {
			break
		}
		if entries[p.LedgerID] == nil {
			if entries[p.LedgerID], _, err = t.ledgers.read(t.name, p.LedgerID); err != nil {
				return nil, err
			}
		}
		if p.EntryID >= int64(len(entries[p.LedgerID])) {
			return nil, fmt.Errorf("the file of ledger %d lacks entry %d", p.LedgerID, p.EntryID)
		}
		messages = append(messages, message{p, entries[p.LedgerID][p.EntryID]})
	}
	return messages, nil
}

// acknowledge returns nil once the acknowledgements are stored.
func (t *topic) acknowledge(ctx context.Context, subscription string, positions []ledgerinfo.Position) error {
	cursor, err := t.cursor(subscription)
	if err != nil {
		return err
	}
	for _, p := range positions {
		if p.Compare(t.open.last()) > 0 { // the list does not count the open ledger, so Ack cannot tell
			return fmt.Errorf("%w: %v has not been written", ledgerinfo.ErrInvalidPosition, p)
		}
		if err := cursor.Ack(t.owner.Ledgers(), p); err != nil {
			return err
		}
	}
	return t.owner.PutCursor(ctx, subscription, cursor)
}

// trim deletes the ledgers that retention lets go and every subscription has consumed.
func (t *topic) trim(ctx context.Context) error {
	_, err := t.owner.Trim(ctx, store.TrimOptions{Open: t.open.Usage, Delete: t.ledgers.delete})
	return err
}
