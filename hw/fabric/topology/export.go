package topology

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
)

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// Graphviz draws the map for dot. A cable with a finding is red and says why, and one that is gone is dashed.
func (m *Map) Graphviz(findings []Finding) string {
	quote := func(words string) string { return `"` + dotEscapes.Replace(words) + `"` }
	var out strings.Builder
	out.WriteString("graph fabric {\n  rankdir=BT\n")
	for _, node := range m.Nodes {
		shape := map[Kind]string{Switch: "box", Adapter: "ellipse", Router: "diamond"}[node.Kind]
		fmt.Fprintf(&out, "  %s [label=%s shape=%s]\n", quote(node.GUID), quote(node.Name), cmp.Or(shape, "ellipse"))
	}
	of := ByLink(findings)
	edge := func(link Link, style string) {
		if m.Node(link.B.GUID).Kind != Switch {
			link = link.From(link.B.GUID) // dot ranks the first end lower
		}
		if own := of(link); len(own) > 0 && own[0].Severity != check.Info {
			style += " color=red label=" + quote(own[0].Word())
		}
		fmt.Fprintf(&out, "  %s -- %s [tooltip=%s%s]\n", quote(link.A.GUID), quote(link.B.GUID), quote(link.String()+", "+link.Rate()), style)
	}
	for _, link := range m.Links {
		edge(link, "")
	}
	for _, finding := range findings {
		if finding.Code != missing.Code {
			continue
		}
		for _, end := range []End{finding.Link.A, finding.Link.B} {
			if m.Node(end.GUID).GUID == "" {
				fmt.Fprintf(&out, "  %s [label=%s style=dashed]\n", quote(end.GUID), quote(end.Name))
			}
		}
		edge(*finding.Link, " style=dashed")
	}
	return out.String() + "}\n"
}

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// Slurm spells the map as topology.conf. A host goes under the switch of its first rail, since Slurm wants it under one.
func (m *Map) Slurm() (string, error) {
	hubs := m.Hubs()
	hostsOf := map[string][]string{}
	hosts := m.Hosts(hubs)
	for _, host := range slices.SortedFunc(maps.Keys(hosts), byName) {
		first := hosts[host][0].Hub
		hostsOf[first.GUID] = append(hostsOf[first.GUID], host)
	}
	if len(hostsOf) == 0 {
		return "", errors.New("no adapter on a switch carries its host's name; start rdma-ndd on the nodes, which sets it")
	}
	slices.SortStableFunc(hubs, func(a, b *Hub) int { return a.Level - b.Level })
	out := "# For TopologyPlugin=topology/tree. Slurm refuses a host that is not one of its nodes, so take any such out.\n"
	names, taken := map[string]string{}, map[string]bool{}
	for _, hub := range hubs {
		var below []string
		for _, link := range hub.Down {
			if name := names[link.B.GUID]; name != "" && !slices.Contains(below, name) {
				below = append(below, name)
			}
		}
		name := slurmName(hub, taken)
		// A line has either nodes or switches, so a spine's own hosts go under a switch that stands for its ports.
		if own := hostsOf[hub.GUID]; len(own) > 0 && len(below) > 0 {
			out, below = out+"SwitchName="+name+"-ports Nodes="+strings.Join(own, ",")+"\n", append(below, name+"-ports")
		} else if len(own) > 0 {
			out, names[hub.GUID] = out+"SwitchName="+name+" Nodes="+strings.Join(own, ",")+"\n", name
		}
		if len(below) > 0 {
			out, names[hub.GUID] = out+"SwitchName="+name+" Switches="+strings.Join(below, ",")+"\n", name
		}
	}
	return out + joinLeaves(hubs, names, taken), nil
}

// joinLeaves gives leaves that are cabled to each other, with no spine, a root. Without one Slurm would keep jobs from spanning them.
func joinLeaves(hubs []*Hub, names map[string]string, taken map[string]bool) string {
	var joined []string
	for _, hub := range hubs {
		if len(hub.Up) == 0 && len(hub.Across) > 0 && hub.Level == 1 && names[hub.GUID] != "" {
			joined = append(joined, names[hub.GUID])
		}
	}
	if len(joined) < 2 {
		return ""
	}
	return "SwitchName=" + slurmName(&Hub{Node: Node{Name: "all"}}, taken) + " Switches=" + strings.Join(joined, ",") + "\n"
}

func slurmName(hub *Hub, taken map[string]bool) string {
	const longest = 40
	name := strings.Trim(notInName().ReplaceAllString(hub.ShortName(), "-"), "-")
	name = cmp.Or(name[:min(len(name), longest)], "switch")
	for stem, n := name, 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	taken[name] = true
	return name
}
