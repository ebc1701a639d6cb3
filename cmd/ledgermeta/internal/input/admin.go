package input

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// This file reads the JSON of `pulsar-admin topics info-internal`. That JSON is no record,
// since it leaves fields out, but it can be shown as one.

// The limits on info-internal JSON, which is held in memory whole. They allow about 300,000 ledgers.
const (
	maxAdminSize   = 64 << 20
	maxAdminValues = 2_000_000
)

// A Glimpse is the error for info-internal JSON. Its Value has the part of the record that the JSON shows.
type Glimpse[T any] struct {
	error
	Value T
}

func (g Glimpse[T]) Unwrap() error { return g.error }

// adminJSON has the members of Pulsar's ManagedLedgerInfo, and those of one of its cursors.
type adminJSON struct {
	Ledgers            []adminLedger
	TerminatedPosition *adminPosition
	Properties         map[string]any // strings in a list, and numbers in a cursor
	Cursors            map[string]json.RawMessage

	CursorsLedgerID           optional.Value[int64]
	MarkDelete                *adminPosition
	IndividualDeletedMessages []struct{ From, To adminPosition }

	Partitions          presence
	EntriesAddedCounter presence // only stats-internal has this member
}

type adminLedger struct {
	LedgerID, Entries, Size, Timestamp optional.Value[int64]
	IsOffloaded                        bool
	OffloadedContextUUID               string
}

type adminPosition struct{ LedgerID, EntryID int64 }

func (p adminPosition) position() ledgerinfo.Position {
	return ledgerinfo.Position{LedgerID: p.LedgerID, EntryID: p.EntryID}
}

// refuseAdmin returns the error for JSON from Pulsar's admin API.
func (r reader[T]) refuseAdmin(text []byte) error {
	refusal := notRecord(r.kind, "this looks like JSON from `pulsar-admin topics info-internal` or `stats-internal`, "+
		"which is lossy: it leaves out fields that the record holds")
	admin, err := parseAdmin(text)
	var value T
	if err == nil {
		value, err = r.fromAdmin(admin)
	}
	if err != nil {
		return fmt.Errorf("%w; nor can it be shown: %w", refusal, err)
	}
	return Glimpse[T]{refusal, value}
}

func parseAdmin(text []byte) (admin adminJSON, _ error) {
	if bytes.Count(text, []byte(",")) >= maxAdminValues {
		return admin, fmt.Errorf("it has more than %d values", maxAdminValues)
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	switch err := d.Decode(&admin); {
	case bool(admin.EntriesAddedCounter):
		return admin, errors.New("only info-internal's can")
	case bool(admin.Partitions):
		return admin, errors.New("it is of a partitioned topic, so take one partition, as jq '.partitions[NAME]' does")
	case err == nil && d.More():
		return admin, errors.New("more follows its first document")
	default:
		return admin, err
	}
}

func listFromAdmin(admin adminJSON) (info ledgerinfo.Info, _ error) {
	if admin.Ledgers == nil {
		return info, errors.New("it has no ledgers")
	}
	ledgers := make([]ledgerinfo.Ledger, len(admin.Ledgers))
	for i, l := range admin.Ledgers {
		id, ok := l.LedgerID.Get()
		if !ok {
			return info, errors.New("a ledger has no ledgerId")
		}
		ledgers[i] = ledgerinfo.Ledger{ID: id, Entries: l.Entries, Size: l.Size, Timestamp: l.Timestamp}
		if l.IsOffloaded {
			ledgers[i].Offload = optional.Of(offloadWith(l.OffloadedContextUUID))
		}
	}
	info = info.Put(ledgers...)
	if p := admin.TerminatedPosition; p != nil {
		info = info.WithTerminated(optional.Of(p.position()))
	}
	properties := map[string]string{}
	for key, value := range admin.Properties {
		properties[key] = fmt.Sprint(value)
	}
	return info.WithProperties(ledgerinfo.Properties{}.WithAll(properties)), nil
}

func offloadWith(uuid string) (o ledgerinfo.Offload) {
	if b, err := hex.DecodeString(strings.ReplaceAll(uuid, "-", "")); err == nil && len(b) == 16 {
		o = o.WithUUID([16]byte(b))
	}
	return o
}

// cursorFromAdmin takes one cursor's JSON, or that of a topic that has only one.
func cursorFromAdmin(admin adminJSON) (c ledgerinfo.Cursor, err error) {
	names := slices.Sorted(maps.Keys(admin.Cursors))
	switch {
	case len(names) > 1:
		return c, fmt.Errorf("it has %d cursors, so take one, as jq '.cursors[%.100q]' does", len(names), names[0])
	case len(names) == 1:
		admin, err = parseAdmin(admin.Cursors[names[0]])
	}
	id, ok := admin.CursorsLedgerID.Get()
	if err != nil || !ok {
		return c, cmp.Or(err, errors.New("it has no cursor"))
	}
	if id != -1 {
		c.CursorsLedgerID = admin.CursorsLedgerID
	}
	if p := admin.MarkDelete; p != nil {
		c.MarkDeleteLedgerID, c.MarkDeleteEntryID = optional.Of(p.LedgerID), optional.Of(p.EntryID)
	}
	var ranges []ledgerinfo.Range
	for _, r := range admin.IndividualDeletedMessages {
		ranges = append(ranges, ledgerinfo.Range{Lower: r.From.position(), Upper: r.To.position()})
	}
	c = c.WithRanges(slices.Values(ranges))
	properties := map[string]int64{}
	for key, value := range admin.Properties {
		number, _ := value.(json.Number)
		if properties[key], err = number.Int64(); err != nil {
			return c, fmt.Errorf("the property %.100q is no integer", key)
		}
	}
	c.Properties = c.Properties.WithAll(properties)
	return c, nil
}

// fromPulsarAdmin checks for members that Pulsar's admin API has and records do
// not: those of its ManagedLedgerInfo, CursorInfo, ManagedLedgerInternalStats and
// CursorStats, and the one that wraps them for a partitioned topic.
func fromPulsarAdmin(text []byte) bool {
	if len(text) > maxAdminSize {
		return false
	}
	var has struct{ Ledgers, Cursors, CreationDate, Partitions, MarkDelete, MarkDeletePosition presence }
	if json.NewDecoder(bytes.NewReader(text)).Decode(&has) != nil {
		return false
	}
	return bool(has.Ledgers || has.Cursors || has.CreationDate || has.Partitions ||
		has.MarkDelete || has.MarkDeletePosition)
}

// presence notes that a JSON object has a member, and discards the member's value.
type presence bool

func (p *presence) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}
