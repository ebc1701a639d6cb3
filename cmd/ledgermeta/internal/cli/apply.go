package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

// ApplyFlag is --apply.
type ApplyFlag bool

// Register adds --apply to cmd.
func (f *ApplyFlag) Register(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(f), "apply", false, "make the change, instead of only showing it")
}

// Access returns how to open the store. A dry run only reads, so it can share a file with other readers.
func (f ApplyFlag) Access() connect.Access {
	if f {
		return connect.Write
	}
	return connect.Read
}

// Choose returns did with --apply, and would in a dry run.
func (f ApplyFlag) Choose(did, would string) string {
	if f {
		return did
	}
	return would
}

// NoteDryRun says that nothing was written, unless --apply is given. Call it if there was something to do.
func (f ApplyFlag) NoteDryRun(a *App) {
	if !f {
		a.Out.Notef("dry run: nothing was written; add --apply to do this")
	}
}

// Outcome turns the error of a write into the command's error. A dry run that reached its commit succeeds.
// A dry run only warns of a topic that is in use, since the plan is worth seeing before any client is stopped.
func (f ApplyFlag) Outcome(a *App, err error) error {
	switch {
	case bool(f):
		return err
	case errors.Is(err, store.ErrInUse):
		a.Out.Warnf("--apply would be refused: %s", OneLine(err))
	case !errors.Is(err, errDryRun):
		return err
	}
	return nil
}

// isDryRun reports whether the store is open only for reading.
func (a *App) isDryRun() bool { return a.saver == nil }

var errDryRun = errors.New("this is a dry run")

// dryRunDriver fails every commit with errDryRun. A dry run can therefore make the same call as --apply,
// and be refused for the same reasons.
type dryRunDriver struct{ backend.Driver }

func (d dryRunDriver) Commit(_ context.Context, ops []backend.Op) ([]backend.Stamp, error) {
	return nil, cmp.Or(d.Fits(ops), errDryRun)
}

// RegisterBackup adds --backup to a command that can replace or delete a record.
func (a *App) RegisterBackup(cmd *cobra.Command) {
	cmd.Flags().Func("backup", "save the old records at `PATH`: a new file, or a folder (default: the current folder)",
		SetOptional(&a.backupFlag, NonEmpty))
}

// BackUpOneRecord makes the backup a file that put can restore. Call it before changing that one record.
func (a *App) BackUpOneRecord(name store.Name) {
	if a.isDryRun() {
		return
	}
	a.saver.Options.OneRecord = true
	a.saver.Options.Label = name.Topic()
	if subscription, ok := name.Subscription(); ok {
		a.saver.Options.Label += "-" + subscription
	}
}

// BackupPath returns the path of the backup, or "" if there is none.
func (a *App) BackupPath() string {
	if a.isDryRun() {
		return ""
	}
	return a.saver.Path()
}

// RecordDropped is the tool's [store.Deleter]. The tool deletes no data, so it lists it in a file for whoever does.
func (a *App) RecordDropped(_ context.Context, of store.Name, refs []ledgerinfo.Ref) error {
	if a.isDryRun() {
		return errDryRun
	}
	path := backup.JournalPath(a.saver.Options.Path)
	if err := backup.AppendToJournal(path, of, refs); err != nil {
		return err
	}
	a.journalNoted.Do(func() { a.Out.Notef("appending the data to delete to %s", path) })
	return nil
}
