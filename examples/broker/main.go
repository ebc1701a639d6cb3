// Broker is a small message broker on ledgermeta, made to be copied. Its ledgers are files. It loses no
// confirmed message and forgets no stored acknowledgement, whenever a broker is killed or paused.
//
//	go run ./examples/broker [-store zk://host:2181/chroot]          # a short demonstration
//	go run ./examples/broker -store URL -data DIR -listen 127.0.0.1:8080  # a broker; http.go has the protocol
//
// Read topic.go first: it has all that an owner does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/store/bolt"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

const timeout = 30 * time.Second

type options struct {
	store, data, listen string
}

func main() {
	var opts options
	flag.StringVar(&opts.store, "store", "", "a ZooKeeper `URL`; without one, the store is a file among the data")
	flag.StringVar(&opts.data, "data", "", "the `folder` of ledgers, which all brokers share")
	flag.StringVar(&opts.listen, "listen", "", "serve at this `address`, in place of the demonstration")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "broker:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, opts options) (err error) {
	if opts.data == "" && opts.listen != "" {
		return errors.New("-listen needs -data")
	}
	if opts.data == "" {
		if opts.data, err = os.MkdirTemp("", "broker"); err != nil {
			return err
		}
		defer os.RemoveAll(opts.data)
	}
	var m metrics
	s, err := openStore(ctx, opts, m.observe)
	if err != nil {
		return err
	}
	defer s.Close()

	if opts.listen == "" {
		return demonstrate(ctx, out, s, ledgerDir(opts.data), &m)
	}
	listener, err := net.Listen("tcp", opts.listen)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "listening on", listener.Addr())
	b := &broker{store: s, ledgers: ledgerDir(opts.data)}
	server := &http.Server{Handler: b.routes(&m), ReadTimeout: timeout}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func openStore(ctx context.Context, opts options, observe func(store.Event)) (_ *store.Store, err error) {
	var backend store.Backend
	if opts.store == "" {
		backend, err = bolt.Open(filepath.Join(opts.data, "store.db"), bolt.Options{})
	} else {
		backend, err = zk.Dial(ctx, opts.store, zk.Options{})
	}
	if err != nil {
		return nil, err
	}
	return store.New(backend, store.Options{Timeout: timeout, Observer: observe})
}
