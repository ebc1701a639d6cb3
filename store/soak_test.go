package store_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

var (
	longSoak = flag.Bool(
		"soak",
		false,
		"make TestSoak run 1,000,000 operations and 1,000 faults, and trim 1,000,000 ledgers",
	)
	soakSeed = flag.Uint64("soak.seed", 1, "the seed of TestSoak's choices")
)

// TestSoak runs writers, readers, rival owners, a watcher and a collector against three
// real servers, while leaders die and freeze, sessions expire and replies get lost.
func TestSoak(t *testing.T) {
	t.Parallel()
	operations, faults := 10_000, len(soakFaults)
	if *longSoak {
		operations, faults = 1_000_000, 1000
	}
	s := newSoak(t)
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	var backends [soakBackends]*store.Store
	for i := range backends {
		backends[i] = s.dial()
	}
	for id := range soakClients {
		c := &soakClient{soak: s, id: id, store: backends[id%soakBackends], rand: soakRand(id)}
		wg.Go(func() { c.run(ctx) })
	}
	for id := range soakTopics * soakBackends {
		b := &soakBroker{soak: s, store: backends[id%soakBackends], topic: id / soakBackends, rand: soakRand(-1 - id)}
		wg.Go(func() { b.run(ctx) })
	}
	near, far := s.dial(), s.dialFromAfar()
	for n := range soakMortals {
		topic := mortalTopic(n)
		wg.Go(func() { s.renewMortal(ctx, near, topic, soakRand(1000+n)) })
		wg.Go(func() { s.ownMortal(ctx, far, topic, soakRand(2000+n)) })
	}
	collector := s.dial()
	wg.Go(func() { s.collect(ctx, collector) })
	watched := s.watchCounter()

	start, rng, injected := time.Now(), soakRand(soakClients), map[string]int{}
	done := 0
	unfinished := func() bool {
		return done < faults || s.completed.Load() < int64(operations) || s.lives.Load() < 4*soakMortals
	}
	for ; unfinished() && !t.Failed(); done++ {
		s.check(done < max(10*faults, 500), "only %d operations after %d faults", s.completed.Load(), done)
		fault := nextFault(done)
		time.Sleep(time.Duration(100+rng.IntN(400)) * time.Millisecond)
		fault.inject(s, rng)
		injected[fault.name]++
	}
	stop()
	wg.Wait()

	s.checkReplicas()
	s.checkHistories()
	count := s.checkCounter(watched)
	handovers := s.checkEpochs()
	s.gc()
	s.tidy()
	sent, shared := s.sentWrites.Load(), s.sharedWrites.Load()
	s.check(shared > sent/4, "only %d of %d writes were sent beside others", shared, sent)
	t.Logf("seed %d, %v: %d operations, %d faults %v",
		*soakSeed, time.Since(start).Round(time.Second), s.completed.Load(), done, injected)
	t.Logf("outcomes %v; %d of %d writes were sent beside others", s.outcomes, shared, sent)
	t.Logf("%d handovers, and %d topics destroyed under their owners", handovers, s.lives.Load())
	t.Logf("counter %d with %d acknowledged and %d unknown", count, s.raised.Load(), s.maybeRaised.Load())
}

func soakRand(stream int) *rand.Rand { return rand.New(rand.NewPCG(*soakSeed, uint64(stream))) }

const (
	soakSession = 2 * time.Second
	// Each backend has far more clients than batches under way, so that they share.
	soakBackends = 3
	soakClients  = 192
	registers    = 128 // the last of them is segmented
)

var counter = name("counter")

func register(n int) store.Name { return name(fmt.Sprint("register-", n)) }

type soak struct {
	*rig     // reaches the servers without the proxies
	ensemble *zktest.Ensemble
	proxies  []*zktest.Proxy
	chroot   string
	url      string
	lists    [2]ledgerinfo.Info // the bulk of the segmented register's values

	clock, tokens, completed, raised, maybeRaised, lives atomic.Int64

	// These count the writes of registers that the proxies have seen.
	sentWrites, sharedWrites atomic.Int64

	mu        sync.Mutex
	histories [registers][]porcupine.Operation
	epochs    [soakTopics][]*epoch
	outcomes  map[string]int
}

