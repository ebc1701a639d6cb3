package store_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
	"github.com/ledgermeta/ledgermeta/stream"
)

// A CreateStreamRequest: 2 partitions, 1 GiB, an age of explicitly 0, a segment
// age of an hour, compaction on, and encryption explicitly off.
const request = "0a086f72646572732e3e12066f72646572731a016720032802320608808080800442005a050880dddb016a020801920100"

func checkOverridesSurvive(r *rig, interrupt func()) {
	st := must(stream.ParseCreateRequest(must(hex.DecodeString(request))))
	must(r.store(store.Options{}).Streams().Create(r.ctx, name(st.Name), st))
	interrupt()
	defaults := stream.Config{
		RetentionMaxAge:      optional.Of(time.Minute),
		Encryption:           optional.Of(true),
		RetentionMaxMessages: optional.Of[int64](7),
	}
	p := must(r.store(store.Options{StreamDefaults: defaults}).OpenPartition(r.ctx, name("orders"), 1))
	s := p.Settings
	r.check(p.Name == name("orders-partition-1") && p.Ledgers.Len() == 0 && p.Stream.Config == st.Config &&
		p.Stream.Subject == "orders.>" && !p.Stream.Created.IsZero(), "opened %+v", p)
	r.check(s.RetentionMaxBytes == 1<<30 && s.RetentionMaxAge == 0 && s.SegmentMaxAge == time.Hour &&
		s.CompactEnabled && !s.Encryption && s.RetentionMaxMessages == 7, "settings are %+v", s)
}

func TestOverridesSurvive(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) { checkOverridesSurvive(r, r.reopen) })
	t.Run("restart", func(t *testing.T) {
		server := zktest.NewServer(t, zktest.Options{})
		checkOverridesSurvive(zkRig(t, server.URL(t), zk.Options{}), func() { server.Restart(t) })
	})
}

func TestUnreadableOverridesAreNeverDefaults(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
		r.fails(errOf(s.OpenPartition(r.ctx, orders, 0)), store.ErrNoStream)
		must(s.Streams().Create(r.ctx, orders, stream.Stream{}))
		r.fails(errOf(s.OpenPartition(r.ctx, orders, 1)), store.ErrNotFound, "partition 1")

		r.uproot(orders.Path())
		r.fails(errOf(s.OpenPartition(r.ctx, orders, 0)), store.ErrCorrupt, "is missing")
		must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))

		const path = "/ledgermeta/streams/acme/eu/orders"
		good := r.data(path)
		bare := must(fixture.Native.Decode(nil, good))
		for _, damaged := range [][]byte{nil, good[:len(good)-1], bare} {
			r.plant(path, damaged)
			r.fails(errOf(s.OpenPartition(r.ctx, orders, 0)), store.ErrCorrupt)
			r.fails(errOf(s.Trim(r.ctx, orders, store.TrimOptions{})), store.ErrCorrupt)
		}
		r.ok(s.Streams().Delete(r.ctx, orders, versionOf(s.Streams().Raw(r.ctx, orders))))
		r.holds(orders, ledgers(1))
	})
}

func TestCreateAdoptsListsUntouched(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		first, late := orders.Partition(0, 3), orders.Partition(2, 3)
		v := must(s.Ledgers().Create(r.ctx, first, ledgers(1, 2)))
		racing, h := r.hookedStore(store.Options{})
		h.onCommit(0, func() { must(s.Ledgers().Create(r.ctx, late, ledgers(3))) })
		must(racing.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 3}))
		r.check(r.holds(first, ledgers(1, 2)) == v, "the adopted list's version moved")
		r.holds(orders.Partition(1, 3), ledgers())
		r.holds(late, ledgers(3))
		owner, index, err := s.StreamOf(r.ctx, late)
		r.check(owner == orders && index == 2 && err == nil, "StreamOf = %v, %d, %v", owner, index, err)
	})
}

