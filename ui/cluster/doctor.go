package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/health"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/step"
)

// Finding is one that some nodes share.
type Finding struct {
	check.Finding
	Nodes string `json:"nodes"`
}

// trait is something that ought to be the same on every node.
type trait struct {
	Kind  string // one of traitKinds
	Name  string // as it reads in a sentence
	Value string
}

// traitKinds holds the last word of each "cluster.odd-" code.
var traitKinds = []string{"kernel", "perftest", "firmware", "rails", "rate", "mtu"}

const (
	codeOdd = "cluster.odd-"
	whyOdd  = "A parallel job runs at the pace of its slowest node, and the one that differs is the first suspect."
)

var nodeUnreachable = step.Failure{Code: "cluster.node-unreachable", Why: "Nothing is known of a node that could not be examined."}

// Failures lists the findings that only a cluster has.
func Failures() []step.Failure {
	failures := []step.Failure{nodeUnreachable}
	for _, kind := range traitKinds {
		failures = append(failures, step.Failure{Code: codeOdd + kind, Why: whyOdd})
	}
	return failures
}

// traits reads a node's traits. Where its ports differ among themselves, a value lists them all.
func traits(ctx context.Context, s *hw.Survey) []trait {
	values := map[trait][]string{}
	note := func(kind, name, value string) {
		if key := (trait{Kind: kind, Name: name}); value != "" && !slices.Contains(values[key], value) {
			values[key] = append(values[key], value)
		}
	}
	note("kernel", "kernel", s.KernelRelease())
	note("perftest", "perftest version", bench.Version(ctx, bench.Node{View: s.View}))
	note("rails", "number of rails", strconv.Itoa(len(s.Rails()))) // one that is down has the node's own finding
	for _, device := range s.Devices {
		if adapter := s.AdapterOf(device.Name); adapter.Name != "" {
			// Two boards with one chip have versions of their own.
			card := strings.TrimSuffix(adapter.Name+" with the board ID "+s.Text(device.File("board_id")), " with the board ID ")
			note("firmware", "firmware of the "+card, s.Text(device.File("fw_ver")))
		}
	}
	for _, port := range s.Rails() {
		if port.Active() && s.Gbps(port) > 0 {
			note("rate", "rate", port.Rate)
		}
	}
	for _, link := range s.RailLinks() {
		if holder := link.Holder(); link.Port.Active() && len(link.Networks) > 0 && holder.MTU > 0 {
			note("mtu", "MTU", strconv.Itoa(holder.MTU))
		}
	}
	var found []trait
	for t, all := range values {
		slices.Sort(all)
		t.Value = strings.Join(all, " and ")
		found = append(found, t)
	}
	return found
}

// Examination is what doctor has found on a cluster, and what it could not look at.
type Examination struct {
	Findings   []Finding
	Unexamined []string
	// Histories say, by node, what has changed since it was last proved healthy.
	Histories map[string]*health.History
}

