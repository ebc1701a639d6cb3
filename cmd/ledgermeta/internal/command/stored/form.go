package stored

import (
	"encoding"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// FormFlags are --format, --compression and --threshold, which together are the form that a record is written in.
// Each flag overrides one part of the form that the record would otherwise get.
type FormFlags struct {
	Format      optional.Value[codec.Format]
	Compression optional.Value[codec.Compression]
	threshold   optional.Value[int]
}

// FormHelp says, for a command's help, what holds when each of the [FormFlags] is not given.
type FormHelp struct{ Format, Compression, Threshold string }

// The help for a command that creates records, and for one that changes them.
var (
	NewHelp      = FormHelp{"pulsar", "zstd", "16384"}
	ExistingHelp = FormHelp{"as it is", "as it is", "0 if it is compressed, else 16384"}
)

// Register adds the flags to cmd. It leaves out --format or --compression if the help for that flag is empty.
func (f *FormFlags) Register(cmd *cobra.Command, d FormHelp) {
	flags := cmd.Flags()
	if d.Format != "" {
		flags.Func("format", "write in `FORMAT` pulsar or native (default: "+d.Format+")",
			cli.SetOptional(&f.Format, parseText[codec.Format]))
		cli.CompleteWith(cmd, "format", "pulsar", "native")
	}
	if d.Compression != "" {
		flags.Func("compression", "compress with `NAME`: none, lz4, zlib, zstd or snappy (default: "+d.Compression+")",
			cli.SetOptional(&f.Compression, parseText[codec.Compression]))
		cli.CompleteWith(cmd, "compression", "none", "lz4", "zlib", "zstd", "snappy")
	}
	flags.Func("threshold", "compress only records above `BYTES` (default: "+d.Threshold+")",
		cli.SetOptional(&f.threshold, cli.RecordSize(0)))
}

// Override returns the codec for base, with each flag that was given in place of base's option.
func (f FormFlags) Override(base codec.Options) *codec.Codec {
	base.Format = f.Format.Or(base.Format)
	base.Compression = f.Compression.Or(base.Compression)
	base.Threshold = f.threshold.Or(base.Threshold)
	return mustCodec(base)
}

// ForNew returns the codec for a new record.
func (f FormFlags) ForNew() *codec.Codec { return f.Override(codec.Default().Options()) }

// ForExisting returns the codec that keeps a stored record in its present form, but for the flags that were given.
// A record whose header cannot be read is written as a new record is.
func (f FormFlags) ForExisting(record []byte) *codec.Codec {
	h, err := codec.Inspect(record)
	if err != nil {
		return f.ForNew()
	}
	base := codec.Options{Format: h.Format, Compression: h.Compression, Level: h.Level}
	if h.Compression == codec.None {
		base.Threshold = codec.Default().Options().Threshold
		if h.Format == codec.Pulsar && f.Format.Or(h.Format) == codec.Native {
			base.Compression = codec.Zstd
		}
	}
	return f.Override(base)
}

// Plain writes bare protobuf, with no compression.
var Plain = mustCodec(codec.Options{})

// mustCodec takes options that came from parsed flags and headers, and so are valid.
func mustCodec(opts codec.Options) *codec.Codec {
	c, err := codec.New(opts)
	if err != nil {
		panic(err)
	}
	return c
}

// WarnOfForm warns if Pulsar could read a record before a change of header, and may not after.
// For a new record, from is the zero Header.
func WarnOfForm(a *cli.App, kind store.Kind, from, to codec.Header) {
	switch {
	case to.Format == codec.Native && from.Format != codec.Native:
		a.Out.Warnf("Pulsar cannot read records in the native format")
	case kind == store.KindCursor && isCompressedForPulsar(to) && !isCompressedForPulsar(from):
		a.Out.Warnf("Pulsar before 2.11 cannot read compressed cursors")
	}
}

func isCompressedForPulsar(h codec.Header) bool {
	return h.Format == codec.Pulsar && h.Compression != codec.None
}

// FormJSON is a record's form in a report.
type FormJSON struct {
	Format      codec.Format      `json:"format"`
	Compression codec.Compression `json:"compression"`
	Packed      bool              `json:"packed,omitempty"`
}

// FormOf returns the form of a record that has the header h.
func FormOf(h codec.Header) *FormJSON {
	return &FormJSON{h.Format, h.Compression, h.Body.IsPacked()}
}

func parseText[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (value T, err error) {
	err = P(&value).UnmarshalText([]byte(text))
	return value, err
}
