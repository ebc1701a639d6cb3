package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/stream"
)

// State is a record at one moment, or its absence.
type State[T any] struct {
	Exists  bool
	Value   T
	Version Version
}

// Watch yields a record's current state, and then each later one: its creation,
// changes and deletion. It goes on through lost connections and expired
// sessions. It reads only when the loop is ready for more, so a slow consumer
// holds nobody up and may skip states, but never the last one.
//
// A state that cannot be decoded is yielded as an error, and the watch goes on if
// the loop does. What ends it is yielded last: the end of ctx, or a failure that
// waiting cannot mend, such as [ErrClosed] or [ErrPermission].
func (t Table[T]) Watch(ctx context.Context, name Name) iter.Seq2[State[T], error] {
	ctx = t.s.during(ctx, "Table.Watch")
	return func(yield func(State[T], error) bool) {
		w := watcher[T]{table: t, name: name, decode: t.rules.decoder(), yield: yield}
		if err := w.run(ctx); err != nil {
			yield(State[T]{}, named("watch", t.rules.kind(), name, err))
		}
	}
}

type watcher[T any] struct {
	table  Table[T]
	name   Name
	decode decoder[T]
	yield  func(State[T], error) bool

	started bool    // whether a state has been yielded
	last    Version // of that state
	stopped bool    // whether the consumer has left the loop
}

// run returns what ended the watch, or nil if the consumer did.
func (w *watcher[T]) run(ctx context.Context) error {
	path, err := w.name.pathAs(w.table.rules.kind())
	for timeouts := 0; err == nil && !w.stopped; {
		err = w.step(ctx, path)
		if timedOut(ctx, err) {
			err = commit.BackOff(ctx, timeouts)
			timeouts++
		} else {
			timeouts = 0
		}
	}
	return err
}

