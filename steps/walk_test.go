package steps

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/assets"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/host/hosttest"
	"rdma-setup/internal/system/seeded"
)

func codeOf(err error) string {
	if finding, ok := errors.AsType[*check.Finding](err); ok {
		return finding.Code
	}
	return ""
}

func TestPreviewThenApplyThenNothingLeftThenUndo(t *testing.T) {
	seeded.Check(t, 10, func(rt *rapid.T) {
		m := sampleNode(t)
		answers := Answers{
			keyFeatures: rapid.SliceOf(rapid.SampledFrom([]string{"mad", "ipoib", "nvme", "nfs-client"})).Draw(rt, "features"),
			keyPackages: rapid.SliceOf(rapid.SampledFrom([]string{"rdmacm", "diagnostics", "perftest", "dapl"})).Draw(rt, "packages"),
		}
		before := m.Files("/")
		preview := mustWalk(t, Setup{View: m.View, Answers: answers})
		if !maps.Equal(before, m.Files("/")) {
			rt.Fatal("the preview changed the machine")
		}
		etc := m.Files("/etc")
		applied := walkOn(t, m, Setup{Answers: answers, Accepted: Risks()})
		if applied.Failure != nil || applied.Changed != len(preview.Actions) {
			rt.Fatalf("previewed %d actions and ran %d: %v", len(preview.Actions), applied.Changed, applied.Failure)
		}
		if again := mustWalk(t, Setup{View: m.View}); len(again.Actions) != 0 {
			rt.Fatalf("still planned: %+v", again.Actions)
		}
		if _, err := Undo(t.Context(), Setup{Machine: m.Machine, Front: &user{}}, ""); err != nil || !maps.Equal(etc, m.Files("/etc")) || m.Text("/var/lib/dpkg/status") != "" {
			rt.Fatal(err, m.Files("/etc"))
		}
	})
}

func TestNoManagerStartsWithoutConsent(t *testing.T) {
	for _, attended := range []bool{true, false} {
		m := sampleNode(t)
		outcome := walkOn(t, m, Setup{Attended: attended})
		if ran(m, "restart opensm") || m.Exists("/etc/default/opensm") || attended == (codeOf(outcome.Failure) == "setup.risk-not-accepted") {
			t.Errorf("attended %v: %v, %v", attended, outcome.Failure, m.Ran)
		}
	}
}

func TestAnAcceptedRiskIsNeverSaved(t *testing.T) {
	m := sampleNode(t)
	walkOn(t, m, Setup{Attended: true, Front: &user{replies: map[string]any{"Do you accept": answerYes}}})
	if saved := m.Text(answersPath); !ran(m, "restart opensm") || !strings.Contains(saved, "ipoib") || strings.Contains(saved+m.Text(memoryPath), fabric.RiskStartManager) {
		t.Error(saved, m.Ran)
	}
}

func TestAManagerIsPlannedOnlyWhenTheFabricSaysThatItHasNone(t *testing.T) {
	for name, prepare := range map[string]func(*hosttest.Machine){
		"one answers":    func(m *hosttest.Machine) { m.On("sminfo", hosttest.Prints(masterAnswers)) },
		"sminfo missing": func(m *hosttest.Machine) { m.On("sminfo", hosttest.Missing) },
		"sminfo denied": func(m *hosttest.Machine) {
			m.On("sminfo", hosttest.Fails("sminfo: iberror: failed: Failed to open 'mlx5_0' port '1'"))
		},
		"opensm runs": func(m *hosttest.Machine) { m.Add("/proc/77/comm: opensm") },
		"no cable":    func(m *hosttest.Machine) { m.Add("/sys/class/infiniband/mlx5_0/ports/1/phys_state: 2: Polling") },
		"Ethernet":    func(m *hosttest.Machine) { m.Add("/sys/class/infiniband/mlx5_0/ports/1/link_layer: Ethernet") },
	} {
		m := sampleNode(t)
		prepare(m)
		if outcome := mustWalk(t, Setup{View: m.View, Only: []string{"subnet"}}); len(outcome.Actions) != 0 || outcome.Failure != nil {
			t.Errorf("%s: %+v", name, outcome)
		}
	}
}

