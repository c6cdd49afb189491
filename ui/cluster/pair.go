package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
)

const pairSeconds = 3

func ignoreRows([]bench.Row) {}

func (m *measuring) measurePair(ctx context.Context, pair Pair) *PairResult {
	result := &PairResult{Client: pair[0], Server: pair[1]}
	if err := m.fill(ctx, result); err != nil {
		*result = PairResult{Client: pair[0], Server: pair[1], Rails: result.Rails, Failure: text.Safe(describe(err))}
		finding, isFinding := errors.AsType[*check.Finding](err)
		result.apart = isFinding && finding.Code == bench.CodeApart
	}
	return result
}

func (m *measuring) readNode(ctx context.Context, name string) (node bench.Node, err error) {
	node = bench.Node{Name: name, Programs: m.session(name), Device: m.Device}
	if m.GPU != nil && m.Device == "" {
		port, err := bench.NearestPort(m.gpus[name].GPUs, *m.GPU, name)
		node.Device, node.Port = port.Device, port.Number
		if err != nil {
			return node, err
		}
	}
	if node.View, _, err = host.Capture(ctx, node.Programs, append(bench.Patterns(), state.Path)); err != nil {
		return node, err
	}
	// InfiniBand without addresses needs one for perftest's handshake.
	node.Reached = m.session(name).reached
	if m.isHere(name) {
		node.Reached = m.ownAddress()
	}
	node.View = host.Allow(node.View, m.Steps.Queries()...)
	node.Survey = walk.Survey(m.Steps, node.View)
	return node, nil
}

// fill measures each rail between two nodes, and then all at once. The pair's figures are those of its weakest rail.
func (m *measuring) fill(ctx context.Context, result *PairResult) error {
	client, err := m.readNode(ctx, result.Client)
	if err != nil {
		return err
	}
	server, err := m.readNode(ctx, result.Server)
	if err != nil {
		return err
	}
	pairing, err := bench.FindRails(client, server)
	if err != nil {
		return err
	}
	pairing.FindSourceOption(ctx)
	bandwidth := bench.Test{Operation: pairing.Usable()[0].Operation(), Options: bench.Options{Seconds: pairSeconds, GPU: m.GPU}}
	if result.Rails, err = measureRails(ctx, pairing.Rails, bandwidth); err != nil {
		return err
	}
	if len(result.Rails) > 1 {
		rows, err := bandwidth.RunTogether(ctx, pairing.Usable(), ignoreRows)
		if err != nil {
			return err
		}
		for i, row := range rows {
			result.Rails[i].TogetherGbps = *row.Gbps
		}
		result.TogetherGbps = bench.TogetherGbps(result.Rails)
	}
	verdict := bench.JudgeRails(result.Rails)
	weakest := slices.MinFunc(result.Rails, func(a, b bench.RailResult) int { return cmp.Compare(a.Gbps, b.Gbps) })
	result.Gbps, result.Grade = weakest.Gbps, verdict.Grade
	for _, rail := range result.Rails {
		result.TypicalUS = max(result.TypicalUS, rail.TypicalUS)
	}
	if verdict.Grade == bench.Slow {
		result.Reason = verdict.Summary + ". " + verdict.Fix
	}
	if len(result.Rails) == 1 {
		result.Reason = text.Capitalise(result.Reason)
	}
	return nil
}

// measureRails measures every rail that can be, and then fails with the first that could not.
func measureRails(ctx context.Context, rails []bench.Rail, bandwidth bench.Test) (results []bench.RailResult, failure error) {
	for _, rail := range rails {
		outcome := rail.Result()
		for _, test := range []bench.Test{bandwidth, {Operation: bandwidth.Operation, Latency: true}} {
			if outcome.Failure != nil {
				break
			}
			measured, err := test.Run(ctx, rail.Path, ignoreRows)
			outcome.Failure, _ = errors.AsType[*check.Finding](err)
			if err == nil {
				outcome.Note(measured, nil)
			} else if outcome.Failure == nil {
				return results, err
			}
		}
		results = append(results, outcome)
		if outcome.Failure != nil && failure == nil {
			named := *outcome.Failure
			if len(rails) > 1 {
				named.Observed = fmt.Sprintf("No data moved on the rail %s. %s", outcome.Name(), named.Observed)
			}
			failure = &named
		}
	}
	return results, failure
}

// ownAddress is the one by which the other nodes see this one, if any of them was reached over ssh.
func (m *measuring) ownAddress() netip.Addr {
	for _, node := range m.active {
		if address := m.session(node).leader; address.IsValid() && !m.isHere(node) {
			return address
		}
	}
	return netip.Addr{}
}
