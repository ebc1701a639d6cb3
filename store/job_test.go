package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
	"github.com/ledgermeta/ledgermeta/stream"
)

// populate stores one of everything.
func (r *rig) populate() {
	s := r.store(native)
	for path, file := range map[string]string{
		"broken":   "bad/zstd-cut-short.bin",
		"odd":      "every-field.none.bin",
		"text":     "tiered-100.txt",
		"unsorted": "unsorted.none.bin",
	} {
		r.plant(name(path).Path(), fixture.Read(r, "records/"+file))
	}
	r.plant(name("broken").Cursor("sub").Path(), fixture.Read(r, "records/cursor-1000.lz4.bin"))
	must(r.store(store.Options{}).Cursors().Create(r.ctx, name("odd").Cursor("lost"), cursorAt(4)))
	must(s.Ledgers().Create(r.ctx, orders, fixture.NewTopic(1).Tiered(4000)))
	must(s.Streams().Create(r.ctx, orders, stream.Stream{}))
}

func TestScan(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		r.populate()
		var got []string
		opts := store.ScanOptions{Estimate: []*codec.Codec{fixture.Plain}}
		for _, rep := range collect(r.store(store.Options{}).Scan(r.ctx, "", opts)) {
			sub, _ := rep.Name.Subscription()
			got = append(got, fmt.Sprint(rep.Kind, " ", rep.Name.Topic(), " ", sub, " ", rep.Items, " ",
				rep.SegmentSize > 0, " ", errors.Is(rep.Err, store.ErrCorrupt), " ", len(rep.Warnings)))
			if rep.Name == name("text") {
				r.check(rep.NodeSize == 55279 && slices.Equal(rep.Estimates, []int{17767}), "sizes: %+v", rep)
			}
		}
		want := []string{
			"ledgers orders  4000 true false 0",
			"ledgers broken  0 false true 0",
			"cursor broken sub 1000 false false 0",
			"ledgers text  100 false false 0",
			"ledgers unsorted  100 false false 0",
			"ledgers odd  5 false false 1", // a topic with a finding is read again, after the others
			"cursor odd lost 0 false false 0",
			"stream orders  1 false false 0",
		}
		r.check(slices.Equal(got, want), "got\n%s", strings.Join(got, "\n"))
	})
}

func TestScanWarnsOfRepeatedDriverProperties(t *testing.T) {
	t.Parallel()
	r := boltRig(t, 0)
	r.plant(orders.Path(), []byte(`ledgerInfo { ledgerId: 7 entries: 1 offloadContext { driverMetadata { name: "s3"
		properties { key: "a" value: "1" } properties { key: "a" value: "1" } } } }
		ledgerInfo { ledgerId: 8 }`))
	warnings := collect(r.store(store.Options{}).Scan(r.ctx, "", store.ScanOptions{}))[0].Warnings
	r.check(len(warnings) == 1 && strings.Contains(warnings[0], "repeated driver properties"), "warnings: %q", warnings)
}

// recompress returns how many records changed, and the errors of the rest.
func (r *rig) recompress(s *store.Store, opts store.RecompressOptions) (changed int, problems map[store.Name]error) {
	problems = map[store.Name]error{}
	for _, w := range collect(s.Recompress(r.ctx, "", opts)) {
		changed += count(w.Written)
		if w.Err != nil {
			problems[w.Name] = w.Err
		}
	}
	return changed, problems
}

