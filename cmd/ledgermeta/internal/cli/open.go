package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/backup"
	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/connect"
	"github.com/ledgermeta/ledgermeta/internal/cluster"
	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	"github.com/ledgermeta/ledgermeta/store"
)

// Open opens the store that the flags name. It stays open until the program ends.
func (a *App) Open(ctx context.Context, access connect.Access) (*store.Store, error) {
	addr, err := a.Address()
	if err != nil {
		return nil, err
	}
	a.store, err = a.OpenAt(ctx, addr, access)
	return a.store, err
}

// OpenAt opens the store at addr until the program ends. From then on, a signal waits for a write to finish.
func (a *App) OpenAt(ctx context.Context, addr connect.Address, access connect.Access) (*store.Store, error) {
	if a.flags.Timeout <= 0 {
		return nil, Usagef("--timeout must be above 0")
	}
	a.interrupts.listen()
	if access.Writes() {
		// A closed pipe must not kill a command that writes, so keep its report for standard error.
		signal.Ignore(syscall.SIGPIPE)
		a.Out.keepResults()
	}
	var err error
	if a.Driver, err = a.connect(ctx, addr, access); err != nil {
		return nil, err
	}
	if err := a.sync(ctx, access); err != nil {
		return nil, err
	}
	pulsar, err := a.openCluster(ctx, addr)
	if err != nil {
		return nil, err
	}
	abandoned, err := a.checkStore(ctx, addr, access)
	if err != nil {
		return nil, err
	}
	pulsar.IgnoreBroker = a.flags.ignoreBroker || abandoned && a.flags.ignoreMigration
	pulsar.Progress = a.Out.noteLedgers
	driver := watchedDriver{a.protect(access), a.interrupts}
	return store.New(backend.NewHandle(driver), store.Options{
		StreamDefaults: a.StreamDefaults,
		Pulsar:         pulsar,
		DestroyDamaged: true, // rm warns of each, and saves it first
		Logger:         a.connectOptions().Logger,
	})
}

// connect opens a backend until the program ends. --timeout bounds each call to the backend.
func (a *App) connect(ctx context.Context, addr connect.Address, access connect.Access) (backend.Driver, error) {
	b, err := connect.Open(ctx, addr, access, a.connectOptions())
	if err != nil {
		return nil, err
	}
	a.opened = append(a.opened, b)
	return backend.WithTimeout(backend.DriverOf(b), a.flags.Timeout), nil
}

// sync lets the connected server catch up, since it may lag behind the server that the last command wrote to.
func (a *App) sync(ctx context.Context, access connect.Access) error {
	err := a.Driver.Sync(ctx)
	if access == connect.Salvage && errors.Is(err, store.ErrCorrupt) {
		// The file may have lost its last commit. Warn now, because an interrupted copy could not warn later.
		a.Out.Warnf("%s", OneLine(err))
		return nil
	}
	return err
}

// protect wraps the driver to back up each record before it is changed or, for reading, to refuse every write.
func (a *App) protect(access connect.Access) backend.Driver {
	if !access.Writes() {
		return dryRunDriver{a.Driver}
	}
	a.saver = backup.NewSaver(a.Driver, backup.Options{Path: a.backupFlag.Or("."), Label: a.command}, a.Out.Notef)
	a.opened = append(a.opened, a.saver)
	return a.saver
}

// openCluster connects to the other places in which Pulsar may keep its metadata.
func (a *App) openCluster(ctx context.Context, addr connect.Address) (opts store.PulsarOptions, err error) {
	var config, bookKeeper backend.Driver
	if url, given := a.flags.configStore.Get(); given && addr.IsZooKeeper() { // a file belongs to no cluster
		if config, err = a.connect(ctx, connect.Address(url), connect.Read); err != nil {
			return opts, fmt.Errorf("--config-store: %w", err)
		}
		opts.ConfigStore = backend.NewHandle(config)
	}
	if url, given := a.flags.bookKeeper.Get(); given {
		url = strings.TrimSuffix(url, "/ledgers") // BookKeeper's own settings include this suffix
		if bookKeeper, err = a.connect(ctx, connect.Address(url), connect.Read); err != nil {
			return opts, fmt.Errorf("--bookkeeper: %w", err)
		}
		opts.BookKeeper = backend.NewHandle(bookKeeper)
	}
	a.Cluster = cluster.New(a.Driver, config, bookKeeper)
	a.OnPulsarsStore, err = a.Cluster.IsPulsars(ctx)
	return opts, err
}

// IgnoresBroker reports whether --ignore-broker is given.
func (a *App) IgnoresBroker() bool { return a.flags.ignoreBroker }

// MustSuitPulsar reports whether the records must stay usable by Pulsar.
func (a *App) MustSuitPulsar() bool { return a.OnPulsarsStore && !a.flags.ignoreBroker }

// checkStore warns or fails if addr seems to be the wrong store, on which a command would succeed in silence.
// The result is true if Pulsar has left the store, or is leaving it.
func (a *App) checkStore(ctx context.Context, addr connect.Address, access connect.Access) (abandoned bool, _ error) {
	migration, err := a.Cluster.Migration(ctx)
	switch {
	case err != nil:
		return false, err
	case migration != "" && access.Writes() && !a.flags.ignoreMigration:
		return true, fmt.Errorf("%s; nothing was written, and only --ignore-migration writes here", migration)
	case migration != "":
		a.Out.Warnf("%s", migration)
	}
	if access != connect.Create { // a new store has no root yet
		if path, missing := connect.MissingRoot(ctx, addr, a.Driver); missing {
			a.Out.Warnf("%s does not exist, so this store has no ledger lists; "+
				"check the address and its chroot against the brokers' metadataStoreUrl", path)
		}
	}
	return migration != "", nil
}
