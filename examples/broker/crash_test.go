//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

const (
	faults       = 60
	subscription = "/subscriptions/s"
	mortalTopic  = "mortal" // it is deleted and created again throughout
)

var tinyLedgers = stream.Config{SegmentMaxBytes: optional.Of[int64](64), RetentionMaxMessages: optional.Of[int64](1)}

// A process is a broker that is started again after each kill.
type process struct {
	opts options
	cmd  *exec.Cmd
	addr atomic.Pointer[string]
}

func (p *process) start() {
	p.cmd = exec.Command(must(os.Executable()), "-store", p.opts.store, "-data", p.opts.data, "-listen", "127.0.0.1:0")
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), asBroker+"=1"), os.Stderr
	out := must(p.cmd.StdoutPipe())
	must(0, p.cmd.Start())
	var addr string
	must(fmt.Fscanf(out, "listening on %s\n", &addr))
	p.addr.Store(&addr)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// call returns the reply's status, or 0 if none came.
func (p *process) call(ctx context.Context, method, path string, body, reply any) int {
	url := "http://" + *p.addr.Load() + "/topics/" + path
	request := must(http.NewRequestWithContext(ctx, method, url, bytes.NewReader(must(json.Marshal(body)))))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0
	}
	if response.StatusCode == http.StatusOK && reply != nil {
		must(0, json.Unmarshal(data, reply))
	}
	return response.StatusCode
}

func (p *process) ok(ctx context.Context, method, path string, body, reply any) bool {
	return p.call(ctx, method, path, body, reply) == http.StatusOK
}

// A history is what the clients of one topic have been told.
type history struct {
	*testing.T
	topic string

	mu        sync.Mutex
	confirmed map[ledgerinfo.Position]string
	consumed  map[ledgerinfo.Position]string // those whose acknowledgement may be stored
	acked     map[ledgerinfo.Position]bool   // those whose acknowledgement is
}

func (h *history) publish(ctx context.Context, p *process) {
	var at ledgerinfo.Position
	if body := fmt.Sprint(rand.Int64()); p.ok(ctx, "POST", h.topic+"/messages", body, &at) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if _, taken := h.confirmed[at]; taken {
			h.Errorf("%s: two messages were confirmed at %v", h.topic, at)
		}
		h.confirmed[at] = body
	}
}

