package segment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Survey is what a directory holds that its record does not list.
type Survey struct {
	Dir     string
	Record  string   // the path that the directory names
	Garbage []string // children, in order
	Orphan  bool     // the record has no use for the directory at all

	stamp backend.Stamp
}

// Clean reports whether there is nothing to collect.
func (v Survey) Clean() bool { return len(v.Garbage) == 0 && !v.Orphan }

// Survey looks for garbage in a directory. The order of its reads is the third
// rule in the package comment.
func (s Store) Survey(ctx context.Context, dir string) (Survey, error) {
	v := Survey{Dir: dir}
	node, err := s.Driver.Get(ctx, dir)
	if errors.Is(err, errs.NotFound) {
		return v, nil
	}
	if err != nil {
		return v, err
	}
	// Damaged data would name a record that does not exist, and make all garbage.
	if !s.IsRecordPath(string(node.Data)) {
		return v, errs.Corruptf("the directory does not name its record")
	}
	v.Record, v.stamp = string(node.Data), node.Stamp

	children, err := backend.SortedChildren(ctx, s.Driver, dir)
	if err != nil {
		return v, err
	}
	m, err := s.manifestAt(ctx, v.Record)
	if err != nil {
		return v, &RecordError{err}
	}
	v.Orphan = m == nil || dirPath(m.Dir) != dir
	listed := map[string]bool{}
	if !v.Orphan {
		for _, id := range m.Segments {
			listed[nodeName(id)] = true
		}
	}
	v.Garbage = slices.DeleteFunc(children, func(name string) bool { return listed[name] })
	return v, nil
}

// A RecordError says that a survey could not read the directory's record.
type RecordError struct{ Err error }

func (e *RecordError) Error() string { return fmt.Sprintf("read its record: %v", e.Err) }
func (e *RecordError) Unwrap() error { return e.Err }

// manifestAt returns the manifest at path, or nil if there surely is none. A
// node that cannot be read is an error, since it may be a damaged head whose
// segments are all that is left of it.
func (s Store) manifestAt(ctx context.Context, path string) (*manifest.Manifest, error) {
	node, err := s.Driver.Get(ctx, path)
	if errors.Is(err, errs.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m, err := manifest.Parse(node.Data)
	if m == nil && err == nil {
		err = s.checkWhole(node.Data)
	}
	return m, err
}

// checkWhole fails unless a node is a whole ledger list or a whole cursor.
func (s Store) checkWhole(data []byte) error {
	_, err := ledgerinfo.Decode(data, s.Codec)
	if errors.Is(err, errs.Corrupt) {
		if _, cursorErr := ledgerinfo.DecodeCursor(data, s.Codec); cursorErr == nil {
			return nil
		}
	}
	return err
}

// Collect deletes what v found. The verdict is Stale if a writer or another
// collector came between.
func (s Store) Collect(ctx context.Context, v Survey) commit.Verdict {
	dir := commit.Target{Path: v.Dir, Stamp: v.stamp}
	rest := commit.Support(commit.Deletes(v.Dir, v.Garbage)...)
	for len(rest) > 0 {
		moveStamp := commit.Support(dir.PutOp([]byte(v.Record)))
		part := commit.NextPart(s.Driver, moveStamp, rest)
		verdict := commit.Apply(ctx, s.Driver, append(moveStamp, part...))
		if verdict.Err != nil {
			return verdict
		}
		dir.Stamp = verdict.Stamp
		rest = rest[len(part):]
	}
	if !v.Orphan {
		return commit.Verdict{}
	}
	return commit.Apply(ctx, s.Driver, commit.Subtree(v.Dir, dir.Stamp, nil))
}

// Sweep collects a directory's garbage after a write. The write's result stands
// whatever happens here, and a later collection gets what is left.
func (s Store) Sweep(ctx context.Context, dir string) {
	verdict := commit.Retry(ctx, func() commit.Verdict {
		v, err := s.Survey(ctx, dir)
		if err != nil {
			return commit.Fail(err)
		}
		return s.Collect(ctx, v)
	})
	if verdict.Err != nil {
		s.Log.WarnContext(ctx, "unused segments are left for gc", "directory", dir, "error", verdict.Err)
	}
}

// DirectoryFor returns the directory in which the record at path, whose node has the given data, has or
// would get its segments.
func DirectoryFor(path string, data []byte) string {
	return cmp.Or(DirectoryOf(data), dirPath(usualDir(path)))
}

// Tidy sweeps what interrupted writes have left of the record at path, whose node has the given data.
// If there is nothing, that takes one read, or two for a record whose directory is not the usual one.
func (s Store) Tidy(ctx context.Context, path string, data []byte) error {
	listed := map[string]int{dirPath(usualDir(path)): -1} // an unused directory is garbage even if it is empty
	if m, _ := manifest.Parse(data); m != nil {
		listed[dirPath(m.Dir)] = len(m.Segments)
	}
	for dir, segments := range listed {
		stat, err := s.Driver.Stat(ctx, dir)
		if err != nil && !errors.Is(err, errs.NotFound) {
			return err
		}
		if stat.Exists() && stat.Children > segments {
			s.Sweep(ctx, dir)
		}
	}
	return nil
}
