package ledgerinfo

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/pb"
	"github.com/ledgermeta/ledgermeta/internal/format/pbtext"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/optional"
)

// The tags of a range, which the hot paths read and write directly.
const (
	tagRange    = field.CursorRanges<<3 | wire.TagBytes
	tagLower    = field.RangeLower<<3 | wire.TagBytes
	tagUpper    = field.RangeUpper<<3 | wire.TagBytes
	tagLedgerID = field.PositionLedgerID << 3
	tagEntryID  = field.PositionEntryID << 3
)

// cursorSchema treats idleSince as an unknown field, because a fork uses its number for
// something else, and unknown fields are never merged or moved. See cutIdleSince.
var cursorSchema = wire.SchemaOf((&pb.ManagedCursorInfo{}).ProtoReflect().Descriptor()).UpTo(field.CursorIdleSince - 1)

// maxWords bounds the delete sets of a cursor's batches, taken together.
const maxWords = pbtext.MaxWords

func checkCounts(items, words int) error {
	switch {
	case items > list.MaxLen:
		return errs.TooLargef("the cursor has more than %d ranges and batches", list.MaxLen)
	case words > maxWords:
		return errs.TooLargef("the cursor's batches have more than %d words in their delete sets", maxWords)
	}
	return nil
}

func (c *Cursor) checkCounts() error {
	// A word takes two bytes or more, so most cursors need no count.
	words := 0
	if c.batches.size() > 2*maxWords {
		for b := range c.Batches() {
			words += len(b.DeleteSet)
		}
	}
	return checkCounts(c.ranges.len()+c.batches.len(), words)
}

// countWords returns the number of words in the delete set of a batch message, packed or not.
func countWords(batch []byte) (n int) {
	for f := range wire.Fields(batch) {
		if f.Is(field.BatchDeleteSet, protowire.VarintType) {
			n++
		}
		for i := 0; f.Number == field.BatchDeleteSet && i < len(f.Bytes); i++ {
			n += int(^f.Bytes[i] >> 7) // the last byte of a varint
		}
	}
	return n
}

// appendProto appends c's canonical protobuf. It fills in offsets, unless that is nil.
func (c *Cursor) appendProto(b []byte, offsets *rangeOffsets) []byte {
	b = wire.AppendInt(b, field.CursorLedgerID, c.CursorsLedgerID.Or(noLedger))
	b = appendInt(b, field.CursorMarkDeleteLedgerID, c.MarkDeleteLedgerID)
	b = appendInt(b, field.CursorMarkDeleteEntryID, c.MarkDeleteEntryID)
	if c.ranges.root != nil {
		b = c.ranges.appendRangeFields(b, offsets)
	}
	offsets.add(len(b))
	b = c.Properties.pairs.appendAs(b, field.CursorIntProperties)
	b = appendInt(b, field.CursorLastActive, c.LastActive)
	if c.batches.root != nil {
		b = c.appendBatchFields(b)
	}
	b = c.CursorProperties.pairs.appendAs(b, field.CursorStringProperties)
	b = appendInt(b, field.CursorIdleSince, c.IdleSince)
	return append(b, c.unknown...)
}

func (t tree) appendRangeFields(b []byte, offsets *rangeOffsets) []byte {
	var r Range
	w := newPositionWriter(0)
	for leaf := range t.leavesFrom(0) {
		for reader := (leafReader{items: leaf.items}); !reader.done(); {
			offsets.add(len(b))
			if !isUsualRange(reader.items[reader.at:]) {
				reader.readRange(&r)
				b = r.appendField(b)
				continue
			}
			if w.ledger != reader.last.ledger {
				w = newPositionWriter(reader.last.ledger)
			}
			lower, upper := reader.readUsualRange()
			b = appendRange(b, &w, &w, lower, upper)
		}
	}
	return b
}

func (c Cursor) appendBatchFields(b []byte) []byte {
	var m []byte
	for batch := range c.Batches() {
		m = batch.Position.appendField(m[:0], field.BatchPosition)
		for _, word := range batch.DeleteSet {
			m = wire.AppendInt(m, field.BatchDeleteSet, word)
		}
		m = append(m, batch.unknown.fields()...)
		b = wire.AppendBytes(b, field.CursorBatches, m)
	}
	return b
}

