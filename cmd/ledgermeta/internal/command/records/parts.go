package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/shell"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
)

const scalableScheme = "topic://"

// partsAtOnce is how many partitions or segments are read at a time.
const partsAtOnce = 16

// A partedTopic has no ledger list under its own name, but one for each partition or segment.
type partedTopic struct {
	view.PartedTopic
	lists []store.Name
}

// cutScalable turns a scalable topic's name into the persistent:// name with the same namespace and topic,
// since a [store.Name] cannot hold the former. It returns any other text as it is.
func cutScalable(text string) (_ string, scalable bool) {
	rest, ok := strings.CutPrefix(text, scalableScheme)
	if !ok || strings.Count(rest, "/") != 2 {
		return text, false
	}
	return "persistent://" + rest, true
}

// lacksList reports whether a read failed with err because the ledger list is missing, and not only a cursor.
func lacksList(ctx context.Context, s *store.Store, list store.Name, err error) bool {
	if !errors.Is(err, store.ErrNotFound) {
		return false
	}
	_, err = s.CursorsOf(ctx, list)
	return errors.Is(err, store.ErrNotFound)
}

// findParts finds the segments of a scalable topic, or else the partitions of a name that has no ledger list.
// If there is no such partitioned topic, it returns notFound.
func findParts(
	ctx context.Context, a *cli.App, s *store.Store, name store.Name, scalable bool, notFound error,
) (partedTopic, error) {
	if scalable {
		return findSegments(ctx, a, s, name)
	}
	t, err := findPartitions(ctx, a, s, name)
	switch {
	case errors.Is(err, store.ErrInvalidName): // a list outside any namespace makes no valid prefix
		return t, notFound
	case len(t.lists) == 0 && t.InPulsar.Or(0) == 0:
		return t, errors.Join(notFound, err)
	}
	return t, err
}

func findPartitions(ctx context.Context, a *cli.App, s *store.Store, name store.Name) (t partedTopic, _ error) {
	t.Name = name.String()
	indexes, err := cli.PartitionIndexes(ctx, s, name)
	for _, i := range indexes {
		t.lists = append(t.lists, cli.PartitionName(name, i))
	}
	if err != nil || !a.OnPulsarsStore {
		return t, err
	}
	partitions, err := a.Cluster.Partitions(ctx, cli.PartitionName(name, 0))
	switch {
	case err == nil:
		t.InPulsar = optional.Of(partitions)
	case !errors.Is(err, cluster.ErrUnreadable):
		return t, err
	case len(t.lists) > 0:
		a.Out.Warnf("how many partitions Pulsar has is not known: %s", cli.OneLine(err))
	}
	return t, nil
}

// findSegments takes the name that cutScalable gives.
func findSegments(ctx context.Context, a *cli.App, s *store.Store, name store.Name) (t partedTopic, _ error) {
	t.Name, t.Scalable = scalableScheme+name.Namespace()+"/"+name.Topic(), true
	for list, err := range s.Ledgers().List(ctx, t.Name+"/") {
		if err != nil {
			return t, err
		}
		t.lists = append(t.lists, list)
	}

	// A topic that was made scalable keeps its earlier messages in the lists that it had before.
	_, errPlain := s.CursorsOf(ctx, name)
	if partitions, _ := cli.PartitionIndexes(ctx, s, name); errPlain == nil || len(partitions) > 0 {
		a.Out.Notef("note: %s exists too, and is not counted here", shell.Word(name.String()))
	}
	if len(t.lists) == 0 {
		return t, fmt.Errorf("%s %w: no segment of it has a ledger list", t.Name, store.ErrNotFound)
	}
	return t, nil
}

// describeLists says which ledger lists the topic has, for a user who must choose one.
func (t partedTopic) describeLists() string {
	if len(t.lists) == 0 {
		return fmt.Sprintf("%s is a partitioned topic, and none of its partitions has a ledger list yet", t.Name)
	}
	names := shell.Word(t.lists[0].String())
	if last := len(t.lists) - 1; last > 0 {
		names += " to " + shell.Word(t.lists[last].String())
	}
	return fmt.Sprintf("%s has %s, each with a ledger list of its own; name one: %s",
		t.Name, view.Plural(len(t.lists), t.PartNoun()), names)
}

// read fills in t.Parts, with the backlogs of one subscription or of each.
// A list that cannot be read gives a part with an error, and one that has been deleted is left out.
func (t *partedTopic) read(ctx context.Context, a *cli.App, s *store.Store, subscription string) error {
	parts := make([]view.Part, len(t.lists))
	err := parallel.Do(len(parts), partsAtOnce, func(i int) error {
		part, err := readPart(ctx, a, s, t.lists[i], subscription)
		switch {
		case err == nil:
			parts[i] = part
		case cannotRead(err):
			parts[i] = view.Part{Name: t.lists[i], Err: err}
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		return nil
	})
	t.Parts = slices.DeleteFunc(parts, func(p view.Part) bool { return p.Name == store.Name{} })
	return err
}

func readPart(ctx context.Context, a *cli.App, s *store.Store, list store.Name, sub string) (view.Part, error) {
	topic, err := stored.LoadTopic(ctx, a, s, list)
	if err != nil {
		return view.Part{}, err
	}
	backlogs, err := readBacklogs(ctx, s, topic, sub)
	return view.Part{
		Name:     list,
		Ledgers:  topic.Value.Len(),
		Totals:   topic.Value.Totals(),
		Open:     !topic.Exact,
		Backlogs: backlogs,
	}, err
}

// damage returns an error if the sums leave out a part that could not be read.
func (t partedTopic) damage() error {
	var failures []error
	for _, part := range t.Parts {
		if part.Err != nil {
			failures = append(failures, part.Err)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("the sums leave out %s that cannot be read; the first: %w",
		view.Plural(len(failures), t.PartNoun()), failures[0])
}
