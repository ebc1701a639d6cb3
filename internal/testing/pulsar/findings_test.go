package pulsar

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// A damage is done to an unloaded topic with 35 messages in four ledgers.
type damage struct {
	name     string
	do       func(*topic)
	symptom  func(*topic) // checks what the finding says that users see
	findings []string     // in the order in which they are repaired
	repaired func(*topic)
}

// damageScenarios shows each symptom on a topic of its own, since a broker that loads a topic changes the damage.
func damageScenarios() (scenarios []scenario) {
	for _, d := range damages {
		scenarios = append(scenarios, scenario{"repair-" + d.name, func(t *topic) {
			t.fill(35)
			d.do(t)
			for _, finding := range d.findings {
				t.repair(finding)
			}
			t.isSound()
			d.repaired(t)
			t.isSound()
		}})
		if d.symptom != nil {
			scenarios = append(scenarios, scenario{"symptom-" + d.name, func(t *topic) {
				t.fill(35)
				d.do(t)
				d.symptom(t)
			}})
		}
	}
	return scenarios
}

func delivery(spans ...[]int) func(*topic) {
	return func(t *topic) { t.delivers(slices.Concat(spans...)) }
}

func deliversAll(t *topic) { t.delivers(span(0, t.sent)) }

var (
	stallsAtSecond = delivery(span(0, 10))
	lacksSecond    = delivery(span(0, 10), span(20, 35))
)

var damages = []damage{
	{
		"missing", func(t *topic) { t.loseLedger(t.ledger(1).ID) },
		stallsAtSecond, []string{"does not have ledger"}, lacksSecond,
	},
	{
		"missing-last", func(t *topic) { t.loseLedger(t.ledger(3).ID) },
		delivery(span(0, 30)), []string{"never get its messages"}, delivery(span(0, 30)),
	},
	{"stranded", func(t *topic) { t.strand(t.ledger(1).ID) }, stallsAtSecond, []string{"no live bookie"}, lacksSecond},
	{
		"unreadable", func(t *topic) { t.setNode(cluster.LedgerPath(t.ledger(1).ID), []byte("?")) },
		stallsAtSecond, []string{"in no known format"}, lacksSecond,
	},
	{
		"foreign", listForeignLedger,
		delivery(span(0, 35), span(100, 110), span(35, 40)), []string{"another owner"},
		func(t *topic) { deliversAll(t); t.sibling("stranger").delivers(span(100, 115)) },
	},
	{"no-entries", recountSecond(0, 0), lacksSecond, []string{"other entries"}, deliversAll},
	{"fewer-entries", recountSecond(4, 0), skipsUncountedEntries, []string{"other entries"}, deliversAll},
	{"more-entries", recountSecond(14, 0), deliversAll, []string{"other entries"}, deliversAll},
	{"size", recountSecond(10, 1000), deliversAll, []string{"warning.*another size"}, deliversAll},
	{
		"old", func(t *topic) { t.setList(t.info().Remove(t.ledgerIDs()[2:]...)) },
		delivery(span(0, 20)), []string{"ends before ledgers"}, deliversAll,
	},
	{
		"skipped", func(t *topic) { t.setList(t.info().Remove(t.ledger(1).ID)) },
		lacksSecond, []string{"skips ledger"}, deliversAll,
	},
	{"skipped-open", skipOpenLedger, nil, []string{"warning.*nobody closed", "skips ledger"}, deliversAll},
	{"lost", (*topic).loseList, delivery(), []string{"lost or damaged"}, deliversAll},
	{
		"damaged", func(t *topic) { t.setNode(t.name.Path(), []byte("?")) },
		nil, []string{"lost or damaged"}, deliversAll,
	},
	{
		"remade", func(t *topic) { t.loseList(); t.fill(5) },
		delivery(span(35, 40)), []string{"before its list was made"},
		func(t *topic) { t.gets(t.subscribe("new"), span(0, 40)) },
	},
	{
		"past-termination", func(t *topic) { t.terminateAt(t.ledger(1).ID, 9) },
		delivery(span(0, 20)), []string{"has later entries"}, deliversAll,
	},
	{
		"end-unlisted", func(t *topic) { t.terminateAt(1<<30, 4) },
		nil, []string{"in a ledger that is not listed"}, deliversAll,
	},
	{"cursor-past-end", movePastEnd, getsOnlyNewMessages, []string{"beyond the topic's end"}, deliversAll},
	{
		"cursor-past-termination", func(t *topic) { t.terminateAt(t.ledger(3).ID, 4); movePastEnd(t) },
		nil, []string{"beyond the topic's end"}, deliversAll,
	},
	{"cursor-ledger", loseCursorLedger, deliversAll, []string{"its live state"}, deliversAll},
	{
		"compacted", func(t *topic) { t.loseLedger(t.compactAndUnload()) },
		func(t *topic) { t.deliversCompacted(nil) }, []string{"compacted data"},
		func(t *topic) { t.deliversCompacted(span(0, 35)); t.compact(); t.deliversCompacted(span(0, 35)) },
	},
	{
		"compacted-stranded", func(t *topic) { t.strand(t.compactAndUnload()) },
		nil, []string{"no live bookie", "compacted data"}, func(t *topic) { t.deliversCompacted(span(0, 35)) },
	},
	{"delayed", loseBuckets, deliversAllInAnyOrder, []string{"warning.*index of delayed"}, deliversAllInAnyOrder},
	{
		"schema", loseSchemaLedger,
		func(t *topic) { t.mentions(fmt.Sprint(t.registerSchema()), "(?i)ledger") }, []string{"its schema is in"},
		func(t *topic) { t.ok(t.registerSchema()); deliversAll(t) },
	},
}

