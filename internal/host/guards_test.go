package host

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestAFileThatTheUserNamesIsNeverOverwritten(t *testing.T) {
	name := t.TempDir() + "/out"
	if CheckOutput(name) != nil || SaveOutput(name, []byte("first")) != nil {
		t.Fatal("a new file is refused")
	}
	checked, saved := CheckOutput(name), SaveOutput(name, []byte("second"))
	if content, _ := os.ReadFile(name); checked == nil || saved == nil || string(content) != "first" {
		t.Error(checked, saved, string(content))
	}
}

func TestAFolderOfAnotherUserIsNotTrusted(t *testing.T) {
	for owner, trusted := range map[uint32]bool{0: true, uint32(os.Geteuid()) + 1: false} {
		view := copyOf(fstest.MapFS{"var/lib": {Mode: fs.ModeDir | 0o755, Sys: &syscall.Stat_t{Uid: owner}}})
		view.programs = Local()
		if err := view.CheckTrusted("/var/lib/rdma-setup/journal.json"); (err == nil) != trusted {
			t.Errorf("user %d: %v", owner, err)
		}
	}
}

func TestASnapshotThatCannotBeReadWholeIsRefused(t *testing.T) {
	pack := func(name string, size int64, content string) []byte {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		if err := writer.WriteHeader(&tar.Header{Name: name, Size: size}); err != nil {
			t.Fatal(err)
		}
		_, _ = writer.Write([]byte(content))
		_ = writer.Close() // it fails for the archives that are cut short on purpose
		return archive.Bytes()
	}
	const newer = `{"version":99}`
	for want, archive := range map[string][]byte{
		"newer rdma-setup":     pack(snapshotIndex, int64(len(newer)), newer),
		"more than the limit":  pack("etc/huge", maxSnapshotSize+1, ""),
		"nor a whole snapshot": pack("etc/cut", 100, "short"),
	} {
		name := t.TempDir() + "/snapshot.tar"
		if err := SaveOutput(name, archive); err != nil {
			t.Fatal(err)
		}
		if _, err := Root(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
