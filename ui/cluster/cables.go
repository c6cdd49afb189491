package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// The waits of a search for cables. Tests shorten them.
var (
	// A fast link takes some seconds to train, and a switch with spanning tree then holds its port back for half a minute.
	linkWait, spanningTreeWait = 15 * time.Second, 35 * time.Second
	// frameWait lets the last frames arrive.
	frameWait = 200 * time.Millisecond
)

const reachesNobody = "None of its ports reaches another node. Check its cables, and the switch's VLANs."

// cabledStep names the step that takes what follows from the cables, or is "".
func cabledStep(steps *catalog.Catalog) string {
	for _, key := range steps.KeysWith(step.FoundLinks) {
		return catalog.StepOf(key.Name)
	}
	return ""
}

// followCables finds out which ports reach which, and has the nodes do some work with the addresses that follow from that.
func (r *rollout) followCables(ctx context.Context, nodes []string, w work) error {
	described, err := r.describePorts(ctx, nodes)
	if err != nil {
		return err
	}
	if len(r.reachable(nodes)) < 2 || slices.ContainsFunc(described, func(node cabling.Node) bool { return node.Cloud }) {
		w.own = r.withoutCables(described)
		return r.carry(ctx, nodes, w)
	}
	looking := r.lookingWork(described)
	if r.PlanOnly && len(looking.own) > 0 {
		w.own = looking.own
		if looking.own, err = r.awaitingChanges(ctx, nodes, w); err != nil {
			return err
		}
		if len(looking.own) > 0 {
			w.own = looking.own
			return r.carry(ctx, nodes, w)
		}
	}
	if len(looking.own) > 0 {
		if described, err = r.switchOn(ctx, nodes, described, looking); err != nil || len(r.Reboot) > 0 {
			return err
		}
	}
	if err := r.planCables(ctx, nodes, described, len(looking.own) > 0); err != nil {
		return err
	}
	for _, node := range r.toChange(r.cables.Unconnected(r.cables.Networks)) {
		r.fail(node, reachesNobody)
	}
	w.own = r.cabledAnswers()
	if moves := r.cables.Moves(); len(moves) > 0 && !r.PlanOnly {
		return r.renumber(ctx, r.reachable(nodes), w)
	}
	return r.carry(ctx, r.reachable(nodes), w)
}

// describePorts has an entry for each of the fleet's nodes, so that one which is down keeps its place in the numbering.
func (r *rollout) describePorts(ctx context.Context, nodes []string) ([]cabling.Node, error) {
	return r.Fleet.describePorts(ctx, call{nodes: nodes, as: asRoot, doing: "Looking at each node's ports",
		each: func(node string, request *request) { request.Answers = r.answersFor(node) }})
}

func (f *Fleet) describePorts(ctx context.Context, c call) ([]cabling.Node, error) {
	c.Task = taskPorts
	replies, err := f.call(ctx, c)
	described := make([]cabling.Node, len(f.Nodes))
	for i, node := range f.Nodes {
		described[i] = replies[node].Cabling
		described[i].Name = node
	}
	return described, err
}

// withoutCables is for a lone node, which takes the address for its place, and for a cloud, which assigns them itself.
func (r *rollout) withoutCables(described []cabling.Node) map[string]step.Answers {
	own, address := map[string]step.Answers{}, r.FirstAddress
	for _, node := range described {
		hasOne := slices.ContainsFunc(node.Ports, func(port cabling.Port) bool { return port.Address.Masked() == address.Masked() })
		if address.IsValid() && !node.Cloud && !hasOne {
			own[node.Name] = r.Steps.AnswerFor(step.NodeAddress, address.String())
		}
		address = netip.PrefixFrom(address.Addr().Next(), address.Bits())
	}
	return own
}

