package cluster

import (
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
)

func TestLedgerPath(t *testing.T) {
	for id, want := range map[int64]string{
		2078:      "/ledgers/00/0000/L2078",
		1<<31 - 2: "/ledgers/21/4748/L3646",
		1<<31 - 1: "/ledgers/000/0000/0021/4748/L3647",
	} {
		if got := LedgerPath(id); got != want {
			t.Errorf("ledger %d is at %s, want %s", id, got, want)
		}
	}
}

func TestParseTextLedger(t *testing.T) {
	const text = "BookieMetadataFormatVersion\t2\nquorumSize: 2\nensembleSize: 3\nlength: 420\nlastEntryId: 9\n" +
		"state: CLOSED\nsegment {\n  ensembleMember: \"bookie:3181\"\n  firstEntryId: 0\n}\n"
	node := backend.Node{Data: []byte(text)}
	if l := ledgerIn(1, node, bookies{"another:3181": true}); !l.stranded {
		t.Errorf("%+v is not stranded", l)
	}
	l := ledgerIn(1, node, bookies{"bookie:3181": true})
	if l.stranded || l.State != Closed || l.Entries != 10 || l.Size != 420 || l.ensembleSize != 3 || !l.isPulsars() {
		t.Errorf("got %+v", l)
	}
}

func TestFragmentWithoutEntriesStrandsNothing(t *testing.T) {
	const text = "BookieMetadataFormatVersion\t2\nlastEntryId: 9\nstate: CLOSED\n" +
		"segment {\n  ensembleMember: \"bookie:3181\"\n  firstEntryId: 0\n}\n" +
		"segment {\n  ensembleMember: \"gone:3181\"\n  firstEntryId: 10\n}\n"
	l := ledgerIn(1, backend.Node{Data: []byte(text)}, bookies{"bookie:3181": true})
	if l.State != Closed || l.stranded {
		t.Errorf("got %+v", l)
	}
}

// A ledger that was misread as closed would let a write through under a broker.
func TestLedgerThatIsCutShortOrNewerIsRefused(t *testing.T) {
	isRead := func(data []byte) bool { return ledgerIn(1, backend.Node{Data: data}, nil).State != Unreadable }
	ledgers := 0
	for _, op := range fixture.PulsarNodes(t, fixture.PulsarVersions[0]) {
		if !strings.HasPrefix(op.Path, "/ledgers/00/") {
			continue
		}
		ledgers++
		if !isRead(op.Data) {
			t.Errorf("%s is refused", op.Path)
		}
		if isRead([]byte(strings.Replace(string(op.Data), "\t3\n", "\t4\n", 1))) {
			t.Errorf("%s is read in version 4", op.Path)
		}
		for n := range len(op.Data) {
			if isRead(op.Data[:n]) {
				t.Errorf("the first %d bytes of %s are read", n, op.Path)
			}
		}
	}
	if ledgers == 0 {
		t.Error("no ledger was tried")
	}
}
