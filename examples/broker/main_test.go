package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store"
)

// asBroker makes the test binary run the program.
const asBroker = "RUN_AS_BROKER"

func TestMain(m *testing.M) {
	if os.Getenv(asBroker) != "" {
		main()
		return
	}
	zktest.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func checkDemonstration(t *testing.T, url string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, options{store: url}); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{
		"It delivers": 2, `"order 400"`: 1, `"order 450"`: 1, "keeps 4 ledgers": 1, "in 4 files": 1,
		"and 0 files are left": 1, "<nil>": 0,
	} {
		if got := strings.Count(out.String(), text); got != want {
			t.Errorf("the output has %q %d times:\n%s", text, got, &out)
		}
	}
}

func TestDemonstrationOnAFile(t *testing.T) { checkDemonstration(t, "") }

func TestDemonstrationOnZooKeeper(t *testing.T) {
	server := zktest.Shared(t)
	chroot := server.Chroot(t)
	checkDemonstration(t, "zk://"+server.Addr+chroot)

	conn := server.Conn(t)
	for _, path := range []string{"/managed-ledgers", "/ledgermeta/streams", "/ledgermeta/pending"} {
		if left, _, _ := conn.Children(chroot + path); len(left) > 0 {
			t.Errorf("%s still holds %v", path, left)
		}
	}
}

func TestASealStopsTheWriterWhereverItsLastEntryWasTorn(t *testing.T) {
	dir, name := ledgerDir(t.TempDir()), must(store.ParseName("orders"))
	for torn, entries := range map[string]int64{``: 1, `"`: 1, `"to`: 1, `"torn"`: 2} {
		l := must(dir.create(name))
		defer l.file.Close()
		must(0, l.append("two\nlines"))
		must(appendDurably(l.file, torn))
		recovered := must(dir.recover(name, l.LedgerID))
		if err := l.append("late"); !errors.Is(err, errSealed) {
			t.Errorf("an append behind the seal: %v", err)
		}
		if again := must(dir.recover(name, l.LedgerID)); recovered.Entries != entries || again != recovered {
			t.Errorf("after %#q, the ledger has %+v, and then %+v", torn, recovered, again)
		}
	}
}
