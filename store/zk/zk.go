// Package zk keeps a store in ZooKeeper.
//
// docs/zookeeper.md covers connecting, load, sizes, permissions, and how a write whose
// reply was lost is settled. docs/guarantees.md says what each call promises.
//
// A batch of writes goes through three steps. It is verified: its stamps are compared with
// the nodes (verify.go), and deletion counters keep that true (deletions.go). It is sent as one
// Multi, which also marks a receipt (send.go). If the reply is lost, it is settled: aborting the
// receipt keeps it from being applied later, and shows whether it was applied already (settle.go).
// The connection itself is the business of the package internal/conn.
package zk

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/zkurl"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// Backend is a connection to an ensemble, to be passed to store.New. It replaces
// lost connections and sessions by itself until it is closed.
type Backend struct{ handle }

type handle = backend.Handle

// Close releases the backend. Calls in progress end, and a write among them may
// be left with an unknown outcome. Closing twice is harmless.
func (b *Backend) Close() error { return b.handle.Close() }

// Dial connects to the servers in url, which is zk://host:2181,host/chroot or,
// as Pulsar writes it, zk:host:2181,host/chroot. The port defaults to 2181, and
// an IPv6 address goes in brackets. The chroot is optional, and must exist.
//
// The context bounds only Dial itself. The error matches store.ErrUnavailable
// if no server answers, store.ErrPermission if either side refuses the other,
// and store.ErrNotFound if the chroot is missing.
func Dial(ctx context.Context, url string, opts Options) (*Backend, error) {
	d, err := dial(ctx, url, opts, net.DefaultResolver.LookupHost)
	if err != nil {
		return nil, err
	}
	return &Backend{backend.NewHandle(d)}, nil
}

func dial(ctx context.Context, url string, opts Options, resolve conn.Resolver) (*driver, error) {
	addr, err := zkurl.Parse(url)
	if err != nil {
		return nil, err
	}
	if opts, err = opts.complete(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, opts.ConnectTimeout)
	defer cancel()

	d := newDriver(addr, opts, resolve)
	err = d.checkChroot(ctx)
	if err == nil {
		_, err = d.SharedWithPulsar(ctx) // caches the answer, so that the first write need not wait for it
	}
	if err != nil {
		_ = d.Close()
		return nil, fmt.Errorf("connect to %s: %w", url, err)
	}
	return d, nil
}

// Stats describe a [Backend], for a broker's health checks and metrics. The counts
// run from [Dial].
type Stats struct {
	// Connected is whether there is a session that is not known to have failed.
	Connected bool

	// Batches counts the requests that have been sent with one or more writes.
	Batches int64
	// Retries counts each time that a read or a write was sent again: after a lost
	// connection, after throttling, or because its batch was refused.
	Retries int64
	// Reconnects counts the sessions after the first.
	Reconnects int64

	// Waiting is how many reads, writes and syncs have been called and have not returned.
	Waiting int
}

// Stats returns the backend's state and counts. It does no I/O, and never waits.
func (b *Backend) Stats() Stats {
	d := backend.DriverOf(b).(*driver)
	connected, throttled, reconnects := d.client.Stats()
	return Stats{
		Connected:  connected,
		Batches:    d.counters.batches.Load(),
		Retries:    d.counters.retries.Load() + throttled,
		Reconnects: reconnects,
		Waiting:    int(d.counters.waiting.Load()),
	}
}

// counters are the driver's share of Stats. The conn.Client counts the rest.
type counters struct{ batches, retries, waiting atomic.Int64 }

// enter counts a call until leave is called.
func (c *counters) enter() { c.waiting.Add(1) }
func (c *counters) leave() { c.waiting.Add(-1) }
