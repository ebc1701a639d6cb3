package maintenance

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/store"
)

type copyCmd struct {
	*cli.App
	output  cli.OutputFlag
	force   bool
	salvage bool
	summary copySummary
}

type copySummary struct {
	cli.JobSummary
	Copied    int   `json:"copied"`
	Replaced  int   `json:"replaced"`
	Unchanged int   `json:"unchanged"`
	Size      int64 `json:"size"` // of the records copied or replaced
}

type copyRow struct {
	Name   store.Name `json:"name"`
	Kind   store.Kind `json:"kind"`
	Status string     `json:"status"`
	Size   int        `json:"size"`
	Notes  []string   `json:"notes,omitempty"`
	Error  string     `json:"error,omitempty"`
}

func newCopy(a *cli.App) *cobra.Command {
	c := &copyCmd{App: a}
	cmd := a.Command("copy FROM TO [PREFIX]", c.run, &cobra.Command{
		Short: "Back up, restore or migrate ledger lists, cursors and streams",
		Long: `Copy the ledger lists, cursors and streams under PREFIX from one store to another, with their
bytes unchanged. FROM and TO are addresses as --store takes them. Nothing else that Pulsar or
BookKeeper keeps in ZooKeeper is copied, so this is no backup of a cluster.

Into Pulsar's store, each topic is first held against BookKeeper's metadata, and is brought up
to date as by rebuild, or refused.

Nothing is deleted, and a record that differs in TO is overwritten only with --force,
which saves it first. Run it again to finish a copy that was interrupted. A stream is
written only after all its ledger lists and cursors.

With --salvage, FROM is a file that is refused as damaged. What is sound is copied, the
rest is named, and the exit code is 1 if anything may be lost. FROM is never changed.

` + cli.PrefixHelp,
		Example: `  ledgermeta copy zk://localhost:2181 backup.db
  ledgermeta copy backup.db zk://localhost:2181 acme/eu/orders
  ledgermeta copy --salvage damaged.db rescued.db`,
	})
	c.output.Register(cmd)
	a.RegisterBackup(cmd)
	cmd.Flags().BoolVar(&c.force, "force", false, "overwrite records that differ")
	cmd.Flags().BoolVar(&c.salvage, "salvage", false, "copy what is sound in a damaged file, and name the rest")
	return cmd
}

func (c *copyCmd) run(ctx context.Context, args []string) error {
	from, errFrom := cli.ParseAddress(args[0])
	to, errTo := cli.ParseAddress(args[1])
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	if connect.Same(from, to) {
		return cli.Usagef("FROM and TO are the same store")
	}
	if c.salvage && from.IsZooKeeper() {
		return cli.Usagef("--salvage is for a FROM that is a file")
	}
	access := connect.Read
	if c.salvage {
		access = connect.Salvage
	}
	// Open the source first, so that a mistake in FROM leaves no new file.
	src, err := c.OpenAt(ctx, from, access)
	if err != nil {
		return fmt.Errorf("FROM: %w", err)
	}
	fromPulsar := c.OnPulsarsStore || c.hasPulsarMark(ctx)
	dst, err := c.OpenAt(ctx, to, connect.Create)
	if err == nil && fromPulsar && !c.OnPulsarsStore {
		err = c.leavePulsar(ctx, to)
	}
	if err != nil {
		return fmt.Errorf("TO: %w", err)
	}
	c.Out.Notef("note: a copy of a live store is consistent record by record only, not across records")

	j := c.NewJob(c.output, &c.summary.JobSummary)
	work := func(prefix string) iter.Seq2[store.Copied, error] {
		return src.CopyTo(ctx, dst, store.CopyOptions{Prefix: prefix, Force: c.force})
	}
	err = cli.RunOnPrefix(c.App, "copying", args[2:], work, func(r store.Copied) { c.add(j, r) })
	if c.salvage && errors.Is(err, store.ErrCorrupt) && !cli.StopsRun(err) {
		err = c.reportLosses(err)
	}
	return j.Finish(err, &c.summary, c.summaryLine())
}

// pulsarMark is a node in a file, which says that the file has records from Pulsar's store.
const pulsarMark = "/ledgermeta/from-pulsar"

func (c *copyCmd) hasPulsarMark(ctx context.Context) bool {
	_, err := c.Driver.Stat(ctx, pulsarMark)
	return err == nil
}

// leavePulsar is for records that go from Pulsar's store to another. A file is marked. A ZooKeeper is refused,
// since a cluster that is set up on it later counts its ledger IDs from 0, and so gives each a second owner.
func (c *copyCmd) leavePulsar(ctx context.Context, to connect.Address) error {
	switch {
	case to.IsZooKeeper() && !c.IgnoresBroker():
		return fmt.Errorf("%w: the records are Pulsar's, and there is no cluster here to hold them against; "+
			"a lost ZooKeeper must be restored from its own snapshot first", store.ErrBreaksPulsar)
	case to.IsZooKeeper() || c.hasPulsarMark(ctx):
		return nil
	}
	_, err := c.Driver.Commit(ctx, []backend.Op{{Kind: backend.Create, Path: pulsarMark, Parents: true}})
	return err
}

// reportLosses prints each error of a salvage on its own line, since there can be thousands.
// It returns one error that stands for them all.
func (c *copyCmd) reportLosses(err error) error {
	for line := range strings.SplitSeq(strings.TrimPrefix(err.Error(), "copy: "), "\n") {
		c.Out.Notef("error: %s", line)
	}
	return errors.New("the salvage may be incomplete: see the errors above")
}

func (c *copyCmd) summaryLine() string {
	s := c.summary
	return fmt.Sprintf("copied %s of %s (%s); %s replaced, %s already there",
		view.Count(s.Copied+s.Replaced), view.Plural(s.Records, "record"), view.Size(s.Size),
		view.Count(s.Replaced), view.Count(s.Unchanged))
}

func (c *copyCmd) add(j *cli.Job, r store.Copied) {
	row := copyRow{Name: r.Name, Kind: r.Kind, Size: r.Size, Notes: r.Notes, Error: cli.OneLine(r.Err)}
	line := ""
	switch {
	case r.Err != nil:
		row.Status = j.FailRecord(r.Kind, r.Name, r.Err)
		if errors.Is(r.Err, store.ErrExists) && !c.force {
			c.Out.Warnf("records that differ are left alone; --force overwrites them")
		}
	case r.Replaced:
		c.summary.Replaced++
		row.Status = "replaced"
		line = "replaced " + cli.Label(r.Kind, r.Name)
	case r.Written:
		c.summary.Copied++
		row.Status = "copied"
	default:
		c.summary.Unchanged++
		row.Status = "unchanged"
	}
	if r.Written {
		c.summary.Size += int64(r.Size)
	}
	j.Add(row, line)
	for _, note := range r.Notes {
		c.Out.Notef("note: %s: %s", r.Name, note)
	}
}
