package host

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// deadServer lets every request under mnt/share wait until it is back.
type deadServer struct {
	files fs.FS
	back  chan struct{}
}

func (d deadServer) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name, "mnt/share/") {
		<-d.back
	}
	return d.files.Open(name)
}

func TestNothingWaitsForADeadNFSServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := deadServer{FromListing("/proc/self/mounts: a:/b /mnt/share nfs4 rw 0 0\n/mnt/share/file: x\n/mnt/shared: y").files, make(chan struct{})}
		view, start := &View{files: withoutHanging(server, nfsPatience), live: true, local: true}, time.Now()
		for range 3 {
			if _, err := view.Read("/mnt/share/file"); !errors.Is(err, ErrServerSilent) || view.Text("/mnt/shared") != "y" {
				t.Error(err)
			}
		}
		if waited := time.Since(start); waited != nfsPatience {
			t.Errorf("waited %s of the test's own clock", waited)
		}
		close(server.back)
		synctest.Wait()
		if view.Text("/mnt/share/file") != "x" {
			t.Error("the server is back, and its file is not")
		}
	})
}

func TestAShellFileMayHaveCommentsAndQuotes(t *testing.T) {
	got := FromListing("/f: ENABLED=yes # on\n/f: ARGS=\"--x \\.\" # site").Variables("/f")
	if got["ENABLED"] != "yes" || got["ARGS"] != `--x \.` {
		t.Error(got)
	}
}
