package maintenance

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

type orphansCmd struct {
	*cli.App
	output cli.OutputFlag
	result orphansResult
}

type orphansResult struct {
	Orphans  []suspectRow    `json:"orphans"`
	Unproven []suspectRow    `json:"unproven"`
	Topics   []*orphansTotal `json:"topics"`
	Total    orphansTotal    `json:"summary"`
}

type suspectRow struct {
	LedgerID int64                 `json:"ledgerId"`
	Name     store.Name            `json:"name,omitzero"`
	Holds    ledgerinfo.RefKind    `json:"holds,omitempty"`
	Entries  optional.Value[int64] `json:"entries,omitzero"` // of a closed ledger, as is Size
	Size     optional.Value[int64] `json:"size,omitzero"`
	Reason   string                `json:"reason"`
}

type orphansTotal struct {
	Name         store.Name `json:"name,omitzero"`
	Orphans      int        `json:"orphans"`
	Size         int64      `json:"size"`
	Unproven     int        `json:"unproven"`
	UnprovenSize int64      `json:"unprovenSize"`
}

func newOrphans(a *cli.App) *cobra.Command {
	c := &orphansCmd{App: a}
	cmd := a.Command("orphans [PREFIX]", c.run, &cobra.Command{
		Short: "List the ledgers in BookKeeper that are proven to be unneeded",
		Long: `List the ledgers in BookKeeper that nothing needs, with their sizes by topic. It deletes nothing.

A ledger is an orphan only with proof: its label names an owner that does not need it, and
no broker can be about to list it. Any other ledger that nothing refers to is listed apart,
with the reason. Keep those, since one may be the only copy of its messages.

` + cli.PrefixHelp,
		Example: `  ledgermeta orphans
  ledgermeta orphans acme/eu -o json | jq '.orphans[].ledgerId'`,
	})
	c.output.Register(cmd)
	return cmd
}

func (c *orphansCmd) run(ctx context.Context, args []string) error {
	s, err := c.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	c.result = orphansResult{Orphans: []suspectRow{}, Unproven: []suspectRow{}, Topics: []*orphansTotal{}}
	work := func(prefix string) iter.Seq2[store.Suspect, error] { return s.Suspects(ctx, prefix) }
	err = cli.RunOnPrefix(c.App, "reading", args, work, c.result.add)
	if err != nil && len(c.result.Topics) == 0 {
		return err
	}
	slices.SortStableFunc(c.result.Topics, func(a, b *orphansTotal) int { return cmp.Compare(b.Size, a.Size) })
	return errors.Join(err, c.Out.Print(c.output, c.result, c.printTables))
}

// add takes suspects that come by topic.
func (r *orphansResult) add(s store.Suspect) {
	row := suspectRow{LedgerID: s.LedgerID, Name: s.Name, Holds: s.Holds, Reason: s.Reason}
	if s.Closed {
		row.Entries, row.Size = optional.Of(s.Entries), optional.Of(s.Size)
	}
	if s.Proven {
		r.Orphans = append(r.Orphans, row)
	} else {
		r.Unproven = append(r.Unproven, row)
	}
	if n := len(r.Topics); n == 0 || r.Topics[n-1].Name != s.Name {
		r.Topics = append(r.Topics, &orphansTotal{Name: s.Name})
	}
	r.Topics[len(r.Topics)-1].add(s)
	r.Total.add(s)
}

func (t *orphansTotal) add(s store.Suspect) {
	if s.Proven {
		t.Orphans++
		t.Size += s.Size
	} else {
		t.Unproven++
		t.UnprovenSize += s.Size
	}
}

func (c *orphansCmd) printTables() {
	r := c.result
	table := func(title, why string, rows []suspectRow) {
		columns := []view.Column{
			view.Right(title),
			view.Left("HOLDS"),
			view.Right("SIZE"),
			view.Left("TOPIC"),
			view.Left(why),
		}
		view.Table(c.Out, columns, view.Rows(slices.Values(rows), suspectRow.cells))
		if len(rows) > 0 {
			c.Out.Linef("")
		}
	}
	table("ORPHAN", "PROOF", r.Orphans)
	table("KEEP", "REASON", r.Unproven)
	view.Table(
		c.Out,
		[]view.Column{
			view.Right("ORPHANS"),
			view.Right("SIZE"),
			view.Right("TO KEEP"),
			view.Right("SIZE"),
			view.Left("TOPIC"),
		},
		view.Rows(slices.Values(r.Topics), (*orphansTotal).cells),
	)
	c.Out.Linef("%s (%s); %s to keep, for lack of proof (%s)", view.Plural(r.Total.Orphans, "orphan"),
		view.Size(r.Total.Size), view.Plural(r.Total.Unproven, "ledger"), view.Size(r.Total.UnprovenSize))
}

func (r suspectRow) cells() []string {
	size := "open"
	if bytes, closed := r.Size.Get(); closed {
		size = view.Size(bytes)
	}
	return []string{
		strconv.FormatInt(r.LedgerID, 10), cmp.Or(string(r.Holds), view.Absent), size,
		cmp.Or(r.Name.String(), view.Absent), r.Reason,
	}
}

func (t *orphansTotal) cells() []string {
	return []string{
		view.Count(t.Orphans), view.Size(t.Size), view.Count(t.Unproven), view.Size(t.UnprovenSize),
		cmp.Or(t.Name.String(), view.Absent),
	}
}
