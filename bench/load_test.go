package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	zkclient "github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
)

// These benchmarks load a store as a broker does: many callers, each with a small
// record of its own, over a network.
const callers = 1024

var network = zktest.Network{Delay: 2 * time.Millisecond}

// A site is a server across the network, with our store and the bare client on it.
type site struct {
	store   *store.Store
	backend store.Backend
	bare    *zkclient.Conn
	addr    string
	chroot  string
}

func newSite(b *testing.B) site {
	server := zktest.NewServer(b, zktest.Options{Large: true})
	chroot, addr := server.Chroot(b), network.To(b, server.Addr)
	st, connection := dial(b, "zk://"+addr+chroot, 0, nil)
	return site{st, connection, dialBare(b, addr), addr, chroot}
}

func dialBare(b *testing.B, addr string) *zkclient.Conn {
	conn, _, err := zkclient.Connect([]string{addr}, 30*time.Second, zkclient.WithLogInfo(false))
	b.Cleanup(must(conn, err).Close)
	return conn
}

// each has n callers make a call side by side.
func each(n int, call func(caller int)) {
	_ = parallel.Do(n, n, func(caller int) error {
		call(caller)
		return nil
	})
}

// crowd returns a contender in which each of n callers makes the given number of calls.
func crowd(name string, n, calls int, call func(caller int)) contender {
	return timed(name, wallClock, n*calls, nil, func() {
		each(n, func(caller int) {
			for range calls {
				call(caller)
			}
		})
	})
}

func cursorAt(entry int64) ledgerinfo.Cursor {
	return ledgerinfo.Cursor{
		MarkDeleteLedgerID: optional.Of[int64](16324),
		MarkDeleteEntryID:  optional.Of(entry),
		LastActive:         optional.Of[int64](1_700_000_000_000),
	}
}

// ourCursors creates a cursor for each of n callers, and returns the call that
// updates it.
func ourCursors(b *testing.B, s *store.Store, n int) func(caller int) {
	names, versions, entries := make([]store.Name, n), make([]store.Version, n), make([]int64, n)
	each(n, func(i int) {
		must(s.Ledgers().Create(b.Context(), topic(i), ledgerinfo.Info{}))
		names[i] = topic(i).Cursor("ours")
		versions[i] = must(s.Cursors().Create(b.Context(), names[i], cursorAt(0)))
	})
	return func(i int) {
		entries[i]++
		versions[i] = must(s.Cursors().Update(b.Context(), names[i], cursorAt(entries[i]), versions[i]))
	}
}

// bareCursors creates a cursor beside each of ours, and returns the requests that
// set them. Their bytes are ready, so the peer spends nothing on encoding.
func (s site) bareCursors(n int) []*zkclient.SetDataRequest {
	record := must(ledgerinfo.EncodeCursor(nil, cursorAt(1000), nil))
	requests := make([]*zkclient.SetDataRequest, n)
	each(n, func(i int) {
		path := must(s.bare.Create(s.chroot+topic(i).Cursor("bare").Path(), record, 0, anyone))
		requests[i] = &zkclient.SetDataRequest{Path: path, Data: record}
	})
	return requests
}

func (s site) bareSet(requests []*zkclient.SetDataRequest) func(caller int) {
	return func(i int) {
		r := requests[i]
		r.Version = must(s.bare.Set(r.Path, r.Data, r.Version)).Version
	}
}

// bareMultis returns a contender that sets each caller's cursor calls times, in
// ready-made Multis of 256.
func (s site) bareMultis(calls int) contender {
	var multis [][]any
	for requests := range slices.Chunk(s.bareCursors(callers), 256) {
		var multi []any
		for _, r := range requests {
			multi = append(multi, r)
		}
		multis = append(multis, multi)
	}
	return timed("ready-made Multis", wallClock, callers*calls, nil, func() {
		each(len(multis), func(i int) {
			for range calls {
				must(s.bare.Multi(multis[i]...))
				for _, r := range multis[i] {
					r.(*zkclient.SetDataRequest).Version++
				}
			}
		})
	})
}

// BenchmarkLoad holds the store against the bare client, whose bytes are ready.
func BenchmarkLoad(b *testing.B) {
	const calls = 20
	b.Run("cursor-writes", func(b *testing.B) {
		s := newSite(b)
		table := crowd("table", callers, calls, ourCursors(b, s.store, callers))
		owners := crowd("owners", callers, calls, ownersCursors(b, s.store, callers))
		contest(b, 2*fewRounds, []contender{table, owners}, s.bareMultis(calls))
	})

	b.Run("one-caller", func(b *testing.B) {
		s := newSite(b)
		table := crowd("table", 1, 1, ourCursors(b, s.store, 1))
		contest(b, manyRounds, []contender{table}, crowd("a bare Set", 1, 1, s.bareSet(s.bareCursors(1))))
	})

	b.Run("acquire", benchmarkAcquire)

	b.Run("embedded-writes", func(b *testing.B) {
		file := must(bolt.Open(filepath.Join(b.TempDir(), "bench.db"), bolt.Options{}))
		defer file.Close()
		write := ourCursors(b, must(store.New(file, store.Options{})), callers)
		contest(b, manyRounds, []contender{crowd("many callers", callers, 2, write)}, crowd("one caller", 1, 1, write))
	})
}

func topic(n int) store.Name {
	return must(store.ParseName(fmt.Sprintf("acme/ns-%d/topic-%d", n%20, n)))
}
