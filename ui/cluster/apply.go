package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/step"
)

const planLimit = 10 * time.Minute

// Rollout says what to do on the nodes.
type Rollout struct {
	Answers step.Answers
	// Repair redoes only what a kernel upgrade has broken, from each node's own answers.
	Repair       bool
	Skip, Accept []string
	// FirstAddress is the first node's, where the nodes are to get addresses.
	FirstAddress netip.Prefix
	Standby      bool
	// RebootBatch is how many nodes may be rebooted at a time. With 0, none is.
	RebootBatch int
	// PlanOnly stops after the preview.
	PlanOnly bool
	// Newcomers are the only nodes to change, where they are named. The others are only looked at.
	Newcomers []string
}

// Applied is what a rollout did.
type Applied struct {
	Plans   []Plan
	Changed map[string]int // by node
	// Reboot lists the nodes that cannot go on until they have been restarted.
	Reboot []string
	// Stopped means that nodes were left alone: by choice, or because the first one failed.
	Stopped bool
}

type rollout struct {
	*Fleet
	Rollout
	Applied
	work      request
	surveys   map[string]reply
	waiting   map[string]string   // what a node that has finished still waits for
	runs      map[string][]string // the IDs under which each node has journalled its changes
	addresses map[string]netip.Prefix
	managers  []string
}

var errStopped = errors.New("stopped")

// Apply previews the nodes' changes and makes them: on one node first, and then on the others.
func (f *Fleet) Apply(ctx context.Context, options Rollout) (Applied, step.Screen, error) {
	r := f.newRollout(options)
	err := r.run(ctx)
	r.Stopped = errors.Is(err, errStopped) || errors.Is(err, step.ErrQuit)
	if r.Stopped {
		err = nil
	}
	return r.Applied, r.summary(), errors.Join(err, r.remember())
}

func (f *Fleet) newRollout(options Rollout) *rollout {
	return &rollout{Fleet: f, Rollout: options, Applied: Applied{Changed: map[string]int{}}, waiting: map[string]string{},
		runs: map[string][]string{}}
}

