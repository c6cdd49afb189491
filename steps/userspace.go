package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
	"rdma-setup/userspace"
)

const (
	keyPackages = "userspace.packages"
	// answerSource is the entry of the package list that leads to the source builds.
	answerSource = "source"
	keyOffline   = "userspace.offline"
)

// userspaceStep installs the libraries and tools, and lets users lock memory.
type userspaceStep struct{}

func (userspaceStep) describe() description {
	packages := key{name: keyPackages, about: "tools to install beside the RDMA stack", list: true, allowed: []string{answerSource}}
	for _, role := range userspace.Roles() {
		if role.Group == userspace.Recommended || role.Group == userspace.Optional {
			packages.allowed = append(packages.allowed, role.Name)
		}
	}
	offline := key{name: keyOffline, about: "a folder of packages or a mounted ISO, to use in place of the repositories", check: optional(checkFolder)}
	return description{name: "userspace", title: "Userspace", keys: append([]key{packages, offline}, sourceKeys()...)}
}

func checkFolder(name string) error {
	if !path.IsAbs(name) || text.Safe(name) != name || strings.ContainsAny(name, "\n#*?[") {
		return fmt.Errorf("%q is not the full path of a folder", name)
	}
	return nil
}

func (userspaceStep) plan(ctx context.Context, l *look) (p plan, err error) {
	if !l.Whole() {
		p.lead, p.pending = "This is only part of a machine's files.", "Its distribution and packages are unknown."
		return p, nil
	}
	s, err := readShelf(ctx, l)
	if err != nil {
		return p, err
	}
	p.lead = "Programs need libraries to reach RDMA, and you need tools to test it."
	p.explain = "The stack is required. The ticked tools are recommended, since they prove the set-up and help when something breaks. The others are optional."
	sources, err := chooseSources(l, s, &p)
	if err != nil {
		return p, err
	}
	roles, err := chooseRoles(l, s, sources, &p)
	if err != nil {
		return p, err
	}
	p.facts = append(p.facts, memlockFact(l))
	names := sources.packages(l.View, s.Platform)
	for _, role := range roles {
		names = append(names, role.On(s.Platform, s.families)...)
	}
	if p.actions, err = s.ensure(ctx, l, roles, names); err != nil {
		return p, err
	}
	// The repositories may have been tested only after the question was answered.
	for _, fact := range p.facts {
		if fact.Mark == Skipped && len(p.actions) > 0 && l.supply.Done {
			p.actions[0].Details = append(p.actions[0].Details, strings.Join(fact.Cells, " is ")+".")
		}
	}
	if s.vendor == "" && !sources.supplies("rdma-core") {
		p.actions = append(p.actions, userspace.PlanBootService(l.View, s.Platform)...)
	}
	p.actions = slices.Concat(p.actions, userspace.PlanDeviceNodes(l.View), userspace.PlanMemlock(l.View))
	return sources.plan(ctx, l, s.Platform, p)
}

// ensure plans an install, after what Gentoo needs set first. Until that is set, emerge cannot say what it would do.
func (s shelf) ensure(ctx context.Context, l *look, roles []userspace.Role, names []string) ([]change.Action, error) {
	if s.Is("gentoo") {
		if settings := userspace.PlanPortage(l.View, roles, s.installed, s.available); len(settings) > 0 && l.RunsPrograms() {
			return settings, nil
		} else if len(settings) > 0 {
			install, err := l.supply.Ensure(ctx, l.View, names)
			return append(settings, install...), err
		}
	}
	return l.supply.Ensure(ctx, l.View, names)
}

