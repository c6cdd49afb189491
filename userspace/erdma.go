package userspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/workshop"
)

var erdma = assets.Table[struct {
	URL      string `toml:"url"`
	Releases []struct {
		Version string `toml:"version"`
		SHA256  string `toml:"sha256"`
	} `toml:"release"`
	Tools map[string][]string `toml:"tools"`
}]("erdma.toml")

// AttachCommands are what gives an instance an elastic RDMA interface. Words in capitals are the admin's to fill in.
func AttachCommands() []string {
	return []string{
		"# Does the instance type have eRDMA? EriQuantity must be above 0.",
		"aliyun ecs DescribeInstanceTypes --InstanceTypes.1 TYPE",
		"# Create an interface and attach it. Each needs its own NetworkCardIndex.",
		"aliyun ecs CreateNetworkInterface --RegionId REGION --VSwitchId VSWITCH --SecurityGroupId GROUP " +
			"--NetworkInterfaceTrafficMode HighPerformance",
		"aliyun ecs AttachNetworkInterface --RegionId REGION --InstanceId INSTANCE --NetworkInterfaceId ENI --NetworkCardIndex 0",
		"# Or switch RDMA on for an interface that exists.",
		"aliyun ecs ModifyNetworkInterfaceAttribute --RegionId REGION --NetworkInterfaceId ENI " +
			"--NetworkInterfaceTrafficConfig.NetworkInterfaceTrafficMode HighPerformance",
	}
}

// NewestInstaller is the newest version whose checksum is known.
func NewestInstaller() string { return erdma().Releases[0].Version }

// InstallerSource reads a known version, or a tarball's URL or path with its checksum.
func InstallerSource(answer string) (workshop.Source, error) {
	var versions []string
	for _, known := range erdma().Releases {
		versions = append(versions, known.Version)
		if known.Version == answer {
			return workshop.Source(strings.Replace(erdma().URL, "{version}", answer, 1) + "#sha256=" + known.SHA256), nil
		}
	}
	if source := workshop.Source(answer); source.IsTarball() && source.Checksum() != "" {
		return source, workshop.CheckSource(answer)
	}
	return "", fmt.Errorf("%q is neither a known version (%s) nor a tarball's URL or path that ends in #sha256=HEX", answer,
		strings.Join(versions, ", "))
}

// PlanInstaller plans Alibaba's installer. It needs the given tools for DKMS, and some of its own.
func PlanInstaller(
	ctx context.Context, view *host.View, supply change.Supply, source workshop.Source, dkmsTools []string,
) ([]change.Action, error) {
	platform, err := pkgmgr.PlatformOf(view)
	if err == nil {
		err = source.Find(view)
	}
	if err != nil {
		return nil, err
	}
	tools, err := supply.Ensure(ctx, view, slices.Concat(dkmsTools, pkgmgr.Lookup(platform, erdma().Tools)))
	shop := workshop.New(workshop.DefaultBase(), "erdma-installer", source.Checksum()).ForRoot()
	install := shop.Run("Run Alibaba's installer", "./install.sh", "--batch")
	install.Kind, install.Command.Uninterruptible = change.RunInstaller, true
	install.Irreversible = "Alibaba's installer runs as root, and also replaces RDMA libraries. " +
		"Undo removes the packages that it adds, but cannot know what else it changes."
	// The archive is checked first, so that a bad one stops everything before any program has run.
	return slices.Concat(shop.Fetch(view, source), tools, []change.Action{install}), err
}

var driverVersion = lazy.Regexp(`\d+\.\d+\.\d+`)

// ERDMADriver describes the loaded eRDMA driver: whose it is, and its mode.
func ERDMADriver(ctx context.Context, view *host.View) (origin, mode string) {
	origin = "the kernel's own"
	if view.HasProgram("eadm") {
		output, _ := view.Query(ctx, "eadm", "ver")
		origin = strings.TrimSpace("Alibaba's " + driverVersion().FindString(output))
	}
	switch view.Text("/sys/module/erdma/parameters/compat_mode") {
	case "Y":
		return origin, "compatible: it behaves like RoCE v2"
	case "N":
		return origin, "iWARP; for programs that need RoCE, load it with compat_mode=Y"
	}
	return origin, "iWARP; a RoCE-like compatible mode needs Alibaba's installer 1.2.0 or later"
}
