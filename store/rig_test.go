package store_test

import (
	"context"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

func TestMain(m *testing.M) { zktest.Main(m) }

const stockLimit = 1_048_575

// rig is a real backend, and ways to read and write it without a Store.
type rig struct {
	*testing.T
	ctx     context.Context
	backend store.Backend
	driver  backend.Driver
	open    func() store.Backend
}

func newRig(t *testing.T, open func() store.Backend) *rig {
	r := &rig{T: t, ctx: t.Context(), open: open}
	r.connect()
	t.Cleanup(func() { r.ok(r.backend.Close()) })
	return r
}

func boltRig(t *testing.T, limit int) *rig {
	path := filepath.Join(t.TempDir(), "test.db")
	return newRig(t, func() store.Backend { return must(bolt.Open(path, bolt.Options{MaxRequestSize: limit})) })
}

func zkRig(t *testing.T, url string, opts zk.Options) *rig {
	return newRig(t, func() store.Backend { return must(zk.Dial(t.Context(), url, opts)) })
}

// onBoth runs a test on each backend, with the given request limit.
func onBoth(t *testing.T, limit int, test func(*rig)) {
	t.Run("bolt", func(t *testing.T) { test(boltRig(t, limit)) })
	t.Run("zk", func(t *testing.T) { test(zkRig(t, zktest.URL(t), zk.Options{MaxRequestSize: limit})) })
}

func (r *rig) connect() {
	r.backend = r.open()
	r.driver = backend.DriverOf(r.backend)
}

func (r *rig) reopen() {
	r.ok(r.backend.Close())
	r.connect()
}

func (r *rig) store(opts store.Options) *store.Store { return must(store.New(r.backend, opts)) }

// hooked passes calls to a real driver, and lets a test step in.
type hooked struct {
	backend.Driver
	beforeGet    func(path string)
	beforeStat   func(path string)
	beforeCommit func(ops []backend.Op) error
}

func (h *hooked) Get(ctx context.Context, path string) (backend.Node, error) {
	if h.beforeGet != nil {
		h.beforeGet(path)
	}
	return h.Driver.Get(ctx, path)
}

func (h *hooked) Stat(ctx context.Context, path string) (backend.Stat, error) {
	if h.beforeStat != nil {
		h.beforeStat(path)
	}
	return h.Driver.Stat(ctx, path)
}

func (h *hooked) Commit(ctx context.Context, ops []backend.Op) ([]backend.Stamp, error) {
	if h.beforeCommit != nil {
		if err := h.beforeCommit(ops); err != nil {
			return nil, err
		}
	}
	return h.Driver.Commit(ctx, ops)
}

func (r *rig) hookedStore(opts store.Options) (*store.Store, *hooked) {
	h := &hooked{Driver: r.driver}
	return must(store.New(backend.NewHandle(h), opts)), h
}

// onCommit runs f just before the nth commit from now, counted from 0.
func (h *hooked) onCommit(n int, f func()) {
	var commits atomic.Int64
	h.beforeCommit = func([]backend.Op) error {
		if commits.Add(1) == int64(n)+1 {
			f()
		}
		return nil
	}
}

// crashAfter lets n commits through, and then behaves as if the client had died.
func (h *hooked) crashAfter(n int) {
	var commits atomic.Int64
	h.beforeCommit = func([]backend.Op) error {
		if commits.Add(1) > int64(n) {
			return store.ErrUnavailable
		}
		return nil
	}
}

// plant stores bytes as another program would.
func (r *rig) plant(path string, data []byte) {
	r.Helper()
	_, err := r.driver.Commit(r.ctx, []backend.Op{{Kind: backend.Create, Path: path, Data: data, Parents: true}})
	if errors.Is(err, store.ErrExists) {
		_, err = r.driver.Commit(r.ctx, []backend.Op{{Kind: backend.Set, Path: path, Data: data}})
	}
	r.ok(err)
}

func (r *rig) uproot(path string) {
	must(r.driver.Commit(r.ctx, []backend.Op{{Kind: backend.Delete, Path: path}}))
}

func (r *rig) data(path string) []byte { return must(r.driver.Get(r.ctx, path)).Data }

// below returns every path under root, sorted.
func (r *rig) below(root string) (paths []string) {
	names, err := r.driver.Children(r.ctx, root)
	if !errors.Is(err, store.ErrNotFound) {
		r.ok(err)
	}
	slices.Sort(names)
	for _, n := range names {
		path := strings.TrimSuffix(root, "/") + "/" + n
		paths = append(append(paths, path), r.below(path)...)
	}
	return paths
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails checks that err matches want and mentions each of texts.
func (r *rig) fails(err, want error, texts ...string) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got error %v, want %v", err, want)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			r.Fatalf("error %q does not mention %q", err, text)
		}
	}
}

func (r *rig) check(ok bool, format string, args ...any) {
	r.Helper()
	if !ok {
		r.Fatalf(format, args...)
	}
}

// holds checks a stored ledger list through a new Store, and returns its version.
func (r *rig) holds(n store.Name, want ledgerinfo.Info) store.Version {
	r.Helper()
	got, v, err := r.store(store.Options{}).Ledgers().Get(r.ctx, n)
	r.ok(err)
	r.check(got.Equal(want), "%v holds %d ledgers that differ from the %d wanted", n, got.Len(), want.Len())
	return v
}

// must is for steps that only set a test up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error                              { return err }
func getErr[T any](_ T, _ store.Version, err error) error            { return err }
func valueOf[T any](v T, _ store.Version, err error) T               { return must(v, err) }
func versionOf[T any](_ T, v store.Version, err error) store.Version { return must(v, err) }

func collect[T any](seq iter.Seq2[T, error]) (all []T) {
	for v, err := range seq {
		all = append(all, must(v, err))
	}
	return all
}

// lastErr returns the error that seq ends with, or nil.
func lastErr[T any](seq iter.Seq2[T, error]) (last error) {
	for _, err := range seq {
		last = err
	}
	return last
}

func name(s string) store.Name { return must(store.ParseName(s)) }

var orders = name("acme/eu/orders")

// ledgers returns a list of closed ledgers with the given IDs.
func ledgers(ids ...int64) (info ledgerinfo.Info) {
	for _, id := range ids {
		info = info.Put(ledgerinfo.Ledger{
			ID:        id,
			Entries:   optional.Of[int64](10),
			Size:      optional.Of[int64](100),
			Timestamp: optional.Of(id),
		})
	}
	return info
}

func cursorAt(ledger int64) ledgerinfo.Cursor {
	return ledgerinfo.Cursor{MarkDeleteLedgerID: optional.Of(ledger), MarkDeleteEntryID: optional.Of[int64](0)}
}

// keepData is a Deleter for topics that have no real data.
func keepData(context.Context, store.Name, []ledgerinfo.Ref) error { return nil }
