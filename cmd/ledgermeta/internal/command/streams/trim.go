package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/cli"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/command/stored"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/view"
	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/optional"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

type trimCmd struct {
	*cli.App
	output         cli.OutputFlag
	apply          cli.ApplyFlag
	form           stored.FormFlags
	defaults       defaultsFlag
	openEntries    int64
	openSize       optional.Value[int64]
	ignoreCursors  bool
	trustSnapshots bool
	live           map[string]ledgerinfo.Position
	liveCursors    []store.Name // the cursors that --position named by their paths

	stream  stream.Stream
	summary trimSummary
}

type trimSummary struct {
	Applied bool `json:"applied"`
	cli.JobSummary
	Ledgers int   `json:"ledgers"` // that are dropped
	Size    int64 `json:"size"`    // of their data

	Backup string `json:"backup,omitempty"`
}

type trimRow struct {
	Name    store.Name          `json:"name"`
	Status  string              `json:"status"`
	Version store.Version       `json:"version,omitzero"`
	Rule    stream.Rule         `json:"rule,omitempty"`
	HeldBy  string              `json:"heldBy,omitempty"`
	Ledgers []stored.LedgerJSON `json:"ledgers"`
	Error   string              `json:"error,omitempty"`
}

// trimmed is the result for one partition.
type trimmed struct {
	store.Trimmed
	name store.Name
	err  error
}

func newTrim(a *cli.App) *cobra.Command {
	c := &trimCmd{App: a, live: map[string]ledgerinfo.Position{}}
	cmd := a.Command("trim NAME", c.run, &cobra.Command{
		Short: "Apply a stream's retention, and print the ledgers to delete",
		Long: `Drop from a stream's ledger lists the ledgers that its retention no longer keeps, and print
them. NAME is a stream, or the ledger list of one of its partitions. Only a limit that the
stream or --defaults states drops anything.

No data is deleted. With --apply, the ledgers and objects to delete are also appended to
` + backup.JournalName + `, beside the backup. They include what an interrupted trim has left pending.`,
		Example: `  ledgermeta trim orders --defaults liftbridge.yaml
  ledgermeta trim orders-partition-2 --open-size 80MiB --apply -o json > dropped.json`,
	})
	c.output.Register(cmd)
	c.apply.Register(cmd)
	a.RegisterBackup(cmd)
	c.form.Register(cmd, stored.ExistingHelp)
	c.defaults.register(cmd)
	flags := cmd.Flags()
	flags.Int64Var(&c.openEntries, "open-entries", 0,
		"count `N` entries for the open ledger, which the record does not")
	flags.Func("open-size", "count `BYTES` for the open ledger, which the record does not",
		cli.SetOptional(&c.openSize, cli.ParseSize))
	flags.BoolVar(&c.ignoreCursors, "ignore-cursors", false, "also drop ledgers that subscriptions have yet to consume")
	flags.Func("position", "take `SUB=LEDGER:ENTRY` for a subscription's live position; repeat it for more", c.addLive)
	flags.BoolVar(&c.trustSnapshots, "trust-snapshots", false,
		"take a snapshot's position for the live one, though a seek may have moved that back")
	return cmd
}

func (c *trimCmd) addLive(text string) error {
	at := strings.LastIndex(text, "=") // a subscription's name may hold one too
	if at < 1 {
		return errors.New("write SUB=LEDGER:ENTRY")
	}
	subscription := text[:at]
	if cursor, err := store.ParseName(subscription); err == nil && cli.IsCursor(cursor) {
		subscription, _ = cursor.Subscription()
		c.liveCursors = append(c.liveCursors, cursor)
	}
	if _, twice := c.live[subscription]; twice {
		return errors.New("that subscription is given twice")
	}
	position, err := cli.ParsePosition(text[at+1:])
	c.live[subscription] = position
	return err
}

