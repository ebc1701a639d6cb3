package store_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// A failure is a way in which the call with a given number goes wrong.
type failure int

const (
	crashBefore failure = iota // it and all later calls fail, unapplied
	crashAfter                 // the same, but a commit is applied first
	hiccup                     // it alone fails
)

// failing fails one backend call of any kind, counted from 1.
type failing struct {
	backend.Driver
	how   failure
	at    int64
	calls atomic.Int64
}

// next counts a call, and returns its error.
func (f *failing) next() (struck bool, _ error) {
	n := f.calls.Add(1)
	if n == f.at || n > f.at && f.how != hiccup {
		return n == f.at, store.ErrUnavailable
	}
	return false, nil
}

func failOr[T any](f *failing, call func() (T, error)) (none T, _ error) {
	if _, err := f.next(); err != nil {
		return none, err
	}
	return call()
}

func (f *failing) Get(ctx context.Context, path string) (backend.Node, error) {
	return failOr(f, func() (backend.Node, error) { return f.Driver.Get(ctx, path) })
}

func (f *failing) Stat(ctx context.Context, path string) (backend.Stat, error) {
	return failOr(f, func() (backend.Stat, error) { return f.Driver.Stat(ctx, path) })
}

func (f *failing) Children(ctx context.Context, path string) ([]string, error) {
	return failOr(f, func() ([]string, error) { return f.Driver.Children(ctx, path) })
}

func (f *failing) Sync(ctx context.Context) error {
	return errOf(failOr(f, func() (int, error) { return 0, f.Driver.Sync(ctx) }))
}

func (f *failing) Commit(ctx context.Context, ops []backend.Op) ([]backend.Stamp, error) {
	struck, err := f.next()
	switch {
	case struck && f.how == crashAfter:
		_, _ = f.Driver.Commit(ctx, ops)
		return nil, store.ErrOutcomeUnknown
	case err != nil:
		return nil, err
	}
	return f.Driver.Commit(ctx, ops)
}

// atEveryCall runs a scenario with each failure at each call in turn, until it makes too few calls to meet one.
func atEveryCall(r *rig, scenario func(f *failing, n store.Name)) {
	failures := []failure{crashAfter, crashBefore, hiccup}
	if strings.HasSuffix(r.Name(), "/zk") {
		failures = failures[:1] // the failures are the same on any backend, and this one is slow
	}
	for _, how := range failures {
		for at := int64(1); ; at++ {
			f := &failing{Driver: r.driver, how: how, at: at}
			scenario(f, name(fmt.Sprintf("acme/eu/failure-%d-at-%d", how, at)))
			if f.calls.Load() < at {
				r.check(at > 5, "there were only %d calls", at)
				break
			}
		}
	}
}

// A disk is the data that exists, by ledger and object.
type disk struct {
	mu   sync.Mutex
	data map[string]bool
}

func keyOf(of store.Name, ref ledgerinfo.Ref) string {
	return fmt.Sprint(of.Ledgers(), " ", ref.Kind, " ", ref.LedgerID, " ", ref.Object)
}

// refsUnder returns the data that the records under a prefix refer to, and that which is pending.
func (r *rig) refsUnder(prefix string) (referred, pending map[string]bool) {
	referred, pending = map[string]bool{}, map[string]bool{}
	for referrer, err := range r.store(store.Options{}).Refs(r.ctx, prefix) {
		r.check(err == nil || strings.Contains(err.Error(), "does not exist"), "refs: %v", err)
		r.ok(referrer.Err)
		set := referred
		if referrer.Kind == store.KindPending {
			set = pending
		}
		if err == nil {
			for ref := range referrer.Refs {
				set[keyOf(referrer.Name, ref)] = true
			}
		}
	}
	return referred, pending
}

func (r *rig) diskOf(prefix string) *disk {
	referred, _ := r.refsUnder(prefix)
	return &disk{data: referred}
}

