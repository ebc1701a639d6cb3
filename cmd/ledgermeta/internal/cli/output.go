package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// output is -o.
type output string

const (
	asTable = "table"
	asJSON  = "json"
	asText  = "text"
	asProto = "proto"
	asRaw   = "raw"
)

// register offers table and json, and any further forms.
func (o *output) register(cmd *cobra.Command, further ...string) {
	forms := append([]string{asTable, asJSON}, further...)
	*o = asTable
	choices := strings.Join(forms, ", ")
	cmd.Flags().FuncP("output", "o", "print as `FORM`: "+choices+" (default table)", func(text string) error {
		*o = output(strings.ToLower(text))
		if !slices.Contains(forms, string(*o)) {
			return fmt.Errorf("use one of %s", choices)
		}
		return nil
	})
	completeWith(cmd, "output", forms...)
}

// print writes a command's result as JSON, or has table write it for people.
func (a *app) print(o output, result any, table func()) error {
	if o == asJSON {
		return view.JSON(a.out, result)
	}
	table()
	return nil
}

func (a *app) linef(format string, args ...any) { view.Linef(a.out, format, args...) }

// writeBinary spares a terminal the control characters in a record.
func (a *app) writeBinary(data []byte) error {
	if a.out.IsTerminal() {
		return usagef("the output is binary: redirect it to a file, or pipe it to base64")
	}
	_, err := a.out.Write(data)
	return err
}

// formJSON is a record's form in a report.
type formJSON struct {
	Format      codec.Format      `json:"format"`
	Compression codec.Compression `json:"compression"`
	Packed      bool              `json:"packed,omitempty"`
}

func formOf(h codec.Header) *formJSON {
	return &formJSON{h.Format, h.Compression, h.Body == codec.PackedCursor}
}

// ledgerJSON is a ledger in a report, with what it takes to find its data.
type ledgerJSON struct {
	ID        int64                 `json:"ledgerId"`
	Entries   optional.Value[int64] `json:"entries,omitzero"`
	Size      optional.Value[int64] `json:"size,omitzero"`
	Timestamp optional.Value[int64] `json:"timestamp,omitzero"`
	Offload   *offloadJSON          `json:"offload,omitempty"`
}

type offloadJSON struct {
	UUID              string `json:"uuid,omitempty"`
	Complete          bool   `json:"complete"`
	BookKeeperDeleted bool   `json:"bookkeeperDeleted"`
	driverJSON

	Segments        []segmentJSON `json:"segments,omitempty"`
	SegmentsOmitted bool          `json:"segmentsOmitted,omitempty"`
}

// segmentJSON is an object of a streaming offload.
type segmentJSON struct {
	UUID     string `json:"uuid,omitempty"`
	Complete bool   `json:"complete"`
	driverJSON
}

func ledgersJSON(ledgers []ledgerinfo.Ledger) []ledgerJSON {
	rows := make([]ledgerJSON, len(ledgers))
	var drivers reportedDrivers
	room := maxReportSegments
	for i, l := range ledgers {
		rows[i] = ledgerJSON{ID: l.ID, Entries: l.Entries, Size: l.Size, Timestamp: l.Timestamp}
		if o, ok := l.Offload.Get(); ok {
			rows[i].Offload = &offloadJSON{
				UUID:              view.UUID(o),
				Complete:          o.Complete.Or(false),
				BookKeeperDeleted: o.BookKeeperDeleted.Or(false),
				driverJSON:        drivers.add(o.Driver.Or(ledgerinfo.Driver{})),
			}
			if n := o.SegmentCount(); n > room {
				rows[i].Offload.SegmentsOmitted = true
			} else {
				room -= n
				rows[i].Offload.Segments = segmentsJSON(o, &drivers)
			}
		}
	}
	return rows
}

func segmentsJSON(o ledgerinfo.Offload, drivers *reportedDrivers) (rows []segmentJSON) {
	for _, s := range o.Segments() {
		rows = append(rows, segmentJSON{
			UUID:       view.UUID(ledgerinfo.Offload{UIDMsb: s.UIDMsb, UIDLsb: s.UIDLsb}),
			Complete:   s.Complete.Or(false),
			driverJSON: drivers.add(s.Driver.Or(ledgerinfo.Driver{})),
		})
	}
	return rows
}
