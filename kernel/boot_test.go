package kernel

import (
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
)

const (
	running   = hosttest.Debian + "/proc/sys/kernel/osrelease: 6.1.0-9\n/boot/vmlinuz-6.1.0-9:\n"
	installed = "/boot/vmlinuz-6.1.5-rdma1:\n"
	onExt4    = "/proc/mounts: /dev/sda1 / ext4 rw 0 0\n"
	submenu   = "/boot/grub/grub.cfg: submenu 'Advanced' $menuentry_id_option 'gnulinux-advanced-u' {\n"
	oldItem   = "/boot/grub/grub.cfg:   menuentry 'Old' --class os $menuentry_id_option 'gnulinux-6.1.0-9-advanced-u' {\n"
	newItem   = "/boot/grub/grub.cfg:   menuentry 'New' --class os $menuentry_id_option 'gnulinux-6.1.5-rdma1-advanced-u' {\n"
	grubMenu  = submenu + oldItem

	// A cloud image's entry bears the machine ID under which the image was built, and later ones the machine's own.
	oldEntry = "/boot/loader/entries/image-6.1.0-9.conf: linux /image/6.1.0-9/linux\n"
	newEntry = "/boot/loader/entries/machine-6.1.5-rdma1.conf: linux /machine/6.1.5-rdma1/linux\n/boot/machine/6.1.5-rdma1/linux:\n"

	grubOnBIOS = "/boot/grub2/grub.cfg: set default=\"${saved_entry}\"\n"
	// Up to RHEL 8, GRUB's files are on the EFI partition.
	grubOnEFI = `/sys/firmware/efi/systab:
		/proc/mounts: /dev/mapper/root / xfs rw 0 0
		/proc/mounts: /dev/sda1 /boot/efi vfat rw 0 0
		/boot/efi/EFI/rocky/grub.cfg: set default="${saved_entry}"
		/boot/efi/EFI/rocky/grub.cfg: blscfg
		`
	systemdBoot = "/sys/firmware/efi/efivars/LoaderEntries-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f:\n"
	secureBoot  = secureBootVariable + ": \x06\x00\x00\x00\x01\n"
)

func TestANewKernelIsTriedOnceAndNeverBecomesTheDefault(t *testing.T) {
	image := Image{Format: Tree, Release: "6.1.5-rdma1", Path: "/tree"}
	for name, c := range map[string]struct {
		before, written string
		want            []string
		once            string
	}{
		"GRUB menu": {onExt4 + grubMenu, newItem,
			[]string{"grub-set-default 'gnulinux-advanced-u>gnulinux-6.1.0-9-advanced-u'", "GRUB_DEFAULT=saved", "modules_install", "grub-mkconfig"},
			"grub-reboot 'gnulinux-advanced-u>gnulinux-6.1.5-rdma1-advanced-u'"},
		"GRUB on LVM": {"/proc/mounts: /dev/mapper/root / ext4 rw 0 0\n" + grubMenu, newItem, []string{"grub-set-default", "modules_install"}, ""},
		"GRUB entry files": {onExt4 + oldEntry + grubOnBIOS, newEntry,
			[]string{"modules_install", "grub2-set-default image-6.1.0-9"}, "grub2-reboot machine-6.1.5-rdma1"},
		"RHEL 8 on UEFI": {oldEntry + grubOnEFI, newEntry,
			[]string{"modules_install", "grub2-set-default image-6.1.0-9"}, "grub2-reboot machine-6.1.5-rdma1"},
		"systemd-boot": {oldEntry + systemdBoot, newEntry,
			[]string{"modules_install", "bootctl set-default image-6.1.0-9.conf"}, "bootctl set-oneshot machine-6.1.5-rdma1.conf"},
		"unknown, with Secure Boot": {secureBoot, "", []string{"sbsigntool", "modules_install", "openssl req", "sbsign"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			actions, err := image.PlanInstall(t.Context(), host.FromListing(running+c.before), change.Supply{})
			if err != nil {
				t.Fatal(err)
			}
			wantInOrder(t, script(actions), c.want...)
			after := host.FromListing(running + c.before + installed + c.written)
			if once := script(FindBootLoader(after).PlanOnce(after, image.Release)); once != c.once {
				t.Errorf("boots once by %q", once)
			}
		})
	}
}

func TestWhatBootsNextIsReadBack(t *testing.T) {
	machine := running + installed + oldEntry + newEntry + grubOnEFI
	view := host.FromListing(machine)
	pin := FindBootLoader(view).PlanDefault(view, "6.1.0-9")
	for saved, wantError := range map[string]bool{"image-6.1.0-9": false, "machine-6.1.5-rdma1": true, "machine-6.1.0-9": true} {
		after := host.FromListing(machine + "/boot/efi/EFI/rocky/grubenv: saved_entry=" + saved)
		if err := pin.Verify(after); (err != nil) != wantError {
			t.Errorf("with %s saved: %v", saved, err)
		}
		if next := Next(after); (next != nil) != wantError {
			t.Errorf("with %s saved, the next kernel is %v", saved, next)
		}
	}
}

func TestTheCopyThatSystemdBootStartsIsSigned(t *testing.T) {
	view := host.FromListing(running + installed + oldEntry + newEntry + systemdBoot + secureBoot + imageKey + ".pem:")
	wantInOrder(t, script(FindBootLoader(view).PlanSignCopy(t.Context(), view, "6.1.5-rdma1")),
		"sbsign", "--output /boot/machine/6.1.5-rdma1/linux")
}

func TestAnInstalledKernelIsNeverWrittenOver(t *testing.T) {
	actions, err := (Image{Format: Deb, Release: "6.1.0-9", Path: "/k.deb"}).PlanInstall(t.Context(), host.FromListing(running), change.Supply{})
	if len(actions) > 0 || err != nil {
		t.Error(script(actions), err)
	}
}

func TestAKernelThatTheLoaderDoesNotListIsNeverChosenForABoot(t *testing.T) {
	for cure, loader := range map[string]string{"grub-mkconfig": grubMenu, "kernel-install add": oldEntry + grubOnBIOS} {
		view := host.FromListing(running + installed + onExt4 + loader)
		err := FindBootLoader(view).PlanOnce(view, "6.1.5-rdma1")[0].Check(view)
		if err == nil || !strings.Contains(err.Error(), "no entry for 6.1.5-rdma1") || !strings.Contains(err.Error(), cure) {
			t.Error(err)
		}
	}
}
