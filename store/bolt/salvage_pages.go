package bolt

import (
	"bytes"
	"io"
	"slices"
	"strconv"

	"go.etcd.io/bbolt"
)

// bbolt never changes a page in place, so a file is full of old entries and old data,
// with checksums as good as those of the present ones. Whatever is found is therefore
// marked as current or not, by the page that it lies in.

// finds are all that a file's pages hold.
type finds struct {
	entries map[string][]foundEntry // by path
	data    map[int64][]foundData   // by the node's ID
	names   map[string]bool         // the paths that damaged entries seem to have
	format  int                     // as the marker gives it, or 0

	treeHasGap bool // so there may be current pages that nothing leads to
}

// A foundEntry has passed its checksum.
type foundEntry struct {
	entry
	current bool
}

// foundData has yet to be read and checked.
type foundData struct {
	*io.SectionReader
	current bool
}

// dataKeySize is that of a node's ID.
const dataKeySize = 8

// A gathering collects the finds of one commit. It opens each page at most twice.
type gathering struct {
	finds
	img  image
	meta meta
	seen []bool // by page ID

	free        []uint64
	freeIsSound bool // the list was read, and no page of the tree is on it
}

func gather(img image, m meta) *finds {
	g := gathering{img: img, meta: m, seen: make([]bool, img.pages())}
	g.entries = map[string][]foundEntry{}
	g.data = map[int64][]foundData{}
	g.names = map[string]bool{}
	g.free, g.freeIsSound = img.freePages(m)
	g.buckets()
	g.sweep()
	return &g.finds
}

// buckets follows the root page, which is one leaf with an element for each bucket. Their
// names do not matter: what a key and its value are shows in themselves.
func (g *gathering) buckets() {
	const bucketCount = 3
	root, ok := g.open(g.meta.root)
	if !ok || !root.inPlace {
		g.treeHasGap = true
		return
	}
	table := g.table(root.page, leafPage)
	if len(table) != bucketCount {
		g.treeHasGap = true
	}
	for _, e := range table {
		g.bucket(io.NewSectionReader(root, e.start+e.keySize, e.valueSize))
	}
}

func (g *gathering) bucket(value *io.SectionReader) {
	header, err := read(value, 0, bucketHeader)
	if err != nil {
		g.treeHasGap = true
		return
	}
	if root := host.Uint64(header); root != 0 {
		g.descend(root, nil, 0)
		return
	}
	header, err = read(value, bucketHeader, pageHeader)
	if err != nil {
		g.treeHasGap = true
		return
	}
	inline := pageOf(0, header, io.NewSectionReader(value, bucketHeader, value.Size()-bucketHeader))
	g.leaf(inline, true)
}

// open returns false for a page that it has returned before, so every walk ends.
func (g *gathering) open(id uint64) (loosePage, bool) {
	p, ok := g.img.page(id)
	if !ok || g.seen[id] {
		return loosePage{}, false
	}
	g.seen[id] = true
	return p, true
}

// descend gathers the tree below a page. firstKey is what its branch says it begins with.
func (g *gathering) descend(id uint64, firstKey []byte, depth int) {
	if depth > maxDepth {
		g.treeHasGap = true
		return
	}
	p, ok := g.open(id)
	if !ok {
		g.treeHasGap = true
		return
	}
	if p.inPlace && overlaps(g.free, p) {
		// Either the way here or the free list is wrong, and nothing says which.
		g.freeIsSound = false
	}
	current := p.inPlace && g.inUse(id)
	if !current || p.kind != leafPage && p.kind != branchPage {
		g.treeHasGap = true
	}
	if p.kind != branchPage {
		g.leaf(p.page, current && !g.beginsElsewhere(p.page, firstKey))
		return
	}
	// A branch that was written to the wrong place may be old, and lead to old leaves.
	if !p.inPlace {
		return
	}
	for _, e := range g.table(p.page, branchPage) {
		key, _ := keyOf(p.page, e) // without it, the child is only checked less
		g.descend(e.child, key, depth+1)
	}
}