// chooseRoles offers what the release has, and returns the required roles with the chosen ones.
func chooseRoles(l *look, s shelf, sources sources, p *plan) ([]userspace.Role, error) {
	var offered []userspace.Role
	var options []Option
	var absent []string
	infiniBand := l.subject().infiniBand()
	for _, role := range userspace.Roles() {
		switch {
		case role.Group == userspace.Subnet || role.InfiniBand && !infiniBand || sources.supplies(role.Project):
		// Whatever links against libibverbs would pull the distribution's in.
		case s.vendor != "" && role.Name != "ip-tools":
		case s.lacks(role) && role.Group == userspace.Required:
			return nil, s.cannotHave(l, role)
		case s.lacks(role):
			if absent = append(absent, role.Title+": "+s.whyMissing(l, role)+"."); role.Group == userspace.Recommended || slices.Contains(l.answers[keyPackages], role.Name) {
				p.facts = append(p.facts, NewFact(Skipped, role.Title, "not available: "+s.whyMissing(l, role)))
			}
		case role.Group == userspace.Required:
			if offered = append(offered, role); len(s.missing(role)) > 0 {
				p.facts = append(p.facts, NewFact(Waiting, role.Title, "required: "+strings.Join(s.missing(role), ", ")))
			} else if role.Name == "stack" {
				p.facts = append(p.facts, NewFact(Good, role.Title, "installed"))
			}
		default:
			offered = append(offered, role)
			options = append(options, Option{Value: role.Name, Label: role.Title, Hint: role.Purpose, Recommended: role.Group == userspace.Recommended,
				Detail: capital(string(role.Group)) + ". It installs " + text.List(role.On(s.Platform, s.families), "and") + "."})
		}
	}
	if len(absent) > 0 {
		p.explain += "\n\nNot on offer here:\n" + strings.Join(absent, "\n")
	}
	var chosen []string
	if s.vendor == "" {
		options = append(options, Option{Value: answerSource, Label: "Build from source", Hint: "a newer rdma-core, perftest or opensm", Detail: "You choose which on the next screen."})
		chosen = l.tick(keyPackages, "Which tools do you want as well?", options)
	}
	return slices.DeleteFunc(offered, func(r userspace.Role) bool { return r.Group != userspace.Required && !slices.Contains(chosen, r.Name) }), nil
}

func (s shelf) cannotHave(l *look, role userspace.Role) error {
	finding := &check.Finding{
		Code: "userspace.package-missing", Severity: check.Fail, Subject: role.Name,
		Observed: role.Title + " cannot be installed: " + s.whyMissing(l, role) + ".",
		Why:      "The package manager does not offer " + cmp.Or(strings.Join(s.missing(role), ", "), "it") + ".",
		Fix:      "Check which repositories are switched on, or build it from source (the answer userspace.build).",
	}
	if len(l.supply.Unreachable) > 0 {
		finding.Code, finding.Why, finding.Fix = change.CodeUnreachable, l.supply.Unreachable[0], "Check the network and the proxy, or bring a folder of packages."
	}
	return finding
}

func memlockFact(l *look) Fact {
	if len(userspace.PlanMemlock(l.View)) == 0 {
		return NewFact(Good, "Locked memory", "unlimited for new logins")
	}
	return NewFact(Waiting, "Locked memory", "to raise: users may lock too little for RDMA")
}

func (userspaceStep) prove(ctx context.Context, t *trial) (report, error) {
	visible, err := userspace.CheckVisible(ctx, t.View, hw.Devices(t.View))
	r := report{lead: "Programs can open the RDMA device.", works: new(NewFact(Good, "libraries and tools installed"))}
	r.facts = []Fact{NewFact(Good, "ibv_devinfo", "opens "+strings.Join(visible, ", ")), memlockFact(t.look)}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err, r.lead, r.facts[0] = nil, "What was chosen is installed.", NewFact(Caution, "ibv_devinfo", "is not installed, so nothing is proven")
	case len(visible) == 0:
		r.lead, r.facts[0] = "The libraries and tools are installed.", NewFact(Waiting, "ibv_devinfo", "runs, and has no device to open until the next step")
	}
	if !userspace.MemlockUnlimited(t.View) {
		r.facts[1] = NewFact(Caution, "Locked memory", "a later file in /etc/security/limits.d still limits it")
	}
	for _, launcher := range userspace.LimitedLaunchers(t.View) {
		r.facts = append(r.facts, NewFact(Caution, launcher, "keeps its old limit until you restart it; do that between jobs"))
	}
	if t.Exists(host.Prefix) {
		r.notes = []string{"What was built is under " + host.Prefix + ", and the next steps use it."}
	}
	return r, err
}
