package ledgerinfo_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"math"
	"os"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/pb"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// TestMain fixes the seed of the property tests; -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

// must is for steps that only set a test up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fataler interface{ Fatalf(string, ...any) }

// generatedList reads a payload with generated code, and sorts it as a broker does.
func generatedList(payload []byte) (*pb.ManagedLedgerInfo, error) {
	m := &pb.ManagedLedgerInfo{}
	if err := proto.Unmarshal(payload, m); err != nil {
		return nil, err
	}
	for f := range wire.Fields(m.ProtoReflect().GetUnknown()) {
		if f.Number == 1 {
			return nil, errors.New("field 1 is no ledger")
		}
	}
	slices.Reverse(m.LedgerInfo)
	byID := func(a, b *pb.LedgerInfo) int { return cmp.Compare(a.GetLedgerId(), b.GetLedgerId()) }
	slices.SortStableFunc(m.LedgerInfo, byID)
	m.LedgerInfo = slices.CompactFunc(m.LedgerInfo, func(a, b *pb.LedgerInfo) bool { return byID(a, b) == 0 })
	return m, nil
}

func generatedCursor(payload []byte) (*pb.ManagedCursorInfo, error) {
	m := &pb.ManagedCursorInfo{}
	if err := proto.Unmarshal(payload, m); err != nil {
		return nil, err
	}
	for f := range wire.Fields(m.ProtoReflect().GetUnknown()) {
		if f.Is(1, protowire.BytesType) {
			return nil, errors.New("field 1 is a ledger")
		}
	}
	return m, nil
}

// enveloped wraps a payload in an envelope, so that a reader does not try to parse it as text.
func enveloped(payload []byte) []byte {
	return must(fixture.Codec(codec.Options{Format: codec.Native}).Encode(nil, payload))
}

func plain(info ledgerinfo.Info) []byte {
	return must(fixture.Plain.Decode(nil, must(ledgerinfo.Encode(nil, info, fixture.Plain))))
}

// checkVerdict reports whether both readers accepted a payload, and fails unless
// they agree.
func checkVerdict(t fataler, payload []byte, ours, generated error) bool {
	if (ours == nil) != (generated == nil) || ours != nil && !errors.Is(ours, ledgerinfo.ErrCorrupt) {
		t.Fatalf("on %x we say %v, and generated code says %v", payload, ours, generated)
	}
	return ours == nil
}

// checkMessage compares our bytes and our Go values with a generated message.
func checkMessage(t fataler, want proto.Message, encoded []byte, values proto.Message, hasUnknown bool) {
	canonical := must(proto.Marshal(want))
	if !bytes.Equal(encoded, canonical) {
		t.Fatalf("we write\n%x\nand generated code\n%x", encoded, canonical)
	}
	known := want.ProtoReflect().New().Interface()
	must(0, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(canonical, known))
	if cursor, ok := want.(*pb.ManagedCursorInfo); ok {
		known.(*pb.ManagedCursorInfo).IdleSince = cursor.IdleSince // see forgetIdleSince
	}
	if !proto.Equal(values, known) || hasUnknown != (proto.Size(known) != len(canonical)) {
		t.Fatalf("we read\n%v\nand generated code\n%v\nHasUnknownFields is %v", values, want, hasUnknown)
	}
}

func checkList(t fataler, payload []byte) {
	want, wantErr := generatedList(payload)
	info, err := ledgerinfo.Decode(enveloped(payload), nil)
	if !checkVerdict(t, payload, err, wantErr) {
		return
	}
	checkMessage(t, want, plain(info), listMessage(info), info.HasUnknownFields())

	// Taking every value out and putting it back changes nothing.
	rebuilt := info.TrimBefore(math.MaxInt64).WithProperties(info.Properties()).WithTerminated(info.Terminated())
	for l := range info.Backward() {
		if o, ok := l.Offload.Get(); ok {
			l.Offload = optional.Of(o.WithSegments(o.Segments()...))
		}
		rebuilt = rebuilt.Put(l)
	}
	native := must(ledgerinfo.Decode(must(ledgerinfo.Encode(nil, info, fixture.Native)), nil))
	pulsar := must(ledgerinfo.Decode(must(ledgerinfo.Encode(nil, info, nil)), nil))
	for _, other := range []ledgerinfo.Info{rebuilt, native, pulsar} {
		if !other.Equal(info) || !bytes.Equal(plain(other), plain(info)) {
			t.Fatalf("%x became %x", plain(info), plain(other))
		}
	}
}

func checkCursor(t fataler, payload []byte) {
	want, wantErr := generatedCursor(payload)
	c, err := ledgerinfo.DecodeCursor(enveloped(payload), nil)
	if !checkVerdict(t, payload, err, wantErr) {
		return
	}
	if _, ok := c.IdleSince.Get(); !ok {
		forgetIdleSince(want, payload)
	}
	checkMessage(t, want, plainCursor(c.Clone()), cursorMessage(c), c.HasUnknownFields())
	encodeChecked(t, c, fixture.Native)
}

