package zk

import (
	"cmp"
	"context"
	"errors"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

var errNoEvidence = errors.New("the connection was lost, the session expired with the write's receipt, " +
	"and the nodes have changed since")

var errNoReceipt = errors.New("the connection was lost, and a quota had left no room for the write's receipt")

// A settlement says whether a multi that got no reply was applied.
type settlement struct {
	applied bool
	stamps  []backend.Stamp // if it was
}

// settle finds out whether a multi that got no reply was applied, and makes sure that it cannot be applied later.
// Reading the nodes would not tell, because the request may still be on its way. So settle writes to the
// multi's receipt at the version that the multi expects, and only one of the two writes can succeed.
func (d *driver) settle(ctx context.Context, m *multi) (settlement, error) {
	result, err := retry(ctx, d, func(s *session) (settlement, error) {
		if !m.hasReceipt() {
			return settlement{}, s.settleWithoutReceipt(ctx, m)
		}
		zxid, err := s.abortOrRead(ctx, m)
		if errors.Is(err, errs.NotFound) {
			return settlement{}, s.proveUnapplied(ctx, m)
		}
		result := settlement{applied: zxid != 0}
		if err == nil && result.applied {
			result.stamps, err = s.stampsLeftBy(ctx, m, zxid)
		}
		if err == nil {
			s.discard(m.receipt)
		}
		return result, err
	})
	log := d.log.With("path", m.ops[0].Path, "writes", len(m.members))
	if err != nil {
		log.Warn("could not settle an interrupted write", "reason", err)
	} else {
		log.Info("settled an interrupted write", "applied", result.applied)
	}
	return result, err
}

// settleWithoutReceipt returns nil if m was provably never applied, and never will be.
func (s *session) settleWithoutReceipt(ctx context.Context, m *multi) error {
	if len(m.counters.checks) == 0 {
		return errNoReceipt
	}
	if err := s.abort(ctx, m); err != nil {
		return err
	}
	err := s.proveUnapplied(ctx, m)
	if errors.Is(err, errNoEvidence) {
		return errNoReceipt
	}
	return err
}

// stampsLeftBy is multi.stampsAt, but reads each node whose version has stepped over -1, since servers differ there.
func (s *session) stampsLeftBy(ctx context.Context, m *multi, zxid int64) ([]backend.Stamp, error) {
	stamps := m.stampsAt(zxid)
	for i, op := range m.ops {
		if op.Kind != backend.Set || stamps[i].Changes != conn.AnyVersion {
			continue
		}
		// If the node has changed since, any outdated stamp will do.
		stat, err := s.stat(ctx, op.Path)
		if errors.Is(err, conn.ErrLost) {
			return nil, err
		}
		if err == nil && stat.Mzxid == zxid {
			stamps[i] = stampOf(stat)
		}
	}
	return stamps, nil
}

// keepAborting is for a multi that could not be settled. It retries the abort until the multi
// can no longer be applied, or the client is closed.
//
// Until keepAborting returns, the batch keeps its locks and so holds back later writes to its nodes.
// Such a write could otherwise delete and re-create a node, at the very version that the delayed multi expects.
func (d *driver) keepAborting(ctx context.Context, m *multi) {
	for failures := 0; ; failures++ {
		_, err := retry(ctx, d, func(s *session) (struct{}, error) {
			return struct{}{}, s.abort(ctx, m)
		})
		if err == nil || errors.Is(err, errs.Conflict) || errors.Is(err, errs.NotFound) {
			return
		}
		if open := d.client.Backoff(failures); !open {
			return
		}
	}
}

// abortOrRead tries to abort m. If its receipt has been marked already, it reads which mark was first. It returns
// the zxid at which m was applied, or 0. It is safe to repeat, since an earlier abort reads as "aborted".
func (s *session) abortOrRead(ctx context.Context, m *multi) (zxid int64, _ error) {
	if err := s.abort(ctx, m); !errors.Is(err, errs.Conflict) {
		return 0, err
	}
	n, err := conn.Call(ctx, s.Session, s.getRequest(m.receipt.path))
	switch mark := string(n.data); {
	case err != nil:
		return 0, err
	case n.stat.Version != m.receipt.version+1 || mark != committed && mark != aborted:
		return 0, errors.New("another client has changed the write's receipt")
	case mark == aborted:
		return 0, nil
	}
	return n.stat.Mzxid, nil
}

// abort keeps m from being applied later. It marks the receipt as aborted, and fails with errs.Conflict if that
// has been marked already. For a multi without a receipt, it moves a counter that the multi checks.
func (s *session) abort(ctx context.Context, m *multi) error {
	mark := m.receipt.mark(s, aborted)
	if !m.hasReceipt() {
		mark = s.moveCounter(cmp.Or(m.purposes[0].counter, rootCounter))
	}
	return s.Do(ctx, func() error {
		_, err := s.Conn.Set(mark.Path, mark.Data, mark.Version)
		return err
	})
}

// proveUnapplied returns nil if m was provably never applied. It is for a multi whose receipt is
// gone, and which therefore can no longer be applied.
//
// A multi is atomic, so one unchanged node among those that m would have changed is proof.
// Nothing can prove that m was applied, since another client may have written the same bytes.
func (s *session) proveUnapplied(ctx context.Context, m *multi) error {
	for _, op := range m.ops {
		if op.Kind == backend.Check {
			continue // a guard's node is unchanged whether or not m was applied
		}
		untouched, err := s.untouchedSince(ctx, op.Path, m.before)
		if untouched || err != nil && !errors.Is(err, errs.Permission) {
			return err
		}
	}
	return errNoEvidence
}

// untouchedSince reports whether path provably has not been created, set or
// deleted by any transaction after zxid.
func (s *session) untouchedSince(ctx context.Context, path string, zxid int64) (bool, error) {
	stat, err := s.stat(ctx, path)
	if err == nil {
		return stat.Mzxid <= zxid, nil
	}
	// Had the node been created or deleted, its nearest ancestor would have gained or lost a child.
	for errors.Is(err, errs.NotFound) && path != "/" {
		path = backend.Parent(path)
		stat, err = s.stat(ctx, path)
	}
	return err == nil && stat.Pzxid <= zxid, err
}
