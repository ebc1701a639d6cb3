package ledgerinfo

import (
	"iter"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/optional"
)

// Cursor is a subscription's progress: a mark-delete position, and the [Cursor.Ranges] and
// [Cursor.Batches] that are acknowledged beyond it.
//
// It is a value. A copy takes the same short time at any size, and changing one copy
// never changes another, even on another goroutine.
type Cursor struct {
	_ [0]func() // == would compare how the ranges are shared; see Equal

	// CursorsLedgerID names the ledger that holds the cursor's live state. If
	// this record holds it, the field is not set, which is stored as -1. See
	// [Cursor.IsSnapshot].
	CursorsLedgerID optional.Value[int64]

	// Everything up to and including this position is acknowledged. Its ledger
	// need not be in the topic's list.
	MarkDeleteLedgerID, MarkDeleteEntryID optional.Value[int64]

	// Properties are the broker's. Among them, CompactedTopicLedger is the only
	// pointer to a topic's compacted data.
	Properties IntProperties

	// CursorProperties are the subscription's own.
	CursorProperties Properties

	// LastActive is in Unix milliseconds. Pulsar expires a subscription by it, or from 5.0 on by IdleSince.
	LastActive optional.Value[int64]

	// IdleSince is written by Pulsar from 5.0 on. One fork uses its field number for something else.
	IdleSince optional.Value[int64]

	ranges, batches tree
	unknown         wire.Canonical
}

// noLedger is how a record says that no ledger holds its cursor's state.
const noLedger = -1

// Range is a run of acknowledged entries: those after Lower, up to and
// including Upper.
type Range struct {
	Lower, Upper Position

	unknown internedFields
}

func (r *Range) hasUnknown() bool {
	return r.unknown.any() || r.Lower.unknown.any() || r.Upper.unknown.any()
}

// Batch is an entry that holds several messages, only some acknowledged.
type Batch struct {
	Position Position

	// DeleteSet has a bit for each message, from the lowest bit of its first word on. Despite the name, a
	// bit that is set is a message that is NOT acknowledged. Words of zeros at the end are left out.
	DeleteSet []int64

	unknown internedFields
}

func (b *Batch) hasUnknown() bool { return b.unknown.any() || b.Position.unknown.any() }

func (b *Batch) equal(other *Batch) bool {
	return b.Position == other.Position && b.unknown == other.unknown && slices.Equal(b.DeleteSet, other.DeleteSet)
}

// IsSnapshot reports whether the cursor's live state is in a ledger. The stored
// position is then an older one, which after a seek can be ahead of the live one.
// A Pulsar broker ignores changes to a snapshot, and a trim drops nothing while a cursor is one.
//
// A broker that has recovered the ledger's state, and from then on keeps the state in
// this record, must unset CursorsLedgerID.
func (c Cursor) IsSnapshot() bool { return c.CursorsLedgerID.Or(noLedger) != noLedger }

// MarkDelete returns the mark-delete position, if the cursor has both its parts.
func (c Cursor) MarkDelete() (Position, bool) {
	p := Position{LedgerID: c.MarkDeleteLedgerID.Or(0), EntryID: c.MarkDeleteEntryID.Or(0)}
	return p, c.MarkDeleteLedgerID.IsSet() && c.MarkDeleteEntryID.IsSet()
}

// Furthest returns the last position of which c has acknowledged anything, or false if it has no position at all.
func (c Cursor) Furthest() (Position, bool) {
	furthest := c.mark()
	reach := func(k key) {
		if furthest.less(k) {
			furthest = k
		}
	}
	for _, root := range []*node{c.ranges.root, c.batches.root} {
		if root != nil {
			reach(root.last)
		}
	}
	// Items that are out of order need not end with the furthest.
	if c.ranges.irregular {
		for r := range c.Ranges() {
			reach(r.Upper.key())
		}
	}
	if c.batches.irregular {
		for b := range c.Batches() {
			reach(b.Position.key())
		}
	}
	return furthest.position(), furthest != lowestKey
}

// Ranges yields the ranges in their stored order, which acknowledgements keep ascending.
func (c Cursor) Ranges() iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for some := range c.ranges.rangesFrom(0) {
			for _, r := range some {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Batches yields the batches in their stored order. The caller owns each DeleteSet.
func (c Cursor) Batches() iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		space := make([]Batch, 0, leafItems)
		for leaf := range c.batches.leavesFrom(0) {
			for _, b := range leaf.appendBatches(space) {
				if !yield(b) {
					return
				}
			}
		}
	}
}

// RangeCount returns the number of ranges.
func (c Cursor) RangeCount() int { return c.ranges.len() }

// BatchCount returns the number of batches.
func (c Cursor) BatchCount() int { return c.batches.len() }

// WithRanges returns c with other ranges, exactly as they are given. It is for a state that is
// recovered from elsewhere; acknowledgements go through [Cursor.Ack]. See also [Cursor.Validate].
func (c Cursor) WithRanges(ranges iter.Seq[Range]) Cursor {
	var b treeBuilder
	for r := range ranges {
		b.addRange(&r)
	}
	c.ranges = b.tree()
	c.noteStaleBatches()
	return c
}

// WithBatches is [Cursor.WithRanges] for batches.
func (c Cursor) WithBatches(batches iter.Seq[Batch]) Cursor {
	var b treeBuilder
	for batch := range batches {
		b.addBatch(&batch)
	}
	c.batches = b.tree()
	c.noteStaleBatches()
	return c
}

// Clone returns c, as an assignment does.
func (c Cursor) Clone() Cursor { return c }

// Equal reports whether two cursors hold the same, unknown fields included.
func (c Cursor) Equal(other Cursor) bool {
	return c.CursorsLedgerID.Or(noLedger) == other.CursorsLedgerID.Or(noLedger) &&
		c.MarkDeleteLedgerID == other.MarkDeleteLedgerID &&
		c.MarkDeleteEntryID == other.MarkDeleteEntryID &&
		c.Properties == other.Properties &&
		c.CursorProperties == other.CursorProperties &&
		c.LastActive == other.LastActive &&
		c.IdleSince == other.IdleSince &&
		c.unknown == other.unknown &&
		equalItems(c.ranges, other.ranges, rangesIn, func(a, b *Range) bool { return *a == *b }) &&
		equalItems(c.batches, other.batches, batchesIn, (*Batch).equal)
}

// HasUnknownFields is [Info.HasUnknownFields] for a cursor.
func (c Cursor) HasUnknownFields() bool {
	for r := range c.Ranges() {
		if r.hasUnknown() {
			return true
		}
	}
	for b := range c.Batches() {
		if b.hasUnknown() {
			return true
		}
	}
	return c.unknown != "" || c.Properties.pairs.hasUnknown() || c.CursorProperties.pairs.hasUnknown()
}

// Size returns the length of the cursor as protobuf. It does not read the ranges or the batches.
func (c Cursor) Size() int64 {
	items := c.ranges.size() + c.batches.size()
	c.ranges, c.batches = tree{}, tree{}
	return items + int64(len(c.appendProto(make([]byte, 0, 64), nil)))
}
