package ledgerinfo_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

func at(ledger, entry int64) ledgerinfo.Position {
	return ledgerinfo.Position{LedgerID: ledger, EntryID: entry}
}

func span(lower, upper ledgerinfo.Position) ledgerinfo.Range {
	return ledgerinfo.Range{Lower: lower, Upper: upper}
}

func markedAt(p ledgerinfo.Position, ranges ...ledgerinfo.Range) ledgerinfo.Cursor {
	return ledgerinfo.Cursor{
		MarkDeleteLedgerID: optional.Of(p.LedgerID),
		MarkDeleteEntryID:  optional.Of(p.EntryID),
	}.WithRanges(slices.Values(ranges))
}

func closedLedger(id, entries int64) ledgerinfo.Ledger {
	return ledgerinfo.Ledger{ID: id, Entries: optional.Of(entries)}
}

// A subscription is a topic and a cursor, beside a plain set of what is acknowledged.
type subscription struct {
	*testing.T
	rng    *rand.Rand
	info   ledgerinfo.Info
	cursor ledgerinfo.Cursor

	written []ledgerinfo.Position // every entry, in order
	trimmed int                   // how many of them the list no longer has
	acked   map[ledgerinfo.Position]bool
}

func (s *subscription) live() []ledgerinfo.Position { return s.written[s.trimmed:] }

func (s *subscription) openLength() (ledgerinfo.Ledger, int64) {
	open, _ := s.info.Last()
	if n := len(s.written); n > 0 && s.written[n-1].LedgerID == open.ID {
		return open, s.written[n-1].EntryID + 1
	}
	return open, 0
}

func (s *subscription) step() {
	open, length := s.openLength()
	switch choice := s.rng.IntN(100); {
	case choice < 35 || len(s.written) == 0:
		s.written = append(s.written, at(open.ID, length))
	case choice < 47: // often enough to leave ledgers empty
		next := ledgerinfo.Ledger{ID: open.ID + 1 + s.rng.Int64N(3)}
		s.info = s.info.Put(closedLedger(open.ID, length), next)
	case choice < 49 && s.info.Len() > 1:
		first, _ := s.info.First()
		s.info = s.info.Remove(first.ID)
		s.trimmed += int(first.Entries.Or(0))
	case choice < 51:
		n := s.rng.IntN(len(s.written)/2 + 1)
		check(s.cursor.AckUpTo(s.info, s.written[n]))
		for _, p := range s.written[:n+1] {
			s.acked[p] = true
		}
		s.checkMark()
	default:
		p := s.written[s.rng.IntN(len(s.written))]
		check(s.cursor.Ack(s.info, p))
		s.acked[p] = true
		s.checkMark()
	}
}

// checkMark asserts that an acknowledgement has left nothing contiguous in a range.
func (s *subscription) checkMark() {
	if err := s.cursor.Validate(); err != nil {
		s.Fatal(err)
	}
	mark, _ := s.cursor.MarkDelete()
	for _, p := range s.live() {
		if !s.acked[p] {
			break
		}
		if p.Compare(mark) > 0 {
			s.Fatalf("the mark-delete position %v is short of %v", mark, p)
		}
	}
	// Two ranges may be apart at the end of a ledger that was open when they were made.
	ranges := slices.Collect(s.cursor.Ranges())
	for i := 1; i < len(ranges); i++ {
		if before, after := ranges[i-1], ranges[i]; before.Upper == after.Lower {
			s.Fatalf("ranges meet at %v", before.Upper)
		}
	}
}

func (s *subscription) check() {
	var backlog int64
	for i, p := range s.live() {
		if s.cursor.IsAcked(p) != s.acked[p] {
			s.Fatalf("IsAcked(%v) is not %v: %+v", p, s.acked[p], s.cursor)
		}
		if !s.acked[p] {
			backlog++
		}
		if got := s.cursor.Backlog(s.info, p); got != backlog {
			s.Fatalf("the backlog up to %v is %d, want %d: %+v", p, got, backlog, s.cursor)
		}
		from := s.rng.IntN(i + 1)
		if got := s.info.Count(s.live()[from], p); got != int64(i-from) {
			s.Fatalf("Count(%v, %v) = %d, want %d", s.live()[from], p, got, i-from)
		}
		if i > 0 {
			if next, _ := s.info.Next(s.live()[i-1]); next != p {
				s.Fatalf("after %v comes %v, want %v", s.live()[i-1], next, p)
			}
		}
	}
	open, length := s.openLength()
	if unwritten := at(open.ID, length); s.cursor.IsAcked(unwritten) {
		s.Fatalf("%v is acknowledged before it is written: %+v", unwritten, s.cursor)
	}
}

