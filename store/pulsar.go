package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// PulsarOptions matter only on Pulsar's store: a ZooKeeper in which a Pulsar cluster
// keeps nodes of its own. There a write fails with [ErrInUse] if a broker has the topic,
// and with [ErrBreaksPulsar] if it would harm the topic. See docs/pulsar.md.
type PulsarOptions struct {
	// BookKeeper has /ledgers, and ConfigStore has /admin. Nil means the store itself.
	// Both are only read, and [Store.Close] does not close them.
	BookKeeper, ConfigStore Backend

	// IgnoreBroker turns both refusals off.
	IgnoreBroker bool

	// Progress, if set, is told how far a call has come in reading all of BookKeeper's ledgers.
	// It must be quick, and safe for concurrent use.
	Progress func(read, total int)
}

// protectsPulsar reports whether writes must be checked for Pulsar's sake. It takes no request.
func (s *Store) protectsPulsar(ctx context.Context) (bool, error) {
	if s.ignoreBroker {
		return false, nil
	}
	return s.cluster.IsPulsars(ctx)
}

// A change describes a write of a ledger list or a cursor, for checkBesidePulsar.
type change struct {
	native  bool             // it stores the native format
	deletes bool             // it deletes the record
	ledgers *ledgerinfo.Info // the list to store; nil for a cursor or a deletion
}

func isNative(c *codec.Codec) bool { return c.Options().Format == codec.Native }

func hasNativeFormat(record []byte) bool {
	h, err := codec.Inspect(record)
	return err == nil && h.Format == codec.Native || errors.Is(err, ErrNewerFormat)
}

// checkBesidePulsar is the precondition of every write that no Owner makes. It returns
// the target to write, whose commit fails if a broker loads the topic meanwhile.
func (s *Store) checkBesidePulsar(ctx context.Context, t target, c change) (target, commit.Verdict) {
	if protects, err := s.protectsPulsar(ctx); !protects {
		return t, commit.Fail(err)
	}
	if c.native {
		return t, commit.Fail(cluster.ErrNative)
	}
	list, err := s.readUnloaded(ctx, t.name.Ledgers())
	switch {
	case err != nil:
		return t, commit.Fail(err)
	case t.kind == KindCursor && list.exists():
		t.Guards = append(t.Guards, backend.Op{Kind: backend.Check, Path: t.name.Ledgers().Path(), Stamp: list.stamp})
		return t, commit.Verdict{}
	case t.kind == KindCursor, !t.Creates() && !list.exists():
		return t, commit.Verdict{Outcome: commit.Refused, Err: ErrNotFound}
	case t.Creates() && list.exists():
		return t, commit.Verdict{Outcome: commit.Refused, Err: ErrExists}
	case list.stamp != t.Stamp:
		return t, commit.Verdict{Outcome: commit.Refused, Err: ErrConflict}
	case c.deletes:
		err = s.checkDeletable(ctx, t.name, list)
	case t.Creates():
		err = s.cluster.CheckCreation(ctx, t.name)
	}
	if err == nil && c.ledgers != nil {
		err = s.cluster.CheckEdit(ctx, t.name, list.info, *c.ledgers)
	}
	return t, commit.Fail(err)
}

// An unloadedList is a ledger list that no broker had at its stamp. It is zero if the
// list does not exist.
type unloadedList struct {
	stamp    backend.Stamp
	loadable bool // whether a broker could read it; if not, the fields below are zero
	info     ledgerinfo.Info
	last     cluster.Ledger
}

func (l unloadedList) exists() bool { return l.stamp != backend.Stamp{} }

// readUnloaded reads a list afresh, and fails with ErrInUse if a broker may have it.
func (s *Store) readUnloaded(ctx context.Context, name Name) (list unloadedList, _ error) {
	verdict := commit.Retry(ctx, func() commit.Verdict {
		list = unloadedList{}
		if err := s.driver.Sync(ctx); err != nil {
			return commit.Fail(err)
		}
		node, err := s.driver.Get(ctx, name.Path())
		if errors.Is(err, ErrNotFound) {
			return commit.Verdict{}
		}
		if err == nil {
			list, err = s.checkUnloaded(ctx, name, node)
		}
		if err != nil || !list.last.HoldsMessagesOf(name) {
			return commit.Fail(err)
		}
		// If a broker was in the middle of a rollover, the next attempt finds it.
		now, err := backend.StampAt(ctx, s.driver, name.Path())
		if err == nil && now != node.Stamp {
			return commit.Verdict{Outcome: commit.Stale, Err: ErrConflict}
		}
		return commit.Fail(err)
	})
	return list, verdict.Err
}

// checkUnloaded fails with ErrInUse if a broker may have the list. It accepts a list that Pulsar
// cannot read: no broker can load such a list, and it must stay repairable.
func (s *Store) checkUnloaded(ctx context.Context, name Name, node backend.Node) (unloadedList, error) {
	list := unloadedList{stamp: node.Stamp}
	info, err := ledgerinfo.Decode(node.Data, s.codec)
	switch {
	case hasNativeFormat(node.Data) || errors.Is(err, ErrCorrupt):
		return list, nil
	case err != nil:
		return list, fmt.Errorf("%w, or may be: its ledger list cannot be read: %s", ErrInUse, err.Error())
	}
	list.loadable, list.info = true, info
	list.last, err = s.cluster.CheckUnloaded(ctx, name, info)
	return list, err
}

// checkDeletable leaves the deletion of a topic to Pulsar, unless Pulsar cannot load it.
// One cursor that a broker cannot read is enough for that.
func (s *Store) checkDeletable(ctx context.Context, name Name, list unloadedList) error {
	if !list.loadable {
		return nil
	}
	refusal := s.cluster.CheckDeletion(ctx, name, list.last)
	if !errors.Is(refusal, ErrBreaksPulsar) {
		return refusal
	}
	cursors, err := s.cursorsOf(ctx, name)
	for _, cursor := range cursors {
		node, err := s.driver.Get(ctx, cursor.Path())
		if err == nil {
			_, err = ledgerinfo.DecodeCursor(node.Data, s.cursorCodec)
		}
		if hasNativeFormat(node.Data) || errors.Is(err, ErrCorrupt) {
			return nil
		}
	}
	return cmp.Or(err, refusal)
}

// checkAcquirable is checkBesidePulsar for Acquire, which has just read the list's node.
func (s *Store) checkAcquirable(ctx context.Context, name Name, node backend.Node) error {
	if protects, err := s.protectsPulsar(ctx); !protects {
		return err
	}
	// An Owner that could write nothing should not fence the last one.
	if isNative(s.codec) || isNative(s.cursorCodec) {
		return cluster.ErrNative
	}
	_, err := s.checkUnloaded(ctx, name, node)
	return err
}

// checkOwnersWrite is checkBesidePulsar for an Owner. It need not check for a broker: a
// broker that has loaded the topic has fenced the Owner.
func (s *Store) checkOwnersWrite(ctx context.Context, name Name, before ledgerinfo.Info, c change) error {
	if !c.native && c.ledgers == nil {
		return nil
	}
	if protects, err := s.protectsPulsar(ctx); !protects {
		return err
	}
	if c.native {
		return cluster.ErrNative
	}
	return s.cluster.CheckEdit(ctx, name, before, *c.ledgers)
}
