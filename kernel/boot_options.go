package kernel

import (
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// StartedWith reports whether the running kernel has an option on its command line.
func StartedWith(view *host.View, option string) bool {
	return slices.Contains(strings.Fields(view.Text("/proc/cmdline")), option)
}

// PlanOption adds an option to the command line of every kernel, from the next boot. It plans nothing if the loader has it already.
// It reports whether it knows how: the option must hold no character that GRUB or the shell would read.
func (b BootLoader) PlanOption(view *host.View, option string) (actions []change.Action, known bool) {
	if b.grubDir == "" || b.usesEntryFiles && !view.HasProgram("grubby") {
		return nil, false
	}
	if b.hasOption(view, option) {
		return nil, true
	}
	summary := "Add " + option + " to the kernel's command line"
	if b.usesEntryFiles {
		grubby := []string{"grubby", "--update-kernel=ALL"}
		return []change.Action{change.Run(summary, append(grubby, "--args="+option)...).
			UndoneBy(change.Run("Take "+option+" off the kernel's command line", append(grubby, "--remove-args="+option)...))}, true
	}
	file, name := "/etc/default/grub", strings.NewReplacer("=", "-", ".", "-").Replace(option)
	if view.Distribution().Is("debian") {
		file = "/etc/default/grub.d/zz-rdma-setup-" + name + ".cfg"
	}
	lines := "# Written by rdma-setup.\nGRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX " + option + "\"\n"
	content := strings.TrimLeft(strings.Replace(view.Text(file)+"\n", lines, "", 1)+lines, "\n")
	regenerate := change.Run("Make GRUB's menu again", b.regenerate...)
	// Undo runs backwards, and the menu must be made again after the setting has gone.
	first := change.Run("Check GRUB's present menu", b.grubPrefix+"-script-check", b.grubDir+"/grub.cfg").UndoneBy(regenerate)
	return slices.Concat([]change.Action{first}, change.EnsureFile(view, summary, file, content), []change.Action{regenerate}), true
}

func (b BootLoader) hasOption(view *host.View, option string) bool {
	files := []string{b.grubDir + "/grub.cfg"}
	if b.usesEntryFiles {
		// RHEL 8's entries take their options from a variable.
		files = append(view.Glob("/boot/loader/entries/*"+view.KernelRelease()+".conf"), b.grubDir+"/grubenv")
	}
	return slices.ContainsFunc(files, func(file string) bool { return slices.Contains(strings.Fields(view.Text(file)), option) })
}
