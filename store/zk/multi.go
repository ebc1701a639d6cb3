package zk

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// A multi is one try of a batch, as a ZooKeeper Multi request. The request holds the ops on the deletion
// counters, the ops of all members, and last the op that marks the receipt as committed.
type multi struct {
	session  *session
	acls     aclsByParent
	sizer    zksize.Sizer
	counters counterPlan
	members  []member
	ops      []backend.Op
	receipt  receipt // none if the ops only check, or a quota has no room for one
	before   int64   // a zxid that is surely older than the multi's

	requests []any
	purposes []purpose // of each request

	results []zk.MultiResponse
	err     error
	refused *purpose // of the request that the server refused; nil if it attributes the failure to none
}

// A purpose says what a request is for. If it is for neither an op nor a counter, it marks the receipt.
type purpose struct {
	op      int // an index of the multi's ops, or notAnOp
	counter string
}

const notAnOp = -1

var forReceipt = purpose{op: notAnOp}

// A member is one write of a multi.
type member struct {
	write *batch.Write
	ops   []backend.Op // the write's ops, with the stamps that verify has filled in
}

// startMembers adds the members whose callers still wait, and marks their writes as started.
// A caller that leaves after this is told that the outcome is unknown.
func (m *multi) startMembers(members []member) {
	m.members = members[:0]
	m.ops = make([]backend.Op, 0, len(members))
	for _, mb := range members {
		if mb.write.Start() {
			m.members = append(m.members, mb)
			m.ops = append(m.ops, mb.ops...)
		}
	}
}

func (m *multi) hasReceipt() bool { return m.receipt != receipt{} }

func (m *multi) writes() []*batch.Write {
	writes := make([]*batch.Write, len(m.members))
	for i, mb := range m.members {
		writes[i] = mb.write
	}
	return writes
}

// memberAt returns the write that m's nth op belongs to, and the op's index within that write.
func (m *multi) memberAt(n int) (*batch.Write, int) {
	i := 0
	for ; n >= len(m.members[i].ops); i++ {
		n -= len(m.members[i].ops)
	}
	return m.members[i].write, n
}

// exchange sends m, and waits for the reply or the session's end. An error means
// that nothing was sent.
func (m *multi) exchange() error {
	s := m.session
	m.before = s.Zxid()
	m.buildRequests()
	size := m.size()
	s.spareHeap(size)
	return s.Run(size, func() { m.recordReply(s.Conn.Multi(m.requests...)) })
}

func (m *multi) size() int {
	return m.sizer.Size(m.ops)
}

// recordReply stores the reply, and releases the receipt or abandons the session.
//
// It must run inside the session's call, which closing the session waits for. Otherwise the
// session of an unresolved multi could be closed before it is abandoned, and the server would
// delete the receipt that is needed to settle the multi.
func (m *multi) recordReply(results []zk.MultiResponse, err error) {
	s := m.session
	m.results = results
	m.err = conn.Translate(err)
	if i := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil }); i >= 0 {
		m.refused = &m.purposes[i]
	}
	switch {
	case err == nil:
		s.receipts.put(m.receipt.used())
	case m.unresolved():
		s.noteLoss(m.size())
		s.Abandon(err)
	case m.refused != nil && *m.refused == forReceipt:
		s.discard(m.receipt)
	default:
		s.receipts.put(m.receipt)
	}
}

// unresolved reports whether m has failed with no proof that it was not applied.
func (m *multi) unresolved() bool {
	if m.err == nil || errors.Is(m.err, conn.ErrThrottled) {
		return false
	}
	return m.refused == nil || errors.Is(m.err, conn.ErrLost)
}

func (m *multi) buildRequests() {
	s := m.session
	m.requests, m.purposes = make([]any, 0, len(m.ops)+2), make([]purpose, 0, len(m.ops)+2)
	for path, version := range m.counters.checks {
		m.add(purpose{notAnOp, path}, &zk.CheckVersionRequest{Path: s.Chroot.Join(path), Version: version})
	}
	for _, path := range m.counters.moved(m.ops) {
		m.add(purpose{notAnOp, path}, s.moveCounter(path))
	}
	for i, op := range m.ops {
		m.addOp(purpose{op: i}, op)
	}
	if m.hasReceipt() {
		m.add(forReceipt, m.receipt.mark(s, committed))
	}
}