// consume acknowledges each message that it receives with a given chance, and returns how many it has received.
func (h *history) consume(ctx context.Context, p *process, chance float64) int {
	var messages []message
	p.ok(ctx, "GET", h.topic+subscription, nil, &messages)
	chosen := map[ledgerinfo.Position]string{}
	var positions []ledgerinfo.Position
	for _, m := range messages {
		if rand.Float64() < chance {
			chosen[m.Position], positions = m.Body, append(positions, m.Position)
		}
	}
	status := p.call(ctx, "POST", h.topic+subscription, positions, nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	if status/100 != 4 {
		maps.Copy(h.consumed, chosen)
	}
	for _, at := range positions {
		h.acked[at] = h.acked[at] || status == http.StatusOK
	}
	return len(messages)
}

// takeOver gives the topic to a broker, which must know of every acknowledgement that was confirmed before.
func (h *history) takeOver(ctx context.Context, p *process) bool {
	h.mu.Lock()
	acked := maps.Clone(h.acked)
	h.mu.Unlock()
	var messages []message
	taken := p.ok(ctx, "POST", h.topic+"/takeover", nil, nil) && p.ok(ctx, "GET", h.topic+subscription, nil, &messages)
	for _, m := range messages {
		if acked[m.Position] {
			h.Errorf("%s: the acknowledgement of %v is forgotten", h.topic, m.Position)
		}
	}
	return taken
}

func TestBrokersThatAreKilledAndPausedLoseNothing(t *testing.T) {
	ctx, opts := t.Context(), options{store: zktest.Shared(t).URL(t), data: t.TempDir()}
	brokers := []*process{{opts: opts}, {opts: opts}, {opts: opts}}
	for _, p := range brokers {
		p.start()
		t.Cleanup(p.kill)
	}
	var histories []*history
	for _, topic := range []string{"a", "b"} {
		p := brokers[0]
		if !p.ok(ctx, "PUT", topic, tinyLedgers, nil) || !p.ok(ctx, "POST", topic+"/takeover", nil, nil) ||
			!p.ok(ctx, "PUT", topic+subscription, nil, nil) {
			t.Fatal("cannot set up", topic)
		}
		histories = append(histories, &history{
			T: t, topic: topic, acked: map[ledgerinfo.Position]bool{},
			confirmed: map[ledgerinfo.Position]string{}, consumed: map[ledgerinfo.Position]string{},
		})
	}

	stop := startClients(ctx, brokers, histories)
	injectFaults(ctx, brokers, histories)
	stop()
	for _, p := range brokers {
		p.kill() // with any request that is still under way
	}
	brokers[0].start()
	checkEnd(t, brokers[0], histories)
}

// startClients keeps calling every broker, so that one that wakes from a pause has requests waiting.
func startClients(ctx context.Context, brokers []*process, histories []*history) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	repeat := func(pause time.Duration, step func()) {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				step()
			}
		})
	}
	for _, p := range brokers {
		for _, h := range histories {
			repeat(2*time.Millisecond, func() { h.publish(ctx, p) })
			repeat(20*time.Millisecond, func() { h.consume(ctx, p, 0.7) })
			repeat(50*time.Millisecond, func() { p.ok(ctx, "POST", h.topic+"/trim", nil, nil) })
		}
		repeat(100*time.Millisecond, func() {
			p.ok(ctx, "PUT", mortalTopic, tinyLedgers, nil)
			p.ok(ctx, "POST", mortalTopic+"/takeover", nil, nil)
			for range 5 {
				p.ok(ctx, "POST", mortalTopic+"/messages", "a message that fills half of a ledger", nil)
			}
			p.ok(ctx, "DELETE", mortalTopic, nil, nil)
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

// injectFaults kills or pauses the topics' owner again and again, and has another broker take them over.
func injectFaults(ctx context.Context, brokers []*process, histories []*history) {
	rng := rand.New(rand.NewPCG(1, 0))
	work := func() { time.Sleep(time.Duration(rng.IntN(100)) * time.Millisecond) }
	for n := range faults {
		owner, next := brokers[n%len(brokers)], brokers[(n+1)%len(brokers)]
		work()
		paused := rng.IntN(2) == 0
		if paused {
			must(0, owner.cmd.Process.Signal(syscall.SIGSTOP))
		} else {
			owner.kill()
		}
		for _, h := range histories {
			h.takeOver(ctx, next)
		}
		work()
		if paused {
			must(0, owner.cmd.Process.Signal(syscall.SIGCONT))
		} else {
			owner.start()
		}
	}
}

func checkEnd(t *testing.T, p *process, histories []*history) {
	ctx, dir := t.Context(), ledgerDir(p.opts.data)
	topicOfLedger := map[int64]string{}
	for _, h := range histories {
		if !h.takeOver(ctx, p) {
			t.Fatal("cannot take over", h.topic)
		}
		for received := 1; received > 0; {
			received = h.consume(ctx, p, 1)
		}
		for at, body := range h.confirmed {
			if h.consumed[at] != body {
				t.Errorf("%s: the message at %v is lost", h.topic, at)
			}
			if other, seen := topicOfLedger[at.LedgerID]; seen && other != h.topic {
				t.Errorf("two topics have ledger %d", at.LedgerID)
			}
			topicOfLedger[at.LedgerID] = h.topic
		}
		t.Logf("%s: %d confirmed messages", h.topic, len(h.confirmed))
		if len(h.confirmed) < faults {
			t.Errorf("%s has had too few messages to show anything", h.topic)
		}

		// Retention keeps one message, so after this one only its ledger is needed.
		h.publish(ctx, p)
		h.consume(ctx, p, 1)
		p.ok(ctx, "POST", h.topic+"/trim", nil, nil)
		info := storedList(t, p.opts, h.topic)
		files := must(dir.list(must(store.ParseName(h.topic))))
		if len(files) != info.Len() || info.Totals().Entries > 0 {
			t.Errorf("%s has %d files for %v, which have %d entries", h.topic, len(files), info, info.Totals().Entries)
		}
	}
	for _, topic := range []string{"a", "b", mortalTopic} {
		if !p.ok(ctx, "DELETE", topic, nil, nil) {
			t.Error("cannot delete", topic)
		}
	}
	if files := must(os.ReadDir(p.opts.data)); len(files) != 1 {
		t.Errorf("beside the file of IDs, these are left: %v", files)
	}
}

func storedList(t *testing.T, opts options, topic string) ledgerinfo.Info {
	s := must(openStore(t.Context(), opts, nil))
	defer s.Close()
	info, _, err := s.Ledgers().Get(t.Context(), must(store.ParseName(topic)))
	return must(info, err)
}
