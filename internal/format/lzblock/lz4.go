package lzblock

import (
	"encoding/binary"

	"github.com/ledgermeta/ledgermeta/internal/format/mark"
)

// LongLength says, in either half of an LZ4 token, that more of the length follows.
const LongLength = 15

// AppendLZ4 appends a raw LZ4 block that holds src, given the marks of its fields in order.
// It returns false, and dst as it was, if src's size is out of range.
func AppendLZ4(dst, src []byte, marks []mark.Mark) ([]byte, bool) {
	if !sizeInRange(src) {
		return dst, false
	}
	finder := matchers.Get().(*matcher)
	defer matchers.Put(finder)
	done := 0
	for _, m := range finder.find(src, marks) {
		dst = appendSequence(dst, src[done:m.start], m.end-m.start, m.distance)
		done = m.end
	}
	return append(AppendToken(dst, len(src)-done, 0), src[done:]...), true
}

// AppendLZ4Rows is [AppendLZ4] for short records that differ from the one before in a byte here and there,
// as a cursor's ranges do. rows are their offsets in order, each plus base.
func AppendLZ4Rows(dst, src []byte, rows []uint32, base int) ([]byte, bool) {
	if !sizeInRange(src) {
		return dst, false
	}
	matchable := src[:len(src)-lastLiterals]
	done, at := 0, 0
	for i := 1; i+1 < len(rows); i++ {
		start, end, stride := int(rows[i])-base, int(rows[i+1])-base, int(rows[i]-rows[i-1])
		for at = max(at, start); at < end && stride <= maxDistance; at++ {
			length := mark.MatchLength(matchable, at, stride)
			if length >= minLength {
				dst = appendSequence(dst, src[done:at], length, stride)
				done = at + length
			}
			at += length
		}
	}
	return append(AppendToken(dst, len(src)-done, 0), src[done:]...), true
}

func appendSequence(dst, literals []byte, length, distance int) []byte {
	if len(literals) == 1 && length-minLength < LongLength { // as nearly all of a cursor's are
		return append(dst, 1<<4|byte(length-minLength), literals[0], byte(distance), byte(distance>>8))
	}
	dst = append(AppendToken(dst, len(literals), length-minLength), literals...)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(distance))
	return appendRestOfLength(dst, length-minLength)
}

// AppendToken writes an LZ4 sequence up to its literals. As in the format, the match's
// length is counted from the least that it can be.
func AppendToken(dst []byte, literals, match int) []byte {
	dst = append(dst, byte(min(literals, LongLength)<<4|min(match, LongLength)))
	return appendRestOfLength(dst, literals)
}

func appendRestOfLength(dst []byte, length int) []byte {
	for rest := length - LongLength; rest >= 0; rest -= 255 {
		dst = append(dst, byte(min(rest, 255)))
	}
	return dst
}
