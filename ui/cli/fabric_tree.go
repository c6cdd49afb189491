package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

var severityMarks = map[check.Severity]step.Mark{check.Fail: step.Bad, check.Warn: step.Caution, check.Info: step.Waiting}

// screen is the map as a tree, with its findings on top.
func (m fabricMap) screen() step.Screen {
	screen := step.Screen{Kind: step.Tree, Mark: step.Good, Lead: m.Size() + ".", Explain: assets.Explanation("map"), Tree: m.tiers()}
	findings, alarms := step.Branch{Label: text.Count(len(m.findings), "finding"), Open: true}, 0
	for _, f := range m.findings {
		findings.Branches = append(findings.Branches,
			step.Branch{Mark: severityMarks[f.Severity], Label: f.Subject, Aside: f.Word(), Detail: f.Observed + " " + f.Fix})
		if f.Severity != check.Info {
			alarms++
		}
	}
	if len(m.findings) > 0 {
		findings.Detail = "Each names both ends of its cable, or its switch."
		screen.Tree = slices.Insert(screen.Tree, 0, findings)
	}
	switch {
	case alarms > 0:
		screen.Mark, screen.Lead = step.Caution, m.Size()+", with "+text.Count(alarms, "fault")+"."
	case m.saved != nil:
		screen.Lead = m.Size() + ", and no fault since the saved map."
	}
	return screen
}

// tiers lists the switches from the highest down, each with its cables. Cables with no switch come last.
func (m fabricMap) tiers() (tiers []step.Branch) {
	const mostOpen = 12 // lines, so that a small fabric is seen whole
	of, byLevel := topology.ByLink(m.findings), map[int][]step.Branch{}
	for _, hub := range m.Hubs() {
		branch := step.Branch{Label: hub.Label, Aside: fmt.Sprintf("%d down, %d up", len(hub.Down), len(hub.Up)+len(hub.Across)),
			Detail: "Switch " + hub.Name + ", GUID " + hub.GUID + ".", Open: len(m.Links) <= mostOpen}
		cables := slices.Concat(hub.Down, hub.Across, hub.Up)
		slices.SortStableFunc(cables, func(a, b topology.Link) int { return a.A.Port - b.A.Port })
		for _, link := range cables {
			cable := cableBranch(link, "port "+link.A.Socket()+" → "+link.B.String(), of(link))
			branch.Branches = append(branch.Branches, cable)
			if cable.Mark == step.Caution {
				branch.Mark = step.Caution
			}
		}
		byLevel[hub.Level] = append(byLevel[hub.Level], branch)
	}
	for _, level := range slices.Backward(slices.Sorted(maps.Keys(byLevel))) {
		tiers = append(tiers, step.Branch{Label: topology.TierName(level, len(byLevel)), Aside: fmt.Sprint(len(byLevel[level])),
			Open: true, Branches: byLevel[level]})
	}
	direct := step.Branch{Label: "Back to back", Open: true}
	for _, link := range m.Links {
		if m.Node(link.A.GUID).Kind != topology.Switch {
			direct.Branches = append(direct.Branches, cableBranch(link, link.String(), of(link)))
		}
	}
	if len(direct.Branches) > 0 {
		tiers = append(tiers, direct)
	}
	return tiers
}

func cableBranch(link topology.Link, label string, findings []topology.Finding) step.Branch {
	branch := step.Branch{Label: label, Aside: link.Rate(), Detail: "From " + link.String() + " (" + link.B.GUID + ")."}
	var said []string
	for _, f := range findings {
		said = append(said, f.Observed)
		if branch.Mark != step.Caution {
			branch.Mark = severityMarks[f.Severity]
		}
		branch.Aside += ", " + f.Word()
	}
	if len(said) > 0 {
		branch.Detail = strings.Join(said, " ")
	}
	return branch
}
