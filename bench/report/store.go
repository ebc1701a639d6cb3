package main

import (
	"fmt"
	"io"
)

// A comparison is a benchmark that times the store and a peer in alternating rounds.
type comparison struct {
	what, against         string
	op, workload, subject string
}

const oneByOne = "reading one by one"

var (
	updatesBySet   = comparison{"cursor updates", "the bare client's conditional Set", "Load", "cursor-updates", "set"}
	updatesByMulti = comparison{"cursor updates", "its ready-made Multis of 256", "Load", "cursor-updates", "multi"}
	timedUpdates   = comparison{"the same with a `Timeout`", "those Multis", "Load", "timed-cursor-updates", "multi"}
	ownersUpdates  = comparison{"owners' cursor updates", "the bare Set", "Load", "owners-cursor-updates", "set"}
	loneUpdates    = comparison{"one caller's cursor updates", "the bare Set", "Load", "one-caller", "set"}
	opens          = comparison{"`OpenPartition`", "one bare Get", "Load", "open-partition", "get"}
	acquires       = comparison{"`Acquire`", "the same reads and one Set, bare", "Load", "acquire", "same-requests"}
	embedded       = comparison{"embedded updates", "one caller alone", "Load", "embedded-updates", "one-caller"}
	smallScan      = comparison{"scan of 100,000 records", oneByOne, "Scan", "100000-small-records", "one-by-one"}
	largeScan      = comparison{"scan of 150 of 1 MB", oneByOne, "Scan", "150-records-of-1MB", "one-by-one"}
	clusterScan    = comparison{"scan of 1,000,000 ledgers", "bare reads", "Scan", "1000000-ledgers", "bare-reads"}

	comparisons = []comparison{
		updatesBySet, updatesByMulti, timedUpdates, ownersUpdates, loneUpdates, opens, acquires, embedded,
		smallScan, largeScan, clusterScan,
	}
)

func (r results) of(c comparison, unit string) float64 {
	return r.figure(key{c.op, c.workload, c.subject, 2, unit})
}

// speedup returns our rate divided by the peer's.
func (r results) speedup(c comparison) float64 { return r.of(c, "peer-ns/op") / r.of(c, "ns/op") }

func (r results) printStore(out io.Writer) {
	printHeader(out, "Ours", "A second", "Against", "A second", "Ratio of rates")
	for _, c := range comparisons {
		rate := func(side string) string {
			perSecond := number(1e9 / r.of(c, side+"ns/op"))
			return fmt.Sprintf("%s %s", perSecond, plusMinus(r.of(c, side+"spread")))
		}
		printRow(out, c.what, rate(""), c.against, rate("peer-"), number(r.speedup(c)))
	}
}
