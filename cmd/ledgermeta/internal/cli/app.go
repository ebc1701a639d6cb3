// Package cli holds what every command shares: the open store, the common flags, the console,
// signals and exit codes. The commands themselves are in package command.
package cli

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// Env is the process as a command sees it.
type Env struct {
	Version        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// App is one run of the program. Each command embeds it.
type App struct {
	Env        Env
	Out        *Console
	interrupts *interrupts
	flags      globalFlags

	StreamDefaults stream.Config // a command sets these before it opens a store

	backupFlag optional.Value[string]
	saver      *backup.Saver // nil unless a store is open for writing

	journalNoted sync.Once

	command string // as in "stream rm"; empty until cobra has accepted the command line
	opened  []io.Closer
	store   *store.Store // the store that --store names, once it is open

	// These three belong to the store that was opened last.
	Driver         backend.Driver
	Cluster        *cluster.Cluster
	OnPulsarsStore bool
}

// NewApp returns an App that has opened nothing yet.
func NewApp(env Env) *App {
	out := newConsole(env.Stdout, env.Stderr)
	ctx, cancel := context.WithCancelCause(context.Background())
	return &App{Env: env, Out: out, interrupts: &interrupts{ctx: ctx, cancel: cancel, out: out}}
}

// Attach gives a finished tree of commands the console, the global flags and shell completion.
func (a *App) Attach(root *cobra.Command) {
	root.SetOut(a.Out)
	root.SetErr(a.Out.Messages())
	a.flags.register(root)
	a.addCompletion(root)
}

// Run runs a command line, without the program's name, and returns the exit code.
// The root must have been given to [App.Attach].
func (a *App) Run(root *cobra.Command, args []string) int {
	ctx := a.interrupts.ctx
	defer a.interrupts.cancel(nil)
	root.SetArgs(append([]string{}, args...)) // never nil, which makes cobra read os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && a.command == "" {
		err = usageError{err} // cobra refused the command line
	}
	code := a.exit(ctx, cmd, cmp.Or(err, a.Out.Flush()))
	for _, s := range a.opened {
		_ = s.Close() // every write that was acknowledged is already durable
	}
	return code
}
