package host

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// folder is [os.DirFS], but opens each file without blocking. That spares four of the nine system calls of a small read,
// which the runtime would make to switch that mode on and off again.
type folder struct {
	dirFS
	dir string
}

type dirFS interface {
	fs.ReadDirFS
	fs.ReadLinkFS
	fs.StatFS
}

func folderAt(dir string) folder { return folder{os.DirFS(dir).(dirFS), strings.TrimSuffix(dir, "/")} }

func (f folder) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	file, err := os.OpenFile(f.dir+"/"+name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}
