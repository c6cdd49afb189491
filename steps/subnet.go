package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/text"
	"rdma-setup/userspace"
)

const (
	keyManager = "subnet.manager"
	keyPorts   = "subnet.ports"

	managerHere      = "here"
	managerElsewhere = "elsewhere"
	managerStandby   = "standby"

	// masterPriority leaves room above for a switch's manager, and below for standbys.
	masterPriority = 8
)

// subnetStep makes sure that each InfiniBand subnet has one master manager, without ever adding a second.
type subnetStep struct{}

func (subnetStep) describe() description {
	return description{name: "subnet", title: "Subnet", keys: []key{
		{name: keyManager, about: "this node's part in managing the subnet", allowed: []string{managerHere, managerElsewhere, managerStandby}, perNode: true},
		{name: keyPorts, about: "the GUIDs of the ports to manage", list: true, perNode: true, check: func(guid string) error {
			if fabric.ParseGUID(guid) == 0 {
				return fmt.Errorf("%q is not a port's GUID, such as 0x0002c90300a1b2c3", guid)
			}
			return nil
		}},
	}}
}

// notForOpensm says in one line why a machine needs no opensm, or returns "".
func notForOpensm(s subject) string {
	switch {
	case slices.ContainsFunc(s.families(), func(f *hw.Family) bool { return slices.Contains(f.Transports, hw.OmniPath) }):
		return "Omni-Path has a manager of its own, opa-fm, which must run on one node or switch. opensm cannot do its job."
	case !s.infiniBand():
		return "No subnet manager is needed: RoCE and iWARP run on Ethernet, where IP addresses and ordinary switches do its job."
	}
	return ""
}

func (subnetStep) plan(ctx context.Context, l *look) (p plan, err error) {
	if p.lead = notForOpensm(l.subject()); p.lead != "" {
		p.works = new(NewFact(Good, "opensm is not needed"))
		return p, nil
	}
	survey := surveyManagers(ctx, l)
	p.facts = survey.facts
	switch runsHere := fabric.LocalManagerRuns(l.View); {
	case len(survey.unserved) > 0 && runsHere:
		p.lead = "opensm is running on this node, but no manager answers on every port."
		p.pending = "It may still be starting, or be set to other ports: see its log in /var/log. No second one will be started."
	case len(survey.unserved) > 0:
		p.lead = "Each InfiniBand network needs one subnet manager, a program that gives its ports their addresses. None answers."
		p.works = new(NewFact(Caution, "waiting for a manager elsewhere"))
		if l.choose(keyManager, "Where should it run?",
			Option{Value: managerHere, Label: "On this node", Hint: "you confirm it before it starts", Recommended: true},
			Option{Value: managerElsewhere, Label: "On a switch or another node", Hint: "this node waits for it"}) == managerHere {
			p.actions, err = planManager(ctx, l, survey.unserved, masterPriority)
		}
	case survey.unknown > 0:
		p.lead, p.works = "It is unknown whether a subnet manager answers, so none will be started.", new(NewFact(Caution, "unknown whether a manager answers"))
		if !slices.ContainsFunc(l.subject().ports(), hw.Port.Active) {
			p.pending = "This step needs an answer from sminfo, run as root."
		}
	case len(survey.served) > 0:
		p.lead, p.works = "A subnet manager already runs this network.", new(NewFact(Good, "a manager answers"))
		p.facts = append(p.facts, fabricFacts(ctx, l, survey.served)...)
		if !runsHere && l.choose(keyManager, "Should this node stand by, to take over if it fails?",
			Option{Value: managerElsewhere, Label: "No", Hint: "one or two standbys are enough for a cluster", Recommended: true},
			Option{Value: managerStandby, Label: "Yes, run a standby"}) == managerStandby {
			p.actions, err = planManager(ctx, l, survey.served, survey.lowestPriority/2)
		}
	case survey.virtual > 0:
		p.lead, p.works = "This is a virtual function, so a subnet manager started here would not help.", new(NewFact(Good, "the card's owner provides the manager"))
	default:
		p.lead, p.pending = "InfiniBand needs one subnet manager, but there is no network to ask yet.", "Waiting for the other end: no port has a link. Run rdma-setup again when one has."
	}
	return p, err
}

