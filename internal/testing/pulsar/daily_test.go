package pulsar

import (
	"encoding/json"
	"fmt"
	"slices"
)

// testDailyUse holds the tool's backlogs against the broker's own. A call for stats loads a topic, so the
// tool is asked first, while the topic is unloaded and the records are all that there is to know.
func testDailyUse(t *topic) {
	// The subscription ends up in the second ledger, with holes beyond its position.
	t.subscribe(sub).Close()
	t.subscribe("idle").Close()
	t.send(25)
	t.acknowledge(slices.Concat(span(0, 12), every(2, 14, 25)))
	t.exits(0, "get TOPIC", `(?m)^idle +\S+ +20\+`) // the five entries of the open ledger are not known yet
	t.unload()
	t.exits(0, "get TOPIC", `(?m)^sub +\S+ +7$`, `Held by: +1 subscription with a backlog in it: idle\n`)
	t.exits(0, "get TOPIC --cursor sub", `Backlog: +7 entries\n`)
	t.hasBacklogs("/stats", map[string]int64{sub: 7, "idle": 25})

	wide := t.sibling("wide")
	wide.admin("PUT", "/partitions", "3")
	for i, messages := range []int{15, 4, 22} {
		partition := t.sibling(fmt.Sprint("wide-partition-", i))
		partition.subscribe(sub).Close()
		partition.send(messages)
		partition.acknowledge(span(0, 3))
		partition.unload()
	}
	wide.exits(0, "get TOPIC", `Partitions: +3 in Pulsar, 3 with`, `Entries: +41\n`, `(?m)^sub +32 `)
	wide.hasBacklogs("/partitioned-stats", map[string]int64{sub: 32})
}

// hasBacklogs checks that the tool, and then the broker's stats at statsPath, give the wanted backlogs.
func (t *topic) hasBacklogs(statsPath string, want map[string]int64) {
	t.Helper()
	var rows []struct {
		Subscription       string
		Backlog            int64
		Snapshot, Complete bool
	}
	t.ok(json.Unmarshal([]byte(t.exits(0, "ls TOPIC --backlog -o json")), &rows))

	var stats struct {
		Subscriptions map[string]struct{ MsgBacklog int64 }
	}
	t.ok(json.Unmarshal([]byte(t.admin("GET", statsPath+"?getPreciseBacklog=true", "")), &stats))

	if len(rows) != len(want) {
		t.Fatalf("the tool lists %+v, want %v", rows, want)
	}
	for _, row := range rows {
		brokers := stats.Subscriptions[row.Subscription].MsgBacklog
		if row.Backlog != want[row.Subscription] || row.Backlog != brokers || row.Snapshot || !row.Complete {
			t.Errorf("the tool gives %+v and the broker %d, want exactly %d", row, brokers, want[row.Subscription])
		}
	}
}
