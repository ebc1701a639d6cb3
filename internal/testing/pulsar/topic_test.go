package pulsar

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

// sub is the subscription that every scenario consumes from.
const sub = "sub"

// A topic is a scenario's view of the cluster. Its messages are the numbers from 0 on.
type topic struct {
	*testing.T
	site    *site
	ctx     context.Context
	store   *store.Store
	workDir string // of the tool

	name store.Name
	sent int
}

// newTopic makes a namespace for the scenario, and names a topic in it.
func (c *site) newTopic(t *testing.T, namespace string) *topic {
	name, err := store.ParseName("public/" + namespace + "/orders")
	check(t, err)
	if status, reply := c.request(t.Context(), "PUT", "namespaces/"+name.Namespace(), ""); status/100 != 2 {
		t.Fatalf("create the namespace: %d %s", status, reply)
	}
	return &topic{T: t, site: c, ctx: t.Context(), store: c.newStore(t), workDir: t.TempDir(), name: name}
}

// sibling returns another topic in the same namespace.
func (t *topic) sibling(local string) *topic {
	other := *t
	other.name, other.sent = must(store.ParseName(t.name.Namespace()+"/"+local)), 0
	return &other
}

func (t *topic) String() string { return t.name.String() }

func (t *topic) ok(err error) {
	t.Helper()
	check(t.T, err)
}

func (t *topic) fails(err, want error, texts ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	t.mentions(err.Error(), texts...)
}

func (t *topic) mentions(text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Fatalf("no %q in:\n%s", pattern, text)
		}
	}
}

// must is for steps that only set a scenario up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// exits runs the tool, and returns what it printed. Its words are split at spaces, and
// TOPIC stands for the topic's name.
func (t *topic) exits(code int, commandLine string, patterns ...string) string {
	t.Helper()
	args := strings.Fields(strings.ReplaceAll(commandLine, "TOPIC", t.String()))
	cmd := exec.CommandContext(t.ctx, t.site.tool, args...)
	cmd.Dir = t.workDir
	cmd.Env = []string{"LEDGERMETA_STORE=" + t.site.storeURL()}
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("ledgermeta %s: %v, want exit status %d; it printed:\n%s", commandLine, cmd.ProcessState, code, out)
	}
	t.mentions(string(out), patterns...)
	return string(out)
}

func (t *topic) writeFile(name, text string) {
	t.ok(os.WriteFile(filepath.Join(t.workDir, name), []byte(text), 0o600))
}

// listAsText is what an operator edits.
func (t *topic) listAsText() string {
	return regexp.MustCompile(`(?m)^(version|warning): .*\n`).ReplaceAllString(t.exits(0, "get TOPIC -o text"), "")
}

// admin calls the admin API below the topic's own path.
func (t *topic) admin(method, path, body string) string {
	t.Helper()
	return t.call(method, t.adminPath()+path, body)
}

func (t *topic) adminPath() string {
	return "persistent/" + t.name.Namespace() + "/" + url.QueryEscape(t.name.Topic())
}

// call is admin for any path of the API.
func (t *topic) call(method, path, body string) string {
	t.Helper()
	status, reply := t.site.request(t.ctx, method, path, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %.500s", method, path, status, reply)
	}
	return reply
}

func (t *topic) tryAdmin(method, path, body string) (status int, reply string) {
	return t.site.request(t.ctx, method, t.adminPath()+path, body)
}

func (t *topic) unload() {
	t.Helper()
	t.awaitRollover()
	t.admin("PUT", "/unload", "")
}

// awaitRollover waits if the last message may have filled a ledger. In the middle of a rollover,
// an unload can leave the new ledger open, and a termination can fail.
func (t *topic) awaitRollover() {
	if t.sent%entriesPerLedger == 0 {
		time.Sleep(500 * time.Millisecond)
	}
}

func (t *topic) loads() bool {
	status, _ := t.tryAdmin("GET", "/stats", "")
	return status == http.StatusOK
}

func (t *topic) list() (ledgerinfo.Info, store.Version) {
	t.Helper()
	t.ok(t.store.Sync(t.ctx))
	info, version, err := t.store.Ledgers().Get(t.ctx, t.name)
	t.ok(err)
	return info, version
}

