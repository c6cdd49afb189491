package kernel

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

func kernelHasChanged(look *step.Look) (bool, error) {
	worked, err := workedRecord.Read(look.Records)
	running := look.KernelRelease()
	return worked != nil && worked.Kernel != running && look.TrialKernel != running, err
}

// assess compares the running kernel with the last one on which RDMA worked.
func assess(ctx context.Context, look *step.Look) (damage step.Damage, err error) {
	then, err := workedRecord.Read(look.Records)
	if err != nil {
		return damage, err
	}
	recorded := then != nil
	if !recorded {
		then = previousCondition(look)
	}
	running := look.KernelRelease()
	if then != nil && then.Kernel != running {
		damage.Facts, damage.Broken = thenAndNow(then.renamed(look.Survey()), presentCondition(look, nil))
		damage.Compare = func(look *step.Look, measured []bench.Row) []step.Fact {
			table, _ := thenAndNow(then.renamed(look.Survey()), presentCondition(look, measured))
			return table
		}
		if kernel.SourceSeries(then.Kernel) != kernel.SourceSeries(running) {
			damage.Stale = []step.Key{sourceKey} // it is the old series' source
		}
	}
	losses, pin := Losses(ctx, look.Survey()), kernel.FindPin(look.View)
	switch {
	case damage.Broken:
		damage.Mark, damage.Lead = step.Caution, "The kernel has changed, and RDMA did not come along."
	case len(losses) > 0:
		damage.Mark, damage.Lead, damage.Broken = step.Caution, losses[0].Observed, true
	case pin != nil && pin.Ours:
		damage.Mark, damage.Broken = step.Caution, true
		damage.Lead = "The boot loader is pinned to " + pin.Pinned + ", so the newer " + pin.HeldBack + " is never started."
	case damage.Facts != nil:
		damage.Lead = "The kernel has changed. Nothing seems lost, but only traffic proves it."
	default:
		damage.Lead = "Neither this kernel nor the next lacks anything that RDMA needs here."
	}
	damage.Explain = assets.Explanation("reinstall")
	damage.Fallback = keepKernel(look.View, oldKernel(look.View, then, recorded))
	return damage, nil
}

// previousCondition stands in for a record on a machine that has none: it reads the kernel before the running one.
func previousCondition(look *step.Look) *condition {
	previous := kernel.Previous(look.View)
	if previous == nil {
		return nil
	}
	// What somebody built for that kernel is wanted in this one too.
	for _, module := range lost(previous.Added(), kernel.Running(look.View).Added()) {
		if hw.FamilyNamed(module) != nil && !slices.Contains(driversKey.Values(look), module) {
			look.Answers[driversKey.Name] = append(driversKey.Values(look), module)
		}
	}
	return new(installedCondition(look, previous))
}

// oldKernel is the installed kernel to fall back on, or "". Before the reboot, that is the running one.
func oldKernel(view *step.View, then *condition, recorded bool) string {
	running, upgradePending := view.KernelRelease(), kernel.Next(view) != nil
	switch {
	case then != nil && then.Kernel != running && kernel.Installed(view, then.Kernel) && (recorded || !upgradePending):
		return then.Kernel
	case upgradePending:
		return running
	}
	return ""
}

// keepKernel is the way out that makes an old kernel the default.
func keepKernel(view *step.View, old string) step.Fallback {
	loader := kernel.FindBootLoader(view)
	fallback := step.Fallback{
		Available: old != "",
		Label:     "Keep the old kernel",
		Hint:      "makes " + old + " the default",
		Advice:    "To keep " + old + " as the default in the meantime, run \"rdma-setup reinstall --old-kernel --yes\".",
		Done: "Kernel " + old + " is now the default. It gets no more security fixes, so repair the new one soon. " +
			loader.PinLasts(view) + " \"rdma-setup undo --run last\" takes this back.",
		Plan: func() ([]step.Action, error) {
			if old == "" {
				return nil, errors.New("no earlier kernel is installed to fall back on")
			}
			if !loader.Instructable() {
				return nil, errors.New("rdma-setup does not know this boot loader; make " + old + " its default by hand")
			}
			return loader.PlanKeep(view, old), nil
		},
	}
	if old != view.KernelRelease() {
		fallback.Reboot = "This machine needs a reboot, to go back to the old kernel."
	}
	return fallback
}
