package bench

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/ledgermeta/ledgermeta/bench/internal/vtpb"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
)

// peer is generated code in Pulsar's envelope, with one zstd frame. It reuses
// its compressors and its buffers.
type peer struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	plain   []byte
	marshal func(dst []byte, m proto.Message) []byte
}

// vtprotobuf has all that its documentation offers: pooled messages, strings
// that point into the input, and marshalling into a sized buffer. It also has
// the zstd settings that we use.
func vtprotobuf() subject {
	p := &peer{
		encoder: must(zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true))),
		decoder: must(zstd.NewReader(nil)),
	}
	type message interface {
		SizeVT() int
		MarshalToSizedBufferVT([]byte) (int, error)
		UnmarshalVTUnsafe([]byte) error
		ReturnToVTPool()
	}
	p.marshal = func(dst []byte, m proto.Message) []byte {
		size := m.(message).SizeVT()
		dst = slices.Grow(dst, size)[:len(dst)+size]
		must(m.(message).MarshalToSizedBufferVT(dst[len(dst)-size:]))
		return dst
	}
	var last message
	never := func(workload) bool { return false }
	return subject{name: "vtprotobuf", load: p.load, caches: never, decode: func(w workload, record []byte) int64 {
		if last != nil {
			last.ReturnToVTPool()
		}
		if w.cursor {
			last = vtpb.ManagedCursorInfoFromVTPool()
		} else {
			last = vtpb.ManagedLedgerInfoFromVTPool()
		}
		must(0, last.UnmarshalVTUnsafe(p.expand(record)))
		return visit(last.(proto.Message))
	}}
}

func (p *peer) expand(record []byte) []byte {
	if len(record) < 6 || binary.BigEndian.Uint16(record) != 0x4778 {
		return record
	}
	p.plain = must(p.decoder.DecodeAll(record[6+binary.BigEndian.Uint32(record[2:]):], p.plain[:0]))
	return p.plain
}

func unmarshal(w workload, payload []byte) (m proto.Message) {
	if w.cursor {
		m = &vtpb.ManagedCursorInfo{}
	} else {
		m = &vtpb.ManagedLedgerInfo{}
	}
	return must(m, proto.Unmarshal(payload, m))
}

func visit(m proto.Message) (sum int64) {
	if cursor, ok := m.(*vtpb.ManagedCursorInfo); ok {
		for _, r := range cursor.IndividualDeletedMessages {
			sum += r.GetLowerEndpoint().GetLedgerId() + r.GetUpperEndpoint().GetEntryId()
		}
		return sum
	}
	for _, l := range m.(*vtpb.ManagedLedgerInfo).LedgerInfo {
		sum += l.GetLedgerId() + l.GetEntries() + l.GetSize() + l.GetTimestamp()
		if o := l.OffloadContext; o != nil {
			sum += o.GetUidMsb() + int64(len(o.GetDriverMetadata().GetName()))
		}
	}
	return sum
}

type peerValue struct {
	*peer
	message proto.Message
	length  int
	open    *vtpb.LedgerInfo
	rand    *rand.Rand
}

func (p *peer) load(w workload) value {
	v := &peerValue{peer: p, message: unmarshal(w, w.payload), length: w.items, rand: rand.New(rand.NewPCG(2, 0))}
	if m, ok := v.message.(*vtpb.ManagedLedgerInfo); ok {
		v.open = m.LedgerInfo[w.items-1]
	}
	return v
}

func (v *peerValue) encode(dst []byte) []byte {
	v.plain = v.marshal(v.plain[:0], v.message)
	if len(v.plain) <= threshold {
		return append(dst, v.plain...)
	}
	metadata := wire.AppendInt(wire.AppendInt(make([]byte, 0, 16), 1, 3), 2, int64(len(v.plain)))
	dst = append(append(dst, 0x47, 0x78, 0, 0, 0, byte(len(metadata))), metadata...)
	return v.encoder.EncodeAll(v.plain, dst)
}

func (v *peerValue) rollover() {
	m := v.message.(*vtpb.ManagedLedgerInfo)
	last := len(m.LedgerInfo) - 1
	id, entries := m.LedgerInfo[last].GetLedgerId(), 50_000+v.rand.Int64N(150_000)
	m.LedgerInfo[last] = &vtpb.LedgerInfo{
		LedgerId: &id, Entries: &entries, Size: proto.Int64(915 * entries), Timestamp: proto.Int64(1.7e12 + id),
	}
	nextID := id + 1 + v.rand.Int64N(4000)
	m.LedgerInfo = append(m.LedgerInfo, &vtpb.LedgerInfo{LedgerId: proto.Int64(nextID), Timestamp: proto.Int64(0)})
}

func (v *peerValue) reset() {
	m := v.message.(*vtpb.ManagedLedgerInfo)
	m.LedgerInfo = append(m.LedgerInfo[:v.length-1], v.open)
}
