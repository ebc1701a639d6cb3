package zk

import (
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
)

// unknownReplySize is the least room that the read gate reserves for a reply of unknown size.
const unknownReplySize = 128 << 10

// A history holds the latest state that a driver has seen of each node, across all
// its sessions. It tells how large a reply will be, which versions are known to be
// outdated, and whether the ensemble has been restored from older data.
//
// After a restore, versions are handed out a second time, so a conditional write
// could replace a state that its caller never saw. So once a restore has been
// detected, the driver never writes again.
type history struct {
	seed maphash.Seed

	mu          sync.Mutex
	nodes       map[uint64]state // by the hash of the path, which takes less room
	newSize     int              // a decaying maximum of the sizes of nodes seen for the first time
	restoredErr error
}

// A state is what was seen of a node.
type state struct {
	stamp    backend.Stamp
	zxid     int64 // of the node's last change
	size     int32
	children int32  // as last read
	session  uint32 // the Number of the session that saw the state
}

func describe(s state) string {
	return fmt.Sprintf("version %d of transaction %#x", s.stamp.Changes, s.zxid)
}

func newHistory() *history {
	return &history{seed: maphash.MakeSeed(), nodes: make(map[uint64]state), newSize: zksize.StockLimit}
}

func (h *history) key(path string) uint64 { return maphash.String(h.seed, path) }

// noteWrite records the state that a write has left, which says nothing of the node's children.
func (h *history) noteWrite(op backend.Op, now state) {
	now.size, now.children = int32(len(op.Data)), sameChildren
	h.note(op.Path, now)
}

// sameChildren, as a state's count of children, keeps the count that was seen last.
const sameChildren = -1

// note records the state that a reply has shown.
func (h *history) note(path string, now state) {
	key := h.key(path)
	h.mu.Lock()
	defer h.mu.Unlock()
	before, known := h.nodes[key]
	if now.children == sameChildren {
		now.children = before.children
	}
	switch {
	case !known:
		h.noteNewSize(int(now.size))
		h.makeRoom()
	case now.contradicts(before):
		h.noteRestore(fmt.Sprintf("%s has lost a change: it was at %s, and is now at %s",
			path, describe(before), describe(now)))
	case now.zxid < before.zxid:
		return // replies are handled concurrently, and a newer one was recorded first
	}
	h.nodes[key] = now
}

// contradicts reports whether the two states cannot both come from an ensemble that has lost no data.
func (now state) contradicts(before state) bool {
	if now.stamp == before.stamp {
		return now.zxid != before.zxid
	}
	if now.stamp.Created < before.stamp.Created && now.zxid > before.zxid {
		return true // a node has been changed after it was deleted
	}
	// A session begins with a barrier, so it sees everything that earlier sessions saw.
	if now.session <= before.session {
		return false
	}
	return now.zxid < before.zxid || precedes(now.stamp, before.stamp)
}

// precedes reports whether a is an earlier stamp of the same node than b. Taking
// the difference keeps that right when the count wraps around.
func precedes(a, b backend.Stamp) bool { return a.Created == b.Created && b.Changes-a.Changes > 0 }

func (h *history) makeRoom() {
	for other := range h.nodes { // map order evicts at random
		if len(h.nodes) < maxKnown {
			return
		}
		delete(h.nodes, other)
	}
}

// noteMissing lowers the size estimate for unknown nodes, after a read that found no node.
func (h *history) noteMissing() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.noteNewSize(0)
}

func (h *history) noteNewSize(size int) { h.newSize = max(size, h.newSize-h.newSize/8) }

// sizeOf returns how large a node's data is likely to be, and whether the node itself
// has been seen.
func (h *history) sizeOf(path string) (size int, known bool) {
	key := h.key(path)
	h.mu.Lock()
	defer h.mu.Unlock()
	if seen, known := h.nodes[key]; known {
		return int(seen.size), true
	}
	return max(h.newSize, unknownReplySize), false
}

// hasFewChildren reports whether a node has been seen, and with so few children that listing them costs little.
func (h *history) hasFewChildren(path string) bool {
	const few = 8
	key := h.key(path)
	h.mu.Lock()
	defer h.mu.Unlock()
	seen, known := h.nodes[key]
	return known && seen.children <= few
}

// isOutdated reports whether the node has been seen at a later version than stamp's.
func (h *history) isOutdated(path string, stamp backend.Stamp) bool {
	key := h.key(path)
	h.mu.Lock()
	defer h.mu.Unlock()
	return precedes(stamp, h.nodes[key].stamp)
}

// compareSessions detects a restore when a new session's latest zxid, now, is below before,
// which is the latest zxid that earlier sessions were told of.
func (h *history) compareSessions(before, now int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now < before {
		h.noteRestore(fmt.Sprintf("ZooKeeper was at transaction %#x, and is now at %#x", before, now))
	}
}

func (h *history) noteRestore(evidence string) {
	if h.restoredErr == nil {
		h.restoredErr = fmt.Errorf("%w (%s), so the versions read from it mean nothing now; "+
			"open the backend again, and read every record anew", errs.Restored, evidence)
	}
}

// restored returns the error that every write gets once a restore has been detected, or else nil.
func (h *history) restored() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.restoredErr
}
