package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// RecompressOptions configure [Store.Recompress].
type RecompressOptions struct {
	// Codec chooses a record's new form from its present one. It is called
	// concurrently. If it is nil or returns nil, the store's codec is used.
	Codec func(Kind, codec.Header) *codec.Codec

	// SkipCursors leaves cursors as they are, and does not read them.
	SkipCursors bool

	// Rate is the most records to write in a second. Zero means no limit.
	Rate float64

	// DryRun reports what would be written, and writes nothing.
	DryRun bool
}

// Recompressed is what [Store.Recompress] did with one record.
type Recompressed struct {
	Kind Kind
	Name Name

	// Written says that the record was rewritten, or would be in a dry run.
	// Otherwise it already has the form that the codec gives it, or Err is set.
	Written bool

	From, To         codec.Header
	FromSize, ToSize int // in bytes, segments included

	// Err says why the record was left alone: it changed meanwhile, is damaged, would
	// no longer fit, or is [ErrInUse]. With [ErrOutcomeUnknown] it may have been rewritten.
	Err error
}

// Recompress rewrites the ledger lists and cursors under a prefix, which is as
// for [Table.List], in another compression or format. Each write is checked
// against the version that was read. Between Pulsar's compressions the payload
// stays the same, byte for byte. A second run writes nothing.
//
// It writes a group of records side by side, and then yields each of them, so no
// write is under way inside the loop or after it. A loop that is left early misses
// the rest of its group, which is never more records than it has seen. To stop and
// miss none, end ctx and let the loop run out. An error of its own comes last, and
// means that some records were not reached.
//
// Rewriting a ledger list fences its [Owner]. A topic that a Pulsar broker has is skipped.
func (s *Store) Recompress(ctx context.Context, prefix string, opts RecompressOptions) iter.Seq2[Recompressed, error] {
	ctx = s.during(ctx, "Store.Recompress")
	return job("recompress", func(out *report[Recompressed]) error {
		p, err := parsePrefix(prefix)
		if err != nil {
			return err
		}
		if opts.Rate < 0 || math.IsNaN(opts.Rate) {
			return fmt.Errorf("rate %v is not zero or more", opts.Rate)
		}
		if err := s.driver.Sync(ctx); err != nil {
			return err
		}
		rc := &recompressor{s: s.forJob(), opts: opts, out: out, pacer: pacer{rate: opts.Rate}}
		w := walk{s: rc.s, prefix: p}
		lists := w.lists(ctx)
		var cursors []Name
		if !opts.SkipCursors {
			cursors = w.cursors(ctx, lists)
		}
		rc.rewriteAll(ctx, KindLedgers, lists)
		rc.rewriteAll(ctx, KindCursor, cursors)
		return w.err()
	})
}

// recompressor is one run of Recompress.
type recompressor struct {
	s     jobStore
	opts  RecompressOptions
	out   *report[Recompressed]
	pacer pacer
}

func (rc *recompressor) rewriteAll(ctx context.Context, kind Kind, names []Name) {
	if rc.out.shouldStop() {
		return
	}
	for group := range rc.s.groups(ctx, kind, names, rc.pacer.groupSize) {
		for _, r := range mapParallel(group, func(f fetched) Recompressed { return rc.rewrite(ctx, f) }) {
			rc.out.add(r, r.Err)
		}
		if rc.out.shouldStop() {
			return
		}
	}
}

func (rc *recompressor) rewrite(ctx context.Context, f fetched) Recompressed {
	r := rewrite{Recompressed: Recompressed{Kind: f.kind, Name: f.name}, choose: rc.opts.Codec}
	switch {
	case f.err != nil:
		r.Err = f.err
	case f.kind == KindCursor:
		r.Err = reencode(ctx, &r, f, cursorCoding(rc.s.Store))
	default:
		r.Err = reencode(ctx, &r, f, ledgerCoding(rc.s.Store))
	}
	if r.Err != nil || sameForm(r.From, r.To) {
		r.To, r.ToSize = r.From, r.FromSize
		return r.Recompressed
	}
	node := r.node()
	r.Err = adviseOnSize(rc.s.checkFits(r.target, node), len(node), rc.s.advice(ctx, f.kind, r.encoded))
	if r.Err == nil {
		var verdict commit.Verdict
		r.target, verdict = rc.s.checkBesidePulsar(ctx, r.target, change{native: r.To.Format == codec.Native})
		r.Err = r.target.explain(verdict)
	}
	if r.Err == nil && !rc.opts.DryRun {
		r.Err = rc.write(ctx, &r)
	}
	r.Written = r.Err == nil
	return r.Recompressed
}

func (rc *recompressor) write(ctx context.Context, r *rewrite) error {
	if err := rc.pacer.wait(ctx); err != nil {
		return err
	}
	op := rc.s.begin(ctx, "update", r.Kind, r.Name)
	_, verdict := rc.s.put(ctx, r.target, r.encoded)
	return op.end(sizes{plain: r.To.Size, stored: r.ToSize}, r.target.explain(verdict))
}

