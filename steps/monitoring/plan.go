package monitoring

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric/counters"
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

func plan(_ context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "A timer can run doctor by itself, and hand what it finds to Prometheus."
	if !look.HasSystemd() {
		return p, errors.New("the timer needs systemd, which this machine does not run; have cron run \"rdma-setup monitor\"")
	}
	program, install, err := change.PlanOwnCopy(look.View, "the timer")
	if err != nil {
		return p, err
	}
	drainer := askDrain(look)
	command := program + " monitor --textfile " + textfile(look)
	// The timer itself drains, so slurm.conf stays as it is, and with it any health program of the site's.
	if drainer == slurm {
		command += " --drain"
	}
	minutes, _ := minutesKey.Value(look)
	units := slices.Concat(
		step.EnsureFile(look.View, "Describe the check to systemd", unitDir+service, assets.Render("monitor.service", command)),
		step.EnsureFile(look.View, "Say how often it runs", unitDir+timer, assets.Render("monitor.timer", cmp.Or(minutes, 5))))
	p.Actions = slices.Concat(install, thenStart(look, units),
		step.EnsureFile(look.View, "Write alert rules, for your Prometheus server", alertsFile, assets.Text("templates/alerts.yml")),
		planNHC(look.View, program, drainer == nhc))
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
	if look.LinkName(unitDir+"timers.target.wants/"+timer) == "" {
		start := step.Run("Start the timer, now and at every boot", reload...).AndThen("systemctl", "enable", "--now", timer).
			UndoneBy(step.Run("Stop the timer, and delete what it has written", "systemctl", "disable", "--now", timer).
				AndThen("systemctl", "stop", service).AndThen("rm", "-f", textfile(look), counters.MemoryPath))
		if drainKey.Value(look) {
			start.Lasting = "A node that is drained at the time of an undo stays so, until you resume it."
		}
		return append(units, start)
	}
	return change.ThenReload(units, step.Run("Restart the timer with those settings", reload...).AndThen("systemctl", "try-restart", timer))
}

// planNHC adds one line to the site's own checks, or takes it out again.
func planNHC(view *step.View, program string, wanted bool) []step.Action {
	const line = "* || " + nhcCheck + "\n"
	data, err := view.Read(nhcFile)
	conf := string(data)
	switch {
	case err != nil:
		return nil
	case !wanted:
		return step.EnsureFile(view, "Take the check out of NHC's", nhcFile, strings.Replace(conf, "\n"+line, "\n", 1))
	case !strings.Contains(conf, nhcCheck):
		conf = strings.TrimSuffix(conf, "\n") + "\n" + line
	}
	return slices.Concat(
		step.EnsureFile(view, "Describe the check to NHC", "/etc/nhc/scripts/rdma_setup.nhc", assets.Render("monitor.nhc", program)),
		step.EnsureFile(view, "Add it to NHC's own checks", nhcFile, conf))
}
