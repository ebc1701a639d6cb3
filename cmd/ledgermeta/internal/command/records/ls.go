package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/store"
)

type lsCmd struct {
	*cli.App
	output  cli.OutputFlag
	cursors bool
	backlog bool
}

func newLs(a *cli.App) *cobra.Command {
	c := &lsCmd{App: a}
	cmd := a.Command("ls [PREFIX]", c.run, &cobra.Command{
		Short: "List ledger lists, or the cursors of one",
		Long: `List the names of ledger lists, one a line. With --cursors, list the subscriptions of
one NAME. --backlog adds each one's position and backlog, and sums up a partitioned or
scalable topic.

` + cli.PrefixHelp,
		Example: `  ledgermeta ls acme/eu
  ledgermeta ls acme/eu/orders --cursors
  ledgermeta ls acme/eu/orders --backlog -o json`,
	})
	c.output.Register(cmd)
	cmd.Flags().BoolVar(&c.cursors, "cursors", false, "take the argument as a NAME, and list its subscriptions")
	cmd.Flags().BoolVar(&c.backlog, "backlog", false, "as --cursors, with each subscription's backlog")
	return cmd
}

func (c *lsCmd) run(ctx context.Context, args []string) error {
	switch {
	case c.backlog && len(args) == 0:
		return cli.Usagef("--backlog needs the NAME of a topic")
	case c.backlog:
		return c.listBacklogs(ctx, args[0])
	case c.cursors && len(args) == 0:
		return cli.Usagef("--cursors needs the NAME of a ledger list")
	case c.cursors:
		return c.listCursors(ctx, args[0])
	}
	return cli.ListNames(ctx, c.App, c.output, (*store.Store).Ledgers, args)
}

func (c *lsCmd) listCursors(ctx context.Context, text string) error {
	name, err := cli.TopicName(text)
	if err != nil {
		return err
	}
	s, err := c.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	names, err := s.CursorsOf(ctx, name)
	if err != nil {
		return err
	}
	return c.Out.PrintLines(c.output, cli.Subscriptions(names))
}

// listBacklogs prints every subscription's backlog, and then fails if a record could not be read.
func (c *lsCmd) listBacklogs(ctx context.Context, text string) error {
	text, scalable := cutScalable(text)
	name, err := cli.TopicName(text)
	if err != nil {
		return err
	}
	s, err := c.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	if !scalable {
		var part view.Part
		part, err = readPart(ctx, c.App, s, name, anySubscription)
		if err == nil {
			return c.printBacklogs(part.Backlogs)
		}
		if !lacksList(ctx, s, name, err) {
			return err
		}
	}
	topic, err := findParts(ctx, c.App, s, name, scalable, err)
	if err != nil {
		return err
	}
	if err := topic.read(ctx, c.App, s, anySubscription); err != nil {
		return err
	}
	return errors.Join(c.printBacklogs(topic.Backlogs()), topic.damage())
}

func (c *lsCmd) printBacklogs(backlogs []view.Backlog) error {
	if err := c.Out.Print(c.output, backlogs, func() { view.BacklogTable(c.Out, backlogs) }); err != nil {
		return err
	}
	for _, b := range backlogs {
		if b.Error != "" {
			return fmt.Errorf("not every backlog is known: %s", b.Error)
		}
	}
	return nil
}
