package zk

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// ZooKeeper cannot make a write conditional on a node's creation, and verify's answer ages while the
// request is on its way. Deletion counters close that window. They are empty nodes, whose versions count:
//
//   - A batch that deletes a node also moves the counters that cover it.
//   - A batch that relies on a stamp checks a counter that covers its node, at a version from before verify.
//
// So if a node is deleted after verify has seen it, the batch is refused, and is verified again.
//
// The root counter covers every node, and so costs a batch only one check. But a steady run of deletions
// would keep a distant writer from ever passing it. The first writer to be overtaken again and again
// therefore splits the root: it adds two families of children, and in each a hash of a node's path picks the child
// that covers it. A writer takes turns between the families, since it may share one child with a busy path.
const (
	rootCounter = zksize.RootCounter
	families    = 2

	overtakenBeforeSplit = 2
	// A write of very many nodes would check every child. After this many tries, it checks only those of its ends.
	overtakenBeforeNarrowing = 8

	// After the root has refused a batch, batches check the children for this long.
	busyPeriod = time.Second
)

// childCounter returns the counter that covers a path in a family. Every release must choose the same.
func childCounter(path string, family int) string {
	return counterName(family, byte(crc32.ChecksumIEEE([]byte(path))>>(8*family)))
}

func counterName(family int, n byte) string { return fmt.Sprintf("%s/%d%02x", rootCounter, family, n) }

// A counter is a deletion counter, as a session has read it.
type counter struct {
	version int32
	split   bool // it is the root, and has its children
	damaged bool // it is the root, and someone has deleted some of its children
}

// A counterCache holds the counters that a session watches. An outdated entry only costs a batch a try.
type counterCache struct {
	mu        sync.Mutex
	byPath    map[string]counter
	busyUntil time.Time
}

func (c *counterCache) noteEvent(path string) {
	if strings.HasPrefix(path, rootCounter) {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.byPath, path)
	}
}

// noteRefusal is for a batch that the check of a counter has failed.
func (c *counterCache) noteRefusal(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byPath, path)
	delete(c.byPath, rootCounter)
	c.busyUntil = time.Now().Add(busyPeriod)
}

func (c *counterCache) isBusy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.busyUntil)
}

func (s *session) counter(ctx context.Context, path string) (counter, error) {
	cache := &s.counters
	cache.mu.Lock()
	c, cached := cache.byPath[path]
	cache.mu.Unlock()
	if cached {
		return c, nil
	}
	stat, err := conn.Call(ctx, s.Session, s.watchedStatRequest(path))
	if err != nil {
		return c, err
	}
	c = counter{version: stat.Version, split: stat.NumChildren >= families*zksize.CountersInAFamily}
	c.damaged = !c.split && stat.NumChildren > 0
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.byPath == nil {
		cache.byPath = make(map[string]counter)
	}
	cache.byPath[path] = c
	return c, nil
}

// A counterPlan is what one multi does with the counters.
type counterPlan struct {
	checks map[string]int32 // the versions to check, by path
	exist  bool             // the root exists, so deletions move it
	split  bool             // they move its children too
}

// planCounters reads the counters that a batch needs. It must come before verify.
func (d *driver) planCounters(ctx context.Context, m *multi, writes []*batch.Write) (counterPlan, error) {
	var deletes, relies bool
	overtaken := 0
	for _, w := range writes {
		deletes = deletes || slices.ContainsFunc(w.Ops, zksize.MovesCounters)
		// A write without a receipt checks a counter too, since only moving that can abort it.
		needsCheck := !m.hasReceipt() || slices.ContainsFunc(w.Ops, zksize.ChecksCounter)
		relies = relies || backend.Writes(w.Ops) && needsCheck
		overtaken = max(overtaken, timesOvertaken(w))
	}
	if !deletes && !relies {
		return counterPlan{}, nil
	}
	s := m.session
	root, err := d.readRootCounter(ctx, s, overtaken >= overtakenBeforeSplit)
	if errors.Is(err, errs.Quota) {
		// Nobody can rely on a counter that cannot be made, and an operator must be able to delete.
		return counterPlan{}, nil
	}
	if err != nil {
		return counterPlan{}, fmt.Errorf("read or create %s: %w", s.Chroot.Join(rootCounter), err)
	}

	plan := counterPlan{checks: map[string]int32{}, exist: true, split: root.split}
	if root.split && (overtaken > 0 || s.counters.isBusy()) {
		err = s.readChildCounters(ctx, writes, overtaken%families, plan.checks)
	}
	// A split moves the root. So a deletion that knows of no children, and so moves none, fails if there are any.
	if len(plan.checks) == 0 && (relies || !root.split) {
		plan.checks[rootCounter] = root.version
	}
	return plan, err
}

