package segment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
)

// ErrDiffers is why a copy leaves a node in its destination alone.
var ErrDiffers = fmt.Errorf("%w in the destination, and differs", errs.Exists)

// AdoptOptions configure [Store.Adopt].
type AdoptOptions struct {
	SameHead  bool // the head is there already, so only its segments may be lacking
	Overwrite bool // a segment that differs is replaced
}

// Adopt makes one attempt to store a record from another backend with its bytes
// unchanged, and so with the names that its segments have there. Some of them may
// be here already, listed or not. It reports whether anything was lacking.
func (s Store) Adopt(ctx context.Context, head Head, from *Record, opts AdoptOptions) (lacked bool, _ commit.Verdict) {
	old, verdict := s.directoryOf(ctx, head)
	if verdict.Err != nil {
		return false, verdict
	}
	m := from.manifest
	p := plan{head: head, old: old, data: from.Head.Data, listed: m.Segments, dir: directory{id: m.Dir}, adopts: true}

	// By the first rule, the directory is read before the segments in it.
	node, err := s.Driver.Get(ctx, p.dir.path())
	switch {
	case err == nil && string(node.Data) != head.Path:
		return false, commit.Fail(errs.Corruptf("%s belongs to another record in the destination", p.dir.path()))
	case err != nil && !errors.Is(err, errs.NotFound):
		return false, commit.Fail(err)
	}
	p.dir.stamp = node.Stamp
	if p.missing, err = s.lacking(ctx, p.dir, from, opts.Overwrite); err != nil {
		return false, commit.Fail(err)
	}
	if opts.SameHead && len(p.missing) == 0 {
		return false, commit.Verdict{}
	}
	return true, s.publish(ctx, p)
}

// lacking returns the ops that give dir each segment that it does not have intact.
func (s Store) lacking(ctx context.Context, dir directory, from *Record, overwrite bool) ([]backend.Op, error) {
	ops := make([]backend.Op, len(from.segments))
	err := parallel.Do(len(ops), inFlight, func(i int) error {
		// The op creates no parents: a directory that has been collected must not come back bare.
		node := commit.Target{Path: nodePath(dir.id, from.manifest.Segments[i])}
		data := from.segments[i].data
		if dir.exists() {
			intact, stat, err := backend.Holds(ctx, s.Driver, node.Path, data)
			if intact || err != nil {
				return err
			}
			if stat.Exists() && !overwrite {
				return fmt.Errorf("segment %s %w", node.Path, ErrDiffers)
			}
			node.Stamp = stat.Stamp
		}
		ops[i] = node.PutOp(data)
		return nil
	})
	return slices.DeleteFunc(ops, isZero), err
}

// Salvage copies a directory whose head cannot be read, so its segments are not verified.
// Nodes that the destination has already stay as they are. Salvage returns the size of all
// the nodes, and whether it wrote any.
func (s Store) Salvage(ctx context.Context, from Store, dir string) (size int, wrote bool, err error) {
	names, err := backend.SortedChildren(ctx, from.Driver, dir)
	if err != nil {
		return 0, false, err
	}
	nodes := []commit.Target{{Path: dir, Parents: true}}
	for _, name := range names {
		nodes = append(nodes, commit.Target{Path: dir + "/" + name})
	}
	for _, target := range nodes {
		node, err := from.Driver.Get(ctx, target.Path)
		if err != nil {
			return size, wrote, fmt.Errorf("%s: %w", target.Path, err)
		}
		size += len(node.Data)
		switch err := commit.Apply(ctx, s.Driver, target.Put(node.Data)).Err; {
		case err == nil:
			wrote = true
		case !errors.Is(err, errs.Exists):
			return size, wrote, fmt.Errorf("%s: %w", target.Path, err)
		}
	}
	return size, wrote, nil
}
