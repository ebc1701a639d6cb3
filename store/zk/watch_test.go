package zk

import (
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
)

// follow watches /a through the proxy, as the store does, until it holds want.
func (r *rig) follow(want string) <-chan error {
	done := make(chan error, 1)
	go func() {
		for {
			changed := make(chan struct{})
			_, err := r.d.Watch(r.Context(), "/a", func(bool) { close(changed) })
			if node, _ := r.d.Get(r.Context(), "/a"); err != nil || string(node.Data) == want {
				done <- err
				return
			}
			<-changed
		}
	}()
	return done
}

func TestWatchReachesTheLatestState(t *testing.T) {
	all := newSideBySide(t)
	defer all.wait()
	for _, fault := range zktest.Faults {
		all.run("setting/"+fault.String(), func(t *testing.T) {
			r := newRig(t, Options{})
			trap := r.proxy.Trap(fault, zktest.Match(zktest.OpExists, "/a"))
			done := r.follow("new")
			trap.Wait(t)
			bt.Commit(t, r.direct, bt.Create("/a", "new"))
			bt.Must(t, bt.Receive(t, done))
		})
	}
	all.run("quick disconnects", func(t *testing.T) {
		r := newRig(t, Options{})
		bt.Commit(t, r.direct, bt.Create("/a", ""))
		done := r.follow("last")
		for i := range 20 {
			r.proxy.Cut()
			bt.Commit(t, r.direct, bt.Set("/a", "not yet", backend.Any))
			time.Sleep(time.Duration(i) * 2 * time.Millisecond)
		}
		bt.Commit(t, r.direct, bt.Set("/a", "last", backend.Any))
		r.proxy.Cut()
		bt.Must(t, bt.Receive(t, done))
	})
	all.run("expiry", func(t *testing.T) {
		r := newRig(t, Options{SessionTimeout: shortSession})
		bt.Commit(t, r.d, bt.Create("/a", "old"))
		bt.Changed(t, r.d, "/a")
		done := r.follow("")
		r.proxy.Blackhole()
		r.awaitExpiry()
		bt.Commit(t, r.direct, bt.Delete("/a", backend.Any))
		r.proxy.Heal()
		bt.Must(t, bt.Receive(t, done))
	})
}

func TestIdleWatcherLeavesAFrozenServer(t *testing.T) {
	t.Parallel()
	server := zktest.Shared(t)
	one, two := zktest.NewProxy(t, server.Addr), zktest.NewProxy(t, server.Addr)
	two.Refuse()
	d := mustDial(t, "zk://"+one.Addr+","+two.Addr+server.Chroot(t), Options{SessionTimeout: time.Minute})
	changed := bt.Changed(t, d, "/a")
	two.Heal()
	one.Blackhole()
	select {
	case <-changed:
	case <-time.After(soon):
		t.Error("the watcher still waits on a frozen server")
	}
}
