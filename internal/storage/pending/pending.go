// Package pending keeps the ledgers that a list has dropped until their data is deleted.
//
// Each list has a directory, and each drop an entry in it. An entry is a node that holds a
// ledger list in the native format, and that the commit of the shorter list creates. So at every
// moment a ledger is in its list, in an entry, or deleted.
//
// A drop that is too large for that commit is staged ahead of it, in nodes called parts. Parts count
// only once their entry exists. Any client may delete parts that have none, which is safe because
// the commit checks that its parts are there, and the deletion checks that the list has not been written.
package pending

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/list"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

const (
	root = "/ledgermeta/pending"

	// partSeparator comes between an entry's name and the number of a part.
	partSeparator = "."
	// copiedSeparator takes its place in the copy of a part. It sorts after partSeparator, as Read needs.
	copiedSeparator = "_"
	// mostInPart is how many ledgers a part starts out with. That many offloaded ones make a modest request.
	mostInPart = 4096
	// inFlight is how many nodes one call reads at a time.
	inFlight = 32
)

// format writes entries. Its bound is the largest, so that any list's ledgers fit.
var format, _ = codec.New(codec.Options{Format: codec.Native, Compression: codec.Zstd, MaxSize: 1 << 30})

// dirOf returns the directory for the list at a path. Directories are grouped by the list's folder, so
// that no node has a child for every topic.
func dirOf(list string) string {
	folder, name := path.Split(strings.TrimPrefix(list, backend.LedgersRoot))
	return root + "/" + url.PathEscape(folder) + "/" + name
}

// Lists returns the paths of the lists that have a directory. Such a list need not exist.
// With an error, Lists returns those that it has found.
func Lists(ctx context.Context, d backend.Driver) ([]string, error) {
	folders, errRoot := backend.SortedChildren(ctx, d, root)
	lists := make([][]string, len(folders))
	err := parallel.Do(len(folders), inFlight, func(i int) error {
		folder, _ := url.PathUnescape(folders[i])
		names, err := backend.SortedChildren(ctx, d, root+"/"+folders[i])
		for _, name := range names {
			lists[i] = append(lists[i], backend.LedgersRoot+folder+name)
		}
		return err
	})
	return slices.Concat(lists...), cmp.Or(errRoot, err)
}

// An Entry is the ledgers of one drop.
type Entry struct {
	ID string
	// Nodes are the paths of its parts, and last its own.
	Nodes []string
}

// A Directory is what one list has pending.
type Directory struct {
	Entries []Entry
	// Staged are the paths of the parts that have no entry.
	Staged []string
}

// Read lists the directory of the list at a path.
func Read(ctx context.Context, d backend.Driver, list string) (dir Directory, _ error) {
	at := dirOf(list)
	names, err := backend.SortedChildren(ctx, d, at)
	for _, name := range names { // an entry sorts just before its parts
		id, _, isPart := strings.Cut(name, partSeparator)
		switch last := len(dir.Entries) - 1; {
		case !isPart:
			dir.Entries = append(dir.Entries, Entry{ID: id, Nodes: []string{at + "/" + name}})
		case last >= 0 && dir.Entries[last].ID == id:
			dir.Entries[last].Nodes = slices.Insert(dir.Entries[last].Nodes, 0, at+"/"+name)
		default:
			dir.Staged = append(dir.Staged, at+"/"+name)
		}
	}
	return dir, err
}

// Ledgers reads an entry. A node that is missing has been cleared, and adds nothing.
func (e Entry) Ledgers(ctx context.Context, d backend.Driver, bound *codec.Codec) ([]ledgerinfo.Ledger, error) {
	parts := make([][]ledgerinfo.Ledger, len(e.Nodes))
	err := parallel.Do(len(parts), inFlight, func(i int) error {
		node, err := d.Get(ctx, e.Nodes[i])
		if errors.Is(err, errs.NotFound) {
			return nil
		}
		var info ledgerinfo.Info
		if err == nil {
			info, err = decode(node.Data, bound)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e.Nodes[i], err)
		}
		parts[i] = slices.AppendSeq(make([]ledgerinfo.Ledger, 0, info.Len()), info.All())
		return nil
	})
	return slices.Concat(parts...), err
}

// decode insists on the native envelope, whose checksum keeps damage from naming another topic's ledger.
func decode(data []byte, bound *codec.Codec) (ledgerinfo.Info, error) {
	if h, err := codec.Inspect(data); err == nil && h.Format != codec.Native {
		return ledgerinfo.Info{}, errs.Corruptf("it is no entry of pending ledgers")
	}
	return ledgerinfo.Decode(data, bound)
}

// Deletes returns the ops that delete nodes, in their order.
func Deletes(nodes []string) []backend.Op {
	ops := make([]backend.Op, len(nodes))
	for i, node := range nodes {
		ops[i] = backend.Op{Kind: backend.Delete, Path: node, Stamp: backend.Any}
	}
	return ops
}

