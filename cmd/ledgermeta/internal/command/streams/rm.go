package streams

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

type streamRmCmd struct {
	*cli.App
	output cli.OutputFlag
	apply  cli.ApplyFlag
}

type streamRmResult struct {
	Name       store.Name         `json:"name"`
	Applied    cli.ApplyFlag      `json:"applied"`
	Damaged    bool               `json:"damaged"`
	Partitions []deletedPartition `json:"partitions"`
	Backup     string             `json:"backup,omitempty"`
}

type deletedPartition struct {
	Name    store.Name `json:"name"`
	Cursors []string   `json:"cursors"`
	stored.Unreferenced
}

func (r *streamRmResult) MarkApplied(backup string) { r.Applied, r.Backup = true, backup }

func (r *streamRmResult) WriteTable(w io.Writer) {
	stored.WriteDeleted(w, r.Applied, "stream "+r.Name.String(), nil)
	ledgers := 0
	for _, p := range r.Partitions {
		stored.WriteDeleted(w, r.Applied, "ledger list "+p.Name.String(), p.Cursors)
		p.WriteTables(w)
		ledgers += p.Count()
	}
	stored.WriteUnreferencedCount(w, r.Applied, ledgers)
}

func newStreamRm(a *cli.App) *cobra.Command {
	c := &streamRmCmd{App: a}
	cmd := a.Command("rm NAME", c.run, &cobra.Command{
		Short: "Delete a stream with its ledger lists and cursors",
		Long: `Delete a stream with its ledger lists and cursors, and print the ledgers that they
referred to. If it is interrupted, run it again.

The records are saved to a new file first. No data is deleted: the ledgers and objects to
delete are appended to ` + backup.JournalName + `, beside that file.`,
		Example: `  ledgermeta stream rm orders
  ledgermeta stream rm orders --apply`,
	})
	c.output.Register(cmd)
	c.apply.Register(cmd)
	a.RegisterBackup(cmd)
	return cmd
}

func (c *streamRmCmd) run(ctx context.Context, args []string) error {
	name, err := cli.TopicName(args[0])
	if err != nil {
		return err
	}
	s, err := c.Open(ctx, c.apply.Access())
	if err != nil {
		return err
	}
	result, err := c.plan(ctx, s, name)
	if err != nil {
		return err
	}
	if result.Damaged {
		c.Out.Warnf("the stream's record is damaged and does not say which ledger lists are its own, " +
			"so only that record goes; `rm` deletes the lists, and `stream create` adopts them")
	}
	err = s.Destroy(ctx, name, func(ctx context.Context, of store.Name, refs []ledgerinfo.Ref) error {
		if i := slices.IndexFunc(result.Partitions, func(p deletedPartition) bool { return p.Name == of }); i >= 0 {
			result.Partitions[i].AddUnforeseen(refs)
		}
		return c.RecordDropped(ctx, of, refs)
	})
	return stored.ReportDeletion(c.App, c.output, c.apply, &result, err)
}

// plan returns what would be deleted with a stream.
func (c *streamRmCmd) plan(ctx context.Context, s *store.Store, name store.Name) (streamRmResult, error) {
	result := streamRmResult{Name: name, Partitions: []deletedPartition{}}
	st, _, err := s.Streams().Get(ctx, name)
	result.Damaged = errors.Is(err, store.ErrCorrupt)
	if err != nil && !result.Damaged {
		return result, err
	}
	for _, list := range partitionsOf(name, st) {
		p, err := c.planPartition(ctx, s, list)
		switch {
		case err == nil:
			result.Partitions = append(result.Partitions, p)
		case !errors.Is(err, store.ErrNotFound):
			return result, err
		}
	}
	return result, nil
}

func (c *streamRmCmd) planPartition(ctx context.Context, s *store.Store, list store.Name) (deletedPartition, error) {
	p := deletedPartition{Name: list, Unreferenced: stored.NewUnreferenced()}
	info, _, err := s.Ledgers().Get(ctx, list)
	switch {
	case err == nil:
		if err := p.AddList(ctx, c.App, list, info); err != nil {
			return p, err
		}
	case stored.IsUnreadable(err):
		p.AddUnreadable(c.App, list)
	default:
		return p, err
	}
	names, err := s.CursorsOf(ctx, list)
	if err != nil {
		return p, err
	}
	p.Cursors = cli.Subscriptions(names)
	return p, p.AddCursors(ctx, c.App, s, names)
}
