package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ledgermeta/ledgermeta/internal/testing/fixture"
)

const (
	pulsarName    = "Pulsar"
	pulsarVersion = "5.0.1"
)

// A jvm is a peer in Java, which times itself. java/Peer.java has the protocol.
type jvm struct {
	name string
	dir  string
	in   io.Writer
	out  *bufio.Reader
}

// startPulsar runs Pulsar's own MetaStoreImpl, from the folder that scripts/install-pulsar has filled.
func startPulsar(b *testing.B) *jvm {
	installed := os.Getenv("PULSAR_JARS")
	if installed == "" {
		b.Skip("PULSAR_JARS is not set; make bench fetches Pulsar")
	}
	dir, bin := b.TempDir(), filepath.Join(installed, "jdk", "bin")
	classes := dir + ":" + filepath.Join(installed, pulsarVersion, "*")
	mustRun(b, filepath.Join(bin, "javac"), "-proc:none", "-cp", classes, "-d", dir,
		"java/Peer.java", "java/PulsarPeer.java")
	// Pulsar's start script has these flags, with which Netty and its checksums reach memory directly.
	return startJVM(b, pulsarName, dir, filepath.Join(bin, "java"), "-cp", classes,
		"-Djute.maxbuffer=10485760", "-Dlog4j2.configurationFile=java/log4j2.properties",
		"-Dio.netty.tryReflectionSetAccessible=true",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
		"--add-opens=java.base/java.util.zip=ALL-UNNAMED", "PulsarPeer")
}

func startProtobufJava(b *testing.B) *jvm {
	dir := b.TempDir()
	flags := fixture.JavaFlags(b, dir)
	if _, err := exec.LookPath("protoc"); err != nil {
		b.Skip("protobuf-java needs protoc (Debian's protobuf-compiler)")
	}
	mustRun(b, "protoc", "-I", "../internal/format/pb", "--java_out", dir, "ledger.proto")
	mustRun(b, "javac", flags[0], flags[1], "-d", dir,
		"java/Peer.java", "java/ProtobufPeer.java", filepath.Join(dir, "ledgermeta/v1/Ledger.java"))
	return startJVM(b, "protobuf-java", dir, "java", append(flags, "ProtobufPeer")...)
}

func mustRun(b *testing.B, command string, args ...string) {
	if out, err := exec.CommandContext(b.Context(), command, args...).CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", command, err, out)
	}
}

func startJVM(b *testing.B, name, dir, command string, args ...string) *jvm {
	// Without pretouching, the JVM's first gigabytes of garbage would each cost page faults.
	heap := []string{"-Xms4g", "-Xmx4g", "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC"}
	java := exec.Command(command, append(heap, args...)...)
	java.Stderr = os.Stderr
	in, out := must(java.StdinPipe()), must(java.StdoutPipe())
	must(0, java.Start())
	b.Cleanup(func() {
		in.Close()
		must(0, java.Wait())
	})
	return &jvm{name, dir, in, bufio.NewReader(out)}
}

// contender has the JVM prepare an operation on a workload, and warm it up. It also returns the
// operation's result, which is a record's size or a visit's sum.
func (j *jvm) contender(operation string, w workload, args ...any) (_ contender, result int64) {
	file := filepath.Join(j.dir, "payload")
	must(0, os.WriteFile(file, w.payload, 0o600))
	words := []string{operation, fmt.Sprint(w.cursor), file}
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	var id int
	must(fmt.Fprintln(j.in, strings.Join(words, "\t")))
	must(fmt.Fscanln(j.out, &id, &result))
	return contender{name: j.name, turn: func() (nanos float64) {
		must(fmt.Fprintf(j.in, "turn\t%d\t%d\n", id, turnTime))
		must(fmt.Fscanln(j.out, &nanos))
		return nanos
	}}, result
}
