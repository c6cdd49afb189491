package kernel

import (
	"path"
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
			if all = append(all, module); k.Module(module) != Loaded {
				now = append(now, module)
			}
		}
	}
	var actions []change.Action
	if len(now) > 0 {
		actions = append(actions, load(now))
	}
	if len(all) > 0 && view.Container() == "" {
		actions = append(actions, change.EnsureFile(view, "Load the RDMA modules at every boot", bootList, assets.Render("modules-load.conf", all))...)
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
		action.Lasting = "Undo leaves " + text.List(stay, "and") + " loaded until the next boot, since unloading can cut a connection."
	}
	if len(unload) > 0 {
		action.Undo = []change.Action{change.Run("Unload "+text.List(unload, "and")+", where idle", append([]string{"modprobe", "--remove"}, unload...)...)}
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

// CheckUsable says why RDMA cannot be set up from where we run, or returns nil.
func CheckUsable(view *host.View) error {
	hasCore := view.Exists("/sys/class/infiniband")
	release := view.KernelRelease()
	finding := &check.Finding{Code: "kernel.no-modules", Severity: check.Fail, Subject: release}
	switch container := view.Container(); {
	case container != "" && len(view.List("/dev/infiniband")) == 0:
		finding.Code, finding.Subject = "kernel.container", container
		finding.Observed = "This is a container (" + container + "), and it has been given no RDMA device."
		finding.Why = "A container borrows its host's kernel, so drivers cannot be set up from inside it."
		finding.Fix = "Run rdma-setup on the host, then pass /dev/infiniband into the container."
	case hasCore || !view.Whole() || release == "":
		return nil
	case !view.Exists("/proc/modules"):
		finding.Observed = "Kernel " + release + " has no RDMA built in, and cannot load modules."
		finding.Why = "It was built without module support, so no driver can be added to it."
		finding.Fix = "Install and boot your distribution's standard kernel, or make one with \"rdma-setup kernel build\"."
	case !view.Exists(view.ModulesDir(release)):
		finding.Observed = "Kernel " + release + " is running, but its modules are not on this disk."
		finding.Why = "The folder /lib/modules/" + release + " is missing: an upgrade has replaced it, or the kernel comes from a hypervisor."
		finding.Fix = "Reboot into an installed kernel, or install the package that this kernel came from."
	default:
		return nil
	}
	return finding
}

// StorageOverRDMA names the mounts and disks that would be lost with the RDMA modules.
func StorageOverRDMA(view *host.View) []string {
	var users []string
	for line := range strings.Lines(view.Text("/proc/mounts")) {
		if fields := strings.Fields(line); len(fields) > 3 && (strings.Contains(fields[3], "rdma") || strings.Contains(fields[0], "@o2ib")) {
			users = append(users, fields[1])
		}
	}
	for pattern, sign := range map[string]string{"/sys/class/nvme/*/transport": "rdma", "/sys/class/scsi_host/*/proc_name": "ib_srp iscsi_iser"} {
		for _, file := range view.Glob(pattern) {
			if slices.Contains(strings.Fields(sign), view.Text(file)) {
				users = append(users, path.Base(path.Dir(file)))
			}
		}
	}
	slices.Sort(users)
	return users
}
