package zk

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// A session is a conn.Session together with the driver's state that ends with it.
// It is that session's conn.Handler.
type session struct {
	*conn.Session
	history      *history // shared by all sessions of a driver
	incarnations incarnations
	counters     counterCache
	receipts     receiptPool
	pulsar       pulsarCache

	mu          sync.Mutex
	largestLost int // the size of the largest multi that got no reply
}

// OnEvent drops what the session has cached about a node whose watch has fired.
func (s *session) OnEvent(kind zk.EventType, path string) {
	switch kind {
	case zk.EventNodeCreated, zk.EventNodeDataChanged:
		s.pulsar.noteEvent(path)
		s.counters.noteEvent(path)
		s.incarnations.noteChange(path)
	case zk.EventNodeChildrenChanged:
		s.incarnations.forget(path)
	case zk.EventNodeDeleted:
		s.pulsar.noteEvent(path)
		s.counters.noteEvent(path)
		s.incarnations.forget(path)
	}
}

// noteLoss records the size of a multi that got no reply.
func (s *session) noteLoss(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.largestLost = max(s.largestLost, size)
}

// lostLargerThan reports whether a multi above this size has also had no reply.
func (s *session) lostLargerThan(size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.largestLost > size
}

// spareHeap sends empty transactions in the background, to go with a request of the given size.
//
// A server keeps its last 500 transactions in its heap, three copies of each, and no setting makes them fewer.
// So 500 requests of a megabyte take 1.5 GB. The empty ones bring the mean down to that of a modest request.
func (s *session) spareHeap(size int) {
	for range (size - 1) / backend.ModestRequest {
		_ = s.Go(context.Background(), func() { _ = s.EmptyTransaction() })
	}
}

// Watches returns how many nodes the session watches for deletion.
func (s *session) Watches() (used, unused int) { return s.incarnations.count() }

// session waits for a live session.
func (d *driver) session(ctx context.Context) (*session, error) {
	s, err := d.client.Session(ctx)
	if err != nil {
		return nil, err
	}
	return s.Handler.(*session), nil
}

// retry runs step, and runs it again on the next session whenever the connection is lost.
// The step must be safe to repeat.
func retry[T any](ctx context.Context, d *driver, step func(*session) (T, error)) (T, error) {
	for {
		s, err := d.session(ctx)
		if err != nil {
			var zero T
			return zero, err
		}
		if value, err := step(s); !errors.Is(err, conn.ErrLost) {
			return value, err
		}
		d.counters.retries.Add(1)
	}
}

// A node is the reply to a getRequest.
type node struct {
	data []byte
	stat *zk.Stat
}

func (s *session) getRequest(path string) func() (node, error) {
	return func() (node, error) {
		data, stat, err := s.Conn.Get(s.Chroot.Join(path))
		return node{data, stat}, s.noteRead(path, stat, err)
	}
}

func (s *session) statRequest(path string) func() (*zk.Stat, error) {
	return func() (*zk.Stat, error) {
		exists, stat, err := s.Conn.Exists(s.Chroot.Join(path))
		return stat, s.noteExists(path, exists, stat, err)
	}
}

// watchedStatRequest is statRequest, and also has the server tell when the node is created, set or deleted.
func (s *session) watchedStatRequest(path string) func() (*zk.Stat, error) {
	return func() (*zk.Stat, error) {
		exists, stat, _, err := s.Conn.ExistsW(s.Chroot.Join(path))
		return stat, s.noteExists(path, exists, stat, err)
	}
}

// stat reads a node's Stat for the driver's own use, and so bypasses the read gate.
func (s *session) stat(ctx context.Context, path string) (*zk.Stat, error) {
	return conn.Call(ctx, s.Session, s.statRequest(path))
}

// gatedStat is stat for a user's read, which waits at the read gate.
func (s *session) gatedStat(ctx context.Context, path string) (*zk.Stat, error) {
	return conn.CallGated(ctx, s.Session, conn.SmallReply, s.statRequest(path))
}

// noteExists is noteRead for the reply to an Exists request, which gives no error for a missing node.
func (s *session) noteExists(path string, exists bool, stat *zk.Stat, err error) error {
	if err == nil && !exists {
		err = zk.ErrNoNode
	}
	return s.noteRead(path, stat, err)
}

// noteRead adds the reply of a read to the driver's history, and returns err unchanged.
func (s *session) noteRead(path string, stat *zk.Stat, err error) error {
	switch {
	case err == nil:
		s.history.note(path, state{
			stamp: stampOf(stat), zxid: stat.Mzxid, session: s.Number,
			size: stat.DataLength, children: stat.NumChildren,
		})
	case errors.Is(err, zk.ErrNoNode):
		s.history.noteMissing()
	}
	return err
}

// watchChildren watches the list of a node's children, or the node's creation while it is missing.
func (s *session) watchChildren(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	for {
		stop, err := s.WatchChildren(ctx, path, notify)
		if !errors.Is(err, errs.NotFound) {
			return stop, err
		}
		if stop, err = s.Watch(ctx, path, notify); err != nil {
			return nil, err
		}
		_, err = s.gatedStat(ctx, path)
		if errors.Is(err, errs.NotFound) {
			return stop, nil
		}
		stop() // the node was created before the watch for its creation was set
		if err != nil {
			return nil, err
		}
	}
}

func (s *session) delete(ctx context.Context, path string, version int32) error {
	return s.Do(ctx, func() error { return s.Conn.Delete(s.Chroot.Join(path), version) })
}

func stampOf(stat *zk.Stat) backend.Stamp {
	// The nodes that a server starts with were made by no transaction.
	return backend.Stamp{Created: max(stat.Czxid, 1), Changes: stat.Version}
}

func statOf(stat *zk.Stat) backend.Stat {
	return backend.Stat{
		Stamp:    stampOf(stat),
		Size:     int(stat.DataLength),
		Children: int(stat.NumChildren),
		Modified: time.UnixMilli(stat.Mtime),
		Born:     time.UnixMilli(stat.Ctime),
	}
}
