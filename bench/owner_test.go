package bench

import (
	"fmt"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// ownersCursors is ourCursors for callers that each own a topic of three ledgers.
func ownersCursors(b *testing.B, s *store.Store, n int) func(caller int) {
	owners, entries := make([]*store.Owner, n), make([]int64, n)
	each(n, func(i int) { owners[i] = own(b, s, topic(n+i), workloads(b)[0].info()) })
	return func(i int) {
		entries[i]++
		must(0, owners[i].PutCursor(b.Context(), "sub", cursorAt(entries[i])))
	}
}

func own(b *testing.B, s *store.Store, name store.Name, info ledgerinfo.Info) *store.Owner {
	must(s.Ledgers().Create(b.Context(), name, info))
	return must(s.Acquire(b.Context(), name))
}

// BenchmarkTrim counts what an owner allocates to drop all but the last of its ledgers, and to store them as pending.
func BenchmarkTrim(b *testing.B) {
	const n = 300_000
	s, _ := dial(b, zktest.NewServer(b, zktest.Options{Large: true}).URL(b), 0, fixture.Native)
	owner := own(b, s, topic(0), fixture.NewTopic(1).Tiered(n))
	keepOne := stream.Resolve(stream.Config{RetentionMaxMessages: optional.Of[int64](1)}, stream.Config{})
	var trimmed store.Trimmed
	allocated := fixture.Allocated(func() {
		trimmed = must(owner.Trim(b.Context(), store.TrimOptions{Settings: optional.Of(keepOne)}))
	})
	if len(trimmed.Plan.Drop) != n-1 {
		b.Fatalf("%d ledgers were dropped", len(trimmed.Plan.Drop))
	}
	printRow(b, fmt.Sprintf("native: %d MB allocated for %d ledgers", allocated/1e6, n), "", "")
}

// benchmarkAcquire takes over 10,000 streams with three cursors each, as a broker does
// when it starts. So each round has a new client, which knows none of the nodes.
func benchmarkAcquire(b *testing.B) {
	const topics, cursors = 10_000, 3
	eachTopic := func(call func(i int)) {
		_ = parallel.Do(topics, callers, func(i int) error {
			call(i)
			return nil
		})
	}
	s := newSite(b)
	info := workloads(b)[0].info()
	names, streamPaths := make([]store.Name, topics), make([]string, topics)
	eachTopic(func(i int) {
		names[i] = topic(i)
		streamPaths[i] = fmt.Sprintf("%s/ledgermeta/streams/%s/%s", s.chroot, names[i].Namespace(), names[i].Topic())
		must(s.store.Ledgers().Create(b.Context(), names[i], info))
		must(s.store.Streams().Create(b.Context(), names[i], stream.Stream{}))
		for n := range cursors {
			must(s.store.Cursors().Create(b.Context(), names[i].Cursor(fmt.Sprint("sub-", n)), cursorAt(0)))
		}
	})
	must(0, s.store.Close())

	ours := func() {
		st, _ := dial(b, "zk://"+s.addr+s.chroot, 0, nil)
		defer st.Close()
		eachTopic(func(i int) {
			if o := must(st.Acquire(b.Context(), names[i])); i == 0 && len(o.Cursors()) != cursors {
				b.Errorf("the owner has the cursors %v", o.Cursors())
			}
		})
	}
	peer := func() {
		conn := dialBare(b, s.addr)
		defer conn.Close()
		get := func(path string) ([]byte, int32) {
			data, stat, err := conn.Get(path)
			return data, must(stat, err).Version
		}
		eachTopic(func(i int) {
			path := s.chroot + names[i].Path()
			data, version := get(path)
			must(conn.Set(path, data, version))
			children, _, err := conn.Children(path)
			for _, child := range must(children, err) {
				get(path + "/" + child)
			}
			get(streamPaths[i])
		})
	}
	contest(b, fewRounds, []contender{timed("Acquire", wallClock, topics, nil, ours)},
		timed("the same reads and one Set", wallClock, topics, nil, peer))
}
