package host

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
)

// gapFS notes each name that is looked for in a snapshot, and of which the snapshot cannot say whether the machine had it.
type gapFS struct {
	fs.ReadLinkFS
	listed, absent, opened, cut map[string]bool

	lock sync.Mutex
	gaps map[string]bool
}

func newGapFS(files fs.ReadLinkFS, header snapshotHeader) *gapFS {
	set := func(names []string) map[string]bool {
		all := make(map[string]bool, len(names))
		for _, name := range names {
			all[name] = true
		}
		return all
	}
	return &gapFS{ReadLinkFS: files, gaps: map[string]bool{},
		listed: set(header.Listed), absent: set(header.Absent), opened: set(header.Opened), cut: set(header.Cut)}
}

func (g *gapFS) note(name string) {
	g.lock.Lock()
	defer g.lock.Unlock()
	g.gaps["/"+name] = true
}

// missing is told of a name that the snapshot lacks. What counts is the first part of it that is not there.
func (g *gapFS) missing(name string) {
	for first := name; first != "."; first = path.Dir(first) {
		if g.absent[first] {
			return
		}
		if _, err := g.Lstat(path.Dir(first)); err == nil {
			if !g.listed[path.Dir(first)] {
				g.note(name)
			}
			return
		}
	}
}

func (g *gapFS) Stat(name string) (fs.FileInfo, error) {
	info, err := g.Lstat(name)
	if err != nil {
		g.missing(name)
	}
	return info, err
}

func (g *gapFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(g.ReadLinkFS, name)
	if err != nil {
		g.missing(name)
	} else if !g.listed[name] {
		g.note(name)
	}
	return entries, err
}

// Open is asked for a file's content. Of a file that was only listed, a snapshot has none.
func (g *gapFS) Open(name string) (fs.File, error) {
	if info, err := g.Lstat(name); err == nil && info.Size() == 0 && !g.opened[name] {
		g.note(name)
	}
	return g.ReadLinkFS.Open(name)
}

// Gaps lists what has been looked for in a snapshot that did not record it. It is empty for any other machine.
func (v *View) Gaps() []string {
	g, ok := v.files.(*gapFS)
	if !ok {
		return nil
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	return slices.Sorted(maps.Keys(g.gaps))
}

// HasOnlyPartOf reports whether a snapshot has left out lines of a file, which might have been secret.
func (v *View) HasOnlyPartOf(name string) bool {
	g, ok := v.files.(*gapFS)
	return ok && g.cut[v.locate(name)]
}
