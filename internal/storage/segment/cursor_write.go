package segment

import (
	"context"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
)

// WriteCursor stores a split cursor in place of head, which must be the record that the split was made
// to replace. It returns the split as it is stored, if the verdict is Done.
func (s Store) WriteCursor(ctx context.Context, head Head, split *CursorSplit) (*CursorSplit, Written, commit.Verdict) {
	// A head that lists nothing new need not check its directory. But if that is not the usual one, someone
	// may have copied another record's head here, whose segments would go with that record.
	if split.NewSegments() == 0 && split.dir == usualDir(head.Path) {
		data := split.Head()
		return split, Written{Head: len(data)}, commit.Apply(ctx, s.Driver, head.Put(data))
	}
	var placed *CursorSplit
	_, written, verdict := s.write(ctx, head, func(p *plan) (err error) {
		// If the segments that the split was to keep are not all there, the whole cursor is stored again.
		keepsBase := split.parts[0].data == nil
		if keepsBase && (!p.old.exists() || p.old.lostSegments) {
			split, err = split.store.SplitCursor(split.whole, nil)
			if err != nil {
				return err
			}
		}
		placed = split.placeIn(p)
		return nil
	})
	return placed, written, verdict
}

// placeIn names the new segments, completes a plan with them and the head, and returns s as it is then stored.
func (s *CursorSplit) placeIn(p *plan) *CursorSplit {
	placed := *s
	placed.dir, placed.parts = p.dir.id, slices.Clone(s.parts)
	for i, part := range s.parts {
		if part.data != nil {
			id, create := p.dir.newSegment(manifest.SumOf(part.data), part.data)
			placed.parts[i] = cursorPart{id: id, size: part.size}
			p.missing = append(p.missing, create)
		}
	}
	p.listed, p.data = placed.ids(), placed.Head()
	return &placed
}
