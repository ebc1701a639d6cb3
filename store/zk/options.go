package zk

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
)

// defaultMaxRequestSize is ZooKeeper's default for jute.maxbuffer.
const defaultMaxRequestSize = zksize.StockLimit

// Options configure [Dial]. The zero value works. Printed or logged, they do not
// show the password.
type Options struct {
	// MaxRequestSize is the servers' jute.maxbuffer, which they do not publish.
	// A larger write is refused before it is sent. Zero means ZooKeeper's default
	// of 1,048,575; Pulsar's scripts set 10,485,760.
	MaxRequestSize int

	// SessionTimeout is how long the servers keep the session of a lost connection. Only
	// during that time can the backend always find out whether an interrupted write was
	// applied. The servers may grant another value. Zero means 30 seconds.
	SessionTimeout time.Duration

	// ConnectTimeout bounds Dial, as does its context. Zero means 10 seconds.
	ConnectTimeout time.Duration

	// User and Password are digest credentials. ZooKeeper accepts any, so a
	// wrong password shows only when a node refuses access.
	User     string
	Password string `json:"-"`

	// SASL makes User and Password those of a SASL DIGEST-MD5 login, which each connection
	// repeats. A wrong password is then refused at once. The ACL scheme is "sasl".
	SASL bool

	// ACL is given to every node that the backend creates. Empty means that a
	// node gets the ACL of its parent. The deletion counters, which all writers
	// share, get their parent's in any case, unless this client cannot read it.
	ACL []ACL

	// TLS, if set, encrypts connections. Unless it has a ServerName, a server's
	// certificate is checked against that server's name in the URL.
	TLS *tls.Config

	// Logger is told of lost connections and settled writes. Nil means silence.
	Logger *slog.Logger
}

// LogValue describes the options without their secrets.
func (o Options) LogValue() slog.Value {
	return slog.GroupValue(
		slog.Int("MaxRequestSize", o.MaxRequestSize),
		slog.Duration("SessionTimeout", o.SessionTimeout),
		slog.Duration("ConnectTimeout", o.ConnectTimeout),
		slog.String("User", o.User),
		slog.Bool("HasPassword", o.Password != ""),
		slog.Bool("SASL", o.SASL),
		slog.Int("ACLEntries", len(o.ACL)),
		slog.Bool("TLS", o.TLS != nil),
	)
}

// Format prints what LogValue gives, whatever the verb.
func (o Options) Format(f fmt.State, _ rune) { fmt.Fprint(f, o.LogValue()) }

// complete checks the options, fills in defaults, and copies what the caller
// could change later.
func (o Options) complete() (Options, error) {
	sessionOutOfRange := o.SessionTimeout < time.Millisecond || o.SessionTimeout.Milliseconds() > math.MaxInt32
	switch {
	case o.MaxRequestSize < 0 || o.MaxRequestSize > 1<<30:
		return o, errors.New("zk: MaxRequestSize must be between 0 and 1 GiB")
	case o.SessionTimeout != 0 && sessionOutOfRange:
		return o, errors.New("zk: SessionTimeout must be between a millisecond and 24 days")
	case o.ConnectTimeout < 0:
		return o, errors.New("zk: ConnectTimeout must not be negative")
	case o.User == "" && o.Password != "":
		return o, errors.New("zk: a Password needs a User")
	case o.SASL && o.User == "":
		return o, errors.New("zk: SASL needs a User")
	case !o.SASL && strings.Contains(o.User, ":"):
		return o, errors.New("zk: User must not contain a colon")
	case slices.ContainsFunc(o.ACL, ACL.invalid):
		return o, errors.New("zk: each ACL entry needs a Scheme and valid Perms")
	}
	o.MaxRequestSize = cmp.Or(o.MaxRequestSize, defaultMaxRequestSize)
	o.SessionTimeout = cmp.Or(o.SessionTimeout, 30*time.Second)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, 10*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.TLS = o.TLS.Clone()
	o.ACL = slices.Clone(o.ACL)
	return o, nil
}