// choosePorts recommends one port for each subnet. Two cables between two nodes are two subnets.
func choosePorts(ctx context.Context, l *look, ports []hw.Port) []hw.Port {
	if len(ports) == 1 && !l.isAnswered(keyPorts) {
		return ports
	}
	var options []Option
	covered := map[uint64]string{}
	for _, port := range ports {
		_, shared := covered[fabric.ParseGUID(port.GUID())]
		hint := map[bool]string{false: "a network of its own", true: "the same network as one above"}[shared]
		options = append(options, Option{Value: port.GUID(), Label: port.String(), Hint: port.GUID() + ", " + hint, Recommended: !shared})
		maps.Copy(covered, fabric.Discover(ctx, l.View, port).Nodes)
	}
	chosen := l.tick(keyPorts, "On which ports?", options)
	return slices.DeleteFunc(slices.Clone(ports), func(port hw.Port) bool {
		return !slices.ContainsFunc(chosen, func(guid string) bool { return fabric.ParseGUID(guid) == fabric.ParseGUID(port.GUID()) })
	})
}

func planManager(ctx context.Context, l *look, ports []hw.Port, priority int) (install []change.Action, err error) {
	if ports = choosePorts(ctx, l, ports); len(ports) == 0 {
		return nil, nil
	}
	s, err := readShelf(ctx, l)
	if err != nil {
		return nil, err
	}
	switch role := userspace.RoleNamed("opensm"); {
	case l.HasProgram("opensm"):
	case s.vendor != "":
		return nil, errors.New("opensm must come from " + s.vendor + " here; add it with the vendor's own installer")
	case s.lacks(role):
		return nil, s.cannotHave(l, role)
	default:
		if install, err = s.ensure(ctx, l, []userspace.Role{role}, role.On(s.Platform, nil)); err != nil {
			return nil, err
		}
	}
	return fabric.PlanManager(l.View, s.Platform, install, ports, priority)
}

func fabricFacts(ctx context.Context, l *look, ports []hw.Port) []Fact {
	const mostShown = 3
	var facts []Fact
	for _, port := range ports {
		t := fabric.Discover(ctx, l.View, port)
		if len(t.Nodes) == 0 {
			continue
		}
		switches := map[int]string{0: "no switch", 1: "1 switch"}[len(t.Switches)]
		facts = append(facts, NewFact(Neutral, "Its network", text.Count(len(t.Nodes), "node port")+" and "+cmp.Or(switches, fmt.Sprint(len(t.Switches), " switches"))))
		for i, links := range [][]string{t.Narrow, t.Slow} {
			if len(links) > 0 {
				facts = append(facts, NewFact(Caution, text.Count(len(links), []string{"narrow link", "slow link"}[i]), strings.Join(links[:min(len(links), mostShown)], "\n")))
			}
		}
	}
	return facts
}

// prove goes by sminfo alone: opensm's units report success whatever becomes of it.
func (subnetStep) prove(ctx context.Context, t *trial) (report, error) {
	if !t.changed {
		return report{}, nil // the plan has just asked the fabric
	}
	ports := slices.DeleteFunc(t.subject().ports(), func(p hw.Port) bool {
		chosen, narrowed := t.answers[keyPorts]
		return !p.InfiniBand || !p.Linked() || narrowed && !slices.ContainsFunc(chosen, func(guid string) bool { return fabric.ParseGUID(guid) == fabric.ParseGUID(p.GUID()) })
	})
	r := report{works: new(NewFact(Good, "opensm runs here, and answers"))}
	for _, port := range ports {
		var own fabric.Manager
		if !t.await(ctx, func() (string, bool) {
			state, lid := fabric.PortState(ctx, t.View, port)
			if state == "ACTIVE" {
				own = fabric.AskManager(ctx, t.View, port, lid)
			}
			return fmt.Sprintf("%s is %s. Waiting for this node's manager to answer", port, state), own.State == "MASTER" || own.State == "STANDBY"
		}) {
			return report{}, &check.Finding{
				Code: "subnet.no-manager", Severity: check.Fail, Subject: port.String(),
				Observed: "opensm was started, but does not answer on " + port.String() + ".",
				Why:      "It may have stopped again: its service reports success either way.",
				Fix:      "Read its log, /var/log/opensm*.log.",
			}
		}
		r.lead = map[string]string{"MASTER": "This node now manages the InfiniBand network.", "STANDBY": "This node now stands by, and takes over if the master fails."}[own.State]
		r.facts = append(r.facts, NewFact(Good, port.String(), fmt.Sprintf("ACTIVE; sminfo says %s, priority %d", strings.ToLower(own.State), own.Priority)))
		r.facts = append(r.facts, fabricFacts(ctx, t.look, []hw.Port{port})...)
	}
	return r, nil
}
