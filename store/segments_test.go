package store_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

const (
	segmentsRoot = "/ledgermeta/segments"
	// tightLimit holds three segments, so that a list of thousands is staged.
	tightLimit = 48_000
)

var native = store.Options{Codec: fixture.Native}

func (r *rig) gc() []store.Garbage {
	return collect(r.store(store.Options{}).GC(r.ctx, store.GCOptions{}))
}

// tidy checks that the only segment nodes are those that records list.
func (r *rig) tidy() {
	r.Helper()
	want := 0
	s := r.store(native)
	for _, n := range append(collect(s.Ledgers().List(r.ctx, "")), collect(s.Cursors().List(r.ctx, ""))...) {
		if m := must(manifest.Parse(r.data(n.Path()))); m != nil {
			want += 1 + len(m.Segments)
		}
	}
	r.check(len(r.below(segmentsRoot)) == want, "found %d segment nodes, want %d", len(r.below(segmentsRoot)), want)
}

func isSegment(path string) bool {
	return strings.HasPrefix(path, segmentsRoot) && strings.Contains(path, "-")
}

func nth(info ledgerinfo.Info, n int) ledgerinfo.Ledger { return slices.Collect(info.All())[n] }

func TestOrdinaryEditIsOneSmallRequest(t *testing.T) {
	t.Parallel()
	onBoth(t, stockLimit, func(r *rig) {
		s, h := r.hookedStore(native)
		topic := fixture.NewTopic(1)
		info := topic.Tiered(20*512 - 1)
		v := must(s.Ledgers().Create(r.ctx, orders, info))
		r.fails(errOf(ledgerinfo.Decode(r.data(orders.Path()), nil)), ledgerinfo.ErrSegmented)

		var commits, creates, deletes, reads int
		h.beforeGet = func(path string) {
			reads += count(isSegment(path))
		}
		h.beforeCommit = func(ops []backend.Op) error {
			commits++
			for _, op := range ops {
				creates += count(op.Kind == backend.Create)
				deletes += count(op.Kind == backend.Delete)
			}
			return nil
		}
		edit := func(what string, next ledgerinfo.Info, wantCreates, wantDeletes int) {
			r.Helper()
			commits, creates, deletes, reads, info = 0, 0, 0, 0, next
			v = must(s.Ledgers().Update(r.ctx, orders, info, v))
			r.check(commits == 1 && creates == wantCreates && deletes == wantDeletes && reads == 0,
				"%s: %d commits, %d creates, %d deletes, %d segments read", what, commits, creates, deletes, reads)
			r.check(r.holds(orders, info) == v, "%s: wrong version", what)
			r.tidy()
		}
		edit("rollover", topic.Rollover(info), 0, 0)
		edit("rollover that fills a chunk", topic.Rollover(info), 1, 0)
		edit("offload step", info.Put(topic.Offloaded(nth(info, 3000), fixture.S3, 1)), 1, 1)
		edit("trim", info.TrimBefore(nth(info, 1100).ID), 1, 3)
		edit("property", info.WithProperties(info.Properties().With("k", "v")), 0, 0)
		edit("trim to one node", info.TrimBefore(nth(info, info.Len()-100).ID), 0, 18+1)
	})
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func TestStoresOnOneBackendShareWhatBlocksRemember(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	h := &hooked{Driver: r.driver}
	var reads atomic.Int64
	h.beforeGet = func(path string) { reads.Add(int64(count(isSegment(path)))) }
	var tables [2]store.Table[ledgerinfo.Info]
	for i := range tables {
		opts := store.Options{Codec: fixture.Native, Timeout: time.Minute}
		tables[i] = must(store.New(backend.NewHandle(h), opts)).Ledgers()
	}
	topic := fixture.NewTopic(1)
	info := topic.Tiered(5000)
	v := must(tables[1].Create(r.ctx, orders, info))
	for i := range 10 {
		info = topic.Rollover(info)
		v = must(tables[i%2].Update(r.ctx, orders, info, v))
	}
	r.check(reads.Load() == 0, "ten rollovers read %d segments", reads.Load())
	r.holds(orders, info)
}

func TestGetStored(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	s, info := r.store(store.Options{}), fixture.NewTopic(1).Tiered(4000)
	v := must(s.WithCodec(fixture.Native).Ledgers().Create(r.ctx, orders, info))
	segmentSize := 0
	for _, path := range r.below(segmentsRoot)[1:] {
		segmentSize += len(r.data(path))
	}
	got := must(s.Ledgers().GetStored(r.ctx, orders))
	r.check(got.Value.Equal(info) && got.Version == v && bytes.Equal(got.Node, r.data(orders.Path())), "wrong record")
	r.check(segmentSize > 0 && got.SegmentSize == segmentSize,
		"%d bytes of segments, not %d", got.SegmentSize, segmentSize)

	// The first Store has kept its own codec.
	must(s.Ledgers().Update(r.ctx, orders, info, v))
	r.check(must(s.Ledgers().GetStored(r.ctx, orders)).SegmentSize == 0, "it is still segmented")

	damaged := []byte{0x47, 0x78}
	r.plant(orders.Path(), damaged)
	got, err := s.Ledgers().GetStored(r.ctx, orders)
	r.fails(err, store.ErrCorrupt)
	r.check(bytes.Equal(got.Node, damaged), "the damaged node is %x", got.Node)
	r.ok(s.Ledgers().Delete(r.ctx, orders, got.Version))
}

func TestRolloversSendLittle(t *testing.T) {
	t.Parallel()
	proxy := zktest.NewProxy(t, zktest.Shared(t).Addr)
	r := zkRig(t, proxy.URL(zktest.Shared(t).Chroot(t)), zk.Options{})
	table, topic := r.store(native).Ledgers(), fixture.NewTopic(1)
	info := topic.Tiered(30_000)
	v := must(table.Create(r.ctx, orders, info))
	before := proxy.BytesSent()
	const rollovers = 512 // one whole chunk
	for range rollovers {
		info = topic.Rollover(info)
		v = must(table.Update(r.ctx, orders, info, v))
	}
	mean := (proxy.BytesSent() - before) / rollovers
	r.check(mean <= 32<<10, "a rollover sends %d bytes", mean)
	r.holds(orders, info)
}

func TestSegmentsGoWithTheirRecord(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		s, pulsar := r.store(native), r.store(store.Options{})
		must(s.Ledgers().Create(r.ctx, orders, fixture.NewTopic(1).Mixed(6000)))
		info, v, err := s.Ledgers().Get(r.ctx, orders)
		r.ok(err)

		// What was read from one record can be written to another, and to another store.
		twin, elsewhere := name("twin"), boltRig(r.T, 0)
		twinVersion := must(s.Ledgers().Create(r.ctx, twin, info))
		must(elsewhere.store(native).Ledgers().Create(r.ctx, orders, info))
		r.fails(errOf(s.Ledgers().Create(r.ctx, twin, info)), store.ErrExists)
		r.tidy()
		r.ok(s.Ledgers().Delete(r.ctx, orders, v))
		r.holds(twin, info)
		elsewhere.holds(orders, info)
		r.tidy()

		// An older Info remembers segments that a later write has deleted.
		twinVersion = must(s.Ledgers().Update(r.ctx, twin, info.TrimBefore(nth(info, 2000).ID), twinVersion))
		twinVersion = must(s.Ledgers().Update(r.ctx, twin, info, twinVersion))
		r.holds(twin, info)

		must(pulsar.Ledgers().Update(r.ctx, twin, ledgers(1), twinVersion))
		r.check(len(r.below(segmentsRoot)) == 0, "left %v", r.below(segmentsRoot))
	})
}

