package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/store"
)

// estimated are the forms that --estimate tries.
var estimated = []struct {
	name string
	opts codec.Options
}{
	{"none", codec.Options{}},
	{"lz4", codec.Options{Compression: codec.LZ4}},
	{"zlib", codec.Options{Compression: codec.Zlib}},
	{"zstd", codec.Options{Compression: codec.Zstd}},
	{"snappy", codec.Options{Compression: codec.Snappy}},
	{"native", codec.Options{Format: codec.Native, Compression: codec.Zstd}},
}

type scanCmd struct {
	*cli.App
	output   cli.OutputFlag
	form     stored.FormFlags
	estimate bool
	top      uint
}

func newScan(a *cli.App) *cobra.Command {
	c := &scanCmd{App: a}
	cmd := a.Command("scan [PREFIX]", c.run, &cobra.Command{
		Short: "List the sizes, savings and problems of every record",
		Long: `List the records under PREFIX, largest first, with totals by namespace, and hold them against
BookKeeper's metadata wherever there is some. Each finding says what users see, and how to repair it.

It exits with 1 for a problem: a finding that loses messages or stops clients, a record that cannot
be decoded, or one above 80% of --max-request-size. On Pulsar's store that limit defaults to 10MiB.

` + cli.PrefixHelp,
		Example: `  ledgermeta scan --top 20
  ledgermeta scan acme/eu --estimate
  ledgermeta scan --max-request-size 10MiB -o json`,
	})
	c.output.Register(cmd)
	c.form.Register(cmd, stored.FormHelp{Threshold: stored.NewHelp.Threshold + "; for --estimate"})
	cmd.Flags().BoolVar(&c.estimate, "estimate", false, "add the size under each compression, and in the native format")
	cmd.Flags().UintVar(&c.top, "top", 0, "list only the `N` largest records; totals and problems still cover all")
	return cmd
}

func (c *scanCmd) run(ctx context.Context, args []string) error {
	s, err := c.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	result := scanResult{limit: c.RequestLimit(), estimate: c.estimate, top: c.top, bookKeeperLedgers: -1}
	result.forPulsar = c.MustSuitPulsar()
	work := func(prefix string) iter.Seq2[store.Scanned, error] {
		return s.Scan(ctx, prefix, store.ScanOptions{Estimate: c.codecs()})
	}
	err = cli.RunOnPrefix(c.App, "scanning", args, work, result.add)
	if err != nil && len(result.reports) == 0 {
		return err
	}
	slices.SortStableFunc(result.reports, func(a, b *store.Scanned) int { return cmp.Compare(b.NodeSize, a.NodeSize) })

	summary := result.summarize(err == nil)
	if c.output == cli.AsJSON {
		err = errors.Join(err, result.writeJSON(c.Out, summary))
	} else {
		result.writeTables(c.Out, summary)
	}
	if summary.Problems > 0 {
		err = errors.Join(err, fmt.Errorf("found %s", view.Plural(summary.Problems, "problem")))
	}
	return err
}

func (c *scanCmd) codecs() (codecs []*codec.Codec) {
	if !c.estimate {
		return nil
	}
	for _, form := range estimated {
		form.opts.Threshold = codec.Default().Options().Threshold
		codecs = append(codecs, c.form.Override(form.opts))
	}
	return codecs
}
