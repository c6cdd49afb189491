package steps

import (
	"context"
	"sync"
	"time"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/oneoff"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

var builtIn = sync.OnceValue(func() *catalog.Catalog {
	steps, err := catalog.New(All()...)
	if err != nil {
		panic(err) // a bug, which every test of this package meets
	}
	return steps
})

// Names lists the steps in order.
func Names() []string { return builtIn().Names() }

// Risks lists the names that an unattended run can accept.
func Risks() []string { return catalog.RiskNames(builtIn().Risks()) }

// Setup says which machine to walk the steps on, and how.
type Setup struct {
	View *host.View
	// Machine is nil for a preview, which changes nothing and proves nothing.
	Machine *host.Machine
	Front   Front
	// Answers go before the ones that the machine remembers. A front that asks offers them as its defaults.
	Answers Answers
	Only    []string
	Skip    []string
	// Accepted names the risks that need not be asked about.
	Accepted []string
	// ResumeAt is a step before which nothing is shown unless it needs attention.
	ResumeAt string
	// Attended means that somebody answers the front, and can be offered sudo or the tour.
	Attended bool
	// Repair redoes only what a change of kernel has broken, and shows only what needs a decision.
	Repair bool
	// OldKernel has a repair fall back on the kernel that worked.
	OldKernel bool
	// Led means that another node leads this run, and has sent the built files that the answers name.
	Led bool
}

// Outcome is how a walk ended.
type Outcome struct {
	Actions []change.Action // those that were run or, in a preview, would be
	// Previews shows each of the actions, in a preview.
	Previews []change.Preview
	Changed  int
	Pending  []Pending
	Rows     []bench.Row
	// Failure is the first failure that was not mended.
	Failure error
	// Reboot means that the machine must restart before anything more can be done.
	Reboot  bool
	Next    Next
	Answers Answers
	Step    string // where the walk stopped
	// Repair and OldKernel say what kind of walk it had become.
	Repair, OldKernel bool
}

// Walk takes the front through the steps. Its error is for a walk that could not go on, such as one that was
// interrupted; a step's own failure is in the outcome.
func Walk(ctx context.Context, setup Setup) (Outcome, error) {
	return walkWith(ctx, walk.Options{
		View: setup.View, Machine: setup.Machine, Front: setup.Front, Attended: setup.Attended,
		Answers: step.Answers(setup.Answers), Only: setup.Only, Skip: setup.Skip, Accepted: setup.Accepted,
		ResumeAt: setup.ResumeAt, Repair: setup.Repair, FallBack: setup.OldKernel, Remote: setup.Led,
	})
}

// Tour walks the real steps, read-only, over the sample machine that is built in.
func Tour(ctx context.Context, front Front, attended bool) (Outcome, error) {
	return walkWith(ctx, walk.Options{View: host.FromListing(assets.Text("sample/node.txt")), Front: front, Attended: attended, Sample: true})
}

func walkWith(ctx context.Context, options walk.Options) (Outcome, error) {
	options.Steps = builtIn()
	o, err := walk.Run(ctx, options)
	return Outcome{
		Actions: o.Actions, Previews: o.Previews, Changed: o.Changed, Pending: o.Pending, Rows: o.Rows,
		Failure: o.Failure, Reboot: o.Reboot, Next: o.Next, Answers: Answers(o.Answers), Step: o.Step,
		Repair: o.Repair, OldKernel: o.FallBack,
	}, err
}

// Undo shows what can be taken back, and takes it back if the front agrees. An unattended front agrees.
// Of the setup it uses the machine, the front and the accepted risks. The run is one's ID, "last" or "all";
// when it is empty, somebody who attends is asked, and otherwise all are undone. It fails if a change stays in place.
func Undo(ctx context.Context, setup Setup, run string) (outcome Outcome, err error) {
	o, err := undo.Run(ctx, undo.Options{
		Steps: builtIn(), Machine: setup.Machine, Front: setup.Front, Attended: setup.Attended, Accepted: setup.Accepted, Run: run,
	})
	if err == nil {
		err = o.Failure
	}
	return Outcome{Actions: o.Ran, Changed: len(o.Ran), Reboot: o.Reboot, Failure: o.Failure}, err
}

// Runs lists the runs whose changes are in place, newest first.
func Runs(machine *host.Machine) (runs []change.PastRun, err error) { return undo.Runs(machine) }

// Install shows and installs a package that a command needs beside set-up. It is journalled under the given step's name.
// Of the setup it uses the machine and the front. It fails with ErrQuit if the admin declines.
func Install(ctx context.Context, setup Setup, step, name, why string) (err error) {
	return oneoff.Install(ctx, setup.Machine, setup.Front, oneoff.Package{Name: name, Why: why, Step: step})
}

// RunScratch runs a build that writes only under dir, and so needs neither root nor a journal.
// It returns how long the compiler ran.
func RunScratch(ctx context.Context, machine *host.Machine, front Front, dir string, actions []change.Action) (time.Duration, error) {
	return oneoff.Build(ctx, machine, front, dir, actions)
}
