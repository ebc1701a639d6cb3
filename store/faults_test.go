package store_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
	"github.com/ledgermeta/ledgermeta/stream"
)

// faulty is a store behind a proxy. Its rig reaches the same tree directly.
type faulty struct {
	*rig
	proxy  *zktest.Proxy
	chroot string

	victim        *store.Store
	victimBackend store.Backend
}

func newFaulty(t *testing.T) *faulty {
	server, opts := zktest.Shared(t), zk.Options{MaxRequestSize: tightLimit}
	chroot, proxy := server.Chroot(t), zktest.NewProxy(t, server.Addr)
	victim := zkRig(t, proxy.URL(chroot), opts)
	return &faulty{zkRig(t, "zk://"+server.Addr+chroot, opts), proxy, chroot, victim.store(native), victim.backend}
}

// strike runs write with a fault on its nth commit, and reports whether it made
// that many. A silent fault is followed by a reset, so that the test need not
// wait for the client to notice. A held frame goes on only when all is over.
func (f *faulty) strike(fault zktest.Fault, n int, write func()) (struck bool) {
	over, endTest := context.WithCancel(f.ctx)
	isCommit := zktest.Commit()
	trap := f.proxy.Trap(fault, zktest.Nth(n, func(r zktest.Request) bool { return over.Err() == nil && isCommit(r) }))
	var wg sync.WaitGroup
	wg.Go(func() {
		select {
		case <-trap.Sprung():
			struck = true
			if fault != zktest.ResetRequest && fault != zktest.ResetReply {
				f.proxy.Cut()
			}
		case <-over.Done():
		}
	})
	write()
	endTest()
	wg.Wait()
	if struck {
		trap.Release()
	}
	return struck
}

// A faultyWrite sets a record up, and returns a write and the check of its result.
type faultyWrite func(f *faulty, n store.Name) (write, check func())

func faultyWrites() map[string]faultyWrite {
	writes := map[string]faultyWrite{
		"create stream": func(f *faulty, n store.Name) (write, check func()) {
			var v store.Version
			return func() { v = must(f.victim.Streams().Create(f.ctx, n, stream.Stream{Partitions: 3})) },
				func() {
					f.check(versionOf(f.store(native).Streams().Get(f.ctx, n)) == v, "wrong version")
					must(f.store(native).OpenPartition(f.ctx, n, 2))
				}
		},
		"destroy": func(f *faulty, n store.Name) (write, check func()) {
			s := f.store(native)
			must(s.Ledgers().Create(f.ctx, n, fixture.NewTopic(1).Tiered(3000)))
			must(s.Streams().Create(f.ctx, n, stream.Stream{}))
			return func() { f.ok(f.victim.Destroy(f.ctx, n, keepData)) },
				func() { f.fails(getErr(s.Ledgers().Get(f.ctx, n)), store.ErrNotFound) }
		},
		"trim": func(f *faulty, n store.Name) (write, check func()) {
			f.trimmable(n)
			var got store.Trimmed
			return func() { got = must(f.victim.Trim(f.ctx, n, store.TrimOptions{})) },
				func() {
					f.check(len(got.Plan.Drop) == 3 && f.holds(n, ledgers(4, 5)) == got.Version,
						"trimmed %+v", got.Plan)
				}
		},
	}
	lists := segmentedWrites()
	lists["small update"] = [2]ledgerinfo.Info{ledgers(1), ledgers(2)}
	whole := lists["replace"][0]
	lists["edit"] = [2]ledgerinfo.Info{whole, whole.TrimBefore(nth(whole, 600).ID)}
	for what, values := range lists {
		writes[what] = func(f *faulty, n store.Name) (write, check func()) {
			v := must(change(f.ctx, f.store(native), n, store.Version{}, values[0]))
			return func() { v = must(change(f.ctx, f.victim, n, v, values[1])) },
				func() { f.check(f.is(n, values[1]) == v, "the write returned another version than is stored") }
		}
	}
	return writes
}

