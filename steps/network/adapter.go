package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

func planAdapterPorts(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead, p.Facts = "The driver has created these RDMA ports.", portFacts(survey.Ports())
	err = planPortMode(ctx, look, &p)
	if err != nil || len(p.Actions) > 0 || len(survey.Links) == 0 {
		return p, err
	}
	if len(erdmaDevices(survey)) > 0 && !look.IsAnswered(interfaceKey) {
		return planERDMAPorts(ctx, look, p)
	}
	link, asked, err := chooseLink(look)
	if asked {
		p.Facts = nil // the question's own table shows the ports
	}
	if err == nil {
		p.Actions, err = planSettings(ctx, look, link)
	}
	return p, err
}

// planPortMode asks only while no port has a link, which is how the wrong mode shows.
func planPortMode(ctx context.Context, look *step.Look, p *step.Plan) error {
	survey := look.Survey()
	if !slices.ContainsFunc(survey.Adapters, fabric.MayBeDualMode) {
		return nil
	}
	mode := portModeKey.Value(look)
	if !slices.ContainsFunc(survey.Ports(), hw.Port.Linked) {
		mode = look.Choose(portModeKey, "No port has a link. Many of these cards can speak either; what is at the other end?",
			step.Option{Value: keepMode, Label: "Leave the ports as they are", Hint: "check the cable first", Recommended: true},
			step.Option{Value: string(fabric.InfiniBand), Label: "InfiniBand"},
			step.Option{Value: string(fabric.Ethernet), Label: "Ethernet"})
	}
	if mode == "" || mode == keepMode {
		return nil
	}
	actions, inFirmware := fabric.PlanPortMode(survey, fabric.Mode(mode))
	if !inFirmware {
		step.ReplanAfter(actions)
		p.Actions = actions
		return nil
	}
	if !look.HasProgram("mstconfig") {
		install, err := look.Supply.Ensure(ctx, look.View, []string{"mstflint"})
		if err != nil {
			return err
		}
		actions = append(install, actions...)
	}
	p.Actions, p.Reboot = actions, "The adapter takes its new mode at the next boot."
	return nil
}

// chooseLink picks the interface to set up. It asks only if there are several, and the best has no address.
func chooseLink(look *step.Look) (chosen hw.Link, asked bool, err error) {
	links := look.Survey().Links
	best := slices.MinFunc(links, func(a, b hw.Link) int { return readiness(a) - readiness(b) })
	name := cmp.Or(interfaceKey.Value(look), best.Name)
	asked = len(links) > 1 && len(best.Networks) == 0
	if asked {
		name = step.First(look.Ask(step.KeyedQuestion{
			Key:  interfaceKey,
			Kind: step.LiveTable,
			Question: step.Question{
				Prompt:  "Which interface do you want to set up? If you are unsure which is which, plug its cable in now.",
				Default: []string{best.Name},
			},
			Table: func() step.Table { return linkTable(hw.NewSurvey(look.View).Links) },
		}))
	}
	if i := slices.IndexFunc(links, func(link hw.Link) bool { return link.Name == name }); i >= 0 {
		return links[i], asked, nil
	}
	return hw.Link{}, asked, fmt.Errorf("%s names %s, which is not the interface of an RDMA port here", interfaceKey.Name, name)
}

// readiness is lowest for an interface that works, and highest for one with no cable.
func readiness(link hw.Link) int {
	switch {
	case link.Port.Active() && len(link.Networks) > 0:
		return 0
	case link.Port.Active():
		return 1
	case link.Port.Linked():
		return 2
	}
	return 3
}

func linkTable(links []hw.Link) step.Table {
	table := step.Table{Columns: []string{"Interface", "Port", "State"}}
	for _, link := range links {
		mark, state := describeState(link.Port)
		table.Rows = append(table.Rows, step.Row{Value: link.Name, Mark: mark, Cells: []string{link.Name, link.Port.String(), state}})
	}
	return table
}
