package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/internal/storage/zksize"
	"github.com/ledgermeta/ledgermeta/optional"
)

const defaultStore = "ledgermeta.db"

// globalFlags are the flags that every command takes.
type globalFlags struct {
	connect.Options
	store           optional.Value[string]
	maxRequestSize  optional.Value[int]
	bookKeeper      optional.Value[string]
	configStore     optional.Value[string]
	ignoreBroker    bool
	ignoreMigration bool
	verbose         bool
}

func (f *globalFlags) register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.SortFlags = false
	flags.Func("store",
		"`ADDRESS` of the store: zk://HOST:2181/CHROOT or a file (default $LEDGERMETA_STORE, or "+defaultStore+")",
		SetOptional(&f.store, NonEmpty))
	flags.DurationVar(&f.Timeout, "timeout", 30*time.Second,
		"give each operation this `DURATION`; it does not bound a whole job")
	flags.Func("max-request-size", "the servers' jute.maxbuffer, in `BYTES` (default 1048575)",
		SetOptional(&f.maxRequestSize, RecordSize(1)))
	flags.StringVar(&f.Credentials.User, "user", "", "ZooKeeper `USER` (default $LEDGERMETA_USER)")
	flags.BoolVar(&f.Credentials.SASL, "sasl", false, "log the user in with SASL DIGEST-MD5, in place of digest")
	flags.StringVar(&f.Credentials.PasswordFile, "password-file", "",
		"read the password from `FILE`, instead of $LEDGERMETA_PASSWORD")
	flags.Func("acl", "add `SCHEME:ID:PERMS` to the ACL of new nodes (default: their parent's)", f.addACL)
	flags.BoolVar(&f.TLS.Enabled, "tls", false, "connect with TLS; each --tls-* flag implies this")
	flags.StringVar(&f.TLS.CAFile, "tls-ca", "", "trust the certificates in this PEM `FILE`, instead of the system's")
	flags.StringVar(&f.TLS.CertFile, "tls-cert", "", "the client certificate, a PEM `FILE`")
	flags.StringVar(&f.TLS.KeyFile, "tls-key", "", "its key, a PEM `FILE` (default: in --tls-cert)")
	flags.StringVar(&f.TLS.ServerName, "tls-server-name", "", "expect `HOST` in the servers' certificates")
	flags.Func("bookkeeper", "`URL` of the ZooKeeper that has BookKeeper's /ledgers (default: the store)",
		SetOptional(&f.bookKeeper, zooKeeperURL))
	flags.Func("config-store", "`URL` of the ZooKeeper that has Pulsar's /admin (default: the store)",
		SetOptional(&f.configStore, zooKeeperURL))
	flags.BoolVar(&f.ignoreBroker, "ignore-broker", false,
		"write although a Pulsar broker seems to have the topic, or could not use the result")
	flags.BoolVar(&f.ignoreMigration, "ignore-migration", false,
		"write to a store that Pulsar has left for another, or is leaving")
	flags.BoolVar(&f.verbose, "verbose", false, "log connections, and writes that had to be settled")
}

func zooKeeperURL(text string) (string, error) {
	addr, err := connect.Parse(text)
	if err == nil && !addr.IsZooKeeper() {
		err = errors.New("write zk://HOST:2181, with any chroot")
	}
	return string(addr), err
}

func (f *globalFlags) addACL(text string) error {
	acl, err := connect.ParseACL(text)
	f.ACL = append(f.ACL, acl)
	return err
}

// Address returns the address that --store or the environment gives.
func (a *App) Address() (connect.Address, error) {
	return ParseAddress(a.flags.store.Or(cmp.Or(a.Env.Getenv("LEDGERMETA_STORE"), defaultStore)))
}

func (a *App) onZooKeeper() bool {
	addr, err := a.Address()
	return err == nil && addr.IsZooKeeper()
}

// ParseAddress is [connect.Parse], and makes a malformed address wrong usage.
func ParseAddress(text string) (connect.Address, error) {
	addr, err := connect.Parse(text)
	if err != nil {
		return "", usageError{err}
	}
	return addr, nil
}

func (a *App) connectOptions() connect.Options {
	opts := a.flags.Options
	opts.MaxRequestSize = a.flags.maxRequestSize.Or(0)
	opts.Credentials.User = cmp.Or(opts.Credentials.User, a.Env.Getenv("LEDGERMETA_USER"))
	opts.Credentials.Password = a.Env.Getenv("LEDGERMETA_PASSWORD")
	if a.flags.verbose {
		opts.Logger = slog.New(slog.NewTextHandler(a.Out.Messages(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return opts
}

// Timeout returns --timeout, which bounds one operation.
func (a *App) Timeout() time.Duration { return a.flags.Timeout }

// pulsarsLimit is the jute.maxbuffer that Pulsar's scripts give its brokers and its ZooKeeper.
const pulsarsLimit = 10 << 20

// RequestLimit returns --max-request-size, or else the jute.maxbuffer that the open store is likely to have.
// Writes do not go by this guess, since a server drops the connection of a client that guesses too high.
func (a *App) RequestLimit() int {
	if a.OnPulsarsStore {
		return a.flags.maxRequestSize.Or(pulsarsLimit)
	}
	return a.flags.maxRequestSize.Or(zksize.StockLimit)
}
