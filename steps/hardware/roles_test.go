package hardware_test

import (
	"fmt"
	"slices"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestARoleIsCorrectedInTheTableAndSaved(t *testing.T) {
	m := hosttest.New(t, hosttest.Server(hosttest.Management, hosttest.NDR, hosttest.NDR))
	front := &steptest.User{Replies: map[string]any{"2 are rails": "mlx5_2 s"}}
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"hardware"}, Attended: true, Front: front})
	role := func(screen step.Screen) string { return screen.Table.Rows[2].Cells[1] }
	first, second := front.Seen[0], front.Seen[1]
	must := expect.In(t, fmt.Sprintf("%+v\n%+v", second, outcome))
	expect.Equal(must, role(first), "fabric")
	expect.Equal(must, first.Question.Prompt, "")
	expect.Equal(must, role(second), "secondary")
	expect.Equal(must, second.Question.Default[0], "mlx5_2")
	must.Hold(slices.Equal(outcome.Answers["hardware.roles"], []string{"0000:03:00.0=secondary"}))

	front = &steptest.User{Replies: map[string]any{"mlx5_1 leads to": "mlx5_2 s"}}
	outcome = steptest.WalkOn(t, m, walk.Options{Only: []string{"hardware"}, Attended: true, Front: front})
	if role(front.Seen[0]) != "secondary" || len(outcome.Answers["hardware.roles"]) != 0 {
		t.Errorf("the same key again should leave the role to the rules: %+v", outcome)
	}
}

func TestTheTableFollowsTheCablesAndFoldsVirtualFunctions(t *testing.T) {
	function := hosttest.Card{ID: "101e", More: "PCI/physfn -> ../0000:01:00.0"}
	m := hosttest.New(t, hosttest.Server(append([]hosttest.Card{hosttest.NDR.At(0)}, slices.Repeat([]hosttest.Card{function}, 64)...)...))
	front := &steptest.User{}
	steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"hardware"}, Attended: true, Front: front})
	rows := front.Seen[0].Table.Rows
	if len(rows) != 2 || rows[0].Mark != step.Waiting || rows[1].Cells[2] != "64 virtual functions" {
		t.Fatalf("%+v", rows)
	}
	m.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
	if row := front.Seen[0].Refresh().Table.Rows[0]; row.Mark != step.Good {
		t.Error(row)
	}
}
