package explain

import (
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
)

// rdma link, ibdev2netdev and show_gids each print a row for a port or a GID.
var (
	rdmaLinkRow = lazy.Regexp(`(?i)^(?:link|\d+/\d+:) ` + deviceName + `/(\d{1,3}):? (.*\bstate .*)$`)
	netdevRow   = lazy.Regexp(`(?i)^(?:\S+:\S+ )?` + deviceName +
		`(?: \((MT\d+).* fw (\S+))? port (\d{1,3})(?: \((\w+) *\))? ==> ([\w.-]+) \((\w+)\)$`)
	showGIDsRow = lazy.Regexp(`(?i)^` + deviceName +
		`\s+(\d{1,3})\s+(\d{1,3})\s+((?:[0-9a-f]{4}:){7}[0-9a-f]{4})\s+(?:[\d.]+\s+)?v([12])(?:\s+([\w.-]+))?$`)
	gidCount = lazy.Regexp(`(?i)^n[_ ]gids[_ ]found=(\d+)$`)
)

// gidRow is a slot that show_gids has listed.
type gidRow struct {
	node *node
	port string
	slot int
}

func (p *portReader) readRow(line string) bool {
	// People line rows up with column, and write notes behind them.
	line, _, _ = strings.Cut(strings.Join(strings.Fields(line), " "), " #")
	if match := rdmaLinkRow().FindStringSubmatch(line); match != nil {
		p.readRDMALink(p.enterPort("rdma link", match[1], match[2], ""), strings.Fields(match[3]))
	} else if match := netdevRow().FindStringSubmatch(line); match != nil {
		p.readNetdev(match)
	} else if match := showGIDsRow().FindStringSubmatch(line); match != nil {
		port := p.enterPort("show_gids", match[1], match[2], match[3])
		slot, _ := strconv.Atoi(match[3])
		p.setGID(port, strconv.Itoa(slot), match[4], match[5] == "2", match[6])
		p.gidRows = append(p.gidRows, gidRow{p.node, port, slot})
	} else if match := gidCount().FindStringSubmatch(line); match != nil {
		if match[1] == strconv.Itoa(len(p.gidRows)) {
			p.markEmptySlots()
		}
		p.gidRows = nil
	} else {
		return false
	}
	p.leaveBlock()
	return true
}

func (p *portReader) enterPort(tool, device, number, slot string) (dir string) {
	p.enter(tool, device+"/"+number+"/"+slot)
	return deviceClass + device + "/ports/" + number
}

func (p *portReader) readRDMALink(port string, words []string) {
	for pair := range slices.Chunk(words, 2) {
		if len(pair) < 2 {
			return
		}
		switch name := strings.ToLower(pair[0]); name {
		case "state", "physical_state", "sm_lid":
			p.port = port
			p.readPortField(name, pair[1])
		case "subnet_prefix":
			p.node.set(port+"/link_layer", "InfiniBand")
		case "netdev":
			p.node.set(port+"/"+netdevFile, pair[1])
		}
	}
	// rdma gives every InfiniBand port a subnet prefix.
	if p.node.get(port+"/link_layer") == "" && p.node.get(port+"/"+netdevFile) != "" {
		p.node.set(port+"/link_layer", "Ethernet")
	}
}

func (p *portReader) readNetdev(match []string) {
	device, model, firmware, number, state, netdev, carrier := match[1], match[2], match[3], match[4], match[5], match[6], match[7]
	p.port = p.enterPort("ibdev2netdev", device, number, "")
	p.node.set(p.port+"/"+netdevFile, netdev)
	if model != "" {
		p.node.set(deviceClass+device+"/hca_type", strings.ToUpper(model))
		p.node.set(deviceClass+device+"/fw_ver", firmware)
	}
	// Up and Down are the interface's. It is up only on an active port, but IPoIB is often left down on one.
	if state == "" && strings.EqualFold(carrier, "up") {
		state = "active"
	}
	p.readPortField("state", state)
}

// markEmptySlots is for a listing whose count shows that grep has taken no row out.
func (p *portReader) markEmptySlots() {
	for _, row := range p.gidRows {
		file := func(slot int) string { return row.port + "/gids/" + strconv.Itoa(slot) }
		if row.node.get(file(row.slot+1)) == "" {
			row.node.set(file(row.slot+1), "::")
		}
		for slot := row.slot - 1; slot >= 0 && row.node.get(file(slot)) == ""; slot-- {
			row.node.set(file(slot), "::")
		}
	}
}
