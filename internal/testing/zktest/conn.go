package zktest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// Conn returns a bare client with a session and no chroot, to act as another
// program. It is closed when the test ends.
func (s *Server) Conn(t testing.TB) *zk.Conn {
	t.Helper()
	conn, hangUp := connect(t, s.Addr)
	t.Cleanup(hangUp)
	return conn
}

var chroots atomic.Int64

// Chroot creates an empty node that no other test has, and returns its path.
func (s *Server) Chroot(t testing.TB) string {
	t.Helper()
	conn, hangUp := connect(t, s.Addr)
	defer hangUp()
	name := fmt.Sprintf("/test-%04d", chroots.Add(1))
	path, err := conn.Create(name, []byte{}, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	must(t, err)
	return path
}

// URL returns the address of a fresh chroot.
func (s *Server) URL(t testing.TB) string {
	t.Helper()
	return "zk://" + s.Addr + s.Chroot(t)
}

func connect(t testing.TB, addr string) (conn *zk.Conn, hangUp func()) {
	t.Helper()
	conn, events, err := zk.Connect([]string{addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	hangUp = func() {
		conn.Close()
		for open := true; open; {
			_, open = <-events
		}
	}
	for deadline := time.Now().Add(startTimeout); conn.State() != zk.StateHasSession; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			conn.Close()
			t.Fatalf("no session with ZooKeeper on %s", addr)
		}
	}
	return conn, hangUp
}

// SetQuota limits a node that is directly below the root. The server needs zookeeper.enforceQuota.
func (s *Server) SetQuota(t testing.TB, path, limits string) {
	t.Helper()
	conn := s.Conn(t)
	for _, node := range [][2]string{{"", ""}, {"/zookeeper_limits", limits}, {"/zookeeper_stats", "count=0,bytes=0"}} {
		at, data := "/zookeeper/quota"+path+node[0], []byte(node[1])
		_, err := conn.Create(at, data, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		must(t, err)
	}
}

// SetVersions restarts the server with nodes at versions that would take billions of writes to reach. It sets
// each node, and changes the version in that entry of the server's log.
func (s *Server) SetVersions(t testing.TB, versions map[string]int32) {
	t.Helper()
	conn, hangUp := connect(t, s.Addr)
	dataOf := func(path string) []byte { return []byte("the version of " + path + " follows:") }
	for path := range versions {
		_, err := conn.Set(path, dataOf(path), -1)
		must(t, err)
	}
	hangUp()
	s.Stop()
	logs, _ := filepath.Glob(filepath.Join(s.dir, "version-2", "log.*"))
	log, err := os.ReadFile(logs[len(logs)-1])
	must(t, err)

	// After the file's header, an entry is: Adler-32 (8 bytes) | length (4) | transaction | one byte.
	for entry := log[16:]; binary.BigEndian.Uint32(entry[8:]) > 0; {
		txn := entry[12:][:binary.BigEndian.Uint32(entry[8:])]
		for path, version := range versions {
			if _, after, found := bytes.Cut(txn, dataOf(path)); found {
				binary.BigEndian.PutUint32(after, uint32(version))
				binary.BigEndian.PutUint64(entry, uint64(adler32.Checksum(txn)))
			}
		}
		entry = entry[12+len(txn)+1:]
	}
	must(t, os.WriteFile(logs[len(logs)-1], log, 0o600))
	s.Start(t)
}
