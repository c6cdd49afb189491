package pkgmgr

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Files is what a package has put on the machine.
type Files struct {
	Paths    []string
	Settings []SettingsFile
	// Folders are those just under /etc that belong to no package that was not asked about.
	Folders []string
}

// SettingsFile is one of a package's configuration files.
type SettingsFile struct {
	Path string
	// Digest is the MD5 or SHA-256 of the file as the package brought it. It is empty until the package has been configured.
	Digest string
}

// Differs reports whether some content is known not to be what the package brought.
func (f SettingsFile) Differs(content []byte) bool {
	return f.Digest != "" && f.Digest != fmt.Sprintf("%x", md5.Sum(content)) && f.Digest != fmt.Sprintf("%x", sha256.Sum256(content))
}

func isSettingsFolder(view *host.View, name string) bool {
	if path.Dir(name) != "/etc" {
		return false
	}
	info, err := view.Stat(name)
	return err == nil && info.IsDir()
}

// Files counts the settings that ucf manages, such as /etc/exports, which dpkg knows nothing of.
func (a apt) Files(ctx context.Context, view *host.View, names []string) map[string]Files {
	installed, all, shared := a.Installed(ctx, view), map[string]Files{}, map[string]bool{}
	for _, list := range view.Glob(dpkgDir + "/info/*.list") {
		name, paths := strings.TrimSuffix(path.Base(list), ".list"), strings.Split(view.Text(list), "\n")
		if _, isForeign := installed[name]; !isForeign {
			name, _, _ = strings.Cut(name, ":")
		}
		if slices.Contains(names, name) {
			all[name] = Files{Paths: paths}
			continue
		}
		for _, file := range paths {
			if strings.HasPrefix(file, "/etc/") {
				shared[file] = true
			}
		}
	}
	ucfDigests := map[string]string{}
	for digest, file := range pairs(view.Text("/var/lib/ucf/hashfile")) {
		ucfDigests[file] = digest
	}
	for _, name := range names {
		files := all[name]
		files.Settings = slices.Clone(installed[name].Settings)
		for owner, file := range pairs(view.Text("/var/lib/ucf/registry")) {
			if owner == name {
				files.Settings = append(files.Settings, SettingsFile{file, ucfDigests[file]})
			}
		}
		files.Folders = slices.DeleteFunc(slices.Clone(files.Paths), func(file string) bool {
			return shared[file] || !isSettingsFolder(view, file)
		})
		all[name] = files
	}
	return all
}

// pairs gives the lines of a table that have two words.
func pairs(table string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(table) {
			if words := strings.Fields(line); len(words) == 2 && !yield(words[0], words[1]) {
				return
			}
		}
	}
}

const rpmFilesFormat = `[%{=NAME}\t%{=VERSION}-%{=RELEASE}\t%{=ARCH}\t%{FILEFLAGS:fflags}\t%{FILEDIGESTS}\t%{FILENAMES}\n]`

func (rpmDatabase) Files(ctx context.Context, view *host.View, names []string) map[string]Files {
	all := map[string]Files{}
	if len(names) == 0 {
		return all
	}
	output, _ := query(ctx, view, append([]string{"rpm", "--query", "--queryformat", rpmFilesFormat, "--"}, names...)...)
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 6 {
			continue
		}
		name, flags, digest, file := rpmKey(fields[0], fields[1], fields[2]), fields[3], fields[4], fields[5]
		files := all[name]
		files.Paths = append(files.Paths, file)
		if strings.Contains(flags, "c") {
			files.Settings = append(files.Settings, SettingsFile{file, digest})
		}
		if isSettingsFolder(view, file) && path.Ext(file) != ".d" { // several packages may own a folder of drop-ins
			files.Folders = append(files.Folders, file)
		}
		all[name] = files
	}
	return all
}

// Files names no folders: pacman deletes only what it has put there.
func (p pacman) Files(ctx context.Context, view *host.View, names []string) map[string]Files {
	installed, all := p.Installed(ctx, view), map[string]Files{}
	for _, name := range names {
		var files Files
		for line := range strings.Lines(view.Text("/var/lib/pacman/local/" + name + "-" + installed[name].Version + "/files")) {
			if file, digest, isSetting := strings.Cut(strings.TrimSpace(line), "\t"); isSetting {
				files.Settings = append(files.Settings, SettingsFile{"/" + file, digest})
			} else {
				files.Paths = append(files.Paths, "/"+file)
			}
		}
		all[name] = files
	}
	return all
}

// Files names no folders: Portage deletes only what it has put there.
func (e emerge) Files(ctx context.Context, view *host.View, names []string) map[string]Files {
	installed, all := e.Installed(ctx, view), map[string]Files{}
	for _, name := range names {
		var files Files
		for line := range strings.Lines(view.Text("/var/db/pkg/" + name + "-" + installed[name].Version + "/CONTENTS")) {
			if words := strings.Fields(line); len(words) == 4 && words[0] == "obj" {
				files.Paths = append(files.Paths, words[1])
				if strings.HasPrefix(words[1], "/etc/") {
					files.Settings = append(files.Settings, SettingsFile{words[1], words[2]})
				}
			}
		}
		all[name] = files
	}
	return all
}
