package subnet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/text"
	"rdma-setup/steps/step"
)

// managers is what was found on the InfiniBand ports.
type managers struct {
	facts            []step.Fact
	served, unserved []hw.Port
	unknown, virtual int
	lowestPriority   int // among the masters that answer
}

func askManagers(ctx context.Context, survey *hw.Survey) managers {
	found := managers{lowestPriority: masterPriority}
	for _, port := range survey.Ports() {
		if port.InfiniBand {
			mark, detail := found.ask(ctx, survey, port)
			found.facts = append(found.facts, step.NewFact(mark, port.String(), detail))
		}
	}
	return found
}

// ask counts one port in, and says what was found on it.
func (m *managers) ask(ctx context.Context, survey *hw.Survey, port hw.Port) (step.Mark, string) {
	if !port.Linked() {
		return step.Waiting, "no link: no cable, or its other end is not ready"
	}
	manager := fabric.AskManager(ctx, survey.View, port)
	switch {
	case manager.Presence == fabric.Present:
		m.served = append(m.served, port)
		m.lowestPriority = min(m.lowestPriority, manager.Priority)
		return step.Good, fmt.Sprintf("the master answers: %s, priority %d", whereIs(ctx, survey, manager.GUID, port), manager.Priority)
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

// whereIs names the holder of a GUID, as seen from a port.
func whereIs(ctx context.Context, survey *hw.Survey, guid uint64, from hw.Port) string {
	if slices.ContainsFunc(survey.Ports(), func(p hw.Port) bool { return fabric.ParseGUID(p.GUID()) == guid }) {
		return "this node"
	}
	topology := fabric.Discover(ctx, survey.View, from)
	if name, ok := topology.Switches[guid]; ok {
		return "the switch " + name
	}
	return cmp.Or(topology.Nodes[guid], fmt.Sprintf("GUID %#x", guid))
}

// describeFabric adds the size of a port's subnet, and its poor links.
func describeFabric(ctx context.Context, view *step.View, port hw.Port, report *step.Report) {
	const mostShown = 3
	topology := fabric.Discover(ctx, view, port)
	if len(topology.Nodes) == 0 {
		return
	}
	report.Add(step.Neutral, "Its network", text.Count(len(topology.Nodes), "node port")+" and "+countSwitches(len(topology.Switches)))
	warn := func(kind string, links []string) {
		if len(links) > 0 {
			report.Add(step.Caution, text.Count(len(links), kind), strings.Join(links[:min(len(links), mostShown)], "\n"))
		}
	}
	warn("narrow link", topology.Narrow)
	warn("slow link", topology.Slow)
}

func countSwitches(count int) string {
	switch count {
	case 0:
		return "no switch"
	case 1:
		return "1 switch"
	}
	return fmt.Sprint(count, " switches")
}
