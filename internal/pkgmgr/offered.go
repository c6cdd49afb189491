package pkgmgr

import (
	"cmp"
	"html"
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// NotOfferedError is the failure of a simulated install, for packages that no repository in use has.
type NotOfferedError struct{ Names []string }

func (e *NotOfferedError) Error() string {
	return "the package manager does not offer " + text.List(e.Names, "or")
}

// noSuchPackage has each manager's words for a name that it does not know.
var noSuchPackage = lazy.Regexp(strings.Join([]string{
	`Unable to locate package (\S+)`, `Package '(\S+)' has no installation candidate`, // apt
	`No match for argument: (\S+)`, `No package (\S+) available`, // dnf and yum
	`No provider of '([^']+)' found`,  // zypper
	`target not found: (\S+)`,         // pacman
	`no ebuilds to satisfy "([^"]+)"`, // emerge
}, "|"))

// orNotOffered prefers that cause to a simulation's own error. yum goes on without such a package, and reports no error.
func orNotOffered(output string, err error) error {
	var names []string
	for _, match := range noSuchPackage().FindAllStringSubmatch(html.UnescapeString(output), -1) {
		if name := cmp.Or(match[1:]...); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names == nil {
		return err
	}
	return &NotOfferedError{names}
}
