package conn

import (
	"context"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// watches holds a session's server-side watches, one for each path however many listeners it has.
// Neither the library nor the server can remove a watch. So one that has lost its listeners
// stays until it fires or the session ends; see Session.hasTooManyUnusedWatches.
type watches struct {
	listeners backend.Listeners

	mu     sync.Mutex
	byPath map[string]*watch
}

type watch struct {
	answered chan struct{} // closed once err is set
	err      error
}

// Watch calls notify once, when the node is created, set or deleted, or the session ends.
// It returns only when the server has the watch, so that a read made afterwards misses no change.
func (s *Session) Watch(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	return s.listen(ctx, &s.watches, path, notify, func() error {
		_, _, _, err := s.Conn.ExistsW(s.Chroot.Join(path))
		return err
	})
}

// WatchChildren is Watch for the list of a node's children. It fails with errs.NotFound
// if the node is missing, because the server then keeps no such watch.
func (s *Session) WatchChildren(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	return s.listen(ctx, &s.childWatches, path, notify, func() error {
		_, _, _, err := s.Conn.ChildrenW(s.Chroot.Join(path))
		return err
	})
}

// listen adds notify as a listener of path. Unless ws has a watch for path already, it calls set
// to ask the server for one.
func (s *Session) listen(
	ctx context.Context, ws *watches, path string, notify func(changed bool), set func() error,
) (stop func(), err error) {
	// The listener is added before the watch is looked up, whereas fire removes the watch before it
	// notifies. So a watch that setWatch finds will still notify this listener.
	stop = ws.listeners.Add(path, notify)
	if err := s.setWatch(ctx, ws, path, set); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func (s *Session) setWatch(ctx context.Context, ws *watches, path string, set func() error) error {
	if w := ws.find(path); w != nil {
		select {
		case <-w.answered:
		case <-ctx.Done():
			return backend.Unavailable(ctx.Err())
		}
		if w.err == nil && s.alive() {
			return nil
		}
	}
	_, err := CallGated(ctx, s, SmallReply, func() (struct{}, error) {
		w := ws.add(path) // before the request, or the event could come before the entry exists
		defer close(w.answered)
		w.err = set()
		return struct{}{}, w.err
	})
	return err
}

func (ws *watches) find(path string) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.byPath[path]
}

func (ws *watches) add(path string) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byPath == nil {
		ws.byPath = make(map[string]*watch)
	}
	w := &watch{answered: make(chan struct{})}
	ws.byPath[path] = w
	return w
}

func (ws *watches) fire(path string) {
	ws.mu.Lock()
	delete(ws.byPath, path)
	ws.mu.Unlock()
	ws.listeners.Fire(path)
}

func (ws *watches) len() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.byPath)
}

// maxUnusedWatches is how many watches without a listener a session may always keep.
const maxUnusedWatches = 256

// hasTooManyUnusedWatches reports whether s should be replaced to drop watches that have no listener.
// They must outnumber the watches that the next session has to set again, which keeps the
// amortized cost of a renewal constant for each watch.
func (s *Session) hasTooManyUnusedWatches() bool {
	used := s.usedWatches()
	unused := s.watches.len() + s.childWatches.len() - used
	handlersUsed, handlersUnused := s.Handler.Watches()
	return unused+handlersUnused > max(maxUnusedWatches, used+handlersUsed)
}

func (s *Session) usedWatches() int {
	return s.watches.listeners.Paths() + s.childWatches.listeners.Paths()
}