// deleter counts as a call of f, and then fails halfway.
func (d *disk) deleter(f *failing) store.Deleter {
	return func(_ context.Context, of store.Name, refs []ledgerinfo.Ref) (err error) {
		if f != nil {
			if _, err = f.next(); err != nil {
				refs = refs[:len(refs)/2]
			}
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, ref := range refs {
			delete(d.data, keyOf(of, ref))
		}
		return err
	}
}

// isAccountedFor checks that each piece of data is referred to or pending, and returns those that are referred to.
func (r *rig) isAccountedFor(d *disk, prefix string) map[string]bool {
	r.Helper()
	referred, pending := r.refsUnder(prefix)
	for key := range d.data {
		r.check(referred[key] || pending[key], "%s has leaked", key)
	}
	return referred
}

func (r *rig) hasNothingPending() {
	r.Helper()
	for _, path := range r.below("/ledgermeta/pending") {
		r.check(strings.Count(path, "/") <= 4, "%s is left", path) // an empty directory goes by itself
	}
}

// stagedCount is a number of ledgers whose entry needs several parts under tightLimit.
const stagedCount = 2500

var keepLast = optional.Of(stream.Settings{RetentionMaxMessages: 1})

type trimmer func(*rig, *store.Store, store.Name, store.TrimOptions) (store.Trimmed, error)

var trimmers = map[string]trimmer{
	"store": func(r *rig, s *store.Store, n store.Name, opts store.TrimOptions) (store.Trimmed, error) {
		return s.Trim(r.ctx, n, opts)
	},
	"owner": func(r *rig, s *store.Store, n store.Name, opts store.TrimOptions) (store.Trimmed, error) {
		o, err := s.Acquire(r.ctx, n)
		if err != nil {
			return store.Trimmed{}, err
		}
		return o.Trim(r.ctx, opts)
	},
}

func TestTrimForgetsNothingAtAnyFailure(t *testing.T) {
	t.Parallel()
	for who, trim := range trimmers {
		for size, count := range map[string]int{"small": 6, "staged": stagedCount} {
			t.Run(who+"/"+size, func(t *testing.T) {
				t.Parallel()
				onBoth(t, tightLimit, func(r *rig) {
					info := fixture.NewTopic(1).Tiered(count)
					atEveryCall(r, func(f *failing, n store.Name) {
						must(r.store(native).Ledgers().Create(r.ctx, n, info))
						d := r.diskOf(n.Path())
						dying := must(store.New(backend.NewHandle(f), native))
						_, _ = trim(r, dying, n, store.TrimOptions{Settings: keepLast, Delete: d.deleter(f)})
						for key := range r.isAccountedFor(d, n.Path()) {
							r.check(d.data[key], "%s is listed, and has been deleted", key)
						}

						must(trim(r, r.store(native), n, store.TrimOptions{Settings: keepLast, Delete: d.deleter(nil)}))
						referred, _ := r.refsUnder(n.Path())
						r.check(maps.Equal(d.data, referred), "%v has %d pieces left", n, len(d.data))
						r.check(r.list(n).Len() < 3, "%v is not trimmed", n)
						r.hasNothingPending()
					})
				})
			})
		}
	}
}

func TestDestroyLeaksNothingAtAnyFailure(t *testing.T) {
	t.Parallel()
	for what, partitions := range map[string]int{"list": 0, "stream": 2} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			onBoth(t, 0, func(r *rig) {
				s := r.store(native)
				atEveryCall(r, func(f *failing, n store.Name) {
					prefix, first := n.Namespace()+"/"+n.Topic(), n.Partition(0, partitions)
					for i := range max(partitions, 1) {
						list := n.Partition(i, partitions)
						must(s.Ledgers().Create(r.ctx, list, fixture.NewTopic(1).Tiered(5)))
						must(s.Cursors().Create(r.ctx, list.Cursor("sub"), withBucket(7, cursorAt(1))))
					}
					d := r.diskOf(prefix)
					must(r.store(native).Trim(r.ctx, first, store.TrimOptions{Settings: keepLast, IgnoreCursors: true}))
					if partitions > 0 {
						must(s.Streams().Create(r.ctx, n, stream.Stream{Partitions: partitions}))
					}
					owner, whole := r.acquire(first), len(d.data)

					err := must(store.New(backend.NewHandle(f), native)).Destroy(r.ctx, n, d.deleter(f))
					r.isAccountedFor(d, prefix)
					if len(d.data) < whole {
						r.fails(owner.Update(r.ctx, unchanged), store.ErrFenced)
						r.fails(errOf(s.Acquire(r.ctx, first)), store.ErrNotFound)
						r.check(err == nil || errors.Is(err, store.ErrOutcomeUnknown), "%v hides the change", err)
					}
					if err != nil {
						err = s.Destroy(r.ctx, n, d.deleter(nil))
						r.check(err == nil || errors.Is(err, store.ErrNotFound), "the second call: %v", err)
					}
					r.check(len(d.data) == 0, "%v has left %v", n, d.data)
					r.check(
						len(r.below("/managed-ledgers"))+len(r.below("/ledgermeta/streams")) == 0,
						"records are left",
					)
					r.hasNothingPending()
				})
			})
		})
	}
}

