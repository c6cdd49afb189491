package kernel

import (
	"maps"
	"path"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// RiskUnsupportedModules is the name of the risk of letting SLES load modules that SUSE does not support.
const RiskUnsupportedModules = "unsupported-modules"

var allowUnsupported = lazy.Regexp(`(?m)^allow_unsupported_modules[ \t]+(\d)`)

// planAllowUnsupported lifts the rule by which SLES's modprobe refuses the modules that were built on the machine.
func (k *Kernel) planAllowUnsupported(view *host.View, modules []string) []change.Action {
	built := slices.DeleteFunc(slices.Clone(modules), func(module string) bool { return !k.addedLater(module) })
	// A file in a later folder hides one of the same name, and of the rest the last by name decides.
	files := map[string]string{}
	for _, dir := range []string{"/lib", "/usr/lib", "/run", "/etc"} {
		for _, file := range view.Glob(dir + "/modprobe.d/*.conf") {
			files[path.Base(file)] = view.Text(file)
		}
	}
	forbidding := ""
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if setting := allowUnsupported().FindStringSubmatch(files[name]); setting != nil {
			forbidding = map[string]string{"0": name}[setting[1]]
		}
	}
	if forbidding == "" || len(built) == 0 {
		return nil
	}
	actions := change.EnsureFile(view, "Allow modules that SUSE does not support", "/etc/modprobe.d/"+forbidding,
		allowUnsupported().ReplaceAllString(files[forbidding], "allow_unsupported_modules 1")+"\n")
	actions[0].DiffFrom = files[forbidding] + "\n"
	actions[0].Risks = []change.Risk{{Name: RiskUnsupportedModules, Warning: "SLES refuses " + text.List(built, "and") +
		", which SUSE did not build. This allows all such modules, and SUSE's support may ask you to repeat a fault without them."}}
	return actions
}
