package input

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/ledgermeta/ledgermeta/internal/errs"
	"github.com/ledgermeta/ledgermeta/ledgerinfo"
)

// message reads a form that spells out field names. The text is not trimmed, so
// that the line in an error is the line in the file.
func (r reader[T]) message(text string, form Form) (Parsed[T], error) {
	record, err := r.kind.toBinary(text, form)
	if errors.Is(err, errs.TooLarge) {
		return Parsed[T]{}, fmt.Errorf("read as %s: %w", form, err)
	}
	if err != nil {
		if other, _ := r.other.toBinary(text, form); len(other) > 0 {
			return Parsed[T]{}, errs.Corruptf("%w: it is %s in %s, not %s",
				ledgerinfo.ErrWrongKind, r.other.name, form, r.kind.name)
		}
		return Parsed[T]{}, fmt.Errorf("read as %s: %w", form, errs.Corruptf("%w", err))
	}
	value, err := r.decode(record, nil)
	if err != nil {
		return Parsed[T]{}, err
	}
	return Parsed[T]{Value: value, Form: form, Record: record}, nil
}

func (r reader[T]) json(text string) (Parsed[T], error) {
	p, err := r.message(text, JSON)
	if err != nil && fromPulsarAdmin(text) {
		err = r.refuseAdmin(text)
	}
	return p, err
}

// firstWord returns the name that protobuf text starts with, after comments.
func firstWord(text string) string {
	endsLine := func(r rune) bool { return r == '\n' || r == '\r' }
	for line := range strings.FieldsFuncSeq(text, endsLine) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			return line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsLetter))]
		}
	}
	return ""
}
