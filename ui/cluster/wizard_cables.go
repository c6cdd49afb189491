package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

var errLookAgain = errors.New("look for the cables again")

// confirmCables shows what was found, and returns the plan as the admin wants it.
func (g *guide) confirmCables(ctx context.Context, plan cabling.Plan, numbering cabling.Numbering) (cabling.Plan, error) {
	const use, correct, again = "use", "correct", "again"
	for corrected := false; ; corrected = true {
		screen := g.cablesScreen(plan)
		if screen.Mark == step.Neutral && !plan.IsNew() && !corrected && !g.thorough() {
			screen.Kind, screen.Passing = step.Findings, true
			_, err := g.ask(ctx, screen)
			return plan, err
		}
		screen.Question = step.Offer("", step.Option{Value: use, Label: "Go on"}, step.Option{Value: correct, Label: "Change"},
			step.Option{Value: again, Label: "Look again"})
		if len(plan.Ranges) == 0 {
			screen.Question.Default = []string{again}
		}
		answer, err := g.ask(ctx, screen)
		switch {
		case err != nil || step.First(answer) == use:
			return plan, err
		case step.First(answer) == again:
			return plan, errLookAgain
		}
		changed, err := g.correctCables(ctx, plan, numbering)
		if err == nil {
			plan = changed
		} else if !errors.Is(err, step.ErrBack) {
			return plan, err
		}
	}
}

func (g *guide) cablesScreen(plan cabling.Plan) step.Screen {
	used := slices.DeleteFunc(slices.Clone(plan.Networks), func(network cabling.Network) bool { return !plan.Uses(network) })
	screen := step.Screen{Kind: step.Review, Facts: picture(plan), Explain: assets.Explanation("cables"),
		Lead: "These ports reach each other. The fabric is " + text.Count(len(used), "network") + "."}
	if slices.ContainsFunc(screen.Facts, func(fact step.Fact) bool { return fact.Mark == step.Caution }) {
		screen.Mark = step.Caution
	}
	if apart := plan.Apart(); len(apart) > 0 {
		screen.Notes = []string{"These share no network, so RDMA cannot go straight between them: " + fewPairs(apart) + "."}
	}
	if lone := plan.Unconnected(plan.Networks); len(lone) > 0 {
		screen.Mark, screen.Lead = step.Caution, "No cable of the fabric leads to "+fold(lone)+"."
		screen.Notes = []string{"Check the cables and the switch's VLANs, and look again. If you go on, that is left out."}
	}
	return screen
}

// correctCables asks which networks are the fabric, and where their addresses start.
func (g *guide) correctCables(ctx context.Context, plan cabling.Plan, numbering cabling.Numbering) (cabling.Plan, error) {
	question := step.Question{Prompt: "Which networks should carry RDMA?"}
	for i, network := range plan.Networks {
		question.Options = append(question.Options,
			step.Option{Value: strconv.Itoa(i), Label: foldedLine(plan.Map, network), Hint: verdictOn(plan, network)})
		if plan.Uses(network) {
			question.Default = append(question.Default, strconv.Itoa(i))
		}
	}
	explain := assets.Explanation("cables")
	chosen, err := g.ask(ctx, step.Screen{Kind: step.Checklist, Question: question, Explain: explain, CanGoBack: true})
	if err != nil {
		return plan, err
	}
	networks := slices.Clone(plan.Networks)
	for i, network := range networks {
		networks[i].LeftAlone = cmp.Or(network.LeftAlone, "is left alone")
		if slices.Contains(chosen, strconv.Itoa(i)) {
			networks[i].LeftAlone = ""
		}
	}
	replan := func(first string) (_ cabling.Plan, err error) {
		numbering := numbering
		if first != "" {
			if numbering.First, err = fabric.ParseAddress(first); err != nil {
				return plan, err
			}
		}
		return plan.Plan(networks, numbering)
	}
	question = step.Question{
		Prompt: "The address of " + g.Nodes[0] + " on the first network, such as 10.10.0.1/24. The other nodes count up from it, " +
			"and further networks get the next free ranges. Leave it empty to keep them as shown:",
		Check: func(first string) error {
			_, err := replan(first)
			return err
		},
	}
	first, err := g.ask(ctx, step.Screen{Kind: step.Text, Question: question, Explain: explain, CanGoBack: true})
	if err != nil {
		return plan, err
	}
	return replan(step.First(first))
}
