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

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

const scanRounds = 3 // a round can take minutes

func printPeak(b *testing.B, peak *atomic.Int64) {
	printRow(b, fmt.Sprintf("scan: %d MB at its peak", peak.Load()/1e6), "", "")
}

// BenchmarkScan runs the tool's scan across the network, as a process of its own.
// Its peer reads records one by one, with names that are already known. Each read takes
// a round trip, so the peer is timed on only a sample of the records.
func BenchmarkScan(b *testing.B) {
	tool := filepath.Join(b.TempDir(), "ledgermeta")
	mustRun(b, "go", "build", "-C", "..", "-o", tool, "./cmd/ledgermeta")
	b.Run("1000000-ledgers", func(b *testing.B) { benchmarkClusterScan(b, tool) })
	for _, c := range []struct {
		name                   string
		count, sample, ledgers int
	}{{"100000-small-records", 100_000, 1000, 3}, {"150-records-of-1MB", 150, 150, 23_500}} {
		b.Run(c.name, func(b *testing.B) {
			server := zktest.NewServer(b, zktest.Options{Large: true})
			url := "zk://" + network.To(b, server.Addr) + server.Chroot(b)
			st, connection := dial(b, url, 0, nil)
			record := must(ledgerinfo.Encode(nil, fixture.NewTopic(1).Tiered(c.ledgers), nil))
			plant(b, backend.DriverOf(connection), c.count, record)

			var peak atomic.Int64
			ours := timed("scan", wallClock, c.count, nil, func() { scan(b, tool, url, c.count, &peak) })
			contest(b, scanRounds, []contender{ours}, timed("reading one by one", wallClock, c.sample, nil, func() {
				for n := range c.sample {
					_, _, err := st.Ledgers().Get(b.Context(), topic(n))
					must(0, err)
				}
			}))
			printPeak(b, &peak)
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
