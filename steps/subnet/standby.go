package subnet

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

const riskTakeOver = "take-over-subnet"

// standbyPriority is below every master's where that is possible: the lowest priority is 0, which is also opensm's default.
func (m managers) standbyPriority() int {
	lowest := masterPriority
	for _, master := range m.masters {
		lowest = min(lowest, master.Priority)
	}
	return lowest / 2
}

// whyTakeOver says why a standby on one of the ports could oust its healthy master, or returns "".
// Of two managers with the same priority, the one with the lower GUID wins.
func (m managers) whyTakeOver(ports []hw.Port) string {
	for _, port := range ports {
		master := m.masters[port.Name()]
		switch {
		case master.Discreet:
			return "The master on " + port.Name() + " does not say what its priority is, so a standby here may take over from it at once."
		case master.Priority == m.standbyPriority() && fabric.ParseGUID(port.GUID()) < master.GUID:
			return "The master has the lowest priority, 0, and " + port.Name() + " has a lower GUID, so a standby here takes over at once. " +
				"To avoid that, first raise the master's sm_priority."
		}
	}
	return ""
}

// offerStandby asks whether this node should stand by, and plans that.
func offerStandby(ctx context.Context, look *step.Look, found managers) ([]step.Action, error) {
	yes := step.Option{Value: managerStandby, Label: "Yes, run a standby", Detail: found.whyTakeOver(found.served)}
	if yes.Detail != "" {
		yes.Hint = "it may take over at once"
	}
	key := managerKey
	key.Routine = true
	answer := look.Choose(key, "Should this node stand by, to take over if it fails?",
		step.Option{Value: managerElsewhere, Label: "No", Hint: "one or two standbys are enough for a cluster", Recommended: true}, yes)
	if answer != managerStandby {
		return nil, nil
	}
	ports := choosePorts(ctx, look, found.served)
	actions, err := planManager(ctx, look, ports, found.standbyPriority())
	risky := slices.IndexFunc(actions, func(a step.Action) bool {
		return slices.ContainsFunc(a.Risks, func(risk step.Risk) bool { return risk.Name == fabric.RiskStartManager })
	})
	if why := found.whyTakeOver(ports); why != "" && risky >= 0 {
		actions[risky].Risks = append(actions[risky].Risks, step.Risk{Name: riskTakeOver, Warning: why})
	}
	return actions, err
}