// lookingWork is for the nodes whose ports are switched off, have no driver yet, or may be in the wrong mode.
// A preview has loaded no module, so there it is also for those whose InfiniBand ports have no interface yet.
func (r *rollout) lookingWork(described []cabling.Node) work {
	w := work{steps: []string{cabledStep(r.Steps)}, own: map[string]step.Answers{}}
	isRail := func(port cabling.Port) bool {
		return port.Linked && port.Role == hw.Fabric && (port.Interface != "" || !r.PlanOnly)
	}
	for _, node := range described {
		if off := node.SwitchedOff(); r.trouble(node.Name) == "" && (len(off) > 0 || !slices.ContainsFunc(node.Ports, isRail)) {
			w.own[node.Name] = r.Steps.AnswerFor(step.PortsToLookFrom, off...)
		}
	}
	return w
}

// awaitingChanges keeps the answers of the nodes whose ports the work would change before their cables are found.
// Where there is none, a preview can show the cables as they are.
func (r *rollout) awaitingChanges(ctx context.Context, nodes []string, w work) (map[string]step.Answers, error) {
	unready := slices.DeleteFunc(r.toChange(nodes), func(node string) bool { return w.own[node] == nil })
	previews, err := r.call(ctx, r.callFor(taskPlan, unready, w, "Looking at what each node needs"))
	isCabledStep := func(pending walk.Pending) bool { return pending.Step == cabledStep(r.Steps) }
	own := map[string]step.Answers{}
	for _, node := range unready {
		// Without a node that has just failed, the cables that lead to it would seem to lead nowhere.
		if r.trouble(node) != "" || slices.ContainsFunc(previews[node].Pending, isCabledStep) {
			own[node] = w.own[node]
		}
	}
	return own, err
}

// switchOn has the ports made ready, waits for their links, and describes them again.
func (r *rollout) switchOn(ctx context.Context, nodes []string, before []cabling.Node, looking work) ([]cabling.Node, error) {
	unready := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return looking.own[node] == nil })
	if err := r.carry(ctx, unready, looking); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(linkWait); ; {
		now, err := r.describePorts(ctx, nodes)
		if err != nil || !awaitsLink(before, now) || time.Now().After(deadline) {
			return now, err
		}
		r.show("Waiting for the links to come up", -1, "")
		host.Pause(ctx, linkWait/100)
	}
}

func awaitsLink(before, now []cabling.Node) bool {
	for i, node := range now {
		for _, port := range node.Ports {
			if !port.Linked && !port.Off && slices.Contains(before[i].SwitchedOff(), port.Interface) {
				return true
			}
		}
	}
	return false
}

// planCables finds the networks and numbers them. In the wizard the admin can correct that, or have it done again.
func (r *rollout) planCables(ctx context.Context, nodes []string, described []cabling.Node, justSwitchedOn bool) error {
	for {
		found, err := r.findCables(ctx, described, justSwitchedOn)
		if err != nil {
			return err
		}
		numbering, err := r.numbering(described)
		if err != nil {
			return err
		}
		plan, err := found.Plan(found.Networks(), numbering)
		if err == nil && r.guide != nil {
			plan, err = r.guide.confirmCables(ctx, plan, numbering)
		}
		if !errors.Is(err, errLookAgain) {
			r.cables = &plan
			return err
		}
		if described, err = r.describePorts(ctx, nodes); err != nil {
			return err
		}
		justSwitchedOn = false
	}
}

// findCables takes a fixed number of rounds, however many nodes there are.
func (f *Fleet) findCables(ctx context.Context, described []cabling.Node, justSwitchedOn bool) (*cabling.Map, error) {
	found := cabling.NewMap(described)
	if err := f.sweepInfiniBand(ctx, found); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(spanningTreeWait); ; {
		err := f.callOutOnEthernet(ctx, found)
		if err != nil || !justSwitchedOn || !found.MayBeWaiting(found.Networks()) || time.Now().After(deadline) {
			return found, err
		}
		f.show("A port that has a link hears nobody yet. Its switch may be holding it back, so this waits a little", -1, "")
		host.Pause(ctx, spanningTreeWait/5)
	}
}

