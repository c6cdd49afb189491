package kernel

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// InstalledReleases lists the kernels that can be booted, oldest first.
func InstalledReleases(view *host.View) []string {
	var names []string
	for _, image := range view.Glob("/boot/vmlinuz-*") {
		names = append(names, strings.TrimPrefix(path.Base(image), "vmlinuz-"))
	}
	releases := slices.DeleteFunc(slices.Concat(names, view.List("/lib/modules"), view.List("/usr/lib/modules")), func(name string) bool {
		return !releaseName().MatchString(name) || strings.Contains(name, "rescue") || strings.HasSuffix(name, ".old")
	})
	slices.Sort(releases)
	releases = slices.DeleteFunc(slices.Compact(releases), func(release string) bool { return !Installed(view, release) })
	slices.SortStableFunc(releases, func(a, b string) int { return slices.Compare(numbersIn(a), numbersIn(b)) })
	return releases
}

// imagePatterns are the places of a kernel's image, with %s for its release. The first is the usual one.
var imagePatterns = []string{
	"/boot/vmlinuz-%s",
	"/boot/kernel-%s", "/boot/kernel-genkernel-*-%s", // Gentoo
	"/boot/Image-%s", "/boot/zImage-%s", "/boot/vmlinux-%s", "/boot/image-%s", // arm64, arm, POWER and s390
	"/boot/*/%s/linux", "/boot/efi/*/%s/linux", "/efi/*/%s/linux", // systemd's kernel-install
	"/boot/EFI/Linux/*%s.efi", "/boot/efi/EFI/Linux/*%s.efi", "/efi/EFI/Linux/*%s.efi", // unified images
	"/usr/lib/modules/%s/vmlinuz", // Arch, whose copy in /boot has no release in its name
}

// imageOf is the file that a kernel boots from, or "". Modules can outlast their kernel, so their folder proves nothing.
func imageOf(view *host.View, release string) string {
	if !releaseName().MatchString(release) {
		return ""
	}
	for _, pattern := range imagePatterns {
		if found := view.Glob(fmt.Sprintf(pattern, release)); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

var digits = lazy.Regexp(`\d+`)

// numbersIn stops at a distribution's tag, so that 427.el9 sorts before 427.13.1.el9.
func numbersIn(release string) []int {
	if i := strings.IndexFunc(release, unicode.IsLetter); i >= 0 {
		release = release[:i]
	}
	var numbers []int
	for _, word := range digits().FindAllString(release, -1) {
		n, _ := strconv.Atoi(word)
		numbers = append(numbers, n)
	}
	return numbers
}

// nextRelease is the kernel that the next boot starts: the one that the loader names, or else the newest.
func nextRelease(view *host.View) string {
	releases, loader := InstalledReleases(view), FindBootLoader(view)
	if len(releases) == 0 {
		return view.KernelRelease()
	}
	newest := releases[len(releases)-1]
	if loader.Instructable() {
		name := cmp.Or(loader.saved(view, true), loader.defaultName(view))
		return cmp.Or(loader.starts(name), newest)
	}
	// An ordinary user may read either loader's choice, though not its entries.
	grub, systemdBoot := BootLoader{grubDir: "/boot/grub"}, BootLoader{}
	return cmp.Or(releaseIn(grub.saved(view, false), releases), releaseIn(systemdBoot.saved(view, false), releases), newest)
}

func hasInitramfs(view *host.View, release string) bool {
	return len(view.Glob("/boot/init*-"+release+"*")) > 0
}