func (c *trimCmd) run(ctx context.Context, args []string) error {
	name, err := cli.TopicName(args[0])
	if err != nil {
		return err
	}
	if c.openEntries < 0 {
		return cli.Usagef("--open-entries must be 0 or more")
	}
	if c.StreamDefaults, err = c.defaults.read(c.Env.Getenv); err != nil {
		return err
	}
	s, err := c.Open(ctx, c.apply.Access())
	if err != nil {
		return err
	}
	lists, err := c.findLists(ctx, s, name)
	if err != nil {
		return err
	}
	if len(lists) > 1 && (c.openEntries > 0 || c.openSize.IsSet() || len(c.live) > 0) {
		return cli.Usagef("each partition has an open ledger and cursors of its own, "+
			"so --open-entries, --open-size and --position need the name of one, such as %v", lists[0])
	}
	for _, cursor := range c.liveCursors {
		if cursor.Ledgers().Path() != lists[0].Path() {
			return cli.Usagef("--position: %v is no cursor of %v", cursor, lists[0])
		}
	}

	c.noteUnstatedAge()
	j := c.NewJob(c.output, &c.summary.JobSummary)
	err = cli.RunJob(c.App, "trimming", c.trimAll(ctx, s, lists), func(t trimmed) { c.add(j, t) })
	c.summary.Applied, c.summary.Backup = bool(c.apply), c.BackupPath()
	if c.summary.Ledgers > 0 {
		defer c.apply.NoteDryRun(c.App)
	}
	return j.Finish(err, &c.summary, c.summaryLine())
}

// findLists returns the partitions of the stream with this name or, if there is none, the list with this name.
func (c *trimCmd) findLists(ctx context.Context, s *store.Store, name store.Name) (lists []store.Name, err error) {
	c.stream, _, err = s.Streams().Get(ctx, name)
	if err == nil {
		warnOfStrays(ctx, c.App, s, name, c.stream.Partitions)
	}
	if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrInvalidName) {
		return partitionsOf(name, c.stream), err
	}
	owner, _, err := s.StreamOf(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("stream or ledger list %v: %w", name, store.ErrNotFound)
	}
	if err == nil {
		c.stream, _, err = s.Streams().Get(ctx, owner)
	}
	return []store.Name{name}, err
}

// trimAll trims each list. It goes on past a list that fails, but stops at an interrupt or a timeout.
func (c *trimCmd) trimAll(ctx context.Context, s *store.Store, lists []store.Name) iter.Seq2[trimmed, error] {
	return func(yield func(trimmed, error) bool) {
		for _, name := range lists {
			result, err := c.trim(ctx, s, name)
			if cli.StopsRun(err) && !errors.Is(err, store.ErrOutcomeUnknown) {
				yield(trimmed{}, err)
				return
			}
			if !yield(trimmed{result, name, err}, nil) {
				return
			}
		}
	}
}

func (c *trimCmd) trim(ctx context.Context, s *store.Store, name store.Name) (store.Trimmed, error) {
	old, err := stored.Lists.Load(ctx, s, name)
	if err != nil {
		return store.Trimmed{}, err
	}
	form := c.form.ForExisting(old.Node)
	stored.WarnOfForm(c.App, store.KindLedgers, old.Header, codec.Header{Format: form.Options().Format})
	open, _ := old.Value.Last()
	opts := store.TrimOptions{
		Now:            time.Now(),
		Open:           stream.Usage{LedgerID: open.ID, Entries: c.openEntries, Size: c.openSize.Or(0)},
		IgnoreCursors:  c.ignoreCursors,
		TrustSnapshots: c.trustSnapshots,
		Live:           c.live,
		DryRun:         true,
	}

	planned, err := s.Trim(ctx, name, opts)
	if err != nil {
		return planned, err
	}
	c.explainHold(ctx, s, name, planned.Plan.HeldBy)
	// A dry run goes on too, to meet the refusals of a write.
	opts.DryRun, opts.Delete = false, c.RecordDropped
	result, err := s.WithCodec(form).Trim(ctx, name, opts)
	if c.apply {
		return result, err
	}
	if err := c.apply.Outcome(c.App, err); err != nil {
		return store.Trimmed{}, err
	}
	return planned, nil
}

