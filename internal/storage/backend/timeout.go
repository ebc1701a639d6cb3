package backend

import (
	"context"
	"time"
)

// timedDriver gives each call to a driver a deadline of its own.
type timedDriver struct {
	Driver
	timeout time.Duration
}

// WithTimeout returns d with a deadline for each call. A timeout of zero sets none.
func WithTimeout(d Driver, timeout time.Duration) Driver {
	if timeout == 0 {
		return d
	}
	return &timedDriver{d, timeout}
}

func timed[A, R any](ctx context.Context, d *timedDriver, call func(context.Context, A) (R, error), arg A) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return call(ctx, arg)
}

func (d *timedDriver) Get(ctx context.Context, path string) (Node, error) {
	return timed(ctx, d, d.Driver.Get, path)
}

func (d *timedDriver) Stat(ctx context.Context, path string) (Stat, error) {
	return timed(ctx, d, d.Driver.Stat, path)
}

func (d *timedDriver) Children(ctx context.Context, path string) ([]string, error) {
	return timed(ctx, d, d.Driver.Children, path)
}

func (d *timedDriver) Watch(ctx context.Context, path string, notify func(changed bool)) (func(), error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return d.Driver.Watch(ctx, path, notify)
}

func (d *timedDriver) WatchChildren(ctx context.Context, path string, notify func(changed bool)) (func(), error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return d.Driver.WatchChildren(ctx, path, notify)
}

func (d *timedDriver) Commit(ctx context.Context, ops []Op) ([]Stamp, error) {
	return timed(ctx, d, d.Driver.Commit, ops)
}

func (d *timedDriver) SharedWithPulsar(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return d.Driver.SharedWithPulsar(ctx)
}

func (d *timedDriver) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return d.Driver.Sync(ctx)
}
