package monitoring

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/alarm"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

const (
	unitDir    = "/etc/systemd/system/"
	service    = "rdma-setup-monitor.service"
	timer      = "rdma-setup-monitor.timer"
	alertsFile = "/etc/rdma-setup/alerts.yml"
	nhcFile    = "/etc/nhc/nhc.conf"
	nhcCheck   = "check_rdma_setup"
)

// scheduler is what can take the node out of service.
type scheduler string

const (
	none  scheduler = ""
	slurm scheduler = "Slurm"
	nhc   scheduler = "NHC"
)

// schedulerOf puts NHC first: a site that has it expects every drain to come from there.
func schedulerOf(view *step.View) scheduler {
	switch {
	case view.Exists(nhcFile):
		return nhc
	case view.HasProgram("slurmd") && view.HasProgram("scontrol"):
		return slurm
	}
	return none
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "A timer can run doctor by itself, and tell you when it finds a fault."
	if !look.HasSystemd() {
		return p, errors.New("the timer needs systemd, which this machine does not run; have cron run \"rdma-setup monitor\"")
	}
	program, install, err := change.PlanOwnCopy(look.View, "the timer")
	if err != nil {
		return p, err
	}
	ways, drainer := askAlarms(look), askDrain(look)
	alarms, err := planAlarms(ctx, look, ways)
	if err != nil {
		return p, err
	}
	p.Warnings = unusedAnswers(look, ways)
	command := strings.Join(append([]string{program, "monitor", "--textfile", textfile(look)}, alarmFlags(look, ways)...), " ")
	// The timer itself drains, so slurm.conf stays as it is, and with it any health program of the site's.
	if drainer == slurm {
		command += " --drain"
	}
	minutes, _ := minutesKey.Value(look)
	units := slices.Concat(
		step.EnsureFile(look.View, "Describe the check to systemd", unitDir+service, assets.Render("monitor.service", command)),
		step.EnsureFile(look.View, "Say how often it runs", unitDir+timer, assets.Render("monitor.timer", cmp.Or(minutes, 5))))
	health, err := planNHC(look.View, program, drainer == nhc)
	if err != nil {
		return p, err
	}
	p.Actions = slices.Concat(alarms, install, thenStart(look, units),
		step.EnsureFile(look.View, "Write alert rules, for your Prometheus server", alertsFile, assets.Text("templates/alerts.yml")),
		health)
	drainsAlready := strings.Contains(look.Text(unitDir+service), " --drain") || strings.Contains(look.Text(nhcFile), nhcCheck)
	if drainer != none && !drainsAlready && len(p.Actions) > 0 {
		p.Actions[0].Risks = append(p.Actions[0].Risks, step.Risk{Name: RiskDrainNode,
			Warning: "Whenever doctor finds a fault here, " + string(drainer) + " will start no new job on this node until it is mended. " +
				"A fault that all nodes share drains them all."})
	}
	return p, nil
}

func askDrain(look *step.Look) scheduler {
	present := schedulerOf(look.View)
	if present == none {
		return none
	}
	if look.Confirm(drainKey, "This node has "+string(present)+". Should a fault keep new jobs off it?",
		step.Option{Value: step.No, Label: "No, only report it", Hint: "see first what it finds", Recommended: true},
		step.Option{Value: step.Yes, Label: "Yes, drain it", Hint: "and resume it when the fault is gone"}) {
		return present
	}
	return none
}

// thenStart follows the changes to the units with the timer's start, or with its restart.
func thenStart(look *step.Look, units []step.Action) []step.Action {
	reload := []string{"systemctl", "daemon-reload"}
	if atBoot := (change.AtBoot{Name: timer, WantedBy: "timers.target", Now: true}); !atBoot.IsEnabled(look.View) {
		start := atBoot.Enable(look.View, "Start the timer, now and at every boot", "Stop the timer, and delete what it has written")
		start.Undo[0] = start.Undo[0].AndThen("systemctl", "stop", service).AndThen("rm", "-f", textfile(look), counters.MemoryPath,
			alarm.MemoryPath, alarm.LoginPath)
		if drainKey.Value(look) {
			start.Irreversible = "A node that is drained at the time of an undo stays so, until you resume it."
		}
		return append(units, start)
	}
	return change.ThenReload(units, step.Run("Restart the timer with those settings", reload...).AndThen("systemctl", "try-restart", timer))
}

// planNHC adds one line to the site's own checks, or takes it out again.
func planNHC(view *step.View, program string, wanted bool) ([]step.Action, error) {
	const line = "* || " + nhcCheck
	block := change.Block{File: nhcFile, Purpose: "keep jobs off a node whose RDMA is at fault", Replaces: []string{line + "\n"}}
	if !wanted {
		return block.Plan(view, "")
	}
	script := step.EnsureFile(view, "Describe the check to NHC", "/etc/nhc/scripts/rdma_setup.nhc", assets.Render("monitor.nhc", program))
	if strings.Contains(block.Theirs(view), nhcCheck) {
		return script, nil // the admin calls it in their own way
	}
	call, err := block.Plan(view, "Add it to NHC's own checks", line)
	return append(script, call...), err
}
