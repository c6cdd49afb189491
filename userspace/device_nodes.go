package userspace

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/release"
	"rdma-setup/internal/text"
)

type deviceNode struct{ path, numbers string }

func missingNodes(view *host.View) []deviceNode {
	var missing []deviceNode
	for _, dir := range append(view.Glob("/sys/class/infiniband_verbs/uverbs*"), view.Glob("/sys/class/misc/rdma_cm")...) {
		if node := "/dev/infiniband/" + path.Base(dir); !view.Exists(node) {
			missing = append(missing, deviceNode{node, view.Text(dir + "/dev")})
		}
	}
	return missing
}

// PlanDeviceNodes plans the device files that the kernel has numbers for, and that somebody has deleted.
// A container's must come from its host.
func PlanDeviceNodes(view *host.View) []change.Action {
	var actions []change.Action
	for _, node := range missingNodes(view) {
		if major, minor, ok := strings.Cut(node.numbers, ":"); ok && view.Container() == "" {
			actions = append(actions, change.Run("Make the device file "+node.path+" again", "install", "-d", "/dev/infiniband").
				AndThen("mknod", "--mode=666", node.path, "c", major, minor).UndoneBy(change.Run("Delete "+node.path, "rm", "-f", node.path)))
		}
	}
	return actions
}

func (e examination) findMissingNodes(_ context.Context, found *check.Collector) {
	missing := missingNodes(e.View)
	if len(missing) == 0 {
		return
	}
	container, fix := e.Container(), "Run rdma-setup, which makes them again."
	if container != "" {
		fix = "This is a container (" + container + "): pass /dev/infiniband in from its host."
	}
	// A container is often given only some of its host's devices. librdmacm has borne that since rdma-core 37.
	hasSome := container != "" && len(e.Glob("/dev/infiniband/uverbs*")) > 0
	version := release.Parse(e.LibraryVersion("librdmacm.so"))
	if hasSome && len(version) > 2 && version[2] < 37 {
		found.Add(missing[0].path, fix+" Or use the librdmacm of rdma-core 37 or later.",
			"%s is missing, and this librdmacm finds no device at all if it cannot open one.", missing[0].path).When(true, check.Warn).ByHand()
		return
	}
	added := found.Add(missing[0].path, fix, "The kernel has the device, but %s is missing.", missing[0].path).When(hasSome, check.Info)
	if container != "" {
		added.ByHand()
	}
}

func (e examination) findDeniedNodes(ctx context.Context, found *check.Collector) {
	isExplained := len(missingNodes(e.View)) > 0
	for _, node := range e.Glob("/dev/infiniband/uverbs*") {
		if info, err := e.Stat(node); err == nil && info.Mode().Perm()&fs.FileMode(0o066) == 0 {
			found.Add(node, "chmod a+rw "+node, "Only its owner may open %s.", node)
			isExplained = true
		}
	}
	if answer := e.library(ctx); answer.refused && !isExplained {
		if names := e.railsAmong(answer.unopened); len(names) > 0 {
			found.Add(names[0], "See why: strace -e openat,ioctl ibv_devinfo -d "+names[0], "libibverbs finds %s, but cannot open it.",
				text.Few(names)).When(len(answer.opened) == 0, check.Fail)
		}
	}
}
