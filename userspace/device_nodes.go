package userspace

import (
	"path"
	"strings"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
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
