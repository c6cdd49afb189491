package cluster

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/engine/undo"
)

// undo takes the runs back. If no change is left then, it deletes the journal, the logs and this copy of the program too.
func (j *job) undo(ctx context.Context) (result reply, err error) {
	runs, err := undo.Runs(j.Steps, j.Machine)
	if err != nil {
		return result, err
	}
	wanted := []string{"all"}
	if j.Runs != nil {
		wanted = nil
		for _, run := range runs {
			if slices.Contains(j.Runs, run.ID) {
				wanted = append(wanted, run.ID)
			}
		}
	}
	for _, run := range wanted {
		outcome, err := undo.Run(ctx, undo.Options{Steps: j.Steps, Machine: j.Machine, Front: j, Accepted: j.Accept, Run: run, Only: j.Only})
		result.Changed, result.Notes, result.Reboot = result.Changed+len(outcome.Ran), append(result.Notes, outcome.Notes...), outcome.Reboot
		if err := cmp.Or(err, outcome.Failure); err != nil || outcome.Reboot {
			return result, err
		}
	}
	traces := []string{"rm", "-rf", "--"}
	if runs, err = undo.Runs(j.Steps, j.Machine); err == nil && len(runs) == 0 {
		traces, result.Restored = append(traces, change.StateDir, change.LogDir), true
	}
	if dir := path.Dir(host.SelfPath()); stagingDir().MatchString(path.Base(dir)) {
		traces = append(traces, dir)
	}
	_, removeErr := host.Output(ctx, j.Machine, host.Command{Args: traces})
	return result, errors.Join(err, removeErr)
}

var stagingDir = lazy.Regexp(`^rdma-setup-\d+$`)
