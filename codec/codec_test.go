package codec_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/compress"
	"github.com/ledgermeta/ledgermeta/internal/format/envelope"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
)

func encode(t testing.TB, c *codec.Codec, payload []byte) []byte {
	t.Helper()
	record, err := c.Encode(nil, payload)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func checkRoundTrip(t *testing.T, c *codec.Codec, payload []byte) {
	t.Helper()
	record, err := c.Encode([]byte("before"), payload)
	record, kept := bytes.CutPrefix(record, []byte("before"))
	if err != nil || !kept {
		t.Fatalf("%+v: Encode: %v", c.Options(), err)
	}
	// The header decides, so any codec will do.
	got, err := codec.Default().Decode([]byte("before"), record)
	if err != nil || !bytes.Equal(got, append([]byte("before"), payload...)) {
		t.Fatalf("%+v: %d bytes came back as %d: %v", c.Options(), len(payload), len(got)-6, err)
	}
}

func TestRoundTrip(t *testing.T) {
	list := fixture.Read(t, "records/tiered-100.none.bin")
	ours := encode(t, codec.Default(), list)
	payloads := [][]byte{
		nil, {0}, list, bytes.Repeat(list, 40), noise(20_000), make([]byte, 600_000),
		{0x47, 0x78}, {0xFF, 0x4C, 0x4D, 0x31, 9}, ours, append([]byte{0x48}, ours[1:]...), // these look like envelopes
	}
	for _, c := range fixture.Codecs() {
		for _, payload := range payloads {
			checkRoundTrip(t, c, payload)
		}
	}
}

func TestStoredBytes(t *testing.T) {
	for want, record := range map[string][]byte{
		"0801": encode(t, codec.Default(), []byte{8, 1}),
		"4778" + "0000000a" + "0800" + "1002" + "a506" + "CRC" + "4778": encode(t, codec.Default(), []byte{0x47, 0x78}),
		"ff4c4d31" + "000a" + "0800" + "1002" + "a506" + "CRC" + "0801": encode(t, fixture.Native, []byte{8, 1}),
	} {
		if before, after, ok := strings.Cut(want, "CRC"); ok {
			covered, _ := hex.DecodeString(before + after)
			sum := crc32.Checksum(covered, crc32.MakeTable(crc32.Castagnoli))
			want = before + hex.EncodeToString(binary.LittleEndian.AppendUint32(nil, sum)) + after
		}
		if got := hex.EncodeToString(record); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhenPayloadsAreCompressed(t *testing.T) {
	for _, c := range []struct {
		payload []byte
		want    codec.Header
	}{
		{make([]byte, 16384), codec.Header{Size: 16384}},
		{noise(20_000), codec.Header{Size: 20_000}},
		{make([]byte, 16385), codec.Header{Compression: codec.Zstd, Size: 16385, Enveloped: true, Checksummed: true}},
	} {
		if got, err := codec.Inspect(encode(t, codec.Default(), c.payload)); got != c.want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, c.want)
		}
	}
}

func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	payload := fixture.Read(t, "records/every-field.none.bin")
	for _, c := range fixture.Codecs()[1:] {
		record := encode(t, c, payload)
		for bit := range 8 * len(record) {
			record[bit/8] ^= 1 << (bit % 8)
			got, err := c.Decode(nil, record)
			// A flip in the checksum's tag hides it, and leaves the payload intact.
			if !errors.Is(err, codec.ErrCorrupt) && (err != nil || !bytes.Equal(got, payload) || bit/8 > 16) {
				t.Errorf("%+v: bit %d gave %d bytes and %v", c.Options(), bit, len(got), err)
			}
			record[bit/8] ^= 1 << (bit % 8)
		}
		for n := 4; n < len(record); n++ {
			if _, err := c.Decode(nil, record[:n]); !errors.Is(err, codec.ErrCorrupt) {
				t.Errorf("%+v: cut to %d bytes gave %v", c.Options(), n, err)
			}
		}
	}
}

// pulsarRecord wraps a body as a broker does, with no checksum.
func pulsarRecord(c codec.Compression, size int, body []byte) []byte {
	metadata := wire.AppendInt(wire.AppendInt(nil, 1, int64(c)), 2, int64(size))
	return append(append([]byte{0x47, 0x78, 0, 0, 0, byte(len(metadata))}, metadata...), body...)
}

func TestFalseSizesAreRefusedBeforeAllocating(t *testing.T) {
	const declared = 200 << 20
	var before, after runtime.MemStats
	for c := codec.None; c <= codec.Snappy; c++ {
		record := pulsarRecord(c, declared, compress.Method{Algorithm: compress.Algorithm(c)}.Append(nil, noise(1000)))
		runtime.ReadMemStats(&before)
		_, err := codec.Default().Decode(nil, record)
		runtime.ReadMemStats(&after)
		if !errors.Is(err, codec.ErrCorrupt) || after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%v: allocated %d bytes, and got %v", c, after.TotalAlloc-before.TotalAlloc, err)
		}
	}
}