func newSoak(t *testing.T) *soak {
	s := &soak{outcomes: map[string]int{}}
	s.ensemble = zktest.NewEnsemble(t, zktest.Options{Tick: 100 * time.Millisecond})
	s.chroot = s.ensemble.Leader(t).Chroot(t)
	s.rig, s.url = zkRig(t, "zk://"+s.ensemble.Addrs()+s.chroot, zk.Options{}), "zk://"
	for i, server := range s.ensemble.Servers {
		s.proxies = append(s.proxies, zktest.NewProxy(t, server.Addr))
		s.proxies[i].Observe(s.countWrites)
		s.url += s.proxies[i].Addr + []string{",", ",", s.chroot}[i]
	}
	s.lists = [2]ledgerinfo.Info{fixture.NewTopic(1).Tiered(3000), fixture.NewTopic(2).Tiered(3000)}
	table := s.store(native).Ledgers()
	for n := range registers {
		must(table.Create(s.ctx, register(n), s.value(n, 0)))
	}
	must(table.Create(s.ctx, counter, s.value(0, 0)))
	s.createOwnedTopics()
	return s
}

func (s *soak) countWrites(r zktest.Request) {
	if !zktest.Commit()(r) {
		return
	}
	n := int64(bytes.Count(r.Bytes, []byte("/register-")))
	if bytes.Contains(r.Bytes, []byte(register(registers-1).Topic())) {
		return // a segmented write names its record more than once
	}
	s.sentWrites.Add(n)
	if n > 1 {
		s.sharedWrites.Add(n)
	}
}

func (s *soak) dial() *store.Store {
	return zkRig(s.T, s.url, zk.Options{SessionTimeout: soakSession, MaxRequestSize: tightLimit}).store(native)
}

// value returns the list that stands for a token. The segmented register's
// differ in their first segment, and now and then in all, which means staging.
func (s *soak) value(register int, token int64) (info ledgerinfo.Info) {
	if register == registers-1 {
		info = s.lists[token/64%2]
	}
	return info.Put(ledgerinfo.Ledger{ID: 0, Entries: optional.Of(token)})
}

func tokenOf(info ledgerinfo.Info) int64 {
	l, _ := info.First()
	return l.Entries.Or(-1)
}

type soakFault struct {
	name   string
	inject func(*soak, *rand.Rand)
}

// nextFault goes through all the faults in turn, and then through five quick ones.
func nextFault(done int) soakFault {
	i := done % (2 * len(soakFaults))
	if i < len(soakFaults) {
		return soakFaults[i]
	}
	return soakFaults[i%quickFaults]
}

// quickFaults is how many of soakFaults, from the first, take no time. The rest take seconds.
const quickFaults = 2

var soakFaults = []soakFault{
	{"connections reset", func(s *soak, _ *rand.Rand) {
		for _, p := range s.proxies {
			p.Cut()
		}
	}},
	{"lost replies", func(s *soak, rng *rand.Rand) {
		for _, p := range s.proxies {
			p.Trap(zktest.ResetReply, zktest.Commit())
			p.Trap(zktest.ResetRequest, zktest.Nth(1+rng.IntN(20), zktest.Commit()))
			p.Trap(zktest.DropReply, zktest.Nth(1+rng.IntN(50), zktest.Commit()))
		}
	}},
	{"leader killed", func(s *soak, _ *rand.Rand) {
		s.ensemble.Leader(s.T).Stop()
		s.ensemble.Leader(s.T)
		s.ensemble.Start(s.T)
	}},
	{"sessions expired", func(s *soak, _ *rand.Rand) {
		for _, p := range s.proxies {
			p.Blackhole()
		}
		time.Sleep(soakSession + 500*time.Millisecond)
		for _, p := range s.proxies {
			p.Heal()
		}
	}},
	{"leader frozen", func(s *soak, rng *rand.Rand) {
		leader := s.ensemble.Leader(s.T)
		leader.Freeze(s.T)
		time.Sleep(time.Duration(500+rng.IntN(2000)) * time.Millisecond)
		leader.Thaw(s.T)
	}},
}

