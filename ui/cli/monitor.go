package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/internal/alarm"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/step"
	"rdma-setup/ui/monitor"
)

type monitorFlags struct {
	textfile          string
	drain, look, test bool
	alarms            alarm.Ways
	limit             time.Duration
}

func (a *app) monitorCommand() *cobra.Command {
	var flags monitorFlags
	command := &cobra.Command{
		Use:   "monitor",
		Short: "Run doctor once for a timer or a health check, within a time limit",
		Long: "Run doctor once for a timer or a health check, within a time limit.\n\n" +
			"It prints one line and ends with status 1 if the node should take no jobs, and with 2 if it could not do its work.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.runMonitor(command.Context(), flags) },
	}
	command.Flags().StringVar(&flags.textfile, "textfile", "", "replace this `FILE` with the metrics, for node_exporter")
	command.Flags().BoolVar(&flags.drain, "drain", false, "drain this node in Slurm if it has a fault, and resume it when that is gone")
	command.Flags().BoolVar(&flags.alarms.Login, "login", false, "keep a line about any fault in "+alarm.LoginPath+", for login shells")
	command.Flags().StringVar(&flags.alarms.Mail, "mail", "", "mail this `ADDRESS` once of a fault, and once of its end")
	command.Flags().StringVar(&flags.alarms.Command, "command", "", "run this `PROGRAM` likewise, with fault or over, and the message")
	command.Flags().BoolVar(&flags.test, "test", false, "only send a test alarm each of those ways")
	command.Flags().DurationVar(&flags.limit, "time-limit", 40*time.Second, "end within this `TIME`, even if a device hangs")
	command.Flags().BoolVar(&flags.look, "look", false, "")
	command.Flag("look").Hidden = true
	return command
}

func (a *app) runMonitor(ctx context.Context, flags monitorFlags) error {
	if flags.test && flags.alarms == (alarm.Ways{}) {
		return usagef("--test needs --login, --mail or --command")
	} else if flags.test {
		return flags.alarms.Test(ctx, host.Local())
	}
	if !flags.look {
		return a.monitor(ctx, flags)
	}
	found, err := monitor.Look(ctx, a.steps, host.Local())
	if err != nil {
		return err
	}
	return printJSON(a.stdout, fields{"findings": found.Findings, "ports": list(found.Ports), "counts": found.Counts})
}

func (a *app) monitor(ctx context.Context, flags monitorFlags) error {
	if flags.limit < 4*time.Second {
		return usagef("--time-limit must be at least 4s")
	}
	ctx, stop := context.WithTimeout(ctx, flags.limit)
	defer stop()
	machine := host.Local()
	// The rest of the time is for Slurm and the alarms.
	found, err := monitor.LookWithin(ctx, machine, []string{host.SelfPath(), "monitor", "--look"}, flags.limit*2/3)
	if err != nil {
		return usageError{err}
	}
	if flags.textfile != "" {
		file, _ := filepath.Abs(flags.textfile)
		err = machine.WriteFile(file, []byte(found.Prometheus(time.Now())), 0o644)
	}
	reason := found.Reason()
	if reason != "" {
		_, _ = fmt.Fprintln(a.stdout, reason)
	}
	if flags.drain {
		done, slurmErr := monitor.TellSlurm(ctx, machine, machine.Hostname(), reason)
		if err = errors.Join(err, slurmErr); done != "" && slurmErr == nil {
			_, _ = fmt.Fprintln(a.stderr, done)
		}
	}
	err = errors.Join(err, flags.alarms.Tell(ctx, machine, found.Findings))
	switch {
	case err != nil:
		return usageError{err}
	case reason != "":
		return exitWith(exitFailed)
	}
	return nil
}

// printForMonitoring runs doctor for Nagios or Prometheus, with that system's own exit status.
func (a *app) printForMonitoring(ctx context.Context, format string, exam examFlags, stated step.Answers) error {
	out := a.stdout // a refused file silences that, and Nagios must still get its line
	view, err := a.view()
	var found monitor.Health
	if err == nil {
		survey := hw.NewSurvey(host.WithoutSweeps(view, func() {}))
		result := doctor.Diagnose(ctx, a.steps, survey, nil, stated)
		found, err = monitor.Assess(survey, result), cmp.Or(context.Cause(ctx), doctor.CheckExaminable(survey, result))
	}
	switch {
	case err != nil && format == "nagios":
		_, _ = fmt.Fprintln(out, "RDMA UNKNOWN - "+text.Safe(err.Error()))
		return exitWith(monitor.NagiosUnknown)
	case err != nil:
		return err
	case format == "prometheus":
		_, err = fmt.Fprint(a.stdout, found.Prometheus(time.Now()))
		return err
	}
	for i, finding := range found.Findings {
		if exam.fails(finding) {
			found.Findings[i].Severity = check.Fail
		}
	}
	output, status := found.Nagios()
	_, _ = fmt.Fprint(a.stdout, output)
	return exitWith(status)
}
