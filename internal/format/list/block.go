package list

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/ledgermeta/ledgermeta/internal/format/column"
	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

// A Block is a chunk in the native format:
//
//	rows | size | flags, seven value, driver and extra columns | text section
//
// The text is the chunk's drivers and extras, which hold all but the ledgers' numbers and flags.
type Block struct {
	method compress.Method
	data   []byte
	size   int // of the chunk, as protobuf

	sumOnce sync.Once
	sum     manifest.Sum

	// Location belongs to package segment. It says where this block was last stored.
	Location atomic.Value
}

// references has, for each value, the index of the value that helps to predict it, or ID for none.
// A ledger's size follows its entries, and its offload time follows its timestamp.
var references = [numValues]int{Size: Entries, OffloadedAt: Timestamp}

// How a row refers to the text tables in a driver or extra column. Entries stand
// in order of first use, so most rows have the same small code.
const (
	textNone = 0
	textNext = 1 // the first entry not yet used; above this, entry code-2
)

// workspace is the scratch space for coding one block.
type workspace struct {
	column.Encoder
	values, refs [column.MaxLen]int64
	out, text    []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (c *Chunk) encodeBlock(m compress.Method) *Block {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)

	out := binary.AppendUvarint(w.out[:0], uint64(len(c.rows)))
	out = binary.AppendUvarint(out, uint64(c.size))
	codes := w.values[:len(c.rows)]
	for i := range c.rows {
		codes[i] = int64(c.rows[i].Flags)
	}
	out = w.Append(out, codes, nil)

	for value := range numValues {
		values := gather(w.values[:], c.rows, value, value)
		out = w.Append(out, values, w.references(c.rows, value))
	}

	used := 0
	for i := range c.rows {
		codes[i], used = textCode(c.rows[i].driver, used)
	}
	out = w.Append(out, codes, nil)
	used = 0
	for i := range c.rows {
		codes[i], used = textCode(c.rows[i].extra, used)
	}
	out = w.Append(out, codes, nil)

	w.text = w.text[:0]
	for _, driver := range c.drivers[1:] {
		w.text = appendDelimited(w.text, driver)
	}
	for _, extra := range c.extras[1:] {
		w.text = appendDelimited(appendDelimited(w.text, extra.Offload), extra.Ledger)
	}
	w.out = column.AppendSection(out, w.text, m)

	b := &Block{method: m, data: bytes.Clone(w.out), size: int(c.size)}
	c.block.Store(b)
	return b
}

// presence returns the flag that says whether a row has a value, or 0 for the ID.
func presence(value int) Flags { return 1 << value &^ HasOffload }

// gather copies Values[value] into space from each row in which Values[having] is present.
func gather(space []int64, rows []Row, value, having int) []int64 {
	flag := presence(having)
	n := 0
	for i := range rows {
		if r := &rows[i]; r.Flags&flag == flag {
			space[n] = r.Values[value]
			n++
		}
	}
	return space[:n]
}

func (w *workspace) references(rows []Row, value int) []int64 {
	if references[value] == ID {
		return nil
	}
	return gather(w.refs[:], rows, references[value], value)
}

// textCode returns the code for a table index, given how many of the table's entries earlier rows used.
func textCode(index uint16, used int) (code int64, nowUsed int) {
	switch {
	case index == 0:
		return textNone, used
	case int(index) > used:
		return textNext, used + 1
	}
	return int64(index) + 1, used
}

func appendDelimited[T ~string | ~[]byte](dst []byte, v T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(v))), v...)
}

// readBlockHeader reads a block's row count, and its size as protobuf.
func readBlockHeader(r *column.Reader, maxSize int) (rows, size int) {
	rows = r.Count("row count", column.MaxLen)
	size = r.Count("block size", maxSize)
	if rows == 0 || size < rows*minLedgerSize {
		r.Fail("a block's row count does not match its size")
	}
	return rows, size
}

