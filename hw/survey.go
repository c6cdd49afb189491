package hw

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Survey is the one model of a machine's RDMA hardware. The steps, doctor and the benchmark all go by it.
type Survey struct {
	*host.View
	// Adapters leaves out those that are handed to virtual machines.
	Adapters, PassedThrough []Adapter
	Devices                 []Device
	Links                   []Link
	// Software holds the software devices that the machine is set up to have, by interface.
	Software map[string]*Family
	// WantedSoftware is the kind of software device that set-up is to use, or nil where there is an adapter.
	WantedSoftware *Family
	// Expected are the drivers that an image is made for, whose adapters are not here.
	Expected []*Family
	// Cabled holds the interfaces whose cables set-up has followed, each with the address that it was given, if any.
	// Such a rail reaches the nodes in its own network, and no others.
	Cabled map[string]netip.Prefix

	// A card can have hundreds of virtual functions, so nothing searches these lists.
	deviceAt    map[string]Device  // by PCI address
	deviceNamed map[string]Device  // by name
	adapterOf   map[string]Adapter // by device
	linkOf      map[string]Link    // by the port's name
	gbps        map[string]float64 // by the port's name, as far as they have been read
	gpus        []string
	interfaces  *interfaces
	roles       *roleBook
}

var softwareUnit = lazy.Regexp(`rdma-setup-(rxe|siw)-(.+)\.service$`)

// NewSurvey reads a machine.
func NewSurvey(view *host.View) *Survey {
	var functions []host.PCIFunction
	adapters := host.Meanwhile(view, func() []Adapter {
		functions = view.PCI()
		return adaptersAmong(view, functions)
	})
	s := &Survey{
		View: view, Devices: Devices(view), Software: map[string]*Family{},
		deviceAt: map[string]Device{}, deviceNamed: map[string]Device{}, adapterOf: map[string]Adapter{}, linkOf: map[string]Link{},
		gbps: map[string]float64{}, interfaces: newInterfaces(view),
		roles: &roleBook{corrected: map[string]Role{}, socketOfName: map[string]string{}},
	}
	slices.SortStableFunc(s.Devices, byCard)
	for _, unit := range view.List("/etc/systemd/system") {
		if match := softwareUnit().FindStringSubmatch(unit); match != nil {
			s.Software[match[2]] = FamilyNamed(match[1])
		}
	}
	for i, own := range host.Gather(view, s.Devices, s.interfaces.ofPorts) {
		s.addDevice(s.Devices[i], own)
	}
	for _, adapter := range adapters() {
		s.addAdapter(adapter)
	}
	for _, function := range functions {
		if isGPU(function) {
			s.gpus = append(s.gpus, function.Address)
		}
	}
	return s
}

// addDevice takes a device with the interface of each of its ports.
func (s *Survey) addDevice(device Device, own []Interface) {
	s.deviceNamed[device.Name] = device
	if _, taken := s.deviceAt[device.PCIAddress]; !taken {
		s.deviceAt[device.PCIAddress] = device
	}
	if family := device.SoftwareFamily(); family != nil {
		s.Software[device.Parent] = family
	}
	for i, port := range device.Ports {
		if own[i].Name != "" {
			link := s.interfaces.linkOf(device, port, own[i])
			s.Links, s.linkOf[port.Name()] = append(s.Links, link), link
		}
	}
}

func (s *Survey) addAdapter(adapter Adapter) {
	if adapter.passedThrough() {
		s.PassedThrough = append(s.PassedThrough, adapter)
		return
	}
	s.Adapters = append(s.Adapters, adapter)
	if device, ok := s.DeviceOf(adapter); ok {
		s.adapterOf[device.Name] = adapter
	}
}

// Include adds adapters that are known only from a paste.
func (s *Survey) Include(adapters []Adapter) {
	for _, adapter := range adapters {
		if !slices.ContainsFunc(s.Adapters, func(known Adapter) bool { return strings.HasSuffix(known.Address, adapter.Address) }) {
			s.addAdapter(adapter)
		}
	}
}