func TestTrimOfManyLedgers(t *testing.T) {
	t.Parallel()
	count := 20_000
	if *longSoak {
		count = 1_000_000
	}
	onBoth(t, stockLimit, func(r *rig) {
		info := fixture.NewTopic(1).Tiered(count)
		must(r.store(native).Ledgers().Create(r.ctx, orders, info))
		first := must(must(r.store(native).Acquire(r.ctx, orders)).Trim(r.ctx, store.TrimOptions{Settings: keepLast}))
		r.check(
			len(first.Plan.Drop)+first.Ledgers.Len() == count && first.Ledgers.Len() < 3,
			"it keeps %v",
			first.Ledgers,
		)

		var handed []ledgerinfo.Ref
		opts := store.TrimOptions{Settings: keepLast}
		opts.Delete = func(_ context.Context, _ store.Name, refs []ledgerinfo.Ref) error {
			handed = refs
			return nil
		}
		must(r.acquire(orders).Trim(r.ctx, opts))
		r.check(slices.Equal(handed, first.Refs), "the next owner got %d of %d pieces", len(handed), len(first.Refs))
		r.hasNothingPending()
	})
}

// The paths of pending entries are stored, so they never change.
func TestStoredEntriesAreRead(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	must(r.store(store.Options{}).Ledgers().Create(r.ctx, orders, ledgers(9)))
	for node, id := range map[string]int64{"A": 1, "A.0": 2, "A.1": 3, "B.0": 4} {
		r.plant("/ledgermeta/pending/%2Facme%2Feu%2Fpersistent%2F/orders/"+node,
			must(ledgerinfo.Encode(nil, ledgers(id), fixture.Native)))
	}
	trimmed := must(
		r.store(store.Options{}).Trim(r.ctx, orders, store.TrimOptions{Settings: keepLast, Delete: keepData}),
	)
	r.check(ledgerinfo.Info{}.Put(trimmed.Plan.Drop...).Equal(ledgers(1, 2, 3)), "it hands out %+v", trimmed.Plan.Drop)
	r.hasNothingPending()
}

func TestTrimWithoutADeleter(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		s, h := r.hookedStore(store.Options{})
		must(s.Ledgers().Create(r.ctx, orders, ledgers(1, 2, 3)))
		drops := func(o *store.Owner, want ...int64) {
			r.Helper()
			trimmed := must(o.Trim(r.ctx, store.TrimOptions{Settings: keepLast}))
			var listed, referred []int64
			for _, l := range trimmed.Plan.Drop {
				listed = append(listed, l.ID)
			}
			for _, ref := range trimmed.Refs {
				referred = append(referred, ref.LedgerID)
			}
			r.check(slices.Equal(listed, want), "it drops %v; want %v", listed, want)
			r.check(slices.Equal(referred, want), "it hands out %v; want %v", referred, want)
		}
		add := func(o *store.Owner, ids ...int64) {
			r.ok(o.Update(r.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) {
				return info.Put(slices.Collect(ledgers(ids...).All())...), nil
			}))
		}
		drops(must(s.Acquire(r.ctx, orders)), 1, 2)

		second := must(s.Acquire(r.ctx, orders))
		drops(second, 1, 2) // the first owner may have died before it deleted them
		add(second, 4)
		h.crashAfter(1) // so one commit trims, stores the new entry and clears the old one
		drops(second, 3)
		h.beforeCommit = nil
		drops(second)
		r.hasNothingPending()

		// A ledger that is listed again is not handed out.
		add(second, 5, 6)
		drops(second, 4, 5)
		third := must(s.Acquire(r.ctx, orders))
		add(third, 5)
		r.ok(third.PutCursor(r.ctx, "sub", cursorAt(5)))
		drops(third, 4)
	})
}

