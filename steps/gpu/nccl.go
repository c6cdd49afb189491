package gpu

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

const ncclFile = "/etc/nccl.conf"

var (
	ncclBlock = change.Block{File: ncclFile, Purpose: "keep NCCL on the RDMA fabric"}
	marking   = lazy.Regexp(`default_roce_tos (\d+)`)
)

// planNCCL writes as little as will do. NCCL picks its own GID and the nearest port, and does so better than a fixed setting.
func planNCCL(look *step.Look) ([]step.Action, error) {
	var ports []string
	s := look.Survey()
	for _, port := range s.Rails() {
		ports = append(ports, fmt.Sprintf("%s:%d", port.Device, port.Number))
	}
	// Without the second equals sign, mlx5_1 would also match mlx5_10.
	wanted := [][2]string{{"NCCL_IB_HCA", "=" + strings.Join(ports, ",")}}
	if tos := marking().FindStringSubmatch(look.Text(persistent.Service{Name: "lossless"}.Script())); tos != nil {
		wanted = append(wanted, [2]string{"NCCL_IB_TC", tos[1]})
	}
	if look.Text(hostDir(s.GPUs()[0])+"/vendor") == "0x"+hw.AMD && !bench.HasPeerMemory(look.View) {
		wanted = append(wanted, [2]string{"NCCL_DMABUF_ENABLE", "1"})
	}
	var lines, kept []string
	theirs := ncclBlock.Theirs(look.View)
	for _, variable := range wanted {
		if regexp.MustCompile(`(?m)^` + variable[0] + `=`).MatchString(theirs) {
			kept = append(kept, "Your own "+variable[0]+" stays as it is.")
		} else {
			lines = append(lines, variable[0]+"="+variable[1])
		}
	}
	actions, err := ncclBlock.Plan(look.View, "Name the rails to NCCL", lines...)
	for i := range actions {
		actions[i].Details = kept
	}
	return actions, err
}

func checks(exam *step.Exam) []step.Check {
	return []step.Check{{
		Code: "gpu.stale", Severity: step.Warn, Step: "gpu",
		Why: "NCCL uses only the ports that it is told of, so a rail that has been added or renamed since is left idle.",
		Look: func(_ context.Context, found *step.Collector) {
			if !strings.Contains(exam.Text(ncclFile), ncclBlock.Purpose) || len(exam.GPUs()) == 0 || !exam.FabricWorks() {
				return
			}
			// The step itself reports a block that is broken.
			if writes, _ := planNCCL(&step.Look{View: exam.View, Survey: func() *hw.Survey { return exam.Survey }}); len(writes) > 0 {
				found.Add(ncclFile, "If the change is meant, run \"rdma-setup apply --yes --only gpu\".",
					"rdma-setup's lines in %s no longer fit the fabric.", ncclFile)
			}
		},
	}}
}