func TestOfRacingCreatesOneWinsWhole(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		results := make([]error, 6)
		var wg sync.WaitGroup
		for i := range results {
			wg.Go(func() { results[i] = errOf(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: i + 1})) })
		}
		wg.Wait()
		won := valueOf(s.Streams().Get(r.ctx, orders)).Partitions
		for i, err := range results {
			winner := i+1 == won
			r.check(winner && err == nil || !winner && errors.Is(err, store.ErrExists),
				"%d won, and %d got %v", won, i+1, err)
		}
		r.check(len(collect(s.Ledgers().List(r.ctx, ""))) == won, "a loser left ledger lists")
	})
}

func TestTwoStreamsCannotShareOneList(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		for round := range 4 { // in either order, without the shared node and then with it
			base := fmt.Sprint("s", round)
			rivals := [2]func(*store.Store) error{
				func(s *store.Store) error {
					return errOf(s.Streams().Create(r.ctx, name(base), stream.Stream{Partitions: 2}))
				},
				func(s *store.Store) error {
					return errOf(s.Streams().Create(r.ctx, name(base+"-partition-1"), stream.Stream{}))
				},
			}
			// With the lists there already, only the reservation can stop the second.
			r.plant(name(base+"-partition-0").Path(), nil)
			r.plant(name(base+"-partition-1").Path(), nil)
			racing, h := r.hookedStore(store.Options{})
			h.onCommit(0, func() { r.ok(rivals[round%2](s)) })
			r.fails(rivals[1-round%2](racing), store.ErrExists, "belongs to stream")
		}
		must(s.Streams().Create(r.ctx, name("s0-partition-2"), stream.Stream{}))
		must(s.Streams().Create(r.ctx, name("s0-partition-01"), stream.Stream{}))
		must(s.Streams().Create(r.ctx, name("s0-partition-0"), stream.Stream{Partitions: 2}))
	})
}

func TestPartitionLimits(t *testing.T) {
	t.Parallel()
	onBoth(t, stockLimit, func(r *rig) {
		s := r.store(store.Options{})
		r.fails(errOf(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 4097})), stream.ErrInvalid, "4096")
		long := name(fmt.Sprintf("%0300d", 1))
		r.fails(errOf(s.Streams().Create(r.ctx, long, stream.Stream{Partitions: 4096})),
			store.ErrTooLarge, "fewer partitions")
		bad := stream.Stream{Config: stream.Config{RetentionMaxBytes: optional.Of[int64](-1)}}
		r.fails(errOf(s.Streams().Create(r.ctx, orders, bad)), stream.ErrInvalid, "retention.max.bytes")
		r.fails(errOf(s.Streams().Create(r.ctx, orders, stream.Stream{Name: "other"})), stream.ErrInvalid)
		dot := name("/managed-ledgers/a/b/persistent/%2E")
		r.fails(errOf(s.Streams().Create(r.ctx, dot, stream.Stream{})), store.ErrInvalidName)
		r.check(len(r.below("/")) == 0, "refusals stored %v", r.below("/"))

		v := must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 4096}))
		r.check(len(collect(s.Ledgers().List(r.ctx, ""))) == 4096, "lists are missing")
		r.ok(s.Streams().Delete(r.ctx, orders, v))
		r.check(len(r.below("/managed-ledgers")) == 0, "lists are left")
	})
}

func setKey(key, value string) func(stream.Stream) (stream.Stream, error) {
	return func(st stream.Stream) (stream.Stream, error) {
		err := st.Config.Set(key, value)
		return st, err
	}
}

func TestChangingOverrides(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Config: stream.Config{Encryption: optional.Of(false)}}))
		listVersion := r.holds(orders, ledgers())
		next, stop := iter.Pull2(s.Streams().Watch(r.ctx, orders))
		defer stop()
		_, _, _ = next()

		racing, h := r.hookedStore(store.Options{})
		h.onCommit(0, func() { valueOf(s.Streams().Modify(r.ctx, orders, setKey("retention.max.age", "0"))) })
		valueOf(racing.Streams().Modify(r.ctx, orders, setKey("compact.enabled", "false")))
		want := stream.Config{
			Encryption:      optional.Of(false),
			RetentionMaxAge: optional.Of[time.Duration](0),
			CompactEnabled:  optional.Of(false),
		}
		state, err, _ := next()
		r.check(err == nil && state.Value.Config == want, "watched %v, %v", state.Value.Config, err)
		r.check(r.holds(orders, ledgers()) == listVersion, "the ledger list's version moved")

		for key, change := range map[string]func(*stream.Stream){
			"encryption":          func(st *stream.Stream) { st.Config.Encryption = optional.Of(true) },
			"partitions":          func(st *stream.Stream) { st.Partitions = 2 },
			"creation time":       func(st *stream.Stream) { st.Created = time.Unix(1, 0) },
			"Deleting":            func(st *stream.Stream) { st.Deleting = true },
			"min.insync.replicas": func(st *stream.Stream) { st.Config.MinISR = optional.Of[int32](2) },
		} {
			st := state.Value
			change(&st)
			r.fails(errOf(s.Streams().Update(r.ctx, orders, st, state.Version)), stream.ErrInvalid, key)
		}
	})
}

