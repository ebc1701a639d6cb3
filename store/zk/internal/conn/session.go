package conn

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/storage/zkurl"
)

// A Session is one ZooKeeper session on one connection, and ends with that connection.
// The library's own reconnecting can deadlock and miss events, so it is never used.
//
// A session that fails is abandoned rather than closed. The server then keeps its ephemeral nodes
// until the session expires, and the driver needs those nodes to find out which writes were applied.
type Session struct {
	Server  zkurl.Server
	Chroot  zkurl.Chroot
	Number  uint32   // greater for each later session of a client
	Conn    *zk.Conn // to be used only inside Call, CallGated, Do, Run and Go
	Handler Handler

	client *Client
	sock   *socket

	gate         gate
	barriers     barriers
	watches      watches
	childWatches watches

	ready   chan struct{} // closed once the server has granted the session
	leaving chan struct{} // closed to have the library end the session at the server
	calls   sync.WaitGroup
	renewed bool // the session was ended on purpose; only Client.run uses this

	mu           sync.Mutex
	closing      bool          // no more calls may start
	pending      int           // calls without an answer
	pendingBytes int           // the size of their requests
	busySince    time.Duration // the clock when pending last rose from zero
	answeredUpTo time.Time     // when the latest request to be answered was sent
	roundTrip    time.Duration // a moving average
}

// A Handler is the state that the user of this package keeps for one session. It may set
// watches of its own through Session.Conn.
type Handler interface {
	// OnEvent is told of each watch that fires, before any later reply is delivered. It must not block.
	OnEvent(kind zk.EventType, path string)
	// Watches counts the handler's own watches: those that it would have to set again on a new session, and the rest.
	Watches() (used, unused int)
}

// start hands the socket to the library. It adds one goroutine to the client's wait group,
// which ends only after the library's goroutines and all calls of the session have.
func (s *Session) start() error {
	once := &oneConnection{sock: s.sock, exhausted: make(chan struct{})}
	config := s.client.config
	conn, events, err := zk.Connect([]string{s.Server.String()}, config.SessionTimeout,
		zk.WithHostProvider(once), zk.WithDialer(once.dial), zk.WithEventCallback(s.onEvent),
		zk.WithLogger(noLogger{}), zk.WithLogInfo(false), zk.WithMaxConnBufferSize(config.BufferSize))
	if err != nil {
		return err
	}
	s.Conn = conn
	s.client.sessions.Go(func() {
		// Closing the library before it has noticed a failure takes a second.
		select {
		case <-once.exhausted:
		case <-s.leaving:
		}
		conn.Close()
		s.Abandon(net.ErrClosed)
		s.refuseCalls()
		s.watches.listeners.FireAll()
		s.childWatches.listeners.FireAll()
		for open := true; open; {
			_, open = <-events
		}
		s.calls.Wait()
	})
	return nil
}

// onEvent is called by the library's reader goroutine, before that delivers any later reply.
func (s *Session) onEvent(e zk.Event) {
	path := s.Chroot.Trim(e.Path)
	s.Handler.OnEvent(e.Type, path) // first, so that a notified listener finds the handler up to date
	switch e.Type {
	case zk.EventSession:
		if e.State == zk.StateHasSession {
			close(s.ready)
		}
	case zk.EventNodeCreated, zk.EventNodeDataChanged:
		s.watches.fire(path)
	case zk.EventNodeChildrenChanged:
		s.childWatches.fire(path)
	case zk.EventNodeDeleted:
		s.childWatches.fire(path)
		s.watches.fire(path)
	}
}

func (s *Session) alive() bool           { return s.sock.life.Err() == nil }
func (s *Session) dead() <-chan struct{} { return s.sock.life.Done() }

// Cause returns why the session has ended, or nil while it is alive.
func (s *Session) Cause() error { return context.Cause(s.sock.life) }

// Abandon closes the socket without telling the server, which keeps the session until it expires.
func (s *Session) Abandon(cause error) { s.sock.fail(cause) }

func (s *Session) refuseCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
}

// close ends the session at the server too, or abandons it after closeTimeout. Pending calls
// must finish first, because the library has a data race between a reply and Close.
func (s *Session) close() {
	s.refuseCalls()
	timer := time.AfterFunc(closeTimeout, func() { s.Abandon(net.ErrClosed) })
	defer timer.Stop()
	s.calls.Wait()
	if s.alive() {
		close(s.leaving)
		<-s.dead()
	}
}

// Zxid returns the latest transaction that the server has reported on this session.
func (s *Session) Zxid() int64 { return s.sock.zxid.Load() }

// AnsweredUpTo returns when the latest request that has been answered was sent.
// Every watch event from before that time has been delivered.
func (s *Session) AnsweredUpTo() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.answeredUpTo
}

// RoundTrip returns a moving average of how long calls take.
func (s *Session) RoundTrip() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.roundTrip
}

// oneConnection serves as the library's list of servers and as its dialer. It provides one socket
// and fails every later dial, so the library cannot reconnect and just waits to be closed.
type oneConnection struct {
	sock      *socket
	asked     int
	exhausted chan struct{} // closed when the library wants a second connection
}

func (*oneConnection) Init([]string) error { return nil }
func (*oneConnection) Len() int            { return 1 }
func (*oneConnection) Connected()          {}

func (o *oneConnection) Next() (server string, pause bool) {
	o.asked++
	if o.asked == 2 {
		close(o.exhausted)
	}
	return "", o.asked > 1
}

func (o *oneConnection) dial(string, string, time.Duration) (net.Conn, error) {
	if o.asked > 1 {
		return nil, ErrLost
	}
	return o.sock, nil
}

// noLogger keeps the library out of the global log. The socket records the failures that the library would print.
type noLogger struct{}

func (noLogger) Printf(string, ...any) {}
