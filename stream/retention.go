package stream

import (
	"slices"
	"time"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// Retention is what a retention decision needs besides the settings and the
// ledger list.
type Retention struct {
	// Now is the time that ages count from. At the zero time nothing is old.
	Now time.Time

	// Open is how much the open ledger holds, which the record does not say.
	// Leaving Open out can only keep more ledgers.
	Open Usage

	// Cursors maps each subscription to the first ledger that it has not consumed to the end.
	// Nothing from the lowest of these ledgers onward is dropped.
	Cursors map[string]int64
}

// Usage is what a ledger holds.
type Usage struct {
	// LedgerID names the ledger, so that after a rollover its figures are not
	// mistaken for the next ledger's.
	LedgerID int64
	Entries  int64
	Size     int64 // in bytes
}

// Rule names a retention limit by its key.
type Rule string

// The rules, in the order that they run.
const (
	RuleAge      Rule = keyRetentionAge
	RuleMessages Rule = keyRetentionMessages
	RuleBytes    Rule = keyRetentionBytes
)

// Plan is a retention decision.
type Plan struct {
	// Drop is a run of the oldest ledgers, oldest first. It never includes the
	// last ledger.
	Drop []ledgerinfo.Ledger

	// Rule is the limit that asked for the most ledgers to go, or the first
	// such limit in a tie. Rule is empty if the list is within every limit.
	Rule Rule

	// HeldBy is the slowest cursor, if it kept ledgers that Rule asked for. Among
	// cursors in the same ledger, HeldBy is the first by name.
	HeldBy string
}

// Retain decides which ledgers to drop from a list. Each limit applies only if
// it is above 0.
//
// By age, ledgers go from the oldest for as long as their timestamps are
// strictly before the limit; one without a positive timestamp is not old. By
// messages and by bytes, ledgers are summed from the last one backwards, and
// the first to take the sum strictly above the limit goes, with all before it.
// An absent or negative count adds nothing.
//
// Nothing is dropped from a shadow topic, since its ledgers are another topic's.
func (s Settings) Retain(info ledgerinfo.Info, r Retention) Plan {
	if _, shadow := info.ShadowSource(); shadow {
		return Plan{}
	}
	rule, n := s.strictestRule(info, r)
	plan := Plan{Rule: rule}
	slowest, position, hasCursor := slowestCursor(r.Cursors)
	dropped := 0
	for l := range info.All() {
		if dropped == n {
			break
		}
		if hasCursor && l.ID >= position {
			plan.HeldBy = slowest
			break
		}
		dropped++
	}
	// Counting first spares a large trim the copies of a growing slice.
	plan.Drop = slices.Grow(plan.Drop, dropped)
	for l := range info.All() {
		if len(plan.Drop) == dropped {
			break
		}
		plan.Drop = append(plan.Drop, l)
	}
	return plan
}

// strictestRule returns the rule that drops the most ledgers, and how many.
func (s Settings) strictestRule(info ledgerinfo.Info, r Retention) (strictest Rule, most int) {
	consider := func(rule Rule, n int) {
		n = min(n, info.Len()-1) // the last ledger always stays
		if n > most {
			strictest, most = rule, n
		}
	}
	if s.RetentionMaxAge > 0 {
		consider(RuleAge, countOlder(info, r.Now.Add(-s.RetentionMaxAge)))
	}
	if s.RetentionMaxMessages > 0 {
		consider(RuleMessages, countExcess(info, s.RetentionMaxMessages, r.Open.entriesOf))
	}
	if s.RetentionMaxBytes > 0 {
		consider(RuleBytes, countExcess(info, s.RetentionMaxBytes, r.Open.sizeOf))
	}
	return strictest, most
}

func (u Usage) entriesOf(l ledgerinfo.Ledger) int64 { return max(l.Entries.Or(0), u.of(l).Entries, 0) }
func (u Usage) sizeOf(l ledgerinfo.Ledger) int64    { return max(l.Size.Or(0), u.of(l).Size, 0) }

// of returns u if it describes l, and otherwise nothing.
func (u Usage) of(l ledgerinfo.Ledger) Usage {
	if l.ID != u.LedgerID {
		return Usage{}
	}
	return u
}

// countOlder returns how many of the oldest ledgers were closed before cutoff.
func countOlder(info ledgerinfo.Info, cutoff time.Time) (n int) {
	for l := range info.All() {
		if closed := l.Timestamp.Or(0); closed <= 0 || closed >= cutoff.UnixMilli() {
			break
		}
		n++
	}
	return n
}

// countExcess returns how many of the oldest ledgers do not fit in limit. It
// counts down from the limit, since a sum could overflow.
func countExcess(info ledgerinfo.Info, limit int64, amountOf func(ledgerinfo.Ledger) int64) int {
	n := info.Len()
	for l := range info.Backward() {
		amount := amountOf(l)
		if amount > limit {
			break
		}
		limit -= amount
		n--
	}
	return n
}

func slowestCursor(cursors map[string]int64) (name string, ledger int64, ok bool) {
	for n, l := range cursors {
		if !ok || l < ledger || l == ledger && n < name {
			name, ledger, ok = n, l, true
		}
	}
	return name, ledger, ok
}
