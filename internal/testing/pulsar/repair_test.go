package pulsar

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// These scenarios are about repairs that lose nothing.

func testRepairsCanBeUndone(t *topic) {
	t.subscribe(sub).Close()
	t.send(45)
	t.acknowledge(span(0, 5))
	t.unload()

	// A later release of Pulsar has added a field.
	const unknownField = "\xf8\x01\x07"
	record, _, err := t.store.Ledgers().Raw(t.ctx, t.name)
	t.ok(err)
	newer := backend.Op{Kind: backend.Set, Path: t.name.Path(), Data: append(record, unknownField...)}
	must(t.site.driver().Commit(t.ctx, []backend.Op{newer}))

	text := t.listAsText()
	t.writeFile("cut.txt", strings.Join(strings.SplitAfter(text, "}\n")[:2], ""))
	t.exits(1, "put TOPIC cut.txt --force", "whose messages would be lost")
	t.exits(0, "put TOPIC cut.txt --force --ignore-broker --backup list.bin", "lacks 3 of the 5 ledgers")
	t.exits(0, "get TOPIC -o proto", "\x01\x07")
	t.exits(0, "put TOPIC list.bin --force")

	// With credentials, the new node is as open as its parent, so the broker can still write it.
	t.exits(0, "rm TOPIC --cursor sub --apply --backup cursor.bin")
	t.writeFile("password", "secret")
	t.exits(0, "put TOPIC --cursor sub cursor.bin --user operator --password-file password")
	t.delivers(span(5, 45))
	t.unload()
}

func testMoveCursor(t *topic) {
	t.subscribe(sub).Close()
	t.send(25)
	between := time.Now()
	t.send(20)
	ids := t.ledgerIDs()
	for _, c := range []struct {
		to   string
		want []int
	}{
		{fmt.Sprint(ids[3], ":4"), every(2, 35, 45)},
		{fmt.Sprint(ids[0], ":1"), span(2, 45)},
		{"earliest", span(0, 45)},
		{between.UTC().Format(time.RFC3339Nano), span(20, 45)},
		{"latest", nil},
	} {
		t.unload()
		t.exits(0, "move-cursor TOPIC sub earliest --apply")
		t.acknowledge(slices.Concat(span(0, 5), every(2, 6, 45)))
		t.unload()
		t.exits(0, "move-cursor TOPIC sub --apply "+c.to, fmt.Sprintf("a backlog of %d\n", len(c.want)))
		t.delivers(c.want)
	}
}

func testMoveSnapshotCursor(t *topic) {
	t.subscribe(sub).Close()
	t.send(25)
	t.acknowledge(span(0, 15))
	snapshot := t.cursor(sub)
	if !snapshot.IsSnapshot() {
		t.Fatal("the cursor of a loaded topic is no snapshot")
	}
	t.unload()
	_, version, err := t.store.Cursors().Get(t.ctx, t.name.Cursor(sub))
	t.ok(err)
	must(t.store.Cursors().Update(t.ctx, t.name.Cursor(sub), snapshot, version)) // its ledger is gone now

	move := fmt.Sprint("move-cursor TOPIC sub ", t.ledgerIDs()[1], ":-1")
	t.exits(1, move+" --apply", "only a snapshot")
	t.exits(0, move+" --force", "is forgotten.*a backlog of 15", "dry run")
	t.exits(0, move+" --force --apply")
	t.delivers(span(10, 25))
}
