//go:build lab

package scenarios

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

// system is a guest made from a profile.
type system struct {
	node
	bare []string
}

// ownSettings differ from what the profile gives ens5, so they last only if ours outrank its own.
const ownSettings = `hardware.software = "rxe"
network.interface = "ens5"
network.address = "203.0.113.1/24"
network.mtu = 1400
`

const applyAnswers = "apply --yes --answers /root/answers.toml"

// bootSystem boots one guest, which then measures against itself, or two. Only a peer's traffic meets a firewall.
func bootSystem(t *testing.T, p profile, guests int, moreAnswers string) system {
	t.Helper()
	nodes := bootWith(t, p.options(t, guests))
	s := system{node: nodes[0]}
	if guests > 1 {
		defer nodes[1].inBackground(applySoftRoCE + "; ip address add 203.0.113.2/24 dev ens5")()
		moreAnswers += "\nbenchmark.peer = \"node2\""
	}
	if p.bootLoader != "" {
		if err := s.UseBootLoader(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.reboot()
	}
	s.sh("cat >/root/answers.toml <<'END'\n" + ownSettings + moreAnswers + "\nEND")
	s.sh("! command -v ufw || { ufw allow 23; ufw delete allow 23; }") // it writes its file in its own way at its first change
	s.bare = s.inventory()
	return s
}

// wantSetUp checks, after a boot, that everything has come back by itself.
func (s system) wantSetUp() {
	s.t.Helper()
	s.sh(`for i in $(seq 90); do
			ip address show ens5 | tr -d '\n' | grep 'mtu 1400' | grep 192.0.2.1/24 | grep 203.0.113.1/24 &&
				grep ACTIVE /sys/class/infiniband/rxe0/ports/1/state && exit
			sleep 1
		done; ip address; rdma link; false`)
	if plan, faults := s.json("plan"), s.faults("rdma-setup doctor"); len(plan.Actions)+len(faults) != 0 {
		s.t.Errorf("still planned: %+v; found: %v", plan.Actions, faults)
	}
}

// upgradeKernel installs the distribution's newest kernel as an admin would, and returns what apt printed.
func (s system) upgradeKernel() (release, output string) {
	s.t.Helper()
	output = s.sh(aptInstall + "linux-image-amd64")
	return s.sh("ls /boot | sed -n 's/^vmlinuz-//p' | sort -V | tail -n 1"), output
}

// wantUndone takes everything back. The kernel that the admin has installed meanwhile stays, as does firewalld's copy of its zone.
func (s system) wantUndone() {
	s.t.Helper()
	s.t.Log(s.sh("rdma-setup undo --yes; ! grep -s 4791 /etc/firewalld/zones/public.xml"))
	stays := func(line string) bool {
		// Debian 11's tzdata leaves its file when it is purged. Without systemd, Debian itself writes the last two.
		return regexp.MustCompile(`^linux-image-|autoremove-kernels|/firewalld/zones/|/etc/timezone|/init.d/.depend|/etc/adjtime`).MatchString(line)
	}
	s.wantLines(slices.DeleteFunc(s.bare, stays), slices.DeleteFunc(s.inventory(), stays))
}

// reinstallWithDriver upgrades the kernel under a driver that was built here, and has the driver built again.
func (s system) reinstallWithDriver(module string) {
	s.t.Helper()
	release, output := s.upgradeKernel()
	if !strings.Contains(output, "WARNING: Kernel "+release+" boots next, and lacks") {
		s.t.Errorf("the hook did not warn:\n%s", output)
	}
	s.rebootInto(release)
	wantTraffic(s.t, s.json("reinstall --yes"))
	s.sh("grep ^" + module + " /proc/modules; rdma-setup reinstall --check")
}

func TestOldSystem(t *testing.T) {
	s := bootSystem(t, old, 1, `kernel.features = ["siw"]`)
	wantTraffic(t, s.json(applyAnswers))
	t.Log(s.sh("dkms --version; ib_write_bw --version || true; dkms status | grep 'rdma-setup-siw.*installed'"))
	s.reboot()
	s.wantSetUp()
	// Without the newest headers, DKMS cannot follow the upgrade by itself.
	s.sh("DEBIAN_FRONTEND=noninteractive apt-get purge -y --autoremove linux-headers-amd64")
	s.reinstallWithDriver("siw")
	s.wantUndone()
}

func TestLikeUbuntu(t *testing.T) {
	s := bootSystem(t, likeUbuntu, 2, `kernel.drivers = ["erdma"]`)
	s.sh("mokutil --sb-state | grep 'SecureBoot enabled'")
	// Only this guest has a udev that can check a rule.
	for _, file := range everyFile(t) {
		if strings.HasSuffix(file.Path, ".rules") {
			s.sh("printf %s " + host.Quote([]string{file.Content}) + " >/tmp/ours.rules; udevadm verify /tmp/ours.rules")
		}
	}

	// Unattended, it builds the driver, and stops with what to do in place of waiting for a password.
	output := s.sh("rdma-setup " + applyAnswers + " 2>&1 || echo status $?")
	if !strings.HasSuffix(output, "status 3") || !strings.Contains(output, "mokutil") {
		t.Fatal(output)
	}
	s.sh("modprobe erdma 2>&1 | grep 'Key was rejected'")

	const password = "lab-password"
	wizard := s.terminal("rdma-setup")
	wizard.enterUntil("input password:")
	wizard.enter(password)
	wizard.await("password again")
	wizard.enter(password)
	wizard.enterUntil("I will see to that")
	wizard.enter()
	wizard.await("exit status 3")
	s.enrolKey(password)

	wantTraffic(t, s.json(applyAnswers))
	s.sh("grep ^erdma /proc/modules; test -f /etc/netplan/90-rdma-setup-ens5.yaml; ufw status | grep 4791")
	s.reboot()
	s.wantSetUp()
	s.reinstallWithDriver("erdma")
	s.wantUndone()
}

func TestLikeRHEL(t *testing.T) {
	s := bootSystem(t, likeRHEL, 2, "")
	first := s.sh("uname -r")
	wantTraffic(t, s.json(applyAnswers))
	s.sh("firewall-cmd --permanent --list-rich-rules | grep 4791")
	if wrong := s.sh(`find /etc /var/lib/rdma-setup /var/log/rdma-setup -newer /root/answers.toml -path '*rdma*' |
		restorecon -nv -f -`); wrong != "" {
		t.Errorf("these have the wrong SELinux label:\n%s", wrong)
	}
	s.reboot()
	s.wantSetUp()

	release, _ := s.upgradeKernel()
	s.rebootInto(release)
	s.sh("rdma-setup reinstall --old-kernel --yes || test $? = 3")
	s.rebootInto(first)
	s.sh("rdma-setup undo --yes --run last")
	s.rebootInto(release)
	wantTraffic(t, s.json("reinstall --yes"))
	s.wantUndone()
}

// A cloud image's boot entry bears another machine ID than the entries that are written later.
func TestLikeRHELTriesAKernelOnce(t *testing.T) {
	s := bootWith(t, likeRHEL.options(t, 1))[0]
	if err := s.UseBootLoader(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.reboot()
	first := s.sh("uname -r")
	s.sh("rm -f /etc/kernel/entry-token; echo 0123456789abcdef0123456789abcdef >/etc/machine-id")
	image := s.sh("ls /srv/packages/linux-image-6*.deb | sort -V | tail -n 1")
	s.sh(`printf 'hardware.software = "rxe"\nkernel.image = "` + image + `"\n' >/root/answers.toml`)
	const tryKernel = "rdma-setup " + applyAnswers + " --accept new-kernel || test $? = 3"
	t.Log(s.sh(tryKernel))
	release := s.sh("ls /boot/efi/loader/entries | sed -n 's/^0123[^-]*-\\(.*\\).conf/\\1/p'")
	s.rebootInto(release)
	s.rebootInto(first)
	s.sh(tryKernel)
	s.rebootInto(release)
	wantTraffic(t, s.json(applyAnswers))
	s.rebootInto(release)
}

func TestOpenRC(t *testing.T) {
	s := bootSystem(t, openRC, 1, "")
	wantTraffic(t, s.json(applyAnswers))
	s.reboot()
	s.wantSetUp()
	s.sh("rc-service rdma-setup-rxe-ens5 status")
	s.wantUndone()
	s.sh(softRoCEOnManagement)
	s.wantGuardToActAfter("pkill -KILL -x rdma-setup")
}