// fieldSize returns the length of b's field in a ManagedCursorInfo. Each tag takes one byte.
func (b *Batch) fieldSize() int {
	withHeader := func(size int) int { return 1 + wire.SizeVarint(uint64(size)) + size }
	p := &b.Position
	numbers := wire.SizeVarint(uint64(p.LedgerID)) + wire.SizeVarint(uint64(p.EntryID))
	size := withHeader(2 + numbers + len(p.unknown.fields()))
	size += len(b.unknown.fields())
	for _, word := range b.DeleteSet {
		size += 1 + wire.SizeVarint(uint64(word))
	}
	return withHeader(size)
}

// appendField appends r as a field of a ManagedCursorInfo.
func (r *Range) appendField(b []byte) []byte {
	if r.hasUnknown() {
		m := r.Lower.appendField(nil, field.RangeLower)
		m = r.Upper.appendField(m, field.RangeUpper)
		return wire.AppendBytes(b, field.CursorRanges, append(m, r.unknown.fields()...))
	}
	lower, upper := newPositionWriter(r.Lower.LedgerID), newPositionWriter(r.Upper.LedgerID)
	return appendRange(b, &lower, &upper, r.Lower.EntryID, r.Upper.EntryID)
}

// roomForARange is above the size of any range without unknown fields. So its lengths take one byte each.
const roomForARange = 64

// A positionWriter writes the positions of one ledger, whose fields all begin alike.
type positionWriter struct {
	ledger int64
	head   [16]byte // a field up to its entry ID
	size   int      // of the head
}

func newPositionWriter(ledger int64) positionWriter {
	w := positionWriter{ledger: ledger, head: [16]byte{2: tagLedgerID}}
	w.size = ledgerIDAt + binary.PutUvarint(w.head[ledgerIDAt:], uint64(ledger)) + 1
	w.head[w.size-1] = tagEntryID
	return w
}

// put writes a position's field at room[at:], and returns its end.
func (w *positionWriter) put(room *[roomForARange]byte, at int, tag byte, entry int64) int {
	*(*[16]byte)(room[at:]) = w.head
	// A range's numbers are usually as long as those of the range before. So the branches in
	// PutUvarint's loop are well predicted, and it is the quickest way here.
	end := at + w.size + binary.PutUvarint(room[at+w.size:], uint64(entry))
	room[at], room[at+1] = tag, byte(end-at-2)
	return end
}

// appendRange appends the field of a range that has no unknown fields.
func appendRange(b []byte, from, to *positionWriter, lower, upper int64) []byte {
	b = slices.Grow(b, roomForARange)
	room := (*[roomForARange]byte)(b[len(b) : len(b)+roomForARange])
	end := to.put(room, from.put(room, 2, tagLower, lower), tagUpper, upper)
	room[0], room[1] = tagRange, byte(end-2)
	return b[:len(b)+end]
}

// parseCursor reads a ManagedCursorInfo, and keeps no reference to it.
func parseCursor(payload []byte) (Cursor, error) {
	ranges, others, err := scanCursor(payload)
	if err != nil {
		return Cursor{}, err
	}
	if others, err = cursorSchema.Canonicalize(others); err != nil {
		return Cursor{}, errs.Corruptf("cursor: %w", err)
	}
	c := readCursorFields(wire.Canonical(others))
	if ranges == 0 {
		return c, nil
	}

	var b treeBuilder
	for at, n := 0, 0; n < ranges; {
		start, end, number, _ := nextCursorField(payload, at) // scanCursor met no error here
		at = end
		if number != field.CursorRanges {
			continue
		}
		var r Range
		if !r.readUsual(payload, start, end) {
			if err := r.read(payload[start:end]); err != nil {
				return Cursor{}, errs.Corruptf("cursor: individualDeletedMessages: %w", err)
			}
		}
		b.addRange(&r)
		n++
	}
	c.ranges = b.tree()
	c.noteStaleBatches()
	return c, nil
}

// scanCursor counts a cursor's ranges, and collects its other fields.
func scanCursor(payload []byte) (ranges int, others []byte, err error) {
	batches, words := 0, 0
	// The fields between two ranges are copied in one piece, which saves growing a
	// slice through millions of properties.
	collected := 0
	for at := 0; at < len(payload); {
		start, end, number, err := nextCursorField(payload, at)
		switch {
		case err != nil:
			return 0, nil, errs.Corruptf("cursor: %w", err)
		case number == field.ListLedgers:
			return 0, nil, errs.Corruptf("%w: it begins as a ledger list does, not as a cursor", errs.WrongKind)
		case number == field.CursorRanges:
			ranges++
			if collected < at {
				others = append(others, payload[collected:at]...)
			}
			collected = end
		case number == field.CursorBatches:
			batches++
			words += countWords(payload[start:end])
		}
		at = end
		if ranges+batches > list.MaxLen || words > maxWords {
			return 0, nil, checkCounts(ranges+batches, words)
		}
	}
	return ranges, append(others, payload[collected:]...), nil
}

