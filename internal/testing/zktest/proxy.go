package zktest

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy passes plain ZooKeeper traffic to one server, with faults on demand.
// It is safe for concurrent use.
type Proxy struct {
	// Addr is the host and port for clients.
	Addr string

	target         string
	sent, received atomic.Int64
	closed         chan struct{}
	group          sync.WaitGroup

	mu      sync.Mutex
	state   state
	links   map[*link]bool
	traps   []*Trap
	observe func(Request)
}

type state int

const (
	passing state = iota
	refusing
	blackholing
)

// NewProxy starts a proxy to the server at target. It lasts until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &Proxy{
		Addr:   listener.Addr().String(),
		target: target,
		closed: make(chan struct{}),
		links:  make(map[*link]bool),
	}
	p.group.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.group.Go(func() { p.serve(conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		close(p.closed)
		p.setState(refusing, (*link).close)
		p.group.Wait()
	})
	return p
}

// URL returns the address of a chroot, such as Server.Chroot gives, through the proxy.
func (p *Proxy) URL(chroot string) string { return "zk://" + p.Addr + chroot }

// Trap arranges a fault for the next request that match picks. A request springs
// at most one trap, the oldest.
func (p *Proxy) Trap(fault Fault, match Matcher) *Trap {
	tr := &Trap{fault: fault, match: match,
		sprung: make(chan struct{}), released: make(chan struct{}), finished: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, tr)
	return tr
}

// Observe shows each later request to fn, one at a time. Nil stops that.
func (p *Proxy) Observe(fn func(Request)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.observe = fn
}

// BytesSent counts the bytes passed on to the server so far.
func (p *Proxy) BytesSent() int64 { return p.sent.Load() }

// BytesReceived counts the bytes that the server has sent so far.
func (p *Proxy) BytesReceived() int64 { return p.received.Load() }

// Cut resets every connection. New ones are treated as before.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		reset(l.client)
	}
}

// Refuse resets every connection, and each new one until Heal.
func (p *Proxy) Refuse() { p.setState(refusing, func(l *link) { reset(l.client) }) }

// Blackhole passes nothing more, on old connections or on new ones, until Heal.
// They stay open.
func (p *Proxy) Blackhole() { p.setState(blackholing, func(l *link) { l.mute.Store(true) }) }

// Heal ends Refuse and Blackhole. Connections that were blackholed are reset.
func (p *Proxy) Heal() {
	p.setState(passing, func(l *link) {
		if l.mute.Load() {
			reset(l.client)
		}
	})
}

func (p *Proxy) setState(s state, each func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = s
	for l := range p.links {
		each(l)
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		reset(client)
		return
	}
	l := &link{proxy: p, client: client, server: server, hungUp: make(chan struct{})}
	defer l.close()
	if !p.admit(l) {
		reset(client)
		return
	}
	p.group.Go(l.passReplies)
	l.passRequests()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == refusing {
		return false
	}
	l.mute.Store(p.state == blackholing)
	p.links[l] = true
	return true
}

// inspect returns the trap that r springs, if any.
func (p *Proxy) inspect(r Request) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.observe != nil {
		p.observe(r)
	}
	for i, tr := range p.traps {
		if tr.match(r) {
			p.traps = slices.Delete(p.traps, i, i+1)
			return tr
		}
	}
	return nil
}

func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}
