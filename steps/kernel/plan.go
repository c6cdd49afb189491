package kernel

import (
	"context"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// plan deals first with a kernel that is to be tried, and otherwise with the one that is running.
func plan(ctx context.Context, look *step.Look) (step.Plan, error) {
	running := kernel.Running(look.View)
	if look.TrialKernel == running.Release {
		return planRunning(ctx, look, running)
	}
	if file := imageKey.Value(look); file != "" {
		image, err := kernel.OpenImage(ctx, look.View, file)
		if err != nil {
			return step.Plan{}, err
		}
		if image.Release != running.Release {
			return planImage(ctx, look, image)
		}
	}
	if kernel.Installed(look.View, look.TrialKernel) {
		return planTrial(ctx, look, look.TrialKernel)
	}
	return planRunning(ctx, look, running)
}

func planRunning(ctx context.Context, look *step.Look, running *kernel.Kernel) (step.Plan, error) {
	// Until a vendor's stack is built, there is no telling which features it has.
	stack := kernel.FindVendorStack(look.View)
	if stack != nil && !stack.Covers(look.View, running) {
		return planRebuilds(ctx, look, step.Plan{}, running)
	}
	features, required := chooseFeatures(look, running)
	lacking := slices.DeleteFunc(slices.Clone(features), func(f kernel.Feature) bool { return !running.Feature(f).Lacking() })
	p := step.Plan{Report: describeKernel(running, features[:required], lacking)}
	p.Notes = nextBootWarnings(ctx, look)
	if len(lacking) > 0 || look.Repairing {
		rebuilds, err := planRebuilds(ctx, look, p, running)
		if err != nil || len(rebuilds.Actions) > 0 {
			return rebuilds, err
		}
	}
	switch {
	case stack != nil && len(lacking) > 0:
		return p, stack.Lacks(titles(lacking))
	case stack != nil && running.Module("ib_core") == kernel.Loaded && running.Module("mlx_compat") == kernel.Loadable:
		p.Reboot = "The kernel's own RDMA modules are still loaded, and " + stack.Name + " must replace them. " +
			"Reloading could cut a connection, so a reboot does it."
		return p, nil
	case len(lacking) > 0:
		return planMissing(ctx, look, p, running, features, lacking)
	}
	if options := running.LacksChoices(look.View); look.Repairing && len(options) > 0 {
		p.Notes = append(p.Notes, "RDMA needs no build for this kernel, so it differs in "+someOptions(options)+
			" from what you once set in menuconfig. \"rdma-setup kernel build\" makes one with your options.")
	}
	return planLoading(ctx, look, p, running, features)
}

// planLoading is for a kernel that has every feature on disk.
func planLoading(ctx context.Context, look *step.Look, p step.Plan, running *kernel.Kernel, features []kernel.Feature) (step.Plan, error) {
	enrolment, err := running.ModuleEnrolment(ctx, look.View, features)
	if enrolment != nil || err != nil {
		return withEnrolment(look, p, enrolment), err
	}
	watch, err := planWatch(ctx, look, running)
	p.Actions = append(running.PlanLoad(look.View, features), watch...)
	if err != nil || !look.Repairing {
		return p, err
	}
	if look.SetUpByOthers {
		// Its admin has their own way of loading modules at boot.
		p.Actions = slices.DeleteFunc(p.Actions, func(a step.Action) bool { return a.Kind == change.WriteFile })
	}
	next, err := planNext(ctx, look, running, features)
	switch {
	case err == nil && len(next.Actions) == 0:
		p.Warnings = append(p.Warnings, next.Warnings...)
		return p, nil
	case len(p.Actions) == 0:
		return next, err
	}
	// The running kernel comes first, whatever becomes of the next.
	step.ReplanAfter(p.Actions)
	p.Actions = append(p.Actions, next.Actions...)
	return p, nil
}
