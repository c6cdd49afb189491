package jobs

import (
	"context"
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
	if len(names) == 0 {
		return p, packages.NotOffered.Finding(m.Name, m.Title+" cannot be installed: this release does not have it.", "Choose another MPI.")
	}
	askUser(look)
	if platform.Is("gentoo") && m.home(look.View) == "" {
		p.Actions = userspace.PlanPortage(look.View, []userspace.Role{userspace.RoleNamed(openMPI)}, nil, nil)
	}
	if len(p.Actions) == 0 {
		if p.Actions, err = look.Supply.Ensure(ctx, look.View, names); err != nil {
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
	p.Actions = slices.Concat(p.Actions, settings, planTestProgram(look.View, m), planSlurm(look.View))
	return p, nil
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
		if len(packagesOf(m)) > 0 {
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
		actions = append(actions, step.Run("Compile the test job", m.program(view, "mpicc"), "-O1", "-o", m.testProgram(), testSource).
			AndThen("chmod", "755", m.testProgram()).UndoneBy(step.Run("Delete the test job", "rm", "-f", m.testProgram())))
	}
	return actions
}
