package pulsar

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// busySettings make the broker do often what it otherwise does rarely.
var busySettings = []string{
	"transactionCoordinatorEnabled=true",
	"managedLedgerCursorMaxEntriesPerLedger=5",
	"managedLedgerMaxUnackedRangesToPersistInMetadataStore=2",
	"retentionCheckIntervalInSeconds=1",
}

// traffic has what a cluster's users do. Each step is repeated on a topic of its name, and checks what it gets.
var traffic = map[string]func(t *topic, round int){
	"trims": func(t *topic, _ int) { t.passOn(sub, 45); t.trim() },
	"odd: a+b": func(t *topic, _ int) {
		t.ok(t.registerSchema())
		t.passOn("odd: c+d", 15)
		t.compact()
	},
	"reloads": func(t *topic, _ int) { t.passOn(sub, 10); t.unload(); t.trim(); t.unload() },
	"compacted": func(t *topic, round int) {
		t.subscribe(sub).Close()
		t.send(15)
		t.compact()
		t.deliversCompacted(span(0, t.sent))
		if round%2 == 1 {
			t.unload()
		}
	},
	"offloaded": func(t *topic, _ int) { t.fill(15); t.offload(); deliversAll(t) },
	"delayed": func(t *topic, _ int) {
		t.sendDelayed(25, 3*time.Second)
		c := t.subscribeWith(pulsar.ConsumerOptions{SubscriptionName: sub, Type: pulsar.Shared})
		defer c.Close()
		t.acknowledgeNext(c, 25)
	},
	"transactions": sendInTransaction,
	"partitioned": func(t *topic, round int) {
		if round == 0 {
			t.admin("PUT", "/partitions", "1")
		}
		t.admin("POST", "/partitions", fmt.Sprint(round+2))
		t.ok(t.registerSchema())
		t.passOn(sub, 25)
	},
	"deleted": func(t *topic, _ int) {
		t.ok(t.registerSchema())
		t.passOn(sub, 25)
		t.compact()
		t.admin("DELETE", "?force=true", "")
	},
	"terminated": func(t *topic, round int) {
		ended := t.sibling(fmt.Sprint("terminated", round))
		ended.subscribe(sub).Close()
		ended.send(20 + round%2*5) // after 20, the last ledger is empty
		ended.awaitRollover()
		if round%4 == 2 {
			ended.unload()
		}
		ended.admin("POST", "/terminate", "")
		ended.unload()
		deliversAll(ended)
		// The Go client drops its connection when it has acknowledged a topic's end.
		ended.admin("POST", "/subscription/"+sub+"/skip_all", "")
		ended.trim()
	},
}

// passOn sends n messages, and consumes them.
func (t *topic) passOn(subscription string, n int) {
	c := t.subscribe(subscription)
	defer c.Close()
	t.send(n)
	t.acknowledgeNext(c, n)
}

func (t *topic) acknowledgeNext(c pulsar.Consumer, n int) {
	messages := t.drain(c, n)
	if len(messages) < n {
		t.Fatalf("the consumer got %d messages, want %d", len(messages), n)
	}
	for _, m := range messages {
		t.ok(c.Ack(m))
	}
}

func sendInTransaction(t *topic, _ int) {
	options := t.site.clientOptions()
	options.EnableTransaction = true
	client, err := pulsar.NewClient(options)
	t.ok(err)
	defer client.Close()
	c, err := client.Subscribe(pulsar.ConsumerOptions{Topic: t.String(), SubscriptionName: sub})
	t.ok(err)
	p, err := client.CreateProducer(pulsar.ProducerOptions{Topic: t.String(), DisableBatching: true, SendTimeout: -1})
	t.ok(err)
	inTransaction := func(do func(pulsar.Transaction) error) {
		transaction, err := client.NewTransaction(time.Minute)
		t.ok(err)
		t.ok(do(transaction))
		t.ok(transaction.Commit(t.ctx))
	}
	for range 5 {
		inTransaction(func(transaction pulsar.Transaction) error {
			_, err := p.Send(t.ctx, &pulsar.ProducerMessage{Payload: []byte("0"), Transaction: transaction})
			return err
		})
		messages := t.drain(c, 1)
		if len(messages) == 0 {
			t.Fatal("a committed message was not delivered")
		}
		inTransaction(func(transaction pulsar.Transaction) error { return c.AckWithTxn(messages[0], transaction) })
	}
}

// orphans returns the ledgers that the tool proves to be unneeded, and those that it says to keep.
func (t *topic) orphans(prefix string) (proven, kept []int64) {
	var report struct{ Orphans, Unproven []struct{ LedgerID int64 } }
	t.ok(json.Unmarshal([]byte(t.exits(0, "orphans -o json "+prefix)), &report))
	for _, row := range report.Orphans {
		proven = append(proven, row.LedgerID)
	}
	for _, row := range report.Unproven {
		kept = append(kept, row.LedgerID)
	}
	return proven, kept
}

// testHealthyCluster deletes each orphan at once. If that was live, a consumer or the next scan notices.
func testHealthyCluster(t *topic) {
	t.useDefaultRetention()
	t.makeShadow()
	end := time.Now().Add(40 * time.Second)
	var users sync.WaitGroup
	var rounds atomic.Int64
	defer users.Wait()
	for name, step := range traffic {
		users.Go(func() {
			t.Run(name, func(subtest *testing.T) {
				own := t.sibling(name)
				own.T = subtest
				for round := 0; time.Now().Before(end); round++ {
					step(own, round)
					rounds.Add(1)
				}
			})
		})
	}
	scans, deleted := 0, 0
	for ; time.Now().Before(end); scans++ {
		t.exits(0, "scan --top 1", noFindings)
		proven, _ := t.orphans("")
		for _, id := range proven {
			// The broker may have deleted it meanwhile.
			_, _ = t.site.driver().Commit(t.ctx, []backend.Op{{Kind: backend.Delete, Path: cluster.LedgerPath(id)}})
			deleted++
		}
	}
	users.Wait()
	t.Logf("%d scans met %d rounds of traffic and %d orphans; the last says:\n%s%s",
		scans, rounds.Load(), deleted, t.exits(0, "scan --top 1", noFindings), t.exits(0, "orphans"))
}
