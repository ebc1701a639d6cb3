package stored

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
)

// Unreferenced is the data that nothing refers to once some records are deleted.
type Unreferenced struct {
	Ledgers       []LedgerJSON   `json:"ledgers"`       // of a list
	CursorLedgers []cursorLedger `json:"cursorLedgers"` // in which cursors keep data
	Unreadable    []store.Name   `json:"unreadable"`    // records whose ledgers cannot be named

	listed []ledgerinfo.Ledger // Ledgers, for the table
}

type cursorLedger struct {
	ID           int64              `json:"ledgerId"`
	Kind         ledgerinfo.RefKind `json:"kind"`
	Subscription string             `json:"subscription"`
}

// NewUnreferenced returns an empty Unreferenced whose slices JSON shows as [], and not as null.
func NewUnreferenced() Unreferenced {
	return Unreferenced{Ledgers: []LedgerJSON{}, CursorLedgers: []cursorLedger{}, Unreadable: []store.Name{}}
}

// AddList adds a list's ledgers, unless the list may be a shadow, whose ledgers are another topic's.
func (u *Unreferenced) AddList(ctx context.Context, a *cli.App, name store.Name, info ledgerinfo.Info) error {
	source, err := a.Cluster.ShadowSource(ctx, name, info)
	switch {
	case errors.Is(err, cluster.ErrUnreadable):
		a.Out.Notef("note: the ledgers of %v must not be deleted, since %s", name, cli.OneLine(err))
	case err != nil:
		return err
	case source != "":
		a.Out.Notef("note: %v is a shadow of %s, whose ledgers it lists; they must not be deleted", name, source)
	default:
		u.listed = slices.Collect(info.All())
		u.Ledgers = LedgersJSON(u.listed)
	}
	return nil
}

// AddCursor adds the ledgers that a cursor keeps data in.
func (u *Unreferenced) AddCursor(name store.Name, cursor ledgerinfo.Cursor) {
	for ref := range cursor.Refs() {
		u.CursorLedgers = append(u.CursorLedgers, cursorLedger{ref.LedgerID, ref.Kind, view.Subscription(name)})
	}
}

// AddUnforeseen adds the ledgers that a deletion hands out beyond those that were read before it: pending
// ones, and any that an owner has opened since.
func (u *Unreferenced) AddUnforeseen(refs []ledgerinfo.Ref) {
	all := ledgerinfo.Info{}.Put(u.listed...)
	var more []ledgerinfo.Ledger
	for _, ref := range refs {
		isListed := ref.Kind == ledgerinfo.RefMessages || ref.Kind == ledgerinfo.RefObject
		if _, known := all.Find(ref.LedgerID); isListed && !known {
			more = append(more, ledgerinfo.Ledger{ID: ref.LedgerID})
		}
	}
	if len(more) > 0 {
		u.listed = slices.Collect(all.Put(more...).All())
		u.Ledgers = LedgersJSON(u.listed)
	}
}

// AddUnreadable adds a record that cannot be decoded, and warns of it.
func (u *Unreferenced) AddUnreadable(a *cli.App, name store.Name) {
	u.Unreadable = append(u.Unreadable, name)
	a.Out.Warnf("%v cannot be decoded, so the data that it refers to cannot be named", name)
}

// AddCursors reads the named cursors, which are deleted with their list, and adds each.
func (u *Unreferenced) AddCursors(ctx context.Context, a *cli.App, s *store.Store, names []store.Name) error {
	for _, name := range names {
		cursor, _, err := s.Cursors().Get(ctx, name)
		switch {
		case err == nil:
			u.AddCursor(name, cursor)
		case IsUnreadable(err), errors.Is(err, store.ErrPermission):
			u.AddUnreadable(a, name)
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
	}
	return nil
}

// Count returns the number of ledgers.
func (u *Unreferenced) Count() int { return len(u.listed) + len(u.CursorLedgers) }

// WriteTables writes the ledgers for people.
func (u *Unreferenced) WriteTables(w io.Writer) {
	view.LedgerTable(w, u.listed)
	view.Section(w, []view.Column{view.Right("LEDGER"), view.Left("HOLDS"), view.Left("OF CURSOR")},
		view.Rows(slices.Values(u.CursorLedgers), func(l cursorLedger) []string {
			return []string{strconv.FormatInt(l.ID, 10), string(l.Kind), l.Subscription}
		}))
	if u.Count() > 0 {
		view.Linef(w, "")
	}
}

// WriteUnreferencedCount writes the last line of a deletion's report.
func WriteUnreferencedCount(w io.Writer, apply cli.ApplyFlag, ledgers int) {
	if ledgers > 0 {
		view.Linef(w, apply.Choose("nothing refers to %s any more, whose data is now yours to delete",
			"nothing would refer to %s any more"), view.Plural(ledgers, "ledger"))
	}
}

// WriteDeleted writes a line for a deleted record, and one for each of its cursors.
func WriteDeleted(w io.Writer, apply cli.ApplyFlag, what string, subscriptions []string) {
	view.Linef(w, "%s %s", apply.Choose("deleted", "would delete"), what)
	for _, sub := range subscriptions {
		view.Linef(w, "  and its cursor %s", sub)
	}
}

// A DeletionReport is the result of rm or stream rm. It describes a dry run until MarkApplied is called.
type DeletionReport interface {
	MarkApplied(backup string)
	WriteTable(io.Writer)
}

// ReportDeletion prints the report of a deletion that returned err, and returns the command's error.
// An unknown outcome is reported too, since a second run would not find what the first has deleted.
func ReportDeletion(a *cli.App, o cli.OutputFlag, apply cli.ApplyFlag, report DeletionReport, err error) error {
	err = apply.Outcome(a, err)
	var w io.Writer = a.Out
	switch {
	case errors.Is(err, store.ErrOutcomeUnknown):
		a.Out.Notef("keep this: it is what the deletion covers, and it may have been applied in whole or in part")
		w = a.Out.Messages()
	case err != nil:
		return err
	case bool(apply):
		report.MarkApplied(a.BackupPath())
	}

	if o == cli.AsJSON {
		err = errors.Join(err, view.JSON(w, report))
	} else {
		report.WriteTable(w)
	}
	apply.NoteDryRun(a)
	return err
}
