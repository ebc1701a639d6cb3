package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

const (
	historyLength = 30_000
	rollovers     = 100
	timeout       = 30 * time.Second
)

// The stream keeps its data forever, though this broker would keep it for a day.
var (
	brokerDefaults = stream.Config{RetentionMaxAge: optional.Of(24 * time.Hour), CompactEnabled: optional.Of(true)}
	overrides      = stream.Config{
		RetentionMaxAge: optional.Of[time.Duration](0),
		SegmentMaxBytes: optional.Of[int64](128 << 20),
	}
)

// demo runs one stream through its life, in one format.
type demo struct {
	out    io.Writer
	name   store.Name
	format codec.Format

	dial   func(context.Context) (store.Backend, error)
	shared bool // the store is a ZooKeeper that others use, not a temporary file

	last store.Event // the latest event of a ledger list; a real broker would feed events to its metrics
}

func (d *demo) run(ctx context.Context) (err error) {
	s, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Fprintf(d.out, "%v format, stream %v\n", d.format, d.name)
	if _, err := s.Streams().Create(ctx, d.name, stream.Stream{Config: overrides}); err != nil {
		return err
	}
	if d.shared {
		// The connection that made the namespace's folders removes them with the
		// stream. Any other connection would leave them for the server to reap.
		defer func() { err = errors.Join(err, d.cleanUp(context.WithoutCancel(ctx), s)) }()
	}

	p, err := acquire(ctx, s, d.name) // a stream of one partition gives its list its own name
	if err != nil {
		return err
	}
	if err := d.buildUp(ctx, p); err != nil {
		return err
	}
	if err := d.rollOver(ctx, p); err != nil {
		return err
	}

	if !d.shared {
		s.Close() // a file has one user at a time
	}
	restarted, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer restarted.Close()
	if p, err = d.verify(ctx, restarted, p); err != nil {
		return err
	}

	second := restarted
	if d.shared {
		second = s // on ZooKeeper, the second broker has a connection of its own
	}
	if p, err = d.handOver(ctx, p, second); err != nil {
		return err
	}
	return d.trim(ctx, second, p)
}

func (d *demo) cleanUp(ctx context.Context, s *store.Store) error {
	return s.Destroy(ctx, d.name, deleteData)
}

// deleteData is where a real broker deletes ledgers and offloaded objects. This example's ledgers have no data.
func deleteData(context.Context, store.Name, []ledgerinfo.Ref) error { return nil }

// connect opens the store, as a broker does when it starts.
func (d *demo) connect(ctx context.Context) (*store.Store, error) {
	opts := codec.Default().Options()
	opts.Format = d.format
	c, err := codec.New(opts)
	if err != nil {
		return nil, err
	}
	backend, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	return store.New(backend, store.Options{
		Codec:          c,
		StreamDefaults: brokerDefaults,
		Timeout:        timeout,
		Observer:       d.observe,
	})
}

func (d *demo) observe(e store.Event) {
	if e.Kind == store.KindLedgers {
		d.last = e
	}
}

func (d *demo) buildUp(ctx context.Context, p *partition) error {
	for n := historyLength; ; n = n * 2 / 3 {
		err := p.owner.Update(ctx, func(ledgerinfo.Info) (ledgerinfo.Info, error) { return history(n), nil })
		if errors.Is(err, store.ErrTooLarge) && n > 1 {
			fmt.Fprintf(d.out, "  %d ledgers are over the server's limit, so trying fewer:\n    %v\n", n, err)
			continue
		}
		if err == nil {
			d.report(fmt.Sprintf("write %d offloaded ledgers", n), d.last.StoredBytes, d.last.Duration)
			fmt.Fprintf(d.out, "  %-30s %9d bytes\n", "(uncompressed)", d.last.PlainBytes)
		}
		return err
	}
}

func (d *demo) rollOver(ctx context.Context, p *partition) error {
	written := 0
	start := time.Now()
	for range rollovers {
		if err := p.fillAndRoll(ctx); err != nil {
			return err
		}
		written += d.last.StoredBytes
	}
	d.report(fmt.Sprintf("roll over, mean of %d", rollovers), written/rollovers, time.Since(start)/rollovers)
	return nil
}

// verify acquires the partition again, as a broker does after a restart.
func (d *demo) verify(ctx context.Context, s *store.Store, before *partition) (*partition, error) {
	start := time.Now()
	after, err := acquire(ctx, s, d.name)
	if err != nil {
		return nil, err
	}
	d.report("restart and acquire", d.last.StoredBytes, time.Since(start))
	ledgers := after.owner.Ledgers()
	settings, _ := after.owner.Settings()
	settingsBefore, _ := before.owner.Settings()
	if !ledgers.Equal(before.owner.Ledgers()) || settings != settingsBefore {
		return nil, errors.New("what was read is not what was written")
	}
	fmt.Fprintf(d.out, "  verified %d ledgers and the stream's overrides\n", ledgers.Len())
	for setting := range settings.All() {
		if setting.Source != stream.SourceDefault {
			fmt.Fprintf(d.out, "    %-20s %-10s %s\n", setting.Key, setting.Text, setting.Source)
		}
	}
	return after, nil
}

func (d *demo) report(what string, bytes int, took time.Duration) {
	fmt.Fprintf(d.out, "  %-30s %9d bytes %7.2f ms\n", what, bytes, took.Seconds()*1000)
}
