package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/ledgermeta/ledgermeta/internal/shell"
)

// A Finding tells an operator of all the flaws of one kind in one record: what users see, and what repairs it.
type Finding struct {
	Cursor  string // the node of the cursor that it concerns, or "" for the list
	Problem bool   // whether it loses messages or stops clients; otherwise it is a warning
	Text    string
}

// findingTexts has the text for each kind of flaw. Audit.placeholders has what the words in capitals stand for.
var findingTexts = map[flawKind]string{
	flawMissing: "BookKeeper does not have LEDGERS, and there is no offloaded copy, so LOSS; " +
		"`ledgermeta remove-ledgers NAME --missing` gives those messages up",
	flawAnothers: "it lists LEDGERS that BookKeeper has for another owner (OWNER), so consumers get foreign data, " +
		"and a trim deletes it; `ledgermeta rebuild NAME` leaves that out",
	flawListedTwice: "it shares LEDGERS with LISTER, so one topic's consumers get the other's messages, " +
		"and a trim deletes them; take them out of the wrong list, as with `ledgermeta remove-ledgers NAME IDS`",
	flawUnreadable: "BookKeeper's metadata of LEDGERS is in no known format, so consumers may stall there; " +
		"if BookKeeper cannot read it either, `ledgermeta remove-ledgers NAME IDS` gives those messages up",
	flawStranded: "no live bookie has a part of LEDGERS, so consumers stall there; bring those bookies back, " +
		"or if they are gone for good, `ledgermeta remove-ledgers NAME IDS` gives those messages up",
	flawEntries: "it counts other entries in LEDGERS than BookKeeper does (FIGURES), so backlogs are wrong, " +
		"and consumers can miss messages; `ledgermeta rebuild NAME` sets the figures right",
	flawSize: "it gives another size for LEDGERS than BookKeeper does (FIGURES), so retention and quotas count " +
		"wrongly; `ledgermeta rebuild NAME` sets the figures right",
	flawUncounted: "closed without entries, so a broker that loads the topic deletes it: LEDGERS",

	flawListLost: "its ledger list is lost or damaged, but BookKeeper has LEDGERS of it, whose messages no consumer " +
		"gets; `ledgermeta rebuild NAME` makes the list again. If the topic was deleted on purpose, " + deleteAdvice,
	flawNewer: "the list ends before LEDGERS of this topic, as an old copy would, so consumers never get those " +
		"messages; `ledgermeta rebuild NAME` adds them",
	flawSkipped: "the list skips LEDGERS of this topic, so consumers never get those messages; " +
		"`ledgermeta rebuild NAME` adds them. If they were removed on purpose, " + deleteAdvice,
	flawSkippedOpen: "the list skips LEDGERS of this topic that nobody closed, and that may hold messages; " +
		"`" + recoverCommand + " FIRST` has BookKeeper count them",
	flawEarlier: "BookKeeper has LEDGERS of this topic from before its list was made; if an earlier list was lost, " +
		"consumers miss those messages, and `ledgermeta rebuild NAME --from FIRST` adds them. " +
		"If they are left from a deleted topic, " + deleteAdvice,

	flawPastTermination: "the topic is terminated at END, but has later entries in LEDGERS, " +
		"which no consumer gets; LIFT",
	flawEndUnlisted: "the topic is terminated at END, in a ledger that is not listed, " +
		"so a broker delivers nothing; LIFT",
	flawCursorPastEnd: "it has acknowledged entries of LEDGERS, beyond the topic's end, so the subscription " +
		"skips messages; unless the list is what is wrong, " +
		"`ledgermeta move-cursor NAME SUB earliest` has them all delivered again",

	flawCursorLedger: "its live state is in LEDGERS, which TROUBLE, so a broker falls back to an old position, " +
		"and repeats or skips messages; REPAIR",
	flawCompactedLedger: "the topic's compacted data is in LEDGERS, which TROUBLE, so readers of the compacted topic " +
		"fail or miss keys; REPAIR",
	flawDelayedLedger: "its index of delayed messages is in LEDGERS, which TROUBLE, so a broker has to read " +
		"those messages again to index them; REPAIR",
	flawSchemaLedger: "its schema is in LEDGERS, which TROUBLE, so producers and consumers that use a schema " +
		"cannot connect; `pulsar-admin schemas delete --force TOPIC` lets the next producer register it again",

	flawStrayPartition: "Pulsar knows of PARTITIONS of this topic, so brokers refuse this one and clients do not " +
		"find its messages; GROW",
	flawNotAPartition: "Pulsar has this topic with PARTITIONS, so clients use those and never get this list's " +
		"messages; once the partitions are consumed, `pulsar-admin topics delete-partitioned-topic TOPIC` deletes " +
		"them, and clients use this list again",
}

const (
	deleteAdvice   = "delete them, as with `bookkeeper shell deleteledger -ledgerid FIRST`"
	recoverCommand = "bookkeeper shell readledger --force-recovery -ledgerid"
)

