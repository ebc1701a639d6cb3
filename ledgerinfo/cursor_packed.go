package ledgerinfo

import (
	"encoding/binary"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/column"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/scratch"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
)

// A packed cursor has its ranges in columns, and all else as protobuf:
//
//	range count | blocks of four columns | count and indexes of unusual ranges | section
//
// The ends of the ranges are taken as one run of positions, and each is stored as the
// step from the one before. Steps wrap around, so any order survives. A range is unusual
// if it has unknown fields; it is then among the protobuf too. See docs/formats.md.

// minRangeSize is the length of a range with four small numbers, as protobuf.
const minRangeSize = 14

// A rangeBlock holds the columns of up to column.MaxLen ranges, and the space to encode them.
type rangeBlock struct {
	column.Encoder
	lowerLedger, lowerEntry, upperLedger, upperEntry [column.MaxLen]int64
}

var rangeBlocks = sync.Pool{New: func() any { return new(rangeBlock) }}

func (b *rangeBlock) columns(n int) [4][]int64 {
	return [...][]int64{b.lowerLedger[:n], b.lowerEntry[:n], b.upperLedger[:n], b.upperEntry[:n]}
}

// stepTo returns the step from p to q. If q is in another ledger, entries is q's own entry ID.
func (p *Position) stepTo(q *Position) (ledgers, entries int64) {
	if q.LedgerID != p.LedgerID {
		return q.LedgerID - p.LedgerID, q.EntryID
	}
	return 0, q.EntryID - p.EntryID
}

// stepFrom is the reverse of stepTo: it sets p to where a step from start leads.
func (p *Position) stepFrom(start *Position, ledgers, entries int64) {
	if ledgers == 0 {
		entries += start.EntryID
	}
	p.LedgerID, p.EntryID = start.LedgerID+ledgers, entries
}

// fieldSize returns the length of a range's field.
func (r *Range) fieldSize() int {
	if r.hasUnknown() {
		return len(r.appendField(nil))
	}
	return r.usualSize()
}

// usualSize returns the length of a range's field, if it has no unknown fields.
func (r *Range) usualSize() int {
	const tagsAndLengths = minRangeSize - 4
	return tagsAndLengths +
		wire.SizeVarint(uint64(r.Lower.LedgerID)) + wire.SizeVarint(uint64(r.Lower.EntryID)) +
		wire.SizeVarint(uint64(r.Upper.LedgerID)) + wire.SizeVarint(uint64(r.Upper.EntryID))
}

// rangesPerRun is how many ranges one core packs at a time.
const rangesPerRun = 8 * column.MaxLen

// A packedRun is the blocks of some consecutive ranges.
type packedRun struct {
	blocks  *scratch.Buffer
	unusual []unusualRange
}

// An unusualRange is one that has unknown fields.
type unusualRange struct {
	Range
	index int
}

// appendPacked appends c's record, with its ranges in columns.
func (c *Cursor) appendPacked(dst []byte, codec *envelope.Codec) ([]byte, error) {
	size, count := c.Size(), c.ranges.len()
	if err := codec.CheckSize(size); err != nil {
		return nil, err
	}
	runs := make([]packedRun, (count+rangesPerRun-1)/rangesPerRun)
	_ = parallel.Do(len(runs), parallel.Cores(count*minRangeSize), func(n int) error {
		runs[n] = packRun(c.ranges, n*rangesPerRun)
		return nil
	})
	var unusual []unusualRange
	var unusualOnly treeBuilder
	for _, run := range runs {
		defer run.blocks.Release()
		unusual = append(unusual, run.unusual...)
	}
	for i := range unusual {
		unusualOnly.addRange(&unusual[i].Range)
	}
	rest := *c
	rest.ranges = unusualOnly.tree()
	text := rest.appendProto(nil, nil)

	h := codec.Form()
	h.Body, h.Size = envelope.PackedCursor, int(size)
	return h.Append(dst, func(b []byte) []byte {
		b = binary.AppendUvarint(b, uint64(count))
		for _, run := range runs {
			b = append(b, run.blocks.B...)
		}
		b = binary.AppendUvarint(b, uint64(len(unusual)))
		next := 0
		for _, r := range unusual {
			b = binary.AppendUvarint(b, uint64(r.index-next))
			next = r.index + 1
		}
		return column.AppendSection(b, text, h.Method)
	}), nil
}

