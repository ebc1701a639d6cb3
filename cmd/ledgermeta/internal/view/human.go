package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ledgermeta/ledgermeta/codec"
	"github.com/ledgermeta/ledgermeta/optional"
)

// Absent stands for a field that a record does not have.
const Absent = "-"

// Count writes a number with its thousands separated.
func Count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Plural writes "1 ledger" or "30,000 ledgers".
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun = english.PluralWord(2, noun, "")
	}
	return Count(n) + " " + noun
}

// Size rounds a number of bytes to a binary unit.
func Size[N int | int64](n N) string {
	if n < 0 {
		return Count(n) + " B"
	}
	return humanize.IBytes(uint64(n))
}

// exactSize is like Size, but adds the exact number of bytes to a rounded size.
func exactSize(n int) string {
	if n < 1024 {
		return Size(n)
	}
	return fmt.Sprintf("%s (%s)", Size(n), Plural(n, "byte"))
}

// Time writes a time in UTC, so that two people who compare notes agree.
func Time(t time.Time) string {
	// RFC 3339 has a fast path, which counts in a table of millions of rows.
	var space [32]byte
	text := t.UTC().AppendFormat(space[:0], time.RFC3339)
	text[len(text)-len("T15:04:05Z")] = ' '
	return string(text)
}

// millis writes a record's timestamp, in which 0 means "not yet".
func millis(ms optional.Value[int64]) string {
	if ms.Or(0) == 0 {
		return Absent
	}
	return Time(time.UnixMilli(ms.Or(0)))
}

func ifSet(v optional.Value[int64], format func(int64) string) string {
	if n, ok := v.Get(); ok {
		return format(n)
	}
	return Absent
}

// Form writes a record's format and compression, as in "pulsar/zstd".
// In a packed cursor, the compression hardly matters.
func Form(h codec.Header) string {
	if h.Body.IsPacked() {
		return h.Format.String() + "/" + h.Body.String()
	}
	return h.Format.String() + "/" + h.Compression.String()
}

// Bar draws a share, and gives it in percent. The bar is full only from 100% on.
func Bar(part, whole int) string {
	const width = 10
	percent := int64(part) * 100 / int64(whole)
	filled := int(min(percent*width/100, width))
	return fmt.Sprintf("[%s%s] %3d%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), percent)
}
