package fabric

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// firewalldChain stands for firewalld among the chains that drop a packet, whichever backend it uses.
var firewalldChain = nftChain{"inet", "firewalld", "filter_INPUT"}

// zone is one of firewalld's zones: the words of each of its settings, and its rich rules.
type zone struct {
	isDefault bool
	settings  map[string][]string
	rules     []string
}

// readZones asks firewalld itself, since it needs no nft program. It returns nil if that does not run, or does not answer.
func readZones(ctx context.Context, view *host.View) (zones []zone) {
	if len(view.Processes("firewalld")) == 0 {
		return nil
	}
	output, err := view.Query(ctx, "firewall-cmd", "--list-all-zones")
	if err != nil {
		return nil
	}
	defaultZone := cmp.Or(host.Assignments([]byte(view.Text("/etc/firewalld/firewalld.conf")))["DEFAULTZONE"], "public")
	for line := range strings.Lines(output) {
		words := strings.Fields(line)
		switch last := len(zones) - 1; {
		case len(words) == 0:
		case strings.HasPrefix(line, words[0]):
			zones = append(zones, zone{isDefault: words[0] == defaultZone, settings: map[string][]string{}})
		case last < 0:
		case words[0] == "rule":
			zones[last].rules = append(zones[last].rules, line)
		default:
			zones[last].settings[strings.TrimSuffix(words[0], ":")] = words[1:]
		}
	}
	return zones
}

// firewalldDrops goes by the interface's zone, and by every zone that takes some of the network in by its addresses.
func firewalldDrops(view *host.View, zones []zone, hole Hole) bool {
	own := slices.IndexFunc(zones, func(z zone) bool { return slices.Contains(z.settings["interfaces"], hole.Link) })
	if own < 0 {
		own = slices.IndexFunc(zones, func(z zone) bool { return z.isDefault })
	}
	for i, z := range zones {
		bySource := slices.ContainsFunc(z.settings["sources"], func(source string) bool { return covers(source, hole.Network) != no })
		if (i == own || bySource) && z.mayAccept(view, hole) {
			return false
		}
	}
	return own >= 0
}

var (
	rulePort    = lazy.Regexp(`\bport="([\d-]+)"`)
	ruleSource  = lazy.Regexp(`source address="([^"]+)"`)
	ruleService = lazy.Regexp(`service name="([^"]+)"`)
)

func (z zone) mayAccept(view *host.View, hole Hole) bool {
	names := func(text string) bool {
		return slices.ContainsFunc(rulePort().FindAllStringSubmatch(text, -1), func(m []string) bool { return inRange(m[1], "-", hole.Port) })
	}
	serviceHas := func(name string) bool {
		return names(cmp.Or(view.Text("/etc/firewalld/services/"+name+".xml"), view.Text("/usr/lib/firewalld/services/"+name+".xml")))
	}
	portIs := func(entry string) bool {
		ports, protocol, _ := strings.Cut(entry, "/")
		return protocol == hole.Protocol && inRange(ports, "-", hole.Port)
	}
	ruleAccepts := func(rule string) bool {
		source, service := ruleSource().FindStringSubmatch(rule), ruleService().FindStringSubmatch(rule)
		if !strings.Contains(rule, " accept") || source != nil && covers(source[1], hole.Network) == no {
			return false
		}
		return names(rule) || !rulePort().MatchString(rule) && (service == nil || serviceHas(service[1]))
	}
	return slices.Contains(z.settings["target"], "ACCEPT") || slices.Contains(z.settings["protocols"], hole.Protocol) ||
		slices.ContainsFunc(z.settings["ports"], portIs) || slices.ContainsFunc(z.settings["services"], serviceHas) ||
		slices.ContainsFunc(z.rules, ruleAccepts)
}

// inRange reports whether a port is the given one, or lies between the given two.
func inRange(ports, separator string, port int) bool {
	from, to, _ := strings.Cut(ports, separator)
	low, _ := strconv.Atoi(from)
	high, _ := strconv.Atoi(cmp.Or(to, from))
	return low <= port && port <= high
}
