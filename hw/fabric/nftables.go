package fabric

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

type nftChain struct{ Family, Table, Name string }

func (c nftChain) String() string { return c.Family + " " + c.Table + " " + c.Name }

// statement is one part of a rule, in nft's JSON: a match, a verdict, or something else.
type statement map[string]any

type ruleset struct {
	inputs   []nftChain
	policies map[nftChain]string
	rules    map[nftChain][][]statement
}

var plainChain = lazy.Regexp(`^[\w.-]+ [\w.-]+ [\w.-]+$`)

func readRuleset(ctx context.Context, view *host.View) ruleset {
	output := ""
	// A kernel that has not loaded nf_tables has no such rules, so a missing nft leaves nothing unknown.
	if view.Exists("/sys/module/nf_tables") || view.HasProgram("nft") || !view.Exists("/sys/module/kernel") {
		output, _ = view.Query(ctx, "nft", "--json", "list", "ruleset")
	}
	var listing struct {
		Nftables []struct {
			Chain *struct{ Family, Table, Name, Hook, Policy string }
			Rule  *struct {
				Family, Table, Chain string
				Expr                 []statement
			}
		}
	}
	r := ruleset{policies: map[nftChain]string{}, rules: map[nftChain][][]statement{}}
	// nft may print a warning first. What cannot be read leaves no chains, and so nothing blocked.
	if json.NewDecoder(strings.NewReader(output[max(strings.Index(output, `{"nftables"`), 0):])).Decode(&listing) != nil {
		return r
	}
	for _, item := range listing.Nftables {
		if c := item.Chain; c != nil && c.Hook == "input" && (c.Family == "ip" || c.Family == "inet") {
			if chain := (nftChain{c.Family, c.Table, c.Name}); plainChain().MatchString(chain.String()) {
				r.inputs, r.policies[chain] = append(r.inputs, chain), c.Policy
			}
		} else if rule := item.Rule; rule != nil {
			chain := nftChain{rule.Family, rule.Table, rule.Chain}
			r.rules[chain] = append(r.rules[chain], rule.Expr)
		}
	}
	return r
}

// dropping lists the input chains that certainly drop a new connection to the hole.
func (r ruleset) dropping(hole Hole) []nftChain {
	return slices.DeleteFunc(slices.Clone(r.inputs), func(chain nftChain) bool {
		return cmp.Or(r.verdict(chain, hole, 0), r.policies[chain]) != "drop"
	})
}

// verdict follows a packet through a chain, and returns "" if it comes out at the end. Doubt counts in the
// packet's favour: a rule that may match is taken if it accepts, and passed over if it drops.
func (r ruleset) verdict(chain nftChain, hole Hole, depth int) string {
	const deepestJump = 16
	for _, rule := range r.rules[chain] {
		fit, verb, target := judge(rule, hole)
		verdict := verb
		if (verb == "jump" || verb == "goto") && fit != no && depth < deepestJump {
			verdict = r.verdict(nftChain{chain.Family, chain.Table, target}, hole, depth+1)
		}
		switch {
		case fit == no:
		case verdict == "accept":
			return "accept"
		case fit == yes && (verdict == "drop" || verdict == "reject"):
			return "drop"
		case fit == yes && (verb == "return" || verb == "goto"):
			return ""
		}
	}
	return ""
}

type certainty int

const (
	no certainty = iota
	maybe
	yes
)

func judge(rule []statement, hole Hole) (fit certainty, verb, target string) {
	fit = yes
	for _, part := range rule {
		for kind, body := range part {
			fields, _ := body.(map[string]any)
			switch kind {
			case "match":
				fit = min(fit, matches(fields, hole))
			case "accept", "drop", "reject", "return", "jump", "goto":
				verb, target = kind, fmt.Sprint(fields["target"])
			case "counter", "log":
			case "vmap":
				return judgeMap(fit, fields, hole)
			default:
				fit = min(fit, maybe)
			}
		}
	}
	return fit, verb, target
}

// judgeMap reads a table of verdicts, such as "ct state vmap { established : accept }".
func judgeMap(fit certainty, vmap map[string]any, hole Hole) (certainty, string, string) {
	data, _ := vmap["data"].(map[string]any)
	rows, inline := data["set"].([]any)
	if !inline {
		return min(fit, maybe), "accept", ""
	}
	for _, row := range rows {
		if pair, _ := row.([]any); len(pair) == 2 {
			verdict, _ := pair[1].(map[string]any)
			rowFit, verb, target := judge([]statement{{"match": map[string]any{"left": vmap["key"], "right": pair[0]}}, verdict}, hole)
			if rowFit != no {
				return min(fit, rowFit), verb, target
			}
		}
	}
	return no, "", ""
}

func matches(match map[string]any, hole Hole) certainty {
	left, _ := match["left"].(map[string]any)
	subject := ""
	for kind, body := range left {
		fields, _ := body.(map[string]any)
		subject = fmt.Sprint(kind, " ", cmp.Or(fields["key"], fields["field"]))
		if protocol, ok := fields["protocol"]; ok && protocol != "ip" && protocol != "th" && protocol != hole.Protocol {
			return no
		}
	}
	value, known := map[string]any{
		"meta iifname": hole.Link, "meta iif": hole.Link, "meta l4proto": hole.Protocol, "meta nfproto": "ipv4",
		"payload protocol": hole.Protocol,
		"payload dport":    float64(hole.Port), "payload saddr": hole.Network, "ct state": "new", "ct status": "none",
	}[subject]
	if !known {
		return maybe
	}
	fit := holds(match["right"], value)
	switch match["op"] {
	case "!=":
		return yes - fit
	case "==", "in", nil:
		return fit
	}
	return maybe
}

// holds compares what a packet has with a rule's value, range, network or set of those.
func holds(pattern, value any) certainty {
	network, isNetwork := value.(netip.Prefix)
	switch p := pattern.(type) {
	case []any:
		fit := no
		for _, item := range p {
			fit = max(fit, holds(item, value))
		}
		return fit
	case map[string]any:
		if set, ok := p["set"]; ok {
			return holds(set, value)
		}
		if ends, _ := p["range"].([]any); len(ends) == 2 && !isNetwork {
			low, _ := ends[0].(float64)
			high, _ := ends[1].(float64)
			port, _ := value.(float64)
			return certain(low <= port && port <= high)
		}
		if prefix, ok := p["prefix"].(map[string]any); ok {
			return holds(fmt.Sprint(prefix["addr"], "/", prefix["len"]), value)
		}
		return maybe
	case string:
		if strings.ContainsAny(p, "@*") {
			return maybe
		}
		if isNetwork {
			return covers(p, network)
		}
	}
	return certain(pattern == value)
}

func covers(addresses string, network netip.Prefix) certainty {
	if !strings.Contains(addresses, "/") {
		addresses += "/32"
	}
	prefix, err := netip.ParsePrefix(addresses)
	switch {
	case err == nil && !prefix.Overlaps(network):
		return no
	case err == nil && prefix.Bits() <= network.Bits():
		return yes
	}
	return maybe
}

func certain(fact bool) certainty {
	if fact {
		return yes
	}
	return no
}
