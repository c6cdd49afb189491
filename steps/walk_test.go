package steps_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestPreviewThenApplyThenNothingLeftThenUndo(t *testing.T) {
	seeded.Check(t, 10, func(rt *rapid.T) {
		m := steptest.SampleNode(t)
		answers := step.Answers{
			"kernel.features":    rapid.SliceOf(rapid.SampledFrom([]string{"mad", "ipoib", "nvme", "nfs-client"})).Draw(rt, "features"),
			"userspace.packages": rapid.SliceOf(rapid.SampledFrom([]string{"rdmacm", "diagnostics", "perftest", "dapl"})).Draw(rt, "packages"),
		}
		before := m.Files("/")
		preview := steptest.MustWalk(t, walk.Options{View: m.View, Answers: answers})
		if !maps.Equal(before, m.Files("/")) {
			rt.Fatal("the preview changed the machine")
		}
		etc := m.Files("/etc")
		applied := steptest.WalkOn(t, m, walk.Options{Answers: answers, Accepted: catalog.RiskNames(steptest.Steps().Risks())})
		if applied.Failure != nil || applied.Changed != len(preview.Actions) {
			rt.Fatalf("previewed %d actions and ran %d: %v", len(preview.Actions), applied.Changed, applied.Failure)
		}
		if again := steptest.MustWalk(t, walk.Options{View: m.View}); len(again.Actions) != 0 {
			rt.Fatalf("still planned: %+v", again.Actions)
		}
		_, err := steptest.Undo(t, m, &steptest.User{}, "")
		if err != nil || !maps.Equal(etc, m.Files("/etc")) || m.Text("/var/lib/dpkg/status") != "" {
			rt.Fatal(err, m.Files("/etc"))
		}
	})
}

func TestAnAcceptedRiskIsNeverSaved(t *testing.T) {
	m := steptest.SampleNode(t)
	steptest.WalkOn(t, m, walk.Options{Attended: true, Front: &steptest.User{Replies: map[string]any{"Do you accept": step.Yes}}})
	saved := m.Text(answers.SavedPath)
	if !steptest.Ran(m, "restart opensm") || !strings.Contains(saved, "ipoib") ||
		strings.Contains(saved+m.Text(state.Path), fabric.RiskStartManager) {
		t.Error(saved, m.Ran)
	}
}

func TestAStoppedRunResumesWithItsAnswers(t *testing.T) {
	m := steptest.SampleNode(t)
	steptest.WalkOn(t, m, walk.Options{Attended: true, Thorough: true,
		Front: &steptest.User{Replies: map[string]any{"any of these": "nvme", "Which tools": step.ErrQuit}}})
	second := &steptest.User{Replies: map[string]any{"What is this cluster for": ""}}
	steptest.WalkOn(t, m, walk.Options{Attended: true, Thorough: true, Front: second})
	must := expect.In(t, fmt.Sprintf("%v", second.Seen))
	must.Hold(second.Saw("The last run stopped"))
	must.NotHold(second.Saw("any of these"))
	must.Hold(second.Saw("Which tools"))
	must.Hold(strings.Contains(m.Text(answers.SavedPath), `["nvme"]`))
}

func TestGoingBackReopensAQuestionWithItsAnswer(t *testing.T) {
	front := &steptest.User{Replies: map[string]any{"any of these": "nvme", "would make": step.ErrBack}}
	steptest.MustWalk(t, walk.Options{View: steptest.SampleNode(t).View, Attended: true, Front: front, Only: []string{"kernel"}})
	if again := front.Seen[2]; again.Kind != step.Checklist || step.First(again.Question.Default) != "nvme" {
		t.Errorf("%+v", again)
	}
}

func TestAFailedActionCanBeRetried(t *testing.T) {
	m := hosttest.New(t, assets.Text("sample/node.txt"))
	m.On("modprobe", hosttest.Fails("modprobe: ERROR: could not insert 'rdma_ucm': Key was rejected by service"))
	front := &steptest.User{Replies: map[string]any{}}
	front.Replies["did not work"] = "retry"
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"kernel"}, Front: front})
	must := expect.In(t, fmt.Sprintf("%v, %v", m.Ran, front.Seen))
	expect.Equal(must, len(m.Ran), 2)
	must.NotHold(outcome.Failure == nil)
	must.Hold(front.Saw("Secure Boot"))
	must.Hold(front.Saw("/var/log/rdma-setup/"))
}

func TestGoingBackToTheFirstStepAsksItsQuestionAgain(t *testing.T) {
	view := host.FromListing(hosttest.Debian)
	front := &steptest.User{Replies: map[string]any{"no RDMA adapter": "rxe", "needs the rdma_rxe driver": step.ErrBack}}
	steptest.MustWalk(t, walk.Options{View: view, Attended: true, Front: front, Only: []string{"hardware", "driver"}})
	if again := front.Seen[2]; again.Kind != step.Choice || step.First(again.Question.Default) != "rxe" {
		t.Errorf("%+v", again)
	}
}
