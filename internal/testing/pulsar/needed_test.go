package pulsar

import (
	"fmt"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// These scenarios are about never offering data that is needed.

func testTrim(t *topic) {
	t.send(45)
	t.unload()
	_, _, err := t.store.Ledgers().Modify(t.ctx, t.name, func(info ledgerinfo.Info) (ledgerinfo.Info, error) {
		for l := range info.All() {
			if l.Entries.IsSet() {
				l.Timestamp = optional.Of(time.Now().AddDate(0, -1, 0).UnixMilli())
				info = info.Put(l)
			}
		}
		return info, nil
	})
	t.ok(err)
	t.exits(0, "stream create TOPIC")
	t.exits(0, "trim TOPIC --apply", "no ledger to delete")

	// An Owner respects a subscription that the tool has made since Acquire.
	owner := must(t.store.Acquire(t.ctx, t.name))
	second := t.ledgerIDs()[1]
	t.writeFile("cursor.txt", fmt.Sprint("cursorsLedgerId: -1 markDeleteEntryId: -1 markDeleteLedgerId: ", second))
	t.exits(0, "put TOPIC --cursor sub cursor.txt")
	if plan := must(owner.Trim(t.ctx, store.TrimOptions{})).Plan; len(plan.Drop) != 1 || plan.HeldBy != sub {
		t.Fatalf("the plan is %+v", plan)
	}
	t.delivers(span(10, 45))

	t.unload()
	t.exits(0, "stream set TOPIC retention.max.messages=20")
	// The first ledger is still pending from the Owner's trim, although a broker has had the topic since.
	t.exits(0, "trim TOPIC --ignore-cursors --apply", "dropped 3 ledgers")
	t.delivers(span(30, 45))
}

// makeShadow makes t a topic of one partition with 25 messages, and returns that partition
// and its shadow's.
func (t *topic) makeShadow() (source, shadow *topic) {
	t.admin("PUT", "/partitions", "1")
	source = t.sibling("orders-partition-0")
	source.fill(25)
	t.sibling("shadow").admin("PUT", "/partitions",
		fmt.Sprintf(`{"partitions":1,"properties":{"PULSAR.SHADOW_SOURCE":%q}}`, t.String()))
	shadow = t.sibling("shadow-partition-0")
	shadow.subscribe(sub).Close()
	shadow.unload()
	return source, shadow
}

func testPartitionedShadow(t *topic) {
	source, shadow := t.makeShadow()
	shadow.fails(shadow.edit(), store.ErrInUse, "shadow topic")
	shadow.exits(0, "stream create TOPIC retention.max.messages=1")
	shadow.exits(1, "trim TOPIC --ignore-cursors --ignore-broker --apply", "is a shadow topic")
	report := shadow.exits(0, "stream rm TOPIC --ignore-broker --apply -o json", "must not be deleted")
	if strings.Contains(report, "ledgerId") {
		t.Fatalf("the source's ledgers are offered:\n%s", report)
	}
	source.delivers(span(0, 25))
}

func testCompactedTopic(t *topic) {
	const compaction = "__compaction"
	t.send(20)
	t.compact()
	t.send(20)
	live := t.compact()
	t.exits(1, "refs "+t.name.Path(), "the compacted ledger of "+t.String()+" is not known")
	t.exits(1, "move-cursor TOPIC __compaction earliest --force --ignore-broker --apply", "may be out of date")

	stored, _ := t.cursor(compaction).Properties.Get("CompactedTopicLedger")
	if stored == live {
		t.Fatal("the snapshot has the live pointer, so this shows nothing")
	}
	t.unload()
	t.exits(0, "refs "+t.name.Path(), fmt.Sprintf(`compacted +%d `, live))
	consumer := t.subscribeWith(pulsar.ConsumerOptions{SubscriptionName: sub, ReadCompacted: true})
	defer consumer.Close()
	t.gets(consumer, span(0, 40))
}