func TestEncryptionStaysWhenTheDefaultChanges(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	withDefault := func(on bool) *store.Store {
		return r.store(store.Options{StreamDefaults: stream.Config{Encryption: optional.Of(on)}})
	}
	encrypts := func(s *store.Store, n store.Name) bool {
		return must(s.OpenPartition(r.ctx, n, 0)).Settings.Encryption
	}
	for _, on := range []bool{false, true} {
		n := name(fmt.Sprint("created-", on))
		v := must(withDefault(on).Streams().Create(r.ctx, n, stream.Stream{}))
		must(withDefault(on).Streams().Update(r.ctx, n, stream.Stream{Group: "g"}, v))
		r.check(encrypts(withDefault(!on), n) == on, "encryption has flipped from %v", on)
	}

	// An earlier release stored none. It can be stored once, as it is in force.
	old := stream.Stream{Name: "orders"}
	r.plant("/ledgermeta/streams/acme/eu/orders", must(fixture.Native.Encode(nil, must(old.MarshalBinary()))))
	r.plant(orders.Path(), nil)
	r.fails(getErr(withDefault(true).Streams().Modify(r.ctx, orders, setKey("encryption", "false"))), stream.ErrInvalid)
	valueOf(withDefault(true).Streams().Modify(r.ctx, orders, setKey("encryption", "true")))
	r.check(encrypts(withDefault(false), orders), "the older stream's encryption has flipped")
}

func TestInterruptedDeleteCanBeRunAgain(t *testing.T) {
	t.Parallel()
	onBoth(t, 30_000, func(r *rig) {
		s := r.store(store.Options{Codec: fixture.Native})
		const partitions = 150
		for commits, finished := 0, false; !finished; commits++ {
			v := must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: partitions}))
			for i := range 25 {
				cursor := orders.Partition(i, partitions).Cursor(fmt.Sprintf("%01500d", i))
				must(s.Cursors().Create(r.ctx, cursor, cursorAt(1)))
			}
			dying, h := r.hookedStore(store.Options{})
			h.crashAfter(commits)
			switch err := dying.Streams().Delete(r.ctx, orders, v); {
			case err == nil:
				r.check(commits > 3, "the deletion took only %d commits", commits)
				finished = true
			case commits == 0:
				r.fails(err, store.ErrUnavailable)
				must(s.OpenPartition(r.ctx, orders, 0))
			default:
				r.fails(err, store.ErrOutcomeUnknown, "run it again")
				r.check(!errors.Is(err, store.ErrUnavailable), "%v says that nothing happened", err)
				r.fails(errOf(s.OpenPartition(r.ctx, orders, partitions-1)), store.ErrNotFound, "being deleted")
				r.fails(getErr(s.Streams().Modify(r.ctx, orders, setKey("compact.enabled", "true"))), stream.ErrInvalid)
			}
			if !finished {
				r.ok(s.Streams().Delete(r.ctx, orders, v))
			}
			r.gc()
			for _, root := range []string{"/managed-ledgers", "/ledgermeta/streams", "/ledgermeta/segments"} {
				r.check(len(r.below(root)) == 0, "after %d commits, left %v", commits, r.below(root))
			}
		}
	})
}

