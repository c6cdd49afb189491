package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// Plan is what some nodes would all do.
type Plan struct {
	Nodes   string   `json:"nodes"`
	Actions []string `json:"actions"`
	// Pending is what follows and cannot be planned yet, as it is on the first of the nodes.
	Pending []walk.Pending `json:"pending,omitempty"`
}

// sharedChange is a change that some nodes would all make.
type sharedChange = group[change.Preview]

// foldPlans folds whole plans that are alike, and each change that any nodes share. A node's own values do not count.
func foldPlans(nodes []string, replies map[string]reply) (plans []Plan, changes []*sharedChange) {
	var alike grouping[[]string]
	var shared grouping[change.Preview]
	for _, node := range nodes {
		summaries := []string{}
		next, times := 0, map[string]int{}
		for _, preview := range replies[node].Previews {
			summary := cmp.Or(preview.SharedSummary, preview.Summary)
			summaries = append(summaries, summary)
			key := fmt.Sprint(summary, preview.Details, preview.Lasting, preview.Risks)
			times[key]++ // two of a node's changes may read the same
			same := shared.add(fmt.Sprint(key, times[key]), node, preview)
			// A change that is new goes after this node's last, so that every node's own are read in their order.
			if !slices.Contains(changes, same) {
				changes = slices.Insert(changes, next, same)
			}
			next = max(next, slices.Index(changes, same)+1)
		}
		alike.add(strings.Join(summaries, "\n"), node, summaries)
	}
	for _, same := range alike.groups {
		plans = append(plans, Plan{Nodes: fold(same.nodes), Actions: same.first, Pending: replies[same.nodes[0]].Pending})
	}
	return plans, changes
}

// labelled is a change as it is shown among those of so many nodes. One that they all make needs no names.
func labelled(shared *sharedChange, all int) change.Preview {
	preview := shared.first
	if len(shared.nodes) > 1 {
		preview.Summary = cmp.Or(preview.SharedSummary, preview.Summary)
	}
	if shared.varies {
		preview.Details = append(slices.Clip(preview.Details), "Shown as it is on "+shared.nodes[0]+".")
	}
	if len(shared.nodes) < all {
		preview.Summary = fold(shared.nodes) + ": " + preview.Summary
	}
	return preview
}

// review shows the changes and asks about their risks. It fails with errStopped if they are not to be made.
func (r *rollout) review(ctx context.Context, w work, nodes []string, replies map[string]reply) error {
	plans, changes := foldPlans(nodes, replies)
	r.Plans = append(r.Plans, plans...)
	screen := r.reviewScreen(r.toChange(r.Nodes), plans, changes)
	if later := r.pendingPreviews(nodes, replies); len(later) > 0 {
		screen.Changes = append(screen.Changes, later...)
		screen.Notes = []string{"What is pending can be planned only after the changes before it. " +
			"It follows without a question, unless it has a risk."}
	}
	if r.cables != nil && slices.Contains(w.steps, cabledStep(r.Steps)) {
		screen.Facts = append(screen.Facts, picture(*r.cables)...)
	}
	if r.PlanOnly {
		screen.Lead, screen.Last = "This is what each node would change.", true
		screen.Question = step.Offer("", step.Option{Value: "quit", Label: "Finish"})
		_, err := r.Front.Ask(ctx, screen)
		return cmp.Or(err, errStopped)
	}
	if len(changes) == 0 {
		return nil
	}
	err := screens.ApplyOrQuit(ctx, r.Front, screen)
	if errors.Is(err, step.ErrQuit) {
		return errStopped
	}
	if err != nil {
		return err
	}
	return r.acceptRisks(ctx, changes)
}

// pendingPreviews shows each step that is pending once, for all the nodes on which it is.
func (r *rollout) pendingPreviews(nodes []string, replies map[string]reply) []change.Preview {
	var steps grouping[walk.Pending]
	for _, node := range nodes {
		for _, pending := range replies[node].Pending {
			steps.add(fmt.Sprint(pending.Step, pending.Risks), node, pending)
		}
	}
	var previews []change.Preview
	for _, same := range steps.groups {
		title := r.Steps.Steps[r.Steps.Index(same.first.Step)].Title
		preview := change.Preview{Summary: fold(same.nodes) + ": pending, the " + title + " step", Details: []string{same.first.Reason}}
		if same.varies {
			preview.Details = append(preview.Details, "Shown as it is on "+same.nodes[0]+".")
		}
		previews = append(previews, preview)
	}
	return previews
}

func (r *rollout) acceptRisks(ctx context.Context, changes []*sharedChange) error {
	for _, shared := range changes {
		for _, risk := range shared.first.Risks {
			if err := r.acceptRisk(ctx, risk, fold(shared.nodes)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rollout) reviewScreen(nodes []string, plans []Plan, changes []*sharedChange) step.Screen {
	screen := r.screen(step.Review, step.Screen{})
	if len(nodes) == 1 {
		screen.Lead = "This makes " + text.Count(len(changes), "change") + " on " + nodes[0] + "."
		for _, shared := range changes {
			screen.Changes = append(screen.Changes, shared.first)
		}
	} else {
		screen.Lead = "This makes " + text.Count(len(changes), "change") + " on " + fold(nodes) + "."
		if slices.ContainsFunc(changes, func(shared *sharedChange) bool { return len(shared.first.Risks) > 0 }) {
			screen.Lead += " One node goes first, and if that fails, the others are left alone."
		}
		for _, plan := range plans {
			screen.Facts = append(screen.Facts, about(step.Waiting, plan.Nodes, text.Count(len(plan.Actions), "change")))
		}
		for _, shared := range changes {
			screen.Changes = append(screen.Changes, labelled(shared, len(nodes)))
		}
	}
	screen.Facts = append(screen.Facts, r.troubleFacts()...)
	return screen
}

func (r *rollout) acceptRisk(ctx context.Context, risk change.Risk, nodes string) error {
	switch {
	case slices.Contains(r.Accept, risk.Name):
		return nil
	case !r.Attended:
		return fmt.Errorf("the changes on %s have a risk that --yes does not accept. %s To accept it, add --accept %s",
			nodes, risk.Warning, risk.Name)
	}
	accepted, err := screens.AskRisk(ctx, r.Front, r.screen(step.Choice, step.Screen{}), risk, nodes, "No, stop here")
	if !accepted {
		return cmp.Or(err, errStopped)
	}
	r.Accept = append(r.Accept, risk.Name)
	return nil
}
