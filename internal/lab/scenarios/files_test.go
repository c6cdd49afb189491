//go:build lab

package scenarios

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/kernel"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/image"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// everyFile plans many kinds of machine, and returns the files that those plans would write.
func everyFile(t *testing.T) []change.Action {
	const (
		systemd   = "/run/systemd/system/x:;/usr/lib/systemd/system/slurmd.service: [Unit];"
		openRC    = "/run/openrc/x:;/etc/init.d/slurmd:;"
		bond      = "NET/master -> ../bond0;/sys/class/net/bond0/bonding/mode: 802.3ad 4;/sys/class/net/bond0/lower_eth0/mtu: 1;"
		netplan   = "/usr/sbin/netplan:;/etc/netplan/a.yaml: network: {bonds: {bond0: {}}};"
		plainCard = "/sys/class/net/eth0/type: 1;/sys/class/net/eth0/device/vendor: 0x1af4;/sys/class/net/eth0/operstate: up;"
		dropAll   = `/etc/systemd/system/a.wants/nftables.service:;$ nft: {"nftables": [{"chain": ` +
			`{"family": "inet", "table": "t", "name": "in", "hook": "input", "policy": "drop"}}]};`
	)
	var actions []change.Action
	plan := func(view *host.View, answers step.Answers) {
		actions = append(actions, steptest.MustWalk(t, walk.Options{View: view, Answers: answers}).Actions...)
	}
	server := func(cards ...hosttest.Card) *host.View { return host.FromListing(hosttest.Server(cards...)) }
	connectIB := hosttest.NDR
	connectIB.ID = "1011"
	for _, owner := range []string{
		netplan, netplan + "/usr/lib/systemd/libsystemd-shared-249.so:", "/run/systemd/netif/state:",
		"/usr/sbin/ifup:;/etc/network/interfaces: auto lo", "/usr/sbin/wicked:;/etc/sysconfig/network/config:",
		"/etc/init.d/net.lo:;/etc/conf.d/net: config_eth0=\"192.0.2.9/24;/etc/conf.d/net: 192.0.2.8/24\"",
	} {
		plan(server(hosttest.RoCE.With(owner), hosttest.RoCE),
			step.Answers{"network.address": {"10.0.0.5/22"}, "network.rails": {"shared"}, "network.mtu": {"9000"}})
		plan(server(hosttest.RoCE.With(bond+owner)), step.Answers{"network.address": {"10.0.0.5/24"}})
		plan(server(connectIB.With("NET/mode: datagram;"+owner)), step.Answers{"network.address": {"10.0.0.5/24"}, "network.ipoib_mode": {"connected"}})
	}
	plan(server(hosttest.RoCE.Addressed("10.0.0.5/24").With(systemd+dropAll+"/srv/x:")), step.Answers{
		"storage.serve": {"nfs:/srv/a", "nvme:/srv/b", "iser:/srv/c", "srp:/srv/d"}, "storage.srp_clients": {"0002c90300000001"},
		"storage.attach": {"nfs://10.0.0.6/a /mnt", "nvme://10.0.0.6", "iser://10.0.0.6", "srp://10.0.0.6/0002c90300000002"}, "jobs.mpi": {"openmpi"},
	})
	const disk = "/dev/sdb:;/sys/class/block/sdb/dev: 8:16;/dev/disk/by-id/wwn-0x5 -> ../../sdb"
	plan(server(hosttest.RoCE.Addressed("10.0.0.5/24").With(systemd+disk)), step.Answers{"storage.serve": {"nvme:/dev/sdb nqn.2020-01.org.example:a"}})
	plan(server(hosttest.NDR.With(systemd+"/etc/nhc/nhc.conf:")), step.Answers{"monitoring.drain": {"yes"}})
	connectX3 := hosttest.NDR
	connectX3.ID = "1003"
	plan(server(connectX3.With("PCI/mlx4_port1: ib")), step.Answers{"network.port_mode": {"ethernet"}})
	const tunable = "/proc/sys/kernel/numa_balancing: 1;/sys/devices/system/node/node1/x:;PCI/numa_node: 1;PCI/local_cpulist: 1;" +
		"PCI/msi_irqs/9:;/proc/irq/9/smp_affinity_list: 0;PCI/sriov_totalvfs: 8;"
	for _, system := range []string{systemd, openRC} {
		plan(server(hosttest.RoCE.With(system+tunable)), step.Answers{"setup.optional": {"tuning", "lossless", "sriov"}})
	}
	firstBoot, err := image.Step().Plan(t.Context(), &step.Look{View: server(hosttest.NDR.With(systemd))})
	actions = append(actions, firstBoot.Actions...)
	if err != nil {
		t.Fatal(err)
	}
	for _, system := range []string{systemd, openRC, systemd + "/etc/init.d/opensmd:;/usr/sbin/opensm:", systemd + "/etc/os-release: ID=fedora",
		openRC + "/etc/os-release: ID=gentoo", systemd + "/etc/os-release: ID=sles"} {
		sample := strings.NewReplacer("/run/systemd/system", "/run/gone").Replace(assets.Text("sample/node.txt"))
		view := host.FromListing(sample + "\n" + strings.ReplaceAll(system, ";", "\n"))
		plan(view, step.Answers{"subnet.manager": {"here"}})
		plan(host.FromListing(strings.ReplaceAll("/etc/os-release: ID=debian;"+plainCard+system, ";", "\n")), step.Answers{"hardware.software": {"rxe"}})
		plan(view, step.Answers{"kernel.features": {"siw"}, "kernel.route": {"driver"}})
		watch, _ := kernel.PlanWatch(view)
		actions = slices.Concat(actions, watch, change.PlanGuard(view))
	}
	return slices.DeleteFunc(actions, func(a change.Action) bool { return a.Kind != change.WriteFile })
}

