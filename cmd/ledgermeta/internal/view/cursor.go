package view

import (
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

// Cursor writes a cursor: a summary, and what is acknowledged beyond its position.
// Unless all is set, long tables are shortened.
func Cursor(w io.Writer, s Storage, c ledgerinfo.Cursor, all bool) {
	CursorWithBacklog(w, s, c, "", all)
}

// CursorWithBacklog is [Cursor] with a line for the backlog, which the cursor alone does not tell.
func CursorWithBacklog(w io.Writer, s Storage, c ledgerinfo.Cursor, backlog string, all bool) {
	f := s.fields("cursor")
	f.Add("Position", Position(c))
	f.Add("Backlog", backlog)
	f.Add("Last active", millis(c.LastActive))
	f.Add("Ranges", Count(c.RangeCount()))
	f.Add("Batches", Count(c.BatchCount()))
	f.Add("Properties", intPairs(c.Properties))
	f.Add("Cursor properties", pairs(c.CursorProperties))
	if c.HasUnknownFields() {
		f.Add("Unknown fields", unknownFields)
	}
	f.Write(w)

	Section(w, []Column{Left("ACKNOWLEDGED AFTER"), Left("UP TO")},
		shortened(c.Ranges(), c.RangeCount(), all, rangeRow))
	Section(w, []Column{Left("BATCH"), Left("NOT ACKNOWLEDGED")},
		shortened(c.Batches(), c.BatchCount(), all, batchRow))
}

// CursorBrief sums up a cursor in a few words.
func CursorBrief(c ledgerinfo.Cursor) string {
	return fmt.Sprintf("position %s, %s", Position(c), Plural(c.RangeCount(), "range"))
}

// Position writes a cursor's mark-delete position, and says if it is not the live one.
func Position(c ledgerinfo.Cursor) string {
	text := "none"
	if position, ok := c.MarkDelete(); ok {
		text = position.String()
	}
	if c.IsSnapshot() {
		text += fmt.Sprintf(" (only a snapshot: the live one is in ledger %v)", c.CursorsLedgerID)
	}
	return text
}

// Subscription returns what to type for a cursor: its subscription, or its stored
// path if that would not survive being printed and pasted.
func Subscription(cursor store.Name) string {
	sub, _ := cursor.Subscription()
	survivesPasting := Escape(sub) == sub && strings.TrimSpace(sub) == sub
	likePathOrFlag := strings.HasPrefix(sub, "/") || strings.HasPrefix(sub, "-")
	if survivesPasting && !likePathOrFlag && cursor.Ledgers().Cursor(sub) == cursor {
		return sub
	}
	return cursor.Path()
}

func rangeRow(r ledgerinfo.Range) []string { return []string{r.Lower.String(), r.Upper.String()} }

func batchRow(b ledgerinfo.Batch) []string {
	set := 0
	for _, word := range b.DeleteSet {
		set += bits.OnesCount64(uint64(word))
	}
	return []string{b.Position.String(), Plural(set, "message")}
}
