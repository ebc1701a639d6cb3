package cli

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// A report repeats a driver for each ledger, and is built in memory. It may follow a
// write, so it cannot be refused: above these limits it leaves drivers and segments out,
// and says so. The largest real list stays below them.
const (
	maxDriverProperties = 10_000  // of one driver
	maxDriverText       = 1 << 20 // likewise, in bytes

	maxReportProperties = 10_000_000 // of all the ledgers of one list
	maxReportText       = 256 << 20  // likewise, in bytes of JSON
	maxReportSegments   = 1_000_000  // of all the ledgers of one list
)

// driverJSON is the members of an offload that say where its copy is.
type driverJSON struct {
	Driver           json.RawMessage `json:"driver,omitempty"`
	DriverProperties json.RawMessage `json:"driverProperties,omitempty"`
	DriverOmitted    bool            `json:"driverOmitted,omitempty"`
}

// reportedDrivers renders the drivers of one list's ledgers, within the limits.
type reportedDrivers struct {
	properties, text int // reported so far

	// Most ledgers share their driver with the one before, and so share its JSON.
	last           ledgerinfo.Driver
	lastJSON       driverJSON
	lastProperties int
}

func (r *reportedDrivers) add(d ledgerinfo.Driver) driverJSON {
	if d == (ledgerinfo.Driver{}) {
		return driverJSON{}
	}
	if r.properties >= maxReportProperties || r.text >= maxReportText {
		return driverJSON{DriverOmitted: true}
	}
	if d != r.last {
		r.last = d
		r.lastJSON = renderDriver(d)
		r.lastProperties = d.Properties.Len()
	}
	if !r.lastJSON.DriverOmitted {
		r.properties += r.lastProperties
		r.text += len(r.lastJSON.Driver) + len(r.lastJSON.DriverProperties)
	}
	return r.lastJSON
}

func renderDriver(d ledgerinfo.Driver) (j driverJSON) {
	if d.Properties.Len() > maxDriverProperties || textSize(d) > maxDriverText {
		return driverJSON{DriverOmitted: true}
	}
	if d.Name != "" {
		j.Driver = rawJSON(d.Name)
	}
	if d.Properties.Len() > 0 {
		j.DriverProperties = rawJSON(maps.Collect(d.Properties.All()))
	}
	return j
}

func textSize(d ledgerinfo.Driver) int {
	size := len(d.Name)
	for key, value := range d.Properties.All() {
		size += len(key) + len(value)
	}
	return size
}

// rawJSON returns v as the tool prints it, so that its length is what it will take.
func rawJSON[T string | map[string]string](v T) json.RawMessage {
	var b bytes.Buffer
	_ = view.JSONLine(&b, v) // neither type can fail
	return bytes.TrimSpace(b.Bytes())
}
