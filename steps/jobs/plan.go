package jobs

import (
	"context"
	"maps"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/kernel"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

const testSource = "/usr/local/src/rdma-setup-mpi-test.c"

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "MPI runs one program across nodes. This sets it to use the fabric, and proves that with a small job."
	p.Pending = fabric.WhyNamesMustWait(look.Survey())
	if p.Pending != "" {
		return p, nil
	}
	platform, err := pkgmgr.PlatformOf(look.View)
	if err != nil {
		return p, err
	}
	m, names := chooseMPI(look, platform)
	if reason := pkgmgr.Lookup(platform, m.NoRDMA); reason != "" {
		return p, packages.NotOffered.Finding(m.Name, m.Title+" would not use RDMA here: "+reason+".", "Choose Open MPI or MVAPICH.")
	}
	if len(names) == 0 {
		return p, packages.NotOffered.Finding(m.Name, m.Title+" cannot be installed: this release does not have it.", "Choose another MPI.")
	}
	askUser(look)
	if platform.Is("gentoo") && m.home(look.View) == "" {
		p.Actions = userspace.PlanPortage(look.View, []userspace.Role{userspace.RoleNamed(openMPI)}, nil, nil)
	}
	if len(p.Actions) == 0 {
		if p.Actions, err = look.Supply.Ensure(ctx, look.View, slices.Concat(names, extrasOf(ctx, look, platform, m))); err != nil {
			return p, err
		}
	}
	// Where its programs and its settings are shows only once it is installed.
	step.ReplanAfter(p.Actions)
	fabric := readFabric(look.Survey())
	if len(fabric.ports) == 0 || !look.Survey().FabricWorks() {
		p.Pending = "MPI is set to the fabric, and tested, once one of its ports is ACTIVE."
		return p, nil
	}
	settings, err := planSettings(look.View, m, fabric)
	if err != nil {
		return p, err
	}
	p.Warnings = slices.Concat(unnamedPorts(look.View, m, fabric), firewallWarning(ctx, look))
	p.Actions = slices.Concat(p.Actions, settings, planTestProgram(look.View, m), planSlurm(look.View))
	return p, nil
}

// extrasOf lists those of an MPI's further packages that the repositories are known to have.
func extrasOf(ctx context.Context, look *step.Look, platform pkgmgr.Platform, m mpi) []string {
	names := pkgmgr.Lookup(platform, m.Extras)
	manager, err := pkgmgr.From(look.View, look.Supply.Offline)
	if len(names) == 0 || err != nil || kernel.FindVendorStack(look.View) != nil {
		return nil
	}
	offered, _ := manager.Available(ctx, look.View, names) // what cannot be asked about is left out
	return slices.Sorted(maps.Keys(offered))
}

// firewallWarning tries one port of those that a launcher may be given by chance.
func firewallWarning(ctx context.Context, look *step.Look) []string {
	const anyPort = 47113
	var holes []fabric.Hole
	for _, link := range look.Survey().RailLinks() {
		if holder := link.Holder(); holder.Address().IsValid() {
			holes = append(holes, fabric.Hole{Link: holder.Name, Network: holder.Address().Masked(), Protocol: "tcp", Port: anyPort})
		}
	}
	shut := fabric.Shut(ctx, look.View, holes)
	if len(shut) == 0 {
		return nil
	}
	return []string{"The firewall will keep a job from starting across nodes, since its launcher is called back on any TCP port. " +
		"Let TCP from " + shut[0].Network.String() + " in on " + shut[0].Link + "."}
}

// chooseMPI returns the MPI with its packages here.
func chooseMPI(look *step.Look, platform pkgmgr.Platform) (mpi, []string) {
	packagesOf := func(m mpi) []string {
		// NVIDIA's repository has its own Open MPI, whole in one package. The distribution's would bring a second set of RDMA libraries.
		if kernel.FindVendorStack(look.View) != nil {
			return map[string][]string{openMPI: {"openmpi", "gcc"}}[m.Name]
		}
		return pkgmgr.Lookup(platform, m.Packages)
	}
	var options []step.Option
	for _, m := range mpis().Rows {
		if len(packagesOf(m)) > 0 && pkgmgr.Lookup(platform, m.NoRDMA) == "" {
			options = append(options, step.Option{Value: m.Name, Label: m.Title, Hint: m.Hint, Recommended: len(options) == 0})
		}
	}
	m := mpiNamed(mpiKey.Value(look))
	if len(options) > 0 {
		m = mpiNamed(look.Choose(mpiKey, "Which MPI?", options...))
	}
	return m, packagesOf(m)
}

// askUser asks only root, who came without sudo and so has not said who they are.
func askUser(look *step.Look) {
	if look.Attended && !look.Sample && host.SudoCaller() == nil && host.Builder() != nil {
		look.Enter(userKey, "Which ordinary user should run the test job?", firstUser(look.View))
	}
}

func planTestProgram(view *step.View, m mpi) []step.Action {
	actions := step.EnsureFile(view, "Write the test job's source", testSource, assets.Render("mpi-test.c", hw.TrafficPatterns()))
	if len(actions) > 0 || !view.Exists(m.testProgram()) {
		compile := []string{m.program(view, "mpicc"), "-O1", "-o", m.testProgram(), testSource}
		// RHEL's MVAPICH has no rpath of its own (mvapich2.spec), and the test job loads no module.
		if home := m.home(view); home != "" && home != "/usr" {
			compile = append(compile, "-Wl,-rpath,"+home+"/lib:"+home+"/lib64")
		}
		actions = append(actions, step.Run("Compile the test job", compile...).
			AndThen("chmod", "755", m.testProgram()).UndoneBy(step.Run("Delete the test job", "rm", "-f", m.testProgram())))
	}
	return actions
}
