package ledgerinfo_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

func TestOneKindIsNeverReadAsTheOther(t *testing.T) {
	for _, row := range fixture.Index(t, "records") {
		record := fixture.Read(t, row.File)
		for _, record := range [][]byte{record, first(recode(record, row.Cursor, fixture.Native))} {
			_, _, err := recode(record, !row.Cursor, nil)
			if !errors.Is(err, ledgerinfo.ErrCorrupt) || row.Size > 0 && !errors.Is(err, ledgerinfo.ErrWrongKind) {
				t.Errorf("%s: %v", row.File, err)
			}
		}
	}
}

func first(record []byte, _ int, err error) []byte { return must(record, err) }

func TestDamageIsNeverAnEmptyList(t *testing.T) {
	for record, cause := range map[string]string{
		"\n": "cut short", "\n ": "cut short", "\n#x": "cut short", "# a comment\n": "protobuf", "\uFEFF": "protobuf",
		"ledgerInfo {": "protobuf text", "ledgerInfo { entries: 1 }": "ledgerId",
		"ledgerInfo { ledgerId: 1 colour: 2 }":         "colour",
		"Gx\x00\x00\x00\x00ledgerInfo { ledgerId: 1 }": "no compression type", "\x0d\x00\x00\x00\x00": "no ledger",
		"hi": "protobuf", "x\n": "protobuf", "-1234": "sets no field", "\x48\x01": "sets no field",
	} {
		_, err := ledgerinfo.Decode([]byte(record), nil)
		if !errors.Is(err, ledgerinfo.ErrCorrupt) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", record, err, cause)
		}
	}
}

func TestTextAsEditorsSaveIt(t *testing.T) {
	text := string(fixture.Read(t, "records/every-field.txt"))
	for _, saved := range []string{
		"\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), "\n\n" + text + "\n\n", "# note\n" + text,
	} {
		got := first(recode([]byte(saved), false, fixture.Plain))
		if !bytes.Equal(got, fixture.Read(t, "records/every-field.none.bin")) {
			t.Errorf("%.20q reads as %x", saved, got)
		}
	}
}

