package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// List yields the names of the records under a prefix, sorted by [Name.String].
//
//	""                        every record
//	"acme"                    a tenant
//	"acme/eu"                 a namespace
//	"acme/eu/ord"             its topics whose names start with "ord"
//	"acme/eu/persistent/ord"  the same, as brokers log it
//
// The prefix may start with persistent://, or be a stored path. With segment:// or topic://,
// it selects the segments of scalable topics. Records that are created or deleted meanwhile may
// be missed. If any part of the tree cannot be read, an error follows the names that were found.
func (t Table[T]) List(ctx context.Context, prefix string) iter.Seq2[Name, error] {
	ctx = t.s.during(ctx, "Table.List")
	return func(yield func(Name, error) bool) {
		op := t.s.begin(ctx, "list", t.rules.kind(), Name{})
		names, err := t.s.forJob().names(ctx, t.rules.kind(), prefix)
		err = op.end(sizes{}, err)
		for _, name := range names {
			if !yield(name, nil) {
				return
			}
		}
		if err != nil {
			yield(Name{}, err)
		}
	}
}

// names returns the names of one kind under a prefix. With an error, it returns those that it found.
func (s jobStore) names(ctx context.Context, kind Kind, text string) ([]Name, error) {
	p, err := parsePrefix(text)
	if err != nil {
		return nil, err
	}
	w := walk{s: s, prefix: p}
	var names []Name
	switch kind {
	case KindStream:
		names = w.streams(ctx)
		sortNames(names)
	case KindCursor:
		names = w.cursors(ctx, w.lists(ctx))
		sortNames(names)
	default:
		names = w.lists(ctx)
	}
	return names, w.err()
}

