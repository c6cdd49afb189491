package hw

import (
	"math"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
)

const deviceClass = "/sys/class/infiniband"

// Device is an RDMA device that a driver has registered. Its name says nothing about its driver: udev renames it.
type Device struct {
	Name       string
	PCIAddress string // empty for a software device
	Parent     string // the interface under a software device
	IWARP      bool
	Ports      []Port

	model model
	// physical is the PCI address of the function that a virtual one belongs to. Only the host can see it.
	physical string
}

// Port is one socket of a device. A field that could not be read is empty.
type Port struct {
	Device     string
	Number     int
	State      string // DOWN, INIT, ARMED or ACTIVE
	Physical   string // LinkUp, Polling, Disabled and so on
	InfiniBand bool
	Rate       string
	GIDs       []GID
}

// WasRead reports whether the port's state is one that the kernel gives.
func (p Port) WasRead() bool {
	return slices.Contains([]string{"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"}, p.State)
}

// GID is one of a port's addresses. On RoCE it mirrors an IP address of Interface.
type GID struct {
	Index     int
	Address   netip.Addr
	RoCEv2    bool
	Interface string
}

// DevicePatterns names every file that a survey reads of devices and their interfaces, for a copy made over ssh.
func DevicePatterns() []string {
	patterns := []string{"/proc/sys/kernel/hostname", "/proc/net/route", "/sys/module/siw/refcnt", "/sys/class/dmi/id/product_[fn]*",
		FormerNamesPath}
	for _, file := range []string{"node_type", "node_desc", "parent", "board_id", "hca_type", "device/uevent", "device/vendor",
		"device/device", "device/vpd", "device/physfn/uevent", "device/*_link_*", "device/net/*/dev_port", "ports/*/state",
		"ports/*/phys_state", "ports/*/link_layer", "ports/*/rate", "ports/*/counters/link_downed", "ports/*/gids/*",
		"ports/*/gid_attrs/*/*"} {
		patterns = append(patterns, deviceClass+"/*/"+file)
	}
	for _, file := range []string{"address", "mtu", "speed", "type", "flags", "uevent", "ifindex", "iflink", "parent", "phys_port_name",
		"master/uevent", "upper_*/ifindex", "lower_*/ifindex", "bonding/active_slave", "device/net/*/dev_port"} {
		patterns = append(patterns, netClass+"*/"+file)
	}
	return patterns
}

// Devices reads the machine's RDMA devices.
func Devices(view *host.View) []Device {
	return host.Gather(view, view.List(deviceClass), func(name string) Device { return readDevice(view, name) })
}

func readDevice(view *host.View, name string) Device {
	dir := view.Resolve(deviceClass + "/" + name)
	device := Device{Name: name, Parent: view.Text(dir + "/parent"), IWARP: label(view.Text(dir+"/node_type")) == "RNIC"}
	if device.Parent == "" {
		device.PCIAddress, device.physical = pciAddress(view, dir+"/device"), pciAddress(view, dir+"/device/physfn")
		device.model = readModel(view, device)
	}
	for _, number := range numbered(view, dir+"/ports") {
		device.Ports = append(device.Ports, readPort(view, name, path.Join(dir, "ports", strconv.Itoa(number)), number))
	}
	// Unlike rxe, siw does not name its interface. It is on no bus or, before Linux 5.10, says what it is.
	if device.IWARP && (device.PCIAddress == "" && view.Exists("/sys/module/siw") ||
		strings.HasPrefix(view.Text(dir+"/node_desc"), "Software iWARP")) {
		device.Parent, device.PCIAddress, device.model = device.Interface(view), "", ""
	}
	return device
}

// pciAddress names the function that a link leads to, or returns "". A copy made over ssh has only the function's files.
func pciAddress(view *host.View, link string) string {
	if address := view.LinkName(link); address != "" {
		return address
	}
	return host.Assignments([]byte(view.Text(link + "/uevent")))["PCI_SLOT_NAME"]
}

// SoftwareFamily is the family of a software device, and nil for an adapter.
func (d Device) SoftwareFamily() *Family {
	switch {
	case d.Parent == "":
		return nil
	case d.IWARP:
		return FamilyNamed("siw")
	}
	return FamilyNamed("rxe")
}

