package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
	"github.com/ledgermeta/ledgermeta/stream"
)

// subject lets one test run on each table. Its values carry a counter.
type subject[T any] struct {
	table store.Table[T]
	name  store.Name
	with  func(T, int64) T
	count func(T) int64
}

func (s subject[T]) value(n int64) T {
	var zero T
	return s.with(zero, n)
}

func ledgerSubject(s *store.Store) subject[ledgerinfo.Info] {
	return subject[ledgerinfo.Info]{s.Ledgers(), orders,
		func(in ledgerinfo.Info, n int64) ledgerinfo.Info {
			return in.Put(ledgerinfo.Ledger{ID: 1, Entries: optional.Of(n)})
		},
		func(in ledgerinfo.Info) int64 { l, _ := in.Find(1); return l.Entries.Or(-1) }}
}

func cursorSubject(ctx context.Context, s *store.Store) subject[ledgerinfo.Cursor] {
	parent := name("acme/eu/subscribed")
	must(s.Ledgers().Create(ctx, parent, ledgers(1)))
	return subject[ledgerinfo.Cursor]{s.Cursors(), parent.Cursor("a b"),
		func(c ledgerinfo.Cursor, n int64) ledgerinfo.Cursor {
			return c.WithRanges(slices.Values([]ledgerinfo.Range{{Upper: ledgerinfo.Position{EntryID: n}}}))
		},
		func(c ledgerinfo.Cursor) int64 { return slices.Collect(c.Ranges())[0].Upper.EntryID }}
}

func streamSubject(s *store.Store) subject[stream.Stream] {
	return subject[stream.Stream]{s.Streams(), name("acme/eu/events"),
		func(st stream.Stream, n int64) stream.Stream {
			st.Partitions, st.Config.RetentionMaxBytes = 3, optional.Of(n)
			return st
		},
		func(st stream.Stream) int64 { return st.Config.RetentionMaxBytes.Or(-1) }}
}

func TestEachTable(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		conform(r, ledgerSubject(s))
		conform(r, cursorSubject(r.ctx, s))
		conform(r, streamSubject(s))
	})
}

func conform[T any](r *rig, s subject[T]) {
	checkVersions(r, s)
	checkModify(r, s)
	checkWatch(r, s)
}

func checkVersions[T any](r *rig, s subject[T]) {
	ctx, t, n := r.ctx, s.table, s.name
	r.fails(getErr(t.Get(ctx, n)), store.ErrNotFound, n.String())
	v0 := must(t.Create(ctx, n, s.value(0)))
	r.fails(errOf(t.Create(ctx, n, s.value(9))), store.ErrExists, n.String())
	v1 := must(t.Update(ctx, n, s.value(1), must(store.ParseVersion(v0.String()))))
	r.fails(errOf(t.Update(ctx, n, s.value(9), v0)), store.ErrConflict, n.String())
	r.fails(t.Delete(ctx, n, v0), store.ErrConflict)
	r.fails(errOf(t.Update(ctx, n, s.value(9), store.Version{})), store.ErrInvalidVersion)
	r.fails(t.Delete(ctx, n, store.Version{}), store.ErrInvalidVersion)
	r.fails(errOf(t.Create(ctx, store.Name{}, s.value(9))), store.ErrInvalidName)
	got, v, err := t.Get(ctx, n)
	r.check(err == nil && v == v1 && s.count(got) == 1, "Get = %v, %v, %v", got, v, err)
	r.check(slices.Contains(collect(t.List(ctx, "acme")), n), "%v is not listed", n)

	r.ok(t.Delete(ctx, n, v1))
	err = errOf(t.Update(ctx, n, s.value(9), v1))
	r.fails(err, store.ErrConflict)
	r.fails(err, store.ErrNotFound)
	again := must(t.Create(ctx, n, s.value(0)))
	r.fails(errOf(t.Update(ctx, n, s.value(9), v0)), store.ErrConflict)
	r.ok(t.Delete(ctx, n, again))
}

func checkModify[T any](r *rig, s subject[T]) {
	ctx, t, n := r.ctx, s.table, s.name
	raise := func(v T) (T, error) { return s.with(v, s.count(v)+1), ctx.Err() }
	r.fails(getErr(t.Modify(ctx, n, raise)), store.ErrNotFound)
	must(t.Create(ctx, n, s.value(0)))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 5 {
				valueOf(t.Modify(ctx, n, raise))
			}
		})
	}
	wg.Wait()
	before := versionOf(t.Get(ctx, n))
	got, v, err := t.Modify(ctx, n, func(v T) (T, error) { return v, nil })
	r.check(err == nil && s.count(got) == 20 && v == before, "Modify = %v, %v, %v", got, v, err)
	refusal := errors.New("no")
	r.fails(getErr(t.Modify(ctx, n, func(v T) (T, error) { return s.with(v, 99), refusal })), refusal)
	r.ok(t.Delete(ctx, n, before))
}

