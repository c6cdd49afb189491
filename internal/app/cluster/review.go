package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/text"
	"rdma-setup/steps"
)

// Plan is what some nodes would all do.
type Plan struct {
	Nodes   string   `json:"nodes"`
	Actions []string `json:"actions"`
}

// foldPlans folds whole plans that are alike, and each change that any nodes share. A node's own address does not count.
func foldPlans(nodes []string, replies map[string]reply, own map[string]steps.Answers) (plans []Plan, changes []change.Preview) {
	var alike grouping[[]string]
	var shared grouping[change.Preview]
	var order []*group[change.Preview]
	for _, node := range nodes {
		var summaries []string
		next := 0
		for _, preview := range replies[node].Previews {
			if address := own[replies[node].ID].Address(); address != "" {
				preview.Summary = strings.ReplaceAll(preview.Summary, "the address "+address, address)
				preview.Summary = strings.ReplaceAll(preview.Summary, address, "its own address")
			}
			summaries = append(summaries, preview.Summary)
			same := shared.add(fmt.Sprint(preview.Summary, preview.Details, len(preview.Risks)), node, preview)
			// A change that is new goes after this node's last, so that every node's own are read in their order.
			if !slices.Contains(order, same) {
				order = slices.Insert(order, next, same)
			}
			next = max(next, slices.Index(order, same)+1)
		}
		alike.add(strings.Join(summaries, "\n"), node, summaries)
	}
	for _, same := range alike.groups {
		plans = append(plans, Plan{fold(same.nodes), append([]string{}, same.first...)})
	}
	for _, same := range order {
		preview := same.first
		if preview.Summary = fold(same.nodes) + ": " + preview.Summary; len(same.nodes) > 1 && strings.Contains(preview.Summary, "its own address") {
			preview.Details = append(slices.Clip(preview.Details), "Shown as it is on "+same.nodes[0]+".")
		}
		changes = append(changes, preview)
	}
	return plans, changes
}

// review shows the changes and asks about their risks. It fails with errStopped if they are not to be made.
func (r *rollout) review(ctx context.Context, nodes []string, replies map[string]reply, work request) error {
	plans, changes := foldPlans(nodes, replies, work.Own)
	r.Plans = append(r.Plans, plans...)
	screen := steps.Screen{Lead: "One node makes its changes first. If that fails, the others are left alone.", Changes: changes,
		Question: steps.Offer("", steps.Option{Value: "apply", Label: "Apply"}, steps.Option{Value: "quit", Label: "Quit"})}
	for _, plan := range plans {
		screen.Facts = append(screen.Facts, about(steps.Waiting, plan.Nodes, text.Count(len(plan.Actions), "change")))
	}
	screen.Facts = append(screen.Facts, r.troubleFacts()...)
	if slices.ContainsFunc(nodes, func(node string) bool { return len(replies[node].Pending) > 0 }) {
		screen.Notes = []string{"Some steps can be planned only after these, such as loading a driver that is yet to be built. They follow without a question, unless they have a risk."}
	}
	if r.PlanOnly {
		screen.Lead, screen.Last, screen.Question = "This is what each node would change.", true, steps.Offer("", steps.Option{Value: "quit", Label: "Finish"})
	} else if len(changes) == 0 {
		return nil
	}
	if answer, err := r.Front.Ask(ctx, r.screen(steps.Review, screen)); err != nil || answer[0] != "apply" {
		return cmp.Or(err, errStopped)
	}
	for _, preview := range changes {
		for _, risk := range preview.Risks {
			if err := r.acceptRisk(ctx, risk, strings.Split(preview.Summary, ": ")[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rollout) acceptRisk(ctx context.Context, risk change.Risk, nodes string) error {
	switch {
	case slices.Contains(r.Accept, risk.Name):
		return nil
	case !r.Attended:
		return fmt.Errorf("the changes on %s have a risk that --yes does not accept. %s To accept it, add --accept %s", nodes, risk.Warning, risk.Name)
	}
	if accepted, err := steps.AskRisk(ctx, r.Front, r.screen(steps.Choice, steps.Screen{}), risk, nodes, "No, stop here"); !accepted {
		return cmp.Or(err, errStopped)
	}
	r.Accept = append(r.Accept, risk.Name)
	return nil
}
