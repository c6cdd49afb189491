package steps

import (
	"context"
	"slices"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/text"
	"rdma-setup/kernel"
)

const keyWatch = "kernel.watch"

// planRebuilds plans what other people's drivers need under a kernel. It plans nothing where they are in place.
func planRebuilds(ctx context.Context, l *look, p plan, k *kernel.Kernel) (plan, error) {
	actions, names, err := k.PlanStaleDKMS(ctx, l.View, l.supply)
	if stack := kernel.FindVendorStack(l.View); stack != nil && !stack.Covers(l.View, k) {
		p.lead, p.facts = stack.Name+" replaces this machine's RDMA modules, and has not been built for "+k.Release+". Only its own rebuild is safe.", nil
		if len(names) == 0 {
			err = stack.NeedsInstaller(k)
		}
	} else if len(names) > 0 {
		p.lead = "DKMS has not built " + text.List(names, "and") + " for " + k.Release + "."
	}
	p.actions = actions
	return p.thenAgain("The modules are loaded once they are there."), err
}

// planNext gives the kernel that boots next what the running one has.
func planNext(ctx context.Context, l *look, running *kernel.Kernel, features []kernel.Feature) (p plan, err error) {
	next := kernel.Next(l.View)
	if next == nil {
		return p, nil
	}
	if p, err = planRebuilds(ctx, l, p, next); err != nil || len(p.actions) > 0 {
		return p, err
	}
	lacking := slices.DeleteFunc(slices.Clone(features), func(f kernel.Feature) bool { return !next.Feature(f).Lacking() || running.Feature(f).Lacking() })
	prebuilt := next.PlanPrebuilt(ctx, l.View, l.answers[keyModules], lacking)
	switch extra := next.ExtraModules(ctx, l.View, lacking); {
	case len(lacking) == 0:
		p.actions = next.PlanInitramfs(l.View)
	case len(prebuilt) > 0:
		p.actions = prebuilt
	case extra != "":
		p.actions, err = l.supply.Ensure(ctx, l.View, []string{extra})
	case next.BuildsAlone(lacking):
		if next.Known().Version.Series() != running.Known().Version.Series() && next.HasPackagedSource(l.View) {
			delete(l.answers, keySource) // it is the old series' source
		}
		p.actions, err = next.PlanDrivers(ctx, l.View, l.supply, lacking, askSource(l, next, false))
	default:
		err = &check.Finding{
			Code: "kernel.next-boot-lacks-driver", Severity: check.Fail, Subject: next.Release,
			Observed: "Kernel " + next.Release + " boots next, and lacks " + text.List(titles(lacking), "and") + ".",
			Why:      "That cannot be added to it as a module.",
			Fix:      "Keep the old kernel (--old-kernel), or build one with \"rdma-setup kernel build --config /boot/config-" + next.Release + "\".",
		}
	}
	p.lead = "Kernel " + next.Release + " boots next, and is not ready for RDMA."
	return p.thenAgain("The next kernel is checked again afterwards."), err
}

// planWatch offers the warnings where an upgrade is a danger. A repair only keeps those that were chosen.
func planWatch(ctx context.Context, l *look, running *kernel.Kernel) ([]change.Action, error) {
	if !l.isAnswered(keyWatch) && (l.repairing || l.Container() != "" || !running.Fragile(ctx, l.View)) {
		return nil, nil
	}
	if l.choose(keyWatch, "A new kernel may come without these drivers. Do you want a warning if so?",
		Option{Value: answerYes, Label: "Yes", Hint: "during the upgrade, and at login until it is mended", Recommended: true},
		Option{Value: answerNo, Label: "No"}) != answerYes {
		return nil, nil
	}
	return kernel.PlanWatch(l.View)
}
