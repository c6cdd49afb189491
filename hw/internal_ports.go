package hw

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

func internal(purpose Purpose, reason string) Assignment {
	return Assignment{Role: Internal, Purpose: purpose, Reason: reason}
}

// internalPorts finds the ports that do not lead out of the node by themselves, by name.
func (s *Survey) internalPorts() map[string]Assignment {
	found := map[string]Assignment{}
	nvSwitchSlots := s.nvSwitchSlots()
	for _, device := range s.Devices {
		parent, isChild := s.deviceAt[device.physical]
		first := s.deviceAt[device.PCIAddress]
		for _, port := range device.Ports {
			switch {
			case isChild && device.physical != "":
				found[port.Name()] = internal(VirtualFunction, "is a virtual function of "+parent.Name)
			case slices.Contains(nvSwitchSlots, slotOf(device.PCIAddress)):
				found[port.Name()] = internal(NVSwitchPort, "leads only to this node's own NVSwitches")
			case port.InfiniBand && device.PCIAddress != "" && first.Name != device.Name:
				found[port.Name()] = internal(Plane, "manages one plane of "+first.Name)
			case s.represents(device, port):
				found[port.Name()] = internal(Representor, "stands for a virtual function in the card's own switch")
			}
		}
	}
	for _, members := range s.BondsAcrossDevices() {
		for _, link := range members[1:] {
			bond, _ := link.Bond()
			found[link.Port.Name()] = internal(BondMember, "stands by for "+members[0].Port.Name()+" in "+bond.Name)
		}
	}
	return found
}

// nvSwitchSlots finds the cards that manage NVSwitches. Only some of such a card's functions carry the mark.
func (s *Survey) nvSwitchSlots() []string {
	// Reading a card's product data is slow. These links run no faster than this, on a ConnectX-7 or later.
	const fastest, oldestCard = 100, 400
	var slots []string
	for _, device := range s.Devices {
		mayBe := slices.ContainsFunc(device.Ports, func(p Port) bool { return p.InfiniBand && s.Gbps(p) <= fastest })
		if !mayBe || cmp.Or(device.model.topGbps(), oldestCard) < oldestCard || device.PCIAddress == "" || device.physical != "" {
			continue
		}
		if data, _ := s.Read(device.File("device/vpd")); bytes.Contains(data, []byte("SW_MNG")) {
			slots = append(slots, slotOf(device.PCIAddress))
		}
	}
	return slots
}

var representorName = lazy.Regexp(`^(c\d+)?pf\d+((vf|sf)\d+)?$`)

func isRepresentor(view *host.View, name string) bool {
	return representorName().MatchString(view.Text(netClass + name + "/phys_port_name"))
}

// represents reports whether a port is a switchdev representor. A device in that mode has a port for each,
// and its sockets are the few that have GIDs of their own: the first, or one for each plane.
func (s *Survey) represents(device Device, port Port) bool {
	const mostSockets = 4 // on any card
	if port.InfiniBand || device.Parent != "" {
		return false
	}
	link, linked := s.LinkOf(port)
	if linked && isRepresentor(s.View, link.Name) {
		return true
	}
	if len(device.Ports) <= mostSockets {
		return false
	}
	first, _ := s.LinkOf(device.Ports[0])
	isPlane := func(p Port) bool {
		own, ok := s.LinkOf(p)
		return ok && p.Number > 1 && p.Active() && own.Name != first.Name && !isRepresentor(s.View, own.Name)
	}
	if port.Number == 1 {
		return len(port.GIDs) == 0 && slices.ContainsFunc(device.Ports, isPlane)
	}
	return !isPlane(port)
}

// BondsAcrossDevices lists the members of each bond that has more than one RDMA port under it.
// The member that can carry RDMA comes first: Linux gives the bond's addresses only to an active one.
func (s *Survey) BondsAcrossDevices() [][]Link {
	var names []string
	members := map[string][]Link{}
	for _, link := range s.Links {
		if bond, ok := link.Bond(); ok {
			if members[bond.Name] == nil {
				names = append(names, bond.Name)
			}
			members[bond.Name] = append(members[bond.Name], link)
		}
	}
	var bonds [][]Link
	for _, name := range names {
		active := s.Text(netClass + name + "/bonding/active_slave")
		rank := func(link Link) int {
			switch {
			case !link.Port.Active():
				return 3
			case active != "" && link.Device.ownInterface(s.View, link.Port) == active:
				return 0
			case len(link.RoutableGIDs()) > 0:
				return 1
			}
			return 2
		}
		if len(members[name]) > 1 {
			slices.SortStableFunc(members[name], func(a, b Link) int { return rank(a) - rank(b) })
			bonds = append(bonds, members[name])
		}
	}
	return bonds
}

// BondedInHardware counts the members of a bond that one RDMA device sends over at once. It is 0 without such a bond.
func (s *Survey) BondedInHardware(link Link) int {
	bond, ok := link.Bond()
	isOtherMember := func(other Link) bool { return other.Carries(bond.Name) && other.Port.Name() != link.Port.Name() }
	if !ok || slices.ContainsFunc(s.Links, isOtherMember) || strings.HasPrefix(s.Text(netClass+bond.Name+"/bonding/mode"), "active-backup") {
		return 0
	}
	return len(bond.Below)
}

// internalAdapter places an adapter that needs no device of its own. For any other it returns nothing.
func (s *Survey) internalAdapter(adapter Adapter) Assignment {
	dir := host.PCIDevices + "/" + adapter.Address
	if parent, ok := s.deviceAt[s.LinkName(dir+"/physfn")]; ok && parent.PCIAddress != "" {
		return internal(VirtualFunction, "is a virtual function of "+parent.Name)
	}
	// A card that bonds its ports in hardware keeps one RDMA device for them all.
	for _, name := range s.List(dir + "/net") {
		master := s.Interface(name).master
		for _, link := range s.Links {
			if bond, ok := link.Bond(); ok && bond.Name == master && link.Device.model == adapter.model() {
				return internal(BondMember, "is bonded into "+link.Device.Name+" through "+master)
			}
		}
	}
	return Assignment{}
}
