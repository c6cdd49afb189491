package cluster

import (
	"context"
	"slices"
	"time"

	"rdma-setup/internal/host"
)

// rebootLimit allows for a server's firmware, which can take ten minutes.
const rebootLimit = 20 * time.Minute

var rebootPoll = 10 * time.Second

// rebootInBatches restarts nodes and lets them go on. A batch in which any fails keeps the later ones running.
func (r *rollout) rebootInBatches(ctx context.Context, nodes []string, w work) error {
	i := slices.IndexFunc(nodes, r.leadsFrom)
	if i >= 0 {
		r.Reboot, nodes = append(r.Reboot, nodes[i]), slices.Delete(nodes, i, i+1) // we are running on it
	}
	failed := false
	for batch := range slices.Chunk(nodes, r.RebootBatch) {
		if failed {
			r.Reboot = append(r.Reboot, batch...)
			continue
		}
		if err := r.reboot(ctx, batch); err != nil {
			return err
		}
		again, err := r.applyOnce(ctx, batch, w, "Going on with "+fold(batch)+" after the reboot")
		if err != nil {
			return err
		}
		r.Reboot, failed = append(r.Reboot, again...), len(r.reachable(batch)) < len(batch) || len(again) > 0
	}
	return nil
}

// leadsFrom reports whether a node is the one that we run on, under whatever name.
func (f *Fleet) leadsFrom(node string) bool {
	return f.isHere(node) || f.session(node).BootID == bootID(f.Machine.View)
}

// reboot restarts a batch of nodes, and waits until each answers with a new boot ID.
func (f *Fleet) reboot(ctx context.Context, batch []string) error {
	before := map[string]string{}
	for _, node := range batch {
		before[node] = f.session(node).BootID
	}
	_, err := f.call(ctx, call{request: request{Task: taskReboot}, nodes: batch, as: asRoot, doing: "Rebooting " + fold(batch)})
	away := f.reachable(batch)
	for deadline := time.Now().Add(rebootLimit); err == nil && len(away) > 0 && time.Now().Before(deadline); {
		f.forgive(away)
		f.show("Waiting for "+fold(away)+" to come back", -1, "")
		if !host.Pause(ctx, rebootPoll) {
			return ctx.Err()
		}
		err = f.connect(ctx, away, asRoot)
		away = slices.DeleteFunc(away, func(node string) bool { return f.trouble(node) == "" && f.session(node).BootID != before[node] })
	}
	for _, node := range away {
		f.fail(node, "It did not come back from its reboot.")
	}
	return err
}