func TestEveryWriteSettlesAFaultAtEachCommit(t *testing.T) {
	t.Parallel()
	for what, prepare := range faultyWrites() {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			f := newFaulty(t)
			for _, fault := range zktest.Faults {
				step := 1
				for struck := true; struck; step++ {
					write, check := prepare(f, name(fmt.Sprintf("t%d-%d", fault, step)))
					struck = f.strike(fault, step, write)
					check()
				}
				f.check(step > 2, "%v never struck", fault)
			}
			f.tidy()
		})
	}
}

func TestOfRivalsWithTheSameBytesOneSucceeds(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	rival, info := f.store(native).Ledgers(), fixture.NewTopic(1).Tiered(3000)
	v := must(rival.Create(f.ctx, orders, info))
	for _, fault := range []zktest.Fault{zktest.HoldRequest, zktest.HoldReply} {
		info = fixture.NewTopic(1).Rollover(info)
		trap, result := f.proxy.Trap(fault, zktest.Commit()), make(chan error)
		go func() { result <- errOf(f.victim.Ledgers().Update(f.ctx, orders, info, v)) }()
		trap.Wait(t)
		rivalErr := errOf(rival.Update(f.ctx, orders, info, v))
		f.proxy.Cut()
		winner, loser := <-result, rivalErr
		if fault == zktest.HoldRequest {
			winner, loser = loser, winner
		}
		trap.Release()
		f.ok(winner)
		f.fails(loser, store.ErrConflict)
		v = f.holds(orders, info)
	}
}

// Only the last commit of a staged write can leave its outcome open.
func TestContextEndsAtEachCommitOfAStagedWrite(t *testing.T) {
	t.Parallel()
	f, values := newFaulty(t), segmentedWrites()["replace"]
	v := must(f.store(native).Ledgers().Create(f.ctx, orders, values[0]))
	for step := 1; ; step++ {
		ctx, cancel := context.WithCancel(f.ctx)
		trap, result := f.proxy.Trap(zktest.HoldRequest, zktest.Nth(step, zktest.Commit())), make(chan error)
		go func() { result <- errOf(f.victim.Ledgers().Update(ctx, orders, values[1], v)) }()
		trap.Wait(t)
		cancel()
		err := <-result
		trap.Release()
		f.fails(err, context.Canceled)
		f.gc()
		f.tidy()
		if errors.Is(err, store.ErrOutcomeUnknown) {
			f.check(step > 2 && !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrConflict),
				"step %d: %v", step, err)
			f.holds(orders, values[1])
			return
		}
		f.fails(err, store.ErrUnavailable)
		f.holds(orders, values[0])
	}
}

func TestWatchSurvivesRequestTimeouts(t *testing.T) {
	t.Parallel()
	f := newFaulty(t)
	impatient := zkRig(t, f.proxy.URL(zktest.Shared(t).Chroot(t)), zk.Options{})
	v := must(impatient.store(native).Ledgers().Create(f.ctx, orders, ledgers(1)))
	f.proxy.Refuse()
	time.AfterFunc(500*time.Millisecond, f.proxy.Heal)
	table := impatient.store(store.Options{Timeout: 100 * time.Millisecond}).Ledgers()
	next, stop := iter.Pull2(table.Watch(f.ctx, orders))
	defer stop()
	state, err, yielded := next()
	f.check(yielded && err == nil && state.Version == v, "watched %+v, %v", state, err)
}

func TestAbandonedWriteIsResolvedByTheNextWriteOrSync(t *testing.T) {
	t.Parallel()
	for _, next := range []func(*faulty, store.Version){
		func(f *faulty, _ store.Version) { f.ok(f.victim.Sync(f.ctx)) },
		func(f *faulty, v store.Version) {
			// The new node is at version 0 too, which is all that the server checks.
			f.ok(f.victim.Ledgers().Delete(f.ctx, orders, v))
			must(f.victim.Ledgers().Create(f.ctx, orders, ledgers(1)))
		},
	} {
		f := newFaulty(t)
		v := must(f.victim.Ledgers().Create(f.ctx, orders, ledgers(1)))
		trap := f.abandon(zktest.HoldRequest, func(ctx context.Context) error {
			return errOf(f.victim.Ledgers().Update(ctx, orders, ledgers(9), v))
		})
		next(f, v)
		trap.Release()
		f.holds(orders, ledgers(1))
	}
}