// sweepInfiniBand spares the switches: one node's sweeps usually see every port, and a second's the rest.
// Only what is left then, as in a ring, is swept by all at once.
func (f *Fleet) sweepInfiniBand(ctx context.Context, found *cabling.Map) error {
	tried := map[string]bool{}
	for _, sweepers := range []int{1, 1, len(f.Nodes)} {
		guids := map[string][]uint64{}
		for i, node := range f.Nodes {
			if unswept := found.Unswept(i); len(unswept) > 0 && len(guids) < sweepers && !tried[node] {
				guids[node], tried[node] = unswept, true
			}
		}
		replies, err := f.call(ctx, call{request: request{Task: taskSweep}, nodes: slices.Collect(maps.Keys(guids)), as: asRoot,
			doing: "Following the InfiniBand cables", each: func(node string, r *request) { r.GUIDs = guids[node] }})
		if err != nil {
			return err
		}
		var subnets [][]uint64
		for _, result := range replies {
			subnets = append(subnets, result.Subnets...)
		}
		found.AddSubnets(subnets)
	}
	return nil
}

func (f *Fleet) callOutOnEthernet(ctx context.Context, found *cabling.Map) error {
	numbers, token := map[string]int{}, rand.Text()
	for i, node := range found.Nodes {
		if slices.ContainsFunc(node.Ports, func(port cabling.Port) bool { return !port.InfiniBand() }) {
			numbers[node.Name] = i
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	search := call{nodes: slices.Collect(maps.Keys(numbers)), as: asRoot, doing: "Following the Ethernet cables"}
	search.each = func(node string, r *request) {
		r.Token, r.Number, r.Ports = token, numbers[node], &found.Nodes[numbers[node]]
	}
	for _, search.Task = range []task{taskListen, taskCallOut, taskCallOut, taskHeard} {
		if search.Task == taskHeard {
			host.Pause(ctx, frameWait)
		}
		replies, err := f.call(ctx, search)
		if err != nil {
			return err
		}
		for node, result := range replies {
			found.AddHeard(numbers[node], result.Heard)
		}
	}
	return nil
}

// numbering keeps the addresses of remembered nodes that do not answer.
func (r *rollout) numbering(described []cabling.Node) (cabling.Numbering, error) {
	numbering := cabling.Numbering{First: r.FirstAddress, Layout: fabric.Layout(r.Steps.AnswerWith(step.RailLayout, r.Answers))}
	// Answers with just an address have always meant one rail, unless there are more already.
	hasSeveral := func(node cabling.Node) bool {
		return len(slices.DeleteFunc(slices.Clone(node.Ports), func(port cabling.Port) bool { return !port.OwnAddress })) > 1
	}
	if numbering.Layout == "" && r.guide == nil && !slices.ContainsFunc(described, hasSeveral) {
		numbering.Layout = fabric.FirstOnly
	}
	memory, err := r.recall()
	for node, address := range memory.Addresses {
		isAbsent := !slices.Contains(r.reachable(r.Nodes), node)
		if isAbsent && (!r.FirstAddress.IsValid() || r.FirstAddress == memory.FirstAddress) {
			numbering.Reserved = append(numbering.Reserved, address)
		}
	}
	return numbering, err
}

// cabledAnswers gives each node its rails, and sets aside any single address or interface of an earlier run.
func (r *rollout) cabledAnswers() map[string]step.Answers {
	own, links, neighbours := map[string]step.Answers{}, r.cables.Links(), r.cables.Neighbours()
	for i, node := range r.Nodes {
		// In each node's own order, like nodes make like changes however their cables cross.
		slices.SortFunc(links[i], func(a, b fabric.Link) int { return hw.NumbersInOrder(a.Interface, b.Interface) })
		own[node] = r.Steps.AnswerFor(step.FoundLinks, spell(links[i])...)
		maps.Copy(own[node], r.Steps.AnswerFor(step.FoundNeighbours, spell(neighbours[i])...))
		if len(links[i]) > 0 {
			maps.Copy(own[node], r.Steps.AnswerFor(step.NodeAddress, ""))
			maps.Copy(own[node], r.Steps.AnswerFor(step.NodeInterface, ""))
		}
	}
	return own
}

func spell[T fmt.Stringer](items []T) (answers []string) {
	for _, item := range items {
		answers = append(answers, item.String())
	}
	return answers
}
