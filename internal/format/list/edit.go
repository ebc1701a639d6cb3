package list

import (
	"cmp"
	"slices"
	"sort"
)

// Put returns l with entries inserted, or replacing the ledgers with their IDs.
// Of entries with one ID, the last wins. It may reorder entries.
func (l List) Put(entries []Entry) List {
	entries = lastOfEach(entries)
	b := builder{chunks: make([]*Chunk, 0, len(l.chunks)+1)}
	for _, c := range l.chunks {
		if len(entries) == 0 || entries[0].Values[ID] > c.lastID() {
			b.share(c)
			continue
		}
		n := sort.Search(len(entries), func(i int) bool { return entries[i].Values[ID] > c.lastID() })
		b.expect = len(c.rows) + len(entries)
		b.merge(c, entries[:n])
		entries = entries[n:]
	}
	b.expect = len(entries)
	for i := range entries {
		b.add(&entries[i])
	}
	return l.edited(b.finish())
}

// merge adds c's rows and entries, in order.
func (b *builder) merge(c *Chunk, entries []Entry) {
	b.closeChunk()
	next := 0
	for n := range entries {
		e := &entries[n]
		i, replaces := c.search(e.Values[ID])
		b.addRows(c, next, i)
		b.add(e)
		next = i
		if replaces {
			next++
		}
	}
	b.addRows(c, next, len(c.rows))
}

// Remove returns l without the given ledgers.
func (l List) Remove(ids []int64) List {
	ids = slices.Sorted(slices.Values(ids))
	b := builder{chunks: make([]*Chunk, 0, len(l.chunks))}
	for _, c := range l.chunks {
		b.closeChunk()
		b.expect = len(c.rows)
		next := 0
		for ; len(ids) > 0 && ids[0] <= c.lastID(); ids = ids[1:] {
			if i, ok := c.search(ids[0]); ok {
				b.addRows(c, next, i)
				next = i + 1
			}
		}
		b.addRest(c, next)
	}
	return l.edited(b.finish())
}

// TrimBefore returns l without the ledgers whose IDs are below id.
func (l List) TrimBefore(id int64) List {
	kept := l.chunks[l.chunkReaching(id):]
	if len(kept) == 0 {
		return List{tail: l.tail}
	}
	from, _ := kept[0].search(id)
	b := builder{expect: len(kept[0].rows) - from}
	b.addRest(kept[0], from)
	return l.edited(append(b.finish(), kept[1:]...))
}

// addRest adds c's rows from the given one on, sharing c if that is all of them.
func (b *builder) addRest(c *Chunk, from int) {
	if from == 0 {
		b.share(c)
		return
	}
	b.addRows(c, from, len(c.rows))
}

// edited returns l with new chunks. It joins neighbours that fit in one chunk, so
// that no sequence of edits leaves a list in many tiny chunks.
func (l List) edited(chunks []*Chunk) List {
	if len(chunks) < 2 {
		return newList(chunks, l.tail)
	}
	// Joining in place is safe, since joined never grows past what has been read.
	joined := chunks[:0]
	for len(chunks) > 0 {
		rows, text := len(chunks[0].rows), chunks[0].text
		n := 1
		for n < len(chunks) && rows+len(chunks[n].rows) <= chunkRows && text+chunks[n].text < chunkText {
			rows += len(chunks[n].rows)
			text += chunks[n].text
			n++
		}
		c := chunks[0]
		if n > 1 {
			b := builder{expect: rows}
			for _, part := range chunks[:n] {
				b.addRows(part, 0, len(part.rows))
			}
			c = b.finish()[0]
		}
		joined = append(joined, c)
		chunks = chunks[n:]
	}
	clear(joined[len(joined):cap(joined)])
	return newList(joined, l.tail)
}

// sorted rebuilds chunks whose ledgers were read out of order. As in a broker, the
// last of a repeated ID wins.
func sorted(chunks []*Chunk) []*Chunk {
	type place struct {
		id         int64
		chunk, row int32
	}
	places := make([]place, 0, newList(chunks, "").len)
	for n, c := range chunks {
		for i := range c.rows {
			places = append(places, place{c.rows[i].Values[ID], int32(n), int32(i)})
		}
	}
	// Sorting by position too is stable, and much faster than a stable sort.
	slices.SortFunc(places, func(a, b place) int {
		if a.id != b.id {
			return cmp.Compare(a.id, b.id)
		}
		return cmp.Or(cmp.Compare(a.chunk, b.chunk), cmp.Compare(a.row, b.row))
	})
	b := builder{expect: len(places)}
	for i, p := range places {
		if i == len(places)-1 || p.id != places[i+1].id {
			b.addRows(chunks[p.chunk], int(p.row), int(p.row)+1)
		}
	}
	return b.finish()
}

// lastOfEach sorts entries by ID, in place, and keeps the last of each ID.
func lastOfEach(entries []Entry) []Entry {
	for i := 1; i < len(entries); i++ {
		if entries[i-1].Values[ID] >= entries[i].Values[ID] {
			// CompactFunc keeps the first of each ID, which reversing makes the last.
			slices.Reverse(entries)
			slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Values[ID], b.Values[ID]) })
			return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Values[ID] == b.Values[ID] })
		}
	}
	return entries
}

// Cut returns the first n ledgers and the others, both without a tail. They share l's chunks but for one.
func (l List) Cut(n int) (first, rest List) {
	whole := 0
	for ; whole < len(l.chunks) && n >= len(l.chunks[whole].rows); whole++ {
		n -= len(l.chunks[whole].rows)
	}
	if n == 0 {
		return newList(l.chunks[:whole:whole], ""), newList(l.chunks[whole:], "")
	}
	c := l.chunks[whole]
	b := builder{chunks: l.chunks[:whole:whole], expect: n}
	b.addRows(c, 0, n)
	return newList(b.finish(), ""), l.TrimBefore(c.rows[n].Values[ID]).WithTail("")
}