// Ports lists every port, in the order of their cards.
func (s *Survey) Ports() []Port {
	var ports []Port
	for _, device := range s.Devices {
		ports = append(ports, device.Ports...)
	}
	return ports
}

// Works reports whether any port is active, even one that only serves management. See also [Survey.FabricWorks].
func (s *Survey) Works() bool { return slices.ContainsFunc(s.Ports(), Port.Active) }

// NeedsAddress reports whether a port finds the other end by its IP address, as RoCE and iWARP do.
func (s *Survey) NeedsAddress(port Port) bool {
	return !port.InfiniBand && s.DeviceNamed(port.Device).Transport(port) != SRD
}

// DeviceNamed finds a device by its name, or returns the zero Device.
func (s *Survey) DeviceNamed(name string) Device { return s.deviceNamed[name] }

// LinkOf finds a port's network interface.
func (s *Survey) LinkOf(port Port) (Link, bool) {
	link, ok := s.linkOf[port.Name()]
	return link, ok
}

// DeviceOf finds an adapter's device.
func (s *Survey) DeviceOf(adapter Adapter) (Device, bool) {
	device, ok := s.deviceAt[adapter.Address]
	return device, ok
}

// AdapterOf finds the adapter behind a device. A software device has none, and gets the zero Adapter.
func (s *Survey) AdapterOf(device string) Adapter {
	return s.adapterOf[device]
}

// IsVirtual reports whether a port is a virtual function's. Its model tells that also where its adapter is out of sight.
func (s *Survey) IsVirtual(port Port) bool {
	return s.AdapterOf(port.Device).Virtual || s.DeviceNamed(port.Device).model.virtual()
}

// spare reports whether the fabric can do without an adapter.
func (s *Survey) spare(adapter Adapter) bool {
	device, has := s.DeviceOf(adapter)
	if !has {
		// It has no role where a partial copy does not say which devices are its own.
		role := s.AdapterAssignment(adapter).Role
		return role != Fabric && role != ""
	}
	return !slices.ContainsFunc(device.Ports, func(port Port) bool { return s.Role(port) == Fabric || s.Role(port) == Secondary })
}

// Families lists the drivers that the machine needs, each with whether only spare adapters need it.
func (s *Survey) Families() (families []*Family, spare map[*Family]bool) {
	needed := map[*Family]bool{}
	for _, adapter := range s.Adapters {
		needed[adapter.Family] = needed[adapter.Family] || !s.spare(adapter)
	}
	for _, family := range s.Software {
		needed[family] = true
	}
	spare = map[*Family]bool{}
	for _, family := range Families() {
		if isNeeded, present := needed[family]; present {
			families, spare[family] = append(families, family), !isNeeded
		}
	}
	return families, spare
}

// Drivers lists the families that set-up must provide for: the adapters', in their order, or the wanted software device's.
func (s *Survey) Drivers() []*Family {
	families := slices.Clone(s.Expected)
	for _, adapter := range s.Adapters {
		if !slices.Contains(families, adapter.Family) {
			families = append(families, adapter.Family)
		}
	}
	if s.WantedSoftware != nil {
		families = append(families, s.WantedSoftware)
	}
	return families
}

// HasInfiniBand goes by the ports where there are any, and until the driver is loaded by the adapters' PCI class.
func (s *Survey) HasInfiniBand() bool {
	if ports := s.Ports(); len(ports) > 0 {
		return slices.ContainsFunc(ports, func(p Port) bool { return p.InfiniBand })
	}
	return slices.ContainsFunc(s.Adapters, Adapter.InfiniBandClass) ||
		slices.ContainsFunc(s.Expected, func(f *Family) bool { return slices.Contains(f.Transports, InfiniBand) })
}

// File is the path of one of a port's files.
func (p Port) File(name string) string {
	return fmt.Sprintf("%s/%s/ports/%d/%s", deviceClass, p.Device, p.Number, name)
}

// File is the path of one of a device's files.
func (d Device) File(name string) string { return deviceClass + "/" + d.Name + "/" + name }
