package main

import (
	"context"
	"errors"
	"sync"

	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

var errNotOwner = errors.New("this broker does not own the topic")

// A broker serves the topics that it has been told to take over. Which broker should own
// which topic is for a load balancer to decide: the latest takeover wins.
type broker struct {
	store   *store.Store
	ledgers ledgerDir
	topics  sync.Map // of store.Name to *topic
}

// create makes a topic, unless it exists.
func (b *broker) create(ctx context.Context, name store.Name, config stream.Config) error {
	_, err := b.store.Streams().Create(ctx, name, stream.Stream{Config: config})
	if errors.Is(err, store.ErrExists) {
		return nil
	}
	return err
}

func (b *broker) takeOver(ctx context.Context, name store.Name) (*topic, error) {
	t, err := acquireTopic(ctx, b.store, b.ledgers, name)
	if err != nil {
		return nil, err
	}
	b.topics.Store(name, t)
	go func() {
		<-t.owner.Done() // another broker has the topic, or it is deleted
		b.topics.CompareAndDelete(name, t)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.close()
	}()
	return t, nil
}

// with calls use on a topic that this broker owns.
func (b *broker) with(name store.Name, use func(*topic) error) error {
	found, ok := b.topics.Load(name)
	if !ok {
		return errNotOwner
	}
	t := found.(*topic)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		return errNotOwner
	}
	return use(t)
}

// destroy deletes a topic with its data, whoever owns it. After an error or a crash, call it again.
func (b *broker) destroy(ctx context.Context, name store.Name) error {
	files, err := b.ledgers.list(name) // some may never have been listed; see acquireTopic
	if err != nil {
		return err
	}
	if err := b.store.Destroy(ctx, name, b.ledgers.delete); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return b.ledgers.delete(ctx, name, files)
}
