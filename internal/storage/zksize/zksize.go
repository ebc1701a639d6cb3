// Package zksize counts the bytes of a commit as ZooKeeper does against jute.maxbuffer.
package zksize

import (
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

const (
	// receiptOp is the size of the op that the ZooKeeper backend adds to each
	// commit, without a chroot. It is larger than what a reply adds to a node's
	// data, so Java's client can read back any node whose commit fits.
	receiptOp = 77
	// OpenACL is the size of the ACL world:anyone.
	OpenACL = 23
)

// The ZooKeeper backend adds ops on deletion counters too. store/zk/deletions.go says why.
const (
	// RootCounter is the path of the counter that covers every node.
	RootCounter = "/ledgermeta/deletions"
	// CountersInAFamily is half the number of its children.
	CountersInAFamily = 256

	counterPath = len(RootCounter + "/0ff")
)

// ChecksCounter reports whether op relies on a stamp.
func ChecksCounter(op backend.Op) bool { return op.Kind != backend.Create && op.Stamp != backend.Any }

// MovesCounters reports whether op deletes a node that may be created again. Of our own nodes, only
// those whose names never come back are deleted without a stamp: segments and pending entries.
func MovesCounters(op backend.Op) bool {
	return op.Kind == backend.Delete && (op.Stamp != backend.Any || !strings.HasPrefix(op.Path, "/ledgermeta/"))
}

// NearsWrap reports whether op's version is one that takes a second op, since -1 means any version.
func NearsWrap(op backend.Op) bool {
	return op.Kind == backend.Set && op.Stamp.Changes == -2 || op.Kind != backend.Check && op.Stamp.Changes == -1
}

// A Sizer implements backend.Driver's Size and Fits by ZooKeeper's rules.
type Sizer struct {
	Limit  int // the largest request
	Chroot int // bytes put before each path
	ACL    int // bytes of ACL sent with each Create
}

// Size returns the length of the request that carries ops, at most.
func (s Sizer) Size(ops []backend.Op) int {
	size, checks, deletions := 17+receiptOp+s.Chroot, 0, 0
	for _, op := range ops {
		size += 17 + s.Chroot + len(op.Path)
		switch op.Kind {
		case backend.Create:
			size += 8 + len(op.Data) + s.ACL
		case backend.Set:
			size += 4 + len(op.Data)
		}
		if NearsWrap(op) {
			size += 21 + s.Chroot + len(op.Path)
		}
		if ChecksCounter(op) || MovesCounters(op) {
			checks++
		}
		if MovesCounters(op) {
			deletions++
		}
	}
	size += min(checks, CountersInAFamily) * (17 + s.Chroot + counterPath)
	if deletions > 0 {
		size += (1 + 2*min(deletions, CountersInAFamily)) * (21 + s.Chroot + counterPath)
	}
	return size
}

// Fits refuses a request that is above the limit.
func (s Sizer) Fits(ops []backend.Op) error {
	if size := s.Size(ops); size > s.Limit {
		return errs.TooLargef("the request takes %d bytes and the limit is %d", size, s.Limit)
	}
	return nil
}

// StockLimit is ZooKeeper's default jute.maxbuffer.
const StockLimit = 1<<20 - 1