// forgetIdleSince leaves m as generated code without that field would have read it,
// which is what we do where its number may be a fork's.
func forgetIdleSince(m *pb.ManagedCursorInfo, payload []byte) {
	var unknown []byte
	for f := range wire.Fields(payload) {
		if f.Is(9, protowire.VarintType) {
			_, _, tagLength := protowire.ConsumeTag(f.Raw)
			unknown = protowire.AppendTag(unknown, f.Number, f.Type)
			unknown = append(unknown, f.Raw[tagLength:]...)
			continue
		}
		alone := &pb.ManagedCursorInfo{}
		must(0, proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(f.Raw, alone))
		unknown = append(unknown, alone.ProtoReflect().GetUnknown()...)
	}
	m.IdleSince = nil
	m.ProtoReflect().SetUnknown(unknown)
}

var numbers = rapid.OneOf(rapid.Int64Range(-1, 5), rapid.Int64())

// drawMessage writes a message as any valid encoder might. If unruly, fields
// come twice, out of order or padded, and now and then a required one is missing.
func drawMessage(t *rapid.T, md protoreflect.MessageDescriptor, unruly bool) []byte {
	rarely := func(oneIn int) bool { return rapid.IntRange(1, oneIn).Draw(t, "") == oneIn/2+1 }
	varint := func(b []byte, v uint64) []byte {
		b = protowire.AppendVarint(b, v)
		if unruly && v < 1<<56 && rarely(12) {
			b[len(b)-1] |= 0x80
			b = append(b, 0)
		}
		return b
	}
	tag := func(n protowire.Number, typ protowire.Type) []byte { return varint(nil, protowire.EncodeTag(n, typ)) }
	delimited := func(n protowire.Number, v []byte) []byte {
		return append(varint(tag(n, protowire.BytesType), uint64(len(v))), v...)
	}
	var fields [][]byte
	for i := range md.Fields().Len() {
		fd := md.Fields().Get(i)
		least, most := 0, 1
		if fd.Cardinality() == protoreflect.Required && (!unruly || !rarely(200)) {
			least = 1
		}
		if fd.IsList() || unruly && rarely(8) {
			most = 3
		}
		for range rapid.IntRange(least, most).Draw(t, "") {
			n := fd.Number()
			switch {
			case fd.Message() != nil:
				fields = append(fields, delimited(n, drawMessage(t, fd.Message(), unruly)))
			case fd.Kind() == protoreflect.StringKind:
				text := rapid.SampledFrom([]string{"", "a", "b", "\xff", "données"}).Draw(t, "")
				fields = append(fields, delimited(n, []byte(text)))
			case fd.Kind() == protoreflect.BoolKind && !unruly:
				fields = append(fields, varint(tag(n, protowire.VarintType), rapid.Uint64Max(1).Draw(t, "")))
			case fd.IsList() && unruly && rarely(2):
				fields = append(fields, delimited(n, varint(varint(nil, 1), uint64(numbers.Draw(t, "")))))
			default:
				fields = append(fields, varint(tag(n, protowire.VarintType), uint64(numbers.Draw(t, ""))))
			}
		}
	}
	if rarely(6) {
		fields = append(fields, rapid.SampledFrom([][]byte{
			varint(tag(9, protowire.VarintType), 7), delimited(1000, []byte("fork")),
			append(tag(2, protowire.Fixed32Type), 1, 2, 3, 4), // a known number, of another type
			slices.Concat(tag(20, protowire.StartGroupType), []byte{8, 1}, tag(20, protowire.EndGroupType)),
		}).Draw(t, ""))
	}
	if unruly && rarely(3) {
		fields = rapid.Permutation(fields).Draw(t, "")
	}
	return slices.Concat(fields...)
}

func TestAgainstGeneratedCode(t *testing.T) {
	for _, c := range []struct {
		kind  proto.Message
		check func(fataler, []byte)
	}{{&pb.ManagedLedgerInfo{}, checkList}, {&pb.ManagedCursorInfo{}, checkCursor}} {
		rapid.Check(t, func(t *rapid.T) {
			for range 5 {
				payload := drawMessage(t, c.kind.ProtoReflect().Descriptor(), rapid.Bool().Draw(t, "unruly"))
				c.check(t, payload)
				if len(payload) > 0 {
					at := rapid.IntRange(0, len(payload)-1).Draw(t, "damage")
					c.check(t, payload[:at])
					payload[at] = rapid.Byte().Draw(t, "")
					c.check(t, payload)
				}
			}
		})
	}
}

func check(err error) { must(0, err) }
