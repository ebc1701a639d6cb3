package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

type getCmd struct {
	*cli.App
	show    showFlags
	cursor  cursorFlag
	salvage bool
}

func newGet(a *cli.App) *cobra.Command {
	c := &getCmd{App: a}
	cmd := a.Command("get NAME", c.run, &cobra.Command{
		Short: "Show a stored ledger list or cursor",
		Long: `Show a stored ledger list or cursor, and the version that put --if-version takes.

The table has each subscription's backlog, and says what holds the oldest ledger. Given a
partitioned topic, or a scalable one as topic://TENANT/NAMESPACE/TOPIC, it sums up the parts.

Except in the table, standard output is the record alone and the version goes to
standard error. -o raw gives the node's bytes, even if they are damaged.`,
		Example: `  ledgermeta get acme/eu/orders
  ledgermeta get acme/eu/orders --cursor billing -o json
  ledgermeta get acme/eu/orders -o raw > orders.bin`,
	})
	c.show.register(cmd, cli.AsRaw)
	c.cursor.register(cmd)
	cmd.Flags().BoolVar(&c.salvage, "salvage", false, "of a damaged segmented list or cursor, show what is sound")
	return cmd
}

func (c *getCmd) run(ctx context.Context, args []string) error {
	text, scalable := cutScalable(args[0])
	name, err := c.cursor.record(text)
	if err != nil {
		return err
	}
	s, err := c.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	if !scalable {
		err = c.getRecord(ctx, s, resolveCursor(ctx, s, name))
		if !lacksList(ctx, s, name.Ledgers(), err) {
			return err
		}
	}
	topic, err := findParts(ctx, c.App, s, name.Ledgers(), scalable, err)
	if err != nil {
		return err
	}
	return c.getParts(ctx, s, topic, name)
}

func (c *getCmd) getRecord(ctx context.Context, s *store.Store, name store.Name) error {
	salvages := c.salvage && c.show.output != cli.AsRaw
	switch {
	case cli.IsCursor(name) && salvages:
		return c.getSalvagedCursor(ctx, s, name)
	case cli.IsCursor(name):
		return get(ctx, c, s, cursors, name, c.cursorTable)
	case salvages:
		return c.getSalvaged(ctx, s, name)
	}
	return get(ctx, c, s, ledgerLists, name, c.listTable)
}

// listTable writes a ledger list, and then its subscriptions.
func (c *getCmd) listTable(ctx context.Context, s *store.Store, list stored.Record[ledgerinfo.Info]) error {
	view.Ledgers(c.Out, list.Storage, list.Value, c.show.all) // first, so that no later failure hides it
	topic, err := stored.TopicOf(ctx, c.App, list)
	if err != nil {
		return err
	}
	backlogs, err := readBacklogs(ctx, s, topic, anySubscription)
	if err != nil {
		return err
	}
	source, err := c.Cluster.ShadowSource(ctx, list.Name, list.Value)
	if err != nil && !errors.Is(err, cluster.ErrUnreadable) {
		return err
	}
	view.Subscriptions(c.Out, topic.Value, source, backlogs, c.show.all)
	return nil
}

// cursorTable writes a cursor with its backlog. A damaged ledger list does not keep the cursor from being shown.
func (c *getCmd) cursorTable(ctx context.Context, s *store.Store, cursor stored.Record[ledgerinfo.Cursor]) error {
	topic, err := stored.LoadTopic(ctx, c.App, s, cursor.Name.Ledgers())
	var backlog string
	switch {
	case err == nil:
		backlog = backlogOf(topic, cursor.Name, cursor.Value).String()
	case cannotRead(err):
		backlog = "unknown: " + cli.OneLine(err)
	default:
		return err
	}
	view.CursorWithBacklog(c.Out, cursor.Storage, cursor.Value, backlog, c.show.all)
	return nil
}

