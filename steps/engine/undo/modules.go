package undo

import (
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// stillLoaded names the RDMA modules that outlast an undo which has tried to unload the core.
// The packages' own rules load some that no action of ours has named.
func stillLoaded(view *host.View, ran []change.Action) []string {
	if !slices.ContainsFunc(ran, func(a change.Action) bool { return a.Command != nil && slices.Contains(a.Command.Args, "ib_core") }) {
		return nil
	}
	if users := view.List("/sys/module/ib_core/holders"); len(users) > 0 {
		return []string{"These RDMA modules stay loaded until the next boot: ib_core, " + text.Few(users) + "."}
	}
	return nil
}