func (t *topic) ledgerIDs() (ids []int64) {
	info, _ := t.list()
	for l := range info.All() {
		ids = append(ids, l.ID)
	}
	return ids
}

func (t *topic) cursor(subscription string) ledgerinfo.Cursor {
	t.Helper()
	c, _, err := t.store.Cursors().Get(t.ctx, t.name.Cursor(subscription))
	t.ok(err)
	return c
}

// fill makes the subscription, sends n messages and unloads the topic.
func (t *topic) fill(n int) {
	t.Helper()
	t.subscribe(sub).Close()
	t.send(n)
	t.unload()
}

func (t *topic) producer() pulsar.Producer {
	t.Helper()
	p, err := t.site.client.CreateProducer(pulsar.ProducerOptions{Topic: t.String(), DisableBatching: true})
	t.ok(err)
	t.Cleanup(p.Close)
	return p
}

// send sends the next n messages, each with itself as its key.
func (t *topic) send(n int) {
	t.Helper()
	p := t.producer()
	defer p.Close()
	for range n {
		t.ok(t.sendWith(p))
	}
}

func (t *topic) sendWith(p pulsar.Producer) error {
	text := strconv.Itoa(t.sent)
	_, err := p.Send(t.ctx, &pulsar.ProducerMessage{Key: text, Payload: []byte(text)})
	if err == nil {
		t.sent++
	}
	return err
}

func (t *topic) subscribe(subscription string) pulsar.Consumer {
	t.Helper()
	return t.subscribeWith(pulsar.ConsumerOptions{SubscriptionName: subscription})
}

func (t *topic) subscribeWith(opts pulsar.ConsumerOptions) pulsar.Consumer {
	t.Helper()
	opts.Topic = t.String()
	opts.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	opts.AckWithResponse = true
	c, err := t.site.client.Subscribe(opts)
	t.ok(err)
	// A consumer that outlived its scenario would look its topic up while a later scenario restarts the broker.
	// Such a lookup can hang the extensible load manager of Pulsar 5.0.1 as it starts.
	t.Cleanup(c.Close)
	return c
}

// patience is how long to wait for the next message: long for those that are expected, and a little for any more.
func patience(got, expected int) time.Duration {
	if got < expected {
		return 20 * time.Second
	}
	return 700 * time.Millisecond
}

// drain returns the messages that a consumer gets.
func (t *topic) drain(c pulsar.Consumer, expected int) (messages []pulsar.Message) {
	for {
		select {
		case m := <-c.Chan():
			messages = append(messages, m.Message)
		case <-time.After(patience(len(messages), expected)):
			return messages
		}
	}
}

func numberOf(m pulsar.Message) int { return must(strconv.Atoi(string(m.Payload()))) }

// gets checks that a consumer gets exactly the wanted messages, in order.
func (t *topic) gets(c pulsar.Consumer, want []int) {
	t.Helper()
	var got []int
	for _, m := range t.drain(c, len(want)) {
		got = append(got, numberOf(m))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the consumer got %v, want %v", got, want)
	}
}

// delivers is gets for a new consumer of the subscription, which acknowledges nothing.
func (t *topic) delivers(want []int) {
	t.Helper()
	c := t.subscribe(sub)
	defer c.Close()
	t.gets(c, want)
}

// acknowledge consumes the whole topic, and acknowledges the chosen messages.
func (t *topic) acknowledge(chosen []int) {
	t.Helper()
	c := t.subscribe(sub)
	defer c.Close()
	for _, m := range t.drain(c, t.sent) {
		if slices.Contains(chosen, numberOf(m)) {
			t.ok(c.Ack(m))
		}
	}
	// The broker answers before it has stored an acknowledgement, and an unload could lose that.
	var stats struct {
		Cursors map[string]struct{ State string }
	}
	eventually(t.T, "the cursor has a ledger", func() bool {
		t.ok(json.Unmarshal([]byte(t.admin("GET", "/internalStats", "")), &stats))
		return stats.Cursors[sub].State == "Open"
	})
	time.Sleep(500 * time.Millisecond)
}

// span returns the numbers from first up to, and not including, end.
func span(first, end int) []int { return every(1, first, end) }

func every(step, first, end int) (numbers []int) {
	for n := first; n < end; n += step {
		numbers = append(numbers, n)
	}
	return numbers
}
