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

// incarnations caches the creation zxid of nodes that a session knows not to have been deleted.
// A write to such a node needs no read for its version check, which saves a round trip.
//
// Each node has a watch that fires when it is deleted. The server sends the event ahead of its reply to any
// later request. So the cache was correct when the latest answered request was sent; see session.upToDate.
//
// The watch is on the node's children if it has few, since that one does not fire when the node is set. But
// its reply lists them all, and it fires for each new one. So any other node has a watch on its data.
type incarnations struct {
	mu     sync.Mutex
	byPath map[string]*incarnation

	// abandoned has the nodes that nobody needs any more. The library cannot remove their watches,
	// so the session is renewed once there are many.
	abandoned map[string]bool
}

// An incarnation is an entry of the cache. It is added before its watch is requested, so that
// an event that is handled before the reply still finds the entry and removes it.
type incarnation struct {
	created int64 // zero until the reply
	onData  bool  // which kind of watch it has
}

// maxKnown bounds the nodes in a driver's history, and in a session's incarnations.
const maxKnown = 1 << 18

// maxEventAge is how recent the latest answered request must be for the incarnations to be trusted.
// After a pause of the process, the events of deletions may be waiting unread.
const maxEventAge = 250 * time.Millisecond

// upToDate reports whether the session has received every event that is older than maxEventAge.
func (s *session) upToDate() bool { return youngerThan(s.AnsweredUpTo(), maxEventAge) }

// youngerThan reports whether less than age has passed since t. The monotonic clock
// stands still while a machine is suspended, and the wall clock can be set back, so
// both must agree.
func youngerThan(t time.Time, age time.Duration) bool {
	wall := t.Round(0)
	return time.Since(t) < age && time.Since(wall) < age
}

// isCurrent reports whether op's stamp is known to be of its node's current incarnation.
// The server's check of the version is then enough.
func (in *incarnations) isCurrent(op backend.Op) bool {
	if op.Stamp.Created == 0 || op.Kind == backend.Check && op.Stamp.Changes == conn.AnyVersion {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	known := in.byPath[op.Path]
	return known != nil && known.created == op.Stamp.Created
}

// readStamp reads a node's stamp. If remember is set, it also adds the node to the incarnations.
func (s *session) readStamp(ctx context.Context, path string, remember bool) (backend.Stamp, error) {
	if remember {
		if entry := s.incarnations.add(path, !s.history.hasFewChildren(path)); entry != nil {
			stamp, err := s.watchIncarnation(ctx, path, entry)
			if !errors.Is(err, errs.Permission) { // older servers show anyone a Stat, but not the children
				return stamp, err
			}
		}
	}
	stat, err := s.stat(ctx, path)
	if err != nil {
		return backend.Stamp{}, err
	}
	return stampOf(stat), nil
}

func (s *session) watchIncarnation(ctx context.Context, path string, entry *incarnation) (backend.Stamp, error) {
	request := s.watchedStatRequest(path)
	if !entry.onData {
		request = func() (*zk.Stat, error) {
			_, stat, _, err := s.Conn.ChildrenW(s.Chroot.Join(path))
			return stat, s.noteRead(path, stat, err)
		}
	}
	stat, err := conn.Call(ctx, s.Session, request)
	if err != nil {
		if entry.onData && errors.Is(err, errs.NotFound) { // the server then watches for its creation
			s.incarnations.abandon([]string{path})
		} else {
			s.incarnations.forget(path)
		}
		return backend.Stamp{}, err
	}
	stamp := stampOf(stat)
	s.incarnations.mu.Lock()
	defer s.incarnations.mu.Unlock()
	entry.created = stamp.Created
	return stamp, nil
}

// add returns a new entry for path, or nil if path has one already.
func (in *incarnations) add(path string, onData bool) *incarnation {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.byPath[path] != nil {
		return nil
	}
	if in.byPath == nil {
		in.byPath, in.abandoned = make(map[string]*incarnation), make(map[string]bool)
	}
	for other := range in.byPath { // map order evicts at random
		if len(in.byPath) < maxKnown {
			break
		}
		delete(in.byPath, other)
		in.abandoned[other] = true
	}
	delete(in.abandoned, path)
	entry := &incarnation{onData: onData}
	in.byPath[path] = entry
	return entry
}

// noteChange is for a node whose watch on its data has fired, which may be another watch than the cache's.
func (in *incarnations) noteChange(path string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if known := in.byPath[path]; known != nil && known.onData {
		delete(in.byPath, path)
	}
}

// forget is for a node that has no watch any more.
func (in *incarnations) forget(path string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.byPath, path)
	delete(in.abandoned, path)
}

// abandon is for nodes whose watches stay.
func (in *incarnations) abandon(paths []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, path := range paths {
		if in.byPath[path] != nil {
			delete(in.byPath, path)
			in.abandoned[path] = true
		}
	}
}

func (in *incarnations) count() (used, unused int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.byPath), len(in.abandoned)
}

func (d *driver) Forget(paths []string) {
	if s := d.client.Current(); s != nil {
		s.Handler.(*session).incarnations.abandon(paths)
	}
}
