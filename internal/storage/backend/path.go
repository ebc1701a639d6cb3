package backend

import (
	"fmt"
	"iter"
	"strings"
)

// MaxPath is the length of the longest path, in bytes.
const MaxPath = 32000

// CheckPath refuses a path that ZooKeeper would. Every backend applies it, so
// whatever one holds can be copied to another.
func CheckPath(path string) error {
	switch {
	case path == "/":
		return nil
	case len(path) > MaxPath:
		return fmt.Errorf("invalid path %.40q...: longer than %d bytes", path, MaxPath)
	case !strings.HasPrefix(path, "/"):
		return fmt.Errorf("invalid path %q: it must start with a slash", path)
	case strings.ContainsFunc(path, forbidden):
		return fmt.Errorf("invalid path %q: it has a character that ZooKeeper forbids", path)
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return fmt.Errorf("invalid path %q: %q is not a name", path, name)
		}
	}
	return nil
}

// forbidden reports whether ZooKeeper refuses r in a path. That covers invalid UTF-8, which
// reads as U+FFFD, and every character that Java encodes as a surrogate pair.
func forbidden(r rune) bool {
	return r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
}

// Parent returns the path above a valid path. The root is its own parent.
func Parent(path string) string {
	return path[:max(1, strings.LastIndexByte(path, '/'))]
}

// Lineage yields path and then its ancestors, excluding the root.
func Lineage(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for p := path; p != "/" && yield(p); {
			p = Parent(p)
		}
	}
}

// The roots of the records. The store puts records there, the ZooKeeper backend takes ACLs
// from there, and the tool saves what it overwrites there, so all must agree on them.
const (
	LedgersRoot = "/managed-ledgers"    // ledger lists and their cursors
	StreamsRoot = "/ledgermeta/streams" // streams
)

// BookKeeperRoot is where BookKeeper keeps its metadata: one small node for each ledger.
const BookKeeperRoot = "/ledgers"
