package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

// CursorName returns the name of a list's cursor. The subscription may be in any form that [view.Subscription] prints.
func CursorName(list, subscription string) (store.Name, error) {
	name, err := TopicName(list)
	if err != nil {
		return name, err
	}
	node, isPath := strings.CutPrefix(subscription, name.Path()+"/")
	if !isPath || strings.Contains(node, "/") {
		return name.Cursor(subscription), nil
	}
	if cursor, err := store.ParseName(subscription); err != nil || IsCursor(cursor) {
		return cursor, err
	}
	return name.Cursor(unescape(node)), nil // the list belongs to no topic
}

// unescape decodes one part of a stored path, or returns the part as it is if it is not validly encoded.
func unescape(node string) string {
	if text, err := url.QueryUnescape(node); err == nil {
		return text
	}
	return node
}

// TopicName parses the name of a ledger list or a stream. A cursor's name is wrong usage.
func TopicName(text string) (store.Name, error) {
	name, err := store.ParseName(text)
	if err == nil && IsCursor(name) {
		return name, Usagef("%v is a cursor, of %v", name, name.Ledgers())
	}
	return name, err
}

// IsCursor reports whether name is a cursor's.
func IsCursor(name store.Name) bool {
	_, ok := name.Subscription()
	return ok
}

// Subscriptions returns the cursors' subscriptions for printing. It never returns nil, which JSON shows as null.
func Subscriptions(cursors []store.Name) []string {
	subs := make([]string, len(cursors))
	for i, cursor := range cursors {
		subs[i] = view.Subscription(cursor)
	}
	return subs
}

const ledgersRoot = backend.LedgersRoot + "/"

// Label names a record in a message. A stream is marked as one, since its ledger list can have the same name.
func Label(kind store.Kind, name store.Name) string {
	if kind == store.KindStream {
		return "stream " + name.String()
	}
	if kind == store.KindPending {
		return "pending ledgers of " + name.String()
	}
	return name.String()
}

// PartitionIndexes returns, in ascending order, each N for which the list NAME-partition-N exists.
func PartitionIndexes(ctx context.Context, s *store.Store, name store.Name) (found []int, _ error) {
	defer func() { slices.Sort(found) }()
	start := name.Topic() + "-partition-"
	for list, err := range s.Ledgers().List(ctx, name.Namespace()+"/"+start) {
		if err != nil {
			return found, err
		}
		index, err := strconv.Atoi(strings.TrimPrefix(list.Topic(), start))
		if err == nil && index >= 0 && PartitionName(name, index) == list {
			found = append(found, index)
		}
	}
	return found, nil
}

// PartitionName returns NAME-partition-N, which is how a topic of two or more partitions names one.
func PartitionName(name store.Name, index int) store.Name { return name.Partition(index, 2) }

// ParsePosition parses LEDGER:ENTRY.
func ParsePosition(text string) (ledgerinfo.Position, error) {
	ledger, entry, _ := strings.Cut(text, ":")
	ledgerID, errLedger := strconv.ParseInt(ledger, 10, 64)
	entryID, errEntry := strconv.ParseInt(entry, 10, 64)
	if errLedger != nil || errEntry != nil || entryID < -1 {
		return ledgerinfo.Position{},
			Usagef("%q is no position: write LEDGER:ENTRY, with an entry of -1 or more", text)
	}
	return ledgerinfo.Position{LedgerID: ledgerID, EntryID: entryID}, nil
}

// PrefixHelp ends the help of each command that takes a PREFIX.
const PrefixHelp = `PREFIX is TENANT, TENANT/NAMESPACE, the start of a NAME, or a stored path. One
word that matches no tenant is tried as the start of a topic in public/default.`

// folderInLogs matches the folder of a namespace's topics, as brokers' logs have it.
var folderInLogs = regexp.MustCompile(`^([^/]+/){2,3}(persistent|segment)/*$`)

// RunOnPrefix is [RunJob] for a command whose only argument is an optional PREFIX.
func RunOnPrefix[R any](a *App, doing string, args []string, job func(string) iter.Seq2[R, error], each func(R)) error {
	return RunJob(a, doing, underPrefix(a, OptionalArg(args, 0), job), each)
}

// underPrefix runs job on a PREFIX and, if nothing matches, on what else the PREFIX may mean.
// One word is tried as a tenant, and then as the start of a topic, as it would be in a NAME.
// A final "persistent" is tried as the start of a topic, and then as the folder that brokers' logs show.
func underPrefix[R any](a *App, prefix string, job func(prefix string) iter.Seq2[R, error]) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		isWord := prefix != "" && !strings.Contains(prefix, "/")
		found := false
		for r, err := range job(prefix) {
			if isWord && !found && errors.Is(err, store.ErrInvalidName) {
				break
			}
			found = true
			if !yield(r, err) {
				return
			}
		}
		name, _ := store.ParseName(prefix) // most prefixes are no name, and so no cursor
		switch {
		case found || prefix == "":
		case IsCursor(name):
			var none R
			yield(none, fmt.Errorf("%w: %v is a cursor, and a PREFIX selects those only with their ledger list, %s",
				store.ErrInvalidName, name, name.Ledgers().Path()))
		case isWord:
			a.Out.Notef("nothing is in a tenant %q; trying public/default/%s", prefix, prefix)
			underPrefix(a, "public/default/"+prefix, job)(yield)
		case folderInLogs.MatchString(prefix):
			a.Out.Notef("no topic's name starts with %s; trying %s", prefix, ledgersRoot+prefix)
			underPrefix(a, ledgersRoot+prefix, job)(yield)
		default:
			a.Out.Notef("nothing matches %s", prefix)
		}
	}
}

// ListNames runs an ls command on one table. The names that were found are printed even if the listing stops early.
func ListNames[T any](
	ctx context.Context, a *App, o OutputFlag, table func(*store.Store) store.Table[T], args []string,
) error {
	s, err := a.Open(ctx, connect.Read)
	if err != nil {
		return err
	}
	names := []string{}
	list := func(prefix string) iter.Seq2[store.Name, error] { return table(s).List(ctx, prefix) }
	err = RunOnPrefix(a, "listing", args, list, func(name store.Name) { names = append(names, name.String()) })
	if err != nil && len(names) == 0 {
		return err
	}
	return errors.Join(err, a.Out.PrintLines(o, names))
}