func TestStagedPartsOfARunningTrimAreNotLost(t *testing.T) {
	t.Parallel()
	onBoth(t, tightLimit, func(r *rig) {
		must(r.store(native).Ledgers().Create(r.ctx, orders, fixture.NewTopic(1).Tiered(stagedCount)))
		d := r.diskOf("")
		s, h := r.hookedStore(native)
		idle := store.TrimOptions{Settings: keepAll}
		var staged []string
		h.onCommit(1, func() {
			staged = r.below("/ledgermeta/pending")
			must(r.store(native).Trim(r.ctx, orders, idle)) // which takes the first part for garbage
			r.hasNothingPending()
		})
		must(s.Trim(r.ctx, orders, store.TrimOptions{Settings: keepLast}))
		r.check(len(staged) > 0 && strings.HasSuffix(slices.Max(staged), ".0"), "the trim had staged %v", staged)
		r.check(len(r.isAccountedFor(d, "")) < 10, "nothing was trimmed")
	})
}

var keepAll = optional.Of(stream.Settings{})

func TestStagedPartsAreKeptOnceTheirTrimHasCommitted(t *testing.T) {
	t.Parallel()
	r := boltRig(t, tightLimit)
	must(r.store(native).Ledgers().Create(r.ctx, orders, fixture.NewTopic(1).Tiered(stagedCount)))
	d := r.diskOf("")

	// The idle trim finds the parts while they have no entry, and goes to delete them once they have one.
	found, committed, idleErr := make(chan struct{}), make(chan struct{}), make(chan error)
	idle, idleHooks := r.hookedStore(native)
	idleHooks.onCommit(0, func() {
		close(found)
		<-committed
	})
	s, h := r.hookedStore(native)
	h.onCommit(1, func() {
		go func() { idleErr <- errOf(idle.Trim(r.ctx, orders, store.TrimOptions{Settings: keepAll})) }()
		<-found
	})
	must(s.Trim(r.ctx, orders, store.TrimOptions{Settings: keepLast}))
	close(committed)
	r.ok(<-idleErr)
	r.isAccountedFor(d, "")
}

func TestTrimDoesNotClearAnEntryThatIsNewerThanItsList(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	must(r.store(store.Options{}).Ledgers().Create(r.ctx, orders, ledgers(1, 2, 3)))
	d := r.diskOf("")
	s, h := r.hookedStore(store.Options{})
	rivalTrim := sync.OnceFunc(func() {
		must(r.store(store.Options{}).Trim(r.ctx, orders, store.TrimOptions{Settings: keepLast}))
	})
	h.beforeGet = func(path string) {
		if strings.HasPrefix(path, backend.StreamsRoot) { // which is read between the list and its entries
			rivalTrim()
		}
	}
	must(s.Trim(r.ctx, orders, store.TrimOptions{Settings: keepAll, Delete: d.deleter(nil)}))
	r.check(len(d.data) == 1, "%v is left", d.data)
}

