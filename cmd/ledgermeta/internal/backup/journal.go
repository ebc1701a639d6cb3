package backup

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

// JournalName is the name of the file that lists all the data that the tool has dropped.
const JournalName = "ledgermeta-dropped.jsonl"

// A journalLine is one ledger or object.
type journalLine struct {
	Time     time.Time             `json:"time"`
	Name     store.Name            `json:"name"`
	Holds    ledgerinfo.RefKind    `json:"holds"`
	LedgerID optional.Value[int64] `json:"ledgerId,omitzero"` // only of a ledger in BookKeeper
	Object   string                `json:"object,omitempty"`
	Bucket   string                `json:"bucket,omitempty"`
	Driver   string                `json:"driver,omitempty"`
}

// JournalPath returns where the journal is, given [Options].Path: in that folder, or beside that file.
func JournalPath(backups string) string {
	if info, err := os.Stat(backups); err != nil || !info.IsDir() {
		backups = filepath.Dir(backups)
	}
	return filepath.Join(backups, JournalName)
}

// AppendToJournal adds a line for each of refs to the file at path, and returns once they are on disk.
func AppendToJournal(path string, of store.Name, refs []ledgerinfo.Ref) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = errors.Join(writeLines(f, of, refs), f.Sync(), f.Close())
	}
	if err != nil {
		return fmt.Errorf("record what was dropped: %w", err)
	}
	syncFolderOf(path)
	return nil
}

func writeLines(f *os.File, of store.Name, refs []ledgerinfo.Ref) error {
	w := bufio.NewWriter(f)
	// A crash may have cut the last line short, and the first new one must not be joined to it.
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		var last [1]byte
		if _, err := f.ReadAt(last[:], info.Size()-1); err != nil || last[0] != '\n' {
			_ = w.WriteByte('\n') // Flush reports any failure
		}
	}
	lines, now := json.NewEncoder(w), time.Now().UTC().Truncate(time.Second)
	for _, ref := range refs {
		line := journalLine{Time: now, Name: of, Holds: ref.Kind}
		if ref.Kind == ledgerinfo.RefObject {
			line.Object, line.Bucket, line.Driver = ref.Object, ref.Bucket, ref.Driver.Name
		} else {
			line.LedgerID = optional.Of(ref.LedgerID)
		}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	return w.Flush()
}
