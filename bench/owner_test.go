package bench

import (
	"fmt"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// ownersCursors is ourCursors for callers that each own their topic.
func ownersCursors(b *testing.B, s *store.Store, n int) func(caller int) {
	owners, entries := make([]*store.Owner, n), make([]int64, n)
	crowd(n, 1, func(i int) {
		must(s.Ledgers().Create(b.Context(), topic(i), ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 16324})))
		owners[i] = must(s.Acquire(b.Context(), topic(i)))
	}).run()
	return func(i int) {
		entries[i]++
		must(0, owners[i].PutCursor(b.Context(), "ours", cursorAt(entries[i])))
	}
}

// benchmarkAcquire takes over 10,000 streams with three cursors each, as a broker does
// when it starts. So each round has a new client, which knows none of the nodes.
func benchmarkAcquire(b *testing.B, rounds int) {
	const topics, cursors = 10_000, 3
	eachTopic := func(call func(i int)) {
		_ = parallel.Do(topics, callers, func(i int) error {
			call(i)
			return nil
		})
	}
	s := newSite(b)
	info := must(ledgerinfo.Decode(workloads(b)[0].payload, nil))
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
	compare(b, rounds, contender{topics, ours}, contender{topics, peer})
}
