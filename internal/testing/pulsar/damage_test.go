package pulsar

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// This file has the means to damage a cluster behind the tool's back, and to follow the tool's advice.

func (t *topic) node(path string) []byte { return must(t.site.driver().Get(t.ctx, path)).Data }

func (t *topic) setNode(path string, data []byte) {
	must(t.site.driver().Commit(t.ctx, []backend.Op{{Kind: backend.Set, Path: path, Data: data}}))
}

func (t *topic) createNode(path string, data []byte) {
	must(t.site.driver().Commit(t.ctx, []backend.Op{{Kind: backend.Create, Path: path, Data: data}}))
}

func (t *topic) deleteTree(path string) {
	for _, child := range must(backend.SortedChildren(t.ctx, t.site.driver(), path)) {
		t.deleteTree(path + "/" + child)
	}
	must(t.site.driver().Commit(t.ctx, []backend.Op{{Kind: backend.Delete, Path: path}}))
}

func (t *topic) loseList()           { t.deleteTree(t.name.Path()) }
func (t *topic) loseLedger(id int64) { t.deleteTree(cluster.LedgerPath(id)) }

func (t *topic) setList(info ledgerinfo.Info) {
	t.setNode(t.name.Path(), must(ledgerinfo.Encode(nil, info, nil)))
}

func (t *topic) info() ledgerinfo.Info {
	info, _ := t.list()
	return info
}

// ledger returns the list's entry at an index.
func (t *topic) ledger(index int) ledgerinfo.Ledger { return slices.Collect(t.info().All())[index] }

func (t *topic) inBookKeeper(id int64) cluster.Ledger {
	t.ok(t.store.Sync(t.ctx))
	return must(cluster.New(t.site.driver(), nil, nil).Ledger(t.ctx, id))
}

// useDefaultRetention has the broker trim whatever no subscription holds, as Pulsar does by default.
func (t *topic) useDefaultRetention() {
	t.call("POST", "namespaces/"+t.name.Namespace()+"/retention", `{"retentionTimeInMinutes":0,"retentionSizeInMB":0}`)
}

// trim loads the topic, and has the broker apply its retention.
func (t *topic) trim() { t.admin("POST", "/trim", "") }

func (t *topic) trimTo(ledgers int) {
	t.Helper()
	eventually(t.T, fmt.Sprint("the list is trimmed to ", ledgers), func() bool {
		t.trim()
		return t.info().Len() <= ledgers
	})
}

// compact returns the compacted ledger.
func (t *topic) compact() int64 {
	t.admin("PUT", "/compaction", "")
	eventually(t.T, "the topic is compacted", func() bool {
		return strings.Contains(t.admin("GET", "/compaction", ""), "SUCCESS")
	})
	var stats struct{ CompactedLedger struct{ LedgerID int64 } }
	t.ok(json.Unmarshal([]byte(t.admin("GET", "/internalStats", "")), &stats))
	return stats.CompactedLedger.LedgerID
}

func (t *topic) deliversCompacted(want []int) {
	t.Helper()
	reader, err := t.site.client.CreateReader(pulsar.ReaderOptions{
		Topic: t.String(), StartMessageID: pulsar.EarliestMessageID(), ReadCompacted: true,
	})
	t.ok(err)
	defer reader.Close()
	var got []int
	for {
		ctx, cancel := context.WithTimeout(t.ctx, patience(len(got), len(want)))
		m, err := reader.Next(ctx)
		cancel()
		if err != nil {
			break
		}
		got = append(got, numberOf(m))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the reader got %v, want %v", got, want)
	}
}

// offload moves all but the last ledger out of BookKeeper.
func (t *topic) offload() {
	ids := t.ledgerIDs()
	t.admin("PUT", "/offload", fmt.Sprintf(`{"ledgerId":%d,"entryId":0,"partitionIndex":-1}`, slices.Max(ids)))
	eventually(t.T, "BookKeeper has given up the offloaded ledgers", func() bool {
		t.trim()
		return t.inBookKeeper(ids[len(ids)-2]).State == cluster.Missing
	})
}

// sendDelayed sends n messages that are due after a delay, and waits until the broker has stored an index of some.
func (t *topic) sendDelayed(n int, delay time.Duration) {
	consumer := t.subscribeWith(pulsar.ConsumerOptions{SubscriptionName: sub, Type: pulsar.Shared})
	defer consumer.Close()
	p := t.producer()
	defer p.Close()
	for range n {
		must(p.Send(t.ctx, &pulsar.ProducerMessage{Payload: fmt.Append(nil, t.sent), DeliverAfter: delay}))
		t.sent++
	}
	eventually(t.T, "the cursor names an index", func() bool { return len(t.buckets()) > 0 })
}

