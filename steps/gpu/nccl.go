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

const ncclFile, rcclFile = "/etc/nccl.conf", "/etc/rccl.conf"

func isAMD(s *hw.Survey) bool { return s.Text(hostDir(s.GPUs()[0])+"/vendor") == "0x"+hw.AMD }

// settingsFile is the one that the GPUs' library reads. AMD's RCCL has its own (src/misc/param.cc), with NCCL's variables.
func settingsFile(s *hw.Survey) string {
	if isAMD(s) {
		return rcclFile
	}
	return ncclFile
}

func blockIn(file string) change.Block {
	return change.Block{File: file, Purpose: "keep NCCL on the RDMA fabric"}
}

var marking = lazy.Regexp(`default_roce_tos (\d+)`)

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
	if isAMD(s) && !bench.HasPeerMemory(look.View) {
		wanted = append(wanted, [2]string{"NCCL_DMABUF_ENABLE", "1"})
	}
	var lines, kept []string
	block := blockIn(settingsFile(s))
	theirs := block.Theirs(look.View)
	for _, variable := range wanted {
		if regexp.MustCompile(`(?m)^` + variable[0] + `=`).MatchString(theirs) {
			kept = append(kept, "Your own "+variable[0]+" stays as it is.")
		} else {
			lines = append(lines, variable[0]+"="+variable[1])
		}
	}
	actions, err := block.Plan(look.View, "Name the rails to NCCL", lines...)
	for i := range actions {
		actions[i].Details = kept
	}
	if err != nil || block.File == ncclFile {
		return actions, err
	}
	unread, err := blockIn(ncclFile).Plan(look.View, "")
	return append(actions, unread...), err
}

func checks(exam *step.Exam) []step.Check {
	return []step.Check{{
		Code: "gpu.stale", Severity: step.Warn, Step: "gpu",
		Why: "NCCL uses only the ports that it is told of, so a rail that has been added or renamed since is left idle.",
		Look: func(_ context.Context, found *step.Collector) {
			if blockIn(ncclFile).Ours(exam.View)+blockIn(rcclFile).Ours(exam.View) == "" || len(exam.GPUs()) == 0 || !exam.FabricWorks() {
				return
			}
			// The step itself reports a block that is broken.
			if writes, _ := planNCCL(&step.Look{View: exam.View, Survey: func() *hw.Survey { return exam.Survey }}); len(writes) > 0 {
				file := writes[len(writes)-1].Path
				found.Add(file, "If the change is meant, run \"rdma-setup apply --yes --only gpu\".",
					"rdma-setup's lines in %s no longer fit the fabric.", file)
			}
		},
	}}
}
