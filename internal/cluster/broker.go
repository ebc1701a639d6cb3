package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

const (
	brokersPath = "/loadbalance/brokers"
	bundlesRoot = "/namespace/"

	// rolloverTime is how long a broker is given to list a new ledger after it has closed
	// the last one. In between, the topic looks unloaded.
	rolloverTime = time.Second
)

// CheckUnloaded fails with errs.InUse unless it is sure that no broker has a list's
// topic. It returns BookKeeper's metadata of the last ledger, as far as that is known.
//
// A broker opens a new ledger and writes the list whenever it loads a topic, and closes
// that ledger when it unloads. So the last ledger's state tells whether the topic is
// loaded, and a commit that checks the list's version fails if it has been loaded since.
func (c *Cluster) CheckUnloaded(ctx context.Context, list List, info ledgerinfo.Info) (Ledger, error) {
	last, unsure, err := c.lastLedger(ctx, list, info)
	if err != nil {
		return last, err
	}
	if unsure == "" && !last.HoldsMessagesOf(list) {
		return last, nil // no broker wrote this list last
	}
	// Brokers that have moved to another store leave no sign of themselves in this one.
	if migration, err := c.Migration(ctx); migration != "" || err != nil {
		return last, cmp.Or(err, fmt.Errorf("%w: %s", errs.InUse, migration))
	}
	brokers, err := c.liveBrokers(ctx)
	if err != nil || len(brokers) == 0 {
		return last, err // a killed broker leaves its ledgers open
	}

	if unsure == "" && last.State == Closed {
		if unsure, err = c.awaitRollover(ctx, last); err != nil {
			return last, err
		}
	}
	if unsure == "" && last.State != Open {
		return last, nil
	}
	broker := c.brokerOf(ctx, list, brokers)
	if unsure != "" {
		return last, fmt.Errorf("%w, or may be: %s could have it, and %s; "+
			"stop the brokers, or else %s, and override this check", errs.InUse, broker, unsure, HowToUnload(list))
	}
	return last, fmt.Errorf("%w: its last ledger is open, so %s has it; %s", errs.InUse, broker, HowToUnload(list))
}

// CheckNotBeingWritten is for a list that is about to take the place of a lost or an outdated one.
// A broker may be writing to its last ledger, although the stored list does not show that.
func (c *Cluster) CheckNotBeingWritten(ctx context.Context, list List, info ledgerinfo.Info) error {
	last, err := c.Ledger(ctx, lastRealID(info))
	if err != nil || last.State != Open || !last.HoldsMessagesOf(list) {
		return err
	}
	brokers, err := c.liveBrokers(ctx)
	if err != nil || len(brokers) == 0 {
		return err
	}
	return fmt.Errorf("%w: its ledger %d is open, so %s may have it; stop its clients and run "+
		"`pulsar-admin namespaces unload %s`; if the ledger stays open, its broker was killed, "+
		"and `%s %[2]d` closes it",
		errs.InUse, last.ID, c.brokerOf(ctx, list, brokers), shell.Word(list.Namespace()), recoverCommand)
}

// lastLedger also says why that ledger does not show whether the topic is loaded, if so.
func (c *Cluster) lastLedger(ctx context.Context, list List, info ledgerinfo.Info) (_ Ledger, unsure string, _ error) {
	var last Ledger
	var source string
	var err error
	if listed, ok := info.Last(); ok {
		last, err = c.Ledger(ctx, listed.ID)
	}
	if err == nil && last.State != Missing && !last.isPulsars() {
		return last, "", nil // a broker of another kind has the topic
	}
	if err == nil && (last.role() == roleUnlabelled || !last.HoldsMessagesOf(list)) {
		source, err = c.ShadowSource(ctx, list, info)
	}
	switch {
	case errors.Is(err, ErrUnreadable):
		return last, err.Error(), nil
	case source != "":
		unsure = "a shadow topic has no ledger of its own to show that"
	case info.Terminated().IsSet():
		unsure = "loading a terminated topic leaves no trace"
	}
	return last, unsure, err
}

// awaitRollover waits until a broker that closed last only to roll over has written the
// list. It says why that cannot be waited for, if so.
func (c *Cluster) awaitRollover(ctx context.Context, last Ledger) (unsure string, _ error) {
	lacking, err := c.lacksBookies(ctx, last)
	switch {
	case errors.Is(err, ErrUnreadable):
		return err.Error(), nil
	case err != nil:
		return "", err
	case lacking:
		return "too few bookies are writable for it to open the ledger that would show that", nil
	}
	// ZooKeeper's clock may be ahead of ours, which must not make the wait longer.
	if wait := min(rolloverTime, rolloverTime-time.Since(last.Changed())); wait > 0 {
		return "", backend.Sleep(ctx, wait)
	}
	return "", nil
}

func (c *Cluster) liveBrokers(ctx context.Context) ([]string, error) {
	brokers, err := children(ctx, c.local, brokersPath)
	if errors.Is(err, ErrUnreadable) {
		return nil, fmt.Errorf("%w, or may be: %v", errs.InUse, err.Error())
	}
	return brokers, err
}

// brokerOf names the broker that has a list's topic, as nearly as is known.
func (c *Cluster) brokerOf(ctx context.Context, list List, brokers []string) string {
	if owner := c.bundleOwner(ctx, list); owner != "" {
		return "broker " + owner
	}
	if len(brokers) == 1 {
		return "broker " + brokers[0]
	}
	if more := len(brokers) - mostNamed; more > 0 {
		brokers = append(brokers[:mostNamed], fmt.Sprintf("or %d more", more))
	}
	return "one of the brokers " + strings.Join(brokers, ", ")
}

// bundleOwner returns the broker that serves a topic's range of hashes, or "". The
// extensible load manager does not keep that in ZooKeeper.
func (c *Cluster) bundleOwner(ctx context.Context, list List) string {
	dir := bundlesRoot + list.Namespace()
	hash := crc32.ChecksumIEEE([]byte(topicName(list)))
	bundles, _ := children(ctx, c.local, dir)
	for _, bundle := range bundles {
		var from, to uint32
		_, err := fmt.Sscanf(bundle, "0x%x_0x%x", &from, &to)
		if err != nil || hash < from || hash >= to && to != math.MaxUint32 {
			continue
		}
		var owner struct{ HTTPURL string }
		node, _ := get(ctx, c.local, dir+"/"+bundle)
		_ = json.Unmarshal(node.Data, &owner)
		if address, err := url.Parse(owner.HTTPURL); err == nil {
			return address.Host
		}
	}
	return ""
}

// HowToUnload says how to take a topic from its broker. Unloading alone does not, since
// a client that is connected has the topic loaded again within milliseconds.
func HowToUnload(list List) string {
	if !isTopic(list) {
		return "stop whatever writes to it"
	}
	return fmt.Sprintf("stop the topic's producers and consumers, and then run `pulsar-admin topics unload %s`",
		shell.Word(topicName(list)))
}
