package pulsar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// testLostEnsemble follows the runbook "A lost ensemble" of docs/operations.md.
func testLostEnsemble(t *topic) {
	c := t.site
	t.subscribe(sub).Close()
	t.send(25)
	t.acknowledge(span(0, 5))
	restoreZooKeeper := c.zooKeeper.Backup(t)
	known := t.ledgerIDs()
	for t.info().Len() < 30 { // a broker does not roll over until it has ZooKeeper back
		t.send(100)
	}
	highest := slices.Max(t.ledgerIDs())
	// The ledger that was open in the snapshot can be recovered to its end.
	survivors := 0
	for i := range known {
		survivors += int(t.ledger(i).Entries.Or(0))
	}
	t.backUp()
	goBack := func() {
		c.broker.Kill()
		restoreZooKeeper()
		c.connect(t.T)
		t.store = c.newStore(t.T)
		c.crash(t.T)
	}

	// Without the counter's step, a new ledger gets an ID that the bookie still has entries for.
	goBack()
	c.start(t.T)
	victim := t.sibling("victim")
	victim.sent = t.sent
	victim.subscribe(sub).Close()
	victim.send(1)
	reused := victim.ledger(0).ID
	t.bookieShell(fmt.Sprint("readledger --force-recovery -ledgerid ", reused))
	if entries := t.inBookKeeper(reused).Entries; reused > highest || entries != entriesPerLedger {
		t.Fatalf("ledger %d has %d entries, and the highest ID was %d", reused, entries, highest)
	}
	victim.unload()
	consumer := victim.subscribe(sub)
	if got := victim.drain(consumer, entriesPerLedger); len(got) < 2 || numberOf(got[1]) >= t.sent {
		t.Fatalf("the consumer got %d messages, and none of another topic", len(got))
	}
	consumer.Close()

	goBack()
	const raise = 1000
	t.java(strings.Repeat("create /ledgers/idgen/x\ndelete /ledgers/idgen/x\n", raise),
		"org.apache.zookeeper.ZooKeeperMain", "-server", c.zooKeeper.Addr)
	c.startBookie(t.T)
	printed := t.bookieShell("simpletest -ensemble 1 -writeQuorum 1 -ackQuorum 1 -numEntries 1")
	const madeLedger = `Ledger ID\D+(\d+)`
	t.mentions(printed, madeLedger)
	if id := must(strconv.Atoi(regexp.MustCompile(madeLedger).FindStringSubmatch(printed)[1])); id < raise {
		t.Fatalf("the next ledger is %d", id)
	}
	t.exits(0, "scan", noFindings)
	t.restore(0, "--force", "left out")
	t.exits(0, "scan", noFindings)
	c.crash(t.T)
	c.start(t.T)
	t.send(5)
	t.delivers(slices.Concat(span(5, survivors), span(t.sent-5, t.sent)))
	t.exits(0, "scan", noFindings)

	c.broker.Kill()
	restoreIntoAFreshCluster(t)
}

func restoreIntoAFreshCluster(old *topic) {
	t := newSite(old.T, old.site.release).newTopic(old.T, "fresh")
	t.workDir = old.workDir
	t.call("PUT", "namespaces/"+old.name.Namespace(), "")
	t.fill(400)
	t.restore(1, "--force", "second owner")
	t.exits(0, "scan", noFindings)
	deliversAll(t)
}
