package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// target is a figure and the bound that it should keep.
type target struct {
	what    string
	value   float64
	atLeast bool
	bound   float64
	unit    string
}

func atLeast(what string, ratio, bound float64) target { return target{what, ratio, true, bound, "×"} }

func atMost(what string, value, bound float64, unit string) target {
	return target{what, value, false, bound, unit}
}

func (r results) targets() []target {
	return slices.Concat(r.baselineTargets(), r.peerTargets(), r.blockTargets(), r.sizeTargets(),
		r.packedTargets(), r.growthTargets(), r.storeTargets())
}

// nanos returns a time on two cores.
func (r results) nanos(op, workload, subject string) float64 {
	return r.figure(key{op, workload, subject, 2, "ns/op"})
}

func (r results) baselineTargets() []target {
	faster := func(what, op, workload, subject string, bound float64) target {
		return atLeast(what, r.nanos(op, workload, baseline)/r.nanos(op, workload, subject), bound)
	}
	decoding := func(unit string) float64 { return r.figure(key{"Decode", tiered, "zstd", 2, unit}) }
	return []target{
		faster("ZSTD, decode 30,000 ledgers", "Decode", tiered, "zstd", 10),
		atMost("its allocations", decoding("allocs/op"), 1000, ""),
		atMost("the memory that it keeps", decoding("kept-B")/1e6, 6, " MB"),
		faster("ZSTD, encode them", "Encode", tiered, "zstd", 4),
		faster("ZSTD, rollover", "Rollover", tiered, "zstd", 80),
		faster("native, decode 30,000 ledgers", "Decode", tiered, "native", 20),
		faster("native, encode them", "Encode", tiered, "native", 20),
		faster("native, rollover", "Rollover", tiered, "native", 80),
		faster("3 ledgers, decode", "Decode", "3-ledgers", "zstd", 1),
		faster("3 ledgers, encode", "Encode", "3-ledgers", "zstd", 1),
		faster("3 ledgers, rollover", "Rollover", "3-ledgers", "zstd", 1),
		faster("100,000 ranges, decode", "Decode", ranges, "zstd", 4),
	}
}

func (r results) size(op, workload, subject string) float64 {
	return r.figure(key{op, workload, subject, 2, "size-B"})
}

func (r results) peerTargets() (all []target) {
	for _, op := range []string{"Encode", "Decode"} {
		for _, w := range interleavedWorkloads() {
			what := fmt.Sprintf("one core, against the fastest peer: %s %s", op, w)
			all = append(all, atLeast(what, r.lead(op, w, "zstd", 1), 1))
		}
	}
	return all
}

// blockTargets are for the compressions whose chunks are joined into one block.
func (r results) blockTargets() (all []target) {
	for _, subject := range []string{"lz4", "snappy"} {
		rollover := r.nanos("Rollover", tiered, subject) / r.nanos("Rollover", tiered, "zstd")
		speedup := r.leadOverWhole(subject)
		size := r.size("Encode", tiered, subject) / r.size("Whole", tiered, subject)
		all = append(all,
			atMost(subject+", time of a rollover of 30,000 ledgers, against ZSTD's", rollover, 2.5, "×"),
			atLeast("its encode, against compressing in one block", speedup, 1.5),
			atMost("its size, against that block's", 100*size, 102, "%"))
	}
	return all
}

func (r results) sizeTargets() (all []target) {
	for _, w := range workloads {
		if isCursor := strings.HasPrefix(w.name, "100000-"); !isCursor && w.name != irregular {
			continue
		}
		bound := 100.0
		if w.name == irregular {
			bound = 101
		}
		size := r.size("Encode", w.name, "zstd") / r.size("Encode", w.name, java)
		all = append(all, atMost("ZSTD size, against level 3 in one frame: "+w.name, 100*size, bound, "%"))
	}
	return all
}

func (r results) packedTargets() []target {
	const stockNode = 1_000_000 // bytes; a stock request has 48,575 more, for the path and the rest
	faster := func(what, op string) target {
		return atLeast(what, r.lead(op, ranges, "native", 2), 5)
	}
	return []target{
		atMost("100,000 ranges, packed", r.size("Encode", ranges, "native"), 85_000, " B"),
		faster("their encode, against the fastest peer", "Encode"),
		faster("their decode, against the fastest peer", "Decode"),
		atMost("1,000,000 ranges, packed", r.size("HugeCursor", "1000000-ranges", "native"), stockNode, " B"),
	}
}

func (r results) growthTargets() (all []target) {
	for _, subject := range []string{"zstd", "native"} {
		for _, op := range []string{"Encode", "Decode"} {
			for _, m := range []struct{ name, unit string }{{"time", "ns/op"}, {"memory", "B/op"}} {
				cost := func(workload string) float64 { return r.figure(key{op, workload, subject, 2, m.unit}) }
				what := fmt.Sprintf("ten times the ledgers: %s %s, %s", op, subject, m.name)
				all = append(all, atMost(what, cost("300000-ledgers")/cost(tiered), 12, "×"))
			}
		}
	}
	return all
}

func (r results) storeTargets() []target {
	sentKiB := func(workload string) float64 {
		return r.figure(key{"Segmented", workload, "native", 2, "sent-B"}) / 1024
	}
	rate := func(c comparison, bound float64) target {
		return atLeast("rate of "+c.what+", against "+c.against, r.speedup(c), bound)
	}
	duration := func(c comparison, bound float64) target {
		return atMost("time of "+c.what+", against "+c.against, 1/r.speedup(c), bound, "×")
	}
	memory := func(c comparison, bound float64) target {
		return atMost("peak memory of a "+c.what, r.of(c, "peak-B")/1e6, bound, " MB")
	}
	return []target{
		atMost("sent for a native rollover, 30,000 ledgers", sentKiB(tiered), 32, " KiB"),
		atMost("the same, 1,000,000 ledgers", sentKiB("1000000-ledgers"), 64, " KiB"),
		rate(updatesBySet, 2),
		rate(updatesByMulti, 0.5),
		rate(ownersUpdates, 2),
		duration(loneUpdates, 1.25),
		duration(opens, 3),
		duration(acquires, 2),
		rate(embedded, 10),
		rate(smallScan, 10),
		memory(smallScan, 200),
		memory(largeScan, 200),
		duration(clusterScan, 2),
		memory(clusterScan, 500),
	}
}

// shown keeps a percentage near 100 from being rounded to its bound.
func (t target) shown() string {
	if t.unit == "%" {
		return fmt.Sprintf("%.1f%%", t.value)
	}
	return number(t.value) + t.unit
}

func (r results) printTargets(out io.Writer) {
	printHeader(out, "Target", "Measured", "Wanted", "Result")
	for _, t := range r.targets() {
		relation, met := "≤ ", t.value <= t.bound
		if t.atLeast {
			relation, met = "≥ ", t.value >= t.bound
		}
		switch wanted := relation + humanize.Commaf(t.bound) + t.unit; {
		case math.IsNaN(t.value):
			printRow(out, t.what, "", wanted, "not measured")
		case met:
			printRow(out, t.what, t.shown(), wanted, "met")
		default:
			printRow(out, t.what, t.shown(), wanted, "**missed**")
		}
	}
}
