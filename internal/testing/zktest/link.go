package zktest

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A link is one connection through a proxy.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	mute           atomic.Bool   // set by Proxy.Blackhole: no packet is passed on
	hungUp         chan struct{} // closed when no more replies will come
	awaited        sync.Map      // xid to the *Trap that waits for its reply
}

// handshakeXID stands in for the xid that the first packet in each direction lacks.
const handshakeXID = 1 << 40

// packets calls each with every packet of conn, length included, until each returns false.
func packets(conn net.Conn, each func(xid int64, packet []byte) bool) {
	in := bufio.NewReader(conn)
	for first := true; ; first = false {
		packet, err := readPacket(in)
		if err != nil {
			return
		}
		xid := int64(binary.BigEndian.Uint32(packet[4:]))
		if first {
			xid = handshakeXID
		}
		if !each(xid, packet) {
			return
		}
	}
}

func readPacket(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size < 8 || size > 64<<20 {
		return nil, errors.New("not a ZooKeeper packet")
	}
	packet := make([]byte, 4+size)
	_, err = io.ReadFull(in, packet)
	return packet, err
}

func (l *link) passRequests() {
	dropping := false
	packets(l.client, func(xid int64, packet []byte) bool {
		if dropping || l.mute.Load() {
			return true
		}
		r := Request{OpConnect, packet[4:]}
		if xid != handshakeXID {
			r.Op = Op(binary.BigEndian.Uint32(packet[8:]))
		}
		switch tr := l.proxy.inspect(r); {
		case tr == nil:
			return l.forward(packet)
		case tr.fault == ResetRequest:
			close(tr.sprung)
			reset(l.client)
			return false
		case tr.fault == DropRequest:
			close(tr.sprung)
			dropping = true
			return true
		case tr.fault == HoldRequest:
			return l.holdRequest(tr, xid, packet)
		default:
			l.awaited.Store(xid, tr)
			return l.forward(packet)
		}
	})
}

func (l *link) forward(packet []byte) bool {
	l.proxy.sent.Add(int64(len(packet)))
	_, err := l.server.Write(packet)
	return err == nil
}

// holdRequest keeps the server's side open until the late request is answered,
// or the server might discard it as stale.
func (l *link) holdRequest(tr *Trap, xid int64, packet []byte) bool {
	defer close(tr.finished)
	if !l.hold(tr) {
		return false
	}
	answer := &Trap{fault: HoldRequest, sprung: make(chan struct{})}
	l.awaited.Store(xid, answer)
	if !l.forward(packet) {
		return false
	}
	select {
	case <-answer.sprung:
	case <-l.hungUp:
	}
	return true
}

func (l *link) hold(tr *Trap) bool {
	close(tr.sprung)
	select {
	case <-tr.released:
		return true
	case <-l.proxy.closed:
		return false
	}
}

func (l *link) passReplies() {
	defer close(l.hungUp)
	dropping := false
	packets(l.server, func(xid int64, packet []byte) bool {
		l.proxy.received.Add(int64(len(packet)))
		if value, ok := l.awaited.LoadAndDelete(xid); ok {
			tr := value.(*Trap)
			if tr.fault != HoldReply {
				close(tr.sprung)
			} else if !l.hold(tr) {
				return false
			}
			if tr.fault == ResetReply {
				reset(l.client)
			}
			dropping = dropping || tr.fault == DropReply
		}
		if !dropping && !l.mute.Load() {
			_, _ = l.client.Write(packet) // a held request may outlive its client
		}
		return true
	})
	if !l.mute.Load() {
		_ = l.client.Close()
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
