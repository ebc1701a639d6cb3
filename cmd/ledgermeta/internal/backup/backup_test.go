package backup_test

import (
	"os"
	"testing"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store/storetest"
)

// rm tries again if someone has written the list meanwhile.
func TestBackupOfOneRecordHasTheVersionThatWasReplaced(t *testing.T) {
	const path = backend.LedgersRoot + "/acme/eu/persistent/orders"
	d := backend.DriverOf(storetest.New(t))
	saver := backup.NewSaver(d, backup.Options{Path: t.TempDir(), OneRecord: true}, t.Logf)
	put := func(d backend.Driver, at backend.Stamp, ledger int64) commit.Verdict {
		data, err := ledgerinfo.Encode(nil, ledgerinfo.Info{}.Put(ledgerinfo.Ledger{ID: ledger}), nil)
		if err != nil {
			t.Fatal(err)
		}
		return commit.Apply(t.Context(), d, commit.Target{Path: path, Stamp: at, Parents: true}.Put(data))
	}

	first := put(d, backend.Stamp{}, 1).Stamp
	wrong := first
	wrong.Changes++
	if put(saver, wrong, 3).Outcome != commit.Refused {
		t.Fatal("the first attempt was not refused")
	}
	if err := put(saver, put(d, first, 2).Stamp, 3).Err; err != nil {
		t.Fatal(err)
	}

	data, err := os.ReadFile(saver.Path())
	if err != nil {
		t.Fatal(err)
	}
	saved, err := ledgerinfo.Decode(data, nil)
	if _, found := saved.Find(2); !found {
		t.Fatalf("the backup has %v (%v)", saved, err)
	}
}
