package zk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

const (
	// batchesInFlight is enough to keep a server busy over a round trip.
	batchesInFlight = 8

	// A server drops the connection when a request exceeds its limit, which looks like any other
	// fault. Without a bound on the tries, such a write would be retried for ever.
	maxLosses      = 8
	maxLargeLosses = 3 // for a request beyond the default limit

	// maxVanished bounds how often a write is retried because a directory or its receipt was missing.
	maxVanished = 100
)

var errKeepsVanishing = backend.Unavailable(errors.New("another client keeps deleting the nodes that this write needs"))

// writeFailures counts the failed tries of one write, by cause.
type writeFailures struct {
	losses        int // the connection was lost, with the write alone in the largest batch
	stalls        int // those losses in which we left a stalled server; they say nothing of its size limit
	expiredChecks int // its version check was too old by the time that the batch was ready
	vanished      int // a directory or the receipt was missing
	overtaken     int // a deletion counter had moved
	throttles     int // the server throttled the batch
}

func failuresOf(w *batch.Write) *writeFailures {
	if w.Notes == nil {
		w.Notes = new(writeFailures)
	}
	return w.Notes.(*writeFailures)
}

// send is the driver's batch.Config.Send: it verifies a batch, sends it, and acts on the result.
// It serves several callers, so none of their contexts bounds it. Its waits end with the session, or with Close.
//
// In send and everything that it calls, a write that is left unfinished is retried:
// the queue puts it in a later batch.
func (d *driver) send(writes []*batch.Write) {
	ctx := context.Background()
	m, err := d.prepare(ctx, writes)
	if err == nil && m != nil {
		d.count(m)
		err = m.exchange()
	}
	switch {
	case errors.Is(err, conn.ErrLost):
		// Nothing was sent. The writes are retried on the next session.
	case err != nil:
		batch.Fail(writes, err)
	case m != nil:
		d.handleResult(ctx, m)
	}
}

// count adds a multi to the backend's Stats.
func (d *driver) count(m *multi) {
	d.counters.batches.Add(1)
	for _, mb := range m.members {
		if mb.write.Starts > 1 {
			d.counters.retries.Add(1)
		}
	}
}

// prepare returns the multi for those writes that may succeed and are still
// wanted, or nil if there are none.
func (d *driver) prepare(ctx context.Context, writes []*batch.Write) (*multi, error) {
	s, err := d.session(ctx)
	if err != nil {
		return nil, err
	}
	d.makeParentsFirst(ctx, s, writes)
	m := &multi{session: s, sizer: d.Sizer}
	if m.acls, err = d.findACLs(ctx, s, writes); err != nil {
		return nil, err
	}
	if size := m.acls.largest(); size > m.sizer.ACL {
		m.sizer.ACL = size
		if !stillFits(writes, m.sizer) {
			return nil, nil
		}
	}

	// The receipt and the counters come before verify, so that nothing waits between verifying and sending.
	if slices.ContainsFunc(writes, func(w *batch.Write) bool { return w.Wanted() && backend.Writes(w.Ops) }) {
		m.receipt, err = d.acquireReceipt(ctx, s)
	}
	if errors.Is(err, errs.Quota) {
		// Writes that create nothing go without a receipt, so that an operator can delete their way out.
		refuseCreations(writes, func(backend.Op) bool { return true }, err)
		err = nil
	}
	if err == nil {
		m.counters, err = d.planCounters(ctx, m, writes)
	}
	var members []member
	if err == nil {
		members, err = s.verify(ctx, writes)
	}
	if err == nil {
		m.startMembers(members)
	}
	if len(m.members) == 0 {
		s.receipts.put(m.receipt)
		return nil, err
	}
	return m, nil
}

// stillFits reports whether a batch fits in a request, now that its inherited ACLs have turned out larger
// than was allowed for. If not, it has the writes retried in smaller batches, or fails a lone write.
func stillFits(writes []*batch.Write, sizer zksize.Sizer) bool {
	var ops []backend.Op
	for _, w := range writes {
		ops = append(ops, w.Ops...)
	}
	err := sizer.Fits(ops)
	if err != nil && len(writes) == 1 {
		batch.Fail(writes, err)
	} else if err != nil {
		batch.Halve(writes)
	}
	return err == nil
}

// handleResult acts on the reply to m, or on the loss of that reply.
func (d *driver) handleResult(ctx context.Context, m *multi) {
	switch {
	case m.err == nil:
		m.finish(m.noteReply())
	case m.unresolved():
		d.handleLostReply(ctx, m)
	default:
		for _, w := range m.writes() {
			w.NotApplied()
		}
		d.handleRefusal(ctx, m)
	}
}

// handleRefusal acts on a reply that proves that m was not applied.
func (d *driver) handleRefusal(ctx context.Context, m *multi) {
	writes := m.writes()
	switch {
	case errors.Is(m.err, conn.ErrThrottled):
		oldest := failuresOf(writes[0])
		d.client.Backoff(oldest.throttles)
		oldest.throttles++
	case m.refused.counter != "":
		d.handleRefusedCounter(m, m.refused.counter)
	case m.refused.op != notAnOp:
		batch.Halve(writes)
		d.handleRefusedOp(ctx, m)
	case errors.Is(m.err, errs.NotFound) || errors.Is(m.err, errs.Conflict): // someone has removed the receipt
		for _, w := range writes {
			noteVanished(w)
		}
	default:
		batch.Fail(writes, fmt.Errorf("set a write receipt in %s: %w", m.session.Chroot.Join(receiptDir), m.err))
	}
}