// warnings are the kinds of flaw that are not known to lose messages.
var warnings = []flawKind{flawSize, flawUncounted, flawOffloadedLast, flawSkippedOpen, flawDelayedLedger}

// Findings describes a topic's flaws, which must come from one call of Flaws.
func (a *Audit) Findings(r Records, flaws []Flaw) (findings []Finding) {
	slices.SortStableFunc(flaws, func(a, b Flaw) int {
		return cmp.Or(cmp.Compare(a.cursor, b.cursor), cmp.Compare(a.kind, b.kind))
	})
	for len(flaws) > 0 {
		first := flaws[0]
		var ids []int64
		for ; len(flaws) > 0 && flaws[0].kind == first.kind && flaws[0].cursor == first.cursor; flaws = flaws[1:] {
			ids = append(ids, flaws[0].ledger)
		}
		text := a.placeholders(r, first, ids).Replace(findingTexts[first.kind])
		if first.kind == flawOffloadedLast {
			text = OffloadedLast(r.Info)
		}
		// What a flaw costs is known only of Pulsar's brokers.
		isProblem := !slices.Contains(warnings, first.kind) && !a.IsEmpty()
		findings = append(findings, Finding{first.cursor, isProblem, text})
	}
	return findings
}

// placeholders fills in a finding's text. The details are those of the first flaw.
func (a *Audit) placeholders(r Records, first Flaw, ids []int64) *strings.Replacer {
	name := shell.Word(r.List.String())
	topic := shell.Word(withoutPartition(topicName(r.List)))
	stored := a.find(first.ledger)
	inList, _ := r.Info.Find(first.ledger)
	lister, _ := a.listers.Load(first.ledger)

	trouble, repair := a.troubleOf(stored, r.List), "`ledgermeta rebuild "+name+"` repairs the cursor"
	if stored.stranded {
		repair = fmt.Sprintf("bring its bookies back, or if they are gone for good, run "+
			"`bookkeeper shell deleteledger -ledgerid %d`, and then %s", stored.ID, repair)
	}
	index, _ := partitionOf(r.List)
	partitions := a.partitioned[withoutPartition(labelOf(r.List))].Partitions
	grow := fmt.Sprintf("`pulsar-admin topics update-partitioned-topic %s --partitions %d --force` makes it known",
		topic, index+1)
	if partitions == 0 {
		grow = "`pulsar-admin topics create-partitioned-topic " + topic + " --partitions N` makes it known, " +
			"where N is the number that the topic had"
	}
	loss := "consumers stall there"
	if last, _ := r.Info.Last(); first.ledger == last.ID {
		loss = "consumers never get its messages" // a broker drops a last ledger that is missing
	}
	lift := "`ledgermeta rebuild " + name + "` lifts the termination"
	if a.Err != nil {
		lift = "`ledgermeta get " + name + " -o text` gives the list to edit and put back"
	}
	return strings.NewReplacer(
		"LEDGERS", DescribeLedgers(ids),
		"FIRST", strconv.FormatInt(first.ledger, 10),
		"IDS", strings.Trim(fmt.Sprint(ids[:min(len(ids), mostNamed)]), "[]"),
		"NAME", name,
		"TOPIC", topic,
		"SUB", shell.Word(subscriptionOf(first.cursor)),
		"END", r.Info.Terminated().String(),
		"OWNER", a.describeOwner(stored),
		"LISTER", fmt.Sprint(lister),
		"FIGURES", fmt.Sprintf("%d entries of %d bytes, against %d of %d",
			inList.Entries.Or(0), inList.Size.Or(0), stored.Entries, stored.Size),
		"LOSS", loss,
		"TROUBLE", trouble,
		"REPAIR", repair,
		"PARTITIONS", plural(partitions, "partition"),
		"GROW", grow,
		"LIFT", lift,
	)
}

// troubleOf says why a cursor or a schema cannot use a ledger.
func (s *Survey) troubleOf(l Ledger, list List) string {
	switch {
	case l.State == Missing:
		return "BookKeeper does not have"
	case l.State == Unreadable:
		return "has metadata in no known format"
	case l.stranded:
		return "has a part that no live bookie has"
	case l.role() == roleCompacted && s.OwnerOf(l) == list:
		return "the cursor does not name"
	}
	return "BookKeeper has for another owner (" + s.describeOwner(l) + ")"
}

func (s *Survey) describeOwner(l Ledger) string {
	if owner := s.OwnerOf(l); owner != nil {
		return fmt.Sprintf("%s of %v", l.Holds(), owner)
	}
	return "no topic"
}

// mostNamed is how many ledgers or brokers a message names.
const mostNamed = 10

// DescribeLedgers names one ledger or several.
func DescribeLedgers(ids []int64) string {
	switch n := len(ids); {
	case n == 1:
		return fmt.Sprint("ledger ", ids[0])
	case n > mostNamed:
		return fmt.Sprintf("%d ledgers (from %d to %d)", n, ids[0], ids[n-1])
	}
	return "ledgers " + strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ", ")
}

func plural(n int, noun string) string { return english.Plural(n, noun, "") }
