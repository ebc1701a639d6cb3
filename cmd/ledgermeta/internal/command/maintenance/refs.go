package maintenance

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

const schemasNote = "the ledgers of schemas are not included; Pulsar lists those under /schemas"

type refsCmd struct {
	*cli.App
	output  cli.OutputFlag
	report  *view.Report // nil unless the output is JSON
	summary refsSummary
}

// refRow is one reference, or with Error a record whose references are not known.
type refRow struct {
	Name     store.Name            `json:"name"`
	Kind     store.Kind            `json:"kind"`
	Holds    ledgerinfo.RefKind    `json:"holds,omitempty"`
	LedgerID optional.Value[int64] `json:"ledgerId,omitzero"` // only of a ledger in BookKeeper
	Object   string                `json:"object,omitempty"`
	Bucket   string                `json:"bucket,omitempty"`
	Driver   string                `json:"driver,omitempty"`
	Error    string                `json:"error,omitempty"`
}

type refsSummary struct {
	Complete   bool   `json:"complete"`
	Records    int    `json:"records"`
	Unreadable int    `json:"unreadable"`
	Ledgers    int    `json:"ledgers"`
	Objects    int    `json:"objects"`
	Note       string `json:"note"`
}

func newRefs(a *cli.App) *cobra.Command {
	c := &refsCmd{App: a, summary: refsSummary{Note: schemasNote}}
	cmd := a.Command("refs [PREFIX]", c.run, &cobra.Command{
		Short: "List every ledger and offloaded object that the records refer to",
		Long: `List every BookKeeper ledger and offloaded object that the ledger lists and cursors under
PREFIX refer to, and from where. An object that is not listed may be an orphan, but only after
exit code 0. For ledgers, use orphans: ` + schemasNote + `.

` + cli.PrefixHelp,
		Example: `  ledgermeta refs acme/eu
  ledgermeta refs -o json > refs.json`,
	})
	c.output.Register(cmd)
	return cmd
}

func (c *refsCmd) run(ctx context.Context, args []string) error {
	s, err := c.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	if c.output == cli.AsJSON {
		c.report = view.NewReport(c.Out)
	}
	work := func(prefix string) iter.Seq2[store.Referrer, error] { return s.Refs(ctx, prefix) }
	err = cli.RunOnPrefix(c.App, "reading", args, work, c.addRecord)
	if errors.Is(err, store.ErrInvalidName) {
		return err
	}
	c.summary.Complete = err == nil
	if err != nil {
		err = fmt.Errorf("the list is incomplete, so take nothing for an orphan: %w", err)
	}
	if err != nil && c.summary.Records == 0 {
		return err
	}
	return errors.Join(err, c.printSummary())
}

func (c *refsCmd) addRecord(r store.Referrer) {
	c.summary.Records++
	if r.Err != nil {
		c.summary.Unreadable++
		c.Out.ReportError(fmt.Errorf("%v: %w", r.Name, r.Err))
		if c.report != nil {
			c.report.Add(refRow{Name: r.Name, Kind: r.Kind, Error: cli.OneLine(r.Err)})
		}
	}
	for ref := range r.Refs {
		c.addRef(refRow{Name: r.Name, Kind: r.Kind, Holds: ref.Kind}, ref)
	}
}

func (c *refsCmd) addRef(row refRow, ref ledgerinfo.Ref) {
	if c.report == nil && c.summary.Ledgers+c.summary.Objects == 0 {
		c.printRow("HOLDS", "LEDGER OR OBJECT", "FROM")
	}
	where := strconv.FormatInt(ref.LedgerID, 10)
	if ref.Kind == ledgerinfo.RefObject {
		c.summary.Objects++
		row.Object, row.Bucket, row.Driver = ref.Object, ref.Bucket, ref.Driver.Name
		where = ref.Object
		if ref.Bucket != "" {
			where = ref.Bucket + "/" + ref.Object
		}
	} else {
		c.summary.Ledgers++
		row.LedgerID = optional.Of(ref.LedgerID)
	}
	if c.report != nil {
		c.report.Add(row)
	} else {
		c.printRow(string(ref.Kind), where, cli.Label(row.Kind, row.Name))
	}
}

// printRow uses fixed widths, since fitting the columns to their cells would mean holding back every row.
func (c *refsCmd) printRow(holds, where, from string) {
	c.Out.Linef("%-9s  %-16s  %s", holds, where, from)
}

func (c *refsCmd) printSummary() error {
	s := c.summary
	if c.report != nil {
		c.Out.Notef("note: %s", s.Note)
		return c.report.Close(s)
	}
	line := fmt.Sprintf("%s and %s, from %s",
		view.Plural(s.Ledgers, "ledger"), view.Plural(s.Objects, "object"), view.Plural(s.Records, "record"))
	if !s.Complete {
		line = "incomplete: " + line
	}
	c.Out.Linef("%s; %s", line, s.Note)
	return nil
}