// packRun packs the run that begins with the range at an index.
func packRun(ranges tree, first int) packedRun {
	b := rangeBlocks.Get().(*rangeBlock)
	defer rangeBlocks.Put(b)
	run := packedRun{blocks: scratch.Get(2 * rangesPerRun)}
	// The range before the run is read too, since the first step starts at its end.
	var last Position
	index, end := max(first-1, 0), min(first+rangesPerRun, ranges.len())
	for some := range ranges.rangesFrom(index) {
		for n := range some {
			r, i := &some[n], index%column.MaxLen
			if index >= first {
				b.lowerLedger[i], b.lowerEntry[i] = last.stepTo(&r.Lower)
				b.upperLedger[i], b.upperEntry[i] = r.Lower.stepTo(&r.Upper)
				if r.hasUnknown() {
					run.unusual = append(run.unusual, unusualRange{*r, index})
				}
				if i == column.MaxLen-1 || index == end-1 {
					for _, values := range b.columns(i + 1) {
						run.blocks.B = b.Append(run.blocks.B, values, nil)
					}
				}
			}
			last.LedgerID, last.EntryID = r.Upper.LedgerID, r.Upper.EntryID
			index++
			if index == end {
				return run
			}
		}
	}
	return run
}

// parsePacked is the reverse of appendPacked.
func parsePacked(h envelope.Header, body []byte) (Cursor, error) {
	r := &column.Reader{Data: body}
	count := r.Count("range count", h.Size/minRangeSize)
	if err := checkCounts(count, 0); err != nil {
		return Cursor{}, err
	}
	ranges := readRangeColumns(r, count)
	unusual := make([]int, r.Count("count of unusual ranges", min(count, len(r.Data))))
	next := 0
	for n := range unusual {
		unusual[n] = next + r.Count("index of an unusual range", count-next-1)
		next = unusual[n] + 1
	}
	text, err := r.Section(nil, h.Method.Algorithm, h.Size)
	if err != nil {
		return Cursor{}, errs.Corruptf("packed cursor: %w", err)
	}

	c, err := parseCursor(text)
	if err != nil {
		return Cursor{}, err
	}
	if c.ranges.len() != len(unusual) {
		return Cursor{}, errs.Corruptf("packed cursor: it has %d of its %d unusual ranges",
			c.ranges.len(), len(unusual))
	}
	otherSize := int64(len(text)) - c.ranges.size()
	c.ranges = withUnusual(ranges, c.ranges, unusual)
	if size := otherSize + c.ranges.size(); size != int64(h.Size) {
		return Cursor{}, errs.Corruptf("packed cursor: declared size is %d bytes, but it holds %d", h.Size, size)
	}
	c.noteStaleBatches()
	return c, c.checkCounts()
}

// withUnusual returns ranges with those of unusual in place of the ones at indexes.
func withUnusual(ranges, unusual tree, indexes []int) tree {
	if len(indexes) == 0 {
		return ranges
	}
	var all treeBuilder
	replacements := rangesIn(unusual.leaves())
	i := 0
	for r := range (Cursor{ranges: ranges}).Ranges() {
		if len(indexes) > 0 && indexes[0] == i {
			r, indexes = *replacements.next(), indexes[1:]
			replacements.skip()
		}
		all.addRange(&r)
		i++
	}
	return all.tree()
}

// readRangeColumns reads count ranges.
func readRangeColumns(r *column.Reader, count int) tree {
	const minBlockSize = 4 * 5 // four columns of constants
	if blocks := (count + column.MaxLen - 1) / column.MaxLen; blocks*minBlockSize > len(r.Data) {
		r.Fail("the ranges are cut short")
	}
	if count == 0 || r.Err != nil {
		return tree{}
	}
	b := rangeBlocks.Get().(*rangeBlock)
	defer rangeBlocks.Put(b)
	var ranges treeBuilder
	var next Range
	for ; count > 0 && r.Err == nil; count -= column.MaxLen {
		n := min(count, column.MaxLen)
		for _, values := range b.columns(n) {
			r.Column(values, nil)
		}
		for i := range n {
			next.Lower.stepFrom(&next.Upper, b.lowerLedger[i], b.lowerEntry[i])
			next.Upper.stepFrom(&next.Lower, b.upperLedger[i], b.upperEntry[i])
			ranges.addRange(&next)
		}
	}
	return ranges.tree()
}
