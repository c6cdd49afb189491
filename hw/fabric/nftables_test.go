package fabric

import (
	"net/netip"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

var roceHole = Hole{Link: "eth1", Network: netip.MustParsePrefix("192.0.2.0/24"), Protocol: "udp", Port: rocePort}

func TestOnlyACertainDropCountsAsBlocked(t *testing.T) {
	match := func(left, right string) string {
		return `{"match": {"op": "==", "left": ` + left + `, "right": ` + right + `}}, `
	}
	rule := func(chain, parts string) string {
		return `, {"rule": {"family": "inet", "table": "t", "chain": "` + chain + `", "expr": [` + parts + `]}}`
	}
	const (
		accept, drop = `{"accept": null}`, `{"drop": null}`
		udp, tcp     = `{"payload": {"protocol": "udp", "field": "dport"}}`, `{"payload": {"protocol": "tcp", "field": "dport"}}`
		source       = `{"payload": {"protocol": "ip", "field": "saddr"}}`
	)
	for name, c := range map[string]struct {
		policy, rules string
		blocked       bool
	}{
		"only replies": {"drop", rule("in", match(`{"ct": {"key": "state"}}`, `["established", "related"]`)+accept), true},
		"a table of states": {"drop",
			rule("in", `{"vmap": {"key": {"ct": {"key": "state"}}, "data": {"set": [["established", `+accept+`]]}}}`), true},
		"the port, but TCP":     {"drop", rule("in", match(tcp, "4791")+accept), true},
		"a range of ports":      {"drop", rule("in", match(udp, `{"set": [53, {"range": [4000, 5000]}]}`)+accept), false},
		"a trusted interface":   {"drop", rule("in", match(`{"meta": {"key": "iifname"}}`, `"eth1"`)+accept), false},
		"another network":       {"drop", rule("in", match(source, `{"prefix": {"addr": "198.51.100.0", "len": 24}}`)+accept), true},
		"one node of ours":      {"drop", rule("in", match(source, `"192.0.2.7"`)+accept), false},
		"not understood":        {"drop", rule("in", `{"xt": null}, `+accept), false},
		"accepted after a jump": {"drop", rule("in", `{"jump": {"target": "zone"}}`) + rule("zone", match(udp, "4791")+accept), false},
		"an explicit drop":      {"accept", rule("in", match(udp, "4791")+drop), true},
		"a ban list":            {"accept", rule("in", match(source, `"@banned"`)+drop), false},
	} {
		listing := `$ nft: {"nftables": [{"chain": {"family": "inet", "table": "t", "name": "in", "hook": "input", "policy": "` +
			c.policy + `"}}` + c.rules + `]}`
		if got := readRuleset(t.Context(), host.FromListing(listing)).dropping(roceHole); (len(got) > 0) != c.blocked {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestUfwAndFirewalldGetNarrowRules(t *testing.T) {
	const ufw = "/etc/ufw/ufw.conf: ENABLED=yes\n/etc/ufw/user.rules: ### tuple ### allow tcp 22 0.0.0.0/0 any 0.0.0.0/0 in\n"
	if !ufwDrops(host.FromListing(ufw), roceHole) ||
		ufwDrops(host.FromListing(ufw+"/etc/ufw/user.rules: ### tuple ### allow udp 4000:5000 0.0.0.0/0 any 0.0.0.0/0 in"), roceHole) {
		t.Error("ufw's rules were misread")
	}
	hole := roceHole
	hole.chains = []nftChain{{"inet", "firewalld", "filter_INPUT"}}
	for listing, want := range map[string]string{
		ufw: "allow in on eth1 from 192.0.2.0/24 to any port 4791 proto udp",
		"$ firewall-cmd: internal": "--zone=internal '--add-rich-rule=rule family=ipv4 source address=192.0.2.0/24 port port=4791 " +
			"protocol=udp accept'",
	} {
		got := PlanHoles(t.Context(), host.FromListing(listing), []Hole{hole})[0].Command.String()
		if !strings.Contains(got, want) {
			t.Error(got)
		}
	}
}

func TestFirewalldIsAskedItself(t *testing.T) {
	for zones, blocked := range map[string]bool{
		"public (active);  interfaces: eth1;  services: ssh;  ports: 4791/tcp":                       true,
		"public;  services: ssh;trusted;  target: ACCEPT":                                            true,
		"public;trusted (active);  target: ACCEPT;  interfaces: eth1":                                false,
		"public;trusted (active);  target: ACCEPT;  sources: 192.0.2.0/25":                           false,
		"public;  ports: 4000-5000/udp":                                                              false,
		"public;  services: roce":                                                                    false,
		`public;  rule family="ipv4" source address="192.0.2.0/24" port port="4791" accept`:          false,
		`public;  rule family="ipv4" source address="198.51.100.0/24" accept;  rule port="1" accept`: true,
	} {
		view := host.FromListing("/proc/9/comm: firewalld\n/etc/firewalld/services/roce.xml: <port port=\"4791\"/>\n$ firewall-cmd: " +
			strings.ReplaceAll(zones, ";", "\n$ firewall-cmd: "))
		if got := Shut(t.Context(), view, []Hole{roceHole}); (len(got) > 0) != blocked {
			t.Errorf("%s: %v", zones, got)
		}
	}
}
