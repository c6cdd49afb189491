package userspace

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/workshop"
)

// Format is the form in which a source build is installed. All three put it under one prefix, beside the
// distribution's files and never over them.
type Format string

// Plain is an archive, whose list of files is the manifest.
const (
	Plain Format = "prefix"
	Deb   Format = "deb"
	RPM   Format = "rpm"
)

// Recipe says what to build, and how.
type Recipe struct {
	Projects []Project
	Format   Format
	Debug    bool
	Under    string // the folder to build under
}

// Build is one project's build, at whatever stage it has reached.
type Build struct {
	Project
	shop     workshop.Workshop
	recipe   Recipe
	platform pkgmgr.Platform
	// verbs is the prefix that holds the rdma-core to build against; empty for the distribution's.
	verbs string
}

// NewBuilds finds each project's source, and orders them so that rdma-core comes first.
func NewBuilds(view *host.View, platform pkgmgr.Platform, recipe Recipe) ([]*Build, error) {
	ordered := slices.Clone(recipe.Projects)
	if i := slices.IndexFunc(ordered, func(p Project) bool { return p.Name == rdmaCore }); i > 0 {
		ordered[0], ordered[i] = ordered[i], ordered[0]
	}
	var builds []*Build
	verbs := ""
	if InstalledID(view, rdmaCore) != "" {
		verbs = host.Prefix
	}
	for _, project := range ordered {
		if err := project.Source.Find(view); err != nil {
			return nil, err
		}
		b := &Build{Project: project, recipe: recipe, platform: platform}
		if !project.CMake {
			b.verbs = verbs
		}
		b.shop = workshop.New(recipe.Under, project.Name, project.Source.Stamp(view), fmt.Sprint(recipe.Format, recipe.Debug), b.verbs)
		if err := b.shop.CheckRoom(view, 500<<20); err != nil {
			return nil, err
		}
		builds = append(builds, b)
		if project.Name == rdmaCore {
			verbs = b.stage() + host.Prefix
		}
	}
	return builds, nil
}

// stage is where a build is laid out as it will be installed.
func (b *Build) stage() string { return b.shop.Home() + "/stage" }

// Artifact is the file that the build ends with.
func (b *Build) Artifact() Artifact {
	ending := map[Format]string{Plain: ".tar.gz", Deb: ".deb", RPM: ".rpm"}[b.recipe.Format]
	return Artifact(b.shop.Home() + "/rdma-setup-" + b.Name + "-" + b.shop.ID + ending)
}

// SourceRPM is the source package that an RPM build makes on the way, and otherwise "".
func (b *Build) SourceRPM() string {
	if b.recipe.Format != RPM {
		return ""
	}
	return b.shop.Home() + "/rdma-setup-" + b.Name + "-0." + b.shop.ID + "-1.src.rpm"
}

// Tools names the packages that the build needs.
func (b *Build) Tools() []string {
	tools := slices.Concat(pkgmgr.Lookup(b.platform, b.Project.Tools), archivers(b.platform))
	if !b.CMake {
		tools = slices.Concat(pkgmgr.Lookup(b.platform, projectNamed("autotools").Tools), tools)
	}
	if !b.CMake && b.verbs == "" {
		tools = slices.Concat(tools, RoleNamed("headers").On(b.platform, nil))
	}
	if b.Source.IsGit() {
		tools = slices.Concat(tools, []string{cmp.Or(pkgmgr.Lookup(b.platform, map[string]string{"gentoo": "dev-vcs/git"}), "git")})
	}
	if b.recipe.Format == RPM {
		tools = slices.Concat(tools, []string{cmp.Or(pkgmgr.Lookup(b.platform, map[string]string{"debian": "rpm"}), "rpm-build"), "cpio"})
	}
	return tools
}

// recipeLines gives the commands that compile the project, and those that lay it out under a folder.
func (b *Build) recipeLines(destination string) (compile, install [][]string) {
	manifest := destination + manifestDir + "/" + b.Name + "-" + b.shop.ID
	record := [][]string{{"mkdir", "-p", destination + manifestDir},
		{"find", destination + host.Prefix, "!", "-type", "d", "-fprintf", manifest, host.Prefix + `/%P\n`}}
	lib := host.Prefix + "/lib"
	if b.CMake {
		buildType := "Release"
		if b.recipe.Debug {
			buildType = "Debug"
		}
		// Each program finds its libraries by its own path, so that nothing else on the machine does.
		configure := []string{"cmake", "-S", ".", "-B", "out", "-DCMAKE_INSTALL_PREFIX=" + host.Prefix, "-DCMAKE_INSTALL_LIBDIR=lib",
			"-DCMAKE_INSTALL_SYSCONFDIR=" + host.Prefix + "/etc", "-DCMAKE_INSTALL_LOCALSTATEDIR=" + host.Prefix + "/var",
			"-DCMAKE_INSTALL_RUNDIR=/run", "-DCMAKE_INSTALL_RPATH=" + lib,
			"-DNO_MAN_PAGES=1", "-DNO_PYVERBS=1", "-DCMAKE_BUILD_TYPE=" + buildType}
		install := []string{"make", "-C", "out", "install", "DESTDIR=" + destination}
		return [][]string{configure, {"make", "-C", "out", workshop.Jobs()}}, append([][]string{install}, record...)
	}
	configure := []string{"./configure", "--prefix=" + host.Prefix, "--libdir=" + lib, "--disable-static", "CFLAGS=-O2",
		"LDFLAGS=-Wl,-rpath," + lib}
	if b.recipe.Debug {
		configure[4] = "CFLAGS=-O0 -g"
	}
	if b.verbs != "" {
		configure[5] += " -L" + b.verbs + "/lib -Wl,-rpath-link," + b.verbs + "/lib"
		configure = append(configure, "CPPFLAGS=-I"+b.verbs+"/include")
	}
	// A git tree, and some release tarballs, have no configure script yet.
	prepare := []string{"sh", "-c", "test -f configure || if test -f autogen.sh; then sh autogen.sh; else autoreconf -fi; fi"}
	return [][]string{prepare, configure, {"make", workshop.Jobs()}}, append([][]string{{"make", "install", "DESTDIR=" + destination}},
		record...)
}