// explainHold says how to trim past a cursor that is only a snapshot, and so keeps even the ledgers it has passed.
func (c *trimCmd) explainHold(ctx context.Context, s *store.Store, list store.Name, subscription string) {
	if _, isLive := c.live[subscription]; subscription == "" || isLive || c.trustSnapshots {
		return
	}
	name := list.Cursor(subscription)
	if cursor, _, err := s.Cursors().Get(ctx, name); err == nil && cursor.IsSnapshot() {
		c.Out.Warnf("cursor %v is only a snapshot, and holds every ledger back, since a seek may have moved it back; "+
			"give its live position with --position, or add --trust-snapshots", name)
	}
}

func (c *trimCmd) add(j *cli.Job, t trimmed) {
	plan := t.Plan
	row := trimRow{
		Name:    t.name,
		Status:  "unchanged",
		Version: t.Version,
		Rule:    plan.Rule,
		Ledgers: droppedJSON(t.Trimmed),
		Error:   cli.OneLine(t.err),
	}
	if plan.HeldBy != "" {
		row.HeldBy = view.Subscription(t.name.Cursor(plan.HeldBy))
	}
	if t.err != nil {
		row.Status = j.FailRecord(store.KindLedgers, t.name, t.err)
	} else if len(plan.Drop) > 0 {
		row.Status = "trimmed"
	}
	for _, l := range plan.Drop {
		c.summary.Ledgers++
		c.summary.Size += l.Size.Or(0)
	}
	if c.output == cli.AsTable && t.err == nil {
		c.printPlan(row, plan.Drop)
	}
	j.Add(row, "")
}

// droppedJSON returns the ledgers of a trim, without the offload segments whose objects a kept ledger shares.
func droppedJSON(t store.Trimmed) []stored.LedgerJSON {
	rows := stored.LedgersJSON(t.Plan.Drop)
	unneeded := map[string]bool{}
	for _, ref := range t.Refs {
		unneeded[ref.Object] = true
	}
	isShared := func(s stored.SegmentJSON) bool { return s.UUID != "" && !unneeded[s.UUID] }
	for _, row := range rows {
		if row.Offload != nil {
			row.Offload.Segments = slices.DeleteFunc(row.Offload.Segments, isShared)
		}
	}
	return rows
}

// noteUnstatedAge explains why ledgers stay that `stream describe` shows to be too old.
func (c *trimCmd) noteUnstatedAge() {
	if !c.stream.Config.RetentionMaxAge.IsSet() && !c.StreamDefaults.RetentionMaxAge.IsSet() {
		c.Out.Notef("note: neither the stream nor --defaults sets %s, so no ledger goes for its age", stream.RuleAge)
	}
}

func (c *trimCmd) printPlan(row trimRow, drop []ledgerinfo.Ledger) {
	decision := "within every limit"
	if row.Rule == "" && len(drop) > 0 {
		decision += fmt.Sprintf("; an earlier trim has left %s pending", view.Plural(len(drop), "ledger"))
	}
	if row.Rule != "" {
		verb := c.apply.Choose("dropped", "would drop")
		decision = fmt.Sprintf("%s %s %s", row.Rule, verb, view.Plural(len(drop), "ledger"))
	}
	if row.HeldBy != "" {
		decision += fmt.Sprintf("; cursor %s holds back more", row.HeldBy)
	}
	c.Out.Linef("%v: %s", row.Name, decision)
	if len(drop) > 0 {
		view.LedgerTable(c.Out, drop)
		c.Out.Linef("")
	}
}

func (c *trimCmd) summaryLine() string {
	if c.summary.Ledgers == 0 {
		return "no ledger to delete"
	}
	return fmt.Sprintf(c.apply.Choose("dropped %s (%s), whose data is now yours to delete", "would drop %s (%s)"),
		view.Plural(c.summary.Ledgers, "ledger"), view.Size(c.summary.Size))
}