func (t *topic) buckets() (ids []int64) {
	for ref := range t.cursor(sub).Refs() {
		if ref.Kind == ledgerinfo.RefDelayed {
			ids = append(ids, ref.LedgerID)
		}
	}
	return ids
}

// registerSchema connects a producer that has a schema.
func (t *topic) registerSchema() error {
	options := pulsar.ProducerOptions{Topic: t.String(), Schema: pulsar.NewStringSchema(nil)}
	p, err := t.site.client.CreateProducer(options)
	if err == nil {
		p.Close()
	}
	return err
}

const noFindings = "; 0 problems, 0 warnings;"

func (t *topic) isSound() {
	t.Helper()
	t.exits(0, "scan "+t.name.Path(), noFindings)
}

var quotedCommand = regexp.MustCompile("`([^`]+)`")

// follow runs the first command that the tool gives after some words of its output.
func (t *topic) follow(output, words string) {
	t.Helper()
	t.mentions(output, words+".*`.*`")
	advice := output[regexp.MustCompile(words).FindStringIndex(output)[1]:]
	command := quotedCommand.FindStringSubmatch(advice)[1]
	switch program, args, _ := strings.Cut(command, " "); program {
	case "ledgermeta":
		// The tool cannot see that a terminated topic is unloaded.
		if info, _, err := t.store.Ledgers().Get(t.ctx, t.name); err == nil && info.Terminated().IsSet() {
			t.exits(1, args+" --apply", "override this check")
			args += " --ignore-broker"
		}
		t.exits(0, args+" --apply")
	case "bookkeeper":
		t.bookieShell(strings.TrimPrefix(args, "shell "))
	default:
		t.pulsarAdmin(args)
	}
}

// repair checks that scan has a finding, and follows its advice.
func (t *topic) repair(finding string) {
	t.Helper()
	code := 1
	if strings.HasPrefix(finding, "warning") {
		code = 0
	}
	t.follow(t.exits(code, "scan "+t.name.Path()), finding)
}

// adminRequests has the request that each command of pulsar-admin makes. That program is not among the broker's jars.
var adminRequests = []struct{ command, method, path, body string }{
	{`schemas delete --force persistent://(\S+)`, "DELETE", "schemas/$1/schema?force=true", ""},
	{`namespaces unload (\S+)`, "PUT", "namespaces/$1/unload", ""},
	{`topics unsubscribe persistent://(\S+) -s (\S+)`, "DELETE", "persistent/$1/subscription/$2", ""},
	{`topics create-partitioned-topic persistent://(\S+) --partitions (\d+)`, "PUT", "persistent/$1/partitions", "$2"},
	{
		`topics update-partitioned-topic persistent://(\S+) --partitions (\d+) --force`,
		"POST", "persistent/$1/partitions?force=true", "$2",
	},
	{`topics delete-partitioned-topic persistent://(\S+)`, "DELETE", "persistent/$1/partitions", ""},
}

func (t *topic) pulsarAdmin(command string) {
	t.Helper()
	for _, r := range adminRequests {
		if pattern := regexp.MustCompile("^" + r.command + "$"); pattern.MatchString(command) {
			t.call(r.method, pattern.ReplaceAllString(command, r.path), pattern.ReplaceAllString(command, r.body))
			return
		}
	}
	t.Fatalf("no request is known for pulsar-admin %s", command)
}

// bookieShell runs BookKeeper's own tool, and agrees to what it asks.
func (t *topic) bookieShell(command string) string {
	t.Helper()
	config := filepath.Join(t.workDir, "bookkeeper.conf")
	t.ok(os.WriteFile(config, []byte("metadataServiceUri=metadata-store:zk:"+t.site.zooKeeper.Addr), 0o600))
	const drivers = "org.apache.pulsar.metadata.bookkeeper.PulsarMetadata"
	return t.java("Y\n", append([]string{
		"-Dbookkeeper.metadata.client.drivers=" + drivers + "ClientDriver",
		"-Dbookkeeper.metadata.bookie.drivers=" + drivers + "BookieDriver",
		"org.apache.bookkeeper.bookie.BookieShell", "-conf", config,
	}, strings.Fields(command)...)...)
}

// java runs a program from the broker's jars, and returns what it printed.
func (t *topic) java(input string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.site.java(), append(t.site.javaOptions(), args...)...)
	cmd.Dir, cmd.Stdin = t.workDir, strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("java %s: %v; it printed:\n%s", args, err, out[max(0, len(out)-3000):])
	}
	return string(out)
}
