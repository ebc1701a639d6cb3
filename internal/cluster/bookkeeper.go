package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

const (
	bookKeeperRoot = backend.BookKeeperRoot
	layoutPath     = bookKeeperRoot + "/LAYOUT"
	bookiesPath    = bookKeeperRoot + "/available"
	readOnly       = "readonly" // the folder among the bookies that holds those whose disks are full
)

// Ledger reads a ledger's metadata. One that BookKeeper does not have is no error.
func (c *Cluster) Ledger(ctx context.Context, id int64) (Ledger, error) {
	if id < 0 {
		return Ledger{ID: id}, nil
	}
	node, err := c.getFresh(ctx, c.bookKeeper, LedgerPath(id))
	if errors.Is(err, errs.NotFound) {
		return Ledger{ID: id}, c.checkLayout(ctx)
	}
	if err != nil {
		return Ledger{ID: id}, err
	}
	l := ledgerIn(id, node, nil)
	if l.State == Unreadable {
		return Ledger{ID: id}, unreadablef("%s is in no known format", LedgerPath(id))
	}
	return l, nil
}

// LedgerPath returns where BookKeeper's default, hierarchical layout keeps a ledger.
func LedgerPath(id int64) string {
	if id < math.MaxInt32 {
		d := fmt.Sprintf("%010d", id)
		return fmt.Sprintf("%s/%s/%s/L%s", bookKeeperRoot, d[:2], d[2:6], d[6:])
	}
	d := fmt.Sprintf("%019d", id)
	return fmt.Sprintf("%s/%s/%s/%s/%s/L%s", bookKeeperRoot, d[:3], d[3:7], d[7:11], d[11:15], d[15:])
}

// hierarchical matches the layouts that LedgerPath holds for.
var hierarchical = regexp.MustCompile(`\.(Hierarchical|LegacyHierarchical|Pulsar)LedgerManagerFactory\b`)

var errNoBookKeeper = unreadablef("there is nothing in %s here; say where BookKeeper's metadata is", bookKeeperRoot)

// checkLayout returns nil if a missing node proves that BookKeeper lacks the ledger.
func (c *Cluster) checkLayout(ctx context.Context) error {
	if c.layoutKnown.Load() {
		return nil
	}
	layout, err := get(ctx, c.bookKeeper, layoutPath)
	found := err == nil
	if errors.Is(err, errs.NotFound) { // Pulsar's own driver for BookKeeper writes none
		var nodes []string
		nodes, err = children(ctx, c.bookKeeper, bookKeeperRoot)
		found = len(nodes) > 0
	}
	switch {
	case err != nil:
		return err
	case !found:
		return errNoBookKeeper
	case len(layout.Data) > 0 && !hierarchical.Match(layout.Data):
		return unreadablef("%s is %.100q, and only the hierarchical layout is known", layoutPath, layout.Data)
	}
	c.layoutKnown.Store(true)
	return nil
}

// lacksBookies reports whether too few bookies are writable for another ledger like l.
func (c *Cluster) lacksBookies(ctx context.Context, l Ledger) (bool, error) {
	names, err := c.bookKeeper.Children(ctx, bookiesPath)
	if errors.Is(err, errs.NotFound) {
		return false, nil
	}
	writable := slices.DeleteFunc(names, func(name string) bool { return name == readOnly })
	return len(writable) < int(l.ensembleSize), readError(bookiesPath, err)
}

// liveBookies returns the bookies that can be read from.
func (c *Cluster) liveBookies(ctx context.Context) (bookies, error) {
	alive := bookies{}
	for _, dir := range []string{bookiesPath, bookiesPath + "/" + readOnly} {
		names, err := children(ctx, c.bookKeeper, dir)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			alive[name] = true
		}
	}
	delete(alive, readOnly)
	return alive, nil
}

// folderOrLedger matches the nodes of the hierarchical layout. Those that it leaves out hold
// bookies, cookies and the like.
var folderOrLedger = regexp.MustCompile(`^(\d{2,4}|L\d{4})$`)

// ledgerIDs lists every ledger, in ascending order.
func (c *Cluster) ledgerIDs(ctx context.Context) (ids []int64, _ error) {
	const width = 16 // a folder has up to 10,000 children
	digitsOnly := strings.NewReplacer(bookKeeperRoot, "", "/", "", "L", "")
	var mu sync.Mutex
	for level := []string{bookKeeperRoot}; len(level) > 0; {
		var folders []string
		err := parallel.Do(len(level), width, func(i int) error {
			names, err := children(ctx, c.bookKeeper, level[i])
			firstDigits := digitsOnly.Replace(level[i])
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				lastDigits, isLedger := strings.CutPrefix(name, "L")
				switch id, err := strconv.ParseInt(firstDigits+lastDigits, 10, 64); {
				case err != nil || !folderOrLedger.MatchString(name):
				case isLedger:
					ids = append(ids, id)
				default:
					folders = append(folders, level[i]+"/"+name)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		level = folders
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
