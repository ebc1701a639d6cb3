package pulsar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	client "github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

// These scenarios are about telling whether a broker has a topic.

func withProperty(info ledgerinfo.Info) (ledgerinfo.Info, error) {
	return info.WithProperties(info.Properties().With("edited", time.Now().String())), nil
}

func (t *topic) edit() error {
	_, _, err := t.store.Ledgers().Modify(t.ctx, t.name, withProperty)
	return err
}

func testWritesToALoadedTopicAreRefused(t *topic) {
	t.subscribe(sub).Close()
	t.send(25)
	t.acknowledge(span(0, 10))
	t.unload()
	t.exits(0, "copy "+t.site.storeURL()+" all.db")
	t.writeFile("cursor.txt", "cursorsLedgerId: -1 markDeleteLedgerId: 0 markDeleteEntryId: 0")
	t.exits(0, "stream create TOPIC retention.max.messages=1")

	consumer, producer := t.subscribe(sub), t.producer()
	defer consumer.Close()
	defer producer.Close()
	t.writeFile("list.txt", t.listAsText())
	_, before := t.list()
	first := t.ledgerIDs()[0]
	for _, command := range []string{
		"put TOPIC list.txt --force",
		"put TOPIC --cursor other cursor.txt",
		"put TOPIC --cursor sub cursor.txt --force",
		"rm TOPIC --cursor sub --apply",
		"stream rm TOPIC --apply",
		"trim TOPIC --ignore-cursors --apply",
		"move-cursor TOPIC sub earliest --force --apply",
		fmt.Sprint("remove-ledgers TOPIC ", first, " --apply"),
	} {
		t.exits(1, command, "in use by Pulsar.*broker "+t.site.brokerID(), "pulsar-admin topics unload "+t.String())
	}
	t.exits(0, fmt.Sprint("remove-ledgers TOPIC ", first), "--apply would be refused")
	_, err := t.store.Acquire(t.ctx, t.name)
	t.fails(err, store.ErrInUse)
	t.fails(t.store.Destroy(t.ctx, t.name, func(context.Context, store.Name, []ledgerinfo.Ref) error {
		return errors.New("the data of a loaded topic was offered")
	}), store.ErrInUse)
	if _, after := t.list(); after != before {
		t.Fatal("the list was written")
	}

	// The broker rolls over, which would fail if it had been fenced.
	for range 2 * entriesPerLedger {
		t.ok(t.sendWith(producer))
	}
	t.gets(consumer, span(10, 45))
}

// Between closing a ledger and listing the next, a topic looks unloaded.
func testRolloversAreNotTakenForUnloads(t *topic) {
	t.subscribe(sub).Close()
	producer := t.producer()
	defer producer.Close()
	sending := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 1500 && err == nil; i++ {
			err = t.sendWith(producer)
		}
		sending <- err
	}()
	tries := 0
	for ; len(sending) == 0; tries++ {
		_, err := t.store.Acquire(t.ctx, t.name)
		t.fails(err, store.ErrInUse)
		t.fails(t.edit(), store.ErrInUse)
	}
	t.ok(<-sending)
	t.Logf("%d tries met %d rollovers", 2*tries, t.sent/entriesPerLedger)
	t.delivers(span(0, 1500))
}

// skipAll acknowledges all but the last ledger.
func (t *topic) skipAll(c ledgerinfo.Cursor) (ledgerinfo.Cursor, error) {
	info, _, err := t.store.Ledgers().Get(t.ctx, t.name)
	last, _ := info.Last()
	t.ok(c.AckUpTo(info, ledgerinfo.Position{LedgerID: last.ID, EntryID: -1}))
	return c, err
}

func testLoadBeforeTheCommitFailsIt(t *topic) {
	t.fill(15)
	proxy := zktest.NewProxy(t, t.site.zooKeeper.Addr)
	s := must(store.New(must(zk.Dial(t.ctx, proxy.URL(""), zk.Options{})), store.Options{}))
	defer s.Close()
	for _, write := range []func() error{
		func() error { _, _, err := s.Ledgers().Modify(t.ctx, t.name, withProperty); return err },
		func() error { _, _, err := s.Cursors().Modify(t.ctx, t.name.Cursor(sub), t.skipAll); return err },
		func() error { _, err := s.Acquire(t.ctx, t.name); return err },
	} {
		t.unload()
		trap := proxy.Trap(zktest.HoldRequest, zktest.Commit(t.name.Path()))
		done := make(chan error, 1)
		go func() { done <- write() }()
		trap.Wait(t)
		t.send(1)
		trap.Release()
		t.fails(<-done, store.ErrInUse)
	}
	t.send(entriesPerLedger)
	t.delivers(span(0, t.sent))
}