func TestAcknowledgementsMatchAPlainSet(t *testing.T) {
	spanning := 0
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &subscription{T: t, rng: rand.New(rand.NewPCG(seed, 0)), acked: map[ledgerinfo.Position]bool{}}
			s.info = s.info.Put(ledgerinfo.Ledger{ID: 3})
			for range 150 {
				s.step()
				s.check()
			}
			for r := range s.cursor.Ranges() {
				if r.Lower.LedgerID != r.Upper.LedgerID {
					spanning++
				}
			}

			for _, i := range s.rng.Perm(len(s.written)) {
				check(s.cursor.Ack(s.info, s.written[i]))
			}
			if s.cursor.RangeCount() > 0 {
				t.Fatalf("all is acknowledged, and ranges remain: %+v", s.cursor)
			}
		})
	}
	if spanning == 0 {
		t.Error("no range spanned two ledgers")
	}
}

func TestAck(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(5, 3), closedLedger(6, 0), closedLedger(8, 2), closedLedger(9, 2))
	for what, c := range map[string]struct {
		before ledgerinfo.Cursor
		ack    ledgerinfo.Position
		want   ledgerinfo.Cursor
	}{
		"a range spans an empty ledger": {
			markedAt(at(5, -1), span(at(5, 1), at(5, 2))), at(8, 0),
			markedAt(at(5, -1), span(at(5, 1), at(8, 0))),
		},
		"the last ledger is open, whatever it says": {
			markedAt(at(9, 1)), at(9, 4),
			markedAt(at(9, 1), span(at(9, 3), at(9, 4))),
		},
		"trimmed ledgers are no gap":          {markedAt(at(2, 7)), at(5, 0), markedAt(at(5, 0))},
		"an entry before the first is none":   {markedAt(at(5, 0)), at(8, -1), markedAt(at(5, 0))},
		"a cursor without a position gets it": {ledgerinfo.Cursor{}, at(5, 0), markedAt(at(5, 0))},
		"ranges that were overtaken go": {
			markedAt(at(8, 0), span(at(5, 0), at(5, 1)), span(at(5, 2), at(8, 1))), at(5, 0),
			markedAt(at(8, 1)),
		},
	} {
		check(c.before.Ack(info, c.ack))
		if !c.before.Equal(c.want) {
			t.Errorf("%s: got %+v, want %+v", what, c.before, c.want)
		}
	}
}

func TestAckInALedgerThatWasNeverClosed(t *testing.T) {
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1}, ledgerinfo.Ledger{ID: 2})
	c := markedAt(at(1, -1))
	for _, p := range []ledgerinfo.Position{at(1, 7), at(1, 0), at(2, 0)} {
		check(c.Ack(info, p))
	}
	if want := markedAt(at(1, 0), span(at(1, 6), at(1, 7)), span(at(2, -1), at(2, 0))); !c.Equal(want) {
		t.Errorf("got %+v", c)
	}
}

func TestAckDropsTheBatchesThatItCompletes(t *testing.T) {
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	c := markedAt(at(1, -1))
	for entry := range int64(5) {
		check(c.AckIndex(info, at(1, entry), 1, 2))
	}
	check(c.Ack(info, at(1, 3)))
	check(c.AckUpTo(info, at(1, 1)))
	left := slices.Collect(c.Batches())
	if len(left) != 2 || left[0].Position != at(1, 2) || left[1].Position != at(1, 4) {
		t.Errorf("the batches left are %+v", left)
	}
}

func TestASetBitIsAMessageThatIsNotAcknowledged(t *testing.T) {
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	c := markedAt(at(1, -1))
	check(c.AckIndex(info, at(1, 8), 0, 4))
	check(c.AckIndex(info, at(1, 8), 1, 4))
	if got := slices.Collect(c.Batches()); len(got) != 1 || !slices.Equal(got[0].DeleteSet, []int64{0b1100}) {
		t.Errorf("got %+v", got)
	}
}

