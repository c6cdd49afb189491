package host

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"testing/fstest"

	"rdma-setup/internal/system/text"
)

const (
	snapshotVersion = 1
	snapshotIndex   = "rdma-setup-snapshot.json"
	maxSnapshotSize = 256 << 20 // unpacked
)

// snapshotHeader holds what no file of a machine does.
type snapshotHeader struct {
	Version   int       `json:"version"`
	Addresses []Address `json:"addresses"`
}

// Recorder keeps a copy of everything that is read through its View, and of nothing else.
type Recorder struct {
	View *View
	from fs.FS
	seen fstest.MapFS
}

// Record starts to record what is read of a machine's files. The recording view runs no program.
func Record(view *View) *Recorder {
	r := &Recorder{from: view.files, seen: fstest.MapFS{}}
	r.View = copyOf(recordingFS{r})
	r.View.addresses = view.Addresses()
	return r
}

var (
	// Network settings and the environment can hold passwords and keys. That they exist is all that a colleague needs.
	secretFiles = regexp.MustCompile(`^etc/(NetworkManager|netplan|network|sysconfig/network|systemd/network|conf\.d/net)|` +
		`^etc/(environment|profile\.d/|hosts$)|journal\.json$|\.key$`)
	credentials = regexp.MustCompile(`(://)[^/\s"@]+@`)
)

type recordingFS struct{ *Recorder }

func (r recordingFS) note(name string, info fs.FileInfo, err error) (fs.FileInfo, error) {
	if err == nil && r.seen[name] == nil && name != "." {
		file := &fstest.MapFile{Mode: info.Mode() & (fs.ModePerm | fs.ModeDir | fs.ModeSymlink)}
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
	for _, entry := range entries {
		_, _ = r.Lstat(path.Join(name, entry.Name()))
	}
	return entries, err
}

func (r recordingFS) Open(name string) (fs.File, error) {
	file, err := r.from.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := text.ReadAtMost(file, maxFileSize)
	if err != nil {
		return nil, err
	}
	if _, err := r.Lstat(name); err == nil && !secretFiles.MatchString(name) {
		r.seen[name].Data = credentials.ReplaceAll(data, []byte("$1"))
	}
	return fstest.MapFS{"file": {Data: data}}.Open("file")
}

// Archive packs the recording as a tarball, which also unpacks into a folder that reads the same.
func (r *Recorder) Archive() ([]byte, error) {
	index, err := json.Marshal(snapshotHeader{snapshotVersion, r.View.addresses})
	r.seen[snapshotIndex] = &fstest.MapFile{Data: index, Mode: 0o644}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(r.seen)) {
		file := r.seen[name]
		header := &tar.Header{Name: name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data))}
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

// Root reads a folder, or a tarball such as a snapshot, as if it were the root of a machine.
func Root(name string) (view *View, err error) {
	if info, statErr := os.Stat(name); statErr != nil || info.IsDir() {
		view, err = Directory(name)
	} else {
		view, err = readArchive(name)
	}
	if err != nil || !view.Exists(snapshotIndex) {
		return view, err
	}
	var header snapshotHeader
	err = json.Unmarshal([]byte(view.Text(snapshotIndex)), &header)
	if err != nil || header.Version > snapshotVersion {
		return nil, fmt.Errorf("%s is damaged, or was saved by a newer rdma-setup", name)
	}
	view.addresses = header.Addresses
	return view, nil
}

// readArchive keeps the files in memory, so no name in it can reach this machine's disk.
func readArchive(name string) (*View, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stream, err := decompress(bufio.NewReader(file))
	files, left := fstest.MapFS{}, int64(maxSnapshotSize)
	for archive := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err != nil {
			break
		}
		left -= header.Size + 512
		if left < 0 || header.Size > maxSnapshotSize {
			return nil, fmt.Errorf("%s unpacks to more than the limit of %s", name, text.Size(maxSnapshotSize))
		}
		entry := &fstest.MapFile{Mode: header.FileInfo().Mode() & (fs.ModePerm | fs.ModeDir | fs.ModeSymlink), Data: []byte(header.Linkname)}
		if header.Typeflag == tar.TypeReg {
			entry.Data, err = io.ReadAll(archive)
		}
		if relative(header.Name) != "." {
			files[relative(header.Name)] = entry
		}
	}
	if !errors.Is(err, io.EOF) || len(files) == 0 {
		return nil, fmt.Errorf("%s is neither a folder nor a whole snapshot", name)
	}
	return copyOf(files), nil
}
