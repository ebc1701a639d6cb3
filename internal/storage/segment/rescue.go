package segment

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// DirectoriesOf returns the directories that may hold segments of the record at path,
// whose node has the given data. A damaged head does not name its own, so for a damaged
// record they are all those that name the record.
func (s Store) DirectoriesOf(ctx context.Context, path string, data []byte) ([]string, error) {
	if dir := DirectoryOf(data); dir != "" {
		stamp, err := backend.StampAt(ctx, s.Driver, dir)
		if stamp == (backend.Stamp{}) {
			return nil, err
		}
		return []string{dir}, nil
	}
	if err := s.checkWhole(data); !errors.Is(err, errs.Corrupt) {
		return nil, nil
	}
	all, err := s.Directories(ctx)
	if err != nil {
		return nil, err
	}
	namesRecord := make([]bool, len(all))
	err = parallel.Do(len(all), inFlight, func(i int) (err error) {
		namesRecord[i], _, err = backend.Holds(ctx, s.Driver, all[i], []byte(path))
		return err
	})
	var dirs []string
	for i, dir := range all {
		if namesRecord[i] {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// Rescued is what is left of a damaged list.
type Rescued struct {
	Info     ledgerinfo.Info
	Lost     int  // segments that are missing or damaged
	HeadLost bool // so the newest ledgers and the properties are lost, and trimmed ledgers may be back
}

// Rescue reads the ledgers that are still sound in the list at path, whose node has the
// given data. Each segment is a list by itself, with a checksum of its own.
func (s Store) Rescue(ctx context.Context, path string, data []byte) (Rescued, error) {
	r, paths, err := s.rescueHead(ctx, path, data)
	if err != nil {
		return r, err
	}
	for _, path := range paths {
		node, err := s.Driver.Get(ctx, path)
		var part ledgerinfo.Info
		if err == nil {
			part, err = ledgerinfo.Decode(node.Data, s.Codec)
		}
		switch {
		case errors.Is(err, errs.NotFound), errors.Is(err, errs.Corrupt), err == nil && part.Len() == 0:
			r.Lost++
		case err != nil:
			return r, err
		}
		r.Info = r.Info.Put(slices.Collect(part.All())...)
	}
	return r, nil
}

// rescueHead returns what the head itself holds, and the paths of the segments to add.
func (s Store) rescueHead(ctx context.Context, path string, data []byte) (r Rescued, segments []string, _ error) {
	if m, _ := manifest.Parse(data); m != nil {
		for _, id := range m.Segments {
			segments = append(segments, nodePath(m.Dir, id))
		}
		newest, err := (&list.Joiner{Manifest: m}).Newest()
		return Rescued{Info: ledgerinfo.Info(newest)}, segments, err
	}
	dirs, err := s.DirectoriesOf(ctx, path, data)
	for _, dir := range dirs {
		names, err := backend.SortedChildren(ctx, s.Driver, dir)
		if err != nil {
			return r, nil, err
		}
		for _, name := range names {
			segments = append(segments, dir+"/"+name)
		}
	}
	return Rescued{HeadLost: true}, segments, err
}

// RescueCursor reads what is still sound of the segmented cursor whose head is given, and says how many
// segments are lost. The result lacks their acknowledgements, and has none that was not made.
//
// Nothing can be had without the head: it has the position, and other segments may be from before a reset.
func (s Store) RescueCursor(ctx context.Context, head []byte) (_ ledgerinfo.Cursor, lost int, _ error) {
	m, err := manifest.Parse(head)
	if m == nil {
		return ledgerinfo.Cursor{}, 0, cmp.Or(err, errs.Corruptf("it has no segments"))
	}
	split, err := s.parseCursorHead(m)
	if err != nil {
		return ledgerinfo.Cursor{}, 0, err
	}
	var parts []ledgerinfo.Cursor
	read := s.cursorPartReader(m)
	for _, id := range m.Segments {
		switch seg, err := s.NewReader().fetch(ctx, m.Dir, id, read); {
		case errors.Is(err, errs.Corrupt):
			lost++
		case err != nil:
			return ledgerinfo.Cursor{}, 0, err
		default:
			parts = append(parts, seg.part)
		}
	}
	return ledgerinfo.Cursor{}.WithChanges(append(parts, split.newest)...), lost, nil
}
