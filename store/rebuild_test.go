package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

const hold = "ledgermeta-hold"

// rebuild returns its notes.
func (s site) rebuild(opts store.RebuildOptions) string {
	s.Helper()
	rebuilt, err := s.store(store.Options{}).Rebuild(s.ctx, orders, opts)
	s.ok(err)
	return fmt.Sprint(rebuilt.Notes)
}

func (s site) refusesRebuild(want error, text string) {
	s.Helper()
	before := s.contents()
	s.fails(errOf(s.store(store.Options{}).Rebuild(s.ctx, orders, store.RebuildOptions{})), want, text)
	s.check(s.contents() == before, "something was written")
}

// plantManyCursors makes more cursors than one commit can write.
func (s site) plantManyCursors(c ledgerinfo.Cursor) {
	var ops []backend.Op
	data := must(ledgerinfo.EncodeCursor(nil, c, nil))
	for i := range 700 {
		path := orders.Cursor(fmt.Sprint(i, strings.Repeat("x", 200))).Path()
		ops = append(ops, backend.Op{Kind: backend.Create, Path: path, Data: data})
	}
	must(s.driver.Commit(s.ctx, ops))
}

func owned(info ledgerinfo.Info) ledgerinfo.Info {
	return info.WithProperties(info.Properties().With("owner", "billing"))
}

