package hw

import (
	"cmp"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// A device's name is not its identity. The kernel numbers devices as it finds them, and udev then renames them if rdma-core's
// rule is installed. So whatever is stored goes by Survey.Socket, and this file finds the port behind a name from an earlier time.

// FormerNamesPath is where the names are noted that devices had until set-up let udev rename them.
const FormerNamesPath = change.StateDir + "/former-names.json"

// FormerNamesVersion is that of the file's format.
const FormerNamesVersion = 1

// FormerNames is that file.
type FormerNames struct {
	Version int `json:"version"`
	// Boot is the ID of the boot during which they were renamed.
	Boot string `json:"boot"`
	// Sockets is by the port's former name.
	Sockets map[string]string `json:"sockets"`
}

// ReadFormerNames reads the file. A machine that has none has no former names.
func ReadFormerNames(view *host.View) (FormerNames, error) {
	var names FormerNames
	err := change.LoadStored(view, FormerNamesPath, FormerNamesVersion, &names)
	return names, err
}

// persistentName matches what rdma_rename makes: the protocol, and then an onboard index, a slot, a PCI path or a GUID.
var persistentName = lazy.Regexp(`^(ib|opa|roce|iw|usnic|rdma)([osPp]\d|x[0-9a-f]{16})`)

// HasKernelName reports whether an adapter's device is still called as its driver called it, such as mlx5_0.
func (d Device) HasKernelName() bool {
	return d.PCIAddress != "" && !persistentName().MatchString(d.Name)
}

// RecallName tells the survey which socket a port had when it went by a name.
func (s *Survey) RecallName(name, socket string) { s.roles.socketOfName[name] = socket }

// PortsOnceNamed is PortsNamed for a name from an answer or a record, which the port may have lost since.
func (s *Survey) PortsOnceNamed(name string) []Port {
	if ports := s.PortsNamed(name); len(ports) > 0 {
		return ports
	}
	name = strings.TrimSuffix(name, "/1")
	noted, _ := ReadFormerNames(s.View) // the Network step reports a damaged file
	if socket := cmp.Or(noted.Sockets[name], s.roles.socketOfName[name]); socket != "" && socket != name {
		return s.PortsNamed(socket)
	}
	return s.onlyRenamedPort(name)
}

// onlyRenamedPort finds the port behind a name such as mlx4_0/2, if just one device has that driver and udev has renamed it.
func (s *Survey) onlyRenamedPort(name string) []Port {
	device, number, _ := strings.Cut(name, "/")
	driver, wasFirst := strings.CutSuffix(device, "0")
	candidates := slices.DeleteFunc(slices.Clone(s.Devices), func(d Device) bool {
		family := s.AdapterOf(d.Name).Family
		return family == nil || !strings.Contains(family.RDMAModule, strings.TrimSuffix(driver, "_"))
	})
	if !wasFirst || driver == "" || len(candidates) != 1 || candidates[0].HasKernelName() {
		return nil
	}
	return s.PortsNamed(candidates[0].Name + "/" + cmp.Or(number, "1"))
}

// SocketOfLabel finds the socket of a port that an earlier release stored as Port.String spells it. It is "" if that is unknown.
func (s *Survey) SocketOfLabel(label string) string {
	if ports := s.PortsOnceNamed(strings.Replace(label, " port ", "/", 1)); len(ports) == 1 {
		return s.Socket(ports[0])
	}
	return ""
}
