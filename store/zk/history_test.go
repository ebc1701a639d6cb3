package zk

import (
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

func TestNoWriteAfterARestore(t *testing.T) {
	for name, c := range map[string]struct {
		rivalWrites int // before the client is back
		evidence    string
	}{
		"the zxid has gone back":        {0, "transaction"},
		"other writes hide that it has": {200, "/a has lost a change"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRigOn(t, zktest.NewServer(t, zktest.Options{}), Options{})
			saved := bt.Commit(t, r.d, bt.Create("/a", ""), bt.Create("/other", ""))[0]
			restore := r.server.Backup(t)
			for range 50 { // a restart alone is no reason to stop
				bt.Commit(t, r.d, bt.Set("/other", "", backend.Any))
			}
			lost := bt.Commit(t, r.d, bt.Set("/a", "lost", saved))[0]

			r.proxy.Refuse()
			restore()
			rival := mustDial(t, "zk://"+r.server.Addr+r.chroot, Options{})
			for range c.rivalWrites {
				bt.Commit(t, rival, bt.Set("/other", "", backend.Any))
			}
			if again := bt.Commit(t, rival, bt.Set("/a", "acknowledged", saved))[0]; again != lost {
				t.Fatalf("the stamp %v was not handed out again, but %v", lost, again)
			}
			r.proxy.Heal()

			for _, op := range []backend.Op{bt.Set("/a", "stale", lost), bt.Create("/new", "")} {
				_, err := r.d.Commit(t.Context(), []backend.Op{op})
				bt.WantError(t, err, errs.Restored)
				wantText(t, err, c.evidence)
				wantText(t, err, "open the backend again")
			}
			bt.WantNode(t, r.d, "/a", "acknowledged", lost)
		})
	}
}

func TestOnlyAnImpossibleStateIsARestore(t *testing.T) {
	at := func(created int64, changes int32, zxid int64, session uint32) state {
		return state{stamp: backend.Stamp{Created: created, Changes: changes}, zxid: zxid, session: session}
	}
	before := at(10, 5, 100, 2)
	for name, c := range map[string]struct {
		now  state
		want bool
	}{
		"unchanged":                      {at(10, 5, 100, 3), false},
		"changed":                        {at(10, 6, 120, 3), false},
		"made again":                     {at(130, 0, 130, 3), false},
		"an overtaken reply":             {at(10, 4, 90, 2), false},
		"an earlier session's":           {at(10, 4, 90, 1), false},
		"an older version":               {at(10, 4, 90, 3), true},
		"an older version, written anew": {at(10, 4, 120, 3), true},
		"the same version, written anew": {at(10, 5, 120, 2), true},
		"an earlier incarnation":         {at(3, 9, 8, 3), true},
		"the same, written anew":         {at(3, 9, 120, 3), true},
	} {
		if c.now.contradicts(before) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestWriteThatRevealsARestoreIsNoConflict(t *testing.T) {
	r := newRigOn(t, zktest.NewServer(t, zktest.Options{}), Options{})
	saved := bt.Commit(t, r.d, bt.Create("/a", ""), bt.Create("/other", ""))[0]
	restore := r.server.Backup(t)
	lost := bt.Commit(t, r.d, bt.Set("/a", "lost", saved))[0]
	r.proxy.Refuse()
	restore()
	rival := mustDial(t, "zk://"+r.server.Addr+r.chroot, Options{})
	for range 100 { // so that the zxid tells nothing
		bt.Commit(t, rival, bt.Set("/other", "", backend.Any))
	}
	r.proxy.Heal()
	_, err := r.d.Commit(t.Context(), []backend.Op{bt.Set("/a", "next", lost)})
	bt.WantError(t, err, errs.Restored)
}

// A delayed write is applied after the next session has read its node. The test makes that
// read itself, and records the reply only once the write has been settled.
func TestLateWriteIsNoRestore(t *testing.T) {
	r := newRig(t, Options{})
	created := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
	write := r.proxy.Trap(zktest.HoldRequest, zktest.Commit("/a"))
	settle := r.proxy.Trap(zktest.HoldRequest, zktest.Settle())
	done := r.start(t.Context(), bt.Set("/a", "x", created))
	write.Wait(t)
	currentSession(t, r.d).Abandon(conn.ErrStalled)
	settle.Wait(t)
	_, before, err := r.server.Conn(t).Exists(r.chroot + "/a")
	bt.Must(t, err)
	write.Release()
	settle.Release()
	written := r.finish(done)[0]
	bt.Must(t, currentSession(t, r.d).noteRead("/a", before, nil))
	bt.Commit(t, r.d, bt.Set("/a", "y", written))
}

// A write is settled by one session, after the one before has seen a rival's later write.
// The test makes that earlier read itself.
func TestWriteThatIsSettledLateIsNoRestore(t *testing.T) {
	r := newRig(t, Options{})
	created := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
	r.proxy.Trap(zktest.ResetReply, zktest.Commit("/a"))
	settle := r.proxy.Trap(zktest.HoldRequest, zktest.Settle())
	done := r.start(t.Context(), bt.Set("/a", "x", created))
	settle.Wait(t)
	later, err := r.server.Conn(t).Set(r.chroot+"/a", []byte("rival"), 1)
	bt.Must(t, err)
	reader := currentSession(t, r.d)
	bt.Must(t, reader.noteRead("/a", later, nil))
	reader.Abandon(conn.ErrStalled)
	r.finish(done)
	bt.Commit(t, r.d, bt.Set("/a", "y", stampOf(later)))
}
