package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

const (
	demoMessages     = 500
	demoSubscription = "billing"
)

// demonstrate runs one topic through its life, with two brokers.
func demonstrate(ctx context.Context, out io.Writer, s *store.Store, ledgers ledgerDir, m *metrics) error {
	// A tenant of our own, so that a shared ZooKeeper is left as it was.
	name, err := store.ParseName("example-" + strings.ToLower(rand.Text()[:8]) + "/demo/orders")
	if err != nil {
		return err
	}
	first, second := &broker{store: s, ledgers: ledgers}, &broker{store: s, ledgers: ledgers}
	config := stream.Config{SegmentMaxBytes: optional.Of[int64](512), RetentionMaxMessages: optional.Of[int64](1)}
	if err := first.create(ctx, name, config); err != nil {
		return err
	}
	err = handOver(ctx, out, name, first, second)
	if err := errors.Join(err, second.destroy(context.WithoutCancel(ctx), name)); err != nil {
		return err
	}
	files, err := ledgers.list(name)
	fmt.Fprintf(out, "The topic is destroyed, and %d files are left.\n\n", len(files))

	fmt.Fprintf(out, "%-16s %10s %8s %12s\n", "CALL", "OPERATIONS", "BYTES", "MICROSECONDS")
	for _, call := range []string{"Store.Acquire", "Owner.Roll", "Owner.PutCursor", "Owner.Trim", "Store.Destroy"} {
		fmt.Fprintf(out, "%-16s %10v %8v %12v\n",
			call, m.Get(call+".operations"), m.Get(call+".bytes"), m.Get(call+".microseconds"))
	}
	return err
}

func handOver(ctx context.Context, out io.Writer, name store.Name, first, second *broker) error {
	old, err := first.takeOver(ctx, name)
	if err != nil {
		return err
	}
	if err := first.with(name, func(t *topic) error { return publishAndConsume(ctx, out, t) }); err != nil {
		return err
	}

	if _, err := second.takeOver(ctx, name); err != nil {
		return err
	}
	select {
	case <-old.owner.Done():
		fmt.Fprintln(out, "A second broker takes the topic over, and the first hears of it.")
	case <-ctx.Done():
		return ctx.Err()
	}
	return second.with(name, func(t *topic) error { return resumeAndTrim(ctx, out, t) })
}

func publishAndConsume(ctx context.Context, out io.Writer, t *topic) error {
	if err := t.subscribe(ctx, demoSubscription); err != nil {
		return err
	}
	var consumed []ledgerinfo.Position
	for n := 1; n <= demoMessages; n++ {
		p, err := t.publish(ctx, fmt.Sprint("order ", n))
		if err != nil {
			return err
		}
		if n != 400 && n != 450 {
			consumed = append(consumed, p)
		}
	}
	fmt.Fprintf(out, "A broker stores %d messages in %v, and all but two are acknowledged.\n",
		demoMessages, t.owner.Ledgers())
	return t.acknowledge(ctx, demoSubscription, consumed)
}

func resumeAndTrim(ctx context.Context, out io.Writer, t *topic) error {
	messages, err := t.receive(demoSubscription, receiveLimit)
	if err != nil {
		return err
	}
	for _, m := range messages {
		fmt.Fprintf(out, "It delivers %q again, from %v.\n", m.Body, m.Position)
	}
	if err := t.trim(ctx); err != nil {
		return err
	}
	files, err := t.ledgers.list(t.name)
	fmt.Fprintf(out, "A trim keeps %v for their sake, in %d files.\n", t.owner.Ledgers(), len(files))
	return err
}
