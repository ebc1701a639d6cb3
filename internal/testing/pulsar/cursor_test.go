package pulsar

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A broker takes over a cursor with our ranges and batches, and delivers just what that has not acknowledged.
func testBrokerTakesOverOurAcknowledgements(t *topic) {
	const entries, batchSize = 55, 4
	t.subscribe(sub).Close()
	t.sendBatches(entries, batchSize)
	t.unload()

	owner := must(t.store.Acquire(t.ctx, t.name))
	info, cursor := owner.Ledgers(), owner.Cursors()[sub]
	last, _ := info.Last()
	stored := must(cluster.New(t.site.driver(), nil, nil).Ledger(t.ctx, last.ID))
	all := slices.Collect(cursor.Unacked(info, ledgerinfo.Position{LedgerID: last.ID, EntryID: stored.Entries - 1}))
	if len(all) != entries {
		t.Fatalf("the topic has %d entries, want %d", len(all), entries)
	}

	t.ok(cursor.AckUpTo(info, all[2]))
	rng := rand.New(rand.NewPCG(1, 1))
	var want []int
	for message := 3 * batchSize; message < entries*batchSize; message++ {
		switch p := all[message/batchSize]; {
		case message/batchSize%4 == 0:
			t.ok(cursor.Ack(info, p))
		case rng.IntN(3) > 0:
			t.ok(cursor.AckIndex(info, p, message%batchSize, batchSize))
		default:
			want = append(want, message)
		}
	}
	t.ok(owner.PutCursor(t.ctx, sub, cursor))

	// Before 5.0, a broker recovers batches only from a cursor's ledger, and so delivers the whole of each again.
	if strings.HasPrefix(t.site.version, "4.") {
		for b := range cursor.Batches() {
			first := slices.Index(all, b.Position) * batchSize
			for index := range batchSize {
				want = append(want, first+index)
			}
		}
		slices.Sort(want)
		want = slices.Compact(want)
	}

	c := t.subscribeWith(pulsar.ConsumerOptions{SubscriptionName: sub, EnableBatchIndexAcknowledgment: true})
	defer c.Close()
	t.gets(c, want)
}

func (t *topic) sendBatches(entries, batchSize int) {
	p := must(
		t.site.client.CreateProducer(pulsar.ProducerOptions{Topic: t.String(), BatchingMaxPublishDelay: time.Hour}),
	)
	defer p.Close()
	for range entries {
		for range batchSize {
			p.SendAsync(t.ctx, &pulsar.ProducerMessage{Payload: []byte(strconv.Itoa(t.sent))}, nil)
			t.sent++
		}
		t.ok(p.FlushWithCtx(t.ctx))
	}
}