func TestHeadCopiedByHandDoesNotOwnItsSegments(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s, info, twin := r.store(native), fixture.NewTopic(1).Tiered(4000), name("twin")
		must(s.Ledgers().Create(r.ctx, orders, info))
		r.plant(twin.Path(), r.data(orders.Path()))
		r.ok(s.Ledgers().Delete(r.ctx, twin, r.holds(twin, info)))
		r.holds(orders, info)
	})
}

func TestDamagedSegmentIsCorruptAndCanBeRepaired(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s, info := r.store(native), fixture.NewTopic(1).Tiered(4000)
		must(s.Ledgers().Create(r.ctx, orders, info))
		backup := must(ledgerinfo.Encode(nil, info, fixture.Native))
		for _, damage := range []func(victim, other string){
			func(victim, _ string) { r.uproot(victim) },
			func(victim, _ string) { r.plant(victim, r.data(victim)[:1000]) },
			func(victim, _ string) { r.plant(victim, nil) },
			func(victim, other string) { r.plant(victim, r.data(other)) },
		} {
			nodes := r.below(segmentsRoot)
			damage(nodes[2], nodes[3])
			r.fails(getErr(s.Ledgers().Get(r.ctx, orders)), store.ErrCorrupt, nodes[2])
			restored := must(ledgerinfo.Decode(backup, nil))
			must(s.Ledgers().Update(r.ctx, orders, restored, versionOf(s.Ledgers().Raw(r.ctx, orders))))
			r.holds(orders, info)
			r.tidy()
		}

		// A writer that still holds the ledgers mends a lost segment in passing.
		held, v, err := s.Ledgers().Get(r.ctx, orders)
		r.ok(err)
		r.uproot(r.below(segmentsRoot)[1])
		must(s.Ledgers().Update(r.ctx, orders, held, v))
		r.holds(orders, info)

		// The segments of a head that cannot be read may be all that is left.
		before := r.below(segmentsRoot)
		head := r.data(orders.Path())
		for _, damaged := range [][]byte{head[:len(head)-1], head[10:], []byte("x\n")} {
			r.plant(orders.Path(), damaged)
			found := r.gc()
			r.check(len(found) == 1 && errors.Is(found[0].Err, store.ErrCorrupt), "gc found %+v", found)
			r.check(slices.Equal(r.below(segmentsRoot), before), "gc took a damaged record's segments")
			backup := boltRig(r.T, 0)
			r.copyTo(backup, store.CopyOptions{})
			r.check(backup.contents() == r.contents(), "a copy lacks a damaged record's segments")
		}
	})
}