// strand puts a ledger on a bookie that does not exist.
func (t *topic) strand(id int64) {
	path := cluster.LedgerPath(id)
	data := t.node(path)
	for _, bookie := range must(t.site.driver().Children(t.ctx, "/ledgers/available")) {
		data = bytes.ReplaceAll(data, []byte(bookie), bytes.Repeat([]byte("x"), len(bookie)))
	}
	t.setNode(path, data)
}

func listForeignLedger(t *topic) {
	stranger := t.sibling("stranger")
	stranger.sent = 100
	stranger.fill(15)
	t.fill(5)
	t.setList(t.info().Put(stranger.ledger(0)))
}

func recountSecond(entries, moreBytes int64) func(*topic) {
	return func(t *topic) {
		l := t.ledger(1)
		l.Entries, l.Size = optional.Of(entries), optional.Of(l.Size.Or(0)+moreBytes)
		t.setList(t.info().Put(l))
	}
}

// A subscription that has acknowledged the counted entries goes on in the next ledger.
func skipsUncountedEntries(t *topic) {
	t.acknowledge(span(0, 14))
	t.unload()
	t.delivers(span(20, 35))
}

// skipOpenLedger leaves a ledger with five messages as a killed broker would, and takes it out of the list.
func skipOpenLedger(t *topic) {
	t.send(5)
	id := slices.Max(t.ledgerIDs())
	open := t.node(cluster.LedgerPath(id))
	t.unload()
	t.fill(5)
	t.setNode(cluster.LedgerPath(id), open)
	t.setList(t.info().Remove(id))
}

func (t *topic) terminateAt(ledger, entry int64) {
	t.setList(t.info().WithTerminated(optional.Of(ledgerinfo.Position{LedgerID: ledger, EntryID: entry})))
}

func movePastEnd(t *topic) {
	c := t.cursor(sub)
	c.MarkDeleteLedgerID, c.MarkDeleteEntryID = optional.Of[int64](1<<30), optional.Of[int64](0)
	t.setNode(t.name.Cursor(sub).Path(), must(ledgerinfo.EncodeCursor(nil, c, nil)))
}

func getsOnlyNewMessages(t *topic) {
	t.send(5)
	t.delivers(span(35, 40))
}