// handleRefusedOp fails or retries the write whose op the server has refused.
// The other writes of m are left unfinished, and so are retried.
func (d *driver) handleRefusedOp(ctx context.Context, m *multi) {
	w, i := m.memberAt(m.refused.op)
	op := w.Ops[i]
	switch {
	case errors.Is(m.err, errs.Conflict) && op.Stamp == backend.Any:
		// The caller asked for any version, and only verify made the op conditional. Retry.
	case errors.Is(m.err, errs.NotFound) && backend.MakesParents(w.Ops, i):
		d.makeParents(ctx, m.session, w, i)
	case !causedByOwnNode(m.err) && len(m.members) > 1:
		w.Limit(1) // retry the write alone: a quota, say, may have room for it but not for the batch
	case errors.Is(m.err, errs.Unavailable):
		w.Finish(nil, fmt.Errorf("%s: %w", op.Path, m.err))
	default:
		w.Finish(nil, &backend.OpError{Index: i, Err: m.err})
	}
}

// causedByOwnNode reports whether a refusal follows from the state of the op's own node.
// No other write of the batch affects that node, so the op would have been refused alone too.
func causedByOwnNode(err error) bool {
	return errors.Is(err, errs.NotFound) || errors.Is(err, errs.Exists) ||
		errors.Is(err, errs.Conflict) || errors.Is(err, backend.ErrNotEmpty)
}

// makeParents creates the missing ancestors for w's op at index first. It does so for all later
// ops too, or else the write would be sent once for each missing directory.
func (d *driver) makeParents(ctx context.Context, s *session, w *batch.Write, first int) {
	made := make(map[string]bool)
	for i := first; i < len(w.Ops); i++ {
		dir := backend.Parent(w.Ops[i].Path)
		if made[dir] || !backend.MakesParents(w.Ops, i) {
			continue
		}
		made[dir] = true
		switch err := d.dirs.ensure(ctx, s, dir); {
		case err == nil:
			continue
		case errors.Is(err, errs.Permission):
			w.Finish(nil, &backend.OpError{Index: i, Err: err})
		case !errors.Is(err, conn.ErrLost):
			w.Finish(nil, err)
		}
		return
	}
	noteVanished(w)
}

// makeParentsFirst spares a batch the refusal that would show a directory to be missing.
// If it fails, that refusal follows, and makeParents reports the cause.
func (d *driver) makeParentsFirst(ctx context.Context, s *session, writes []*batch.Write) {
	var dirs []string
	for _, w := range writes {
		for i, op := range w.Ops {
			if op.ParentsFirst && w.Wanted() && backend.MakesParents(w.Ops, i) {
				dirs = append(dirs, backend.Parent(op.Path))
			}
		}
	}
	_ = parallel.Do(len(dirs), maxParallelReads, func(i int) error { return d.dirs.ensure(ctx, s, dirs[i]) })
}

// noteVanished counts a try of w that lacked a directory or its receipt, and fails w after maxVanished of them.
func noteVanished(w *batch.Write) {
	failures := failuresOf(w)
	failures.vanished++
	if failures.vanished == maxVanished {
		w.Finish(nil, errKeepsVanishing)
	}
}

// handleLostReply settles a multi that got no reply. If the multi was not applied,
// its writes are retried, up to a bound. A multi that only checks needs no settling.
func (d *driver) handleLostReply(ctx context.Context, m *multi) {
	writes := m.writes()
	if backend.Writes(m.ops) {
		result, err := d.settle(ctx, m)
		if err != nil {
			batch.Fail(writes, backend.Unknown(err))
			d.keepAborting(ctx, m)
			return
		}
		if result.applied {
			m.finish(result.stamps)
			return
		}
	}
	if len(writes) > 1 {
		batch.Halve(writes) // the batch may have been too large for the server
		return
	}
	if m.session.lostLargerThan(m.size()) {
		return // if a request was too large, it was not this one alone
	}
	failures := failuresOf(writes[0])
	failures.losses++
	if errors.Is(m.session.Cause(), conn.ErrStalled) {
		failures.stalls++
	}
	if err := d.tooManyLosses(failures, d.Size(m.ops)); err != nil {
		writes[0].Finish(nil, err)
	}
}

// tooManyLosses returns an error if a write of this size has lost its connection too often to be retried.
func (d *driver) tooManyLosses(failures *writeFailures, size int) error {
	what := fmt.Sprintf("the connection was lost each of the %d times that a request of %d bytes was sent, "+
		"and nothing was written", failures.losses, size)
	switch {
	case size > defaultMaxRequestSize && failures.losses-failures.stalls >= maxLargeLosses:
		return backend.Unavailable(errs.TooLargef(
			"%s; the servers' jute.maxbuffer is probably below the configured limit of %d", what, d.Limit))
	case failures.losses >= maxLosses:
		return backend.Unavailable(fmt.Errorf(
			"%s; if the network is sound, see whether the servers' jute.maxbuffer is lower than that", what))
	}
	return nil
}
