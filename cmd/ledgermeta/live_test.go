//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
)

const topics = "/managed-ledgers/public/default/persistent/"

// A testStore is a store in ZooKeeper with the uncompressed lists a, b and c, and a proxy to it.
type testStore struct {
	*zktest.Proxy
	direct, proxied string
}

func newTestStore(t *testing.T) testStore {
	t.Parallel()
	server := zktest.Shared(t)
	chroot, proxy := server.Chroot(t), zktest.NewProxy(t, server.Addr)
	r := testStore{proxy, "zk://" + server.Addr + chroot, proxy.URL(chroot)}
	r.plant(t, "tiered-100.none.bin", topics+"a", topics+"b", topics+"c")
	return r
}

func (r testStore) plant(t *testing.T, record string, paths ...string) {
	t.Helper()
	check(t, plant(r.direct, fixture.Read(t, "records/"+record), paths...))
}

// hasUncompressed checks how many of the three lists are still uncompressed.
func (r testStore) hasUncompressed(t *testing.T, left string) {
	t.Helper()
	start(t, "--store", r.direct, "recompress").exits(0, "would rewrite "+left+" of 3")
}

func TestWatchGoesOnPastAStateThatItCannotPrint(t *testing.T) {
	r := newTestStore(t)
	lines := start(t, "--store", r.direct, "watch", "a", "-o", "json")
	lines.await(`"record":`)
	notUTF8 := "\x1a\x06\n\x01k\x12\x01\xff" // a property
	check(t, plant(r.direct, []byte(notUTF8), topics+"a"))
	lines.await(`"version":"\S+-1","error":"JSON cannot hold`)
	r.plant(t, "local-3.lz4.bin", topics+"a")
	lines.await(`"version":"\S+-2","record":`)
}

func TestWatch(t *testing.T) {
	r := newTestStore(t)
	table := start(t, "--store", r.proxied, "watch", "new")
	lines := start(t, "--store", r.proxied, "watch", "new", "-o", "json")
	text := start(t, "--store", r.proxied, "watch", "new", "--cursor", "s", "-o", "text")
	table.await(`Z  does not exist\n`)
	lines.await(`"exists":false}\n`)

	r.plant(t, "local-3.lz4.bin", topics+"new")
	r.plant(t, "cursor-every-field.none.bin", topics+"new/s")
	table.await(`-0  3 ledgers up to ID 16324`)
	lines.await(`"exists":true,"version":"\S+-0","record":{"ledgerInfo":\[{"ledgerId":"11735".*}\n`)
	text.await(`# .*only a snapshot.*\ncursorsLedgerId: 8822628\n`)

	r.Cut()
	r.plant(t, "bad/magic-only.bin", topics+"new")
	table.await(`-1  .*corrupt record`)
	lines.await(`"error":".*corrupt record`)

	start(t, "--store", r.direct, "rm", "new", "--with-cursors", "--apply").exits(0)
	table.await(`(?s)corrupt record.*does not exist\n`)
	for _, p := range []*process{table, lines, text} {
		p.interrupt()
		p.exits(0)
	}
}

func TestWatchReportsEachOutageOnce(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{})
	url := "zk://" + server.Addr
	var states bytes.Buffer
	p := newProcess(t, "--store", url, "watch", "a", "-o", "json")
	p.Stdout = io.MultiWriter(p, &states)
	p.start().await(`"exists":false`)

	const lost, back = `warning: lost ZooKeeper, which last answered at .*\n`, `note: ZooKeeper is back at .*\n`
	server.Stop()
	p.await(lost)
	time.Sleep(5 * time.Second) // long enough for another probe to fail
	server.Start(t)
	p.await(back)

	server.Freeze(t)
	frozen := time.Now()
	p.await(back + lost)
	if took := time.Since(frozen); took > 15*time.Second {
		t.Errorf("a frozen server was noticed only after %v", took)
	}
	server.Thaw(t)
	p.await(`false}\n` + lost + back + lost + back + `$`)

	check(t, plant(url, fixture.Read(t, "records/local-3.none.bin"), topics+"a"))
	p.await(`"exists":true`)
	p.interrupt()
	p.exits(0)
	if strings.Contains(states.String(), "ZooKeeper") {
		t.Errorf("standard output has more than states:\n%s", &states)
	}
}

func TestWatchIsSilentWhenASessionIsReplaced(t *testing.T) {
	r := newTestStore(t)
	p := start(t, "--store", r.proxied, "watch", "a")
	p.await(`-0  100 ledgers`)
	for range 2 {
		probe := r.Trap(zktest.ResetReply, zktest.Match(zktest.OpExists, topics+"a"))
		probe.Wait(t)
		time.Sleep(2 * time.Second)
	}
	r.plant(t, "local-3.none.bin", topics+"a")
	p.await(`-1  3 ledgers`)
	p.interrupt()
	p.exits(0)
	if strings.Contains(p.printed(), "ZooKeeper") {
		t.Errorf("watch reported an outage:\n%s", p.printed())
	}
}

func TestGetShortensManySubscriptions(t *testing.T) {
	r := newTestStore(t)
	var cursors []string
	for i := range 200 {
		cursors = append(cursors, fmt.Sprintf("%sa/s%03d", topics, i))
	}
	atStart := []byte("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x10\x00\x18\x00") // no snapshot, at 0:0
	check(t, plant(r.direct, atStart, cursors...))
	start(t, "--store", r.direct, "get", "a").exits(0,
		`\ns009 .*\n\.\.\. 180 more; --all shows them\ns190 `, `200 subscriptions .*, s004 and 195 more\n`)
	start(t, "--store", r.direct, "get", "a", "--all").exits(0, `\n(s\d+ .*\n){200}`, `s198, s199\n`)
	start(t, "--store", r.direct, "ls", "a", "--backlog").exits(0, `\n(s\d+ .*\n){200}`)
}

