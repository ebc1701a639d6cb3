package store_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

// A site is a small cluster's metadata on a real ZooKeeper, with a bookie and no broker. Its topic orders
// has the ledgers 10, 20 and 30, each closed with ten entries, and the subscription sub at 10:0.
type site struct{ *rig }

const (
	bookie     = "bookie:3181"
	compaction = "__compaction"
)

var payments = name("acme/eu/payments")

func newSite(t *testing.T) site {
	s := site{zkRig(t, zktest.URL(t), zk.Options{})}
	s.plant("/admin/clusters/standalone", nil)
	s.plant("/ledgers/available/"+bookie, nil)
	s.plant("/managed-ledgers/public", nil)
	s.makeTopic(orders, 10, 20, 30)
	return s
}

// onSites runs named cases side by side, since each may wait for brokers to settle.
func onSites[C any](t *testing.T, cases map[string]C, test func(site, C)) {
	t.Parallel()
	zktest.Require(t)
	var group sync.WaitGroup
	defer group.Wait()
	for what, c := range cases {
		group.Go(func() { t.Run(what, func(t *testing.T) { test(newSite(t), c) }) })
	}
}

func (s site) makeTopic(n store.Name, ids ...int64) {
	s.setList(n, pulsarList(ids...))
	s.setCursor(n.Cursor("sub"), cursorAt(ids[0]))
	for _, id := range ids {
		s.setLedger(id, messagesOf(n))
	}
}

// pulsarList returns a list as a broker writes it, whose last ledger has no figures.
func pulsarList(ids ...int64) (info ledgerinfo.Info) {
	for _, id := range ids {
		info = info.Put(ledgerinfo.Ledger{
			ID: id, Entries: optional.Of[int64](10), Size: optional.Of[int64](100),
			Timestamp: optional.Of(time.Now().Add(time.Hour).UnixMilli()),
		})
	}
	return info.Put(ledgerinfo.Ledger{ID: ids[len(ids)-1], Timestamp: optional.Of[int64](0)})
}

func offloaded(info ledgerinfo.Info, id int64, onlyCopy bool) ledgerinfo.Info {
	l, _ := info.Find(id)
	l.Offload = optional.Of(ledgerinfo.Offload{Complete: optional.Of(true), BookKeeperDeleted: optional.Of(onlyCopy)})
	return info.Put(l)
}

func endingAt(info ledgerinfo.Info, ledger, entry int64) ledgerinfo.Info {
	return info.WithTerminated(optional.Of(ledgerinfo.Position{LedgerID: ledger, EntryID: entry}))
}

func (s site) setList(n store.Name, info ledgerinfo.Info) {
	s.plant(n.Path(), must(ledgerinfo.Encode(nil, info, nil)))
}

func (s site) setCursor(n store.Name, c ledgerinfo.Cursor) {
	s.plant(n.Path(), must(ledgerinfo.EncodeCursor(nil, c, nil)))
}

func (s site) cursor(subscription string) ledgerinfo.Cursor {
	return valueOf(s.store(store.Options{}).Cursors().Get(s.ctx, orders.Cursor(subscription)))
}

func (s site) setLedger(id int64, l fixture.BookKeeperLedger) {
	s.plant(cluster.LedgerPath(id), l.Node())
}

func (s site) deleteLedger(id int64) { s.uproot(cluster.LedgerPath(id)) }

// loseList deletes a list with its cursors. It lets the clock move on, so that a new list is
// younger than every ledger.
func (s site) loseList(n store.Name) {
	s.uprootAll(n.Path())
	time.Sleep(5 * time.Millisecond)
}

func labelled(component string, pairs ...string) fixture.BookKeeperLedger {
	return fixture.BookKeeperLedger{
		Entries: 10,
		Size:    100,
		Bookie:  bookie,
		Labels:  fixture.PulsarLabels(component, pairs...),
	}
}

func messagesOf(n store.Name, pairs ...string) fixture.BookKeeperLedger {
	label := strings.TrimPrefix(n.Path(), "/managed-ledgers/")
	return labelled("managed-ledger", append(pairs, "pulsar/managed-ledger", label)...)
}

