package store_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// keepTwo keeps the last two of the ledgers that the function ledgers makes.
var keepTwo = stream.Config{
	RetentionMaxMessages: optional.Of[int64](20),
	RetentionMaxAge:      optional.Of[time.Duration](0),
}

// trimmable makes a stream that keeps two of its five ledgers, with one cursor
// at the end.
func (r *rig) trimmable(n store.Name) *store.Store {
	s := r.store(store.Options{})
	must(s.Ledgers().Create(r.ctx, n, ledgers(1, 2, 3, 4, 5)))
	must(s.Cursors().Create(r.ctx, n.Cursor("sub"), cursorAt(5)))
	must(s.Streams().Create(r.ctx, n, stream.Stream{Config: keepTwo}))
	return s
}

func TestTrim(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		must(s.Cursors().Create(r.ctx, orders.Cursor("slow"), cursorAt(2)))
		dry := must(s.Trim(r.ctx, orders, store.TrimOptions{DryRun: true, IgnoreCursors: true}))
		r.check(len(dry.Plan.Drop) == 3 && dry.Version == r.holds(orders, ledgers(1, 2, 3, 4, 5)), "dry run: %+v", dry)

		got := must(s.Trim(r.ctx, orders, store.TrimOptions{}))
		r.check(len(got.Plan.Drop) == 1 && got.Plan.HeldBy == "slow" && got.Plan.Rule == stream.RuleMessages,
			"plan: %+v", got.Plan)
		r.check(got.Version == r.holds(orders, ledgers(2, 3, 4, 5)) && got.Ledgers.Len() == 4, "result: %+v", got)
		again := must(s.Trim(r.ctx, orders, store.TrimOptions{}))
		r.check(len(again.Plan.Drop) == 0 && again.Version == got.Version, "a second trim wrote: %+v", again)
	})
}

func TestTrimNoticesChangesBeforeItsCommit(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.store(store.Options{})
		for i, c := range []struct {
			change func(store.Name)
			left   ledgerinfo.Info
		}{
			{func(n store.Name) {
				r.plant(n.Cursor("sub").Path(), must(ledgerinfo.EncodeCursor(nil, cursorAt(2), nil)))
			}, ledgers(2, 3, 4, 5)},
			{func(n store.Name) {
				valueOf(s.Streams().Modify(r.ctx, n, setKey("retention.max.messages", "30")))
			}, ledgers(3, 4, 5)},
			{func(n store.Name) {
				r.plant(n.Path(), must(ledgerinfo.Encode(nil, ledgers(1, 2, 3, 4, 5, 6), nil)))
			}, ledgers(5, 6)},
			{func(n store.Name) { r.uproot(n.Cursor("sub").Path()) }, ledgers(4, 5)},
		} {
			n := name(fmt.Sprint("s", i))
			r.trimmable(n)
			racing, h := r.hookedStore(store.Options{})
			h.onCommit(0, func() { c.change(n) })
			got := must(racing.Trim(r.ctx, n, store.TrimOptions{}))
			first, _ := c.left.First()
			r.holds(n, c.left)
			r.check(int64(len(got.Plan.Drop)) == first.ID-1, "case %d hands back %v", i, got.Plan.Drop)
		}
	})
}

// lagging is a driver whose server does not list one node until Sync is called.
type lagging struct {
	backend.Driver
	unseen string // the node's name
	synced atomic.Bool
}

func (d *lagging) Sync(ctx context.Context) error {
	d.synced.Store(true)
	return d.Driver.Sync(ctx)
}

func (d *lagging) Children(ctx context.Context, path string) ([]string, error) {
	names, err := d.Driver.Children(ctx, path)
	return slices.DeleteFunc(names, func(name string) bool { return name == d.unseen && !d.synced.Load() }), err
}

func TestTrimFindsACursorThatItsServerHasNotHeardOf(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		must(r.trimmable(orders).Cursors().Create(r.ctx, orders.Cursor("new"), cursorAt(1)))
		s := must(store.New(backend.NewHandle(&lagging{Driver: r.driver, unseen: "new"}), store.Options{}))
		must(s.Trim(r.ctx, orders, store.TrimOptions{}))
		r.holds(orders, ledgers(1, 2, 3, 4, 5))
	})
}

