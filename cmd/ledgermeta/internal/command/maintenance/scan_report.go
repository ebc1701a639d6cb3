package maintenance

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/storage/oversize"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// nearLimit is the share of the request limit, in percent, above which a record is a problem.
const nearLimit = 80

// scanResult is what a scan found. All reports are kept in memory, since none holds any part of its record.
type scanResult struct {
	reports  []*store.Scanned // largest first
	listless []*store.Scanned // the findings about topics that have no ledger list
	limit    int
	estimate bool
	top      uint

	forPulsar bool // whether Pulsar must be able to read the records

	bookKeeperLedgers int      // or -1 if the records were not held against them
	unchecked         []string // what could not be checked, and why
}

func (s *scanResult) add(r store.Scanned) {
	switch {
	case r.Kind != store.KindCluster:
		s.reports = append(s.reports, &r)
	case r.Name != store.Name{}:
		s.listless = append(s.listless, &r)
	default:
		s.bookKeeperLedgers, s.unchecked = r.Items, r.Warnings
	}
}

// withFindings returns every report that can have a finding.
func (s scanResult) withFindings() []*store.Scanned { return slices.Concat(s.reports, s.listless) }

type scanSummary struct {
	Complete bool `json:"complete"`
	Limit    int  `json:"limit"`
	Problems int  `json:"problems"`
	Warnings int  `json:"warnings"`
	Pending  int  `json:"pending"`

	BookKeeperLedgers optional.Value[int] `json:"bookKeeperLedgers,omitzero"`
	Unchecked         []string            `json:"unchecked,omitempty"`

	scanTotal
	Namespaces []*scanTotal `json:"namespaces"`
}

type scanTotal struct {
	Namespace string           `json:"namespace,omitempty"`
	Records   int              `json:"records"`
	Size      int64            `json:"size"` // segments included
	PlainSize int64            `json:"plainSize"`
	Estimates map[string]int64 `json:"estimates,omitempty"`
}

type scanRow struct {
	Name store.Name `json:"name"`
	Kind store.Kind `json:"kind"`
	*stored.FormJSON
	Size        int              `json:"size"`
	SegmentSize int              `json:"segmentSize"`
	PlainSize   int              `json:"plainSize"`
	Items       int              `json:"items"`
	Pending     int              `json:"pending,omitempty"`
	LimitShare  float64          `json:"limitShare"`
	Estimates   map[string]int64 `json:"estimates,omitempty"`
	Problems    []string         `json:"problems,omitempty"`
	Warnings    []string         `json:"warnings,omitempty"`
}

// problems returns the findings about a record that make the scan fail.
func (s scanResult) problems(r *store.Scanned) (problems []string) {
	if r.Err != nil {
		problems = append(problems, cli.OneLine(r.Err))
	}
	problems = append(problems, r.Problems...)
	if s.forPulsar && r.Header.Format == codec.Native && r.Kind != store.KindStream {
		problems = append(problems, "Pulsar cannot read the native format, so the topic is down; "+
			"`recompress --format pulsar` brings it back")
	}
	var how string
	switch {
	case r.NodeSize > s.limit:
		how = "over the request limit, so it can no longer be written"
	case int64(r.NodeSize)*100 > int64(s.limit)*nearLimit:
		how = fmt.Sprintf("above %d%% of the request limit", nearLimit)
	default:
		return problems
	}
	problem := fmt.Sprintf("%s: %s of %s bytes", how, view.Count(r.NodeSize), view.Count(s.limit))
	if r.Err == nil && r.Kind != store.KindStream {
		record := oversize.Of(r.Kind == store.KindCursor, r.Header)
		record.ForPulsar = s.forPulsar
		problem += "; " + record.Advice()
	}
	if r.NodeSize > s.limit {
		problem += "; if the servers' jute.maxbuffer is higher, give it as --max-request-size"
	}
	return append(problems, problem)
}

// estimates returns a record's size in each form, or nil without --estimate.
// A stream or a damaged record is never rewritten, so it keeps its size.
func (s scanResult) estimates(r *store.Scanned) map[string]int64 {
	if !s.estimate {
		return nil
	}
	sizes := make(map[string]int64, len(estimated))
	for i, form := range estimated {
		sizes[form.name] = int64(r.NodeSize + r.SegmentSize)
		if i < len(r.Estimates) {
			sizes[form.name] = int64(r.Estimates[i])
		}
	}
	return sizes
}

func (s scanResult) summarize(complete bool) scanSummary {
	sum := scanSummary{Complete: complete, Limit: s.limit, scanTotal: scanTotal{Estimates: map[string]int64{}}}
	namespaces := map[string]*scanTotal{}
	for _, r := range s.reports {
		namespace := cmp.Or(r.Name.Namespace(), "/") // for the lists right below /managed-ledgers
		estimates := s.estimates(r)
		if namespaces[namespace] == nil {
			namespaces[namespace] = &scanTotal{Namespace: namespace, Estimates: map[string]int64{}}
		}
		namespaces[namespace].add(r, estimates)
		sum.add(r, estimates)
	}
	sum.Unchecked, sum.Warnings = s.unchecked, len(s.unchecked)
	if s.bookKeeperLedgers >= 0 {
		sum.BookKeeperLedgers = optional.Of(s.bookKeeperLedgers)
	}
	for _, r := range s.withFindings() {
		sum.Problems += len(s.problems(r))
		sum.Warnings += len(r.Warnings)
		sum.Pending += r.Pending
	}
	sum.Namespaces = slices.AppendSeq([]*scanTotal{}, maps.Values(namespaces))
	slices.SortFunc(sum.Namespaces, func(a, b *scanTotal) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Namespace, b.Namespace))
	})
	return sum
}

