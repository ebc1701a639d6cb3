package ledgerinfo

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

// Position is an entry of a ledger. Entry -1 stands before the first.
type Position struct {
	LedgerID, EntryID int64

	unknown internedFields
}

// ErrInvalidPosition means that a ledger list shows that a position cannot exist.
var ErrInvalidPosition = errors.New("invalid position")

// beforeFirst is the entry that stands before a ledger's first.
const beforeFirst = -1

// Compare returns -1 if p comes before q, 1 if it comes after, and otherwise 0.
func (p Position) Compare(q Position) int {
	if p.LedgerID != q.LedgerID {
		return cmp.Compare(p.LedgerID, q.LedgerID)
	}
	return cmp.Compare(p.EntryID, q.EntryID)
}

// String returns the position as LEDGER:ENTRY.
func (p Position) String() string { return fmt.Sprintf("%d:%d", p.LedgerID, p.EntryID) }

func readPosition(m wire.Canonical) (p Position) {
	p.LedgerID, _ = m.CutInt(field.PositionLedgerID)
	p.EntryID, _ = m.CutInt(field.PositionEntryID)
	p.unknown = internFields(m)
	return p
}

func (p *Position) appendField(dst []byte, n protowire.Number) []byte {
	var space [32]byte
	m := wire.AppendInt(space[:0], field.PositionLedgerID, p.LedgerID)
	m = wire.AppendInt(m, field.PositionEntryID, p.EntryID)
	return wire.AppendBytes(dst, n, append(m, p.unknown.fields()...))
}

// Next returns the first entry after p, which need not be in the list. It skips empty ledgers,
// and a ledger without Entries counts as empty. The last ledger is open, so an entry that Next
// returns there may not have been written yet. Next returns false if p is beyond the last
// ledger, or if the topic is terminated and has no further entry.
func (in Info) Next(p Position) (Position, bool) {
	next, ok := in.nextListed(p)
	if end, terminated := in.Terminated().Get(); terminated && next.Compare(end) > 0 {
		return Position{}, false
	}
	return next, ok
}

// nextListed is Next without regard to where a terminated topic ends.
func (in Info) nextListed(p Position) (Position, bool) {
	open := in.openRow()
	for _, row := range list.List(in).From(p.LedgerID) {
		id, length := row.Values[list.ID], row.Values[list.Entries]
		if row == open {
			length = math.MaxInt64
		}
		if entry := entriesUpTo(p, id); entry < length {
			return Position{LedgerID: id, EntryID: entry}, true
		}
	}
	return Position{}, false
}

// openRow returns the ledger whose entries the list does not count, or nil. That is the last, unless the
// topic was terminated in a later one, which a broker has since dropped as empty.
func (in Info) openRow() *list.Row {
	_, last := list.List(in).Last()
	if end, terminated := in.Terminated().Get(); terminated && last != nil && end.LedgerID > last.Values[list.ID] {
		return nil
	}
	return last
}

// lengthOf returns how many entries a ledger has: none if it is not listed, and any number if it is open.
func (in Info) lengthOf(ledger int64) int64 {
	switch _, row := list.List(in).Find(ledger); row {
	case nil:
		return 0
	case in.openRow():
		return math.MaxInt64
	default:
		return max(row.Values[list.Entries], 0)
	}
}

// Count returns the number of entries after one position, up to and including
// another. The last ledger is open, so if upTo lies in it, the ledger is taken to reach upTo.
// Ledgers that the list does not have add nothing, nor does anything beyond the end of
// a terminated topic.
func (in Info) Count(after, upTo Position) (total int64) {
	for run := range in.runs(after, upTo) {
		total = addCounts(total, run.end-run.first)
	}
	return total
}

// A run is the entries of one ledger from first on, up to and not including end.
type run struct{ ledger, first, end int64 }

