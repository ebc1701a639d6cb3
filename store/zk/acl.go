package zk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/parallel"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/internal/storage/batch"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

// An ACL entry grants permissions to an identity, in ZooKeeper's terms. The
// scheme "auth" needs no ID, and stands for the credentials of this backend.
// The scheme "world" with the ID "anyone" stands for all clients.
type ACL struct {
	Scheme string
	ID     string
	Perms  Perm
}

// Perm is a set of permissions on a node.
type Perm uint8

// The permissions, with ZooKeeper's numbers.
const (
	PermRead   Perm = 1  // get the data and list the children
	PermWrite  Perm = 2  // set the data
	PermCreate Perm = 4  // create children
	PermDelete Perm = 8  // delete children
	PermAdmin  Perm = 16 // change the ACL
	PermAll    Perm = 31
)

func (a ACL) invalid() bool { return a.Scheme == "" || a.Perms == 0 || a.Perms > PermAll }

// An aclSource decides the ACL of each new node.
type aclSource struct {
	fixed []zk.ACL // Options.ACL; if that is empty, a node inherits its parent's ACL
	self  zk.ACL   // this client's digest identity, if it has one
}

func newACLSource(o Options) aclSource {
	var source aclSource
	for _, a := range o.ACL {
		source.fixed = append(source.fixed, zk.ACL{Scheme: a.Scheme, ID: a.ID, Perms: int32(a.Perms)})
	}
	if o.User != "" && !o.SASL {
		source.self = zk.DigestACL(0, o.User, o.Password)[0]
	}
	return source
}

// forChildOf returns the ACL for a new child of parent. ZooKeeper has no inheritance, so the parent's
// ACL is read. If parent does not exist yet, it will inherit too, so the nearest existing ancestor decides.
func (a aclSource) forChildOf(ctx context.Context, s *session, parent string) ([]zk.ACL, error) {
	if a.fixed != nil {
		return a.fixed, nil
	}
	acl, err := conn.Call(ctx, s.Session, func() ([]zk.ACL, error) {
		acl, _, err := s.Conn.GetACL(s.Chroot.Join(parent))
		return acl, err
	})
	if errors.Is(err, errs.NotFound) && parent != "/" {
		return a.forChildOf(ctx, s, backend.Parent(parent))
	}
	if errors.Is(err, errs.NotFound) {
		return nil, s.errChrootDeleted()
	}
	if err == nil {
		acl, err = a.unmask(acl, parent == receiptDir)
	}
	if errors.Is(err, errs.Permission) {
		return nil, fmt.Errorf("a new node inherits the ACL of %s, which this client cannot read in full: %w; "+
			"grant it admin permission there, or give an ACL for new nodes", s.Chroot.Join(parent), err)
	}
	return acl, err
}

// forDirectory returns the ACL for the missing ancestor dir. Streams and segments are stored outside
// /managed-ledgers. If their directories would be open to anyone, they get the ACL of /managed-ledgers instead.
func (a aclSource) forDirectory(ctx context.Context, s *session, dir string) ([]zk.ACL, error) {
	acl, err := a.forChildOf(ctx, s, backend.Parent(dir))
	besideLists := backend.Parent(dir) == backend.Parent(receiptDir) && dir != receiptDir
	if besideLists && slices.Equal(acl, zk.WorldACL(zk.PermAll)) {
		return a.forChildOf(ctx, s, backend.LedgersRoot)
	}
	return acl, err
}

// forCounter returns the ACL for a deletion counter. Every writer needs those, so one that
// has an ACL of its own must not lock the others out. It uses that only if it cannot inherit.
func (a aclSource) forCounter(ctx context.Context, s *session, path string) ([]zk.ACL, error) {
	acl, err := aclSource{self: a.self}.forDirectory(ctx, s, path)
	if a.fixed != nil && errors.Is(err, errs.Permission) {
		return a.fixed, nil
	}
	return acl, err
}

// unmask repairs an ACL whose digests the server has hidden, as it does from a client without admin permission.
// Only this client's own digest can be restored. Another user's entry is left out if that locks nobody out:
// either the new node is private to this client, or anyone may do what that user could.
func (a aclSource) unmask(acl []zk.ACL, private bool) (unmasked []zk.ACL, _ error) {
	publicPerms := int32(zk.PermAdmin) // admin counts as public, since nobody needs it to use a record
	for _, entry := range acl {
		if entry.Scheme == "world" {
			publicPerms |= entry.Perms
		}
	}
	for _, entry := range acl {
		user, masked := strings.CutSuffix(entry.ID, ":x")
		switch {
		case entry.Scheme != "digest" || !masked:
		case strings.HasPrefix(a.self.ID, user+":"):
			entry.ID = a.self.ID
		case private || entry.Perms&^publicPerms == 0:
			continue
		default:
			return nil, errs.Permission
		}
		unmasked = append(unmasked, entry)
	}
	return unmasked, nil
}

// aclsByParent holds the ACL for the children of each node in which a batch creates one.
type aclsByParent map[string][]zk.ACL

// findACLs returns the ACLs for the nodes that a batch creates. It fails each write whose ACL cannot be read.
func (d *driver) findACLs(ctx context.Context, s *session, writes []*batch.Write) (aclsByParent, error) {
	var parents []string
	for _, w := range writes {
		for _, op := range w.Ops {
			if op.Kind == backend.Create {
				parents = append(parents, backend.Parent(op.Path))
			}
		}
	}
	if len(parents) == 0 {
		return nil, nil
	}
	slices.Sort(parents)
	parents = slices.Compact(parents)

	found := make([][]zk.ACL, len(parents))
	err := parallel.Do(len(parents), maxParallelReads, func(i int) (err error) {
		found[i], err = d.acls.forChildOf(ctx, s, parents[i])
		if errors.Is(err, errs.Permission) {
			refuseCreations(writes, func(op backend.Op) bool { return backend.Parent(op.Path) == parents[i] }, err)
			return nil
		}
		return err
	})
	acls := make(aclsByParent, len(parents))
	for i, parent := range parents {
		acls[parent] = found[i]
	}
	return acls, err
}

// refuseCreations fails each write that has a Create which refused picks.
func refuseCreations(writes []*batch.Write, refused func(backend.Op) bool, err error) {
	creates := func(op backend.Op) bool { return op.Kind == backend.Create && refused(op) }
	for _, w := range writes {
		if i := slices.IndexFunc(w.Ops, creates); i >= 0 {
			w.Finish(nil, &backend.OpError{Index: i, Err: err})
		}
	}
}

// largest returns the size of the largest of the ACLs, in a request.
func (acls aclsByParent) largest() (size int) {
	for _, acl := range acls {
		size = max(size, wireSize(acl))
	}
	return size
}

func wireSize(acl []zk.ACL) (size int) {
	for _, entry := range acl {
		size += 12 + len(entry.Scheme) + len(entry.ID)
	}
	return size
}

// aclSize returns how many bytes the ACL adds to each Create, as far as that is known beforehand.
// The server replaces the scheme "auth" with this client's identities before it logs and replicates
// a commit, and cannot read back a commit that then exceeds its limit. So room is left for the identities.
func (o Options) aclSize() int {
	if len(o.ACL) == 0 {
		return zksize.OpenACL
	}
	const digestRoom, certificateRoom = 64, 256
	size := wireSize(newACLSource(o).fixed)
	for _, a := range o.ACL {
		if a.Scheme == "auth" && o.User != "" {
			size += len(o.User) + digestRoom
		}
		if a.Scheme == "auth" && o.TLS != nil {
			size += certificateRoom
		}
	}
	return size
}