func TestReaderRestartsAndWatcherFetchesOnlyWhatItLacks(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		writer, topic := r.store(native).Ledgers(), fixture.NewTopic(1)
		v := must(writer.Create(r.ctx, orders, topic.Tiered(5000)))
		info := topic.Tiered(5000)
		reader, h := r.hookedStore(native)
		var once sync.Once
		var fetched atomic.Int64
		h.beforeGet = func(path string) {
			if strings.HasPrefix(path, segmentsRoot) {
				once.Do(func() { v = must(writer.Update(r.ctx, orders, info, v)) })
				fetched.Add(1)
			}
		}
		next, stop := iter.Pull2(reader.Ledgers().Watch(r.ctx, orders))
		defer stop()
		state, err, _ := next()
		r.check(err == nil && state.Value.Equal(info), "the reader did not restart: %v", err)

		fetched.Store(0)
		info = info.Remove(nth(info, 1000).ID)
		must(writer.Update(r.ctx, orders, info, v))
		state, err, _ = next()
		r.check(err == nil && state.Value.Equal(info) && fetched.Load() == 1,
			"fetched %d segments: %v", fetched.Load(), err)
	})
}

// segmentedWrites are the writes that take several requests under tightLimit.
// A list of length 0 stands for no record.
func segmentedWrites() map[string][2]ledgerinfo.Info {
	a, b := fixture.NewTopic(1).Tiered(4000), fixture.NewTopic(2).Tiered(4000)
	return map[string][2]ledgerinfo.Info{
		"create": {{}, a}, "replace": {a, b}, "grow": {ledgers(1), a}, "shrink": {a, ledgers(1)}, "delete": {a, {}},
	}
}

