package store_test

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
	"github.com/ledgermeta/ledgermeta/stream"
)

// The topics of testdata/pulsar.
var (
	loaded     = name("public/frozen/loaded")
	unloaded   = name("public/frozen/unloaded")
	terminated = name("public/frozen/terminated")
	partition  = name("public/frozen/orders-partition-0")
	shadow     = name("public/frozen/shadow-partition-0")
)

// pulsarRig plants the nodes of a real cluster after it has connected, so the backend
// must notice that the store has become Pulsar's.
func pulsarRig(t *testing.T, version string) *rig {
	r := zkRig(t, zktest.URL(t), zk.Options{})
	r.plantPulsar(version, "/")
	return r
}

func (r *rig) plantPulsar(version string, prefixes ...string) {
	for _, op := range fixture.PulsarNodes(r, version) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(op.Path, prefix) }) {
			r.plant(op.Path, op.Data)
		}
	}
}

// besidePulsar runs named cases side by side, since each may wait out a rollover.
func besidePulsar[C any](t *testing.T, cases map[string]C, test func(*rig, C)) {
	zktest.Require(t)
	var group sync.WaitGroup
	defer group.Wait()
	for what, c := range cases {
		for _, version := range fixture.PulsarVersions {
			group.Go(func() { t.Run(what+"/"+version, func(t *testing.T) { test(pulsarRig(t, version), c) }) })
		}
	}
}

func (r *rig) list(n store.Name) ledgerinfo.Info {
	return valueOf(r.store(store.Options{}).Ledgers().Get(r.ctx, n))
}

func (r *rig) lastLedgerPath(n store.Name) string {
	last, _ := r.list(n).Last()
	return cluster.LedgerPath(last.ID)
}

func (r *rig) uprootAll(root string) {
	for _, path := range slices.Backward(append([]string{root}, r.below(root)...)) {
		// A directory that has been emptied goes by itself.
		_, err := r.driver.Commit(r.ctx, []backend.Op{{Kind: backend.Delete, Path: path}})
		if !errors.Is(err, store.ErrNotFound) {
			r.ok(err)
		}
	}
}

// The states of a ledger, as they are in BookKeeper's protobuf with the tag of the next field.
const open, inRecovery, closed = "\x28\x01\x32", "\x28\x02\x32", "\x28\x03\x32"

// patchLastLedger replaces a part of the metadata of a list's last ledger.
func (r *rig) patchLastLedger(n store.Name, from, to string) {
	path := r.lastLedgerPath(n)
	data := r.data(path)
	r.check(bytes.Contains(data, []byte(from)), "%s lacks %q", path, from)
	r.plant(path, bytes.Replace(data, []byte(from), []byte(to), 1))
}

// load leaves a topic as a broker does that loads it: the list is written, and its last
// ledger is open.
func (r *rig) load(n store.Name) {
	r.patchLastLedger(n, closed, open)
	r.plant(n.Path(), r.data(n.Path()))
}

func withProperty(info ledgerinfo.Info) (ledgerinfo.Info, error) {
	return info.WithProperties(info.Properties().With("padding", strings.Repeat("x", 20_000))), nil
}

func edit(r *rig, s *store.Store, n store.Name) error {
	return getErr(s.Ledgers().Modify(r.ctx, n, withProperty))
}

// firstErr returns the first error of a job, be it the job's own or that of a result.
func firstErr[R any](results func(func(R, error) bool), errOf func(R) error) (first error) {
	for result, err := range results {
		first = cmp.Or(first, err, errOf(result))
	}
	return first
}

