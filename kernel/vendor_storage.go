package kernel

import (
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/check"
)

// storageModule is a module that runs on the RDMA core, and the signs that a machine is meant to use it.
type storageModule struct {
	name, alias   string
	vendorPackage string
	// settings is a file, and sign a pattern for a line of it.
	settings, sign string
}

var storageModules = []storageModule{
	{"rpcrdma", "xprtrdma", "mlnx-nfsrdma", "/etc/fstab", `\snfs4?\s+\S*rdma`},
	{"rpcrdma", "", "mlnx-nfsrdma", "/etc/systemd/system/*.mount", `Options=\S*rdma`},
	{"rpcrdma", "svcrdma", "mlnx-nfsrdma", "/etc/nfs.conf", `\brdma\s*=\s*(y|on|true|[1-9])`},
	{"nvme_rdma", "", "mlnx-nvme", "/etc/nvme/discovery.conf", `(-t|--transport)[ =]rdma`},
	{"nvmet_rdma", "", "mlnx-nvme", "/etc/nvmet/config.json", `"trtype": *"rdma"`},
	{"ib_iser", "", "iser", "/etc/iscsi/nodes/*/*/*", `transport_name = iser`},
	{"ib_isert", "", "isert", "/etc/*target*/saveconfig.json", `"iser": *true`},
	{"ib_srp", "", "srp", "", ""},
	{"rds_rdma", "", "", "", ""},
}

// findStorageOnVendorCore goes only by what somebody has asked for: the kernel's own modules lie unused beside every vendor's stack.
func (e examination) findStorageOnVendorCore(found *check.Collector) {
	k := e.running()
	if !k.addedLater("ib_core") {
		return
	}
	var reported []string
	for _, module := range storageModules {
		source := e.whoWants(module)
		if source == "" || slices.Contains(reported, module.name) {
			continue
		}
		fix := "Install the stack's own package " + module.vendorPackage + " (with -dkms on Debian and Ubuntu), or remove the stack."
		if module.vendorPackage == "" {
			fix = "The vendor's stack has no such module. Do without it, or remove the stack."
		}
		switch {
		case k.files[module.name] != "" && !k.addedLater(module.name) && !k.loaded[module.name]:
			found.Add(module.name, fix, "%s asks for %s, which is the kernel's own and cannot load on the vendor's ib_core.", source, module.name)
		case e.isStandIn(module.name):
			found.Add(module.name, fix, "%s asks for %s, and the vendor's stack has put an empty stand-in in its place.", source, module.name)
		}
		reported = append(reported, module.name)
	}
}

// whoWants names a file that asks for a module, or returns "".
func (e examination) whoWants(module storageModule) string {
	has := func(file, pattern string) bool {
		return regexp.MustCompile(`(?m)^[^#\n]*` + pattern).MatchString(e.Text(file))
	}
	if module.settings != "" {
		for _, file := range e.Glob(module.settings) {
			if has(file, module.sign) {
				return file
			}
		}
	}
	for _, file := range append(e.Glob("/etc/modules-load.d/*.conf"), "/etc/modules") {
		for line := range strings.Lines(strings.ReplaceAll(e.Text(file), "-", "_")) {
			if name := strings.TrimSpace(line); name == module.name || name != "" && name == module.alias {
				return file
			}
		}
	}
	return ""
}

// isStandIn knows the vendor's empty modules by what they need: its compatibility layer, and not the core.
func (e examination) isStandIn(module string) bool {
	k := e.running()
	if !k.addedLater(module) {
		return false
	}
	_, rest, _ := strings.Cut(e.Text(e.ModulesDir(k.Release)+"/modules.dep"), k.files[module]+":")
	needs, _, _ := strings.Cut(rest, "\n")
	return strings.Contains(needs, "mlx_compat") && !strings.Contains(needs, "ib_core")
}
