// Package lab builds and boots throwaway Debian machines under QEMU, for practice and for the end-to-end tests.
//
// The machines have real kernels, apt and systemd, and no route out: they reach only each other.
package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

const diskNeeded = 3 << 30

// Progress receives what the lab is doing, how far it is from 0 to 1, and a line for the log, which may be empty.
type Progress func(doing string, done float64, line string)

// Needs is what stands between this computer and a running lab.
type Needs struct {
	Packages    []string // Debian packages that are missing here
	Cached      bool     // the image is already built
	Accelerated bool     // KVM is usable
	Cache       string
}

type tool struct{ program, pkg string }

var (
	bootTools  = []tool{{"qemu-system-x86_64", "qemu-system-x86"}, {"qemu-img", "qemu-utils"}, {"ssh", "openssh-client"}}
	buildTools = []tool{{"mmdebstrap", "mmdebstrap"}, {"mke2fs", "e2fsprogs"}, {"sfdisk", "fdisk"}, {"apt-ftparchive", "apt-utils"}}
)

// Survey checks this computer, and fails when no package could make up for what it lacks. A nil profile is plain Debian 12.
func Survey(profile *Profile) (Needs, error) {
	if runtime.GOARCH != "amd64" {
		return Needs{}, fmt.Errorf("the practice machines are x86-64, and this computer is %s", runtime.GOARCH)
	}
	cache, err := cacheDir()
	if err != nil {
		return Needs{}, err
	}
	here := host.Local()
	needs := Needs{Cached: here.Exists(imageDir(cache, *cmp.Or(profile, &debian))), Accelerated: kvmUsable(), Cache: cache}
	for _, t := range slices.Concat(bootTools, buildTools) {
		if !here.HasProgram(t.program) && (!needs.Cached || slices.Contains(bootTools, t)) {
			needs.Packages = append(needs.Packages, t.pkg)
		}
	}
	if !needs.Cached && !here.Exists("/usr/share/keyrings/debian-archive-keyring.gpg") {
		needs.Packages = append(needs.Packages, "debian-archive-keyring")
	}
	if distribution := here.Distribution(); !distribution.Is("debian") {
		if !needs.Cached {
			return needs, fmt.Errorf("building the practice machines needs Debian or a relative such as Ubuntu, and this is %s", distribution)
		}
		if len(needs.Packages) > 0 {
			return needs, errors.New("booting the practice machines needs qemu-system-x86_64, qemu-img and ssh; install them first")
		}
	}
	if free, known := here.FreeSpace(cache); known && free < diskNeeded {
		return needs, fmt.Errorf("the practice machines need %s under %s, and only %s is free", text.Size(diskNeeded), cache, text.Size(free))
	}
	return needs, nil
}

// kvmUsable also asks the processor: inside some virtual machines /dev/kvm opens, and every guest then hangs.
func kvmUsable() bool {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer device.Close()
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	return regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu)
}
