package kernel

import (
	"cmp"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

const systemdBootVariable = "/sys/firmware/efi/efivars/%s-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"

// BootLoader is what starts the machine's kernel. The zero value is one that we cannot instruct.
type BootLoader struct {
	entries             []bootEntry
	setDefault, setOnce []string
	regenerate          []string
	grubDir, grubPrefix string
	// usesEntryFiles loaders have a file for each kernel, which kernel-install writes.
	usesEntryFiles bool
}

// FindBootLoader recognises systemd-boot, and GRUB with a generated menu or with entry files.
// A loader that has no entry for the running kernel is not the one that started it.
func FindBootLoader(view *host.View) BootLoader {
	running := view.KernelRelease()
	releases := append(InstalledReleases(view), running)
	files := BootLoader{entries: entryFiles(view, releases), usesEntryFiles: true}
	if view.Exists(fmt.Sprintf(systemdBootVariable, "LoaderEntries")) && files.entry(running) != nil {
		files.setDefault, files.setOnce = []string{"bootctl", "set-default"}, []string{"bootctl", "set-oneshot"}
		slog.Debug("boot loader", "is", "systemd-boot")
		return files
	}
	for i := range files.entries {
		files.entries[i].name = strings.TrimSuffix(files.entries[i].name, ".conf")
	}
	for _, menu := range grubMenus(view) {
		b := BootLoader{entries: menuEntries(view.Text(menu), releases)}
		if b.entry(running) == nil {
			b = files
		}
		slog.Debug("GRUB's menu", "file", menu, "entry_files", b.usesEntryFiles, "lists_running_kernel", b.entry(running) != nil)
		if b.entry(running) == nil {
			continue
		}
		b.grubDir, b.grubPrefix = path.Dir(menu), "grub2"
		if b.grubDir == "/boot/grub" {
			b.grubPrefix = "grub"
		}
		b.setDefault, b.regenerate = []string{b.grubPrefix + "-set-default"}, []string{b.grubPrefix + "-mkconfig", "-o", menu}
		if grubCanWrite(view, view.Resolve(b.grubDir+"/grubenv")) {
			b.setOnce = []string{b.grubPrefix + "-reboot"}
		}
		return b
	}
	return BootLoader{}
}

var wholeMenu = lazy.Regexp(`(?m)^\s*(blscfg|menuentry )`)

// grubMenus lists the menus that GRUB may have read, the likeliest first. Up to RHEL 8, UEFI's is on the EFI partition.
// Later releases and other distributions keep a stub there, which leads to /boot.
func grubMenus(view *host.View) []string {
	inBoot := slices.Concat(view.Glob("/boot/grub/grub.cfg"), view.Glob("/boot/grub2/grub.cfg"))
	onEFI := slices.DeleteFunc(view.Glob("/boot/efi/EFI/*/grub.cfg"), func(menu string) bool {
		return strings.EqualFold(path.Base(path.Dir(menu)), "boot") || !wholeMenu().MatchString(view.Text(menu))
	})
	if view.Exists("/sys/firmware/efi") && !view.Exists("/boot/grub/grub.cfg") {
		return append(onEFI, inBoot...)
	}
	return append(inBoot, onEFI...)
}

var layeredDevice = lazy.Regexp(`^/dev/(mapper/|md|dm-)`)

// grubCanWrite reports whether GRUB can clear its note to boot once. On LVM, RAID or btrfs it cannot,
// and "once" would mean for ever.
func grubCanWrite(view *host.View, notes string) bool {
	var holder host.Mount
	for _, mount := range view.Mounts() {
		if len(mount.Point) >= len(holder.Point) && strings.HasPrefix(notes, strings.TrimSuffix(mount.Point, "/")+"/") {
			holder = mount
		}
	}
	return slices.Contains([]string{"ext2", "ext3", "ext4", "xfs", "vfat"}, holder.Type) && !layeredDevice().MatchString(holder.Source)
}

// entry finds the ordinary entry of a kernel, or returns nil.
func (b BootLoader) entry(release string) *bootEntry {
	i := slices.IndexFunc(b.entries, func(e bootEntry) bool { return e.release == release && !e.special })
	if i < 0 || release == "" {
		return nil
	}
	return &b.entries[i]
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

var (
	grubSetting        = lazy.Regexp(`(?m)^\s*set default="(.*)"`)
	systemdBootSetting = lazy.Regexp(`(?m)^default\s+(\S+)`)
)

// defaultName is what the loader has been told to start at every boot. Empty means its first entry.
func (b BootLoader) defaultName(view *host.View) string {
	name := b.saved(view, false)
	if b.grubDir != "" {
		// A generated menu says last what it falls back on.
		settings := grubSetting().FindAllStringSubmatch(view.Text(b.grubDir+"/grub.cfg"), -1)
		if last := len(settings) - 1; last >= 0 && !strings.Contains(settings[last][1], "saved_entry") {
			return settings[last][1]
		}
		return name
	}
	for _, partition := range bootPartitions {
		if setting := systemdBootSetting().FindStringSubmatch(view.Text(partition + "/loader/loader.conf")); setting != nil {
			name = cmp.Or(name, setting[1])
		}
	}
	return name
}

// starts says which kernel the loader starts when it is given a name. Like the loaders, it takes the first entry for an unknown one.
func (b BootLoader) starts(name string) string {
	i := slices.IndexFunc(b.entries, func(e bootEntry) bool {
		return slices.ContainsFunc(append([]string{e.name}, e.aliases...), func(known string) bool {
			matches, _ := path.Match(name, known)
			return name != "" && (known == name || matches && b.grubDir == "")
		})
	})
	if position, err := strconv.Atoi(name); err == nil && b.usesEntryFiles && position < len(b.entries) {
		i = position
	}
	if len(b.entries) == 0 {
		return ""
	}
	return b.entries[max(i, 0)].release
}

// Instructable reports whether we can set the loader's default.
func (b BootLoader) Instructable() bool { return b.setDefault != nil }

// BootsOnce reports whether the loader can try a kernel once, and fall back by itself.
func (b BootLoader) BootsOnce() bool { return b.setOnce != nil }

// IsDefault reports whether the loader starts this kernel at every boot.
func (b BootLoader) IsDefault(view *host.View, release string) bool {
	return b.Instructable() && b.starts(b.defaultName(view)) == release
}
