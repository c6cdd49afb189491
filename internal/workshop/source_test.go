package workshop

import (
	"strings"
	"testing"
)

func TestADownloadNeedsItsChecksum(t *testing.T) {
	sum := "#sha256=" + strings.Repeat("0a", 32)
	for source, want := range map[string]string{
		"/usr/src/perftest":                  "",
		"https://example.org/a.tar.gz" + sum: "",
		"https://example.org/a.tar.gz":       "needs its checksum",
		"/usr/src/a.tar.gz#sha256=0a":        "needs its checksum",
		"--upload-pack=touch":                "neither the full path",
	} {
		err := CheckSource(source)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", source, want, err)
		}
	}
}