func TestImpossiblePositionsAreRefused(t *testing.T) {
	open := ledgerinfo.Info{}.Put(closedLedger(5, 3), ledgerinfo.Ledger{ID: 8})
	terminated := open.WithTerminated(optional.Of(at(8, 3)))
	for _, c := range []struct {
		info ledgerinfo.Info
		p    ledgerinfo.Position
		why  string
	}{
		{open, at(9, 0), "beyond the topic's end"},
		{open, at(9, -1), "beyond the topic's end"},
		{open, at(5, 3), "beyond the 3 entries"},
		{open, at(6, 0), "a ledger that the topic does not have"},
		{terminated, at(8, 4), "beyond the topic's end"},
		{terminated, at(9, 0), "beyond the topic's end"},
		{ledgerinfo.Info{}, at(1, 0), "beyond the topic's end"},
	} {
		before := markedAt(at(-1, -1))
		cursor := before
		failures := []error{cursor.Ack(c.info, c.p), cursor.AckUpTo(c.info, c.p), cursor.Reset(c.info, c.p)}
		if c.p.EntryID >= 0 {
			failures = append(failures, cursor.AckIndex(c.info, c.p, 0, 2))
		}
		for i, err := range failures {
			if !errors.Is(err, ledgerinfo.ErrInvalidPosition) || !strings.Contains(err.Error(), c.why) {
				t.Errorf("call %d at %v: got %v, want an error with %q", i, c.p, err, c.why)
			}
		}
		if !cursor.Equal(before) {
			t.Errorf("the refusal of %v has left %+v", c.p, cursor)
		}
	}
}

func TestImpossibleIndexesAreRefused(t *testing.T) {
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	before := markedAt(at(1, -1))
	check(before.AckIndex(info, at(1, 0), 0, 70))
	for _, bad := range [][2]int{{-1, 70}, {70, 70}, {0, 0}, {1, 69}, {1, 1 << 30}} {
		c := before
		err := c.AckIndex(info, at(1, 0), bad[0], bad[1])
		if !errors.Is(err, ledgerinfo.ErrInvalidPosition) || !c.Equal(before) {
			t.Errorf("message %d of %d: %v, and the cursor is %+v", bad[0], bad[1], err, c)
		}
	}
}

func TestTidyBatchesAreOneForEachEntryThatIsNotAcknowledged(t *testing.T) {
	batch := func(entry int64, set ...int64) ledgerinfo.Batch {
		return ledgerinfo.Batch{Position: at(1, entry), DeleteSet: set}
	}
	untidy := markedAt(at(1, 1), span(at(1, 3), at(1, 4))).WithBatches(slices.Values([]ledgerinfo.Batch{
		batch(9, 0b110), batch(1, 1), batch(4, 1), batch(7, 1), batch(9, 0b011), batch(7, 2), batch(2, 5),
	}))
	want := markedAt(at(1, 1), span(at(1, 3), at(1, 4)), span(at(1, 6), at(1, 7))).
		WithBatches(slices.Values([]ledgerinfo.Batch{batch(2, 5), batch(9, 0b010)}))
	if got := untidy.WithTidyBatches(); !got.Equal(want) {
		t.Errorf("got %s", must(got.MarshalJSON()))
	}
}

func TestAckDoesNotCopyEveryRange(t *testing.T) {
	const ranges, acks, perAck = 100_000, 1000, 4 << 10
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	c := markedAt(at(1, -1))
	for i := range int64(ranges) {
		check(c.Ack(info, at(1, 4*i+2)))
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range int64(acks) {
		check(c.Ack(info, at(1, 4*(ranges-i))))
	}
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; c.RangeCount() != ranges+acks || spent > acks*perAck {
		t.Errorf("%d acknowledgements left %d ranges, and allocated %d bytes", acks, c.RangeCount(), spent)
	}
}

// The cursors here have thousands of ranges and batches, and so trees of several levels.
func TestLargeCursorsAndTheirCopiesMatchPlainSets(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := fixture.NewSubscription(seed, 12_000)
			copies := []*fixture.Subscription{s.Copy()}
			for round := range 60 {
				s.Work(1 + round*round%700)
				if round%4 == 0 {
					s.Roll()
				}
				if round%8 == 0 {
					copies = append(copies, s.Copy())
				}
				if round%15 == 7 { // a decoded cursor has other leaves
					s.Cursor = must(ledgerinfo.DecodeCursor(encodeChecked(t, s.Cursor, fixture.Native), nil))
				}
			}
			copies[len(copies)/2].Work(2000)
			var checks sync.WaitGroup
			for i, c := range append(copies, s) {
				// The copies share nodes, and so the race detector sees any write to one.
				checks.Go(func() {
					if err := errors.Join(c.Check(), c.CheckSearches()); err != nil {
						t.Errorf("copy %d: %v", i, err)
					}
				})
			}
			checks.Wait()
		})
	}
}

