package kernel

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

const systemdBootVariable = "/sys/firmware/efi/efivars/%s-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"

// BootLoader is what starts the machine's kernel. The zero value is one that we cannot instruct.
type BootLoader struct {
	running, runningEntry string
	setDefault, setOnce   []string
	regenerate            []string
	grubDir, grubPrefix   string
	// selfPromoting loaders make each new kernel their default as it is installed.
	selfPromoting bool
}

// FindBootLoader recognises systemd-boot, and GRUB with a generated menu or with entry files.
func FindBootLoader(view *host.View) BootLoader {
	b := BootLoader{running: view.KernelRelease()}
	for _, partition := range []string{"/boot", "/efi", "/boot/efi"} {
		for _, file := range view.Glob(partition + "/loader/entries/*" + b.running + ".conf") {
			b.runningEntry, b.selfPromoting = path.Base(file), true
		}
	}
	if view.Exists(fmt.Sprintf(systemdBootVariable, "LoaderEntries")) && b.runningEntry != "" {
		b.setDefault, b.setOnce = []string{"bootctl", "set-default"}, []string{"bootctl", "set-oneshot"}
		return b
	}
	for _, prefix := range []string{"grub", "grub2"} {
		dir := "/boot/" + prefix
		if !view.Exists(dir + "/grub.cfg") {
			continue
		}
		if entry := grubEntry(view.Text(dir+"/grub.cfg"), b.running); entry != "" {
			b.runningEntry, b.selfPromoting = entry, false
		}
		b.runningEntry = strings.TrimSuffix(b.runningEntry, ".conf")
		if b.runningEntry == "" {
			break
		}
		b.grubDir, b.grubPrefix = dir, prefix
		b.setDefault, b.regenerate = []string{prefix + "-set-default"}, []string{prefix + "-mkconfig", "-o", dir + "/grub.cfg"}
		if grubCanWrite(view) {
			b.setOnce = []string{prefix + "-reboot"}
		}
		return b
	}
	return BootLoader{}
}

var menuItem = regexp.MustCompile(`^(\s*)(submenu|menuentry) .*(?:\$menuentry_id_option|--id)[ =]'([^']+)'`)

// grubEntry finds a kernel's entry by ID, which unlike its position survives a change of the menu.
func grubEntry(menu, release string) string {
	submenu := ""
	for line := range strings.Lines(menu) {
		match := menuItem.FindStringSubmatch(line)
		switch {
		case match == nil:
		case match[2] == "submenu":
			submenu = match[3] + ">"
		case strings.HasPrefix(match[3], "gnulinux-"+release+"-advanced-") && match[1] == "":
			return match[3]
		case strings.HasPrefix(match[3], "gnulinux-"+release+"-advanced-"):
			return submenu + match[3]
		}
	}
	return ""
}

// grubCanWrite reports whether GRUB can clear its note to boot once. On LVM, RAID or btrfs it cannot,
// and "once" would mean for ever.
func grubCanWrite(view *host.View) bool {
	mounts := map[string][]string{}
	for line := range strings.Lines(view.Text("/proc/mounts")) {
		if fields := strings.Fields(line); len(fields) > 2 {
			mounts[fields[1]] = fields
		}
	}
	boot := mounts["/boot"]
	if boot == nil {
		boot = mounts["/"]
	}
	return boot != nil && slices.Contains([]string{"ext2", "ext3", "ext4", "xfs", "vfat"}, boot[2]) &&
		!regexp.MustCompile(`^/dev/(mapper/|md|dm-)`).MatchString(boot[0])
}

func (b BootLoader) entry(release string) string {
	return strings.Replace(b.runningEntry, b.running, release, 1)
}

// saved reads the entry that the loader keeps for every boot, or for the next one only.
func (b BootLoader) saved(view *host.View, once bool) string {
	grubKey, variable := "SAVED_ENTRY", "LoaderEntryDefault"
	if once {
		grubKey, variable = "NEXT_ENTRY", "LoaderEntryOneShot"
	}
	if b.grubDir != "" {
		return host.Assignments([]byte(view.Text(b.grubDir + "/grubenv")))[grubKey]
	}
	// Four bytes of attributes, then UTF-16.
	value, _ := view.Read(fmt.Sprintf(systemdBootVariable, variable))
	return strings.ReplaceAll(string(value[min(len(value), 4):]), "\x00", "")
}

// set plans one of the loader's two settings, with a way back to what it is now.
func (b BootLoader) set(view *host.View, summary string, once bool, release string) change.Action {
	command, variable := b.setDefault, "saved_entry"
	if once {
		command, variable = b.setOnce, "next_entry"
	}
	restore := slices.Concat(command, []string{b.saved(view, once)})
	if b.grubDir != "" && b.saved(view, once) == "" {
		restore = []string{b.grubPrefix + "-editenv", b.grubDir + "/grubenv", "unset", variable}
	}
	return change.Run(summary, slices.Concat(command, []string{b.entry(release)})...).
		UndoneBy(change.Run("Put back the boot loader's choice of kernel", restore...))
}

// Instructable reports whether we can set the loader's default.
func (b BootLoader) Instructable() bool { return b.setDefault != nil }

// BootsOnce reports whether the loader can try a kernel once, and fall back by itself.
func (b BootLoader) BootsOnce() bool { return b.setOnce != nil }

// IsDefault reports whether the loader has been told to start this kernel at every boot.
func (b BootLoader) IsDefault(view *host.View, release string) bool {
	return b.Instructable() && b.saved(view, false) == b.entry(release)
}

// PlanDefault plans a kernel as the one that starts at every boot.
func (b BootLoader) PlanDefault(view *host.View, release string) change.Action {
	return b.set(view, "Make "+release+" the kernel that starts by default", false, release)
}

// PlanOnce plans a kernel for the next boot only, unless that is so already or cannot be done.
func (b BootLoader) PlanOnce(view *host.View, release string) []change.Action {
	if !b.BootsOnce() || b.saved(view, true) == b.entry(release) {
		return nil
	}
	action := b.set(view, "Start "+release+" at the next boot only", true, release)
	action.Check = func(view *host.View) error {
		if b.grubDir != "" && !b.selfPromoting && grubEntry(view.Text(b.grubDir+"/grub.cfg"), release) == "" {
			return fmt.Errorf("GRUB's menu has no entry for %s; run \"%s\"", release, host.Quote(b.regenerate))
		}
		return nil
	}
	return []change.Action{action}
}

var grubDefault = regexp.MustCompile(`(?m)^GRUB_DEFAULT=.*\n?`)

// PlanKeep makes a kernel the default for good. A loader otherwise starts the highest version, tried or not.
func (b BootLoader) PlanKeep(view *host.View, release string) []change.Action {
	if !b.Instructable() {
		return nil
	}
	pin := b.PlanDefault(view, release)
	pin.Details = []string{"From now on, a kernel upgrade does not change the default by itself."}
	if b.grubDir == "" || strings.Contains(view.Text(b.grubDir+"/grub.cfg"), `set default="${saved_entry}"`) {
		return []change.Action{pin}
	}
	file, content := "/etc/default/grub.d/zz-rdma-setup.cfg", "# Written by rdma-setup: start the kernel that grub-set-default names.\n"
	if !view.Distribution().Is("debian") {
		file = "/etc/default/grub"
		content = strings.TrimSpace(grubDefault.ReplaceAllString(view.Text(file), "")) + "\n"
	}
	// Undo runs backwards, and the menu must be made again after the setting has gone.
	regenerate := change.Run("Make GRUB's menu again", b.regenerate...)
	pin.Undo = append(pin.Undo, regenerate)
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
