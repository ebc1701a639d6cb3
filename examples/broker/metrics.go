package main

import (
	"expvar"

	"github.com/ledgermeta/ledgermeta/store"
)

// metrics has counters of the store's operations, by the call that caused them.
type metrics struct{ expvar.Map }

// observe is a store.Options.Observer.
func (m *metrics) observe(e store.Event) {
	m.Add(e.Call+".operations", 1)
	m.Add(e.Call+".bytes", int64(e.StoredBytes))
	m.Add(e.Call+".microseconds", e.Duration.Microseconds())
	if e.Err != nil {
		m.Add(e.Call+".errors", 1)
	}
}
