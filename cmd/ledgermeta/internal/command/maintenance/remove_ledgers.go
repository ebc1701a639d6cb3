package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

type removeLedgersCmd struct {
	repairCmd
	force, missing bool
}

type removeLedgersResult struct {
	repairResult
	Before  totalsJSON          `json:"before"`
	After   totalsJSON          `json:"after"`
	Ledgers []stored.LedgerJSON `json:"ledgers"`
	Cursors []affectedCursor    `json:"cursors"`
}

type totalsJSON struct {
	Ledgers   int   `json:"ledgers"`
	Entries   int64 `json:"entries"`
	Size      int64 `json:"size"`
	Offloaded int   `json:"offloaded"`
}

func totalsOf(info ledgerinfo.Info) totalsJSON {
	t := info.Totals()
	return totalsJSON{info.Len(), t.Entries, t.Size, t.Offloaded}
}

type affectedCursor struct {
	Subscription string `json:"subscription"`
	*positionJSON
	Effect string `json:"effect"`
}

func newRemoveLedgers(a *cli.App) *cobra.Command {
	c := &removeLedgersCmd{repairCmd: repairCmd{App: a}}
	cmd := a.Command("remove-ledgers NAME [ID...]", c.run, &cobra.Command{
		Short: "Take ledgers out of a ledger list",
		Long: `Take ledgers out of a ledger list, such as those whose data is lost, and name the cursors
that this affects. No data is deleted, and no cursor is moved. The end of a terminated
topic moves back, if its ledger is removed.

--missing takes out the ledgers that BookKeeper does not have, and that have no offloaded copy.

` + backupHelp,
		Example: `  ledgermeta remove-ledgers acme/eu/orders --missing
  ledgermeta remove-ledgers acme/eu/orders 11735 14864 --backup orders.bin --apply`,
	})
	c.register(cmd)
	cmd.Flags().BoolVar(&c.missing, "missing", false, "remove the ledgers that have no copy anywhere")
	cmd.Flags().BoolVar(&c.force, "force", false, "go on even if that leaves an offloaded ledger last")
	return cmd
}

func (c *removeLedgersCmd) run(ctx context.Context, args []string) error {
	name, errName := cli.TopicName(args[0])
	ids, errIDs := parseLedgerIDs(args[1:])
	if err := errors.Join(errName, errIDs); err != nil {
		return err
	}
	if c.missing == (len(ids) > 0) {
		return cli.Usagef("give either the ledgers' IDs or --missing")
	}
	s, err := c.Open(ctx, c.apply.Access())
	if err != nil {
		return err
	}
	old, err := stored.Lists.Load(ctx, s, name)
	if err != nil {
		return err
	}
	if c.missing {
		if ids, err = c.Cluster.Missing(ctx, name, old.Value); err != nil {
			return fmt.Errorf("ledger list %v: %w", name, err)
		}
	}
	return c.remove(ctx, s, old, ids)
}

func (c *removeLedgersCmd) remove(
	ctx context.Context, s *store.Store, old stored.Record[ledgerinfo.Info], ids []int64,
) error {
	name := old.Name
	removed, err := findLedgers(old, ids...)
	if err != nil {
		return err
	}
	shorter, err := c.endAtListedLedger(old.Value.Remove(ids...), ids)
	if err != nil {
		return fmt.Errorf("ledger list %v: %w", name, err)
	}
	if c.missing && len(ids) > 0 && cluster.OffloadedLast(shorter) != "" {
		shorter = shorter.Put(ledgerinfo.Ledger{ID: cluster.PlaceholderID})
	}
	result := removeLedgersResult{Before: totalsOf(old.Value), After: totalsOf(shorter)}
	result.Ledgers = stored.LedgersJSON(removed)
	if result.Cursors, err = affectedCursors(ctx, s, name, ids); err != nil {
		return err
	}
	if len(ids) == 0 {
		result.repairResult = repairResult{Name: name, Version: old.Version}
		return c.Out.Print(c.output, result, func() { c.Out.Linef("every ledger of %v has a copy", name) })
	}
	if err := c.checkLast(old.Value, shorter); err != nil {
		return fmt.Errorf("ledger list %v: %w", name, err)
	}
	if result.repairResult, err = repair(ctx, &c.repairCmd, s, stored.Lists, old, shorter); err != nil {
		return err
	}
	before, after := view.LedgersBrief(old.Value), view.LedgersBrief(shorter)
	return c.printRepair(result.repairResult, result, before, after, func() {
		view.LedgerTable(c.Out, removed)
		view.Section(c.Out, []view.Column{view.Left("AFFECTED CURSOR"), view.Left("POSITION"), view.Left("EFFECT")},
			view.Rows(slices.Values(result.Cursors), affectedCursor.row))
		if len(result.Cursors) == 0 {
			c.Out.Linef("")
			c.Out.Linef("no cursor is affected")
		}
	})
}

