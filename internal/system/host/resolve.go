package host

import (
	"io/fs"
	"path"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Resolve follows every link in name, and never leaves the machine's root.
func (v *View) Resolve(name string) string {
	dir, base := path.Split(name)
	if v.resolved == nil || dir == "" {
		return v.follow(name)
	}
	// In a copy of a machine nothing moves, so each folder and link is looked up once.
	if known, ok := v.resolved.Load(name); ok {
		return known.(string)
	}
	resolved := path.Join(v.Resolve(strings.TrimSuffix(dir, "/")), base)
	info, err := fs.Lstat(v.files, relative(resolved))
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		resolved = v.follow(resolved)
	}
	v.resolved.Store(name, resolved)
	return resolved
}

func (v *View) follow(name string) string {
	resolved, err := securejoin.SecureJoinVFS("/", name, links{v.files})
	if err != nil {
		return "/\x00" // a loop of links names no file
	}
	return resolved
}

// links lets securejoin walk an fs.FS.
type links struct{ files fs.FS }

func (l links) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(l.files, relative(name)) }
func (l links) Readlink(name string) (string, error)   { return fs.ReadLink(l.files, relative(name)) }

func relative(name string) string {
	name = path.Clean("/" + name)[1:]
	if name != "" {
		return name
	}
	return "."
}

func (v *View) locate(name string) string {
	if v.live {
		return relative(name)
	}
	return relative(v.Resolve(name))
}
