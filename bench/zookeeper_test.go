package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	zkclient "github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

var anyone = zkclient.WorldACL(zkclient.PermAll)

func dial(b *testing.B, url string, limit int, c *codec.Codec) (*store.Store, store.Backend) {
	connection := must(zk.Dial(b.Context(), url, zk.Options{MaxRequestSize: limit}))
	b.Cleanup(func() { connection.Close() })
	return must(store.New(connection, store.Options{Codec: c})), connection
}

// pulsarsLimit is the request limit that Pulsar's scripts give a server.
const pulsarsLimit = 10 << 20

// A duel is one server, on which we and Pulsar each have a chroot. Pulsar watches all that is below its own.
type duel struct {
	*testing.B
	server *zktest.Server
	addr   string
	pulsar *jvm
}

func (d duel) store(c *codec.Codec) *store.Store {
	s, _ := dial(d.B, "zk://"+d.addr+d.server.Chroot(d), pulsarsLimit, c)
	return s
}

// pulsars returns Pulsar as it comes, which gathers requests for 5 ms, and Pulsar without that.
func (d duel) pulsars(w workload, compression codec.Compression, args ...any) (peers []contender) {
	for _, batching := range []bool{true, false} {
		url := "zk:" + d.addr + d.server.Chroot(d)
		settings := []any{strings.ToUpper(compression.String()), url, batching}
		c, _ := d.pulsar.contender("store", w, append(settings, args...)...)
		if !batching {
			c.name += " unbatched"
		}
		peers = append(peers, c)
	}
	d.Cleanup(func() { d.pulsar.contender("disconnect", w) })
	return peers
}

// BenchmarkStored writes beside Pulsar, on one server. A lone writer is on the server's machine, and a crowd
// is across the network.
func BenchmarkStored(b *testing.B) {
	server := zktest.NewServer(b, zktest.Options{MaxBuffer: pulsarsLimit, Large: true})
	pulsar := startPulsar(b)
	for _, w := range workloads(b) {
		for _, compression := range []codec.Compression{codec.Zstd, codec.LZ4} {
			if w.variant || compression == codec.LZ4 && len(w.payload) <= threshold {
				continue
			}
			b.Run(w.name+"/"+compression.String(), func(b *testing.B) {
				d := duel{b, server, server.Addr, pulsar}
				ours := []contender{d.writer(pulsarFormat(compression), w), d.writer(nativeFormat(), w)}
				contest(b, manyRounds, ours, d.pulsars(w, compression, 1, 1)...)
			})
		}
	}
	b.Run("1024-cursors", func(b *testing.B) { duel{b, server, network.To(b, server.Addr), pulsar}.crowds() })
}

// writer stores a list after each rollover, or a cursor after each acknowledgement.
func (d duel) writer(s subject, w workload) contender {
	if w.cursor {
		return d.cursorWriter(s, w)
	}
	list := s.load(w).(*ourList)
	owner, rollOver := own(d.B, d.store(list.codec), topic(0), list.info), roller(w, list)
	return timed(s.name, wallClock, 1, nil, func() {
		must(0, owner.Update(d.Context(), func(ledgerinfo.Info) (ledgerinfo.Info, error) {
			rollOver()
			return list.info, nil
		}))
	})
}

func (d duel) cursorWriter(s subject, w workload) contender {
	c := s.load(w).(*ourCursor)
	end, _ := c.cursor.Furthest()
	mark, _ := c.cursor.MarkDelete()
	ledgers := []ledgerinfo.Ledger{{ID: mark.LedgerID, Entries: optional.Of[int64](math.MaxInt32)}}
	for r := range c.cursor.Ranges() {
		ledgers = append(ledgers, ledgerinfo.Ledger{ID: r.Upper.LedgerID, Entries: ledgers[0].Entries})
	}
	info := ledgerinfo.Info{}.Put(ledgers...)
	owner := own(d.B, d.store(c.codec), topic(0), info)
	return timed(s.name, wallClock, 1, nil, func() {
		end.EntryID++ // the last range grows, so that the cursor keeps its size
		must(0, c.cursor.Ack(info, end))
		must(0, owner.PutCursor(d.Context(), "sub", c.cursor))
		if c.cursor.RangeCount() != w.items {
			d.Fatalf("the cursor has come to have %d ranges", c.cursor.RangeCount())
		}
	})
}

// crowds has many callers each write a small cursor: each in a topic of its own, and all in one large topic.
func (d duel) crowds() {
	const calls = 20
	small := workload{cursor: true, payload: must(ledgerinfo.EncodeCursor(nil, cursorAt(1000), nil))}
	owner, entries := own(d.B, d.store(nil), topic(0), workloads(d)[1].info()), make([]int64, callers)
	open, _ := owner.Ledgers().Last()
	inOneTopic := func(i int) {
		entries[i]++
		c := cursorAt(entries[i])
		c.MarkDeleteLedgerID = optional.Of(open.ID)
		must(0, owner.PutCursor(d.Context(), "sub-"+strconv.Itoa(i), c))
	}
	contest(d.B, 2*fewRounds, []contender{
		crowd("3 ledgers each", callers, calls, ownersCursors(d.B, d.store(nil), callers)),
		crowd("30,000 ledgers", callers, calls, inOneTopic),
	}, d.pulsars(small, codec.LZ4, callers, calls)...)
}

// BenchmarkSegmented counts the bytes of 2,000 rollovers on the wire, to a stock
// server, and then reads the list back through another client.
func BenchmarkSegmented(b *testing.B) {
	const rollovers = 2000
	for _, n := range []int{30_000, 1_000_000} {
		b.Run(fmt.Sprintf("%d-ledgers", n), func(b *testing.B) {
			server := zktest.NewServer(b, zktest.Options{Large: true})
			chroot, proxy := server.Chroot(b), zktest.NewProxy(b, server.Addr)
			writer, _ := dial(b, proxy.URL(chroot), 0, fixture.Native)
			history := fixture.NewTopic(1)
			info := history.Tiered(n)
			version := must(writer.Ledgers().Create(b.Context(), topic(0), info))
			before := proxy.BytesSent()
			for range rollovers {
				info = history.Rollover(info)
				version = must(writer.Ledgers().Update(b.Context(), topic(0), info, version))
			}
			printRow(b, fmt.Sprintf("native: %d B sent for a rollover", (proxy.BytesSent()-before)/rollovers), "", "")

			reader, _ := dial(b, "zk://"+server.Addr+chroot, 0, nil)
			if got, _, err := reader.Ledgers().Get(b.Context(), topic(0)); err != nil || !got.Equal(info) {
				b.Fatalf("read back %d ledgers: %v", got.Len(), err)
			}
		})
	}
}
