package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
)

// managerSurvey is what was found on each InfiniBand port.
type managerSurvey struct {
	facts            []Fact
	served, unserved []hw.Port
	unknown, virtual int
	lowestPriority   int // among the masters that answer
}

func surveyManagers(ctx context.Context, l *look) managerSurvey {
	survey, s := managerSurvey{lowestPriority: masterPriority}, hw.NewSurvey(l.View)
	for _, port := range s.Ports() {
		if !port.InfiniBand {
			continue
		}
		if !port.Linked() {
			survey.facts = append(survey.facts, NewFact(Waiting, port.String(), "no link: no cable, or its other end is not ready"))
			continue
		}
		manager, mark := fabric.AskManager(ctx, l.View, port), Good
		switch {
		case manager.Presence == fabric.Present:
			survey.served, survey.lowestPriority = append(survey.served, port), min(survey.lowestPriority, manager.Priority)
			manager.Detail = fmt.Sprintf("the master answers: %s, priority %d", whereIs(ctx, l, manager.GUID, port, s.Ports()), manager.Priority)
		case s.AdapterOf(port.Device).Virtual:
			survey.virtual, mark, manager.Detail = survey.virtual+1, Neutral, "a virtual function: only the card's owner can have it served"
		case manager.Presence == fabric.Unknown:
			survey.unknown, mark = survey.unknown+1, Caution
		default:
			if survey.unserved, mark = append(survey.unserved, port), Bad; stateOf(ctx, l, port) == "ACTIVE" {
				manager.Detail = "still ACTIVE, but its manager has died"
			}
		}
		survey.facts = append(survey.facts, NewFact(mark, port.String(), manager.Detail))
	}
	return survey
}

func stateOf(ctx context.Context, l *look, port hw.Port) string {
	state, _ := fabric.PortState(ctx, l.View, port)
	return state
}

func whereIs(ctx context.Context, l *look, guid uint64, port hw.Port, own []hw.Port) string {
	if slices.ContainsFunc(own, func(p hw.Port) bool { return fabric.ParseGUID(p.GUID()) == guid }) {
		return "this node"
	}
	topology := fabric.Discover(ctx, l.View, port)
	if name, ok := topology.Switches[guid]; ok {
		return "the switch " + name
	}
	return cmp.Or(topology.Nodes[guid], fmt.Sprintf("GUID %#x", guid))
}