func stateOf(subscription string) fixture.BookKeeperLedger {
	return leftOpen(messagesOf(orders, "pulsar/cursor", subscription))
}

func compactedTo(ledger, entry int64) fixture.BookKeeperLedger {
	to := wire.AppendInt(wire.AppendInt(nil, 1, ledger), 2, entry)
	return labelled("compacted-ledger", "pulsar/compactedTopic", orders.String(), "pulsar/compactedTo", string(to))
}

var (
	bucketLedger = labelled("delayed-index-bucket", "pulsar/delayedIndexTopic", orders.String())
	schemaLedger = labelled("schema", "pulsar/schemaId", "acme/eu/orders")
)

func leftOpen(l fixture.BookKeeperLedger) fixture.BookKeeperLedger {
	l.Open = true
	return l
}

func onDeadBookie(l fixture.BookKeeperLedger) fixture.BookKeeperLedger {
	l.Bookie = "gone:3181"
	return l
}

func emptied(l fixture.BookKeeperLedger) fixture.BookKeeperLedger {
	l.Entries, l.Size = 0, 0
	return l
}

func (s site) setSchema(ids ...int64) {
	var index []byte
	for _, id := range ids {
		index = wire.AppendBytes(index, 2, wire.AppendBytes(nil, 2, wire.AppendInt(nil, 1, id)))
	}
	s.plant("/schemas/acme/eu/orders", index)
}

func snapshotIn(ledger int64, c ledgerinfo.Cursor) ledgerinfo.Cursor {
	c.CursorsLedgerID = optional.Of(ledger)
	return c
}

func pointingAt(compacted int64, c ledgerinfo.Cursor) ledgerinfo.Cursor {
	c.Properties = c.Properties.With("CompactedTopicLedger", compacted)
	return c
}

func withBucket(id int64, c ledgerinfo.Cursor) ledgerinfo.Cursor {
	c.CursorProperties = c.CursorProperties.With(fmt.Sprint("#pulsar.internal.delayed.bucket_", id), fmt.Sprint(id))
	return c
}

// once returns a hook that calls f when it first sees a path.
func once(path string, f func()) func(string) {
	f = sync.OnceFunc(f)
	return func(seen string) {
		if seen == path {
			f()
		}
	}
}

// findings returns all that a scan has to say, a line for each.
func findings(r *rig, s *store.Store) (lines []string) {
	for _, scanned := range collect(s.Scan(r.ctx, "", store.ScanOptions{})) {
		for _, text := range scanned.Problems {
			lines = append(lines, fmt.Sprint("problem: ", scanned.Name, ": ", text))
		}
		for _, text := range scanned.Warnings {
			lines = append(lines, fmt.Sprint("warning: ", scanned.Name, ": ", text))
		}
	}
	return lines
}

func (s site) isHealthy() {
	s.Helper()
	found := findings(s.rig, s.store(store.Options{}))
	s.check(len(found) == 0, "scan finds:\n%s", strings.Join(found, "\n"))
}

func (s site) hasNoFindingAbout(n store.Name) {
	s.Helper()
	found := strings.Join(findings(s.rig, s.store(store.Options{})), "\n")
	s.check(!strings.Contains(found, n.String()), "scan finds:\n%s", found)
}

func (s site) listsExactly(ids ...int64) {
	s.Helper()
	var got []int64
	for l := range s.list(orders).All() {
		got = append(got, l.ID)
	}
	s.check(slices.Equal(got, ids), "the list has %v, want %v", got, ids)
}

func (s site) isAt(subscription, position string) {
	s.Helper()
	got, _ := s.cursor(subscription).MarkDelete()
	s.check(got.String() == position, "%s is at %v, want %s", subscription, got, position)
}

func (r *rig) matches(text, pattern string) {
	r.Helper()
	r.check(regexp.MustCompile(pattern).MatchString(text), "no %q in:\n%s", pattern, text)
}
