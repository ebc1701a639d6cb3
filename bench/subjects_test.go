package bench

import (
	"runtime"
	"sync"
	"testing"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

func TestMain(m *testing.M) { zktest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// threshold is Pulsar's. Every subject leaves smaller payloads uncompressed.
const threshold = 16 << 10

// workload is a record, as canonical protobuf.
type workload struct {
	name    string
	items   int
	cursor  bool
	payload []byte
	// A variant is another shape of a workload. It is only encoded and decoded, and only with ZSTD.
	variant bool
}

func (w workload) info() ledgerinfo.Info { return must(ledgerinfo.Decode(w.payload, nil)) }

var (
	loadWorkloads sync.Once
	allWorkloads  []workload
)

func workloads(t testing.TB) []workload {
	loadWorkloads.Do(func() {
		reference := func(name, file string, n int, cursor bool) workload {
			record := fixture.Read(t, file+".zstd.bin")
			return workload{name: name, items: n, cursor: cursor, payload: must(codec.Default().Decode(nil, record))}
		}
		shaped := func(name string, shape fixture.Shape) workload {
			const n = 100_000
			payload := must(ledgerinfo.EncodeCursor(nil, fixture.NewTopic(1).ShapedCursor(n, shape), fixture.Plain))
			return workload{name: name, items: n, cursor: true, payload: payload, variant: true}
		}
		mixed := must(ledgerinfo.Encode(nil, fixture.NewTopic(1).Mixed(30_000), fixture.Plain))
		allWorkloads = []workload{
			reference("3-ledgers", "records/local-3", 3, false),
			reference("30000-ledgers", "records/tiered-30000", 30_000, false),
			{name: "30000-irregular", items: 30_000, payload: mixed, variant: true},
			reference("1000-ranges", "records/cursor-1000", 1000, true),
			reference("100000-ranges", "cases/cursor-100000", 100_000, true),
			shaped("100000-every-other", fixture.EveryOther),
			shaped("100000-long-runs", fixture.LongRuns),
		}
	})
	return allWorkloads
}

// A subject is one way to keep a record: ours in some form, or a peer's.
type subject struct {
	name string
	// load returns the record as a value that has never been encoded.
	load func(w workload) value
	// decode reads a record and visits all of it. The sum proves that every item was visited.
	decode func(w workload, record []byte) (sum int64)
	// caches reports whether a value remembers its encoded form.
	caches func(w workload) bool
}

// value is a record in a subject's own representation.
type value interface {
	encode(dst []byte) []byte
	// rollover closes the open ledger and opens the next, and reset undoes every rollover.
	rollover()
	reset()
}

// A benchmark that computed something other than its peers would prove nothing.
func TestSubjectsAgree(t *testing.T) {
	for _, w := range workloads(t) {
		want := nativeFormat().decode(w, w.payload)
		for _, s := range append(ourSubjects(), vtprotobuf()) {
			v := s.load(w)
			record := v.encode(nil)
			theirs, crossed := s.decode(w, record), nativeFormat().decode(w, record)
			if theirs != want || crossed != want {
				t.Errorf("%s of %s sums to %d, and read by us to %d; want %d", s.name, w.name, theirs, crossed, want)
			}
			if w.cursor {
				continue
			}
			v.rollover()
			grown := must(ledgerinfo.Decode(v.encode(nil), nil)).Len()
			v.reset()
			if sum := s.decode(w, v.encode(nil)); grown != w.items+1 || sum != want {
				t.Errorf("%s of %s has %d ledgers after a rollover, and sums to %d after a reset",
					s.name, w.name, grown, sum)
			}
		}
	}
}

// retained returns how much more heap is in use while build's result is alive.
func retained(build func() any) float64 {
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before, kept := inUse(), build()
	after := inUse()
	runtime.KeepAlive(kept)
	return max(0, after-before)
}
