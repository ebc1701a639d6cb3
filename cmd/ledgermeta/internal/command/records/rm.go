package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

type rmCmd struct {
	*cli.App
	output      cli.OutputFlag
	apply       cli.ApplyFlag
	cursor      cursorFlag
	withCursors bool
}

type rmResult struct {
	Name    store.Name    `json:"name"`
	Kind    store.Kind    `json:"kind"`
	Applied cli.ApplyFlag `json:"applied"`
	Cursors []string      `json:"cursors"`
	Backup  string        `json:"backup,omitempty"`
	stored.Unreferenced

	what string // the record, in words
}

func (r *rmResult) MarkApplied(backup string) { r.Applied, r.Backup = true, backup }

func (r *rmResult) WriteTable(w io.Writer) {
	stored.WriteDeleted(w, r.Applied, r.what, r.Cursors)
	r.WriteTables(w)
	stored.WriteUnreferencedCount(w, r.Applied, r.Count())
}

func newRm(a *cli.App) *cobra.Command {
	c := &rmCmd{App: a}
	cmd := a.Command("rm NAME", c.run, &cobra.Command{
		Short: "Delete a ledger list or cursor",
		Long: `Delete a ledger list or a cursor, damaged or not, and print the ledgers that it referred to.
A list that has cursors is refused without --with-cursors, and a stream's list always.
So is a topic that Pulsar can delete itself.

The records are saved to a new file first. No data is deleted: the ledgers and objects to
delete are appended to ` + backup.JournalName + `, beside that file. If rm is interrupted, run it again.`,
		Example: `  ledgermeta rm acme/eu/orders --cursor billing --apply
  ledgermeta rm acme/eu/orders --with-cursors`,
	})
	c.output.Register(cmd)
	c.apply.Register(cmd)
	c.cursor.register(cmd)
	a.RegisterBackup(cmd)
	cmd.Flags().BoolVar(&c.withCursors, "with-cursors", false, "delete the ledger list's cursors too")
	cmd.MarkFlagsMutuallyExclusive("cursor", "with-cursors")
	return cmd
}

func (c *rmCmd) run(ctx context.Context, args []string) error {
	name, err := c.cursor.record(args[0])
	if err != nil {
		return err
	}
	s, err := c.Open(ctx, c.apply.Access())
	if err != nil {
		return err
	}
	if name = resolveCursor(ctx, s, name); cli.IsCursor(name) {
		return c.removeCursor(ctx, s, name)
	}
	return c.removeList(ctx, s, name)
}

// describe loads a record that may be damaged, and starts the report on its deletion.
func describe[T stored.Value](
	ctx context.Context, c *rmCmd, s *store.Store, k kind[T], name store.Name,
) (stored.Record[T], *rmResult, error) {
	rec, err := k.Load(ctx, s, name)
	result := &rmResult{Name: name, Kind: k.ID, Cursors: []string{}, Unreferenced: stored.NewUnreferenced()}
	holds := k.brief(rec.Value)
	if stored.IsUnreadable(err) {
		holds, err = "it cannot be decoded", nil
		result.AddUnreadable(c.App, name)
	}
	result.what = fmt.Sprintf("%s %v: %s", k.Noun, name, holds)
	return rec, result, err
}

func (c *rmCmd) removeCursor(ctx context.Context, s *store.Store, name store.Name) error {
	rec, result, err := describe(ctx, c, s, cursors, name)
	if err != nil {
		return err
	}
	result.AddCursor(name, rec.Value)
	c.BackUpOneRecord(name)
	err = s.Cursors().Delete(ctx, name, rec.Version)
	if err == nil {
		c.recordAfterwards(ctx, name, slices.Collect(rec.Value.Refs()))
	}
	return stored.ReportDeletion(c.App, c.output, c.apply, result, err)
}

// recordAfterwards lists the data of a record that has been deleted. It only warns of a failure,
// since the command's report is then all that names the data.
func (c *rmCmd) recordAfterwards(ctx context.Context, name store.Name, refs []ledgerinfo.Ref) {
	if len(refs) == 0 {
		return
	}
	if err := c.RecordDropped(ctx, name, refs); err != nil {
		c.Out.Warnf("keep this report: %s", cli.OneLine(err))
	}
}

func (c *rmCmd) removeList(ctx context.Context, s *store.Store, name store.Name) error {
	rec, result, err := describe(ctx, c, s, ledgerLists, name)
	// A list that is gone may have left pending ledgers.
	gone := errors.Is(err, store.ErrNotFound) && hasPending(ctx, s, name)
	switch {
	case gone:
		result.what = cli.Label(store.KindPending, name)
	case err != nil:
		return err
	default:
		if err := cmp.Or(result.AddList(ctx, c.App, name, rec.Value), c.checkList(ctx, s, result)); err != nil {
			return err
		}
	}
	if len(result.Cursors) == 0 {
		c.BackUpOneRecord(name)
	}

	// Destroy would take the name for a stream's, if there is one.
	switch _, version, err := s.Streams().Raw(ctx, name); {
	case version != store.Version{}:
		return stored.ReportDeletion(c.App, c.output, c.apply, result, c.removeBesideStream(ctx, s, rec))
	case !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrInvalidName):
		return err
	}
	err = s.Destroy(ctx, name, func(ctx context.Context, of store.Name, refs []ledgerinfo.Ref) error {
		result.AddUnforeseen(refs)
		return c.RecordDropped(ctx, of, refs)
	})
	return stored.ReportDeletion(c.App, c.output, c.apply, result, err)
}

func hasPending(ctx context.Context, s *store.Store, name store.Name) bool {
	for referrer, err := range s.Refs(ctx, name.Path()) {
		if err == nil && referrer.Kind == store.KindPending {
			return true
		}
	}
	return false
}

// removeBesideStream deletes a list that has the name of a stream with several partitions, and is none of them.
func (c *rmCmd) removeBesideStream(ctx context.Context, s *store.Store, list stored.Record[ledgerinfo.Info]) error {
	err := s.Ledgers().Delete(ctx, list.Name, list.Version)
	if errors.Is(err, store.ErrHasCursors) {
		return fmt.Errorf("%w; since a stream has its name, remove them one by one first", err)
	}
	if _, shadow := list.Value.ShadowSource(); err == nil && !shadow {
		c.recordAfterwards(ctx, list.Name, slices.Collect(list.Value.Refs()))
	}
	return err
}

// checkList refuses to delete a stream's partition. For any other list, it adds the list's cursors to result.
func (c *rmCmd) checkList(ctx context.Context, s *store.Store, result *rmResult) error {
	name := result.Name
	owner, index, err := s.StreamOf(ctx, name)
	switch {
	case err == nil:
		return fmt.Errorf("ledger list %v is partition %d of stream %v, which could not open it any more; "+
			"`stream rm` deletes the whole stream, and `put --force` replaces the list", name, index, owner)
	case !errors.Is(err, store.ErrNoStream):
		return fmt.Errorf("it may be a partition of a stream: %w", err)
	}
	names, err := s.CursorsOf(ctx, name)
	if err != nil {
		return err
	}
	result.Cursors = cli.Subscriptions(names)
	if len(names) > 0 && !c.withCursors {
		return fmt.Errorf("ledger list %v: %w (%s); add --with-cursors to delete them too",
			name, store.ErrHasCursors, strings.Join(result.Cursors, ", "))
	}
	return result.AddCursors(ctx, c.App, s, names)
}
