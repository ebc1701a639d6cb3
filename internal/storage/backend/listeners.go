package backend

import (
	"maps"
	"sync"
)

// Listeners holds the notify functions of Driver.Watch, by path. The zero value is
// ready for use, and safe for concurrent use.
type Listeners struct {
	mu     sync.Mutex
	byPath map[string]map[*listener]struct{}
	peak   int // of len(byPath)
}

type listener struct{ notify func(changed bool) }

// Add arranges for notify to be called once, when path fires, unless stop is called first.
func (ls *Listeners) Add(path string, notify func(changed bool)) (stop func()) {
	l := &listener{notify}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byPath == nil {
		ls.byPath = make(map[string]map[*listener]struct{})
	}
	if ls.byPath[path] == nil {
		ls.byPath[path] = make(map[*listener]struct{})
	}
	ls.byPath[path][l] = struct{}{}
	ls.peak = max(ls.peak, len(ls.byPath))
	return func() { ls.remove(path, l) }
}

func (ls *Listeners) remove(path string, l *listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.byPath[path], l)
	if len(ls.byPath[path]) == 0 {
		ls.forget(path)
	}
}

// Fire notifies and removes the listeners of a path.
func (ls *Listeners) Fire(path string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for l := range ls.byPath[path] {
		l.notify(true)
	}
	ls.forget(path)
}

// FireAll is Fire for every path, whose nodes need not have changed.
func (ls *Listeners) FireAll() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, listeners := range ls.byPath {
		for l := range listeners {
			l.notify(false)
		}
	}
	ls.byPath, ls.peak = nil, 0
}

// Paths returns how many paths have a listener.
func (ls *Listeners) Paths() int {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return len(ls.byPath)
}

func (ls *Listeners) forget(path string) {
	delete(ls.byPath, path)
	// A map keeps the memory of its largest size, so one that has shrunk is replaced.
	const worthwhile = 1024
	if ls.peak > worthwhile && len(ls.byPath) < ls.peak/4 {
		ls.byPath = maps.Collect(maps.All(ls.byPath))
		ls.peak = len(ls.byPath)
	}
}
