package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// A machine that shares its host slows down for seconds at a time, so two benchmarks that run a minute
// apart cannot be compared closely. In a contest, the contenders take short turns, and a slowdown affects all alike.
const (
	turnTime    = 10 * time.Millisecond // at least
	contestTime = 6 * time.Second       // at least, after a third of that to warm up

	// A contest has at least as many rounds as one of these, by how long its turns take.
	manyRounds = 31
	fewRounds  = 7
)

// A contender is one side of a contest. Its turn returns the nanoseconds for one item.
type contender struct {
	name string
	turn func() float64
	size int // of its record, if that is of interest
}

var started = time.Now()

func wallClock() time.Duration { return time.Since(started) }

// timed returns a contender that repeats run, which handles a number of items. Before each run it
// calls prepare, if there is one, which is not timed.
func timed(name string, clock func() time.Duration, items int, prepare, run func()) contender {
	return contender{name: name, turn: func() float64 {
		var spent time.Duration
		runs := 0
		for ; spent < turnTime; runs++ {
			if prepare != nil {
				prepare()
			}
			start := clock()
			run()
			spent += clock() - start
		}
		return float64(spent) / float64(runs*items)
	}}
}

// A result is the times of a contender's turns, in order.
type result struct {
	contender
	times []float64
}

// contest has all contenders take turns. It prints a row for each of ours against the fastest peer, and
// against Pulsar if that is another.
func contest(b *testing.B, rounds int, ours []contender, peers ...contender) {
	contenders := slices.Concat(ours, peers)
	takeTurns(contenders, rounds/3, contestTime/3)
	results := takeTurns(contenders, rounds, contestTime)
	b.ReportMetric(median(results[0].times), "ns/op")

	theirs := results[len(ours):]
	slices.SortFunc(theirs, func(a, b result) int { return cmp.Compare(median(a.times), median(b.times)) })
	for _, our := range results[:len(ours)] {
		for i, peer := range theirs {
			if i == 0 || strings.HasPrefix(peer.name, pulsarName) {
				printRow(b, our.String(), peer.String(), lead(our.times, peer.times).format("%.3g"))
			}
		}
	}
}

// takeTurns plays an odd number of rounds: at least as many as given, and for at least as long.
func takeTurns(contenders []contender, rounds int, duration time.Duration) []result {
	results := make([]result, len(contenders))
	for round, start := 0, time.Now(); round < rounds || time.Since(start) < duration || round%2 == 0; round++ {
		runtime.GC() // so that nobody pays for the last round's garbage
		for i, c := range contenders {
			results[i] = result{c, append(results[i].times, c.turn())}
		}
	}
	return results
}

// printRow prints a row of the table, with the benchmark's name as its first cell.
func printRow(b *testing.B, ours, peer, lead string) {
	fmt.Printf("\n| %s | %s | %s | %s |\n", strings.TrimPrefix(b.Name(), "Benchmark"), ours, peer, lead)
}

func (r result) String() string {
	e := estimateOf(len(r.times), func(rounds []int) float64 { return median(pick(r.times, rounds)) })
	unit, nanos := "µs", 1e3
	if e.value >= 1e6 {
		unit, nanos = "ms", 1e6
	}
	text := fmt.Sprintf("%s: %.3g %s ±%.0f%%", r.name, e.value/nanos, unit, 100*max(e.high/e.value-1, 1-e.low/e.value))
	if r.size > 0 {
		text += fmt.Sprintf(", %d B", r.size)
	}
	return text
}

// lead returns how many times as fast ours is, as the ratio of the medians.
func lead(ours, peer []float64) estimate {
	return estimateOf(len(ours), func(rounds []int) float64 {
		return median(pick(peer, rounds)) / median(pick(ours, rounds))
	})
}

// An estimate is a statistic with its 95% confidence interval.
type estimate struct{ value, low, high float64 }

func (e estimate) format(verb string) string {
	return fmt.Sprintf(verb+" ("+verb+" to "+verb+")", e.value, e.low, e.high)
}

// estimateOf finds the interval by the bootstrap. It resamples whole rounds, so that two contenders' times stay paired.
func estimateOf(n int, statistic func(rounds []int) float64) estimate {
	const resamples = 2000
	rounds := make([]int, n)
	for i := range rounds {
		rounds[i] = i
	}
	value := statistic(rounds)
	rng, values := rand.New(rand.NewPCG(1, 0)), make([]float64, resamples)
	for v := range values {
		for i := range rounds {
			rounds[i] = rng.IntN(n)
		}
		values[v] = statistic(rounds)
	}
	slices.Sort(values)
	return estimate{value, values[resamples/40], values[resamples-1-resamples/40]}
}

func pick(times []float64, rounds []int) []float64 {
	picked := make([]float64, len(rounds))
	for i, round := range rounds {
		picked[i] = times[round]
	}
	return picked
}

// median is for an odd number of times.
func median(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }

func TestASlowdownOfBothSidesWidensNoLead(t *testing.T) {
	var ours, peer []float64
	for slowdown := range manyRounds {
		ours, peer = append(ours, float64(85+slowdown)), append(peer, float64(3*(85+slowdown)))
	}
	if got := lead(ours, peer); got != (estimate{3, 3, 3}) {
		t.Errorf("the lead is %v", got)
	}
	// Of 31 values, the 11th and the 21st bound the median with about 95% confidence.
	if got := (result{contender{name: "ours"}, ours}).String(); got != "ours: 0.1 µs ±5%" {
		t.Error(got)
	}
}
