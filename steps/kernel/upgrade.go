package kernel

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

const codeNextBootLacksDriver = "kernel.next-boot-lacks-driver"

// Losses says why the running kernel lacks RDMA, or the next one will. It changes nothing.
func Losses(ctx context.Context, survey *hw.Survey) []step.Finding {
	return slices.DeleteFunc(check.Run(ctx, kernel.LossChecks(survey)).Findings, func(f step.Finding) bool {
		return f.Severity == step.Info || f.Code == "kernel.module-not-loaded"
	})
}

// nextBootWarnings are for an ordinary run, which leaves the next kernel alone.
func nextBootWarnings(ctx context.Context, look *step.Look) []string {
	if look.Repairing || look.TrialKernel != "" || kernel.Next(look.View) == nil {
		return nil
	}
	var warnings []string
	for _, loss := range Losses(ctx, look.Survey()) {
		if loss.Code == codeNextBootLacksDriver {
			warnings = append(warnings, loss.Observed+" "+loss.Fix)
		}
	}
	return warnings
}

// planRebuilds plans what other people's drivers need under a kernel. It plans nothing where they are in place.
func planRebuilds(ctx context.Context, look *step.Look, p step.Plan, k *kernel.Kernel) (step.Plan, error) {
	actions, names, err := k.PlanStaleDKMS(ctx, look.View, look.Supply)
	if stack := kernel.FindVendorStack(look.View); stack != nil && !stack.Covers(look.View, k) {
		p.Lead = stack.Name + " replaces this machine's RDMA modules, and has not been built for " + k.Release + ". " +
			"Only its own rebuild is safe."
		p.Facts = nil
		if len(names) == 0 {
			err = stack.NeedsInstaller(k)
		}
	} else if len(names) > 0 {
		p.Lead = "DKMS has not built " + text.List(names, "and") + " for " + k.Release + "."
	}
	p.Actions = actions
	return p.ThenAgain(loadedAfterwards), err
}

// planNext gives the kernel that boots next what the running one has.
func planNext(ctx context.Context, look *step.Look, running *kernel.Kernel, features []kernel.Feature) (step.Plan, error) {
	if pin := kernel.FindPin(look.View); pin != nil && pin.Ours {
		return planLift(ctx, look, running, features, pin)
	}
	next := kernel.Next(look.View)
	if next == nil {
		return step.Plan{}, nil
	}
	return planToMatch(ctx, look, running, next, features)
}

// planLift makes the kernel that our pin holds back ready, and only then lets it start.
func planLift(ctx context.Context, look *step.Look, running *kernel.Kernel, features []kernel.Feature, pin *kernel.Pin) (step.Plan, error) {
	p, err := planToMatch(ctx, look, running, pin.Kernel(look.View), features)
	if lack, ok := errors.AsType[*step.Finding](err); ok && lack.Code == codeNextBootLacksDriver {
		stays := "The pin on " + pin.Pinned + " stays: " + pin.HeldBack + " lacks something that cannot be added to it as a module. " +
			"For its security fixes, run \"rdma-setup kernel build --config /boot/config-" + pin.HeldBack + "\"."
		return step.Plan{Warnings: []string{stays}}, nil
	}
	p.Lead = "Kernel " + pin.HeldBack + " is held back by the pin on " + pin.Pinned + ", and is not ready for RDMA."
	if err == nil && len(p.Actions) == 0 && isReady(look, running, pin.Kernel(look.View), features) {
		p = step.Plan{Actions: []step.Action{pin.PlanLift(look.View)}}
		p.Lead = "Kernel " + pin.HeldBack + " has all that RDMA needs here, so it need not be held back."
	}
	return p, err
}

func isReady(look *step.Look, running, other *kernel.Kernel, features []kernel.Feature) bool {
	return len(other.Loses(running, kernel.Union(features, running.InUse(look.Survey())))) == 0
}

// planToMatch gives another kernel what the running one has.
func planToMatch(ctx context.Context, look *step.Look, running, next *kernel.Kernel, features []kernel.Feature) (step.Plan, error) {
	p, err := planRebuilds(ctx, look, step.Plan{}, next)
	if err != nil || len(p.Actions) > 0 {
		return p, err
	}
	lacking := next.Loses(running, kernel.Union(features, running.InUse(look.Survey())))
	prebuilt := next.PlanPrebuilt(ctx, look.View, modulesKey.Values(look), lacking)
	extraPackage := next.ExtraModules(ctx, look.View, lacking)
	switch refused := next.Refuses(look.Survey()); {
	case len(lacking) == 0 && len(refused) > 0:
		err = cannotAdd(next, "a driver that accepts the "+refused[0])
	case len(lacking) == 0:
		p.Actions = next.PlanInitramfs(look.View)
	case len(prebuilt) > 0:
		p.Actions = prebuilt
	case extraPackage != "":
		p.Actions, err = next.PlanExtraModules(ctx, look.View, look.Supply, extraPackage)
	case next.BuildsAlone(lacking):
		packaged, _ := next.SourceOnOffer(ctx, look.View, look.Supply)
		if kernel.SourceSeries(next.Release) != kernel.SourceSeries(running.Release) && packaged {
			look.Forget(sourceKey) // it is the old series' source
		}
		p, err = planDrivers(ctx, look, p, next, lacking)
	default:
		err = cannotAdd(next, text.List(titles(lacking), "and"))
	}
	p.Lead = "Kernel " + next.Release + " boots next, and is not ready for RDMA."
	return p.ThenAgain("The next kernel is checked again afterwards."), err
}

func cannotAdd(next *kernel.Kernel, what string) error {
	return &step.Finding{
		Code: codeNextBootLacksDriver, Severity: step.Fail, Subject: next.Release,
		Observed: "Kernel " + next.Release + " boots next, and lacks " + what + ".",
		Why:      "That cannot be added to it as a module.",
		Fix:      "Keep the old kernel (--old-kernel), or build one with \"rdma-setup kernel build --config /boot/config-" + next.Release + "\".",
	}
}

// planWatch offers the warnings where an upgrade is a danger. A repair only keeps those that were chosen.
func planWatch(ctx context.Context, look *step.Look, running *kernel.Kernel) ([]step.Action, error) {
	if !look.IsAnswered(watchKey) && (look.Repairing || look.Container() != "" || !running.Fragile(ctx, look.View)) {
		return nil, nil
	}
	wanted := look.Confirm(watchKey, "A new kernel may come without these drivers. Do you want a warning if so?",
		step.Option{Value: step.Yes, Label: "Yes", Hint: "during the upgrade, and at login until it is mended", Recommended: true},
		step.Option{Value: step.No, Label: "No"})
	if !wanted {
		return nil, nil
	}
	return kernel.PlanWatch(look.View)
}
