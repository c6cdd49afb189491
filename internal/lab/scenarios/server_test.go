//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

// serverBoard has two NUMA nodes, an IOMMU, and on the second node a PCIe switch with the fabric's card and one more function.
// QEMU gives ACS only to root ports, so two of those serve as the switch's own.
var serverBoard = strings.Fields(`-machine q35 -device intel-iommu
	-object memory-backend-ram,id=memory0,size=768M -numa node,memdev=memory0,cpus=0
	-object memory-backend-ram,id=memory1,size=768M -numa node,memdev=memory1,cpus=1
	-device pxb-pcie,id=second,bus=pcie.0,bus_nr=64,numa_node=1 -device pcie-root-port,id=root,bus=second,chassis=1
	-device x3130-upstream,id=switch,bus=root
	-device pcie-root-port,id=fabric-bus,bus=switch,chassis=2,addr=0 -device pcie-root-port,id=beside,bus=switch,chassis=3,addr=1
	-device pci-testdev,bus=beside`)

// dressAsGPU gives QEMU's test device the IDs of a GPU. Its place in the tree, and all above it, are real.
const dressAsGPU = `cd /sys/bus/pci/devices/0000:44:00.0
for file in vendor=0x10de device=0x2330 class=0x030200 modalias=pci:v000010DEd00002330sv000010DEsd00000000bc03sc02i00; do
  echo "${file#*=}" >"/run/gpu-${file%=*}"; mount --bind "/run/gpu-${file%=*}" "${file%=*}"
done
`

// atEveryBoot runs a script now, and early in each later boot.
func (n node) atEveryBoot(script string) {
	n.t.Helper()
	n.sh("cat >/etc/lab.sh <<'END'\n" + script + `
END
printf '[Unit]\nBefore=network-pre.target tuned.service\nWants=network-pre.target\nAfter=systemd-udev-settle.service\nWants=systemd-udev-settle.service
[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -e /etc/lab.sh\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/lab.service
systemctl enable lab; sh -e /etc/lab.sh`)
}

func (n node) want(script, pattern string) {
	n.t.Helper()
	if output, _ := n.try(script); !regexp.MustCompile(pattern).MatchString(output) {
		n.t.Errorf("%s printed no %s:\n%s", script, pattern, output)
	}
}

func (n node) undoRun() {
	n.t.Helper()
	n.t.Log(n.sh("rdma-setup undo --yes --run last"))
}

const (
	tunables = `cat /sys/devices/system/cpu/cpu?/cpufreq/scaling_governor /proc/sys/kernel/numa_balancing
		lspci -vvs 43:00.0 | grep -o 'MaxReadReq [0-9]*'; cat /sys/class/net/enp67s0/mtu
		for irq in $(ls /sys/bus/pci/devices/0000:43:00.0/msi_irqs); do cat /proc/irq/$irq/smp_affinity_list; done | sort -u`
	tunedWell   = `^performance\nperformance\n0\nMaxReadReq 128\n9000\n1$`
	accessBits  = `lspci -vvs 42: | grep -o 'ACSCtl:.*CmpltRedir.'; cat /sys/bus/pci/devices/0000:44:00.0/iommu_group/type`
	acceptBoard = "--accept weaken-isolation --accept edit-boot-options --accept bounce-link"
)

func TestTuningAndGPU(t *testing.T) {
	node1 := bootWith(t, lab.Options{Guests: 1, Board: serverBoard, Packages: []string{"irqbalance", "tuned"}})[0]
	node1.copy(buildLabModules(t)+"/labcards.ko", "/root/labcards.ko")
	node1.atEveryBoot("insmod /root/labcards.ko\n" + dressAsGPU)
	node1.sh(applySoftRoCE + "; " + aptInstall + "irqbalance")
	if err := node1.UseBootLoader(t.Context()); err != nil {
		t.Fatal(err)
	}
	before, untuned := node1.inventory(), node1.sh(tunables)
	t.Log(untuned)

	wizard := node1.terminal("rdma-setup --only tuning")
	// QEMU's devices ignore a new read-request size, which the step must notice.
	wizard.enterUntil(`(?s)Before +After.*Large PCIe reads +not in place.*quit`)
	wizard.choose("Take them back")
	wizard.finish("taken back")
	node1.want(tunables, "^"+regexp.QuoteMeta(strings.Join(strings.Split(untuned, "\n")[:5], "\n")))
	node1.want("rdma-setup plan --json", `"actions": \[\]`)

	node1.sh(`echo NCCL_DEBUG=WARN >/etc/nccl.conf
		printf 'tuning.settings = ["governor", "interrupts", "numa-balancing", "mtu"]\ngpu.mend = ["iommu", "acs"]\n' >/root/a.toml`)
	const apply = "rdma-setup apply --yes --answers /root/a.toml --only tuning,gpu "
	node1.want(accessBits, `(?s)ReqRedir\+.*ReqRedir\+.*DMA`)
	node1.want("rdma-setup apply --yes --answers /root/a.toml --only gpu 2>&1", "--accept edit-boot-options")
	node1.want(apply+acceptBoard+" >/tmp/out 2>&1 || echo status $?; cat /tmp/out", "(?s)status 3.*Bandwidth.*Latency")
	node1.want(tunables, tunedWell)
	node1.reboot()
	wizard = node1.terminal("rdma-setup --only gpu")
	wizard.pick("called weaken-isolation", "Yes, go ahead")
	wizard.finish("not proved")
	node1.reboot()
	node1.sh("systemctl start rdma-setup-tuning rdma-setup-gpu; sleep 25") // irqbalance has had its turn
	node1.want(tunables, tunedWell)
	node1.want(accessBits, `(?s)SrcValid\+.*ReqRedir- CmpltRedir-.*ReqRedir- CmpltRedir-.*identity`)
	node1.want("cat /etc/nccl.conf", `(?s)^NCCL_DEBUG=WARN\n.*NCCL_IB_HCA==rxe0:1\n`)
	node1.want("rdma-setup plan --only tuning,gpu --json", `"actions": \[\]`)
	node1.want("rdma-setup bench --gpu 0 2>&1", "software device")

	node1.undoRun()
	node1.undoRun()
	node1.want(accessBits, `(?s)ReqRedir\+.*ReqRedir\+`)
	node1.want("grep -c iommu=pt /boot/grub/grub.cfg || true; cat /etc/nccl.conf; rm /etc/nccl.conf", "^0\nNCCL_DEBUG=WARN$")
	node1.want(tunables, "^"+regexp.QuoteMeta(strings.Join(strings.Split(untuned, "\n")[:5], "\n")))
	node1.wantInventory(before)

	node1.sh(aptInstall + `tuned; tuned-adm profile powersave; echo 'tuning.settings = ["governor", "numa-balancing"]' >/root/a.toml`)
	t.Log(node1.sh("rdma-setup apply --yes --answers /root/a.toml --only tuning 2>&1"))
	node1.want("tuned-adm active; "+tunables, `rdma-setup\nperformance\nperformance\n0\n`)
	node1.undoRun()
	node1.want("tuned-adm active; ls /etc/tuned/rdma-setup /etc/rdma-setup 2>/dev/null", `powersave$`)
}
