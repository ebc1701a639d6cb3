package view

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/ledgermeta/ledgermeta/internal/format/uuid"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// Ledgers writes a ledger list: a summary, its ledgers and their offload drivers.
// Unless all is set, long tables are shortened.
func Ledgers(w io.Writer, s Storage, info ledgerinfo.Info, all bool) {
	totals := info.Totals()
	f := s.fields("ledger list")
	f.Add("Ledgers", Count(info.Len()))
	if !s.Lossy {
		f.Add("Offloaded", Count(totals.Offloaded))
	}
	f.Add("Entries", Count(totals.Entries))
	f.Add("Data size", Size(totals.Size))
	if position, ok := info.Terminated().Get(); ok {
		f.Add("Terminated at", position.String())
	}
	f.Add("Properties", pairs(info.Properties()))
	if info.HasUnknownFields() {
		f.Add("Unknown fields", unknownFields)
	}
	f.Write(w)

	Section(w, ledgerColumns, shortened(info.All(), info.Len(), all, (&ledgerRows{lossy: s.Lossy}).row))
	driverTable(w, info, all)
}

// LedgersBrief sums up a ledger list in a few words.
func LedgersBrief(info ledgerinfo.Info) string {
	last, ok := info.Last()
	if !ok {
		return "0 ledgers"
	}
	totals := info.Totals()
	return fmt.Sprintf("%s up to ID %d, %s, %s, %s offloaded",
		Plural(info.Len(), "ledger"), last.ID,
		Plural(totals.Entries, "entry"), Size(totals.Size), Count(totals.Offloaded))
}

// LedgerTable writes a table of ledgers that is never shortened, after other output.
func LedgerTable(w io.Writer, ledgers []ledgerinfo.Ledger) {
	Section(w, ledgerColumns, Rows(slices.Values(ledgers), new(ledgerRows).row))
}

var ledgerColumns = []Column{
	Right("LEDGER"), Right("ENTRIES"), Right("SIZE"), Left("CLOSED"),
	Left("OFFLOAD"), Left("UUID"), Right("SEGMENTS"), Left("PROPERTIES"),
}

// ledgerRows makes the rows of one table. It keeps the last cell of properties,
// since many ledgers may share one long text.
type ledgerRows struct {
	properties ledgerinfo.Properties
	cell       string
	lossy      bool // the input does not say whether an offload is complete
}

func (t *ledgerRows) row(l ledgerinfo.Ledger) []string {
	if l.Properties != t.properties {
		t.properties, t.cell = l.Properties, pairs(l.Properties)
	}
	var state, id, segments string
	if o, ok := l.Offload.Get(); ok {
		state = offloadState(o)
		if t.lossy {
			state = "started or complete"
		}
		id = UUID(o)
		if n := o.SegmentCount(); n > 0 {
			segments = Count(n)
		}
	}
	return []string{
		strconv.FormatInt(l.ID, 10), ifSet(l.Entries, Count), ifSet(l.Size, Size), millis(l.Timestamp),
		state, id, segments, t.cell,
	}
}

func offloadState(o ledgerinfo.Offload) string {
	switch {
	case !o.Complete.Or(false):
		return "started"
	case o.BookKeeperDeleted.Or(false):
		return "only copy"
	}
	return "complete"
}

// UUID writes an offload's UUID as it appears in the names of its objects, or
// returns "" if it has none.
func UUID(o ledgerinfo.Offload) string {
	u, ok := o.UUID()
	if !ok {
		return ""
	}
	return string(uuid.Append(nil, u))
}
