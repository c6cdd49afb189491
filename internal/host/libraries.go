package host

import (
	"path"
	"slices"
	"strings"
)

// Libraries finds the files that match a pattern in the library folders under a prefix, such as /usr.
func (v *View) Libraries(prefix, pattern string) []string {
	return slices.Concat(v.Glob(prefix+"/lib*/"+pattern), v.Glob(prefix+"/lib/*-linux-*/"+pattern))
}

// LibraryVersion is the number that ends the file of one of the system's libraries: 2.22.3 for libnccl.so. It is "" if there is none.
func (v *View) LibraryVersion(name string) string {
	// Programs load it by its first number, which is a link to the file. Asking for that spares reading a large folder.
	for _, link := range slices.Concat(v.Libraries("/usr", name+".1"), v.Libraries("/usr", name+".2")) {
		if version, ok := strings.CutPrefix(path.Base(v.Resolve(link)), name+"."); ok && strings.Contains(version, ".") {
			return version
		}
	}
	return ""
}
