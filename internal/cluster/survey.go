package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"unique"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// readWidth is how many small nodes a survey asks for at a time. The backend's own bound on
// the bytes in flight applies as well.
const readWidth = 256

// A Survey is all of BookKeeper's ledgers, by ID and by the topic that each is labelled for.
// It takes about 60 bytes for each. Only Update and UpdateCatalog may not run beside other calls.
//
// A survey is not of one moment, and the records are read after it. So a mismatch between the
// two means something only if it is there again after an Update.
type Survey struct {
	cluster *Cluster
	opts    SurveyOptions

	// Err says why the survey has no ledgers. It matches ErrUnreadable.
	Err error

	ledgers   []Ledger // in ascending order of ID
	owners    map[unique.Handle[label]]List
	byOwner   map[List][]int32 // indexes into ledgers
	noBookies bool
	catalog
}

// SurveyOptions configure a Survey.
type SurveyOptions struct {
	// ParseList returns the list with a path or a topic's name, or nil if there can be none.
	ParseList func(string) List
	// Progress, if set, is told how many ledgers have been read. It must be safe for concurrent use.
	Progress func(read, total int)
}

// Survey reads BookKeeper's metadata. It fails only if a backend does; see Survey.Err.
func (c *Cluster) Survey(ctx context.Context, opts SurveyOptions) (*Survey, error) {
	s := &Survey{cluster: c, opts: opts, owners: map[unique.Handle[label]]List{}}
	return s, s.Update(ctx, nil)
}

// Update finds the ledgers that have been made or deleted since the last call. Of the ledgers
// that the given lists may own, it also reads again those whose metadata can have changed.
func (s *Survey) Update(ctx context.Context, lists []List) error {
	wanted := map[List]bool{nil: true} // a ledger without a label may be anyone's
	for _, list := range lists {
		wanted[list] = true
	}
	ledgers, alive, err := s.cluster.readLedgers(ctx, 0, s.opts.Progress, func(id int64) (Ledger, bool) {
		l := s.find(id)
		isFinal := l.State == Closed && !l.stranded
		return l, l.State != Missing && (isFinal || !wanted[s.OwnerOf(l)])
	})
	if err != nil && !errors.Is(err, ErrUnreadable) {
		return err
	}
	s.ledgers, s.noBookies, s.Err = ledgers, len(alive) == 0, err
	s.byOwner = map[List][]int32{}
	for i, l := range ledgers {
		owner, parsed := s.owners[l.labels]
		if !parsed {
			owner = s.opts.ParseList(l.label().owner)
			s.owners[l.labels] = owner
		}
		s.byOwner[owner] = append(s.byOwner[owner], int32(i))
	}
	return nil
}

