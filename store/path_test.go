package store_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

const root = "/managed-ledgers/"

var (
	aList   = must(ledgerinfo.Encode(nil, ledgers(1, 2), nil))
	aCursor = must(ledgerinfo.EncodeCursor(nil, cursorAt(1), nil))
)

// plantLoose returns what it has stored, as Scan should report it.
func (r *rig) plantLoose() (records []string) {
	for _, list := range []struct {
		path    string
		data    []byte
		cursors []string
	}{
		{"a/b/c/d/e/f/deep", aList, nil},
		{"my ledger", aList, []string{"c1", "c~2"}},
		{"pulsar/system/transaction-log-0", aList, []string{"transaction.subscription"}},
		{"pulsar/system/transaction-log-1", nil, []string{"transaction.subscription"}},
		{"test-5f3a0-000", aList, []string{"c"}},
		{"test-5f3a0-001", nil, nil},
		{"pulsar/system/persistent/beside", aList, nil},
		{"test-env-1/ns/persistent/orders", aList, []string{"c"}}, // in a tenant that is named like a list
	} {
		r.plant(root+list.path, list.data)
		records = append(records, "ledgers "+root+list.path)
		for _, cursor := range list.cursors {
			r.plant(root+list.path+"/"+cursor, aCursor)
			records = append(records, "cursor "+root+list.path+"/"+cursor)
		}
	}
	r.plant(root+"test-env-2/empty-namespace", nil)
	return records
}

func (r *rig) scanned(prefix string) (records []string) {
	for _, s := range collect(r.store(store.Options{}).Scan(r.ctx, prefix, store.ScanOptions{})) {
		r.ok(s.Err)
		records = append(records, fmt.Sprint(s.Kind, " ", s.Name.Path()))
	}
	return records
}

func TestLooseListsAreFoundReadAndCopied(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		want, file := r.plantLoose(), boltRig(r.T, 0)
		s := r.store(store.Options{})
		r.ok(lastErr(s.CopyTo(r.ctx, file.store(store.Options{}), store.CopyOptions{})))
		for _, got := range [][]string{r.scanned(""), file.scanned("")} {
			slices.Sort(got)
			r.check(slices.Equal(got, slices.Sorted(slices.Values(want))), "found\n%s", strings.Join(got, "\n"))
		}
		for prefix, n := range map[string]int{
			"test-5f3a0-000": 2, root + "my ledger": 3, root + "my ledger/c1": 0, "pulsar": 5, "pulsar/system/tra": 4,
		} {
			r.check(len(r.scanned(prefix)) == n, "%q selects %q", prefix, r.scanned(prefix))
		}

		mine := name(root + "my ledger")
		r.holds(mine, ledgers(1, 2))
		for _, cursor := range []store.Name{mine.Cursor("c1"), name(root + "test-5f3a0-000/c")} {
			r.check(valueOf(s.Cursors().Get(r.ctx, cursor)).Equal(cursorAt(1)), "%v is misread", cursor)
		}
		must(s.Cursors().Create(r.ctx, mine.Cursor("c3"), cursorAt(2)))
		r.ok(s.Destroy(r.ctx, mine, keepData))
		r.fails(getErr(s.Ledgers().Get(r.ctx, mine)), store.ErrNotFound)
	})
}

func TestNothingElseIsTakenForALooseList(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.plantLoose()
		s := r.store(store.Options{})
		for _, path := range []string{"pulsar", "pulsar/system", "test-env-1", "test-env-2", "my ledger/c1"} {
			n := name(root + path)
			r.fails(getErr(s.Ledgers().Raw(r.ctx, n)), store.ErrInvalidName)
			r.fails(errOf(s.CursorsOf(r.ctx, n)), store.ErrInvalidName)
			r.fails(errOf(s.Acquire(r.ctx, n)), store.ErrInvalidName)
			r.fails(errOf(s.Cursors().Create(r.ctx, n.Cursor("x"), cursorAt(1))), store.ErrInvalidName)
		}
		mistyped := name(root + "acme/eu/persistant/orders") //nolint:misspell // on purpose
		r.fails(errOf(s.Ledgers().Create(r.ctx, mistyped, ledgers(1))), store.ErrInvalidName, "TENANT/NAMESPACE")
		r.fails(errOf(s.Streams().Create(r.ctx, mistyped, stream.Stream{})), store.ErrInvalidName)
		must(s.Ledgers().Create(r.ctx, name(root+"test-5f3a0-002"), ledgers(1)))
	})
}