func checkWatch[T any](r *rig, s subject[T]) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	next, stop := iter.Pull2(s.table.Watch(ctx, s.name))
	defer stop()
	expect := func(v store.Version, count int64) {
		r.Helper()
		state, err, _ := next()
		exists := v != store.Version{}
		r.check(err == nil && state.Version == v && state.Exists == exists &&
			(!exists || s.count(state.Value) == count),
			"watched %+v, %v; want %v", state, err, v)
	}
	expect(store.Version{}, 0)
	v := must(s.table.Create(ctx, s.name, s.value(0)))
	expect(v, 0)
	for i := range int64(5) { // the consumer is away, and holds nobody up
		v = must(s.table.Update(ctx, s.name, s.value(i+1), v))
	}
	expect(v, 5)
	r.ok(s.table.Delete(ctx, s.name, v))
	expect(store.Version{}, 0)
	cancel()
	_, err, _ := next()
	r.fails(err, context.Canceled)
}

func TestWatchGoesOnPastDamageAndEndsWithClose(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		r.plant(orders.Path(), []byte{0x47, 0x78})
		next, stop := iter.Pull2(s.Ledgers().Watch(r.ctx, orders))
		defer stop()
		state, err, _ := next()
		r.fails(err, store.ErrCorrupt)
		must(s.Ledgers().Update(r.ctx, orders, ledgers(1), state.Version))
		state, err, _ = next()
		r.check(err == nil && state.Value.Len() == 1, "after the repair: %+v, %v", state, err)
		r.ok(s.Close())
		_, err, _ = next()
		r.fails(err, store.ErrClosed)
	})
}

func TestVersionOfAnotherRecordIsRefused(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2})) // one commit makes both
		v := versionOf(s.Ledgers().Get(r.ctx, orders.Partition(0, 2)))
		r.fails(errOf(s.Ledgers().Update(r.ctx, orders.Partition(1, 2), ledgers(1), v)), store.ErrConflict)
	})
}

func TestReadsWhatPulsarLeftAndCreatesNothing(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		r.fails(getErr(s.Ledgers().Get(r.ctx, orders)), store.ErrNotFound)
		r.fails(errOf(s.OpenPartition(r.ctx, orders, 0)), store.ErrNotFound)
		reports := collect(s.Scan(r.ctx, "", store.ScanOptions{}))
		r.check(len(reports) == 0 && len(r.below("/")) == 0, "reading made %v", r.below("/"))

		files := []string{"empty.none.bin", "tiered-100.txt", "tiered-100.zlib.bin", "unknown-fields.none.bin"}
		for _, file := range files {
			data := fixture.Read(t, "records/"+file)
			r.plant(orders.Path(), data)
			r.holds(orders, must(ledgerinfo.Decode(data, nil)))
			r.check(bytes.Equal(valueOf(s.Ledgers().Raw(r.ctx, orders)), data), "Raw changed %s", file)
		}
		r.plant(orders.Path(), fixture.Read(t, "records/cursor-1000.zstd.bin"))
		r.fails(getErr(s.Ledgers().Get(r.ctx, orders)), ledgerinfo.ErrWrongKind, orders.String())
		must(s.Ledgers().Update(r.ctx, orders, ledgers(1), versionOf(s.Ledgers().Raw(r.ctx, orders))))
	})
}

func TestCursorsNeedTheirList(t *testing.T) {
	t.Parallel()
	onBoth(t, 2000, func(r *rig) {
		s := r.store(store.Options{
			CursorCodec: fixture.Plain,
			Codec:       fixture.Codec(codec.Options{Compression: codec.Zstd}),
		})
		r.fails(errOf(s.Cursors().Create(r.ctx, orders.Cursor("a"), cursorAt(1))), store.ErrNotFound, "its ledger list")
		r.fails(errOf(s.CursorsOf(r.ctx, orders)), store.ErrNotFound)
		for _, bad := range []store.Name{orders, orders.Cursor(""), orders.Cursor("..")} {
			r.fails(errOf(s.Cursors().Create(r.ctx, bad, cursorAt(1))), store.ErrInvalidName)
		}
		for _, count := range []int{2, 100} { // one request, and several
			v := must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
			for i := range count {
				must(s.Cursors().Create(r.ctx, orders.Cursor(fmt.Sprint(i)), fixture.NewTopic(1).Cursor(50)))
			}
			r.check(!must(codec.Inspect(r.data(orders.Cursor("0").Path()))).Enveloped, "the cursor codec was not used")
			r.fails(s.Ledgers().Delete(r.ctx, orders, v), store.ErrHasCursors)
			r.check(len(must(s.CursorsOf(r.ctx, orders))) == count, "a refused delete took cursors")

			racing, h := r.hookedStore(store.Options{})
			h.onCommit(2, func() { must(s.Cursors().Create(r.ctx, orders.Cursor("late"), cursorAt(1))) })
			r.ok(racing.Destroy(r.ctx, orders, keepData))
			r.check(len(r.below("/managed-ledgers")) == 0, "left %v", r.below("/managed-ledgers"))
		}
	})
}