func TestAStoppedRunResumesWithItsAnswers(t *testing.T) {
	m := sampleNode(t)
	walkOn(t, m, Setup{Attended: true, Front: &user{replies: map[string]any{"any of these": "nvme", "Which tools": ErrQuit}}})
	second := &user{}
	walkOn(t, m, Setup{Attended: true, Front: second})
	if !second.saw("The last run stopped") || second.saw("any of these") || !second.saw("Which tools") || !strings.Contains(m.Text(answersPath), `["nvme"]`) {
		t.Errorf("%v", second.seen)
	}
}

func TestGoingBackReopensAQuestionWithItsAnswer(t *testing.T) {
	front := &user{replies: map[string]any{"any of these": "nvme", "would make": ErrBack}}
	mustWalk(t, Setup{View: sampleNode(t).View, Attended: true, Front: front, Only: []string{"kernel"}})
	if again := front.seen[2]; again.Kind != Checklist || first(again.Question.Default) != "nvme" {
		t.Errorf("%+v", again)
	}
}

func TestAFailedActionCanBeRetried(t *testing.T) {
	m := hosttest.New(t, assets.Text("sample/node.txt"))
	m.On("modprobe", hosttest.Fails("modprobe: ERROR: could not insert 'rdma_ucm': Key was rejected by service"))
	front := &user{replies: map[string]any{}}
	front.replies["did not work"] = answerRetry
	outcome := walkOn(t, m, Setup{Only: []string{"kernel"}, Front: front})
	if len(m.Ran) != 2 || outcome.Failure == nil || !front.saw("Secure Boot") || !front.saw("/var/log/rdma-setup/") {
		t.Errorf("%v, %v", m.Ran, front.seen)
	}
}

func TestDeadEndsSayWhyAndOfferTheTour(t *testing.T) {
	const kernel = hosttest.Debian + "/proc/sys/kernel/osrelease: 6.1.0\n"
	for listing, code := range map[string]string{
		kernel + "/.dockerenv:":   "kernel.container",
		kernel:                    "kernel.no-modules",
		kernel + "/proc/modules:": "kernel.no-modules",
		kernel + "/proc/modules:\n/lib/modules/6.1.0/modules.dep:": "hw.no-adapter",
	} {
		view := host.FromListing(listing)
		if got := mustWalk(t, Setup{View: view}); codeOf(got.Failure) != code || len(got.Actions) != 0 {
			t.Errorf("want %s, got %+v", code, got)
		}
		if got := mustWalk(t, Setup{View: view, Attended: true}); got.Next != NextTour {
			t.Errorf("%s: Enter leads to %q", code, got.Next)
		}
	}
}

func TestEveryScreenOfTheTourSaysThatItIsASample(t *testing.T) {
	replayPace = 0
	front := &user{}
	outcome, err := Tour(t.Context(), front, true)
	if err != nil || outcome.Failure != nil || len(outcome.Rows) != 0 || !front.saw("Recorded in the lab") {
		t.Fatal(outcome, err)
	}
	for _, screen := range front.seen {
		if !strings.Contains(screen.Banner, "sample") || screen.Explain == "" {
			t.Errorf("%+v", screen)
		}
	}
}

func TestGoingBackToTheFirstStepAsksItsQuestionAgain(t *testing.T) {
	view := host.FromListing(hosttest.Debian)
	front := &user{replies: map[string]any{"no RDMA adapter": "rxe", "needs the rdma_rxe driver": ErrBack}}
	mustWalk(t, Setup{View: view, Attended: true, Front: front, Only: []string{"hardware", "driver"}})
	if again := front.seen[2]; again.Kind != Choice || first(again.Question.Default) != "rxe" {
		t.Errorf("%+v", again)
	}
}