// inUse reports whether a page is part of the commit, for all that the free list says.
func (g *gathering) inUse(id uint64) bool {
	_, free := slices.BinarySearch(g.free, id)
	return !free && id < g.meta.pages
}

// beginsElsewhere reports whether a leaf begins with a sound entry other than the one
// that its branch names. So does an old leaf whose replacement never reached the disk.
func (g *gathering) beginsElsewhere(p page, firstKey []byte) bool {
	table := g.table(p, leafPage)
	if firstKey == nil || len(table) == 0 {
		return false
	}
	key, ok := keyOf(p, table[0])
	if !ok || bytes.Equal(key, firstKey) {
		return false
	}
	_, sound := entryOf(p, table[0], key)
	return sound
}

// sweep gathers the leaves that the tree did not lead to. Every page is either free or
// in a tree, so one that is not free lies below a gap, and is current.
func (g *gathering) sweep() {
	for id := uint64(metaPages); id < g.img.pages(); id++ {
		p, ok := g.img.page(id)
		if !ok || !p.inPlace || p.kind != leafPage {
			continue
		}
		inUse := g.freeIsSound && g.inUse(id)
		if !g.seen[id] {
			g.leaf(p.page, inUse && g.treeHasGap)
		}
		// What a leaf overflows into is a node's data, whatever it looks like.
		if inUse && id+p.overflow < g.meta.pages && !overlaps(g.free, p) {
			id += p.overflow
		}
	}
}

// table returns a page's elements, each read by itself so that a damaged one spoils no
// other. Some may be nonsense, which no checksum will then confirm.
func (g *gathering) table(p page, kind uint16) []element {
	first, err := read(p, pageHeader, elementSize)
	if err != nil {
		return nil
	}
	// The first key begins where the table ends. That gives the count a second time, in
	// case the header has it too low. bbolt splits a page before its table overflows.
	count := max(p.count, parseElement(kind, first).start/elementSize)
	count = min(count, (min(g.img.pageSize, p.Size())-pageHeader)/elementSize)
	raw, err := read(p, pageHeader, count*elementSize)
	if err != nil {
		return nil
	}
	table := make([]element, count)
	for i := range count {
		table[i] = parseElement(kind, raw[i*elementSize:])
		table[i].start += pageHeader + i*elementSize
	}
	return table
}

func (g *gathering) leaf(p page, current bool) {
	for _, e := range g.table(p, leafPage) {
		key, ok := keyOf(p, e)
		if !ok {
			continue
		}
		path, isPath := pathOf(key)
		found, sound := entryOf(p, e, key)
		switch {
		case isPath && sound:
			g.entries[path] = append(g.entries[path], foundEntry{found, current})
		case len(key) == dataKeySize:
			g.addData(p, e, key, current)
		case isPath:
			g.names[path] = true
		case current && bytes.Equal(key, formatKey):
			g.readFormat(p, e)
		}
	}
}

func (g *gathering) addData(p page, e element, key []byte, current bool) {
	start := e.start + e.keySize
	// This bounds what reading the value will allocate, by the size of the file.
	if start+e.valueSize > p.Size() {
		return
	}
	id := int64(be.Uint64(key))
	g.data[id] = append(g.data[id], foundData{io.NewSectionReader(p, start, e.valueSize), current})
}

func (g *gathering) readFormat(p page, e element) {
	const longest = 9 // digits
	if text, err := read(p, e.start+e.keySize, min(e.valueSize, longest)); err == nil {
		g.format, _ = strconv.Atoi(string(text)) // a damaged one says nothing
	}
}

func keyOf(p page, e element) ([]byte, bool) {
	if e.keySize == 0 || e.keySize > bbolt.MaxKeySize {
		return nil, false
	}
	key, err := read(p, e.start, e.keySize)
	return key, err == nil
}

// entryOf returns false unless the element's value is a sound entry. It ignores the
// value's stated size, since the checksum decides.
func entryOf(p page, e element, key []byte) (entry, bool) {
	value, err := read(p, e.start+e.keySize, entrySize)
	if err != nil {
		return entry{}, false
	}
	found, err := decodeEntry(key, value)
	return found, err == nil
}