// Filling every gap takes the trees from three levels down to none, through joins at each.
func TestDeepTreesShrink(t *testing.T) {
	const gaps = 2*32*128 + 40 // so that the last branch has one leaf
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1})
	// Each even entry is a range, and each odd one has a message left. Entry 0 holds the position back.
	cursorWith := func(filled []bool) ledgerinfo.Cursor {
		var ranges []ledgerinfo.Range
		var batches []ledgerinfo.Batch
		for i := range int64(gaps) {
			if i == 0 || !filled[i] {
				batches = append(batches, ledgerinfo.Batch{Position: at(1, 2*i+1), DeleteSet: []int64{1}})
				ranges = append(ranges, span(at(1, 2*i+1), at(1, 2*i+1)))
			}
			ranges[len(ranges)-1].Upper = at(1, 2*i+2)
		}
		return markedAt(at(1, -1), ranges...).WithBatches(slices.Values(batches))
	}
	filled := make([]bool, gaps)
	c := cursorWith(filled)
	order := rand.New(rand.NewPCG(1, 1)).Perm(gaps - 1)
	slices.SortStableFunc(order, func(a, b int) int { return b/3000 - a/3000 }) // the last branch goes first
	for n, i := range order {
		filled[i+1] = true
		check(c.AckIndex(info, at(1, int64(2*i+3)), 0, 2))
		if n%500 == 0 && !c.Equal(cursorWith(filled)) {
			t.Fatalf("it differs after %d acknowledgements", n+1)
		}
	}
	if !c.Equal(cursorWith(filled)) {
		t.Errorf("%d ranges and %d batches are left", c.RangeCount(), c.BatchCount())
	}
}

func TestTheOnlyLeafOfABranchShrinks(t *testing.T) {
	const count = 32*128 + 5
	var ranges []ledgerinfo.Range
	for i := range int64(count) {
		ranges = append(ranges, span(at(1, 2*i), at(1, 2*i+1)))
	}
	c := markedAt(at(1, -1), ranges...)
	check(c.Ack(ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 1}), ranges[count-1].Lower))
	ranges[count-2].Upper = ranges[count-1].Upper
	if !c.Equal(markedAt(at(1, -1), ranges[:count-1]...)) {
		t.Error("the last two ranges were not joined")
	}
}

func TestChangesAddUpToTheCursor(t *testing.T) {
	for seed := range uint64(10) {
		s := fixture.NewSubscription(seed, 6000)
		s.Work(2000)
		base, last := s.Cursor, s.Cursor
		var changes []ledgerinfo.Cursor
		for round := range 40 {
			n := 1 + round*round%300
			s.Work(n)
			change, grown := s.Cursor.ChangesSince(last)
			if size := change.RangeCount() + change.BatchCount(); !grown || size > n {
				t.Fatalf("seed %d: %d acknowledgements are %d changes (%v)", seed, n, size, grown)
			}
			changes, last = append(changes, change), s.Cursor
			if !base.WithChanges(changes...).Equal(s.Cursor) {
				t.Fatalf("seed %d: the first %d changes do not add up", seed, len(changes))
			}
		}
		if _, grown := base.ChangesSince(s.Cursor); grown {
			t.Errorf("seed %d: an earlier cursor has grown from a later one", seed)
		}
	}
}

func TestWhatIsTakenBackIsNoChange(t *testing.T) {
	batched := func(set int64) ledgerinfo.Cursor {
		batch := ledgerinfo.Batch{Position: at(1, 5), DeleteSet: []int64{set}}
		return markedAt(at(1, 0)).WithBatches(slices.Values([]ledgerinfo.Batch{batch}))
	}
	ranged := markedAt(at(1, 0), span(at(1, 2), at(1, 6)))
	for what, c := range map[string][2]ledgerinfo.Cursor{
		"the position": {markedAt(at(1, 1)), markedAt(at(1, 0))},
		"a range":      {ranged, markedAt(at(1, 0))},
		"its start":    {ranged, markedAt(at(1, 0), span(at(1, 3), at(1, 9)))},
		"its end":      {ranged, markedAt(at(1, 0), span(at(1, 1), at(1, 5)))},
		"a batch":      {batched(1), markedAt(at(1, 0))},
		"a message":    {batched(1), batched(3)},
	} {
		if _, grown := c[1].ChangesSince(c[0]); grown {
			t.Errorf("%s was taken back unnoticed", what)
		}
	}
}

