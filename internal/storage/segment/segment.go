// Package segment keeps a ledger list or a cursor that is too large to write whole.
//
// Such a record is a head at the record's usual path, and a
// directory. The directory's data is the head's path, and its children are
// segments, which never change. The head lists the segments that make up the
// record, so replacing the head is what changes it, in one atomic step.
//
// # Why no listed segment is ever lost
//
// Segments become garbage when a head stops listing them, or when a writer that
// has stored them ahead of its head dies. Any client may collect garbage at any
// time, and cannot tell a dead writer from a slow one. Three rules make that safe
// without a clock or a lock. All three rest on the directory's stamp.
//
//  1. A commit of a head checks the directory against a stamp that its writer has read.
//     The head lists only segments that the head it replaces lists, or that the
//     writer has stored or seen since that read.
//  2. If the head lists a segment that neither the old head lists nor the commit
//     itself creates, the commit also moves the directory's stamp.
//  3. A collector reads the directory's stamp, its children and the head, in that
//     order. It deletes the children that this head does not list, in commits that
//     check the directory against that stamp and move the stamp.
//
// Take a child that a collector has found unlisted. It exists already, and a name
// is never given to other bytes, so by rule 2 only a commit that moves the stamp
// can list it. If that commit comes first, the collector's fails. If the
// collector's comes first, the writer read the stamp either before it, and fails
// by rule 1, or after it, and knows that the child is gone. The loser starts over.
//
// An ordinary edit creates its few segments in the commit of its head. It only
// checks the stamp, and so never disturbs a collector. A head that lists the same segments
// as the one that it replaces need not even do that.
//
// # Why a reader sees one record
//
// A reader takes the head and then its segments, each of which it verifies against
// the sum in the head. A writer may delete one meanwhile, but only by replacing
// the head. So a segment that is missing under a head that has not moved is damage.
package segment

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"strings"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
)

// root holds the directories of all segmented records.
const root = "/ledgermeta/segments"

// inFlight is how many segments one call reads at a time, to hide round trips.
const inFlight = 32

// A Store is the segments on one backend.
type Store struct {
	Driver backend.Driver
	// Backend is Driver without any wrapper, and so is equal in all Stores on one backend.
	// It is never called, only compared, to tell where a block was last stored.
	Backend backend.Driver

	Codec *codec.Codec // bounds what is read
	Log   *slog.Logger

	// IsRecordPath reports whether a record could be stored at a path.
	IsRecordPath func(path string) bool
}

// A Head is the node of a record that is about to be written, in any form.
type Head struct {
	commit.Target

	// Segmented says that the node now holds a manifest. Without this flag, every
	// write would have to read the node that it replaces.
	Segmented bool
}

// Directories returns the path of every directory, in order.
func (s Store) Directories(ctx context.Context) ([]string, error) {
	paths, err := backend.SortedChildren(ctx, s.Driver, root)
	for i, name := range paths {
		paths[i] = root + "/" + name
	}
	return paths, err
}

// Holds reports whether a path is that of a directory or of a segment.
func Holds(path string) bool { return strings.HasPrefix(path, root+"/") }

// DirectoryOf returns the path of the directory that a record's bytes name, or ""
// unless they are an intact manifest.
func DirectoryOf(record []byte) string {
	m, _ := manifest.Parse(record)
	if m == nil {
		return ""
	}
	return dirPath(m.Dir)
}

// usualDir returns the directory that a write makes for the record at path. It follows from the path, so
// that what a crash has left there can be found without a search. A head may name any other.
func usualDir(path string) (dir manifest.DirID) {
	sum := sha256.Sum256([]byte(path))
	copy(dir[:], sum[:])
	return dir
}

func dirPath(dir manifest.DirID) string { return root + "/" + hex.EncodeToString(dir[:]) }

func nodeName(id manifest.SegmentID) string {
	return hex.EncodeToString(id.Sum[:]) + "-" + hex.EncodeToString(id.Nonce[:])
}

func nodePath(dir manifest.DirID, id manifest.SegmentID) string {
	return dirPath(dir) + "/" + nodeName(id)
}

// A location is where a block was last known to lie intact. A block remembers its
// own, so that an edit need not read the segments that it keeps.
type location struct {
	backend backend.Driver
	dir     manifest.DirID
	id      manifest.SegmentID
}

func (s Store) remembers(b *list.Block, dir manifest.DirID, id manifest.SegmentID) bool {
	return b.Location.Load() == location{s.Backend, dir, id}
}

func (s Store) remember(b *list.Block, dir manifest.DirID, id manifest.SegmentID) {
	if !s.remembers(b, dir, id) { // storing allocates, and most blocks have not moved
		b.Location.Store(location{s.Backend, dir, id})
	}
}
