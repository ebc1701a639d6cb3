// Chart draws our times beside Pulsar's as an SVG. It reads them from the first
// table in docs/performance.md, on standard input.
package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// Each panel is a kind of work in the table.
var panels = []string{
	"store a rollover, 30,000 ledgers", "store a cursor, 100,000 ranges",
	"roll over in memory, 30,000 ledgers", "decode, 30,000 ledgers",
}

// The indexes of the table's columns of times.
const (
	pulsarColumn = 2
	oursColumn   = 3
	nativeColumn = 5
)

var bars = []struct {
	label, compression string
	column             int
	colour             string
}{
	{"ledgermeta, native", "ZSTD", nativeColumn, "#0b6e4f"},
	{"ledgermeta, ZSTD", "ZSTD", oursColumn, "#2a9d8f"},
	{"Pulsar, ZSTD", "ZSTD", pulsarColumn, "#9aa5b1"},
	{"ledgermeta, LZ4", "LZ4", oursColumn, "#2a9d8f"},
	{"Pulsar, LZ4", "LZ4", pulsarColumn, "#9aa5b1"},
}

func main() {
	page, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = draw(os.Stdout, string(page))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

func draw(out io.Writer, page string) error {
	const width, height, labels, longest, pitch = 430, 160, 135, 215, 22
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `+
		`font-family="sans-serif" font-size="13" fill="#1f2933">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="15">Median times; shorter is better</text>
`, 2*width, 2*height+40)
	for n, work := range panels {
		values, err := milliseconds(page, work)
		if err != nil {
			return err
		}
		x, y := n%2*width+12, n/2*height+58
		fmt.Fprintf(out, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", x, y, work)
		for i, bar := range bars {
			top := y + 12 + i*pitch
			length := max(1, longest*values[i]/slices.Max(values))
			fmt.Fprintf(out, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`,
				x, top+13, bar.label, x+labels, top, length, bar.colour)
			fmt.Fprintf(out, `<text x="%.1f" y="%d">%.3g ms</text>`+"\n", float64(x+labels)+length+6, top+13, values[i])
		}
	}
	_, err := fmt.Fprintln(out, "</svg>")
	return err
}

// milliseconds returns each bar's time for a kind of work.
func milliseconds(page, work string) ([]float64, error) {
	values := make([]float64, len(bars))
	for i, bar := range bars {
		cells := row(page, "| "+work+" | "+bar.compression+" |")
		if bar.column >= len(cells) {
			return nil, fmt.Errorf("the table has no time of %q for %q", bar.label, work)
		}
		took, err := time.ParseDuration(strings.ReplaceAll(cells[bar.column], " ", ""))
		if err != nil {
			return nil, fmt.Errorf("%q for %q: %w", bar.label, work, err)
		}
		values[i] = float64(took) / float64(time.Millisecond)
	}
	return values, nil
}

// row returns the cells of the line that starts with prefix.
func row(page, prefix string) []string {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, prefix) {
			return strings.Split(strings.Trim(line, "| \n"), " | ")
		}
	}
	return nil
}
