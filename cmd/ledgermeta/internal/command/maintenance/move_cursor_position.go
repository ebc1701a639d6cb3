package maintenance

import (
	"fmt"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// A destination is where move-cursor is to put a cursor. Exactly one field is set.
type destination struct {
	earliest, latest bool
	time             optional.Value[time.Time]
	position         optional.Value[ledgerinfo.Position]
}

// timeLayouts are RFC 3339, and the form in which tables print a time. Both have a zone.
var timeLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00"}

func parseDestination(text string) (destination, error) {
	switch strings.ToLower(text) {
	case "earliest", "-1:-1":
		return destination{earliest: true}, nil
	case "latest":
		return destination{latest: true}, nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return destination{time: optional.Of(at)}, nil
		}
	}
	p, err := cli.ParsePosition(text)
	if err != nil {
		return destination{}, cli.Usagef("%v; or write earliest, latest, or a time such as 2026-03-01T12:00:00Z", err)
	}
	return destination{position: optional.Of(p)}, nil
}

// resets reports whether every entry after d is to be delivered again, even in a move forwards.
func (d destination) resets() bool { return d.earliest || d.time.IsSet() }

// in returns the position that d stands for in a topic.
func (d destination) in(t stored.Topic) (ledgerinfo.Position, error) {
	if p, ok := d.position.Get(); ok {
		return p, checkPosition(t, p)
	}
	if at, ok := d.time.Get(); ok {
		return startAt(t, at), nil
	}
	if first, ok := t.Value.First(); ok && d.earliest {
		return ledgerinfo.Position{LedgerID: first.ID, EntryID: -1}, nil
	}
	return t.End, nil
}

// startAt returns the start of the ledger that has the first entry written at or after a time.
// The list has no finer times, and starting early loses nothing.
func startAt(t stored.Topic, at time.Time) ledgerinfo.Position {
	l, ok := t.Value.At(at)
	start := ledgerinfo.Position{LedgerID: l.ID, EntryID: -1}
	if !ok || start.Compare(t.End) > 0 {
		return t.End
	}
	return start
}

// checkPosition refuses a position that is known not to exist.
func checkPosition(t stored.Topic, p ledgerinfo.Position) error {
	found, err := findLedgers(t.Record, p.LedgerID)
	if err != nil {
		return err
	}
	entries, counted := found[0].Entries.Get()
	if p.LedgerID == t.End.LedgerID {
		entries, counted = t.End.EntryID+1, t.Exact
	}
	switch {
	case t.Value.Terminated().IsSet() && p.Compare(t.End) > 0:
		return fmt.Errorf("the topic is terminated at %v, so it has no entry %v; nothing was written", t.End, p)
	case counted && p.EntryID >= entries:
		return fmt.Errorf("ledger %d ends at entry %d, so it has no entry %d; nothing was written",
			p.LedgerID, entries-1, p.EntryID)
	}
	return nil
}
