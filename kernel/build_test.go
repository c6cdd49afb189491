package kernel

import (
	"strings"
	"testing"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/host/hosttest"
)

// script spells actions out, one command or file a line.
func script(actions []change.Action) string {
	var lines []string
	for _, action := range actions {
		for _, command := range action.Commands() {
			lines = append(lines, command.String())
		}
		if action.Kind == change.WriteFile {
			lines = append(lines, action.Path+": "+action.Content)
		}
	}
	return strings.Join(lines, "\n")
}

func wantInOrder(t *testing.T, got string, parts ...string) {
	t.Helper()
	rest := got
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		rest = after
		if !found {
			t.Fatalf("no %q, or not in order, in:\n%s", part, got)
		}
	}
}

func TestABuildStartsFromADistributionsConfigAndContinues(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian+"/src/linux/drivers/infiniband/Kconfig:")
	base := config(t, "6.1.0",
		"CONFIG_SYSTEM_TRUSTED_KEYS=\"debian/canonical-certs.pem\"\nCONFIG_DEBUG_INFO_BTF=y\nCONFIG_SCSI=y\nCONFIG_FONT_8x16=y")
	build, err := NewBuild(m.View, Recipe{Base: base, Features: features("srp"), Source: "/src/linux", Under: "/builds"})
	if err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, script(build.Plan(m.View)), "cp --recursive", "CONFIG_FONT_8x16=y", "CONFIG_INFINIBAND_SRP=m", `CONFIG_LOCALVERSION="-rdma`, "CONFIG_SCSI=y",
		`CONFIG_SYSTEM_TRUSTED_KEYS=""`, "make olddefconfig", "make -j", "bindeb-pkg")
	wantInOrder(t, strings.Join(build.Packages(), " "), "pahole")

	m.Add(build.Dir + "/fetched:\n" + build.Dir + "/configured:\n" + build.Tree() + "/.config: CONFIG_LOCALVERSION=\"-rdma\"")
	left := build.Plan(m.View)
	if len(left) != 2 || left[0].Kind != change.Compile {
		t.Fatal(script(left))
	}
	if err := left[0].Check(m.View); err == nil || !strings.Contains(err.Error(), "dropped INFINIBAND_SRP") {
		t.Errorf("a dropped option went unnoticed: %v", err)
	}
}

const (
	running  = hosttest.Debian + "/proc/sys/kernel/osrelease: 6.1.0-9\n/boot/vmlinuz-6.1.0-9:\n"
	onExt4   = "/proc/mounts: /dev/sda1 / ext4 rw 0 0\n"
	grubMenu = `/boot/grub/grub.cfg: submenu 'Advanced' $menuentry_id_option 'gnulinux-advanced-u' {
		/boot/grub/grub.cfg:   menuentry 'Linux' --class os $menuentry_id_option 'gnulinux-6.1.0-9-advanced-u' {
		`
	entryFile = "/boot/loader/entries/id-6.1.0-9.conf:\n"
)

func TestANewKernelIsTriedOnceAndNeverBecomesTheDefault(t *testing.T) {
	image := Image{Format: Tree, Release: "6.1.5-rdma1", Path: "/tree"}
	for name, c := range map[string]struct {
		listing string
		want    []string
		once    string
	}{
		"GRUB menu": {onExt4 + grubMenu, []string{"grub-set-default 'gnulinux-advanced-u>gnulinux-6.1.0-9-advanced-u'", "GRUB_DEFAULT=saved", "modules_install", "grub-mkconfig"},
			"grub-reboot 'gnulinux-advanced-u>gnulinux-6.1.5-rdma1-advanced-u'"},
		"GRUB on LVM": {"/proc/mounts: /dev/mapper/root / ext4 rw 0 0\n" + grubMenu, []string{"grub-set-default", "modules_install"}, ""},
		"GRUB entry files": {onExt4 + entryFile + `/boot/grub2/grub.cfg: set default="${saved_entry}"`,
			[]string{"modules_install", "grub2-set-default id-6.1.0-9"}, "grub2-reboot id-6.1.5-rdma1"},
		"systemd-boot": {entryFile + "/sys/firmware/efi/efivars/LoaderEntries-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f:",
			[]string{"modules_install", "bootctl set-default id-6.1.0-9.conf"}, "bootctl set-oneshot id-6.1.5-rdma1.conf"},
		"unknown, with Secure Boot": {secureBootVariable + ": \x06\x00\x00\x00\x01", []string{"sbsigntool", "modules_install", "openssl req", "sbsign"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			view := host.FromListing(running + c.listing)
			actions, err := image.PlanInstall(t.Context(), view, change.Supply{})
			if err != nil {
				t.Fatal(err)
			}
			wantInOrder(t, script(actions), c.want...)
			if once := script(FindBootLoader(view).PlanOnce(view, image.Release)); once != c.once {
				t.Errorf("boots once by %q", once)
			}
		})
	}
}

func TestAnInstalledKernelIsNeverWrittenOver(t *testing.T) {
	actions, err := (Image{Format: Deb, Release: "6.1.0-9", Path: "/k.deb"}).PlanInstall(t.Context(), host.FromListing(running), change.Supply{})
	if len(actions) > 0 || err != nil {
		t.Error(script(actions), err)
	}
}

func TestAKernelThatGRUBDoesNotListIsNeverChosenForABoot(t *testing.T) {
	view := host.FromListing(running + onExt4 + grubMenu)
	err := FindBootLoader(view).PlanOnce(view, "6.1.5-rdma1")[0].Check(view)
	if err == nil || !strings.Contains(err.Error(), "no entry for 6.1.5-rdma1") {
		t.Error(err)
	}
}