// getParts shows a topic that has several ledger lists or, if name is a cursor's, one subscription in each.
func (c *getCmd) getParts(ctx context.Context, s *store.Store, topic partedTopic, name store.Name) error {
	if c.show.output != cli.AsTable {
		return fmt.Errorf("-o %s prints one record, but %s", c.show.output, topic.describeLists())
	}
	subscription, isCursor := name.Subscription()
	if err := topic.read(ctx, c.App, s, subscription); err != nil {
		return err
	}
	switch {
	case !isCursor:
		view.Parts(c.Out, topic.PartedTopic, c.show.all)
	case len(topic.Backlogs()) > 0:
		view.SubscriptionInParts(c.Out, topic.PartedTopic, c.show.all)
	default:
		return errors.Join(fmt.Errorf("subscription %q of %s %w", subscription, topic.Name, store.ErrNotFound),
			topic.damage())
	}
	return topic.damage()
}

// getSalvaged shows the sound ledgers of a damaged list, and then fails, since the list is incomplete.
func (c *getCmd) getSalvaged(ctx context.Context, s *store.Store, name store.Name) error {
	rec, damage := ledgerLists.Load(ctx, s, name)
	if !errors.Is(damage, store.ErrCorrupt) {
		return get(ctx, c, s, ledgerLists, name, c.listTable)
	}
	rescued, err := segment.Store{Driver: c.Driver}.Rescue(ctx, name.Path(), rec.Node)
	if err != nil {
		return err
	}
	if rescued.Info.Len() == 0 {
		return fmt.Errorf("%w; it has no segment that is sound", damage)
	}
	if err := ledgerLists.show(c.App, c.show, rec.Storage, rescued.Info); err != nil {
		return err
	}
	lost := view.Plural(rescued.Lost, "segment")
	if rescued.HeadLost {
		lost += ", and the head with the newest ledgers and the properties; ledgers that were trimmed may be back"
	}
	return fmt.Errorf("%w; only its %s are shown, having lost %s",
		damage, view.Plural(rescued.Info.Len(), "sound ledger"), lost)
}

// getSalvagedCursor is getSalvaged for a cursor.
func (c *getCmd) getSalvagedCursor(ctx context.Context, s *store.Store, name store.Name) error {
	rec, damage := cursors.Load(ctx, s, name)
	if !errors.Is(damage, store.ErrCorrupt) || !rec.Header.Body.IsManifest() {
		return get(ctx, c, s, cursors, name, c.cursorTable)
	}
	rescued, lost, err := segment.Store{Driver: c.Driver}.RescueCursor(ctx, rec.Node)
	if err != nil {
		return err
	}
	if err := cursors.show(c.App, c.show, rec.Storage, rescued); err != nil {
		return err
	}
	return fmt.Errorf("%w; it is shown without the acknowledgements of %s", damage, view.Plural(lost, "segment"))
}

// get reads a record and prints it. For -o table it calls table, which may read other records too.
func get[T stored.Value](
	ctx context.Context, c *getCmd, s *store.Store, k kind[T], name store.Name,
	table func(context.Context, *store.Store, stored.Record[T]) error,
) error {
	load := k.Load
	if c.show.output == cli.AsRaw {
		load = k.LoadNode
	}
	rec, err := load(ctx, s, name)
	switch {
	case errors.Is(err, store.ErrCorrupt) && rec.Header.Body.IsManifest():
		return fmt.Errorf("%w; --salvage gives what is sound, and its version is %v", err, rec.Version)
	case stored.IsUnreadable(err) && rec.Node != nil:
		return fmt.Errorf("%w; -o raw gives its bytes, and its version is %v", err, rec.Version)
	case err != nil:
		return err
	case c.show.output == cli.AsTable:
		return table(ctx, s, rec)
	}
	c.Out.Notef("version: %v", rec.Version)
	if c.show.output != cli.AsRaw {
		return k.show(c.App, c.show, rec.Storage, rec.Value)
	}
	if rec.Header.Body.IsManifest() {
		c.Out.Warnf("this is only the manifest of a segmented record, and cannot be restored; " +
			"-o proto gives all of it")
	}
	return c.Out.WriteBinary(rec.Node)
}
