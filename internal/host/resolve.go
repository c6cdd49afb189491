package host

import (
	"io/fs"
	"path"
	"strings"
	"sync"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// place is where a name leads. The file's description and the error are nil where no look at it was needed to find that out.
type place struct {
	path string
	info fs.FileInfo
	err  error
}

// Resolve follows every link in name, and never leaves the machine's root.
func (v *View) Resolve(name string) string { return v.find(name).path }

func (v *View) find(name string) place {
	dir, base := path.Split(name)
	if v.resolved == nil || dir == "" {
		return place{path: v.follow(name)}
	}
	// In a copy of a machine nothing moves, so each folder and link is looked up once.
	if known, ok := v.resolved.Load(name); ok {
		return place{path: known.(string)}
	}
	found := place{path: path.Join(v.Resolve(strings.TrimSuffix(dir, "/")), base)}
	if info, err := (links{v.files, v.resolved}).Lstat(found.path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		found.path = v.follow(found.path)
	} else {
		found.info, found.err = info, err
	}
	if found.info == nil || !found.info.Mode().IsRegular() {
		v.resolved.Store(name, found.path)
	}
	return found
}

func (v *View) follow(name string) string {
	resolved, err := securejoin.SecureJoinVFS("/", name, links{v.files, v.resolved})
	if err != nil {
		return "/\x00" // a loop of links names no file
	}
	return resolved
}

// links lets securejoin walk an fs.FS.
type links struct {
	files fs.FS
	// seen keeps the folders and links on the way, which all of sysfs's links have in common. It may be nil.
	seen *sync.Map
}

// stepKey keeps those apart from the names in the same map.
type stepKey string

func (l links) Lstat(name string) (fs.FileInfo, error) {
	name = relative(name) // securejoin and find spell the same name with different numbers of slashes
	if l.seen == nil {
		return fs.Lstat(l.files, name)
	}
	if known, ok := l.seen.Load(stepKey(name)); ok {
		return known.(fs.FileInfo), nil
	}
	info, err := fs.Lstat(l.files, name)
	if err == nil && !info.Mode().IsRegular() {
		l.seen.Store(stepKey(name), info)
	}
	return info, err
}

func (l links) Readlink(name string) (string, error) { return fs.ReadLink(l.files, relative(name)) }

func relative(name string) string {
	if !path.IsAbs(name) {
		name = "/" + name
	}
	name = path.Clean(name)[1:]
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

// inspect locates a file and describes it, with one look at the disk where that is enough.
func (v *View) inspect(name string) (location string, info fs.FileInfo, err error) {
	found := place{path: name}
	if !v.live {
		found = v.find(name)
	}
	location = relative(found.path)
	if v.local && (found.info != nil || found.err != nil) {
		return location, found.info, found.err
	}
	info, err = fs.Stat(v.files, location)
	return location, info, err
}
