package bench

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	zkclient "github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// benchmarkClusterScan holds the tool's scan of a whole cluster against the bare client, which only
// reads the same nodes, with as many requests in flight as our backend ever allows.
func benchmarkClusterScan(b *testing.B, tool string) {
	const topics, ledgersEach, inFlight = 10_000, 100, 512
	server := zktest.NewServer(b, zktest.Options{Large: true})
	chroot, addr := server.Chroot(b), network.To(b, server.Addr)
	_, connection := dial(b, "zk://"+addr+chroot, 0, nil)
	plantCluster(b, backend.DriverOf(connection), topics, ledgersEach)
	bare := dialBare(b, addr)

	var peak atomic.Int64
	ours := func() { scan(b, tool, "zk://"+addr+chroot, topics, &peak) }
	peer := func() { readTree(bare, []string{chroot + "/ledgers", chroot + "/managed-ledgers"}, inFlight) }
	contest(b, scanRounds, []contender{timed("scan", wallClock, 1, nil, ours)},
		timed("bare reads", wallClock, 1, nil, peer))
	printPeak(b, &peak)
}

// plantCluster makes healthy topics with a cursor each. Their ledgers' IDs are interleaved, as they are in a cluster.
func plantCluster(b *testing.B, driver backend.Driver, topics, ledgersEach int) {
	const bookie = "bookie-0.pulsar.svc.cluster.local:3181"
	create := func(path string, data []byte) backend.Op {
		return backend.Op{Kind: backend.Create, Path: path, Data: data, Parents: true}
	}
	marks := []backend.Op{create("/admin/clusters/a", nil), create("/ledgers/available/"+bookie, nil)}
	must(driver.Commit(b.Context(), marks))
	must(0, parallel.Do(topics, 16, func(n int) error {
		label := strings.TrimPrefix(topic(n).Path(), backend.LedgersRoot+"/")
		stored := fixture.BookKeeperLedger{
			Entries: 50_000, Size: 50 << 20, Bookie: bookie,
			Labels: fixture.PulsarLabels("managed-ledger", "pulsar/managed-ledger", label),
		}
		var ops []backend.Op
		var listed []ledgerinfo.Ledger
		for i := range ledgersEach {
			l := ledgerinfo.Ledger{ID: int64(i*topics + n), Timestamp: optional.Of[int64](0)}
			if stored.Open = i == ledgersEach-1; !stored.Open {
				l.Entries, l.Size = optional.Of(stored.Entries), optional.Of(stored.Size)
			}
			listed, ops = append(listed, l), append(ops, create(cluster.LedgerPath(l.ID), stored.Node()))
		}
		_, err := driver.Commit(b.Context(), append(ops,
			create(topic(n).Path(), must(ledgerinfo.Encode(nil, ledgerinfo.Info{}.Put(listed...), nil))),
			create(topic(n).Cursor("sub").Path(), must(ledgerinfo.EncodeCursor(nil, cursorAt(0), nil)))))
		return err
	}))
}

// readTree gets every node at or below the roots once, and lists those that have children.
func readTree(bare *zkclient.Conn, level []string, inFlight int) {
	for len(level) > 0 {
		var mu sync.Mutex
		var next []string
		must(0, parallel.Do(len(level), inFlight, func(i int) error {
			_, stat, err := bare.Get(level[i])
			if err != nil || stat.NumChildren == 0 {
				return err
			}
			names, _, err := bare.Children(level[i])
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				next = append(next, level[i]+"/"+name)
			}
			return err
		}))
		level = next
	}
}
