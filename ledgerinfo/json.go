package ledgerinfo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/pbtext"
	"github.com/ledgermeta/ledgermeta/optional"
)

// Limits on JSON that is built in memory. A small record can expand to far more.
const (
	maxJSONSize = 1 << 30 // of a list, in bytes

	// maxJSONParts bounds the segments of one Offload, and the pairs of one Properties.
	maxJSONParts = 1_000_000
)

// MarshalJSON writes the list as the ledgermeta tool does, in protobuf's JSON mapping
// of ManagedLedgerInfo. The mapping has no place for unknown fields, which are left out. A
// string that is not UTF-8 is an error. More than twenty million offload segments and
// properties, or more than 1 GiB of JSON, is an error that matches [ErrTooLarge].
func (in Info) MarshalJSON() ([]byte, error) {
	record, err := pbtext.List.Prepare(list.List(in).Proto(), pbtext.OneLineJSON)
	if err != nil {
		return nil, err
	}
	return record.Bytes(maxJSONSize)
}

// UnmarshalJSON reads what [Info.MarshalJSON] writes. A member that it does not know
// is an error that matches [ErrCorrupt]. More than six million objects, or twelve million
// values, are an error that matches [ErrTooLarge].
func (in *Info) UnmarshalJSON(data []byte) error {
	if isNull(data) {
		return nil
	}
	payload, err := pbtext.List.ParseJSON(data)
	if errors.Is(err, errs.TooLarge) {
		return err
	}
	if err != nil {
		return errs.Corruptf("not a ledger list in JSON: %w", err)
	}
	l, err := list.ParseProto(payload)
	if err == nil {
		*in = Info(l)
	}
	return err
}

// isNull reports whether data is the JSON that, by convention, changes nothing.
func isNull(data []byte) bool { return string(bytes.TrimSpace(data)) == "null" }

func checkJSONParts(n int, what string) error {
	if n > maxJSONParts {
		return errs.TooLargef("%d %s are above the limit of %d for one value in JSON", n, what, maxJSONParts)
	}
	return nil
}

// cursorJSON is a Cursor with its ranges and batches as fields.
type cursorJSON struct {
	CursorsLedgerID, MarkDeleteLedgerID, MarkDeleteEntryID optional.Value[int64]

	Ranges           []Range
	Batches          []Batch
	Properties       IntProperties
	CursorProperties Properties
	LastActive       optional.Value[int64]
	IdleSince        optional.Value[int64] `json:",omitzero"`
}

func (c Cursor) asJSON() cursorJSON {
	return cursorJSON{
		c.CursorsLedgerID, c.MarkDeleteLedgerID, c.MarkDeleteEntryID,
		slices.Collect(c.Ranges()), slices.Collect(c.Batches()),
		c.Properties, c.CursorProperties, c.LastActive, c.IdleSince,
	}
}

// MarshalJSON writes the cursor's fields, with the members Ranges and Batches.
func (c Cursor) MarshalJSON() ([]byte, error) { return json.Marshal(c.asJSON()) }

// UnmarshalJSON reads what [Cursor.MarshalJSON] writes.
func (c *Cursor) UnmarshalJSON(data []byte) error {
	all := c.asJSON()
	if err := json.Unmarshal(data, &all); err != nil {
		return err
	}
	*c = Cursor{
		CursorsLedgerID: all.CursorsLedgerID, MarkDeleteLedgerID: all.MarkDeleteLedgerID,
		MarkDeleteEntryID: all.MarkDeleteEntryID, Properties: all.Properties, CursorProperties: all.CursorProperties,
		LastActive: all.LastActive, IdleSince: all.IdleSince, unknown: c.unknown,
	}.WithRanges(slices.Values(all.Ranges)).WithBatches(slices.Values(all.Batches))
	return nil
}

// offloadJSON is an Offload's fields and its segments.
type offloadJSON struct {
	offloadFields
	Segments []OffloadSegment `json:",omitempty"`
}

