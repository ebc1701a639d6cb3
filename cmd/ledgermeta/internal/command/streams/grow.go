package streams

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

type streamGrowCmd struct {
	describer
	form stored.FormFlags
}

func newStreamGrow(a *cli.App) *cobra.Command {
	c := &streamGrowCmd{describer: describer{App: a}}
	cmd := a.Command("grow NAME PARTITIONS", c.run, &cobra.Command{
		Short: "Add partitions to a stream",
		Long: `Raise a stream's number of partitions to PARTITIONS, and create the new ledger lists, in one
atomic step. Each gets the subscriptions of the first, at their earliest position. Lists that
exist are adopted, and no broker is fenced.
On Pulsar's store, grow the topic with pulsar-admin first.

A stream cannot shrink. Nor can one with a single partition grow, since its ledger list
would have to be renamed from NAME to NAME-partition-0.`,
		Example: `  ledgermeta stream grow orders 8`,
	})
	c.register(cmd)
	a.RegisterBackup(cmd)
	c.form.Register(cmd, stored.ExistingHelp)
	return cmd
}

func (c *streamGrowCmd) run(ctx context.Context, args []string) error {
	partitions, err := strconv.Atoi(args[1])
	// "+2" is refused, because it could mean two more.
	if err != nil || args[1][0] == '+' || partitions < 1 || partitions > stream.MaxPartitions {
		return cli.Usagef("PARTITIONS is the new total, from 1 to %d, and not %q", stream.MaxPartitions, args[1])
	}
	grow := func(s *store.Store, name store.Name) (stream.Stream, store.Version, error) {
		form, err := c.formFor(ctx, s, name)
		if err != nil {
			return stream.Stream{}, store.Version{}, err
		}
		st, version, err := s.WithCodec(form).GrowStream(ctx, name, partitions)
		if err == nil {
			warnOfStrays(ctx, c.App, s, name, partitions)
		}
		return st, version, err
	}
	return c.describeAfter(ctx, args[0], connect.Write, grow)
}

// formFor returns a codec that keeps the stream record's compression, and gives new lists the first list's format.
func (c *streamGrowCmd) formFor(ctx context.Context, s *store.Store, name store.Name) (*codec.Codec, error) {
	st, err := s.Streams().GetStored(ctx, name)
	if err != nil {
		return nil, err
	}
	first, _, err := s.Ledgers().Raw(ctx, name.Partition(0, st.Value.Partitions))
	if err != nil {
		return nil, err
	}
	form := c.form
	form.Format = optional.Of(form.ForExisting(first).Options().Format)
	return form.ForExisting(st.Node), nil
}