// readLedgers returns the ledgers from an ID on, and the live bookies. It reads those ledgers that known does not give.
func (c *Cluster) readLedgers(
	ctx context.Context, from int64, progress func(read, total int), known func(id int64) (Ledger, bool),
) ([]Ledger, bookies, error) {
	if err := c.checkLayout(ctx); err != nil {
		return nil, nil, err
	}
	if err := c.bookKeeper.Sync(ctx); err != nil {
		return nil, nil, err
	}
	alive, errBookies := c.liveBookies(ctx)
	ids, errIDs := c.ledgerIDs(ctx)
	if err := cmp.Or(errBookies, errIDs); err != nil {
		return nil, nil, err
	}
	first, _ := slices.BinarySearch(ids, from)
	ids = ids[first:]

	ledgers := make([]Ledger, len(ids))
	var read atomic.Int64
	err := parallel.Do(len(ids), readWidth, func(i int) (err error) {
		var ok bool
		if ledgers[i], ok = known(ids[i]); !ok {
			ledgers[i], err = c.readListedLedger(ctx, ids[i], alive)
		}
		if progress != nil {
			progress(int(read.Add(1)), len(ids))
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return slices.DeleteFunc(ledgers, func(l Ledger) bool { return l.State == Missing }), alive, nil
}

func (c *Cluster) readListedLedger(ctx context.Context, id int64, alive bookies) (Ledger, error) {
	node, err := get(ctx, c.bookKeeper, LedgerPath(id))
	if errors.Is(err, errs.NotFound) {
		return Ledger{}, nil // it has been deleted since the listing
	}
	return ledgerIn(id, node, alive), err
}

// Settle gives brokers the time to finish what they were in the middle of, such as listing a
// ledger that they have made, and then updates the survey for the given lists.
func (s *Survey) Settle(ctx context.Context, lists []List) error {
	if s.IsEmpty() {
		return nil
	}
	if err := backend.Sleep(ctx, rolloverTime); err != nil {
		return err
	}
	if err := s.Update(ctx, lists); err != nil {
		return err
	}
	return s.UpdateCatalog(ctx, s.scope)
}

// IsEmpty reports whether the store has nothing to do with Pulsar or BookKeeper. It is valid after UpdateCatalog.
func (s *Survey) IsEmpty() bool {
	return errors.Is(s.Err, errNoBookKeeper) && !s.besidePulsar && s.cluster.bookKeeper == s.cluster.local
}

// Gaps says what the survey could not read, and so what has not been checked.
func (s *Survey) Gaps() (gaps []string) {
	if s.IsEmpty() {
		return nil
	}
	if s.Err != nil {
		gaps = append(gaps, fmt.Sprintf("the records were not checked against BookKeeper: %v", s.Err))
	} else if s.noBookies {
		gaps = append(gaps, "no bookie is registered, so it was not checked whether each ledger's bookies are alive")
	}
	if s.schemasErr != nil {
		gaps = append(gaps, fmt.Sprintf("the schemas were not checked: %v", s.schemasErr))
	}
	if s.partitionsErr != nil {
		gaps = append(gaps, fmt.Sprintf("the partitions were not checked: %v", s.partitionsErr))
	}
	return gaps
}

// Len returns the number of ledgers, or -1 if they could not be read.
func (s *Survey) Len() int {
	if s.Err != nil {
		return -1
	}
	return len(s.ledgers)
}

// OwnerOf returns the list that a ledger of the survey is labelled for, or nil.
func (s *Survey) OwnerOf(l Ledger) List { return s.owners[l.labels] }

// Owners yields the lists that a ledger is labelled for or that have a schema. Such a list need not exist.
func (s *Survey) Owners() iter.Seq[List] {
	owners := map[List]bool{}
	for owner := range s.byOwner {
		owners[owner] = true
	}
	for owner := range s.schemas {
		owners[owner] = true
	}
	delete(owners, nil)
	return maps.Keys(owners)
}

// LabelledFor yields a list's ledgers of every role, in ascending order. For nil, it yields those without an owner.
func (s *Survey) LabelledFor(list List) iter.Seq[Ledger] {
	return func(yield func(Ledger) bool) {
		for _, i := range s.byOwner[list] {
			if !yield(s.ledgers[i]) {
				return
			}
		}
	}
}

// withRole is LabelledFor for one role.
func (s *Survey) withRole(list List, r role) (ledgers []Ledger) {
	for l := range s.LabelledFor(list) {
		if l.role() == r {
			ledgers = append(ledgers, l)
		}
	}
	return ledgers
}

// find returns a ledger, whose State may be Missing.
func (s *Survey) find(id int64) Ledger {
	i, found := slices.BinarySearchFunc(s.ledgers, id, func(l Ledger, id int64) int { return cmp.Compare(l.ID, id) })
	if !found {
		return Ledger{ID: id}
	}
	return s.ledgers[i]
}

// isAnothers reports whether a ledger's label shows that it was not made for a list, in a role.
// A ledger that Pulsar did not make may be that of a broker of another kind, which has the list.
func (s *Survey) isAnothers(l Ledger, list List, r role) bool {
	return l.role() != roleUnlabelled && l.role() != roleNotPulsars && (l.role() != r || s.OwnerOf(l) != list)
}

// has reports whether BookKeeper has a ledger that may be a list's, in a role.
func (s *Survey) has(id int64, list List, r role) bool {
	l := s.find(id)
	return l.State != Missing && !s.isAnothers(l, list, r)
}