// Family is the line of adapters or software devices that the device belongs to, or nil if it is unknown.
func (d Device) Family(view *host.View) *Family {
	id := func(file string) string { return strings.TrimPrefix(view.Text(d.File("device/"+file)), "0x") }
	if e := entryFor(id("vendor"), id("device")); e != nil && d.Parent == "" {
		return &e.Family
	}
	return d.SoftwareFamily()
}

// Transport is what a port of the device speaks.
func (d Device) Transport(port Port) Transport {
	switch {
	case d.model.speaks(SRD):
		return SRD
	case port.InfiniBand:
		return InfiniBand
	case d.IWARP:
		return "iWARP"
	}
	return "RoCE"
}

// OmniPath reports whether the device is Omni-Path, whose ports call themselves InfiniBand.
func (d Device) OmniPath() bool { return d.model.speaks(OmniPath) }

// Interface is the network interface that carries an Ethernet device's traffic, or "".
func (d Device) Interface(view *host.View) string {
	if d.Parent != "" || len(d.Ports) == 0 || len(d.Ports[0].GIDs) == 0 {
		return d.Parent
	}
	gid := d.Ports[0].GIDs[0]
	if gid.Interface != "" {
		return gid.Interface
	}
	// An iWARP port's GID starts with its interface's hardware address.
	address := net.HardwareAddr(gid.Address.AsSlice()[:min(gid.Address.BitLen()/8, 6)]).String()
	for _, name := range view.List("/sys/class/net") {
		if view.Text("/sys/class/net/"+name+"/address") == address {
			return name
		}
	}
	return ""
}

// longestGIDGap ends the reading of a GID table, which fills from its start and can have a thousand slots.
// It applies only after an IPv4 address: in a container, the slots before its own all look empty.
const longestGIDGap = 64

func readPort(view *host.View, device, dir string, number int) Port {
	port := Port{
		Device:   device,
		Number:   number,
		State:    label(view.Text(dir + "/state")),
		Physical: label(view.Text(dir + "/phys_state")),
		Rate:     view.Text(dir + "/rate"),
	}
	// Kernels before 2.6.37 have no link_layer, and no RoCE either.
	layer := view.Text(dir + "/link_layer")
	port.InfiniBand = layer == "InfiniBand" || layer == "" && label(view.Text(dir+"/../../node_type")) == "CA"
	port.GIDs = readGIDs(view, dir, layer == "InfiniBand")
	return port
}

// readGIDs stops where no further address is likely, since a table can have hundreds of empty slots.
func readGIDs(view *host.View, dir string, isInfiniBand bool) (gids []GID) {
	end := math.MaxInt
	for _, index := range numbered(view, dir+"/gids") {
		if index > end {
			break
		}
		slot := strconv.Itoa(index)
		address, err := netip.ParseAddr(view.Text(dir + "/gids/" + slot))
		if err != nil || isEmptyGID(address) {
			continue
		}
		gid := GID{Index: index, Address: address.Unmap()}
		if isInfiniBand {
			end = index + 1 // beyond the port's own, there are only aliases
		} else {
			gid.RoCEv2 = view.Text(dir+"/gid_attrs/types/"+slot) == "RoCE v2"
			gid.Interface = view.Text(dir + "/gid_attrs/ndevs/" + slot)
			if address.Is4In6() || end != math.MaxInt {
				end = index + longestGIDGap
			}
		}
		gids = append(gids, gid)
	}
	return gids
}

// Active reports whether the port can carry traffic.
func (p Port) Active() bool { return p.State == "ACTIVE" }

// Linked reports whether the port has a cable with something at its other end.
func (p Port) Linked() bool { return p.Physical == "LinkUp" }

// GUID is an InfiniBand port's own identifier, spelt as opensm wants it, or "".
func (p Port) GUID() string {
	if len(p.GIDs) == 0 || !p.GIDs[0].Address.Is6() {
		return ""
	}
	return "0x" + strings.ReplaceAll(p.GIDs[0].Address.StringExpanded(), ":", "")[16:]
}

func (p Port) String() string { return p.Device + " port " + strconv.Itoa(p.Number) }

// label drops the number from sysfs values such as "4: ACTIVE".
func label(value string) string {
	_, name, _ := strings.Cut(value, ": ")
	return name
}

func numbered(view *host.View, dir string) []int {
	var numbers []int
	for _, name := range view.List(dir) {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}
