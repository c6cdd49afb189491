package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACopyHoldsMoreFilesThanOneCommandLineCanName(t *testing.T) {
	// Long names reach the kernel's limit of 2 MiB with few files.
	const files = 700
	dir := t.TempDir() + strings.Repeat("/"+strings.Repeat("d", 250), 13)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for n := range files {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(n)), []byte("\x82\x00SMDL=SW_MNG\x00\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	view, _, err := Capture(t.Context(), Local(), []string{dir + "/*"})
	if data, _ := view.Read(dir + "/7"); err != nil || len(view.List(dir)) != files || !strings.Contains(string(data), "SW_MNG") {
		t.Errorf("%d files, %q, %v", len(view.List(dir)), data, err)
	}
}
