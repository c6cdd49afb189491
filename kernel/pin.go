package kernel

import (
	"context"
	"slices"
	"strings"
	"unicode"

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

// kindOf is what tells a generic kernel from a cloud, real-time or debug one: the letters of its release.
func kindOf(release string) string {
	return strings.Join(strings.FieldsFunc(release, func(r rune) bool { return !unicode.IsLetter(r) }), "")
}

// FindPin returns nil unless the distribution has a kernel on the machine that is newer than the chosen one.
func FindPin(view *host.View) *Pin {
	loader := FindBootLoader(view)
	isNoChoice := func(release string) bool { return isOwnBuild(release) || loader.entry(release) == nil }
	theirs := slices.DeleteFunc(InstalledReleases(view), isNoChoice)
	if !loader.Instructable() || len(theirs) == 0 || loader.defaultName(view) == "" {
		return nil
	}
	pin := Pin{Pinned: loader.starts(loader.defaultName(view)), HeldBack: theirs[len(theirs)-1]}
	for _, release := range theirs {
		if kindOf(release) == kindOf(pin.Pinned) {
			pin.HeldBack = release // the newest of the pinned kernel's own kind counts, where there is one
		}
	}
	if pin.Pinned == "" || !isNewer(view, pin.HeldBack, pin.Pinned) {
		return nil
	}
	history, _ := change.History(view) // only root may read it, and no snapshot has it
	pinning := append(slices.Clone(loader.setDefault), loader.defaultName(view))
	isPinning := func(past change.Past) bool { return past.Command != nil && slices.Equal(past.Command.Args, pinning) }
	pin.Ours = slices.ContainsFunc(history, isPinning) || len(history) == 0 && view.Exists(pinFile)
	return &pin
}

// isNewer reports whether a release is newer than another. Against a kernel that was built here it compares the files' dates,
// since a source's version, such as 6.1.170, cannot be compared with the distribution's 6.1.0-60.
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