func TestUnknownOutcomeExitsWith3(t *testing.T) {
	for name, args := range map[string][]string{
		"put":        {"put", "a", "--force", "--allow-empty"},
		"rm":         {"rm", "a", "--apply"},
		"recompress": {"recompress", "--apply"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestStore(t)
			trap := r.Trap(zktest.DropReply, zktest.Commit(topics+"a"))
			p := start(t, append(args, "--store", r.proxied, "--timeout", "3s")...)
			trap.Wait(t)
			r.Refuse()
			p.exits(3, "outcome unknown", "hint: look at what is stored")
		})
	}
}

func TestLostReplyIsResolved(t *testing.T) {
	r := newTestStore(t)
	r.Trap(zktest.ResetReply, zktest.Commit(topics+"a"))
	start(t, "--store", r.proxied, "recompress", "--apply").exits(0, "rewrote 3 of 3")
}

func TestUnreachableStoreExitsWith1(t *testing.T) {
	r := newTestStore(t)
	r.Refuse()
	start(t, "--store", r.proxied, "put", "new", "--timeout", "300ms").exits(1, "store unavailable")
}

func TestRecordThatChangesMeanwhileIsLeftAlone(t *testing.T) {
	r := newTestStore(t)
	trap := r.Trap(zktest.HoldRequest, zktest.Commit(topics+"b"))
	p := start(t, "--store", r.proxied, "recompress", "--apply")
	trap.Wait(t)
	r.plant(t, "local-3.none.bin", topics+"b")
	trap.Release()
	p.exits(1, "error: .*default/b: version conflict", "rewrote 2 of 3")
}

func TestInterruptFinishesTheCurrentRecord(t *testing.T) {
	r := newTestStore(t)
	trap := r.Trap(zktest.HoldReply, zktest.Commit(topics+"b"))
	p := start(t, "--store", r.proxied, "recompress", "--apply")
	trap.Wait(t)
	p.interrupt()
	p.await("finishing the current write")
	trap.Release()
	p.exits(1, "so far, rewrote 2 of 2 records", "error: interrupted after 2 records\n")
	r.hasUncompressed(t, "1")
}

func TestSecondInterruptDoesNotWait(t *testing.T) {
	r := newTestStore(t)
	backup := filepath.Join(t.TempDir(), "backup.db")
	check(t, plant(backup, nil, topics+"new"))
	trap := r.Trap(zktest.DropReply, zktest.Commit(topics+"new"))
	p := start(t, "copy", backup, r.proxied, "-o", "json")
	trap.Wait(t)
	r.Refuse()
	p.interrupt()
	p.await("finishing the current write")
	p.interrupt()
	p.exits(3, `"status":"unknown"`, `"complete": false`)
}

func TestInterruptEndsTheWaitForRate(t *testing.T) {
	r := newTestStore(t)
	p := start(t, "--store", r.direct, "recompress", "--apply", "--rate", "0.001")
	p.await("default/a\n")
	p.interrupt()
	p.exits(1, "rewrote 1 of 1 record", "interrupted after 1 record\n")
	r.hasUncompressed(t, "2")
}

func TestInterruptWhileListingWritesNothing(t *testing.T) {
	r := newTestStore(t)
	trap := r.Trap(zktest.HoldReply, zktest.Match(zktest.OpChildren, "persistent"))
	p := start(t, "--store", r.proxied, "recompress", "--apply")
	trap.Wait(t)
	r.Refuse()
	p.interrupt()
	p.exits(1, "interrupted after 0 records")
	r.hasUncompressed(t, "3")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	tls := zktest.NewServer(t, zktest.Options{TLS: true}).TLS
	put := func(flags ...string) *process {
		args := append(flags, "put", "a", "--store", "zk://"+tls.Addr,
			"--tls-cert", tls.CertFile, "--tls-key", tls.KeyFile)
		return start(t, args...)
	}
	put().exits(1, "permission denied.*certificate")
	put("--tls-ca", tls.CAFile, "--tls-server-name", "other.invalid").exits(1, "permission denied.*other.invalid")
	put("--tls-ca", tls.KeyFile).exits(1, "holds no certificate")
	put("--tls-ca", tls.CAFile).exits(0, "created")
}

func TestSASL(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{SASL: map[string]string{"broker": "s3cret"}})
	put := func(password string, flags ...string) *process {
		p := newProcess(t, append(flags, "put", "a", "--store", "zk://"+server.Addr, "--user", "broker")...)
		p.Env = append(p.Env, "LEDGERMETA_PASSWORD="+password)
		return p.start()
	}
	put("s3cret").exits(1, "permission denied.*SASL")
	wrong := put("s3cret-not", "--sasl")
	wrong.exits(1, "permission denied.*password")
	if strings.Contains(wrong.printed(), "s3cret") {
		t.Errorf("the password is printed: %s", wrong.printed())
	}
	put("s3cret", "--sasl").exits(0, "created")
}

func TestRmWorksUnderAFullQuota(t *testing.T) {
	t.Parallel()
	server := zktest.NewServer(t, zktest.Options{Properties: []string{"zookeeper.enforceQuota=true"}})
	chroot := server.Chroot(t)
	run := func(args ...string) *process { return start(t, append(args, "--store", "zk://"+server.Addr+chroot)...) }
	run("put", "a").exits(0, "created")
	server.SetQuota(t, chroot, "count=-1,bytes=-1=;countHardLimit=1")
	run("put", "b").exits(1, "quota")
	run("rm", "a", "--apply").exits(0, "")
	run("get", "a").exits(1, "not found")
}
