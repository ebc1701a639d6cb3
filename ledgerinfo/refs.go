package ledgerinfo

import (
	"iter"
	"strconv"
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/format/field"
	"github.com/ledgermeta/ledgermeta/internal/format/uuid"
	"github.com/ledgermeta/ledgermeta/optional"
)

// The properties through which Pulsar refers to data.
const (
	shadowSourceKey = "PULSAR.SHADOW_SOURCE"
	bucketKey       = "bucket"
)

const (
	fileSystemDriver = "filesystem"
	indexSuffix      = "-index"
)

// ShadowSource returns the topic that a Pulsar shadow topic reads, or false for any
// other list. A shadow's ledgers are its source's, and are never its own to delete.
func (in Info) ShadowSource() (string, bool) { return in.Properties().Get(shadowSourceKey) }

// A Ref is a record's pointer to data: to a BookKeeper ledger, or with [RefObject] to an
// object in tiered storage.
type Ref struct {
	Kind     RefKind
	LedgerID int64 // for an object, the ledger that it is a copy of

	Object string // the object's key
	Bucket string // "" if the record does not say
	Driver Driver // the driver that wrote the object; its properties give the region and the endpoint
}

// RefKind says what the data behind a [Ref] is.
type RefKind string

// The kinds of Ref.
const (
	RefMessages  RefKind = "messages"  // a topic's messages
	RefObject    RefKind = "object"    // an offloaded copy of messages, or its index
	RefCursor    RefKind = "cursor"    // the live state of a cursor that is a snapshot
	RefCompacted RefKind = "compacted" // the topic's compacted data
	RefDelayed   RefKind = "delayed"   // an index of delayed messages
)

// Refs yields each ledger that has not been deleted from BookKeeper, and the objects of
// each offload. The objects of an incomplete offload may not exist yet. An object of a
// streaming offload is yielded once for each ledger that it holds a part of.
func (in Info) Refs() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for l := range in.All() {
			o := l.Offload.Or(Offload{})
			if !o.BookKeeperDeleted.Or(false) && !yield(Ref{Kind: RefMessages, LedgerID: l.ID}) {
				return
			}
			if !o.yieldObjects(l.ID, yield) {
				return
			}
		}
	}
}

// yieldObjects yields the offload's objects, named as Pulsar's offloaders name them.
// It returns false if yield did.
func (o Offload) yieldObjects(ledgerID int64, yield func(Ref) bool) bool {
	driver := o.Driver.Or(Driver{})
	if id, ok := objectUUID(o.UIDMsb, o.UIDLsb); ok && !driver.yieldLedger(ledgerID, id, yield) {
		return false
	}
	for s := range o.eachSegment {
		id, ok := objectUUID(s.UIDMsb, s.UIDLsb)
		if !ok {
			continue
		}
		key := uuid.Append(make([]byte, 0, roomForAKey), id)
		if !s.Driver.Or(driver).yieldWithIndex(ledgerID, key, yield) {
			return false
		}
	}
	return true
}

// roomForAKey is above any key's length. A key is built on the stack, so that only its string is allocated.
const roomForAKey = 80

// yieldLedger yields the objects of a ledger that was offloaded whole.
func (d Driver) yieldLedger(ledgerID int64, id [16]byte, yield func(Ref) bool) bool {
	key := make([]byte, 0, roomForAKey)
	if d.Name == fileSystemDriver { // the key is a folder, with the index in it
		key = strconv.AppendInt(key, ledgerID, 10)
		key = append(key, '-')
		key = uuid.Append(key, id)
		return yield(d.object(ledgerID, string(key)))
	}
	key = uuid.Append(key, id)
	key = append(key, "-ledger-"...)
	key = strconv.AppendInt(key, ledgerID, 10)
	return d.yieldWithIndex(ledgerID, key, yield)
}

// yieldWithIndex yields an object and its index. Their keys share one string.
func (d Driver) yieldWithIndex(ledgerID int64, key []byte, yield func(Ref) bool) bool {
	index := string(append(key, indexSuffix...))
	return yield(d.object(ledgerID, index[:len(key)])) && yield(d.object(ledgerID, index))
}

func (d Driver) object(ledgerID int64, key string) Ref {
	bucket, _ := d.Properties.Get(bucketKey)
	return Ref{Kind: RefObject, LedgerID: ledgerID, Object: key, Bucket: bucket, Driver: d}
}

// objectUUID returns the UUID in an object's name, or false if there is none. A broker takes a missing half for 0.
func objectUUID(msb, lsb optional.Value[int64]) ([16]byte, bool) {
	id, _ := Offload{UIDMsb: msb, UIDLsb: lsb}.UUID()
	return id, msb.IsSet() || lsb.IsSet()
}

// Refs yields the ledgers that the cursor keeps data in. The ledgers that its positions
// name are left out, since they belong to the list.
func (c Cursor) Refs() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		if c.IsSnapshot() && !yield(Ref{Kind: RefCursor, LedgerID: c.CursorsLedgerID.Or(noLedger)}) {
			return
		}
		for key, id := range c.Properties.All() {
			if key == field.CompactedLedgerKey && !yield(Ref{Kind: RefCompacted, LedgerID: id}) {
				return
			}
		}
		for key, value := range c.CursorProperties.All() {
			if !strings.HasPrefix(key, field.DelayedBucketPrefix) {
				continue
			}
			id, err := strconv.ParseInt(value, 10, 64)
			if err == nil && !yield(Ref{Kind: RefDelayed, LedgerID: id}) {
				return
			}
		}
	}
}