// unownedWrites are all the ways to write a topic that Pulsar can load, but for an Owner's.
var unownedWrites = map[string]func(*rig, *store.Store, store.Name) error{
	"edit":    edit,
	"acquire": func(r *rig, s *store.Store, n store.Name) error { return errOf(s.Acquire(r.ctx, n)) },
	"create cursor": func(r *rig, s *store.Store, n store.Name) error {
		return errOf(s.Cursors().Create(r.ctx, n.Cursor("new"), cursorAt(1)))
	},
	"update cursor": func(r *rig, s *store.Store, n store.Name) error {
		v := versionOf(s.Cursors().Get(r.ctx, n.Cursor("sub")))
		return errOf(s.Cursors().Update(r.ctx, n.Cursor("sub"), cursorAt(1), v))
	},
	"delete cursor": func(r *rig, s *store.Store, n store.Name) error {
		return s.Cursors().Delete(r.ctx, n.Cursor("sub"), versionOf(s.Cursors().Get(r.ctx, n.Cursor("sub"))))
	},
	"trim": func(r *rig, s *store.Store, n store.Name) error {
		settings := optional.Of(stream.Settings{RetentionMaxMessages: 1})
		return errOf(s.Trim(r.ctx, n, store.TrimOptions{IgnoreCursors: true, Settings: settings}))
	},
	"recompress": func(r *rig, s *store.Store, n store.Name) error {
		r.plant(n.Path(), must(ledgerinfo.Encode(nil, must(withProperty(r.list(n))), must(codec.New(codec.Options{})))))
		results := s.Recompress(r.ctx, n.Path(), store.RecompressOptions{})
		return firstErr(results, func(r store.Recompressed) error { return r.Err })
	},
	"copy": func(r *rig, s *store.Store, n store.Name) error {
		return r.copyInto(s, n, must(ledgerinfo.Encode(nil, must(withProperty(r.list(n))), nil)))
	},
}

// copyInto copies one record from a file, over whatever is there.
func (r *rig) copyInto(s *store.Store, n store.Name, record []byte) error {
	from := boltRig(r.T, 0)
	from.plant(n.Path(), record)
	results := from.store(store.Options{}).CopyTo(r.ctx, s, store.CopyOptions{Force: true})
	return firstErr(results, func(c store.Copied) error { return c.Err })
}

func (r *rig) restore(n store.Name, info ledgerinfo.Info) error {
	return r.copyInto(r.store(store.Options{}), n, must(ledgerinfo.Encode(nil, info, nil)))
}

func TestOnlyAnUnloadedTopicIsWritten(t *testing.T) {
	t.Parallel()
	besidePulsar(t, unownedWrites, func(r *rig, write func(*rig, *store.Store, store.Name) error) {
		s, h := r.hookedStore(store.Options{})
		h.crashAfter(0)
		broker := must(r.driver.Children(r.ctx, "/loadbalance/brokers"))[0]
		r.plant("/loadbalance/brokers/another:8080", nil)
		r.fails(write(r, s, loaded), store.ErrInUse,
			"so broker "+broker+" has it", "pulsar-admin topics unload persistent://public/frozen/loaded")

		r.ok(write(r, r.store(store.Options{}), unloaded))
		r.ok(write(r, r.store(store.Options{Pulsar: store.PulsarOptions{IgnoreBroker: true}}), loaded))
	})
}

func TestLoadBeforeTheCommitFailsIt(t *testing.T) {
	t.Parallel()
	besidePulsar(t, unownedWrites, func(r *rig, write func(*rig, *store.Store, store.Name) error) {
		s, h := r.hookedStore(store.Options{})
		var before string
		h.onCommit(0, func() {
			r.load(unloaded)
			before = r.contents()
		})
		err := write(r, s, unloaded)
		r.check(errors.Is(err, store.ErrInUse) || errors.Is(err, store.ErrConflict), "the write ended with %v", err)
		r.check(r.contents() == before, "something was written")
	})
}

func TestRolloverIsNotTakenForAnUnload(t *testing.T) {
	t.Parallel()
	r := pulsarRig(t, fixture.PulsarVersions[0])
	r.patchLastLedger(loaded, open, closed)
	rolled := make(chan struct{})
	time.AfterFunc(100*time.Millisecond, func() {
		defer close(rolled)
		r.load(loaded)
	})
	err := unownedWrites["create cursor"](r, r.store(store.Options{}), loaded)
	<-rolled
	r.fails(err, store.ErrInUse)
}

