package sriov

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// card is a physical function that has virtual ones, or could have.
type card struct {
	port hw.Port
	// dir is its folder, and link its own interface, through which the functions are given their identities.
	dir, link string
	// own is the identity from which theirs are made.
	own string
	// most is 0 while the firmware has SR-IOV off, and -1 where the driver names no limit.
	count, most int
	// settable means that mstconfig can change its firmware's settings.
	settable, isSoftware bool
}

func readCards(s *hw.Survey) (cards []card) {
	for _, port := range s.Rails() {
		family := s.AdapterOf(port.Device).Family
		// ConnectX-3 takes its number of functions only as an option of its module.
		if s.IsVirtual(port) || family != nil && family.RDMAModule == "mlx4_ib" {
			continue
		}
		link, _ := s.LinkOf(port)
		// A card that bonds in hardware stops doing so when one of its ports gets functions.
		if link.Name != "" && link.Base().Kind == hw.Bond {
			continue
		}
		c := card{port: port, dir: s.FunctionOf(port), link: link.Name, own: ownIdentity(s, port, link.Name), isSoftware: family == nil,
			settable: family != nil && family.RDMAModule == "mlx5_ib"}
		c.count, c.most = max(0, s.Int(c.dir+"/sriov_numvfs")), max(0, s.Int(c.dir+"/sriov_totalvfs"))
		if s.Exists(c.dir+"/sriov_numvfs") && !s.Exists(c.dir+"/sriov_totalvfs") {
			c.most = -1
		}
		if c.dir != "" && (c.most != 0 || c.settable) && !slices.ContainsFunc(cards, func(other card) bool { return other.dir == c.dir }) {
			cards = append(cards, c)
		}
	}
	return cards
}

// ownIdentity is spelt as "ip link" shows it. A member of a bond has borrowed its address.
func ownIdentity(s *hw.Survey, port hw.Port, link string) string {
	if guid, err := hex.DecodeString(strings.TrimPrefix(port.GUID(), "0x")); port.InfiniBand && err == nil && len(guid) > 0 {
		return net.HardwareAddr(guid).String()
	}
	return cmp.Or(s.Text("/sys/class/net/"+link+"/bonding_slave/perm_hwaddr"), s.Text("/sys/class/net/"+link+"/address"))
}

func (c card) allows(count int) bool { return c.most < 0 || count <= c.most }

func (c card) standing() string {
	has := "has " + text.Count(c.count, "function")
	switch {
	case c.most == 0:
		return "has SR-IOV switched off in its firmware"
	case c.most < 0:
		return has
	}
	return fmt.Sprintf("%s, and its firmware allows %d", has, c.most)
}

// identities gives each function a GUID or a MAC address. They follow from the card's own alone, so they never change,
// and no node has to ask another. They are marked as locally administered, which keeps them clear of every maker's.
func (c card) identities(count int) (all []string) {
	const local, multicast = 2, 1
	length := 6
	if c.port.InfiniBand {
		length = 8
	}
	for n := range count {
		sum := sha256.Sum256(fmt.Append(nil, c.own, " ", n))
		sum[0] = sum[0]&^multicast | local
		all = append(all, net.HardwareAddr(sum[:length]).String())
	}
	return all
}

// lacking lists the numbers of the functions that do not have their identity.
func (c card) lacking(ctx context.Context, view *step.View, count int) (numbers []int, known bool) {
	output, err := view.Query(ctx, "ip", "link", "show", "dev", c.link)
	for n, identity := range c.identities(count) {
		if !regexp.MustCompile(fmt.Sprintf(`(?m)^\s*vf %d .*%s`, n, identity)).MatchString(output) {
			numbers = append(numbers, n)
		}
	}
	return numbers, err == nil
}

func (c card) setting(ctx context.Context, s *hw.Survey, count int) persistent.Setting {
	kind := "mac"
	if c.port.InfiniBand {
		kind = "guid"
	}
	var rows []string
	for row := range slices.Chunk(c.identities(count), 2) {
		rows = append(rows, "\\\n  "+strings.Join(row, " "))
	}
	setting := persistent.Setting{Script: assets.Render("sriov-functions.sh",
		map[string]string{"Own": host.Quote([]string{c.own}), "Kind": kind, "Identities": strings.Join(rows, " ")})}
	lacking, known := c.lacking(ctx, s.View, count)
	isWritten := strings.Contains(s.Text(service.Script()), c.own)
	setting.Holds = c.count == count && (len(lacking) == 0 || !known && isWritten)
	file := "/sys/class/net/" + c.link + "/device/sriov_numvfs"
	setting.Restore = []step.Action{persistent.Write("Remove the virtual functions of "+c.link, file, "0")}
	if s.CarriesAdmin(c.link) {
		setting.Risks = []step.Risk{{Name: persistent.RiskBounceLink,
			Warning: c.link + " may carry your connection to this machine, and some drivers take the link down for a moment."}}
	}
	if c.count == 0 {
		return setting
	}
	warning := "The " + text.Count(c.count, "virtual function") + " of " + c.link + " would be removed first."
	if used := inUse(s.View, c.dir); len(used) > 0 {
		warning += " These seem to be in use, and their users would lose the network: " + text.Few(used) + "."
	}
	setting.Risks = append(setting.Risks, step.Risk{Name: RiskDestroyFunctions, Warning: warning})
	setting.Restore = append(setting.Restore, persistent.Write("Give "+c.link+" as many as it had", file, strconv.Itoa(c.count)))
	setting.Details = []string{"Undo brings back as many functions as there are now, but not their settings."}
	return setting
}

// inUse lists a card's functions that a virtual machine or a container has, or whose interface is switched on.
func inUse(view *step.View, dir string) []string { return inUseAmong(view, view.Glob(dir+"/virtfn*")) }

func inUseAmong(view *step.View, functions []string) (addresses []string) {
	const switchedOn = 1
	for _, function := range functions {
		// An interface in a container's namespace leaves its folder empty.
		links := view.List(function + "/net")
		isUp := slices.ContainsFunc(links, func(name string) bool { return view.Int("/sys/class/net/"+name+"/flags")&switchedOn != 0 })
		if isUp || len(links) == 0 && view.Exists(function+"/net") || strings.Contains(view.LinkName(function+"/driver"), "vfio") {
			addresses = append(addresses, path.Base(view.Resolve(function)))
		}
	}
	return addresses
}
