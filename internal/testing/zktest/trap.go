package zktest

import (
	"bytes"
	"sync"
	"testing"
	"time"
)

// Op is the opcode of a request.
type Op int32

// The opcodes that the backend sends.
const (
	OpConnect         Op = 0 // the handshake, which has no opcode of its own
	OpCreate          Op = 1
	OpDelete          Op = 2
	OpExists          Op = 3
	OpGet             Op = 4
	OpSet             Op = 5
	OpPing            Op = 11
	OpChildren        Op = 12
	OpMulti           Op = 14
	OpCreateContainer Op = 19
	OpAuth            Op = 100
	OpSASL            Op = 102
	OpClose           Op = -11
)

// A Request is one packet from a client.
type Request struct {
	Op    Op
	Bytes []byte // all that counts against jute.maxbuffer
}

// A Matcher picks requests. Calls are made one at a time, and must not use the Proxy.
type Matcher func(Request) bool

// Match picks requests with an opcode that contain each of texts, such as a path.
func Match(op Op, texts ...string) Matcher {
	return func(r Request) bool {
		for _, text := range texts {
			if !bytes.Contains(r.Bytes, []byte(text)) {
				return false
			}
		}
		return r.Op == op
	}
}

// Commit picks requests that carry a write of the backend and contain each of texts.
func Commit(texts ...string) Matcher {
	return Match(OpMulti, append([]string{"committed"}, texts...)...)
}

// Settle picks the requests with which the backend aborts a write whose reply was lost.
func Settle() Matcher { return Match(OpSet, "aborted") }

// Nth picks the nth request, counted from 1, of those that m picks.
func Nth(n int, m Matcher) Matcher {
	return func(r Request) bool {
		if !m(r) {
			return false
		}
		n--
		return n == 0
	}
}

// A Fault is a failure that the proxy injects into a request or its reply. As on a real connection,
// nothing overtakes a packet that is dropped or held.
type Fault int

// The faults.
const (
	ResetRequest Fault = iota // the connection is reset, and the server sees nothing
	ResetReply                // the server acts, and then the connection is reset
	DropRequest               // the server sees nothing more, and the connection stays open
	DropReply                 // the server acts, the client sees nothing more
	HoldRequest               // the request waits for Release, even if its client leaves
	HoldReply                 // the server acts, and the reply waits for Release
)

// Faults lists every Fault.
var Faults = []Fault{ResetRequest, ResetReply, DropRequest, DropReply, HoldRequest, HoldReply}

func (f Fault) String() string {
	return [...]string{"Reset", "Drop", "Hold"}[f/2] + [...]string{"Request", "Reply"}[f%2]
}

// A Trap injects one Fault, into the first request that its Matcher picks. The trap has then sprung.
type Trap struct {
	fault    Fault
	match    Matcher
	sprung   chan struct{}
	released chan struct{}
	release  sync.Once
	finished chan struct{} // closed when a held packet has had its effect
}

// Sprung is closed when the fault has been injected. For a fault of the reply, the
// server has acted by then.
func (tr *Trap) Sprung() <-chan struct{} { return tr.sprung }

// Wait waits until the fault has been injected, and fails the test if it never does.
func (tr *Trap) Wait(t testing.TB) {
	t.Helper()
	select {
	case <-tr.sprung:
	case <-time.After(time.Minute):
		t.Fatalf("no request sprang the trap for %v", tr.fault)
	}
}

// Release lets a held packet go on. If a request is held, Release returns when
// the server has answered it or hung up. It does nothing for other faults.
func (tr *Trap) Release() {
	tr.release.Do(func() { close(tr.released) })
	select {
	case <-tr.sprung:
		if tr.fault == HoldRequest {
			<-tr.finished
		}
	default:
	}
}
