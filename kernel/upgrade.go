package kernel

import (
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// Next reads the kernel that the next boot starts, or returns nil if that is the running one.
func Next(view *host.View) *Kernel {
	if release := nextRelease(view); release != view.KernelRelease() {
		return read(view, release)
	}
	return nil
}

// Previous reads the newest installed kernel that is older than the running one, or returns nil.
func Previous(view *host.View) *Kernel {
	releases := InstalledReleases(view)
	if i := slices.Index(releases, view.KernelRelease()); i > 0 {
		return read(view, releases[i-1])
	}
	return nil
}

// Added lists the RDMA drivers that were built for the kernel afterwards, and so do not come with the next one.
func (k *Kernel) Added() []string {
	return slices.DeleteFunc(rdmaModules(), func(module string) bool { return !k.addedLater(module) })
}

// bootModules lists the modules that we have asked to be loaded at every boot.
func bootModules(view *host.View) []string {
	var modules []string
	for line := range strings.Lines(view.Text(bootList)) {
		if !strings.HasPrefix(line, "#") {
			modules = append(modules, strings.Fields(line)...)
		}
	}
	return modules
}

// PlanInitramfs plans an initramfs for a kernel that lacks one, on a machine that needs one to boot.
func (k *Kernel) PlanInitramfs(view *host.View) []change.Action {
	command, file := initramfsCommand(view, k.Release)
	if command == nil || hasInitramfs(view, k.Release) || !hasInitramfs(view, view.KernelRelease()) {
		return nil
	}
	create, remove := change.Run("Make an initramfs for "+k.Release, command...), change.Run("Delete "+file, "rm", "-f", file)
	if regenerate := FindBootLoader(view).regenerate; regenerate != nil {
		create, remove = create.AndThen(regenerate...), remove.AndThen(regenerate...)
	}
	return []change.Action{create.UndoneBy(remove)}
}

// initramfsCommand is nil where no tool makes one.
func initramfsCommand(view *host.View, release string) (command []string, file string) {
	file = "/boot/initramfs-" + release + ".img"
	switch {
	case view.HasProgram("update-initramfs"):
		return []string{"update-initramfs", "-c", "-k", release}, "/boot/initrd.img-" + release
	case view.HasProgram("dracut"):
		return []string{"dracut", "--force", file, release}, file
	case view.HasProgram("mkinitcpio"):
		return []string{"mkinitcpio", "-k", release, "-g", file}, file
	}
	return nil, file
}
