package records

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/format/pbtext"
	"github.com/ledgermeta/ledgermeta/store"
)

type watchCmd struct {
	*cli.App
	output cli.OutputFlag
	cursor cursorFlag
}

// watchEvent is a line of -o json, without the member "record", which is printed separately.
type watchEvent struct {
	Time    time.Time     `json:"time"`
	Name    store.Name    `json:"name"`
	Exists  bool          `json:"exists"`
	Version store.Version `json:"version,omitzero"`
	Error   string        `json:"error,omitempty"`
}

func newWatch(a *cli.App) *cobra.Command {
	c := &watchCmd{App: a}
	cmd := a.Command("watch NAME", c.run, &cobra.Command{
		Short: "Print each new state of a ledger list or cursor",
		Long: `Print the state of a ledger list or a cursor, and then each new one, until interrupted.
States that follow each other quickly may be skipped, but never the last.
A line on standard error says when ZooKeeper has stopped answering, and when it is back.

It needs ZooKeeper, since nobody can write to a file while it is being read.`,
		Example: `  ledgermeta --store zk://localhost:2181 watch acme/eu/orders
  ledgermeta --store zk://localhost:2181 watch acme/eu/orders --cursor billing -o json`,
	})
	c.output.Register(cmd, cli.AsText)
	c.cursor.register(cmd)
	return cmd
}

func (c *watchCmd) run(ctx context.Context, args []string) error {
	name, err := c.cursor.record(args[0])
	if err != nil {
		return err
	}
	addr, err := c.Address()
	if err != nil {
		return err
	}
	if !addr.IsZooKeeper() {
		return cli.Usagef("watch needs ZooKeeper: one process at a time holds a file, so nothing could change in %s",
			addr)
	}
	s, err := c.OpenAt(ctx, addr, connect.Read)
	if err != nil {
		return err
	}
	name = resolveCursor(ctx, s, name)

	ctx, stop := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { c.reportOutages(ctx, name) })
	defer reporter.Wait()
	defer stop()
	if cli.IsCursor(name) {
		return watch(ctx, c, s, cursors, name)
	}
	return watch(ctx, c, s, ledgerLists, name)
}

const (
	probeInterval = time.Second
	probeTimeout  = 3 * time.Second // far more than the backend needs to replace a session
)

// reportOutages writes one line when ZooKeeper stops answering and one when it answers again, until ctx ends.
//
// It sends requests, because the state of the connection would mislead. A frozen server keeps its
// connections open, and a routine renewal closes one while requests merely wait for the next.
func (c *watchCmd) reportOutages(ctx context.Context, name store.Name) {
	lost := false
	lastAnswer := time.Now()
	for {
		select {
		case <-time.After(probeInterval):
		case <-ctx.Done():
			return
		}
		answered := c.probe(ctx, name)
		switch {
		case ctx.Err() != nil:
			return
		case !answered && !lost:
			c.Out.Notef("warning: lost ZooKeeper, which last answered at %s; no change is shown until it is back",
				view.Time(lastAnswer))
		case answered && lost:
			c.Out.Notef("note: ZooKeeper is back at %s", view.Time(time.Now()))
		}
		lost = !answered
		if answered {
			lastAnswer = time.Now()
		}
	}
}

// probe reports whether ZooKeeper answers a request in time. "Not found" is an answer too.
func (c *watchCmd) probe(ctx context.Context, name store.Name) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := c.Driver.Stat(ctx, name.Path())
	return !errors.Is(err, store.ErrUnavailable)
}

func watch[T stored.Value](ctx context.Context, c *watchCmd, s *store.Store, k kind[T], name store.Name) error {
	for state, err := range k.Table(s).Watch(ctx, name) {
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // an interrupt is how a watch is meant to end
		case err != nil && !state.Exists:
			return err
		}
		event := watchEvent{
			Time:    time.Now().UTC(),
			Name:    name,
			Exists:  state.Exists,
			Version: state.Version,
			Error:   cli.OneLine(err),
		}
		if err := errors.Join(printEvent(c, k, event, state.Value), c.Out.Flush()); err != nil {
			return err
		}
	}
	return nil
}

func printEvent[T stored.Value](c *watchCmd, k kind[T], e watchEvent, v T) error {
	readable := e.Exists && e.Error == ""
	if c.output == cli.AsJSON {
		if !readable {
			return view.JSONLine(c.Out, e)
		}
		record, err := k.printable(c.App, v, pbtext.OneLineJSON)
		if err != nil {
			e.Error = cli.OneLine(err)
			return view.JSONLine(c.Out, e)
		}
		return view.JSONLineWith(c.Out, e, "record", record.Print)
	}

	line := view.Time(e.Time) + "  does not exist"
	if e.Exists {
		line = view.Time(e.Time) + "  " + e.Version.String() + "  " + cmp.Or(e.Error, k.brief(v))
	}
	if c.output == cli.AsTable {
		c.Out.Linef("%s", line)
		return nil
	}
	c.Out.Linef("# %s", line)
	if !readable {
		return nil
	}
	record, err := k.printable(c.App, v, pbtext.Text)
	if err != nil {
		c.Out.Linef("# %s", cli.OneLine(err)) // the next state may be printable again
		return nil
	}
	return record.Print(c.Out)
}
