package pulsar

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

// entriesPerLedger is when the broker rolls over.
const entriesPerLedger = 10

// A release is a version of Pulsar, and the tool to run beside it.
type release struct {
	version string
	home    string // that scripts/install-pulsar has filled
	tool    string
}

// A site is one broker with its bookie, and a ZooKeeper, all on loopback.
type site struct {
	release
	dir       string
	zooKeeper *zktest.Server
	backend   store.Backend
	client    pulsar.Client

	servicePort, webPort, bookiePort string
	broker                           *zktest.Process
}

func newSite(t *testing.T, r release, settings ...string) *site {
	// Short sessions make a crash quick, since it is over only when they have expired.
	options := zktest.Options{MaxBuffer: 10 << 20, Config: []string{"maxSessionTimeout=10000"}}
	c := &site{
		release: r, dir: t.TempDir(),
		zooKeeper:   zktest.NewServer(t, options),
		servicePort: zktest.FreePort(t), webPort: zktest.FreePort(t), bookiePort: zktest.FreePort(t),
	}
	c.buildOffloader(t)
	c.start(t, settings...)
	t.Cleanup(func() {
		c.broker.Kill()
		if t.Failed() {
			t.Logf("the broker's log ends:\n%s", c.logTail())
		}
	})

	c.connect(t)
	return c
}

// connect makes new clients. A ZooKeeper that has gone back in time refuses the old ones.
func (c *site) connect(t *testing.T) {
	backend, err := zk.Dial(t.Context(), c.storeURL(), zk.Options{})
	check(t, err)
	t.Cleanup(func() { _ = backend.Close() })
	client, err := pulsar.NewClient(c.clientOptions())
	check(t, err)
	t.Cleanup(client.Close)
	c.backend, c.client = backend, client
}

func (c *site) clientOptions() pulsar.ClientOptions {
	return pulsar.ClientOptions{
		URL:              "pulsar://127.0.0.1:" + c.servicePort,
		OperationTimeout: 10 * time.Second,
		Logger:           log.DefaultNopLogger(),
	}
}

func (c *site) newStore(t *testing.T) *store.Store {
	s, err := store.New(c.backend, store.Options{})
	check(t, err)
	return s
}

func (c *site) storeURL() string       { return "zk://" + c.zooKeeper.Addr }
func (c *site) brokerID() string       { return "127.0.0.1:" + c.webPort }
func (c *site) classPath() string      { return filepath.Join(c.home, c.version, "*") }
func (c *site) java() string           { return filepath.Join(c.home, "jdk", "bin", "java") }
func (c *site) logFile() string        { return filepath.Join(c.dir, "broker.log") }
func (c *site) driver() backend.Driver { return backend.DriverOf(c.backend) }

// buildOffloader packs testdata/offloader as a plug-in of the broker.
func (c *site) buildOffloader(t *testing.T) {
	classes := t.TempDir()
	check(t, os.CopyFS(classes, os.DirFS("testdata/offloader")))
	javac := exec.CommandContext(t.Context(), filepath.Join(c.home, "jdk", "bin", "javac"),
		"-proc:none", "-cp", c.classPath(), filepath.Join(classes, "MemoryOffloader.java"))
	if out, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, out)
	}
	check(t, os.Mkdir(filepath.Join(c.dir, "offloaders"), 0o700))
	file, err := os.Create(filepath.Join(c.dir, "offloaders", "memory.nar"))
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(classes)))
	check(t, archive.Close())
	check(t, file.Close())
}

func (c *site) javaOptions() []string {
	args := []string{
		"-Xmx1g", "-XX:MaxDirectMemorySize=1g", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true",
		"-Dlog4j2.level=INFO", "-Dio.netty.tryReflectionSetAccessible=true", "-cp", c.classPath(),
	}
	for _, name := range []string{
		"java.base/java.io", "java.base/java.lang", "java.base/java.nio", "java.base/java.util.zip",
		"java.base/jdk.internal.misc", "java.base/jdk.internal.platform", "java.base/sun.net", "java.base/sun.nio.ch",
		"java.management/sun.management", "jdk.management/com.sun.management.internal",
	} {
		args = append(args, "--add-opens="+name+"=ALL-UNNAMED")
	}
	return args
}

// start runs the broker on the data that it had, and waits until it serves.
func (c *site) start(t *testing.T, settings ...string) {
	t.Helper()
	c.launch(t, settings)
	for deadline := time.Now().Add(3 * time.Minute); !c.isReady(t.Context()); time.Sleep(200 * time.Millisecond) {
		if c.broker.Exited() || time.Now().After(deadline) {
			c.broker.Kill()
			t.Fatalf("the broker did not start:\n%s", c.logTail())
		}
	}
}

