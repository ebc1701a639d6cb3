package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

// A ledgerDir is a local folder of ledgers that all brokers share. It stands in for BookKeeper.
//
// A ledger is a file with one quoted entry on each line. It ends at the first line that is
// anything else: a seal, or an entry that a crash has torn.
type ledgerDir string

// seal ends a ledger. Its first line end completes a torn entry, if there is one.
const seal = "\n\n"

var errSealed = errors.New("another broker has sealed the ledger")

func prefixOf(topic store.Name) string { return url.QueryEscape(topic.String()) + "@" }

func (d ledgerDir) path(topic store.Name, id int64) string {
	return filepath.Join(string(d), prefixOf(topic)+strconv.FormatInt(id, 10))
}

// appendDurably writes text at the end of a file that was opened with O_APPEND, and returns the
// offset at which it ends. The system orders the appends of all processes, so no lock is needed,
// which a paused process would hold for good.
func appendDurably(file *os.File, text string) (end int64, _ error) {
	if _, err := file.WriteString(text); err != nil {
		return 0, err
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}

func appendTo(path string, flags int, text string) (end int64, _ error) {
	file, err := os.OpenFile(path, flags|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return appendDurably(file, text)
}

// nextID returns an ID above all that any broker has had for any topic. It is the length of a file of dots.
func (d ledgerDir) nextID() (int64, error) {
	return appendTo(filepath.Join(string(d), "ids"), os.O_CREATE, ".")
}

// An openLedger is the ledger that a topic's owner appends to.
type openLedger struct {
	stream.Usage
	file       *os.File
	firstWrite time.Time
}

func (d ledgerDir) create(topic store.Name) (*openLedger, error) {
	id, err := d.nextID()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(d.path(topic, id), os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := d.sync(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &openLedger{Usage: stream.Usage{LedgerID: id}, file: file}, nil
}

// sync makes the names of new files durable.
func (d ledgerDir) sync() error {
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// append stores an entry. An owner that wakes from a pause may not know yet that it is fenced, so
// the ledger must fence it too: an entry that lands behind a seal is refused.
func (l *openLedger) append(entry string) error {
	line := strconv.Quote(entry) + "\n"
	end, err := appendDurably(l.file, line)
	if err != nil {
		return err
	}
	if end != l.Size+int64(len(line)) {
		return errSealed
	}
	if l.Entries == 0 {
		l.firstWrite = time.Now()
	}
	l.Entries++
	l.Size = end
	return nil
}

// last returns the position of the last confirmed entry, which is at -1 if there is none.
func (l *openLedger) last() ledgerinfo.Position {
	return ledgerinfo.Position{LedgerID: l.LedgerID, EntryID: l.Entries - 1}
}

func (d ledgerDir) read(topic store.Name, id int64) (entries []string, size int64, _ error) {
	data, err := os.ReadFile(d.path(topic, id))
	for line := range strings.Lines(string(data)) {
		quoted, whole := strings.CutSuffix(line, "\n")
		entry, err := strconv.Unquote(quoted)
		if !whole || err != nil {
			break
		}
		entries = append(entries, entry)
		size += int64(len(line))
	}
	return entries, size, err
}

// recover seals the ledger that an earlier owner has left open, and returns what it holds.
func (d ledgerDir) recover(topic store.Name, id int64) (stream.Usage, error) {
	if _, err := appendTo(d.path(topic, id), 0, seal); err != nil {
		return stream.Usage{}, fmt.Errorf("seal ledger %d: %w", id, err)
	}
	entries, size, err := d.read(topic, id)
	return stream.Usage{LedgerID: id, Entries: int64(len(entries)), Size: size}, err
}

// list returns a reference to each of a topic's files.
func (d ledgerDir) list(topic store.Name) (refs []ledgerinfo.Ref, _ error) {
	files, err := os.ReadDir(string(d))
	for _, file := range files {
		number, ofTopic := strings.CutPrefix(file.Name(), prefixOf(topic))
		if id, err := strconv.ParseInt(number, 10, 64); ofTopic && err == nil {
			refs = append(refs, ledgerinfo.Ref{Kind: ledgerinfo.RefMessages, LedgerID: id})
		}
	}
	return refs, err
}

// delete is a store.Deleter. After a crash it is given the same ledgers again, so a missing one is no error.
func (d ledgerDir) delete(_ context.Context, topic store.Name, refs []ledgerinfo.Ref) error {
	for _, ref := range refs {
		path := d.path(topic, ref.LedgerID)
		_, err := appendTo(path, 0, seal) // a paused owner may still have the file open
		if err == nil {
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
