package zktest

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// startTimeout is generous, since tests share their cores.
const startTimeout = 90 * time.Second

// Options configure a server. The zero value works.
type Options struct {
	// MaxBuffer is jute.maxbuffer. Zero leaves ZooKeeper's default.
	MaxBuffer int
	// Tick is ZooKeeper's unit of time; zero means 200 ms. A session may last
	// from two ticks to a minute, and a silent leader is replaced after ten.
	Tick time.Duration
	// ContainerCheck is how often empty containers are removed. Zero leaves it at a minute.
	ContainerCheck time.Duration
	// TLS adds a port that demands a client certificate. See Server.TLS.
	TLS bool
	// SASL makes the server demand a DIGEST-MD5 login. It has each user's password.
	SASL map[string]string
	// Large gives the server a 4 GiB heap and the optimizing compiler, as for a
	// benchmark. It keeps its last 500 requests in memory, whatever their size.
	Large bool
	// JavaFlags come after all others, and Java uses the last value of each flag.
	JavaFlags []string
	// Properties are further Java system properties, as name=value.
	Properties []string
	// Config are further lines of zoo.cfg.
	Config []string
}

// A Server is one ZooKeeper process and its data. Stop, Start, Freeze and Thaw
// are for one goroutine at a time.
type Server struct {
	// Addr is the host and port for clients. It stays the same through restarts.
	Addr string
	// TLS is set if Options.TLS was.
	TLS *TLS

	inst    installation
	opts    Options
	dir     string
	config  []string
	process *Process // nil while stopped
}

// NewServer starts a server that lasts until the test ends.
func NewServer(t testing.TB, opts Options) *Server {
	t.Helper()
	s := newServer(t, opts)
	t.Cleanup(s.remove)
	s.Start(t)
	return s
}

func newServer(t testing.TB, opts Options) *Server {
	t.Helper()
	inst := mustFind(t)
	port := FreePort(t)
	dir, err := os.MkdirTemp("", "zktest") //nolint:usetesting // the shared server outlives t
	must(t, err)
	s := &Server{Addr: "127.0.0.1:" + port, inst: inst, opts: opts, dir: dir}
	s.config = []string{
		"dataDir=" + filepath.ToSlash(dir),
		"clientPortAddress=127.0.0.1",
		"clientPort=" + port,
		fmt.Sprint("tickTime=", cmp.Or(opts.Tick, 200*time.Millisecond).Milliseconds()),
		"maxSessionTimeout=60000",
		"initLimit=20", // a follower that still votes for a frozen leader waits this long for it
		"syncLimit=10",
		"maxClientCnxns=0",
		"preAllocSize=1024",
		"admin.enableServer=false",
		"4lw.commands.whitelist=*",
	}
	s.config = append(s.config, opts.Config...)
	if opts.TLS {
		s.configureTLS(t)
	}
	if opts.SASL != nil {
		s.configureSASL(t)
	}
	return s
}

func (s *Server) configureSASL(t testing.TB) {
	t.Helper()
	config := "Server { org.apache.zookeeper.server.auth.DigestLoginModule required"
	for user, password := range s.opts.SASL {
		config += fmt.Sprintf(" user_%s=%q", user, password)
	}
	path := filepath.Join(s.dir, "jaas.conf")
	must(t, os.WriteFile(path, []byte(config+"; };"), 0o600))
	s.opts.Properties = append(s.opts.Properties,
		"java.security.auth.login.config="+path,
		"zookeeper.authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"zookeeper.sessionRequireClientSASLAuth=true",
		"zookeeper.fips-mode=false")
}

// Start runs a stopped server on the data that it had, and waits until it serves.
// A member of an ensemble serves only with a quorum; see Ensemble.Start.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	s.launch(t)
	s.await(t)
}

// Stop kills the server as a crash would. It may be stopped or frozen already.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Restart is Stop and Start.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	s.Start(t)
}

// Backup restarts the server to copy its data. The function that it returns
// restarts it on that copy.
func (s *Server) Backup(t testing.TB) (restore func()) {
	t.Helper()
	data := filepath.Join(s.dir, "version-2")
	backup := t.TempDir()
	s.Stop()
	must(t, os.CopyFS(backup, os.DirFS(data)))
	s.Start(t)
	return func() {
		t.Helper()
		s.Stop()
		must(t, os.RemoveAll(data))
		must(t, os.CopyFS(data, os.DirFS(backup)))
		s.Start(t)
	}
}

// Freeze suspends the process, whose connections stay open. On a system without
// signals it skips the test.
func (s *Server) Freeze(t testing.TB) {
	t.Helper()
	s.process.suspend(t, true)
}

// Thaw undoes Freeze.
func (s *Server) Thaw(t testing.TB) {
	t.Helper()
	s.process.suspend(t, false)
}

// Command sends one of ZooKeeper's four-letter words, such as "wchs".
func (s *Server) Command(word string) (string, error) {
	conn, err := net.DialTimeout("tcp", s.Addr, time.Second)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Mode is "standalone", "leader" or "follower", or empty if the server does not serve.
func (s *Server) Mode() string {
	answer, _ := s.Command("srvr")
	_, rest, _ := strings.Cut(answer, "Mode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}

func (s *Server) launch(t testing.TB) {
	t.Helper()
	if s.process != nil {
		return
	}
	config := filepath.Join(s.dir, "zoo.cfg")
	must(t, os.WriteFile(config, []byte(strings.Join(s.config, "\n")+"\n"), 0o600))
	args := append(s.javaFlags(), "-cp", s.inst.classpath, "org.apache.zookeeper.server.quorum.QuorumPeerMain", config)
	var err error
	s.process, err = StartProcess(s.inst.java, args, s.logPath())
	must(t, err)
}

func (s *Server) javaFlags() []string {
	flags := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dzookeeper.jmx.log4j.disable=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	if s.opts.Large {
		flags = append(flags, "-Xmx4g", "-XX:TieredStopAtLevel=4")
	}
	if s.opts.MaxBuffer > 0 {
		flags = append(flags, fmt.Sprint("-Djute.maxbuffer=", s.opts.MaxBuffer))
	}
	if s.opts.ContainerCheck > 0 {
		flags = append(flags, fmt.Sprint("-Dznode.container.checkIntervalMs=", s.opts.ContainerCheck.Milliseconds()))
	}
	for _, property := range s.opts.Properties {
		flags = append(flags, "-D"+property)
	}
	return append(flags, s.opts.JavaFlags...)
}

func (s *Server) await(t testing.TB) {
	t.Helper()
	for deadline := time.Now().Add(startTimeout); s.Mode() == ""; time.Sleep(25 * time.Millisecond) {
		if s.process.Exited() || time.Now().After(deadline) {
			log, _ := os.ReadFile(s.logPath())
			t.Fatalf("ZooKeeper did not come up on %s. Its log ends:\n%s", s.Addr, log[max(0, len(log)-4000):])
		}
	}
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "server.log") }

func (s *Server) remove() {
	s.Stop()
	_ = os.RemoveAll(s.dir)
}

var takenPorts sync.Map

// FreePort returns a port on loopback, below the range that systems assign by themselves.
// So no outgoing connection takes the port while its server is down.
func FreePort(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(12000 + rand.N(20000))
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(t, l.Close())
			return port
		}
	}
	t.Fatal("no free port on loopback")
	return ""
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
