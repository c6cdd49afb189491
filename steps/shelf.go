package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/pkgmgr"
	"rdma-setup/kernel"
	"rdma-setup/userspace"
)

// shelf is what a machine's distribution has for RDMA, and how much of it is installed.
type shelf struct {
	pkgmgr.Platform
	families  []*hw.Family
	installed pkgmgr.Packages
	available map[string]string // nil until the repositories have been tested
	// vendor is whoever supplies the RDMA stack in place of the distribution, if anyone does.
	vendor string
}

func readShelf(ctx context.Context, l *look) (s shelf, err error) {
	if s.Platform, err = pkgmgr.PlatformOf(l.View); err != nil {
		return s, err
	}
	manager, err := pkgmgr.For(l.View)
	if err != nil {
		return s, err
	}
	s.families, s.installed = l.subject().families(), manager.Installed(ctx, l.View)
	var names []string
	for _, role := range userspace.Roles() {
		names = append(names, s.missing(role)...)
	}
	if slices.Sort(names); len(names) > 0 {
		s.available = l.supply.Available(ctx, l.View, slices.Concat(userspace.RoleNamed("stack").On(s.Platform, nil), slices.Compact(names)))
	}
	if stack := kernel.FindVendorStack(l.View); stack != nil {
		s.vendor = stack.Name
	}
	return s, nil
}

func (s shelf) missing(role userspace.Role) []string {
	return slices.DeleteFunc(role.On(s.Platform, s.families), s.installed.Has)
}

// lacks reports whether a role cannot be had from the distribution, as far as is known.
func (s shelf) lacks(role userspace.Role) bool {
	return len(role.On(s.Platform, s.families)) == 0 ||
		s.available != nil && slices.ContainsFunc(s.missing(role), func(name string) bool { return s.available[name] == "" })
}

// whyMissing never blames the release for what an unreachable repository may have.
func (s shelf) whyMissing(l *look, role userspace.Role) string {
	switch {
	case len(role.On(s.Platform, s.families)) == 0:
	case len(l.supply.Unreachable) > 0:
		return "a repository that may have it does not answer"
	case !l.supply.Done:
		return "it is not in the package lists as they stand; if that lasts, " + role.WhyMissing(s.Platform)
	case l.supply.Offline != "":
		return "it is not in " + l.supply.Offline
	}
	return role.WhyMissing(s.Platform)
}

func (s shelf) stackVersion() string {
	name := userspace.RoleNamed("stack").On(s.Platform, nil)[0]
	return cmp.Or(s.installed[name].Version, strings.TrimPrefix(s.available[name], pkgmgr.Masked))
}
