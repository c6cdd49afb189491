package host

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"rdma-setup/internal/redact"
	"rdma-setup/internal/text"
)

// Recorder keeps a copy of everything that is read through its View, and of nothing else.
type Recorder struct {
	View *View
	from fs.FS
	seen fstest.MapFS

	listed, absent, opened, cut map[string]bool
}

// Record starts to record what is read of a machine's files. The recording view runs no program.
func Record(view *View) *Recorder {
	r := &Recorder{from: view.files, seen: fstest.MapFS{},
		listed: map[string]bool{}, absent: map[string]bool{}, opened: map[string]bool{}, cut: map[string]bool{}}
	r.View = copyOf(recordingFS{r})
	r.View.addresses, r.View.onTooLarge = view.Addresses(), view.onTooLarge
	return r
}

// Keep records the files that match a pattern, and the names in the folders that do.
func (r *Recorder) Keep(pattern string) {
	for _, name := range r.View.Glob(pattern) {
		if info, err := r.View.Stat(name); err == nil && info.IsDir() {
			r.View.List(name)
		} else {
			r.View.Text(name)
		}
	}
}

type recordingFS struct{ *Recorder }

func (r recordingFS) note(name string, info fs.FileInfo, err error) (fs.FileInfo, error) {
	if errors.Is(err, fs.ErrNotExist) {
		r.absent[name] = true
	}
	if err == nil && r.seen[name] == nil && name != "." {
		file := &fstest.MapFile{Mode: info.Mode() & (fs.ModePerm | fs.ModeDir | fs.ModeSymlink)}
		if strings.HasPrefix(name, "boot/") {
			file.ModTime = info.ModTime() // it tells which kernel is the newer
		}
		r.seen[name] = file
		if info.Mode()&fs.ModeSymlink != 0 {
			target, _ := fs.ReadLink(r.from, name)
			file.Data = []byte(target)
		}
	}
	return info, err
}

func (r recordingFS) Lstat(name string) (fs.FileInfo, error) {
	info, err := fs.Lstat(r.from, name)
	return r.note(name, info, err)
}

// Stat is asked only of names whose links have been followed.
func (r recordingFS) Stat(name string) (fs.FileInfo, error) { return r.Lstat(name) }

func (r recordingFS) ReadLink(name string) (string, error) {
	_, _ = r.Lstat(name)
	return fs.ReadLink(r.from, name)
}

func (r recordingFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.from, name)
	r.listed[name] = true
	for _, entry := range entries {
		_, _ = r.Lstat(path.Join(name, entry.Name()))
	}
	return entries, err
}

func (r recordingFS) Open(name string) (fs.File, error) {
	r.opened[name] = true
	file, err := r.from.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := text.ReadAtMost(file, maxFileSize)
	if err != nil {
		return nil, err
	}
	if _, err := r.Lstat(name); err == nil {
		kept, whole := allowedPart(name, data)
		r.seen[name].Data, r.cut[name] = kept, !whole
	}
	return fstest.MapFS{"file": {Data: data}}.Open("file")
}

// header leaves out what the archive's own entries already tell.
func (r *Recorder) header() snapshotHeader {
	where := func(set map[string]bool, holds func(name string) bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool { return !set[name] || !holds(name) })
	}
	isThere := func(name string) bool { return name == "." || r.seen[name] != nil }
	return snapshotHeader{
		Version: snapshotVersion, Addresses: r.View.addresses, Listed: where(r.listed, isThere), Cut: where(r.cut, isThere),
		Absent: where(r.absent, func(name string) bool { return isThere(path.Dir(name)) && !r.listed[path.Dir(name)] }),
		Opened: where(r.opened, func(name string) bool { return isThere(name) && len(r.seen[name].Data) == 0 }),
	}
}

// Archive packs the recording as a tarball, which also unpacks into a folder that reads the same.
func (r *Recorder) Archive() ([]byte, error) {
	index, err := json.Marshal(r.header())
	r.seen[snapshotIndex] = &fstest.MapFile{Data: index, Mode: 0o644}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(r.seen)) {
		file := r.seen[name]
		header := &tar.Header{Name: name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data)), ModTime: file.ModTime}
		if file.Mode.IsDir() {
			header.Typeflag, header.Mode = tar.TypeDir, 0o755
		} else if file.Mode&fs.ModeSymlink != 0 {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, string(file.Data), 0
		}
		err = errors.Join(err, archive.WriteHeader(header))
		_, writeErr := archive.Write(file.Data[:header.Size])
		err = errors.Join(err, writeErr)
	}
	err = errors.Join(err, archive.Close(), zipper.Close())
	return packed.Bytes(), err
}

// Redact replaces the names, addresses and GUIDs in all that has been recorded.
func (r *Recorder) Redact(with *redact.Redactor) {
	with.AddHosts(r.View.Hostname(), r.View.Text("/etc/hostname"))
	for name, file := range r.seen {
		with.Learn(name, file.Data)
	}
	seen := fstest.MapFS{}
	for name, file := range r.seen {
		if file.Mode&fs.ModeSymlink != 0 {
			file.Data = []byte(with.Link(name, string(file.Data)))
		} else if !file.Mode.IsDir() {
			file.Data = with.File(name, file.Data)
		}
		seen[with.Path(name)] = file
	}
	r.seen = seen
	for _, set := range []*map[string]bool{&r.listed, &r.absent, &r.opened, &r.cut} {
		renamed := map[string]bool{}
		for name, is := range *set {
			renamed[with.Path(name)] = is
		}
		*set = renamed
	}
	for i, address := range r.View.addresses {
		r.View.addresses[i] = Address{with.Addresses(address.Interface),
			netip.PrefixFrom(with.Address(address.Prefix.Addr()), address.Prefix.Bits())}
	}
}