// Doctor examines every node, and folds what they have in common. With a root, each reads that folder in place of itself.
// The stated answers count in place of each node's saved ones.
func (f *Fleet) Doctor(ctx context.Context, root string, stated step.Answers) (found Examination, err error) {
	exam := call{
		request: request{Task: taskDoctor, Root: root, Answers: stated, NoSweeps: true},
		nodes:   f.Nodes, as: asRootIfCan, doing: "Examining the nodes",
	}
	if root == "" {
		if exam.each, err = f.nameNeighbours(ctx); err != nil {
			return found, err
		}
	}
	replies, err := f.call(ctx, exam)
	if err == nil {
		found.Unexamined, err = f.sweepEachSubnet(ctx, exam, replies)
	}
	var findings []Finding
	for _, trouble := range f.Troubles() {
		finding := nodeUnreachable.Finding(trouble.Nodes, trouble.Reason, "Check that ssh reaches it without a prompt, then run this again.")
		findings = append(findings, Finding{*finding, trouble.Nodes})
	}
	examined := f.reachable(f.Nodes)
	found.Histories = map[string]*health.History{}
	for _, node := range examined {
		if replies[node].History != nil {
			found.Histories[node] = replies[node].History
		}
		for i, finding := range replies[node].Findings {
			// A node alone cannot tell a dead cable from neighbours that are switched off. We know that they are not.
			if finding.Code == fabric.CodeUnreachable && len(examined) == len(f.Nodes) && len(examined) > 1 {
				replies[node].Findings[i].Severity = check.Fail
			}
		}
	}
	found.Findings = slices.Concat(findings, foldFindings(examined, replies), oddOnesOut(examined, replies))
	slices.SortStableFunc(found.Findings, func(a, b Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	var gaps grouping[string]
	for _, node := range examined {
		for _, what := range replies[node].Unexamined {
			gaps.add(what, node, what)
		}
	}
	for _, gap := range gaps.groups {
		found.Unexamined = append(found.Unexamined, "on "+fold(gap.nodes)+", "+gap.first)
	}
	return found, err
}

// nameNeighbours tells each node whose addresses its rails should reach, of the nodes that answer.
func (f *Fleet) nameNeighbours(ctx context.Context) (each func(string, *request), err error) {
	described, err := f.describePorts(ctx, call{nodes: f.Nodes, as: asRootIfCan})
	own := map[string]step.Answers{}
	for i, neighbours := range cabling.NeighboursByAddress(described) {
		own[f.Nodes[i]] = f.Steps.AnswerFor(step.FoundNeighbours, spell(neighbours)...)
	}
	return func(node string, r *request) { r.Own = own[node] }, err
}

// withSavedNeighbours adds, for each rail that was named no neighbour, those that it had when it was set up.
// A rail whose far end has lost its address, or has another, shares a network with nobody, and would else go unexamined.
func (j *job) withSavedNeighbours(view *host.View) step.Answers {
	saved, _ := state.Load(view) // without it there are only no neighbours to add
	own := step.Answers{}
	for key, named := range j.Own {
		own[key] = slices.Clone(named)
		for _, answer := range saved.Answers[key] {
			if !slices.ContainsFunc(named, func(other string) bool { return railOf(other) == railOf(answer) }) {
				own[key] = append(own[key], answer)
			}
		}
	}
	return own
}

// railOf names the interface that a neighbour is reached from.
func railOf(answer string) string {
	neighbour, _ := fabric.ParseNeighbour(answer) // the answer was checked when it was given
	return neighbour.Interface
}

// mostSweeps bounds the nodes that ask every switch. Where sweeps fail, every node would seem to be on a subnet of its own.
const mostSweeps = 8

// sweepEachSubnet has one node of each subnet look at its links for all the others, since a sweep asks every switch.
func (f *Fleet) sweepEachSubnet(ctx context.Context, exam call, replies map[string]reply) (unexamined []string, err error) {
	waiting := slices.DeleteFunc(slices.Clone(f.Nodes), func(node string) bool { return !replies[node].WouldSweep })
	seen := map[uint64]bool{}
	exam.NoSweeps, exam.doing = false, "Looking at the fabric's links"
	for sweeps := 0; len(waiting) > 0 && sweeps < mostSweeps; sweeps++ {
		exam.nodes = []string{waiting[0]}
		again, err := f.call(ctx, exam)
		if err != nil {
			return nil, err
		}
		maps.Copy(replies, again)
		for _, guid := range again[waiting[0]].PortGUIDs {
			seen[guid] = true
		}
		waiting = slices.DeleteFunc(waiting[1:], func(node string) bool {
			return !slices.ContainsFunc(replies[node].PortGUIDs, func(guid uint64) bool { return !seen[guid] })
		})
	}
	if len(waiting) > 0 {
		unexamined = []string{"the links of the subnets of " + fold(waiting)}
	}
	return unexamined, nil
}

func foldFindings(nodes []string, replies map[string]reply) (findings []Finding) {
	for _, shared := range check.Fold(nodes, func(i int) []check.Finding { return replies[nodes[i]].Findings }) {
		findings = append(findings, Finding{shared.Finding, fold(shared.Nodes)})
	}
	return findings
}

func oddOnesOut(nodes []string, replies map[string]reply) []Finding {
	byTrait := map[string]*grouping[trait]{}
	for _, node := range nodes {
		for _, t := range replies[node].Traits {
			if byTrait[t.Name] == nil {
				byTrait[t.Name] = &grouping[trait]{}
			}
			byTrait[t.Name].add(t.Value, node, t)
		}
	}
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(byTrait)) {
		groups := byTrait[name].groups
		slices.SortStableFunc(groups, func(a, b *group[trait]) int { return len(b.nodes) - len(a.nodes) })
		for _, odd := range groups[1:] {
			findings = append(findings, Finding{check.Finding{
				Code: codeOdd + odd.first.Kind, Severity: check.Warn, Subject: fold(odd.nodes),
				Observed: fmt.Sprintf("The %s is %s here, and %s on %s.", name, odd.first.Value, groups[0].first.Value, fold(groups[0].nodes)),
				Why:      whyOdd,
				Fix:      "Unless that is meant, make it like the others.",
			}, fold(odd.nodes)})
		}
	}
	return findings
}
