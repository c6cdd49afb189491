package cluster

import (
	"context"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/ui/watch"
)

// PrepareWatch copies this program to the nodes that lack it. It shows progress, so it comes before the dashboard fills the screen.
func (f *Fleet) PrepareWatch(ctx context.Context, board *watch.Dashboard, root string) error {
	_, err := f.call(ctx, call{request: request{Task: taskStatus, Root: root}, nodes: f.Nodes, limit: time.Minute})
	f.tellLosses(board)
	return err
}

func (f *Fleet) tellLosses(board *watch.Dashboard) {
	for node, why := range f.troubles {
		board.Lose(node, why)
	}
}

// Watch has every node send a sample after each interval: one, or as many as come until it is cancelled.
// With a root, each reads that folder in place of itself.
func (f *Fleet) Watch(ctx context.Context, board *watch.Dashboard, root string, interval time.Duration, once bool) error {
	overdue := map[string]*time.Timer{}
	patience := max(10*time.Second, 3*interval)
	for _, node := range f.reachable(f.Nodes) {
		overdue[node] = time.AfterFunc(patience+silenceLimit, func() { board.Lose(node, stoppedAnswering) })
		defer overdue[node].Stop()
	}
	// Orders, even none, have all nodes start at once.
	c := call{request: request{Task: taskWatch, Root: root, Interval: interval, Once: once}, nodes: f.Nodes, orders: strings.NewReader("")}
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
func (a *agent) watch(ctx context.Context, view *host.View, r request) {
	watcher := watch.Watcher{Survey: func() *hw.Survey { return walk.Survey(a.steps, view.Afresh()) }}
	watcher.Next(ctx, time.Now(), true)
	for host.Pause(ctx, r.Interval) {
		a.send(message{Sample: new(watcher.Next(ctx, time.Now(), r.Once))})
		if r.Once {
			return
		}
	}
}
