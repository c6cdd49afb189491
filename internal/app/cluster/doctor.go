package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
)

// Finding is one that some nodes share.
type Finding struct {
	check.Finding
	Nodes string `json:"nodes"`
}

// traits are what ought to be the same on every node. A name's first word is its kind.
func traits(ctx context.Context, s *hw.Survey) map[string]string {
	values := map[string][]string{"kernel": {s.KernelRelease()}, "perftest version": {bench.Version(ctx, bench.Node{View: s.View})}}
	note := func(name, value string) { values[name] = append(values[name], value) }
	for _, device := range s.Devices {
		if adapter := s.AdapterOf(device.Name); adapter.Name != "" {
			note("firmware of the "+adapter.Name, s.Text(device.File("fw_ver")))
		}
		for _, port := range device.Ports {
			if port.Active() && device.Parent == "" {
				note("rate", port.Rate)
			}
		}
	}
	for _, link := range s.Links {
		if link.Port.Active() && len(link.Networks) > 0 && link.MTU > 0 {
			note("MTU", strconv.Itoa(link.MTU))
		}
	}
	found := map[string]string{}
	for name, all := range values {
		if slices.Sort(all); slices.Max(all) != "" {
			found[name] = strings.Join(slices.Compact(all), " and ")
		}
	}
	return found
}

// Doctor examines every node, and folds what they have in common. With a root, each reads that folder in place of itself.
func (f *Fleet) Doctor(ctx context.Context, root string) ([]Finding, error) {
	replies, err := f.call(ctx, call{request: request{Task: taskDoctor, Root: root}, nodes: f.Nodes, as: asRootIfCan, doing: "Examining the nodes", limit: 2 * time.Minute})
	var findings []Finding
	for _, trouble := range f.Troubles() {
		findings = append(findings, Finding{check.Finding{Code: "cluster.node-unreachable", Severity: check.Fail, Subject: trouble.Nodes, Observed: trouble.Reason,
			Why: "Nothing is known of a node that could not be examined.", Fix: "Check that ssh reaches it without a prompt, then run this again."}, trouble.Nodes})
	}
	examined := f.standing(f.Nodes)
	findings = slices.Concat(findings, foldFindings(examined, replies), oddOnesOut(examined, replies))
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	return findings, err
}

// foldFindings goes by code, since the details name each node's own ports and counts. The first node's are shown.
func foldFindings(nodes []string, replies map[string]reply) []Finding {
	var alike grouping[check.Finding]
	for _, node := range nodes {
		for _, finding := range replies[node].Findings {
			alike.add(finding.Code+string(finding.Severity), node, finding)
		}
	}
	var findings []Finding
	for _, same := range alike.groups {
		findings = append(findings, Finding{same.first, fold(same.nodes)})
	}
	return findings
}

func oddOnesOut(nodes []string, replies map[string]reply) []Finding {
	byTrait := map[string]*grouping[string]{}
	for _, node := range nodes {
		for name, value := range replies[node].Traits {
			if byTrait[name] == nil {
				byTrait[name] = &grouping[string]{}
			}
			byTrait[name].add(value, node, value)
		}
	}
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(byTrait)) {
		groups := byTrait[name].groups
		slices.SortStableFunc(groups, func(a, b *group[string]) int { return len(b.nodes) - len(a.nodes) })
		for _, odd := range groups[1:] {
			findings = append(findings, Finding{check.Finding{
				Code: "cluster.odd-" + strings.ToLower(strings.Fields(name)[0]), Severity: check.Warn, Subject: fold(odd.nodes),
				Observed: fmt.Sprintf("The %s is %s here, and %s on %s.", name, odd.first, groups[0].first, fold(groups[0].nodes)),
				Why:      "A parallel job runs at the pace of its slowest node, and the one that differs is the first suspect.",
				Fix:      "Unless that is meant, make it like the others.",
			}, fold(odd.nodes)})
		}
	}
	return findings
}
