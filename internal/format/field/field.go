// Package field names the field numbers of internal/format/pb/ledger.proto, for the code
// that reads and writes those messages without the generated types. The numbers
// are Pulsar's and are stored, so they never change.
package field

// The fields of ManagedLedgerInfo.
const (
	ListLedgers    = 1
	ListTerminated = 2
	ListProperties = 3
)

// The fields of LedgerInfo.
const (
	LedgerID         = 1
	LedgerEntries    = 2
	LedgerSize       = 3
	LedgerTimestamp  = 4
	LedgerOffload    = 5
	LedgerProperties = 6
)

// The fields of OffloadContext.
const (
	OffloadUIDMsb    = 1
	OffloadUIDLsb    = 2
	OffloadComplete  = 3
	OffloadDeleted   = 4
	OffloadTimestamp = 5
	OffloadDriver    = 6
	OffloadSegments  = 7
)

// The fields of OffloadSegment.
const (
	SegmentUIDMsb             = 1
	SegmentUIDLsb             = 2
	SegmentComplete           = 3
	SegmentAssignedTimestamp  = 4
	SegmentOffloadedTimestamp = 5
	SegmentEndEntryID         = 6
	SegmentDriver             = 7
)

// The fields of OffloadDriverMetadata.
const (
	DriverName       = 1
	DriverProperties = 2
)

// The fields of KeyValue, LongProperty and StringProperty.
const (
	PairKey   = 1
	PairValue = 2
)

// The fields of NestedPositionInfo.
const (
	PositionLedgerID = 1
	PositionEntryID  = 2
)

// The fields of ManagedCursorInfo.
const (
	CursorLedgerID           = 1
	CursorMarkDeleteLedgerID = 2
	CursorMarkDeleteEntryID  = 3
	CursorRanges             = 4
	CursorIntProperties      = 5
	CursorLastActive         = 6
	CursorBatches            = 7
	CursorStringProperties   = 8
	CursorIdleSince          = 9
)

// The fields of MessageRange.
const (
	RangeLower = 1
	RangeUpper = 2
)

// The fields of BatchedEntryDeletionIndexInfo.
const (
	BatchPosition  = 1
	BatchDeleteSet = 2
)

// The properties of a cursor through which Pulsar refers to ledgers.
const (
	CompactedLedgerKey  = "CompactedTopicLedger"             // among the properties that are numbers
	DelayedBucketPrefix = "#pulsar.internal.delayed.bucket_" // among those that are text
)
