package store_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

func TestScanFindsWhatIsBrokenAndRebuildRepairsIt(t *testing.T) {
	type damage struct {
		do       func(site)
		finding  string // the only one
		rebuilds bool
	}
	sub := orders.Cursor("sub")
	counted := func(entries, size int64) func(site) {
		return func(s site) {
			l := messagesOf(orders)
			l.Entries, l.Size = entries, size
			s.setLedger(20, l)
		}
	}
	onSites(t, map[string]damage{
		"missing":      {func(s site) { s.deleteLedger(20) }, "^problem.*not have ledger 20,.*stall.*--missing", true},
		"missing last": {func(s site) { s.deleteLedger(30) }, "^problem.*does not have ledger 30,.*never get", true},
		"another's": {func(s site) {
			s.makeTopic(payments, 20, 40)
		}, "^problem: .*orders: .*ledger 20 .*another owner .messages of .*payments", true},
		"another's, and offloaded": {func(s site) {
			s.setList(orders, offloaded(s.list(orders), 20, false))
			s.makeTopic(payments, 20, 40)
		}, "a trim deletes it", true},
		"a cursor's": {func(s site) { s.setLedger(20, stateOf("sub")) }, "another owner .cursor of", true},
		"listed twice": {func(s site) {
			s.makeTopic(payments, 20, 40)
			s.setLedger(20, fixture.BookKeeperLedger{Entries: 10, Size: 100, Bookie: bookie})
		}, "^problem.*shares ledger 20 with .*orders", false},
		"unreadable": {
			func(s site) { s.plant(cluster.LedgerPath(20), []byte("?")) },
			"20 is in no known format",
			false,
		},
		"entries": {counted(12, 120), "^problem.*10 entries of 100 bytes, against 12 of 120", true},
		"size":    {counted(10, 120), "^warning.*another size for ledger 20", true},
		"newer": {
			func(s site) { s.setList(orders, pulsarList(10)) },
			"^problem.*ends before ledgers 20, 30 ",
			true,
		},
		"emptied":    {func(s site) { s.plant(orders.Path(), nil); s.uproot(sub.Path()) }, "10, 20, 30", true},
		"skipped":    {func(s site) { s.setList(orders, pulsarList(10, 30)) }, "^problem.*skips ledger 20 ", true},
		"unconsumed": {func(s site) { s.setList(orders, pulsarList(20, 30)) }, "^problem.*skips ledger 10 ", true},
		"skipped, and open": {func(s site) { s.setLedger(25, leftOpen(messagesOf(orders))) },
			"^warning.*nobody closed", false},
		"lost":    {func(s site) { s.loseList(orders) }, "^problem.*lost or damaged.*ledgers 10, 20, 30 ", true},
		"damaged": {func(s site) { s.plant(orders.Path(), []byte("?")) }, "^problem.*lost or damaged", true},
		"lost, and made again": {func(s site) { s.loseList(orders); s.makeTopic(orders, 40) },
			"^problem.*from before its list was made.*--from 10`", false},
		"no live bookie": {func(s site) { s.setLedger(20, onDeadBookie(messagesOf(orders))) },
			"^problem.*no live bookie.*remove-ledgers persistent://acme/eu/orders 20`", false},

		"past the termination": {func(s site) { s.setList(orders, endingAt(s.list(orders), 30, 4)) },
			"^problem.*terminated at 30:4.*ledger 30,", true},
		"end not listed": {func(s site) { s.setList(orders, endingAt(s.list(orders), 35, 4)) },
			"^problem.*terminated at 35:4.*deliver", true},
		"cursor past the end": {func(s site) { s.setCursor(sub, cursorAt(99)) }, "^problem: .*/sub: .*ledger 99", true},
		"cursor past the termination": {func(s site) {
			s.setList(orders, endingAt(s.list(orders), 30, 9))
			s.setCursor(sub, cursorAt(31))
		}, "beyond the topic's end", true},

		"cursor's ledger": {func(s site) { s.setCursor(sub, snapshotIn(15, cursorAt(10))) },
			"^problem: .*/sub: its live state is in ledger 15, which BookKeeper does not have", true},
		"compacted ledger": {func(s site) { s.setCursor(orders.Cursor(compaction), pointingAt(15, cursorAt(20))) },
			"compacted data is in ledger 15, which BookKeeper does not have", true},
		"compacted pointer": {func(s site) {
			s.setCursor(orders.Cursor(compaction), cursorAt(10))
			s.setLedger(25, compactedTo(20, 9))
		}, "ledger 25, which the cursor does not name", true},
		"delayed bucket": {
			func(s site) { s.setCursor(sub, withBucket(15, cursorAt(10))) },
			"^warning.*delayed .*ledger 15",
			true,
		},
		"schema": {func(s site) { s.setSchema(5) }, "^problem.*schema is in ledger 5.*schemas delete", false},

		"stray partition": {func(s site) {
			s.plant("/admin/partitioned-topics/acme/eu/persistent/payments", []byte(`{"partitions":2}`))
			s.makeTopic(payments.Partition(2, 3), 40)
		}, "knows of 2 partitions.*update-partitioned-topic persistent://acme/eu/payments --partitions 3", false},
		"no partition": {func(s site) {
			s.plant("/admin/partitioned-topics/acme/eu/persistent/orders", []byte(`{"partitions":2}`))
		}, "has this topic with 2 partitions", false},

		"unknown layout": {func(s site) { s.plant("/ledgers/LAYOUT", []byte("2\nFlatLedgerManagerFactory:1")) },
			"^warning.*not checked against BookKeeper.*hierarchical", false},
		"no metadata": {func(s site) { s.uprootAll("/ledgers") }, "^warning.*not checked against BookKeeper", false},
		"no bookie":   {func(s site) { s.uprootAll("/ledgers/available") }, "^warning.*no bookie is registered", false},
	}, func(s site, d damage) {
		d.do(s)
		found := findings(s.rig, s.store(store.Options{}))
		s.check(len(found) == 1, "scan finds:\n%s", strings.Join(found, "\n"))
		s.matches(found[0], d.finding)
		if d.rebuilds {
			before := s.below("/ledgers")
			s.ok(errOf(s.store(store.Options{}).Rebuild(s.ctx, orders, store.RebuildOptions{})))
			s.isHealthy()
			s.check(slices.Equal(s.below("/ledgers"), before), "BookKeeper's metadata has changed")
		}
	})
}

