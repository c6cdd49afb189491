package host

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// keptAttributes decide who may read a file. Signatures of the old content are rightly left behind.
var keptAttributes = []string{"security.selinux", "security.SMACK64", "system.posix_acl_access"}

// inherit gives a new file the owner, mode, SELinux label and access list of the one that it replaces.
func inherit(file *os.File, from string, old fs.FileInfo) error {
	owner := old.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return err
	}
	if err := file.Chmod(old.Mode()); err != nil {
		return err
	}
	value := make([]byte, 64<<10)
	for _, name := range keptAttributes {
		if size, err := unix.Getxattr(from, name, value); err == nil {
			if err := unix.Fsetxattr(int(file.Fd()), name, value[:size], 0); err != nil {
				return os.NewSyscallError("keep "+name, err)
			}
		}
	}
	return nil
}
