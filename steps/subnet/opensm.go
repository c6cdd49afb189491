package subnet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// planManager installs and starts opensm on the ports.
func planManager(ctx context.Context, look *step.Look, ports []hw.Port, priority int) ([]step.Action, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	inventory, err := packages.Read(ctx, look)
	if err != nil {
		return nil, err
	}
	var install []step.Action
	if !look.HasProgram("opensm") {
		if install, err = planInstall(ctx, inventory); err != nil {
			return nil, err
		}
	}
	return fabric.PlanManager(look.View, inventory.Platform, install, ports, priority)
}

func planInstall(ctx context.Context, inventory *packages.Inventory) ([]step.Action, error) {
	role := userspace.RoleNamed("opensm")
	switch {
	case inventory.Vendor != "":
		return nil, errors.New("opensm must come from " + inventory.Vendor + " here; add it with the vendor's own installer")
	case inventory.Lacks(role) && !inventory.InFurtherRepository(role):
		return nil, inventory.CannotHave(role)
	}
	return inventory.Ensure(ctx, nil, role)
}

// choosePorts recommends one port for each subnet. Two cables between two nodes are two subnets.
func choosePorts(ctx context.Context, look *step.Look, ports []hw.Port) []hw.Port {
	if len(ports) == 1 && !look.IsAnswered(portsKey) {
		return ports
	}
	var options []step.Option
	for _, subnet := range fabric.Subnets(ctx, look.View, ports) {
		for i, port := range subnet.Ports {
			network := "a network of its own"
			if i > 0 {
				network = "the same network as one above"
			}
			options = append(options, step.Option{Value: port.GUID(), Label: port.String(), Hint: port.GUID() + ", " + network, Recommended: i == 0})
		}
	}
	return withGUIDs(ports, look.Tick(portsKey, "On which ports?", options))
}

// withGUIDs keeps the ports that have one of the GUIDs, however it is spelt.
func withGUIDs(ports []hw.Port, guids []string) []hw.Port {
	return slices.DeleteFunc(slices.Clone(ports), func(port hw.Port) bool {
		return !slices.ContainsFunc(guids, func(guid string) bool { return fabric.ParseGUID(guid) == fabric.ParseGUID(port.GUID()) })
	})
}

// leads says what each settled state of this node's manager means.
var leads = map[string]string{
	"MASTER":  "This node now manages the InfiniBand network.",
	"STANDBY": "This node now stands by, and takes over if the master fails.",
}

// prove goes by sminfo alone: opensm's units report success whatever becomes of it.
func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	if !proof.Changed {
		return result, nil // the plan has just asked the fabric
	}
	ports := slices.DeleteFunc(ownPorts(proof.Look), func(p hw.Port) bool { return !p.Linked() })
	if proof.IsAnswered(portsKey) {
		ports = withGUIDs(ports, portsKey.Values(proof.Look))
	}
	for _, port := range ports {
		own, answers := awaitOwnManager(ctx, proof, port)
		if !answers {
			return result, &step.Finding{
				Code: "subnet.no-manager", Severity: step.Fail, Subject: port.String(),
				Observed: "opensm was started, but does not answer on " + port.String() + ".",
				Why:      "It may have stopped again: its service reports success either way.",
				Fix:      "Read its log, /var/log/opensm*.log.",
			}
		}
		result.Lead = leads[own.State]
		result.Add(step.Good, port.String(), fmt.Sprintf("ACTIVE; sminfo says %s, priority %d", strings.ToLower(own.State), own.Priority))
	}
	if !fabric.ManagerStartsAtBoot(proof.View) {
		return result, &step.Finding{
			Code: "subnet.manager-not-at-boot", Severity: step.Fail, Subject: "opensm",
			Observed: "opensm answers, but nothing will start it at the next boot.",
			Why:      "After a reboot the fabric would have no manager.",
			Fix:      "See \"systemctl status opensm\", and have your init system start it.",
		}
	}
	result.Add(step.Good, "At boot", "opensm is set to start")
	describeFabric(ctx, proof.View, ports, &result.Report)
	result.Summarise(step.Good, "opensm runs here, and answers")
	return result, nil
}

func awaitOwnManager(ctx context.Context, proof *step.Proof, port hw.Port) (own fabric.Manager, answers bool) {
	answers = proof.Await(ctx, func() (string, bool) {
		state, lid := fabric.PortState(ctx, proof.View, port)
		if state == "ACTIVE" {
			own = fabric.AskManager(ctx, proof.View, port, lid)
		}
		return fmt.Sprintf("%s is %s. Waiting for this node's manager to answer", port, state), leads[own.State] != ""
	})
	return own, answers
}
