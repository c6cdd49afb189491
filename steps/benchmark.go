package steps

import (
	"context"
	"slices"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

const keyPeer = "benchmark.peer"

// benchmarkStep proves the whole set-up by moving data.
type benchmarkStep struct{}

func (benchmarkStep) describe() description {
	return description{name: "benchmark", title: "Benchmark", keys: []key{
		{name: keyPeer, about: "the node to measure against; empty for this one", check: optional(host.CheckPeerName), perNode: true},
	}}
}

func (benchmarkStep) plan(_ context.Context, l *look) (plan, error) {
	p := plan{measures: true}
	p.lead = "Now for the proof: move data over RDMA, and measure it."
	switch {
	case l.sample:
		p.notes = []string{"A sample machine cannot move data, so the tour replays a run that was recorded in the lab."}
	case l.awaits("kernel", "userspace", "network"):
		p.pending = "Nothing can be measured until the earlier steps have made their changes."
	case !slices.ContainsFunc(l.subject().ports(), hw.Port.Active):
		p.pending = "Nothing can be measured until a port is ACTIVE."
	case !l.HasProgram(bench.WriteBandwidth.Program):
		p.pending = "Nothing can be measured without perftest, which the Userspace step installs."
	default:
		p.notes = []string{"The best test is against a peer: another node with RDMA set up, which you can reach by ssh. " +
			"With no peer, this node talks to itself, which tests everything but the cable."}
		l.write(keyPeer, "Peer's name or address (leave empty for none):", optional(host.CheckPeerName))
	}
	return p, nil
}

func (benchmarkStep) prove(ctx context.Context, t *trial) (report, error) {
	if t.sample {
		return replay(ctx, t)
	}
	here := bench.Node{Name: t.Hostname(), View: t.View, Programs: t.walk.Machine}
	there, route := here, "from "+here.Name+" to itself"
	if name := first(t.answers[keyPeer]); name != "" {
		peer, err := host.NewPeer(t.walk.Machine, name)
		if err != nil {
			return report{}, err
		}
		defer peer.Close()
		if there, err = t.reach(ctx, peer); err != nil {
			return report{}, err
		}
		route = "from " + here.Name + " to " + name
	}
	path, err := bench.FindPath(here, there)
	if err != nil {
		return report{}, err
	}
	bandwidth, err := measure(ctx, t, bench.WriteBandwidth, path, "Measuring bandwidth "+route+".", nil)
	if err != nil {
		return report{}, err
	}
	latency, err := measure(ctx, t, bench.WriteLatency, path, "Measuring latency "+route+".", bandwidth)
	if err != nil {
		return report{}, err
	}
	t.walk.outcome.Rows = []bench.Row{bench.Median(bandwidth), latency[0]}
	r := measured("Data moved over RDMA "+route+".", bandwidth, latency[0], route)
	if there.View == here.View {
		r.notes = append(r.notes, "This tested the device and its software, not the cable.")
	}
	if t.subject().software != nil {
		r.notes = append(r.notes, "Software RDMA is slow by nature; an adapter is far faster.")
	}
	var note string
	if r.earned, note = afterTrial(t.look); note != "" {
		r.notes = append(r.notes, note)
	}
	return r, nil
}

// measure runs one test under a live chart. During a latency test the chart keeps the earlier readings.
func measure(ctx context.Context, t *trial, test bench.Test, path bench.Path, lead string, earlier []bench.Row) ([]bench.Row, error) {
	server, client := test.Commands(path)
	commands := []string{path.Server.Name + ": " + host.Quote(server), path.Client.Name + ": " + host.Quote(client)}
	show := func(rows []bench.Row) {
		if test.Samples == 0 {
			rows = earlier
		}
		t.showChart(lead, rows, commands, test.Samples > 0)
	}
	show(nil)
	result, err := test.Run(ctx, path, show)
	if t.walk.mayChange() && t.walk.remember(t.walk.name()) == nil {
		t.walk.executor.Log("\n$ " + host.Quote(client) + "\n" + result.Output)
	}
	return result.Rows, err
}

func (t *trial) showChart(lead string, rows []bench.Row, notes []string, counting bool) {
	screen := t.walk.screen(LiveChart, report{lead: lead, chart: bandwidthChart(rows), notes: notes})
	screen.Work = Work{Doing: lead, Done: -1, Cancel: t.cancel}
	if counting {
		screen.Work.Done = float64(len(rows)) / float64(screen.Chart.Slots)
		if len(rows) > 0 {
			screen.Work.Line = text.Figure(*rows[len(rows)-1].Gbps) + " Gb/s"
		}
	}
	t.walk.Front.Show(screen)
}

func bandwidthChart(rows []bench.Row) *Chart {
	chart := &Chart{Unit: "Gb/s", Slots: bench.WriteBandwidth.Samples}
	for _, row := range rows {
		chart.Samples = append(chart.Samples, *row.Gbps)
	}
	return chart
}

func measured(lead string, bandwidth []bench.Row, latency bench.Row, route string) report {
	middle := bench.Median(bandwidth)
	speed, delay := text.Figure(*middle.Gbps)+" Gb/s", text.Figure(*latency.TypicalUS)+" µs"
	return report{
		lead:  lead,
		chart: bandwidthChart(bandwidth),
		facts: []Fact{
			NewFact(Good, "Bandwidth", speed, "median of "+text.Count(len(bandwidth), "reading")+", "+text.Size(int64(middle.Bytes))+" messages"),
			NewFact(Good, "Latency", delay, "one way, median of "+text.Count(latency.Iterations, "tiny message")),
		},
		works: new(NewFact(Good, speed+" and "+delay+" "+route)),
	}
}

// RowFacts words measurements for a screen.
func RowFacts(rows []bench.Row) []Fact {
	var facts []Fact
	for _, row := range rows {
		messages := "messages of " + text.Size(int64(row.Bytes))
		if row.Gbps != nil {
			facts = append(facts, NewFact(Good, "Bandwidth", text.Figure(*row.Gbps)+" Gb/s", messages))
		} else {
			facts = append(facts, NewFact(Good, "Latency", text.Figure(*row.TypicalUS)+" µs", messages))
		}
	}
	return facts
}