type soakClient struct {
	*soak
	id    int
	store *store.Store
	rand  *rand.Rand
	known [registers]observed
}

// observed is a register's state. No two writes have one token.
type observed struct {
	token   int64
	version store.Version
}

func (c *soakClient) run(ctx context.Context) {
	for n := c.id % registers; ctx.Err() == nil; {
		if c.rand.IntN(8) == 0 { // a client stays a while, so that not all its writes are stale
			n = c.rand.IntN(registers)
		}
		if c.id < 2 { // two rivals keep the segmented register busy
			n = registers - 1
		}
		opCtx, cancel := soakContext(ctx, c.rand)
		switch choice := c.rand.IntN(200); {
		case choice == 0:
			c.raise(opCtx)
		case choice < 30 || c.known[n].version == store.Version{}:
			c.read(opCtx, n)
		default:
			c.write(opCtx, n)
		}
		cancel()
	}
}

// soakContext gives one call in a hundred a deadline that it may well miss.
func soakContext(ctx context.Context, rng *rand.Rand) (context.Context, context.CancelFunc) {
	timeout := 10 * time.Second
	if rng.IntN(100) == 0 {
		timeout = time.Duration(rng.IntN(30_000)) * time.Microsecond
	}
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}

// classify counts an outcome, and fails the test on one that no fault explains.
func (s *soak) classify(op string, err error) string {
	var matches []string
	for outcome, sentinel := range map[string]error{
		"ok":          nil,
		"conflict":    store.ErrConflict,
		"unavailable": store.ErrUnavailable,
		"unknown":     store.ErrOutcomeUnknown,
	} {
		if errors.Is(err, sentinel) {
			matches = append(matches, outcome)
		}
	}
	if len(matches) != 1 {
		s.Errorf("%s: %v matches %v", op, err, matches)
		return ""
	}
	s.completed.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcomes[op+" "+matches[0]]++
	return matches[0]
}

// swap is the input of a write; a read has none.
type swap struct{ from, to int64 }

