// Package bench measures ledgermeta beside Pulsar and other peers. Its benchmarks print the rows of
// one table, which "make bench" collects. docs/performance.md describes the method.
//
// No peer adds to the library's go.mod: vtprotobuf is here as the code that it generates.
package bench
