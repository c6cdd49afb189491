package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui/report"
)

const (
	measurementFile    = "/cluster-bench.json"
	measurementVersion = 1
)

// measurement is the last one of a cluster, as the node that led it keeps it.
type measurement struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Pairs   Matrix    `json:"pairs"`
	Blamed  []Blame   `json:"blamed"`
}

func (f *Fleet) keepMeasurement(matrix Matrix) error {
	name := change.ResultDir(f.Machine) + measurementFile
	if err := change.LoadStored(f.Machine.View, name, measurementVersion, new(measurement)); err != nil {
		return err
	}
	return change.Store(f.Machine, name, 0o644, measurement{measurementVersion, time.Now(), matrix, matrix.Blames(f.Cables)})
}

func lastMeasurement(view *host.View, resultDir string) (kept measurement, err error) {
	for _, dir := range []string{resultDir, change.StateDir} {
		if err == nil && kept.Version == 0 {
			err = change.LoadStored(view, dir+measurementFile, measurementVersion, &kept)
		}
	}
	return kept, err
}

// LastMeasured describes the last measurement of a cluster that a machine has led, if there was one.
func LastMeasured(view *host.View, resultDir string) []step.Item {
	kept, _ := lastMeasurement(view, resultDir) // the next measurement reports a damaged file
	if len(kept.Pairs) == 0 {
		return nil
	}
	item := step.Item{Step: "benchmark", Kind: "Measured",
		What: text.Count(len(kept.Pairs), "pair") + " of nodes: " + kept.Pairs.bandwidths() + ", " + text.TimeOfDay(kept.Time)}
	if slices.ContainsFunc(kept.Pairs, PairResult.bad) {
		item.Mark, item.What = step.Caution, item.What+"; not all were good"
	}
	return []step.Item{item}
}

// AddLastMeasurement gives a report the pairs that a machine has last measured, if it has.
func AddLastMeasurement(r *report.Report, view *host.View, resultDir string) error {
	kept, err := lastMeasurement(view, resultDir)
	if err != nil {
		return err
	}
	r.PairsTime = kept.Time
	for _, p := range kept.Pairs {
		r.Pairs = append(r.Pairs, report.Pair{Client: p.Client, Server: p.Server, Gbps: p.Gbps, TypicalUS: p.TypicalUS, Slow: p.bad(),
			Failure: p.Failure})
	}
	for _, blame := range kept.Blamed {
		r.Blames = append(r.Blames, cmp.Or(blame.Switch, text.Few(blame.Nodes))+": "+blame.Reason)
	}
	return nil
}

// Report has every node tell of itself. With a root, each reads that folder in place of itself.
func (f *Fleet) Report(ctx context.Context, root string) (nodes, silent []report.Node, err error) {
	replies, err := f.call(ctx, call{request: request{Task: taskReport, Root: root, NoSweeps: true}, nodes: f.Nodes, as: asRootIfCan,
		doing: "Examining the nodes"})
	for _, name := range f.Nodes {
		if told := replies[name].Node; told != nil && f.trouble(name) == "" {
			told.OwnName, told.Name = told.Name, name
			nodes = append(nodes, *told)
		} else {
			silent = append(silent, report.Node{Name: name, Notes: []string{f.trouble(name)}})
		}
	}
	return nodes, silent, err
}
