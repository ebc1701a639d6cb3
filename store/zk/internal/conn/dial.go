package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/zkurl"
)

// A Resolver returns the IP addresses of a host.
type Resolver func(ctx context.Context, host string) ([]string, error)

// headStart is how long a server is dialed before the next one is too. It is the delay that a frozen server causes.
const headStart = time.Second

// dialTimeout doubles with each of a server's earlier timeouts, so that a slow server is reached in the end.
func dialTimeout(timeouts int) time.Duration { return time.Second << min(timeouts, 4) }

// A dialResult is the result of dialing one server once.
type dialResult struct {
	index   int
	session *Session
	err     error
}

// dialAny returns the first session that any server grants, or nil if ctx ends first.
// It calls report after each failure.
//
// The next server is dialed as soon as the previous one has failed or used up its head start.
// Each server is then redialed on its own schedule, so that a frozen one delays no other.
func (c *Client) dialAny(ctx context.Context, report func(failures)) *Session {
	servers := c.servers
	ctx, cancel := context.WithCancel(ctx)
	var dialers sync.WaitGroup
	defer dialers.Wait()
	defer cancel()

	results := make(chan dialResult)
	var failed failures
	var nextStart <-chan time.Time
	startNext := func() {
		if i := len(failed); i < len(servers) {
			dialers.Go(func() { c.keepDialing(ctx, i, servers[i], results) })
			failed = append(failed, nil)
			nextStart = time.After(headStart)
		}
	}
	startNext()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-nextStart:
			startNext()
		case t := <-results:
			if t.err == nil {
				return t.session
			}
			if t.index == len(failed)-1 {
				startNext()
			}
			failed[t.index] = fmt.Errorf("%s: %w", servers[t.index], t.err)
			report(slices.Clone(failed))
		}
	}
}

// keepDialing dials srv until it grants a session or ctx ends, and sends each result to results.
func (c *Client) keepDialing(ctx context.Context, index int, srv zkurl.Server, results chan<- dialResult) {
	timeouts := 0
	for n := 0; ctx.Err() == nil; n++ {
		start := time.Now()
		s, err := c.dialServer(ctx, srv, dialTimeout(timeouts))
		if time.Since(start) >= dialTimeout(timeouts) {
			timeouts++
		}
		if ctx.Err() == nil {
			select {
			case results <- dialResult{index, s, err}:
				if err == nil {
					return
				}
			case <-ctx.Done():
			}
		}
		if err == nil { // another server was first, or ctx has ended
			c.sessions.Go(s.close)
		}
		sleep(ctx, backoff(n))
	}
}

// dialServer resolves the server's name again and dials each of its addresses, since one name
// often stands for a whole ensemble.
func (c *Client) dialServer(ctx context.Context, srv zkurl.Server, timeout time.Duration) (*Session, error) {
	resolving, cancel := context.WithTimeout(ctx, timeout)
	ips, err := c.config.Resolve(resolving, srv.Host)
	cancel()
	if err != nil {
		return nil, err
	}
	failure := errors.New("the name has no address")
	for _, i := range rand.Perm(len(ips)) {
		s, err := c.dialIP(ctx, srv, ips[i], timeout)
		if err == nil {
			return s, nil
		}
		if !errors.Is(failure, errs.Permission) {
			failure = err
		}
	}
	return nil, failure
}

func (c *Client) dialIP(ctx context.Context, srv zkurl.Server, ip string, timeout time.Duration) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s, err := c.open(ctx, srv, ip)
	switch {
	case err == nil:
		return s, nil
	case isAlert(err):
		return nil, fmt.Errorf("%w: %w", errs.Permission, err)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, errors.New("no answer in time")
	case errors.Is(err, io.EOF):
		return nil, errors.New("the server hung up; it may lack a quorum, or differ from us about TLS")
	}
	return nil, err
}

func (c *Client) open(ctx context.Context, srv zkurl.Server, ip string) (*Session, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ip, srv.Port))
	if err != nil {
		return nil, err
	}
	conn, err := c.secure(ctx, tcp, srv.Host)
	if err != nil {
		_ = tcp.Close()
		return nil, err
	}
	var sasl *login
	if c.config.SASL {
		sasl = &login{c.config.User, c.config.Password}
	}
	s := &Session{
		Server:  srv,
		Chroot:  c.config.Address.Chroot,
		Number:  c.opened.Add(1),
		client:  c,
		sock:    newSocket(conn, tcp, sasl),
		ready:   make(chan struct{}),
		leaving: make(chan struct{}),
	}
	s.Handler = c.config.NewHandler(s)
	c.sessions.Go(s.sock.send)
	err = s.start()
	if err == nil {
		err = c.handshake(ctx, s)
	}
	if errors.Is(err, ErrLost) {
		return nil, s.Cause()
	}
	if err != nil {
		s.Abandon(err)
		return nil, err
	}
	return s, nil
}

func (c *Client) secure(ctx context.Context, tcp net.Conn, host string) (net.Conn, error) {
	if c.config.TLS == nil {
		return tcp, nil
	}
	config := c.config.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName = host
	}
	conn := tls.Client(tcp, config)
	err := conn.HandshakeContext(ctx)
	if err != nil && ctx.Err() == nil && !isTransport(err) {
		// Any other error means that this client has rejected the certificate. The error may
		// come from the user's callback, so its type cannot be tested.
		return nil, fmt.Errorf("%w: %w", errs.Permission, err)
	}
	return conn, err
}

func isTransport(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.As(err, new(*net.OpError)) || errors.As(err, new(tls.RecordHeaderError))
}

// isAlert reports whether err is a TLS alert, by which the server refuses this client.
// In TLS 1.3 the alert comes after the handshake, with the first read.
func isAlert(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "remote error"
}

// handshake waits until the server grants the session, and presents the credentials.
// A barrier then proves that the server takes this client's requests and is part of a quorum.
func (c *Client) handshake(ctx context.Context, s *Session) error {
	select {
	case <-s.ready:
	case <-s.dead():
		return ErrLost
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.config.User != "" && !c.config.SASL {
		secret := []byte(c.config.User + ":" + c.config.Password)
		if err := s.Do(ctx, func() error { return s.Conn.AddAuth("digest", secret) }); err != nil {
			return err
		}
	}
	return s.Barrier(ctx)
}

// backoff returns how long to wait before a retry. The wait is exponential, with jitter.
func backoff(failures int) time.Duration {
	pause := min(25*time.Millisecond<<min(failures, 6), time.Second)
	return pause/2 + rand.N(pause/2)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// failures holds each server's latest dial error, or nil while the server's first dial is under way.
type failures []error

func (fs failures) String() string {
	var texts []string
	for _, err := range fs {
		if err != nil {
			texts = append(texts, err.Error())
		}
	}
	return strings.Join(texts, "; ")
}

// refused reports whether waiting is pointless: every server has failed, and most of them
// because they refuse this client or this client refuses their certificates.
func (fs failures) refused() bool {
	refusals := 0
	for _, err := range fs {
		if err == nil {
			return false
		}
		if errors.Is(err, errs.Permission) {
			refusals++
		}
	}
	return 2*refusals > len(fs)
}

// A refusal is the error for failures whose refused method is true. It matches errs.Permission,
// and adds no text because the servers' errors say so already.
type refusal struct{ failures }

func (r refusal) Error() string { return r.String() }
func (refusal) Unwrap() error   { return errs.Permission }
