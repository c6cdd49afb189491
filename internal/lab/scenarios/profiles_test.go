//go:build lab

package scenarios

import (
	"os"
	"testing"

	"rdma-setup/internal/lab"
)

// profile is a kind of system that a guest can be made like.
type profile struct {
	recipe     string // under testdata/profiles
	firmware   lab.Firmware
	bootLoader string
	packages   []string // what it can install, beside a newer kernel
}

var (
	likeUbuntu = profile{"like-ubuntu.sh", lab.SecureBoot,
		// With no firmware to tell, the loader must be where the firmware looks by itself.
		"grub-install --target=x86_64-efi --uefi-secure-boot --force-extra-removable --no-nvram; rm -f /boot/efi/EFI/BOOT/fbx64.efi; update-grub",
		[]string{"dkms", "xz-utils", "openssl", "linux-source-6.12", "mokutil", "sbsigntool"}}
	likeRHEL = profile{"like-rhel.sh", lab.UEFI,
		// The first boot has no SELinux, and so asks for a relabelling that would take many minutes.
		`rm -f /.autorelabel; setfiles /etc/selinux/default/contexts/files/file_contexts /etc /root /usr/local /var/lib/NetworkManager
		bootctl install --no-variables; kernel-install add "$(uname -r)" "/boot/vmlinuz-$(uname -r)" "/boot/initrd.img-$(uname -r)"`, nil}
	old = profile{"old.sh", lab.BIOS, "grub-install /dev/vda; update-grub",
		[]string{"dkms", "xz-utils", "openssl", "linux-source-5.10"}}
	openRC = profile{"openrc.sh", lab.BIOS, "", nil}
)

func (p profile) options(t *testing.T, guests int) lab.Options {
	t.Helper()
	recipe := ""
	for _, name := range []string{"common.sh", p.recipe} {
		content, err := os.ReadFile("testdata/profiles/" + name)
		if err != nil {
			t.Fatal(err)
		}
		recipe += string(content)
	}
	return lab.Options{
		Guests: guests, First: &lab.Profile{Recipe: recipe, Firmware: p.firmware, BootLoader: p.bootLoader},
		Packages: append([]string{"linux-image-amd64", "linux-headers-amd64"}, p.packages...),
	}
}