func TestScanFindsNothingInWhatIsHealthy(t *testing.T) {
	sub := orders.Cursor("sub")
	onSites(t, map[string]func(site){
		"as it is": func(site) {},
		"trimmed, and not yet deleted": func(s site) {
			s.setList(orders, pulsarList(30))
			s.setCursor(sub, cursorAt(30))
		},
		"trimmed before the list was restored": func(s site) { s.loseList(orders); s.trimFirst() },
		"a first compaction that is under way": func(s site) {
			s.setCursor(orders.Cursor(compaction), cursorAt(10))
			s.setLedger(35, leftOpen(compactedTo(30, 9)))
		},
		"a snapshot in a trimmed ledger": func(s site) {
			s.setList(orders, pulsarList(30))
			s.setCursor(sub, snapshotIn(35, cursorAt(10)))
			s.setLedger(35, stateOf("sub"))
		},
		"offloaded": func(s site) {
			s.setList(orders, offloaded(offloaded(s.list(orders), 10, true), 20, false))
			s.deleteLedger(10)
			s.deleteLedger(20)
		},
		"an empty ledger": func(s site) { s.setLedger(25, emptied(messagesOf(orders))) },
		"terminated in a ledger that was deleted as empty": func(s site) {
			s.setList(orders, endingAt(pulsarList(10, 20, 30, 40), 40, -1))
			s.setCursor(
				sub,
				ledgerinfo.Cursor{
					MarkDeleteLedgerID: optional.Of[int64](40),
					MarkDeleteEntryID:  optional.Of[int64](-1),
				},
			)
		},
		"terminated, and trimmed to nothing": func(s site) {
			s.setList(payments, endingAt(ledgerinfo.Info{}, 5, 9))
		},
		"terminated, and trimmed to an empty ledger": func(s site) {
			s.setList(payments, endingAt(pulsarList(40), 5, 9))
			s.setLedger(40, emptied(messagesOf(payments)))
		},
		"compacted since the snapshot": func(s site) {
			s.setCursor(orders.Cursor(compaction), snapshotIn(35, pointingAt(15, cursorAt(10))))
			s.setLedger(35, stateOf(compaction))
			s.setLedger(36, compactedTo(30, 9))
		},
		"a shadow": func(s site) {
			info := pulsarList(5, 10, 20)
			s.setList(payments, info.WithProperties(info.Properties().With("PULSAR.SHADOW_SOURCE", orders.String())))
		},
		"a partition that was never used": func(s site) {
			s.plant("/admin/partitioned-topics/acme/eu/persistent/payments", []byte(`{"partitions":2}`))
		},
		"a bookie that is full": func(s site) {
			s.plant("/ledgers/available/readonly/"+bookie, nil)
			s.plant("/ledgers/available/another:3181", nil)
			s.uproot("/ledgers/available/" + bookie)
		},
		"an ID of the long form": func(s site) { s.makeTopic(payments, 1<<31-2, 1<<31-1, 1<<40) },
	}, func(s site, change func(site)) {
		change(s)
		s.isHealthy()
	})
}

func TestRealClustersAreHealthy(t *testing.T) {
	t.Parallel()
	besidePulsar(t, map[string]int{"frozen": 0}, func(r *rig, _ int) {
		// The frozen nodes lack the ledger of the one snapshot, which is thus the only finding.
		found := findings(r, r.store(store.Options{}))
		r.check(len(found) == 1, "scan finds:\n%s", strings.Join(found, "\n"))
		r.matches(found[0], "loaded/sub: its live state")
	})
}

func TestScanChecksAFindingAgain(t *testing.T) {
	type race struct{ before, after func(site) }
	onSites(t, map[string]race{
		"a ledger is about to be listed": {
			func(s site) { s.setLedger(40, leftOpen(messagesOf(orders))) },
			func(s site) { s.setList(orders, pulsarList(10, 20, 30, 40)) },
		},
		"a ledger is younger than the survey": {
			func(s site) { s.setList(orders, pulsarList(10, 20, 30, 40)) },
			func(s site) { s.setLedger(40, leftOpen(messagesOf(orders))) },
		},
		"the topic is being deleted": {
			func(s site) { s.deleteLedger(10); s.deleteLedger(20); s.deleteLedger(30) },
			func(s site) { s.loseList(orders) },
		},
	}, func(s site, c race) {
		c.before(s)
		st, h := s.hookedStore(store.Options{})
		var broker sync.WaitGroup
		defer broker.Wait()
		goOn := sync.OnceFunc(func() {
			broker.Go(func() { time.Sleep(100 * time.Millisecond); c.after(s) })
		})
		h.beforeGet = func(path string) {
			if path == orders.Cursor("sub").Path() {
				goOn()
			}
		}
		found := findings(s.rig, st)
		s.check(len(found) == 0, "scan finds:\n%s", strings.Join(found, "\n"))
	})
}
