package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// Where things are stored. Below ledgersRoot, Pulsar takes every node for its
// own, so all else goes under /ledgermeta.
const (
	ledgersRoot      = backend.LedgersRoot
	streamsRoot      = backend.StreamsRoot
	reservationsPath = "/ledgermeta/claims"

	topicDomain     = "persistent"
	segmentDomain   = "segment"
	partitionSuffix = "-partition-"
)

const streamDepth = 3 // tenant, namespace and stream

// scopeLen returns how many parts of a path under ledgersRoot come before its persistent
// or segment folder, or 0 if it has none.
func scopeLen(parts []string) int {
	switch {
	case len(parts) > 2 && (parts[2] == topicDomain || parts[2] == segmentDomain):
		return 2
	case len(parts) > 3 && parts[3] == topicDomain:
		return 3 // with a cluster
	}
	return 0
}

// listDepth returns how many parts the ledger lists have at or below a path under
// ledgersRoot, or 0 if the path does not tell.
func listDepth(parts []string) int {
	scope := scopeLen(parts)
	switch {
	case scope == 0:
		return 0
	case parts[scope] == segmentDomain:
		return scope + 3 // the folder, the topic and the descriptor
	}
	return scope + 2
}

// parsePath reads the path of a ledger list or a cursor, below ledgersRoot.
func parsePath(path string) (Name, error) {
	parts := strings.Split(path, "/")
	for _, part := range parts {
		if err := checkNode(part); err != nil {
			return Name{}, err
		}
	}
	depth := listDepth(parts)
	if depth == 0 {
		depth = looseDepth(parts)
	}
	switch len(parts) {
	case depth:
		return Name{list: path}, nil
	case depth + 1:
		return Name{strings.Join(parts[:depth], "/"), "/" + parts[depth]}, nil
	}
	return Name{}, errNoRecordThere
}

var errNoRecordThere = errors.New("no ledger list or cursor is stored there; " +
	"a topic's path is " + ledgersRoot + "/TENANT/NAMESPACE/" + topicDomain + "/TOPIC")

// checkNode checks one part of a stored path.
func checkNode(part string) error {
	if strings.ContainsFunc(part, unicode.IsControl) {
		return errors.New("a stored path has no control characters")
	}
	return checkLocal(part)
}

func isRecordPath(path string) bool {
	name, err := parseName(path)
	return err == nil && name.Path() == path
}

// pathAs returns where n's record of the given kind is stored.
func (n Name) pathAs(kind Kind) (string, error) {
	subscription, isCursor := n.Subscription()
	var why string
	switch {
	case n.list == "":
		why = "it is the zero Name"
	case kind != KindCursor && isCursor:
		why = "it names a cursor"
	case kind == KindCursor && !isCursor:
		why = "it names no subscription"
	case kind == KindCursor && checkLocal(subscription) != nil:
		why = "subscription: " + checkLocal(subscription).Error()
	case kind != KindStream:
		return n.Path(), nil
	case strings.Count(n.list, "/") != 3 || n.isLoose():
		why = "a stream is named TENANT/NAMESPACE/NAME"
	case checkLocal(n.Topic()) != nil:
		why = checkLocal(n.Topic()).Error()
	default:
		return n.streamPath(), nil
	}
	return "", fmt.Errorf("%w: %s", ErrInvalidName, why)
}

func (n Name) suitsStream() bool {
	_, err := n.pathAs(KindStream)
	return err == nil
}

// streamAt is the reverse of streamPath. It returns false for the folders above streams.
func streamAt(path string) (Name, bool) {
	parts := strings.Split(strings.TrimPrefix(path, streamsRoot), "/")[1:]
	if len(parts) != streamDepth {
		return Name{}, false
	}
	return Name{list: parts[0] + "/" + parts[1] + "/" + topicDomain + "/" + parts[2]}, true
}

// streamPath is pathAs(KindStream) for a name that is known to suit a stream.
func (n Name) streamPath() string {
	parts := strings.Split(n.list, "/")
	return streamsRoot + "/" + parts[0] + "/" + parts[1] + "/" + parts[3]
}

// Partition returns the name of the ledger list for partition i of a stream that
// has the given number of them: n itself if there is one, else n-partition-i.
func (n Name) Partition(i, partitions int) Name {
	if partitions <= 1 {
		return n
	}
	return Name{list: n.list + partitionSuffix + strconv.Itoa(i)}
}

// cutPartition is the reverse of Partition for two or more partitions.
func (n Name) cutPartition() (stream Name, i int, ok bool) {
	at := strings.LastIndex(n.list, partitionSuffix)
	if at <= strings.LastIndex(n.list, "/")+1 {
		return Name{}, 0, false
	}
	stream = Name{list: n.list[:at]}
	i, err := strconv.Atoi(n.list[at+len(partitionSuffix):])
	// Only the spelling that Partition gives counts, so "-01" is no suffix.
	exact := err == nil && i >= 0 && stream.Partition(i, 2) == n
	return stream, i, exact && checkLocal(stream.Topic()) == nil
}

// encodeLocal is Java's URLEncoder, which Pulsar applies to topics and
// subscriptions. It differs from url.QueryEscape on '*' and '~'.
func encodeLocal(name string) string {
	if !strings.ContainsAny(name, "*~") { // this spares each cursor write the replacer's allocations
		return url.QueryEscape(name)
	}
	return javaEscapes.Replace(url.QueryEscape(name))
}

