package tuning

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

const (
	policyScript = persistent.Dir + "irqbalance-policy.sh"
	policyFlag   = "--policyscript=" + policyScript
	bootID       = "/proc/sys/kernel/random/boot_id"
)

// railFunctions lists the PCI addresses behind the rails, each once.
func railFunctions(s *hw.Survey) (addresses []string) {
	for _, port := range s.Rails() {
		address := path.Base(s.FunctionOf(port))
		if strings.Contains(address, ":") && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// placeable lists the rails' functions whose processor is known, on a machine that has several.
func placeable(s *hw.Survey) []string {
	if !s.Exists("/sys/devices/system/node/node1") {
		return nil
	}
	return slices.DeleteFunc(railFunctions(s), func(address string) bool {
		dir := host.PCIDevices + "/" + address
		return s.Int(dir+"/numa_node") < 0 || s.Text(dir+"/local_cpulist") == "" || len(s.List(dir+"/msi_irqs")) == 0
	})
}

func readInterrupts(s *hw.Survey) *knob {
	cards := placeable(s)
	balancer := findIrqbalance(s.View)
	if len(cards) == 0 || balancer.hasSitePolicy || balancer.isConfined {
		return nil
	}
	// An interrupt's number holds only until the next boot.
	restore := []string{"sh", "-c", `[ "$(cat ` + bootID + `)" = "$1" ] || exit 0; shift; ` +
		`for one; do echo "${one#*=}" >"/proc/irq/${one%=*}/smp_affinity_list" || true; done`, "sh", s.Text(bootID)}
	all, distant := 0, 0
	for _, card := range cards {
		local := coresIn(s.Text(host.PCIDevices + "/" + card + "/local_cpulist"))
		for _, irq := range s.List(host.PCIDevices + "/" + card + "/msi_irqs") {
			file := "/proc/irq/" + irq + "/smp_affinity_list"
			if info, err := s.Stat(file); err != nil || info.Mode()&0o200 == 0 && s.RunsPrograms() {
				continue
			}
			all, restore = all+1, append(restore, irq+"="+s.Text(file))
			if slices.ContainsFunc(coresIn(s.Text(file)), func(core int) bool { return !slices.Contains(local, core) }) {
				distant++
			}
		}
	}
	k := &knob{name: interrupts, title: "Interrupts beside the card", now: fmt.Sprintf("%d of %d may run far from it", distant, all),
		holds: distant == 0 && !balancer.movesOurs, setting: &persistent.Setting{
			Script:  assets.Render("tuning-interrupts.sh", host.Quote(cards)),
			Restore: []step.Action{step.Run("Put the interrupts back, unless the machine has been rebooted since", restore...)},
		}}
	if distant == 0 && balancer.movesOurs {
		k.now = "irqbalance may move them"
	}
	return k
}

// coresIn reads a list such as "0-3,8".
func coresIn(list string) (cores []int) {
	const mostCores = 1 << 16
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for core := first; err == nil && core <= min(max(first, last), mostCores); core++ {
			cores = append(cores, core)
		}
	}
	return cores
}

// irqbalance is the daemon that moves interrupts about.
type irqbalance struct {
	file, arguments string
	runs            bool
	// hasSitePolicy means that the admin has already told it where interrupts belong.
	hasSitePolicy, movesOurs bool
	// isConfined means that SELinux would keep it from running our script (fedora-selinux/selinux-policy, issue 1582).
	isConfined bool
}

var setsArguments = lazy.Regexp(`(?m)^[^#]*IRQBALANCE_ARGS=`)

func findIrqbalance(view *step.View) irqbalance {
	b := irqbalance{file: "/etc/sysconfig/irqbalance", runs: len(view.Processes("irqbalance")) > 0}
	if view.Exists("/etc/default/irqbalance") {
		b.file = "/etc/default/irqbalance"
	}
	arguments, isPlain := view.Variables(b.file)["IRQBALANCE_ARGS"]
	b.arguments = arguments
	// A value that depends on other variables, or needs quoting, could not be written back as it was meant.
	isIntricate := !isPlain && setsArguments().MatchString(view.Text(b.file)) || strings.ContainsAny(arguments, "\"$`")
	hasOurs := strings.Contains(b.arguments, policyFlag)
	hasPolicy := slices.ContainsFunc(strings.Fields(b.arguments), func(word string) bool {
		return strings.HasPrefix(word, "--policyscript") || strings.HasPrefix(word, "-l")
	})
	// Only its systemd unit is known to read that file.
	b.hasSitePolicy = b.runs && (hasPolicy && !hasOurs || isIntricate || !view.HasSystemd())
	b.isConfined = b.runs && view.Text("/sys/fs/selinux/enforce") == "1"
	b.movesOurs = b.runs && !hasOurs
	return b
}

// planIrqbalance stops irqbalance from moving the RDMA adapters' interrupts. It goes on balancing all others.
func planIrqbalance(s *hw.Survey) []step.Action {
	b := findIrqbalance(s.View)
	if !b.runs {
		return nil
	}
	policy := "#!/bin/sh\n# Written by rdma-setup. irqbalance asks this about each device, and leaves the rails alone.\n" +
		"case $1 in\n*" + strings.Join(placeable(s), " | *") + ") echo ban=true ;;\nesac\n"
	files := step.EnsureFile(s.View, "Name the rails to irqbalance", policyScript, policy)
	for i := range files {
		files[i].Mode = 0o755
	}
	if b.movesOurs {
		// A file that is not valid shell counts as the site's own policy, and does not get here.
		setting, _ := change.SetVariables(s.View, "Have irqbalance leave their interrupts alone", b.file,
			[2]string{"IRQBALANCE_ARGS", strings.TrimSpace(b.arguments + " " + policyFlag)})
		files = append(files, setting...)
	}
	if len(files) == 0 {
		return nil
	}
	stop, start := step.Run("Stop irqbalance", "systemctl", "stop", "irqbalance"), step.Run("Start irqbalance", "systemctl",
		"start", "irqbalance")
	return slices.Concat([]step.Action{stop.UndoneBy(start)}, files, []step.Action{start.UndoneBy(stop)})
}
