package records

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/input"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/codec"
)

const cursorInputHelp = "the record is a cursor, not a ledger list"

type decodeCmd struct {
	*cli.App
	show   showFlags
	cursor bool
}

func newDecode(a *cli.App) *cobra.Command {
	c := &decodeCmd{App: a}
	cmd := a.Command("decode [FILE]", c.run, &cobra.Command{
		Short: "Show a record from a file, with no store",
		Long: "Show a ledger list or a cursor, with no store. It also shows the JSON of\n" +
			"`pulsar-admin topics info-internal`, which is lossy.\n\n" + inputHelp,
		Example: `  ledgermeta decode orders.bin
  echo CgIIBQ== | ledgermeta decode -o json
  ledgermeta decode --cursor billing.hex`,
	})
	c.show.register(cmd)
	cmd.Flags().BoolVar(&c.cursor, "cursor", false, cursorInputHelp)
	return cmd
}

func (c *decodeCmd) run(_ context.Context, args []string) error {
	if c.cursor {
		return decode(c, cursors, cli.OptionalArg(args, 0))
	}
	return decode(c, ledgerLists, cli.OptionalArg(args, 0))
}

func decode[T stored.Value](c *decodeCmd, k kind[T], path string) error {
	in, err := stored.ReadInput(c.App, path, k.parse)
	var glimpse input.Glimpse[T]
	if errors.As(err, &glimpse) && c.show.output != cli.AsProto { // lossy input must not become bytes to store
		c.Out.Warnf("info-internal JSON is lossy: it leaves out fields that the record holds, " +
			"such as where a ledger is offloaded to; do not store what is shown here")
		return k.show(c.App, c.show, view.Storage{Input: "info-internal JSON (lossy)", Lossy: true}, glimpse.Value)
	}
	if err != nil {
		return err
	}
	h, err := codec.Inspect(in.Record)
	if err != nil {
		return err
	}
	storage := view.Storage{Input: string(in.Form), Header: h, NodeSize: len(in.Record)}
	return k.show(c.App, c.show, storage, in.Value)
}

type encodeCmd struct {
	*cli.App
	form   stored.FormFlags
	cursor bool
}

func newEncode(a *cli.App) *cobra.Command {
	c := &encodeCmd{App: a}
	cmd := a.Command("encode [FILE]", c.run, &cobra.Command{
		Short: "Write a record's stored bytes to standard output",
		Long:  "Write the bytes of a ledger list or a cursor to standard output, with no store.\n\n" + inputHelp,
		Example: `  ledgermeta encode orders.json > orders.bin
  ledgermeta encode orders.bin --compression lz4 --threshold 0 | base64`,
	})
	c.form.Register(cmd, stored.NewHelp)
	cmd.Flags().BoolVar(&c.cursor, "cursor", false, cursorInputHelp)
	return cmd
}

func (c *encodeCmd) run(_ context.Context, args []string) error {
	if c.cursor {
		return encode(c, cursors, cli.OptionalArg(args, 0))
	}
	return encode(c, ledgerLists, cli.OptionalArg(args, 0))
}

func encode[T stored.Value](c *encodeCmd, k kind[T], path string) error {
	in, err := stored.ReadInput(c.App, path, k.parse)
	if err != nil {
		return err
	}
	record, _, err := k.EncodeReplacement(c.App, codec.Header{}, in.Value, c.form.ForNew())
	if err != nil {
		return err
	}
	return c.Out.WriteBinary(record)
}
