// Package host is the only door to a machine: this one, a directory that mirrors one, or a peer over ssh.
//
// Code that inspects gets a View, which cannot change anything. The executor and the proofs hold a Machine.
package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rdma-setup/internal/text"
)

// maxFileSize is well above the largest file that is read whole, dpkg's status.
const maxFileSize = 64 << 20

// View reads a machine. Paths are absolute, as the machine itself would spell them.
type View struct {
	files     fs.FS
	programs  Programs // nil where no program may run
	live      bool     // the kernel behind the files is the one that we run on
	local     bool     // the files are in a local folder, which many goroutines may read
	image     bool
	addresses []Address
	resolved  *sync.Map // where each name leads; nil for a Machine, whose files change
	// onTooLarge hears of a file that is past the size limit, which most readers would take for an empty one. It may be nil.
	onTooLarge func(error)

	// onUnknown hears of each thing that was asked for, and could not be seen. It may be nil.
	onUnknown func(what string)

	queries   []Query
	onRefusal func(error)
	sweeps    *sweeps
	batch     *batch // set where queries run side by side
	onSweep   func() // set where sweeps are left to another node
}

// copyOf makes a view of files that do not change.
func copyOf(files fs.FS) *View { return &View{files: files, resolved: new(sync.Map)} }

// Directory reads dir as if it were the root of a machine. It runs no program.
func Directory(dir string) (*View, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	view := copyOf(folderAt(dir))
	view.local = true
	return view, nil
}

// OnTooLarge names the function that hears of the first file that is too large to read.
func (v *View) OnTooLarge(refuse func(error)) {
	var once sync.Once
	v.onTooLarge = func(err error) { once.Do(func() { refuse(err) }) }
}

// Afresh gives a view of the same machine that has forgotten where its links lead, for a folder whose files may have changed.
func (v *View) Afresh() *View {
	fresh := *v
	if v.resolved != nil {
		fresh.resolved = new(sync.Map)
	}
	return &fresh
}

// RunsPrograms reports whether queries can be answered at all.
func (v *View) RunsPrograms() bool { return v.programs != nil }

// Whole reports whether a missing file is really absent. A partial copy of a machine leaves it unknown.
func (v *View) Whole() bool {
	return v.live || v.Exists("/etc/os-release") || v.Exists("/usr/lib/os-release")
}

// Stat describes a file, following links.
func (v *View) Stat(name string) (fs.FileInfo, error) {
	_, info, err := v.inspect(name)
	return info, err
}

// Exists reports whether the file can be seen.
func (v *View) Exists(name string) bool {
	_, err := v.Stat(name)
	return err == nil
}

// Read returns a regular file's content.
func (v *View) Read(name string) ([]byte, error) {
	data, err := v.read(name)
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		v.CannotSee(needsRoot)
	}
	if errors.Is(err, ErrServerSilent) {
		v.CannotSee("the files on an NFS mount whose server does not answer")
	}
	return data, err
}

func (v *View) read(name string) ([]byte, error) {
	location, info, err := v.inspect(name)
	// Opening a pipe or a device in somebody's directory could block for ever.
	switch {
	case v.local && err != nil:
		return nil, err
	case err == nil && !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrInvalid}
	case err == nil && info.Size() > maxFileSize:
		err = fmt.Errorf("%s is larger than the limit of %s", name, text.Size(maxFileSize))
		if v.onTooLarge != nil {
			v.onTooLarge(err)
		}
		return nil, err
	}
	file, err := v.files.Open(location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := text.ReadAtMost(file, maxFileSize)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

// Text returns a file's trimmed content, or "" when it cannot be read: sysfs refuses many reads by design.
func (v *View) Text(name string) string {
	data, _ := v.Read(name)
	return strings.TrimSpace(string(data))
}

// Int returns the decimal or 0x number in a file, or 0.
func (v *View) Int(name string) int {
	n, _ := strconv.ParseInt(v.Text(name), 0, 0)
	return int(n)
}

// List returns the sorted names in a directory, or none when it cannot be read.
func (v *View) List(dir string) []string {
	entries, _ := fs.ReadDir(v.files, v.locate(dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Glob returns the files that match a pattern with wildcards in any of its parts.
func (v *View) Glob(pattern string) []string {
	found := []string{"/"}
	for part := range strings.SplitSeq(relative(pattern), "/") {
		var next []string
		for _, dir := range found {
			if !strings.ContainsAny(part, "*?[") {
				next = append(next, path.Join(dir, part))
				continue
			}
			for _, name := range v.List(dir) {
				if ok, _ := path.Match(part, name); ok {
					next = append(next, path.Join(dir, name))
				}
			}
		}
		found = next
	}
	return slices.DeleteFunc(found, func(name string) bool { return !v.Exists(name) })
}

// LinkName returns the last part of a link's target, which is how sysfs names a device's driver or parent.
func (v *View) LinkName(name string) string {
	target := v.LinkTarget(name)
	if target == "" {
		return ""
	}
	if path.Base(target) == ".." {
		target = v.Resolve(name)
	}
	return path.Base(target)
}

// LinkTarget returns a link's target as it is written, or "".
func (v *View) LinkTarget(name string) string {
	target, _ := fs.ReadLink(v.files, path.Join(v.locate(path.Dir(name)), path.Base(name)))
	return target
}

// HasProgram reports whether a program is installed.
func (v *View) HasProgram(name string) bool { return v.Program(name) != "" }

// Program is the file that would run under a name, or "".
func (v *View) Program(name string) string {
	dirs := slices.Concat(builtPath, systemPath)
	if v.live {
		dirs = searchPath()
	}
	for _, dir := range dirs {
		if v.Exists(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Walk visits every file under a folder, and follows no link.
func (v *View) Walk(dir string, visit func(name string)) {
	_ = fs.WalkDir(v.files, v.locate(dir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit("/" + name)
		}
		return nil // a folder that cannot be read is passed over
	})
}

// End returns the last part of a file of any size, such as a log, or "".
func (v *View) End(name string) string {
	const most = 32 << 10
	location, info, err := v.inspect(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := v.files.Open(location)
	if err != nil {
		return ""
	}
	defer file.Close()
	if seeker, ok := file.(io.Seeker); ok {
		_, _ = seeker.Seek(max(0, info.Size()-most), io.SeekStart) // at worst it is read from its start
	}
	data, _ := io.ReadAll(io.LimitReader(file, most))
	return string(data)
}
