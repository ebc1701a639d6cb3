package backendtest

import (
	"errors"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// WaitLimit is how long tests wait for what should happen at once.
const WaitLimit = 30 * time.Second

// Create is an op that makes a node below an existing parent.
func Create(path, data string) backend.Op {
	return backend.Op{Kind: backend.Create, Path: path, Data: []byte(data)}
}

// CreateAll is an op that makes a node and its missing ancestors.
func CreateAll(path, data string) backend.Op {
	return backend.Op{Kind: backend.Create, Path: path, Data: []byte(data), Parents: true}
}

// Set is an op that replaces a node's data.
func Set(path, data string, at backend.Stamp) backend.Op {
	return backend.Op{Kind: backend.Set, Path: path, Data: []byte(data), Stamp: at}
}

// Delete is an op that removes a node.
func Delete(path string, at backend.Stamp) backend.Op {
	return backend.Op{Kind: backend.Delete, Path: path, Stamp: at}
}

// Check is an op that requires a node to be at a stamp.
func Check(path string, at backend.Stamp) backend.Op {
	return backend.Op{Kind: backend.Check, Path: path, Stamp: at}
}

// Commit applies ops, which must succeed, and returns their stamps.
func Commit(t testing.TB, d backend.Driver, ops ...backend.Op) []backend.Stamp {
	t.Helper()
	stamps, err := d.Commit(t.Context(), ops)
	if err != nil || len(stamps) != len(ops) {
		t.Fatalf("Commit of %d ops: %d stamps, error %v", len(ops), len(stamps), err)
	}
	return stamps
}

// WantRefused asserts that a commit fails because of ops[index].
func WantRefused(t testing.TB, d backend.Driver, index int, cause error, ops ...backend.Op) {
	t.Helper()
	_, err := d.Commit(t.Context(), ops)
	var refused *backend.OpError
	if !errors.As(err, &refused) || refused.Index != index || !errors.Is(err, cause) {
		t.Fatalf("Commit: %v (%#v), want %q for op %d", err, refused, cause, index)
	}
}

// WantNode asserts a node's data and stamp.
func WantNode(t testing.TB, d backend.Driver, path, data string, stamp backend.Stamp) {
	t.Helper()
	node, err := d.Get(t.Context(), path)
	if err != nil || string(node.Data) != data || node.Stamp != stamp {
		t.Fatalf("Get(%s) = %.40q at %v, %v; want %.40q at %v", path, node.Data, node.Stamp, err, data, stamp)
	}
}

// WantAbsent asserts that there is no node at path.
func WantAbsent(t testing.TB, d backend.Driver, path string) {
	t.Helper()
	if _, err := d.Stat(t.Context(), path); !errors.Is(err, errs.NotFound) {
		t.Fatalf("Stat(%s): %v, want it not found", path, err)
	}
}

// WantError asserts that err matches each of targets.
func WantError(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("error is %v, want a match for %q", err, target)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Changed sets a watch, which must succeed, and returns a channel that it closes.
func Changed(t testing.TB, d backend.Driver, path string) <-chan struct{} {
	t.Helper()
	changed := make(chan struct{})
	_, err := d.Watch(t.Context(), path, func(bool) { close(changed) })
	Must(t, err)
	return changed
}

// Receive waits for a value or for ch to close.
func Receive[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(WaitLimit):
		t.Fatal("timed out waiting on a channel")
		panic("unreachable")
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(WaitLimit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
