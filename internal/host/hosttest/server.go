package hosttest

import (
	"cmp"
	"fmt"
	"math/bits"
	"net/netip"
	"strings"
)

// Card is one PCI function of a constructed server, with one port.
type Card struct {
	ID       string // Mellanox's device ID
	Gbps     int    // 0 for a port without a link
	Ethernet bool
	Address  string // with the size of its network
	// DefaultRoute makes it the way to the outside, and NoDevice leaves it without an RDMA device.
	DefaultRoute, NoDevice bool
	// More is further lines of the listing. DEV, PCI and NET stand for the card's three folders.
	More string
}

// Server lists a machine whose card N is the device mlx5_N, at bus N+1, with the interface ibN or ethN.
// Lines may be divided by semicolons.
func Server(cards ...Card) string {
	listing := "/etc/os-release: ID=debian\n/proc/sys/kernel/hostname: node\n"
	for n, card := range cards {
		link, class, layer, arp := fmt.Sprint("ib", n), "0207", "InfiniBand", 32
		if card.Ethernet {
			link, class, layer, arp = fmt.Sprint("eth", n), "0200", "Ethernet", 1
		}
		lines := fmt.Sprintf("/sys/bus/pci/devices/0000:%02x:00.0 -> PCI;PCI/vendor: 0x15b3;PCI/device: 0x%s;PCI/class: 0x%s00;"+
			"PCI/driver -> /sys/bus/pci/drivers/mlx5_core;PCI/net/%s/dev_port: 0;NET/type: %d;NET/flags: 0x1003;NET/mtu: 4200;",
			n+1, card.ID, class, link, arp)
		if !card.NoDevice {
			lines += "DEV/device -> PCI;DEV/ports/1/link_layer: " + layer + fmt.Sprintf(";DEV/ports/1/gids/0: fe80::2:c903:0:%x;", n+1) +
				card.port() + card.network(link)
		}
		listing += strings.NewReplacer(";", "\n", "DEV/", fmt.Sprint("/sys/class/infiniband/mlx5_", n, "/"), "NET", "/sys/class/net/"+link,
			"PCI", fmt.Sprintf("/sys/devices/pci0/0000:%02x:00.0", n+1)).Replace(lines + card.More + "\n")
	}
	return listing
}

func (c Card) port() string {
	if c.Gbps == 0 {
		return "DEV/ports/1/state: 1: DOWN;DEV/ports/1/phys_state: 2: Polling;DEV/ports/1/rate: 10 Gb/sec (4X SDR);"
	}
	generation := cmp.Or(map[int]string{200: "HDR", 400: "NDR", 800: "XDR"}[c.Gbps], "EDR")
	return fmt.Sprintf("DEV/ports/1/state: 4: ACTIVE;DEV/ports/1/phys_state: 5: LinkUp;DEV/ports/1/rate: %d Gb/sec (4X %s);",
		c.Gbps, generation)
}

func (c Card) network(link string) (lines string) {
	if c.DefaultRoute {
		lines = "/proc/net/route: " + link + " 00000000 016433C6 0003 0 0 0 00000000;"
	}
	if c.Address == "" {
		return lines
	}
	address := netip.MustParsePrefix(c.Address)
	to, mask := address.Masked().Addr().As4(), netip.PrefixFrom(netip.MustParseAddr("255.255.255.255"), address.Bits()).Masked().Addr().As4()
	lines += fmt.Sprintf("@ %s %s;/proc/net/route: %[1]s %[3]X 00000000 0001 0 0 0 %X;", link, address,
		[]byte{to[3], to[2], to[1], to[0]}, []byte{mask[3], mask[2], mask[1], mask[0]})
	if c.Ethernet {
		lines += "DEV/ports/1/gids/3: ::ffff:" + address.Addr().String() + ";DEV/ports/1/gid_attrs/types/3: RoCE v2;"
	}
	return lines
}

// The cards that servers commonly have.
var (
	Management = Card{ID: "1015", Gbps: 25, Ethernet: true, Address: "198.51.100.5/24", DefaultRoute: true}
	NDR        = Card{ID: "1021", Gbps: 400}
	RoCE       = Card{ID: "1021", Gbps: 400, Ethernet: true}
)

// At gives the card another speed. With 0 it has no link.
func (c Card) At(gbps int) Card {
	c.Gbps = gbps
	return c
}

// With adds lines to the card's listing.
func (c Card) With(lines string) Card {
	c.More += ";" + lines
	return c
}

// Addressed gives the card an address.
func (c Card) Addressed(address string) Card {
	c.Address = address
	return c
}

// Registers is a PCI function's configuration space, with a read-request size and, unless it is negative, an ACS control register.
func Registers(readRequest, accessControl int) []byte {
	const express, acs = 0x40, 0x100
	config := make([]byte, 4096)
	config[0x34], config[express] = express, 0x10
	config[express+9] = byte(bits.TrailingZeros(uint(readRequest/128)) << 4)
	if accessControl >= 0 {
		config[acs], config[acs+6] = 0x0d, byte(accessControl)
	}
	return config
}
