// Package backendtest is the conformance suite for backend.Driver, with helpers for tests that use a driver.
package backendtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
)

// Limit is the request size that a driver under test must be set to.
const Limit = zksize.StockLimit

// Run tests the drivers that open gives. Each must be empty, and is closed here.
func Run(t *testing.T, open func(*testing.T) backend.Driver) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, backend.Driver)
	}{
		{"life of a node", testLife},
		{"root", testRoot},
		{"children", testChildren},
		{"refusals", testRefusals},
		{"incarnations", testIncarnations},
		{"steps see earlier steps", testSteps},
		{"thousands of ops", testManyOps},
		{"parents", testParents},
		{"parents under contention", testParentsContended},
		{"invalid input", testInvalid},
		{"size limit", testSize},
		{"rivals", testRivals},
		{"each of many writers gets its own result", testCrowd},
		{"unconditional rivals", testUnconditionalRivals},
		{"changed", testChanged},
		{"children changed", testChildrenChanged},
		{"stopped watches", testStoppedWatches},
		{"ended context", testContext},
		{"close", testClose},
		{"close under load", testCloseUnderLoad},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := open(t)
			defer func() { Must(t, d.Close()) }()
			test.run(t, d)
		})
	}
}

func testLife(t *testing.T, d backend.Driver) {
	created := Commit(t, d, Create("/a", "one"))[0]
	if created.Created == 0 || created.Changes != 0 {
		t.Fatalf("a new node is at %v", created)
	}
	node, err := d.Get(t.Context(), "/a")
	Must(t, err)
	stat, err := d.Stat(t.Context(), "/a")
	Must(t, err)
	if stat != node.Stat || stat.Size != 3 || stat.Children != 0 || time.Since(stat.Modified).Abs() > time.Hour {
		t.Fatalf("Stat gives %+v and Get %+v", stat, node.Stat)
	}
	node.Data[0] = 'X' // the caller owns it
	WantNode(t, d, "/a", "one", created)

	emptied := Commit(t, d, backend.Op{Kind: backend.Set, Path: "/a", Stamp: created})[0]
	if emptied != (backend.Stamp{Created: created.Created, Changes: 1}) {
		t.Fatalf("Set took %v to %v", created, emptied)
	}
	WantNode(t, d, "/a", "", emptied)

	none := make([]backend.Stamp, 2)
	if stamps := Commit(t, d, Check("/a", emptied), Delete("/a", emptied)); !slices.Equal(stamps, none) {
		t.Fatalf("Check and Delete gave stamps: %v", stamps)
	}
	WantAbsent(t, d, "/a")
	_, err = d.Get(t.Context(), "/a")
	WantError(t, err, errs.NotFound)
	_, err = d.Children(t.Context(), "/a")
	WantError(t, err, errs.NotFound)
}

func testRoot(t *testing.T, d backend.Driver) {
	root, err := d.Stat(t.Context(), "/")
	Must(t, err)
	Must(t, d.Sync(t.Context()))
	Changed(t, d, "/a")
	Commit(t, d, Check("/", root.Stamp))
	Commit(t, d)
	if names, err := d.Children(t.Context(), "/"); root.Stamp.Created == 0 || len(names) != 0 || err != nil {
		t.Fatalf("after reading only, the root is at %v and holds %v, %v", root.Stamp, names, err)
	}
}

func testChildren(t *testing.T, d backend.Driver) {
	Commit(t, d, Create("/a", ""), Create("/a/x", ""), Create("/a/x/deep", ""), Create("/a/é %2F", ""),
		Create("/a/...", ""), Create("/a-b", ""), Create("/a-b/other", ""))
	names, err := d.Children(t.Context(), "/a")
	Must(t, err)
	stat, err := d.Stat(t.Context(), "/a")
	Must(t, err)
	slices.Sort(names)
	if !slices.Equal(names, []string{"...", "x", "é %2F"}) || stat.Children != 3 || stat.Stamp.Changes != 0 {
		t.Fatalf("children %q, stat %+v", names, stat)
	}
}

