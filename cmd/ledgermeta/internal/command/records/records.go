// Package records has the commands for one ledger list or cursor: decode, encode, get, put, ls, rm and watch.
package records

import (
	"context"
	"io"
	"path"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/input"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/pb"
	"github.com/ledgermeta/ledgermeta/internal/format/pbtext"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// Commands returns the commands in the order in which help lists them.
func Commands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{newDecode(a), newEncode(a), newGet(a), newPut(a), newLs(a), newRm(a), newWatch(a)}
}

// A kind adds to [stored.Kind] how its records are parsed and printed.
type kind[T stored.Value] struct {
	stored.Kind[T]
	parse   func([]byte) (input.Parsed[T], error)
	payload func(T) ([]byte, error) // canonical protobuf, never in an envelope
	schema  *pbtext.Schema
	message protoreflect.MessageType
	view    func(io.Writer, view.Storage, T, bool)
	brief   func(T) string
}

var ledgerLists = kind[ledgerinfo.Info]{
	Kind:    stored.Lists,
	parse:   input.Ledgers,
	payload: func(info ledgerinfo.Info) ([]byte, error) { return list.List(info).Proto(), nil },
	schema:  pbtext.List,
	message: new(pb.ManagedLedgerInfo).ProtoReflect().Type(),
	view:    view.Ledgers,
	brief:   view.LedgersBrief,
}

var cursors = kind[ledgerinfo.Cursor]{
	Kind:    stored.Cursors,
	parse:   input.Cursor,
	payload: func(c ledgerinfo.Cursor) ([]byte, error) { return ledgerinfo.EncodeCursor(nil, c, stored.Plain) },
	schema:  pbtext.Cursor,
	message: new(pb.ManagedCursorInfo).ProtoReflect().Type(),
	view:    view.Cursor,
	brief:   view.CursorBrief,
}

// cursorFlag is --cursor SUB.
// An empty SUB, as an unset shell variable gives, is an error and does not select the ledger list.
type cursorFlag struct{ sub optional.Value[string] }

func (f *cursorFlag) register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "cursor", "the cursor of subscription `SUB`, in place of the ledger list")
}

func (f *cursorFlag) Set(text string) error { return cli.SetOptional(&f.sub, cli.NonEmpty)(text) }
func (f *cursorFlag) String() string        { return f.sub.Or("") }
func (f *cursorFlag) Type() string          { return "SUB" }

// record returns the ledger list or cursor that NAME and the flag select.
func (f *cursorFlag) record(text string) (store.Name, error) {
	if sub, ok := f.sub.Get(); ok {
		return cli.CursorName(text, sub)
	}
	return store.ParseName(text)
}

// resolveCursor returns the cursor that is stored at name's path, or name if there is none.
// Outside a topic's folder, a path alone does not tell a cursor from a ledger list.
func resolveCursor(ctx context.Context, s *store.Store, name store.Name) store.Name {
	parent, err := store.ParseName(path.Dir(name.Path()))
	if err != nil || cli.IsCursor(name) {
		return name
	}
	cursors, _ := s.CursorsOf(ctx, parent) // the command's own read reports any error that matters
	for _, cursor := range cursors {
		if cursor.Path() == name.Path() {
			return cursor
		}
	}
	return name
}

const inputHelp = `FILE holds the record as raw bytes, hex, base64, protobuf text or this tool's JSON, or as
xxd, hexdump, Python, Java or ZooKeeper's snapshot tool print it. It defaults to standard input.`
