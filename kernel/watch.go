package kernel

import (
	"context"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

// Fragile reports whether RDMA here depends on something that a kernel upgrade does not bring along by itself.
func (k *Kernel) Fragile(ctx context.Context, view *host.View) bool {
	extra := packagingOf(view, k.Release).ExtraModules
	return len(k.Added()) > 0 || extra != "" && installedPackages(ctx, view).Has(extra)
}

// PlanWatch plans the hooks that warn of a kernel without RDMA: as it is installed, and at every login.
func PlanWatch(view *host.View) (actions []change.Action, err error) {
	program, actions, err := change.PlanOwnCopy(view, "the warnings")
	// The names sort after the hooks of DKMS, the initramfs and the boot loader.
	template, hook, when := "kernel-hook.sh", "/etc/kernel/install.d/99-zz-rdma-setup.install", `[ "$1" = add ] && `
	switch platform, _ := pkgmgr.PlatformOf(view); {
	case platform.Is("suse"): // its kernels run the hooks of neither folder
		template, hook = "zypper-hook.sh", "/usr/lib/zypp/plugins/commit/rdma-setup"
	case platform.Is("debian") || !view.HasProgram("kernel-install") || view.HasProgram("new-kernel-pkg"):
		hook, when = "/etc/kernel/postinst.d/zzz-rdma-setup", ""
	}
	for _, action := range change.EnsureFile(view, "Warn while a kernel without RDMA is being installed", hook,
		assets.Render(template, map[string]string{"Program": program, "When": when})) {
		action.Mode = 0o755
		actions = append(actions, action)
	}
	return append(actions, change.EnsureFile(view, "Repeat the warning at login until it is mended", "/etc/profile.d/rdma-setup.sh",
		assets.Render("login-hook.sh", program))...), err
}
