// Package errs holds the sentinel errors that several layers return, so that
// codec.ErrCorrupt and store.ErrCorrupt, say, are one value. The public
// packages export and document them.
package errs

import (
	"errors"
	"fmt"
)

// These errors say what is wrong with a record.
//
//nolint:revive,staticcheck // errs.ErrCorrupt would stutter
var (
	Corrupt     = errors.New("corrupt record")
	TooLarge    = errors.New("too large")
	NewerFormat = errors.New("a newer release of ledgermeta wrote this record")
	WrongKind   = errors.New("wrong kind of record")
)

// These errors say why a call to a store failed.
//
//nolint:revive,staticcheck // errs.ErrNotFound would stutter
var (
	NotFound       = errors.New("not found")
	Exists         = errors.New("already exists")
	Conflict       = errors.New("version conflict")
	Permission     = errors.New("permission denied")
	Quota          = fmt.Errorf("%w: the write would exceed a hard quota (see zkCli.sh listquota)", Permission)
	Unavailable    = errors.New("store unavailable")
	OutcomeUnknown = errors.New("outcome unknown: the write may have been applied")
	Closed         = errors.New("store is closed")
	Restored       = errors.New("the store has gone back to older data")
	InUse          = errors.New("the topic is in use by Pulsar")
	BreaksPulsar   = errors.New("refused on Pulsar's store")
)

// Corruptf returns an error that matches Corrupt and says why.
func Corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", Corrupt, fmt.Errorf(format, args...))
}

// TooLargef returns an error that matches TooLarge and says why.
func TooLargef(format string, args ...any) error {
	return fmt.Errorf("%w: %w", TooLarge, fmt.Errorf(format, args...))
}
