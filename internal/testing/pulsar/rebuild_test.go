package pulsar

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
)

// These scenarios are about orphans, rebuild and restore. They run under Pulsar's default retention, where a
// wrong cursor costs messages at once.

// testOrphans puts back the metadata of ledgers that the broker has deleted, as if those deletions had failed.
func testOrphans(t *topic) {
	t.useDefaultRetention()
	t.subscribe(sub).Close()
	t.ok(t.registerSchema())
	t.send(25)
	firstCompacted := t.compact()
	t.send(20)
	t.acknowledge(span(0, 5))
	leaked := map[int64][]byte{}
	for _, id := range append(t.ledgerIDs()[:2], firstCompacted, t.cursor(sub).CursorsLedgerID.Or(0)) {
		leaked[id] = t.node(cluster.LedgerPath(id))
	}
	t.compact()
	t.acknowledge(span(0, 25))
	t.trimTo(3)
	t.unload()
	for id, data := range leaked {
		eventually(t.T, "the broker has deleted the ledger", func() bool {
			return t.inBookKeeper(id).State == cluster.Missing
		})
		t.createNode(cluster.LedgerPath(id), data)
	}
	lost := t.sibling("lost")
	lost.fill(15)
	onlyCopies := lost.ledgerIDs()
	lost.loseList()

	proven, kept := t.orphans(t.name.Namespace())
	if !slices.Equal(proven, slices.Sorted(maps.Keys(leaked))) || !slices.Equal(kept, onlyCopies) {
		t.Fatalf("the orphans are %v, and %v are to be kept; want %v and %v",
			proven, kept, slices.Sorted(maps.Keys(leaked)), onlyCopies)
	}
	for _, id := range proven {
		t.bookieShell(fmt.Sprint("deleteledger -force -ledgerid ", id))
	}
	t.exits(0, "orphans "+t.name.Namespace(), "(?m)^0 orphans")
	t.isSound()
	t.ok(t.registerSchema())
	t.delivers(span(25, 45))
	t.deliversCompacted(span(0, 45))
	lost.repair("lost or damaged")
	deliversAll(lost)
}

// The second command of this finding is for a topic that is not wanted back.
func testLeftoversOfADeletedTopic(t *topic) {
	t.fill(5)
	t.loseList()
	t.follow(t.exits(1, "scan "+t.name.Path()), "deleted on purpose")
	t.isSound()
}

func testHoldSubscription(t *topic) {
	t.useDefaultRetention()
	unheld := t.sibling("unheld")
	var report string
	for _, each := range []*topic{unheld, t} {
		each.fill(35)
		each.loseList()
		report = each.exits(0, "rebuild TOPIC --apply")
	}
	unheld.exits(0, "rm TOPIC --cursor ledgermeta-hold --apply")
	t.trim()
	unheld.trimTo(1)
	t.trim()
	deliversAll(t)

	t.follow(report, "keeps a broker from trimming")
	t.trim()
	deliversAll(t)
	t.acknowledge(span(0, 35))
	t.trimTo(2)
}

func testRebuildOffloaded(t *topic) {
	t.useDefaultRetention()
	t.fill(35)
	t.offload()
	t.unload()
	t.writeFile("old.txt", t.listAsText())
	t.fill(25)
	t.loseList()
	t.exits(0, "rebuild TOPIC", "only an old copy has those", " 0 offloaded")
	t.exits(0, "rebuild TOPIC old.txt --apply", " 3 offloaded")
	t.isSound()
	t.trim()
	deliversAll(t)
}

// compactAway sends n keys, and leaves them in the compacted ledger alone.
func (t *topic) compactAway(n int) {
	t.send(n)
	t.compact()
	t.trimTo(1)
}

func testRebuildCompacted(t *topic) {
	t.useDefaultRetention()
	t.admin("PUT", "/subscription/__compaction", "")
	t.compactAway(35)
	t.fill(15)
	t.loseList()
	t.exits(0, "rebuild TOPIC --apply", "the compacted data is in ledger")
	t.isSound()
	t.deliversCompacted(span(0, 50))
	t.compact()
	t.deliversCompacted(span(0, 50))
}

func testListLostUnderABroker(t *topic) {
	t.useDefaultRetention()
	t.subscribe(sub).Close()
	t.send(35)
	t.loseList()
	t.follow(t.exits(1, "rebuild TOPIC --apply"), "is open, so")
	t.repair("lost or damaged")
	t.trim()
	deliversAll(t)
}

func testListLostAfterAKill(t *topic) {
	t.useDefaultRetention()
	late := t.sibling("late")
	for _, each := range []*topic{t, late} {
		each.subscribe(sub).Close()
		each.send(35)
		each.acknowledge(append(span(0, 5), 7))
	}
	unacknowledged := append([]int{5, 6}, span(8, 35)...)
	t.site.crash(t.T)
	t.loseList()
	late.loseList()
	t.exits(0, "rebuild TOPIC --apply", "cursor sub: recovered from ledger")
	t.site.start(t.T)
	t.delivers(unacknowledged)

	// Once a broker is back, the open ledger may be its own.
	late.follow(late.exits(1, "rebuild TOPIC --apply"), "its broker was killed")
	late.repair("lost or damaged")
	late.delivers(unacknowledged)
}

func (t *topic) backUp() { t.exits(0, "copy "+t.site.storeURL()+" backup.db "+t.name.Path()) }

func (t *topic) restore(code int, flags string, patterns ...string) {
	t.Helper()
	t.exits(code, "copy backup.db "+t.site.storeURL()+" "+flags, patterns...)
}

// After a seek, a snapshot is ahead of the live position.
func testRestoreAfterASeek(t *topic) {
	t.useDefaultRetention()
	t.subscribe("slow").Close()
	t.subscribe(sub).Close()
	t.send(45)
	t.acknowledge(span(0, 45))
	t.unload()
	t.admin("POST", "/subscription/"+sub+"/resetcursor/1", "")
	t.admin("DELETE", "/subscription/slow", "")
	snapshot := t.cursor(sub)
	if at, _ := snapshot.MarkDelete(); !snapshot.IsSnapshot() || at.LedgerID < t.ledger(4).ID {
		t.Fatalf("the cursor %+v is no snapshot at the end, so this shows nothing", snapshot)
	}
	t.backUp()
	t.unload()
	t.loseList()
	t.restore(0, "", "every message is delivered again")
	t.isSound()
	t.trim()
	deliversAll(t)
}

func testRestoreCompacted(t *topic) {
	t.useDefaultRetention()
	t.admin("PUT", "/subscription/__compaction", "")
	t.compactAway(15)
	t.backUp()
	t.compactAway(20)
	t.send(5)
	t.unload()
	t.loseList()
	t.restore(0, "", "the compacted data is in ledger")
	t.isSound()
	t.trim()
	t.deliversCompacted(span(0, 40))
}

func testRestoreOlderList(t *topic) {
	t.useDefaultRetention()
	t.fill(45)
	t.backUp()
	t.fill(15)
	t.fill(15)
	t.loseList()
	t.restore(0, "", "added ledgers")
	t.isSound()
	t.trim()
	deliversAll(t)

	// This time a producer comes first, and the broker starts a new list.
	t.unload()
	t.loseList()
	t.fill(5)
	t.restore(1, "")
	t.restore(0, "--force")
	t.isSound()
	t.trim()
	deliversAll(t)
}

func testRestoreDeletedTopic(t *topic) {
	t.fill(25)
	t.backUp()
	t.admin("DELETE", "", "")
	t.restore(1, "", "has been deleted")
	t.isSound()
	t.send(5)
	t.delivers(span(25, 30))
}
