// Package userspace knows the libraries, tools and limits that programs need to use RDMA, from packages or from source.
package userspace

import (
	"cmp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/release"
)

// Group says how much a role is needed.
type Group string

// The groups. Subnet is for what only the subnet manager's step installs.
const (
	Required    Group = "required"
	Recommended Group = "recommended"
	Optional    Group = "optional"
	Subnet      Group = "subnet"
)

// Role is a job that one or more packages do. assets/packages.toml explains the fields.
type Role struct {
	Name       string              `toml:"name"`
	Title      string              `toml:"title"`
	Purpose    string              `toml:"purpose"`
	Group      Group               `toml:"group"`
	InfiniBand bool                `toml:"infiniband"`
	Project    string              `toml:"project"`
	Absent     string              `toml:"absent"`
	Use        string              `toml:"use"`
	Packages   map[string][]string `toml:"packages"`
	Repository map[string]string   `toml:"repository"`
}

var table = assets.EarlyTable[struct {
	Roles         []Role              `toml:"role"`
	CardLibraries map[string][]string `toml:"card_libraries"`
	Providers     map[string]struct {
		release.Span
		NotOn []string `toml:"not_on"`
	} `toml:"providers"`
}]("packages.toml")

// Roles lists every role.
func Roles() []Role { return slices.Clone(table().Roles) }

// RoleNamed finds a role of the table.
func RoleNamed(name string) Role {
	return Roles()[slices.IndexFunc(Roles(), func(r Role) bool { return r.Name == name })]
}

// On names the role's packages on a platform, for adapters of the given families. There may be none.
func (r Role) On(platform pkgmgr.Platform, families []*hw.Family) []string {
	names := slices.Clone(pkgmgr.Lookup(platform, r.Packages))
	if r.Name == "stack" && platform.Is("el7.0") {
		for _, family := range families {
			names = append(names, table().CardLibraries[family.RDMAModule]...)
		}
	}
	return names
}

// WhyMissing explains a role that the repositories turn out not to have.
func (r Role) WhyMissing(platform pkgmgr.Platform) string {
	if repository := pkgmgr.Lookup(platform, r.Repository); repository != "" && len(r.On(platform, nil)) > 0 {
		return "switch on the repository " + repository
	}
	return cmp.Or(r.Absent, "this release does not have it")
}

// LacksProvider says why the distribution's rdma-core has no provider for a family, or returns "".
// The version is the one that is installed or on offer, if that is known.
func LacksProvider(view *host.View, platform pkgmgr.Platform, version string, family *hw.Family) string {
	if family.Provider == "" || platform.Is("el7.0") || view.Exists("/etc/libibverbs.d/"+family.Provider+".driver") {
		return ""
	}
	rule, version := table().Providers[family.Provider], cmp.Or(version, platform.RDMACore)
	parsed := release.Parse(version)
	switch {
	case version != "" && !rule.Holds(parsed):
		major, _, _ := strings.Cut(version, ".")
		return "rdma-core has the " + family.Provider + " provider only " + rule.String() + ", and this release has " + major
	case slices.ContainsFunc(rule.NotOn, platform.Is) && !platform.Is("alibaba"):
		return "this distribution builds rdma-core without the " + family.Provider + " provider"
	}
	return ""
}

// PlanBootService plans RHEL 7's service that loads the RDMA modules. Later releases leave that to udev.
func PlanBootService(view *host.View, platform pkgmgr.Platform) []change.Action {
	if !platform.Is("el7") || len(view.Glob("/etc/systemd/system/*.wants/rdma.service")) > 0 {
		return nil
	}
	return change.AtBoot{Name: "rdma.service"}.Ensure(view, "Have rdma.service load RDMA at every boot", "Stop starting rdma.service at boot")
}
