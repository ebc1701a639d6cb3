package zk

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// prepareWithParents is prepare for tests that need a write's first Multi to succeed.
func (r *rig) prepareWithParents(w write) []backend.Op {
	bt.Commit(r, r.direct, bt.Create("/dir", ""))
	return r.prepare(w)
}

func TestFaultWhileSettling(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	steps := map[string]zktest.Matcher{
		"handshake": zktest.Match(zktest.OpConnect),
		"barrier":   func(r zktest.Request) bool { return r.Op == zktest.OpMulti && !zktest.Commit()(r) },
		"abort":     zktest.Settle(),
		"reading":   zktest.Match(zktest.OpGet, receiptDir),
		"discard":   zktest.Match(zktest.OpDelete, receiptDir),
	}
	for _, loss := range []zktest.Fault{zktest.ResetRequest, zktest.ResetReply} {
		for name, step := range steps {
			if name == "reading" && loss == zktest.ResetRequest {
				continue // an abort that succeeds needs no reading
			}
			for _, fault := range zktest.Faults {
				all.run(fmt.Sprint(loss, "/", name, "/", fault), func(t *testing.T) {
					r := newRig(t, Options{})
					ops := r.prepareWithParents(writes[3])
					r.proxy.Trap(loss, zktest.Commit())
					trap := r.proxy.Trap(fault, step)
					stamps := r.finish(r.start(t.Context(), ops...))
					trap.Wait(t)
					trap.Release()
					r.proxy.Cut() // spares Close a wait for a dropped request
					r.wantAppliedOnce(ops, stamps)
				})
			}
		}
	}
}

// The held request is delivered at each point of its own settling.
func TestLateRequest(t *testing.T) {
	points := map[string]zktest.Matcher{
		"before the abort": zktest.Settle(),
		"after the abort":  zktest.Match(zktest.OpDelete, receiptDir),
		"before the retry": zktest.Commit(),
	}
	for _, w := range writes {
		for name, point := range points {
			t.Run(w.name+"/"+name, func(t *testing.T) {
				r := newRig(t, Options{})
				ops := r.prepareWithParents(w)
				late := r.proxy.Trap(zktest.HoldRequest, zktest.Commit())
				pause := r.proxy.Trap(zktest.HoldRequest, point)
				done := r.start(t.Context(), ops...)
				late.Wait(t)
				r.proxy.Cut()
				pause.Wait(t)
				late.Release()
				pause.Release()
				r.wantAppliedOnce(ops, r.finish(done))
			})
		}
	}
}

func TestContextEndsDuringAWrite(t *testing.T) {
	for _, c := range []struct {
		name    string
		loseOne bool
		hold    zktest.Matcher
		unknown bool
	}{
		{"before sending", false, zktest.Match(zktest.OpExists, "/old"), false},
		{"after sending", false, zktest.Commit(), true},
		{"while settling", true, zktest.Settle(), true},
		{"after settling", true, zktest.Match(zktest.OpChildren, "/old"), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, Options{})
			ops := r.prepare(writes[1])
			if c.loseOne {
				r.proxy.Trap(zktest.ResetRequest, zktest.Commit())
			}
			trap := r.proxy.Trap(zktest.HoldRequest, c.hold)
			ctx, cancel := context.WithCancel(t.Context())
			done := r.start(ctx, ops...)
			trap.Wait(t)
			cancel()
			err := bt.Receive(t, done).err
			trap.Release()
			bt.WantError(t, err, context.Canceled)
			if c.unknown {
				wantUnknown(t, err)
			} else {
				bt.WantError(t, err, errs.Unavailable)
				bt.WantNode(t, r.direct, "/old", "was", ops[0].Stamp)
			}
			bt.Commit(t, r.d, bt.Create("/next", ""))
		})
	}
}

func TestCloseDuringAWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	trap := r.proxy.Trap(zktest.DropReply, zktest.Commit())
	done := r.start(t.Context(), bt.Create("/a", ""))
	trap.Wait(t)
	bt.Must(t, r.d.Close())
	err := bt.Receive(t, done).err
	wantUnknown(t, err)
	bt.WantError(t, err, errs.Closed)
}

