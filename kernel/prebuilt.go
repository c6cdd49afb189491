package kernel

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

var moduleFile = lazy.Regexp(`^/.*\b(\w+)\.ko(\.\w+)?$`)

// CheckModulePath vets how a built module is named, without looking for it.
func CheckModulePath(name string) error {
	if !moduleFile().MatchString(name) {
		return fmt.Errorf("%q is not the full path of a kernel module", name)
	}
	return nil
}

// BuiltModules lists the files of the drivers that we have built here, for the running kernel and the next.
func BuiltModules(view *host.View) []string {
	var files []string
	for _, k := range []*Kernel{Running(view), Next(view)} {
		for _, module := range rdmaModules() {
			if k != nil && k.addedLater(module) && view.Exists("/var/lib/dkms/"+dkmsPrefix+module) {
				files = append(files, view.ModulesDir(k.Release)+"/"+k.files[module])
			}
		}
	}
	return files
}

// PlanPrebuilt plans the install of modules that another node has built, if those supply all that the kernel lacks.
// Their signature is that node's, so they are of no use where the kernel checks it.
func (k *Kernel) PlanPrebuilt(ctx context.Context, view *host.View, files []string, lacking []Feature) []change.Action {
	var actions []change.Action
	for _, feature := range lacking {
		i := slices.IndexFunc(files, func(file string) bool {
			if feature.family() == nil || moduleFile().FindStringSubmatch(file)[1] != feature.family().RDMAModule {
				return false
			}
			builtFor, _ := view.Query(ctx, "modinfo", "--field=vermagic", file)
			return strings.HasPrefix(builtFor, k.Release+" ")
		})
		if i < 0 || ReadLockdown(view).Reason != "" {
			return nil
		}
		match := moduleFile().FindStringSubmatch(files[i])
		target := path.Join(view.ModulesDir(k.Release), "updates", match[1]+".ko"+match[2])
		install := change.Run("Install "+match[1]+", as another node built it for "+k.Release, "install", "-D", "-m", "644", files[i],
			target).AndThen("depmod", k.Release)
		install.Details = []string{"It is not built again by itself: after a kernel upgrade, run \"rdma-setup cluster reinstall\"."}
		actions = append(actions, install.UndoneBy(change.Run("Delete "+target, "rm", "-f", target).AndThen("depmod", k.Release)))
	}
	return actions
}
