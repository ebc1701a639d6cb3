package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/stream"
)

// errDeleting is why a stream that is marked as being deleted cannot be used.
var errDeleting = errors.New("the stream is being deleted; destroy or delete it again to finish")

type streamRules struct{ s *Store }

func (streamRules) kind() Kind                           { return KindStream }
func (streamRules) clone(st stream.Stream) stream.Stream { return st }
func (streamRules) equal(a, b stream.Stream) bool        { return a == b }

func (r streamRules) decoder() decoder[stream.Stream] {
	return func(_ context.Context, path string, node backend.Node) (rec record[stream.Stream], err error) {
		rec = recordOf[stream.Stream](path, node)
		rec.value, err = r.decode(node.Data)
		return rec, err
	}
}

// readIfAny reads a stream that may be missing, which then has no partitions.
func (r streamRules) readIfAny(ctx context.Context, name Name) (record[stream.Stream], error) {
	rec, err := r.s.Streams().read(ctx, name.streamPath(), r.decoder())
	switch {
	case errors.Is(err, ErrNotFound):
		return record[stream.Stream]{}, nil
	case err != nil:
		return rec, named("read", KindStream, name, err)
	}
	return rec, nil
}

// decode insists on the native envelope, whose checksum shows that no override
// has been lost. An emptied node would otherwise pass for a stream without any.
func (r streamRules) decode(data []byte) (st stream.Stream, err error) {
	h, err := codec.Inspect(data)
	if err != nil {
		return st, err
	}
	if h.Format != codec.Native || h.Body != codec.Protobuf {
		return st, errs.Corruptf("it is no stream record")
	}
	payload, err := r.s.codec.Decode(nil, data)
	if err == nil {
		err = st.UnmarshalBinary(payload)
	}
	return st, err
}

// asStored returns a stream as a read will find it, with its defaults filled in.
func asStored(st stream.Stream) (stored stream.Stream, err error) {
	payload, err := st.MarshalBinary()
	if err == nil {
		err = stored.UnmarshalBinary(payload)
	}
	return stored, err
}

func (r streamRules) encode(st stream.Stream) ([]byte, error) {
	payload, err := st.MarshalBinary()
	if err != nil {
		return nil, err
	}
	opts := r.s.codec.Options()
	opts.Format = codec.Native
	native, err := codec.New(opts)
	if err != nil {
		return nil, err
	}
	return native.Encode(nil, payload)
}

// check passes every stream, since Pulsar does not read them. The ledger lists that come
// and go with a stream are checked where they are found.
func (streamRules) check(_ context.Context, t target, _ stream.Stream) (target, commit.Verdict) {
	return t, commit.Verdict{}
}

func (r streamRules) write(ctx context.Context, t target, st stream.Stream) (record[stream.Stream], commit.Verdict) {
	if t.Creates() {
		return r.create(ctx, t, st)
	}
	return r.update(ctx, t, st)
}

func (r streamRules) update(
	ctx context.Context, t target, next stream.Stream,
) (rec record[stream.Stream], verdict commit.Verdict) {
	node, verdict := t.Read(ctx, r.s.driver)
	if verdict.Err != nil {
		return rec, verdict
	}
	stored, err := r.decode(node.Data)
	if err != nil {
		return rec, commit.Fail(err)
	}
	if rec.value, err = updatedStream(t.name, stored, next, r.s.defaults); err != nil {
		return rec, commit.Fail(err)
	}
	data, err := r.encode(rec.value)
	if err != nil {
		return rec, commit.Fail(err)
	}
	rec.written, verdict = r.s.put(ctx, t, encoded{data: data})
	return rec, verdict
}

// updatedStream returns st with what an update may change taken from next.
// Starting from the stored one keeps its unknown fields.
func updatedStream(name Name, st, next stream.Stream, defaults stream.Config) (stream.Stream, error) {
	if err := checkName(name, next); err != nil {
		return next, err
	}
	fixed := func(key string) error {
		return fmt.Errorf("%w: %s cannot be changed once the stream exists", stream.ErrInvalid, key)
	}
	switch {
	case st.Deleting:
		return next, fmt.Errorf("%w: %w", stream.ErrInvalid, errDeleting)
	case next.Deleting:
		return next, errMarkedByCaller
	case stream.Resolve(next.Config, defaults).Encryption != stream.Resolve(st.Config, defaults).Encryption:
		return next, fixed("encryption")
	case next.Partitions != 0 && next.Partitions != st.Partitions:
		return next, fmt.Errorf("%w: only GrowStream changes the number of partitions", stream.ErrInvalid)
	case !next.Created.IsZero() && next.Created.UnixMilli() != st.Created.UnixMilli():
		return next, fixed("the creation time")
	}
	st.Subject = next.Subject
	st.Group = next.Group
	st.ReplicationFactor = next.ReplicationFactor
	// Encryption stays stored. A stream from a release that did not store it can be given it once.
	next.Config.Encryption = cmp.Or(st.Config.Encryption, next.Config.Encryption)
	st.Config = next.Config
	return asStored(st)
}

var errMarkedByCaller = fmt.Errorf("%w: only Delete sets Deleting", stream.ErrInvalid)

// checkName refuses a stream that calls itself by another name than its record's.
func checkName(name Name, st stream.Stream) error {
	if st.Name == "" || st.Name == name.Topic() {
		return nil
	}
	if parsed, _ := parseName(st.Name); parsed != name {
		return fmt.Errorf("%w: its Name is %q", stream.ErrInvalid, st.Name)
	}
	return nil
}
