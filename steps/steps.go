// Package steps lists the steps of a set-up. Each is a package below this one, written against the contract in steps/step.
package steps

import (
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/driver"
	"rdma-setup/steps/gpu"
	"rdma-setup/steps/hardware"
	"rdma-setup/steps/jobs"
	"rdma-setup/steps/kernel"
	"rdma-setup/steps/lossless"
	"rdma-setup/steps/monitoring"
	"rdma-setup/steps/network"
	"rdma-setup/steps/sriov"
	"rdma-setup/steps/step"
	"rdma-setup/steps/storage"
	"rdma-setup/steps/subnet"
	"rdma-setup/steps/tuning"
	"rdma-setup/steps/userspace"
)

// All is the whole set-up, in order. A new step is one folder and one line here.
func All() []step.Step {
	return []step.Step{
		hardware.Step(),
		driver.Step(),
		kernel.Step(),
		userspace.Step(),
		network.Step(),
		subnet.Step(),
		benchmark.Step(),
		tuning.Step(),
		lossless.Step(),
		gpu.Step(),
		sriov.Step(),
		storage.Step(),
		jobs.Step(),
		monitoring.Step(),
	}
}
