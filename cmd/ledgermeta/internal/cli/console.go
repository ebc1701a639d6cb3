package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
)

// A Console is standard output, which is buffered, and standard error. It keeps
// the two in order, and is safe for concurrent use.
type Console struct {
	stdout, stderr io.Writer

	mu      sync.Mutex
	results *bufio.Writer
	kept    *bytes.Buffer // a copy of the results, after keepResults
	warned  map[string]bool
	shown   *progressbar.ProgressBar // the progress line, while it is on the screen

	records, ledgersRead, ledgersInAll atomic.Int64 // what the progress line counts
}

func newConsole(stdout, stderr io.Writer) *Console {
	return &Console{stdout: stdout, stderr: stderr, results: bufio.NewWriter(stdout), warned: map[string]bool{}}
}

// Write writes results. After one write has failed, all later writes and Flush fail too.
func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clearProgress()
	if c.kept != nil {
		c.kept.Write(p)
	}
	return c.results.Write(p)
}

// keepResults starts to keep a copy of the results, for keptResults.
func (c *Console) keepResults() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = new(bytes.Buffer)
}

// keptResults returns every result since keepResults, even if writing it failed. Call keepResults first.
func (c *Console) keptResults() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kept.Bytes()
}

// Flush writes the buffered results, and fails if any result was lost.
func (c *Console) Flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.results.Flush()
}

// Linef writes one escaped line of results.
func (c *Console) Linef(format string, args ...any) { view.Linef(c, format, args...) }

// Print writes a command's result as JSON, or calls table to write the result for people.
func (c *Console) Print(o OutputFlag, result any, table func()) error {
	if o == AsJSON {
		return view.JSON(c, result)
	}
	table()
	return nil
}

// PrintLines writes one result to a line, or a JSON array of them.
func (c *Console) PrintLines(o OutputFlag, lines []string) error {
	return c.Print(o, lines, func() {
		for _, line := range lines {
			c.Linef("%s", line)
		}
	})
}

// WriteBinary writes a record's bytes, but refuses to send their control characters to a terminal.
func (c *Console) WriteBinary(data []byte) error {
	if isTerminal(c.stdout) {
		return Usagef("the output is binary: redirect it to a file, or pipe it to base64")
	}
	_, err := c.Write(data)
	return err
}

// Messages returns standard error, for whole lines that are already escaped.
func (c *Console) Messages() io.Writer { return messages{c} }

type messages struct{ c *Console }

func (m messages) Write(p []byte) (int, error) {
	m.c.mu.Lock()
	defer m.c.mu.Unlock()
	m.c.clearProgress()
	_ = m.c.results.Flush() // the last Flush reports any failure
	return m.c.stderr.Write(p)
}

// Notef writes a line to standard error.
func (c *Console) Notef(format string, args ...any) { view.Linef(c.Messages(), format, args...) }

// ReportError writes err to standard error, on one line.
func (c *Console) ReportError(err error) { c.Notef("error: %s", OneLine(err)) }

// Warnf writes a warning to standard error. A warning that was written before is not repeated.
func (c *Console) Warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.mu.Lock()
	repeated := c.warned[text]
	c.warned[text] = true
	c.mu.Unlock()
	if !repeated {
		c.Notef("warning: %s", text)
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// redraw is the interval between updates of the progress line, and so the delay before the line first appears.
const redraw = 200 * time.Millisecond

// ShowProgress shows an activity and how far it has come until stop is called, but only on a terminal.
func (c *Console) ShowProgress(doing string) (stop func()) {
	c.records.Store(0)
	if !isTerminal(c.stderr) {
		return func() {}
	}
	// The bar's own timer would draw without holding c.mu, so the timer is disabled.
	// A job does not know its length, which makes the bar a spinner.
	bar := progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(c.stderr),
		progressbar.OptionSpinnerType(14),
		progressbar.OptionSetSpinnerChangeInterval(0))
	bar.StartWithoutRender()

	var wg sync.WaitGroup
	stopped := make(chan struct{})
	wg.Go(func() {
		tick := time.Tick(redraw)
		for {
			select {
			case <-tick:
				c.drawProgress(bar, c.progressText(doing))
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		wg.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.clearProgress()
	}
}

// noteLedgers is the store's report of its progress through BookKeeper's metadata.
func (c *Console) noteLedgers(read, total int) {
	c.ledgersRead.Store(int64(read))
	c.ledgersInAll.Store(int64(total))
}

func (c *Console) progressText(doing string) string {
	if read, total := c.ledgersRead.Load(), c.ledgersInAll.Load(); read < total && c.records.Load() == 0 {
		return fmt.Sprintf("reading BookKeeper's metadata: %s of %s", view.Count(read), view.Plural(total, "ledger"))
	}
	return fmt.Sprintf("%s: %s", doing, view.Plural(c.records.Load(), "record"))
}

func (c *Console) drawProgress(bar *progressbar.ProgressBar, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.results.Flush() // the last Flush reports any failure
	bar.Describe(text)
	c.shown = bar
}

func (c *Console) clearProgress() {
	if c.shown != nil {
		_ = c.shown.Clear()
		c.shown = nil
	}
}
