// This file tests the documentation: its code must run, and its links must lead somewhere.
package ledgermeta_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// program makes a page's Go blocks the body of one function.
func program(page string) string {
	const module = "github.com/ledgermeta/ledgermeta/"
	var body, imports string
	for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(page, -1) {
		body += block[1]
	}
	for _, path := range []string{
		"errors", "fmt", "log", "time", module + "codec", module + "ledgerinfo", module + "optional",
		module + "store", module + "store/bolt", module + "stream",
	} {
		if strings.Contains(body, filepath.Base(path)+".") {
			imports += `import "` + path + "\"\n"
		}
	}
	return "package main\nimport \"context\"\n" + imports +
		"func main() { if err := run(context.Background()); err != nil { panic(err) } }\n" +
		"func run(ctx context.Context) error {\n" + body + "return nil\n}\n"
}

func TestCodeInTheDocsRuns(t *testing.T) {
	for page, want := range map[string]string{
		"README.md":       "deleting 1 ledger of persistent://acme/eu/orders",
		"docs/library.md": "deleting the data of ledger 1 object",
	} {
		dir := t.TempDir()
		source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "main.exe")
		if err := os.WriteFile(source, []byte(program(read(t, page))), 0o600); err != nil {
			t.Fatal(err)
		}
		build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source)
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%s does not compile: %v\n%s", page, err, out)
		}
		run := exec.CommandContext(t.Context(), binary)
		run.Dir = dir
		if out, err := run.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s should print %q: %v\n%s", page, want, err, out)
		}
	}
}

func TestLinksInTheDocsResolve(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^)]*)\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if text := read(t, target); link[2] != "" && !anchors(text)[link[2]] {
				t.Errorf("%s links to %s#%s, which has no such heading", page, target, link[2])
			}
		}
	}
}

func anchors(page string) map[string]bool {
	found, punctuation := map[string]bool{}, regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		found[strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")] = true
	}
	return found
}
