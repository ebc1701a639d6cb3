package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

// Access is what a command needs of a file.
type Access int

// The kinds of access. Only Create makes a file that is missing.
const (
	Read Access = iota
	Write
	Create
	Salvage // like Read, for a file that may be damaged
)

// Writes reports whether the store may be changed.
func (a Access) Writes() bool { return a == Write || a == Create }

// Options say how to reach a store. Only MaxRequestSize applies to a file.
type Options struct {
	Timeout        time.Duration
	MaxRequestSize int // zero is the backend's default
	Credentials    Credentials
	ACL            []zk.ACL
	TLS            TLS
	Logger         *slog.Logger
}

// Open opens a store.
func Open(ctx context.Context, addr Address, access Access, opts Options) (store.Backend, error) {
	if addr.IsZooKeeper() {
		return dial(ctx, string(addr), opts)
	}
	if err := checkNotZooKeeperFile(string(addr)); err != nil {
		return nil, err
	}
	info, err := os.Stat(string(addr))
	switch {
	case access != Create && errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("store %w: there is no file %s", store.ErrNotFound, addr)
	case access == Write && err == nil && info.Size() == 0:
		access = Read // which refuses an empty file, where writing would make a store of it
	}
	file, err := bolt.Open(string(addr), bolt.Options{
		ReadOnly:       access == Read,
		Salvage:        access == Salvage,
		MaxRequestSize: opts.MaxRequestSize,
	})
	switch {
	case errors.Is(err, store.ErrCorrupt) && access != Salvage:
		return nil, fmt.Errorf("%w; `ledgermeta copy --salvage %s NEW.db` gets out what is sound", err, addr)
	case err != nil:
		return nil, err
	}
	return file, nil
}

func dial(ctx context.Context, url string, opts Options) (store.Backend, error) {
	password, err := opts.Credentials.password()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := opts.TLS.config()
	if err != nil {
		return nil, err
	}
	return zk.Dial(ctx, url, zk.Options{
		MaxRequestSize: opts.MaxRequestSize,
		ConnectTimeout: opts.Timeout,
		User:           opts.Credentials.User,
		Password:       password,
		SASL:           opts.Credentials.SASL,
		ACL:            opts.ACL,
		TLS:            tlsConfig,
		Logger:         opts.Logger,
	})
}
