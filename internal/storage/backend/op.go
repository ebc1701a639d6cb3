package backend

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Kind says what an Op does.
type Kind uint8

// The kinds of Op, with the causes of failure that an OpError can give.
const (
	// Create makes a node: errs.Exists, or errs.NotFound without its parent.
	Create Kind = iota + 1
	// Set replaces a node's data: errs.NotFound or errs.Conflict.
	Set
	// Delete removes a node: errs.NotFound, errs.Conflict or ErrNotEmpty.
	Delete
	// Check changes nothing: errs.NotFound or errs.Conflict.
	Check
)

// An Op is one step of a commit. It sees the steps before it, but only an op
// with the stamp Any may name a node that an earlier step changed.
type Op struct {
	Kind  Kind
	Path  string
	Data  []byte // for Create and Set
	Stamp Stamp  // the precondition on the node, for all but Create

	// Parents lets Create make missing ancestors, as empty directories. They
	// are no part of the atomic step, and vanish once they are empty again.
	// None is made at or below a node that an earlier step creates or deletes.
	Parents bool

	// ParentsFirst says that those ancestors are probably missing, so that a backend need not try without them.
	ParentsFirst bool

	// Deferrable marks a high-volume write, such as that of a cursor. Commits that have
	// no deferrable op do not wait behind commits that have one.
	Deferrable bool

	// OneOff says that no further op on this node is likely, so that a backend need not
	// spend anything on making the next one quicker.
	OneOff bool
}

// OpError names the op that caused a commit to be refused. The cause is one of
// those listed at Kind, or errs.Permission. If several ops would fail, it need
// not name the first.
type OpError struct {
	Index int
	Err   error
}

func (e *OpError) Error() string { return e.Err.Error() }
func (e *OpError) Unwrap() error { return e.Err }

// CheckOps refuses a commit that breaks the rules of Op, whatever is stored.
func CheckOps(ops []Op) error {
	changed := make(map[string]bool)
	for _, op := range ops {
		if err := CheckPath(op.Path); err != nil {
			return err
		}
		switch {
		case op.Kind < Create || op.Kind > Check:
			return fmt.Errorf("invalid commit: unknown kind %d for %s", op.Kind, op.Path)
		case op.Path == "/" && (op.Kind == Create || op.Kind == Delete):
			return errors.New("invalid commit: the root cannot be created or deleted")
		case op.Kind != Create && op.Stamp != Any && changed[op.Path]:
			return fmt.Errorf("invalid commit: a stamp for %s, which an earlier step changes", op.Path)
		case op.Kind != Check:
			changed[op.Path] = true
		}
	}
	return nil
}

// Writes reports whether ops hold anything but checks.
func Writes(ops []Op) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return op.Kind != Check })
}

// MakesParents reports whether missing ancestors are to be made for ops[i].
// They are made outside the atomic step, so not at or below a node that an
// earlier op creates or deletes.
func MakesParents(ops []Op, i int) bool {
	if ops[i].Kind != Create || !ops[i].Parents {
		return false
	}
	return !slices.ContainsFunc(ops[:i], func(op Op) bool {
		rest, ok := strings.CutPrefix(ops[i].Path, op.Path)
		return ok && strings.HasPrefix(rest, "/") && (op.Kind == Create || op.Kind == Delete)
	})
}
