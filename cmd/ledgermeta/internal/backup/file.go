package backup

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// writeFile writes data to a new file, and returns the file's path once the data is on disk.
// If path is a folder, the file is created in it, and named from label and extension.
func writeFile(path, label, extension string, data []byte) (string, error) {
	f, err := create(path, label, extension)
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		// A bare record that is cut short can still be valid, so leave none.
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	syncFolderOf(f.Name())
	return filepath.Clean(f.Name()), nil
}

// syncFolderOf makes the name of a new file durable.
func syncFolderOf(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can sync a folder
		_ = dir.Close()
	}
}

func create(path, label, extension string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return os.CreateTemp(path, namePattern(label, time.Now())+extension)
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// namePattern returns a pattern for [os.CreateTemp] that is safe on every file system and in every shell.
func namePattern(label string, now time.Time) string {
	const longest = 100
	label = unsafeInFileName.ReplaceAllString(label, "_")
	return "backup-" + label[:min(len(label), longest)] + now.UTC().Format("-20060102T150405Z") + "-*"
}
