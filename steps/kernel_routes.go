package steps

import (
	"context"
	"slices"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/text"
	"rdma-setup/internal/system/workshop"
	"rdma-setup/kernel"
)

// The ways of getting what a kernel lacks, cheapest first.
const (
	routePackage   = "package"
	routeDriver    = "driver"
	routeInstaller = "installer"
	routeKernel    = "kernel"
)

// planMissing offers the routes that can work here, and plans the chosen one. The step is planned again afterwards.
func planMissing(ctx context.Context, l *look, p plan, running *kernel.Kernel, wanted, lacking []kernel.Feature) (plan, error) {
	if p.actions = running.PlanPrebuilt(ctx, l.View, l.answers[keyModules], lacking); len(p.actions) > 0 {
		return p.thenAgain("The modules are loaded once they are there."), nil
	}
	if i := slices.IndexFunc(lacking, func(f kernel.Feature) bool { return !running.Known().Has(f) }); i >= 0 {
		p.notes = append(p.notes, "Linux "+running.Known().Version.Series()+" does not have "+lacking[i].Title+" at all, so only source of another version can bring it.")
	}
	if lock := kernel.ReadLockdown(l.View); lock.Reason != "" {
		p.facts = append(p.facts, NewFact(Caution, "Signatures", "required", lock.Reason))
	}
	var routes []Option
	extra := running.ExtraModules(ctx, l.View, lacking)
	if extra != "" {
		routes = append(routes, Option{Value: routePackage, Label: "Install the package that has it", Hint: "no build, no reboot"})
	}
	if running.BuildsAlone(lacking) {
		routes = append(routes, Option{Value: routeDriver, Label: "Build only the driver", Hint: "no reboot, survives upgrades"})
	}
	if onlyERDMA(lacking) {
		routes = append(routes, Option{Value: routeInstaller, Label: "Use Alibaba's installer", Hint: "no reboot; brings its own libraries"})
	}
	routes = append(routes, Option{Value: routeKernel, Label: "Build a whole kernel", Hint: "slow, needs a reboot"})
	routes[0].Recommended = true
	// An answer from another node may name a route that is closed here.
	if !slices.ContainsFunc(routes, func(o Option) bool { return o.Value == first(l.answers[keyRoute]) }) {
		delete(l.answers, keyRoute)
	}

	var err error
	switch l.choose(keyRoute, "How do you want to get it?", routes...) {
	case routePackage:
		p.actions, err = l.supply.Ensure(ctx, l.View, []string{extra})
	case routeDriver:
		p.actions, err = running.PlanDrivers(ctx, l.View, l.supply, lacking, askSource(l, running, false))
	case routeInstaller:
		p.actions, err = planInstaller(ctx, l, running)
	default:
		return planWholeKernel(ctx, l, p, running, wanted)
	}
	return p.thenAgain("The modules are loaded once they are there."), err
}

// thenAgain marks a plan whose actions lead to more, and are taken back together if one of them fails.
func (p plan) thenAgain(pending string) plan {
	if len(p.actions) > 0 {
		p.actions[len(p.actions)-1].Replan, p.allOrNothing, p.pending = true, true, pending
	}
	return p
}

// askSource asks only where there is a real choice: one driver is best built from the distribution's own source.
func askSource(l *look, running *kernel.Kernel, always bool) workshop.Source {
	packaged := running.HasPackagedSource(l.View)
	if packaged && !always {
		return workshop.Source(first(l.answers[keySource]))
	}
	prompt := "Where is the kernel's source? A folder, a tarball, or a git URL with #REF"
	vet := workshop.CheckSource
	if packaged {
		prompt, vet = prompt+" (leave empty for your distribution's)", optional(vet)
	}
	return workshop.Source(l.write(keySource, prompt+":", vet))
}