func TestRebuild(t *testing.T) {
	var none store.RebuildOptions
	onSites(t, map[string]func(site){
		"a lost list, with the cursors that labels tell of": func(s site) {
			s.setLedger(25, emptied(messagesOf(orders)))
			s.setLedger(31, stateOf("sub"))
			s.setLedger(32, compactedTo(20, 3))
			s.loseList(orders)
			s.matches(s.rebuild(none), "does not know the list's properties")
			s.listsExactly(10, 20, 30)
			s.check(
				s.list(orders).Totals() == ledgerinfo.Totals{Entries: 20, Size: 200},
				"%+v",
				s.list(orders).Totals(),
			)
			s.check(s.cursor("sub").CursorsLedgerID.Or(0) == 31, "sub is %+v", s.cursor("sub"))
			s.isAt(compaction, "20:3")
			s.isAt(hold, "10:-1")
			s.isHealthy()
		},
		"another cluster's BookKeeper empties no list": func(s site) {
			s.setList(orders, pulsarList(2, 5))
			for _, id := range []int64{10, 20, 30} {
				lose := backend.Op{Kind: backend.Delete, Path: cluster.LedgerPath(id), Stamp: backend.Any}
				must(s.driver.Commit(s.ctx, []backend.Op{lose}))
			}
			_, err := s.store(store.Options{}).Rebuild(s.ctx, orders, none)
			s.matches(fmt.Sprint(err), "may be another cluster's")
			s.listsExactly(2, 5)
		},
		"an old list keeps what it knew": func(s site) {
			old := owned(offloaded(pulsarList(2, 5, 10), 5, true))
			s.setList(orders, old)
			s.matches(s.rebuild(none), "left out ledger 2,.*added ledgers 20, 30")
			s.listsExactly(5, 10, 20, 30)
			s.check(
				s.list(orders).Totals().Offloaded == 1 && s.list(orders).Properties() == old.Properties(),
				"it forgot",
			)
			s.check(len(s.below(orders.Path())) == 1, "it has made a cursor")
		},
		"a lost list from an old copy": func(s site) {
			s.loseList(orders)
			s.rebuild(store.RebuildOptions{Old: offloaded(pulsarList(5, 10), 5, true)})
			s.listsExactly(5, 10, 20, 30)
			s.isAt(hold, "5:-1")
		},
		"a list that is cut short keeps its offloads": func(s site) {
			record := must(ledgerinfo.Encode(nil, offloaded(pulsarList(5, 10, 20, 30), 5, true), nil))
			s.plant(orders.Path(), record[:len(record)-10])
			s.rebuild(none)
			s.listsExactly(5, 10, 20, 30)
		},
		"a ledger whose bookies are away stays in, until it is removed": func(s site) {
			s.setLedger(10, onDeadBookie(messagesOf(orders)))
			s.setLedger(20, onDeadBookie(messagesOf(orders)))
			s.loseList(orders)
			s.rebuild(none)
			s.listsExactly(10, 20, 30)
			s.setList(orders, s.list(orders).Remove(20))
			s.matches(s.rebuild(none), "left out ledger 20, whose bookies")
			s.listsExactly(10, 30)
		},
		"a trimmed ledger stays out": func(s site) {
			s.trimFirst()
			s.matches(s.rebuild(none), "left out ledger 10, which the list has trimmed")
			s.listsExactly(20, 30)
		},
		"an earlier topic stays out, unless it is asked for": func(s site) {
			s.loseList(orders)
			s.makeTopic(orders, 40)
			s.matches(s.rebuild(none), "left out ledgers 10, 20, 30, from before")
			s.plant(orders.Path(), []byte("?"))
			s.rebuild(none)
			s.listsExactly(40)
			s.rebuild(store.RebuildOptions{From: optional.Of[int64](20)})
			s.listsExactly(20, 30, 40)
			s.isAt(hold, "20:-1")
		},
		"an offloaded ledger is not left last": func(s site) {
			s.setList(orders, offloaded(pulsarList(10, 20, 30), 20, true))
			s.deleteLedger(30)
			s.makeTopic(payments, 40)
			s.rebuild(none)
			s.listsExactly(10, 20, 9e18)
			s.setLedger(50, messagesOf(orders))
			s.rebuild(none)
			s.listsExactly(10, 20, 50)
		},
		"an offloaded ledger gives up an ID that is another's": func(s site) {
			s.setList(orders, offloaded(s.list(orders), 20, false))
			s.makeTopic(payments, 20, 40)
			s.rebuild(none)
			l, _ := s.list(orders).Find(20)
			s.check(l.Offload.Or(ledgerinfo.Offload{}).BookKeeperDeleted.Or(false), "the ledger is %+v", l)
		},
		"an earlier topic's compacted data stays out": func(s site) {
			s.setLedger(32, compactedTo(20, 3))
			s.loseList(orders)
			s.makeTopic(orders, 40)
			s.setCursor(orders.Cursor(compaction), cursorAt(40))
			s.rebuild(none)
			s.isAt(compaction, "40:0")
		},
		"a cursor keeps its backlog when only a range is beyond the end": func(s site) {
			c := cursorAt(10).WithRanges(slices.Values([]ledgerinfo.Range{{
				Lower: ledgerinfo.Position{LedgerID: 99}, Upper: ledgerinfo.Position{LedgerID: 99, EntryID: 5},
			}}))
			s.setCursor(orders.Cursor("sub"), c)
			s.rebuild(none)
			s.isAt("sub", "10:0")
			s.isHealthy()
		},
		"a dry run": func(s site) {
			s.loseList(orders)
			rebuilt := must(s.store(store.Options{}).Rebuild(s.ctx, orders, store.RebuildOptions{DryRun: true}))
			s.check(
				rebuilt.After.Len() == 3 && len(s.below("/managed-ledgers/acme/eu/persistent")) == 0,
				"%+v",
				rebuilt,
			)
		},
		"many cursors": func(s site) {
			s.plantManyCursors(snapshotIn(15, cursorAt(20)))
			s.setList(orders, pulsarList(10, 20))
			s.rebuild(none)
			s.isHealthy()
		},

		"not with an uncounted ledger in the middle": func(s site) {
			s.setLedger(25, leftOpen(messagesOf(orders)))
			s.refusesRebuild(store.ErrBreaksPulsar, "--force-recovery -ledgerid 25")
		},
		"not from ledgers that are all older than a damaged list": func(s site) {
			s.loseList(orders)
			s.plant(orders.Path(), []byte("?"))
			_, err := s.store(store.Options{}).Rebuild(s.ctx, orders, none)
			s.matches(fmt.Sprint(err), "no ledger to make its list from.*10, 20, 30.*--from")
		},
		"not under a broker that still writes": func(s site) {
			s.plant("/loadbalance/brokers/broker:8080", nil)
			s.setLedger(30, leftOpen(messagesOf(orders)))
			s.loseList(orders)
			s.refusesRebuild(store.ErrInUse, "ledger 30 is open")
		},
		"not above BookKeeper's counter": func(s site) {
			s.setList(orders, offloaded(pulsarList(10, 20, 30, 70, 80), 70, true))
			s.refusesRebuild(store.ErrBreaksPulsar, "counter may have gone back")
		},
		"not over a list that has changed": func(s site) {
			s.setList(orders, pulsarList(10))
			st, h := s.hookedStore(store.Options{})
			h.onCommit(0, func() { s.setList(orders, pulsarList(10, 40)) })
			s.fails(errOf(st.Rebuild(s.ctx, orders, none)), store.ErrConflict)
			s.listsExactly(10, 40)
		},
	}, func(s site, test func(site)) { test(s) })
}

