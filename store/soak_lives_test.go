package store_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

// In the soak, some topics are destroyed and created again under living owners. Each life of such a
// topic has a number, which its owners put in all that they write. So a write that lands in a later life shows.

const soakMortals = 6

func mortalTopic(n int) store.Name { return name(fmt.Sprint("mortal-", n)) }

// dialFromAfar returns a store whose requests are on their way for long enough that a topic can be created again.
func (s *soak) dialFromAfar() *store.Store {
	var addrs []string
	for _, proxy := range s.proxies {
		addrs = append(addrs, zktest.Network{Delay: 100 * time.Millisecond}.To(s, proxy.Addr))
	}
	return zkRig(s.T, "zk://"+strings.Join(addrs, ",")+s.chroot, zk.Options{}).store(store.Options{})
}

// ownMortal keeps acquiring a topic, and writing it until it is fenced.
func (s *soak) ownMortal(ctx context.Context, on *store.Store, topic store.Name, rng *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(time.Duration(rng.IntN(50)) * time.Millisecond) {
		o, err := on.Acquire(ctx, topic)
		if err != nil {
			continue
		}
		cursor := cursorAt(0)
		cursor.Properties = cursor.Properties.With("life", tokenOf(o.Ledgers()))
		// Most writes are of the cursor, so that the list stays at the version which the next life's will have.
		for ctx.Err() == nil && !errors.Is(err, store.ErrFenced) {
			if err = o.PutCursor(ctx, fmt.Sprint("sub-", rng.IntN(20)), cursor); rng.IntN(30) == 0 {
				err = o.Update(ctx, unchanged)
			}
			time.Sleep(time.Duration(rng.IntN(5)) * time.Millisecond)
		}
	}
}

// renewMortal gives a topic one life after another, and checks each before it ends it.
func (s *soak) renewMortal(ctx context.Context, on *store.Store, topic store.Name, rng *rand.Rand) {
	persist := func(step func() error, done error) {
		for err := step(); err != nil && !errors.Is(err, done) && ctx.Err() == nil; err = step() {
			time.Sleep(10 * time.Millisecond)
		}
	}
	for life := int64(1); ctx.Err() == nil; life++ {
		var created store.Version
		persist(func() (err error) {
			created, err = on.Ledgers().Create(ctx, topic, s.value(0, life))
			return err
		}, store.ErrExists)
		if life%2 == 0 { // this brings the list to the version that the last life's owner expects
			_, _ = on.Ledgers().Update(ctx, topic, s.value(0, life), created)
		}
		time.Sleep(time.Duration(1000+rng.IntN(1000)) * time.Millisecond)
		persist(func() error { return s.checkLife(ctx, on, topic, life) }, nil)
		persist(func() error { return on.Destroy(ctx, topic, keepData) }, store.ErrNotFound)
		s.lives.Add(1)
	}
}

func (s *soak) checkLife(ctx context.Context, on *store.Store, topic store.Name, life int64) error {
	var info ledgerinfo.Info
	names, err := on.CursorsOf(ctx, topic)
	if err == nil {
		info, _, err = on.Ledgers().Get(ctx, topic)
	}
	if err == nil && tokenOf(info) != life {
		s.Errorf("%v has the list of life %d in life %d", topic, tokenOf(info), life)
	}
	for _, name := range names {
		cursor, _, err := on.Cursors().Get(ctx, name)
		if written, _ := cursor.Properties.Get("life"); err == nil && written != life {
			s.Errorf("%v was written in life %d, and is there in life %d", name, written, life)
		}
	}
	return err
}