func TestNoWriteTurnsALooseListIntoAFolder(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	r.plantLoose()
	emptied := func(ledgerinfo.Info) (ledgerinfo.Info, error) { return ledgerinfo.Info{}, nil }
	loose, known := name(root+"my ledger"), name(root+"test-5f3a0-000")
	r.fails(r.acquire(loose).Update(r.ctx, emptied), store.ErrInvalidName, "taken for a folder")
	r.holds(loose, ledgers(1, 2))
	r.ok(r.acquire(known).Update(r.ctx, emptied))
	r.holds(known, ledgerinfo.Info{})
}

func TestAcquireReadsALooseListsCursorsOnlyAFewTimes(t *testing.T) {
	t.Parallel()
	const cursors = 50
	r := boltRig(t, 0)
	r.plant(root+"loose", aList)
	for i := range cursors {
		r.plant(fmt.Sprint(root, "loose/c", i), aCursor)
	}
	var calls atomic.Int64
	s, h := r.hookedStore(store.Options{})
	h.beforeStat = func(string) { calls.Add(1) }
	o := must(s.Acquire(r.ctx, name(root+"loose")))
	stats := calls.Load()
	r.check(len(o.Cursors()) == cursors && stats <= 3*cursors, "%d cursors took %d Stats", len(o.Cursors()), stats)
}

func TestAFolderWithDataHidesNoTopic(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.plant(orders.Path(), aList)
		r.plant(root+"acme", aList)
		r.plant(root+"acme/us/persistent", nil) // as it is once its last topic is deleted
		r.plant(root+"acme/us", aList)
		s := r.store(store.Options{})
		all := collect(s.Scan(r.ctx, "", store.ScanOptions{}))
		r.check(len(all) == 3 && all[0].Name == orders && all[1].Err != nil && all[2].Err != nil, "scanned %v", all)
		r.check(lastErr(s.Refs(r.ctx, "")) != nil, "the references are called complete")
	})
}

func TestGCKnowsTheSegmentsOfALooseList(t *testing.T) {
	t.Parallel()
	r, info := boltRig(t, 0), fixture.NewTopic(1).Tiered(4000)
	mine := name(root + "mine")
	r.plant(mine.Path(), aList)
	must(r.store(native).Ledgers().Update(r.ctx, mine, info, r.holds(mine, ledgers(1, 2))))
	garbage := collect(r.store(native).GC(r.ctx, store.GCOptions{}))
	r.check(len(garbage) == 0, "found %v", garbage)
	r.holds(mine, info)
}

func TestPrefixesInEveryForm(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	paths := []string{
		"t/n/persistent/orders", "t/n/persistent/orders-2", "t/n/persistent/persistent-x", "t/n/persistent/a+b",
		"t/c/n/persistent/orders", "t/n/segment/a+b/0000-7fff-1", "t/n/segment/a+b/8000-ffff-2",
	}
	for _, path := range paths {
		r.plant(root+path, aList)
	}
	for prefix, want := range map[string][]int{
		"t/n/persistent/orders":          {0, 1},
		"t/n/persistent/a+":              {3},
		"t/n/persistent/":                {0, 1, 2, 3},
		"t/n/persistent":                 {2},
		"persistent://t/n/persistent/o":  nil,
		"t/c/n/persistent/ord":           {4},
		"t/n/segment/a+b":                {5, 6},
		"segment://":                     {5, 6},
		"segment://t/n":                  {5, 6},
		"topic://t/n/a":                  {5, 6},
		"topic://t/n/a b/":               {5, 6},
		"topic://t/n/a/":                 nil,
		"segment://t/n/a b/8000-ffff-2":  {6},
		"t/n/a b":                        {3, 5, 6},
		root + "t/n/persistent/orders":   {0},
		root + "t/n/persistent/orders-/": nil,
	} {
		var got []int
		for _, n := range collect(r.store(store.Options{}).Ledgers().List(r.ctx, prefix)) {
			got = append(got, slices.Index(paths, strings.TrimPrefix(n.Path(), root)))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%q selects %v, want %v", prefix, got, want)
		}
	}
}
