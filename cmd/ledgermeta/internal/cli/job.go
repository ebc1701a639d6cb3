package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/store"
)

// RunJob calls each for every result of a job over many records, and shows progress on a terminal.
// An interrupt cancels the job's context once no record is half written.
// The remaining results are still read, so that every write is reported.
func RunJob[R any](a *App, doing string, results iter.Seq2[R, error], each func(R)) error {
	defer a.Out.ShowProgress(doing)()
	done := &a.Out.records
	interrupted := func() error {
		return fmt.Errorf("%w after %s", errInterrupted, view.Plural(done.Load(), "record"))
	}
	stopping := false
	var outputErr error
	for r, err := range results {
		switch {
		case err != nil && outputErr != nil:
			return outputErr
		case errors.Is(err, context.Canceled) && !errors.Is(err, store.ErrOutcomeUnknown):
			return interrupted()
		case err != nil:
			return err
		}
		each(r)
		// Flush, so that each write is reported even if the process is killed. If the output fails, stop writing.
		if outputErr = a.Out.Flush(); outputErr != nil {
			a.interrupts.stopSoon()
		}
		done.Add(1)
		stopping = a.interrupts.recordDone()
	}
	if stopping && outputErr == nil {
		return interrupted()
	}
	return outputErr
}

// StopsRun reports whether err is an interrupt or a timeout, which ends the whole run and not one record.
func StopsRun(err error) bool {
	return errors.Is(err, errInterrupted) ||
		errors.Is(err, context.Canceled) ||
		errors.Is(err, context.DeadlineExceeded)
}

// JobSummary is the part of the summary that all jobs which write have in common.
type JobSummary struct {
	Complete bool `json:"complete"` // nothing is missing from the report, or from a copy
	Records  int  `json:"records"`
	Failed   int  `json:"failed"`
	Unknown  int  `json:"unknown"`
	Skipped  int  `json:"skipped"`
}

// A Job reports on work that writes many records, and goes on past one that fails.
type Job struct {
	*App
	summary *JobSummary
	report  *view.Report // nil unless the output is JSON

	inUse map[store.Name]bool // the ledger lists whose topics have been skipped
}

// NewJob returns a Job that counts its records in summary.
func (a *App) NewJob(o OutputFlag, summary *JobSummary) *Job {
	j := &Job{App: a, summary: summary, inUse: map[store.Name]bool{}}
	if o == AsJSON {
		j.report = view.NewReport(a.Out)
	}
	return j
}

// FailRecord is [Job.Fail], except that a record whose topic is in use is skipped. Each such topic is named once.
func (j *Job) FailRecord(kind store.Kind, name store.Name, err error) string {
	if !errors.Is(err, store.ErrInUse) {
		return j.Fail(Label(kind, name), err)
	}
	if list := name.Ledgers(); !j.inUse[list] {
		j.inUse[list] = true
		j.Out.Notef("skipped %v: %s", list, OneLine(err))
	}
	j.summary.Skipped++
	return "skipped"
}

// Fail reports what went wrong with a record, and returns its status.
func (j *Job) Fail(name string, err error) string {
	if !strings.Contains(err.Error(), name) {
		err = fmt.Errorf("%s: %w", name, err)
	}
	j.Out.ReportError(err)
	if errors.Is(err, store.ErrOutcomeUnknown) {
		j.summary.Unknown++
		return "unknown"
	}
	j.summary.Failed++
	return "failed"
}

// Add reports one record: as row in JSON, and otherwise as line, unless line is empty.
func (j *Job) Add(row any, line string) {
	j.summary.Records++
	if j.report != nil {
		j.report.Add(row)
	} else if line != "" {
		j.Out.Linef("%s", line)
	}
}

// Finish prints the summary, or line for people, of a job that ended with err. It returns the command's error.
func (j *Job) Finish(err error, summary any, line string) error {
	s := j.summary
	if err != nil && s.Records == 0 {
		return err
	}
	if StopsRun(err) {
		line = "so far, " + line
	}
	if s.Skipped > 0 {
		line += fmt.Sprintf("; skipped %s in use", view.Plural(len(j.inUse), "topic"))
	}
	s.Complete = err == nil
	if j.report != nil {
		err = errors.Join(err, j.report.Close(summary))
	} else {
		j.Out.Linef("%s", line)
	}
	if s.Failed > 0 && err == nil {
		err = errors.Join(err, fmt.Errorf("%s failed", view.Plural(s.Failed, "record")))
	}
	if s.Skipped > 0 && !j.isDryRun() {
		err = errors.Join(err, fmt.Errorf("skipped %s: %w", view.Plural(s.Skipped, "record"), store.ErrInUse))
	}
	if s.Unknown > 0 {
		err = errors.Join(err, fmt.Errorf("%s: %w", view.Plural(s.Unknown, "record"), store.ErrOutcomeUnknown))
	}
	return err
}
