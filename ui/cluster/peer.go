package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// SetUpPeer is a rollout to one node, over the connection that the benchmark has open. It needs no ClusterShell.
// It does only what a measurement needs, or the one optional step that is named, and never starts a second subnet manager.
func (f *Fleet) SetUpPeer(ctx context.Context, peer step.Peer) (agreed bool, err error) {
	f.Nodes, f.Front, f.frame = []string{peer.Name}, peer.Front, peer.Frame
	f.transport = oneNode{name: peer.Name, programs: peer.Programs}
	optional := slices.DeleteFunc(f.Steps.Optional(), func(name string) bool { return name == peer.Step })
	answers, work := maps.Clone(peer.Answers), stagesOf(f.Steps)[0]
	if peer.Step != "" {
		work = stage{steps: []string{peer.Step}}
	}
	maps.DeleteFunc(answers, func(key string, _ []string) bool {
		return key == step.OptionalKey || slices.Contains(optional, catalog.StepOf(key))
	})
	r := f.newRollout(Rollout{Answers: answers, Skip: optional})
	err = r.prepare(ctx)
	if err == nil && peer.Step == "" {
		err = r.askPeerAddress(ctx, peer)
	}
	if err == nil {
		maps.Copy(r.work.Answers, peer.Own)
		err = r.runStage(ctx, work)
	}
	for _, run := range r.runs[peer.Name] {
		err = errors.Join(err, amend(f.Machine, func(m *Memory) { m.Peers = append(m.Peers, PeerRun{peer.Name, run, time.Now()}) }))
	}
	switch {
	case f.troubles[peer.Name] != "":
		return false, errors.New(f.troubles[peer.Name])
	case errors.Is(err, errStopped):
		return false, nil
	case err != nil:
		return false, err
	case len(r.Reboot) > 0:
		return false, errors.New("it needs a reboot; restart it, and try again")
	case r.waiting[peer.Name] != "":
		return false, errors.New(r.waiting[peer.Name])
	}
	return true, nil
}

// askPeerAddress gives the peer an address on the fabric if this node got one from set-up, and the peer has none in that network.
func (r *rollout) askPeerAddress(ctx context.Context, peer step.Peer) error {
	var own netip.Prefix
	for _, key := range r.Steps.KeysWith(step.NodeAddress) {
		own, _ = netip.ParsePrefix(step.First(peer.Answers[key.Name])) // it may have none
	}
	survey, answered := r.surveys[peer.Name]
	isInNetwork := func(address netip.Prefix) bool { return own.Contains(address.Addr()) }
	if !own.IsValid() || !answered || survey.Cloud || slices.ContainsFunc(survey.Addresses, isInNetwork) {
		return nil
	}
	question := step.Question{Prompt: "The address of " + peer.Name + " on the fabric:", Check: func(value string) error {
		address, err := fabric.ParseAddress(value)
		if err == nil && (address.Masked() != own.Masked() || address == own) {
			return fmt.Errorf("it must be another address in %s", own.Masked())
		}
		return err
	}}
	if suggestion := suggestPeerAddress(own, r.Machine.Addresses(), survey.Addresses); question.Check(suggestion.String()) == nil {
		question.Default = []string{suggestion.String()}
	}
	answer, err := r.Front.Ask(ctx, r.screen(step.Text, step.Screen{Question: question,
		Lead: "This node has " + own.String() + " on the fabric. " + peer.Name + " needs an address of its own in that network."}))
	if err == nil {
		r.work.Own[survey.ID] = r.Steps.AnswerFor(step.NodeAddress, step.First(answer))
	}
	return err
}

// SetUpInstalled sets up a throwaway node that already has this program, with no review. It returns when that has ended.
func SetUpInstalled(
	ctx context.Context, node host.Programs, steps *catalog.Catalog, answers step.Answers, progress func(done float64, doing string),
) error {
	work := request{Task: taskApply, Answers: answers, Skip: steps.Measuring()}
	command := host.Command{Args: []string{"rdma-setup", "cluster", "agent"}, Input: strings.NewReader(encode(work))}
	var failure error
	err := node.Run(ctx, command, func(line string) {
		var m message
		switch {
		case !decode(line, &m):
		case m.Reply != nil && m.Reply.Failure != "":
			failure = errors.New(m.Reply.Failure)
		case m.Done > 0:
			progress(m.Done, m.Doing)
		}
	})
	return errors.Join(failure, err)
}

// oneNode reaches a single node, and labels its lines as clush does.
type oneNode struct {
	name     string
	programs host.Programs
}

func (n oneNode) run(ctx context.Context, job remoteJob, onLine func(string)) error {
	if job.limit > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, job.limit)
		defer cancel()
	}
	command := host.Command{Args: []string{"sh", "-c", job.script}, Input: job.input}
	return n.programs.Run(ctx, command, func(line string) { onLine(n.name + ": " + line) })
}

func (n oneNode) copy(ctx context.Context, _ []string, dir string, files []host.Parcel, _ func(string)) error {
	for _, file := range files {
		const receive = `cat >"$1.new"; chmod 755 "$1.new"; mv "$1.new" "$1"`
		command := host.Command{Args: []string{"sh", "-ec", receive, "sh", dir + "/" + file.Name()}, Input: bytes.NewReader(file.Data)}
		if _, err := host.Output(ctx, n.programs, command); err != nil {
			return err
		}
	}
	return nil
}
