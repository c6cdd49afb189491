package hw

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"time"

	"rdma-setup/internal/host"
)

// Firmware is that of one card.
type Firmware struct {
	PCIAddress string   `json:"pci_address"`
	Card       string   `json:"card"`
	Devices    []string `json:"devices"`
	// BoardID names the exact model. Only versions of one board can be compared, and only its own images fit it.
	BoardID string `json:"board_id"`
	Running string `json:"running"`
	// Stored is the version in the card's flash, or "" where its driver does not say.
	Stored string `json:"stored"`
}

// Waiting reports whether the card holds other firmware than it runs.
func (f Firmware) Waiting() bool { return f.Stored != "" && f.Running != "" && f.Stored != f.Running }

var firmwareQuery = host.Query{Words: []string{"devlink", "dev", "info"}, Deadline: 20 * time.Second}

// devlinkVersions are one device's. Each driver has its own names for them.
type devlinkVersions struct{ Fixed, Running, Stored map[string]string }

// Firmware lists each card once. A virtual function has none of its own.
func (s *Survey) Firmware(ctx context.Context) []Firmware {
	var devlink struct {
		Info map[string]struct{ Versions devlinkVersions }
	}
	output, _ := host.Allow(s.View, firmwareQuery).Query(ctx, "devlink", "-j", "dev", "info")
	_ = json.Unmarshal([]byte(output), &devlink) // without it, only the stored version is unknown
	cards := []Firmware{}
	for _, device := range s.Devices {
		if len(device.Ports) == 0 || s.isShareOfOwnCard(s.AdapterOf(device.Name)) {
			continue
		}
		function := s.FunctionOf(device.Ports[0])
		versions := devlink.Info[s.devlinkName(device, function)].Versions
		card := Firmware{PCIAddress: device.PCIAddress, Card: device.Card(), Devices: []string{device.Name},
			BoardID: cmp.Or(s.Text(device.File("board_id")), versions.Fixed["fw.psid"], versions.Fixed["board.id"])}
		card.Running, card.Stored = versions.main()
		if device.Parent == "" {
			card.Running = cmp.Or(card.Running, s.Text(device.File("fw_ver")))
		}
		isSame := func(other Firmware) bool { return device.SharesCard(s.DeviceNamed(other.Devices[0])) }
		if i := slices.IndexFunc(cards, isSame); i >= 0 && device.Parent == "" {
			cards[i].Devices = append(cards[i].Devices, device.Name)
		} else if device.Parent == "" || card.Running != "" {
			cards = append(cards, card)
		}
	}
	return cards
}

func (s *Survey) devlinkName(device Device, function string) string {
	if device.PCIAddress != "" {
		return "pci/" + device.PCIAddress
	}
	return s.LinkName(function+"/subsystem") + "/" + path.Base(function)
}

// main picks the version that stands for the whole image, and takes both under the same name.
func (v devlinkVersions) main() (running, stored string) {
	for _, name := range []string{"fw.version", "fw.bundle_id", "fw", "fw.mgmt"} {
		if v.Running[name] != "" {
			return v.Running[name], v.Stored[name]
		}
	}
	return "", ""
}
