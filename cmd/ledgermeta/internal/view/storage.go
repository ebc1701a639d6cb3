package view

import (
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/store"
)

// Storage says where a record came from, and how it is stored.
type Storage struct {
	Name    store.Name    // zero if the record came from no store
	Version store.Version // likewise
	Input   string        // how the record was written down, if it came from no store
	Lossy   bool          // the input has only some fields, and says nothing of the header or the sizes

	Header                codec.Header
	NodeSize, SegmentSize int
}

// fields returns the first lines of the summary of a record.
func (s Storage) fields(kind string) (f Fields) {
	f.Add("Name", s.Name.String())
	f.Add("Kind", kind)
	f.Add("Version", s.Version.String())
	f.Add("Input", s.Input)
	if s.Lossy {
		return f
	}
	f.Add("Format", s.format())
	f.Add("Compression", s.Header.Compression.String())
	f.Add("Stored size", exactSize(s.NodeSize))
	if s.Header.Body.IsManifest() {
		f.Add("In segments", exactSize(s.SegmentSize))
	}
	f.Add("Plain size", exactSize(s.Header.Size))
	return f
}

func (s Storage) format() string {
	h := s.Header
	switch {
	case !h.Enveloped:
		return h.Format.String() + ", bare"
	case h.Body.IsManifest():
		return h.Format.String() + ", segmented"
	case h.Body == codec.PackedCursor:
		return h.Format.String() + ", packed"
	case !h.Checksummed:
		return h.Format.String() + ", without a checksum"
	}
	return h.Format.String()
}

const unknownFields = "yes; only -o proto and -o raw keep them"
