package host

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func FuzzDistribution(f *testing.F) {
	f.Add([]byte("NAME=\"Debian GNU/Linux\"\nID=debian\nID_LIKE='a b'\nVERSION_ID=12"))
	f.Fuzz(func(t *testing.T, data []byte) {
		view := &View{files: fstest.MapFS{"etc/os-release": {Data: data}}}
		if name := view.Distribution().String(); strings.ContainsAny(name, "\x1b\r\n") {
			t.Fatalf("%q", name)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	var seed bytes.Buffer
	archive := tar.NewWriter(&seed)
	for _, header := range []tar.Header{{Name: "etc/os-release"}, {Name: "sys/a", Typeflag: tar.TypeSymlink, Linkname: "../../etc"},
		{Name: "sys/b", Typeflag: tar.TypeSymlink, Linkname: "b"}} {
		if err := archive.WriteHeader(&header); err != nil {
			f.Fatal(err)
		}
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		name := filepath.Join(t.TempDir(), "snapshot")
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
		view, err := Root(name)
		if err != nil {
			return
		}
		for _, file := range append(view.Glob("/*/*/*"), view.Glob("/*/*")...) {
			view.LinkName(file)
			if len(view.Text(file)) > maxSnapshotSize || view.Exists(file+"/../../.."+name) {
				t.Fatalf("%s leads out of the snapshot", file)
			}
		}
	})
}

func FuzzScriptVariables(f *testing.F) {
	f.Add([]byte("export A='1' B=$C\nif x; then unset A; fi\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		// What a snapshot keeps of a script must read as the script did.
		kept, _ := allowedPart("etc/profile", data)
		for name, value := range ScriptVariables(kept) {
			if want := ScriptVariables(data)[name]; value != want {
				t.Errorf("%s is %q, and was %q", name, value, want)
			}
		}
	})
}
