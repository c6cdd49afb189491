package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/release"
	"rdma-setup/kernel"
)

const answerOldKernel = "old-kernel"

// KernelLosses says why the running kernel lacks RDMA, or the next one will. It changes nothing.
func KernelLosses(ctx context.Context, view *host.View) []check.Finding {
	return slices.DeleteFunc(check.Run(ctx, kernel.LossChecks(hw.NewSurvey(view))), func(f check.Finding) bool {
		return f.Severity == check.Info || f.Code == "kernel.module-not-loaded"
	})
}

func (w *walk) kernelHasChanged() bool {
	running := w.View.KernelRelease()
	return w.memory.Worked != nil && w.memory.Worked.Kernel != running && w.memory.Trial != running
}

// lastGood is the condition to get back to: the one that was recorded, or else that of the previous kernel.
func (w *walk) lastGood() *condition {
	if w.memory.Worked != nil {
		return w.memory.Worked
	}
	previous := kernel.Previous(w.View)
	if previous == nil {
		return nil
	}
	// What somebody built for that kernel is wanted in this one too.
	for _, module := range lost(previous.Added(), kernel.Running(w.View).Added()) {
		if hw.FamilyNamed(module) != nil && !slices.Contains(w.Answers[keyDrivers], module) {
			w.Answers[keyDrivers] = append(w.Answers[keyDrivers], module)
		}
	}
	return new(installedCondition(w.newLook(), previous))
}

// beginRepair opens with what has changed, and narrows the walk to what a kernel can break.
func (w *walk) beginRepair(ctx context.Context) error {
	w.then = w.lastGood()
	screen, broken := w.repairScreen(ctx)
	answer := []string{answerYes}
	if w.OldKernel {
		return w.keepOldKernel(ctx)
	}
	if w.ResumeAt == "" {
		var err error
		if answer, err = w.Front.Ask(ctx, screen); err != nil {
			return err
		}
	}
	switch first(answer) {
	case answerOldKernel:
		return w.keepOldKernel(ctx)
	case answerNo:
		w.Repair, w.then = false, nil
		return nil
	}
	w.Repair, w.quietUntil = true, len(ordered)
	if w.then != nil && release.Parse(w.then.Kernel).Series() != release.Parse(w.View.KernelRelease()).Series() {
		delete(w.Answers, keySource) // it is the old series' source
	}
	for i, name := range Names() {
		wanted := !w.foreign || name == "benchmark" || name == "kernel" && broken
		w.visits[i].selected = w.visits[i].selected && wanted
	}
	return nil
}

func (w *walk) repairScreen(ctx context.Context) (screen Screen, broken bool) {
	screen = Screen{Frame: w.frame, Kind: Choice, Explain: assets.Explanation("reinstall")}
	now := presentCondition(w.newLook(), nil)
	if w.then != nil && w.then.Kernel != now.Kernel {
		screen.Facts, broken = thenAndNow(*w.then, now)
	}
	repair := Option{Value: answerYes, Label: "Repair it", Hint: "refreshes the package lists, then shows each change first", Recommended: true}
	switch losses := KernelLosses(ctx, w.View); {
	case broken:
		screen.Mark, screen.Lead = Caution, "The kernel has changed, and RDMA did not come along."
	case len(losses) > 0:
		screen.Mark, screen.Lead, broken = Caution, losses[0].Observed, true
	case screen.Facts != nil:
		screen.Lead, repair.Label, repair.Hint = "The kernel has changed. Nothing seems lost, but only traffic proves it.", "Check and measure", ""
	default:
		screen.Lead, repair.Label, repair.Hint = "Neither this kernel nor the next lacks anything that RDMA needs here.", "Check and measure", ""
	}
	options := slices.Concat([]Option{repair}, w.oldKernelOption(), []Option{{Value: answerNo, Label: "Go through every step"}})
	screen.Question = Offer("What now?", options...)
	return screen, broken
}

// oldKernel is the installed kernel to fall back on, or "". Before the reboot, that is the running one.
func (w *walk) oldKernel() string {
	running := w.View.KernelRelease()
	switch {
	case w.then != nil && w.then.Kernel != running && kernel.Installed(w.View, w.then.Kernel) && (w.memory.Worked != nil || kernel.Next(w.View) == nil):
		return w.then.Kernel
	case kernel.Next(w.View) != nil:
		return running
	}
	return ""
}

func (w *walk) oldKernelOption() []Option {
	if old := w.oldKernel(); old != "" {
		return []Option{{Value: answerOldKernel, Label: "Keep the old kernel", Hint: "makes " + old + " the default"}}
	}
	return nil
}

// keepOldKernel ends the walk by making the kernel that worked the default.
func (w *walk) keepOldKernel(ctx context.Context) error {
	old, loader := w.oldKernel(), kernel.FindBootLoader(w.View)
	switch w.Repair, w.OldKernel = true, true; {
	case old == "":
		return errors.New("no earlier kernel is installed to fall back on")
	case !loader.Instructable() && w.mayChange():
		return errors.New("rdma-setup does not know this boot loader; make " + old + " its default by hand")
	case !w.mayChange():
		return w.escalate(ctx)
	}
	w.at = slices.Index(Names(), "kernel")
	w.visits[w.at].failure, w.visits[w.at].pending = nil, ""
	actions, err := w.review(ctx, loader.PlanKeep(w.View, old))
	if err == nil && len(actions) > 0 {
		err = w.apply(ctx, actions, true)
	}
	if err != nil || len(actions) == 0 {
		return cmp.Or(err, ErrQuit)
	}
	kept := "Kernel " + old + " is now the default. It gets no more security fixes, so repair the new one soon. \"rdma-setup undo --run last\" takes this back."
	if old != w.View.KernelRelease() {
		return w.askReboot(ctx, kept)
	}
	if err := w.remember(""); err != nil {
		return err
	}
	_, err = w.Front.Ask(ctx, Screen{Frame: w.frame, Mark: Good, Lead: kept, Last: true})
	return cmp.Or(err, ErrQuit)
}
