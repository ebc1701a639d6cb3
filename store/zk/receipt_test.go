package zk

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ledgermeta/ledgermeta/internal/storage/backend"
	bt "github.com/ledgermeta/ledgermeta/internal/testing/backendtest"
	"github.com/ledgermeta/ledgermeta/internal/testing/zktest"
	"github.com/ledgermeta/ledgermeta/store/zk/internal/conn"
)

const maxReceipts = batchesInFlight

func children(t testing.TB, d backend.Driver, path string) []string {
	t.Helper()
	names, err := d.Children(t.Context(), path)
	bt.Must(t, err)
	return names
}

func TestReceiptsAreReusedBoundedAndRemoved(t *testing.T) {
	r := newRig(t, Options{})
	churn := func(path string) {
		ops := []backend.Op{bt.Create(path, ""), bt.Delete(path, backend.Any)}
		if _, err := r.d.Commit(t.Context(), ops); err != nil {
			t.Error(err)
		}
	}
	for range 20 {
		churn("/a")
	}
	if names := children(t, r.direct, receiptDir); len(names) != 1 {
		t.Errorf("one writer has %d receipts", len(names))
	}
	var writers sync.WaitGroup
	for i := range 200 {
		writers.Go(func() { churn(fmt.Sprint("/", i)) })
	}
	writers.Wait()
	if names := children(t, r.direct, receiptDir); len(names) > maxReceipts {
		t.Errorf("there are %d receipts", len(names))
	}
	bt.Must(t, r.d.Close())
	if names := children(t, r.direct, "/ledgermeta"); !slices.Equal(names, []string{"deletions"}) {
		t.Errorf("Close left %v", names)
	}
}

func TestSettledReceiptIsRemoved(t *testing.T) {
	r := newRig(t, Options{SessionTimeout: time.Minute})
	r.proxy.Trap(zktest.ResetReply, zktest.Commit())
	bt.Commit(t, r.d, bt.Create("/a", ""))
	r.awaitExpiry()
}

func TestWritingOutlivesDeletedReceipts(t *testing.T) {
	r := newRig(t, Options{})
	stamp := bt.Commit(t, r.d, bt.Create("/a", ""))[0]
	bare := r.server.Conn(t)
	for _, path := range []string{receiptDir + "/" + children(t, r.d, receiptDir)[0], receiptDir, "/ledgermeta"} {
		bt.Must(t, bare.Delete(r.chroot+path, conn.AnyVersion))
	}
	bt.WantNode(t, r.d, "/a", "x", bt.Commit(t, r.d, bt.Set("/a", "x", stamp))[0])
}

func TestKilledClientLeavesNothing(t *testing.T) {
	const victimEnv = "LEDGERMETA_TEST_VICTIM"
	if url := os.Getenv(victimEnv); url != "" {
		d := mustDial(t, url, Options{SessionTimeout: shortSession})
		bt.Commit(t, d, bt.Create("/a", ""))
		fmt.Println(len(children(t, d, receiptDir)), "receipt")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	url := zktest.NewServer(t, zktest.Options{ContainerCheck: 100 * time.Millisecond}).URL(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), victimEnv+"="+url)
	_, err := child.StdinPipe()
	bt.Must(t, err)
	out, err := child.StdoutPipe()
	bt.Must(t, err)
	bt.Must(t, child.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	_ = child.Process.Kill()
	_ = child.Wait()
	if line != "1 receipt\n" {
		t.Fatalf("the child says %q", line)
	}
	d := mustDial(t, url, Options{})
	bt.Eventually(t, "only the record is left", func() bool { return fmt.Sprint(children(t, d, "/")) == "[a]" })
}
