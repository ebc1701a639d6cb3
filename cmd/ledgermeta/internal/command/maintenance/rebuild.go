package maintenance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/input"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

type rebuildCmd struct {
	repairCmd
	from optional.Value[int64]
}

type rebuildResult struct {
	repairResult
	Before  totalsJSON          `json:"before"`
	After   totalsJSON          `json:"after"`
	Added   []stored.LedgerJSON `json:"added"`
	Changed []store.Name        `json:"changed"`
	Notes   []noteJSON          `json:"notes"`
}

type noteJSON struct {
	Name store.Name `json:"name"`
	Note string     `json:"note"`
}

func newRebuild(a *cli.App) *cobra.Command {
	c := &rebuildCmd{repairCmd: repairCmd{App: a}}
	cmd := a.Command("rebuild NAME [FILE]", c.run, &cobra.Command{
		Short: "Make a lost, damaged or outdated ledger list again from BookKeeper's metadata",
		Long: `Make a topic's ledger list again from the labels of BookKeeper's ledgers, and repair the
cursors that refer to ledgers which are gone. It keeps what the stored list knows, such as
offloads and properties, and says what it cannot recover. FILE is an old copy of the list, in
any form that put reads, for when the stored one is lost or damaged.

Labels name a topic, and not one incarnation of it. So ledgers that are older than the stored
list are left out and named, and --from says where the list is to start.

With --apply it first saves the old records, and then writes, unless they have changed meanwhile.`,
		Example: `  ledgermeta rebuild acme/eu/orders
  ledgermeta rebuild acme/eu/orders --from 11735 --apply
  ledgermeta rebuild acme/eu/orders orders.bin --apply`,
	})
	c.register(cmd)
	cmd.Flags().Func("from", "start the list at the ledger with this `ID`",
		cli.SetOptional(&c.from, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }))
	return cmd
}

func (c *rebuildCmd) run(ctx context.Context, args []string) error {
	name, err := cli.TopicName(args[0])
	if err != nil {
		return err
	}
	opts := store.RebuildOptions{From: c.from, DryRun: !bool(c.apply)}
	if len(args) > 1 {
		old, err := stored.ReadInput(c.App, args[1], input.Ledgers)
		if err != nil {
			return err
		}
		opts.Old = old.Value
	}
	s, err := c.Open(ctx, c.apply.Access())
	if err != nil {
		return err
	}
	form := c.form.ForNew()
	if old, err := stored.Lists.LoadNode(ctx, s, name); err == nil {
		form = c.form.ForExisting(old.Node)
	}
	stop := c.Out.ShowProgress("reading")
	rebuilt, err := s.WithCodec(form).Rebuild(ctx, name, opts)
	stop()
	if errors.Is(err, store.ErrInUse) {
		err = c.apply.Outcome(c.App, err)
	}
	if err != nil {
		return err
	}
	return c.print(name, rebuilt)
}

func (c *rebuildCmd) print(name store.Name, r store.Rebuilt) error {
	var added []ledgerinfo.Ledger
	for l := range r.After.All() {
		if _, had := r.Before.Find(l.ID); !had {
			added = append(added, l)
		}
	}
	result := rebuildResult{
		repairResult: repairResult{Name: name, Applied: bool(c.apply) && len(r.Changed) > 0, Backup: c.BackupPath()},
		Before:       totalsOf(r.Before),
		After:        totalsOf(r.After),
		Added:        stored.LedgersJSON(added),
		Changed:      append([]store.Name{}, r.Changed...),
		Notes:        []noteJSON{},
	}
	byPath := func(a, b store.Name) int { return cmp.Compare(a.Path(), b.Path()) }
	for _, record := range slices.SortedFunc(maps.Keys(r.Notes), byPath) {
		for _, note := range r.Notes[record] {
			result.Notes = append(result.Notes, noteJSON{record, note})
		}
	}
	printNotes := func() {
		for _, n := range result.Notes {
			if cli.IsCursor(n.Name) {
				n.Note = "cursor " + view.Subscription(n.Name) + ": " + n.Note
			}
			c.Out.Linef("%s", n.Note)
		}
	}
	if len(r.Changed) == 0 {
		return c.Out.Print(c.output, result, func() {
			printNotes()
			c.Out.Linef("%v agrees with BookKeeper, so there is nothing to write", name)
		})
	}
	return c.printRepair(result.repairResult, result, view.LedgersBrief(r.Before), view.LedgersBrief(r.After), func() {
		view.LedgerTable(c.Out, added)
		c.Out.Linef("")
		printNotes()
	})
}