// readRootCounter creates the root if it is missing. With split, it also tries to add the children.
// It always tries to replace lost ones, since a write on its way may check a child that remains.
func (d *driver) readRootCounter(ctx context.Context, s *session, split bool) (counter, error) {
	root, err := s.counter(ctx, rootCounter)
	for tries := 0; errors.Is(err, errs.NotFound) && tries < maxVanished; tries++ {
		if err = d.createRootCounter(ctx, s); err == nil || errors.Is(err, errs.Exists) {
			root, err = s.counter(ctx, rootCounter)
		}
	}
	if err != nil || root.split || !split && !root.damaged {
		return root, err
	}
	// Without the children a write takes more tries, but is as safe.
	if err := d.splitRootCounter(ctx, s); err != nil && !errors.Is(err, errs.Exists) {
		d.log.Warn("deletions of other nodes may hold writes up", "counter", rootCounter, "reason", err)
	}
	s.counters.noteEvent(rootCounter)
	return s.counter(ctx, rootCounter)
}

func (d *driver) createRootCounter(ctx context.Context, s *session) error {
	if err := d.dirs.ensure(ctx, s, backend.Parent(rootCounter)); err != nil {
		return err
	}
	acl, err := d.acls.forCounter(ctx, s, rootCounter)
	if err != nil {
		return err
	}
	return s.Do(ctx, func() error {
		_, err := s.Conn.Create(s.Chroot.Join(rootCounter), []byte{}, zk.FlagPersistent, acl)
		return err
	})
}

func (d *driver) splitRootCounter(ctx context.Context, s *session) error {
	acl, err := d.acls.forCounter(ctx, s, counterName(0, 0))
	if err != nil {
		return err
	}
	present, err := conn.Call(ctx, s.Session, func() ([]string, error) {
		names, _, err := s.Conn.Children(s.Chroot.Join(rootCounter))
		return names, err
	})
	if err != nil {
		return err
	}
	requests := []any{s.moveCounter(rootCounter)}
	var ops []backend.Op
	for n := range families * zksize.CountersInAFamily {
		path := counterName(n/zksize.CountersInAFamily, byte(n))
		if slices.Contains(present, strings.TrimPrefix(path, rootCounter+"/")) {
			continue
		}
		ops = append(ops, backend.Op{Kind: backend.Create, Path: path})
		requests = append(requests, &zk.CreateRequest{Path: s.Chroot.Join(path), Data: []byte{}, Acl: acl})
	}
	if len(ops) == 0 {
		return nil // another writer has just added them
	}
	sizer := d.Sizer
	sizer.ACL = max(sizer.ACL, wireSize(acl))
	if err := sizer.Fits(ops); err != nil {
		return err
	}
	return s.Do(ctx, func() error {
		_, err := s.Conn.Multi(requests...)
		return err
	})
}

// readChildCounters fills checks with the children that cover the nodes on whose stamps writes rely.
// They are all of one family, since a request's size allows for no more.
func (s *session) readChildCounters(
	ctx context.Context, writes []*batch.Write, family int, checks map[string]int32,
) error {
	for _, w := range writes {
		stamped := slices.DeleteFunc(slices.Clone(w.Ops), func(op backend.Op) bool { return !zksize.ChecksCounter(op) })
		if timesOvertaken(w) >= overtakenBeforeNarrowing && len(stamped) > 3 {
			// A write's target comes first, and then the check of its list or stream. A deleted target comes last.
			stamped = []backend.Op{stamped[0], stamped[1], stamped[len(stamped)-1]}
		}
		for _, op := range stamped {
			checks[childCounter(op.Path, family)] = 0
		}
	}
	paths := slices.Collect(maps.Keys(checks))
	read := make([]counter, len(paths))
	err := parallel.Do(len(paths), len(paths), func(i int) (err error) {
		read[i], err = s.counter(ctx, paths[i])
		if errors.Is(err, errs.NotFound) { // someone has deleted it, which the check will show
			return nil
		}
		return err
	})
	for i, path := range paths {
		checks[path] = read[i].version
	}
	return err
}

// moved returns the counters that cover the nodes which ops delete.
func (plan counterPlan) moved(ops []backend.Op) []string {
	var paths []string
	for _, op := range ops {
		if !plan.exist || !zksize.MovesCounters(op) {
			continue
		}
		paths = append(paths, rootCounter)
		for family := 0; plan.split && family < families; family++ {
			paths = append(paths, childCounter(op.Path, family))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (s *session) moveCounter(path string) *zk.SetDataRequest {
	return &zk.SetDataRequest{Path: s.Chroot.Join(path), Data: []byte{}, Version: conn.AnyVersion}
}

func timesOvertaken(w *batch.Write) int {
	if w.Notes == nil { // most writes never fail, and are spared the allocation
		return 0
	}
	return failuresOf(w).overtaken
}

// handleRefusedCounter has the writes of a multi retried, whose check or move of a counter the server has refused.
func (d *driver) handleRefusedCounter(m *multi, path string) {
	writes := m.writes()
	m.session.counters.noteRefusal(path)
	switch {
	case errors.Is(m.err, errs.Conflict):
		for _, w := range writes {
			failuresOf(w).overtaken++
		}
		if path != rootCounter {
			batch.Halve(writes) // fewer writes check fewer children
		}
	case errors.Is(m.err, errs.NotFound):
		for _, w := range writes {
			noteVanished(w)
		}
	case len(writes) > 1:
		batch.Halve(writes) // only those that delete need to write the counter
	default:
		batch.Fail(writes, fmt.Errorf("%s: %w", m.session.Chroot.Join(path), m.err))
	}
}
