//go:build unix

package bench

import (
	"time"

	"golang.org/x/sys/unix"
)

// cpuClock returns the processor time that this process has used.
func cpuClock() time.Duration {
	var now unix.Timespec
	must(0, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}
