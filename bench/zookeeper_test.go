package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	zkclient "github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

var anyone = zkclient.WorldACL(zkclient.PermAll)

func dial(b *testing.B, url string, limit int, c *codec.Codec) (*store.Store, store.Backend) {
	connection := must(zk.Dial(b.Context(), url, zk.Options{MaxRequestSize: limit}))
	b.Cleanup(func() { connection.Close() })
	return must(store.New(connection, store.Options{Codec: c})), connection
}

// BenchmarkStored rolls a list over and stores it, on a server with the limit
// that Pulsar's scripts set. The peers use the bare client's conditional Set.
func BenchmarkStored(b *testing.B) {
	const limit = 10 << 20
	each(b, func(w workload, s subject) bool {
		return w.items == 30_000 && s.name != "none" && s.name != "zlib"
	}, func(b *testing.B, w workload, s subject) {
		server := zktest.NewServer(b, zktest.Options{MaxBuffer: limit, Large: true})
		v := s.load(w)
		var write func()
		if list, ok := v.(*ourList); ok {
			st, _ := dial(b, server.URL(b), limit, list.codec)
			version := must(st.Ledgers().Create(b.Context(), topic(0), list.info))
			write = func() { version = must(st.Ledgers().Update(b.Context(), topic(0), list.info, version)) }
		} else {
			conn := dialBare(b, server.Addr)
			path, record, version := must(conn.Create("/peer", nil, 0, anyone)), []byte(nil), int32(0)
			write = func() {
				record = v.encode(record[:0])
				version = must(conn.Set(path, record, version)).Version
			}
		}
		rollover := roller(w, v)
		for warm := time.Now(); time.Since(warm) < time.Second; write() {
			rollover()
		}
		for b.Loop() {
			rollover()
			write()
		}
	})
}

// BenchmarkSegmented counts the bytes of 2,000 rollovers on the wire, to a stock
// server, and then reads the list back through another client.
func BenchmarkSegmented(b *testing.B) {
	const rollovers = 2000
	for _, n := range []int{30_000, 1_000_000} {
		b.Run(fmt.Sprintf("%d-ledgers/native", n), func(b *testing.B) {
			server := zktest.NewServer(b, zktest.Options{Large: true})
			chroot, proxy := server.Chroot(b), zktest.NewProxy(b, server.Addr)
			writer, _ := dial(b, proxy.URL(chroot), 0, fixture.Native)
			history := fixture.NewTopic(1)
			info := history.Tiered(n)
			version := must(writer.Ledgers().Create(b.Context(), topic(0), info))
			before := proxy.BytesSent()
			for b.Loop() {
				for range rollovers {
					info = history.Rollover(info)
					version = must(writer.Ledgers().Update(b.Context(), topic(0), info, version))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rollovers), "ns/op")
			b.ReportMetric(float64(proxy.BytesSent()-before)/float64(b.N*rollovers), "sent-B")

			reader, _ := dial(b, "zk://"+server.Addr+chroot, 0, nil)
			if got, _, err := reader.Ledgers().Get(b.Context(), topic(0)); err != nil || !got.Equal(info) {
				b.Fatalf("read back %d ledgers: %v", got.Len(), err)
			}
		})
	}
}

// BenchmarkScan runs the tool's scan across the network, as a process of its own.
// Its peer reads records one by one, with names that are already known. Each read takes
// a round trip, so the peer is timed on only a sample of the records.
func BenchmarkScan(b *testing.B) {
	tool := filepath.Join(b.TempDir(), "ledgermeta")
	build := exec.CommandContext(b.Context(), "go", "build", "-C", "..", "-o", tool, "./cmd/ledgermeta")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	b.Run("1000000-ledgers/bare-reads", func(b *testing.B) { benchmarkClusterScan(b, tool) })
	for _, c := range []struct {
		name                   string
		count, sample, ledgers int
	}{{"100000-small-records", 100_000, 1000, 3}, {"150-records-of-1MB", 150, 150, 23_500}} {
		b.Run(c.name+"/one-by-one", func(b *testing.B) {
			server := zktest.NewServer(b, zktest.Options{Large: true})
			url := "zk://" + network.To(b, server.Addr) + server.Chroot(b)
			st, connection := dial(b, url, 0, nil)
			record := must(ledgerinfo.Encode(nil, fixture.NewTopic(1).Tiered(c.ledgers), nil))
			plant(b, backend.DriverOf(connection), c.count, record)

			var peak atomic.Int64
			ours := contender{c.count, func() { scan(b, tool, url, c.count, &peak) }}
			compare(b, 3, ours, contender{c.sample, func() {
				for n := range c.sample {
					_, _, err := st.Ledgers().Get(b.Context(), topic(n))
					must(0, err)
				}
			}})
			b.ReportMetric(float64(peak.Load()), "peak-B")
		})
	}
}

// plant stores record as the ledger list of each of the first count topics.
func plant(b *testing.B, driver backend.Driver, count int, record []byte) {
	var ops []backend.Op
	for n := range count {
		ops = append(ops, backend.Op{Kind: backend.Create, Path: topic(n).Path(), Data: record, Parents: true})
		if len(ops)*(len(record)+200) > 500_000 || n == count-1 {
			must(driver.Commit(b.Context(), ops))
			ops = nil
		}
	}
}

// scan runs the tool, and raises peak to the most memory that Linux saw it hold.
func scan(b *testing.B, tool, url string, want int, peak *atomic.Int64) {
	var out bytes.Buffer
	// With the stock limit, scan would report records of 1 MB as too near it.
	cmd := exec.CommandContext(b.Context(), tool, "scan", "--store", url, "-o", "json", "--max-request-size", "10MiB")
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	must(0, cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			if found := bytes.Count(out.Bytes(), []byte("persistent://")); err != nil || found < want {
				b.Fatalf("scan found %d records: %v", found, err)
			}
			return
		case <-time.After(5 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			var kiB int64
			_, rest, ok := bytes.Cut(status, []byte("VmHWM:"))
			if ok && must(fmt.Sscan(string(rest), &kiB)) == 1 {
				peak.Store(max(peak.Load(), kiB<<10))
			}
		}
	}
}