// startBookie is start without the broker.
func (c *site) startBookie(t *testing.T) {
	c.launch(t, nil, "--no-broker")
	eventually(t, "the bookie is registered", func() bool { return c.hasBookie(t.Context()) })
}

func (c *site) hasBookie(ctx context.Context) bool {
	names, _ := c.driver().Children(ctx, "/ledgers/available")
	return slices.ContainsFunc(names, func(name string) bool { return name != "readonly" })
}

func (c *site) launch(t *testing.T, settings []string, flags ...string) {
	config := filepath.Join(c.dir, "broker.conf")
	check(t, os.WriteFile(config, []byte(strings.Join(slices.Concat(c.settings(), settings), "\n")), 0o600))

	args := append(c.javaOptions(), "org.apache.pulsar.PulsarStandaloneStarter", "--config", config,
		"--metadata-url", "zk:"+c.zooKeeper.Addr, "--advertised-address", "127.0.0.1",
		"--bookkeeper-dir", filepath.Join(c.dir, "bookie"), "--bookkeeper-port", c.bookiePort,
		"--no-functions-worker", "--no-stream-storage")
	check(t, os.RemoveAll(c.logFile()))
	var err error
	c.broker, err = zktest.StartProcess(c.java(), append(args, flags...), c.logFile())
	check(t, err)
}

// isReady asks the log too, since the admin API answers before a topic can be looked up.
func (c *site) isReady(ctx context.Context) bool {
	printed, _ := os.ReadFile(c.logFile())
	if !bytes.Contains(bytes.ToLower(printed), []byte("messaging service is ready")) {
		return false
	}
	status, _ := c.request(ctx, "GET", "persistent/public/default", "")
	return status == http.StatusOK
}

func (c *site) logTail() []byte {
	printed, _ := os.ReadFile(c.logFile())
	return printed[max(0, len(printed)-4000):]
}

func (c *site) settings() []string {
	return []string{
		"clusterName=standalone",
		"bindAddress=127.0.0.1",
		"advertisedAddress=127.0.0.1",
		"brokerServicePort=" + c.servicePort,
		"webServicePort=" + c.webPort,
		"metadataStoreSessionTimeoutMillis=10000",

		// The one bookie.
		"listeningInterface=lo",
		"allowLoopback=true",
		"managedLedgerDefaultEnsembleSize=1",
		"managedLedgerDefaultWriteQuorum=1",
		"managedLedgerDefaultAckQuorum=1",
		"dbStorage_writeCacheMaxSizeMb=16",
		"dbStorage_readAheadCacheMaxSizeMb=16",

		// Pulsar itself drops nothing, so whatever is missing is our doing.
		"defaultRetentionTimeInMinutes=-1",
		"defaultRetentionSizeInMB=-1",
		"brokerDeleteInactiveTopicsEnabled=false",

		fmt.Sprint("managedLedgerMaxEntriesPerLedger=", entriesPerLedger),
		"managedLedgerMinLedgerRolloverTimeMinutes=0",
		"managedLedgerDefaultMarkDeleteRateLimit=0",
		"enableShadowTopics=true",
		"delayedDeliveryTrackerFactoryClassName=org.apache.pulsar.broker.delayed.BucketDelayedDeliveryTrackerFactory",
		"delayedDeliveryMinIndexCountPerBucket=5",
		"managedLedgerOffloadDriver=memory",
		"managedLedgerOffloadDeletionLagMs=0",
		"offloadersDirectory=" + filepath.Join(c.dir, "offloaders"),
		"narExtractionDirectory=" + c.dir,
	}
}

// crash kills the broker, and waits until ZooKeeper has noticed.
func (c *site) crash(t *testing.T) {
	c.broker.Kill()
	eventually(t, "the broker's and the bookie's sessions have expired", func() bool {
		brokers, _ := c.driver().Children(t.Context(), "/loadbalance/brokers")
		return len(brokers) == 0 && !c.hasBookie(t.Context())
	})
}

// request calls the admin API, as pulsar-admin does. The status is 0 if there was no answer.
func (c *site) request(ctx context.Context, method, path, body string) (status int, reply string) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	url := "http://" + c.brokerID() + "/admin/v2/" + path
	req, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	if strings.Contains(body, `"partitions"`) {
		req.Header.Set("Content-Type", "application/vnd.partitioned-topic-metadata+json")
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