func (m *multi) add(p purpose, requests ...any) {
	for _, request := range requests {
		m.requests, m.purposes = append(m.requests, request), append(m.purposes, p)
	}
}

func (m *multi) addOp(p purpose, op backend.Op) {
	path := m.session.Chroot.Join(op.Path)
	data, empty := op.Data, []byte{} // Java's client would read nil as null
	if data == nil {
		data = empty
	}
	set := func(data []byte, version int32) any {
		return &zk.SetDataRequest{Path: path, Data: data, Version: version}
	}
	version := op.Stamp.Changes
	if op.Stamp == backend.Any {
		version = conn.AnyVersion
	}
	// No request can ask for the version -1, which a count reaches after 2^32 changes. But a node was
	// there if one more change leaves it at 0. Our own writes step over it, as newer servers do.
	switch wraps := zksize.NearsWrap(op); {
	case op.Kind == backend.Create:
		m.add(p, &zk.CreateRequest{Path: path, Data: data, Acl: m.acls[backend.Parent(op.Path)]})
	case op.Kind == backend.Check:
		m.add(p, &zk.CheckVersionRequest{Path: path, Version: version})
	case op.Kind == backend.Delete && wraps:
		m.add(p, set(empty, conn.AnyVersion), &zk.DeleteRequest{Path: path, Version: 0})
	case op.Kind == backend.Delete:
		m.add(p, &zk.DeleteRequest{Path: path, Version: version})
	case wraps && version == conn.AnyVersion:
		m.add(p, set(data, conn.AnyVersion), &zk.CheckVersionRequest{Path: path, Version: 0})
	case wraps:
		m.add(p, set(empty, version), set(data, conn.AnyVersion))
	default:
		m.add(p, set(data, version))
	}
}

// noteReply returns the stamp that each op has left, from a successful reply, and adds them to the history.
func (m *multi) noteReply() []backend.Stamp {
	stamps := make([]backend.Stamp, len(m.ops))
	var zxid int64 // only the result of a Set reports it, and a multi that creates has a receipt to set
	for i, result := range m.results {
		if result.Stat == nil {
			continue
		}
		zxid = result.Stat.Mzxid
		if n := m.purposes[i].op; n != notAnOp && m.ops[n].Kind == backend.Set {
			stamps[n] = stampOf(result.Stat)
		}
	}
	for i, op := range m.ops {
		if op.Kind == backend.Create {
			stamps[i].Created = zxid
		}
		if op.Kind == backend.Create || op.Kind == backend.Set {
			m.session.history.noteWrite(op, state{stamp: stamps[i], zxid: zxid, session: m.session.Number})
		}
	}
	return stamps
}

// stampsAt computes the stamps that the lost reply would have given, for a multi that was applied at zxid.
// They assume that no other program has created a node again, and so are no evidence for the history.
func (m *multi) stampsAt(zxid int64) []backend.Stamp {
	stamps := make([]backend.Stamp, len(m.ops))
	latest := make(map[string]backend.Stamp)
	for i, op := range m.ops {
		switch op.Kind {
		case backend.Create:
			stamps[i].Created = zxid
		case backend.Set:
			stamps[i] = op.Stamp
			if op.Stamp == backend.Any { // verify leaves Any only where an earlier op has changed the node
				stamps[i] = latest[op.Path]
			}
			stamps[i].Changes++
		default:
			continue
		}
		latest[op.Path] = stamps[i]
	}
	return stamps
}

// finish gives each member of an applied multi its stamps.
func (m *multi) finish(stamps []backend.Stamp) {
	for _, mb := range m.members {
		n := len(mb.ops)
		mb.write.Finish(stamps[:n:n], nil)
		stamps = stamps[n:]
	}
}
