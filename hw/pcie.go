package hw

import (
	"encoding/binary"
	"fmt"
	"path"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// SlotEfficiency is the share of a PCIe link that is left after its packets' headers and acknowledgements.
const SlotEfficiency = 0.82

// PCIeLink is how a card is connected to its slot. It is zero where the kernel does not say, as in a virtual machine.
type PCIeLink struct {
	Speed, MaxSpeed float64 // GT/s
	Width, MaxWidth int
}

func readLink(view *host.View, dir string) PCIeLink {
	speed := func(file string) float64 {
		number, _, _ := strings.Cut(view.Text(dir+"/"+file), " ")
		value, _ := strconv.ParseFloat(number, 64)
		return value
	}
	return PCIeLink{speed("current_link_speed"), speed("max_link_speed"), view.Int(dir + "/current_link_width"),
		view.Int(dir + "/max_link_width")}
}

// Known reports whether the link could be read.
func (l PCIeLink) Known() bool { return l.Speed > 0 && l.Width > 0 }

// Downgraded reports whether the slot gives the card less than it can use.
func (l PCIeLink) Downgraded() bool {
	return l.Known() && (l.Speed < l.MaxSpeed || l.Width < l.MaxWidth)
}

func (l PCIeLink) String() string {
	link := fmt.Sprintf("%g GT/s x%d", l.Speed, l.Width)
	if l.Downgraded() {
		link += fmt.Sprintf(", though the card can do %g GT/s x%d", l.MaxSpeed, l.MaxWidth)
	}
	return link
}

// Gbps is the link's data rate after encoding, before the headers of its packets.
func (l PCIeLink) Gbps() float64 {
	if l.Speed <= 5 {
		return l.Speed * float64(l.Width) * 8 / 10
	}
	return l.Speed * float64(l.Width) * 128 / 130
}

// Slot is the narrowest PCIe link between a device and the processor.
func (d Device) Slot(view *host.View) PCIeLink {
	if !d.model.hasSlot() {
		return PCIeLink{}
	}
	dir := view.Resolve(d.File("device"))
	slot := readLink(view, dir)
	for _, bridge := range bridgesAbove(dir) {
		if hop := readLink(view, bridge); hop.Known() && hop.Gbps() < slot.Gbps() {
			slot.Speed, slot.Width = hop.Speed, hop.Width
		}
	}
	return slot
}

var bridgeName = lazy.Regexp(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// bridgesAbove lists the folders of the bridges between a function and the root, nearest first.
func bridgesAbove(dir string) []string {
	var bridges []string
	for dir = path.Dir(dir); bridgeName().MatchString(path.Base(dir)); dir = path.Dir(dir) {
		bridges = append(bridges, dir)
	}
	return bridges
}

// packetSizes are in bytes. They are zero where unknown: only root may read that far into a function's registers.
type packetSizes struct{ payload, maxPayload, readRequest int }

func readPacketSizes(view *host.View, dir string) packetSizes {
	const firstCapability, express, mostCapabilities = 0x34, 0x10, 48
	config, _ := view.Read(dir + "/config")
	if len(config) < 256 {
		return packetSizes{}
	}
	at := int(config[firstCapability])
	for range mostCapabilities {
		if at == 0 || at+10 > len(config) {
			break
		}
		if config[at] == express {
			control := binary.LittleEndian.Uint16(config[at+8:])
			return packetSizes{128 << (control >> 5 & 7), 128 << (config[at+4] & 7), 128 << (control >> 12 & 7)}
		}
		at = int(config[at+1])
	}
	return packetSizes{}
}

// ReadRequest is how many bytes the function in a folder may read at a time, or 0 if that is unknown.
func ReadRequest(view *host.View, dir string) int { return readPacketSizes(view, dir).readRequest }

// AccessControl is the control register of a bridge's Access Control Services. It is 0 if it has none, or that is unknown.
func AccessControl(view *host.View, dir string) uint16 {
	const acs, mostCapabilities = 0x000d, 480
	config, _ := view.Read(dir + "/config")
	at := 0x100
	for range mostCapabilities {
		if at < 0x100 || at+8 > len(config) {
			break
		}
		header := binary.LittleEndian.Uint32(config[at:])
		if header&0xffff == acs {
			return binary.LittleEndian.Uint16(config[at+6:])
		}
		at = int(header >> 20)
	}
	return 0
}

// Redirects holds the bits of that register that keep a bridge's devices from talking directly:
// request redirect, completion redirect and egress control.
const Redirects = 1<<2 | 1<<3 | 1<<5

func redirectsPeers(view *host.View, dir string) bool { return AccessControl(view, dir)&Redirects != 0 }

// Translated reports whether the IOMMU translates the addresses of the function in a folder.
func Translated(view *host.View, dir string) bool {
	return strings.HasPrefix(view.Text(dir+"/iommu_group/type"), "DMA")
}
