package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/input"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

const inputHelp = `FILE holds the record as raw bytes, hex, base64, protobuf text or this tool's JSON, or as
xxd, hexdump, Python, Java or ZooKeeper's snapshot tool print it. It defaults to standard input.`

func registerCursorInput(cmd *cobra.Command, cursor *bool) {
	cmd.Flags().BoolVar(cursor, "cursor", false, "the record is a cursor, not a ledger list")
}

// readInput reads a record from a file, or from standard input for "" and "-".
func (k kind[T]) readInput(a *app, path string) (p input.Parsed[T], err error) {
	var data []byte
	if path == "" || path == "-" {
		path = "standard input"
		data, err = input.Read(a.env.Stdin)
	} else {
		data, err = readFile(path, input.Read)
	}
	if err != nil {
		return p, err
	}
	p, err = k.parse(data)
	switch {
	case errors.Is(err, ledgerinfo.ErrWrongKind):
		return p, fmt.Errorf("%s: %w; give --cursor for a cursor, and only then", path, err)
	case errors.Is(err, ledgerinfo.ErrSegmented):
		return p, fmt.Errorf("%s: %w, with `get NAME -o proto`", path, err)
	case err != nil:
		return p, fmt.Errorf("%s: %w", path, err)
	case p.Form == input.Empty:
		a.out.Notef("note: %s is empty, which is read as an empty ledger list", path)
	}
	return p, nil
}

// readFile is [os.ReadFile] with the limit that read sets.
func readFile(path string, read func(io.Reader) ([]byte, error)) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(f)
}
