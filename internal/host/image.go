package host

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing/fstest"
)

// Image is the tree that we run in, seen as an image that will boot a kernel elsewhere.
// A chroot or a container shows its builder's kernel, devices and services, so those are hidden.
func Image(kernel string) *Machine {
	// systemctl then only makes links, and starts nothing, even where the builder's /run is mounted.
	_ = os.Setenv("SYSTEMD_OFFLINE", "1") // fails only for a malformed name
	return imageOf(Compose("/", localPrograms{}), kernel)
}

func imageOf(machine *Machine, kernel string) *Machine {
	listing := "/proc/sys/kernel/osrelease: " + kernel + "\n/proc/sys/kernel/hostname: image\n/proc/modules:\n"
	if machine.Exists("/lib/systemd/systemd") || machine.Exists("/usr/lib/systemd/systemd") {
		listing += "/run/systemd/system/.keep:\n"
	}
	machine.files, machine.image = imageFS{tree: machine.files, booted: ListedFiles(listing)}, true
	return machine
}

// IsImage reports whether the machine is not running, so that nothing can be loaded, started or proved on it.
func (v *View) IsImage() bool { return v.image }

// imageFS has the image's own files, and in place of the builder's running state the little that is known of the boot to come.
type imageFS struct {
	tree   fs.FS
	booted fstest.MapFS
}

func (i imageFS) holding(name string) fs.FS {
	top, _, _ := strings.Cut(name, "/")
	if slices.Contains([]string{"sys", "proc", "dev", "run", ".dockerenv", ".singularity.d"}, top) {
		return i.booted
	}
	return i.tree
}

func (i imageFS) Open(name string) (fs.File, error)      { return i.holding(name).Open(name) }
func (i imageFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(i.holding(name), name) }
func (i imageFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(i.holding(name), name) }
func (i imageFS) ReadLink(name string) (string, error)   { return fs.ReadLink(i.holding(name), name) }
func (i imageFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return fs.ReadDir(i.holding(name), name)
}
