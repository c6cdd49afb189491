package kernel

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

func TestAnOptionGoesWhereTheLoaderReadsIt(t *testing.T) {
	const (
		menu    = "/boot/grub2/grub.cfg: menuentry 'a' {;/boot/grub2/grub.cfg: linux /vmlinuz-6.4.0 ro"
		entries = "/boot/grub2/grub.cfg: blscfg;/boot/loader/entries/x-6.4.0.conf: linux /vmlinuz-6.4.0;/usr/sbin/grubby:;"
	)
	for listing, want := range map[string]string{
		"/etc/os-release: ID=sles;/etc/default/grub: GRUB_TIMEOUT=1;" + menu: "GRUB_TIMEOUT=1\n# Written by rdma-setup.\nGRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX iommu=pt\"",
		menu + " iommu=pt": "true []",
		entries:            "grubby --update-kernel=ALL --args=iommu=pt",
		entries + "/boot/loader/entries/x-6.4.0.conf: options ro iommu=pt": "true []",
		"/etc/os-release: ID=arch": "false []",
	} {
		view := host.FromListing(strings.ReplaceAll("/proc/sys/kernel/osrelease: 6.4.0;"+listing, ";", "\n"))
		actions, known := FindBootLoader(view).PlanOption(view, "iommu=pt")
		var spelt []string
		for _, action := range actions {
			spelt = append(spelt, action.Content+fmt.Sprint(action.Commands()))
		}
		if got := fmt.Sprint(known, spelt); !strings.Contains(got, want) {
			t.Errorf("%s: %s", listing, got)
		}
	}
}
