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
func (r *rollout) rebootInBatches(ctx context.Context, nodes []string, work request) error {
	i := slices.IndexFunc(nodes, func(node string) bool { return r.surveys[node].ID == bootID(r.Machine.View) })
	if i >= 0 {
		r.Reboot, nodes = append(r.Reboot, nodes[i]), slices.Delete(nodes, i, i+1) // we are running on it
	}
	failed := false
	for batch := range slices.Chunk(nodes, r.RebootBatch) {
		if failed {
			r.Reboot = append(r.Reboot, batch...)
			continue
		}
		if err := r.reboot(ctx, batch, work); err != nil {
			return err
		}
		again, err := r.applyOnce(ctx, batch, work, "Going on with "+fold(batch)+" after the reboot")
		if err != nil {
			return err
		}
		r.Reboot, failed = append(r.Reboot, again...), len(r.reachable(batch)) < len(batch) || len(again) > 0
	}
	return nil
}

// reboot restarts a batch of nodes, and waits until each answers with a new boot ID.
func (r *rollout) reboot(ctx context.Context, batch []string, work request) error {
	_, err := r.call(ctx, call{request: request{Task: taskReboot}, nodes: batch, as: asRoot, doing: "Rebooting " + fold(batch),
		limit: time.Minute})
	away := r.reachable(batch)
	for deadline := time.Now().Add(rebootLimit); err == nil && len(away) > 0 && time.Now().Before(deadline); {
		if !host.Pause(ctx, rebootPoll) {
			return ctx.Err()
		}
		var surveys map[string]reply
		surveys, err = r.call(ctx,
			call{request: request{Task: taskSurvey}, nodes: away, doing: "Waiting for " + fold(away) + " to come back", limit: time.Minute})
		away = slices.DeleteFunc(away, func(node string) bool {
			delete(r.troubles, node)
			now, before := surveys[node].ID, r.surveys[node].ID
			if now == "" || now == before {
				return false
			}
			r.surveys[node], work.Own[now] = surveys[node], work.Own[before]
			return true
		})
	}
	for _, node := range away {
		r.fail(node, "It did not come back from its reboot.")
	}
	return err
}