// offloadFields is Offload without its methods.
type offloadFields Offload

// MarshalJSON writes the offload's fields, and a member Segments if it has any.
// More than a million are an error that matches [ErrTooLarge].
func (o Offload) MarshalJSON() ([]byte, error) {
	if err := checkJSONParts(o.SegmentCount(), "offload segments"); err != nil {
		return nil, err
	}
	return json.Marshal(offloadJSON{offloadFields(o), o.Segments()})
}

// UnmarshalJSON reads what [Offload.MarshalJSON] writes.
func (o *Offload) UnmarshalJSON(data []byte) error {
	var counted struct{ Segments []struct{} } // empty structs take no memory
	if err := json.Unmarshal(data, &counted); err != nil {
		return err
	}
	if err := checkJSONParts(len(counted.Segments), "offload segments"); err != nil {
		return err
	}
	all := offloadJSON{offloadFields: offloadFields(*o)}
	if err := json.Unmarshal(data, &all); err != nil {
		return err
	}
	*o = Offload(all.offloadFields)
	if all.Segments != nil {
		*o = o.WithSegments(all.Segments...)
	}
	return nil
}

// MarshalJSON writes an object with a member for each pair, in stored order, repeats
// included. A string that is not UTF-8 is an error. More than a million pairs are an
// error that matches [ErrTooLarge].
func (p Properties) MarshalJSON() ([]byte, error) { return marshalPairs(p.All(), p.Len()) }

// UnmarshalJSON replaces p with the members of an object, in their order. More than a
// million are an error that matches [ErrTooLarge].
func (p *Properties) UnmarshalJSON(data []byte) error {
	return unmarshalPairs(&p.pairs, data, stringValue)
}

// MarshalJSON is as [Properties.MarshalJSON].
func (p IntProperties) MarshalJSON() ([]byte, error) { return marshalPairs(p.All(), p.Len()) }

// UnmarshalJSON is as [Properties.UnmarshalJSON].
func (p *IntProperties) UnmarshalJSON(data []byte) error {
	return unmarshalPairs(&p.pairs, data, intValue)
}

func marshalPairs[V string | int64](all iter.Seq2[string, V], n int) ([]byte, error) {
	if err := checkJSONParts(n, "properties"); err != nil {
		return nil, err
	}
	object := []byte("{")
	separator := ""
	for key, value := range all {
		// Package json would write U+FFFD in place of the bad bytes, and say nothing.
		if text, _ := any(value).(string); !utf8.ValidString(key) || !utf8.ValidString(text) {
			return nil, fmt.Errorf("the property %q is not UTF-8, so JSON cannot hold it", key)
		}
		name, _ := json.Marshal(key) // neither a string nor a number can fail
		text, _ := json.Marshal(value)
		object = fmt.Appendf(object, "%s%s:%s", separator, name, text)
		separator = ","
	}
	return append(object, '}'), nil
}

// unmarshalPairs reads an object token by token, since a map would lose its order.
func unmarshalPairs[V any](p *pairs, data []byte, valueField func(V) []byte) error {
	if isNull(data) {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(data))
	if first, err := d.Token(); err != nil || first != json.Delim('{') {
		return errs.Corruptf("properties must be a JSON object")
	}
	var w pairWriter
	for n := 1; d.More(); n++ {
		if err := checkJSONParts(n, "or more properties"); err != nil {
			return err
		}
		name, err := d.Token()
		if err != nil {
			return errs.Corruptf("properties: %w", err)
		}
		key, _ := name.(string) // the decoder takes nothing else for a name
		var value *V
		if err := d.Decode(&value); err != nil {
			return errs.Corruptf("property %q: %w", key, err)
		}
		if value == nil {
			return errs.Corruptf("property %q is null", key)
		}
		w.add(newPair(key, valueField(*value)))
	}
	*p = w.pairs()
	return nil
}
