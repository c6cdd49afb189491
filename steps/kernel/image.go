package kernel

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/internal/workshop"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// planWholeKernel builds a kernel and, once it is built, installs it.
func planWholeKernel(
	ctx context.Context, look *step.Look, p step.Plan, running *kernel.Kernel, wanted []kernel.Feature,
) (step.Plan, error) {
	if running.Config == nil {
		return p, noConfig.Finding(running.Release,
			"The running kernel's config cannot be found, and a new kernel must start from it.",
			"Try \"modprobe configs\", or use \"rdma-setup kernel build --config FILE\".")
	}
	source, err := askSource(ctx, look, &p, running)
	if err != nil {
		return p, err
	}
	// What is only recommended costs nothing more now, and would take another build later.
	wanted = kernel.Union(wanted, running.Config.Recommended(wantedFamilies(look)))
	recipe := kernel.Recipe{Base: running.Config, Features: wanted, Source: source, Under: workshop.DefaultBase()}
	build, err := kernel.NewBuild(look.View, recipe)
	if err != nil {
		return p, err
	}
	if len(build.Plan(look.View)) == 0 {
		return planBuilt(ctx, look, build)
	}
	byHand := look.Confirm(menuconfigKey, "Do you want to change other options by hand?",
		step.Option{Value: step.No, Label: "No", Hint: "keep the rest as the running kernel has it", Recommended: true},
		step.Option{Value: step.Yes, Label: "Open menuconfig", Hint: "the kernel's own menu, before the build"})
	build.Menuconfig = byHand && look.Attended
	if p.Actions, err = look.Supply.Ensure(ctx, look.View, build.Packages()); err != nil {
		return p, err
	}
	// The build's folder is named after its source, so that must be there first.
	step.ReplanAfter(p.Actions)
	p.Actions = append(p.Actions, build.Plan(look.View)...)
	// Better to ask now than after hours of compiling.
	p.Actions[0].Risks = append(p.Actions[0].Risks, kernel.FindBootLoader(look.View).Risk())
	return p.ThenAgain("The kernel is installed once it is built."), nil
}

// planBuilt installs what a build has made, and keeps the admin's own options for the next build.
func planBuilt(ctx context.Context, look *step.Look, build *kernel.Build) (step.Plan, error) {
	image, err := build.Image(look.View)
	if err != nil {
		return step.Plan{}, err
	}
	p, err := planImage(ctx, look, image)
	// The options go into the name of the build's folder, so they are kept only after the install.
	if keep := build.PlanKeepChoices(look.View); len(keep) > 0 && len(p.Actions) > 0 {
		last := &p.Actions[len(p.Actions)-1]
		last.Replan, keep[0].Replan = false, last.Replan
		p.Actions = append(p.Actions, keep...)
	}
	if dropped := build.DroppedChoices(look.View); len(dropped) > 0 {
		p.Notes = append(p.Notes, "This source did not take "+someOptions(dropped)+" from "+kernel.ChoicesFile+".")
	}
	return p, err
}

func someOptions(symbols []string) string {
	const shown = 3
	if len(symbols) > shown {
		symbols = append(symbols[:shown:shown], text.Count(len(symbols)-shown, "other option"))
	}
	return text.List(symbols, "and")
}

// planImage installs a built kernel, and goes on to its trial.
func planImage(ctx context.Context, look *step.Look, image kernel.Image) (step.Plan, error) {
	install, err := image.PlanInstall(ctx, look.View, look.Supply)
	if err != nil {
		return step.Plan{}, err
	}
	if len(install) == 0 {
		return planTrial(ctx, look, image.Release)
	}
	p := step.Plan{Actions: install, TrialKernel: image.Release}
	p.Lead = "Kernel " + image.Release + " is ready to install. " +
		"It will be tried once, and becomes the default only after RDMA has worked on it."
	return p.ThenAgain("The new kernel needs a reboot."), nil
}

// planTrial gets an installed kernel started, once. It goes by the entries that the install has really written.
func planTrial(ctx context.Context, look *step.Look, release string) (step.Plan, error) {
	loader := kernel.FindBootLoader(look.View)
	p := step.Plan{TrialKernel: release}
	p.Lead = "Kernel " + release + " is installed, but the machine is running " + look.KernelRelease() + "."
	if err := loader.CheckEntry(release); err != nil {
		return p, err
	}
	if loader.IsDefault(look.View, release) {
		p.Add(step.Caution, "Default", release, "although it has not been tried")
		p.Actions = loader.PlanKeep(look.View, look.KernelRelease())
	}
	p.Actions = slices.Concat(p.Actions, loader.PlanSignCopy(ctx, look.View, release), loader.PlanOnce(look.View, release))
	p.Notes = []string{"If you have tried it already and the machine came back like this, it did not boot: \"rdma-setup undo\" removes it."}
	byHand := "Reboot with the console open, and choose " + release + " in the boot menu (in GRUB, under Advanced options)."
	switch {
	case loader.BootsOnce():
		p.Reboot = "The next boot tries kernel " + release + ", once. If it does not come up, reset the machine, and the old kernel returns."
	case loader.Instructable():
		p.Reboot = "This boot loader cannot try a kernel once, so " + look.KernelRelease() + " stays the default. " + byHand
	default:
		p.Reboot = "rdma-setup does not know this boot loader, and the install may have made the untried kernel its default. " + byHand
	}
	return withEnrolment(look, p, kernel.ImageEnrolment(ctx, look.View)), nil
}

// withEnrolment adds the enrolment of a Secure Boot key, if one is needed. Requesting it takes a password at the terminal.
func withEnrolment(look *step.Look, p step.Plan, enrolment *kernel.Enrolment) step.Plan {
	if enrolment == nil {
		return p
	}
	if !enrolment.Requested && look.Attended {
		p.Actions = append(p.Actions, enrolment.Request())
		enrolment.Requested = true
	}
	p.Reboot = strings.TrimSpace(enrolment.Guide() + " " + p.Reboot)
	return p
}
