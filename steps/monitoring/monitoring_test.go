package monitoring_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestWhatIsPlanned(t *testing.T) {
	const slurm = "/usr/sbin/slurmd:;/usr/bin/scontrol:;/etc/slurm/slurm.conf: HealthCheckProgram=/own;"
	for name, c := range map[string]struct{ listing, drain, want, never string }{
		"with nothing there yet": {want: "--textfile /var/lib/prometheus/node-exporter/rdma-setup.prom|install -D|alerts.yml|=5min", never: "drain"},
		"where node_exporter reads": {listing: "/proc/7/comm: node_exporter;/proc/7/cmdline: node_exporter\x00--collector.textfile.directory\x00/srv/m\x00",
			want: "--textfile /srv/m/rdma-setup.prom", never: "drain"},
		"Slurm, unasked":     {listing: slurm, want: "--textfile", never: "drain"},
		"Slurm":              {listing: slurm, drain: "yes", want: " --drain|drain-node", never: "slurm.conf"},
		"NHC does its own":   {listing: slurm + "/etc/nhc/nhc.conf: * && check_own", drain: "yes", want: "check_own\n# From here|\n* |check_rdma_setup|die 1|drain-node", never: "--drain"},
		"and can be let off": {listing: "/etc/nhc/nhc.conf: own;/etc/nhc/nhc.conf: * || check_rdma_setup", drain: "no", want: "nhc.conf own\n", never: "check_rdma_setup"},
		"with no scheduler":  {drain: "yes", want: "--textfile", never: "drain-node"},
	} {
		answers := step.Answers{}
		if c.drain != "" {
			answers["monitoring.drain"] = []string{c.drain}
		}
		view := host.FromListing(hosttest.Server(hosttest.NDR.With("/run/systemd/system/x:;" + c.listing)))
		outcome := steptest.MustWalk(t, walk.Options{View: view, Only: []string{"monitoring"}, Answers: answers})
		got := steptest.Spell(outcome.Actions) + fmt.Sprint(outcome.Actions[0].Risks)
		if strings.Contains(got, c.never) || slices.ContainsFunc(strings.Split(c.want, "|"), func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestACheckThatWroteNothingIsNoProof(t *testing.T) {
	m := hosttest.New(t, hosttest.Server(hosttest.NDR.With("/run/systemd/system/x:;/usr/bin/rdma-setup:")))
	m.On("systemctl", hosttest.Prints("active"))
	if outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"monitoring"}, Answers: step.Answers{"monitoring.alarms": {}}}); steptest.CodeOf(outcome.Failure) != "monitoring.not-proved" {
		t.Error(outcome.Failure)
	}
}
