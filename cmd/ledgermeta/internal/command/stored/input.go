package stored

import (
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/input"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// ReadInput reads a record from a file, or from standard input for "" and "-".
func ReadInput[T any](
	a *cli.App, path string, parse func([]byte) (input.Parsed[T], error),
) (p input.Parsed[T], err error) {
	var data []byte
	if path == "" || path == "-" {
		path = "standard input"
		data, err = input.Read(a.Env.Stdin)
	} else {
		data, err = cli.ReadFile(path, input.Read)
	}
	if err != nil {
		return p, err
	}
	p, err = parse(data)
	switch {
	case errors.Is(err, ledgerinfo.ErrWrongKind):
		return p, fmt.Errorf("%s: %w; give --cursor for a cursor, and only then", path, err)
	case errors.Is(err, ledgerinfo.ErrSegmented):
		return p, fmt.Errorf("%s: %w, with `get NAME -o proto`", path, err)
	case err != nil:
		return p, fmt.Errorf("%s: %w", path, err)
	case p.Form == input.Empty:
		a.Out.Notef("note: %s is empty, which is read as an empty ledger list", path)
	}
	return p, nil
}