// step yields the state if it is new, and waits until it may have changed.
func (w *watcher[T]) step(ctx context.Context, path string) error {
	// Listening before reading leaves no moment in which to miss a change.
	changed := make(chan struct{})
	stop, err := w.table.s.driver.Watch(ctx, path, func(bool) { close(changed) })
	if err != nil {
		return err
	}
	defer stop()
	state, damage, err := w.table.state(ctx, w.name, w.decode)
	if err != nil {
		return err
	}
	if !w.started || state.Version != w.last {
		w.started = true
		w.last = state.Version
		if !w.yield(state, damage) {
			w.stopped = true
			return nil
		}
	}
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// state reads a record for a watch. It returns damage apart from a failure to read,
// since a watch reports damage and goes on.
func (t Table[T]) state(ctx context.Context, name Name, decode decoder[T]) (state State[T], damage, failure error) {
	rec, err := t.get(ctx, name, decode)
	state = State[T]{Exists: rec.version != Version{}, Version: rec.version}
	switch {
	case err == nil:
		state.Value = rec.value
	case errors.Is(err, ErrNotFound):
	case !state.Exists || errors.Is(err, ErrUnavailable):
		failure = err
	default:
		damage = err
	}
	return state, damage, failure
}

// timedOut reports whether only one request gave up, and not its caller.
func timedOut(ctx context.Context, err error) bool {
	return errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
}

// StreamState is the state of one of the streams that [Store.WatchStreams] follows.
type StreamState struct {
	Name Name
	State[stream.Stream]
}

// WatchStreams is [Table.Watch] for all streams under a prefix, which is as in
// [Table.List]. It yields each stream that is there, and then each that is created,
// changed or deleted. It may skip states of a stream, but never the last one.
//
// A stream that cannot be decoded is yielded as an error beside its name, and the
// watch goes on if the loop does. What ends the watch is yielded last, with no name.
func (s *Store) WatchStreams(ctx context.Context, prefix string) iter.Seq2[StreamState, error] {
	ctx = s.during(ctx, "Store.WatchStreams")
	return func(yield func(StreamState, error) bool) {
		w := &streamsWatcher{s: s, yield: yield, nodes: map[string]*watchedNode{}, dirty: newDirtySet()}
		if err := w.run(ctx, prefix); err != nil {
			yield(StreamState{}, fmt.Errorf("watch streams: %w", err))
		}
	}
}

// A streamsWatcher has a watch on each stream, and on the children of each folder above
// them. A watch that fires only makes its node dirty, so none needs a goroutine.
type streamsWatcher struct {
	s       *Store
	prefix  prefix
	yield   func(StreamState, error) bool
	stopped bool // whether the consumer has left the loop

	nodes map[string]*watchedNode // by path
	dirty *dirtySet
}

// A watchedNode is a stream or a folder.
type watchedNode struct {
	stop func() // ends its watch

	// A node is forgotten only when it is missing, and missing from its folder's latest
	// listing too. Whenever it comes back, the folder's watch is then sure to fire.
	listed bool

	children []string // of a folder, in order
	version  Version  // of a stream, as last yielded
}

// A nodeReading is what was found of a node once its watch was set.
type nodeReading struct {
	stop     func()
	failure  error // why the node could not be read at all
	children []string
	state    State[stream.Stream]
	damage   error
}

// run returns what ended the watch, or nil if the consumer did.
func (w *streamsWatcher) run(ctx context.Context, prefix string) (err error) {
	if w.prefix, err = parsePrefix(prefix); err != nil {
		return err
	}
	defer func() {
		for _, n := range w.nodes {
			n.stop()
		}
	}()
	w.follow(w.prefix.start(streamsRoot))

	for timeouts := 0; err == nil && !w.stopped; {
		err = w.step(ctx)
		if timedOut(ctx, err) {
			err = commit.BackOff(ctx, timeouts)
			timeouts++
		} else {
			timeouts = 0
		}
	}
	return err
}

// step waits until some nodes are dirty, and catches up with a group of them.
func (w *streamsWatcher) step(ctx context.Context) (failure error) {
	paths, err := w.dirty.take(ctx, jobWidth)
	if err != nil {
		return err
	}
	readings := make([]*nodeReading, len(paths))
	_ = parallel.Do(len(paths), inFlight, func(i int) error {
		readings[i] = w.read(ctx, paths[i])
		return readings[i].failure
	})

	// Every new watch is kept before the consumer runs, so that none outlives a panic.
	for i, r := range readings {
		if r != nil && r.stop != nil {
			w.nodes[paths[i]].stop = r.stop
		}
	}
	for i, r := range readings {
		switch {
		case r == nil: // another node's read failed before this one began
			w.dirty.add(paths[i])
		case r.failure != nil:
			w.dirty.add(paths[i])
			failure = r.failure
		case !w.stopped:
			w.apply(paths[i], r)
		}
	}
	if w.stopped {
		return nil
	}
	return failure
}

// read listens before it reads, which leaves no moment in which to miss a change.
func (w *streamsWatcher) read(ctx context.Context, path string) *nodeReading {
	w.nodes[path].stop()
	notify := func(bool) { w.dirty.add(path) }
	r := new(nodeReading)
	name, isStream := streamAt(path)
	if isStream {
		r.stop, r.failure = w.s.driver.Watch(ctx, path, notify)
	} else {
		r.stop, r.failure = w.s.driver.WatchChildren(ctx, path, notify)
	}
	switch {
	case r.failure != nil:
	case isStream:
		table := w.s.Streams()
		r.state, r.damage, r.failure = table.state(ctx, name, table.rules.decoder())
	default:
		r.children, r.failure = backend.SortedChildren(ctx, w.s.driver, path)
	}
	if r.failure != nil {
		r.failure = fmt.Errorf("%s: %w", path, r.failure)
	}
	return r
}

func (w *streamsWatcher) apply(path string, r *nodeReading) {
	n := w.nodes[path]
	if name, isStream := streamAt(path); !isStream {
		w.relist(path, n.children, r.children)
		n.children = r.children
	} else if r.state.Version != n.version {
		n.version = r.state.Version
		w.stopped = !w.yield(StreamState{name, r.state}, r.damage)
	}
	if !n.listed && !r.state.Exists && len(r.children) == 0 {
		n.stop()
		w.dirty.remove(path)
		delete(w.nodes, path)
	}
}

// relist acts on the difference between two listings of a folder.
func (w *streamsWatcher) relist(folder string, before, now []string) {
	for _, child := range now {
		if _, found := slices.BinarySearch(before, child); !found {
			w.follow(folder + "/" + child)
		}
	}
	for _, child := range before {
		path := folder + "/" + child
		if _, found := slices.BinarySearch(now, child); !found && w.nodes[path] != nil {
			w.nodes[path].listed = false
			w.dirty.add(path)
		}
	}
}

func (w *streamsWatcher) follow(path string) {
	if name, isStream := streamAt(path); isStream && (!name.suitsStream() || !w.prefix.matches(name)) {
		return
	}
	if w.nodes[path] == nil {
		w.nodes[path] = &watchedNode{stop: func() {}}
		w.dirty.add(path)
	}
	w.nodes[path].listed = true
}

// A dirtySet holds the paths that must be read again, oldest first. Watches add to it
// from any goroutine.
type dirtySet struct {
	mu     sync.Mutex
	queue  []string // may also hold paths that have been removed
	member map[string]bool
	added  chan struct{}
}

func newDirtySet() *dirtySet {
	return &dirtySet{member: map[string]bool{}, added: make(chan struct{}, 1)}
}

func (d *dirtySet) add(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.member[path] {
		d.member[path] = true
		d.queue = append(d.queue, path)
	}
	select {
	case d.added <- struct{}{}:
	default:
	}
}

func (d *dirtySet) remove(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.member, path)
}

// take waits for a path, and returns up to limit of them.
func (d *dirtySet) take(ctx context.Context, limit int) ([]string, error) {
	for ctx.Err() == nil {
		if paths := d.takeNow(limit); len(paths) > 0 {
			return paths, nil
		}
		select {
		case <-d.added:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (d *dirtySet) takeNow(limit int) (paths []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.queue) > 0 && len(paths) < limit {
		path := d.queue[0]
		d.queue = d.queue[1:]
		if d.member[path] {
			delete(d.member, path)
			paths = append(paths, path)
		}
	}
	return paths
}
