package kernel

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"rdma-setup/internal/system/host"
)

// installedReleases lists the kernels in /boot, oldest first.
func installedReleases(view *host.View) []string {
	var releases []string
	for _, image := range view.Glob("/boot/vmlinuz-*") {
		name := strings.TrimPrefix(path.Base(image), "vmlinuz-")
		if releaseName.MatchString(name) && !strings.Contains(name, "rescue") && !strings.HasSuffix(name, ".old") {
			releases = append(releases, name)
		}
	}
	slices.SortFunc(releases, func(a, b string) int { return slices.Compare(numbersIn(a), numbersIn(b)) })
	return releases
}

var digits = regexp.MustCompile(`\d+`)

// numbersIn stops at a distribution's tag, so that 427.el9 sorts before 427.13.1.el9.
func numbersIn(release string) []int {
	if i := strings.IndexFunc(release, unicode.IsLetter); i >= 0 {
		release = release[:i]
	}
	var numbers []int
	for _, word := range digits.FindAllString(release, -1) {
		n, _ := strconv.Atoi(word)
		numbers = append(numbers, n)
	}
	return numbers
}

var grubSetting = regexp.MustCompile(`(?m)^\s*set default="(.*)"`)

// nextRelease is the kernel that the next boot starts: the one that the loader names, or else the newest.
func nextRelease(view *host.View) string {
	releases, loader := installedReleases(view), FindBootLoader(view)
	if len(releases) == 0 {
		return view.KernelRelease()
	}
	// An ordinary user may read GRUB's choice, though not its menu.
	named := BootLoader{grubDir: "/boot/grub"}.saved(view, false)
	if loader.Instructable() {
		named = loader.saved(view, false)
		// A generated menu says last what it falls back on.
		settings := grubSetting.FindAllStringSubmatch(view.Text(loader.grubDir+"/grub.cfg"), -1)
		if len(settings) > 0 && !strings.Contains(settings[len(settings)-1][1], "saved_entry") {
			named = settings[len(settings)-1][1]
		}
		named = cmp.Or(loader.saved(view, true), named)
	}
	for _, release := range slices.Backward(releases) {
		if strings.Contains(named, release) {
			return release
		}
	}
	return releases[len(releases)-1]
}

func hasInitramfs(view *host.View, release string) bool {
	return len(view.Glob("/boot/init*-"+release+"*")) > 0
}