func TestSignsOfABroker(t *testing.T) {
	t.Parallel()
	type sign struct {
		topic  store.Name
		change func(*rig)
		inUse  string // a part of the error, or "" if the topic can be written
	}
	noBroker := func(r *rig) { r.uprootAll("/loadbalance/brokers") }
	besidePulsar(t, map[string]sign{
		"terminated":          {terminated, func(*rig) {}, "terminated topic leaves no trace"},
		"terminated, no one":  {terminated, noBroker, ""},
		"shadow":              {shadow, func(*rig) {}, "shadow topic"},
		"killed broker":       {loaded, noBroker, ""},
		"no bundle owner":     {loaded, func(r *rig) { r.uprootAll("/namespace") }, "so broker 127.0.0.1:"},
		"failed recovery":     {loaded, func(r *rig) { r.patchLastLedger(loaded, open, inRecovery) }, ""},
		"not Pulsar's ledger": {loaded, func(r *rig) { r.patchLastLedger(loaded, "\x06pulsar", "\x06others") }, ""},
		"last ledger lost":    {unloaded, func(r *rig) { r.uproot(r.lastLedgerPath(unloaded)) }, ""},
		"no BookKeeper":       {unloaded, func(r *rig) { r.uprootAll("/ledgers") }, "nothing in /ledgers"},
		"empty BookKeeper": {unloaded, func(r *rig) {
			r.uprootAll("/ledgers")
			r.plant("/ledgers", nil)
		}, "nothing in /ledgers"},
		"unknown format": {unloaded, func(r *rig) { r.patchLastLedger(unloaded, "\t3\n", "\t4\n") }, "no known format"},
		"unknown layout": {unloaded, func(r *rig) {
			r.uproot(r.lastLedgerPath(unloaded))
			r.plant("/ledgers/LAYOUT", []byte("2\norg.apache.bookkeeper.meta.FlatLedgerManagerFactory:1\n"))
		}, "only the hierarchical layout"},
		"no writable bookie": {unloaded, func(r *rig) {
			bookie := r.below("/ledgers/available")[0]
			r.plant("/ledgers/available/readonly/bookie", nil)
			r.uproot(bookie)
		}, "too few bookies"},
		"moved to Oxia": {unloaded, func(r *rig) {
			noBroker(r)
			r.plant("/pulsar/migration-coordinator/migration", fixture.Read(r, "cases/migration-flag.json"))
		}, "stale copy"},
	}, func(r *rig, c sign) {
		c.change(r)
		if err := edit(r, r.store(store.Options{}), c.topic); c.inUse == "" {
			r.ok(err)
		} else {
			r.fails(err, store.ErrInUse, c.inUse)
		}
	})
}

func TestClusterOnThreeEnsembles(t *testing.T) {
	t.Parallel()
	version := fixture.PulsarVersions[0]
	r, bookKeeper, config := zkRig(t, zktest.URL(t), zk.Options{}),
		zkRig(t, zktest.URL(t), zk.Options{}), zkRig(t, zktest.URL(t), zk.Options{})
	r.plantPulsar(version, "/managed-ledgers", "/loadbalance")
	bookKeeper.plantPulsar(version, "/ledgers")
	config.plantPulsar(version, "/admin")
	trim := unownedWrites["trim"]

	blind := r.store(store.Options{})
	r.fails(edit(r, blind, unloaded), store.ErrInUse, "say where BookKeeper's metadata is")
	r.fails(trim(r, blind, partition), cluster.ErrUnreadable, "say where Pulsar's configuration store is")

	elsewhere := store.PulsarOptions{BookKeeper: bookKeeper.backend, ConfigStore: config.backend}
	s := r.store(store.Options{Pulsar: elsewhere})
	r.ok(edit(r, s, unloaded))
	r.ok(trim(r, s, partition))
	r.fails(edit(r, s, loaded), store.ErrInUse, "its last ledger is open")
	r.fails(trim(r, s, shadow), store.ErrShadow)
}

func TestOwnerOfAShadowPartitionTrimsNothing(t *testing.T) {
	t.Parallel()
	r := pulsarRig(t, fixture.PulsarVersions[0])
	s := r.store(store.Options{Pulsar: store.PulsarOptions{IgnoreBroker: true}})
	opts := store.TrimOptions{IgnoreCursors: true, Settings: optional.Of(stream.Settings{RetentionMaxMessages: 1})}
	r.fails(errOf(must(s.Acquire(r.ctx, shadow)).Trim(r.ctx, opts)), store.ErrShadow, "public/frozen/orders")
}