func TestTrimRefusals(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		trim := func(s *store.Store, n store.Name) error {
			got, err := s.Trim(r.ctx, n, store.TrimOptions{})
			r.check(len(got.Plan.Drop) == 0, "handed back %v beside %v", got.Plan.Drop, err)
			return err
		}
		must(s.Ledgers().Create(r.ctx, name("pulsars"), ledgers(1, 2)))
		r.plant(name("pulsars").Cursor("bad").Path(), nil)
		r.fails(trim(s, name("pulsars")), store.ErrNoStream)
		r.fails(trim(s, name("missing")), store.ErrNotFound)

		unsure, h := r.hookedStore(store.Options{})
		h.beforeCommit = func([]backend.Op) error { return store.ErrOutcomeUnknown }
		r.fails(trim(unsure, orders), store.ErrOutcomeUnknown)

		bad := orders.Cursor("bad")
		must(s.Cursors().Create(r.ctx, bad, ledgerinfo.Cursor{}))
		r.fails(trim(s, orders), store.ErrCorrupt, "bad", "no mark-delete position")
		r.plant(bad.Path(), nil)
		r.fails(trim(s, orders), store.ErrCorrupt, "bad")
		r.holds(orders, ledgers(1, 2, 3, 4, 5))
	})
}

func TestTrimNamesContention(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		s, h := r.hookedStore(store.Options{})
		cursor := orders.Cursor("sub").Path()
		h.beforeCommit = func([]backend.Op) error {
			r.plant(cursor, r.data(cursor))
			return nil
		}
		r.fails(errOf(s.Trim(r.ctx, orders, store.TrimOptions{})), store.ErrUnavailable, "contention", cursor)

		// A snapshot whose live position is given need not rest.
		snapshot := cursorAt(3)
		snapshot.CursorsLedgerID = optional.Of[int64](77)
		r.plant(cursor, must(ledgerinfo.EncodeCursor(nil, snapshot, nil)))
		must(s.Trim(r.ctx, orders, store.TrimOptions{Live: map[string]ledgerinfo.Position{"sub": {LedgerID: 3}}}))
		r.holds(orders, ledgers(3, 4, 5))
	})
}

// bothTrims returns the two ways to trim a list.
func (r *rig) bothTrims(n store.Name) []func(store.TrimOptions) (store.Trimmed, error) {
	return []func(store.TrimOptions) (store.Trimmed, error){
		func(opts store.TrimOptions) (store.Trimmed, error) {
			return r.store(store.Options{}).Trim(r.ctx, n, opts)
		},
		func(opts store.TrimOptions) (store.Trimmed, error) { return r.acquire(n).Trim(r.ctx, opts) },
	}
}

func TestSnapshotHoldsEverythingBack(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		snapshot := cursorAt(5)
		snapshot.CursorsLedgerID = optional.Of[int64](77)
		must(r.trimmable(orders).Cursors().Create(r.ctx, orders.Cursor("snapshot"), snapshot))
		for _, trim := range r.bothTrims(orders) {
			for want, opts := range map[int]store.TrimOptions{
				0: {},
				1: {DryRun: true, Live: map[string]ledgerinfo.Position{"snapshot": {LedgerID: 2}}},
				3: {DryRun: true, TrustSnapshots: true},
			} {
				plan := must(trim(opts)).Plan
				r.check(len(plan.Drop) == want && (want == 3 || plan.HeldBy == "snapshot"), "with %+v: %+v", opts, plan)
			}
		}
	})
}

func TestShadowTopicIsNeverTrimmed(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.trimmable(orders)
		source := ledgerinfo.Properties{}.With("PULSAR.SHADOW_SOURCE", "persistent://acme/eu/source")
		shadow := ledgers(1, 2, 3, 4, 5).WithProperties(source)
		r.plant(orders.Path(), must(ledgerinfo.Encode(nil, shadow, nil)))
		for _, trim := range r.bothTrims(orders) {
			r.fails(errOf(trim(store.TrimOptions{IgnoreCursors: true})), store.ErrShadow, "acme/eu/source")
		}
		r.holds(orders, shadow)
		plan := stream.Resolve(keepTwo, stream.Config{}).Retain(shadow, stream.Retention{})
		r.check(len(plan.Drop) == 0, "Retain drops %v", plan.Drop)
	})
}

