package store

import (
	"errors"
	"fmt"

	"github.com/ledgermeta/ledgermeta/internal/errs"
)

// Errors name their record, and match these with [errors.Is]. One that comes of
// a context's end matches the context's error too.
var (
	// ErrNotFound means that the record does not exist.
	ErrNotFound = errs.NotFound
	// ErrExists means that the record, or one that it would clash with, exists.
	ErrExists = errs.Exists
	// ErrConflict means that the record is no longer at the given Version. If it
	// has been deleted, the error matches ErrNotFound too.
	ErrConflict = errs.Conflict
	// ErrTooLarge means that a record or a request is above a limit.
	ErrTooLarge = errs.TooLarge
	// ErrCorrupt means that a stored record cannot be read.
	ErrCorrupt = errs.Corrupt
	// ErrNewerFormat means that a record or a file is intact, but needs a later
	// release.
	ErrNewerFormat = errs.NewerFormat
	// ErrPermission means that the backend refused this client.
	ErrPermission = errs.Permission
	// ErrUnavailable means that the backend could not be reached. A write was
	// surely not applied.
	ErrUnavailable = errs.Unavailable
	// ErrClosed means that the backend was closed.
	ErrClosed = errs.Closed
	// ErrOutcomeUnknown means that a write may have been applied, or may yet be.
	// It never comes with ErrConflict or ErrUnavailable.
	ErrOutcomeUnknown = errs.OutcomeUnknown
	// ErrRestored means that ZooKeeper has lost writes that this backend had seen,
	// as it does when it is restored from a backup. The backend refuses every write
	// from then on. Drop all Versions and records, and open a backend again.
	ErrRestored = errs.Restored

	// ErrInUse means that nothing was written because a Pulsar broker has the topic, or
	// may have it. The error says how to unload the topic. See [PulsarOptions].
	ErrInUse = errs.InUse
	// ErrBreaksPulsar means that nothing was written because Pulsar could not use the
	// result, or would lose data by it. The error says what to do instead.
	ErrBreaksPulsar = errs.BreaksPulsar

	// ErrFenced means that an [Owner] has lost its ledger list, and will never write
	// again. It matches ErrConflict too.
	ErrFenced = fmt.Errorf("%w: this owner is fenced", ErrConflict)
	// ErrPartlyStored means that [Owner.PutCursor] has stored a cursor's position, but only the earliest
	// of its ranges and batches. After a handover, the messages of the others are delivered again.
	ErrPartlyStored = errors.New("the cursor is too large, and only a part of it is stored")
	// ErrInvalidName means that a name is malformed, or is not of the kind that
	// the call takes.
	ErrInvalidName = errors.New("invalid name")
	// ErrInvalidVersion means that a Version is zero, or its text is malformed.
	ErrInvalidVersion = errors.New("invalid version")
	// ErrHasCursors means that a ledger list was not deleted because it has
	// cursors. See [Store.Destroy].
	ErrHasCursors = errors.New("it still has cursors")
	// ErrHasData means that a stream was not deleted because its ledger lists name
	// ledgers, have pending ones, or cannot be read. See [Store.Destroy].
	ErrHasData = errors.New("it still has data, which only Destroy deletes")
	// ErrInvalidRoll means that the arguments of [Owner.Roll] do not follow from the list.
	ErrInvalidRoll = errors.New("invalid rollover")
	// ErrNoStream means that a ledger list belongs to no stream, as Pulsar's own
	// do not, and so has no settings.
	ErrNoStream = errors.New("the ledger list belongs to no stream")
	// ErrShadow means that a ledger list was not trimmed because it is that of a Pulsar
	// shadow topic.
	ErrShadow = errors.New("it is a shadow topic, and lists the ledgers of its source")
)

// errGone is the conflict with a record that has been deleted.
var errGone = fmt.Errorf("%w: %w", ErrConflict, ErrNotFound)

// errNoRoomForGuards is why a write is too large, though its record is not.
var errNoRoomForGuards = errors.New("the record fits in a request, but not with all that its write must check")

// streamAdvice is for a stream whose creation, growth or change is too large.
const streamAdvice = "add fewer partitions at a time, or shorten its name, subject or group"

// adviseOnSize adds advice to the refusal of a request for its size.
func adviseOnSize(err error, recordSize int, advice string) error {
	if !errors.Is(err, ErrTooLarge) {
		return err
	}
	const lastResort = "raise jute.maxbuffer on the servers, and this client's request limit with it"
	return fmt.Errorf("the record takes %d bytes: %w; %s; or %s", recordSize, err, advice, lastResort)
}

// named says what was being done to which record when err happened.
func named(verb string, kind Kind, name Name, err error) error {
	if name == (Name{}) {
		return fmt.Errorf("%s: %w", verb, err)
	}
	noun := string(kind)
	if kind == KindLedgers {
		noun = "ledger list"
	}
	return fmt.Errorf("%s %s %v: %w", verb, noun, name, err)
}
