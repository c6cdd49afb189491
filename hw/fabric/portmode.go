package fabric

import (
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Mode is what a dual-mode port speaks.
type Mode string

// The two modes.
const (
	InfiniBand Mode = "infiniband"
	Ethernet   Mode = "ethernet"
)

// RiskChangeFirmware is the name of the risk of changing an adapter's firmware settings.
const RiskChangeFirmware = "change-firmware"

// ChangeFirmware declares that risk.
var ChangeFirmware = change.Risk{Name: RiskChangeFirmware, Warning: "A setting would be written into the adapter."}

// modeOf is the mode that a port is in.
func modeOf(port hw.Port) Mode {
	if port.InfiniBand {
		return InfiniBand
	}
	return Ethernet
}

// word is the mode as mlx4's files spell it, and number as its module option and mlx5's firmware do.
func (m Mode) word() string   { return map[Mode]string{InfiniBand: "ib", Ethernet: "eth"}[m] }
func (m Mode) number() string { return map[Mode]string{InfiniBand: "1", Ethernet: "2"}[m] }

// MayBeDualMode reports whether an adapter's ports might be switched. Of most mlx5 cards, only the firmware knows.
func MayBeDualMode(adapter hw.Adapter) bool {
	return adapter.Family != nil && !adapter.Virtual && !adapter.EthernetOnly() &&
		slices.Contains([]string{"mlx4_ib", "mlx5_ib"}, adapter.Family.RDMAModule)
}

var portTypeOption = lazy.Regexp(`(?m)^options +mlx4_core .*port_type_array=([\d,]+)`)

// configuredMode is the mode that the machine's files want for an mlx4 port at boot, or "".
func configuredMode(view *host.View, adapter hw.Adapter, port hw.Port) Mode {
	if !MayBeDualMode(adapter) || adapter.Family.RDMAModule != "mlx4_ib" {
		return ""
	}
	var settings []string
	for _, file := range view.Glob("/etc/modprobe.d/*.conf") {
		if match := portTypeOption().FindStringSubmatch(view.Text(file)); match != nil {
			settings = strings.Split(match[1], ",")
		}
	}
	for line := range strings.Lines(view.Text("/etc/rdma/mlx4.conf")) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasSuffix(adapter.Address, fields[0]) {
			settings = fields[1:]
		}
	}
	for _, mode := range []Mode{InfiniBand, Ethernet} {
		if strings.Contains(view.Text(mlx4RuleFile(adapter)), mode.mlx4Command(port)) {
			return mode
		}
	}
	for _, mode := range []Mode{InfiniBand, Ethernet} {
		if port.Number >= 1 && port.Number <= len(settings) && slices.Contains([]string{mode.word(), mode.number()}, settings[port.Number-1]) {
			return mode
		}
	}
	return ""
}

// writeSysfs plans a write to one of the kernel's files, which insist on the newline.
func writeSysfs(summary, file, value string) change.Action {
	return change.Run(summary, "sh", "-c", `echo "$1" >"$2"`, "sh", value, file)
}

// PlanPortMode plans those of the wanted ports that are dual-mode into one mode. It reports whether mlx5 firmware
// is changed, which needs mstconfig and takes effect only after a reboot.
func PlanPortMode(s *hw.Survey, wanted []hw.Port, mode Mode) (actions []change.Action, firmware bool) {
	for _, adapter := range s.Adapters {
		device, _ := s.DeviceOf(adapter)
		ports := portsToSwitch(s, device, wanted)
		// mlx4 refuses port 1 as Ethernet while port 2 is InfiniBand.
		if mode == Ethernet {
			slices.Reverse(ports)
		}
		for _, port := range ports {
			if !MayBeDualMode(adapter) || modeOf(port) == mode {
				continue
			}
			summary, back := fmt.Sprintf("Switch %s to %s", port, mode), fmt.Sprintf("Switch %s back to %s", port, modeOf(port))
			var action change.Action
			if adapter.Family.RDMAModule == "mlx4_ib" {
				file := fmt.Sprintf("%s/%s/mlx4_port%d", host.PCIDevices, adapter.Address, port.Number)
				action = writeSysfs(summary, file, mode.word()).UndoneBy(writeSysfs(back, file, modeOf(port).word()))
			} else {
				// Each of an mlx5 card's ports is a PCI function of its own.
				set := func(summary string, m Mode) change.Action {
					return change.Run(summary, "mstconfig", "--dev", adapter.Address, "--yes", "set",
						fmt.Sprintf("LINK_TYPE_P%c=%s", adapter.Address[len(adapter.Address)-1]+1, m.number()))
				}
				action, firmware = set(summary, mode).UndoneBy(set(back+", from the next boot", modeOf(port))), true
				action.Risks = []change.Risk{{Name: RiskChangeFirmware,
					Warning: "This writes a setting into the adapter's firmware. It stays with the card, and needs a reboot."}}
			}
			if port.Active() {
				action.Risks = append(action.Risks,
					change.Risk{Name: RiskChangeNetwork, Warning: port.String() + " is in use, and switching it cuts everything that runs over it."})
			}
			actions = append(actions, action)
		}
		if MayBeDualMode(adapter) && adapter.Family.RDMAModule == "mlx4_ib" && len(ports) > 0 {
			actions = append(actions, keepMlx4Mode(s.View, adapter, ports, mode)...)
		}
	}
	return actions, firmware
}

// portsToSwitch lists a device's wanted ports, and with them its spare one: mlx4 cannot mix the modes at will.
func portsToSwitch(s *hw.Survey, device hw.Device, wanted []hw.Port) []hw.Port {
	isWanted := func(port hw.Port) bool {
		return slices.ContainsFunc(wanted, func(other hw.Port) bool { return other.Name() == port.Name() })
	}
	if !slices.ContainsFunc(device.Ports, isWanted) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(device.Ports), func(port hw.Port) bool { return !isWanted(port) && s.Role(port) != hw.Spare })
}

func mlx4RuleFile(adapter hw.Adapter) string {
	return "/etc/udev/rules.d/90-rdma-setup-mlx4-" + strings.ReplaceAll(adapter.Address, ":", "-") + ".rules"
}

// mlx4Command is the shell that puts a port in the mode, from a udev rule for its card.
func (m Mode) mlx4Command(port hw.Port) string {
	return fmt.Sprintf("echo %s >/sys%%p/mlx4_port%d", m.word(), port.Number)
}

// keepMlx4Mode has udev switch a card's ports at every boot, in the given order. The driver's own option would not do:
// it holds for all cards alike, and an initramfs loads the driver with its own old copy of the options.
func keepMlx4Mode(view *host.View, adapter hw.Adapter, ports []hw.Port, mode Mode) []change.Action {
	var commands []string
	for _, port := range ports {
		commands = append(commands, mode.mlx4Command(port))
	}
	rule := assets.Render("mlx4-mode.rules", map[string]string{"Address": adapter.Address, "Script": strings.Join(commands, "; ")})
	return change.EnsureFile(view, "Set that mode at every boot, through udev", mlx4RuleFile(adapter), rule)
}
