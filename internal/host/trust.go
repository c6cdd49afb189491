package host

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// CheckTrusted refuses a file or folder of ours that another user could have planted or changed.
// One that does not exist yet is judged by the folders above it. A copy of a machine is taken as it is.
func (v *View) CheckTrusted(name string) error {
	const othersMayWrite = 0o022
	if !v.RunsPrograms() {
		return nil
	}
	for _, start := range []string{name, v.Resolve(name)} {
		for part := start; part != "/"; part = path.Dir(part) {
			info, err := fs.Lstat(v.files, relative(part))
			if err != nil {
				continue
			}
			owner, known := info.Sys().(*syscall.Stat_t)
			switch {
			case !known:
			case owner.Uid != 0 && int(owner.Uid) != os.Geteuid():
				return fmt.Errorf("%s belongs to user %d, so it is not trusted; look at it, then move it away or give it to root", part, owner.Uid)
			// Higher up, a group may write by design, as in Ubuntu's /var/log. What it put there would be its own.
			case part == start && info.Mode()&fs.ModeSymlink == 0 && info.Mode()&othersMayWrite != 0:
				return fmt.Errorf("other users may write to %s, so it is not trusted; look at it, then run \"chmod go-w\" on it", part)
			}
		}
	}
	return nil
}