// pacer spaces out writes, to a rate that is 0 for no limit.
type pacer struct {
	rate float64

	mu   sync.Mutex
	next time.Time // of the next write
}

// groupSize keeps a group to a tenth of a second of writes. A record that waited
// longer would be likelier to change after it was read.
func (p *pacer) groupSize(done int) int {
	size := growingGroups(done)
	if p.rate > 0 && p.rate/10 < float64(size) {
		return max(1, int(p.rate/10))
	}
	return size
}

func (p *pacer) wait(ctx context.Context) error {
	if p.rate == 0 {
		return nil
	}
	const longest = 24 * time.Hour // keeps a tiny rate from overflowing
	interval := time.Duration(min(float64(time.Second)/p.rate, float64(longest)))

	p.mu.Lock()
	pause := max(time.Until(p.next), 0)
	p.next = time.Now().Add(pause + interval)
	p.mu.Unlock()
	return backend.Sleep(ctx, pause)
}

// A rewrite is the change of one record to another form.
type rewrite struct {
	Recompressed
	encoded
	target target
	choose func(Kind, codec.Header) *codec.Codec // may be nil
}

// A coding is how one kind of record is turned to and from bytes.
type coding[T any] struct {
	rules  rules[T]
	codec  *codec.Codec // the store's own
	encode func(T, *codec.Codec) (encoded, error)
	decode func([]byte, *codec.Codec) (T, error)
}

func ledgerCoding(s *Store) coding[ledgerinfo.Info] {
	return coding[ledgerinfo.Info]{ledgerRules{s}, s.codec, encodeLedgers, ledgerinfo.Decode}
}

func cursorCoding(s *Store) coding[ledgerinfo.Cursor] {
	return coding[ledgerinfo.Cursor]{cursorRules{s}, s.cursorCodec, cursorRules{s}.encode, ledgerinfo.DecodeCursor}
}

// reencode gives r the record of f in its new form. If f surely has that form
// already, it encodes nothing and leaves r.To as r.From.
func reencode[T any](ctx context.Context, r *rewrite, f fetched, k coding[T]) error {
	rec, err := k.rules.decoder()(ctx, f.path, f.node)
	r.From, _ = codec.Inspect(rec.node.Data)
	r.FromSize = len(rec.node.Data) + rec.segmentSize
	r.To = r.From
	if err != nil {
		return err
	}
	r.target = rec.target(f.kind, f.name)
	c := k.codec
	if r.choose != nil {
		c = cmp.Or(r.choose(f.kind, r.From), c)
	}
	opts := c.Options()
	compressed := codec.Header{Format: opts.Format, Compression: opts.Compression, Level: opts.Level, Enveloped: true}
	if f.kind == KindCursor && opts.Format == codec.Native {
		compressed.Body = codec.PackedCursor
	}
	if sameForm(r.From, compressed) {
		return nil
	}

	if r.encoded, err = k.encode(rec.value, c); err != nil {
		return err
	}
	if opts.Format == codec.Pulsar && r.From.Body == codec.Protobuf {
		if r.data, err = keepPayload(k, c, rec, r.data); err != nil {
			return err
		}
	}
	return r.measure()
}

// keepPayload returns a record with the payload of old, if that payload differs from the one
// in canonical and still decodes to the same value. A payload in protobuf's text form does not,
// since text is read only from a record without an envelope.
func keepPayload[T any](k coding[T], c *codec.Codec, old record[T], canonical []byte) ([]byte, error) {
	payload, err := c.Decode(nil, old.node.Data)
	if err != nil {
		return nil, err
	}
	canonicalPayload, err := c.Decode(nil, canonical)
	if err != nil || bytes.Equal(payload, canonicalPayload) {
		return canonical, err
	}
	kept, err := c.Encode(nil, payload)
	if err != nil {
		return nil, err
	}
	if back, err := k.decode(kept, c); err == nil && k.rules.equal(back, old.value) {
		return kept, nil
	}
	return canonical, nil
}

// node returns the new record's node. For a split record it is a head of the right
// size, whose segments have no names yet.
func (r *rewrite) node() []byte {
	switch {
	case r.split != nil:
		return r.split.Head(manifest.DirID{}, make([]manifest.SegmentID, len(r.split.Segments)))
	case r.cursorSplit != nil:
		return r.cursorSplit.Head()
	}
	return r.data
}

func (r *rewrite) measure() (err error) {
	node := r.node()
	r.ToSize = len(node)
	if r.split != nil {
		for _, b := range r.split.Segments {
			r.ToSize += len(b.Segment())
		}
	}
	if r.cursorSplit != nil {
		r.ToSize += r.cursorSplit.NewSegments()
	}
	r.To, err = codec.Inspect(node)
	return err
}

func sameForm(a, b codec.Header) bool {
	return a.Format == b.Format && a.Compression == b.Compression && a.Level == b.Level &&
		a.Enveloped == b.Enveloped && a.Body.IsPacked() == b.Body.IsPacked()
}