func sortNames(names []Name) {
	type keyed struct {
		key  string
		name Name
	}
	all := make([]keyed, len(names))
	for i, name := range names {
		all[i] = keyed{name.String(), name}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	for i := range all {
		names[i] = all[i].name
	}
}

// A prefix selects ledger lists and streams by how their names begin. The zero value
// selects all.
type prefix struct {
	scope  []string        // the nodes that hold all that it selects: at most a tenant and a namespace
	filter func(Name) bool // nil selects all in the scope
}

// matches reports whether p selects n, which must lie in the scope.
func (p prefix) matches(n Name) bool { return p.filter == nil || p.filter(n) }

func parsePrefix(text string) (prefix, error) {
	if strings.HasPrefix(text, nonPersistentScheme) {
		return prefix{}, fmt.Errorf("%w: prefix %q: %w", ErrInvalidName, text, errNonPersistent)
	}
	form, rest := cutForm(text)
	var parts []string
	if rest = strings.TrimRight(rest, "/"); rest != "" {
		parts = strings.Split(rest, "/")
	}
	p := prefix{scope: parts[:min(2, len(parts))]}
	for i, part := range parts {
		if part == "" || i < len(p.scope) && !validFirstPart(form, part) {
			const forms = "TENANT, TENANT/NAMESPACE, TENANT/NAMESPACE/START, or a path under " + ledgersRoot
			return prefix{}, fmt.Errorf("%w: prefix %q is not %s", ErrInvalidName, text, forms)
		}
	}

	// Without its slash, "acme/eu/persistent/" is the start of a topic's name.
	isDomainFolder := scopeLen(parts) == len(parts)-1 && strings.HasSuffix(text, "/")
	switch {
	case form == segmentScheme, form == scalableScheme:
		start := segmentScheme + strings.TrimPrefix(text, form)
		p.filter = func(n Name) bool { return strings.HasPrefix(n.segmentName(), start) }
	case len(parts) == len(p.scope):
		// The prefix selects everything in its scope.
	case form == ledgersRoot, form == "" && isDomainFolder:
		p.filter = func(n Name) bool { return strings.HasPrefix(n.list+"/", rest+"/") }
	case form == "" && isLogForm(rest):
		// An older topic's own name may hold slashes, and so begin like this too.
		p.filter = func(n Name) bool { return strings.HasPrefix(n.list, rest) || n.startsWith(rest) }
	default:
		p.filter = func(n Name) bool { return n.startsWith(rest) }
	}
	return p, nil
}

// validFirstPart checks a part of a prefix's scope. In a path it may be any node.
func validFirstPart(form, part string) bool {
	if form == ledgersRoot {
		return checkNode(part) == nil
	}
	return validScope(part)
}

// cutForm takes a scheme or ledgersRoot off the front of a prefix.
func cutForm(text string) (form, rest string) {
	if rest, ok := strings.CutPrefix(text+"/", ledgersRoot+"/"); ok {
		return ledgersRoot, rest
	}
	for _, scheme := range []string{topicScheme, segmentScheme, scalableScheme} {
		if rest, ok := strings.CutPrefix(text, scheme); ok {
			return scheme, rest
		}
	}
	return "", text
}

// start returns the folder below root that holds all that p selects.
func (p prefix) start(root string) string {
	return strings.Join(append([]string{root}, p.scope...), "/")
}

// startsWith reports whether text is n's namespace, or that and the start of its topic.
func (n Name) startsWith(text string) bool {
	scope, topic := n.split()
	start, within := strings.CutPrefix(text, scope+"/")
	return text == scope || within && strings.HasPrefix(topic, start)
}

// segmentName returns n's segment:// name, or "" if it is no segment of a scalable topic.
func (n Name) segmentName() string {
	parts := strings.Split(n.list, "/")
	if scope := scopeLen(parts); scope == 0 || parts[scope] != segmentDomain {
		return ""
	}
	scope, topic := n.split()
	return segmentScheme + scope + "/" + topic + "/" + parts[len(parts)-1]
}

// walk finds the records under a prefix. It goes on past a node that it may not
// read, and stops if the backend fails.
type walk struct {
	s        jobStore
	prefix   prefix
	failures []error
	folders  []string // the folders that walk.lists has visited
	mixed    []Name   // the loose folders that hold data, as a list would

	// unlisted holds the paths whose children are not all known.
	unlisted map[string]bool
}

func (w *walk) err() error { return errors.Join(w.failures...) }

// fail records that err kept paths from being listed in full.
func (w *walk) fail(err error, paths ...string) {
	w.failures = append(w.failures, err)
	if w.unlisted == nil {
		w.unlisted = map[string]bool{}
	}
	for _, path := range paths {
		w.unlisted[path] = true
	}
}

// below returns the paths of the children of parents. A listing that fails can still
// show some, as that of a salvaged file does.
func (w *walk) below(ctx context.Context, parents []string) (paths []string) {
	children, errs, failure := mapUntilFatal(parents, jobWidth, func(parent string) ([]string, error) {
		names, err := backend.SortedChildren(ctx, w.s.driver, parent)
		if err != nil {
			return names, fmt.Errorf("%s: %w", parent, err)
		}
		return names, nil
	})
	if failure != nil {
		w.fail(failure, parents...)
	}
	for i, err := range errs {
		if err != nil {
			w.fail(err, parents[i])
		}
	}
	for i, names := range children {
		for _, name := range names {
			paths = append(paths, parents[i]+"/"+name)
		}
	}
	return paths
}

// lists returns the ledger lists, sorted. It descends one level at a time, since
// depth alone does not say what a node is.
func (w *walk) lists(ctx context.Context) (names []Name) {
	for level := []string{w.prefix.start(ledgersRoot)}; len(level) > 0; {
		var folders []string
		for i, role := range w.roles(ctx, level) {
			name := Name{list: strings.TrimPrefix(level[i], ledgersRoot+"/")}
			if role.isFolder() {
				folders = append(folders, level[i])
			}
			switch {
			case role == roleList && w.prefix.matches(name):
				names = append(names, name)
			case role == roleMixed && w.prefix.matches(name):
				w.mixed = append(w.mixed, name)
			}
		}
		w.folders = append(w.folders, folders...)
		level = w.below(ctx, folders)
	}
	sortNames(names)
	return names
}

// roles returns what the node at each path is, or nothing if the backend fails.
func (w *walk) roles(ctx context.Context, paths []string) []role {
	roles := make([]role, len(paths))
	var loose []int
	for i, path := range paths {
		parts := strings.Split(path, "/")[2:]
		switch depth := listDepth(parts); {
		case len(parts) == 0 || len(parts) < depth:
			roles[i] = roleFolder
		case len(parts) == depth:
			roles[i] = roleList
		default:
			loose = append(loose, i)
		}
	}
	// After an error that is not fatal, a node counts as a folder. Listing it reports the error.
	found, _, failure := mapUntilFatal(loose, jobWidth, func(i int) (role, error) {
		return w.s.roleOf(ctx, Name{list: strings.TrimPrefix(paths[i], ledgersRoot+"/")})
	})
	if failure != nil {
		w.fail(failure, paths...)
		return nil
	}
	for n, i := range loose {
		roles[i] = found[n]
	}
	return roles
}

func (w *walk) cursors(ctx context.Context, lists []Name) (names []Name) {
	parents := make([]string, len(lists))
	for i, name := range lists {
		parents[i] = name.Path()
	}
	for _, path := range w.below(ctx, parents) {
		at := strings.LastIndex(path, "/")
		names = append(names, Name{path[len(ledgersRoot)+1 : at], path[at:]})
	}
	return names
}

func (w *walk) streams(ctx context.Context) (names []Name) {
	level := []string{w.prefix.start(streamsRoot)}
	for range streamDepth - len(w.prefix.scope) {
		level = w.below(ctx, level)
	}
	for _, path := range level {
		if name, _ := streamAt(path); w.prefix.matches(name) {
			names = append(names, name)
		}
	}
	return names
}
