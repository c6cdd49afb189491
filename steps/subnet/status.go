package subnet

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

// managerOffer is what every InfiniBand node needs of the one that runs opensm.
const managerOffer = "subnet manager"

func status(ctx context.Context, look *step.Look) []step.Item {
	survey := look.Survey()
	rails := slices.DeleteFunc(survey.Rails(), func(port hw.Port) bool { return !fabric.CanHostManager(survey, port) })
	if len(rails) == 0 {
		return nil
	}
	item, manager := step.Item{Kind: "Manager"}, fabric.AskManager(ctx, look.View, rails[0])
	isOwn := slices.ContainsFunc(rails, func(port hw.Port) bool { return fabric.ParseGUID(port.GUID()) == manager.GUID })
	runsHere := fabric.LocalManagerRuns(look.View)
	switch {
	case manager.Presence == fabric.Absent:
		item.Mark, item.What = step.Bad, "none answers"
	case manager.Presence == fabric.Unknown && runsHere:
		item.What = "opensm runs on this node"
	case manager.Presence == fabric.Unknown:
		item.What = manager.Detail
	case runsHere && isOwn:
		item.Mark, item.What = step.Good, "opensm on this node"
	case runsHere:
		item.Mark, item.What = step.Good, "another node or a switch; opensm runs here too"
	default:
		item.Mark, item.What, item.Uses = step.Good, "another node or a switch", managerOffer
	}
	if runsHere {
		item.Offers = []string{managerOffer}
	}
	return []step.Item{item}
}