func planWholeKernel(ctx context.Context, l *look, p plan, running *kernel.Kernel, wanted []kernel.Feature) (plan, error) {
	if running.Config == nil {
		return p, &check.Finding{
			Code: "kernel.no-config", Severity: check.Fail, Subject: running.Release,
			Observed: "The running kernel's config cannot be found, and a new kernel must start from it.",
			Why:      "It is neither in /proc/config.gz, nor in /boot, nor beside the kernel's modules or headers.",
			Fix:      "Try \"modprobe configs\", or use \"rdma-setup kernel build --config FILE\".",
		}
	}
	recipe := kernel.Recipe{Base: running.Config, Features: wanted, Source: askSource(l, running, true), Under: workshop.DefaultBase()}
	build, err := kernel.NewBuild(l.View, recipe)
	if err != nil {
		return p, err
	}
	if len(build.Plan(l.View)) == 0 {
		image, err := build.Image(l.View)
		if err != nil {
			return p, err
		}
		return planImage(ctx, l, image)
	}
	build.Menuconfig = l.choose(keyMenuconfig, "Do you want to change other options by hand?",
		Option{Value: answerNo, Label: "No", Hint: "keep the rest as the running kernel has it", Recommended: true},
		Option{Value: answerYes, Label: "Open menuconfig", Hint: "the kernel's own menu, before the build"}) == answerYes && l.attended
	if p.actions, err = l.supply.Ensure(ctx, l.View, build.Packages()); err != nil {
		return p, err
	}
	// The build's folder is named after its source, so that must be there first.
	if len(p.actions) > 0 {
		p.actions[len(p.actions)-1].Replan = true
	}
	p.actions = append(p.actions, build.Plan(l.View)...)
	// Better to ask now than after hours of compiling.
	p.actions[0].Risks = append(p.actions[0].Risks, kernel.FindBootLoader(l.View).Risk())
	return p.thenAgain("The kernel is installed once it is built."), nil
}

// planImage installs a built kernel, and goes on to its trial.
func planImage(ctx context.Context, l *look, image kernel.Image) (p plan, err error) {
	p.lead = "Kernel " + image.Release + " is ready to install. It will be tried once, and becomes the default only after RDMA has worked on it."
	if p.actions, err = image.PlanInstall(ctx, l.View, l.supply); err != nil || len(p.actions) == 0 {
		return planTrial(ctx, l, image.Release), err
	}
	p.trial = image.Release
	return p.thenAgain("The new kernel needs a reboot."), nil
}

// planTrial gets an installed kernel started, once.
func planTrial(ctx context.Context, l *look, release string) plan {
	loader := kernel.FindBootLoader(l.View)
	p := plan{trial: release, actions: loader.PlanOnce(l.View, release)}
	p.lead = "Kernel " + release + " is installed, but the machine is running " + l.KernelRelease() + "."
	p.notes = []string{"If you have tried it already and the machine came back like this, it did not boot: \"rdma-setup undo\" removes it."}
	p.reboot = "The next boot tries kernel " + release + ", once. If it does not come up, reset the machine, and the old kernel returns."
	if !loader.BootsOnce() {
		p.reboot = "This boot loader cannot try a kernel once, so the default stays as it is. Reboot with the console open, " +
			"and choose " + release + " in the boot menu (in GRUB, under Advanced options)."
	}
	return withEnrolment(l, p, kernel.ImageEnrolment(ctx, l.View))
}

func withEnrolment(l *look, p plan, enrolment *kernel.Enrolment) plan {
	if enrolment == nil {
		return p
	}
	if !enrolment.Requested && l.attended {
		p.actions, enrolment.Requested = append(p.actions, enrolment.Request()), true
	}
	p.reboot = text.Sentence(enrolment.Guide() + " " + p.reboot)
	return p
}

// afterTrial is what follows a measurement on a kernel that was started only once.
func afterTrial(l *look) (actions []change.Action, note string) {
	loader, release := kernel.FindBootLoader(l.View), l.KernelRelease()
	switch {
	case l.trial != release || loader.IsDefault(l.View, release):
		return nil, ""
	case loader.Instructable():
		return []change.Action{loader.PlanDefault(l.View, release)}, ""
	}
	return nil, "Kernel " + release + " has proven itself: make it the default in your boot loader."
}
