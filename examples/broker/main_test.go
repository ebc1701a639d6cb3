package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/storetest"
	"github.com/ledgermeta/ledgermeta/stream"
)

func TestMain(m *testing.M) { zktest.Main(m) }

func checkRun(t *testing.T, url string, want ...string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, url, 0); err != nil {
		t.Fatal(err)
	}
	want = append(want, "pulsar format", "native format", "verified 30101 ledgers", "unlimited  stream",
		"are all fenced", "trim beside 300 live cursors", "by retention.max.age; audit holds back more")
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("the output lacks %q:\n%s", text, &out)
		}
	}
}

func TestOnAFile(t *testing.T) { checkRun(t, "") }

func TestOnZooKeeper(t *testing.T) {
	server := zktest.Shared(t)
	chroot := server.Chroot(t)
	checkRun(t, "zk://"+server.Addr+chroot, "over the server's limit", "verified 20101 ledgers")

	conn := server.Conn(t)
	for _, path := range []string{"/managed-ledgers", "/ledgermeta/streams", "/ledgermeta/segments"} {
		if left, _, _ := conn.Children(chroot + path); len(left) > 0 {
			t.Errorf("%s still holds %v", path, left)
		}
	}
}

func TestRolloverCanBeRepeatedAfterAnUnknownOutcome(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, fault := range []storetest.Fault{storetest.UnknownApplied, storetest.UnknownNotApplied} {
		backend := storetest.New(t)
		s, err := store.New(backend, store.Options{})
		must(err)
		name, err := store.ParseName("orders")
		must(err)
		_, err = s.Ledgers().Create(t.Context(), name, ledgerinfo.Info{}.Put(opened(1)))
		must(err)
		p, err := acquire(t.Context(), s, name)
		must(err)

		backend.FailNextWrite(fault)
		full := stream.Usage{LedgerID: 1, Entries: 100}
		if err := p.owner.Roll(t.Context(), full, 2); !errors.Is(err, store.ErrOutcomeUnknown) {
			t.Fatal(err)
		}
		must(p.owner.Roll(t.Context(), full, 2))
		if info := p.owner.Ledgers(); info.Len() != 2 || info.Totals().Entries != 100 {
			t.Errorf("fault %d left %v with %d entries", fault, info, info.Totals().Entries)
		}
	}
}