func TestEditsThatWouldLoseMessages(t *testing.T) {
	t.Parallel()
	type change func(r *rig, info ledgerinfo.Info, last ledgerinfo.Ledger) ledgerinfo.Info
	type flaw struct {
		change change
		text   string
	}
	const next = 1 << 40
	counted := func(l ledgerinfo.Ledger, entries int64) ledgerinfo.Ledger {
		l.Entries, l.Size = optional.Of(entries), optional.Of[int64](220)
		return l
	}
	rollWith := func(entries int64) change {
		return func(_ *rig, info ledgerinfo.Info, last ledgerinfo.Ledger) ledgerinfo.Info {
			return info.Put(counted(last, entries), ledgerinfo.Ledger{ID: next})
		}
	}
	besidePulsar(t, map[string]flaw{
		"no figures": {func(_ *rig, info ledgerinfo.Info, _ ledgerinfo.Ledger) ledgerinfo.Info {
			return info.Put(ledgerinfo.Ledger{ID: next})
		}, "BookKeeper has 5 entries of 220 bytes"},
		"counted as empty": {rollWith(0), "BookKeeper has 5 entries"},
		"counted short":    {rollWith(4), "BookKeeper has 5 entries"},
		"figures removed": {func(_ *rig, info ledgerinfo.Info, _ ledgerinfo.Ledger) ledgerinfo.Info {
			first, _ := info.First()
			return info.Put(ledgerinfo.Ledger{ID: first.ID})
		}, "BookKeeper has 10 entries"},
		"another topic's ledger": {func(r *rig, info ledgerinfo.Info, last ledgerinfo.Ledger) ledgerinfo.Info {
			theirs, _ := r.list(terminated).Last()
			return info.Put(counted(last, 5), theirs)
		}, "a broker would adopt it"},
		"offloaded last": {func(_ *rig, info ledgerinfo.Info, last ledgerinfo.Ledger) ledgerinfo.Info {
			last.Offload = optional.Of(ledgerinfo.Offload{Complete: optional.Of(true)})
			return info.Put(last)
		}, "drops its offloaded copy"},
		"end not listed": {func(_ *rig, info ledgerinfo.Info, last ledgerinfo.Ledger) ledgerinfo.Info {
			return info.Remove(last.ID).WithTerminated(optional.Of(ledgerinfo.Position{LedgerID: last.ID}))
		}, "would deliver nothing"},
	}, func(r *rig, c flaw) {
		r.uprootAll("/loadbalance/brokers")
		s, info := r.store(store.Options{}), r.list(unloaded)
		last, _ := info.Last()
		flawed := func(ledgerinfo.Info) (ledgerinfo.Info, error) { return c.change(r, info, last), nil }
		r.fails(getErr(s.Ledgers().Modify(r.ctx, unloaded, flawed)), store.ErrBreaksPulsar, c.text)
		r.ok(r.restore(unloaded, must(flawed(info)))) // a restore repairs the flaw
		site{r}.hasNoFindingAbout(unloaded)
		r.plant(unloaded.Path(), must(ledgerinfo.Encode(nil, info, nil)))
		owner := r.acquire(unloaded)
		r.fails(owner.Update(r.ctx, flawed), store.ErrBreaksPulsar, c.text)
		sound := func(ledgerinfo.Info) (ledgerinfo.Info, error) { return rollWith(5)(r, info, last), nil }
		r.ok(owner.Update(r.ctx, sound))

		// A list that has the flaw already can still be written.
		r.plant(unloaded.Path(), must(ledgerinfo.Encode(nil, must(flawed(info)), nil)))
		r.ok(edit(r, s, unloaded))
		r.ok(r.acquire(unloaded).Update(r.ctx, unchanged))
	})
}

func TestNativeFormatIsRefusedOnPulsarsStore(t *testing.T) {
	t.Parallel()
	r := zkRig(t, zktest.URL(t), zk.Options{})
	s := r.store(native)
	must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
	owner := must(s.Acquire(r.ctx, orders))
	r.plantPulsar(fixture.PulsarVersions[0], "/")

	for _, what := range []string{"edit", "acquire", "create cursor", "update cursor", "trim", "recompress"} {
		r.fails(unownedWrites[what](r, s, unloaded), store.ErrBreaksPulsar, "native format")
	}
	r.fails(errOf(s.Streams().Create(r.ctx, name("new"), stream.Stream{})), store.ErrBreaksPulsar, "native format")
	r.fails(owner.Update(r.ctx, roll), store.ErrBreaksPulsar)
	r.fails(owner.PutCursor(r.ctx, "sub", cursorAt(1)), store.ErrBreaksPulsar)

	for _, record := range [][]byte{r.data(orders.Path()), []byte("damaged")} {
		r.fails(r.copyInto(s, unloaded, record), store.ErrBreaksPulsar, "go down")
	}
	r.ok(edit(r, r.store(store.Options{}), orders)) // which brings the topic back
}

