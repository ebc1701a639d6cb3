package pulsar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// These scenarios are about leaving only what Pulsar can use.

func testEachCompression(t *topic) {
	t.subscribe(sub).Close()
	t.send(400)
	t.acknowledge(every(2, 0, 400))
	for _, compression := range []string{"lz4", "zlib", "zstd", "snappy", "none"} {
		t.unload()
		t.exits(0, "recompress "+t.name.Path()+" --threshold 0 --apply --compression "+compression)
		t.exits(0, "get TOPIC", "Compression: +"+compression)
		t.exits(0, "get TOPIC --cursor sub", "Compression: +"+compression)
		t.delivers(every(2, 1, 400))
	}
}

func testHandovers(t *topic) {
	t.fill(15)
	first := must(t.store.Acquire(t.ctx, t.name))
	inherited, _ := first.Ledgers().Last()
	rollTo := func(o *store.Owner, closed ledgerinfo.Ledger, next int64) error {
		return o.Update(t.ctx, func(info ledgerinfo.Info) (ledgerinfo.Info, error) {
			return info.Put(closed, ledgerinfo.Ledger{ID: next, Timestamp: optional.Of[int64](0)}), nil
		})
	}
	const ours = 1 << 40 // a ledger that is kept outside BookKeeper

	closed := inherited
	t.fails(rollTo(first, closed, ours), store.ErrBreaksPulsar, "BookKeeper has 5 entries")
	closed.Entries, closed.Size = optional.Of[int64](0), optional.Of[int64](0)
	t.fails(rollTo(first, closed, ours), store.ErrBreaksPulsar, "BookKeeper has 5 entries")
	stored := must(cluster.New(t.site.driver(), nil, nil).Ledger(t.ctx, closed.ID))
	closed.Entries, closed.Size = optional.Of(stored.Entries), optional.Of(stored.Size)

	stranger := t.sibling("stranger")
	stranger.fill(3)
	t.fails(rollTo(first, closed, stranger.ledgerIDs()[0]), store.ErrBreaksPulsar, "a broker would adopt it")
	t.ok(rollTo(first, closed, ours))

	// Our own brokers hand the topic on, while Pulsar's is running.
	second := must(t.store.Acquire(t.ctx, t.name))
	cursor := second.Cursors()[sub]
	t.fails(first.PutCursor(t.ctx, sub, cursor), store.ErrFenced)
	oldest, _ := second.Ledgers().First()
	t.ok(cursor.AckUpTo(second.Ledgers(), ledgerinfo.Position{LedgerID: oldest.ID, EntryID: 3}))
	t.ok(cursor.Ack(second.Ledgers(), ledgerinfo.Position{LedgerID: closed.ID, EntryID: 2}))
	t.ok(second.PutCursor(t.ctx, sub, cursor))

	t.send(5)
	t.fails(second.PutCursor(t.ctx, sub, cursor), store.ErrFenced)
	t.delivers(slices.Concat(span(4, 12), span(13, 20)))
	stranger.delivers(span(0, 3))
}

func testNativeFormat(t *topic) {
	t.fill(15)
	native := t.store.WithCodec(must(codec.New(codec.Options{Format: codec.Native})))
	_, err := native.Acquire(t.ctx, t.name)
	t.fails(err, store.ErrBreaksPulsar)
	goNative := "recompress " + t.name.Path() + " --format native --apply"
	t.exits(1, goNative, "cannot read the native format")
	t.delivers(span(0, 15))

	t.unload()
	t.exits(0, goNative+" --ignore-broker")
	if t.loads() {
		t.Fatal("Pulsar reads the native format")
	}
	t.exits(1, "scan "+t.name.Path(), "the topic is down")
	t.exits(0, "recompress "+t.name.Path()+" --format pulsar --apply")
	t.delivers(span(0, 15))
}

func testTopicThatFailsToLoad(t *topic) {
	damage := func(name store.Name) {
		t.unload()
		t.setNode(name.Path(), []byte("?"))
		if t.loads() {
			t.Fatalf("the topic loads although %v is damaged", name)
		}
	}
	t.subscribe("broken").Close()
	t.fill(15)
	damage(t.name.Cursor("broken"))
	t.exits(0, "rm TOPIC --cursor broken --apply")
	t.delivers(span(0, 15))

	t.unload()
	t.writeFile("list.txt", t.listAsText())
	damage(t.name)
	t.exits(0, "put TOPIC list.txt --force")
	t.delivers(span(0, 15))

	t.unload()
	t.exits(1, "rm TOPIC --with-cursors --apply", "pulsar-admin topics delete "+t.String())
	damage(t.name.Cursor(sub))
	t.exits(0, "rm TOPIC --with-cursors --apply")
	t.send(2)
	t.delivers(span(15, 17))
}

func testPartitions(t *topic) {
	t.exits(1, "stream create TOPIC --partitions 2", "pulsar-admin topics create-partitioned-topic "+t.String())
	t.admin("PUT", "/partitions", "2")
	t.exits(0, "stream create TOPIC --partitions 2")
	t.exits(1, "stream grow TOPIC 3", "pulsar-admin topics update-partitioned-topic "+t.String())
	t.admin("POST", "/partitions", "3")
	t.exits(0, "stream grow TOPIC 3")
	for i := range 3 {
		partition := t.sibling(fmt.Sprint("orders-partition-", i))
		partition.fill(3)
		partition.delivers(span(0, 3))
		partition.unload()
		partition.exits(1, "rm TOPIC --with-cursors --apply", "is partition . of stream")
	}
	t.exits(1, "stream rm TOPIC --apply", "pulsar-admin topics delete-partitioned-topic "+t.String())
	t.admin("DELETE", "/partitions", "")
	t.exits(0, "stream rm TOPIC --apply")
}

func testOffloadedTopic(t *topic) {
	t.subscribe(sub).Close()
	t.send(35)
	t.offload()
	t.unload()
	t.exits(0, "refs "+t.name.Path(), "1 ledger and 6 objects")
	t.exits(0, "recompress "+t.name.Path()+" --threshold 0 --apply")
	t.exits(0, "get TOPIC", "Compression: +zstd")
	t.delivers(span(0, 35))

	// Without the ledgers that are still in BookKeeper, an offloaded one would be last.
	t.unload()
	remove := "remove-ledgers TOPIC --force --apply " + strings.Trim(fmt.Sprint(t.ledgerIDs()[3:]), "[]")
	t.exits(1, remove, "drops its offloaded copy")
	t.exits(0, remove+" --ignore-broker")

	offloaded := t.listAsText()
	endWith := func(id int64) { t.writeFile("list.txt", fmt.Sprintf("%s ledgerInfo { ledgerId: %d }", offloaded, id)) }
	stranger := t.sibling("stranger")
	stranger.fill(3)
	endWith(stranger.ledgerIDs()[0])
	t.exits(1, "put TOPIC list.txt --force", "with another owner")
	endWith(1 << 30)
	t.exits(1, "put TOPIC list.txt --force", fmt.Sprint("a broker would adopt.*", cluster.PlaceholderID))
	endWith(cluster.PlaceholderID)
	t.exits(0, "put TOPIC list.txt --force")
	t.send(1)
	t.delivers(append(span(0, 30), 35))
}
