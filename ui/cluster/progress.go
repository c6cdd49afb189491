package cluster

import (
	"sync"

	"rdma-setup/steps/step"
)

// progress shows how far some nodes are together. Each node's goroutine reports to it.
type progress struct {
	fleet *Fleet
	doing string // nothing is shown without it

	mutex sync.Mutex
	nodes map[string]step.Work
	total float64 // the sum of how far they are
}

func (f *Fleet) newProgress(doing string, nodes []string) *progress {
	p := &progress{fleet: f, doing: doing, nodes: map[string]step.Work{}}
	for _, node := range nodes {
		p.nodes[node] = step.Work{}
	}
	if len(nodes) > 0 {
		f.show(doing, 0, "")
	}
	return p
}

func (p *progress) note(node string, work step.Work) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	before, line := p.nodes[node], ""
	if work.Doing != before.Doing && work.Doing != "" {
		line = node + ": " + work.Doing
	}
	work.Done = max(work.Done, before.Done)
	p.nodes[node], p.total = work, p.total+work.Done-before.Done
	p.fleet.show(p.doing, p.total/float64(len(p.nodes)), line)
}

func (p *progress) finish(node string) { p.note(node, step.Work{Done: 1}) }

func (f *Fleet) show(doing string, done float64, line string) {
	if doing != "" {
		f.Front.Show(f.screen(step.Progress, step.Screen{Work: step.Work{Doing: doing, Done: done, Line: line}}))
	}
}