// Plan lists the stages that are left. With none, the artifact is there.
func (b *Build) Plan(view *host.View) []change.Action {
	if b.shop.Reached(view, "built") {
		return nil
	}
	values := map[string]string{
		"Name": b.Name, "ID": b.shop.ID, "Prefix": host.Prefix, "Runtime": strings.Join(pkgmgr.Lookup(b.platform, b.Runtime), ", "),
		"Architecture": strings.Replace(runtime.GOARCH, "ppc64le", "ppc64el", 1),
	}
	actions := b.shop.Fetch(view, b.Source)
	if b.recipe.Format == RPM {
		return append(actions, b.planRPM(view, values)...)
	}
	compileLines, install := b.recipeLines(b.stage())
	compile := b.commands("Build "+b.Name, compileLines)
	compile.Kind, compile.Watch = change.Compile, workshop.WatchCompiler(b.shop.Tree())
	pack := [][]string{{"tar", "--create", "--gzip", "--file=" + string(b.Artifact()), "--owner=0", "--group=0",
		"--directory=" + b.stage(), host.Prefix[1:]}}
	if b.recipe.Format == Deb {
		actions = append(actions, change.EnsureFile(view, "Describe the package", b.shop.Dir+"/control", assets.Render("deb-control", values))...)
		pack = [][]string{{"install", "-D", "-m", "644", b.shop.Dir + "/control", b.stage() + "/DEBIAN/control"},
			{"dpkg-deb", "--root-owner-group", "--build", b.stage(), string(b.Artifact())}}
	}
	return append(actions, compile,
		b.shop.Completes("built", b.commands("Pack "+b.Name+" with a list of its files", slices.Concat(install, pack))))
}

// planRPM goes the usual way: a tarball, a source RPM from it, and the binary RPM from that.
func (b *Build) planRPM(view *host.View, values map[string]string) []change.Action {
	const buildRoot = "@buildroot@"
	compile, install := b.recipeLines(buildRoot)
	for field, commands := range map[string][][]string{"Build": compile, "Install": install} {
		for _, args := range commands {
			values[field] += strings.NewReplacer("%", "%%", buildRoot, "%{buildroot}").Replace(host.Quote(args)) + "\n"
		}
	}
	home, spec := b.shop.Home(), b.shop.Dir+"/"+b.Name+".spec"
	rpmbuild := func(args ...string) []string {
		return append([]string{"rpmbuild", "--nodeps", "--define=_topdir " + home + "/rpm", "--define=_sourcedir " + home,
			"--define=_srcrpmdir " + home,
			"--define=_rpmdir " + home, "--define=_build_name_fmt " + strings.TrimPrefix(string(b.Artifact()), home+"/")}, args...)
	}
	// rpmbuild wants to own its spec.
	source := b.commands("Make a source RPM of "+b.Name,
		[][]string{{"tar", "--create", "--gzip", "--file=" + home + "/source.tar.gz", "--directory=" + home, "source"},
			{"cp", spec, home + "/package.spec"}, rpmbuild("-bs", home+"/package.spec")})
	binary := b.commands("Build "+b.Name+" from its source RPM", [][]string{rpmbuild("--rebuild", b.SourceRPM()),
		{"sh", "-c", `mkdir -p "$2" && cd "$2" && rpm2cpio "$1" | cpio -idu --quiet`, "sh", string(b.Artifact()), b.stage()}})
	binary.Kind, binary.Watch = change.Compile, workshop.WatchCompiler(home+"/rpm/BUILD")
	return append(change.EnsureFile(view, "Describe the package", spec, assets.Render("package.spec", values)), source,
		b.shop.Completes("built", binary))
}

func (b *Build) commands(summary string, lines [][]string) change.Action {
	action := b.shop.Run(summary, lines[0]...)
	for _, args := range lines[1:] {
		action = action.AndThen(args...)
	}
	return action
}
