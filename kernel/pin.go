package kernel

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// Pin is a choice of kernel in the boot loader that keeps a newer one from starting.
type Pin struct {
	Pinned, HeldBack string
	// Ours means that rdma-setup has made that choice.
	Ours bool
}

// pinFile has GRUB follow the saved choice, on Debian and Ubuntu.
const pinFile = "/etc/default/grub.d/zz-rdma-setup.cfg"

func isOwnBuild(release string) bool { return strings.Contains(release, "-rdma") }

// FindPin returns nil unless the distribution has a kernel on the machine that is newer than the chosen one.
func FindPin(view *host.View) *Pin {
	theirs := slices.DeleteFunc(InstalledReleases(view), isOwnBuild)
	loader := FindBootLoader(view)
	if !loader.Instructable() || len(theirs) == 0 || loader.defaultName(view) == "" {
		return nil
	}
	pin := Pin{Pinned: loader.starts(loader.defaultName(view)), HeldBack: theirs[len(theirs)-1]}
	if pin.Pinned == "" || !isNewer(view, pin.HeldBack, pin.Pinned) {
		return nil
	}
	history, _ := change.History(view) // only root may read it, and no snapshot has it
	pinning := append(slices.Clone(loader.setDefault), loader.defaultName(view))
	isPinning := func(past change.Past) bool { return past.Command != nil && slices.Equal(past.Command.Args, pinning) }
	pin.Ours = slices.ContainsFunc(history, isPinning) || len(history) == 0 && view.Exists(pinFile)
	return &pin
}

// isNewer goes by the dates where one kernel was built here: that has its source's version, such as 6.1.170,
// which is not comparable with the distribution's 6.1.0-60.
func isNewer(view *host.View, release, than string) bool {
	if !isOwnBuild(than) {
		return slices.Compare(numbersIn(release), numbersIn(than)) > 0
	}
	theirs, err := view.Stat(imageOf(view, release))
	ours, otherErr := view.Stat(imageOf(view, than))
	return err == nil && otherErr == nil && theirs.ModTime().After(ours.ModTime())
}

// Kernel reads the kernel that is held back.
func (p *Pin) Kernel(view *host.View) *Kernel { return read(view, p.HeldBack) }

// PlanLift has the loader start the newest kernel again. Where one of ours would sort first, the choice moves instead.
func (p *Pin) PlanLift(view *host.View) change.Action {
	loader := FindBootLoader(view)
	lift := loader.PlanDefault(view, p.HeldBack)
	if loader.starts("") != p.HeldBack {
		return lift
	}
	lift.Summary = "Lift the pin on " + p.Pinned + ", so that the newest kernel starts, which is " + p.HeldBack
	lift.Command.Args = append(slices.Clone(loader.setDefault), "")
	if loader.grubDir != "" {
		lift.Command.Args = []string{loader.grubPrefix + "-editenv", loader.grubDir + "/grubenv", "unset", "saved_entry"}
	}
	return lift
}

func (e examination) findPin(_ context.Context, found *check.Collector) {
	switch pin := FindPin(e.View); {
	case pin == nil:
	case pin.Ours:
		found.Add(pin.Pinned, "Run \"rdma-setup reinstall\", which lifts the pin once "+pin.HeldBack+" has all that RDMA needs.",
			"rdma-setup has pinned kernel %s in the boot loader, so the newer %s is never started.", pin.Pinned, pin.HeldBack)
	default:
		found.Add(pin.Pinned, "Unless that is meant, make the newer one the default in your boot loader.",
			"The boot loader is set to start %s, and not the newer %s.", pin.Pinned, pin.HeldBack).When(true, check.Info)
	}
}