func TestRecompressThroughEveryForm(t *testing.T) {
	t.Parallel()
	onBoth(t, stockLimit, func(r *rig) {
		r.populate()
		values := map[store.Name]ledgerinfo.Info{}
		for _, n := range []store.Name{orders, name("text"), name("odd"), name("unsorted")} {
			values[n] = valueOf(r.store(native).Ledgers().Get(r.ctx, n))
		}
		unsorted, broken := r.data(name("unsorted").Path()), r.data(name("broken").Path())
		for _, c := range append(fixture.Codecs(), fixture.Plain) {
			if o := c.Options(); o.Level == codec.Best && o.Compression != codec.LZ4 {
				continue
			}
			s := r.store(store.Options{Codec: c})
			planned, _ := r.recompress(s, store.RecompressOptions{DryRun: true})
			changed, problems := r.recompress(s, store.RecompressOptions{})
			again, _ := r.recompress(s, store.RecompressOptions{})
			r.check(changed > 0 && planned == changed && again == 0 && len(problems) == 1,
				"%+v: planned %d, changed %d, then %d; problems %v", c.Options(), planned, changed, again, problems)
			r.fails(problems[name("broken")], store.ErrCorrupt)
			r.check(bytes.Equal(r.data(name("broken").Path()), broken), "a damaged record was touched")
			for n, want := range values {
				r.holds(n, want)
			}
			r.tidy()
			h := must(codec.Inspect(r.data(orders.Path())))
			r.check(h.Format == c.Options().Format && h.Compression == c.Options().Compression, "header is %+v", h)
			if h.Format == codec.Native {
				unsorted = must(ledgerinfo.Encode(nil, values[name("unsorted")], fixture.Plain))
			} else {
				payload := must(c.Decode(nil, r.data(name("unsorted").Path())))
				r.check(bytes.Equal(payload, unsorted), "the payload changed")
			}
		}
	})
}

func TestRecompressLeavesTroubleAloneAndGoesOn(t *testing.T) {
	t.Parallel()
	onBoth(t, 100_000, func(r *rig) {
		for n, size := range map[string]int{"a-moves": 200, "b-grows": 1000, "c-fine": 200, "d-fine": 200} {
			must(r.store(store.Options{}).Ledgers().Create(r.ctx, name(n), fixture.NewTopic(1).Tiered(size)))
		}
		s, h := r.hookedStore(store.Options{})
		h.onCommit(0, func() { r.plant(name("a-moves").Path(), nil) })
		start := time.Now()
		changed, problems := r.recompress(s, store.RecompressOptions{
			Rate: 20, Codec: func(store.Kind, codec.Header) *codec.Codec { return fixture.Plain },
		})
		took := time.Since(start)
		r.check(changed == 2 && took >= 100*time.Millisecond, "changed %d in %v", changed, took)
		r.fails(problems[name("a-moves")], store.ErrConflict)
		r.fails(problems[name("b-grows")], store.ErrTooLarge)
		r.holds(name("a-moves"), ledgers())
	})
}

// contents returns every stored byte that a copy must carry.
func (r *rig) contents() string {
	var all strings.Builder
	for _, root := range []string{"/managed-ledgers", "/ledgermeta/streams", segmentsRoot} {
		for _, path := range r.below(root) {
			fmt.Fprintf(&all, "%s %x\n", path, r.data(path))
		}
	}
	return all.String()
}

func (r *rig) copyTo(dst *rig, opts store.CopyOptions) (written int, problems []error) {
	var last error
	for c, err := range r.store(store.Options{}).CopyTo(r.ctx, dst.store(store.Options{}), opts) {
		written += count(c.Written)
		last = err
		if c.Err != nil {
			problems = append(problems, c.Err)
		}
	}
	r.check((last == nil) == (problems == nil), "the copy ended with %v after %v", last, problems)
	return written, problems
}

func TestCopyThereAndBack(t *testing.T) {
	t.Parallel()
	onBoth(t, 60_000, func(r *rig) {
		file := boltRig(r.T, 0)
		file.populate()
		original := file.contents()
		for commits, done := 0, false; !done; commits += 2 { // interrupted again and again
			dying, h := r.hookedStore(store.Options{})
			h.crashAfter(commits)
			done = true
			for c, err := range file.store(store.Options{}).CopyTo(r.ctx, dying, store.CopyOptions{}) {
				r.ok(c.Err)
				done = done && err == nil
			}
		}
		r.check(r.contents() == original, "the restored store differs")
		written, problems := file.copyTo(r, store.CopyOptions{})
		r.check(written == 0 && problems == nil, "a second copy wrote %d: %v", written, problems)

		valueOf(r.store(native).Ledgers().Modify(r.ctx, orders, func(in ledgerinfo.Info) (ledgerinfo.Info, error) {
			return in.TrimBefore(nth(in, 700).ID), nil
		}))
		written, problems = r.copyTo(file, store.CopyOptions{})
		refused := len(problems) == 1 && errors.Is(problems[0], store.ErrExists)
		r.check(written == 0 && refused && file.contents() == original,
			"an unforced copy wrote %d: %v", written, problems)
		written, problems = r.copyTo(file, store.CopyOptions{Force: true})
		r.check(written == 1 && problems == nil && file.contents() == r.contents(),
			"a forced copy wrote %d: %v", written, problems)

		// A lost segment stops its record from being copied, and a copy back mends it.
		r.uproot(r.below(segmentsRoot)[1])
		_, problems = r.copyTo(boltRig(r.T, 0), store.CopyOptions{})
		r.check(len(problems) == 2 && errors.Is(problems[0], store.ErrCorrupt), "problems: %v", problems)
		written, _ = file.copyTo(r, store.CopyOptions{})
		r.check(written == 1 && file.contents() == r.contents(), "the copy back wrote %d", written)
	})
}