func testJobSkipsLoadedTopics(t *topic) {
	loaded := t.sibling("loaded")
	t.fill(200)
	loaded.fill(200)
	consumer := loaded.subscribe(sub)
	defer consumer.Close()

	recompress := "recompress " + t.name.Namespace() + " --compression zlib --threshold 0 --skip-cursors"
	t.exits(0, recompress, "skipped "+loaded.String(), "would rewrite 1 of")
	t.exits(1, recompress+" --apply", "skipped "+loaded.String()+".*unload", `rewrote 1 of.*skipped \d topics? in use`)
	t.exits(0, "get TOPIC", "Compression: +zlib")
	t.delivers(span(0, 200))
	loaded.send(entriesPerLedger)
	loaded.gets(consumer, span(0, 210))
}

// A terminated topic's last ledger is closed, loaded or not, and a load writes nothing.
func testTerminatedTopic(t *topic) {
	t.subscribe(sub).Close()
	t.send(25)
	t.admin("POST", "/terminate", "")
	t.unload()
	_, unloaded := t.list()
	t.delivers(span(0, 25))
	if _, loaded := t.list(); loaded != unloaded {
		t.Fatal("the load wrote the list, so it could be told after all")
	}
	remove := fmt.Sprint("remove-ledgers TOPIC ", slices.Max(t.ledgerIDs()), " --apply")
	t.exits(1, remove, "or may be.*terminated")

	t.unload()
	t.exits(0, remove+" --ignore-broker", "its end moves back")
	t.delivers(span(0, 20))
}

// A killed broker leaves its ledgers open.
func testKilledBroker(t *topic) {
	other := t.sibling("other")
	for _, each := range []*topic{t, other} {
		each.subscribe(sub).Close()
		each.send(15)
	}
	t.site.crash(t.T)
	t.ok(t.edit())

	// Once a broker is back, the open ledger may be its own. Unloading settles that.
	t.site.start(t.T, "managedLedgerInactiveLedgerRolloverTimeSeconds=2",
		"statsUpdateInitialDelayInSecs=1", "statsUpdateFrequencyInSecs=1")
	other.fails(other.edit(), store.ErrInUse)
	other.unload()
	other.ok(other.edit())
	t.delivers(span(0, 15))
	other.delivers(span(0, 15))
}

// The broker that testKilledBroker has started closes a ledger that is not written to.
func testIdleTopic(t *topic) {
	consumer := t.subscribe(sub)
	defer consumer.Close()
	t.send(3)
	written := t.ledgerIDs()[0]
	eventually(t.T, "the broker has closed the idle ledger", func() bool {
		t.fails(t.edit(), store.ErrInUse)
		return slices.Max(t.ledgerIDs()) > written
	})
	t.fails(t.edit(), store.ErrInUse)
	t.send(entriesPerLedger)
	t.gets(consumer, span(0, 13))
}

// This load manager keeps no record of a topic's broker in ZooKeeper.
func testExtensibleLoadManager(t *topic) {
	t.site.crash(t.T)
	t.site.start(t.T,
		"loadManagerClassName=org.apache.pulsar.broker.loadbalance.extensions.ExtensibleLoadManagerImpl")
	t.fill(15)
	t.ok(t.edit())
	t.delivers(span(0, 15))
	t.fails(t.edit(), store.ErrInUse, "broker "+t.site.brokerID())
}

// A broker that cannot open the next ledger keeps the topic, with its last ledger closed.
func testBrokerWithoutBookies(t *topic) {
	consumer, producer := t.subscribe(sub), t.producer()
	defer consumer.Close()
	defer producer.Close()
	// The bookie loses its registration, and may not renew it.
	noCreate := client.WorldACL(client.PermAll &^ client.PermCreate)
	must(t.site.zooKeeper.Conn(t).SetACL("/ledgers/available", noCreate, -1))
	d := t.site.driver()
	for _, bookie := range must(d.Children(t.ctx, "/ledgers/available")) {
		if bookie != "readonly" {
			must(d.Commit(t.ctx, []backend.Op{{Kind: backend.Delete, Path: "/ledgers/available/" + bookie}}))
		}
	}
	time.Sleep(2 * time.Second) // for the broker to hear of that
	for range entriesPerLedger {
		t.ok(t.sendWith(producer))
	}
	eventually(t.T, "the last ledger is closed", func() bool {
		err := t.edit()
		t.fails(err, store.ErrInUse)
		return strings.Contains(err.Error(), "too few bookies")
	})
	t.gets(consumer, span(0, entriesPerLedger))
}
