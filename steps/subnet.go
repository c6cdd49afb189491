package steps

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/fabric"
	"rdma-setup/userspace"
)

const keyManager = "subnet.manager"

// subnetStep makes sure that an InfiniBand fabric has a subnet manager, without ever adding a second.
type subnetStep struct{}

func (subnetStep) describe() description {
	return description{name: "subnet", title: "Subnet", keys: []key{
		{name: keyManager, about: "where the subnet manager runs if none answers", allowed: []string{"here", "elsewhere"}, perNode: true},
	}}
}

// managerSurvey is what sminfo said on each cabled InfiniBand port.
type managerSurvey struct {
	facts           []Fact
	unserved        []hw.Port
	cabled, unknown int
}

func surveyManagers(ctx context.Context, l *look) managerSurvey {
	var survey managerSurvey
	for _, port := range l.subject().ports() {
		if !port.InfiniBand || !port.Linked() {
			continue
		}
		survey.cabled++
		manager, mark := fabric.AskManager(ctx, l.View, port), Good
		switch manager.Presence {
		case fabric.Absent:
			survey.unserved, mark = append(survey.unserved, port), Bad
		case fabric.Unknown:
			survey.unknown, mark = survey.unknown+1, Caution
		case fabric.Present:
		}
		survey.facts = append(survey.facts, NewFact(mark, port.String(), manager.Detail))
	}
	return survey
}

func (subnetStep) plan(ctx context.Context, l *look) (p plan, err error) {
	if slices.ContainsFunc(l.subject().families(), func(f *hw.Family) bool { return slices.Contains(f.Transports, hw.OmniPath) }) {
		p.lead = "Omni-Path has a manager of its own, opa-fm, which must run on one node or switch. opensm cannot do its job."
		return p, nil
	}
	if !l.subject().infiniBand() {
		p.lead = "No subnet manager is needed: on Ethernet, IP addresses and ordinary switches do its job."
		p.works = new(NewFact(Good, "no manager is needed on Ethernet"))
		return p, nil
	}
	survey := surveyManagers(ctx, l)
	p.facts = survey.facts
	switch {
	case survey.cabled == 0:
		p.lead, p.pending = "InfiniBand needs one subnet manager, to give each port an address.", "No port has a link yet, so there is no network to ask."
	case len(survey.unserved) == 0 && survey.unknown > 0:
		p.lead = "It is unknown whether a subnet manager answers, so none will be started."
		p.works = new(NewFact(Caution, "unknown whether a manager answers"))
		if !slices.ContainsFunc(l.subject().ports(), hw.Port.Active) {
			p.pending = "This step needs an answer from sminfo, run as root."
		}
	case len(survey.unserved) == 0:
		p.lead, p.works = "A subnet manager already runs this network, so there is nothing to add.", new(NewFact(Good, "a manager answers"))
	case fabric.LocalManagerRuns(l.View):
		p.lead = "opensm is running on this node, but no manager answers on every port."
		p.pending = "It may still be starting, or be set to other ports: see its log in /var/log. No second one will be started."
	default:
		p.lead = "InfiniBand needs one subnet manager, a program that gives each port its address. None answers on this network."
		p.works = new(NewFact(Caution, "waiting for a manager elsewhere"))
		if l.choose(keyManager, "Where should it run?",
			Option{Value: "here", Label: "On this node", Hint: "you confirm it before it starts", Recommended: true},
			Option{Value: "elsewhere", Label: "On a switch or another node", Hint: "this node waits for it"}) == "here" {
			p.actions, err = planManager(ctx, l, survey.unserved)
		}
	}
	return p, err
}

func planManager(ctx context.Context, l *look, ports []hw.Port) (install []change.Action, err error) {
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
	return fabric.PlanManager(l.View, s.Platform, install, ports)
}

func (subnetStep) prove(ctx context.Context, t *trial) (report, error) {
	if !t.walk.hasChanged() {
		return report{}, nil // nothing was changed, and the plan has just asked the fabric
	}
	var survey managerSurvey
	if !t.await(ctx, "Waiting for the new manager to answer", func() bool {
		survey = surveyManagers(ctx, t.look)
		return len(survey.unserved)+survey.unknown == 0
	}) {
		return report{}, &check.Finding{
			Code: "subnet.no-manager", Severity: check.Fail, Subject: "opensm",
			Observed: "opensm was started, but no manager answers.",
			Why:      "It may have stopped again: its systemd unit reports success either way.",
			Fix:      "Read its log, /var/log/opensm.*.log.",
		}
	}
	t.await(ctx, "Waiting for the manager to bring the port up", func() bool { return slices.ContainsFunc(t.subject().ports(), hw.Port.Active) })
	return report{lead: "This node now manages the InfiniBand network.", facts: survey.facts, works: new(NewFact(Good, "opensm runs here, and answers"))}, nil
}
