package kernel

import (
	"rdma-setup/hw"
	"rdma-setup/internal/workshop"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// KeyImage is the answer that has the step install a kernel package.
const KeyImage = "kernel.image"

var (
	featuresKey = step.ListKey{
		Name:    kernel.FeaturesAnswer,
		About:   "kernel features beyond what RDMA itself needs",
		Default: "mad and ipoib on InfiniBand, and a Mellanox card's Ethernet",
		Allowed: optionalFeatureNames(),
		Routine: true,
	}
	driversKey = step.ListKey{
		Name:    "kernel.drivers",
		About:   "drivers for adapters that are not fitted yet",
		Allowed: hw.RDMAModules(),
	}
	routeKey = step.TextKey{
		Name:        "kernel.route",
		About:       "how to get what the kernel lacks",
		Default:     "The cheapest that works",
		Allowed:     []string{routePackage, routeDriver, routeInstaller, routeKernel},
		AskInRepair: true,
	}
	installerKey = step.TextKey{
		Name:    "kernel.erdma_installer",
		About:   "the version of Alibaba's eRDMA installer, or a tarball with #sha256=HEX",
		Default: "The newest known",
		Check: func(answer string) error {
			_, err := userspace.InstallerSource(answer)
			return err
		},
	}
	sourceKey = step.TextKey{
		Name:        "kernel.source",
		About:       "the kernel's source: a folder, a tarball or a git URL#REF",
		Default:     "The distribution's",
		Check:       workshop.CheckSource,
		MayBeEmpty:  true,
		AskInRepair: true,
	}
	menuconfigKey = step.YesNoKey{
		Name:    "kernel.menuconfig",
		About:   "whether the wizard opens menuconfig before a build",
		Default: "no",
		PerNode: true,
	}
	modulesKey = step.ListKey{
		Name:    "kernel.modules",
		About:   "module files that another node has built, to install where they fit; a cluster run fills it in",
		Check:   kernel.CheckModulePath,
		PerNode: true,
		Role:    step.BuiltFiles,
	}
	watchKey = step.YesNoKey{
		Name:    "kernel.watch",
		About:   "whether to warn when a kernel upgrade would lose RDMA",
		Default: "yes, where a driver does not come with the kernel",
	}
	imageKey = step.TextKey{
		Name:       KeyImage,
		About:      "a kernel's deb or RPM to install and try",
		Check:      kernel.CheckImagePath,
		MayBeEmpty: true,
		Role:       step.BuiltFiles,
	}
)

func optionalFeatureNames() []string {
	var names []string
	for _, feature := range kernel.Optional() {
		names = append(names, feature.Name)
	}
	return names
}