func TestCopyFollowsAMovingHeadAndReportsStrays(t *testing.T) {
	t.Parallel()
	onBoth(t, 0, func(r *rig) {
		topic, file := fixture.NewTopic(1), boltRig(r.T, 0)
		v := must(r.store(native).Ledgers().Create(r.ctx, orders, topic.Tiered(4000)))
		r.plant("/managed-ledgers/acme", []byte("x"))
		r.plant(orders.Cursor("sub").Path()+"/below", nil)
		r.plant("/managed-ledgers/acme/eu/persistent", []byte("x"))
		moved := topic.Tiered(4000)
		source, h := r.hookedStore(store.Options{})
		var once sync.Once
		h.beforeGet = func(path string) {
			if isSegment(path) { // the head has been read by now
				once.Do(func() { must(r.store(native).Ledgers().Update(r.ctx, orders, moved, v)) })
			}
		}
		var last error
		for c, err := range source.CopyTo(r.ctx, file.store(store.Options{}), store.CopyOptions{}) {
			r.ok(c.Err)
			last = err
		}
		for _, stray := range []string{`/acme"`, "orders/sub", `/persistent"`} {
			r.check(last != nil && strings.Contains(last.Error(), stray), "%s went unreported: %v", stray, last)
		}
		file.holds(orders, moved)
		file.tidy()
	})
}

func TestCopyKeepsOneStreamToAList(t *testing.T) {
	t.Parallel()
	from, to := boltRig(t, 0), boltRig(t, 0)
	must(from.store(store.Options{}).Streams().Create(from.ctx, name("a"), stream.Stream{Partitions: 2}))
	must(to.store(store.Options{}).Streams().Create(to.ctx, name("a-partition-0"), stream.Stream{}))
	_, problems := from.copyTo(to, store.CopyOptions{Force: true})
	from.fails(errors.Join(problems...), store.ErrExists, "belongs to stream")
}

func TestCopyAttachesNothingToAnotherList(t *testing.T) {
	t.Parallel()
	from, to := boltRig(t, 0), boltRig(t, 0)
	from.trimmable(orders)
	must(to.store(store.Options{}).Ledgers().Create(to.ctx, orders, ledgers(7, 8, 9)))
	before := to.contents()
	written, problems := from.copyTo(to, store.CopyOptions{})
	from.check(written == 0 && len(problems) == 3 && to.contents() == before, "wrote %d: %v", written, problems)
}

func TestRecordThatAFileHasDamagedCanBeRestoredOrDeleted(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "test.db")
	r := newRig(t, func() store.Backend { return must(bolt.Open(path, bolt.Options{})) })
	info, backup := ledgers(1).WithProperties(ledgerinfo.Properties{}.With("k", "MARKER")), boltRig(t, 0)
	for _, n := range []store.Name{orders, name("doomed")} {
		must(r.store(store.Options{}).Ledgers().Create(r.ctx, n, info))
	}
	r.copyTo(backup, store.CopyOptions{})
	must(r.store(store.Options{}).Streams().Create(r.ctx, name("doomed"), stream.Stream{}))
	r.ok(r.backend.Close())
	r.ok(os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), []byte("MARKER"), []byte("MARKEr")), 0o600))
	r.connect()

	_, damaged, err := r.store(store.Options{}).Ledgers().Raw(r.ctx, orders)
	r.fails(err, store.ErrCorrupt)
	r.check(damaged != store.Version{}, "Raw gave no version")
	r.ok(r.store(store.Options{DestroyDamaged: true}).Destroy(r.ctx, name("doomed"), keepData))
	written, problems := backup.copyTo(r, store.CopyOptions{Force: true})
	r.check(written == 2 && problems == nil, "the restore wrote %d: %v", written, problems)
	r.holds(orders, info)
}
