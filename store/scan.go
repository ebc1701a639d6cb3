package store

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// ScanOptions configure [Store.Scan].
type ScanOptions struct {
	// Estimate lists codecs to try on each ledger list and cursor.
	Estimate []*codec.Codec
}

// Scanned is what [Store.Scan] found out about one record, or with [KindCluster] about what is no record.
type Scanned struct {
	Kind   Kind
	Name   Name
	Header codec.Header

	NodeSize    int // in bytes; this is what counts against the request limit
	SegmentSize int // of all its segments, in bytes
	Items       int // ledgers, ranges or partitions
	Pending     int // ledgers that a list has dropped, and whose data is not yet known to be deleted

	// Estimates are its sizes under each of [ScanOptions].Estimate.
	Estimates []int

	// Problems describe what loses messages or stops clients, and what repairs it.
	Problems []string
	// Warnings describe what is valid but suspect.
	Warnings []string
	// Err says why the record cannot be read.
	Err error
}

// KindCluster marks a [Scanned] that is no record. With a Name, it has the findings about a topic that
// has no ledger list. Without one, it comes first: its Items are the ledgers that BookKeeper
// has, or -1 if that is not known, and its Warnings say what could not be checked.
const KindCluster Kind = "cluster"

// Scan reads every record under a prefix, which is as for [Table.List]: each
// ledger list followed by its cursors, and then the streams. It holds about
// 16 MiB of them at a time, and goes on past one that it cannot read. An error
// of its own comes last, and means that some records were not reached.
//
// Wherever there is BookKeeper's metadata, Scan first reads all of it, whatever the prefix, and
// holds the records against it. A topic with a finding is read again after the others, and a
// finding counts only if it is there both times.
func (s *Store) Scan(ctx context.Context, prefix string, opts ScanOptions) iter.Seq2[Scanned, error] {
	return job("scan", func(out *report[Scanned]) error {
		p, err := parsePrefix(prefix)
		if err != nil {
			return err
		}
		survey, err := s.surveyCluster(ctx, p)
		if err != nil {
			return err
		}
		sc := scanner{s: s.forJob(), out: out, audit: &cluster.Audit{Survey: survey}}
		w := walk{s: sc.s, prefix: p}
		lists := w.lists(ctx)
		if fatal(w.err()) {
			return w.err()
		}
		withPending, pendingErr := sc.s.pendingLists(ctx, p)
		if fatal(pendingErr) {
			return pendingErr
		}
		sc.topicOptions = topicOptions{opts.Estimate, setOf(withPending)}
		if err := sc.scanTopics(ctx, withOwners(slices.Concat(lists, withPending), survey, p)); err != nil {
			return err
		}
		for _, name := range w.mixed {
			out.add(Scanned{Kind: KindLedgers, Name: name, Err: errMixed}, nil)
		}
		if out.shouldStop() {
			return nil
		}
		streams, streamErr := sc.s.names(ctx, KindStream, prefix)
		sc.scanStreams(ctx, streams)
		return errors.Join(w.err(), pendingErr, streamErr)
	})
}

// scanner is one run of Scan.
type scanner struct {
	s     jobStore
	out   *report[Scanned]
	audit *cluster.Audit

	topicOptions topicOptions
}

