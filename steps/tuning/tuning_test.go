package tuning_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestWhatIsPlanned(t *testing.T) {
	const (
		saving  = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor: powersave;/proc/sys/kernel/numa_balancing: 1;"
		tuned   = saving + "/proc/9/comm: tuned;/etc/tuned/active_profile: balanced own;"
		distant = "/sys/devices/system/node/node1/cpulist: 4-7;PCI/numa_node: 1;PCI/local_cpulist: 4-7;PCI/msi_irqs/70: msix;/proc/irq/70/smp_affinity_list: 0-7;"
		balance = distant + "/proc/8/comm: irqbalance;/etc/sysconfig/irqbalance: IRQBALANCE_ARGS="
	)
	for name, c := range map[string]struct {
		listing, want, never string
		settings             []string
	}{
		"by a script":     {saving, "echo performance|echo 0 >/proc/sys|sh powersave /sys|numa_balancing|systemctl enable|=4000:7000", "tuned|9000|0000:01:00.0", nil},
		"through tuned":   {tuned, "include=balanced,own|governor=performance|undo: tuned-adm profile balanced own", "echo performance", nil},
		"a newer tuned":   {tuned + "/usr/lib/tuned/profiles/a:;/etc/tuned/profile_mode: auto", "/etc/tuned/profiles/rdma-setup/|auto_profile", "", nil},
		"interrupts":      {distant, "for card in 0000:02:00.0;|70=0-7", "irqbalance", nil},
		"with irqbalance": {balance + `"-t 5"`, `*0000:02:00.0) echo ban=true|"-t 5 --policyscript=|undo: systemctl start`, "", nil},
		"a site's policy": {balance + "--policyscript=/own", "setpci", "msi_irqs|irqbalance", nil},
		"under SELinux":   {balance + ";/sys/fs/selinux/enforce: 1", "SELinux would not let", "policyscript", []string{"interrupts"}},
		"under lockdown":  {"/sys/kernel/security/lockdown: none [integrity]", "locked-down kernel", "4000:7000", []string{"read-request"}},
		"large packets":   {"NET/mtu: 1500;/run/systemd/netif/state:", "9000|bounce-link", "eth0|setpci", []string{"mtu"}},
	} {
		listing := hosttest.Server(hosttest.Management, hosttest.RoCE.Addressed("10.0.0.1/24").With("/run/systemd/system/x:;/usr/bin/setpci:;"+c.listing))
		files := host.ListedFiles(strings.Replace(listing, "/sys/class/net/eth1/mtu: 4200\n", "", strings.Count(listing, "mtu: 1500")))
		for _, card := range []string{"01", "02"} {
			files["sys/devices/pci0/0000:"+card+":00.0/config"] = &fstest.MapFile{Data: hosttest.Registers(2048, -1)}
		}
		answers := step.Answers{}
		if c.settings != nil {
			answers["tuning.settings"] = c.settings
		}
		steptest.WantWords(t, name, steptest.Planned(t, host.FromFiles(files), "tuning", answers), c.want, c.never)
	}
}
