package subnet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// managers is what was found on the InfiniBand ports.
type managers struct {
	facts            []step.Fact
	served, unserved []hw.Port
	unknown, virtual int
	masters          map[string]fabric.Manager // by the name of the port that they serve
}

// namedPorts are those that the answers name, whatever their role.
func namedPorts(look *step.Look) []hw.Port {
	return withGUIDs(look.Survey().Ports(), portsKey.Values(look))
}

// ownPorts are the InfiniBand ports whose manager this step sees to: the fabric's, and any that are named.
func ownPorts(look *step.Look) []hw.Port {
	survey := look.Survey()
	return slices.DeleteFunc(survey.Ports(), func(port hw.Port) bool {
		isNamed := len(withGUIDs([]hw.Port{port}, portsKey.Values(look))) > 0
		return !port.InfiniBand || survey.Role(port) != hw.Fabric && !isNamed
	})
}

func askManagers(ctx context.Context, look *step.Look) managers {
	survey, found := look.Survey(), managers{masters: map[string]fabric.Manager{}}
	ports, said := ownPorts(look), map[string]verdict{}
	for _, port := range ports {
		mark, detail := found.ask(ctx, survey, port)
		said[port.Name()] = verdict{mark, detail}
	}
	for _, subnet := range fabric.Subnets(ctx, survey.View, found.served) {
		for _, port := range subnet.Ports {
			said[port.Name()] = verdict{step.Good, describeMaster(survey, found.masters[port.Name()], subnet)}
		}
	}
	found.facts = foldFacts(ports, said)
	return found
}

// verdict is what was found on one port.
type verdict struct {
	mark   step.Mark
	detail string
}

// foldFacts gives one line to all the ports that have the same verdict.
func foldFacts(ports []hw.Port, verdicts map[string]verdict) (facts []step.Fact) {
	sharing := map[verdict][]string{}
	for _, port := range ports {
		sharing[verdicts[port.Name()]] = append(sharing[verdicts[port.Name()]], port.Name())
	}
	for _, port := range ports {
		found := verdicts[port.Name()]
		names, label := sharing[found], port.String()
		switch {
		case names[0] != port.Name():
			continue
		case len(names) == 2:
			label = strings.Join(names, ", ")
		case len(names) > 2:
			label = text.Count(len(names), "rail")
		}
		facts = append(facts, step.NewFact(found.mark, label, found.detail))
	}
	return facts
}

// ask counts one port in, and says what was found on it.
func (m *managers) ask(ctx context.Context, survey *hw.Survey, port hw.Port) (step.Mark, string) {
	if !port.Linked() {
		return step.Waiting, "no link: no cable, or its other end is not ready"
	}
	manager := fabric.AskManager(ctx, survey.View, port)
	switch {
	case manager.Presence == fabric.Present:
		m.served, m.masters[port.Name()] = append(m.served, port), manager
		return step.Good, "" // who the master is takes a sweep
	case survey.AdapterOf(port.Device).Virtual:
		m.virtual++
		return step.Neutral, "a virtual function: only the card's owner can have it served"
	case manager.Presence == fabric.Unknown:
		m.unknown++
		return step.Caution, manager.Detail
	}
	m.unserved = append(m.unserved, port)
	if state, _ := fabric.PortState(ctx, survey.View, port); state == "ACTIVE" {
		return step.Bad, "still ACTIVE, but its manager has died"
	}
	return step.Bad, manager.Detail
}

func describeMaster(survey *hw.Survey, master fabric.Manager, subnet fabric.Subnet) string {
	if master.Discreet {
		return "a manager answers, but does not say who it is"
	}
	where := cmp.Or(subnet.Nodes[master.GUID], fmt.Sprintf("GUID %#x", master.GUID))
	if name, ok := subnet.Switches[master.GUID]; ok {
		where = "the switch " + name
	}
	if slices.ContainsFunc(survey.Ports(), func(p hw.Port) bool { return fabric.ParseGUID(p.GUID()) == master.GUID }) {
		where = "this node"
	}
	return fmt.Sprintf("the master answers: %s, priority %d", where, master.Priority)
}

// describeFabric adds the size of each subnet that the ports are on, and its poor links.
func describeFabric(ctx context.Context, view *step.View, ports []hw.Port, report *step.Report) {
	const mostShown = 3
	warn := func(kind string, links []string) {
		if len(links) > 0 {
			report.Add(step.Caution, text.Count(len(links), kind), strings.Join(links[:min(len(links), mostShown)], "\n"))
		}
	}
	subnets := fabric.Subnets(ctx, view, ports)
	for _, subnet := range subnets {
		name := "Its network"
		if len(subnets) > 1 {
			name = subnet.Ports[0].Name() + "'s network"
		}
		if len(subnet.Nodes) > 0 {
			report.Add(step.Neutral, name, text.Count(len(subnet.Nodes), "node port")+" and "+countSwitches(len(subnet.Switches)))
		}
		warn("narrow link", subnet.Narrow)
		warn("slow link", subnet.Slow)
	}
}

func countSwitches(count int) string {
	if count == 0 {
		return "no switch"
	}
	return text.Count(count, "switch")
}
