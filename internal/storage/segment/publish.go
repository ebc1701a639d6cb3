package segment

import (
	"context"
	"errors"
	"slices"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/manifest"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
)

// A plan is one attempt to store a head and its segments.
type plan struct {
	head Head
	old  directory // the directory of the record that is replaced

	data    []byte               // the new head
	listed  []manifest.SegmentID // the segments that the new head lists
	dir     directory            // the directory of those segments, which may be old
	missing []backend.Op         // the ops that store the segments which dir lacks

	// adopts says that dir may already hold segments that the new head lists and
	// the old one does not.
	adopts bool
}

// publish commits p, by the first two rules in the package comment.
func (s Store) publish(ctx context.Context, p plan) commit.Verdict {
	all := append(p.headSteps(), commit.Support(p.missing...)...)
	if len(p.missing) == 0 || commit.Modest(s.Driver, all) {
		return s.applyAndTidy(ctx, all, p.old, p.garbage())
	}

	// Nothing is staged for a head that could never be stored.
	if err := commit.Fits(s.Driver, p.headSteps()); err != nil {
		return commit.Fail(err)
	}
	verdict := s.stage(ctx, &p).OfPreparation()
	if verdict.Outcome == commit.Done {
		verdict = s.applyAndTidy(ctx, p.headSteps(), p.old, p.garbage())
	}
	if verdict.Outcome != commit.Done && verdict.Outcome != commit.Unknown {
		s.Sweep(ctx, p.dir.path())
	}
	return verdict
}

// headSteps returns the steps that store the head and check its directory's stamp.
func (p *plan) headSteps() []commit.Step {
	hold := p.dir.target().CheckOp()
	if p.adopts || !p.dir.exists() {
		hold = p.dir.target().PutOp([]byte(p.head.Path))
	}
	return append(p.head.Put(p.data), commit.Support(hold)...)
}

// stage stores the missing segments ahead of the head, where no reader finds them.
func (s Store) stage(ctx context.Context, p *plan) commit.Verdict {
	if !p.dir.exists() {
		create := commit.Support(p.dir.target().PutOp([]byte(p.head.Path)))
		verdict := commit.Apply(ctx, s.Driver, append(create, p.head.Check()...))
		if verdict.Err != nil {
			return verdict
		}
		p.dir.stamp = verdict.Stamp
	}
	p.adopts = true
	// These checks only make a doomed write stop early.
	checks := append(p.head.Check(), commit.Support(p.dir.target().CheckOp())...)
	_, verdict := commit.ApplyInParts(ctx, s.Driver, checks, commit.Support(p.missing...))
	return verdict
}

// garbage returns the ops that delete what only the old head lists.
func (p *plan) garbage() []backend.Op {
	if p.old.id == p.dir.id {
		return p.old.deleteAllBut(p.listed)
	}
	return p.old.deleteAll()
}

// applyAndTidy commits steps and deletes garbage from old, in one commit if it can.
func (s Store) applyAndTidy(
	ctx context.Context, steps []commit.Step, old directory, garbage []backend.Op,
) commit.Verdict {
	verdict := commit.Apply(ctx, s.Driver, append(slices.Clip(steps), commit.Tidying(garbage...)...))
	if verdict.Untidy {
		s.Sweep(ctx, old.path())
	}
	return verdict
}

// A directory is where a record's segments are, or are to be.
type directory struct {
	id    manifest.DirID
	stamp backend.Stamp // zero if it does not exist

	listed       []manifest.SegmentID // the segments that the old head lists
	lostSegments bool                 // the directory has fewer children than listed
}

func (d directory) exists() bool { return d.stamp != backend.Stamp{} }
func (d directory) path() string { return dirPath(d.id) }

func (d directory) target() commit.Target {
	return commit.Target{Path: d.path(), Stamp: d.stamp, Parents: true}
}

func (d directory) deleteAll() []backend.Op {
	if !d.exists() {
		return nil
	}
	return append(d.deleteAllBut(nil), backend.Op{Kind: backend.Delete, Path: d.path(), Stamp: d.stamp})
}

func (d directory) deleteAllBut(kept []manifest.SegmentID) []backend.Op {
	keep := make(map[manifest.SegmentID]bool, len(kept))
	for _, id := range kept {
		keep[id] = true
	}
	var names []string
	for _, id := range d.listed {
		if !keep[id] {
			names = append(names, nodeName(id))
		}
	}
	return commit.Deletes(d.path(), names)
}

// directoryOf returns the directory of the record that is at head, or the zero
// directory if the record has none of its own.
func (s Store) directoryOf(ctx context.Context, head Head) (directory, commit.Verdict) {
	if !head.Segmented {
		return directory{}, commit.Verdict{}
	}
	node, verdict := head.Read(ctx, s.Driver)
	if verdict.Err != nil {
		return directory{}, verdict
	}
	m, _ := manifest.Parse(node.Data)
	if m == nil { // a damaged head can be replaced too
		return directory{}, commit.Verdict{}
	}
	node, err := s.Driver.Get(ctx, dirPath(m.Dir))
	switch {
	case errors.Is(err, errs.NotFound):
		return directory{}, commit.Verdict{}
	case err != nil:
		return directory{}, commit.Fail(err)
	case string(node.Data) != head.Path: // someone has copied another record's head here
		return directory{}, commit.Verdict{}
	}
	dir := directory{id: m.Dir, stamp: node.Stamp, listed: m.Segments, lostSegments: node.Children < len(m.Segments)}
	return dir, commit.Verdict{}
}
