package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

type undoReport struct {
	Changed int
	Failed  []struct{ Step, Summary, Error string }
	Failure struct{ Code string }
	Notes   []string
}

// withOpensm is a machine on which a subnet manager has been started, and cannot be stopped.
func withOpensm(t *testing.T) *hosttest.Machine {
	m := steptest.SampleNode(t)
	steptest.WalkOn(t, m, walk.Options{Accepted: []string{"start-subnet-manager"}, Skip: []string{"benchmark"}})
	m.On("systemctl daemon-reload", hosttest.Fails("Failed to connect to bus"))
	return m
}

func runUndo(t *testing.T, m *hosttest.Machine, options undo.Options) (report undoReport, front *steptest.User, status error) {
	t.Helper()
	var stdout strings.Builder
	all, err := catalog.New(steps.All()...)
	if err != nil {
		t.Fatal(err)
	}
	front = &steptest.User{}
	options.Steps, options.Machine, options.Front = all, m.Machine, front
	outcome, err := undo.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	status = (&app{json: true, invocation: &invocation{stdout: &stdout}}).reportUndo(outcome)
	if err := json.Unmarshal([]byte(stdout.String()), &report); err != nil {
		t.Fatal(err)
	}
	return report, front, status
}

func TestAnUnfinishedUndoExitsWithOneUntilItSucceeds(t *testing.T) {
	m := withOpensm(t)
	report, front, status := runUndo(t, m, undo.Options{})
	must := expect.In(t, fmt.Sprintf("%v, %+v", status, report))
	must.Hold(errors.Is(status, exitWith(exitFailed)))
	expect.Equal(must, report.Failure.Code, "setup.undo-incomplete")
	expect.Equal(must, len(report.Failed), 1)
	expect.Equal(must, report.Failed[0].Step, "subnet")
	must.Hold(strings.Contains(report.Failed[0].Error, "connect to bus"))
	if front.Saw("have been taken back") || !front.Saw("not finished") {
		t.Error(front.Seen[len(front.Seen)-1].Lead)
	}
	m.On("systemctl daemon-reload", hosttest.Prints(""))
	report, front, status = runUndo(t, m, undo.Options{})
	must = expect.In(t, fmt.Sprintf("%v, %+v", status, report))
	must.NotHold(status != nil)
	must.NotHold(report.Changed == 0)
	must.NotHold(len(report.Failed) > 0)
	must.Hold(front.Saw("have been taken back"))
}

func TestWhatUndoGivesUpIsNamed(t *testing.T) {
	m := withOpensm(t)
	report, front, status := runUndo(t, m, undo.Options{GiveUp: true})
	if status != nil || !strings.Contains(strings.Join(report.Notes, ""), "Given up") || !front.Saw("except 1 change") {
		t.Errorf("%v, %+v", status, report)
	}
}

func TestEnterAloneUndoesNothing(t *testing.T) {
	for _, mounts := range []string{"", "/proc/mounts: server:/data /data nfs4 rw,proto=rdma 0 0"} {
		m := withOpensm(t)
		m.Add(mounts)
		report, front, _ := runUndo(t, m, undo.Options{Attended: true})
		if report.Changed > 0 || front.Seen[0].Kind != step.Review || front.Saw("cut-storage") != (mounts != "") {
			t.Errorf("%+v, %s", report, front.Seen[0].Lead)
		}
	}
}

func TestAFailedInverseOutranksAReboot(t *testing.T) {
	outcome := undo.Outcome{Reboot: true, Failure: errors.New("it failed")}
	if status := (&app{}).reportUndo(outcome); !errors.Is(status, exitWith(exitFailed)) {
		t.Error(status)
	}
}