// checkers run in a folder that holds the one file, whose path there is $1. Any output is a complaint.
var checkers = map[string]string{
	`^/etc/netplan/`: `printf 'network: {ethernets: {eth0: {}}, bonds: {bond0: {}}}' | install -m 600 /dev/stdin etc/netplan/10-site.yaml
		grep -q 'bonds:' "$1" || rm etc/netplan/10-site.yaml
		netplan generate --root-dir "$PWD" 2>&1 | grep -i error || ls run/systemd/network/*.network >/dev/null`,
	`\.service$`: `printf '[Service]\nExecStart=/bin/true\n' >"${1%/*}/nfs-server.service"
		systemd-analyze verify --man=no "$1" 2>&1 | { ! grep -v -e 'is not executable: No such file'; }`,
	`\.timer$`:                  `printf '[Service]\nExecStart=/bin/true\n' >"${1%.timer}.service"; systemd-analyze verify --man=no "$1"`,
	`\.service\.d/`:             `unit=${1%.d/*}; printf '[Service]\nExecStart=/bin/true\n' >"$unit"; systemd-analyze verify --man=no "$unit"`,
	`\.nft$`:                    `{ echo 'table inet t { chain in_ {}; }'; sed 's/ t in / t in_ /' "$1"; } >all; unshare --net --map-root-user nft --check -f all`,
	`/interfaces\.d/`:           `ifquery --interfaces "$1" --list >/dev/null`,
	`dkms\.conf$|/zypp/|\.nhc$`: `bash -n "$1"`,
	`\.(sh|start|install)$|^/etc/(init\.d|conf\.d|rc\.conf\.d|default|sysconfig|kernel|rdma-setup/storage)/`: `sh -n "$1"`,
}

func TestWrittenFiles(t *testing.T) {
	files, checked := everyFile(t), map[string]int{}
	for _, file := range files {
		for pattern, script := range checkers {
			if !regexp.MustCompile(pattern).MatchString(file.Path) {
				continue
			}
			check := exec.Command("sh", "-ec", `install -D -m "$2" /dev/stdin "$1"; `+script,
				"sh", "."+file.Path, fmt.Sprintf("%o", cmp.Or(file.Mode, 0o644)))
			check.Dir, check.Stdin = t.TempDir(), strings.NewReader(file.Content)
			if output, err := check.CombinedOutput(); err != nil || len(output) > 0 {
				t.Errorf("%s: %v: %s\n%s", file.Path, err, output, file.Content)
			}
			checked[pattern]++
		}
	}
	t.Log(checked)
	if len(checked) != len(checkers) {
		t.Error("a checker had no file")
	}
	wantEveryTemplate(t, files)
}

// wantEveryTemplate keeps a new template from going unchecked. Those of packages are run by the source builds.
func wantEveryTemplate(t *testing.T, files []change.Action) {
	templates, _ := filepath.Glob("../../../assets/templates/*")
	fields := regexp.MustCompile(`\{\{.*\}\}|\n`)
	for _, name := range templates {
		content, _ := os.ReadFile(name)
		always, _, _ := strings.Cut(string(content), "{{if")
		words := fields.Split(always, -1)
		isFromIt := func(file change.Action) bool {
			return !slices.ContainsFunc(words, func(part string) bool { return !strings.Contains(file.Content, part) })
		}
		if !slices.ContainsFunc(files, isFromIt) && !slices.Contains([]string{"deb-control", "package.spec"}, filepath.Base(name)) {
			t.Errorf("no plan here writes %s", filepath.Base(name))
		}
	}
}
