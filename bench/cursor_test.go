package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// A scattered subscription has acknowledged entries at random, of a topic that has ten for each range.
type scattered struct {
	info    ledgerinfo.Info
	cursor  ledgerinfo.Cursor
	entries int64
	rand    *rand.Rand
}

const entriesInALedger = 50_000

func newScattered(ranges int) *scattered {
	s := &scattered{entries: 10 * int64(ranges), rand: rand.New(rand.NewPCG(1, 0))}
	for id := range s.entries/entriesInALedger + 1 {
		s.info = s.info.Put(ledgerinfo.Ledger{ID: 16_000 + id, Entries: optional.Of[int64](entriesInALedger)})
	}
	for s.cursor.RangeCount() < ranges {
		s.ack(1)
	}
	return s
}

func (s *scattered) positionOf(entry int64) ledgerinfo.Position {
	return ledgerinfo.Position{LedgerID: 16_000 + entry/entriesInALedger, EntryID: entry % entriesInALedger}
}

func (s *scattered) anyEntry() ledgerinfo.Position { return s.positionOf(s.rand.Int64N(s.entries)) }

func (s *scattered) ack(n int) {
	for range n {
		must(0, s.cursor.Ack(s.info, s.anyEntry()))
	}
}

func (s *scattered) ackIndex() { must(0, s.cursor.AckIndex(s.info, s.anyEntry(), s.rand.IntN(20), 20)) }

// cursorCalls returns a contender for each call of a cursor in memory. The cursor starts over before it has
// changed by a tenth.
func cursorCalls(ranges int) map[string]contender {
	const repeats = 1000
	s := newScattered(ranges)
	plain := s.cursor
	for range ranges / 10 {
		s.ackIndex()
	}
	batched, last := s.cursor, s.positionOf(s.entries-1)
	from := func(start ledgerinfo.Cursor, call func()) contender {
		start.Backlog(s.info, last)
		calls := 0
		return timed(fmt.Sprint(ranges, " ranges"), cpuClock, repeats, func() {
			if calls%(ranges/10) == 0 {
				s.cursor = start
			}
			calls += repeats
		}, func() {
			for range repeats {
				call()
			}
		})
	}
	return map[string]contender{
		"Ack":                from(plain, func() { s.ack(1) }),
		"Ack-beside-batches": from(batched, func() { s.ack(1) }),
		"AckIndex":           from(batched, s.ackIndex),
		"IsAcked":            from(plain, func() { s.cursor.IsAcked(s.anyEntry()) }),
		"Ack-and-Backlog": from(plain, func() {
			s.ack(1)
			s.cursor.Backlog(s.info, last)
		}),
	}
}

// BenchmarkCursor holds each call among a million ranges against the same among ten thousand.
func BenchmarkCursor(b *testing.B) {
	const many = 1_000_000
	large, small := cursorCalls(many), cursorCalls(10_000)
	for _, call := range slices.Sorted(maps.Keys(large)) {
		b.Run(call, func(b *testing.B) { onOneCore(b, []contender{large[call]}, small[call]) })
	}
	b.Run("memory", func(b *testing.B) {
		printRow(b, fmt.Sprintf("%.1f B for a range", retained(func() any { return newScattered(many) })/many), "", "")
	})
}

// A storedCursor is a scattered subscription with a native owner, on a stock server.
type storedCursor struct {
	*scattered
	store *store.Store
	owner *store.Owner
	proxy *zktest.Proxy
}

func newStoredCursor(b *testing.B, ranges int) storedCursor {
	server := zktest.NewServer(b, zktest.Options{Large: true})
	s := storedCursor{scattered: newScattered(ranges), proxy: zktest.NewProxy(b, server.Addr)}
	s.store, _ = dial(b, s.proxy.URL(server.Chroot(b)), 0, fixture.Native)
	must(s.store.Ledgers().Create(b.Context(), topic(0), s.info))
	s.owner = must(s.store.Acquire(b.Context(), topic(0)))
	s.put(b)
	return s
}

func (s storedCursor) put(b *testing.B) { must(0, s.owner.PutCursor(b.Context(), "sub", s.cursor)) }

func (s storedCursor) get(b *testing.B) ledgerinfo.Cursor {
	c, _, err := s.store.Cursors().Get(b.Context(), topic(0).Cursor("sub"))
	return must(c, err)
}

// BenchmarkStoredCursor counts the bytes on the wire, for enough writes that the base is written again among them.
// Beside them is the cursor in Pulsar's format, all of which Pulsar writes each time.
func BenchmarkStoredCursor(b *testing.B) {
	for _, c := range []struct{ ranges, acks, writes int }{
		{1_000_000, 1, 50_000}, {1_000_000, 1000, 400}, {5_000_000, 0, 1},
	} {
		b.Run(fmt.Sprintf("%d-ranges/%d-acks", c.ranges, c.acks), func(b *testing.B) {
			s := newStoredCursor(b, c.ranges)
			pulsars, before := len(must(ledgerinfo.EncodeCursor(nil, s.cursor, nil))), s.proxy.BytesSent()
			for range c.writes {
				s.ack(c.acks)
				s.put(b)
			}
			sent := (s.proxy.BytesSent() - before) / int64(c.writes)
			printRow(b, fmt.Sprintf("native: %d B sent for a write", sent),
				fmt.Sprintf("Pulsar's format: %d B", pulsars), "")
			if !s.get(b).Equal(s.owner.Cursors()["sub"]) {
				b.Fatal("the cursor was not read back")
			}
		})
	}
}

// BenchmarkLoadCursor reads a million ranges with more and more segments of changes. Its peer reads
// them as one packed node, from a server that takes a node of that size.
func BenchmarkLoadCursor(b *testing.B) {
	for _, writes := range []int{0, 40, 80} {
		b.Run(fmt.Sprintf("%d-writes-of-1000", writes), func(b *testing.B) {
			s := newStoredCursor(b, 1_000_000)
			for range writes {
				s.ack(1000)
				s.put(b)
			}
			server := zktest.NewServer(b, zktest.Options{MaxBuffer: 10 << 20, Large: true})
			conn := dialBare(b, zktest.NewProxy(b, server.Addr).Addr)
			must(conn.Create("/packed", must(ledgerinfo.EncodeCursor(nil, s.cursor, fixture.Native)), 0, anyone))
			ours := timed("segments", wallClock, 1, nil, func() { s.get(b) })
			contest(b, manyRounds, []contender{ours}, timed("one packed node", wallClock, 1, nil, func() {
				record, _, err := conn.Get("/packed")
				must(ledgerinfo.DecodeCursor(must(record, err), nil))
			}))
		})
	}
}
