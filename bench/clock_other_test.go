//go:build !unix

package bench

var cpuClock = wallClock
