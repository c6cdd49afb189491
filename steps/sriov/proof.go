package sriov

import (
	"context"
	"fmt"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// state is how far one function can be seen to work.
type state int

const (
	active state = iota
	// elsewhere is a function whose port only a guest or a container can see.
	elsewhere
	// simulated is one that is no PCI function, and has no port.
	simulated
	down
)

func prove(ctx context.Context, proof *step.Proof) (r step.Result, err error) {
	cards := readCards(proof.Survey())
	count, _ := functionsKey.Value(proof.Look)
	if len(cards) == 0 || count == 0 {
		r.Lead = "The rails have no virtual functions."
		r.Summarise(step.Skipped, "no virtual functions")
		return r, nil
	}
	proved := 0
	for _, c := range cards {
		if lacking, _ := c.lacking(ctx, proof.View, count); len(lacking) > 0 {
			return r, notWorking.Finding(c.link, fmt.Sprintf("Function %d of %s does not have its identity.", lacking[0], c.link),
				"Something else may set them, such as libvirt or an SR-IOV operator. See: ip link show dev "+c.link)
		}
		var states map[state]int
		var cause error
		proof.Await(ctx, func() (string, bool) {
			states, cause = c.examine(proof.View, count)
			return "Waiting for the functions of " + c.port.Name(), cause == nil
		})
		if cause != nil {
			return r, cause
		}
		proved += states[active]
		functions := text.Count(count, "function")
		switch {
		case states[active] == count:
			r.Add(step.Good, c.port.Name(), functions, "all ACTIVE")
		case states[simulated] > 0:
			r.Add(step.Waiting, c.port.Name(), functions, "no RDMA ports")
		default:
			r.Add(step.Waiting, c.port.Name(), functions, fmt.Sprintf("%d ACTIVE, %d not in sight", states[active], states[elsewhere]))
		}
	}
	all := text.Count(count*len(cards), "virtual function")
	if proved == count*len(cards) {
		r.Mark, r.Lead = step.Good, "Each of the "+all+" has its identity and an active port."
		r.Summarise(step.Good, all+", all ACTIVE")
		return r, nil
	}
	r.Mark, r.Lead = step.Waiting, "Each of the "+all+" has its identity. That all have an active port is not proved."
	r.Notes = []string{"A function that is switched off, or that a guest or a container has, shows no active port here. " +
		"Run \"rdma-setup doctor\" where it is used.",
		persistent.NotOnHardware("This step has")}
	r.Summarise(step.Waiting, all+" with identities; their ports are not proved")
	return r, nil
}

// examine counts a card's functions by their state, and names the cause of the first that is down.
func (c card) examine(view *step.View, count int) (states map[state]int, cause error) {
	states = map[state]int{}
	for n := range count {
		one, observed, fix := c.stateOf(view, fmt.Sprint(c.dir, "/virtfn", n))
		states[one]++
		if one == down && cause == nil {
			cause = notWorking.Finding(c.link, fmt.Sprintf("Function %d of %s %s.", n, c.link, observed), fix)
		}
	}
	return states, cause
}

func (c card) stateOf(view *step.View, dir string) (_ state, observed, fix string) {
	driver, states := view.LinkName(dir+"/driver"), view.Glob(dir+"/infiniband/*/ports/*/state")
	isOff := len(inUseAmong(view, []string{dir})) == 0
	switch {
	case c.isSoftware:
		return simulated, "", ""
	case len(states) > 0 && strings.HasSuffix(view.Text(states[0]), "ACTIVE"):
		return active, "", ""
	case strings.Contains(driver, "vfio") || driver == "" && view.Text(c.dir+"/sriov_drivers_autoprobe") == "0":
		return elsewhere, "", ""
	case driver == "":
		return down, "has no driver", "Read why: dmesg | grep " + view.LinkName(dir)
	case len(states) == 0 && !isOff:
		return elsewhere, "", ""
	case len(states) == 0:
		return down, "has no RDMA device", "Some cards give RDMA to their functions only when their firmware is set to. See: " +
			"dmesg | grep " +
			view.LinkName(dir)
	case !c.port.Active():
		return down, "has no link, because the card's own port has none", "Run rdma-setup doctor."
	case c.port.InfiniBand:
		return down, "is not ACTIVE, though the card's own port is", needsManager
	case isOff:
		return elsewhere, "", ""
	}
	return down, "is switched on, and has no link", "See its link state in: ip link show dev " + c.link
}
