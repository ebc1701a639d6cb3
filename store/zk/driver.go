package zk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/internal/storage/zkurl"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// driver implements backend.Driver on a conn.Client. Reads go straight to the session,
// and writes go through a batch.Queue to driver.send.
type driver struct {
	zksize.Sizer
	client   *conn.Client
	log      *slog.Logger
	history  *history
	counters counters
	writes   *batch.Queue
	acls     aclSource
	dirs     directories
	closing  sync.Once
}

func newDriver(addr zkurl.Address, opts Options, resolve conn.Resolver) *driver {
	acls := newACLSource(opts)
	d := &driver{
		Sizer:   zksize.Sizer{Limit: opts.MaxRequestSize, Chroot: len(addr.Chroot), ACL: opts.aclSize()},
		log:     opts.Logger,
		history: newHistory(),
		acls:    acls,
		dirs:    directories{acls: acls, made: make(map[string]int64)},
	}
	d.client = conn.New(conn.Config{
		Address:        addr,
		Resolve:        resolve,
		SessionTimeout: opts.SessionTimeout,
		User:           opts.User,
		Password:       opts.Password,
		SASL:           opts.SASL,
		TLS:            opts.TLS,
		Logger:         opts.Logger,
		BufferSize:     max(opts.MaxRequestSize, 2*backend.MaxPath+opts.aclSize()) + 1024,
		NewHandler:     func(s *conn.Session) conn.Handler { return &session{Session: s, history: d.history} },
		OnConnect:      d.history.compareSessions,
	})
	d.writes = batch.New(batch.Config{Size: d.Size, Limit: d.Limit, Width: batchesInFlight, Send: d.send})
	return d
}

// checkChroot waits for the first session, and fails if the chroot does not exist.
func (d *driver) checkChroot(ctx context.Context) error {
	_, err := retry(ctx, d, func(s *session) (*zk.Stat, error) {
		stat, err := s.stat(ctx, "/")
		switch {
		case errors.Is(err, errs.NotFound):
			return nil, fmt.Errorf("chroot %s %w: create it first, as with zkCli.sh create %[1]s", s.Chroot, err)
		case errors.Is(err, errs.Permission):
			return nil, nil // the chroot exists, and the nodes below it may be readable
		}
		return stat, err
	})
	return err
}

// readPath validates a user's path, counts the call in Stats, and runs read with retries.
func readPath[T any](ctx context.Context, d *driver, path string, read func(*session) (T, error)) (T, error) {
	if err := backend.CheckPath(path); err != nil {
		var zero T
		return zero, err
	}
	d.counters.enter()
	defer d.counters.leave()
	return retry(ctx, d, read)
}

func (d *driver) Get(ctx context.Context, path string) (backend.Node, error) {
	n, err := readPath(ctx, d, path, func(s *session) (node, error) {
		// With a guessed size, the read gate admits up to 128 reads at once. Where a node can have many
		// megabytes, that many replies could fill the server's heap, so the size is read first.
		mayBeHuge := d.Limit > zksize.StockLimit && !strings.HasPrefix(path, backend.BookKeeperRoot+"/")
		if _, known := s.history.sizeOf(path); !known && mayBeHuge {
			if _, err := s.gatedStat(ctx, path); err != nil {
				return node{}, err
			}
		}
		return conn.CallGated(ctx, s.Session, func() int {
			size, _ := s.history.sizeOf(path)
			return size
		}, s.getRequest(path))
	})
	if err != nil {
		return backend.Node{}, err
	}
	return backend.Node{Stat: statOf(n.stat), Data: n.data}, nil
}

func (d *driver) Stat(ctx context.Context, path string) (backend.Stat, error) {
	stat, err := readPath(ctx, d, path, func(s *session) (*zk.Stat, error) {
		return s.gatedStat(ctx, path)
	})
	if err != nil {
		return backend.Stat{}, err
	}
	return statOf(stat), nil
}

func (d *driver) Children(ctx context.Context, path string) ([]string, error) {
	return readPath(ctx, d, path, func(s *session) ([]string, error) {
		return conn.CallGated(ctx, s.Session, func() int { return unknownReplySize }, func() ([]string, error) {
			names, _, err := s.Conn.Children(s.Chroot.Join(path))
			return names, err
		})
	})
}

func (d *driver) Watch(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	notify = onlyOnce(notify) // each session that is tried may call notify
	return readPath(ctx, d, path, func(s *session) (func(), error) { return s.Watch(ctx, path, notify) })
}

func (d *driver) WatchChildren(ctx context.Context, path string, notify func(changed bool)) (stop func(), err error) {
	notify = onlyOnce(notify)
	return readPath(ctx, d, path, func(s *session) (func(), error) { return s.watchChildren(ctx, path, notify) })
}

func onlyOnce(notify func(changed bool)) func(bool) {
	var once sync.Once
	return func(changed bool) { once.Do(func() { notify(changed) }) }
}

func (d *driver) Sync(ctx context.Context) error {
	d.counters.enter()
	defer d.counters.leave()
	if err := d.writes.AwaitUnresolved(ctx); err != nil {
		return d.client.Explain(ctx, err)
	}
	_, err := retry(ctx, d, func(s *session) (struct{}, error) { return struct{}{}, s.Barrier(ctx) })
	return err
}

func (d *driver) Commit(ctx context.Context, ops []backend.Op) ([]backend.Stamp, error) {
	if err := backend.CheckOps(ops); err != nil {
		return nil, err
	}
	if err := d.Fits(ops); err != nil {
		return nil, err
	}
	d.counters.enter()
	defer d.counters.leave()
	// Fail here if the servers refuse this client. In the queue, the write could wait
	// indefinitely behind an unresolved write, which cannot be settled without a session.
	if _, err := d.session(ctx); err != nil {
		return nil, err
	}
	if err := d.history.restored(); err != nil {
		return nil, err
	}
	stamps, err := d.writes.Commit(ctx, ops)
	d.pruneAfter(ctx, ops, err == nil)
	return stamps, d.client.Explain(ctx, err)
}

func (d *driver) Restored() error { return d.history.restored() }

func (d *driver) Close() error {
	d.closing.Do(func() {
		d.writes.Close()
		d.client.Close(func(ctx context.Context, s *conn.Session) { d.removeReceipts(ctx, s.Handler.(*session)) })
		d.writes.Wait()
	})
	return nil
}
