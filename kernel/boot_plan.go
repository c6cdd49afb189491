package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// CheckEntry says what to do about a kernel that a known loader does not list.
func (b BootLoader) CheckEntry(release string) error {
	if !b.Instructable() || b.entry(release) != nil {
		return nil
	}
	cure := b.regenerate
	if b.usesEntryFiles {
		cure = []string{"kernel-install", "add", release, "/boot/vmlinuz-" + release}
	}
	return fmt.Errorf("the boot menu has no entry for %s; run \"%s\"", release, host.Quote(cure))
}

// set plans one of the loader's two settings, with a way back to what it is now. Afterwards it reads the setting back.
func (b BootLoader) set(view *host.View, summary string, once bool, release string) change.Action {
	command, variable := b.setDefault, "saved_entry"
	if once {
		command, variable = b.setOnce, "next_entry"
	}
	restore := slices.Concat(command, []string{b.saved(view, once)})
	if b.grubDir != "" && b.saved(view, once) == "" {
		restore = []string{b.grubPrefix + "-editenv", b.grubDir + "/grubenv", "unset", variable}
	}
	entry := cmp.Or(b.entry(release), &bootEntry{name: release})
	action := change.Run(summary, slices.Concat(command, []string{entry.name})...)
	action.Check = func(*host.View) error { return b.CheckEntry(release) }
	action.Verify = func(view *host.View) error { return verifyBoot(view, once, release) }
	return action.UndoneBy(change.Run("Put back the boot loader's choice of kernel", restore...))
}

// verifyBoot is needed because these commands succeed on a name that means nothing, and on a file that the loader never reads.
func verifyBoot(view *host.View, once bool, release string) error {
	loader := FindBootLoader(view)
	name := loader.defaultName(view)
	if once {
		name = cmp.Or(loader.saved(view, true), name)
	}
	if starts := loader.starts(name); starts != release {
		return fmt.Errorf("the boot loader was told to start %s, but its own files say %s; set that right by hand before you reboot",
			release, cmp.Or(starts, "another entry"))
	}
	return nil
}

// PlanDefault plans a kernel as the one that starts at every boot.
func (b BootLoader) PlanDefault(view *host.View, release string) change.Action {
	return b.set(view, "Make "+release+" the kernel that starts by default", false, release)
}

// PlanOnce plans a kernel for the next boot only, unless that is so already or cannot be done.
func (b BootLoader) PlanOnce(view *host.View, release string) []change.Action {
	if name := b.saved(view, true); !b.BootsOnce() || name != "" && b.entry(release) != nil && b.starts(name) == release {
		return nil
	}
	return []change.Action{b.set(view, "Start "+release+" at the next boot only", true, release)}
}

// promotesNewKernels reports whether installing a kernel makes it the default, whatever was chosen before.
// The RHEL family does so unless it is told not to.
func (b BootLoader) promotesNewKernels(view *host.View) bool {
	setting := func(file, name string) string { return view.Variables(file)[name] }
	return b.grubDir != "" && (setting("/etc/sysconfig/kernel", "UPDATEDEFAULT") == "yes" ||
		setting("/etc/default/grub", "GRUB_UPDATE_DEFAULT_KERNEL") == "true" ||
		b.usesEntryFiles && setting("/etc/sysconfig/kernel", "UPDATEDEFAULT") != "no")
}

// PinLasts says what a later kernel upgrade does to a default that has been chosen.
func (b BootLoader) PinLasts(view *host.View) string {
	if b.promotesNewKernels(view) {
		return "The next kernel upgrade makes its kernel the default, unless /etc/sysconfig/kernel has UPDATEDEFAULT=no."
	}
	return "After a kernel upgrade, doctor names this pin, and \"rdma-setup reinstall\" lifts it once the new kernel has all that is needed."
}

var grubDefault = lazy.Regexp(`(?m)^GRUB_DEFAULT=.*\n?`)

// PlanKeep makes a kernel the default for good. A loader otherwise starts the highest version, tried or not.
func (b BootLoader) PlanKeep(view *host.View, release string) []change.Action {
	if !b.Instructable() {
		return nil
	}
	pin := b.PlanDefault(view, release)
	pin.Details = []string{b.PinLasts(view)}
	if b.grubDir == "" || strings.Contains(view.Text(b.grubDir+"/grub.cfg"), `set default="${saved_entry}"`) {
		return []change.Action{pin}
	}
	file, content := pinFile, "# Written by rdma-setup: start the kernel that grub-set-default names.\n"
	if !view.Distribution().Is("debian") {
		file = "/etc/default/grub"
		content = strings.TrimSpace(grubDefault().ReplaceAllString(view.Text(file), "")) + "\n"
	}
	// Undo runs backwards, and the menu must be made again after the setting has gone.
	regenerate := change.Run("Make GRUB's menu again", b.regenerate...)
	pin.Undo = append(pin.Undo, regenerate)
	pin.Verify, regenerate.Verify = nil, pin.Verify
	return slices.Concat([]change.Action{pin},
		change.EnsureFile(view, "Have GRUB follow that choice", file, content+"GRUB_DEFAULT=saved\n"), []change.Action{regenerate})
}

// Risk is the danger of a new kernel under this loader.
func (b BootLoader) Risk() change.Risk {
	warning := "A new kernel may not boot, or may lack a driver that this machine needs. The running one stays installed"
	switch {
	case b.BootsOnce():
		warning += " and stays the default, so a reset brings it back."
	case b.Instructable():
		warning += " and stays the default. You will need the console to choose the new one."
	default:
		warning += ", but rdma-setup does not know this boot loader: check which kernel it starts before you reboot."
	}
	return change.Risk{Name: change.RiskNewKernel, Warning: warning}
}
