package store_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// In the soak, brokers on different backends keep taking topics from each other, and an
// owner goes on writing until it is fenced. Every write stores a token of its own. After
// each Acquire the stored tokens are noted, and so is what each write was told. A write
// of a fenced owner would show as a token that appears later than its epoch allows.

const (
	soakTopics  = 8
	soakCursors = 2 // of each topic
)

func ownedTopic(n int) store.Name { return name(fmt.Sprint("owned-", n)) }

// An epoch is one Owner's life.
type epoch struct {
	topic int
	// Epochs of a topic are numbered by the count of changes that their Acquire left on the
	// list, which is their true order.
	number int
	found  map[string]int64 // the token of the list, under "", and of each cursor
	writes []ownedWrite
}

type ownedWrite struct {
	record  string // as in found
	token   int64
	outcome string
}

// A soakBroker owns one topic at a time.
type soakBroker struct {
	*soak
	store *store.Store
	topic int
	rand  *rand.Rand
}

func (s *soak) createOwnedTopics() {
	for n := range soakTopics {
		must(s.store(native).Ledgers().Create(s.ctx, ownedTopic(n), s.value(0, 0)))
	}
}

func (b *soakBroker) run(ctx context.Context) {
	for ctx.Err() == nil {
		b.own(ctx)
		time.Sleep(time.Duration(b.rand.IntN(1500)) * time.Millisecond)
	}
}

// own acquires the topic, and writes it until it is fenced.
func (b *soakBroker) own(ctx context.Context) {
	opCtx, cancel := soakContext(ctx, b.rand)
	defer cancel()
	o, r, err := b.acquire(opCtx, b.store, b.topic)
	if b.classify("acquire", err) != "ok" {
		return
	}
	var fenced atomic.Bool
	var writers sync.WaitGroup
	for _, record := range ownedRecords() {
		rng := rand.New(rand.NewPCG(b.rand.Uint64(), 0))
		writers.Go(func() {
			for ctx.Err() == nil && !fenced.Load() {
				if b.write(ctx, rng, o, r, record) == "conflict" {
					fenced.Store(true)
				}
				time.Sleep(time.Duration(rng.IntN(10)) * time.Millisecond)
			}
		})
	}
	writers.Wait()
}

func ownedRecords() []string {
	records := []string{""}
	for i := range soakCursors {
		records = append(records, fmt.Sprint("cursor-", i))
	}
	return records
}

func (s *soak) acquire(ctx context.Context, on *store.Store, topic int) (*store.Owner, *epoch, error) {
	o, err := on.Acquire(ctx, ownedTopic(topic))
	if err != nil {
		return nil, nil, err
	}
	// A dry run tells the version, and fails if the next epoch has begun. That one could
	// have written the cursors before we read them.
	dry, err := o.Trim(ctx, store.TrimOptions{DryRun: true, Settings: optional.Of(stream.Settings{})})
	if err != nil {
		return nil, nil, err
	}
	r := &epoch{topic: topic, found: map[string]int64{"": tokenOf(o.Ledgers())}}
	var incarnation uint64
	must(fmt.Sscanf(dry.Version.String(), "%x-%d", &incarnation, &r.number))
	for subscription, c := range o.Cursors() {
		r.found[subscription], _ = c.Properties.Get("token")
		if size, _ := c.Properties.Get("size"); size != sizeOfRanges(c) {
			s.Errorf("cursor %s of topic %d has other ranges than were written with its head", subscription, topic)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.epochs[topic] = append(s.epochs[topic], r)
	return o, r, nil
}

func (b *soakBroker) write(ctx context.Context, rng *rand.Rand, o *store.Owner, r *epoch, record string) string {
	ctx, cancel := soakContext(ctx, rng)
	defer cancel()
	token := b.tokens.Add(1)
	var err error
	if record == "" {
		err = o.Update(ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return b.value(0, token), nil })
	} else {
		err = o.PutCursor(ctx, record, nextCursor(o.Cursors()[record], record == ownedRecords()[1], token, rng))
	}
	if errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrFenced) {
		b.Errorf("an owner met a conflict and is not fenced: %v", err)
	}
	outcome := b.classify("owner's write", err)
	b.mu.Lock()
	defer b.mu.Unlock()
	r.writes = append(r.writes, ownedWrite{record, token, outcome})
	return outcome
}

// nextCursor returns the cursor that stands for a token. A large one is segmented, gains
// acknowledgements with each write, and now and then starts over.
func nextCursor(c ledgerinfo.Cursor, large bool, token int64, rng *rand.Rand) ledgerinfo.Cursor {
	info := ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: 0})
	acks := rng.IntN(200)
	if !large || c.RangeCount() == 0 || c.RangeCount() > 20_000 {
		c, acks = cursorAt(0), 6000*count(large)
	}
	for range acks {
		must(0, c.Ack(info, ledgerinfo.Position{EntryID: rng.Int64N(200_000)}))
	}
	c.Properties = c.Properties.With("token", token).With("size", sizeOfRanges(c))
	return c
}

func sizeOfRanges(c ledgerinfo.Cursor) (size int64) {
	for r := range c.Ranges() {
		size += r.Upper.EntryID - r.Lower.EntryID
	}
	return size
}

// checkEpochs returns the number of handovers.
func (s *soak) checkEpochs() (handovers int) {
	for topic := range soakTopics {
		_, _, err := s.acquire(s.ctx, s.store(native), topic) // to see what the last epoch left
		s.ok(err)
		epochs := s.epochs[topic]
		slices.SortFunc(epochs, func(a, b *epoch) int { return cmp.Compare(a.number, b.number) })
		for i := 1; i < len(epochs); i++ {
			s.ok(epochs[i].follows(epochs[i-1]))
			handovers++
		}
	}
	s.check(handovers > 2*soakTopics, "there were only %d handovers", handovers)
	return handovers
}

// follows checks that r found each record as the epoch before it had left it: with the
// last write that was acknowledged, or a later one whose outcome was unknown. That rules
// out a write of any earlier epoch, one that was refused, and one that was acknowledged
// but landed after r had read.
func (r *epoch) follows(before *epoch) error {
	if r.number == before.number {
		return fmt.Errorf("two owners of topic %d acquired version %d", r.topic, r.number)
	}
	for _, record := range ownedRecords() {
		possible := []int64{before.found[record]}
		for _, w := range before.writes {
			switch {
			case w.record != record:
			case w.outcome == "ok":
				possible = []int64{w.token}
			case w.outcome == "unknown":
				possible = append(possible, w.token)
			}
		}
		if !slices.Contains(possible, r.found[record]) {
			return fmt.Errorf("topic %d, record %q: epoch %d found token %d, where epoch %d had left one of %v",
				r.topic, record, r.number, r.found[record], before.number, possible)
		}
	}
	return nil
}

func TestEpochsCatchAWriteOfAFencedOwner(t *testing.T) {
	t.Parallel()
	before := &epoch{number: 1, writes: []ownedWrite{
		{"cursor-0", 1, "ok"}, {"cursor-0", 2, "ok"}, {"cursor-0", 3, "unknown"}, {"cursor-0", 4, "conflict"},
	}}
	for found, sound := range map[int64]bool{0: false, 1: false, 2: true, 3: true, 4: false, 99: false} {
		next := &epoch{number: 2, found: map[string]int64{"cursor-0": found}}
		if err := next.follows(before); (err == nil) != sound {
			t.Errorf("finding token %d gives %v", found, err)
		}
	}
}