// nextCursorField returns the end of the field at b[at:]. If the field is
// length-delimited, it also returns its number and the start of its value.
func nextCursorField(b []byte, at int) (start, end int, n protowire.Number, err error) {
	if b[at] == tagRange && at+1 < len(b) && b[at+1] < 0x80 {
		end = at + 2 + int(b[at+1])
		if end <= len(b) {
			return at + 2, end, field.CursorRanges, nil
		}
	}
	f, err := wire.Next(b[at:])
	end = at + len(f.Raw)
	if f.Type == protowire.BytesType {
		n = f.Number
	}
	return end - len(f.Bytes), end, n, err
}

// readCursorFields reads a canonical cursor that has no ranges.
func readCursorFields(m wire.Canonical) (c Cursor) {
	ledger, _ := m.CutInt(field.CursorLedgerID)
	c.CursorsLedgerID = when(ledger != noLedger, ledger)
	c.MarkDeleteLedgerID = cutInt(&m, field.CursorMarkDeleteLedgerID)
	c.MarkDeleteEntryID = cutInt(&m, field.CursorMarkDeleteEntryID)
	c.Properties = IntProperties{cutPairs(&m, field.CursorIntProperties)}
	c.LastActive = cutInt(&m, field.CursorLastActive)
	var batches treeBuilder
	var batch Batch
	for message, ok := m.CutBytes(field.CursorBatches); ok; message, ok = m.CutBytes(field.CursorBatches) {
		batch.read(message)
		batches.addBatch(&batch)
	}
	c.batches = batches.tree()
	c.CursorProperties = Properties{cutPairs(&m, field.CursorStringProperties)}
	c.IdleSince = cutIdleSince(&m)
	c.unknown = wire.Canonical([]byte(m)) // a copy, so as not to pin the batches' bytes
	return c
}

// cutIdleSince removes idleSince from the unknown fields, but only if it is as Pulsar writes it:
// first among them, not repeated, and in the fewest bytes. Writing it back then gives the same bytes.
func cutIdleSince(unknown *wire.Canonical) optional.Value[int64] {
	rest := *unknown
	value, ok := rest.CutInt(field.CursorIdleSince)
	shortest := len(*unknown)-len(rest) == 1+wire.SizeVarint(uint64(value))
	again := rest
	if _, repeated := again.CutInt(field.CursorIdleSince); !ok || !shortest || repeated {
		return optional.Value[int64]{}
	}
	*unknown = rest
	return optional.Of(value)
}

// read reads a canonical batch. It reuses b's DeleteSet.
func (b *Batch) read(m wire.Canonical) {
	position, _ := m.CutBytes(field.BatchPosition)
	b.Position, b.DeleteSet = readPosition(position), b.DeleteSet[:0]
	for word, ok := m.CutInt(field.BatchDeleteSet); ok; word, ok = m.CutInt(field.BatchDeleteSet) {
		b.DeleteSet = append(b.DeleteSet, word)
	}
	b.unknown = internFields(m)
}

// read reads a MessageRange in any valid encoding.
func (r *Range) read(message []byte) error {
	message, err := cursorSchema.Field(field.CursorRanges).Canonicalize(message)
	if err != nil {
		return err
	}
	m := wire.Canonical(message)
	lower, _ := m.CutBytes(field.RangeLower)
	upper, _ := m.CutBytes(field.RangeUpper)
	*r = Range{Lower: readPosition(lower), Upper: readPosition(upper), unknown: internFields(m)}
	return nil
}

// readUsual is the hot path of read, for the MessageRange at b[at:end]. It returns
// false unless the message is four numbers in order, and nothing else.
func (r *Range) readUsual(b []byte, at, end int) bool {
	at = r.Lower.readUsual(b, at, end, tagLower)
	return r.Upper.readUsual(b, at, end, tagUpper) == end
}

// readUsual returns the end of the position field at b[at:], or wire.Invalid.
func (p *Position) readUsual(b []byte, at, end int, tag byte) int {
	if at+1 >= end || b[at] != tag || b[at+1] >= 0x80 {
		return wire.Invalid
	}
	var ids [2]int64
	next, present := wire.Ints(ids[:], tagLedgerID, b, at+2, end)
	if present != 0b11 || next != at+2+int(b[at+1]) {
		return wire.Invalid
	}
	p.LedgerID, p.EntryID = ids[0], ids[1]
	return next
}
