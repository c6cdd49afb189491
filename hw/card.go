package hw

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

var cards = assets.Table[struct {
	EthernetOnly []string            `toml:"ethernet_only"`
	Virtual      []string            `toml:"virtual"`
	NoSlot       []string            `toml:"no_slot"`
	Gbps         map[string][]string `toml:"gbps"`
}]("cards.toml")

// model is a card's PCI ID, such as "15b3:1021". It is empty where it is unknown.
type model string

func (a Adapter) model() model { return model(a.Vendor + ":" + a.Device) }

// readModel also knows a device whose PCI files are out of sight: Mellanox's type is the ID in decimal.
func readModel(view *host.View, device Device) model {
	id := func(file string) string { return strings.TrimPrefix(view.Text(device.File("device/"+file)), "0x") }
	if vendor := id("vendor"); vendor != "" {
		return model(vendor + ":" + id("device"))
	}
	if number, err := strconv.Atoi(strings.TrimPrefix(view.Text(device.File("hca_type")), "MT")); err == nil {
		return model(fmt.Sprintf("15b3:%04x", number))
	}
	return ""
}

// topGbps is the most that one port of the model can carry, or 0 if it is not listed.
func (m model) topGbps() (top float64) {
	for speed, ids := range cards().Gbps {
		if gbps, _ := strconv.ParseFloat(speed, 64); matchesAny(ids, string(m)) {
			top = max(top, gbps)
		}
	}
	return top
}

// entry is the catalogue's family for the model, or nil.
func (m model) entry() *entry {
	vendor, device, _ := strings.Cut(string(m), ":")
	return entryFor(vendor, device)
}

// name is the catalogue's name for the model, or "".
func (m model) name() string {
	if e := m.entry(); e != nil {
		return e.Devices[string(m)]
	}
	return ""
}

var virtualName = lazy.Regexp(`Virtual Function|\bVF\b`)

// virtual reports whether the model is an SR-IOV virtual function. It uses the ID and name, which are all that a guest sees.
func (m model) virtual() bool {
	return matchesAny(cards().Virtual, string(m)) || virtualName().MatchString(m.name())
}

func (m model) speaks(transport Transport) bool {
	e := m.entry()
	return e != nil && slices.Contains(e.Transports, transport)
}

func (m model) hasSlot() bool { return !matchesAny(cards().NoSlot, string(m)) }

// EthernetOnly reports whether the model is known never to speak InfiniBand.
func (a Adapter) EthernetOnly() bool { return matchesAny(cards().EthernetOnly, string(a.model())) }

// topGbps is the most that one of the adapter's ports can carry.
// An unlisted card is taken to have two ports of a standard speed that its PCIe link can feed.
func (a Adapter) topGbps() float64 {
	if listed := a.model().topGbps(); listed > 0 {
		return listed
	}
	bus := PCIeLink{Speed: a.Link.MaxSpeed, Width: a.Link.MaxWidth}.Gbps()
	for _, gbps := range []float64{400, 200, 100, 50, 25, 10} {
		if 2*gbps <= bus {
			return gbps
		}
	}
	return 0
}

var productName = lazy.Regexp(`BlueField(-\d)?|Connect(X(-\d+)?( Lx| Dx| Ex| Pro)?|-IB)|BCM\d+|E8\d\d|X722|Omni-Path|EFA|\bT\d{3,}`)

// Card is the few words by which people call the card behind a device, such as "ConnectX-7". It may be empty.
func (d Device) Card() string {
	if family := d.SoftwareFamily(); family != nil {
		return family.Software
	}
	return d.model.shortName()
}

func (m model) shortName() string {
	if name := productName().FindString(m.name()); name != "" {
		return name
	}
	if e := m.entry(); e != nil {
		return e.Name
	}
	return ""
}

// Card is the few words by which people call the adapter.
func (a Adapter) Card() string { return a.model().shortName() }

// SharesCard reports whether two devices are on one card.
func (d Device) SharesCard(other Device) bool {
	return d.PCIAddress != "" && slotOf(d.PCIAddress) == slotOf(other.PCIAddress)
}

// slotOf drops the function from a PCI address. Functions with the same slot are on one card.
func slotOf(address string) string {
	slot, _, _ := strings.Cut(address, ".")
	return slot
}