func (c *soakClient) record(n int, op porcupine.Operation) {
	op.ClientId = c.id
	op.Return = c.clock.Add(1)
	if op.Output == "unknown" {
		op.Return = math.MaxInt64
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.histories[n] = append(c.histories[n], op)
}

func (c *soakClient) read(ctx context.Context, n int) {
	call, err := c.clock.Add(1), c.store.Sync(ctx)
	var info ledgerinfo.Info
	var v store.Version
	if err == nil {
		info, v, err = c.store.Ledgers().Get(ctx, register(n))
	}
	if c.classify("read", err) != "ok" {
		return
	}
	c.known[n] = observed{tokenOf(info), v}
	c.record(n, porcupine.Operation{Call: call, Output: tokenOf(info)})
	if !info.Equal(c.value(n, tokenOf(info))) {
		c.Errorf("register %d holds a list that nobody wrote", n)
	}
}

func (c *soakClient) write(ctx context.Context, n int) {
	in := swap{c.known[n].token, c.tokens.Add(1)}
	value, call := c.value(n, in.to), c.clock.Add(1)
	v, err := c.store.Ledgers().Update(ctx, register(n), value, c.known[n].version)
	// A write that surely was not applied is left out, so a read of its token fails the check.
	if outcome := c.classify("write", err); outcome != "unavailable" && outcome != "" {
		c.record(n, porcupine.Operation{Input: in, Call: call, Output: outcome})
	}
	c.known[n] = observed{in.to, v}
}

func (c *soakClient) raise(ctx context.Context) {
	err := getErr(c.store.Ledgers().Modify(ctx, counter, func(in ledgerinfo.Info) (ledgerinfo.Info, error) {
		return c.value(0, tokenOf(in)+1), nil
	}))
	switch c.classify("modify", err) {
	case "ok":
		c.raised.Add(1)
	case "unknown":
		c.maybeRaised.Add(1)
	}
}

func (s *soak) collect(ctx context.Context, collector *store.Store) {
	for ctx.Err() == nil {
		for g, err := range collector.GC(ctx, store.GCOptions{}) {
			if err = errors.Join(g.Err, err); errors.Is(err, store.ErrCorrupt) {
				s.Error(err)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// watchCounter follows the counter until the test ends, and checks that it never falls.
func (s *soak) watchCounter() *atomic.Int64 {
	var seen atomic.Int64
	watcher, done := s.dial(), make(chan struct{})
	s.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for state, err := range watcher.Ledgers().Watch(s.ctx, counter) {
			if now := tokenOf(state.Value); s.ctx.Err() == nil && (err != nil || seen.Swap(now) > now) {
				s.Errorf("the watched counter went to %d: %v", now, err)
			}
		}
	}()
	return &seen
}

func (s *soak) checkCounter(watched *atomic.Int64) int64 {
	table := s.store(native)
	s.ok(table.Sync(s.ctx))
	count, least := tokenOf(valueOf(table.Ledgers().Get(s.ctx, counter))), s.raised.Load()
	s.check(least > 0 && least <= count && count <= least+s.maybeRaised.Load(),
		"the counter is %d, with %d acknowledged and %d unknown", count, least, s.maybeRaised.Load())
	for deadline := time.Now().Add(time.Minute); watched.Load() < count; time.Sleep(10 * time.Millisecond) {
		s.check(time.Now().Before(deadline), "the watcher is stuck at %d of %d", watched.Load(), count)
	}
	return count
}

// checkReplicas tells ZooKeeper's faults from ours: if its servers disagree about a
// record, no client can be linearizable.
func (s *soak) checkReplicas() {
	var first [registers]store.Version
	for i, server := range s.ensemble.Servers {
		replica := zkRig(s.T, "zk://"+server.Addr+s.chroot, zk.Options{}).store(native)
		s.ok(replica.Sync(s.ctx))
		for n := range registers {
			_, version, err := replica.Ledgers().Get(s.ctx, register(n))
			s.ok(err)
			if i == 0 {
				first[n] = version
			}
			s.check(version == first[n],
				"ZooKeeper's servers disagree about register %d: %v and %v", n, first[n], version)
		}
	}
}

var registerModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		in, isWrite := input.(swap)
		switch matches := state == in.from; {
		case !isWrite:
			return output == state, state
		case output == "conflict":
			return !matches, state
		case output == "ok" || matches:
			return matches, in.to
		}
		return true, state // an unknown write that did not land
	},
}

func (s *soak) checkHistories() {
	written := 0
	for n, history := range s.histories {
		// Unknown writes whose tokens nobody saw, and whose base was followed by
		// another write, cannot have landed. Leaving them in would only make the
		// search exponential.
		replaced := map[int64]bool{}
		seen := map[int64]bool{}
		for _, op := range history {
			if in, isWrite := op.Input.(swap); isWrite {
				seen[in.from] = true
			} else {
				seen[op.Output.(int64)] = true
			}
		}
		for _, op := range history {
			if in, isWrite := op.Input.(swap); isWrite && (op.Output == "ok" || seen[in.to]) {
				replaced[in.from] = true
			}
		}
		history = slices.DeleteFunc(history, func(op porcupine.Operation) bool {
			in, _ := op.Input.(swap)
			return op.Output == "unknown" && !seen[in.to] && replaced[in.from]
		})
		result := porcupine.CheckOperationsTimeout(registerModel, history, 10*time.Minute)
		s.check(result == porcupine.Ok, "the %d operations on register %d are %v", len(history), n, result)
		s.check(len(replaced) > 0 || n < registers-1, "the segmented register was never written")
		written += count(len(replaced) > 0)
	}
	s.check(written > registers/2, "only %d registers were ever written", written)
}

func TestRegisterModelCatchesMisreportedWrites(t *testing.T) {
	t.Parallel()
	for outcome, want := range map[string]bool{"ok": true, "unknown": true, "conflict": false} {
		history := []porcupine.Operation{
			{Input: swap{0, 1}, Call: 1, Output: outcome, Return: 2},
			{Call: 3, Output: int64(1), Return: 4},
		}
		if porcupine.CheckOperations(registerModel, history) != want {
			t.Errorf("a write that landed and was reported as %q: linearizable is not %v", outcome, want)
		}
	}
}
