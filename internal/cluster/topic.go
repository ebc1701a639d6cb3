package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

const (
	ledgersRoot     = backend.LedgersRoot + "/"
	clustersPath    = "/admin/clusters"
	partitionedRoot = "/admin/partitioned-topics/"

	shadowSourceKey = "PULSAR.SHADOW_SOURCE"
)

// A List names a ledger list. It is a store.Name, which this package cannot import.
type List interface {
	Path() string
	Namespace() string
	Topic() string
	String() string
}

// labelOf returns a list's name as BookKeeper's labels have it.
func labelOf(list List) string { return strings.TrimPrefix(list.Path(), ledgersRoot) }

// isTopic reports whether pulsar-admin knows a list as a topic. It does not know the
// segments of a scalable topic so, nor lists outside a persistent folder.
func isTopic(list List) bool { return path.Dir(labelOf(list)) == list.Namespace()+"/persistent" }

func topicName(list List) string { return "persistent://" + list.Namespace() + "/" + list.Topic() }

var partitionSuffix = regexp.MustCompile(`-partition-(\d+)$`)

// partitionOf returns the index of a list that is named as a partition.
func partitionOf(list List) (index int, ok bool) {
	match := partitionSuffix.FindStringSubmatch(list.Path())
	if match == nil || !isTopic(list) {
		return 0, false
	}
	index, err := strconv.Atoi(match[1])
	return index, err == nil
}

func withoutPartition(name string) string { return partitionSuffix.ReplaceAllString(name, "") }

// A partitionedTopic is Pulsar's record of one. It is zero for any other topic.
type partitionedTopic struct {
	Partitions int
	Properties map[string]string
}

// partitionedTopic reads the record of the topic that a list is named after.
func (c *Cluster) partitionedTopic(ctx context.Context, list List) (topic partitionedTopic, _ error) {
	at := partitionedRoot + withoutPartition(labelOf(list))
	node, err := c.getFresh(ctx, c.config, at)
	if errors.Is(err, errs.NotFound) {
		return topic, c.checkHasConfig(ctx)
	}
	if err == nil && json.Unmarshal(node.Data, &topic) != nil {
		err = unreadablef("%s is not the JSON that Pulsar writes", at)
	}
	return topic, err
}

// checkHasConfig returns nil if a missing node proves that Pulsar lacks the topic.
func (c *Cluster) checkHasConfig(ctx context.Context) error {
	_, err := get(ctx, c.config, clustersPath)
	if errors.Is(err, errs.NotFound) {
		return unreadablef("there is no %s here; say where Pulsar's configuration store is", clustersPath)
	}
	return err
}

// ShadowSource returns the topic whose ledgers a shadow topic lists, or "" for any other
// list. The partitions of a shadow topic are marked only in the configuration store.
// Unlike the other methods, it may be called on any store.
func (c *Cluster) ShadowSource(ctx context.Context, list List, info ledgerinfo.Info) (string, error) {
	source, shadow := info.ShadowSource()
	if _, isPartition := partitionOf(list); isPartition && !shadow {
		pulsars, err := c.IsPulsars(ctx)
		if !pulsars {
			return "", err
		}
		topic, err := c.partitionedTopic(ctx, list)
		if err != nil {
			return "", fmt.Errorf("it may be a partition of a shadow topic: %w", err)
		}
		source, shadow = topic.Properties[shadowSourceKey]
	}
	if shadow && source == "" {
		return "an unnamed topic", nil
	}
	return source, nil
}

// CheckCreation refuses a new list that would get in the way of Pulsar's own commands.
func (c *Cluster) CheckCreation(ctx context.Context, list List) error {
	if !isTopic(list) {
		return nil
	}
	index, isPartition := partitionOf(list)
	topic, err := c.partitionedTopic(ctx, list)
	name := shell.Word(withoutPartition(topicName(list)))
	switch {
	case errors.Is(err, ErrUnreadable) && isPartition:
		return breaksf("Pulsar must know of a partition before its list is made, and %v", err)
	case errors.Is(err, ErrUnreadable):
		return nil
	case err != nil:
		return err
	case !isPartition && topic.Partitions > 0:
		return breaksf("Pulsar has %s as a partitioned topic, whose lists end in -partition-N", name)
	case isPartition && topic.Partitions == 0:
		return breaksf("a partition that Pulsar did not make blocks its own commands; "+
			"first run `pulsar-admin topics create-partitioned-topic %s --partitions N`", name)
	case isPartition && index >= topic.Partitions:
		return breaksf("Pulsar knows of %d partitions, and one that it did not make blocks its own commands; "+
			"first run `pulsar-admin topics update-partitioned-topic %s --partitions N`", topic.Partitions, name)
	}
	return nil
}

// CheckDeletion refuses to delete a topic that Pulsar can delete itself. The caller has
// found that its list and cursors are readable, and passes the list's last ledger.
func (c *Cluster) CheckDeletion(ctx context.Context, list List, last Ledger) error {
	// A recovery that does not finish keeps the topic from loading, and so from being deleted.
	if !isTopic(list) || last.State == InRecovery {
		return nil
	}
	command := "delete " + shell.Word(topicName(list))
	if index, isPartition := partitionOf(list); isPartition {
		topic, err := c.partitionedTopic(ctx, list)
		if err != nil && !errors.Is(err, ErrUnreadable) {
			return err
		}
		if err == nil && index >= topic.Partitions {
			return nil // brokers refuse a partition that they did not make
		}
		command = "delete-partitioned-topic " + shell.Word(withoutPartition(topicName(list)))
	}
	return breaksf("the topic's schema and policies would stay, and pass to the next topic of that name; "+
		"run `pulsar-admin topics %s` instead", command)
}

func breaksf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errs.BreaksPulsar, fmt.Sprintf(format, args...))
}
