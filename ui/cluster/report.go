package cluster

import (
	"cmp"
	"context"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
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

// AddLastMeasurement gives a report the pairs that a machine has last measured, if it has.
func AddLastMeasurement(r *report.Report, view *host.View, resultDir string) error {
	var kept measurement
	for _, dir := range []string{resultDir, change.StateDir} {
		if err := change.LoadStored(view, dir+measurementFile, measurementVersion, &kept); err != nil {
			return err
		}
		if kept.Version > 0 {
			break
		}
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