func TestValidate(t *testing.T) {
	for want, c := range map[string]ledgerinfo.Cursor{
		"no mark-delete position":       {MarkDeleteLedgerID: optional.Of[int64](1)},
		"1:-2 has an entry below -1":    markedAt(at(1, -2)),
		"2:3], has an entry below -1":   markedAt(at(1, 0), span(at(2, -5), at(2, 3))),
		"(1:5, 1:5], does not end":      markedAt(at(1, 0), span(at(1, 5), at(1, 5))),
		"(2:0, 1:5], does not end":      markedAt(at(1, 0), span(at(2, 0), at(1, 5))),
		"before the mark-delete":        markedAt(at(1, 3), span(at(1, 2), at(1, 5))),
		"range 1, (1:4, 1:9], begins b": markedAt(at(1, 0), span(at(1, 2), at(1, 5)), span(at(1, 4), at(1, 9))),
	} {
		if err := c.Validate(); !errors.Is(err, ledgerinfo.ErrInvalidCursor) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	for _, file := range []string{"records/cursor-1000.zstd.bin", "records/cursor-every-field.none.bin"} {
		c, err := ledgerinfo.DecodeCursor(fixture.Read(t, file), nil)
		if err = errors.Join(err, c.Validate()); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestPositionsAtTheExtremes(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(5, 3), ledgerinfo.Ledger{ID: 6}, closedLedger(7, 4))
	earliest, latest := at(-1, -1), at(math.MaxInt64, math.MaxInt64)
	if next, ok := info.Next(at(5, 2)); next != at(7, 0) || !ok {
		t.Errorf("after 5:2 comes %v, %v", next, ok)
	}
	if next, ok := info.Next(at(8, 0)); ok {
		t.Errorf("beyond the list comes %v", next)
	}
	for _, c := range []struct {
		after, upTo ledgerinfo.Position
		want        int64
	}{
		{earliest, latest, 7},
		{latest, earliest, 0},
		{at(5, 9), at(7, 9), 10},
		{earliest, at(7, math.MaxInt64), math.MaxInt64},
	} {
		if got := info.Count(c.after, c.upTo); got != c.want {
			t.Errorf("Count(%v, %v) = %d, want %d", c.after, c.upTo, got, c.want)
		}
	}
}

func TestFromAndAt(t *testing.T) {
	info := fixture.NewTopic(1).Tiered(2000)
	all := slices.Collect(info.All())
	for _, i := range []int{0, 511, 512, 1998} {
		if got := slices.Collect(info.From(all[i].ID)); !slices.Equal(got, all[i:]) {
			t.Errorf("From ledger %d yields %d ledgers", i, len(got))
		}
		if got := slices.Collect(info.From(all[i].ID + 1)); !slices.Equal(got, all[i+1:]) {
			t.Errorf("From just after ledger %d yields %d ledgers", i, len(got))
		}
		closed := time.UnixMilli(all[i].Timestamp.Or(0))
		then, _ := info.At(closed)
		later, _ := info.At(closed.Add(time.Millisecond))
		if then != all[i] || later != all[i+1] {
			t.Errorf("as ledger %d closes, At gives %d and then %d", all[i].ID, then.ID, later.ID)
		}
	}
	if _, ok := (ledgerinfo.Info{}).At(time.Now()); ok {
		t.Error("an empty list has a ledger for now")
	}
}

func TestATerminatedTopicHasAnEnd(t *testing.T) {
	at := func(ledger, entry int64) ledgerinfo.Position {
		return ledgerinfo.Position{LedgerID: ledger, EntryID: entry}
	}
	info := ledgerinfo.Info{}.
		Put(ledgerinfo.Ledger{ID: 1, Entries: optional.Of[int64](10)}, ledgerinfo.Ledger{ID: 3}).
		WithTerminated(optional.Of(at(3, 3)))
	if next, ok := info.Next(at(3, 2)); !ok || next != at(3, 3) {
		t.Errorf("the last entry is %v, %v", next, ok)
	}
	if next, ok := info.Next(at(3, 3)); ok {
		t.Errorf("%v follows the end", next)
	}
	if n := info.Count(at(1, 7), at(3, 100)); n != 6 {
		t.Errorf("%d entries, want 6", n)
	}
}

func TestATerminatedTopicEndsWithoutItsLastLedger(t *testing.T) {
	info := ledgerinfo.Info{}.Put(closedLedger(70, 40)).WithTerminated(optional.Of(at(76, -1)))
	if next, ok := info.Next(at(70, 39)); ok {
		t.Errorf("%v follows the end", next)
	}
}