func (t *scanTotal) add(r *store.Scanned, estimates map[string]int64) {
	t.Records++
	t.Size += int64(r.NodeSize + r.SegmentSize)
	t.PlainSize += int64(plainSize(r))
	for form, size := range estimates {
		t.Estimates[form] += size
	}
}

// plainSize returns a record's uncompressed size. The header of a record that cannot be decoded is not trusted.
func plainSize(r *store.Scanned) int {
	if r.Err != nil {
		return r.NodeSize
	}
	return r.Header.Size
}

func (s scanResult) isListed(i int) bool { return s.top == 0 || uint(i) < s.top }

// writeJSON writes the report. A record beyond --top is included if it has a problem or a warning.
func (s scanResult) writeJSON(w io.Writer, summary scanSummary) error {
	report := view.NewReport(w)
	for i, r := range s.withFindings() {
		row := scanRow{
			Name:        r.Name,
			Kind:        r.Kind,
			Size:        r.NodeSize,
			SegmentSize: r.SegmentSize,
			PlainSize:   plainSize(r),
			Items:       r.Items,
			Pending:     r.Pending,
			LimitShare:  float64(r.NodeSize) / float64(s.limit),
			Estimates:   s.estimates(r),
			Problems:    s.problems(r),
			Warnings:    r.Warnings,
		}
		if r.Err == nil && r.Kind != store.KindCluster {
			row.FormJSON = stored.FormOf(r.Header)
		}
		if s.isListed(i) || len(row.Problems)+len(row.Warnings) > 0 {
			report.Add(row)
		}
	}
	return report.Close(summary)
}

func (s scanResult) writeTables(w io.Writer, sum scanSummary) {
	if sum.Records > 0 {
		recordColumns := withEstimates(view.Left("NAME"),
			view.Right("SIZE"), view.Left("OF LIMIT"), view.Right("SEGMENTS"), view.Right("PLAIN"),
			view.Left("FORM"), view.Left("KIND"), view.Right("ITEMS"))
		view.Table(w, recordColumns, s.recordRows)
		totalColumns := withEstimates(view.Left("NAMESPACE"),
			view.Right("SIZE"), view.Right("PLAIN"), view.Right("RECORDS"))
		view.Section(w, totalColumns, view.Rows(slices.Values(sum.Namespaces), (*scanTotal).row))
		view.Linef(w, "")
	}
	// Problems come last, where they stay on the screen.
	for _, gap := range s.unchecked {
		view.Linef(w, "warning: %s", gap)
	}
	for _, r := range s.withFindings() {
		for _, warning := range r.Warnings {
			view.Linef(w, "warning: %s: %s", cli.Label(r.Kind, r.Name), warning)
		}
	}
	for _, r := range s.withFindings() {
		for _, problem := range s.problems(r) {
			view.Linef(w, "problem: %s: %s", cli.Label(r.Kind, r.Name), problem)
		}
	}
	if sum.Pending > 0 {
		view.Linef(w, "pending: %s, dropped and not yet known to be deleted", view.Plural(sum.Pending, "ledger"))
	}
	if s.bookKeeperLedgers >= 0 {
		view.Linef(w, "checked against the %s in BookKeeper", view.Plural(s.bookKeeperLedgers, "ledger"))
	}
	if !sum.Complete {
		view.Linef(w, "the scan is incomplete")
	}
	view.Linef(w, "%s in %s (%s plain); %s, %s; the request limit is %s bytes",
		view.Plural(sum.Records, "record"), view.Size(sum.Size), view.Size(sum.PlainSize),
		view.Plural(sum.Problems, "problem"), view.Plural(sum.Warnings, "warning"), view.Count(s.limit))
}

func (s scanResult) recordRows(yield func([]string) bool) {
	for i, r := range s.reports {
		if !s.isListed(i) {
			yield([]string{"... " + view.Count(len(s.reports)-i) + " more"})
			return
		}
		if !yield(s.recordRow(r)) {
			return
		}
	}
}

func (s scanResult) recordRow(r *store.Scanned) []string {
	segments := ""
	plain := view.Size(r.Header.Size)
	form := view.Form(r.Header)
	items := view.Count(r.Items)
	if r.Err != nil {
		plain, form, items = view.Absent, "unreadable", view.Absent
	} else if r.SegmentSize > 0 {
		segments = view.Size(r.SegmentSize)
	}
	cells := []string{
		view.Size(r.NodeSize), view.Bar(r.NodeSize, s.limit), segments, plain, form, string(r.Kind), items,
	}
	return slices.Concat(cells, estimateCells(s.estimates(r)), []string{r.Name.String()})
}

func (t *scanTotal) row() []string {
	cells := []string{view.Size(t.Size), view.Size(t.PlainSize), view.Count(t.Records)}
	return slices.Concat(cells, estimateCells(t.Estimates), []string{t.Namespace})
}

// withEstimates returns the columns, then one for each estimate, and last the name, which can be of any length.
func withEstimates(name view.Column, columns ...view.Column) []view.Column {
	for _, form := range estimated {
		columns = append(columns, view.Right(strings.ToUpper(form.name)))
	}
	return append(columns, name)
}

// estimateCells are empty without --estimate, which hides their columns.
func estimateCells(sizes map[string]int64) []string {
	cells := make([]string, len(estimated))
	for i, form := range estimated {
		if size, ok := sizes[form.name]; ok {
			cells[i] = view.Size(size)
		}
	}
	return cells
}
