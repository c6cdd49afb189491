package cluster

import (
	"context"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/ui/watch"
)

// PrepareWatch copies this program to the nodes that lack it. It shows progress, so it comes before the dashboard fills the screen.
func (f *Fleet) PrepareWatch(ctx context.Context, board *watch.Dashboard, root string) error {
	_, err := f.call(ctx, call{request: request{Task: taskStatus, Root: root}, nodes: f.Nodes})
	f.tellLosses(board)
	return err
}

func (f *Fleet) tellLosses(board *watch.Dashboard) {
	for _, node := range f.Nodes {
		if why := f.trouble(node); why != "" {
			board.Lose(node, why)
		}
	}
}

// Watch has every node send a sample after each interval: one, or as many as come until it is cancelled.
// With a root, each reads that folder in place of itself.
func (f *Fleet) Watch(ctx context.Context, board *watch.Dashboard, root string, interval time.Duration, once bool) error {
	overdue := map[string]*time.Timer{}
	const late = "Its samples are late: it is busy, or has gone."
	patience := max(10*time.Second, 3*interval)
	for _, node := range f.reachable(f.Nodes) {
		overdue[node] = time.AfterFunc(3*patience, func() { board.Lose(node, late) })
		defer overdue[node].Stop()
	}
	c := call{request: request{Task: taskWatch, Root: root, Interval: interval, Once: once}, nodes: f.Nodes, unlimited: true}
	c.onMessage = func(node string, m message) {
		if m.Sample != nil && overdue[node] != nil {
			overdue[node].Reset(patience)
			m.Sample.Node = node
			board.Add(*m.Sample)
		}
	}
	_, err := f.call(ctx, c)
	if err == nil {
		f.tellLosses(board)
	}
	return err
}

// watch sends samples until nobody takes them.
func (j *job) watch(ctx context.Context, view *host.View) {
	watcher := watch.Watcher{Survey: func() *hw.Survey { return walk.Survey(j.Steps, view.Afresh()) }}
	watcher.Next(ctx, time.Now(), true)
	for host.Pause(ctx, j.Interval) {
		j.tell(message{Sample: new(watcher.Next(ctx, time.Now(), j.Once))})
		if j.Once {
			return
		}
	}
}