func TestDeletionNamesAStrayNode(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		must(r.store(store.Options{}).Streams().Create(r.ctx, orders, stream.Stream{}))
		cursor := orders.Cursor("sub").Path()
		r.plant(cursor, must(ledgerinfo.EncodeCursor(nil, cursorAt(1), nil)))
		r.plant(cursor+"/stray", nil)
		before := r.contents()
		s, h := r.hookedStore(store.Options{})
		commits := 0
		h.beforeCommit = func([]backend.Op) error {
			commits++
			return nil
		}
		for _, err := range []error{
			s.Streams().Delete(r.ctx, orders, versionOf(s.Streams().Get(r.ctx, orders))),
			s.Destroy(r.ctx, orders, keepData),
		} {
			r.fails(err, backend.ErrNotEmpty, cursor+": node has children")
			r.check(!errors.Is(err, store.ErrUnavailable), "%v blames the store", err)
		}
		r.check(commits == 1 && r.contents() == before, "the two refusals took %d commits", commits)
	})
}

func TestGrowStream(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s, h := r.hookedStore(store.Options{})
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2, Config: keepTwo}))
		owner := r.acquire(orders.Partition(0, 2))
		adopted := must(s.Ledgers().Create(r.ctx, orders.Partition(3, 4), ledgers(7)))

		h.crashAfter(0)
		r.fails(getErr(s.GrowStream(r.ctx, orders, 4)), store.ErrUnavailable)
		r.fails(getErr(s.Ledgers().Get(r.ctx, orders.Partition(2, 4))), store.ErrNotFound)

		h.crashAfter(1) // so it is one commit, and the second call makes none
		config := keepTwo
		config.Encryption = optional.Of(false)
		for range 2 {
			st, v, err := s.GrowStream(r.ctx, orders, 4)
			r.ok(err)
			stored := must(s.Streams().GetStored(r.ctx, orders))
			r.check(st == stored.Value && v == stored.Version && st.Partitions == 4 && st.Config == config,
				"it grew into %+v", st)
		}
		r.check(must(s.OpenPartition(r.ctx, orders, 2)).Ledgers.Len() == 0, "the new partition is not empty")
		r.check(must(s.OpenPartition(r.ctx, orders, 3)).Version == adopted, "the adopted list was written")
		r.ok(owner.Update(r.ctx, roll))
	})
}

func TestGrowStreamRefusals(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 3}))
		single := orders.Partition(4, 5)
		must(s.Streams().Create(r.ctx, single, stream.Stream{}))
		before := r.contents()

		r.fails(getErr(s.GrowStream(r.ctx, orders, 2)), stream.ErrInvalid, "cannot shrink")
		r.fails(getErr(s.GrowStream(r.ctx, orders, stream.MaxPartitions+1)), stream.ErrInvalid)
		r.fails(getErr(s.GrowStream(r.ctx, orders, 5)), store.ErrExists, "belongs to stream")
		r.fails(getErr(s.GrowStream(r.ctx, single, 2)), stream.ErrInvalid, "would rename its ledger list")
		r.fails(getErr(s.GrowStream(r.ctx, name("missing"), 2)), store.ErrNotFound)
		r.check(r.contents() == before, "a refusal has written")
	})
}

func TestGrowStreamMeetsARival(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		rival func(*rig, *store.Store)
		want  error
	}{
		"that takes a new list": {func(r *rig, s *store.Store) {
			must(s.Streams().Create(r.ctx, orders.Partition(2, 3), stream.Stream{}))
		}, store.ErrExists},
		"that deletes the stream": {func(r *rig, s *store.Store) {
			r.ok(s.Streams().Delete(r.ctx, orders, versionOf(s.Streams().Get(r.ctx, orders))))
		}, store.ErrNotFound},
		"that changes a setting": {func(r *rig, s *store.Store) {
			valueOf(s.Streams().Modify(r.ctx, orders, setKey("compact.enabled", "true")))
		}, nil},
	} {
		t.Run(what, func(t *testing.T) {
			onBoth(t, 0, func(r *rig) {
				s, h := r.hookedStore(store.Options{})
				must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2}))
				h.onCommit(0, func() { c.rival(r, r.store(store.Options{})) })
				st, _, err := s.GrowStream(r.ctx, orders, 3)
				r.check(errors.Is(err, c.want), "got %v, want %v", err, c.want)
				r.check(err != nil || st.Config.CompactEnabled.IsSet(), "the rival's change is lost: %+v", st)
			})
		})
	}
}