func TestLimits(t *testing.T) {
	const tooMany = list.MaxLen + 1
	_, listErr := ledgerinfo.Decode(bytes.Repeat([]byte{0x0A, 2, 8, 1}, tooMany), nil)
	_, cursorErr := ledgerinfo.DecodeCursor(bytes.Repeat([]byte{0x22, 0}, tooMany), nil)
	_, writeErr := ledgerinfo.EncodeCursor(nil, markedAt(at(1, 0), make([]ledgerinfo.Range, tooMany)...), nil)
	packed := wire.AppendBytes(nil, 7, wire.AppendBytes(nil, 2, make([]byte, 4*tooMany)))
	_, wordsErr := ledgerinfo.DecodeCursor(packed, nil)
	failures := []error{listErr, cursorErr, writeErr, wordsErr}

	info := fixture.NewTopic(1).Tiered(100)
	for _, format := range []codec.Format{codec.Pulsar, codec.Native} {
		opts := codec.Options{Format: format, Compression: codec.Zstd, MaxSize: len(plain(info))}
		record := must(ledgerinfo.Encode(nil, info, fixture.Codec(opts)))
		must(ledgerinfo.Decode(record, fixture.Codec(opts)))
		opts.MaxSize--
		_, encodeErr := ledgerinfo.Encode(nil, info, fixture.Codec(opts))
		_, decodeErr := ledgerinfo.Decode(record, fixture.Codec(opts))
		failures = append(failures, encodeErr, decodeErr)
	}
	for i, err := range failures {
		if !errors.Is(err, ledgerinfo.ErrTooLarge) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestNativeIsAFifthSmallerOnMixedLists(t *testing.T) {
	for seed := range uint64(3) {
		info := fixture.NewTopic(seed).Mixed(10_000)
		zstd, native := must(ledgerinfo.Encode(nil, info, nil)), must(ledgerinfo.Encode(nil, info, fixture.Native))
		t.Logf("seed %d: %d bytes with zstd, %d native", seed, len(zstd), len(native))
		if 100*len(native) > 80*len(zstd) || !must(ledgerinfo.Decode(native, nil)).Equal(info) {
			t.Errorf("seed %d is too large, or differs", seed)
		}
	}
}

// framed compresses a payload as a record of ours, in frames that end anywhere.
func framed(payload []byte, cuts ...int) []byte {
	h := envelope.Header{Method: compress.Method{Algorithm: compress.Zstd}, Size: len(payload)}
	return h.Append(nil, func(b []byte) []byte {
		for _, cut := range cuts {
			cut %= len(payload) + 1
			b, payload = h.Method.Append(b, payload[:cut]), payload[cut:]
		}
		return h.Method.Append(b, payload)
	})
}

// checkFramed compares the frame-by-frame reader with the plain one, and checks
// that any frames it kept can be written again.
func checkFramed(t *testing.T, payload []byte, cuts ...int) {
	want, wantErr := ledgerinfo.Decode(enveloped(payload), nil)
	got, err := ledgerinfo.Decode(framed(payload, cuts...), nil)
	if !checkVerdict(t, payload, err, wantErr) {
		return
	}
	again := must(ledgerinfo.Encode(nil, got, fixture.Codec(codec.Options{Compression: codec.Zstd})))
	if !bytes.Equal(must(codec.Default().Decode(nil, again)), plain(want)) {
		t.Fatalf("cut at %v, the list changed", cuts)
	}
}

func TestFramesMayEndAnywhere(t *testing.T) {
	for _, name := range []string{"unsorted.none.bin", "unknown-fields.none.bin"} {
		payload := fixture.Read(t, "records/"+name)
		for cut := range 450 {
			checkFramed(t, payload, cut, 216)
		}
	}
	padded := slices.Concat([]byte{0x0A, 3, 8, 0x81, 0}, plain(fixture.NewTopic(1).Tiered(20)))
	checkFramed(t, padded)
}

func TestDecodeAllocatesForChunksNotLedgers(t *testing.T) {
	info := fixture.NewTopic(1).Tiered(30_000)
	record := plain(info)
	allocs := testing.AllocsPerRun(3, func() {
		for l := range must(ledgerinfo.Decode(record, nil)).All() {
			_ = l
		}
	})
	if allocs > 1000 {
		t.Errorf("%v allocations", allocs)
	}
}

func addSeeds(f *testing.F, cursors bool) {
	for _, row := range fixture.Index(f, "records") {
		if row.Cursor == cursors && row.Size < 3000 {
			f.Add(fixture.Read(f, row.File))
		}
	}
}

var fuzzCodec = fixture.Codec(codec.Options{MaxSize: 1 << 20})

// checkAnyRecord takes whatever a fuzzer makes, envelopes and text included.
func checkAnyRecord[T any](t *testing.T, record []byte, decode func([]byte, *codec.Codec) (T, error), check func(T)) {
	v, err := decode(record, fuzzCodec)
	switch {
	case err == nil:
		check(v)
	case !slices.ContainsFunc([]error{codec.ErrCorrupt, codec.ErrTooLarge, codec.ErrNewerFormat, codec.ErrSegmented},
		func(typed error) bool { return errors.Is(err, typed) }):
		t.Fatalf("untyped error: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	addSeeds(f, false)
	f.Fuzz(func(t *testing.T, data []byte) {
		checkList(t, data)
		checkAnyRecord(t, data, ledgerinfo.Decode, func(info ledgerinfo.Info) { checkList(t, plain(info)) })
	})
}

func FuzzDecodeCursor(f *testing.F) {
	addSeeds(f, true)
	f.Fuzz(func(t *testing.T, data []byte) {
		checkCursor(t, data)
		checkAnyRecord(t, data, ledgerinfo.DecodeCursor, func(c ledgerinfo.Cursor) {
			checkCursor(t, plainCursor(c))
		})
	})
}

func FuzzFrames(f *testing.F) {
	f.Add(fixture.Read(f, "records/every-field.none.bin"), uint16(4), uint16(12))
	f.Add(plain(fixture.NewTopic(1).Tiered(4)), uint16(0), uint16(0))
	f.Fuzz(func(t *testing.T, payload []byte, a, b uint16) { checkFramed(t, payload, int(a), int(b)) })
}

// FuzzNative gives each body a valid checksum, so that the body's parsers are reached.
func FuzzNative(f *testing.F) {
	for _, info := range []ledgerinfo.Info{
		{}, fixture.NewTopic(1).Mixed(40), must(ledgerinfo.Decode(fixture.Read(f, "records/every-field.txt"), nil)),
	} {
		for _, c := range []*codec.Codec{fixture.Native, fixture.Codec(codec.Options{Format: codec.Native})} {
			h, body, _ := envelope.Parse(must(ledgerinfo.Encode(nil, info, c)))
			f.Add(body, uint32(h.Size), uint8(h.Method.Algorithm))
			f.Add(append(make([]byte, 17), body...), uint32(h.Size), uint8(h.Method.Algorithm))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, size uint32, algorithm uint8) {
		method := compress.Method{Algorithm: compress.Algorithm(algorithm % 5)}
		h := envelope.Header{Native: true, Size: int(size % (1 << 20)), Method: method}
		wrap := func(kind envelope.Body) []byte {
			h.Body = kind
			return h.Append(nil, func(b []byte) []byte { return append(b, body...) })
		}
		check := func(info ledgerinfo.Info) {
			payload := plain(info)
			checkList(t, payload)
			if len(payload) != h.Size || !must(ledgerinfo.Decode(enveloped(payload), nil)).Equal(info) {
				t.Fatalf("the columns hold a list that protobuf cannot: %x", payload)
			}
		}
		checkAnyRecord(t, wrap(envelope.Columns), ledgerinfo.Decode, check)
		checkAnyRecord(t, wrap(envelope.Manifest), func(head []byte, _ *codec.Codec) (ledgerinfo.Info, error) {
			m, err := manifest.Parse(head)
			if err != nil {
				return ledgerinfo.Info{}, err
			}
			l, err := (&list.Joiner{Manifest: m}).Join(nil)
			return ledgerinfo.Info(l), err
		}, check)
	})
}

// The chunks of plain lists go through compressors of our own, which must not
// be good for one kind of topic alone.
func TestChunksAreAsSmallAsAGeneralCompressors(t *testing.T) {
	source := rand.NewPCG(1, 1)
	rng, of := rand.New(source), optional.Of[int64]
	shapes := map[string]func(i int64) ledgerinfo.Ledger{
		"bare": func(i int64) ledgerinfo.Ledger { return ledgerinfo.Ledger{ID: 1e9 + 7*i} },
		"constant": func(i int64) ledgerinfo.Ledger {
			return ledgerinfo.Ledger{ID: i, Entries: of(50_000), Size: of(1 << 30), Timestamp: of(17e11)}
		},
		"steady": func(i int64) ledgerinfo.Ledger {
			return ledgerinfo.Ledger{
				ID: i, Entries: of(1000 + i%7), Size: of(1024 * (1000 + i%7)), Timestamp: of(17e11 + 60_000*i),
			}
		},
		"few sizes": func(i int64) ledgerinfo.Ledger {
			n := 1 + rng.Int64N(20)
			return ledgerinfo.Ledger{
				ID: 3 * i, Entries: of(n), Size: of(n * 1_000_003), Timestamp: of(17e11 + 1e7*i + rng.Int64N(1e6)),
			}
		},
		"full": func(i int64) ledgerinfo.Ledger {
			return ledgerinfo.Ledger{
				ID:        3e9 + 9*i,
				Entries:   of(rng.Int64N(1e5)),
				Size:      of((1 + rng.Int64N(4)) << 30),
				Timestamp: of(17e11 + 6e5*i),
			}
		},
		"busy": func(i int64) ledgerinfo.Ledger {
			return ledgerinfo.Ledger{
				ID:        1e6 + 50*i + rng.Int64N(50),
				Entries:   of(rng.Int64N(1e5)),
				Size:      of(rng.Int64N(1e9)),
				Timestamp: of(17e11 + 6e5*i + rng.Int64N(1e4)),
			}
		},
	}
	for name, shape := range shapes {
		for offloads := range 3 { // none, all, and some at each stage
			source.Seed(1, 1) // a map has no order
			topic, ledgers := fixture.NewTopic(1), make([]ledgerinfo.Ledger, 512)
			for i := range ledgers {
				ledgers[i] = shape(int64(i))
				if offloads == 1 || offloads == 2 && rng.IntN(2) == 0 {
					ledgers[i] = topic.Offloaded(ledgers[i], fixture.S3, 3-(offloads-1)*rng.IntN(3))
				}
			}
			info := ledgerinfo.Info{}.Put(ledgers...)
			for _, compression := range []codec.Compression{codec.Zstd, codec.LZ4, codec.Snappy} {
				c := fixture.Codec(codec.Options{Compression: compression})
				ours, general := must(ledgerinfo.Encode(nil, info, c)), must(c.Encode(nil, plain(info)))
				t.Logf("%s, %d, %v: %d bytes against %d", name, offloads, compression, len(ours), len(general))
				if len(ours) > len(general)*103/100+32 || !bytes.Equal(must(c.Decode(nil, ours)), plain(info)) {
					t.Errorf("%s, %d, %v is too large, or differs", name, offloads, compression)
				}
			}
		}
	}
}