func TestPendingLedgersAreCopiedCountedAndShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(s.store(store.Options{}).Trim(s.ctx, orders, store.TrimOptions{Settings: keepLast, IgnoreCursors: true}))
	s.isHealthy() // although the subscription has not consumed them
	s.check(s.suspects(store.Options{}, "") == "10 20", "the suspects are %s", s.suspects(store.Options{}, ""))

	file := boltRig(t, 0)
	for range 2 {
		s.ok(lastErr(s.store(store.Options{}).CopyTo(s.ctx, file.store(store.Options{}), store.CopyOptions{})))
	}
	scanned := collect(file.store(store.Options{}).Scan(s.ctx, "", store.ScanOptions{}))
	s.check(scanned[0].Pending == 2, "the scan gives %+v", scanned)

	// They outlive their list.
	file.uprootAll(orders.Path())
	scanned = collect(file.store(store.Options{}).Scan(s.ctx, "", store.ScanOptions{}))
	s.check(
		len(scanned) == 1 && scanned[0].Pending == 2 && len(scanned[0].Warnings) == 1,
		"the scan gives %+v",
		scanned,
	)
	d := &disk{data: map[string]bool{keyOf(orders, ledgerinfo.Ref{Kind: ledgerinfo.RefMessages, LedgerID: 10}): true}}
	s.ok(file.store(store.Options{}).Destroy(s.ctx, orders, d.deleter(nil)))
	s.check(len(d.data) == 0, "%v is left", d.data)
}

func TestCopyBesideATrimOfItsDestinationLosesNothing(t *testing.T) {
	t.Parallel()
	from := boltRig(t, tightLimit)
	must(from.store(native).Ledgers().Create(from.ctx, orders, fixture.NewTopic(1).Tiered(stagedCount)))
	all := from.diskOf("")
	must(from.store(native).Trim(from.ctx, orders, store.TrimOptions{Settings: keepLast}))

	for commits, trimmed := 1, true; trimmed; commits++ { // the first commit copies the list
		to, d := boltRig(t, tightLimit), &disk{data: maps.Clone(all.data)}
		dst, h := to.hookedStore(native)
		trimmed = false
		h.onCommit(commits, func() {
			must(to.store(native).Trim(to.ctx, orders, store.TrimOptions{Settings: keepLast, Delete: d.deleter(nil)}))
			trimmed = true
		})
		to.ok(lastErr(from.store(native).CopyTo(to.ctx, dst, store.CopyOptions{})))
		to.isAccountedFor(d, "")
		to.check(trimmed || commits > 3, "the copy took only %d commits", commits)
	}
}

func TestDamagedEntryStopsNoTrim(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	s := r.store(store.Options{})
	must(s.Ledgers().Create(r.ctx, orders, ledgers(1, 2)))
	must(r.store(store.Options{}).Trim(r.ctx, orders, store.TrimOptions{Settings: keepLast}))
	entry := slices.Max(r.below("/ledgermeta/pending"))
	r.plant(entry, must(ledgerinfo.Encode(nil, ledgers(77), nil))) // it has no checksum

	r.check(len(must(s.Trim(r.ctx, orders, store.TrimOptions{Settings: keepLast})).Refs) == 0, "it was handed out")
	r.matches(strings.Join(findings(r, s), ""), "^problem.*pending ledgers cannot be read")
	r.fails(s.Destroy(r.ctx, orders, keepData), store.ErrCorrupt)
	r.ok(r.store(store.Options{DestroyDamaged: true}).Destroy(r.ctx, orders, keepData))
	r.hasNothingPending()
}

var errDiskGone = errors.New("the disk is gone")

func failToDelete(context.Context, store.Name, []ledgerinfo.Ref) error { return errDiskGone }

func addLedger(id int64) func(ledgerinfo.Info) (ledgerinfo.Info, error) {
	return func(info ledgerinfo.Info) (ledgerinfo.Info, error) { return info.Put(ledgerinfo.Ledger{ID: id}), nil }
}

