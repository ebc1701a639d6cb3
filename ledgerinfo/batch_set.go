package ledgerinfo

import (
	"math/bits"
	"slices"
)

// These functions work on a [Batch.DeleteSet], in which a set bit is a message that is not acknowledged.

const wordBits = 64

// fullSet returns the delete set of a batch of which nothing is acknowledged.
func fullSet(batchSize int) []int64 {
	set := slices.Repeat([]int64{-1}, (batchSize+wordBits-1)/wordBits)
	if rest := batchSize % wordBits; rest > 0 {
		set[len(set)-1] = 1<<rest - 1
	}
	return set
}

func withoutTrailingZeros(set []int64) []int64 {
	for len(set) > 0 && set[len(set)-1] == 0 {
		set = set[:len(set)-1]
	}
	return set
}

// isComplete reports whether a delete set has no message left to acknowledge.
func isComplete(set []int64) bool { return len(withoutTrailingZeros(set)) == 0 }

// intersect combines two delete sets of one entry: a message is acknowledged if either has it so.
// The result takes the place of a.
func intersect(a, b []int64) []int64 {
	a = a[:min(len(a), len(b))]
	for i := range a {
		a[i] &= b[i]
	}
	return withoutTrailingZeros(a)
}

// isClear reports whether a delete set has a message as acknowledged.
func isClear(set []int64, index int) bool {
	if index < 0 {
		return false
	}
	return index/wordBits >= len(set) || set[index/wordBits]&(1<<(index%wordBits)) == 0
}

// bitLength returns one more than the index of the last message that is not acknowledged.
// The set's last word must not be zero.
func bitLength(set []int64) int {
	last := len(set) - 1
	return last*wordBits + bits.Len64(uint64(set[last]))
}