// runs yields the entries that Count counts, by ledger.
func (in Info) runs(after, upTo Position) iter.Seq[run] {
	return func(yield func(run) bool) {
		if end, terminated := in.Terminated().Get(); terminated && upTo.Compare(end) > 0 {
			upTo = end
		}
		open := in.openRow()
		for _, row := range list.List(in).From(after.LedgerID) {
			id, length := row.Values[list.ID], row.Values[list.Entries]
			if id > upTo.LedgerID {
				return
			}
			if row == open && id == upTo.LedgerID {
				length = math.MaxInt64
			}
			r := run{id, entriesUpTo(after, id), min(entriesUpTo(upTo, id), length)}
			if r.first < r.end && !yield(r) {
				return
			}
		}
	}
}

// IsBeyondEnd reports whether p lies after the list's last ledger, or after a terminated topic's last entry.
// A cursor there would take messages for acknowledged that are yet to be written.
func (in Info) IsBeyondEnd(p Position) bool {
	if end, terminated := in.Terminated().Get(); terminated {
		// A broker may put a cursor at the start of an empty ledger after the end.
		return p.Compare(end) > 0 && p.EntryID > beforeFirst
	}
	if _, last := list.List(in).Last(); last != nil {
		return p.LedgerID > last.Values[list.ID]
	}
	// An empty list's first ledger may get any ID, so only a position before all entries is safe.
	return p.Compare(Position{LedgerID: 0, EntryID: beforeFirst}) > 0
}

// CheckPosition returns [ErrInvalidPosition] if the list shows that a position cannot exist. The list
// does not count the open ledger, and a ledger that is older than its first may have been trimmed.
func (in Info) CheckPosition(p Position) error {
	_, row := list.List(in).Find(p.LedgerID)
	_, first := list.List(in).First()
	var problem string
	switch {
	case p.EntryID < beforeFirst:
		problem = "has an entry below -1"
	case in.IsBeyondEnd(p):
		problem = "lies beyond the topic's end"
	case p.EntryID == beforeFirst:
		return nil
	case row == nil && first != nil && p.LedgerID > first.Values[list.ID]:
		problem = "is in a ledger that the topic does not have"
	case row != nil && row.Flags&list.HasEntries != 0 && p.EntryID >= row.Values[list.Entries] && row != in.openRow():
		problem = fmt.Sprintf("lies beyond the %d entries of its ledger", row.Values[list.Entries])
	default:
		return nil
	}
	return fmt.Errorf("%w: %v %s", ErrInvalidPosition, p, problem)
}

// entriesUpTo returns how many entries of a ledger lie at or before p, if the ledger has no end.
func entriesUpTo(p Position, ledger int64) int64 {
	switch {
	case ledger < p.LedgerID:
		return math.MaxInt64
	case ledger > p.LedgerID || p.EntryID < 0:
		return 0
	}
	return addCounts(p.EntryID, 1)
}

// addCounts adds two numbers that are not negative. The sum saturates at math.MaxInt64.
func addCounts(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// At returns the ledger in which to search for the first entry written at or after t:
// the first ledger that was not closed before t, or else the last. A ledger without a
// timestamp may have been closed at any time, so the search stops there too.
func (in Info) At(t time.Time) (Ledger, bool) {
	wanted := t.UnixMilli()
	for c, row := range list.List(in).From(math.MinInt64) {
		if closed := row.Values[list.Timestamp]; closed <= 0 || closed >= wanted {
			return viewOne(c, row)
		}
	}
	return in.Last()
}

// nothingBetween reports whether no entry can ever lie after one position and up to
// another. Ledgers newer than the list's last are unknown, and so may hold entries.
func (in Info) nothingBetween(from, to key) bool {
	if !from.less(to) {
		return true
	}
	after, upTo := from.position(), to.position()
	next, known := in.nextListed(after)
	return known && next.Compare(upTo) > 0 && !in.lacksCount(after) && !in.lacksCount(upTo)
}

// lacksCount reports whether p is an entry of a ledger whose Entries is absent.
// Such a ledger was never closed, and may have any number of entries.
func (in Info) lacksCount(p Position) bool {
	_, row := list.List(in).Find(p.LedgerID)
	return row != nil && row.Flags&list.HasEntries == 0 && p.EntryID > beforeFirst
}