func TestDestroy(t *testing.T) {
	t.Parallel()
	never := func(context.Context, store.Name, []ledgerinfo.Ref) error { panic("data was handed out") }
	for what, test := range map[string]func(*rig, *store.Store){
		"takes what a busy owner adds meanwhile": func(r *rig, s *store.Store) {
			r.trimmable(orders)
			owner := r.acquire(orders)
			r.fails(s.Streams().Delete(r.ctx, orders, versionOf(s.Streams().Get(r.ctx, orders))), store.ErrHasData)
			racing, h := r.hookedStore(store.Options{})
			h.onCommit(1, func() { r.ok(owner.Update(r.ctx, roll)) })
			handed := 0
			r.ok(racing.Destroy(r.ctx, orders, func(_ context.Context, _ store.Name, refs []ledgerinfo.Ref) error {
				handed += len(refs)
				return nil
			}))
			r.check(handed == owner.Ledgers().Len(), "%d of %v were handed out", handed, owner.Ledgers())
		},
		"fences an owner that would always overtake it": func(r *rig, _ *store.Store) {
			must(r.store(native).Ledgers().Create(r.ctx, orders, fixture.NewTopic(1).Tiered(stagedCount)))
			owner, rolls := must(r.store(native).Acquire(r.ctx, orders)), 0
			racing, h := r.hookedStore(store.Options{})
			h.beforeCommit = func(ops []backend.Op) error {
				staging := strings.HasSuffix(ops[len(ops)-1].Path, ".0")
				if staging && rolls < 5 && owner.Update(r.ctx, roll) == nil {
					rolls++
				}
				return nil
			}
			r.ok(racing.Destroy(r.ctx, orders, keepData))
			r.check(rolls == 1, "the owner has overtaken it %d times", rolls)
		},
		"removes the segments of a crash": func(r *rig, s *store.Store) {
			v := must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
			dying, h := r.hookedStore(native)
			h.crashAfter(2)
			large := fixture.NewTopic(1).Tiered(3000)
			r.fails(errOf(dying.Ledgers().Update(r.ctx, orders, large, v)), store.ErrUnavailable)
			r.check(len(r.below(segmentsRoot)) > 1, "the crash has left no segment")
			r.ok(s.Destroy(r.ctx, orders, keepData))
			r.check(r.contents() == "", "nodes are left")
		},
		"is named by scan while it is unfinished": func(r *rig, s *store.Store) {
			must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
			r.fails(s.Destroy(r.ctx, orders, failToDelete), errDiskGone)
			r.matches(strings.Join(findings(r, s), ""), "orders: the topic is half destroyed")
		},
		"spares a shadow's ledgers": func(r *rig, s *store.Store) {
			info := ledgers(1, 2)
			info = info.WithProperties(info.Properties().With("PULSAR.SHADOW_SOURCE", "a"))
			must(s.Ledgers().Create(r.ctx, orders, info))
			must(s.Streams().Create(r.ctx, orders, stream.Stream{}))
			r.ok(s.Destroy(r.ctx, orders, never))
			r.fails(s.Destroy(r.ctx, orders, never), store.ErrNotFound)
		},
		"takes a shadow that its codec could not write": func(r *rig, s *store.Store) {
			info := fixture.NewTopic(1).Tiered(3000)
			info = info.WithProperties(info.Properties().With("PULSAR.SHADOW_SOURCE", "a"))
			must(r.store(native).Ledgers().Create(r.ctx, orders, info))
			r.ok(s.Destroy(r.ctx, orders, never))
			r.check(r.contents() == "", "nodes are left")
		},
		"keeps a shadow known while it is unfinished": func(r *rig, s *store.Store) {
			info := ledgers(1)
			info = info.WithProperties(info.Properties().With("PULSAR.SHADOW_SOURCE", "a"))
			must(s.Ledgers().Create(r.ctx, orders, info))
			dying, h := r.hookedStore(store.Options{})
			h.crashAfter(1)
			r.fails(dying.Destroy(r.ctx, orders, never), store.ErrOutcomeUnknown)
			valueOf(s.Ledgers().Modify(r.ctx, orders, addLedger(2))) // as a Pulsar broker would that loads it
			r.ok(s.Destroy(r.ctx, orders, never))
		},
		"takes what is written during the Deleter": func(r *rig, s *store.Store) {
			r.trimmable(orders)
			must(s.Ledgers().Create(r.ctx, name("lone"), ledgers(1)))
			for _, n := range []store.Name{orders, name("lone")} {
				var last int64
				r.ok(s.Destroy(r.ctx, n, func(_ context.Context, _ store.Name, refs []ledgerinfo.Ref) error {
					if last == 0 {
						valueOf(s.Ledgers().Modify(r.ctx, n, addLedger(77)))
					}
					last = refs[len(refs)-1].LedgerID
					return nil
				}))
				r.check(last == 77, "the last ledger of %v to be handed out was %d", n, last)
			}
		},
		"hands out nothing that an undo has put back": func(r *rig, s *store.Store) {
			must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
			slow, h := r.hookedStore(store.Options{})
			marks := 0
			h.beforeCommit = func([]backend.Op) error {
				if marks++; marks > 1 {
					return store.ErrUnavailable
				}
				return nil
			}
			h.beforeGet = func(path string) {
				if strings.HasPrefix(path, "/ledgermeta/pending") && marks == 1 {
					r.plant(orders.Path(), must(ledgerinfo.Encode(nil, ledgers(1), nil)))
				}
			}
			r.fails(slow.Destroy(r.ctx, orders, never), store.ErrOutcomeUnknown)
		},
		"cannot be finished by Delete": func(r *rig, s *store.Store) {
			r.trimmable(orders)
			r.fails(s.Destroy(r.ctx, orders, failToDelete), errDiskGone)
			r.fails(s.Streams().Delete(r.ctx, orders, versionOf(s.Streams().Get(r.ctx, orders))), store.ErrHasData)
		},
		"keeps a new stream from adopting what is left": func(r *rig, s *store.Store) {
			must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2}))
			third := orders.Partition(2, 3)
			must(s.Ledgers().Create(r.ctx, third, ledgers(1)))
			r.fails(s.Destroy(r.ctx, third, failToDelete), errDiskGone)
			r.fails(getErr(s.GrowStream(r.ctx, orders, 3)), store.ErrExists, "half destroyed")
			r.fails(errOf(s.Streams().Create(r.ctx, third, stream.Stream{})), store.ErrExists, "half destroyed")
		},
		"spares the next stream of that name": func(r *rig, s *store.Store) {
			r.trimmable(orders)
			slow, h := r.hookedStore(store.Options{})
			h.onCommit(1, func() {
				r.ok(s.Destroy(r.ctx, orders, keepData))
				r.trimmable(orders)
			})
			r.fails(slow.Destroy(r.ctx, orders, never), store.ErrConflict)
			r.holds(orders, ledgers(1, 2, 3, 4, 5))
		},
		"spares the next topic of that name": func(r *rig, s *store.Store) {
			must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
			slow, h := r.hookedStore(store.Options{})
			h.onCommit(0, func() {
				r.ok(s.Destroy(r.ctx, orders, keepData))
				must(s.Ledgers().Create(r.ctx, orders, ledgers(2)))
			})
			r.fails(slow.Destroy(r.ctx, orders, never), store.ErrConflict)
			r.holds(orders, ledgers(2))
		},
		"refuses what it could not do whole": func(r *rig, s *store.Store) {
			must(s.Streams().Create(r.ctx, orders, stream.Stream{Partitions: 2}))
			r.fails(s.Destroy(r.ctx, orders.Partition(1, 2), never), store.ErrInvalidName, "partition 1 of")
			r.plant(orders.Partition(1, 2).Cursor("sub").Path(), []byte("?"))
			r.fails(s.Destroy(r.ctx, orders, never), store.ErrCorrupt, "sub")
			must(s.Ledgers().Create(r.ctx, orders, ledgers(1)))
			r.fails(s.Destroy(r.ctx, orders, never), store.ErrExists)
			r.acquire(orders.Partition(0, 2))
		},
	} {
		t.Run(what, func(t *testing.T) { onBoth(t, tightLimit, func(r *rig) { test(r, r.store(store.Options{})) }) })
	}
}
