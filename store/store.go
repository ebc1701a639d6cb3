// Package store keeps ledger lists, cursors and streams in ZooKeeper or in a
// file, and tells the truth about every write.
//
// Open a backend with package zk or bolt, and pass it to [New]. The three kinds
// of record are then reached through a [Table] each. Ledger lists and cursors
// lie where Pulsar keeps them, and by default in bytes that its brokers read.
//
// A broker takes each topic that it serves with [Store.Acquire], and writes through
// the [Owner] that it gets. The tables are for tools, and for what no broker owns.
//
// docs/guarantees.md says what each call promises. Two things there surprise most callers:
// a write can end with [ErrOutcomeUnknown], and a read may lag behind other clients until
// [Store.Sync].
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/stream"
)

// Backend is where a Store keeps its bytes: a *zk.Backend or a *bolt.Backend.
// Its only method is Close, and other packages cannot implement it.
type Backend = backend.Sealed

// Options configure a [Store]. The zero value works.
type Options struct {
	// Codec writes the records, and its MaxSize bounds those that are read.
	// Nil means [codec.Default].
	Codec *codec.Codec

	// CursorCodec takes Codec's place for cursors, which Pulsar before 2.11
	// reads only uncompressed. Nil means Codec.
	CursorCodec *codec.Codec

	// StreamDefaults are the broker's settings, which a stream's own override.
	StreamDefaults stream.Config

	// Pulsar says where the rest of a Pulsar cluster's metadata is, if the store has one.
	Pulsar PulsarOptions

	// DestroyDamaged lets [Store.Destroy] delete records that it cannot read. Their data is then left behind.
	DestroyDamaged bool

	// Timeout bounds each request to the backend, and so each step of a long
	// job such as [Store.Scan]. Zero leaves that to the caller's context.
	Timeout time.Duration

	// Logger is told of trouble that no call returns. Nil is silent.
	Logger *slog.Logger

	// Observer is told of each operation before its call returns. It must be
	// quick, and safe for concurrent use.
	Observer func(Event)
}

// inFlight is how many reads one call keeps under way, to hide round trips.
const inFlight = 32

// Store is a set of records on a backend. It is safe for concurrent use.
type Store struct {
	driver      backend.Driver // for all I/O: the backend, wrapped for timeouts or a job's metering
	backend     backend.Driver
	codec       *codec.Codec
	cursorCodec *codec.Codec
	defaults    stream.Config
	log         *slog.Logger
	observer    func(Event)

	handedOut      *handedOut // by Store.Trim
	destroyDamaged bool

	cluster      *cluster.Cluster
	ignoreBroker bool
	progress     func(read, total int)
}

// New returns a Store on b. It does no I/O, so several Stores with different
// options can share one backend at no cost.
func New(b Backend, opts Options) (*Store, error) {
	if b == nil {
		return nil, errors.New("store: the backend is nil")
	}
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("store: timeout %v is negative", opts.Timeout)
	}
	if err := opts.StreamDefaults.Validate(); err != nil {
		return nil, fmt.Errorf("store: stream defaults: %w", err)
	}
	s := &Store{
		driver:   driverOf(b, opts.Timeout),
		backend:  backend.DriverOf(b),
		codec:    cmp.Or(opts.Codec, codec.Default()),
		defaults: opts.StreamDefaults,
		log:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		observer: opts.Observer,

		handedOut:      new(handedOut),
		destroyDamaged: opts.DestroyDamaged,

		ignoreBroker: opts.Pulsar.IgnoreBroker,
		progress:     opts.Pulsar.Progress,
	}
	s.cursorCodec = cmp.Or(opts.CursorCodec, s.codec)
	s.cluster = cluster.New(s.driver,
		driverOf(opts.Pulsar.ConfigStore, opts.Timeout), driverOf(opts.Pulsar.BookKeeper, opts.Timeout))
	return s, nil
}

// driverOf returns nil for a backend that is nil.
func driverOf(b Backend, timeout time.Duration) backend.Driver {
	if b == nil {
		return nil
	}
	return backend.WithTimeout(backend.DriverOf(b), timeout)
}

// WithCodec returns a Store that is like s, but has c for both Codec and
// CursorCodec. The two share their backend.
func (s *Store) WithCodec(c *codec.Codec) *Store {
	other := *s
	other.codec = cmp.Or(c, codec.Default())
	other.cursorCodec = other.codec
	return &other
}

func (s *Store) segments() segment.Store {
	return segment.Store{Driver: s.driver, Backend: s.backend, Codec: s.codec, Log: s.log, IsRecordPath: isRecordPath}
}

