package zk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

const (
	receiptDir     = "/ledgermeta/receipts"
	receiptNameLen = 26 // 130 random bits

	// The marks have one length, since a full quota of bytes refuses any change of a node's size.
	undecided = "undecided"
	committed = "committed"
	aborted   = "aborted  "
)

// A receipt is a node that records whether a batch was applied. The batch sets it to "committed"
// at a known version. If the reply is lost, the driver sets it to "aborted" at
// the same version. Only one of the two writes can ever succeed.
//
// Receipts are ephemeral, so a killed client leaves none. A receipt is reused for batch
// after batch, but not after a lost reply. The zero value is no receipt.
type receipt struct {
	path    string
	version int32
}

// mark returns the request that sets r to outcome, unless r has been marked at its version already.
func (r receipt) mark(s *session, outcome string) *zk.SetDataRequest {
	return &zk.SetDataRequest{Path: s.Chroot.Join(r.path), Data: []byte(outcome), Version: r.version}
}

// used returns r at the version that it has after a batch has marked it, or no receipt if it cannot be reused.
func (r receipt) used() receipt {
	// The last version would wrap around, and come to mean any version.
	if r == (receipt{}) || r.version == math.MaxInt32 {
		return receipt{}
	}
	return receipt{r.path, r.version + 1}
}

// A receiptPool holds a session's idle receipts. A new receipt is made only when all are
// in use, so there are never more receipts than there can be batches in flight.
type receiptPool struct {
	mu   sync.Mutex
	idle []receipt
}

// take returns the zero receipt if none is idle.
func (p *receiptPool) take() receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return receipt{}
	}
	r := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return r
}

func (p *receiptPool) put(r receipt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r != (receipt{}) {
		p.idle = append(p.idle, r)
	}
}

// acquireReceipt returns an idle receipt of s, or creates one.
func (d *driver) acquireReceipt(ctx context.Context, s *session) (receipt, error) {
	if r := s.receipts.take(); r != (receipt{}) {
		return r, nil
	}
	r := receipt{path: receiptDir + "/" + rand.Text()[:receiptNameLen]}
	if err := d.createReceipt(ctx, s, r); err != nil {
		return receipt{}, fmt.Errorf("create a write receipt in %s: %w", s.Chroot.Join(receiptDir), err)
	}
	return r, nil
}

func (d *driver) createReceipt(ctx context.Context, s *session, r receipt) error {
	for range maxVanished {
		acl, err := d.acls.forChildOf(ctx, s, receiptDir)
		if err != nil {
			return err
		}
		err = s.Do(ctx, func() error {
			_, err := s.Conn.Create(s.Chroot.Join(r.path), []byte(undecided), zk.FlagEphemeral, acl)
			return err
		})
		if !errors.Is(err, errs.NotFound) {
			return err
		}
		if err := d.dirs.ensure(ctx, s, receiptDir); err != nil {
			return err
		}
	}
	return errKeepsVanishing
}

// discard deletes a receipt in the background. If that fails, the receipt goes when its session ends.
func (s *session) discard(r receipt) {
	_ = s.Go(context.Background(), func() { _ = s.Conn.Delete(s.Chroot.Join(r.path), conn.AnyVersion) })
}

// removeReceipts is the cleanup of Close. If this driver made the directory of receipts, it deletes
// its receipts so that it can remove the directory too. Otherwise the receipts go with the session.
func (d *driver) removeReceipts(ctx context.Context, s *session) {
	if _, ours := d.dirs.czxidOf(receiptDir); !ours {
		return
	}
	var idle []receipt
	for r := s.receipts.take(); r != (receipt{}); r = s.receipts.take() {
		idle = append(idle, r)
	}
	_ = parallel.Do(len(idle), len(idle), func(i int) error { return s.delete(ctx, idle[i].path, conn.AnyVersion) })
	d.dirs.prune(ctx, s, receiptDir)
}
