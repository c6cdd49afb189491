package steps_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/storedtest"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/health"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestRenumberingMovesOnlyWholeAddresses(t *testing.T) {
	moves := map[string]string{"10.0.0.1": "10.0.0.2", "10.0.0.2": "10.9.0.2", "10.0.0.0/24": "10.9.0.0/24"}
	got := answers.Renumbered(step.Answers{
		"storage.attach":  {"nfs://10.0.0.1/srv/a /mnt/a", "nfs://10.0.0.1/24 /b", "nvme://10.0.0.12", "nfs://10.0.0.2/srv/10.0.0.1 /mnt/10.0.0.1"},
		"storage.clients": {"10.0.0.0/24", "10.0.0.0/16", "110.0.0.1"},
		"jobs.user":       {"admin"},
	}, moves)
	const want = "map[storage.attach:[nfs://10.0.0.2/srv/a /mnt/a nfs://10.0.0.2/24 /b nvme://10.0.0.12 nfs://10.9.0.2/srv/10.0.0.1 /mnt/10.0.0.1] " +
		"storage.clients:[10.9.0.0/24 10.0.0.0/16 110.0.0.1]]"
	if fmt.Sprint(got) != want {
		t.Error(got)
	}
}

func TestANodeThatLeavesTakesOnlyWhatReliesOnIt(t *testing.T) {
	got := answers.WithoutNodes(steptest.Steps(), step.Answers{
		"storage.attach":     {"nfs://10.0.0.2/srv/a /mnt/a", "nfs://10.0.0.22/node2 /node2"},
		"storage.clients":    {"node2"}, // an empty list would admit the whole fabric
		"network.neighbours": {"ib0 node2 10.0.0.2", "ib0 node22 10.0.0.22"},
		"benchmark.peer":     {"admin@node2"},
	}, []string{"node2", "10.0.0.2"})
	if fmt.Sprint(got) != "map[benchmark.peer:[] network.neighbours:[ib0 node22 10.0.0.22] storage.attach:[nfs://10.0.0.22/node2 /node2]]" {
		t.Error(got)
	}
}

func TestTheRailsOfEveryReleaseAreRecognised(t *testing.T) {
	storedtest.Each(t, func(t *testing.T, read func(string) []byte) {
		m := hosttest.New(t, "")
		if err := m.WriteFile("/var/lib/rdma-setup/journal.json", read("journal.json"), 0o600); err != nil {
			t.Fatal(err)
		}
		journal, err := steptest.Steps().Inspect(m.View)
		if err != nil {
			t.Fatal(err)
		}
		devices := 0
		for _, action := range journal.InPlace() {
			if action.Serves.Title == "the software device on ens5" {
				devices++
			}
		}
		if devices != 2 {
			t.Errorf("%+v", journal.InPlace())
		}
	})
}

func TestDoctorSaysWhatHasChangedSinceTheNodeWasHealthy(t *testing.T) {
	m := steptest.Fault{Add: "/etc/netplan/a.yaml: old;/etc/netplan/gone.yaml: x;/usr/sbin/smpquery:;/proc/sys/kernel/random/boot_id: 1"}.Machine(t)
	m.On("smpquery", hosttest.Prints("Guid:....0x01\nLocalPort:...7"))
	if err := health.Note(t.Context(), m.Machine, hw.NewSurvey(m.View), health.Measured); err != nil {
		t.Fatal(err)
	}
	if history := health.Since(t.Context(), hw.NewSurvey(m.View), []step.Finding{{Severity: step.Warn}}); history != nil {
		t.Errorf("a standing warning has a history: %+v", history)
	}

	m.Delete("/etc/netplan", "/proc/sys/kernel")
	m.Add(steptest.Places.Replace("/etc/netplan/a.yaml: new;/proc/sys/kernel/osrelease: 6.1.0-10;/proc/sys/kernel/random/boot_id: 2;" +
		"/etc/modprobe.d/a.conf: blacklist pcspkr;/etc/modprobe.d/a.conf: options mlx5_core  prof_sel=0;/etc/motd: hello"))
	m.On("smpquery", hosttest.Prints("Guid:....0x01\nLocalPort:...8"))
	var got []string
	for _, c := range health.Since(t.Context(), hw.NewSurvey(m.View), []step.Finding{{Severity: step.Fail}}).Changes {
		what, _, _ := strings.Cut(c.What, " (")
		got = append(got, what)
	}
	want := []string{"the running kernel was 6.1.0-9, and is now 6.1.0-10", `/etc/modprobe.d/a.conf has gained "options mlx5_core prof_sel=0"`,
		"/etc/netplan/a.yaml was edited", "/etc/netplan/gone.yaml was deleted", "mlx5_0 led to 0x01 port 7, and now to 0x01 port 8",
		"the node was restarted"}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestTheHealthyRecordIsBounded(t *testing.T) {
	var lines strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&lines, "/etc/modprobe.d/a.conf: options mlx5_core x=%d\n", i)
	}
	m := steptest.Fault{}.Machine(t, lines.String())
	if err := health.Note(t.Context(), m.Machine, hw.NewSurvey(m.View), health.Measured); err != nil || len(m.Text(health.Path)) > 32<<10 {
		t.Error(err, len(m.Text(health.Path)))
	}
}
