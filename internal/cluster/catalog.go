package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

const schemasRoot = "/schemas/"

// A catalog is what Pulsar keeps about its topics outside their records. Each error matches ErrUnreadable.
type catalog struct {
	besidePulsar bool
	scope        []string

	schemas    map[List][]int64 // the ledgers of each topic's schema, in ascending order
	schemasErr error

	partitioned   map[string]partitionedTopic // by the label of a list of that name
	partitionsErr error
}

// UpdateCatalog reads the schemas and the partitioned topics of a scope: nothing, a tenant,
// or a tenant and a namespace. It fails only if a backend does.
func (s *Survey) UpdateCatalog(ctx context.Context, scope []string) (err error) {
	s.catalog = catalog{scope: scope, schemas: map[List][]int64{}, partitioned: map[string]partitionedTopic{}}
	if s.besidePulsar, err = s.cluster.IsPulsars(ctx); !s.besidePulsar {
		return err
	}
	folder := strings.Join(scope, "/")
	s.schemasErr = readTree(ctx, s.cluster.local, schemasRoot+folder, s.addSchema)
	if s.partitionsErr = s.cluster.checkHasConfig(ctx); s.partitionsErr == nil {
		s.partitionsErr = readTree(ctx, s.cluster.config, partitionedRoot+folder, s.addPartitionedTopic)
	}
	for _, err := range []error{s.schemasErr, s.partitionsErr} {
		if err != nil && !errors.Is(err, ErrUnreadable) {
			return err
		}
	}
	return nil
}

// fieldIndexPosition is where an IndexEntry has the position of one version of a schema. Each field of
// a schema's node is an IndexEntry.
const fieldIndexPosition = 2

func (s *Survey) addSchema(path string, data []byte) error {
	var ids []int64
	for len(data) > 0 {
		entry, err := wire.Next(data)
		id := fieldOf(fieldOf(entry.Bytes, fieldIndexPosition).Bytes, fieldPositionLedger)
		if err != nil || id.Raw == nil {
			return unreadablef("%s is not the index of a schema", path)
		}
		ids = append(ids, int64(id.Uint))
		data = data[len(entry.Raw):]
	}
	slices.Sort(ids)
	s.schemas[s.opts.ParseList(listOfSchema(strings.TrimPrefix(path, schemasRoot)))] = slices.Compact(ids)
	return nil
}

func (s *Survey) addPartitionedTopic(path string, data []byte) error {
	var topic partitionedTopic
	if json.Unmarshal(data, &topic) != nil {
		return unreadablef("%s is not the JSON that Pulsar writes", path)
	}
	s.partitioned[strings.TrimPrefix(path, partitionedRoot)] = topic
	return nil
}

// readTree passes each node at or below root that holds data to add, one at a time. It goes on past
// an error of add, and returns the first one at the end.
func readTree(ctx context.Context, d backend.Driver, root string, add func(path string, data []byte) error) error {
	if err := d.Sync(ctx); err != nil {
		return err
	}
	var mu sync.Mutex
	var refusal error
	for level := []string{strings.TrimSuffix(root, "/")}; len(level) > 0; {
		var next []string
		err := parallel.Do(len(level), readWidth, func(i int) error {
			var names []string
			node, err := get(ctx, d, level[i])
			if errors.Is(err, errs.NotFound) {
				return nil
			}
			if node.Children > 0 {
				names, err = children(ctx, d, level[i])
			}
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				next = append(next, level[i]+"/"+name)
			}
			if len(node.Data) > 0 {
				if err := add(level[i], node.Data); refusal == nil {
					refusal = err
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		level = next
	}
	return refusal
}
