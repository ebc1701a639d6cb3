package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/storage/commit"
	"github.com/ledgermeta/ledgermeta/internal/storage/pending"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A Deleter deletes data that no record needs: the ledgers and the offloaded objects in refs, which
// were those of a ledger list. Once it returns nil, the store forgets them. After an error or a crash
// it is given the same data again, so it must take data that is gone for deleted.
//
// It must not trim or destroy the same topic.
type Deleter func(ctx context.Context, of Name, refs []ledgerinfo.Ref) error

// KindPending marks the data that has been dropped from a ledger list, and is not yet known to be deleted.
const KindPending Kind = "pending"

// A listWriter stores a shorter list at a target, which may carry further steps.
type listWriter func(target, ledgerinfo.Info) commit.Verdict

// writeDropping stores kept in place of a list, and in the same commit an entry with the dropped ledgers.
func (s *Store) writeDropping(
	ctx context.Context, list target, kept, dropped ledgerinfo.Info, write listWriter,
) ([]pending.Entry, commit.Verdict) {
	if dropped.Len() == 0 {
		return nil, write(list, kept)
	}
	drop, err := pending.NewDrop(s.driver, list.Target, dropped)
	if err != nil {
		return nil, commit.Fail(err)
	}
	verdict := drop.Store(ctx, s.driver, func(extended commit.Target) commit.Verdict {
		list.Target = extended
		return write(list, kept)
	})
	return []pending.Entry{drop.Entry}, verdict
}

// pendingData is what a list has pending, as it was read.
type pendingData struct {
	ledgers []ledgerinfo.Ledger
	entries []pending.Entry // the entries that hold the ledgers
	garbage []string        // the paths of staged parts, and of entries whose data is deleted
	done    []string        // the IDs of the entries in garbage

	damage       error    // why other entries cannot be read
	damagedNodes []string // the paths of the entries that cannot be read
}

// readPending reads a list's entries. Those that done names are garbage, and are not read.
func (s *Store) readPending(ctx context.Context, list Name, done []string) (p pendingData, _ error) {
	dir, err := pending.Read(ctx, s.driver, list.Path())
	if err != nil {
		return p, fmt.Errorf("its pending ledgers: %w", err)
	}
	p.garbage = dir.Staged
	for _, entry := range dir.Entries {
		if slices.Contains(done, entry.ID) {
			p.garbage, p.done = append(p.garbage, entry.Nodes...), append(p.done, entry.ID)
			continue
		}
		switch ledgers, err := entry.Ledgers(ctx, s.driver, s.codec); {
		case isUnreadable(err):
			p.damage, p.damagedNodes = errors.Join(p.damage, err), append(p.damagedNodes, entry.Nodes...)
		case err != nil:
			return p, err
		default:
			p.ledgers, p.entries = append(p.ledgers, ledgers...), append(p.entries, entry)
		}
	}
	return p, nil
}

// isUnreadable reports whether err says that a record is there, and that no retry will decode it.
func isUnreadable(err error) bool {
	return errors.Is(err, ErrCorrupt) || errors.Is(err, ErrNewerFormat) ||
		errors.Is(err, ErrTooLarge) && !errors.Is(err, ErrUnavailable)
}

// due returns the pending ledgers and those just dropped, in order and each once. It leaves out
// a ledger that has been put back in the list, whose data must not be deleted.
func (p pendingData) due(dropped, kept ledgerinfo.Info) ledgerinfo.Info {
	unlisted := slices.DeleteFunc(slices.Clone(p.ledgers), func(l ledgerinfo.Ledger) bool {
		_, isKept := kept.Find(l.ID)
		_, isDropped := dropped.Find(l.ID)
		return isKept || isDropped
	})
	return dropped.Put(unlisted...)
}

// unneededRefs returns the data that the dropped ledgers refer to, and no kept ledger does.
func unneededRefs(dropped, kept ledgerinfo.Info) (refs []ledgerinfo.Ref) {
	// Only the object of an offload segment can be shared. Any other is named after its ledger.
	mayShare := false
	count := 0 // of the refs, about; it spares a large trim the copies of a growing slice
	for l := range dropped.All() {
		o := l.Offload.Or(ledgerinfo.Offload{})
		mayShare = mayShare || o.SegmentCount() > 0
		if !o.BookKeeperDeleted.Or(false) {
			count++
		}
		if l.Offload.IsSet() {
			count += 2 // an object and its index
		}
	}
	refs = slices.AppendSeq(slices.Grow(refs, count), dropped.Refs())
	if !mayShare {
		return refs
	}
	taken := map[string]bool{} // the objects that are kept, or are among refs already
	for ref := range kept.Refs() {
		taken[ref.Object] = true
	}
	return slices.DeleteFunc(refs, func(ref ledgerinfo.Ref) bool {
		wasTaken := taken[ref.Object]
		taken[ref.Object] = true
		return wasTaken && ref.Kind == ledgerinfo.RefObject
	})
}

// deleteNodes removes pending nodes, on condition of head. The verdict is Stale if another client has removed one.
func (s *Store) deleteNodes(ctx context.Context, head []commit.Step, nodes []string) commit.Verdict {
	_, verdict := commit.ApplyInParts(ctx, s.driver, head, commit.Support(pending.Deletes(nodes)...))
	return verdict
}

func nodesOf(entries []pending.Entry) (nodes []string) {
	for _, entry := range entries {
		nodes = append(nodes, entry.Nodes...)
	}
	return nodes
}

// handedOut remembers the entries whose data a trim has given to its caller, until the next trim has
// cleared them. The zero value is ready for use, and safe for concurrent use.
type handedOut struct {
	mu     sync.Mutex
	byList map[Name][]string
}

func (h *handedOut) of(list Name) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byList[list]
}

func (h *handedOut) set(list Name, ids []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(ids) == 0 {
		delete(h.byList, list)
		return
	}
	if h.byList == nil {
		h.byList = map[Name][]string{}
	}
	h.byList[list] = ids
}

// pendingLists returns the lists under a prefix that may have pending data. Such a list need not exist.
func (s *Store) pendingLists(ctx context.Context, p prefix) (names []Name, _ error) {
	paths, err := pending.Lists(ctx, s.driver)
	for _, path := range paths {
		if name := (Name{list: strings.TrimPrefix(path, ledgersRoot+"/")}); p.selects(name) {
			names = append(names, name)
		}
	}
	if err != nil {
		err = fmt.Errorf("the directories of pending ledgers: %w", err)
	}
	return names, err
}

// pendingRefs returns what a list's next trim would hand out, if it dropped nothing more.
func (s *Store) pendingRefs(ctx context.Context, name Name) ([]ledgerinfo.Ref, error) {
	p, err := s.readPending(ctx, name, nil)
	if err := cmp.Or(err, p.damage); err != nil || len(p.ledgers) == 0 {
		return nil, err
	}
	list, err := s.Ledgers().read(ctx, name.Path(), s.Ledgers().rules.decoder())
	if ignoreNotFound(err) != nil {
		return nil, fmt.Errorf("its ledger list may refer to them: %w", err)
	}
	return unneededRefs(p.due(ledgerinfo.Info{}, list.value), list.value), nil
}
