// Package uuid writes an offload's UUID as it appears in the names of its objects.
package uuid

import "encoding/hex"

// Append appends u as Java's UUID.toString writes it.
func Append(dst []byte, u [16]byte) []byte {
	for _, group := range [...][]byte{u[:4], u[4:6], u[6:8], u[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, u[10:])
}
