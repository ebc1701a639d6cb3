// Package maintenance has the commands that check, repair, rewrite and copy the records of a store.
package maintenance

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/store"
)

// Commands returns the commands in the order in which help lists them.
func Commands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		newScan(a), newRebuild(a), newRemoveLedgers(a), newMoveCursor(a),
		newOrphans(a), newRefs(a), newRecompress(a), newCopy(a), newGC(a),
	}
}

const backupHelp = `With --apply it first saves the old record to a new file, which put can restore, and
then makes one write, which fails if the record has changed meanwhile.`

// repairCmd is what rebuild, remove-ledgers and move-cursor share.
type repairCmd struct {
	*cli.App
	output cli.OutputFlag
	apply  cli.ApplyFlag
	form   stored.FormFlags
}

type repairResult struct {
	Name    store.Name    `json:"name"`
	Applied bool          `json:"applied"`
	Version store.Version `json:"version,omitzero"` // the new version, if the repair was applied
	Backup  string        `json:"backup,omitempty"`
}

func (c *repairCmd) register(cmd *cobra.Command) {
	c.output.Register(cmd)
	c.apply.Register(cmd)
	c.form.Register(cmd, stored.ExistingHelp)
	c.RegisterBackup(cmd)
}

// repair replaces old by v. A dry run makes the same checks, and stops before the commit.
func repair[T stored.Value](
	ctx context.Context, c *repairCmd, s *store.Store, k stored.Kind[T], old stored.Record[T], v T,
) (repairResult, error) {
	result := repairResult{Name: old.Name, Version: old.Version}
	form := c.form.ForExisting(old.Node)
	now, err := k.Write(ctx, c.App, s, old, v, form)
	if err == nil {
		result = repairResult{Name: old.Name, Applied: true, Version: now.Version, Backup: c.BackupPath()}
	}
	return result, c.apply.Outcome(c.App, err)
}

// printRepair prints whole as JSON. For people, it prints the record before and after, and then calls details.
func (c *repairCmd) printRepair(r repairResult, whole any, before, after string, details func()) error {
	defer c.apply.NoteDryRun(c.App)
	return c.Out.Print(c.output, whole, func() {
		var f view.Fields
		f.Add("Name", r.Name.String())
		f.Add("Before", before)
		f.Add("After", after)
		if r.Applied {
			f.Add("Version", r.Version.String())
			f.Add("Backup", r.Backup)
		}
		f.Write(c.Out)
		details()
	})
}
