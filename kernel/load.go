package kernel

import (
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

const bootList = "/etc/modules-load.d/rdma-setup.conf"

// safeToUnload are the modules that carry no connection, and that the kernel keeps while anything uses them.
var safeToUnload = []string{"ib_uverbs", "rdma_ucm", "ib_umad", "rdma_rxe", "siw", "ib_core"}

// PlanLoad plans the loading of the features' modules, now and at every boot.
func (k *Kernel) PlanLoad(view *host.View, features []Feature) []change.Action {
	var all, now []string
	for _, feature := range features {
		for _, module := range k.Modules(feature) {
			if k.Feature(feature) == BuiltIn || k.Module(module) == BuiltIn || slices.Contains(all, module) {
				continue
			}
			all = append(all, module)
			if k.Module(module) != Loaded {
				now = append(now, module)
			}
		}
	}
	var actions []change.Action
	if len(now) > 0 {
		actions = k.planAllowUnsupported(view, now)
	}
	if len(now) > 0 && !view.IsImage() {
		actions = append(actions, load(now))
	}
	if len(all) > 0 && view.Container() == "" {
		actions = append(actions,
			change.EnsureFile(view, "Load the RDMA modules at every boot", bootList, assets.Render("modules-load.conf", all))...)
	}
	return actions
}

func load(modules []string) change.Action {
	action := change.Run("Load "+text.List(modules, "and")+" now", append([]string{"modprobe", "--all"}, modules...)...)
	action.Kind = change.LoadModules
	var unload, stay []string
	for _, module := range slices.Backward(modules) {
		if slices.Contains(safeToUnload, module) {
			unload = append(unload, module)
		} else {
			stay = append(stay, module)
		}
	}
	if len(stay) > 0 {
		action.Irreversible = "Undo leaves " + text.List(stay, "and") + " loaded until the next boot, since unloading can cut a connection."
	}
	if len(unload) > 0 {
		action.Undo = []change.Action{change.Run("Unload "+text.List(unload, "and")+", where idle",
			append([]string{"modprobe", "--remove"}, unload...)...).IfPossible()}
	}
	return action
}

// CheckLoaded proves that the features are in the running kernel.
func (k *Kernel) CheckLoaded(features []Feature) error {
	for _, feature := range features {
		if state := k.Feature(feature); state > Loaded && len(k.Modules(feature)) > 0 {
			modules := k.Modules(feature)
			return &check.Finding{
				Code: "kernel.module-not-loaded", Severity: check.Fail, Subject: strings.Join(modules, " "),
				Observed: feature.Title + " is not in the running kernel (" + state.String() + ").",
				Why:      "Something may block the module, such as a rule under /etc/modprobe.d.",
				Fix:      "Run \"modprobe -v " + modules[len(modules)-1] + "\", then read the end of \"dmesg\".",
			}
		}
	}
	return nil
}