// loseCursorLedger puts a snapshot back after the broker has deleted its ledger.
func loseCursorLedger(t *topic) {
	c := t.subscribe(sub)
	t.ok(c.Ack(t.drain(c, t.sent)[20]))
	c.Close()
	eventually(t.T, "the cursor is a snapshot", func() bool { return t.cursor(sub).IsSnapshot() })
	snapshot := t.cursor(sub)
	snapshot = snapshot.WithRanges(slices.Values([]ledgerinfo.Range{}))
	t.unload()
	t.setNode(t.name.Cursor(sub).Path(), must(ledgerinfo.EncodeCursor(nil, snapshot, nil)))
}

func (t *topic) compactAndUnload() int64 {
	id := t.compact()
	t.unload()
	return id
}

func loseBuckets(t *topic) {
	t.sendDelayed(25, 10*time.Second)
	t.unload()
	for _, id := range t.buckets() {
		t.loseLedger(id)
	}
}

func deliversAllInAnyOrder(t *topic) {
	c := t.subscribeWith(pulsar.ConsumerOptions{SubscriptionName: sub, Type: pulsar.Shared})
	defer c.Close()
	var got []int
	for _, m := range t.drain(c, t.sent) {
		got = append(got, numberOf(m))
	}
	if slices.Sort(got); !slices.Equal(got, span(0, t.sent)) {
		t.Fatalf("the consumer got %v, want all %d", got, t.sent)
	}
}

func loseSchemaLedger(t *topic) {
	t.ok(t.registerSchema())
	t.unload()
	metadata := t.call("GET", "schemas/"+t.name.Namespace()+"/"+t.name.Topic()+"/metadata", "")
	t.loseLedger(must(strconv.ParseInt(regexp.MustCompile(`"ledgerId":(\d+)`).FindStringSubmatch(metadata)[1], 10, 64)))
}

func (t *topic) partitionsPath() string {
	return "/admin/partitioned-topics/" + t.name.Namespace() + "/persistent/" + t.name.Topic()
}

func (t *topic) isRefused() {
	t.Helper()
	c, err := t.site.client.Subscribe(pulsar.ConsumerOptions{Topic: t.String(), SubscriptionName: sub})
	if err == nil {
		c.Close()
	}
	t.mentions(fmt.Sprint(err), "NotAllowedError")
}

// strayPartition makes a topic of two partitions, and returns the second, which has 15 messages.
func (t *topic) strayPartition() *topic {
	t.admin("PUT", "/partitions", "2")
	stray := t.sibling("orders-partition-1")
	stray.fill(15)
	t.sibling("orders-partition-0").unload()
	return stray
}

func testPartitionBeyondTheCount(t *topic) {
	stray := t.strayPartition()
	t.setNode(t.partitionsPath(), []byte(`{"partitions":1}`))
	time.Sleep(time.Second) // for the broker to hear of that
	stray.isRefused()
	stray.repair("knows of 1 partition")
	stray.isSound()
	t.delivers(span(0, 15))
}

func testPartitionsWithoutTheirTopic(t *topic) {
	stray := t.strayPartition()
	t.deleteTree(t.partitionsPath())
	time.Sleep(time.Second) // for the broker to hear of that
	stray.isRefused()
	report := t.exits(1, "scan "+stray.name.Path())
	t.follow(strings.Replace(report, "--partitions N", "--partitions 2", 1), "knows of 0 partitions")
	stray.isSound()
	t.delivers(span(0, 15))
}

func testListBesideAPartitionedTopic(t *topic) {
	t.fill(15)
	t.sibling("other").admin("PUT", "/partitions", "1") // this makes the folder
	t.createNode(t.partitionsPath(), []byte(`{"partitions":2}`))
	time.Sleep(time.Second) // for the broker to hear of that
	t.delivers(nil)
	t.repair("has this topic with 2 partitions")
	t.isSound()
	t.delivers(span(0, 15))
}