func testRefusals(t *testing.T, d backend.Driver) {
	stale := Commit(t, d, Create("/a", "old"), Create("/a/child", ""))[0]
	fresh := Commit(t, d, Set("/a", "new", stale))[0]
	for _, c := range []struct {
		op    backend.Op
		cause error
	}{
		{Create("/a", "x"), errs.Exists},
		{Create("/none/x", "x"), errs.NotFound},
		{Set("/none", "x", backend.Any), errs.NotFound},
		{Set("/none", "x", fresh), errs.NotFound},
		{Delete("/none", backend.Any), errs.NotFound},
		{Check("/none", backend.Any), errs.NotFound},
		{Set("/a", "x", stale), errs.Conflict},
		{Delete("/a", stale), errs.Conflict},
		{Check("/a", stale), errs.Conflict},
		{Set("/a", "x", backend.Stamp{Created: fresh.Created, Changes: -1}), errs.Conflict},
		{Set("/a", "x", backend.Stamp{Changes: fresh.Changes}), errs.Conflict},
		{Delete("/a", fresh), backend.ErrNotEmpty},
	} {
		WantRefused(t, d, 0, c.cause, c.op)
		WantRefused(t, d, 1, c.cause, Create("/before", ""), c.op, Create("/after", ""))
	}
	WantNode(t, d, "/a", "new", fresh)
	WantAbsent(t, d, "/before")
	WantAbsent(t, d, "/after")
}

func testIncarnations(t *testing.T, d backend.Driver) {
	first := Commit(t, d, Create("/a", "same"))[0]
	second := Commit(t, d, Delete("/a", first), Create("/a", "same"))[1]
	for _, op := range []backend.Op{Set("/a", "x", first), Delete("/a", first), Check("/a", first)} {
		WantRefused(t, d, 0, errs.Conflict, op)
	}
	WantNode(t, d, "/a", "same", second)
}

func testSteps(t *testing.T, d backend.Driver) {
	stamps := Commit(t, d, Create("/a", "0"), Set("/a", "1", backend.Any), Set("/a", "2", backend.Any),
		Create("/a/b", ""), Check("/a/b", backend.Any), Delete("/a/b", backend.Any))
	for i, stamp := range stamps[:3] {
		if stamp != (backend.Stamp{Created: stamps[0].Created, Changes: int32(i)}) {
			t.Fatalf("stamps are %v", stamps)
		}
	}
	WantNode(t, d, "/a", "2", stamps[2])
	WantAbsent(t, d, "/a/b")
	WantRefused(t, d, 0, errs.Exists, Create("/a", ""), Delete("/a", backend.Any))
	WantRefused(t, d, 1, errs.NotFound, Delete("/a", backend.Any), Set("/a", "", backend.Any))
}

func testManyOps(t *testing.T, d backend.Driver) {
	ops := make([]backend.Op, 3000)
	for i := range ops {
		ops[i] = CreateAll(fmt.Sprintf("/many/%d/%d", i%20, i), fmt.Sprint(i))
	}
	stamps := Commit(t, d, ops...)
	WantNode(t, d, ops[2999].Path, "2999", stamps[2999])
	deletes := make([]backend.Op, len(ops))
	for i, op := range ops {
		deletes[i] = Delete(op.Path, stamps[i])
	}
	Commit(t, d, deletes...)
	Eventually(t, "the directories are gone", func() bool {
		_, err := d.Stat(t.Context(), "/many")
		return errors.Is(err, errs.NotFound)
	})
}

func testParents(t *testing.T, d backend.Driver) {
	kept := Commit(t, d, Create("/kept", ""))[0]
	Commit(t, d, CreateAll("/kept/a/b/one", ""), CreateAll("/kept/a/c/two", ""))
	Commit(t, d, Delete("/kept/a/b/one", backend.Any))
	WantAbsent(t, d, "/kept/a/b")
	Commit(t, d, Delete("/kept/a/c/two", backend.Any), Create("/kept/a/c/three", ""))
	Commit(t, d, Delete("/kept/a/c/three", backend.Any))
	WantAbsent(t, d, "/kept/a")
	WantNode(t, d, "/kept", "", kept)

	Commit(t, d, CreateAll("/x/y/probe", ""), Delete("/x/y/probe", backend.Any))
	WantAbsent(t, d, "/x")
	WantRefused(t, d, 1, errs.Exists, CreateAll("/x/y/z", ""), Create("/kept", ""))
	WantAbsent(t, d, "/x")
	WantRefused(t, d, 1, errs.NotFound, Create("/x", ""), CreateAll("/x/y/z", ""))
	WantRefused(t, d, 1, errs.NotFound, Delete("/kept", kept), CreateAll("/kept/z", ""))

	// An empty node that has taken a directory's place is not a directory.
	Commit(t, d, CreateAll("/dir/a", ""))
	record := Commit(t, d, Delete("/dir/a", backend.Any), Delete("/dir", backend.Any), Create("/dir", ""))[2]
	WantNode(t, d, "/dir", "", record)
}

