// Package backend is the contract between the store and the places that keep
// its bytes. A backend is a tree of versioned nodes with atomic commits, as in
// ZooKeeper. It knows no record type.
package backend

import (
	"context"
	"errors"
	"time"
)

// A Driver is a tree of nodes, safe for concurrent use. Paths are absolute,
// as in "/a/b", and "/" always exists.
//
// Every call returns once its context ends. A read that is cut short, and a
// commit that surely was not applied, then match both errs.Unavailable and the
// context's error. After Close, calls match errs.Unavailable and errs.Closed.
// Reads retry by themselves, need no write permission, create nothing, and
// never see an older state than an earlier call on the same Driver saw.
type Driver interface {
	// Get returns a node, or errs.NotFound. The caller owns the data. If only
	// the data is damaged, Get returns the node's Stat together with errs.Corrupt.
	Get(ctx context.Context, path string) (Node, error)

	// Stat is Get without the data.
	Stat(ctx context.Context, path string) (Stat, error)

	// Children returns the names below a node in any order, or errs.NotFound. A damaged
	// file that is being salvaged may return some names together with errs.Corrupt.
	Children(ctx context.Context, path string) ([]string, error)

	// Sync makes later reads see every commit that any client had been told
	// of before Sync was called. Once it returns, no earlier commit of this
	// Driver whose outcome was unknown can still be applied.
	Sync(ctx context.Context) error

	// Watch calls notify once the node, which need not exist, is created, set or
	// deleted after this call. It does so before a commit of this Driver that made the change returns.
	// notify may also be called with false, when the node need not have changed, as it is by Close.
	// It is called at most once, and never after stop has returned. notify must
	// not block or use the Driver. The context bounds only Watch itself.
	Watch(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error)

	// WatchChildren is Watch for the list of a node's children, which is empty while
	// the node does not exist.
	WatchChildren(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error)

	// SharedWithPulsar reports whether a Pulsar cluster keeps nodes of its own in the
	// tree. Every write asks, so the answer usually takes no I/O.
	SharedWithPulsar(ctx context.Context) (bool, error)

	// Forget says that no further op on these nodes is likely, so that a backend can free
	// what it keeps to make the next one quicker. It does no I/O.
	Forget(paths []string)

	// Restored returns an error that matches errs.Restored once the backend has been seen to have lost
	// commits, and otherwise nil. It does no I/O.
	Restored() error

	// Size returns the size of a commit of ops, in bytes. It does no I/O.
	Size(ops []Op) int

	// Fits returns an error that matches errs.TooLarge, with the size and the
	// limit, if Commit would refuse ops for their size. It does no I/O.
	Fits(ops []Op) error

	// Commit applies all of ops in order, or none of them. It returns one stamp
	// for each op: the node's new one for Create and Set, zero for the rest.
	// Nobody may change ops or their data afterwards.
	//
	// With no error, ops were applied exactly once. With errs.OutcomeUnknown
	// they may have been, or may yet be. With any other error they were not and
	// never will be; the error is an *OpError if one op caused it. A commit whose outcome
	// is unknown is resolved before any later commit of the same nodes; see UnresolvedError.
	Commit(ctx context.Context, ops []Op) ([]Stamp, error)

	// Close ends all calls and goroutines. It may be called again.
	Close() error
}

// ModestRequest is the Size up to which a commit is filled when its writes could be split. A ZooKeeper
// server keeps its last 500 transactions in memory whatever their size, which at this size takes 200 MB.
const ModestRequest = 128 << 10

// A Stamp names one state of one incarnation of a node. An incarnation lasts from the node's
// creation to its deletion; creating the same path again starts another.
type Stamp struct {
	// Created is not zero, and differs between incarnations of a path. A node of
	// a later commit has a greater one.
	Created int64
	// Changes is 0 after Create, and each Set adds one.
	Changes int32
}

// Any is the stamp of an op that asks only that the node exists.
var Any = Stamp{}

// Stat describes a node.
type Stat struct {
	Stamp    Stamp
	Size     int // of the data, in bytes
	Children int
	Modified time.Time
	Born     time.Time // when the node was created; zero in a file, which does not record that
}

// Node is a node's data and description at one instant.
type Node struct {
	Stat
	Data []byte
}

// ErrNotEmpty is the cause when a Delete meets a node that has children.
var ErrNotEmpty = errors.New("node has children")

// Handle carries a Driver through the public API without showing its methods.
// The public backend types embed one.
type Handle struct{ d Driver }

// NewHandle wraps d.
func NewHandle(d Driver) Handle { return Handle{d} }

// Close closes the driver.
func (h Handle) Close() error { return h.d.Close() }

func (h Handle) driver() Driver { return h.d }

// Sealed is implemented by Handle and the types that embed it, and no other.
type Sealed interface {
	Close() error
	driver() Driver
}

// DriverOf unwraps a public backend.
func DriverOf(s Sealed) Driver { return s.driver() }
