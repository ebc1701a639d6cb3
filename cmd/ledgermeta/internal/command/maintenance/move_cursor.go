package maintenance

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

type moveCursorCmd struct {
	repairCmd
	force bool
}

type moveCursorResult struct {
	repairResult
	Before *positionJSON `json:"before"`
	After  *positionJSON `json:"after"`
}

type positionJSON struct {
	Position        string `json:"position,omitempty"`
	Snapshot        bool   `json:"snapshot"`
	CursorsLedgerID int64  `json:"cursorsLedgerId"`
}

func positionOf(c ledgerinfo.Cursor) *positionJSON {
	p := &positionJSON{Snapshot: c.IsSnapshot(), CursorsLedgerID: c.CursorsLedgerID.Or(-1)}
	if position, ok := c.MarkDelete(); ok {
		p.Position = position.String()
	}
	return p
}

func newMoveCursor(a *cli.App) *cobra.Command {
	c := &moveCursorCmd{repairCmd: repairCmd{App: a}}
	cmd := a.Command("move-cursor NAME SUB POSITION", c.run, &cobra.Command{
		Short: "Set a cursor's mark-delete position",
		Long: `Set the position up to which a subscription has acknowledged everything. POSITION is one of:

  LEDGER:ENTRY           entry -1 stands before a ledger's first
  earliest               before the topic's first entry
  latest                 its last entry, as far as that is known
  2026-03-01T12:00:00Z   the start of the ledger that was open at that time

A move forwards keeps what is acknowledged beyond the position. A move backwards, to
earliest or to a time is a reset: everything after the position is delivered again.

` + backupHelp,
		Example: `  ledgermeta move-cursor acme/eu/orders billing 16324:-1
  ledgermeta move-cursor acme/eu/orders billing earliest --apply`,
	})
	c.register(cmd)
	cmd.Flags().BoolVar(&c.force, "force", false,
		"move a cursor whose position is only a snapshot, and set its cursorsLedgerId to -1")
	return cmd
}

func (c *moveCursorCmd) run(ctx context.Context, args []string) error {
	name, errName := cli.CursorName(args[0], args[1])
	to, errTo := parseDestination(args[2])
	if err := errors.Join(errName, errTo); err != nil {
		return err
	}
	s, err := c.Open(ctx, c.apply.Access())
	if err != nil {
		return err
	}
	old, err := stored.Cursors.Load(ctx, s, name)
	if err != nil {
		return err
	}
	list, err := stored.Lists.Load(ctx, s, name.Ledgers())
	if err != nil {
		return err
	}
	topic, err := stored.TopicOf(ctx, c.App, list)
	if err != nil {
		return err
	}
	moved, err := c.move(old, topic, to)
	if err != nil {
		return err
	}
	result := moveCursorResult{repairResult{Name: name, Version: old.Version}, positionOf(old.Value), positionOf(moved)}
	if moved.Equal(old.Value) {
		return c.Out.Print(c.output, result, func() {
			c.Out.Linef("cursor %v is already at %v", name, result.After.Position)
		})
	}
	if result.repairResult, err = repair(ctx, &c.repairCmd, s, stored.Cursors, old, moved); err != nil {
		return err
	}
	before, after := view.CursorBrief(old.Value), view.CursorBrief(moved)
	return c.printRepair(result.repairResult, result, before, after, func() {
		c.Out.Linef("")
		c.Out.Linef("that leaves %s", backlogText(topic, moved))
	})
}

func (c *moveCursorCmd) move(
	old stored.Record[ledgerinfo.Cursor], topic stored.Topic, to destination,
) (ledgerinfo.Cursor, error) {
	moved := old.Value
	p, err := to.in(topic)
	if err != nil {
		return moved, err
	}
	if !topic.Exact && p == topic.End {
		c.Out.Notef("note: the record does not count the open ledger, %d, so the move passes none of its entries",
			p.LedgerID)
	}
	from, hasPosition := moved.MarkDelete()
	if to.latest && !topic.Exact && from.LedgerID == p.LedgerID && !moved.IsSnapshot() {
		return moved, nil // the cursor is in the open ledger already, and must not go back to that ledger's start
	}
	if hasPosition && p.Compare(from) >= 0 && !to.resets() && !moved.IsSnapshot() {
		err := moved.AckUpTo(topic.Value, p)
		return moved, err
	}

	// A snapshot's ranges go too, since a seek may have cleared them in the live state.
	if err := moved.Reset(topic.Value, p); err != nil || !moved.IsSnapshot() {
		return moved, err
	}
	if err := c.checkSnapshot(old); err != nil {
		return moved, fmt.Errorf("cursor %v: its position is only a snapshot, %w", old.Name, err)
	}
	c.Out.Warnf("cursorsLedgerId becomes -1, so whatever is acknowledged only in ledger %v is forgotten, "+
		"and nothing refers to that ledger any more; every entry after %v is delivered, acknowledged or not: %s",
		moved.CursorsLedgerID, p, backlogText(topic, moved))
	moved.CursorsLedgerID = optional.Value[int64]{}
	return moved, nil
}

// checkSnapshot fails unless a snapshot's live state, which is in the cursor's own ledger, may be given up.
func (c *moveCursorCmd) checkSnapshot(cursor stored.Record[ledgerinfo.Cursor]) error {
	subscription, _ := cursor.Name.Subscription()
	unload := cluster.HowToUnload(cursor.Name.Ledgers())
	switch {
	case cluster.HidesCompactedLedger(subscription, cursor.Value):
		return fmt.Errorf("and its pointer to the compacted ledger may be out of date, which a move would make "+
			"the live one; %s, and look again; if ledger %v is lost, rm the cursor and compact the topic again",
			unload, cursor.Value.CursorsLedgerID)
	case !c.force:
		return fmt.Errorf("and a broker would ignore the move, because the live state is in ledger %v; "+
			"%s, and look again; or add --force to give that state up", cursor.Value.CursorsLedgerID, unload)
	}
	return nil
}

// backlogText says how many entries a cursor has yet to acknowledge.
func backlogText(t stored.Topic, c ledgerinfo.Cursor) string {
	text := "a backlog of " + view.Count(t.Backlog(c))
	if !t.Exact {
		text += " before the open ledger"
	}
	return text
}
