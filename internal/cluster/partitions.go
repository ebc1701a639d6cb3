package cluster

import "context"

// Partitions returns how many partitions Pulsar has for the topic of which list is named as a partition.
// The list need not exist. The result is 0 if Pulsar has no such partitioned topic.
func (c *Cluster) Partitions(ctx context.Context, list List) (int, error) {
	if _, isPartition := partitionOf(list); !isPartition {
		return 0, nil
	}
	topic, err := c.partitionedTopic(ctx, list)
	return topic.Partitions, err
}
