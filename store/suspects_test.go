package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// suspects returns each suspect's ID, with "?" after it unless it is proven.
func (s site) suspects(opts store.Options, prefix string) string {
	var ids []string
	for _, suspect := range collect(s.store(opts).Suspects(s.ctx, prefix)) {
		ids = append(ids, fmt.Sprint(suspect.LedgerID, map[bool]string{false: "?"}[suspect.Proven]))
	}
	return strings.Join(ids, " ")
}

func (s site) trimFirst() {
	s.setList(orders, pulsarList(20, 30))
	s.setCursor(orders.Cursor("sub"), cursorAt(20))
}

func TestOrphansNeedProof(t *testing.T) {
	type hunt struct {
		do   func(site)
		want string
	}
	sub, compactor := orders.Cursor("sub"), orders.Cursor(compaction)
	load := func(s site) { s.setLedger(30, leftOpen(messagesOf(orders))) }
	onSites(t, map[string]hunt{
		"all in use": {func(s site) {
			s.setCursor(compactor, snapshotIn(31, withBucket(33, pointingAt(32, cursorAt(10)))))
			s.setSchema(34)
			s.setLedger(31, stateOf(compaction))
			s.setLedger(32, compactedTo(10, 0))
			s.setLedger(33, bucketLedger)
			s.setLedger(34, schemaLedger)
		}, ""},
		"trimmed":                          {site.trimFirst, "10"},
		"trimmed, but unconsumed":          {func(s site) { s.setList(orders, pulsarList(20, 30)) }, "10?"},
		"trimmed, but listed elsewhere":    {func(s site) { s.trimFirst(); s.setList(payments, pulsarList(10)) }, ""},
		"trimmed, beside a damaged cursor": {func(s site) { s.trimFirst(); s.plant(sub.Path(), []byte("?")) }, "10?"},
		"trimmed, with a cursor at its end": {func(s site) {
			s.trimFirst()
			end := cursorAt(10)
			end.MarkDeleteEntryID = optional.Of[int64](9)
			s.setCursor(sub, end)
		}, "10"},
		"offloaded": {func(s site) {
			s.setList(orders, offloaded(offloaded(s.list(orders), 10, true), 20, false))
		}, "10"},
		"empty":                {func(s site) { s.setLedger(25, emptied(messagesOf(orders))) }, "25"},
		"skipped":              {func(s site) { s.setList(orders, pulsarList(10, 30)) }, "20?"},
		"newer":                {func(s site) { s.setList(orders, pulsarList(10)) }, "20? 30?"},
		"lost":                 {func(s site) { s.loseList(orders) }, "10? 20? 30?"},
		"damaged":              {func(s site) { s.plant(orders.Path(), []byte("?")) }, "10? 20? 30?"},
		"lost, and made again": {func(s site) { s.loseList(orders); s.makeTopic(orders, 40) }, "10? 20? 30?"},
		"passed, but never closed": {func(s site) {
			s.trimFirst()
			s.setLedger(10, leftOpen(messagesOf(orders)))
		}, "10?"},
		"left out of a restored list": {func(s site) { s.loseList(orders); s.trimFirst() }, "10?"},
		"a lost list's cursor and compacted data": {func(s site) {
			s.setLedger(31, stateOf("sub"))
			s.setLedger(32, compactedTo(10, 0))
			s.loseList(orders)
			s.makeTopic(orders, 40)
			s.setCursor(compactor, pointingAt(41, cursorAt(40)))
			s.setLedger(41, compactedTo(40, 0))
		}, "10? 20? 30? 31? 32?"},
		"a cursor's, beside an old list": {func(s site) {
			s.setLedger(40, leftOpen(messagesOf(orders)))
			s.setLedger(41, stateOf("sub"))
		}, "40? 41?"},

		"a cursor's, on either side of the live one": {func(s site) {
			load(s)
			s.setCursor(sub, snapshotIn(32, cursorAt(10)))
			for _, id := range []int64{31, 32, 33} {
				s.setLedger(id, stateOf("sub"))
			}
		}, "31 33?"},
		"a cursor's, of an unloaded topic": {func(s site) { s.setLedger(31, stateOf("gone")) }, "31"},
		"a cursor's, of a terminated topic": {func(s site) {
			s.setList(orders, endingAt(s.list(orders), 30, 9))
			s.setLedger(31, stateOf("sub"))
		}, "31?"},
		"a restored cursor's": {func(s site) {
			s.setCursor(sub, snapshotIn(15, cursorAt(10)))
			s.setLedger(31, stateOf("sub"))
		}, "31?"},
		"compacted, on either side of the pointer": {func(s site) {
			s.setCursor(compactor, pointingAt(32, cursorAt(10)))
			for _, id := range []int64{31, 32, 33} {
				s.setLedger(id, compactedTo(10, 0))
			}
		}, "31 33?"},
		"a bucket of a loaded topic":    {func(s site) { load(s); s.setLedger(31, bucketLedger) }, "31?"},
		"a bucket of an unloaded topic": {func(s site) { s.setLedger(31, bucketLedger) }, "31"},
		"schemas": {func(s site) {
			s.setSchema(2, 4)
			for id := range int64(5) {
				s.setLedger(id+1, schemaLedger)
			}
		}, "1? 3 5?"},
		"a schema's, beside one that cannot be read": {func(s site) {
			s.setSchema(2, 4)
			s.setLedger(3, schemaLedger)
			s.plant("/schemas/acme/eu/payments", []byte("?"))
		}, "3?"},
		"another program's": {func(s site) { s.setLedger(5, fixture.BookKeeperLedger{Bookie: bookie}) }, "5?"},
	}, func(s site, h hunt) {
		h.do(s)
		got := s.suspects(store.Options{}, "")
		s.check(got == h.want, "the suspects are %q, want %q", got, h.want)
	})
}

func TestOrphansAreProvenInBothReadings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setLedger(30, leftOpen(messagesOf(orders)))
	s.setLedger(31, stateOf("sub"))
	st, h := s.hookedStore(store.Options{})
	h.beforeGet = once(orders.Path(), func() { s.setLedger(30, messagesOf(orders)) })
	suspects := collect(st.Suspects(s.ctx, ""))
	s.check(len(suspects) == 1 && !suspects[0].Proven, "the suspects are %+v", suspects)
}

func TestOrphansUnderAPrefix(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.trimFirst()
	s.setLedger(5, fixture.BookKeeperLedger{Bookie: bookie})
	s.setLedger(40, messagesOf(name("other/eu/orders")))
	got := s.suspects(store.Options{}, "acme/eu/ord")
	s.check(got == "10", "the suspects are %q", got)
}

func TestNothingIsProvenWhereAnotherClusterMayShareBookKeeper(t *testing.T) {
	t.Parallel()
	s, other := newSite(t), newSite(t)
	s.trimFirst()
	apart := store.Options{Pulsar: store.PulsarOptions{BookKeeper: other.backend}}
	s.check(s.suspects(apart, "") == "10", "the trimmed ledger is not proven")
	other.setLedger(50, leftOpen(messagesOf(payments)))
	s.check(s.suspects(apart, "") == "10? 50?", "something is proven")
}

func TestOrphansNeedBookKeeper(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.uprootAll("/ledgers")
	s.fails(lastErr(s.store(store.Options{}).Suspects(s.ctx, "")), cluster.ErrUnreadable, "say where")
}
