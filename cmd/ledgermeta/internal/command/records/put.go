package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/input"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

type putCmd struct {
	*cli.App
	output     cli.OutputFlag
	form       stored.FormFlags
	cursor     cursorFlag
	ifVersion  optional.Value[store.Version]
	force      bool
	allowEmpty bool
}

type putResult struct {
	Name     store.Name    `json:"name"`
	Kind     store.Kind    `json:"kind"`
	Replaced bool          `json:"replaced"`
	Version  store.Version `json:"version"`
	Backup   string        `json:"backup,omitempty"`
	*stored.FormJSON
}

func newPut(a *cli.App) *cobra.Command {
	c := &putCmd{App: a}
	cmd := a.Command("put NAME [FILE]", c.run, &cobra.Command{
		Short: "Create or replace a ledger list or cursor",
		Long: `Create a ledger list or a cursor. With --if-version or --force, replace one, which
keeps its present format and compression unless a flag says otherwise. The old record
is saved to a new file first. Text and JSON get its unknown fields, which they cannot hold.

` + inputHelp,
		Example: `  ledgermeta put acme/eu/orders orders.bin
  ledgermeta put acme/eu/orders edited.txt --if-version 5f3a09c27be1d864-12
  ledgermeta put acme/eu/orders --cursor billing --force < billing.json`,
	})
	c.output.Register(cmd)
	help := stored.ExistingHelp
	help.Format, help.Compression = "as it is, or pulsar", "as it is, or zstd"
	c.form.Register(cmd, help)
	c.cursor.register(cmd)
	a.RegisterBackup(cmd)
	cmd.Flags().Func("if-version", "replace the record if it is still at `VERSION`, as get shows it",
		cli.SetOptional(&c.ifVersion, store.ParseVersion))
	cmd.Flags().BoolVar(&c.force, "force", false, "replace the record whatever it holds, or create it")
	cmd.Flags().BoolVar(&c.allowEmpty, "allow-empty", false, "let empty input replace a ledger list")
	cmd.MarkFlagsMutuallyExclusive("if-version", "force")
	return cmd
}

func (c *putCmd) run(ctx context.Context, args []string) error {
	name, err := c.cursor.record(args[0])
	if err != nil {
		return err
	}
	if cli.IsCursor(name) {
		return put(ctx, c, cursors, name, cli.OptionalArg(args, 1))
	}
	return put(ctx, c, ledgerLists, name, cli.OptionalArg(args, 1))
}

func put[T stored.Value](ctx context.Context, c *putCmd, k kind[T], name store.Name, path string) error {
	in, err := stored.ReadInput(c.App, path, k.parse)
	if err != nil {
		return err
	}
	access := connect.Create
	if cli.IsCursor(name) || c.ifVersion.IsSet() {
		access = connect.Write // neither a cursor nor --if-version can succeed in a new store
	}
	s, err := c.Open(ctx, access)
	if err != nil {
		return err
	}

	old, err := k.Load(ctx, s, name)
	switch {
	case err == nil, old.Exists() && stored.IsUnreadable(err):
		if err := c.mayReplace(old.Version, in.Form); err != nil {
			return fmt.Errorf("%s %v: %w", k.Noun, name, err)
		}
	case !errors.Is(err, store.ErrNotFound) || c.ifVersion.IsSet():
		return err
	}
	form := c.form.ForNew()
	if err == nil || old.Node != nil {
		form = c.form.ForExisting(old.Node)
	}
	next, err := k.keepUnknown(old.Value, in)
	if err != nil {
		return fmt.Errorf("%s %v has unknown fields, which %s would drop: %w; edit what `get -o proto` prints instead",
			k.Noun, name, in.Form, err)
	}
	before, _ := any(old.Value).(ledgerinfo.Info)
	after, _ := any(next).(ledgerinfo.Info)
	if c.MustSuitPulsar() {
		if err := c.checkAgainstBookKeeper(ctx, name, before, next); err != nil {
			return fmt.Errorf("%s %v: %w", k.Noun, name, err)
		}
	}

	now, err := k.Write(ctx, c.App, s, old, next, form)
	if err != nil {
		return err
	}
	c.warnOfLosses(before, after)
	result := putResult{name, k.ID, old.Exists(), now.Version, c.BackupPath(), stored.FormOf(now.Header)}
	verb := "created"
	if result.Replaced {
		verb = "replaced"
	}
	return c.Out.Print(c.output, result, func() {
		c.Out.Linef("%s %s %v: %s", verb, k.Noun, name, k.brief(next))
		c.Out.Linef("stored in format %v with compression %v, at version %v",
			result.Format, result.Compression, result.Version)
	})
}

// checkAgainstBookKeeper refuses a record that the cluster has left behind, as it does an old backup.
func (c *putCmd) checkAgainstBookKeeper(ctx context.Context, name store.Name, before ledgerinfo.Info, next any) error {
	after, isList := next.(ledgerinfo.Info)
	if !isList {
		return c.Cluster.CheckLiveState(ctx, name.Ledgers(), next.(ledgerinfo.Cursor))
	}
	if err := c.Cluster.CheckAppended(ctx, before, after); err != nil {
		return err
	}
	missing, err := c.Cluster.CheckReplacement(ctx, name, before, after)
	if len(missing) > 0 {
		c.Out.Warnf("BookKeeper does not have %s, so consumers would stall there; "+
			"`remove-ledgers --missing` repairs that", cluster.DescribeLedgers(missing))
	}
	return err
}

// keepUnknown returns the input's value. Text and JSON cannot hold unknown fields, so they get the ones that old has.
func (k kind[T]) keepUnknown(old T, in input.Parsed[T]) (T, error) {
	if in.Form != input.Text && in.Form != input.JSON || !old.HasUnknownFields() {
		return in.Value, nil
	}
	original, errOld := k.payload(old)
	edited, errNew := k.payload(in.Value)
	if err := errors.Join(errOld, errNew); err != nil {
		return old, err
	}
	whole, err := input.KeepUnknown(k.message, original, edited)
	if err != nil {
		return old, err
	}
	return k.Decode(whole, nil)
}

// warnOfLosses warns of ledgers that the new list lacks, as when the input was cut short or is out of date.
func (c *putCmd) warnOfLosses(before, after ledgerinfo.Info) {
	lost := 0
	for l := range before.All() {
		if _, kept := after.Find(l.ID); !kept {
			lost++
		}
	}
	if lost > 0 {
		c.Out.Warnf("the new list lacks %s of the %s that the old one had; putting %s back undoes that",
			view.Count(lost), view.Plural(before.Len(), "ledger"), shell.Word(c.BackupPath()))
	}
	if trouble := cluster.OffloadedLast(after); trouble != "" {
		c.Out.Warnf("%s", trouble)
	}
}

func (c *putCmd) mayReplace(present store.Version, form input.Form) error {
	version, given := c.ifVersion.Get()
	switch {
	case !given && !c.force:
		return fmt.Errorf("%w; replace it with --if-version %v, or with --force", store.ErrExists, present)
	case given && version != present:
		return fmt.Errorf("%w: it is at %v, not at %v", store.ErrConflict, present, version)
	case form == input.Empty && !c.allowEmpty:
		return errors.New("the input is empty, as that of a failed pipe is; " +
			"to replace the list with an empty one, add --allow-empty")
	}
	return nil
}
