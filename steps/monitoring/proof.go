package monitoring

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

var (
	lastRun = lazy.Regexp(`(?m)^rdma_setup_last_run_timestamp_seconds (\S+)$`)
	finding = lazy.Regexp(`(?m)^rdma_setup_finding\{code="([^"]+)",severity="(fail|warn)"`)
)

// isFresh reports whether metrics were measured since a moment.
func isFresh(metrics string, since time.Time) bool {
	seconds, _ := strconv.ParseFloat(append(lastRun().FindStringSubmatch(metrics), "", "")[1], 64)
	return int64(seconds) >= since.Unix()
}

// prove runs the timer's own service once, and follows its result as far as node_exporter.
func prove(ctx context.Context, proof *step.Proof) (r step.Result, err error) {
	if proof.Machine == nil {
		return r, nil
	}
	// The check itself then takes the test's line away.
	var alarms step.Report
	if err := proveAlarms(ctx, proof, &alarms); err != nil {
		return r, err
	}
	// A run that the timer has just begun would be joined, and not repeated.
	file, started := textfile(proof.Look), time.Now().Add(-time.Minute)
	proof.ShowWork("Running the check once", -1)
	_, err = host.Output(ctx, proof.Machine, host.Command{Args: []string{"systemctl", "start", service}})
	if err != nil || !isFresh(proof.Text(file), started) {
		return r, cmp.Or[error](ctx.Err(), notProved.Finding(service, "The check did not run to its end.", "See why: journalctl -u "+service))
	}
	if state, _ := proof.Query(ctx, "systemctl", "is-active", timer); strings.TrimSpace(state) != "active" {
		return r, notProved.Finding(timer, "The check works, but its timer is not running.", "systemctl enable --now "+timer)
	}
	minutes, _ := minutesKey.Value(proof.Look)
	every := "every " + text.Count(cmp.Or(minutes, 5), "minute")
	r.Mark, r.Lead = step.Good, "The check has run, and will again "+every+"."
	r.Facts = alarms.Facts
	r.Add(step.Good, "Metrics", file)
	for _, match := range finding().FindAllStringSubmatch(proof.Text(file), 3) {
		r.Add(step.Caution, "It found", match[1]+" ("+match[2]+"); \"rdma-setup doctor\" says more")
	}
	served := proveExporter(ctx, proof, file, started, &r.Report)
	if drainer := schedulerOf(proof.View); drainKey.Value(proof.Look) && drainer == slurm {
		r.Add(step.Good, "Slurm", "answers; a fault drains this node")
	} else if drainKey.Value(proof.Look) && drainer == nhc {
		r.Add(step.Waiting, "NHC", "has the check; not proved until NHC next runs")
	}
	if served {
		r.Notes = []string{"For alerts, copy " + alertsFile + " to your Prometheus server, and name it under rule_files."}
	}
	r.Summarise(step.Good, "checked "+every+map[bool]string{true: ", and served by node_exporter"}[served])
	return r, nil
}

func proveExporter(ctx context.Context, proof *step.Proof, file string, since time.Time, report *step.Report) (served bool) {
	found := findExporter(proof.View)
	if !found.runs {
		if len(alarmFlags(proof.Look, alarmsKey.Values(proof.Look))) == 0 {
			report.Add(step.Waiting, "node_exporter", "is not running, so nothing serves the metrics yet")
		}
		return false
	}
	page, err := proof.Machine.GetLocal(ctx, found.port, "/metrics")
	switch {
	case err != nil:
		report.Add(step.Waiting, "node_exporter", "does not answer plain HTTP on this machine's port "+found.port+", so that is not proved")
	case !isFresh(page, since):
		report.Add(step.Caution, "node_exporter", "does not serve them; start it with --collector.textfile.directory="+path.Dir(file))
	default:
		report.Add(step.Good, "node_exporter", "serves them on port "+found.port)
		return true
	}
	return false
}