// endAtListedLedger moves a terminated topic's end from a removed ledger to the last entry that is left before it.
// A broker delivers nothing if the end is not in a listed ledger.
func (c *removeLedgersCmd) endAtListedLedger(info ledgerinfo.Info, removed []int64) (ledgerinfo.Info, error) {
	end, terminated := info.Terminated().Get()
	if !terminated || !slices.Contains(removed, end.LedgerID) {
		return info, nil
	}
	for l := range info.Backward() {
		if entries := l.Entries.Or(0); l.ID < end.LedgerID && entries > 0 {
			end.LedgerID, end.EntryID = l.ID, entries-1
			c.Out.Notef("note: the topic is terminated, and its end moves back to %v", end)
			return info.WithTerminated(optional.Of(end)), nil
		}
	}
	return info, errors.New("the topic is terminated, and no entry would be left for it to end at; " +
		"nothing was written, so delete the topic instead")
}

// checkLast refuses or warns of a change to the last ledger, which a broker takes for the open one.
func (c *removeLedgersCmd) checkLast(before, after ledgerinfo.Info) error {
	last, _ := before.Last()
	trouble := cluster.OffloadedLast(after)
	if _, stays := after.Find(last.ID); !stays {
		if trouble != "" && !c.force {
			return fmt.Errorf("without ledger %d, %s; nothing was written, and only --force does this",
				last.ID, trouble)
		}
		c.Out.Warnf("ledger %d is the last one, which may be open and hold entries that the record does not count",
			last.ID)
	}
	if trouble != "" {
		c.Out.Warnf("%s", trouble)
	}
	return nil
}

// parseLedgerIDs returns the IDs in order, each once.
func parseLedgerIDs(args []string) ([]int64, error) {
	ids := make([]int64, len(args))
	for i, arg := range args {
		var err error
		if ids[i], err = strconv.ParseInt(arg, 10, 64); err != nil {
			return nil, cli.Usagef("%q is no ledger ID: give whole numbers, with spaces between them", arg)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// findLedgers returns the ledgers with the given IDs, and fails unless the list has every one.
func findLedgers(list stored.Record[ledgerinfo.Info], ids ...int64) (found []ledgerinfo.Ledger, err error) {
	var missing []string
	for _, id := range ids {
		if l, ok := list.Value.Find(id); ok {
			found = append(found, l)
		} else {
			missing = append(missing, strconv.FormatInt(id, 10))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("ledger list %v has no ledger %s; nothing was written",
			list.Name, strings.Join(missing, ", "))
	}
	return found, nil
}

// affectedCursors returns the cursors that are not known to be past all of ids.
func affectedCursors(ctx context.Context, s *store.Store, list store.Name, ids []int64) ([]affectedCursor, error) {
	names, err := s.CursorsOf(ctx, list)
	if err != nil {
		return nil, err
	}
	affected := []affectedCursor{}
	for _, name := range names {
		a := affectedCursor{Subscription: view.Subscription(name)}
		cursor, _, err := s.Cursors().Get(ctx, name)
		switch {
		case err == nil:
			a.positionJSON = positionOf(cursor)
			a.Effect = effectOn(cursor, ids)
		case stored.IsUnreadable(err), errors.Is(err, store.ErrPermission):
			a.Effect = "unknown: it cannot be read"
		case !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
		if a.Effect != "" {
			affected = append(affected, a)
		}
	}
	return affected, nil
}

// effectOn says what the loss of some ledgers means to a cursor, or returns "". The ids must be sorted.
func effectOn(cursor ledgerinfo.Cursor, ids []int64) string {
	position, ok := cursor.MarkDelete()
	if !ok {
		return "unknown: it has no position"
	}
	var effects []string
	passed, inside := slices.BinarySearch(ids, position.LedgerID)
	if inside {
		effects = append(effects, "its position is in a removed ledger")
		passed++
	}
	if ahead := len(ids) - passed; ahead > 0 {
		effects = append(effects, "it misses "+view.Plural(ahead, "ledger")+" ahead of it")
	}
	return strings.Join(effects, ", and ")
}

func (a affectedCursor) row() []string {
	position := view.Absent
	if p := a.positionJSON; p != nil {
		position = cmp.Or(p.Position, position)
		if p.Snapshot {
			position += " (snapshot)"
		}
	}
	return []string{a.Subscription, position, a.Effect}
}
