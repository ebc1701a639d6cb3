//go:build unix

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
)

// deadOutputs are the ways in which standard output can fail.
var deadOutputs = map[string]func(*testing.T) *os.File{
	"a closed pipe": func(t *testing.T) *os.File {
		r, w, err := os.Pipe()
		check(t, err)
		check(t, r.Close())
		return w
	},
	"a full disk": func(t *testing.T) *os.File {
		f, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		if err != nil {
			t.Skip("this system has no /dev/full")
		}
		return f
	},
}

func TestWriteWhoseOutputFailsIsReportedOnStandardError(t *testing.T) {
	const firstLedger, itsObject = "12109", "7f2fc3e9-dacc-4ecd-bf18-9b97022158d3"
	list := fixture.Path("records/tiered-100.none.bin")
	for what, c := range map[string]struct {
		args     []string
		reported []string
	}{
		"trim":           {[]string{"trim", "a", "--apply"}, []string{firstLedger, itsObject}},
		"trim as JSON":   {[]string{"trim", "a", "--apply", "-o", "json"}, []string{itsObject, `"applied": true`}},
		"rm":             {[]string{"rm", "a", "--apply"}, []string{itsObject}},
		"stream rm":      {[]string{"stream", "rm", "a", "--apply"}, []string{itsObject}},
		"put":            {[]string{"put", "b", list}, []string{"created ledger list"}},
		"remove-ledgers": {[]string{"remove-ledgers", "a", firstLedger, "--apply"}, []string{itsObject}},
		"recompress":     {[]string{"recompress", "--apply"}, []string{"rewrote 1 of 1"}},
		"stream set":     {[]string{"stream", "set", "a", "compact.enabled=true"}, []string{"compact.enabled +true"}},
	} {
		for how, output := range deadOutputs {
			t.Run(what+" into "+how, func(t *testing.T) {
				t.Parallel()
				file := filepath.Join(t.TempDir(), "store.db")
				check(t, plant(file, fixture.Read(t, "records/tiered-100.none.bin"), topics+"a"))
				if c.args[0] != "rm" {
					start(t, "--store", file, "stream", "create", "a", "retention.max.age=7d").exits(0)
				}

				p := newProcess(t, append([]string{"--store", file}, c.args...)...)
				dead := output(t)
				defer dead.Close()
				p.Stdout = dead
				p.start().exits(4, append(c.reported, "the change was applied")...)
			})
		}
	}
}

func TestDryRunWhoseOutputFailsExitsWith1(t *testing.T) {
	file := filepath.Join(t.TempDir(), "store.db")
	check(t, plant(file, nil, topics+"a"))
	p := newProcess(t, "--store", file, "rm", "a")
	full := deadOutputs["a full disk"](t)
	defer full.Close()
	p.Stdout = full
	p.start().exits(1, "no space left")
}

func TestUnknownOutcomeLosesNoLedger(t *testing.T) {
	for _, args := range [][]string{{"trim", "a"}, {"rm", "a"}, {"stream", "rm", "a"}} {
		t.Run(args[0], func(t *testing.T) {
			r := newTestStore(t)
			if args[0] != "rm" {
				start(t, "--store", r.direct, "stream", "create", "a", "retention.max.age=7d").exits(0)
			}
			trap := r.Trap(zktest.DropReply, zktest.Commit(topics+"a"))
			p := start(t, append(args, "--apply", "--store", r.proxied, "--timeout", "3s")...)
			trap.Wait(t)
			r.Refuse()
			p.exits(3)

			// The commit has landed, so a second run finds its ledgers pending.
			again := start(t, append(args, "--apply", "--store", r.direct)...)
			again.exits(0, "appending the data to delete")
			journal, err := os.ReadFile(filepath.Join(again.Dir, "ledgermeta-dropped.jsonl"))
			check(t, err)
			if !bytes.Contains(journal, []byte("7f2fc3e9-dacc-4ecd-bf18-9b97022158d3")) {
				t.Errorf("the file has:\n%s", journal)
			}
		})
	}
}
