package ledgerinfo

import (
	"iter"
	"math"

	"github.com/ledgermeta/ledgermeta/internal/format/list"
)

// Backlog returns the number of entries up to and including last that are not
// acknowledged. An entry counts even if some of its messages are acknowledged.
//
// Pass the current list. The entries of a ledger that the list does not have yet are not counted.
// If last lies in such a ledger, nor are those of the ledger that the list still shows as open.
//
// The first call with a new version of the list reads every range. Later calls, on any copy of
// the cursor, read only what has changed.
func (c Cursor) Backlog(in Info, last Position) int64 {
	if end, terminated := in.Terminated().Get(); terminated && last.Compare(end) > 0 {
		last = end
	}
	counter := gapCounter{
		in:      in,
		version: versionOf(in),
		regular: !c.ranges.irregular,
		last:    last.key(),
		acked:   c.mark(),
	}
	if c.ranges.root != nil {
		counter.add(c.ranges.root)
	}
	return addCounts(counter.total, in.Count(counter.acked.position(), last))
}

// A listVersion identifies the ledgers of one Info. They are immutable, so their address does.
type listVersion struct {
	chunks **list.Chunk
	length int
	open   *list.Row // a termination can close the last ledger without changing it
}

func versionOf(in Info) listVersion {
	chunks := list.List(in).Chunks()
	if len(chunks) == 0 {
		return listVersion{}
	}
	return listVersion{&chunks[0], len(chunks), in.openRow()}
}

// A gapCount is what a node remembers of its last count: the entries between its own ranges.
type gapCount struct {
	version listVersion
	start   key // the lower end of its first range
	entries int64
}

// A gapCounter adds up the entries between ranges, from the first range on.
type gapCounter struct {
	in      Info
	version listVersion
	regular bool
	last    key

	acked key // entries up to here have been counted, or are acknowledged
	total int64

	// These cache the length of the ledger of the latest gap, which most gaps share with the one before.
	ledger, length int64
	hasLength      bool
}

// add counts the gaps before and between a node's ranges, and reports whether any are left to count after them.
func (g *gapCounter) add(n *node) bool {
	if !g.regular || g.last.less(n.last) {
		return g.addEach(n)
	}
	counted := g.gapsWithin(n)
	if counted.start.less(g.acked) { // the mark-delete position has overtaken some of its ranges
		return g.addEach(n)
	}
	g.addGap(counted.start)
	g.total = addCounts(g.total, counted.entries)
	g.acked = n.last
	return true
}

// gapsWithin returns the count of a node that ends by g.last, and has the node remember it.
// Copies of the cursor may do so at the same time, and for any list; each uses only a count for its own.
func (g *gapCounter) gapsWithin(n *node) *gapCount {
	if counted := n.gaps.Load(); counted != nil && counted.version == g.version {
		return counted
	}
	first := n.firstRange()
	within := *g
	within.acked, within.total = first.Lower.key(), 0
	within.addEach(n)
	counted := &gapCount{g.version, first.Lower.key(), within.total}
	n.gaps.Store(counted)
	return counted
}

// addEach is add without the node's own count. It goes through a branch's children, or a leaf's ranges.
func (g *gapCounter) addEach(n *node) bool {
	var space childArray
	for _, child := range n.appendChildren(space[:0]) {
		if !g.add(child) {
			return false
		}
	}
	var r Range
	for reader := (leafReader{items: n.items}); !reader.done(); {
		reader.readRange(&r)
		if !r.Lower.key().less(g.last) {
			return false
		}
		g.addGap(r.Lower.key())
		if g.acked.less(r.Upper.key()) {
			g.acked = r.Upper.key()
		}
	}
	return true
}

// addGap counts the entries from those acknowledged up to a key.
// Most gaps lie within one ledger, and for those it is a quicker Info.Count.
func (g *gapCounter) addGap(upTo key) {
	isExtreme := min(upTo.entry, g.acked.entry) < beforeFirst || max(upTo.entry, g.acked.entry) == math.MaxInt64
	if upTo.ledger != g.acked.ledger || isExtreme {
		g.total = addCounts(g.total, g.in.Count(g.acked.position(), upTo.position()))
		return
	}
	if !g.hasLength || g.ledger != upTo.ledger {
		g.ledger, g.length, g.hasLength = upTo.ledger, g.in.lengthOf(upTo.ledger), true
	}
	first, end := g.acked.entry+1, min(upTo.entry+1, g.length)
	g.total = addCounts(g.total, max(end-first, 0))
}

// Unacked yields the entries that [Cursor.Backlog] counts, in order, as for redelivery.
func (c Cursor) Unacked(in Info, last Position) iter.Seq[Position] {
	return func(yield func(Position) bool) {
		acked := c.mark().position()
		for r := range c.Ranges() {
			if r.Lower.Compare(last) >= 0 {
				break
			}
			if !in.yieldEntries(acked, r.Lower, yield) {
				return
			}
			if r.Upper.Compare(acked) > 0 {
				acked = r.Upper
			}
		}
		in.yieldEntries(acked, last, yield)
	}
}

// yieldEntries yields the entries that Count counts. It returns false if yield did.
func (in Info) yieldEntries(after, upTo Position, yield func(Position) bool) bool {
	for run := range in.runs(after, upTo) {
		for entry := run.first; entry < run.end; entry++ {
			if !yield(Position{LedgerID: run.ledger, EntryID: entry}) {
				return false
			}
		}
	}
	return true
}
