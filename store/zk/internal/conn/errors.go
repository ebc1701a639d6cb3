package conn

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
)

// ErrLost means that the session ended during a call. The server may or may not have acted on the request.
// The driver retries or settles such a call, so users never see this error.
var ErrLost = errors.New("connection lost")

// ErrThrottled means that the server has ignored a request, to shed load.
// The session is still usable, and the request can be sent again after a pause.
var ErrThrottled = errors.New("the server is throttling requests")

// ErrStalled is the Cause of a session that was abandoned because its server stopped answering.
var ErrStalled = errors.New("the server stopped answering")

// The library's texts for the codes that it has no name for.
const (
	localSession  = "unknown error: -120"
	authRequired  = "unknown error: -124"
	quotaExceeded = "unknown error: -125"
	throttled     = "unknown error: -127"
)

// Translate turns an error of the library into one of this module's.
func Translate(err error) error {
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case err == nil:
		return nil
	case is(zk.ErrNoNode):
		return errs.NotFound
	case is(zk.ErrNodeExists):
		return errs.Exists
	case is(zk.ErrBadVersion):
		return errs.Conflict
	case is(zk.ErrNotEmpty):
		return backend.ErrNotEmpty
	case is(zk.ErrNoAuth):
		return errs.Permission
	case is(zk.ErrAuthFailed):
		return fmt.Errorf("%w: the server does not take these credentials", errs.Permission)
	case err.Error() == authRequired:
		return fmt.Errorf("%w: the server demands authentication, usually SASL; ledgermeta "+
			"has that with a user and a password, if asked, but not with Kerberos", errs.Permission)
	case err.Error() == throttled:
		return ErrThrottled
	case err.Error() == quotaExceeded:
		return errs.Quota
	case err.Error() == localSession:
		return fmt.Errorf("%w: the server gave us a local session, which may make no ephemeral node; "+
			"set localSessionsUpgradingEnabled there", errs.Permission)
	case is(zk.ErrInvalidACL):
		return fmt.Errorf("%w: the server finds the ACL invalid for this client", errs.Permission)
	case is(zk.ErrConnectionClosed), is(zk.ErrClosing), is(zk.ErrNoServer),
		is(zk.ErrSessionExpired), is(zk.ErrSessionMoved), is(zk.ErrShortBuffer):
		return ErrLost
	}
	return backend.Unavailable(fmt.Errorf("ZooKeeper refused the request: %w", err))
}

// translate is Translate, and also abandons the session if err shows that the connection is lost.
func (s *Session) translate(err error) error {
	ours := Translate(err)
	if errors.Is(ours, ErrLost) {
		s.Abandon(err)
	}
	return ours
}