func TestBodyMustHaveTheDeclaredSize(t *testing.T) {
	payload := bytes.Repeat(noise(1000), 700) // several zstd frames
	for c := codec.None; c <= codec.Snappy; c++ {
		body := compress.Method{Algorithm: compress.Algorithm(c)}.Append(nil, payload)
		for _, size := range []int{0, 1, len(payload) - 1, len(payload), len(payload) + 1} {
			_, err := codec.Default().Decode(nil, pulsarRecord(c, size, body))
			if (size == len(payload)) == errors.Is(err, codec.ErrCorrupt) {
				t.Errorf("%v with size %d: %v", c, size, err)
			}
		}
		_, err := codec.Default().Decode(nil, pulsarRecord(c, 0, nil))
		if (c == codec.None) == errors.Is(err, codec.ErrCorrupt) {
			t.Errorf("%v with no body: %v", c, err)
		}
	}
}

func TestZstdStreamWithoutContentSize(t *testing.T) {
	payload := bytes.Repeat(noise(1000), 700)
	var body bytes.Buffer
	w, _ := zstd.NewWriter(&body)
	if _, err := w.Write(payload); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	got, err := codec.Default().Decode(nil, pulsarRecord(codec.Zstd, len(payload), body.Bytes()))
	if !bytes.Equal(got, payload) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	_, err = codec.Default().Decode(nil, pulsarRecord(codec.Zstd, 1000, body.Bytes()))
	if !errors.Is(err, codec.ErrCorrupt) {
		t.Errorf("a body that overflows gave %v", err)
	}
}

func TestMaxSizeBindsBothWays(t *testing.T) {
	c := fixture.Codec(codec.Options{Compression: codec.Zstd, MaxSize: 1000})
	checkRoundTrip(t, c, make([]byte, 1000))
	_, encodeErr := c.Encode(nil, make([]byte, 1001))
	_, bareErr := c.Decode(nil, make([]byte, 1001))
	_, packedErr := c.Decode(nil, encode(t, codec.Default(), make([]byte, 100_000)))
	for _, err := range []error{encodeErr, bareErr, packedErr} {
		if !errors.Is(err, codec.ErrTooLarge) || errors.Is(err, codec.ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
}

func TestBodiesThatAreNoPayload(t *testing.T) {
	for body, want := range map[envelope.Body]error{
		1: envelope.ErrColumns,
		2: codec.ErrSegmented,
		3: envelope.ErrColumns,
		4: codec.ErrSegmented,
		5: codec.ErrNewerFormat,
	} {
		record := envelope.Header{Native: true, Body: body}.Append(nil, func(b []byte) []byte { return b })
		if _, err := codec.Default().Decode(nil, record); !errors.Is(err, want) {
			t.Errorf("body kind %d: got %v, want %v", body, err, want)
		}
	}
}

func TestOptions(t *testing.T) {
	for number, name := range []string{"NONE", "Lz4", "zlib", " ZSTD ", "snappy"} {
		var c codec.Compression
		err := c.UnmarshalText([]byte(name))
		if err != nil || int(c) != number || !strings.EqualFold(c.String(), strings.TrimSpace(name)) {
			t.Errorf("%q reads as %d (%v), %v", name, c, c, err)
		}
	}
	err := new(codec.Compression).UnmarshalText([]byte("gzip"))
	if err == nil || !strings.Contains(err.Error(), "none, lz4, zlib, zstd, snappy") {
		t.Errorf("gzip: %v", err)
	}
	for _, bad := range []codec.Options{
		{Compression: 5}, {Format: 2}, {Level: 2}, {Threshold: -1}, {MaxSize: -1}, {MaxSize: 1<<30 + 1},
	} {
		if _, err := codec.New(bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
	want := codec.Options{Compression: codec.Zstd, Threshold: 16384, MaxSize: 256 << 20}
	if got, none := codec.Default().Options(), (*codec.Codec)(nil).Options(); got != want || none != want {
		t.Errorf("the defaults are %+v and %+v", got, none)
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"lz4", "zlib", "zstd", "snappy"} {
		f.Add(fixture.Read(f, "records/local-3."+name+".bin"))
		f.Add(fixture.Read(f, "records/empty."+name+".bin"))
	}
	for _, c := range fixture.Codecs() {
		f.Add(encode(f, c, bytes.Repeat([]byte("ledger"), 30)))
	}
	c := fixture.Codec(codec.Options{MaxSize: 1 << 20})
	f.Fuzz(func(t *testing.T, record []byte) {
		payload, err := c.Decode(nil, record)
		if h, headerErr := codec.Inspect(record); err == nil && (headerErr != nil || h.Size != len(payload)) {
			t.Fatalf("decoded %d bytes, but the header is %+v, %v", len(payload), h, headerErr)
		}
		for _, typed := range []error{
			nil, codec.ErrCorrupt, codec.ErrTooLarge, codec.ErrNewerFormat, envelope.ErrColumns, codec.ErrSegmented,
		} {
			if errors.Is(err, typed) {
				return
			}
		}
		t.Fatalf("untyped error: %v", err)
	})
}

func FuzzRoundTrip(f *testing.F) {
	codecs := fixture.Codecs()
	f.Add([]byte("Gx"), uint8(0))
	f.Add(fixture.Read(f, "records/every-field.none.bin"), uint8(5))
	f.Fuzz(func(t *testing.T, payload []byte, n uint8) { checkRoundTrip(t, codecs[int(n)%len(codecs)], payload) })
}
