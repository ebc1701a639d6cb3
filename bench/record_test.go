package bench

import (
	"runtime"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/codec"
)

// An operation is one thread's work on a record.
type operation struct {
	name   string
	inGo   func(subject, workload) contender
	ofList bool // it does not apply to a cursor
}

var (
	encoding = operation{name: "encode", inGo: encoder}
	rollover = operation{name: "rollover", inGo: rolloverEncoder, ofList: true}
	decoding = operation{name: "decode", inGo: decoder}
)

// BenchmarkRecord times each operation on one core, by processor time.
func BenchmarkRecord(b *testing.B) {
	pulsar, java := startPulsar(b), startProtobufJava(b)
	for _, w := range workloads(b) {
		for _, op := range []operation{encoding, rollover, decoding} {
			if op.ofList && (w.cursor || w.variant) {
				continue
			}
			b.Run(w.name+"/"+op.name+"/zstd", func(b *testing.B) {
				ours := []contender{op.inGo(pulsarFormat(codec.Zstd), w), op.inGo(nativeFormat(), w)}
				onOneCore(b, ours, op.inGo(vtprotobuf(), w), op.inJava(b, java, w), op.inJava(b, pulsar, w, "ZSTD"))
			})
			if !w.variant && len(w.payload) > threshold {
				b.Run(w.name+"/"+op.name+"/lz4", func(b *testing.B) {
					onOneCore(b, []contender{op.inGo(pulsarFormat(codec.LZ4), w)}, op.inJava(b, pulsar, w, "LZ4"))
				})
			}
		}
	}
}

func onOneCore(b *testing.B, ours []contender, peers ...contender) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	contest(b, manyRounds, ours, peers...)
}

func (op operation) inJava(b *testing.B, j *jvm, w workload, args ...any) contender {
	c, result := j.contender(op.name, w, args...)
	if op.name == encoding.name {
		c.size = int(result)
	}
	if want := nativeFormat().decode(w, w.payload); op.name == decoding.name && result != want {
		b.Fatalf("the visit of %s sums to %d, and ours to %d", j.name, result, want)
	}
	return c
}

// repeats returns how many operations to time at once, so that reading the clock does not count.
func (w workload) repeats() int { return min(max(1, 3000/w.items), 1000) }

// encoder encodes values that have nothing cached.
func encoder(s subject, w workload) contender {
	values := make([]value, w.repeats())
	v := s.load(w)
	record := v.encode(nil)
	load := func() {
		for i := range values {
			if values[i] = v; s.caches(w) {
				values[i] = s.load(w)
			}
		}
	}
	c := timed(s.name, cpuClock, len(values), load, func() {
		for _, v := range values {
			record = v.encode(record[:0])
		}
	})
	c.size = len(record)
	return c
}

func rolloverEncoder(s subject, w workload) contender {
	v := s.load(w)
	record, rollOver := v.encode(nil), roller(w, v)
	return timed(s.name, cpuClock, w.repeats(), nil, func() {
		for range w.repeats() {
			rollOver()
			record = v.encode(record[:0])
		}
	})
}

// roller rolls a list over, and starts again before it has grown by much: after
// a whole chunk, or for a short list after a tenth of its length.
func roller(w workload, v value) func() {
	added := 0
	return func() {
		if added == min(512, w.items/10+1) {
			v.reset()
			added = 0
		}
		added++
		v.rollover()
	}
}

// decoder reads a subject's own record, and visits all of it.
func decoder(s subject, w workload) contender {
	record := s.load(w).encode(nil)
	return timed(s.name, cpuClock, w.repeats(), nil, func() {
		for range w.repeats() {
			s.decode(w, record)
		}
	})
}

// BenchmarkProfile is for profiles: it runs one of our operations alone.
func BenchmarkProfile(b *testing.B) {
	for _, w := range workloads(b) {
		for _, op := range []operation{encoding, rollover, decoding} {
			for _, s := range ourSubjects() {
				if op.ofList && w.cursor {
					continue
				}
				b.Run(strings.Join([]string{w.name, op.name, s.name}, "/"), func(b *testing.B) {
					c := op.inGo(s, w)
					var times []float64
					for b.Loop() {
						times = append(times, c.turn())
					}
					b.ReportMetric(median(times), "ns/op")
				})
			}
		}
	}
}
