// Package backup saves each record before the tool replaces or deletes it.
//
// A [Saver] stands between the store and its backend, so no command can forget to save, and a
// write that is refused leaves no file.
package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/segment"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store/bolt"
)

// inFlight is how many records of one commit are saved at a time.
const inFlight = 32

// Options say where a backup goes, and in what form.
type Options struct {
	Path  string // a file that does not exist, or a folder
	Label string // for the name of a file in that folder

	// OneRecord asks for a file that put can restore. Otherwise, and for a damaged list
	// that has segments, the backup is a store file that copy can restore.
	OneRecord bool
}

// A Saver is a driver that saves what each commit is about to overwrite.
type Saver struct {
	backend.Driver
	// Options may be changed until the first commit.
	Options Options
	notify  func(format string, args ...any)

	storeFile func() (backend.Driver, error) // creates the store file on first use

	mu      sync.Mutex
	path    string                  // of the backup, once it exists
	opened  backend.Driver          // the store file, once it exists
	written map[string]bool         // the records that have been changed, and must not be saved again
	parents map[string]func() error // each saves one node above a record, once

	savedAlone []byte // the record that saveAlone has last written
}

// NewSaver returns a Saver around d. The Saver calls notify with the name of the file that it creates.
func NewSaver(d backend.Driver, opts Options, notify func(format string, args ...any)) *Saver {
	s := &Saver{Driver: d, Options: opts, notify: notify}
	s.written = map[string]bool{}
	s.parents = map[string]func() error{}
	s.storeFile = sync.OnceValues(s.createStoreFile)
	return s
}

// Path returns the path of the backup, or "" if nothing has been saved.
func (s *Saver) Path() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.path
}

// Close closes the backup, but not the wrapped driver.
func (s *Saver) Close() error {
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}

// Commit saves the records that ops replace or delete, and then applies ops.
func (s *Saver) Commit(ctx context.Context, ops []backend.Op) ([]backend.Stamp, error) {
	if err := s.Fits(ops); err != nil {
		return nil, err
	}
	paths := s.unsaved(ops)
	if err := parallel.Do(len(paths), inFlight, func(i int) error { return s.save(ctx, paths[i]) }); err != nil {
		return nil, saveError{err}
	}
	stamps, err := s.Driver.Commit(ctx, ops)
	// After a refused commit the records stay unsaved, since a retry replaces a later version.
	if err == nil || errors.Is(err, errs.OutcomeUnknown) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, path := range paths {
			s.written[path] = true
		}
	}
	return stamps, err
}

func (s *Saver) unsaved(ops []backend.Op) (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, op := range ops {
		destroys := op.Kind == backend.Set || op.Kind == backend.Delete
		if destroys && isRecord(op.Path) && !s.written[op.Path] {
			paths = append(paths, op.Path)
		}
	}
	return paths
}

func isRecord(path string) bool {
	return strings.HasPrefix(path, backend.LedgersRoot+"/") || strings.HasPrefix(path, backend.StreamsRoot+"/")
}

func (s *Saver) save(ctx context.Context, path string) error {
	node, dirs, err := s.read(ctx, path)
	switch {
	case errors.Is(err, errs.NotFound):
		return nil // the commit will fail
	case errors.Is(err, errs.Corrupt) && node.Exists():
		s.notify("warning: the file has lost the bytes of %s, so they are not saved", path)
		return nil
	case err != nil:
		return err
	}
	if s.Options.OneRecord {
		record, err := s.selfContained(ctx, path, node, dirs)
		if err == nil {
			return s.saveAlone(record)
		}
		if !errors.Is(err, errs.Corrupt) {
			return err
		}
	}
	if err := s.saveParent(ctx, backend.Parent(path)); err != nil {
		return err
	}
	return s.saveInStoreFile(ctx, path, node, dirs)
}

