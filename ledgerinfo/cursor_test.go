package ledgerinfo_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

func plainCursor(c ledgerinfo.Cursor) []byte {
	return must(ledgerinfo.EncodeCursor(nil, c, fixture.Plain))
}

// encodeChecked returns c's record, after reading it back.
func encodeChecked(t fataler, c ledgerinfo.Cursor, form *codec.Codec) []byte {
	record := must(ledgerinfo.EncodeCursor(nil, c, form))
	got, err := ledgerinfo.DecodeCursor(record, nil)
	if err != nil || !bytes.Equal(plainCursor(got), plainCursor(c)) {
		t.Fatalf("%d ranges came back as %d others: %v", c.RangeCount(), got.RangeCount(), err)
	}
	return record
}

func TestSizesOfALargeCursor(t *testing.T) {
	pulsars := fixture.Read(t, "cases/cursor-100000.zstd.bin")
	c := must(ledgerinfo.DecodeCursor(pulsars, nil))
	for form, limit := range map[*codec.Codec]int{codec.Default(): len(pulsars), fixture.Native: 85_000} {
		if size := len(encodeChecked(t, c, form)); size > limit {
			t.Errorf("%+v takes %d bytes, want at most %d", form.Options(), size, limit)
		}
	}
}

func TestACursorThatIsSpreadOverManyLedgersStaysSmall(t *testing.T) {
	// The limits are what the reference encoder of zstd makes of these cursors at level 3.
	for ledgerLength, limit := range map[int64]int{2: 4738, 6: 2982, 20: 1914, 60: 1795} {
		c := fixture.NewTopic(1).ShapedCursor(1500, fixture.Shape{MaxGap: 1, MaxRun: 1, LedgerLength: ledgerLength})
		if size := len(encodeChecked(t, c, codec.Default())); size > limit {
			t.Errorf("with %d entries to a ledger it takes %d bytes, want at most %d", ledgerLength, size, limit)
		}
	}
}

func TestARangeWithLongUnknownFieldsSurvivesInACursorOfManyLedgers(t *testing.T) {
	c := fixture.NewTopic(1).ShapedCursor(1500, fixture.Shape{MaxGap: 1, MaxRun: 1, LedgerLength: 2})
	long := "\x0a\x04\x08\x01\x10\x02\x12\x04\x08\x01\x10\x03\x4a\x78" + strings.Repeat("\xff", 120)
	record := append(plainCursor(c), "\x22\x86\x01"+long...)
	encodeChecked(t, must(ledgerinfo.DecodeCursor(record, nil)), codec.Default())
}

func TestAMillionPackedRangesFitAStockServer(t *testing.T) {
	c := fixture.NewTopic(1).ShapedCursor(1_000_000, fixture.ShortRuns)
	const longPath = 4096
	if size := len(encodeChecked(t, c, fixture.Native)); size+longPath > zksize.StockLimit {
		t.Errorf("they take %d bytes", size)
	}
}

func TestCursorsOfEveryShapeAndLengthSurvive(t *testing.T) {
	for _, shape := range []fixture.Shape{
		fixture.ShortRuns, fixture.EveryOther, fixture.LongRuns,
		{MaxGap: 1, MaxRun: 1, LedgerLength: 20},
		{MaxGap: 1 << 40, MaxRun: 1 << 20, LedgerLength: 1 << 60},
	} {
		// These counts lie around the ends of a block of columns and of a frame.
		for _, n := range []int{0, 1, 300, 1023, 1024, 1025, 20_000, 20_001} {
			c := fixture.NewTopic(uint64(n)).ShapedCursor(n, shape)
			c.CursorProperties = c.CursorProperties.With("note", strings.Repeat("x", n%2*500))
			encodeChecked(t, c, nil)
			encodeChecked(t, c, fixture.Codec(codec.Options{Compression: codec.LZ4}))
			encodeChecked(t, c, fixture.Native)
		}
	}
}

func TestRangesInAnyOrderSurvive(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	extremes := []int64{math.MinInt64, -1, 0, 1, math.MaxInt64}
	for name, spoil := range map[string]func(all []ledgerinfo.Range, i int){
		"out of order": func(all []ledgerinfo.Range, i int) { all[0], all[i] = all[i], all[0] },
		"inverted":     func(all []ledgerinfo.Range, i int) { all[i].Lower, all[i].Upper = all[i].Upper, all[i].Lower },
		"overlapping":  func(all []ledgerinfo.Range, i int) { all[i].Upper.EntryID += 1000 },
		"extreme": func(all []ledgerinfo.Range, i int) {
			all[i].Lower.LedgerID = extremes[rng.IntN(len(extremes))]
			all[i].Upper.EntryID = extremes[rng.IntN(len(extremes))]
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, times := range []int{1, 50, 5000} {
				c := fixture.NewTopic(1).Cursor(3000)
				ranges := slices.Collect(c.Ranges())
				for range times {
					spoil(ranges, rng.IntN(len(ranges)))
				}
				if c = c.WithRanges(slices.Values(ranges)); !slices.Equal(slices.Collect(c.Ranges()), ranges) {
					t.Fatal("the cursor has other ranges than it was given")
				}
				encodeChecked(t, c, nil)
				encodeChecked(t, c, fixture.Native)
			}
		})
	}
}

