package jobs

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

func slurmRuns(view *step.View) bool {
	return len(view.Processes("slurmd")) > 0 && (view.HasProgram("srun") || !view.RunsPrograms())
}

// hasJobs reports whether Slurm runs a job here. Each job has a slurmstepd; the idle "slurmstepd infinity" does not count.
func hasJobs(view *step.View) bool {
	return slices.ContainsFunc(view.Processes("slurmstepd")["slurmstepd"], func(pid int) bool {
		return !strings.Contains(view.Text("/proc/"+strconv.Itoa(pid)+"/cmdline"), "infinity")
	})
}

// planSlurm lifts slurmd's limit on locked memory, which its jobs inherit. It leaves Slurm's own settings alone.
func planSlurm(view *step.View) []step.Action {
	if !slices.Contains(userspace.LimitedLaunchers(view), "slurmd") || !view.HasSystemd() {
		return nil
	}
	restart := step.Run("Restart slurmd, so that new jobs may lock memory", "systemctl", "restart", "slurmd.service")
	if hasJobs(view) {
		restart.Risks = []step.Risk{{Name: RiskRestartScheduler,
			Warning: "Jobs are running on this node. They normally outlive a restart of slurmd, but are lost if it does not come back."}}
	} else {
		restart.Check = func(view *step.View) error {
			if hasJobs(view) {
				return errors.New("a job has started here meanwhile; try again to be asked about it")
			}
			return nil
		}
	}
	return append(userspace.PlanMemlock(view), restart)
}

// vetUndo gives a running slurmd its earlier limit back together with its settings, unless that would disturb a job.
func vetUndo(_ context.Context, view *step.View, inverse step.Action, _ []step.Action) ([]step.Action, error) {
	isLifted := len(view.Processes("slurmd")["slurmd"]) > 0 && !slices.Contains(userspace.LimitedLaunchers(view), "slurmd")
	if inverse.Path != userspace.MemlockDropIn("slurmd") || !isLifted {
		return []step.Action{inverse}, nil
	}
	restart := step.Run("Restart slurmd with its earlier limit", "systemctl", "daemon-reload").
		AndThen("systemctl", "try-restart", "slurmd.service")
	if hasJobs(view) {
		restart.Moot = "slurmd has jobs, so it keeps the higher limit on locked memory until you restart it."
	}
	return []step.Action{inverse, restart}, nil
}
