package store

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	topicScheme      = topicDomain + "://"
	segmentScheme    = segmentDomain + "://"
	defaultNamespace = "public/default"

	// Pulsar has these two schemes too, but neither names a ledger list.
	scalableScheme      = "topic://"
	nonPersistentScheme = "non-persistent://"
)

var errNonPersistent = errors.New("a non-persistent topic has no ledger list and no cursors, " +
	"since a broker keeps it only in memory")

// Name identifies a ledger list, a stream or a cursor. A stream is named as a
// topic is. Names compare with ==, and the zero Name is invalid.
type Name struct {
	list   string // the ledger list's path, below ledgersRoot
	cursor string // "/" and the cursor's node, or ""
}

// ParseName reads a name in any of these forms:
//
//	orders                                     in public/default
//	tenant/ns/orders
//	persistent://tenant/ns/orders
//	persistent://tenant/cluster/ns/orders      as named before Pulsar 4.2
//	segment://tenant/ns/orders/0000-ffff-0     a segment of a scalable topic
//	/managed-ledgers/tenant/ns/persistent/...  a stored path, of a cursor too
//	tenant/ns/persistent/...                   the same, as brokers log it
//
// A list that belongs to no topic, such as /managed-ledgers/test-5f3a0-000, has only its
// stored path. Unless it is pulsar-perf's or a transaction log, a path cannot tell its cursor
// from another such list, and is read as a list: name the cursor with [Name.Cursor].
//
// A scalable topic's own name, topic://tenant/ns/orders, names no single list. It is a prefix
// for [Table.List].
//
// Its errors match [ErrInvalidName].
func ParseName(s string) (Name, error) {
	name, err := parseName(s)
	if err != nil {
		return Name{}, fmt.Errorf("%w %q: %w", ErrInvalidName, s, err)
	}
	return name, nil
}

func parseName(s string) (Name, error) {
	if path, ok := strings.CutPrefix(s, ledgersRoot+"/"); ok {
		return parsePath(path)
	}
	if rest, ok := strings.CutPrefix(s, segmentScheme); ok {
		return parseSegment(rest)
	}
	if rest, ok := strings.CutPrefix(s, scalableScheme); ok {
		return Name{}, scalableTopicError(rest)
	}
	if strings.HasPrefix(s, nonPersistentScheme) {
		return Name{}, errNonPersistent
	}
	if isLogForm(s) {
		return parseLogForm(s)
	}
	return parseTopic(s)
}

// scalableTopicError says what to write in place of a topic:// name.
func scalableTopicError(topic string) error {
	if strings.Count(topic, "/") != 2 {
		topic = "TENANT/NAMESPACE/TOPIC"
	}
	return fmt.Errorf("a scalable topic has one ledger list for each segment; "+
		"name one as %s%s/DESCRIPTOR, or list them with the prefix %s%s/", segmentScheme, topic, scalableScheme, topic)
}

// isLogForm reports whether s is a stored path without its root. No short name is taken
// for one, since those have at most three parts.
func isLogForm(s string) bool {
	parts := strings.Split(s, "/")
	scope := parts[:scopeLen(parts)]
	return len(scope) > 0 && len(parts) > len(scope)+1 && checkScope(scope) == nil
}

// parseLogForm encodes a topic or a subscription that was typed as it reads. No broker
// stores one so, and a record that was created there would never be found.
func parseLogForm(s string) (Name, error) {
	parts := strings.Split(s, "/")
	for _, i := range []int{scopeLen(parts) + 1, listDepth(parts)} {
		if i < len(parts) && checkNode(parts[i]) == nil {
			parts[i] = encodeLocal(decodeLocal(parts[i]))
		}
	}
	return parsePath(strings.Join(parts, "/"))
}

func parseSegment(rest string) (Name, error) {
	parts := strings.Split(rest, "/")
	if len(parts) != 4 {
		return Name{}, errors.New("use " + segmentScheme + "TENANT/NAMESPACE/TOPIC/DESCRIPTOR")
	}
	scope, topic, descriptor := parts[:2], parts[2], parts[3]
	if err := cmp.Or(checkScope(scope), checkLocal(topic), checkNode(descriptor)); err != nil {
		return Name{}, err
	}
	path := []string{scope[0], scope[1], segmentDomain, encodeLocal(topic), descriptor}
	return Name{list: strings.Join(path, "/")}, nil
}