func testParentsContended(t *testing.T, d backend.Driver) {
	together(4, func(i int) {
		path := fmt.Sprint("/shared/dir/", i)
		for range 25 {
			for _, op := range []backend.Op{CreateAll(path, ""), Delete(path, backend.Any)} {
				if _, err := d.Commit(t.Context(), []backend.Op{op}); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
}

func testInvalid(t *testing.T, d backend.Driver) {
	stamp := Commit(t, d, Create("/a", ""))[0]
	commits := [][]backend.Op{
		{{Path: "/a"}}, {Create("/", "")}, {Delete("/", backend.Any)},
		{Set("/a", "x", stamp), Check("/a", stamp)},
	}
	tooLong := "/" + strings.Repeat("x", backend.MaxPath)
	for _, path := range []string{"", "a", "/a/", "//a", "/a/.", "/../a", "/a\x00b", "/\xff", "/😀", tooLong} {
		commits = append(commits, []backend.Op{Create(path, "")})
		if _, err := d.Get(t.Context(), path); err == nil || !strings.Contains(err.Error(), "invalid path") {
			t.Errorf("Get(%.20q): %v", path, err)
		}
	}
	for i, ops := range commits {
		if _, err := d.Commit(t.Context(), ops); err == nil || !strings.HasPrefix(err.Error(), "invalid ") {
			t.Errorf("commit %d: %v", i, err)
		}
	}
	WantNode(t, d, "/a", "", stamp)
	longest := "/" + strings.Repeat("x", backend.MaxPath-1)
	WantNode(t, d, longest, "x", Commit(t, d, Create(longest, "x"))[0])
}

// Largest returns op with the most data that fits in a commit of its own.
func Largest(d backend.Driver, op backend.Op, limit int) backend.Op {
	op.Data = make([]byte, limit)
	for d.Fits([]backend.Op{op}) != nil {
		op.Data = op.Data[:len(op.Data)-1]
	}
	return op
}

func testSize(t *testing.T, d backend.Driver) {
	op := Largest(d, Create("/a", ""), Limit)
	stamp := Commit(t, d, op)[0]
	op = Largest(d, Set("/a", "", stamp), Limit)
	stamp = Commit(t, d, op)[0]
	if spare := Limit - len(op.Data); spare <= 88 || spare > 200 {
		t.Errorf("the largest node is %d bytes below the limit; a reply adds 88", spare)
	}
	over := Set("/a", string(op.Data)+"x", stamp)
	_, err := d.Commit(t.Context(), []backend.Op{over})
	WantError(t, err, errs.TooLarge)
	if text := err.Error(); !strings.Contains(text, "1048576") || !strings.Contains(text, "1048575") {
		t.Errorf("%q lacks the size or the limit", text)
	}
	WantNode(t, d, "/a", string(op.Data), stamp)
}

func together(n int, fn func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { fn(i) })
	}
	wg.Wait()
}

func testRivals(t *testing.T, d backend.Driver) {
	stamp := Commit(t, d, Create("/a", ""))[0]
	for range 5 {
		var wins atomic.Int32
		together(100, func(int) {
			if _, err := d.Commit(t.Context(), []backend.Op{Set("/a", "same", stamp)}); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, errs.Conflict) {
				t.Error(err)
			}
		})
		if wins.Load() != 1 {
			t.Fatalf("%d rivals won", wins.Load())
		}
		stamp.Changes++
		WantNode(t, d, "/a", "same", stamp)
	}
}

// testCrowd has enough writers for them to share transactions.
func testCrowd(t *testing.T, d backend.Driver) {
	const writers = 600
	creates := make([]backend.Op, writers)
	for i := range creates {
		creates[i] = Create(fmt.Sprint("/", i), "old")
	}
	stamps := Commit(t, d, creates...)
	results := make([]backend.Stamp, writers)
	together(writers, func(i int) {
		ops := []backend.Op{Set(creates[i].Path, "new", stamps[i])}
		var want error
		switch i % 10 {
		case 1:
			ops[0].Stamp.Changes++
			want = errs.Conflict
		case 2: // fails only after its first op has been applied
			ops = append(ops, Create(creates[i].Path+"/a/b", ""))
			want = errs.NotFound
		case 3:
			ops[0].Data = make([]byte, Limit)
			want = errs.TooLarge
		}
		got, err := d.Commit(t.Context(), ops)
		if !errors.Is(err, want) {
			t.Errorf("writer %d got %v, want %v", i, err, want)
		}
		if err == nil {
			results[i] = got[0]
		}
	})
	for i, stamp := range results {
		if stamp == (backend.Stamp{}) {
			WantNode(t, d, creates[i].Path, "old", stamps[i])
		} else {
			WantNode(t, d, creates[i].Path, "new", stamp)
		}
	}
}

func testUnconditionalRivals(t *testing.T, d backend.Driver) {
	Commit(t, d, Create("/a", ""))
	changes := make([]int32, 16)
	together(len(changes), func(i int) {
		if stamps, err := d.Commit(t.Context(), []backend.Op{Set("/a", "x", backend.Any)}); err != nil {
			t.Error(err)
		} else {
			changes[i] = stamps[0].Changes
		}
	})
	slices.Sort(changes)
	for i, n := range changes {
		if int(n) != i+1 {
			t.Fatalf("the writers were told of changes %v", changes)
		}
	}
}

func testChanged(t *testing.T, d backend.Driver) {
	life := []backend.Op{CreateAll("/dir/a", ""), Set("/dir/a", "x", backend.Any), Delete("/dir/a", backend.Any)}
	for _, op := range life {
		node, dir := Changed(t, d, "/dir/a"), Changed(t, d, "/dir")
		select {
		case <-node:
			t.Fatal("the channel is closed before any change")
		default:
		}
		Commit(t, d, op)
		Receive(t, node)
		if op.Kind != backend.Set {
			Receive(t, dir)
		}
	}
}

func testChildrenChanged(t *testing.T, d backend.Driver) {
	watch := func() <-chan struct{} {
		changed := make(chan struct{})
		_, err := d.WatchChildren(t.Context(), "/dir", func(bool) { close(changed) })
		Must(t, err)
		return changed
	}
	for _, op := range []backend.Op{CreateAll("/dir/a", ""), Create("/dir/b", ""), Delete("/dir/a", backend.Any)} {
		changed := watch()
		Commit(t, d, op)
		Receive(t, changed)
	}

	changed, child := watch(), Changed(t, d, "/dir/b")
	Commit(t, d, Set("/dir/b", "x", backend.Any))
	Receive(t, child)
	select {
	case <-changed:
		t.Fatal("setting a child changed the list of children")
	default:
	}
}

func testStoppedWatches(t *testing.T, d backend.Driver) {
	first := Changed(t, d, "/a")
	for range 10000 {
		stop, err := d.Watch(t.Context(), "/a", func(bool) { t.Error("a watch was notified after it was stopped") })
		Must(t, err)
		stop()
	}
	Commit(t, d, Create("/a", ""))
	Receive(t, first)
}

// EveryCall makes each kind of call that takes a context, and returns the errors.
func EveryCall(ctx context.Context, d backend.Driver) []error {
	_, get := d.Get(ctx, "/")
	_, stat := d.Stat(ctx, "/")
	_, children := d.Children(ctx, "/")
	_, watch := d.Watch(ctx, "/", func(bool) {})
	_, watchChildren := d.WatchChildren(ctx, "/", func(bool) {})
	_, commit := d.Commit(ctx, []backend.Op{Create("/never", "")})
	return []error{get, stat, children, watch, watchChildren, commit, d.Sync(ctx)}
}

func testContext(t *testing.T, d backend.Driver) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range EveryCall(ctx, d) {
		WantError(t, err, errs.Unavailable, context.Canceled)
	}
	WantAbsent(t, d, "/never")
}

func testClose(t *testing.T, d backend.Driver) {
	ch := Changed(t, d, "/a")
	Must(t, d.Close())
	Receive(t, ch)
	for _, err := range EveryCall(t.Context(), d) {
		WantError(t, err, errs.Unavailable, errs.Closed)
	}
}

func testCloseUnderLoad(t *testing.T, d backend.Driver) {
	var writes atomic.Int32
	together(8, func(i int) {
		for n := 0; ; n++ {
			_, err := d.Commit(t.Context(), []backend.Op{CreateAll(fmt.Sprintf("/%d/%d/a", i, n), "")})
			if err != nil {
				if !errors.Is(err, errs.Closed) {
					t.Error(err)
				}
				return
			}
			if writes.Add(1) == 40 {
				if err := d.Close(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
