package ledgerinfo_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// recode decodes a record of either kind and encodes it with c.
func recode(record []byte, cursor bool, c *codec.Codec) (out []byte, items int, err error) {
	if cursor {
		v, err := ledgerinfo.DecodeCursor(record, nil)
		if err != nil {
			return nil, 0, err
		}
		out, err = ledgerinfo.EncodeCursor(nil, v, c)
		return out, v.RangeCount(), err
	}
	v, err := ledgerinfo.Decode(record, nil)
	if err != nil {
		return nil, 0, err
	}
	out, err = ledgerinfo.Encode(nil, v, c)
	return out, v.Len(), err
}

func checkIndexed(t *testing.T, want fixture.Indexed, record []byte) {
	t.Helper()
	got, items, err := recode(record, want.Cursor, fixture.Plain)
	if err != nil {
		t.Fatal(err)
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(got))
	if sum != want.SHA256 || len(got) != want.Size || items != want.Items {
		t.Errorf("got %d items in %d bytes with hash %s, want %+v", items, len(got), sum, want)
	}
}

func TestIndexedRecordsSurviveEveryForm(t *testing.T) {
	for _, want := range append(fixture.Index(t, "records"), fixture.Index(t, "frozen")...) {
		t.Run(want.File, func(t *testing.T) {
			record := fixture.Read(t, want.File)
			checkIndexed(t, want, record)
			for _, c := range fixture.Codecs() {
				if o := c.Options(); want.Items > 1000 && (o.Level == codec.Best || o.Compression == codec.Zlib) {
					continue // slow, and covered by the smaller records
				}
				ours, _, err := recode(record, want.Cursor, c)
				if err != nil {
					t.Fatalf("%+v: %v", c.Options(), err)
				}
				checkIndexed(t, want, ours)
			}
		})
	}
}

func TestBadRecordsAreRefusedWithTheirCause(t *testing.T) {
	causes := map[string]string{
		"claims-2gib.bin":            "declared size is 2147483647 bytes",
		"ledger-without-id.bin":      "required field ledgerId is missing",
		"magic-only.bin":             "cut short",
		"metadata-size-past-end.bin": "metadata size is 2147483647 bytes, but only 2 remain",
		"negative-size.bin":          "declared size is negative",
		"plain-cut-short.bin":        "cut short",
		"size-too-large.bin":         "declared size of 17768 bytes: it holds 17767",
		"size-too-small.bin":         "declared size of 17766 bytes: it holds 17767",
		"unknown-compression.bin":    "unknown compression type 9",
		"zlib-cut-short.bin":         "zlib body does not expand to its declared size of 17767 bytes: it is cut short",
		"zstd-cut-short.bin":         "zstd body: it is cut short",
	}
	files, err := os.ReadDir(fixture.Path("records/bad"))
	if err != nil || len(files) != len(causes) {
		t.Fatalf("found %d bad records, want %d (%v)", len(files), len(causes), err)
	}
	for name, cause := range causes {
		_, err := ledgerinfo.Decode(fixture.Read(t, "records/bad/"+name), nil)
		if !errors.Is(err, ledgerinfo.ErrCorrupt) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want ErrCorrupt with %q", name, err, cause)
		}
	}
}

func TestSizesOfTheLargeWorkloads(t *testing.T) {
	for name, nativeLimit := range map[string]int{"offloaded": 850_000, "tiered": 830_000, "local": 305_000} {
		pulsars := fixture.Read(t, "records/"+name+"-30000.zstd.bin")
		for c, limit := range map[*codec.Codec]int{codec.Default(): len(pulsars), fixture.Native: nativeLimit} {
			ours, _, err := recode(pulsars, false, c)
			t.Logf("%s in %v format: %d bytes, limit %d", name, c.Options().Format, len(ours), limit)
			if err != nil || len(ours) > limit {
				t.Errorf("%s is too large, or failed: %v", name, err)
			}
		}
	}
}