// read returns a record's node, and the directories that may hold segments of it.
func (s *Saver) read(ctx context.Context, path string) (node backend.Node, dirs []string, err error) {
	if node, err = s.Get(ctx, path); err == nil {
		dirs, err = segment.Store{Driver: s.Driver}.DirectoriesOf(ctx, path, node.Data)
	}
	return node, dirs, err
}

// selfContained returns a record that needs no other node.
func (s *Saver) selfContained(ctx context.Context, path string, node backend.Node, dirs []string) ([]byte, error) {
	if len(dirs) == 0 {
		return node.Data, nil
	}
	h, _ := codec.Inspect(node.Data)
	form, err := codec.New(codec.Options{Format: h.Format, Compression: h.Compression, Level: h.Level})
	if err != nil {
		return nil, err
	}
	reader := segment.Store{Driver: s.Driver}.NewReader()
	if h.Body == codec.CursorManifest {
		cursor, err := reader.ReadCursor(ctx, path, node)
		if err != nil {
			return nil, err
		}
		return ledgerinfo.EncodeCursor(nil, cursor.Value, form)
	}
	list, err := reader.Read(ctx, path, node)
	if err != nil {
		return nil, err
	}
	return ledgerinfo.Encode(nil, list.Info, form)
}

func (s *Saver) saveAlone(record []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path != "" && bytes.Equal(record, s.savedAlone) {
		return nil // an earlier attempt has saved the same version
	}
	path, err := writeFile(s.Options.Path, s.Options.Label, ".bin", record)
	if err != nil {
		return err
	}
	s.path, s.savedAlone = path, record
	s.notify("saved the old record to %s", path)
	return nil
}

// saveParent saves the ledger list above a cursor.
// The store file would otherwise hold an empty list there, and a restore would write that over the real list.
func (s *Saver) saveParent(ctx context.Context, path string) error {
	s.mu.Lock()
	if s.parents[path] == nil {
		written := s.written[path]
		s.parents[path] = sync.OnceValue(func() error {
			if written {
				return nil
			}
			node, dirs, err := s.read(ctx, path)
			if err != nil || len(node.Data) == 0 {
				return err
			}
			return s.saveInStoreFile(ctx, path, node, dirs)
		})
	}
	save := s.parents[path]
	s.mu.Unlock()
	return save()
}

func (s *Saver) saveInStoreFile(ctx context.Context, path string, node backend.Node, dirs []string) error {
	file, err := s.storeFile()
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if _, _, err := (segment.Store{Driver: file}).Salvage(ctx, segment.Store{Driver: s.Driver}, dir); err != nil {
			return err
		}
	}
	return commit.Retry(ctx, func() commit.Verdict {
		stamp, err := backend.StampAt(ctx, file, path)
		if err != nil {
			return commit.Fail(err)
		}
		target := commit.Target{Path: path, Stamp: stamp, Parents: true}
		return commit.Apply(ctx, file, target.Put(node.Data)).StaleIfChanged()
	}).Err
}

func (s *Saver) createStoreFile() (backend.Driver, error) {
	path, err := writeFile(s.Options.Path, s.Options.Label, ".db", nil)
	if err != nil {
		return nil, err
	}
	file, err := bolt.Open(path, bolt.Options{})
	if err != nil {
		return nil, err
	}
	s.notify("saving the old records to the store file %s", path)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.path, s.opened = path, backend.DriverOf(file)
	return s.opened, nil
}

// A saveError is a failed backup. It matches errs.Unavailable, so it stops a whole job as a failed backend does.
// It does not wrap its cause, whose conflict or unknown outcome would be taken for that of the command's write.
type saveError struct{ cause error }

func (e saveError) Error() string {
	return fmt.Sprintf("nothing was written, because the old record could not be saved: %v", e.cause)
}

func (e saveError) Is(target error) bool {
	endsCall := errors.Is(target, context.Canceled) || errors.Is(target, context.DeadlineExceeded)
	return errors.Is(target, errs.Unavailable) || endsCall && errors.Is(e.cause, target)
}