func TestAListFromAFileMayNotEndEarlier(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	replace := func(before, after ledgerinfo.Info) error {
		return errOf(cluster.New(s.driver, nil, nil).CheckReplacement(s.ctx, orders, before, after))
	}
	short := pulsarList(10, 20)
	s.fails(replace(s.list(orders), short), store.ErrBreaksPulsar, "goes on to ledger 30")
	s.fails(replace(ledgerinfo.Info{}, short), store.ErrBreaksPulsar, "goes on to ledger 30")
	s.ok(replace(short, owned(short)))
}

func (s site) copyToFile() *store.Store {
	file := boltRig(s.T, 0).store(store.Options{})
	s.ok(lastErr(s.store(store.Options{}).CopyTo(s.ctx, file, store.CopyOptions{})))
	return file
}

// backUp returns a function that restores the site as it is now, and returns the first error.
func (s site) backUp() func(store.CopyOptions) error {
	file := s.copyToFile()
	return func(opts store.CopyOptions) error {
		return firstErr(file.CopyTo(s.ctx, s.store(store.Options{}), opts), func(c store.Copied) error { return c.Err })
	}
}

func TestRestoreLosesNothingThatIsStillThere(t *testing.T) {
	plain, force := store.CopyOptions{}, store.CopyOptions{Force: true}
	sub, compactor := orders.Cursor("sub"), orders.Cursor(compaction)
	onSites(t, map[string]func(site){
		"newer ledgers, and trimmed ones": func(s site) {
			restore := s.backUp()
			s.makeTopic(orders, 20, 30, 40, 50)
			s.deleteLedger(10)
			s.loseList(orders)
			s.ok(restore(plain))
			s.listsExactly(20, 30, 40, 50)
			s.ok(restore(plain)) // a second run finds it all there
			s.isHealthy()
		},
		"offloads and properties since the backup": func(s site) {
			restore := s.backUp()
			s.makeTopic(orders, 10, 20, 30, 40)
			s.setList(orders, owned(offloaded(s.list(orders), 20, true)))
			s.deleteLedger(20)
			now := s.list(orders)
			s.ok(restore(force))
			s.listsExactly(10, 20, 30, 40)
			s.check(
				s.list(orders).Totals() == now.Totals() && s.list(orders).Properties() == now.Properties(),
				"it forgot",
			)
		},
		"a termination since the backup": func(s site) {
			restore := s.backUp()
			s.makeTopic(orders, 10, 20, 30, 40)
			s.setList(orders, endingAt(s.list(orders), 40, 9))
			s.ok(restore(force))
			s.check(s.list(orders).Terminated().IsSet(), "the termination is lifted")
		},
		"a ledger that is made during the restore": func(s site) {
			file := s.copyToFile()
			s.loseList(orders)
			st, h := s.hookedStore(store.Options{})
			h.beforeStat = once(orders.Path(), func() { s.setLedger(40, messagesOf(orders)) })
			s.ok(lastErr(file.CopyTo(s.ctx, st, plain)))
			s.listsExactly(10, 20, 30, 40)
		},
		"the slowest cursor comes with the list": func(s site) {
			s.plantManyCursors(cursorAt(20))
			file := s.copyToFile()
			s.loseList(orders)
			st, h := s.hookedStore(store.Options{})
			h.crashAfter(1)
			s.check(lastErr(file.CopyTo(s.ctx, st, plain)) != nil, "all cursors fit in one commit")
			s.isAt("sub", "10:0")
		},
		"ledgers that were recovered since the backup": func(s site) {
			s.trimFirst()
			restore := s.backUp()
			s.makeTopic(orders, 10, 20, 30)
			s.ok(restore(force))
			s.listsExactly(10, 20, 30)
		},
		"a snapshot that may be ahead of a seek": func(s site) {
			s.setCursor(sub, snapshotIn(35, cursorAt(30)))
			s.setLedger(33, stateOf("sub")) // an older state may be ahead of the seek as well
			restore := s.backUp()
			s.loseList(orders)
			s.ok(restore(plain))
			s.isAt("sub", "10:-1")
			s.check(!s.cursor("sub").IsSnapshot(), "sub is %+v", s.cursor("sub"))
			s.isHealthy()
		},
		"a snapshot whose state has moved on": func(s site) {
			s.setCursor(sub, snapshotIn(35, cursorAt(30)))
			restore := s.backUp()
			s.setCursor(sub, cursorAt(20))
			s.ok(restore(force))
			s.isAt("sub", "20:0")

			s.setLedger(36, stateOf("sub"))
			s.loseList(orders)
			s.ok(restore(plain))
			s.check(s.cursor("sub").CursorsLedgerID.Or(0) == 36, "sub is %+v", s.cursor("sub"))
		},
		"over a list that a broker has made anew": func(s site) {
			s.setCursor(sub, snapshotIn(35, cursorAt(30)))
			restore := s.backUp()
			s.loseList(orders)
			s.makeTopic(orders, 40)
			s.fails(restore(plain), store.ErrExists)
			s.ok(restore(force))
			s.listsExactly(10, 20, 30, 40)
			s.isAt("sub", "10:-1")
		},
		"a compaction since the backup": func(s site) {
			s.setCursor(compactor, snapshotIn(35, pointingAt(15, cursorAt(10))))
			restore := s.backUp()
			s.setLedger(36, compactedTo(30, 9))
			s.loseList(orders)
			s.ok(restore(plain))
			s.isAt(compaction, "30:9")
			pointer, _ := s.cursor(compaction).Properties.Get("CompactedTopicLedger")
			s.check(pointer == 36 && !s.cursor(compaction).IsSnapshot(), "the cursor is %+v", s.cursor(compaction))
		},
		"a deleted topic stays deleted": func(s site) {
			s.makeTopic(payments, 40)
			restore := s.backUp()
			s.loseList(payments)
			s.deleteLedger(40)
			s.fails(restore(plain), store.ErrBreaksPulsar, "has been deleted")
			s.isHealthy()
		},
		"no ID gets a second owner": func(s site) {
			restore := s.backUp()
			s.loseList(orders)
			s.makeTopic(payments, 10, 20, 30)
			s.fails(restore(plain), store.ErrBreaksPulsar, "second owner")
			s.isHealthy()
		},
		"no list comes without its cursors": func(s site) {
			s.plant(sub.Path(), []byte("?"))
			restore := s.backUp()
			s.loseList(orders)
			s.fails(restore(plain), store.ErrBreaksPulsar, "damaged")
			s.check(len(s.below("/managed-ledgers/acme/eu/persistent")) == 0, "something was written")
		},
		"not without BookKeeper's metadata": func(s site) {
			restore := s.backUp()
			s.loseList(orders)
			s.uprootAll("/ledgers")
			s.fails(restore(plain), store.ErrBreaksPulsar, "cannot be held against BookKeeper")
		},
		"only what the prefix selects": func(s site) {
			s.makeTopic(payments, 40)
			restore := s.backUp()
			s.loseList(orders)
			s.loseList(payments)
			s.ok(restore(store.CopyOptions{Prefix: "acme/eu/ord"}))
			s.check(len(s.below("/managed-ledgers/acme/eu/persistent")) == 2, "%v", s.below("/managed-ledgers"))
		},
	}, func(s site, test func(site)) { test(s) })
}
