package cluster

import (
	"fmt"
	"slices"

	"rdma-setup/internal/system/text"
	"rdma-setup/steps"
)

func (r *rollout) summary() steps.Screen {
	var alike grouping[steps.Fact]
	finished := 0
	for _, node := range r.standing(r.Nodes) {
		changed, reached := r.Changed[node]
		fact := steps.NewFact(steps.Good, text.Count(changed, "change")+" made")
		switch {
		case !reached:
			fact = steps.NewFact(steps.Skipped, "left alone")
		case slices.Contains(r.Reboot, node):
			fact = steps.NewFact(steps.Caution, "needs a reboot")
		case r.waiting[node] != "":
			fact = steps.NewFact(steps.Caution, r.waiting[node])
		default:
			if finished++; changed == 0 {
				fact.Cells[0] = "nothing to change"
			}
		}
		alike.add(fact.Cells[0], node, fact)
	}
	screen := steps.Screen{Mark: steps.Good, Lead: "All " + text.Count(finished, "node") + " are set up."}
	for _, same := range alike.groups {
		screen.Facts = append(screen.Facts, about(same.first.Mark, fold(same.nodes), same.first.Cells[0]))
	}
	switch screen.Facts = append(screen.Facts, r.troubleFacts()...); {
	case len(r.Changed) == 0:
		screen.Mark, screen.Lead = steps.Neutral, "Nothing was changed."
	case finished < len(r.Nodes):
		screen.Mark, screen.Lead = steps.Caution, fmt.Sprintf("%d of %d nodes are set up.", finished, len(r.Nodes))
		screen.Notes = []string{"Run the same command again to continue where this stopped."}
	case finished == 1:
		screen.Lead = "The node is set up."
	}
	if len(r.Reboot) > 0 {
		screen.Notes = append(screen.Notes, "Reboot "+fold(r.Reboot)+" first, or add --reboot N to have that done, N nodes at a time.")
	}
	return r.screen(steps.Findings, screen)
}

// Ready counts the nodes that can be measured after a rollout.
func (f *Fleet) Ready(applied Applied) int {
	if applied.Stopped || len(applied.Reboot) > 0 {
		return 0
	}
	return len(f.standing(f.Nodes))
}

// Together puts a rollout's summary and that of the measurement after it on one screen. The latter has all the troubles.
func Together(set, measured steps.Screen) steps.Screen {
	measured.Facts = append(slices.DeleteFunc(set.Facts, func(fact steps.Fact) bool { return fact.Mark == steps.Bad }), measured.Facts...)
	measured.Notes = append(measured.Notes, set.Notes...)
	return measured
}
