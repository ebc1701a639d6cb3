// Package ledgerinfo gives a topic's ledger list (Pulsar's ManagedLedgerInfo)
// and its cursors (ManagedCursorInfo) as Go values, and converts them to and from
// records.
//
// Nothing is lost in a conversion or an edit: an absent field stays distinct
// from a zero, repeated keys stay repeated, and fields that this release does
// not know stay with the value that they were found in.
//
// encoding/json keeps all of that but the unknown fields. Text that is not UTF-8 is an error
// in JSON, except in a driver's name outside an Info, where it becomes U+FFFD.
//
// An [Info] is immutable, and each edit returns a new one that shares most of
// its memory with the old. The shared parts remember their encoded form, so
// keep the Info from one write to the next: [Encode] then pays only for the
// ledgers that changed.
package ledgerinfo

import (
	"fmt"
	"iter"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/optional"
)

// Info is a topic's ledger list, in ascending order of ID. It is immutable,
// cheap to copy and safe to share. The zero value is an empty list.
type Info list.List

// Len returns the number of ledgers.
func (in Info) Len() int { return list.List(in).Len() }

// All yields the ledgers in ascending order of ID.
func (in Info) All() iter.Seq[Ledger] { return in.each } // this is inlined, so that a loop over it allocates nothing

func (in Info) each(yield func(Ledger) bool) {
	var v viewer
	for _, c := range list.List(in).Chunks() {
		rows := c.Rows()
		for i := range rows {
			v.view(c, &rows[i])
			if !yield(v.ledger) {
				return
			}
		}
	}
}

// From yields the ledgers whose IDs are id or above, in ascending order.
func (in Info) From(id int64) iter.Seq[Ledger] {
	return func(yield func(Ledger) bool) {
		var v viewer
		for c, row := range list.List(in).From(id) {
			v.view(c, row)
			if !yield(v.ledger) {
				return
			}
		}
	}
}

// Backward yields the ledgers in descending order of ID.
func (in Info) Backward() iter.Seq[Ledger] {
	return func(yield func(Ledger) bool) {
		var v viewer
		for _, c := range slices.Backward(list.List(in).Chunks()) {
			rows := c.Rows()
			for i := len(rows) - 1; i >= 0; i-- {
				v.view(c, &rows[i])
				if !yield(v.ledger) {
					return
				}
			}
		}
	}
}

// Find returns the ledger with the given ID.
func (in Info) Find(id int64) (Ledger, bool) {
	return viewOne(list.List(in).Find(id))
}

// First returns the ledger with the lowest ID.
func (in Info) First() (Ledger, bool) { return viewOne(list.List(in).First()) }

// Last returns the ledger with the highest ID, which is the open one.
func (in Info) Last() (Ledger, bool) { return viewOne(list.List(in).Last()) }

// Put returns the list with the given ledgers inserted, each replacing any that
// has its ID. Of two arguments with one ID, the later wins. To change a ledger
// and keep the rest of it, start from the one that [Info.Find] returns.
func (in Info) Put(ledgers ...Ledger) Info {
	var few [2]list.Entry // so that a rollover's two ledgers stay on the stack
	entries := slices.Grow(few[:0], len(ledgers))[:len(ledgers)]
	var p packer
	for i := range ledgers {
		p.pack(&entries[i], &ledgers[i])
	}
	return Info(list.List(in).Put(entries))
}

// Remove returns the list without the given ledgers. It ignores IDs that are
// not in the list.
func (in Info) Remove(ids ...int64) Info { return Info(list.List(in).Remove(ids)) }

// TrimBefore returns the list without the ledgers whose IDs are below id.
func (in Info) TrimBefore(id int64) Info { return Info(list.List(in).TrimBefore(id)) }

// Equal reports whether two lists hold the same, unknown fields included.
func (in Info) Equal(other Info) bool { return list.List(in).Equal(list.List(other)) }

// String says how many ledgers the list has, and which.
func (in Info) String() string {
	first, _ := in.First()
	last, _ := in.Last()
	switch in.Len() {
	case 0:
		return "no ledgers"
	case 1:
		return fmt.Sprintf("1 ledger (%d)", first.ID)
	}
	return fmt.Sprintf("%d ledgers (%d to %d)", in.Len(), first.ID, last.ID)
}

// Totals sums a list's ledgers. An absent number counts as zero, and the open
// ledger's numbers are absent.
type Totals struct {
	Entries   int64
	Size      int64 // in bytes
	Offloaded int   // ledgers whose offload is complete
}

// Totals adds up the list.
func (in Info) Totals() Totals {
	var t Totals
	for _, c := range list.List(in).Chunks() {
		rows := c.Rows()
		for i := range rows {
			t.Entries += rows[i].Values[list.Entries]
			t.Size += rows[i].Values[list.Size]
			if rows[i].Flags&list.Complete != 0 {
				t.Offloaded++
			}
		}
	}
	return t
}

// Terminated returns the last position of a topic that has been terminated.
func (in Info) Terminated() optional.Value[Position] {
	rest := list.List(in).Tail()
	return cutTerminated(&rest)
}

// WithTerminated returns the list with its terminated position set or cleared.
func (in Info) WithTerminated(p optional.Value[Position]) Info {
	t := in.tail()
	t.terminated = p
	return in.withTail(t)
}

// Properties returns the topic's properties.
func (in Info) Properties() Properties { return in.tail().properties }

// WithProperties returns the list with other properties.
func (in Info) WithProperties(p Properties) Info {
	t := in.tail()
	t.properties = p
	return in.withTail(t)
}

// HasUnknownFields reports whether the list holds, at any depth, a field that
// this release does not know. Records keep such fields, but text and JSON cannot.
func (in Info) HasUnknownFields() bool { return list.List(in).HasUnknown() }

// tail is all of a ManagedLedgerInfo but its ledgers.
type tail struct {
	terminated optional.Value[Position]
	properties Properties
	unknown    wire.Canonical
}

func (in Info) tail() (t tail) {
	rest := list.List(in).Tail()
	t.terminated = cutTerminated(&rest)
	t.properties = Properties{cutPairs(&rest, field.ListProperties)}
	t.unknown = rest
	return t
}

func cutTerminated(m *wire.Canonical) optional.Value[Position] {
	if p, ok := m.CutBytes(field.ListTerminated); ok {
		return optional.Of(readPosition(p))
	}
	return optional.Value[Position]{}
}

func (in Info) withTail(t tail) Info {
	var b []byte
	if p, ok := t.terminated.Get(); ok {
		b = p.appendField(b, field.ListTerminated)
	}
	b = append(t.properties.pairs.appendAs(b, field.ListProperties), t.unknown...)
	return Info(list.List(in).WithTail(wire.Canonical(b)))
}
