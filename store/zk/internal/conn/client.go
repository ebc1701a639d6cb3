// Package conn keeps a session with a ZooKeeper ensemble open, and makes calls on it.
//
// A [Client] dials the servers, supervises its [Session], and replaces one that fails or stalls.
// A Session limits the reads that it has in flight, shares barriers and watches among its
// callers, and translates the errors of the library, which is go-zookeeper/zk.
//
// The package never repeats a call on another session, because only the caller knows
// whether that is safe. Such a call fails with [ErrLost].
package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/zkurl"
)

// closeTimeout bounds each of the two waits of Close: for the cleanup, and for the server to end the session.
const closeTimeout = time.Second

// Config configures a [Client]. Only the credentials and TLS are optional.
type Config struct {
	Address        zkurl.Address
	Resolve        Resolver
	SessionTimeout time.Duration
	User, Password string
	SASL           bool // they are for SASL, and not for the digest scheme
	TLS            *tls.Config
	Logger         *slog.Logger

	// BufferSize must exceed the size of every request, or the library panics.
	BufferSize int

	// NewHandler is called for each session, before the session connects.
	NewHandler func(*Session) Handler

	// OnConnect is called before a new session is given to any caller. Its arguments are the
	// latest zxid that earlier sessions were told of, and the latest of the new one.
	OnConnect func(before, now int64)
}

// A Client keeps one session open, and replaces it whenever it fails or stalls.
//
// Reads never go back in time across sessions. A new session is published only after a barrier
// that began when the old session's socket was already closed. Whatever the old server
// had told us was committed by then, so the new server has it too.
type Client struct {
	config   Config
	life     context.Context // ends when Close begins
	end      context.CancelFunc
	stopped  chan struct{} // closed when run has returned
	sessions sync.WaitGroup

	opened     atomic.Uint32 // sessions so far
	throttled  atomic.Int64  // requests that were sent again after throttling
	reconnects atomic.Int64

	// Only the goroutine of run uses these two fields.
	servers      []zkurl.Server // in the order to try them
	silenceLimit silenceLimit

	mu      sync.Mutex
	current *Session      // may be nil or dead
	failed  failures      // why there is no session
	changed chan struct{} // closed when current or failed changes

	hadSession bool
}

// New returns a client at once, and dials in the background until Close.
func New(config Config) *Client {
	c := &Client{
		config:  config,
		servers: config.Address.Servers,
		stopped: make(chan struct{}),
		changed: make(chan struct{}),
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.moveLast(c.servers[rand.N(len(c.servers))]) // spreads clients over the servers
	go c.run()
	return c
}

// run connects, supervises the session, and connects again, until the client is closed.
func (c *Client) run() {
	defer close(c.stopped)
	var zxid int64 // the latest that any session has been told of
	for s := c.connect(); s != nil; {
		c.config.Logger.Info("connected to ZooKeeper", "server", s.Server.String())
		c.config.OnConnect(zxid, s.Zxid())
		c.publish(s, nil)
		c.moveLast(s.Server)
		spare := c.supervise(s)
		if spare == nil && c.life.Err() != nil {
			return
		}
		s.Abandon(s.Cause()) // the goroutine that ended s may not have closed the socket yet
		zxid = max(zxid, s.Zxid())
		if !s.renewed {
			c.config.Logger.Warn("lost the connection to ZooKeeper", "server", s.Server.String(), "reason", s.Cause())
		}
		s = spare
		if s == nil {
			sleep(c.life, backoff(0)) // a request that kills each session must not make us spin
			s = c.connect()
		}
	}
}

// connect dials until it has a session, or returns nil once the client is closed.
func (c *Client) connect() *Session {
	n := 0
	return c.dialAny(c.life, func(failed failures) {
		n++
		if n&(n-1) == 0 { // log only at powers of two
			c.config.Logger.Warn("cannot connect to ZooKeeper", "tries", n, "reason", failed.String())
		}
		c.publish(nil, failed)
	})
}

// moveLast rotates the servers so that srv is tried last when its session is to be replaced.
func (c *Client) moveLast(srv zkurl.Server) {
	next := slices.Index(c.servers, srv) + 1
	c.servers = slices.Concat(c.servers[next:], c.servers[:next])
}

// publish gives waiting callers a new session, or the reasons why there is none.
func (c *Client) publish(s *Session, failed failures) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s != nil && c.hadSession {
		c.reconnects.Add(1)
	}
	c.hadSession = c.hadSession || s != nil
	c.current, c.failed = s, failed
	close(c.changed)
	c.changed = make(chan struct{})
}

// Stats returns whether there is a live session, how many requests were sent again after
// throttling, and how many sessions there have been after the first.
func (c *Client) Stats() (connected bool, throttled, reconnects int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	connected = c.life.Err() == nil && c.current != nil && c.current.alive()
	return connected, c.throttled.Load(), c.reconnects.Load()
}

// Current returns the latest session without waiting, or nil if there is none.
func (c *Client) Current() *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// Backoff waits before a retry, for longer the more failures there have been.
// It returns false, without waiting any further, once the client is closed.
func (c *Client) Backoff(failures int) (open bool) {
	sleep(c.life, backoff(failures))
	return c.life.Err() == nil
}

// Session waits for a live session. It fails at once with errs.Permission while the servers
// refuse this client, or this client refuses their certificates.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	for {
		c.mu.Lock()
		s, failed, changed := c.current, c.failed, c.changed
		c.mu.Unlock()
		switch {
		case c.life.Err() != nil:
			return nil, backend.Unavailable(errs.Closed)
		case ctx.Err() != nil:
			return nil, c.Explain(ctx, backend.Unavailable(ctx.Err()))
		case s != nil && s.alive():
			return s, nil
		case failed.refused():
			return nil, refusal{failed}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-c.life.Done():
		}
	}
}

// Explain adds each server's dial error to err, if err is from a call that ctx cut short
// while no server was usable. It returns any other error unchanged.
func (c *Client) Explain(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, errs.Unavailable) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed == nil {
		return err
	}
	return fmt.Errorf("%w with no ZooKeeper server usable: %s", err, c.failed)
}

// Close refuses new calls, runs cleanup on the last session if there is one, and waits for every goroutine.
func (c *Client) Close(cleanup func(context.Context, *Session)) {
	c.end()
	<-c.stopped
	if s := c.current; s != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		cleanup(ctx, s)
		if ctx.Err() != nil {
			s.Abandon(errs.Closed)
		}
		s.close()
	}
	c.sessions.Wait()
}