func TestPulsarMakesItsOwnPartitions(t *testing.T) {
	t.Parallel()
	r := pulsarRig(t, fixture.PulsarVersions[0])
	s, topic := r.store(store.Options{}), name("public/frozen/orders")
	create := func(n store.Name) error { return errOf(s.Streams().Create(r.ctx, n, stream.Stream{Partitions: 2})) }
	r.fails(create(name("public/frozen/new")), store.ErrBreaksPulsar,
		"create-partitioned-topic persistent://public/frozen/new ")
	r.fails(create(topic), store.ErrBreaksPulsar, "update-partitioned-topic persistent://public/frozen/orders ")
	r.fails(errOf(s.Ledgers().Create(r.ctx, topic, ledgers())), store.ErrBreaksPulsar, "as a partitioned topic")

	r.plant("/admin/partitioned-topics/public/frozen/persistent/orders", []byte(`{"partitions":3}`))
	r.ok(create(topic))
	r.ok(getErr(s.GrowStream(r.ctx, topic, 3)))
	r.fails(getErr(s.GrowStream(r.ctx, topic, 4)), store.ErrBreaksPulsar, "knows of 3 partitions")
	must(s.Streams().Create(r.ctx, loaded, stream.Stream{})) // adopting writes nothing of Pulsar's
}

func TestOnlyATopicThatPulsarCannotLoadIsDeleted(t *testing.T) {
	t.Parallel()
	besidePulsar(t, map[string]func(*rig){
		"damaged list":   func(r *rig) { r.plant(partition.Path(), []byte("damaged")) },
		"damaged cursor": func(r *rig) { r.plant(partition.Cursor("sub").Path(), []byte("damaged")) },
		"native cursor": func(r *rig) {
			r.plant(partition.Cursor("sub").Path(), must(ledgerinfo.EncodeCursor(nil, cursorAt(1), fixture.Native)))
		},
		"failed recovery":   func(r *rig) { r.patchLastLedger(partition, closed, inRecovery) },
		"unknown to Pulsar": func(r *rig) { r.uproot("/admin/partitioned-topics/public/frozen/persistent/orders") },
	}, func(r *rig, breakTopic func(*rig)) {
		s := r.store(store.Options{DestroyDamaged: true})
		remove := func(n store.Name) error { return s.Destroy(r.ctx, n, keepData) }
		removeStream := func(n store.Name) error {
			return s.Streams().Delete(r.ctx, n, versionOf(s.Streams().Get(r.ctx, n)))
		}
		must(s.Streams().Create(r.ctx, partition, stream.Stream{}))
		must(s.Streams().Create(r.ctx, loaded, stream.Stream{}))

		r.fails(remove(loaded), store.ErrInUse)
		r.fails(removeStream(loaded), store.ErrInUse)
		r.fails(remove(unloaded), store.ErrBreaksPulsar,
			"pulsar-admin topics delete persistent://public/frozen/unloaded`")
		r.fails(removeStream(partition), store.ErrBreaksPulsar,
			"delete-partitioned-topic persistent://public/frozen/orders`")
		breakTopic(r)
		r.ok(remove(partition))
	})
}

func TestWhatTheChecksCost(t *testing.T) {
	t.Parallel()
	server := zktest.Shared(t)
	proxy := zktest.NewProxy(t, server.Addr)
	r := zkRig(t, proxy.URL(server.Chroot(t)), zk.Options{})
	s := r.trimmable(orders)

	var reads atomic.Int64 // of what is not a record of ours
	proxy.Observe(func(request zktest.Request) {
		for _, root := range []string{"/admin", "/ledgers", "/loadbalance", "/namespace", "/pulsar"} {
			if bytes.Contains(request.Bytes, []byte(root)) {
				reads.Add(1)
			}
		}
	})
	r.ok(r.acquire(orders).Update(r.ctx, roll))
	for _, what := range []string{"edit", "create cursor", "update cursor", "delete cursor", "trim"} {
		r.ok(unownedWrites[what](r, s, orders))
	}
	r.check(reads.Load() == 0, "%d requests were made for Pulsar's sake, on a store that is not its", reads.Load())

	r.plantPulsar(fixture.PulsarVersions[0], "/admin", "/ledgers/available", "/loadbalance")
	must(s.Acquire(r.ctx, orders))
	reads.Store(0)
	r.ok(must(s.Acquire(r.ctx, orders)).PutCursor(r.ctx, "sub", cursorAt(5)))
	r.check(reads.Load() == 1, "a handover between our own brokers took %d more requests", reads.Load())
}
