// Package userspace is the step that installs the libraries and tools, and lets users lock memory.
package userspace

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// Step declares the Userspace step.
func Step() step.Step {
	return step.Step{
		Name:        "userspace",
		Title:       "Userspace",
		Purpose:     "install the libraries and tools",
		Explanation: assets.Explanation("userspace"),
		Needs:       []string{"kernel"},
		Keys:        []step.Key{packagesKey, offlineKey, buildKey, builtKey, formatKey, debugKey, systemWideKey},
		Queries:     []step.Query{step.NewQuery(20*time.Second, "ibv_devinfo")},
		Failures:    []step.Failure{packages.NotOffered},
		Checks:      func(exam *step.Exam) []step.Check { return userspace.Checks(exam.Survey) },
		Plan:        plan,
		Prove:       prove,
		Cluster:     step.Cluster{Share: shareBuilds},
	}
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	if !look.Whole() {
		p.Lead, p.Pending = "This is only part of a machine's files.", "Its distribution and packages are unknown."
		return p, nil
	}
	memlock := planMemlock(look.View)
	inventory, err := packages.Read(ctx, look)
	if err != nil {
		return p, err
	}
	p.Lead = "Programs need libraries to reach RDMA, and you need tools to test it."
	p.Explain = "The stack is required. The ticked tools are recommended, since they prove the set-up " +
		"and help when something breaks. The others are optional."
	sources, err := chooseSources(look, inventory, &p.Report)
	if err != nil {
		return p, err
	}
	roles, leftOut, err := chooseRoles(look, inventory, sources, &p.Report)
	if err != nil {
		return p, err
	}
	for _, role := range leftOut {
		if slices.Contains(packagesKey.Values(look), role.Name) {
			p.Warnings = append(p.Warnings, role.Title+" is not installed: "+inventory.WhyLacking(role))
		}
	}
	p.Facts = append(p.Facts, memlockFact(memlock()))
	if p.Actions, err = inventory.Ensure(ctx, sources.packages(look.View, inventory.Platform), roles...); err != nil {
		return p, err
	}
	// The repositories may have been tested only after the question was answered, so the review says it again.
	if len(p.Actions) > 0 && look.Supply.Done {
		for _, role := range leftOut {
			p.Actions[0].Details = append(p.Actions[0].Details, role.Title+" is not available: "+inventory.WhyLacking(role)+".")
		}
	}
	if inventory.Vendor == "" && !sources.supplies("rdma-core") {
		p.Actions = append(p.Actions, userspace.PlanBootService(look.View, inventory.Platform)...)
	}
	p.Actions = slices.Concat(p.Actions, userspace.PlanDeviceNodes(look.View), memlock())
	return sources.plan(ctx, look.View, inventory.Platform, p)
}

// planMemlock looks at every process, so it works beside the programs that the step waits for.
func planMemlock(view *step.View) (wait func() []step.Action) {
	return host.Meanwhile(view, func() []step.Action { return userspace.PlanMemlock(view) })
}

func memlockFact(toDo []step.Action) step.Fact {
	if len(toDo) == 0 {
		return step.NewFact(step.Good, "Locked memory", "unlimited for new logins")
	}
	return step.NewFact(step.Waiting, "Locked memory", "to raise: users may lock too little for RDMA")
}

func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	memlock := planMemlock(proof.View)
	limited := host.Meanwhile(proof.View, func() []string { return userspace.LimitedLaunchers(proof.View) })
	visible, err := userspace.CheckVisible(ctx, proof.View, proof.Survey().Devices)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		result.Lead = "What was chosen is installed."
		result.Add(step.Caution, "ibv_devinfo", "is not installed, so nothing is proven")
	case err != nil:
		return result, err
	case len(visible) == 0:
		result.Lead = "The libraries and tools are installed."
		result.Add(step.Waiting, "ibv_devinfo", "runs, and has no device to open until the next step")
	default:
		result.Lead = "Programs can open the RDMA device."
		result.Add(step.Good, "ibv_devinfo", "opens "+text.Few(visible))
	}
	if userspace.MemlockUnlimited(proof.View) {
		result.Facts = append(result.Facts, memlockFact(memlock()))
	} else {
		result.Add(step.Caution, "Locked memory", "a later file in /etc/security/limits.d still limits it")
	}
	for _, launcher := range limited() {
		result.Add(step.Caution, launcher, "keeps its old limit until you restart it; do that between jobs")
	}
	if proof.Exists(host.Prefix) {
		result.Notes = []string{"What was built is under " + host.Prefix + ", and the next steps use it."}
	}
	summary := "libraries and tools installed"
	if proof.Changed {
		summary += "; log in again to use them"
	}
	result.Summarise(step.Good, summary)
	return result, nil
}
