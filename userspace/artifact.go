package userspace

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
)

// manifestDir holds a list of files for each installed build, named after the project and the build's ID.
const manifestDir = host.Prefix + "/manifests"

// Artifact is the file that a source build ends with. It can be carried to another node of the same distribution.
type Artifact string

var artifactName = lazy.Regexp(`^/.*\brdma-setup-([a-z0-9+.-]+)-([0-9a-f]{6})\.(tar\.gz|deb|rpm)$`)

// CheckArtifact vets how an artifact is named, without looking for it.
func CheckArtifact(name string) error {
	if !artifactName().MatchString(name) {
		return fmt.Errorf("%q is not the full path of a file from \"rdma-setup userspace build\", under the name that it was given", name)
	}
	return nil
}

// Project is the name of what was built.
func (a Artifact) Project() string { return artifactName().ReplaceAllString(string(a), "$1") }

// InstalledID is the ID of the project's build that is in the prefix, or "".
func InstalledID(view *host.View, project string) string {
	for _, file := range view.Glob(manifestDir + "/" + project + "-??????") {
		return strings.TrimPrefix(path.Base(file), project+"-")
	}
	return ""
}

// Runtime names the distribution's packages that the artifact needs, also to be unpacked.
func (a Artifact) Runtime(platform pkgmgr.Platform) []string {
	packages := pkgmgr.Lookup(platform, projectNamed(a.Project()).Runtime)
	if path.Ext(string(a)) == ".gz" {
		return slices.Concat(packages, archivers(platform))
	}
	return packages
}

// archivers names what packs and unpacks a source or a build, on the platforms whose minimal install lacks it.
func archivers(platform pkgmgr.Platform) []string {
	return pkgmgr.Lookup(platform, map[string][]string{"el": {"tar", "gzip"}, "suse": {"tar", "gzip"}})
}

// PlanInstall plans the artifact's install, unless a build of its project is there already.
func (a Artifact) PlanInstall(ctx context.Context, view *host.View, platform pkgmgr.Platform) ([]change.Action, error) {
	installed, id := InstalledID(view, a.Project()), artifactName().ReplaceAllString(string(a), "$2")
	if installed == id {
		return nil, nil
	} else if installed != "" {
		return nil, fmt.Errorf("another build of %s is in %s; take it out with \"rdma-setup undo\" first", a.Project(), host.Prefix)
	}
	summary := "Install " + a.Project() + " under " + host.Prefix
	ending := path.Ext(string(a))
	switch {
	case !view.Exists(string(a)):
		return nil, fmt.Errorf("there is no file %s", a)
	case ending == ".gz":
		return []change.Action{change.Unpack(summary, string(a), host.Prefix)}, nil
	case (ending == ".deb") != platform.Is("debian") || platform.Is("gentoo") || platform.Is("arch"):
		return nil, fmt.Errorf("%s cannot install %s; build it in the format %q", platform.Manager, path.Base(string(a)), Plain)
	}
	actions, err := change.InstallFile(ctx, view, string(a))
	for i := range actions {
		actions[i].Summary = summary
	}
	return actions, err
}

// PlanSystemWide plans the prefix's libraries and programs as the ones that everything on the machine finds first.
func PlanSystemWide(view *host.View) []change.Action {
	const note = "# Written by rdma-setup: prefer the RDMA stack that was built from source.\n"
	actions := change.EnsureFile(view, "Have every program load the built libraries in place of the distribution's",
		"/etc/ld.so.conf.d/00-rdma-setup.conf", note+host.Prefix+"/lib\n")
	actions = change.ThenReload(actions, change.Run("Update the list of libraries", "ldconfig"))
	return append(actions, change.EnsureFile(view, "Put the built tools first on PATH, from the next login",
		"/etc/profile.d/rdma-setup-path.sh", note+"PATH="+host.Prefix+"/sbin:"+host.Prefix+"/bin:$PATH\n")...)
}

// InstalledArtifact finds, under the folder of builds, the file from which a project was installed. It may be gone.
func InstalledArtifact(view *host.View, base, project string) Artifact {
	for _, file := range view.Glob(base + "/*/build/rdma-setup-" + project + "-" + InstalledID(view, project) + ".*") {
		if CheckArtifact(file) == nil {
			return Artifact(file)
		}
	}
	return ""
}