// A Drop is an entry that is yet to be stored.
type Drop struct {
	Entry
	list  commit.Target
	parts [][]byte
}

// NewDrop encodes the ledgers that a write of a list is to drop.
func NewDrop(d backend.Driver, of commit.Target, ledgers ledgerinfo.Info) (*Drop, error) {
	id := rand.Text()
	drop := &Drop{Entry: Entry{ID: id, Nodes: []string{dirOf(of.Path) + "/" + id}}, list: of}
	for rest := list.List(ledgers); rest.Len() > 0; {
		var some list.List
		some, rest = rest.Cut(min(rest.Len(), mostInPart))
		if err := drop.encode(d, some); err != nil {
			return nil, err
		}
	}
	return drop, nil
}

// encode adds ledgers in as few parts as make modest requests.
func (p *Drop) encode(d backend.Driver, ledgers list.List) error {
	data, err := ledgerinfo.Encode(nil, ledgerinfo.Info(ledgers), format)
	if err != nil {
		return err
	}
	request := append(p.listCheck(), p.createPart(len(p.parts), data))
	if half := ledgers.Len() / 2; half > 0 && !commit.Modest(d, request) {
		first, second := ledgers.Cut(half)
		return errors.Join(p.encode(d, first), p.encode(d, second))
	}
	p.parts = append(p.parts, data)
	return nil
}

// listCheck only makes a doomed write stop early.
func (p *Drop) listCheck() []commit.Step {
	return commit.Target{Path: p.list.Path, Stamp: p.list.Stamp}.Check()
}

func (p *Drop) own() string { return p.Nodes[len(p.Nodes)-1] }

func (p *Drop) createPart(n int, data []byte) commit.Step {
	return create(fmt.Sprint(p.own(), partSeparator, n), data)
}

func create(path string, data []byte) commit.Step {
	op := backend.Op{Kind: backend.Create, Path: path, Data: data, Parents: true, ParentsFirst: true}
	return commit.Support(op)[0]
}

// Store calls write with the list's target, extended so that its commit creates the entry. If the
// ledgers do not fit in that commit, Store stages them first.
func (p *Drop) Store(ctx context.Context, d backend.Driver, write func(commit.Target) commit.Verdict) commit.Verdict {
	if len(p.parts) == 1 {
		list := p.list
		list.With = append(slices.Clip(p.list.With), create(p.own(), p.parts[0]))
		if verdict := write(list); !errors.Is(verdict.Err, errs.TooLarge) {
			return verdict
		}
	}

	verdict := p.stageAndStore(ctx, d, write)
	if verdict.Outcome != commit.Done && verdict.Outcome != commit.Unknown {
		// If this fails too, the next trim finds the parts.
		_, _ = commit.ApplyInParts(ctx, d, nil, commit.Support(Deletes(p.Nodes[:len(p.Nodes)-1])...))
	}
	return verdict
}

func (p *Drop) stageAndStore(
	ctx context.Context, d backend.Driver, write func(commit.Target) commit.Verdict,
) commit.Verdict {
	list := p.list
	empty, err := ledgerinfo.Encode(nil, ledgerinfo.Info{}, format)
	if err != nil {
		return commit.Fail(err)
	}
	list.With = append(slices.Clip(p.list.With), create(p.own(), empty))
	list.Guards = slices.Clone(list.Guards)
	for n, data := range p.parts {
		part := p.createPart(n, data)
		if verdict := commit.Apply(ctx, d, append(p.listCheck(), part)); verdict.Err != nil {
			return verdict.OfPreparation()
		}
		p.Nodes = slices.Insert(p.Nodes, 0, part.Path)
		list.Guards = append(list.Guards, backend.Op{Kind: backend.Check, Path: part.Path, Stamp: backend.Any})
	}
	return write(list)
}

// Copy stores the entries of a list in another backend, and returns their size and whether any was lacking.
//
// Each part becomes an entry of its own there. It could not be stored in one commit with its entry, so a
// trim of the copy could otherwise take it for a staged part, and delete it unread.
func Copy(ctx context.Context, from, to backend.Driver, list string) (size int, wrote bool, _ error) {
	dir, err := Read(ctx, from, list)
	if err != nil {
		return 0, false, err
	}
	for _, entry := range dir.Entries {
		for _, source := range entry.Nodes {
			node, err := from.Get(ctx, source)
			if err == nil {
				size += len(node.Data)
				name := strings.Replace(path.Base(source), partSeparator, copiedSeparator, 1)
				err = commit.Apply(ctx, to, []commit.Step{create(dirOf(list)+"/"+name, node.Data)}).Err
				wrote = wrote || err == nil
			}
			// A name is never given to other bytes, so a node that exists has been copied.
			if err != nil && !errors.Is(err, errs.Exists) && !errors.Is(err, errs.NotFound) {
				return size, wrote, fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	return size, wrote, nil
}