func TestStoreTrimRespectsOnlyStatedLimits(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	s, lone := r.store(store.Options{}), name("lone")
	must(s.Ledgers().Create(r.ctx, orders, ledgers(1, 2, 3))) // closed in 1970
	must(s.Ledgers().Create(r.ctx, lone, ledgers(1, 2, 3)))
	must(s.Streams().Create(r.ctx, orders, stream.Stream{}))
	drops := func(s *store.Store, n store.Name, settings stream.Settings) int {
		return len(must(s.Trim(r.ctx, n, store.TrimOptions{DryRun: true, Settings: optional.Of(settings)})).Plan.Drop)
	}
	builtIn := stream.Resolve(stream.Config{}, stream.Config{})
	r.check(drops(s, orders, builtIn) == 0 && drops(s, lone, builtIn) == 0, "the built-in age has dropped ledgers")

	week := stream.Config{RetentionMaxAge: optional.Of(builtIn.RetentionMaxAge)}
	r.check(drops(r.store(store.Options{StreamDefaults: week}), orders, builtIn) == 2, "the defaults' age is ignored")
	builtIn.RetentionMaxAge = time.Hour
	r.check(drops(s, lone, builtIn) == 2, "an age that the caller has assigned is ignored")
	byOwner := must(r.acquire(orders).Trim(r.ctx, store.TrimOptions{}))
	r.check(len(byOwner.Plan.Drop) == 2, "an owner has no built-in age")
}

func TestTrimRefsLeaveOutWhatAKeptLedgerShares(t *testing.T) {
	t.Parallel()
	segments := map[int64][]int64{1: {10}, 2: {10, 20}, 3: {20, 30}, 4: {30}} // 3 and 4 share the object 30
	info := ledgers(1, 2, 3, 4, 5)
	for id, objects := range segments {
		var parts []ledgerinfo.OffloadSegment
		for _, object := range objects {
			parts = append(parts, ledgerinfo.OffloadSegment{UIDMsb: optional.Of[int64](0), UIDLsb: optional.Of(object)})
		}
		l, _ := info.Find(id)
		l.Offload = optional.Of(ledgerinfo.Offload{BookKeeperDeleted: optional.Of(id == 1)}.WithSegments(parts...))
		info = info.Put(l)
	}
	const uuid = "00000000-0000-0000-0000-0000000000"
	want := []string{uuid + "0a", uuid + "0a-index", "ledger 2", uuid + "14", uuid + "14-index", "ledger 3"}

	for _, byOwner := range []bool{false, true} {
		r := boltRig(t, 0)
		s := r.store(store.Options{})
		must(s.Ledgers().Create(r.ctx, orders, info))
		must(s.Streams().Create(r.ctx, orders, stream.Stream{Config: keepTwo}))
		trim := func() (store.Trimmed, error) { return s.Trim(r.ctx, orders, store.TrimOptions{}) }
		if byOwner {
			trim = func() (store.Trimmed, error) { return r.acquire(orders).Trim(r.ctx, store.TrimOptions{}) }
		}
		var got []string
		for _, ref := range must(trim()).Refs {
			got = append(got, cmp.Or(ref.Object, fmt.Sprint("ledger ", ref.LedgerID)))
		}
		r.check(slices.Equal(got, want), "the refs are %q", got)
	}
}

func TestOwnerTrimRespectsCursorsThatOthersHaveWritten(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s := r.trimmable(orders)
		owner := r.acquire(orders)
		trim := func() stream.Plan { return must(owner.Trim(r.ctx, store.TrimOptions{})).Plan }

		late := must(s.Cursors().Create(r.ctx, orders.Cursor("late"), cursorAt(2)))
		plan := trim()
		r.check(len(plan.Drop) == 1 && plan.HeldBy == "late", "beside a new cursor: %+v", plan)
		r.ok(s.Cursors().Delete(r.ctx, orders.Cursor("late"), late))

		r.plant(orders.Cursor("sub").Path(), []byte("damaged"))
		r.fails(errOf(owner.Trim(r.ctx, store.TrimOptions{})), store.ErrCorrupt, "orders/sub")
		r.plant(orders.Cursor("sub").Path(), must(ledgerinfo.EncodeCursor(nil, cursorAt(3), nil)))
		plan = trim()
		r.check(len(plan.Drop) == 1 && plan.HeldBy == "sub", "beside a cursor that was moved back: %+v", plan)
	})
}