// parseBlock reads a block of at most maxSize bytes of protobuf.
func parseBlock(data []byte, m compress.Method, maxSize int) (*Chunk, error) {
	r := &column.Reader{Data: data}
	n, size := readBlockHeader(r, maxSize)
	if r.Err != nil {
		return nil, r.Err
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)

	c := &Chunk{rows: make([]Row, n), drivers: noDrivers, extras: noExtras}
	w.readNumbers(r, c.rows)
	drivers, extras := w.readTextCodes(r, c.rows)
	// The limit is generous: size counts every byte of the text but its length prefixes, and
	// more tags and lengths than the text has prefixes.
	text, err := r.Section(w.text[:0], m.Algorithm, size+size/2)
	if err != nil {
		return nil, err
	}
	c.readTables(r, text, drivers, extras)
	if r.Err != nil {
		return nil, r.Err
	}
	w.text = text

	c.size = c.measure()
	if c.size != int64(size) {
		r.Fail("a block does not have its declared size")
	}
	if !ascending([]*Chunk{c}) {
		r.Fail("ledger IDs do not ascend")
	}
	c.block.Store(&Block{method: m, data: bytes.Clone(data), size: size})
	return c, r.Err
}

func (w *workspace) readNumbers(r *column.Reader, rows []Row) {
	flags := w.values[:len(rows)]
	r.Column(flags, nil)
	everywhere := ^Flags(0)
	for i, f := range flags {
		if (i == 0 || f != flags[i-1]) && (int64(Flags(f)) != f || !Flags(f).valid()) {
			r.Fail("a ledger has impossible flags")
		}
		rows[i].Flags = Flags(f)
		everywhere &= Flags(f)
	}
	for value := range numValues {
		flag := presence(value)
		n := len(rows)
		if everywhere&flag != flag {
			n = len(gather(w.values[:], rows, value, value))
		}
		values := w.values[:n]
		r.Column(values, w.references(rows, value))
		scatter(rows, value, values)
	}
}

// scatter is the reverse of gather.
func scatter(rows []Row, value int, values []int64) {
	if len(values) == len(rows) {
		for i, v := range values {
			rows[i].Values[value] = v
		}
		return
	}
	flag := presence(value)
	for i := 0; len(values) > 0; i++ {
		if r := &rows[i]; r.Flags&flag == flag {
			r.Values[value] = values[0]
			values = values[1:]
		}
	}
}

// readTextCodes points rows at the text tables, and returns the tables' lengths.
func (w *workspace) readTextCodes(r *column.Reader, rows []Row) (drivers, extras int) {
	codes := w.values[:len(rows)]
	drivers = readIndexes(r, codes)
	for i, index := range codes {
		rows[i].driver = uint16(index)
	}
	extras = readIndexes(r, codes)
	for i, index := range codes {
		rows[i].extra = uint16(index)
	}
	return drivers, extras
}

// readIndexes reads a column of text codes as table indexes, and returns the
// highest.
func readIndexes(r *column.Reader, codes []int64) (used int) {
	r.Column(codes, nil)
	for i, code := range codes {
		switch {
		case code == textNone:
		case code == textNext:
			used++
			codes[i] = int64(used)
		case code > textNext && code <= int64(used)+1:
			codes[i] = code - 1
		default:
			r.Fail("a ledger refers to text that is not there")
			return 0
		}
	}
	return used
}

// readTables fills c's tables from text, and checks that they suit c's rows.
func (c *Chunk) readTables(r *column.Reader, text []byte, drivers, extras int) {
	r.Data = text
	for range drivers {
		driver := r.Delimited("driver")
		if !driverSchema.IsCanonical(driver, 0) {
			r.Fail("a driver is not canonical protobuf")
		}
		c.drivers = append(c.drivers, wire.Canonical(driver))
		c.text += len(driver)
	}
	for range extras {
		offload := r.Delimited("extra")
		ledger := r.Delimited("extra")
		if len(offload)+len(ledger) == 0 || !validExtra(offload, ledger) {
			r.Fail("a ledger's other fields are not canonical protobuf")
		}
		c.extras = append(c.extras, Extra{wire.Canonical(offload), wire.Canonical(ledger)})
		c.text += len(offload) + len(ledger)
	}
	if r.End() != nil {
		return
	}
	for i := range c.rows {
		if row := &c.rows[i]; row.Flags&HasOffload == 0 && (row.driver != 0 || c.Extra(row).Offload != "") {
			r.Fail("a ledger has offload fields, but no offload context")
		}
	}
}
