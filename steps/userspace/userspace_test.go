package userspace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestEachReleaseGetsWhatItHas(t *testing.T) {
	for _, c := range []struct{ release, more, want, not string }{
		{"ID=rhel;VERSION_ID=7.2", "", "yum libmlx5 ibutils rdma.service", "rdma-core"},
		{"ID=rhel;VERSION_ID=7.9", "", "yum rdma-core qperf rdma.service", "libmlx5"},
		{"ID=rhel;VERSION_ID=10.0", "", "dnf rdma-core perftest", "qperf ibutils rdma.service"},
		{"ID=sles;ID_LIKE=suse", "", "zypper libibverbs1", "ibutils"},
		{"ID=arch", "", "pacman qperf", "perftest"},
		{"ID=rhel;VERSION_ID=9.4", "/etc/infiniband/info:", "iproute", "rdma-core perftest libibverbs"},
		{"ID=rhel;VERSION_ID=9.4", "/usr/lib/systemd/system/slurmd.service: [Service]", "slurmd.service.d LimitMEMLOCK daemon-reload", "restart"},
		{"ID=ubuntu;VERSION_ID=22.04", "/sys/bus/pci/devices/1/vendor: 0x1ded\n/sys/bus/pci/devices/1/device: 0x107f",
			"rdma-core.git perftest.git -Wl,-rpath", "ibverbs-providers ld.so.conf"},
	} {
		m := hosttest.New(t, assets.Text("sample/node.txt"))
		m.Delete("/var/lib/dpkg")
		m.Add("/etc/os-release: " + strings.ReplaceAll(c.release, ";", "\n/etc/os-release: ") + "\n" + c.more)
		view, _ := host.Directory(m.Dir)
		outcome := steptest.MustWalk(t, walk.Options{View: view, Only: []string{"userspace"}})
		got := steptest.Spell(outcome.Actions)
		contains := func(word string) bool { return strings.Contains(got, word) }
		if outcome.Failure != nil || slices.ContainsFunc(strings.Fields(c.want), func(word string) bool { return !contains(word) }) ||
			slices.ContainsFunc(strings.Fields(c.not), contains) {
			t.Errorf("%s: %v\n%s", c.release, outcome.Failure, got)
		}
	}
}

func TestOneUnknownNameDoesNotSinkTheInstall(t *testing.T) {
	m := steptest.SampleNode(t)
	m.Add("/etc/os-release: ID=ubuntu")
	front := &steptest.User{}
	outcome := steptest.WalkOn(t, m,
		walk.Options{Only: []string{"userspace"}, Front: front, Answers: step.Answers{"userspace.packages": {"perftest", "openmpi"}}})
	got := steptest.Spell(outcome.Actions)
	if outcome.Failure != nil || !strings.Contains(m.Text("/var/lib/dpkg/status"), "perftest") ||
		!strings.Contains(got, "switch on the repository universe") {
		t.Error(outcome.Failure, got)
	}
	if closing := front.Seen[len(front.Seen)-1]; !strings.Contains(fmt.Sprint(closing.Facts), "Open MPI is not installed") {
		t.Error(closing.Facts)
	}
}

func TestAnUnreachableRepositoryIsNeverAMissingPackage(t *testing.T) {
	const down = "W: Failed to fetch http://mirror.example/InRelease  Temporary failure resolving 'mirror.example'"
	for _, output := range []string{down, "Hit:1 file:/other stable InRelease\n" + down} {
		m, front := steptest.SampleNode(t), &steptest.User{}
		m.Apt(nil)
		m.On("apt-get update", hosttest.Prints(output))
		outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"userspace"}, Front: front})
		must := expect.In(t, fmt.Sprintf("%v, %v", outcome.Failure, m.Ran))
		expect.Equal(must, steptest.CodeOf(outcome.Failure), change.CodeUnreachable)
		must.Hold(front.Saw("Temporary failure"))
		must.NotHold(steptest.Ran(m, "apt-get install"))
		must.NotHold(m.Exists("/etc/security"))
	}
}

func TestAnOfflineNodeIsToldWhatToFetchAndOfferedAFolder(t *testing.T) {
	m := steptest.SampleNode(t)
	m.Add("/mnt/debs/perftest_1_amd64.deb:")
	m.On("apt-get update", func(args []string) (string, error) {
		if strings.Contains(host.Quote(args), "offline") {
			return "", nil
		}
		return "W: Failed to fetch http://mirror.example/InRelease  Could not connect", nil
	})
	front := &steptest.User{Replies: map[string]any{"do not answer": "offline", "Which folder": "/mnt/debs", "Do you accept": "yes"}}
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"userspace"}, Front: front, Attended: true})
	must := expect.In(t, fmt.Sprintf("%v, %v", outcome.Failure, m.Ran))
	must.NoError(outcome.Failure)
	must.Hold(front.Saw("--download-only"))
	must.Hold(front.Saw("unsigned-packages"))
	must.Hold(strings.Contains(m.Text(answers.SavedPath), `offline = "/mnt/debs"`))
	must.Hold(slices.ContainsFunc(m.Ran, func(c string) bool {
		return strings.HasPrefix(c, "apt-get install") && strings.Contains(c, "--with-source=/mnt/debs/perftest_1_amd64.deb")
	}))
}

// waiter lets the other package manager finish once the wait has been shown.
type waiter struct {
	steptest.User
	onWait func()
}

func (w *waiter) Show(screen step.Screen) {
	if strings.Contains(screen.Work.Doing, "Waiting for apt-get (process 42)") {
		w.onWait()
	}
}

func TestThePackageManagersLockIsAwaitedVisibly(t *testing.T) {
	m := steptest.SampleNode(t)
	m.Add("/proc/42/comm: apt-get")
	front := &waiter{onWait: func() {
		if steptest.Ran(m, "apt-get update") {
			t.Error("did not wait")
		}
		m.Delete("/proc/42")
	}}
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"userspace"}, Front: front})
	if outcome.Failure != nil || m.Exists("/proc/42") {
		t.Error(outcome.Failure)
	}
}
