package cluster

import "github.com/ledgermeta/ledgermeta/ledgerinfo"

// Dropped returns a topic's pending ledgers as proven suspects, less those that BookKeeper shows to be
// gone or another's. A list that cannot be read may have them again, and so has none.
func (s *Survey) Dropped(r Records) (suspects []Suspect) {
	if r.State != ListSound && r.State != ListLost {
		return nil
	}
	for l := range r.Dropped.All() {
		stored := s.find(l.ID)
		if s.Err != nil && !isOnlyOffloaded(l) {
			stored = Ledger{ID: l.ID, State: Closed, Entries: l.Entries.Or(0), Size: l.Size.Or(0)}
		}
		if stored.State != Missing && !s.isAnothers(stored, r.List, roleMessages) {
			suspects = append(suspects, Suspect{stored, true, "its list has dropped it, and it is pending deletion"})
		}
	}
	return suspects
}

func (r Records) hasDropped(l Ledger) bool {
	_, dropped := r.Dropped.Find(l.ID)
	return dropped && l.Holds() == ledgerinfo.RefMessages && (r.State == ListSound || r.State == ListLost)
}
