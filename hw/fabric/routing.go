package fabric

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Where interfaces share a network, Linux answers ARP for every address on each of them, and sends through the first.
// Each then needs two ARP settings, and a routing table of its own with a rule that picks it by the source address.

// firstTable is the first rail's routing table, and its rule's priority. It is far from those that people choose by hand.
const firstTable = 7100

// TableOf is the routing table for the rail at an index.
func TableOf(rail int) int { return firstTable + rail }

var arpSettings = [][2]string{{"arp_ignore", "1"}, {"arp_announce", "2"}}

func ipv4Setting(link, name string) string { return "/proc/sys/net/ipv4/conf/" + link + "/" + name }

// effective is the value that applies to an interface, which is the larger of its own and that for all.
func effective(view *host.View, link, name string) int {
	return max(view.Int(ipv4Setting("all", name)), view.Int(ipv4Setting(link, name)))
}

func answersOnlyForItself(view *host.View, link string) bool {
	return effective(view, link, "arp_ignore") > 0 || effective(view, link, "arp_filter") > 0
}

// SourceRoute is how the kernel sends from one address into that address's own network.
type SourceRoute struct {
	// Known is false where the kernel could not be asked.
	Known bool
	// Interface is the one that the packets leave by.
	Interface string
	// ByRule means that a rule chose it, and not the order of the main table.
	ByRule bool
}

var routeDevice = lazy.Regexp(`\bdev (\S+)`)

// AskRoute asks the kernel for the way from an address to a neighbour in its network. It sends nothing.
func AskRoute(ctx context.Context, view *host.View, from netip.Prefix) SourceRoute {
	neighbour := from.Masked().Addr().Next()
	for slices.ContainsFunc(view.Addresses(), func(a host.Address) bool { return a.Prefix.Addr() == neighbour }) {
		neighbour = neighbour.Next()
	}
	output, err := view.Query(ctx, "ip", "route", "get", neighbour.String(), "from", from.Addr().String())
	match := routeDevice().FindStringSubmatch(output)
	if err != nil || match == nil {
		return SourceRoute{}
	}
	return SourceRoute{Known: true, Interface: match[1], ByRule: strings.Contains(output, " table ")}
}

// RoutesBySource reports whether an interface has all that it needs in order to share a network.
func RoutesBySource(ctx context.Context, view *host.View, link string, address netip.Prefix) bool {
	route := AskRoute(ctx, view, address)
	if !route.Known {
		return HasRoutingOnFile(view, link, address)
	}
	return answersOnlyForItself(view, link) && route.Interface == link && route.ByRule
}

// hasRuleOnFile looks for a source rule in the files of the network services, for a machine that cannot be asked.
func hasRuleOnFile(view *host.View, address netip.Addr) bool {
	rule := regexp.MustCompile(`(?i)from[:= ]+["']?` + regexp.QuoteMeta(address.String()) + `\b`)
	for _, pattern := range []string{"/etc/netplan/*", networkDir + "*", "/etc/NetworkManager/system-connections/*",
		"/etc/network/interfaces", "/etc/network/interfaces.d/*", "/etc/sysconfig/network*/*rule*", "/etc/conf.d/net"} {
		if slices.ContainsFunc(view.Glob(pattern), func(file string) bool { return rule.MatchString(view.Text(file)) }) {
			return true
		}
	}
	return false
}

// HasRoutingOnFile reports whether the ARP settings are in place, and the rule is in a network service's files.
func HasRoutingOnFile(view *host.View, link string, address netip.Prefix) bool {
	return answersOnlyForItself(view, link) && hasRuleOnFile(view, address.Addr())
}

// routeNow adds the table and its rule directly, for a service that does that only when it starts an interface.
func (s Settings) routeNow() []change.Action {
	if !s.LacksRouting {
		return nil
	}
	name, from, table := s.Link.Name, s.Source(), strconv.Itoa(s.Table)
	dropRule := []string{"ip", "rule", "flush", "table", table}
	// The table goes with the address, so it may be gone already.
	undo := change.Run("Take away the routing rule of "+name, dropRule...)
	empty := change.Run("Empty the routing table of "+name, "ip", "route", "flush", "table", table).IfPossible()
	route := change.Run("Send what comes from "+from.Addr().String()+" through "+name,
		"ip", "route", "replace", from.Masked().String(), "dev", name, "src", from.Addr().String(), "table", table).
		AndThen(dropRule...).AndThen("ip", "rule", "add", "from", from.Addr().String(), "table", table, "priority", table)
	route.SharedSummary = "Send what comes from its address through " + name
	return []change.Action{route.UndoneBy(undo, empty)}
}

// routeAgain has systemd-networkd reconfigure an interface whose routes are missing although its file is unchanged.
func (s Settings) routeAgain(write []change.Action) []change.Action {
	if !s.LacksRouting || len(write) > 0 {
		return nil
	}
	return []change.Action{change.Run("Have systemd-networkd set up "+s.Link.Name+" again", "networkctl", "reconfigure", s.Link.Name)}
}

// planARP has an interface answer and ask only for its own address, now and at every boot.
func planARP(view *host.View, link string) []change.Action {
	actions := change.EnsureFile(view, "Have "+link+" answer ARP only for its own address, at every boot",
		"/etc/sysctl.d/90-rdma-setup-"+link+".conf", assets.Render("arp.conf", link))
	for _, setting := range arpSettings {
		file := ipv4Setting(link, setting[0])
		if was := strconv.Itoa(view.Int(file)); was != setting[1] {
			set := func(value string) change.Action {
				return writeSysfs(fmt.Sprintf("Set %s of %s to %s", setting[0], link, value), file, value)
			}
			actions = append(actions, set(setting[1]).UndoneBy(set(was)))
		}
	}
	return actions
}
