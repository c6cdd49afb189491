package pkgmgr

import (
	"cmp"
	"crypto/md5"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"rdma-setup/internal/host"
)

const (
	dpkgDir     = "/var/lib/dpkg"
	dpkgUpdates = dpkgDir + "/updates/[0-9]*"
)

// lastStatus spares a run from parsing the same database again for every plan, and before every install.
var lastStatus atomic.Pointer[parsedStatus]

type parsedStatus struct {
	text     string
	packages Packages
}

func packagesIn(status string) Packages {
	last := lastStatus.Load()
	if last == nil || last.text != status {
		last = &parsedStatus{status, parseDpkgStatus(status)}
		lastStatus.Store(last)
	}
	return maps.Clone(last.packages)
}

// parseDpkgStatus reads dpkg's database. Packages of another architecture are named as apt names them, NAME:ARCH.
// A later entry for a package replaces an earlier one.
func parseDpkgStatus(status string) Packages {
	var stanzas []map[string]string
	native := ""
	for stanza := range strings.SplitSeq(status, "\n\n") {
		fields := parseStanza(stanza)
		if fields["Package"] == "dpkg" {
			native = fields["Architecture"]
		}
		stanzas = append(stanzas, fields)
	}
	packages := Packages{}
	for _, fields := range stanzas {
		name, state := fields["Package"], fields["Status"]
		if arch := fields["Architecture"]; native != "" && arch != "" && arch != native && arch != "all" {
			name += ":" + arch
		}
		if name == "" || strings.HasSuffix(state, " not-installed") {
			delete(packages, name)
			continue
		}
		entry := Package{
			Version:  cmp.Or(fields["Version"], "unknown"), // a package that is half unpacked may have none yet
			Settings: parseConffiles(fields["Conffiles"]),
			Leftover: strings.HasSuffix(state, " config-files"),
			Damaged:  strings.HasPrefix(state, "install reinstreq "),
			Needs:    parseRelations(fields["Depends"] + "," + fields["Pre-Depends"]),
		}
		for _, provided := range parseRelations(fields["Provides"]) {
			entry.Provides = append(entry.Provides, provided...)
		}
		packages[name] = entry
	}
	return packages
}

// parseConffiles reads pairs of a path and its checksum. A word such as "newconffile" or "obsolete" may stand among them.
func parseConffiles(field string) []SettingsFile {
	var files []SettingsFile
	for word := range strings.FieldsSeq(field) {
		if strings.HasPrefix(word, "/") {
			files = append(files, SettingsFile{Path: word})
		} else if len(word) == 2*md5.Size && len(files) > 0 {
			files[len(files)-1].Digest = word
		}
	}
	return files
}

func parseStanza(stanza string) map[string]string {
	fields, key := map[string]string{}, ""
	for line := range strings.SplitSeq(stanza, "\n") {
		if !strings.HasPrefix(line, " ") {
			var value string
			key, value, _ = strings.Cut(line, ":")
			fields[key] = strings.TrimSpace(value)
		} else if key != "Description" {
			fields[key] += line
		}
	}
	return fields
}

// parseRelations reads "a (>= 1), b:any | c" into names.
func parseRelations(field string) [][]string {
	var relations [][]string
	for relation := range strings.SplitSeq(field, ",") {
		var names []string
		for alternative := range strings.SplitSeq(relation, "|") {
			words := strings.FieldsFunc(alternative, func(r rune) bool { return r == ' ' || r == '(' || r == ':' })
			if len(words) > 0 {
				names = append(names, words[0])
			}
		}
		if len(names) > 0 {
			relations = append(relations, names)
		}
	}
	return relations
}

// Debris finds the files of a package that was cut off while it was being unpacked. dpkg writes each as NAME.dpkg-new,
// and lists them only afterwards, so removing the package leaves them and their folders behind.
func (apt) Debris(view *host.View) []string {
	var files []string
	for _, dir := range []string{"/etc", "/usr", "/lib", "/bin", "/sbin", "/boot"} {
		if view.LinkName(dir) != "" {
			continue // it leads into /usr
		}
		view.Walk(dir, func(name string) {
			if strings.HasSuffix(name, ".dpkg-new") {
				files = append(files, name)
			}
		})
	}
	if len(files) == 0 {
		return nil
	}
	owned := map[string]bool{"/": true}
	for _, list := range view.Glob(dpkgDir + "/info/*.list") {
		for name := range strings.SplitSeq(view.Text(list), "\n") {
			owned[name], owned["/usr"+name] = true, true // with a merged /usr, /lib/x is found as /usr/lib/x
		}
	}
	debris := slices.DeleteFunc(files, func(name string) bool { return owned[strings.TrimSuffix(name, ".dpkg-new")] })
	for _, file := range slices.Clone(debris) {
		for dir := path.Dir(file); !owned[dir]; dir = path.Dir(dir) {
			debris = append(debris, dir)
		}
	}
	slices.Sort(debris)
	slices.Reverse(debris)
	return slices.Compact(debris)
}
