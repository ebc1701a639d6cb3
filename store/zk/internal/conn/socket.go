package conn

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A socket is the net.Conn that the library is given. It shields the library from failures that
// the library handles badly, and records what the library does not expose: progress and the latest zxid.
type socket struct {
	net.Conn          // with TLS, if there is any
	tcp      net.Conn // closes at once, whereas closing TLS would wait to send an alert

	// life ends with the socket. Its cause is the first failure.
	life context.Context
	end  context.CancelCauseFunc

	heard atomic.Int64 // the clock when bytes last arrived
	zxid  atomic.Int64 // the latest transaction that the server has reported

	login *login // nil without SASL

	// Only the library's reader goroutine uses these three fields.
	in            *bufio.Reader
	left          int // bytes of the current packet still to be read
	pastHandshake bool

	mu     sync.Mutex
	queue  []byte        // requests that have yet to be written
	queued chan struct{} // wakes send when the queue has grown
	uplink uplink
}

// uplink is how far the requests of a socket have got, in bytes since it was opened.
type uplink struct {
	queued  int64
	written int64 // to the kernel

	taken     int64 // acknowledged by the peer, as of the last call of lastTaken
	backlog   int64 // queued but not acknowledged, as of the same call
	lastTaken time.Duration
}

var (
	errNotZooKeeper = errors.New("the answer is not ZooKeeper's; check the port and whether it needs TLS")

	clockStart = time.Now()
)

// clock is monotonic time in a form that fits an atomic.
func clock() time.Duration { return time.Since(clockStart) }

func newSocket(conn, tcp net.Conn, l *login) *socket {
	s := &socket{Conn: conn, tcp: tcp, login: l, in: bufio.NewReaderSize(conn, 32<<10), queued: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

func (s *socket) fail(cause error) {
	s.end(cause)
	_ = s.tcp.Close()
}

func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	return nil
}

// Write only queues p, and so never fails. After a failed write the library would answer the
// request twice, and could block on the request's channel.
func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, p...)
	s.uplink.queued += int64(len(p))
	select {
	case s.queued <- struct{}{}:
	default:
	}
	return len(p), nil
}

// SetWriteDeadline does nothing. A server that reads no bytes sends none either,
// so the read deadline catches a write that is stuck.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

// send writes out the queue until the socket ends. Requests that are queued together
// are written together, which spares both sides most of their system calls.
func (s *socket) send() {
	const maxKept = 256 << 10
	var outgoing []byte
	for {
		select {
		case <-s.queued:
		case <-s.life.Done():
			return
		}
		runtime.Gosched() // lets runnable callers add their requests to this write
		if cap(outgoing) > maxKept {
			outgoing = nil
		}
		s.mu.Lock()
		outgoing, s.queue = s.queue, outgoing[:0]
		s.mu.Unlock()
		if err := s.writeInPieces(outgoing); err != nil {
			// The reader gets a moment to find a better reason, such as a TLS alert.
			sleep(s.life, 100*time.Millisecond)
			s.fail(err)
			return
		}
	}
}

// writeInPieces writes p in small pieces, so that lastTaken can see the progress of a long write.
func (s *socket) writeInPieces(p []byte) error {
	for piece := range slices.Chunk(p, 64<<10) {
		if _, err := s.Conn.Write(piece); err != nil {
			return err
		}
		s.mu.Lock()
		s.uplink.written += int64(len(piece))
		s.mu.Unlock()
	}
	return nil
}

// lastTaken returns the clock when the peer was last seen to acknowledge bytes of a backlog.
// Small requests do not count, since the kernel of a frozen server still acknowledges those.
func (s *socket) lastTaken() time.Duration {
	const minBacklog = 16 << 10
	s.mu.Lock()
	defer s.mu.Unlock()
	u := &s.uplink
	taken := u.written - int64(unacknowledged(s.tcp))
	if taken > u.taken && u.backlog >= minBacklog {
		u.lastTaken = clock()
	}
	u.taken = max(u.taken, taken)
	u.backlog = u.queued - u.taken
	return u.lastTaken
}

func (s *socket) Read(p []byte) (n int, err error) {
	for s.left == 0 && err == nil {
		err = s.nextPacket()
	}
	if err == nil {
		n, err = s.in.Read(p[:min(len(p), s.left)])
		s.left -= n
	}
	if err != nil {
		s.fail(err)
		return n, err
	}
	s.heard.Store(int64(clock()))
	return n, nil
}

const minPacket, maxHandshake, maxPacket = 16, 256, 1<<30 + 1<<20

// nextPacket peeks at the next packet. It checks the length, which the library would allocate
// unchecked, and records the zxid, which follows the xid in every packet but the handshake's.
func (s *socket) nextPacket() error {
	head, err := s.in.Peek(4)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head)
	if size < minPacket || size > maxPacket || !s.pastHandshake && size > maxHandshake {
		return errNotZooKeeper
	}
	if head, err = s.in.Peek(4 + minPacket); err != nil {
		return err
	}
	s.left = 4 + int(size)
	if !s.pastHandshake {
		s.pastHandshake = true
		return s.logIn()
	}
	s.zxid.Store(max(s.zxid.Load(), int64(binary.BigEndian.Uint64(head[8:]))))
	return nil
}

// logIn runs the login, if there is one, and leaves the reply to the connect request to be read after it.
func (s *socket) logIn() error {
	if s.login == nil {
		return nil
	}
	granted := make([]byte, s.left)
	if _, err := io.ReadFull(s.in, granted); err != nil {
		return err
	}
	err := s.login.run(s)
	s.in = bufio.NewReader(io.MultiReader(bytes.NewReader(granted), s.in))
	return err
}
