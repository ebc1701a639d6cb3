// Package commit is the one way in which the store writes.
//
// A backend says only which op of a commit failed. What that means depends on
// why the op was there, so each op is given a role:
//
//	role      the op's node is                             if the node is not as expected
//	target    the record that the caller wants changed     Refused
//	guard     a precondition that the caller has set       GuardFailed
//	support   a node that the write has read for itself    Stale, and Retry starts over
//	tidying   garbage that the write leaves                the write goes on without the op
//
// [Apply] sends steps and returns that [Verdict]. [Retry] is the only loop that
// repeats a write.
package commit

import (
	"context"
	"errors"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

type role uint8

const (
	target role = iota + 1
	guard
	support
	tidying
)

// A Step is an op and its role.
type Step struct {
	backend.Op
	role role

	// Emptied marks a Delete that comes after the deletion of every child that the attempt
	// listed. If a child is left, it is new, and a retry will list it. Without the mark, a
	// child is a final error, since no retry would delete it.
	Emptied bool
}

// Support returns steps that follow from what the attempt has read, such as the
// creation of a segment or the deletion of a cursor that it has listed.
func Support(ops ...backend.Op) []Step { return appendSteps(nil, support, ops...) }

// Tidying returns steps that remove what the other steps make garbage.
func Tidying(ops ...backend.Op) []Step { return appendSteps(nil, tidying, ops...) }

// Subtree returns the support that deletes a node's children and then the node.
func Subtree(path string, at backend.Stamp, children []string) []Step {
	node := Step{Op: backend.Op{Kind: backend.Delete, Path: path, Stamp: at}, role: support, Emptied: true}
	return append(Support(Deletes(path, children)...), node)
}

// Deletes returns an op for each named child of parent.
func Deletes(parent string, children []string) []backend.Op {
	ops := make([]backend.Op, len(children))
	for i, name := range children {
		ops[i] = backend.Op{Kind: backend.Delete, Path: parent + "/" + name, Stamp: backend.Any}
	}
	return ops
}

func appendSteps(steps []Step, r role, ops ...backend.Op) []Step {
	for _, op := range ops {
		steps = append(steps, Step{Op: op, role: r})
	}
	return steps
}

// A Target is the node that a write is for, and the state that it must be in.
// Each of its methods returns the target's step first, and then the guards.
type Target struct {
	Path  string
	Stamp backend.Stamp // zero if the node must not exist

	Parents, Deferrable bool // as in backend.Op

	// Guards are checks of other nodes. They go with every commit of the write,
	// so nothing of it lands once one of them has failed.
	Guards []backend.Op

	// With are further steps for the one commit that stores the node.
	With []Step
}

// Creates reports whether the node must not exist yet.
func (t Target) Creates() bool { return t.Stamp == backend.Stamp{} }

// Put returns the steps that create or replace the node.
func (t Target) Put(data []byte) []Step { return append(t.guarded(t.PutOp(data)), t.With...) }

// PutOp returns the op of Put alone, for a node in another role.
func (t Target) PutOp(data []byte) backend.Op {
	if t.Creates() {
		return backend.Op{Kind: backend.Create, Path: t.Path, Data: data, Parents: t.Parents}
	}
	return backend.Op{Kind: backend.Set, Path: t.Path, Data: data, Stamp: t.Stamp}
}

// Delete returns the steps that delete the node.
func (t Target) Delete() []Step {
	return t.guarded(backend.Op{Kind: backend.Delete, Path: t.Path, Stamp: t.Stamp})
}

// Check returns the steps that check the node's stamp and change nothing. No op checks for
// absence, so for a node that is to be created, Check returns only the guards.
func (t Target) Check() []Step {
	if t.Creates() {
		return appendSteps(nil, guard, t.Guards...)
	}
	return t.guarded(t.CheckOp())
}

// CheckOp returns the op of Check alone, for a node in another role.
func (t Target) CheckOp() backend.Op {
	return backend.Op{Kind: backend.Check, Path: t.Path, Stamp: t.Stamp}
}

func (t Target) guarded(op backend.Op) []Step {
	op.Deferrable = t.Deferrable
	return appendSteps([]Step{{Op: op, role: target}}, guard, t.Guards...)
}

// Read returns the node that the write replaces. If the node is not at t's stamp,
// the verdict is Refused.
func (t Target) Read(ctx context.Context, d backend.Driver) (backend.Node, Verdict) {
	return t.ReadIf(ctx, d, func(node backend.Node) bool { return node.Stamp == t.Stamp })
}

// ReadIf is Read, but asks accept whether the node is as expected.
func (t Target) ReadIf(ctx context.Context, d backend.Driver, accept func(backend.Node) bool) (backend.Node, Verdict) {
	node, verdict := t.readOnce(ctx, d, accept)
	if verdict.Outcome != Refused {
		return node, verdict
	}
	// The stamp may come from a client whose server is ahead of ours, so only a
	// fresh read proves it wrong.
	if err := d.Sync(ctx); err != nil {
		return backend.Node{}, Fail(err)
	}
	return t.readOnce(ctx, d, accept)
}

func (t Target) readOnce(
	ctx context.Context, d backend.Driver, accept func(backend.Node) bool,
) (backend.Node, Verdict) {
	node, err := d.Get(ctx, t.Path)
	switch {
	case errors.Is(err, errs.NotFound):
		return backend.Node{}, Verdict{Outcome: Refused, Err: err}
	case !node.Exists():
		return backend.Node{}, Fail(err)
	case !accept(node):
		return backend.Node{}, Verdict{Outcome: Refused, Err: errs.Conflict}
	}
	return node, Verdict{}
}
