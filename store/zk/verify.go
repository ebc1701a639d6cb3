package zk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// maxParallelReads is how many nodes one batch reads at a time, for their stamps or their ACLs.
const maxParallelReads = 64

// A candidate is a write whose stamps are being compared with its nodes.
type candidate struct {
	member
	known   []int     // the indexes of the ops whose incarnations the session knew, and that need no read
	readAt  time.Time // when the earliest read for the other ops was sent
	refusal error     // why the write cannot succeed, if a read has shown that
}

// verify is the version check before a batch is sent: it compares the writes' stamps with the nodes.
// The server's own check is not enough, because a version starts again at zero when a node is re-created.
// verify fails the writes that cannot succeed, and returns those that may be sent now.
//
// In the returned ops, an unconditional Set is made conditional on the version that was read.
// The stamp that the Set leaves is then known even if the reply is lost.
func (s *session) verify(ctx context.Context, writes []*batch.Write) ([]member, error) {
	maxReadAge := maxEventAge + 2*s.RoundTrip()
	candidates, err := s.compare(ctx, writes)
	if err == nil && slices.ContainsFunc(candidates, func(c candidate) bool { return c.refusal != nil }) {
		// A stamp may come from another client, whose server is ahead of ours. So only
		// a mismatch that is seen after a barrier proves the stamp wrong.
		if err = s.Barrier(ctx); err == nil {
			candidates, err = s.compare(ctx, writes)
		}
	}
	// The reads may have revealed a restore, after which neither a match nor a mismatch means anything.
	if err := cmp.Or(err, s.history.restored()); err != nil {
		return nil, err
	}

	members := make([]member, 0, len(candidates))
	upToDate := s.upToDate()
	for _, c := range candidates {
		switch {
		case c.refusal != nil:
			c.write.Finish(nil, c.refusal)
		case s.checkExpired(c, upToDate, maxReadAge):
			c.write.Limit((len(writes) + 1) / 2) // retry in a smaller batch, which has fewer reads to wait for
			failuresOf(c.write).expiredChecks++
		default:
			members = append(members, c.member)
		}
	}
	return members, nil
}

// checkExpired reports whether c's version check is too old to rely on, because a read was slow or
// the process was paused. Each retry doubles the allowed age of the reads, so that a write
// that needs very many of them gets through in the end.
func (s *session) checkExpired(c candidate, upToDate bool, maxReadAge time.Duration) bool {
	if !c.readAt.IsZero() && !youngerThan(c.readAt, maxReadAge<<min(failuresOf(c.write).expiredChecks, 10)) {
		return true
	}
	return slices.ContainsFunc(c.known, func(i int) bool { return !upToDate || !s.incarnations.isCurrent(c.ops[i]) })
}

// A stampRead is one read of a node's stamp, shared by all the ops of a batch that need it.
type stampRead struct {
	path     string
	remember bool // whether to watch the node, so that later writes need no read
	ops      []opOf

	stamp backend.Stamp
	err   error
	sent  time.Time
}

// opOf names one op of a candidate.
type opOf struct {
	candidate *candidate
	index     int
}

// compare returns a candidate for each write that is still wanted, with its stamps compared
// against the nodes as this session sees them.
func (s *session) compare(ctx context.Context, writes []*batch.Write) ([]candidate, error) {
	candidates := make([]candidate, 0, len(writes))
	for _, w := range writes {
		if w.Wanted() {
			candidates = append(candidates, candidate{member: member{w, w.Ops}})
		}
	}
	reads := s.planReads(candidates)
	err := parallel.Do(len(reads), maxParallelReads, func(n int) error {
		read := reads[n]
		read.sent = time.Now()
		read.stamp, read.err = s.readStamp(ctx, read.path, read.remember)
		if errors.Is(read.err, errs.NotFound) || errors.Is(read.err, errs.Permission) {
			return nil // such an error fails only the writes to this node
		}
		return read.err
	})
	if err != nil {
		return nil, err
	}

	for _, read := range reads {
		for _, op := range read.ops {
			c := op.candidate
			if c.readAt.IsZero() || read.sent.Before(c.readAt) {
				c.readAt = read.sent
			}
			if err := c.accept(op.index, read); err != nil && c.refusal == nil {
				c.refusal = &backend.OpError{Index: op.index, Err: err}
			}
		}
	}
	return candidates, nil
}

// planReads returns a read for each node whose incarnation the session does not know.
// It also fails any write whose version is known to be outdated, because the server
// would refuse the whole batch for that write.
func (s *session) planReads(candidates []candidate) (reads []*stampRead) {
	byPath := make(map[string]*stampRead)
	upToDate := s.upToDate()
	for n := range candidates {
		c := &candidates[n]
		createdOrDeleted := createdOrDeletedBy(c.ops)
		for _, i := range unverified(c.ops) {
			op := c.ops[i]
			if upToDate && s.incarnations.isCurrent(op) {
				c.known = append(c.known, i)
				if s.history.isOutdated(op.Path, op.Stamp) {
					c.write.Finish(nil, &backend.OpError{Index: i, Err: errs.Conflict})
				}
				continue
			}
			read := byPath[op.Path]
			if read == nil {
				read = &stampRead{path: op.Path, remember: true}
				byPath[op.Path] = read
				reads = append(reads, read)
			}
			read.remember = read.remember && !op.OneOff && !createdOrDeleted[op.Path]
			read.ops = append(read.ops, opOf{c, i})
		}
	}
	return reads
}

// accept compares the stamp of op i with what was read. An op with the stamp Any gets the stamp that was read.
func (mb *member) accept(i int, read *stampRead) error {
	want := mb.ops[i].Stamp
	switch {
	case read.err != nil:
		return read.err
	case want == backend.Any:
		mb.ops = slices.Clone(mb.ops)
		mb.ops[i].Stamp = read.stamp
	case want != read.stamp:
		return errs.Conflict
	case want.Changes == conn.AnyVersion && mb.ops[i].Kind == backend.Check:
		return fmt.Errorf("%w: its version has wrapped around to -1, which ZooKeeper cannot check; "+
			"write it once", errs.Conflict)
	}
	return nil
}

// unverified returns the indexes of the ops that need a version check: every Set, and every
// Delete or Check with a stamp, unless an earlier op changes the same node.
func unverified(ops []backend.Op) (indexes []int) {
	changed := make(map[string]bool)
	for i, op := range ops {
		needsStamp := op.Kind == backend.Set || op.Kind != backend.Create && op.Stamp != backend.Any
		if needsStamp && !changed[op.Path] {
			indexes = append(indexes, i)
		}
		if op.Kind != backend.Check {
			changed[op.Path] = true
		}
	}
	return indexes
}

// createdOrDeletedBy returns the nodes that ops create or delete, and their parents.
// An incarnation watch on one of these would fire at once, so it is not worth setting.
func createdOrDeletedBy(ops []backend.Op) (paths map[string]bool) {
	for _, op := range ops {
		if op.Kind != backend.Create && op.Kind != backend.Delete {
			continue
		}
		if paths == nil {
			paths = make(map[string]bool)
		}
		paths[op.Path] = true
		paths[backend.Parent(op.Path)] = true
	}
	return paths
}
