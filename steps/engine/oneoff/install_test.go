package oneoff_test

import (
	"errors"
	"strings"
	"testing"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/oneoff"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

var tool = oneoff.Package{Name: "tool", Why: "It is needed.", Step: "cluster"}

func TestAPackageIsInstalledOnlyAfterItsReview(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian)
	installed := m.Apt(map[string][]string{"tool": nil})
	declining := &steptest.User{Replies: map[string]any{tool.Why: step.ErrQuit}}
	if err := oneoff.Install(t.Context(), m.Machine, declining, tool); !errors.Is(err, step.ErrQuit) || installed["tool"] {
		t.Fatal(err, m.Ran)
	}
	if err := oneoff.Install(t.Context(), m.Machine, &steptest.User{}, tool); err != nil || !installed["tool"] {
		t.Error(err, m.Ran)
	}
}

func TestAnInstallWithARiskIsLeftToTheAdmin(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian)
	installed := m.Apt(map[string][]string{"tool": nil})
	m.On("apt-get --simulate install", hosttest.Prints("Remv rival [1]\nInst tool (1)"))
	err := oneoff.Install(t.Context(), m.Machine, &steptest.User{}, tool)
	if err == nil || !strings.Contains(err.Error(), "by hand") || installed["tool"] {
		t.Error(err, m.Ran)
	}
}