// cursorSegments is segments for a cursor, which has a codec of its own.
func (s *Store) cursorSegments() segment.Store {
	segments := s.segments()
	segments.Codec = s.cursorCodec
	return segments
}

// Ledgers returns the table of ledger lists. A write to one fences its [Owner].
func (s *Store) Ledgers() Table[ledgerinfo.Info] {
	return Table[ledgerinfo.Info]{s: s, rules: ledgerRules{s}}
}

// Cursors returns the table of cursors, which takes names from [Name.Cursor].
// A cursor can be created only under a ledger list that exists.
func (s *Store) Cursors() Table[ledgerinfo.Cursor] {
	return Table[ledgerinfo.Cursor]{s: s, rules: cursorRules{s}}
}

// Streams returns the table of streams.
//
// Create stores a stream and its partitions' ledger lists in one atomic step,
// and adopts untouched the lists that exist. Update and Modify change its
// subject, group, replication factor and overrides, except for encryption, and
// never touch a ledger list. A stream that breaks a rule is refused with
// [stream.ErrInvalid]. One that leaves encryption unset is stored with the default
// of that moment, since its data cannot follow a later change of the default.
//
// Delete removes the stream's ledger lists and cursors too, but refuses with [ErrHasData] if a
// list names a ledger or has one pending; see [Store.Destroy]. If the stream's own record
// is damaged, nothing says which lists are its own, and Delete leaves them.
func (s *Store) Streams() Table[stream.Stream] {
	return Table[stream.Stream]{s: s, rules: streamRules{s}}
}

// Sync makes later reads fresh: they see every write that any client had been
// told of before Sync was called. It needs a quorum, but no write permission.
//
// It also decides this backend's writes whose outcome was unknown: once Sync
// returns, each has been applied or never will be, and a read shows which.
func (s *Store) Sync(ctx context.Context) error {
	ctx = s.during(ctx, "Store.Sync")
	op := s.begin(ctx, "sync", "", Name{})
	return op.end(sizes{}, s.driver.Sync(ctx))
}

// Close closes the backend, for every Store that shares it.
func (s *Store) Close() error { return s.driver.Close() }

// Kind is a kind of record.
type Kind string

// The kinds of record.
const (
	KindLedgers Kind = "ledgers"
	KindCursor  Kind = "cursor"
	KindStream  Kind = "stream"
)

// Event describes a finished operation, for metrics.
type Event struct {
	// Op is "get", "create", "update", "delete", "list" or "sync". Calls that are
	// made of these, such as Modify, Watch and Trim, report each one.
	Op string
	// Call is the call that caused it, such as "Owner.Roll", "Owner.Trim", "Store.Acquire" or "Table.Get".
	Call string

	Kind     Kind // empty for "sync"
	Name     Name // zero for "list" and "sync"
	Duration time.Duration

	// PlainBytes is the record's size as uncompressed protobuf. StoredBytes is
	// what was read or written of it: for a segmented record, the head and the
	// segments that moved.
	PlainBytes, StoredBytes int

	Err error
}

// sizes are an Event's byte counts.
type sizes struct{ plain, stored int }

// operation is a call in progress.
type operation struct {
	observer func(Event)
	driver   backend.Driver
	event    Event
	start    time.Time
}

// callKey is the key of an Event's Call in a context.
type callKey struct{}

// during names the call that ctx is for, unless that call is a part of another.
func (s *Store) during(ctx context.Context, call string) context.Context {
	if s.observer == nil || ctx.Value(callKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, callKey{}, call)
}

func (s *Store) begin(ctx context.Context, op string, kind Kind, name Name) operation {
	e := Event{Op: op, Kind: kind, Name: name}
	if s.observer != nil {
		e.Call, _ = ctx.Value(callKey{}).(string)
	}
	return operation{s.observer, s.driver, e, time.Now()}
}

func (s *Store) beginWrite(ctx context.Context, t target) operation {
	if t.Creates() {
		return s.begin(ctx, "create", t.kind, t.name)
	}
	return s.begin(ctx, "update", t.kind, t.name)
}

// end tells the observer, and returns err with the record's name on it.
func (o operation) end(n sizes, err error) error {
	e := o.event
	if errors.Is(err, ErrConflict) {
		err = cmp.Or(o.driver.Restored(), err) // after a restore, a version that differs says nothing of a rival
	}
	if err != nil {
		e.Err = named(e.Op, e.Kind, e.Name, err)
	}
	if o.observer != nil {
		e.Duration = time.Since(o.start)
		e.PlainBytes, e.StoredBytes = n.plain, n.stored
		o.observer(e)
	}
	return e.Err
}
