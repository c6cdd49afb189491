package hw

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Survey is a machine's RDMA hardware, read once for all the checks.
type Survey struct {
	*host.View
	// Adapters leaves out those that are handed to virtual machines.
	Adapters, PassedThrough []Adapter
	Devices                 []Device
	Links                   []Link
	// Software holds the software devices that the machine is set up to have, by interface.
	Software map[string]*Family
}

// Link is the network interface of an RDMA port: its Ethernet interface, or its IPoIB one.
type Link struct {
	Name   string
	Device Device
	Port   Port
	Up     bool // switched on, whatever the cable does
	MTU    int
	Mode   string // IPoIB's: datagram or connected
	// Networks are its routable addresses. From files alone, one may be only the network that a route names.
	Networks []netip.Prefix
}

var softwareUnit = regexp.MustCompile(`rdma-setup-(rxe|siw)-(.+)\.service$`)

// NewSurvey reads a machine.
func NewSurvey(view *host.View) *Survey {
	s := &Survey{View: view, Devices: Devices(view), Software: map[string]*Family{}}
	for _, adapter := range Adapters(view) {
		if strings.HasSuffix(strings.ReplaceAll(adapter.Driver, "_", "-"), "vfio-pci") || adapter.Driver == "pci-stub" {
			s.PassedThrough = append(s.PassedThrough, adapter)
		} else {
			s.Adapters = append(s.Adapters, adapter)
		}
	}
	for _, unit := range view.List("/etc/systemd/system") {
		if match := softwareUnit.FindStringSubmatch(unit); match != nil {
			s.Software[match[2]] = FamilyNamed(match[1])
		}
	}
	addresses, routes := view.Addresses(), view.Routes()
	for _, device := range s.Devices {
		if family := device.SoftwareFamily(); family != nil {
			s.Software[device.Parent] = family
		}
		for _, port := range device.Ports {
			if link := ReadLink(view, device.interfaceOf(view, port), addresses, routes); link.Name != "" {
				link.Device, link.Port = device, port
				link.addFromGIDs()
				s.Links = append(s.Links, link)
			}
		}
	}
	return s
}

// ReadLink reads one network interface.
func ReadLink(view *host.View, name string, addresses []host.Address, routes []host.Route) Link {
	const flagUp = 1
	dir := "/sys/class/net/" + name
	link := Link{Name: name, Up: view.Text(dir+"/flags") == "" || view.Int(dir+"/flags")&flagUp != 0, MTU: view.Int(dir + "/mtu"), Mode: view.Text(dir + "/mode")}
	// A VLAN, a bond or a bridge above the interface holds the address in its place.
	carriers := []string{name, view.LinkName(dir + "/master")}
	for _, entry := range view.List(dir) {
		if upper, ok := strings.CutPrefix(entry, "upper_"); ok {
			carriers = append(carriers, upper)
		}
	}
	for _, address := range addresses {
		if slices.Contains(carriers, address.Interface) && address.Prefix.Addr().IsGlobalUnicast() {
			link.Networks = append(link.Networks, address.Prefix)
		}
	}
	for _, route := range routes {
		if len(addresses) == 0 && slices.Contains(carriers, route.Interface) && route.Direct && route.To.Addr().IsGlobalUnicast() {
			link.Networks = append(link.Networks, route.To)
		}
	}
	return link
}

func (l *Link) addFromGIDs() {
	for _, gid := range l.RoutableGIDs() {
		if i := slices.IndexFunc(l.Networks, func(n netip.Prefix) bool { return n.Contains(gid.Address) }); i < 0 {
			l.Networks = append(l.Networks, netip.PrefixFrom(gid.Address, gid.Address.BitLen()))
		} else if l.Networks[i] == l.Networks[i].Masked() {
			l.Networks[i] = netip.PrefixFrom(gid.Address, l.Networks[i].Bits())
		}
	}
}