func TestSessionExpiresBeforeSettling(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	// partition applies the fault to the write, and cuts the driver off until its receipt is gone.
	partition := func(t *testing.T, w write, fault zktest.Fault) (*rig, []backend.Op, <-chan outcome) {
		r := newRig(t, Options{SessionTimeout: shortSession})
		ops := r.prepareWithParents(w)
		trap := r.proxy.Trap(fault, zktest.Commit())
		done := r.start(t.Context(), ops...)
		trap.Wait(t)
		r.proxy.Blackhole()
		r.awaitExpiry()
		return r, ops, done
	}
	for _, w := range writes {
		all.run(w.name+"/untouched nodes prove that it was not applied", func(t *testing.T) {
			r, ops, done := partition(t, w, zktest.DropRequest)
			r.proxy.Heal()
			r.wantAppliedOnce(ops, r.finish(done))
		})
		all.run(w.name+"/nothing proves that it was applied", func(t *testing.T) {
			r, _, done := partition(t, w, zktest.DropReply)
			r.proxy.Heal()
			wantUnknown(t, bt.Receive(t, done).err)
		})
		all.run(w.name+"/a rival's bytes are not taken for ours", func(t *testing.T) {
			r, ops, done := partition(t, w, zktest.DropRequest)
			bt.Commit(t, r.direct, ops...)
			r.proxy.Heal()
			wantUnknown(t, bt.Receive(t, done).err)
		})
	}
	all.run("a node that came and went is not made again", func(t *testing.T) {
		r, ops, done := partition(t, writes[0], zktest.DropReply)
		bt.Commit(t, r.direct, bt.Delete(ops[0].Path, backend.Any), bt.Delete("/dir", backend.Any))
		r.proxy.Heal()
		wantUnknown(t, bt.Receive(t, done).err)
		bt.WantAbsent(t, r.direct, "/dir")
	})
}

// onlyReceipt returns the server's path of the receipt that the proxied driver has made.
// The direct driver must not have written anything.
func (r *rig) onlyReceipt() string {
	r.Helper()
	names := children(r, r.direct, receiptDir)
	if len(names) != 1 {
		r.Fatalf("the receipts are %v, want one", names)
	}
	return r.chroot + receiptDir + "/" + names[0]
}

// A write does not change the node that it only checks, so that node is unchanged whether or
// not the write was applied. To take it as proof would resend an applied write, and report a conflict.
func TestUnchangedGuardDoesNotProveAWriteUnapplied(t *testing.T) {
	r := newRig(t, Options{})
	created := bt.Commit(t, r.d, bt.Create("/guard", ""), bt.Create("/a", ""))
	lost := r.proxy.Trap(zktest.DropReply, zktest.Commit("/a"))
	done := r.start(t.Context(), bt.Check("/guard", created[0]), bt.Set("/a", "new", created[1]))
	lost.Wait(t)
	bt.Must(t, r.server.Conn(t).Delete(r.onlyReceipt(), conn.AnyVersion)) // as the session's expiry would
	r.proxy.Cut()

	wantUnknown(t, bt.Receive(t, done).err)
	bt.WantNode(t, r.direct, "/a", "new", backend.Stamp{Created: created[1].Created, Changes: 1})
}

// The request of a write is delayed, and settling fails because the receipt is read-only for a while.
// Sync and later writes to the node must wait until the delayed request can no longer be applied.
func TestUnsettledWriteIsAbortedBeforeSyncReturns(t *testing.T) {
	r := newRig(t, Options{})
	created := bt.Commit(t, r.d, bt.Create("/a", "old"))[0]
	bare := r.server.Conn(t)
	allowOnReceipt := func(perms int32) {
		_, err := bare.SetACL(r.onlyReceipt(), zk.WorldACL(perms), conn.AnyVersion)
		bt.Must(t, err)
	}
	delayed := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/a"))
	done := r.start(t.Context(), bt.Set("/a", "delayed", created))
	delayed.Wait(t)
	allowOnReceipt(zk.PermRead | zk.PermAdmin)
	r.proxy.Cut()
	wantUnknown(t, bt.Receive(t, done).err)

	bt.WantError(t, r.d.Sync(within(t, 200*time.Millisecond)), errs.Unavailable)
	_, err := r.d.Commit(within(t, 200*time.Millisecond), []backend.Op{bt.Delete("/a", created)})
	bt.WantError(t, err, errs.Unavailable)

	allowOnReceipt(zk.PermAll)
	bt.Must(t, r.d.Sync(t.Context()))
	delayed.Release()
	bt.WantNode(t, r.d, "/a", "old", created)
}
