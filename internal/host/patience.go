package host

import (
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"
)

// nfsPatience is how long an NFS server has to answer. The kernel itself would wait for ever, and let no Ctrl-C through.
const nfsPatience = 5 * time.Second

// ErrServerSilent is the error for every file on an NFS mount whose server has let one request go unanswered.
var ErrServerSilent = errors.New("its NFS server does not answer")

// impatientFS is a machine's files, with a time limit on those that are on NFS.
type impatientFS struct {
	files    fs.FS
	patience time.Duration

	lock   sync.Mutex
	mounts []string
	listed time.Time
	silent map[string]bool // by mount point, for as long as a request is waiting there
}

func withoutHanging(files fs.FS, patience time.Duration) fs.FS {
	return &impatientFS{files: files, patience: patience, silent: map[string]bool{}}
}

// mountOf finds the NFS mount that a file is on. That of a diskless node's root does not count.
func (f *impatientFS) mountOf(name string) (point string, isSilent bool) {
	f.lock.Lock()
	defer f.lock.Unlock()
	if time.Since(f.listed) > time.Second {
		table, _ := fs.ReadFile(f.files, "proc/self/mounts")
		f.mounts, f.listed = nil, time.Now()
		for _, mount := range parseMounts(string(table)) {
			if mount.IsNFS() {
				f.mounts = append(f.mounts, relative(mount.Point))
			}
		}
	}
	for _, mount := range f.mounts {
		if (name == mount || strings.HasPrefix(name, mount+"/")) && len(mount) > len(point) {
			point = mount
		}
	}
	return point, f.silent[point]
}

func (f *impatientFS) setSilent(point string, isSilent bool) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.silent[point] = isSilent
}

// inTime leaves a request that takes too long to itself. It ends when the server is back, or with this process.
func inTime[T any](f *impatientFS, name string, request func(fs.FS, string) (T, error)) (none T, _ error) {
	point, isSilent := f.mountOf(name)
	if point == "" {
		return request(f.files, name)
	}
	if !isSilent {
		var result T
		var err error
		answered := make(chan struct{})
		go func() {
			result, err = request(f.files, name)
			close(answered)
		}()
		select {
		case <-answered:
			return result, err
		case <-time.After(f.patience):
			f.setSilent(point, true)
			go func() {
				<-answered
				f.setSilent(point, false)
			}()
		}
	}
	return none, &fs.PathError{Op: "read", Path: "/" + name, Err: ErrServerSilent}
}

func (f *impatientFS) Open(name string) (fs.File, error)          { return inTime(f, name, fs.FS.Open) }
func (f *impatientFS) Stat(name string) (fs.FileInfo, error)      { return inTime(f, name, fs.Stat) }
func (f *impatientFS) Lstat(name string) (fs.FileInfo, error)     { return inTime(f, name, fs.Lstat) }
func (f *impatientFS) ReadDir(name string) ([]fs.DirEntry, error) { return inTime(f, name, fs.ReadDir) }
func (f *impatientFS) ReadLink(name string) (string, error)       { return inTime(f, name, fs.ReadLink) }