// IsRoCE reports whether the link's GIDs mirror its IP addresses.
func (l Link) IsRoCE() bool { return !l.Port.InfiniBand && !l.Device.IWARP }

// RoutableGIDs are those of a RoCE link that work beyond its own cable.
func (l Link) RoutableGIDs() []GID {
	return slices.DeleteFunc(slices.Clone(l.Port.GIDs), func(gid GID) bool { return !l.IsRoCE() || !gid.Address.IsGlobalUnicast() })
}

func (d Device) interfaceOf(view *host.View, port Port) string {
	if len(port.GIDs) > 0 && port.GIDs[0].Interface != "" {
		return port.GIDs[0].Interface
	}
	dir := deviceClass + "/" + d.Name + "/device/net/"
	for _, name := range view.List(dir) {
		// A partition's interface is a child of the port's own.
		if d.Parent == "" && view.Int(dir+name+"/dev_port") == port.Number-1 && !view.Exists(dir+name+"/parent") {
			return name
		}
	}
	if port.InfiniBand {
		return ""
	}
	return d.Interface(view)
}

// Ports lists every port.
func (s *Survey) Ports() []Port {
	var ports []Port
	for _, device := range s.Devices {
		ports = append(ports, device.Ports...)
	}
	return ports
}

// Works reports whether any port is active. Beside one that is, an idle port or adapter is only a spare.
func (s *Survey) Works() bool { return slices.ContainsFunc(s.Ports(), Port.Active) }

// DeviceOf finds an adapter's device.
func (s *Survey) DeviceOf(adapter Adapter) (Device, bool) {
	if i := slices.IndexFunc(s.Devices, func(d Device) bool { return d.PCIAddress == adapter.Address }); i >= 0 {
		return s.Devices[i], true
	}
	return Device{}, false
}

// AdapterOf finds the adapter behind a device. A software device has none, and gets the zero Adapter.
func (s *Survey) AdapterOf(device string) Adapter {
	for _, adapter := range s.Adapters {
		if d, ok := s.DeviceOf(adapter); ok && d.Name == device {
			return adapter
		}
	}
	return Adapter{}
}

// Spare reports whether an adapter is idle beside one that works.
func (s *Survey) Spare(adapter Adapter) bool {
	device, _ := s.DeviceOf(adapter)
	return s.Works() && !slices.ContainsFunc(device.Ports, Port.Active)
}

// Families lists the drivers that the machine needs, each with whether only spare adapters need it.
func (s *Survey) Families() (families []*Family, spare map[*Family]bool) {
	needed := map[*Family]bool{}
	for _, adapter := range s.Adapters {
		needed[adapter.Family] = needed[adapter.Family] || !s.Spare(adapter)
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

// File is the path of one of a port's files.
func (p Port) File(name string) string {
	return fmt.Sprintf("%s/%s/ports/%d/%s", deviceClass, p.Device, p.Number, name)
}

// File is the path of one of a device's files.
func (d Device) File(name string) string { return deviceClass + "/" + d.Name + "/" + name }

// Cloud names the cloud that the firmware says the machine is in, or returns "".
func Cloud(view *host.View) string {
	const azureTag = "7783-7084-3265-9085-8269-3286-77"
	firmware := ""
	for _, file := range []string{"sys_vendor", "product_name", "chassis_asset_tag"} {
		firmware += view.Text("/sys/class/dmi/id/"+file) + "\n"
	}
	for _, cloud := range [][2]string{{"Alibaba Cloud", "Alibaba Cloud"}, {"Amazon EC2", "Amazon EC2"}, {azureTag, "Azure"}, {"Microsoft Corporation", "Azure or Hyper-V"},
		{"Google", "Google Cloud"}, {"OracleCloud", "Oracle Cloud"}, {"Tencent Cloud", "Tencent Cloud"}, {"HUAWEICLOUD", "Huawei Cloud"}} {
		if strings.Contains(firmware, cloud[0]) {
			return cloud[1]
		}
	}
	return ""
}