func (r *rollout) run(ctx context.Context) error {
	if err := r.prepare(ctx); err != nil {
		return err
	}
	stages := stagesOf(r.Steps)
	if r.PlanOnly {
		// A preview changes nothing, so it has no stage to wait for. A step that must wait shows as pending.
		stages = []stage{{steps: r.Steps.NamesWhere(runsOnEveryNode)}}
	}
	for _, s := range stages {
		if err := r.runStage(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// prepare packs the files, finds out who the nodes are, and gives each its own answers.
func (r *rollout) prepare(ctx context.Context) error {
	r.work = request{Answers: answers.ForOtherNodes(r.Steps, r.Machine.View, r.Answers), Repair: r.Repair, Own: map[string]step.Answers{}}
	err := r.packSelf()
	answers.Relocate(r.Steps, r.work.Answers, func(file string) string {
		parcel, readErr := host.Pack(file)
		r.files = append(r.files, parcel)
		err = errors.Join(err, readErr)
		return parcel.Name()
	})
	if err != nil {
		return err
	}
	if r.surveys, err = r.survey(ctx, r.Nodes); err != nil {
		return err
	}
	if r.FirstAddress.IsValid() {
		if err := r.giveAddresses(); err != nil {
			return err
		}
	}
	return r.askPassword(ctx)
}

// giveAddresses assigns each node its fabric address. An unreachable node keeps its earlier one.
func (r *rollout) giveAddresses() error {
	memory, err := Recall(r.Machine)
	if err != nil {
		return err
	}
	surveys := maps.Clone(r.surveys)
	for node, address := range memory.Addresses {
		if _, answered := surveys[node]; !answered && memory.FirstAddress == r.FirstAddress {
			surveys[node] = reply{Addresses: []netip.Prefix{address}}
		}
	}
	r.addresses, err = assignAddresses(r.Nodes, surveys, r.FirstAddress)
	for node, survey := range r.surveys {
		if address, has := r.addresses[node]; has {
			r.work.Own[survey.ID] = r.Steps.AnswerFor(step.NodeAddress, address.String())
		}
	}
	return err
}

// toChange lists those of the nodes that this rollout may change.
func (r *rollout) toChange(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return r.Newcomers != nil && !slices.Contains(r.Newcomers, node) })
}

// survey connects to the nodes, and asks each who it is. A second name for the same node is dropped, or two runs would meet there.
func (f *Fleet) survey(ctx context.Context, nodes []string) (map[string]reply, error) {
	surveys, err := f.call(ctx, call{request: request{Task: taskSurvey}, nodes: nodes, doing: "Connecting to the nodes", limit: time.Minute})
	names := map[string]string{}
	for _, node := range f.reachable(nodes) {
		if other := names[surveys[node].ID]; other != "" {
			f.fail(node, "It is the same machine as "+other+".")
			delete(surveys, node)
		} else {
			names[surveys[node].ID] = node
		}
	}
	return surveys, err
}

// askPassword tries the password on one node, so that a slip does not lock the account on all of them.
func (r *rollout) askPassword(ctx context.Context) (err error) {
	wanting := slices.DeleteFunc(r.reachable(r.Nodes), func(node string) bool { return !r.surveys[node].NeedsPassword })
	switch {
	case len(wanting) == 0:
		return nil
	case r.Password != nil:
		r.password, err = r.Password()
	case r.Attended:
		var answer []string
		answer, err = r.Front.Ask(ctx, r.screen(step.Text, step.Screen{Lead: "sudo wants your password on " + fold(wanting) + ".",
			Notes:    []string{"It travels inside ssh, straight to sudo, and is kept nowhere."},
			Question: step.Question{Prompt: "Password:", Secret: true, Check: func(string) error { return nil }}}))
		r.password = strings.Join(answer, "")
	default:
		err = errors.New("sudo wants a password on " + fold(wanting) + "; run this on a terminal, or give --password-stdin")
	}
	if err == nil {
		_, err = r.call(ctx, call{request: request{Task: taskSurvey}, nodes: wanting[:1], as: asRoot,
			doing: "Trying sudo on " + wanting[0], limit: time.Minute})
	}
	if why := r.troubles[wanting[0]]; err == nil && why != "" {
		return fmt.Errorf("%s: %s", wanting[0], why)
	}
	return err
}

// carryThrough previews some work, and does it on one node and then on the rest.
func (r *rollout) carryThrough(ctx context.Context, nodes []string, work request) error {
	nodes = r.toChange(nodes)
	if len(nodes) == 0 {
		return nil
	}
	work.Task = taskPlan
	previews, err := r.call(ctx, call{request: work, nodes: nodes, as: asRoot, doing: "Looking at what each node needs", limit: planLimit})
	if err != nil {
		return err
	}
	nodes = r.reachable(nodes)
	if r.PlanOnly {
		if err := r.addPlacedSteps(ctx, nodes, previews); err != nil {
			return err
		}
	}
	if err := r.review(ctx, work, nodes, previews); err != nil {
		return err
	}
	work.Task, work.Accept = taskApply, r.Accept
	i := slices.IndexFunc(nodes, func(node string) bool { return len(previews[node].Previews) > 0 })
	if i >= 0 && len(nodes) > 1 {
		first := nodes[i]
		if err := r.applyOn(ctx, []string{first}, work, "Setting up "+first+" first, to see that it works"); err != nil {
			return err
		}
		if r.troubles[first] != "" {
			return errStopped
		}
		nodes = slices.Delete(nodes, i, i+1)
	}
	return r.applyOn(ctx, nodes, work, "Setting up "+fold(nodes))
}

func (r *rollout) applyOn(ctx context.Context, nodes []string, work request, doing string) error {
	restart, err := r.applyOnce(ctx, nodes, work, doing)
	if err != nil || r.RebootBatch == 0 {
		r.Reboot = append(r.Reboot, restart...)
		return err
	}
	return r.rebootInBatches(ctx, restart, work)
}

// applyOnce returns the nodes that need a reboot.
func (r *rollout) applyOnce(ctx context.Context, nodes []string, work request, doing string) (restart []string, err error) {
	replies, err := r.call(ctx, call{request: work, nodes: nodes, as: asRoot, doing: doing})
	for _, node := range nodes {
		answer := replies[node]
		r.Changed[node] += answer.Changed
		if answer.Run != "" {
			r.runs[node] = append(r.runs[node], answer.Run)
		}
		if answer.Reboot {
			restart = append(restart, node)
		} else if len(answer.Pending) > 0 {
			r.waiting[node] = cmp.Or(r.waiting[node], answer.Pending[0].Reason)
		}
	}
	return restart, err
}
