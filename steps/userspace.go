package steps

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/userspace"
)

const keyPackages = "userspace.packages"

// userspaceStep installs the libraries and tools, and lets users lock memory.
type userspaceStep struct{}

func (userspaceStep) describe() description {
	packages := key{name: keyPackages, about: "tools to install beside the RDMA stack", list: true}
	for _, role := range userspace.Roles() {
		if !role.Required {
			packages.allowed = append(packages.allowed, role.Name)
		}
	}
	return description{name: "userspace", title: "Userspace", keys: []key{packages}}
}

func (userspaceStep) plan(ctx context.Context, l *look) (plan, error) {
	manager, err := pkgmgr.For(l.View)
	if err != nil {
		return plan{}, err
	}
	installed, infiniBand := manager.Installed(ctx, l.View), l.subject().infiniBand()
	roles := slices.DeleteFunc(slices.Clone(userspace.Roles()), func(r userspace.Role) bool { return r.InfiniBand && !infiniBand })
	var p plan
	p.lead = "Programs need libraries to reach RDMA, and you need tools to test it."
	var options []Option
	for _, role := range roles {
		missing := slices.DeleteFunc(slices.Clone(role.Debian), func(name string) bool { return installed[name].Present() })
		switch {
		case !role.Required:
			options = append(options, Option{Value: role.Name, Label: role.Title, Hint: role.Purpose, Recommended: true})
		case len(missing) > 0:
			p.facts = append(p.facts, NewFact(Waiting, role.Title, "to install: "+strings.Join(missing, ", ")))
		default:
			p.facts = append(p.facts, NewFact(Good, role.Title, "installed"))
		}
	}
	p.facts = append(p.facts, memlockFact(l))
	chosen := l.tick(keyPackages, "Which tools do you want as well?", options)
	var names []string
	for _, role := range roles {
		if role.Required || slices.Contains(chosen, role.Name) {
			names = append(names, role.Debian...)
		}
	}
	p.actions, err = change.EnsurePackages(ctx, l.View, l.mayRefresh, names)
	p.actions = append(p.actions, userspace.PlanMemlock(l.View)...)
	return p, err
}

func memlockFact(l *look) Fact {
	if userspace.MemlockUnlimited(l.View) {
		return NewFact(Good, "Locked memory", "unlimited for new logins")
	}
	return NewFact(Waiting, "Locked memory", "to raise: users may lock too little for RDMA")
}

func (userspaceStep) prove(ctx context.Context, t *trial) (report, error) {
	visible, err := userspace.CheckVisible(ctx, t.View, hw.Devices(t.View))
	r := report{lead: "Programs can open the RDMA device.", works: new(NewFact(Good, "libraries and tools installed"))}
	r.facts = []Fact{NewFact(Good, "ibv_devinfo", "opens "+strings.Join(visible, ", ")), memlockFact(t.look)}
	if len(visible) == 0 {
		r.lead = "The libraries and tools are installed."
		r.facts[0] = NewFact(Waiting, "ibv_devinfo", "runs, and has no device to open until the next step")
	}
	if !userspace.MemlockUnlimited(t.View) {
		r.facts[1] = NewFact(Caution, "Locked memory", "a later file in /etc/security/limits.d still limits it")
	}
	return r, err
}
