package store_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
	"github.com/ledgermeta/ledgermeta/stream"
)

func TestFrozenStoreOpensWhole(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "store.db")
	must(0, os.WriteFile(path, fixture.Read(t, "frozen/store.db"), 0o600))
	r := newRig(t, func() store.Backend { return must(bolt.Open(path, bolt.Options{})) })
	s := r.store(native)

	want := must(stream.ParseCreateRequest(must(hex.DecodeString(request))))
	want.Created = time.UnixMilli(1_700_000_000_000).UTC()
	p := must(s.OpenPartition(r.ctx, orders, 0))
	r.check(p.Stream == want, "the stream is %+v", p.Stream)
	r.check(p.Version.String() == "9df20dd870a15bbc-0s", "the version is %v", p.Version)
	r.holds(p.Name, must(ledgerinfo.Decode(fixture.Read(t, "frozen/mixed-3500.native-zstd.bin"), nil)))
	r.holds(orders.Partition(1, 2), must(ledgerinfo.Decode(fixture.Read(t, "records/every-field.txt"), nil)))
	cursor := valueOf(s.Cursors().Get(r.ctx, p.Name.Cursor("my sub")))
	wantCursor := must(ledgerinfo.DecodeCursor(fixture.Read(t, "records/cursor-every-field.txt"), nil))
	r.check(cursor.Equal(wantCursor), "the cursor is %+v", cursor)
	r.check(len(r.gc()) == 0, "gc takes some of it for garbage")

	next := fixture.NewTopic(1).Rollover(p.Ledgers)
	must(s.Ledgers().Update(r.ctx, p.Name, next, p.Version))
	r.holds(p.Name, next)
	r.tidy()
}

func TestFrozenSegmentedCursorOpensWhole(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "store.db")
	must(0, os.WriteFile(path, fixture.Read(t, "frozen/segmented-cursor.db"), 0o600))
	r := newRig(t, func() store.Backend { return must(bolt.Open(path, bolt.Options{})) })
	want := must(ledgerinfo.DecodeCursor(fixture.Read(t, "frozen/segmented-cursor.pulsar-zstd.bin"), nil))
	r.check(r.segmentsOf(ordersSub) == 4 && want.BatchCount() > 0, "the sample has no base, changes and batches")

	o := must(r.store(native).Acquire(r.ctx, orders))
	c := o.Cursors()["sub"]
	r.check(c.Equal(want), "the cursor has %d ranges and %d batches", c.RangeCount(), c.BatchCount())
	open, _ := o.Ledgers().Last()
	r.ok(c.Ack(o.Ledgers(), ledgerinfo.Position{LedgerID: open.ID, EntryID: 7}))
	r.ok(o.PutCursor(r.ctx, "sub", c))
	r.agrees(o, orders)
	r.tidy()
}
