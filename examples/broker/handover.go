package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

const (
	day           = 24 * time.Hour
	subscriptions = 300
)

// handOver lets a second broker acquire the partition, and checks that the first broker is fenced.
func (d *demo) handOver(ctx context.Context, old *partition, second *store.Store) (*partition, error) {
	audit, err := old.subscribe(ctx, "audit", time.Now().Add(-60*day))
	if err != nil {
		return nil, err
	}
	next, err := acquire(ctx, second, d.name)
	if err != nil {
		return nil, err
	}
	resumed := next.resume()[audit.name]
	position, _ := resumed.cursor.MarkDelete()
	fmt.Fprintf(d.out, "  a second broker takes over %v, and resumes %s at %v\n",
		next.owner.Ledgers(), resumed.name, position)

	cursorErr := audit.consume(ctx)
	rolloverErr := old.fillAndRoll(ctx)
	_, trimErr := old.owner.Trim(ctx, store.TrimOptions{})
	for _, err := range []error{cursorErr, rolloverErr, trimErr} {
		if !errors.Is(err, store.ErrFenced) {
			return nil, errors.Join(errors.New("the first broker is not fenced"), err)
		}
	}
	fmt.Fprintln(d.out, "    the first one's cursor write, rollover and trim are all fenced")
	return next, resumed.consume(ctx)
}

// trim applies a shorter retention while subscriptions store their cursors without pause.
func (d *demo) trim(ctx context.Context, s *store.Store, p *partition) error {
	_, _, err := s.Streams().Modify(ctx, d.name, func(st stream.Stream) (stream.Stream, error) {
		st.Config.RetentionMaxAge = optional.Of(30 * day)
		return st, nil
	})
	if err != nil {
		return err
	}

	stop := consumeInBackground(ctx, p)
	start := time.Now()
	trimmed, err := p.owner.Trim(ctx, store.TrimOptions{Delete: deleteData})
	took := time.Since(start)
	if err := errors.Join(err, stop()); err != nil {
		return err
	}
	d.report(fmt.Sprintf("trim beside %d live cursors", subscriptions), d.last.StoredBytes, took)
	fmt.Fprintf(d.out, "    dropped %d ledgers by %s; %s holds back more\n",
		len(trimmed.Plan.Drop), trimmed.Plan.Rule, trimmed.Plan.HeldBy)
	return nil
}

// consumeInBackground runs many subscriptions until stop is called. It returns once all have started.
func consumeInBackground(ctx context.Context, p *partition) (stop func() error) {
	var started, ended sync.WaitGroup
	var stopped atomic.Bool
	failures := make([]error, subscriptions)
	for i := range subscriptions {
		started.Add(1)
		ended.Go(func() {
			s, err := p.subscribe(ctx, fmt.Sprint("consumer-", i), time.Now().Add(-day))
			started.Done()
			for err == nil && !stopped.Load() {
				err = s.consume(ctx)
			}
			failures[i] = err
		})
	}
	started.Wait()
	return func() error {
		stopped.Store(true)
		ended.Wait()
		return cmp.Or(failures...)
	}
}
