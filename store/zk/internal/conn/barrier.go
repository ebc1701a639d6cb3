package conn

import (
	"context"
	"errors"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// AnyVersion is the version that makes an operation of ZooKeeper unconditional.
const AnyVersion = -1

// barriers lets concurrent callers of Barrier share one request, since each such request
// is a transaction that the servers must log. Only one is in flight at a time.
type barriers struct {
	mu     sync.Mutex
	latest *barrier
}

type barrier struct {
	passed chan struct{} // closed once err is set
	err    error
}

// Barrier returns once the session's server has applied everything that the ensemble had
// committed before the call.
func (s *Session) Barrier(ctx context.Context) error {
	_, err := retryThrottled(ctx, s, func() (struct{}, error) { return struct{}{}, s.joinBarrier(ctx) })
	return err
}

func (s *Session) joinBarrier(ctx context.Context) error {
	// A barrier that has been sent already may have missed a write that the caller knows of.
	s.barriers.mu.Lock()
	tooEarly := s.barriers.latest
	s.barriers.mu.Unlock()
	if tooEarly != nil {
		if err := tooEarly.wait(ctx); err != nil {
			return err
		}
	}
	b, err := s.barrierAfter(ctx, tooEarly)
	if err != nil {
		return err
	}
	if err := b.wait(ctx); err != nil {
		return err
	}
	return b.err
}

// barrierAfter returns a barrier that was sent after earlier. It sends one if no other caller has.
func (s *Session) barrierAfter(ctx context.Context, earlier *barrier) (*barrier, error) {
	s.barriers.mu.Lock()
	defer s.barriers.mu.Unlock()
	if s.barriers.latest != earlier {
		return s.barriers.latest, nil
	}
	b := &barrier{passed: make(chan struct{})}
	err := s.Go(ctx, func() {
		defer close(b.passed)
		// ZooKeeper's own sync is not enough, since a leader that has lost its quorum
		// still answers a sync. A Multi needs a quorum, even to fail.
		err := s.EmptyTransaction()
		if !errors.Is(err, zk.ErrNoAuth) && !errors.Is(err, zk.ErrNoNode) {
			b.err = s.translate(err)
		}
	})
	if err != nil {
		return nil, err
	}
	s.barriers.latest = b
	return b, nil
}

// EmptyTransaction sends a Multi that changes nothing, but that the servers log like any other.
// It must run inside one of the session's calls.
func (s *Session) EmptyTransaction() error {
	_, err := s.Conn.Multi(&zk.CheckVersionRequest{Path: s.Chroot.Join("/"), Version: AnyVersion})
	return err
}

func (b *barrier) wait(ctx context.Context) error {
	select {
	case <-b.passed:
		return nil
	case <-ctx.Done():
		return backend.Unavailable(ctx.Err())
	}
}
