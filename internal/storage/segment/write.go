package segment

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
)

// Written is the number of bytes that a write had to store.
type Written struct{ Head, Segments int }

// Write stores a segmented list in place of head.
func (s Store) Write(ctx context.Context, head Head, split *list.Split) (Written, commit.Verdict) {
	p, written, verdict := s.write(ctx, head, func(p *plan) error {
		err := s.place(ctx, p, split.Segments)
		p.data = split.Head(p.dir.id, p.listed)
		return err
	})
	if verdict.Outcome == commit.Done {
		for i, b := range split.Segments {
			s.remember(b, p.dir.id, p.listed[i])
		}
	}
	return written, verdict
}

// write replaces head, and returns its last attempt. fill is given a plan with the directories, and adds the rest.
func (s Store) write(ctx context.Context, head Head, fill func(*plan) error) (p plan, _ Written, _ commit.Verdict) {
	verdict := commit.Retry(ctx, func() commit.Verdict {
		old, verdict := s.directoryOf(ctx, head)
		if verdict.Err != nil {
			return verdict
		}
		p = plan{head: head, old: old, dir: old}
		if !old.exists() {
			// An interrupted write may have left the directory. Its stamp then moves with this commit.
			p.dir.id, p.adopts = usualDir(head.Path), true
			var err error
			if p.dir.stamp, err = backend.StampAt(ctx, s.Driver, p.dir.path()); err != nil {
				return commit.Fail(err)
			}
		}
		if err := fill(&p); err != nil {
			return commit.Fail(err)
		}
		return s.publish(ctx, p)
	})
	written := Written{Head: len(p.data)}
	for _, op := range p.missing {
		written.Segments += len(op.Data)
	}
	return p, written, verdict
}

// newSegment names a segment, and returns the op that stores it.
func (d directory) newSegment(sum manifest.Sum, data []byte) (manifest.SegmentID, backend.Op) {
	id := manifest.SegmentID{Sum: sum}
	rand.Read(id.Nonce[:])
	return id, backend.Op{Kind: backend.Create, Path: nodePath(d.id, id), Data: data}
}

// place gives each block a segment: one that the old head lists, or a new one.
func (s Store) place(ctx context.Context, p *plan, blocks []*list.Block) error {
	listed := make(map[manifest.Sum]manifest.SegmentID, len(p.old.listed))
	for _, id := range p.old.listed {
		listed[id.Sum] = id
	}
	p.listed = make([]manifest.SegmentID, len(blocks))
	var unsure []int
	for i, b := range blocks {
		p.listed[i] = listed[b.Sum()]
		if p.old.lostSegments || !s.remembers(b, p.dir.id, p.listed[i]) {
			unsure = append(unsure, i)
		}
	}

	// A block that was not read from this directory may be meant to repair the segment with the
	// same sum. That segment is therefore reused only after a read shows it intact. Once any
	// segment is known to be lost, every segment gets this check.
	creates := make([]backend.Op, len(unsure))
	err := parallel.Do(len(unsure), inFlight, func(n int) error {
		id := &p.listed[unsure[n]]
		block := blocks[unsure[n]]
		data := block.Segment()
		if id.Sum == block.Sum() {
			intact, _, err := backend.Holds(ctx, s.Driver, nodePath(p.dir.id, *id), data)
			if intact || err != nil {
				return err
			}
		}
		*id, creates[n] = p.dir.newSegment(block.Sum(), data)
		return nil
	})
	p.missing = slices.DeleteFunc(creates, isZero)
	return err
}

func isZero(op backend.Op) bool { return op.Kind == 0 }

// Replace commits steps that leave head deleted, or holding a whole record. Any
// segments that it had go with it.
func (s Store) Replace(ctx context.Context, head Head, steps []commit.Step) commit.Verdict {
	old, verdict := s.directoryOf(ctx, head)
	if verdict.Err != nil {
		return verdict
	}
	return s.applyAndTidy(ctx, steps, old, old.deleteAll())
}