// scanTopics reports on the named topics. A busy topic may well have a flaw in one reading, since its
// records and the survey are not of one moment. A flaw that is there both before and after the
// survey's update was true at that update.
func (sc scanner) scanTopics(ctx context.Context, names []Name) error {
	if len(names) > 0 && !sc.audit.IsEmpty() {
		sc.out.add(Scanned{Kind: KindCluster, Items: sc.audit.Len(), Warnings: sc.audit.Gaps()}, nil)
	}
	var flawed []Name
	seen := map[Name][]cluster.Flaw{}
	for t := range sc.s.scanTopics(ctx, names, sc.topicOptions) {
		if flaws := sc.audit.Flaws(t.records); len(flaws) > 0 && t.failure() == nil {
			flawed, seen[t.list.Name] = append(flawed, t.list.Name), flaws
		} else if sc.report(t, nil); sc.out.stopped {
			break
		}
	}
	if len(flawed) == 0 || sc.out.shouldStop() {
		return nil
	}
	if err := sc.audit.Settle(ctx, asLists(flawed)); err != nil {
		return err
	}
	for t := range sc.s.scanTopics(ctx, flawed, sc.topicOptions) {
		if sc.report(t, inBoth(seen[t.list.Name], sc.audit.Flaws(t.records))); sc.out.stopped {
			break
		}
	}
	return nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func inBoth(first, second []cluster.Flaw) []cluster.Flaw {
	inFirst := setOf(first)
	return slices.DeleteFunc(second, func(flaw cluster.Flaw) bool { return !inFirst[flaw] })
}

// report passes on the reports on a topic's records, each with its findings.
func (sc scanner) report(t *scannedTopic, flaws []cluster.Flaw) {
	findings := map[string][]cluster.Finding{}
	for _, f := range sc.audit.Findings(t.records, flaws) {
		findings[f.Cursor] = append(findings[f.Cursor], f)
	}
	if t.records.State == cluster.ListLost && len(flaws)+t.list.Pending+len(t.list.Problems) > 0 {
		t.list.Kind, t.list.Err = KindCluster, nil
		if t.list.Pending > 0 {
			t.list.Warnings = []string{"its ledger list is gone, and only destroying it hands out its pending ledgers"}
		}
	}
	for _, r := range append([]Scanned{t.list}, t.cursors...) {
		for _, f := range findings[r.Name.node()] {
			if f.Problem {
				r.Problems = append(r.Problems, f.Text)
			} else {
				r.Warnings = append(r.Warnings, f.Text)
			}
		}
		sc.out.add(r, r.Err)
	}
}

func (sc scanner) scanStreams(ctx context.Context, names []Name) {
	for group := range sc.s.groups(ctx, KindStream, names, fullGroups) {
		for _, f := range group {
			r := sc.examineStream(f)
			sc.out.add(r, r.Err)
		}
		if sc.out.shouldStop() {
			return
		}
	}
}

// describe returns what a record's node tells without being decoded.
func describe(f fetched) Scanned {
	return Scanned{Kind: f.kind, Name: f.name, Header: f.header, NodeSize: f.node.Size, Err: f.err}
}

func (sc scanner) examineStream(f fetched) Scanned {
	r := describe(f)
	if r.Err != nil {
		return r
	}
	st, err := streamRules{sc.s.Store}.decode(f.node.Data)
	r.Items, r.Err = st.Partitions, err
	if st.Deleting {
		r.Warnings = []string{errDeleting.Error()}
	}
	return r
}

// estimate returns the size of value under each codec.
func estimate[T any](
	codecs []*codec.Codec, value T, encode func([]byte, T, *codec.Codec) ([]byte, error),
) (sizes []int, _ error) {
	for _, c := range codecs {
		data, err := encode(nil, value, c)
		if err != nil {
			return sizes, err
		}
		sizes = append(sizes, len(data))
	}
	return sizes, nil
}

// driverWarnings finds the offload drivers that have a property twice.
func driverWarnings(info ledgerinfo.Info) []string {
	var repeated []int64
	var checked ledgerinfo.Properties // most ledgers share theirs with the one before
	repeats := false
	for l := range info.All() {
		if p := l.Offload.Or(ledgerinfo.Offload{}).Driver.Or(ledgerinfo.Driver{}).Properties; p != checked {
			checked = p
			repeats = repeatsKey(p)
		}
		if repeats {
			repeated = append(repeated, l.ID)
		}
	}
	if len(repeated) == 0 {
		return nil
	}
	return []string{"repeated driver properties, which only take up room: " + cluster.DescribeLedgers(repeated)}
}

// repeatsKey reports whether p has a key twice, but checks only the first keys.
// A real driver has a few, and a set of the tens of millions that fit in a record would
// take gigabytes.
func repeatsKey(p ledgerinfo.Properties) bool {
	const mostKeys = 10_000
	seen := map[string]bool{}
	for key := range p.All() {
		if seen[key] {
			return true
		}
		seen[key] = true
		if len(seen) == mostKeys {
			break
		}
	}
	return false
}