// change takes a record from one of those lists to another.
func change(
	ctx context.Context, s *store.Store, n store.Name, v store.Version, to ledgerinfo.Info,
) (store.Version, error) {
	switch {
	case v == store.Version{} && to.Len() == 0:
		return v, nil
	case v == store.Version{}:
		return s.Ledgers().Create(ctx, n, to)
	case to.Len() == 0:
		return store.Version{}, s.Ledgers().Delete(ctx, n, v)
	}
	return s.Ledgers().Update(ctx, n, to, v)
}

// is checks that a record holds one of those lists, and returns its version.
func (r *rig) is(n store.Name, want ledgerinfo.Info) store.Version {
	r.Helper()
	if want.Len() > 0 {
		return r.holds(n, want)
	}
	r.fails(getErr(r.store(native).Ledgers().Get(r.ctx, n)), store.ErrNotFound)
	return store.Version{}
}

func TestCrashAtEachStep(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		s, v := r.store(native), store.Version{}
		for what, values := range segmentedWrites() {
			for commits, done := 0, false; !done; commits++ {
				v = must(change(r.ctx, s, orders, v, values[0]))
				dying, h := r.hookedStore(native)
				h.crashAfter(commits)
				_, err := change(r.ctx, dying, orders, v, values[1])
				done = err == nil
				if !done {
					r.fails(err, store.ErrUnavailable)
				}
				want := values[count(done)]
				r.is(orders, want)
				dry := collect(s.GC(r.ctx, store.GCOptions{DryRun: true}))
				r.check(slices.Equal(dry, r.gc()), "%s: the dry run differs", what)
				v = r.is(orders, want)
				r.tidy()
			}
		}
	})
}

func TestCollectorAtEachStep(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		s, v := r.store(native), store.Version{}
		for _, values := range segmentedWrites() {
			for step, reached := 0, true; reached; step++ {
				v = must(change(r.ctx, s, orders, v, values[0]))
				writer, h := r.hookedStore(native)
				reached = false
				h.onCommit(step, func() { reached = true; r.gc() })
				v = must(change(r.ctx, writer, orders, v, values[1]))
				r.check(r.is(orders, values[1]) == v, "wrong version")
				r.tidy()
			}
		}
	})
}

// The collector sees staged segments as garbage, and the writer then commits
// them before the collector acts.
func TestWriterOvertakesCollector(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		values := segmentedWrites()["replace"]
		v := must(r.store(native).Ledgers().Create(r.ctx, orders, values[0]))
		writer, writerHooks := r.hookedStore(native)
		collector, collectorHooks := r.hookedStore(native)
		staged, surveyed, committed := make(chan bool), make(chan bool), make(chan error)
		writerHooks.beforeCommit = func(ops []backend.Op) error {
			if ops[0].Kind == backend.Set {
				close(staged)
				<-surveyed
			}
			return nil
		}
		collectorHooks.onCommit(0, func() {
			close(surveyed)
			r.ok(<-committed)
		})
		go func() { committed <- errOf(writer.Ledgers().Update(r.ctx, orders, values[1], v)) }()
		<-staged
		found := collect(collector.GC(r.ctx, store.GCOptions{}))
		r.check(len(found) == 1 && found[0].Busy, "gc reports %+v", found)
		r.holds(orders, values[1])
		r.tidy()
	})
}

func TestLedgersWithLargePropertiesStillFit(t *testing.T) {
	t.Parallel()
	r := boltRig(t, stockLimit)
	noise := string(fixture.Read(t, "records/tiered-30000.zstd.bin"))
	var info ledgerinfo.Info
	for id := range 300 {
		properties := ledgerinfo.Properties{}.With("k", noise[id*4000:][:4000])
		info = info.Put(ledgerinfo.Ledger{ID: int64(id), Properties: properties})
	}
	must(r.store(native).Ledgers().Create(r.ctx, orders, info))
	r.holds(orders, info)
}