func parseTopic(s string) (Name, error) {
	rest, full := strings.CutPrefix(s, topicScheme)
	parts := strings.SplitN(rest, "/", 4)
	switch {
	case len(parts) == 1 && !full:
		parts = append(strings.Split(defaultNamespace, "/"), rest)
	case len(parts) < 3 || len(parts) == 4 && !full:
		return Name{}, errors.New("use TOPIC, TENANT/NAMESPACE/TOPIC, " + topicScheme + "TENANT/NAMESPACE/TOPIC, " +
			"TENANT/NAMESPACE/" + topicDomain + "/TOPIC, or a path that starts with " + ledgersRoot + "/")
	}
	scope, topic := parts[:len(parts)-1], parts[len(parts)-1]
	if err := cmp.Or(checkScope(scope), checkLocal(topic)); err != nil {
		return Name{}, err
	}
	path := append(scope, topicDomain, encodeLocal(topic))
	if listDepth(path) != len(path) {
		return Name{}, errors.New("its path would be taken for another kind of node")
	}
	return Name{list: strings.Join(path, "/")}, nil
}

// Cursor returns the name of a subscription's cursor on n's ledger list. If the
// subscription is empty, "." or "..", calls refuse the result.
func (n Name) Cursor(subscription string) Name {
	return Name{n.list, "/" + encodeLocal(subscription)}
}

// Ledgers returns the name of a cursor's ledger list. Of a list, it returns n.
func (n Name) Ledgers() Name { return Name{list: n.list} }

// Subscription returns a cursor's subscription, and false if n names no cursor.
func (n Name) Subscription() (string, bool) {
	node, ok := strings.CutPrefix(n.cursor, "/")
	return decodeLocal(node), ok
}

// node returns the name of a cursor's node, or "" for a list.
func (n Name) node() string { return strings.TrimPrefix(n.cursor, "/") }

// child is the reverse of node.
func (n Name) child(node string) Name {
	if node == "" {
		return n.Ledgers()
	}
	return Name{n.list, "/" + node}
}

// kind returns KindCursor or KindLedgers.
func (n Name) kind() Kind {
	if n.cursor != "" {
		return KindCursor
	}
	return KindLedgers
}

// Namespace returns "tenant/ns", or "tenant/cluster/ns" for an older topic. Of a list
// that belongs to no topic it returns the folder below /managed-ledgers, which may be "".
func (n Name) Namespace() string {
	scope, _ := n.split()
	return scope
}

// Topic returns the topic's own name, with any partition suffix.
func (n Name) Topic() string {
	_, topic := n.split()
	return topic
}

func (n Name) split() (scope, topic string) {
	parts := strings.Split(n.list, "/")
	if end := scopeLen(parts); end > 0 {
		return strings.Join(parts[:end], "/"), decodeLocal(parts[end+1])
	}
	last := len(parts) - 1
	return strings.Join(parts[:last], "/"), parts[last]
}

// Path returns where the ledger list or cursor is stored, below any chroot.
func (n Name) Path() string { return ledgersRoot + "/" + n.list + n.cursor }

// String returns a form that [ParseName] reads back: the full topic name where
// that is exact and safe to print, and otherwise the stored path.
func (n Name) String() string {
	if n == (Name{}) {
		return ""
	}
	if n.cursor != "" {
		return n.Path()
	}
	scope, topic := n.split()
	full := topicScheme + scope + "/" + topic
	if back, err := parseName(full); err != nil || back != n || !safeToPrint(topic) {
		return n.Path()
	}
	return full
}

// safeToPrint reports whether a terminal shows all of a name that ends a line.
func safeToPrint(name string) bool {
	hidden := func(r rune) bool { return !strconv.IsPrint(r) }
	return !strings.ContainsFunc(name, hidden) && !strings.HasSuffix(name, " ")
}

// MarshalText returns [Name.String].
func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText is [ParseName], and also reads empty text as the zero Name.
func (n *Name) UnmarshalText(text []byte) (err error) {
	*n = Name{}
	if len(text) > 0 {
		*n, err = ParseName(string(text))
	}
	return err
}

// checkScope checks a tenant, a namespace and any cluster.
func checkScope(parts []string) error {
	for _, part := range parts {
		if !validScope(part) {
			const allowed = "letters, digits and _ - = : ."
			return fmt.Errorf("%q is no tenant or namespace, which hold %s alone", part, allowed)
		}
	}
	return nil
}

func validScope(part string) bool {
	return checkLocal(part) == nil && !strings.ContainsFunc(part, func(r rune) bool {
		return r >= utf8.RuneSelf || !isAlphanumeric(byte(r)) && !strings.ContainsRune("_-=:.", r)
	})
}

func checkLocal(name string) error {
	switch {
	case name == "":
		return errors.New("a part of it is empty")
	case name == "." || name == "..":
		return fmt.Errorf("%q cannot be a name", name)
	case !utf8.ValidString(name):
		return errors.New("it is not valid UTF-8")
	}
	return nil
}
