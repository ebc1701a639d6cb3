package pulsar

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A scenario is one test, on a topic of its own.
type scenario struct {
	name string
	run  func(*topic)
}

// shared are the scenarios that can run side by side on one broker.
var shared = []scenario{
	{"loaded", testWritesToALoadedTopicAreRefused},
	{"busy", testRolloversAreNotTakenForUnloads},
	{"race", testLoadBeforeTheCommitFailsIt},
	{"job", testJobSkipsLoadedTopics},
	{"terminated", testTerminatedTopic},
	{"compressions", testEachCompression},
	{"handover", testHandovers},
	{"acknowledgements", testBrokerTakesOverOurAcknowledgements},
	{"native", testNativeFormat},
	{"unloadable", testTopicThatFailsToLoad},
	{"partitions", testPartitions},
	{"offloaded", testOffloadedTopic},
	{"trim", testTrim},
	{"shadow", testPartitionedShadow},
	{"compacted", testCompactedTopic},
	{"undo", testRepairsCanBeUndone},
	{"move", testMoveCursor},
	{"snapshot", testMoveSnapshotCursor},
	{"daily", testDailyUse},
	{"stray", testPartitionBeyondTheCount},
	{"strays", testPartitionsWithoutTheirTopic},
	{"beside", testListBesideAPartitionedTopic},
	{"orphans", testOrphans},
	{"leftovers", testLeftoversOfADeletedTopic},
	{"rebuild-hold", testHoldSubscription},
	{"rebuild-offloaded", testRebuildOffloaded},
	{"rebuild-compacted", testRebuildCompacted},
	{"rebuild-loaded", testListLostUnderABroker},
	{"restore-seek", testRestoreAfterASeek},
	{"restore-compacted", testRestoreCompacted},
	{"restore-older", testRestoreOlderList},
	{"restore-deleted", testRestoreDeletedTopic},
}

// alone are those that disturb the whole cluster. They run in this order.
var alone = []scenario{
	{"frozen", freezeNodes},
	{"rebuild-killed", testListLostAfterAKill},
	{"killed", testKilledBroker},
	{"idle", testIdleTopic},
	{"extensible", testExtensibleLoadManager},
	{"bookies", testBrokerWithoutBookies},
}

// TestPulsar runs one broker at a time.
func TestPulsar(t *testing.T) {
	home, versions := os.Getenv("PULSAR_JARS"), strings.Fields(os.Getenv("PULSAR_VERSIONS"))
	if home == "" || len(versions) == 0 {
		t.Fatal("run these tests with: make test-pulsar")
	}
	tool := filepath.Join(t.TempDir(), "ledgermeta")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", tool, "./cmd/ledgermeta")
	build.Dir = "../../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the tool: %v\n%s", err, out)
	}

	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			c := newSite(t, release{version, home, tool})
			t.Run("shared", func(t *testing.T) {
				for _, s := range append(damageScenarios(), shared...) {
					t.Run(s.name, func(t *testing.T) {
						t.Parallel()
						s.run(c.newTopic(t, s.name))
					})
				}
			})
			for _, s := range alone {
				t.Run(s.name, func(t *testing.T) { s.run(c.newTopic(t, s.name)) })
			}
			c.broker.Kill()

			// These need a cluster that no other scenario has damaged.
			t.Run("healthy", func(t *testing.T) {
				testHealthyCluster(newSite(t, c.release, busySettings...).newTopic(t, "healthy"))
			})
			t.Run("ensemble", func(t *testing.T) { testLostEnsemble(newSite(t, c.release).newTopic(t, "ensemble")) })
		})
	}
}
