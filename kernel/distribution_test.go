package kernel

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/pkgmgr"
)

const (
	rocky  = "/etc/os-release: ID=rocky\n/etc/os-release: ID_LIKE=rhel\n/etc/os-release: VERSION_ID=9.4\n"
	sles   = "/etc/os-release: ID=sles\n/etc/os-release: VERSION_ID=15.5\n"
	jammy  = "/etc/os-release: ID=ubuntu\n/etc/os-release: VERSION_ID=22.04\n"
	gentoo = "/etc/os-release: ID=gentoo\n"
)

func TestPackagesAreThoseOfTheKernelItself(t *testing.T) {
	for _, c := range []struct{ system, kernel, headers, extra, series string }{
		{rocky, "5.14.0-427.13.1.el9_4.x86_64", "kernel-devel-5.14.0-427.13.1.el9_4.x86_64", "kernel-modules-extra-5.14.0-427.13", "5.14.0-427"},
		{rocky, "5.14.0-503.el9.aarch64+64k", "kernel-64k-devel-5.14.0-503.el9.aarch64", "kernel-64k-modules-extra-5.14.0-503", "5.14.0-503"},
		{rocky, "5.15.0-205.149.5.1.el9uek.x86_64", "kernel-uek-devel-5.15.0-205.149.5.1.el9uek.x86_64", "kernel-uek-modules-extra", "5.15"},
		{sles, "5.14.21-150500.55.39-default", "kernel-default-devel=5.14.21-150500.55.39",
			"kernel-default-extra_" + pkgmgr.RPMArch() + "=5.14.21-150500.55.39", "5.14.21-150500"},
		{jammy, "6.8.0-45-generic", "linux-headers-6.8.0-45-generic", "linux-modules-extra-6.8.0-45-generic", "6.8"},
	} {
		p := packagingOf(host.FromListing(c.system), c.kernel)
		if p.Headers != c.headers || !strings.HasPrefix(p.ExtraModules, c.extra) || SourceSeries(c.kernel) != c.series {
			t.Errorf("%s: %s, %s, %s", c.kernel, p.Headers, p.ExtraModules, SourceSeries(c.kernel))
		}
	}
}

func TestUbuntusLaterKernelsHaveSourceOnlyIfItIsOffered(t *testing.T) {
	const lists = "/var/lib/apt/lists/a_Packages:\n$ apt-cache: make:\n$ apt-cache:   Installed: (none)\n$ apt-cache:   Candidate: 4.3\n" +
		"$ apt-cache: linux-source-6.5.0:\n$ apt-cache:   Installed: (none)\n$ apt-cache:   Candidate: 6.5\n"
	for _, c := range []struct {
		kernel, listing string
		want            bool
	}{{"5.15.0-1-generic", "", true}, {"6.8.0-1-generic", "", false}, {"6.8.0-1-generic", lists, false}, {"6.5.0-1-generic", lists, true}} {
		has, advice := (&Kernel{Release: c.kernel}).SourceOnOffer(t.Context(), host.FromListing(jammy+c.listing), change.Supply{})
		if has != c.want || !strings.Contains(advice, "apt-get source linux-image-unsigned-"+c.kernel) {
			t.Errorf("%+v: %v, %s", c, has, advice)
		}
	}
}

func TestABuildHasItsToolsFromTheStart(t *testing.T) {
	for system, want := range map[string]string{
		rocky: "elfutils-devel python3 dwarves git", sles: "libdw-devel python3 dwarves git", gentoo: "dev-vcs/git",
	} {
		build, err := NewBuild(hosttest.New(t, system).View,
			Recipe{Base: config(t, "6.15.0", "CONFIG_NET=y"), Source: "https://example.org/linux.git#v6.15", Under: "/builds"})
		if err != nil {
			t.Fatal(err)
		}
		wantInOrder(t, strings.Join(build.Packages(), " "), strings.Fields(want)...)
	}
}

func TestSLESIsAllowedItsOwnBuildsOnlyAsANamedRisk(t *testing.T) {
	const (
		machine = sles + "/proc/sys/kernel/osrelease: 6.4.0-1-default\n/lib/modules/6.4.0-1-default/modules.dep: updates/siw.ko:\n"
		forbids = "/lib/modprobe.d/10-unsupported-modules.conf: allow_unsupported_modules 0\n"
	)
	for listing, want := range map[string]bool{
		"": false, forbids: true,
		forbids + "/etc/modprobe.d/10-unsupported-modules.conf: allow_unsupported_modules 1": false,
		forbids + "/lib/modprobe.d/20-extra.conf: allow_unsupported_modules 1":               false,
	} {
		view := host.FromListing(machine + listing)
		first := Running(view).PlanLoad(view, features("siw"))[0]
		if first.Carries(RiskUnsupportedModules) != want || want && first.Path != "/etc/modprobe.d/10-unsupported-modules.conf" {
			t.Errorf("%q: %+v", listing, first)
		}
	}
}

func TestZyppersHookAnswersEveryMessage(t *testing.T) {
	actions, err := PlanWatch(host.FromListing(sles))
	if err != nil || actions[1].Path != "/usr/lib/zypp/plugins/commit/rdma-setup" {
		t.Fatal(script(actions), err)
	}
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the hook needs bash")
	}
	hook := exec.CommandContext(t.Context(), "bash", "-c", actions[1].Content)
	hook.Stdin, hook.Stderr = strings.NewReader("PLUGINBEGIN\n\n\x00COMMITEND\n\n{}\x00_DISCONNECT\n\n\x00UNREAD\n\n\x00"), io.Discard
	if answers, err := hook.Output(); string(answers) != strings.Repeat("ACK\n\n\x00", 3) || err != nil {
		t.Errorf("%q, %v", answers, err)
	}
}

func TestDKMSNeverAsksAHiddenQuestion(t *testing.T) {
	build := (&Kernel{Release: "6.8.0-1-generic"}).dkmsInstall("siw", dkmsPackage{name: "siw", version: "1"})
	wantInOrder(t, strings.Join(build.Command.Env, " "), "DEBIAN_FRONTEND=noninteractive")
}

func TestTheControlGroupOfRDMAIsNoStorage(t *testing.T) {
	view := host.FromListing("/proc/mounts: cgroup /sys/fs/cgroup/rdma cgroup rw,rdma 0 0\n/proc/mounts: a:/b /mnt nfs4 rw,proto=rdma 0 0")
	if users := StorageOverRDMA(view); len(users) != 1 || users[0] != "/mnt" {
		t.Error(users)
	}
}
