package ledgerinfo_test

import (
	"google.golang.org/protobuf/proto"

	"github.com/ledgermeta/ledgermeta/internal/format/pb"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
)

// The functions in this file copy our values into generated messages, through the public API alone.

func ptr[T any](v optional.Value[T]) *T {
	if value, ok := v.Get(); ok {
		return &value
	}
	return nil
}

func listMessage(info ledgerinfo.Info) *pb.ManagedLedgerInfo {
	m := &pb.ManagedLedgerInfo{Properties: keyValues(info.Properties())}
	if p, ok := info.Terminated().Get(); ok {
		m.TerminatedPosition = positionMessage(p)
	}
	for l := range info.All() {
		m.LedgerInfo = append(m.LedgerInfo, ledgerMessage(l))
	}
	return m
}

func ledgerMessage(l ledgerinfo.Ledger) *pb.LedgerInfo {
	m := &pb.LedgerInfo{
		LedgerId:   &l.ID,
		Entries:    ptr(l.Entries),
		Size:       ptr(l.Size),
		Timestamp:  ptr(l.Timestamp),
		Properties: keyValues(l.Properties),
	}
	o, ok := l.Offload.Get()
	if !ok {
		return m
	}
	m.OffloadContext = &pb.OffloadContext{
		UidMsb:            ptr(o.UIDMsb),
		UidLsb:            ptr(o.UIDLsb),
		Complete:          ptr(o.Complete),
		BookkeeperDeleted: ptr(o.BookKeeperDeleted),
		Timestamp:         ptr(o.Timestamp),
		DriverMetadata:    driverMessage(o.Driver),
	}
	for _, s := range o.Segments() {
		m.OffloadContext.OffloadSegment = append(m.OffloadContext.OffloadSegment, &pb.OffloadSegment{
			UidMsb:             ptr(s.UIDMsb),
			UidLsb:             ptr(s.UIDLsb),
			Complete:           ptr(s.Complete),
			AssignedTimestamp:  ptr(s.AssignedTimestamp),
			OffloadedTimestamp: ptr(s.OffloadedTimestamp),
			EndEntryId:         ptr(s.EndEntryID),
			DriverMetadata:     driverMessage(s.Driver),
		})
	}
	return m
}

func driverMessage(v optional.Value[ledgerinfo.Driver]) *pb.OffloadDriverMetadata {
	if d, ok := v.Get(); ok {
		return &pb.OffloadDriverMetadata{Name: &d.Name, Properties: keyValues(d.Properties)}
	}
	return nil
}

func keyValues(p ledgerinfo.Properties) (all []*pb.KeyValue) {
	for k, v := range p.All() {
		all = append(all, &pb.KeyValue{Key: &k, Value: &v})
	}
	return all
}

func positionMessage(p ledgerinfo.Position) *pb.NestedPositionInfo {
	return &pb.NestedPositionInfo{LedgerId: &p.LedgerID, EntryId: &p.EntryID}
}

func cursorMessage(c ledgerinfo.Cursor) *pb.ManagedCursorInfo {
	m := &pb.ManagedCursorInfo{
		CursorsLedgerId:    proto.Int64(c.CursorsLedgerID.Or(-1)),
		MarkDeleteLedgerId: ptr(c.MarkDeleteLedgerID),
		MarkDeleteEntryId:  ptr(c.MarkDeleteEntryID),
		LastActive:         ptr(c.LastActive),
		IdleSince:          ptr(c.IdleSince),
	}
	for r := range c.Ranges() {
		m.IndividualDeletedMessages = append(m.IndividualDeletedMessages,
			&pb.MessageRange{LowerEndpoint: positionMessage(r.Lower), UpperEndpoint: positionMessage(r.Upper)})
	}
	for b := range c.Batches() {
		m.BatchedEntryDeletionIndexInfo = append(m.BatchedEntryDeletionIndexInfo,
			&pb.BatchedEntryDeletionIndexInfo{Position: positionMessage(b.Position), DeleteSet: b.DeleteSet})
	}
	for k, v := range c.Properties.All() {
		m.Properties = append(m.Properties, &pb.LongProperty{Name: &k, Value: &v})
	}
	for k, v := range c.CursorProperties.All() {
		m.CursorProperties = append(m.CursorProperties, &pb.StringProperty{Name: &k, Value: &v})
	}
	return m
}
