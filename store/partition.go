package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/stream"
)

// Partition is one partition of a stream, as it was read. A broker that is to write it
// calls [Store.Acquire] instead.
type Partition struct {
	// Name is the ledger list's, for [Store.Ledgers] and [Name.Cursor].
	Name    Name
	Ledgers ledgerinfo.Info
	Version Version // of Ledgers

	Stream stream.Stream
	// Settings are the stream's overrides, resolved against the store's defaults.
	Settings stream.Settings

	streamVersion Version
}

// OpenPartition reads a partition's ledgers and its stream's settings, both
// afresh. It never falls back to the defaults: if the stream's record cannot be
// read, that is the error. If there is no such stream, the error matches
// [ErrNotFound], and [ErrNoStream] too if a ledger list stands in its place. An
// index beyond the last partition matches ErrNotFound too. A stream that has
// lost the partition's ledger list is [ErrCorrupt].
func (s *Store) OpenPartition(ctx context.Context, streamName Name, index int) (Partition, error) {
	ctx = s.during(ctx, "Store.OpenPartition")
	if err := s.Sync(ctx); err != nil {
		return Partition{}, named("open", KindStream, streamName, err)
	}
	p, err := s.open(ctx, streamName, index)
	if err == nil {
		return p, nil
	}
	if noStream := errors.Is(err, ErrNotFound) && p.streamVersion == (Version{}); !noStream {
		return Partition{}, err
	}
	for _, partitions := range []int{1, 2} { // the list could have either name
		list := streamName.Partition(index, partitions)
		if _, listErr := s.streamOf(ctx, list); errors.Is(listErr, ErrNoStream) {
			return Partition{}, fmt.Errorf("%w; %w", err, named("find the stream of", KindLedgers, list, listErr))
		}
	}
	return Partition{}, err
}

// open reads a stream and one of its lists. With an error, it returns what it had read so far.
func (s *Store) open(ctx context.Context, streamName Name, index int) (Partition, error) {
	failure := func(err error) error { return named("open", KindStream, streamName, err) }
	streams, lists := s.Streams(), s.Ledgers()
	for {
		st, err := streams.get(ctx, streamName, streams.rules.decoder())
		if err != nil {
			return Partition{}, err
		}
		p := Partition{Stream: st.value, streamVersion: st.version}
		if err := checkOpens(p.Stream, index); err != nil {
			return p, failure(err)
		}
		p.Name = streamName.Partition(index, p.Stream.Partitions)
		p.Settings = stream.Resolve(p.Stream.Config, s.defaults)
		l, err := lists.get(ctx, p.Name, lists.rules.decoder())
		missing := errors.Is(err, ErrNotFound)
		if err != nil && !missing {
			return p, err
		}
		p.Ledgers, p.Version = l.value, l.version

		// The stream may have been deleted between the two reads. Had it also been
		// created again, its new ledgers would come with its old settings. A list
		// that is no younger than the stream rules that out, as does a second read of the stream.
		if !missing && l.node.Stamp.Created <= st.node.Stamp.Created {
			return p, nil
		}
		now, err := backend.StampAt(ctx, s.driver, streamName.streamPath())
		switch {
		case err != nil:
			return p, failure(err)
		case !missing && now.Created == st.node.Stamp.Created:
			return p, nil
		case missing && now == st.node.Stamp:
			return p, failure(errs.Corruptf("its ledger list %v is missing", p.Name))
		}
	}
}

func checkOpens(st stream.Stream, index int) error {
	switch {
	case st.Deleting:
		return fmt.Errorf("%w: %w", ErrNotFound, errDeleting)
	case index < 0 || index >= st.Partitions:
		return fmt.Errorf("partition %d %w: the last is %d", index, ErrNotFound, st.Partitions-1)
	}
	return nil
}

// StreamOf returns the stream that a ledger list belongs to, and which of its
// partitions it is, read afresh. The error matches [ErrNoStream] if the list
// exists and has no stream, and [ErrNotFound] if it does not exist either.
func (s *Store) StreamOf(ctx context.Context, ledgers Name) (streamName Name, index int, err error) {
	ctx = s.during(ctx, "Store.StreamOf")
	var m membership
	err = s.Sync(ctx)
	if err == nil {
		m, err = s.streamOf(ctx, ledgers)
	}
	if err != nil {
		return Name{}, 0, named("find the stream of", KindLedgers, ledgers, err)
	}
	return m.name, m.index, nil
}

// streamOf is findMembership, with an error for a list that has no stream.
func (s *Store) streamOf(ctx context.Context, ledgers Name) (membership, error) {
	m, err := s.findMembership(ctx, ledgers)
	if err != nil || m.exists() {
		return m, err
	}
	if _, err := s.driver.Stat(ctx, ledgers.Path()); err != nil {
		return m, err
	}
	return m, ErrNoStream
}

// A membership is the stream that a ledger list belongs to, as it was read. The zero
// value is that of a list with no stream.
type membership struct {
	name   Name
	index  int // of the list's partition
	stream record[stream.Stream]
}

func (m membership) exists() bool { return m.name != Name{} }

func (m membership) settings(defaults stream.Config) optional.Value[stream.Settings] {
	if !m.exists() {
		return optional.Value[stream.Settings]{}
	}
	return optional.Of(stream.Resolve(m.stream.value.Config, defaults))
}

// guards returns the ops that check that the stream has not changed since it was read.
func (m membership) guards() []backend.Op {
	if !m.exists() {
		return nil
	}
	return []backend.Op{{Kind: backend.Check, Path: m.name.streamPath(), Stamp: m.stream.node.Stamp}}
}

// findMembership reads the two streams that could have a list: the one of its own
// name, and the one whose partition it is named as.
func (s *Store) findMembership(ctx context.Context, ledgers Name) (membership, error) {
	if _, err := ledgers.pathAs(KindLedgers); err != nil {
		return membership{}, err
	}
	if !ledgers.suitsStream() {
		return membership{}, nil
	}
	own, err := streamRules{s}.readIfAny(ctx, ledgers)
	if err != nil || own.value.Partitions == 1 {
		return membership{ledgers, 0, own}, err
	}
	parent, index, suffixed := ledgers.cutPartition()
	if !suffixed {
		return membership{}, nil
	}
	shared, err := streamRules{s}.readIfAny(ctx, parent)
	if err != nil || hasSuffixedList(shared.value, index) {
		return membership{parent, index, shared}, err
	}
	return membership{}, nil
}