func TestList(t *testing.T) {
	t.Parallel()
	const p = "persistent://"
	all := []string{
		"/managed-ledgers/a/n/segment/x/0000-ffff-1", p + "a-b/n/x", p + "a/c/n/old",
		p + "a/n/ord ers", p + "a/n/orders", p + "a/n/other", p + "a/n2/x", p + "a/persistent/x",
	}
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		for _, n := range all {
			must(s.Ledgers().Create(r.ctx, name(n), ledgerinfo.Info{}))
			must(s.Cursors().Create(r.ctx, name(n).Cursor("persistent"), cursorAt(1)))
		}
		for prefix, want := range map[string][]string{
			"": all, "/managed-ledgers": all, "a-b": all[1:2], "nobody": nil,
			p + "a/n/ord": all[3:5], "a/n2/": all[6:7],
			"a/c/n": all[2:3], "a/c/n/ol": all[2:3], "/managed-ledgers/a/n/segment": all[:1],
			"/managed-ledgers/a/n/persistent/orders": all[4:5],
		} {
			got := fmt.Sprint(collect(s.Ledgers().List(r.ctx, prefix)))
			r.check(got == fmt.Sprint(want), "prefix %q lists %v, want %v", prefix, got, want)
			cursors := collect(s.Cursors().List(r.ctx, prefix))
			r.check(len(cursors) == len(want), "prefix %q has the wrong cursors", prefix)
		}
		r.fails(lastErr(s.Ledgers().List(r.ctx, "../x")), store.ErrInvalidName)
		r.ok(s.Close())
		r.fails(lastErr(s.Ledgers().List(r.ctx, "")), store.ErrClosed)
	})
}

func TestTooLargeIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	big := must(ledgerinfo.Decode(fixture.Read(t, "records/offloaded-30000.zstd.bin"), nil))
	onBoth(t, stockLimit, func(r *rig) {
		s := r.store(store.Options{})
		v := must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
		size := len(must(ledgerinfo.Encode(nil, big, nil)))
		r.fails(errOf(s.Ledgers().Update(r.ctx, orders, big, v)), store.ErrTooLarge,
			orders.String(), fmt.Sprint(size), "1048575", "native", "jute.maxbuffer")
		r.check(r.holds(orders, ledgers(1)) == v, "the version moved")
	})
	t.Run("10 MiB", func(t *testing.T) {
		server := zktest.NewServer(t, zktest.Options{MaxBuffer: 10 << 20})
		r := zkRig(t, server.URL(t), zk.Options{MaxRequestSize: 10 << 20})
		must(r.store(store.Options{Codec: fixture.Plain}).Ledgers().Create(r.ctx, orders, big))
		r.holds(orders, big)
	})
}

func TestObserverAndTimeout(t *testing.T) {
	t.Parallel()
	proxy := zktest.NewProxy(t, zktest.Shared(t).Addr)
	r := zkRig(t, proxy.URL(zktest.Shared(t).Chroot(t)), zk.Options{})
	var events []store.Event
	s := r.store(store.Options{Observer: func(e store.Event) { events = append(events, e) }})
	info := fixture.NewTopic(1).Tiered(1000)
	must(s.Ledgers().Create(r.ctx, orders, info))
	valueOf(s.Ledgers().Get(r.ctx, orders))
	r.fails(s.Ledgers().Delete(r.ctx, orders, store.Version{}), store.ErrInvalidVersion)
	plain, stored := len(must(ledgerinfo.Encode(nil, info, fixture.Plain))), len(r.data(orders.Path()))
	r.check(len(events) == 3 && events[2].Op == "delete" && events[2].Err != nil, "events: %+v", events)
	for i, op := range []string{"Create", "Get"} {
		want := store.Event{
			Op: strings.ToLower(op), Call: "Table." + op, Kind: store.KindLedgers, Name: orders,
			Duration: events[i].Duration, PlainBytes: plain, StoredBytes: stored,
		}
		r.check(events[i] == want && want.Duration > 0, "event %+v, want %+v", events[i], want)
	}

	proxy.Refuse()
	err := getErr(r.store(store.Options{Timeout: 50 * time.Millisecond}).Ledgers().Get(r.ctx, orders))
	r.fails(err, store.ErrUnavailable)
	r.fails(err, context.DeadlineExceeded)
}
