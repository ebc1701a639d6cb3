// Package defaults reads a broker's stream defaults from a Liftbridge
// configuration file, or from a Kubernetes manifest that holds one.
//
// A setting that goes unread lets a trim drop ledgers that the broker keeps. So
// after reading the places where Liftbridge has its settings, the package
// searches the rest of the file, and refuses it if there are more.
package defaults

import (
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/ledgermeta/ledgermeta/stream"
)

// Read returns all of r, or only enough of it for Parse to refuse it as too large.
func Read(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxFileBytes+1)) }

// Parse returns the stream settings in a Liftbridge YAML file, or in the one
// such file that a Kubernetes manifest holds. Any part of a key may be nested or
// dotted. A setting that is misspelt, misplaced, repeated, empty or bad is an
// error that names its line. The time and memory that it takes are bounded.
func Parse(data []byte) (stream.Config, error) {
	if len(data) > maxFileBytes {
		return stream.Config{}, errFileTooLarge
	}
	docs, err := documents(data)
	if err != nil {
		return stream.Config{}, explainNotYAML(data, err)
	}
	t := newTree(new(budget))
	manifest, err := isManifest(t, docs)
	if err != nil {
		return stream.Config{}, err
	}
	if manifest {
		return readManifest(t, docs)
	}
	return readConfiguration(t, docs)
}

// readConfiguration reads the documents of a file that a broker would load.
func readConfiguration(t *tree, docs []*yaml.Node) (stream.Config, error) {
	if len(docs) == 0 {
		return stream.Config{}, nil
	}
	root := top(docs[0])
	if root.Kind != yaml.MappingNode {
		// Lines of KEY=VALUE are valid YAML: one long text.
		if err := refuseStrays(t, root); err != nil {
			return stream.Config{}, err
		}
		return stream.Config{}, fmt.Errorf(
			`line %d: expected a Liftbridge configuration, with sections such as "streams:"`, root.Line)
	}
	if len(docs) > 1 {
		return stream.Config{}, fmt.Errorf(
			"line %d: a second YAML document, which a broker would not read", docs[1].Line)
	}
	return readSettings(t, root)
}

// confSection opens a section of the NATS-style files that came before YAML.
var confSection = regexp.MustCompile(`(?im)^[ \t]*(log|clustering)\s*[:=]?\s*\{`)

// explainNotYAML adds to a syntax error the first setting that goes unread.
func explainNotYAML(data []byte, syntax error) error {
	if errors.Is(syntax, errLimit) {
		return syntax
	}
	text := plainText(data)
	found, ok := findInText(text, "")
	switch {
	case !ok:
		return syntax
	case confSection.MatchString(text):
		found.old = true
		return found
	}
	return fmt.Errorf("%w; so %s on line %d cannot be read", syntax, found.typed, found.line)
}