var javaEscapes = strings.NewReplacer("%2A", "*", "~", "%7E")

// decodeLocal is the reverse of encodeLocal. A node that some other program
// named without encoding stands for itself.
func decodeLocal(node string) string {
	if name, err := url.QueryUnescape(node); err == nil {
		return name
	}
	return node
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z'
}

// A loose list is one outside any persistent or segment folder. Any program can make one,
// at any depth, so its path may just as well be a tenant's folder or a cursor. Only the
// store can tell: a list holds data, and has nothing below it but cursors.

// knownLoose matches the loose lists that Pulsar makes: pulsar-perf's, and old transaction logs.
var knownLoose = regexp.MustCompile(`^(test-[^/]+-\d+|pulsar/system/transaction-log-\d+)$`)

// isLoose reports whether n names a loose list, or a cursor of one.
func (n Name) isLoose() bool {
	// This is on the path of every read, and most names are topics.
	_, rest, _ := strings.Cut(n.list, "/")
	_, rest, _ = strings.Cut(rest, "/")
	if strings.HasPrefix(rest, topicDomain+"/") {
		return false
	}
	return n.list != "" && listDepth(strings.Split(n.list, "/")) == 0
}

// needsData reports whether n names a list that only its data tells from a folder.
func (n Name) needsData() bool {
	return n.cursor == "" && n.isLoose() && !knownLoose.MatchString(n.list)
}

var errWouldBeFolder = errors.New("an empty ledger list takes no bytes, and at this path would be taken for a folder")

// looseDepth is listDepth for a loose path.
func looseDepth(parts []string) int {
	if parent := parts[:len(parts)-1]; knownLoose.MatchString(strings.Join(parent, "/")) {
		return len(parent)
	}
	return len(parts)
}

// A role is what a node under ledgersRoot is.
type role int

const (
	roleFolder role = iota // a folder, or a node that does not exist
	roleMixed              // a folder that holds data
	roleList
	roleCursor
)

func (r role) isFolder() bool { return r == roleFolder || r == roleMixed }

var errMixed = errors.New("it holds data as a ledger list does, but has folders below it, and is not read")

// roleOf reads the node of a loose name, and returns its role. With an error, it returns roleFolder.
func (s *Store) roleOf(ctx context.Context, n Name) (role, error) {
	stat, err := s.driver.Stat(ctx, n.Path())
	// A list is created empty, and of an empty node only the name can tell.
	if err != nil || stat.Size == 0 && !knownLoose.MatchString(n.list) {
		return roleFolder, err
	}
	own, err := s.roleByChildren(ctx, n, stat)
	if own != roleList || stat.Children > 0 || !strings.Contains(n.list, "/") {
		return own, err
	}
	// A cursor looks just like a list that has none, so only its parent can tell.
	parent := Name{list: n.list[:strings.LastIndex(n.list, "/")]}
	switch above, err := s.roleOf(ctx, parent); {
	case fatal(err):
		return roleFolder, err
	case above == roleList:
		return roleCursor, nil
	}
	return roleList, nil
}

// roleByChildren takes a node for a list unless one of its children is a folder. An empty
// child of an empty node counts as one, since that is how an emptied namespace looks.
func (s *Store) roleByChildren(ctx context.Context, n Name, stat backend.Stat) (role, error) {
	if stat.Children == 0 {
		return roleList, nil
	}
	nodes, err := s.driver.Children(ctx, n.Path())
	if err != nil {
		return roleFolder, err
	}
	folders, _, failure := mapUntilFatal(nodes, inFlight, func(node string) (bool, error) {
		child := Name{list: n.list + "/" + node}
		below, err := s.driver.Stat(ctx, child.Path())
		bothEmpty := err == nil && below.Size == 0 && stat.Size == 0
		return !child.isLoose() || below.Children > 0 || bothEmpty, err
	})
	switch {
	case failure != nil:
		return roleFolder, failure
	case !slices.Contains(folders, true):
		return roleList, nil
	case stat.Size > 0:
		return roleMixed, nil
	}
	return roleFolder, nil
}

// checkStored keeps a read from taking a folder or a cursor for a loose list. That guards
// updates and deletions too, since they need the version that a read gives.
func (s *Store) checkStored(ctx context.Context, name Name) error {
	if !name.isLoose() {
		return nil
	}
	list := name.Ledgers()
	role, err := s.roleOf(ctx, list)
	switch {
	case errors.Is(err, ErrNotFound) && !knownLoose.MatchString(list.list):
		return fmt.Errorf("%w: %w", err, errNoRecordThere)
	case err != nil || role == roleList:
		return err
	case role == roleCursor:
		return fmt.Errorf("%w: %v is a cursor, of %s", ErrInvalidName, list, backend.Parent(list.Path()))
	case role == roleMixed:
		return fmt.Errorf("%w: %w", ErrInvalidName, errMixed)
	}
	return fmt.Errorf("%w: %w", ErrInvalidName, errNoRecordThere)
}

// checkCreatable keeps a mistyped path from becoming a loose list, or a cursor in a folder.
func (s *Store) checkCreatable(ctx context.Context, name Name) error {
	switch {
	case name.cursor != "":
		return s.checkStored(ctx, name)
	case name.needsData():
		return fmt.Errorf("%w: %w", ErrInvalidName, errNoRecordThere)
	}
	return nil
}
