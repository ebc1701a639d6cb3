package view

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// A Backlog is what a subscription has yet to acknowledge, in one ledger list or summed over several.
type Backlog struct {
	Subscription string                `json:"subscription"`
	Position     string                `json:"position,omitempty"` // a sum has none
	Entries      optional.Value[int64] `json:"backlog,omitzero"`   // not set if a cursor cannot be read
	Snapshot     bool                  `json:"snapshot"`           // counted from a position that is not the live one
	Complete     bool                  `json:"complete"`           // no open ledger or unreadable record is left out
	Error        string                `json:"error,omitempty"`    // why a cursor cannot be read

	Open        bool   `json:"-"` // an open ledger's entries are left out
	HoldsOldest bool   `json:"-"` // some of the list's oldest ledger is not acknowledged
	remark      string // of a sum, what its parts have to add
}

// String gives a backlog in words, with whatever limits its meaning.
func (b Backlog) String() string {
	entries, known := b.Entries.Get()
	if !known {
		return "unknown: " + b.Error
	}
	text := Plural(entries, "entry")
	if b.Snapshot {
		text += " as of a snapshot"
	}
	if b.Open {
		text += ", not counting an open ledger"
	}
	return text
}

// cells returns the last two cells of a backlog's row: the count, and a note.
func (b Backlog) cells() []string {
	count := ifSet(b.Entries, Count)
	if b.Open {
		count += "+"
	}
	var notes []string
	if b.Error != "" {
		notes = append(notes, "unreadable cursor")
	}
	if b.Snapshot {
		notes = append(notes, "as of a snapshot")
	}
	if b.remark != "" {
		notes = append(notes, b.remark)
	}
	return []string{count, strings.Join(notes, "; ")}
}

var backlogColumns = []Column{Left("SUBSCRIPTION"), Left("POSITION"), Right("BACKLOG"), Left("NOTE")}

func backlogRow(b Backlog) []string {
	return append([]string{b.Subscription, b.Position}, b.cells()...)
}

// BacklogTable writes a table of backlogs that is never shortened.
func BacklogTable(w io.Writer, backlogs []Backlog) {
	Table(w, backlogColumns, Rows(slices.Values(backlogs), backlogRow))
	explainPlus(w, backlogs)
}

// backlogSection writes backlogs after other output. They must be in the order of largestFirst.
func backlogSection(w io.Writer, backlogs []Backlog, all bool) {
	Section(w, backlogColumns, shortened(slices.Values(backlogs), len(backlogs), all, backlogRow))
	explainPlus(w, backlogs)
}

func explainPlus(w io.Writer, backlogs []Backlog) {
	if slices.ContainsFunc(backlogs, func(b Backlog) bool { return b.Open }) {
		Linef(w, "(+: not counting an open ledger, whose entries only its broker knows)")
	}
}

// largestFirst sorts a copy of backlogs so that a shortened table keeps the unknown ones and the largest.
func largestFirst(backlogs []Backlog) []Backlog {
	return slices.SortedStableFunc(slices.Values(backlogs), func(a, b Backlog) int {
		return cmp.Compare(b.Entries.Or(math.MaxInt64), a.Entries.Or(math.MaxInt64))
	})
}

// Subscriptions writes the backlogs of one ledger list, and what holds its oldest ledger, after other output.
// The shadowSource is "" unless the list is a shadow topic's. Unless all is set, long lists are shortened.
func Subscriptions(w io.Writer, info ledgerinfo.Info, shadowSource string, backlogs []Backlog, all bool) {
	backlogs = largestFirst(backlogs)
	backlogSection(w, backlogs, all)
	oldest, ok := info.First()
	if !ok {
		return
	}
	var f Fields
	f.Add("Oldest ledger", strconv.FormatInt(oldest.ID, 10))
	switch {
	case shadowSource != "":
		f.Add("Held by", "the topic that this one is a shadow of, "+shadowSource)
	case info.Len() == 1:
		f.Add("Held by", "the topic itself, which keeps its last ledger")
	default:
		f = append(f, holders(backlogs, all)...)
	}
	fmt.Fprintln(w)
	f.Write(w)
}

// holders names the subscriptions that have not consumed the oldest ledger, and those of which that is not known.
func holders(backlogs []Backlog, all bool) (f Fields) {
	var holding, unknown []string
	for _, b := range backlogs {
		switch {
		case b.HoldsOldest && b.Snapshot:
			holding = append(holding, b.Subscription+" (as of a snapshot)")
		case b.HoldsOldest:
			holding = append(holding, b.Subscription)
		case b.Snapshot: // after a seek, the live position can be anywhere before the stored one
			unknown = append(unknown, b.Subscription+" (only a snapshot)")
		case b.Error != "":
			unknown = append(unknown, b.Subscription+" (unreadable)")
		}
	}
	switch {
	case len(holding) > 0:
		f.Add("Held by", Plural(len(holding), "subscription")+" with a backlog in it: "+someOf(holding, all))
	case len(unknown) > 0:
		f.Add("Held by", "no subscription as far as is known, so by retention or by nothing")
	default:
		f.Add("Held by", "no subscription, so by retention or by nothing")
	}
	f.Add("Not known for", someOf(unknown, all))
	return f
}

// someOf joins names, but unless all is set only the first few.
func someOf(names []string, all bool) string {
	const shown = 5
	if all || len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:shown], ", "), Count(len(names)-shown))
}
