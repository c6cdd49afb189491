package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Machine is a View that can also be changed.
type Machine struct {
	*View
	root string
	// peers lets all parts of the program share one connection to another machine, and so one login.
	peers      map[string]*Peer
	peersMutex sync.Mutex
}

// Local is the machine that we run on.
func Local() *Machine {
	files := withoutHanging(folderAt("/"), nfsPatience)
	return &Machine{View: &View{files: files, programs: localPrograms{}, live: true, local: true, sweeps: &sweeps{}}, root: "/"}
}

// Compose makes a machine of the files under dir and the given programs: a scratch root, or a simulator.
func Compose(dir string, programs Programs) *Machine {
	return &Machine{View: &View{files: os.DirFS(dir), programs: programs, sweeps: &sweeps{}}, root: dir}
}

// Privileged reports whether we may change the machine.
func (m *Machine) Privileged() bool { return !m.live || os.Geteuid() == 0 }

// Run starts any command.
func (m *Machine) Run(ctx context.Context, command Command, onLine func(string)) error {
	return m.programs.Run(ctx, command, onLine)
}

func (m *Machine) onDisk(name string) string { return filepath.Join(m.root, m.Resolve(name)) }

// WriteFile replaces a file in one step, durably, and makes its folders. A file that exists keeps its owner, mode and label.
func (m *Machine) WriteFile(name string, data []byte, mode fs.FileMode) error {
	if err := m.makeDir(path.Dir(name)); err != nil {
		return err
	}
	target := m.onDisk(name)
	old, statErr := os.Stat(target)
	if statErr == nil {
		mode = old.Mode().Perm()
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	defer func() { _ = pending.Cleanup() }()
	_, err = pending.Write(data)
	if err == nil && statErr == nil {
		err = inherit(pending.File, target, old)
	}
	if err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return syncDir(filepath.Dir(target))
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// makeDir makes a folder and its parents, readable by all whatever the umask.
func (m *Machine) makeDir(name string) error {
	if m.Exists(name) || name == "/" {
		return nil
	}
	if err := m.makeDir(path.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(m.onDisk(name), 0o755); err != nil {
		return err
	}
	return os.Chmod(m.onDisk(name), 0o755)
}

// Remove deletes a file, a link or an empty folder. One that is already gone is no error.
func (m *Machine) Remove(name string) error {
	err := os.Remove(filepath.Join(m.onDisk(path.Dir(name)), path.Base(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Append opens a log for writing at its end.
func (m *Machine) Append(name string) (io.WriteCloser, error) {
	if err := m.makeDir(path.Dir(name)); err != nil {
		return nil, err
	}
	return os.OpenFile(m.onDisk(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o640)
}

// ErrLocked ends the error of a lock that another process holds.
var ErrLocked = errors.New("is changing this machine; let it finish first")

// Lock takes a lock that ends with our process, and names its holder when it is taken.
func (m *Machine) Lock(name string) (io.Closer, error) {
	if err := m.makeDir(path.Dir(name)); err != nil {
		return nil, err
	}
	lock := flock.New(m.onDisk(name))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
	if !locked {
		return nil, fmt.Errorf("another rdma-setup (%s) %w", m.Text(name), ErrLocked)
	}
	holder := fmt.Sprintf("process %d, started by %s at %s\n", os.Getpid(), cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), "root"),
		time.Now().Format(time.DateTime))
	_ = os.WriteFile(m.onDisk(name), []byte(holder), 0o600) // on a full disk the lock holds without its holder's name
	return lock, nil
}
