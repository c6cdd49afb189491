// Package step is the contract between a step of the set-up and the engine that runs it.
//
// A step is a value of type [Step]. It declares what it needs and returns what it would do, all as data. The engine
// asks its questions, shows its changes, makes them through the journal, and has it prove the result. The answers
// file, doctor, the help, the manual's tables and a cluster run are all derived from the same declaration.
//
// A site's own step is added with program.Main, from the package rdma-setup/ui/program.
package step

import (
	"context"

	"rdma-setup/bench"
	"rdma-setup/hw"
)

// Step is one part of the set-up. Only Name, Title, Purpose, Explanation and Plan are required.
type Step struct {
	// Name is one lower-case word. It is the value for --only and --skip, and the step's table in the answers file.
	Name string
	// Title is shown in the trail at the top of the screen.
	Title string
	// Purpose says in a few words what the step does, for the help and for the list of optional steps.
	Purpose string
	// Explanation is what "?" shows. Its reader is new to RDMA.
	Explanation string

	// Needs names the earlier steps whose work this one builds on. A cluster run is ordered by it.
	Needs []string
	// Optional steps are offered after all the others. Unattended, one runs only if the answers or --only ask for it.
	Optional bool
	// Fit says how well an optional step suits the machine. Without it, the step is always offered.
	Fit func(look *Look) Fit
	// Measures marks a step whose proof is its whole work: it moves data over RDMA.
	// A cluster run leaves it out on each node, and measures the nodes in pairs instead.
	Measures bool

	// Keys are the answers that the step reads. Each name starts with the step's name and a dot.
	Keys []Key
	// Risks are those that the step's actions may carry, each with a general warning for the manual.
	// The risks of installing packages and of rebooting need not be declared.
	Risks []Risk
	// UndoRisks are dangers of taking RDMA away, which undo asks about first.
	UndoRisks []UndoRisk
	// VetUndo looks at each action of an undo, whichever step's it is, just before it is previewed or run.
	// It returns what to run in its place, or why it must not run now. It may be nil.
	VetUndo func(ctx context.Context, view *View, inverse Action, all []Action) ([]Action, error)
	// StopsUndo means that the earlier steps' changes must stay for as long as one of this step's cannot be taken back.
	StopsUndo bool
	// Parts adjusts how the step's work is taken back piece by piece.
	Parts Parts
	// Queries are the only programs that the step may run through its View. They must change nothing.
	Queries []Query
	// Failures are the findings that Plan and Prove can fail with, other than those of Checks. The manual lists them.
	Failures []Failure
	// Checks returns the step's part of doctor, causes before their effects. It is also called only to list them,
	// with an empty survey, so it must leave all reading to each check's Look.
	Checks func(exam *Exam) []Check

	// Plan reads the machine and returns what it would change. It is called again after every answer and every change,
	// and must return no actions once its work is done.
	Plan func(ctx context.Context, look *Look) (Plan, error)
	// Baseline measures the machine just before the step's first change in a run, and Prove is given the result.
	// If it fails, the changes are made all the same.
	Baseline func(ctx context.Context, proof *Proof) ([]bench.Row, error)
	// Prove observes that the step's work has had its effect. It is not called in a preview.
	Prove func(ctx context.Context, proof *Proof) (Result, error)

	// Status lists what the step has set up, for "status", the report and the wizard's first screen. It must be quick.
	// Its look has only the View, the Survey, the Answers and the Records.
	Status func(ctx context.Context, look *Look) []Item

	// Amend adds to the survey what only the step's answers and records can tell. Every step and every check then sees
	// the amended survey. Outside a walk, the look has only its View, Answers and Records.
	Amend func(survey *hw.Survey, look *Look)
	// Obstacle says what keeps RDMA from working that this step could mend, and what to do about it, or returns "".
	// The closing screen leads with that, even if the step was left out, and no optional step is offered.
	Obstacle func(look *Look) string
	// Remember writes the step's records when a run that may change the machine has reached its end.
	Remember func(look *Look, ending Ending) error
	// Repair makes this the step that leads "rdma-setup reinstall". At most one step has it.
	Repair *Repair
	// Cluster is the step's part in a cluster run. By default the step runs alike on every node.
	Cluster Cluster
}

// Fit is how well an optional step suits a machine.
type Fit int

// Suited steps are listed first. An Unusable one is not offered.
// A Wanted one is ticked already, since an earlier answer is of no use without it.
const (
	Usable Fit = iota
	Suited
	Unusable
	Wanted
)

// UndoRisk is a danger of undo.
type UndoRisk struct {
	// Risk has the name, and the general warning for the manual.
	Risk
	// Applies returns the warning for this machine and for what undo is about to run, or "" if there is no danger.
	Applies func(view *View, inverses []Action) string
}

// Ending is how a run has ended.
type Ending struct {
	// Unfinished means that this step failed, was declined or is still waiting for something.
	Unfinished bool
	// Skipped means that the run did not include this step.
	Skipped bool
	// Rows is what the run has measured.
	Rows []bench.Row
	// TrialPassed means that traffic has just been measured on the kernel that was on trial.
	TrialPassed bool
}
