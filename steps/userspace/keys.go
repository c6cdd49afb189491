package userspace

import (
	"fmt"
	"path"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// fromSource is the entry of the package list that leads to the source builds.
const fromSource = "source"

var (
	packagesKey = step.ListKey{
		Name:    "userspace.packages",
		About:   "tools to install beside the RDMA stack",
		Default: "The recommended ones",
		Allowed: toolNames(),
		Routine: true,
	}
	offlineKey = step.TextKey{
		Name:       "userspace.offline",
		About:      "a folder of packages or a mounted ISO, to use in place of the repositories",
		Default:    "The repositories",
		Check:      checkFolder,
		MayBeEmpty: true,
		Role:       step.PackageFolder,
	}
	buildKey = step.ListKey{
		Name:    "userspace.build",
		About:   "what to build from source, each NAME or NAME=SOURCE",
		Default: "What a missing provider calls for",
		Check: func(spec string) error {
			_, err := userspace.ParseProject(spec)
			return err
		},
	}
	builtKey = step.ListKey{
		Name:  "userspace.built",
		About: "files from \"rdma-setup userspace build\" to install",
		Check: userspace.CheckArtifact,
		Role:  step.BuiltFiles,
	}
	formatKey = step.TextKey{
		Name:    "userspace.format",
		About:   "how a source build is installed",
		Default: "The distribution's own",
		Allowed: []string{string(userspace.Plain), string(userspace.Deb), string(userspace.RPM)},
	}
	debugKey      = step.YesNoKey{Name: "userspace.debug", About: "whether to build for a debugger", Default: "no"}
	systemWideKey = step.YesNoKey{Name: "userspace.system_wide", About: "whether every program uses the built libraries", Default: "no"}
)

func toolNames() []string {
	names := []string{fromSource}
	for _, role := range userspace.Roles() {
		if role.Group == userspace.Recommended || role.Group == userspace.Optional {
			names = append(names, role.Name)
		}
	}
	return names
}

func checkFolder(name string) error {
	if !path.IsAbs(name) || text.Safe(name) != name || strings.ContainsAny(name, "\n#*?[") {
		return fmt.Errorf("%q is not the full path of a folder", name)
	}
	return nil
}
