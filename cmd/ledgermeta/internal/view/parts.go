package view

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// A PartedTopic is a topic with one ledger list for each partition or, if it is scalable, for each segment.
type PartedTopic struct {
	Name     string
	Scalable bool
	InPulsar optional.Value[int] // how many partitions Pulsar has, if that is known
	Parts    []Part
}

// A Part is one partition or segment.
type Part struct {
	Name     store.Name
	Ledgers  int
	Totals   ledgerinfo.Totals
	Open     bool // Totals leaves out an open ledger
	Backlogs []Backlog
	Err      error // why it cannot be read; only Name is set then
}

// PartNoun returns what one of the topic's parts is called.
func (t PartedTopic) PartNoun() string {
	if t.Scalable {
		return "segment"
	}
	return "partition"
}

// Backlogs returns each subscription's backlog, summed over the parts. It never returns nil.
func (t PartedTopic) Backlogs() []Backlog {
	bySubscription := map[string][]Backlog{}
	readable := 0
	for _, part := range t.Parts {
		if part.Err == nil {
			readable++
		}
		for _, b := range part.Backlogs {
			// An odd name is shown as its cursor's path, of which only the end is the same in every part.
			key := strings.TrimPrefix(b.Subscription, part.Name.Path())
			bySubscription[key] = append(bySubscription[key], b)
		}
	}
	sums := []Backlog{}
	for _, key := range slices.Sorted(maps.Keys(bySubscription)) {
		sums = append(sums, t.sum(bySubscription[key], readable))
	}
	return sums
}

// sum adds up one subscription's backlogs, given how many parts could be read.
func (t PartedTopic) sum(backlogs []Backlog, readable int) Backlog {
	sum := Backlog{Subscription: backlogs[0].Subscription, Complete: readable == len(t.Parts)}
	var entries int64
	held := 0
	for _, b := range backlogs {
		entries += min(b.Entries.Or(0), math.MaxInt64-entries) // a damaged count must not wrap the sum around
		sum.Snapshot = sum.Snapshot || b.Snapshot
		sum.Open = sum.Open || b.Open
		sum.Complete = sum.Complete && b.Complete
		sum.Error = cmp.Or(sum.Error, b.Error)
		if b.HoldsOldest {
			held++
		}
	}
	if sum.Error == "" {
		sum.Entries = optional.Of(entries)
	} else {
		sum.Open = false // there is no count to qualify
	}
	var remarks []string
	if held > 0 {
		remarks = append(remarks, "holds the oldest ledger of "+Plural(held, t.PartNoun()))
	}
	if lacking := readable - len(backlogs); lacking > 0 {
		remarks = append(remarks, "no cursor in "+Plural(lacking, t.PartNoun()))
	}
	sum.remark = strings.Join(remarks, "; ")
	return sum
}

// Parts writes a summary of a topic, its parts, and its subscriptions. Unless all is set, long tables are shortened.
func Parts(w io.Writer, t PartedTopic, all bool) {
	var total Part
	for _, part := range t.Parts {
		total.Ledgers += part.Ledgers
		total.Totals.Offloaded += part.Totals.Offloaded
		total.Totals.Entries += part.Totals.Entries
		total.Totals.Size += part.Totals.Size
	}
	f := t.fields()
	f.Add("Ledgers", Count(total.Ledgers))
	f.Add("Offloaded", Count(total.Totals.Offloaded))
	f.Add("Entries", Count(total.Totals.Entries))
	f.Add("Data size", Size(total.Totals.Size))
	f.Write(w)

	columns := []Column{t.partColumn(), Right("LEDGERS"), Right("ENTRIES"), Right("SIZE"), Left("NOTE")}
	Section(w, columns, shortened(slices.Values(t.Parts), len(t.Parts), all, partRow))
	backlogSection(w, largestFirst(t.Backlogs()), all)
}

// SubscriptionInParts writes one subscription's backlog, and its position in each part.
// The parts must have the backlogs of exactly one subscription.
func SubscriptionInParts(w io.Writer, t PartedTopic, all bool) {
	sums := t.Backlogs()
	f := t.fields()
	f.Add("Subscription", sums[0].Subscription)
	f.Add("Backlog", sums[0].String())
	f.Write(w)

	columns := []Column{t.partColumn(), Left("POSITION"), Right("BACKLOG"), Left("NOTE")}
	Section(w, columns, shortened(slices.Values(t.Parts), len(t.Parts), all, positionRow))
}

func (t PartedTopic) partColumn() Column { return Left(strings.ToUpper(t.PartNoun())) }

// fields returns the first lines of a summary.
func (t PartedTopic) fields() (f Fields) {
	f.Add("Name", t.Name)
	if t.Scalable {
		f.Add("Kind", "scalable topic")
		f.Add("Segments", Count(len(t.Parts)))
		return f
	}
	f.Add("Kind", "partitioned topic")
	f.Add("Partitions", t.partitionCount())
	return f
}

func (t PartedTopic) partitionCount() string {
	lists := len(t.Parts)
	inPulsar, known := t.InPulsar.Get()
	if !known {
		return Count(lists)
	}
	text := fmt.Sprintf("%s in Pulsar, %s with a ledger list", Count(inPulsar), Count(lists))
	if lists < inPulsar {
		text += " (one that was never used has none)"
	}
	return text
}

const unreadableList = "unreadable ledger list"

func partRow(p Part) []string {
	if p.Err != nil {
		return []string{p.Name.String(), Absent, Absent, Absent, unreadableList}
	}
	note := ""
	if p.Open {
		note = "not counting its open ledger"
	}
	return []string{p.Name.String(), Count(p.Ledgers), Count(p.Totals.Entries), Size(p.Totals.Size), note}
}

func positionRow(p Part) []string {
	switch {
	case p.Err != nil:
		return []string{p.Name.String(), Absent, Absent, unreadableList}
	case len(p.Backlogs) == 0:
		return []string{p.Name.String(), Absent, Absent, "no cursor"}
	}
	b := p.Backlogs[0]
	return append([]string{p.Name.String(), cmp.Or(b.Position, Absent)}, b.cells()...)
}