func TestUnusualRangesKeepTheirPlacesInALongPackedCursor(t *testing.T) {
	c := fixture.NewTopic(1).Cursor(30_000)
	ranges := slices.Collect(c.Ranges())
	for _, i := range []int{0, 8191, 8192, 20_000, 29_999} {
		ranges[i] = unusualRange()
	}
	encodeChecked(t, c.WithRanges(slices.Values(ranges)), fixture.Native)
}

func TestNativeCursorsArePacked(t *testing.T) {
	c := fixture.NewTopic(1).Cursor(1000)
	for form, want := range map[*codec.Codec]bool{codec.Default(): false, fixture.Native: true} {
		record := encodeChecked(t, c, form)
		if h := must(codec.Inspect(record)); (h.Body == codec.PackedCursor) != want {
			t.Errorf("%+v writes a body of kind %v", form.Options(), h.Body)
		}
	}
	if _, err := ledgerinfo.Decode(encodeChecked(t, c, fixture.Native), nil); !errors.Is(err, ledgerinfo.ErrCorrupt) {
		t.Errorf("reading a packed cursor as a list gives %v", err)
	}
}

func TestAPackedCursorIsHeldToTheSizeLimit(t *testing.T) {
	c := fixture.NewTopic(1).Cursor(1000)
	tight := fixture.Codec(codec.Options{Format: codec.Native, MaxSize: len(plainCursor(c)) - 1})
	_, errEncode := ledgerinfo.EncodeCursor(nil, c, tight)
	_, errDecode := ledgerinfo.DecodeCursor(encodeChecked(t, c, fixture.Native), tight)
	if !errors.Is(errEncode, codec.ErrTooLarge) || !errors.Is(errDecode, codec.ErrTooLarge) {
		t.Errorf("encoding gives %v, and decoding %v", errEncode, errDecode)
	}
}

func TestAPackedCursorMustHaveTheSizeThatItDeclares(t *testing.T) {
	h, body, _ := envelope.Parse(encodeChecked(t, fixture.NewTopic(1).Cursor(1000), fixture.Native))
	size := h.Size
	for _, h.Size = range []int{size - 1, size + 1} {
		record := h.Append(nil, func(b []byte) []byte { return append(b, body...) })
		if _, err := ledgerinfo.DecodeCursor(record, nil); !errors.Is(err, ledgerinfo.ErrCorrupt) {
			t.Errorf("a cursor of %d bytes that declares %d gives %v", size, h.Size, err)
		}
	}
}

// FuzzPacked gives each body a valid checksum, so that the body's parser is reached.
func FuzzPacked(f *testing.F) {
	for _, c := range []ledgerinfo.Cursor{
		{}, fixture.NewTopic(1).Cursor(40),
		must(ledgerinfo.DecodeCursor(fixture.Read(f, "frozen/cursor-unusual.packed-none.bin"), nil)),
	} {
		for _, compression := range []codec.Compression{codec.None, codec.Zstd} {
			form := fixture.Codec(codec.Options{Format: codec.Native, Compression: compression})
			h, body, _ := envelope.Parse(encodeChecked(f, c, form))
			f.Add(body, uint32(h.Size), uint8(h.Method.Algorithm))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, size uint32, algorithm uint8) {
		method := compress.Method{Algorithm: compress.Algorithm(algorithm % 5)}
		h := envelope.Header{Native: true, Body: envelope.PackedCursor, Size: int(size % (1 << 20)), Method: method}
		record := h.Append(nil, func(b []byte) []byte { return append(b, body...) })
		checkAnyRecord(t, record, ledgerinfo.DecodeCursor, func(c ledgerinfo.Cursor) { checkCursor(t, plainCursor(c)) })
	})
}

func TestIdleSince(t *testing.T) {
	want := ledgerinfo.Cursor{IdleSince: optional.Of[int64](1700000000000)}
	for name, record := range map[string][]byte{
		"binary": wire.AppendInt(plainCursor(ledgerinfo.Cursor{}), 9, 1700000000000),
		"text":   []byte("cursorsLedgerId: -1 idleSince: 1700000000000"),
	} {
		got := must(ledgerinfo.DecodeCursor(record, nil))
		if got.IdleSince != want.IdleSince || got.HasUnknownFields() {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestAForksFieldNineSurvives(t *testing.T) {
	start := plainCursor(fixture.NewTopic(1).Cursor(2))
	for name, field := range map[string][]byte{
		"a message":      wire.AppendBytes(nil, 9, []byte{8, 1}),
		"repeated":       wire.AppendInt(wire.AppendInt(nil, 9, 1), 9, 2),
		"behind another": wire.AppendInt(wire.AppendInt(nil, 10, 1), 9, 2),
		"with field 10":  wire.AppendInt(wire.AppendInt(nil, 9, -1), 10, 2),
		"fixed":          {9<<3 | 5, 1, 2, 3, 4},
	} {
		payload := slices.Concat(start, field)
		c := must(ledgerinfo.DecodeCursor(payload, nil))
		if !bytes.Equal(plainCursor(c), payload) || !c.HasUnknownFields() {
			t.Errorf("%s: %x became %x", name, payload, plainCursor(c))
		}
		encodeChecked(t, c, fixture.Native)
	}
}
