package userspace

import (
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

func TestGentoosOpenMPIIsBuiltWithUCX(t *testing.T) {
	actions := PlanPortage(host.FromListing("/etc/os-release: ID=gentoo"), []Role{RoleNamed("openmpi")}, nil, nil)
	if len(actions) == 0 || !strings.Contains(actions[0].Content, " ucx") {
		t.Errorf("%+v", actions)
	}
}
