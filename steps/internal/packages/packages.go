// Package packages tells the steps what a machine's distribution has for RDMA, and plans its install.
package packages

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// NotOffered is the failure for a required package that the distribution does not have.
var NotOffered = step.Failure{
	Code: "userspace.package-missing",
	Why:  "The package manager does not offer a package that is required.",
}

// tools names the package of a program by distribution. The empty name stands for all the others.
var tools = map[string]map[string]string{
	"setpci":    {"": "pciutils", "gentoo": "sys-apps/pciutils"},
	"ethtool":   {"": "ethtool", "gentoo": "sys-apps/ethtool"},
	"mstconfig": {"": "mstflint", "gentoo": "sys-fabric/mstflint"},
}

// EnsurePrograms plans the packages of those programs that the machine lacks.
func EnsurePrograms(ctx context.Context, look *step.Look, programs ...string) ([]step.Action, error) {
	programs = slices.DeleteFunc(slices.Clone(programs), look.HasProgram)
	if len(programs) == 0 {
		return nil, nil
	}
	platform, err := pkgmgr.PlatformOf(look.View)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, program := range programs {
		names = append(names, cmp.Or(pkgmgr.Lookup(platform, tools[program]), tools[program][""]))
	}
	return look.Supply.Ensure(ctx, look.View, names)
}

// Inventory is what a machine's distribution has for RDMA, and how much of it is installed.
type Inventory struct {
	pkgmgr.Platform
	// Vendor is whoever supplies the RDMA stack in place of the distribution, if anyone does.
	Vendor string

	look      *step.Look
	families  []*hw.Family
	installed pkgmgr.Packages
	available map[string]string // versions by name; nil until the repositories have been tested
}

// Read takes the inventory.
func Read(ctx context.Context, look *step.Look) (*Inventory, error) {
	platform, err := pkgmgr.PlatformOf(look.View)
	if err != nil {
		return nil, err
	}
	manager, err := pkgmgr.For(look.View)
	if err != nil {
		return nil, err
	}
	inv := &Inventory{Platform: platform, look: look, families: look.Survey().Drivers(), installed: manager.Installed(ctx, look.View)}
	var missing []string
	for _, role := range userspace.Roles() {
		missing = append(missing, inv.Missing(role)...)
	}
	if len(missing) > 0 {
		slices.Sort(missing)
		// The stack goes first: lists that lack even that are not believed.
		stack := userspace.RoleNamed("stack").On(platform, nil)
		inv.available = look.Supply.Available(ctx, look.View, slices.Concat(stack, slices.Compact(missing)))
	}
	if stack := kernel.FindVendorStack(look.View); stack != nil {
		inv.Vendor = stack.Name
	}
	return inv, nil
}

// Names lists the packages that fill a role here.
func (inv *Inventory) Names(role userspace.Role) []string { return role.On(inv.Platform, inv.families) }

// Missing lists those of a role's packages that are not installed.
func (inv *Inventory) Missing(role userspace.Role) []string {
	return slices.DeleteFunc(inv.Names(role), inv.installed.Has)
}

// Lacks reports whether a role cannot be had from the distribution, as far as is known.
func (inv *Inventory) Lacks(role userspace.Role) bool {
	unavailable := func(name string) bool { return inv.available[name] == "" }
	return len(inv.Names(role)) == 0 || inv.available != nil && slices.ContainsFunc(inv.Missing(role), unavailable)
}

// InFurtherRepository reports whether a repository that Ensure would offer to switch on has the role.
func (inv *Inventory) InFurtherRepository(role userspace.Role) bool {
	return inv.look.Supply.Offline == "" && len(pkgmgr.SwitchedOff(inv.look.View, inv.Missing(role))) > 0
}

// WhyLacking gives the reason for a role that cannot be had. It does not blame the release while a repository is unreachable.
func (inv *Inventory) WhyLacking(role userspace.Role) string {
	supply := inv.look.Supply
	switch {
	case len(inv.Names(role)) == 0:
		return role.WhyMissing(inv.Platform)
	case len(supply.Unreachable) > 0:
		return "a repository that may have it does not answer"
	case !supply.Done:
		return "it is not in the package lists as they stand; if that lasts, " + role.WhyMissing(inv.Platform)
	case supply.Offline != "":
		return "it is not in " + supply.Offline
	}
	return role.WhyMissing(inv.Platform)
}

// CannotHave is the error for a required role that cannot be had.
func (inv *Inventory) CannotHave(role userspace.Role) error {
	finding := NotOffered.Finding(role.Name, role.Title+" cannot be installed: "+inv.WhyLacking(role)+".",
		"Check which repositories are switched on, or build it from source (the answer userspace.build).")
	finding.Why = "The package manager does not offer " + cmp.Or(strings.Join(inv.Missing(role), ", "), "it") + "."
	if unreachable := inv.look.Supply.Unreachable; len(unreachable) > 0 {
		finding.Code, finding.Why = change.CodeUnreachable, unreachable[0]
		finding.Fix = "Check the network and the proxy, or bring a folder of packages."
	}
	return finding
}

// StackVersion is the version of rdma-core that is installed, or else the one on offer.
func (inv *Inventory) StackVersion() string {
	name := userspace.RoleNamed("stack").On(inv.Platform, nil)[0]
	return cmp.Or(inv.installed[name].Version, strings.TrimPrefix(inv.available[name], pkgmgr.Masked))
}

// Ensure plans the install of some further packages and of the roles, after what Gentoo needs set first.
func (inv *Inventory) Ensure(ctx context.Context, further []string, roles ...userspace.Role) ([]step.Action, error) {
	var settings []step.Action
	if inv.Is("gentoo") {
		settings = userspace.PlanPortage(inv.look.View, roles, inv.installed, inv.available)
	}
	// Until those settings are made, emerge cannot say what it would do.
	if len(settings) > 0 && inv.look.RunsPrograms() {
		return settings, nil
	}
	names := slices.Clone(further)
	for _, role := range roles {
		names = append(names, inv.Names(role)...)
	}
	install, err := inv.look.Supply.Ensure(ctx, inv.look.View, names)
	return append(settings, install...), err
}
