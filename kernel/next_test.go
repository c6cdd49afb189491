package kernel

import (
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
)

func TestKernelsAreFoundWhateverTheirImageIsCalled(t *testing.T) {
	for _, image := range []string{"/boot/vmlinuz-6.12.1", "/boot/kernel-6.12.1", "/boot/Image-6.12.1", "/boot/vmlinux-6.12.1",
		"/efi/0123abcd/6.12.1/linux", "/boot/EFI/Linux/gentoo-6.12.1.efi"} {
		view := host.FromListing(image + ":\n/lib/modules/6.12.1/modules.dep:\n/lib/modules/5.10.0/modules.dep:")
		if got := InstalledReleases(view); !slices.Equal(got, []string{"6.12.1"}) {
			t.Errorf("%s: got %v", image, got)
		}
	}
}

func TestTheNextKernelMustKeepWhatIsInUse(t *testing.T) {
	machine := hosttest.Server(hosttest.NDR) + `
		/etc/os-release: ID=debian
		/proc/sys/kernel/osrelease: 6.1.0
		/boot/vmlinuz-6.1.0:
		/boot/vmlinuz-6.2.0:
		/lib/modules/6.1.0/modules.dep: kernel/rpcrdma.ko:
		/lib/modules/6.1.0/modules.dep: kernel/mlx5_ib.ko:
		/lib/modules/6.2.0/modules.dep: kernel/mlx5_ib.ko:
		`
	for name, c := range map[string]struct{ more, want string }{
		"a module that udev only loaded": {"/proc/modules: rpcrdma 4096 0 - Live", ""},
		"a module that a mount holds":    {"/proc/modules: rpcrdma 4096 2 - Live", "rpcrdma"},
		"a driver that drops the card": {"/lib/modules/6.1.0/modules.alias: alias pci:v000015B3d00001021sv*sd*bc*sc*i* mlx5_core\n" +
			"/lib/modules/6.2.0/modules.alias:", "a driver that accepts the"},
	} {
		view := host.FromListing(machine + c.more)
		got := strings.Join(examine(hw.NewSurvey(view)).losses(Next(view)), ", ")
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestUbuntusExtraModulesFollowUpgrades(t *testing.T) {
	for _, c := range []struct{ kernel, line, want string }{
		{"5.15.0-1-generic", "virtual", "linux-image-extra-virtual"},
		{"6.8.0-1-generic", "virtual-hwe-22.04", "linux-image-extra-virtual-hwe-22.04"},
		{"6.8.0-1-azure", "azure", "linux-modules-extra-azure"},
	} {
		status := "Package: linux-image-" + c.line + "\nStatus: install ok installed\nVersion: 1\nDepends: linux-image-" + c.kernel
		view := host.FromListing(jammy + strings.ReplaceAll("\n"+status, "\n", "\n/var/lib/dpkg/status: "))
		actions, err := (&Kernel{Release: c.kernel}).PlanExtraModules(t.Context(), view, change.Supply{}, "linux-modules-extra-"+c.kernel)
		if err != nil || !slices.Contains(actions[len(actions)-1].Packages, c.want) {
			t.Errorf("%s: got %+v, %v, want %s", c.line, actions, err, c.want)
		}
	}
}

func TestGentoosSourceIsATreeWithCode(t *testing.T) {
	listing := gentoo + "/usr/src/linux -> linux-6.6.30-gentoo-dist\n/usr/src/linux-6.6.30-gentoo-dist/drivers/infiniband/core/Makefile:\n"
	for _, version := range []string{"6.1.9", "6.6.8", "6.6.40", "6.12.1"} {
		listing += "/usr/src/linux-" + version + "-gentoo/drivers/infiniband/core/device.c:\n"
	}
	view := host.FromListing(listing)
	got, err := packagingOf(view, "6.6.30-gentoo-dist").findSource(view, "")
	if want := "/usr/src/linux-6.6.40-gentoo"; err != nil || string(got.Source) != want {
		t.Errorf("got %s, %v, want %s", got.Source, err, want)
	}
}
