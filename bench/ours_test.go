package bench

import (
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

func ourSubjects() []subject {
	return []subject{pulsarFormat(codec.Zstd), pulsarFormat(codec.LZ4), nativeFormat()}
}

func pulsarFormat(compression codec.Compression) subject {
	return ours(compression.String(), fixture.Codec(codec.Options{Compression: compression, Threshold: threshold}))
}

func nativeFormat() subject { return ours("native", fixture.Native) }

func ours(name string, c *codec.Codec) subject {
	return subject{
		name: name,
		caches: func(w workload) bool {
			return !w.cursor && (len(w.payload) > threshold || c.Options().Format == codec.Native)
		},
		load: func(w workload) value {
			if w.cursor {
				return &ourCursor{cursor: must(ledgerinfo.DecodeCursor(w.payload, c)), codec: c}
			}
			info := must(ledgerinfo.Decode(w.payload, c))
			return &ourList{info: info, start: info, codec: c, topic: fixture.NewTopic(2)}
		},
		decode: func(w workload, record []byte) (sum int64) {
			if w.cursor {
				cursor := must(ledgerinfo.DecodeCursor(record, c))
				for r := range cursor.Ranges() {
					sum += r.Lower.LedgerID + r.Upper.EntryID
				}
				return sum
			}
			info := must(ledgerinfo.Decode(record, c))
			for l := range info.All() {
				sum += l.ID + l.Entries.Or(0) + l.Size.Or(0) + l.Timestamp.Or(0)
				if o, ok := l.Offload.Get(); ok {
					driver, _ := o.Driver.Get()
					sum += o.UIDMsb.Or(0) + int64(len(driver.Name))
				}
			}
			return sum
		},
	}
}

type ourList struct {
	info, start ledgerinfo.Info
	codec       *codec.Codec
	topic       *fixture.Topic
}

func (l *ourList) encode(dst []byte) []byte { return must(ledgerinfo.Encode(dst, l.info, l.codec)) }
func (l *ourList) rollover()                { l.info = l.topic.Rollover(l.info) }
func (l *ourList) reset()                   { l.info = l.start }

type ourCursor struct {
	value  // a cursor has no rollovers
	cursor ledgerinfo.Cursor
	codec  *codec.Codec
}

func (c *ourCursor) encode(dst []byte) []byte {
	return must(ledgerinfo.EncodeCursor(dst, c.cursor, c.codec))
}
