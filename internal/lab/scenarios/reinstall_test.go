//go:build lab

package scenarios

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const aptInstall = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "

// kernelsWithHeaders looks up the oldest and the newest 6.1 kernel that can have drivers built for it.
func kernelsWithHeaders(t *testing.T) (oldest, newest string) {
	t.Helper()
	output, err := exec.Command("sh", "-c",
		`apt-cache pkgnames linux-headers-6.1.0- | sed -nE 's/^linux-headers-(6.1.0-[0-9]+-amd64)$/\1/p' | sort -V`).Output()
	releases := strings.Fields(string(output))
	if err != nil || len(releases) < 2 {
		t.Fatalf("this needs a Debian 12 host whose mirror has two kernels with headers: %v %v", releases, err)
	}
	return releases[0], releases[len(releases)-1]
}

// bootOldKernel gives a guest that has only the oldest kernel.
func bootOldKernel(t *testing.T, packages ...string) (n node, oldest, newest string) {
	t.Helper()
	oldest, newest = kernelsWithHeaders(t)
	n = boot(t, 1, slices.Concat(packages, []string{"linux-image-" + oldest, "linux-headers-" + oldest, "linux-image-" + newest})...)[0]
	n.sh("apt-get update; " + aptInstall + "linux-image-" + oldest +
		"; DEBIAN_FRONTEND=noninteractive dpkg --purge linux-image-amd64 linux-image-" + newest)
	if err := n.UseBootLoader(t.Context()); err != nil {
		t.Fatal(err)
	}
	n.rebootInto(oldest)
	return n, oldest, newest
}

func (n node) rebootInto(release string) {
	n.t.Helper()
	n.reboot()
	if running := n.sh("uname -r"); !strings.HasPrefix(running, release) {
		n.t.Fatalf("booted %s, not %s", running, release)
	}
}

func TestReinstallAfterUpgrades(t *testing.T) {
	node1, _, newest := bootOldKernel(t, append(driverPackages, "linux-image-6.12-amd64", "linux-headers-6.12-amd64", "linux-source-6.12")...)
	node1.sh(`printf 'hardware.software = "siw"\nuserspace.packages = ["perftest"]\n' >/root/answers.toml`)
	wantTraffic(t, node1.json("apply --yes --answers /root/answers.toml"))
	node1.sh("rdma-setup reinstall --check; dpkg --purge linux-headers-amd64 linux-headers-" + newest)

	for _, upgrade := range [][2]string{{"linux-image-" + newest, newest}, {"linux-image-6.12-amd64", "6.12."}} {
		warning := regexp.MustCompile("WARNING: Kernel " + regexp.QuoteMeta(upgrade[1]) + ".* boots next, and lacks siw")
		if output := node1.sh(aptInstall + upgrade[0]); !warning.MatchString(output) {
			t.Errorf("the hook did not warn:\n%s", output)
		}
		faults := node1.faults("rdma-setup reinstall --check")
		if !slices.Equal(faults, []string{"kernel.next-boot-lacks-driver"}) {
			t.Errorf("--check found %v", faults)
		}
		if login := node1.terminal("su - admin -c true").await("exit status"); !warning.MatchString(login) {
			t.Errorf("no warning at login:\n%s", login)
		}

		node1.rebootInto(upgrade[1])
		wizard := node1.terminal("rdma-setup")
		wizard.await("(?s)RDMA did not come along.*missing: siw.*quit")
		summary := wizard.enterUntil("enter finish")
		if !regexp.MustCompile(`(?s)RDMA works.*Bandwidth +[\d.]+ [kMG]b/s +[\d.]*[1-9][\d.]* [kMG]b/s`).MatchString(summary) {
			t.Fatal("the summary has no measurement")
		}
		wizard.enter()
		wizard.await("exit status 0")
		t.Logf("%s: %d key presses", upgrade[1], wizard.presses)
		if wizard.presses > 5 {
			t.Error("that is more than five")
		}
		t.Log(node1.sh(`rdma-setup reinstall --check; dkms status; test -z "$(rdma-setup reinstall --check --brief)"`))
	}
}

// vendorStandIn is a DKMS package with the name, marks and one module of NVIDIA's. That module does nothing.
const vendorStandIn = `mkdir -p /etc/infiniband /usr/src/mlnx-ofed-kernel-24.10; touch /etc/infiniband/info; cd /usr/src/mlnx-ofed-kernel-24.10
printf 'PACKAGE_NAME=mlnx-ofed-kernel\nPACKAGE_VERSION=24.10\nAUTOINSTALL=yes\nBUILT_MODULE_NAME[0]=mlx_compat\nDEST_MODULE_LOCATION[0]=/updates/dkms\n' >dkms.conf
echo 'obj-m += mlx_compat.o' >Makefile; printf '#include <linux/module.h>\nMODULE_LICENSE("GPL");\n' >mlx_compat.c
dkms install mlnx-ofed-kernel/24.10; echo mlx_compat >>/etc/modules; modprobe mlx_compat`

func TestReinstallVendorStack(t *testing.T) {
	node1, oldest, newest := bootOldKernel(t, "dkms", "gcc", "make", "linux-headers-amd64")
	node1.sh(aptInstall + "dkms gcc make linux-headers-" + oldest + "; " + vendorStandIn + "; " + aptInstall + "linux-image-" + newest)
	const source, reinstall = "/usr/src/mlnx-ofed-kernel-24.10/mlx_compat.c", "rdma-setup reinstall --yes --skip benchmark"
	node1.sh("! rdma-setup reinstall --check && test ! -e /var/lib/rdma-setup")
	node1.sh("echo '#error this stack is for older kernels' >>" + source)
	node1.rebootInto(newest)

	// When it does not compile, the old kernel is kept.
	wizard := node1.terminal("rdma-setup reinstall")
	wizard.enterUntil("(?s)#error this.*Try again.*quit")
	node1.sh(`test -z "$(dpkg --audit)"`)
	wizard.choose("Keep the old kernel")
	wizard.enterUntil("I will reboot it myself")
	wizard.enter()
	wizard.await("exit status 3")
	node1.rebootInto(oldest)
	node1.sh("grep ^mlx_compat /proc/modules; rdma-setup reinstall --check; rdma-setup undo --yes --run last; ! rdma-setup reinstall --check")

	// When it does, the next kernel is prepared before the reboot.
	t.Log(node1.sh("sed -i '$d' " + source + "; " + reinstall + " 2>&1 | tail -n 40; rdma-setup reinstall --check"))
	node1.rebootInto(newest)
	node1.sh("grep ^mlx_compat /proc/modules")

	// And it is rebuilt for a running kernel that lacks it.
	node1.sh("rmmod mlx_compat; dkms unbuild mlnx-ofed-kernel/24.10; ! rdma-setup reinstall --check")
	t.Log(node1.try(reinstall))
	node1.sh("modprobe mlx_compat; rdma-setup reinstall --check")
}
