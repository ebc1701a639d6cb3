package bolt

import (
	"context"
	"fmt"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
)

var errReadOnly = fmt.Errorf("%w: the store is open for reading only", errs.Permission)

// driver implements backend.Driver on a file.
type driver struct {
	zooKeeper zksize.Sizer // measures a request as ZooKeeper would, for Options.MaxRequestSize
	file      *file
	writes    *batch.Queue
	writeLock chan struct{} // is full while a batch is being written

	listeners      backend.Listeners
	childListeners backend.Listeners

	closed  chan struct{}
	closing sync.Once
	calls   sync.WaitGroup // counts the calls that are reading the file or adding a listener
	mu      sync.Mutex     // orders calls.Add before Close's Wait
}

func newDriver(f *file, limit int) *driver {
	d := &driver{
		zooKeeper: zksize.Sizer{Limit: limit, ACL: zksize.OpenACL},
		file:      f,
		writeLock: make(chan struct{}, 1),
		closed:    make(chan struct{}),
	}
	d.writes = batch.New(batch.Config{Size: d.Size, Limit: limit, Width: 1, Send: d.send, Uninterruptible: true})
	return d
}

// checkUsable returns an error if the driver is closed or ctx has ended.
func (d *driver) checkUsable(ctx context.Context) error {
	select {
	case <-d.closed:
		return backend.Unavailable(errs.Closed)
	case <-ctx.Done():
		return backend.Unavailable(ctx.Err())
	default:
		return nil
	}
}

// beginCall keeps the file open for a call. Unless it fails, the caller must call d.calls.Done.
func (d *driver) beginCall(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.checkUsable(ctx)
	if err == nil {
		d.calls.Add(1)
	}
	return err
}

// readTree calls find in a transaction that only reads.
func readTree[T any](
	ctx context.Context, d *driver, path string, find func(tree, string) (T, error),
) (found T, err error) {
	if err := backend.CheckPath(path); err != nil {
		return found, err
	}
	if err := d.beginCall(ctx); err != nil {
		return found, err
	}
	defer d.calls.Done()
	err = d.file.view(func(tx *bbolt.Tx) (err error) {
		found, err = find(treeOf(tx), path)
		return err
	})
	return found, err
}

func (d *driver) Get(ctx context.Context, path string) (backend.Node, error) {
	return readTree(ctx, d, path, tree.node)
}

func (d *driver) Stat(ctx context.Context, path string) (backend.Stat, error) {
	e, err := readTree(ctx, d, path, tree.entry)
	if err != nil {
		return backend.Stat{}, err
	}
	return e.Stat(), nil
}

func (d *driver) Children(ctx context.Context, path string) ([]string, error) {
	return readTree(ctx, d, path, tree.children)
}

// Sync has nothing to wait for: the lock leaves no other writer.
func (d *driver) Sync(ctx context.Context) error { return d.checkUsable(ctx) }

// Restored is nil, since nobody can replace the file while it is locked.
func (d *driver) Restored() error { return nil }

// SharedWithPulsar is false, since Pulsar cannot use a file.
func (d *driver) SharedWithPulsar(context.Context) (bool, error) { return false, nil }

// Size counts the paths and the data that a transaction writes.
func (d *driver) Size(ops []backend.Op) (size int) {
	for _, op := range ops {
		size += len(op.Path) + len(op.Data)
	}
	return size
}

// Fits measures ops as ZooKeeper does, so that a file can stand in for a server.
// ZooKeeper's measure is never less than Size.
func (d *driver) Fits(ops []backend.Op) error { return d.zooKeeper.Fits(ops) }

func (d *driver) Commit(ctx context.Context, ops []backend.Op) ([]backend.Stamp, error) {
	if err := backend.CheckOps(ops); err != nil {
		return nil, err
	}
	if err := d.Fits(ops); err != nil {
		return nil, err
	}
	if !backend.Writes(ops) {
		return readTree(ctx, d, "/", func(t tree, _ string) ([]backend.Stamp, error) {
			c := commit{tree: t, ops: ops}
			return c.apply()
		})
	}
	if err := d.checkUsable(ctx); err != nil {
		return nil, err
	}
	if d.file.db.IsReadOnly() {
		return nil, errReadOnly
	}
	return d.writes.Commit(ctx, ops)
}

func (d *driver) Watch(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	return d.listen(ctx, &d.listeners, path, notify)
}

func (d *driver) WatchChildren(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	return d.listen(ctx, &d.childListeners, path, notify)
}

func (d *driver) listen(
	ctx context.Context,
	ls *backend.Listeners,
	path string,
	notify func(changed bool),
) (func(), error) {
	if err := backend.CheckPath(path); err != nil {
		return nil, err
	}
	if err := d.beginCall(ctx); err != nil {
		return nil, err
	}
	defer d.calls.Done()
	return ls.Add(path, notify), nil
}

func (d *driver) Close() (err error) {
	d.closing.Do(func() {
		d.mu.Lock()
		close(d.closed)
		d.mu.Unlock()

		d.writes.Close()
		d.writes.Wait()
		d.calls.Wait()
		d.listeners.FireAll()
		d.childListeners.FireAll()
		err = d.file.close()
	})
	return err
}

// Forget has nothing to free.
func (*driver) Forget([]string) {}
