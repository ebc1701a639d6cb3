package cluster

import (
	"bytes"
	"path"
	"regexp"
	"strconv"
	"time"
	"unique"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ledgermeta/ledgermeta/internal/format/wire"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A State says whether a ledger can still grow. The numbers from 1 to 3 are BookKeeper's.
type State int8

// The states.
const (
	Missing    State = 0 // BookKeeper does not have the ledger
	Open       State = 1
	InRecovery State = 2 // a reader has fenced its writer, and has not yet found its end
	Closed     State = 3
	Unreadable State = 4 // its node is damaged, or in a format that this release does not know
)

// A Ledger is what BookKeeper's metadata says of one ledger. It is small, since a Survey holds millions.
type Ledger struct {
	ID            int64
	Entries, Size int64 // of a closed ledger
	State         State

	stranded      bool // some of its entries are only on bookies that are not alive
	ensembleSize  int32
	born, changed int64 // in Unix milliseconds, by ZooKeeper's clock
	labels        unique.Handle[label]
}

// Changed returns when the ledger's metadata last changed, which is usually when it was closed.
func (l Ledger) Changed() time.Time { return time.UnixMilli(l.changed) }

// isEmpty reports whether l has no entries, and never will have.
func (l Ledger) isEmpty() bool { return l.State == Closed && l.Entries == 0 }

// A role is what a ledger was made for.
type role int8

const (
	roleUnlabelled role = iota // its format has no labels, so it may be anything
	roleNotPulsars
	roleUnknown // Pulsar made it, for something that this release does not know
	roleMessages
	roleCursor
	roleCompacted
	roleDelayed
	roleSchema
)

// refKinds gives each role that a record can refer to the name of such a reference.
var refKinds = map[role]ledgerinfo.RefKind{
	roleMessages:  ledgerinfo.RefMessages,
	roleCursor:    ledgerinfo.RefCursor,
	roleCompacted: ledgerinfo.RefCompacted,
	roleDelayed:   ledgerinfo.RefDelayed,
	roleSchema:    "schema",
}

// A label is what Pulsar has written on a ledger. It names a topic, not one incarnation of the topic.
type label struct {
	role        role
	owner       string              // a ledger list's path or a topic's name
	cursor      string              // the node of the cursor whose state the ledger holds
	compactedTo ledgerinfo.Position // the last entry that a compacted ledger covers
}

func (l Ledger) label() label {
	if l.labels == (unique.Handle[label]{}) {
		return label{}
	}
	return l.labels.Value()
}

func (l Ledger) role() role { return l.label().role }

// Holds says what the ledger is labelled as holding, or returns "".
func (l Ledger) Holds() ledgerinfo.RefKind { return refKinds[l.role()] }

// isPulsars reports whether a Pulsar broker made l, or may have.
func (l Ledger) isPulsars() bool { return l.State != Missing && l.role() != roleNotPulsars }

// HoldsMessagesOf reports whether Pulsar made l for a list's messages, or may have.
func (l Ledger) HoldsMessagesOf(list List) bool {
	return l.isPulsars() && (l.role() == roleUnlabelled || l.role() == roleMessages && l.label().owner == list.Path())
}

// bookies is a set of bookies, by the names that they register under.
type bookies map[string]bool

// A fragment is the part of a ledger that one set of bookies holds. BookKeeper also calls it a segment.
type fragment struct {
	firstEntry int64
	alive      bool // whether any of those bookies is
}

// ledgerIn reads a ledger's node: a header line, and then one message. The message is text in
// version 2, and length-delimited protobuf in version 3. With no bookie alive, nothing counts as stranded.
func ledgerIn(id int64, node backend.Node, alive bookies) Ledger {
	var l Ledger
	var fragments []fragment
	header, body, _ := bytes.Cut(node.Data, []byte("\n"))
	switch string(header) {
	case "BookieMetadataFormatVersion\t2":
		l, fragments = parseTextLedger(body, alive)
	case "BookieMetadataFormatVersion\t3":
		message, _ := protowire.ConsumeBytes(body)
		l, fragments = parseBinaryLedger(message, alive)
	}
	if l.State < Open || l.State > Closed {
		return Ledger{ID: id, State: Unreadable}
	}
	l.ID, l.born, l.changed = id, node.Born.UnixMilli(), node.Modified.UnixMilli()
	for _, f := range fragments {
		hasEntries := l.State != Closed || f.firstEntry < l.Entries
		l.stranded = l.stranded || hasEntries && !f.alive && len(alive) > 0
	}
	return l
}

var textField = regexp.MustCompile(`(?m)^ *(\w+): "?([^"\s]+)"?$`)

func parseTextLedger(text []byte, alive bookies) (l Ledger, fragments []fragment) {
	var f fragment
	for _, field := range textField.FindAllStringSubmatch(string(text), -1) {
		key, value := field[1], field[2]
		number, _ := strconv.ParseInt(value, 10, 64)
		switch key {
		case "ensembleSize":
			l.ensembleSize = int32(number)
		case "length":
			l.Size = number
		case "lastEntryId":
			l.Entries = number + 1
		case "state":
			l.State = map[string]State{"OPEN": Open, "IN_RECOVERY": InRecovery, "CLOSED": Closed}[value]
		case "ensembleMember":
			f.alive = f.alive || alive[value]
		case "firstEntryId": // the last field of a fragment
			f.firstEntry = number
			fragments, f = append(fragments, f), fragment{}
		}
	}
	return l, fragments
}

// The fields of BookKeeper's LedgerMetadataFormat, and of the messages in it.
const (
	fieldEnsembleSize = 2
	fieldLength       = 3
	fieldLastEntry    = 4
	fieldState        = 5
	fieldFragment     = 6
	fieldLabel        = 11

	fieldBookie     = 1
	fieldFirstEntry = 2

	fieldLabelKey   = 1
	fieldLabelValue = 2
)

// parseBinaryLedger returns the zero Ledger if the message is damaged.
func parseBinaryLedger(message []byte, alive bookies) (l Ledger, fragments []fragment) {
	labels := map[string]string{}
	for len(message) > 0 {
		f, err := wire.Next(message)
		switch {
		case err != nil:
			return Ledger{}, nil
		case f.Is(fieldEnsembleSize, protowire.VarintType):
			l.ensembleSize = int32(f.Uint)
		case f.Is(fieldLength, protowire.VarintType):
			l.Size = int64(f.Uint)
		case f.Is(fieldLastEntry, protowire.VarintType):
			l.Entries = int64(f.Uint) + 1
		case f.Is(fieldState, protowire.VarintType):
			l.State = State(min(f.Uint, uint64(Unreadable)))
		case f.Is(fieldFragment, protowire.BytesType):
			fragments = append(fragments, parseFragment(f.Bytes, alive))
		case f.Is(fieldLabel, protowire.BytesType):
			labels[string(fieldOf(f.Bytes, fieldLabelKey).Bytes)] = string(fieldOf(f.Bytes, fieldLabelValue).Bytes)
		}
		message = message[len(f.Raw):]
	}
	l.labels = unique.Make(parseLabel(labels))
	return l, fragments
}

func parseFragment(message []byte, alive bookies) fragment {
	f := fragment{firstEntry: int64(fieldOf(message, fieldFirstEntry).Uint)}
	for field := range wire.Fields(message) {
		f.alive = f.alive || field.Number == fieldBookie && alive[string(field.Bytes)]
	}
	return f
}

// fieldOf returns a message's first field with a number, or the zero Field.
func fieldOf(message []byte, number protowire.Number) wire.Field {
	for f := range wire.Fields(message) {
		if f.Number == number {
			return f
		}
	}
	return wire.Field{}
}

// The fields of the two messages in which Pulsar gives a position outside its records:
// a client's MessageIdData, and a schema's PositionInfo.
const (
	fieldPositionLedger = 1
	fieldPositionEntry  = 2
)

func parseLabel(labels map[string]string) label {
	if labels["application"] != "pulsar" {
		return label{role: roleNotPulsars}
	}
	switch labels["component"] {
	case "managed-ledger":
		list := ledgersRoot + labels["pulsar/managed-ledger"]
		if cursor, ok := labels["pulsar/cursor"]; ok {
			return label{role: roleCursor, owner: list, cursor: cursor}
		}
		return label{role: roleMessages, owner: list}
	case "compacted-ledger":
		to := []byte(labels["pulsar/compactedTo"])
		return label{role: roleCompacted, owner: labels["pulsar/compactedTopic"], compactedTo: ledgerinfo.Position{
			LedgerID: int64(fieldOf(to, fieldPositionLedger).Uint),
			EntryID:  int64(fieldOf(to, fieldPositionEntry).Uint),
		}}
	case "delayed-index-bucket":
		return label{role: roleDelayed, owner: labels["pulsar/delayedIndexTopic"]}
	case "schema":
		return label{role: roleSchema, owner: listOfSchema(labels["pulsar/schemaId"])}
	}
	return label{role: roleUnknown}
}

// listOfSchema turns a schema's name, TENANT/NAMESPACE/TOPIC, into the path of that topic's ledger list.
// A partitioned topic has one schema and no list of that name.
func listOfSchema(name string) string {
	namespace, topic := path.Split(name)
	return ledgersRoot + namespace + "persistent/" + topic
}
