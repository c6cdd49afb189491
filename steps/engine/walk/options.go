package walk

import (
	"rdma-setup/bench"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// Options says which steps to walk on which machine, and how.
type Options struct {
	Steps *catalog.Catalog
	View  *host.View
	// Machine is nil for a preview, which changes nothing and proves nothing.
	Machine *host.Machine
	Front   step.Front
	// Answers go before the ones that the machine remembers. A front that asks offers them as its defaults.
	Answers    step.Answers
	Only, Skip []string
	// Accepted names the risks that need not be asked about.
	Accepted []string
	// ResumeAt is a step before which nothing is shown unless it needs attention.
	ResumeAt string
	// Attended means that somebody answers the front, and can be offered sudo or the tour.
	Attended bool
	// Guard means that this program has rdma-setup's command line, so a service can run it to take back an unconfirmed change.
	Guard bool
	// Repair redoes only what a change of kernel has broken, and shows only what needs a decision.
	Repair bool
	// FallBack has a repair go back to what worked, in place of mending.
	FallBack bool
	// Led means that this is one node's part in a cluster's run, whose leader opens and closes it, and sees to reboots.
	// The built files that it has sent lie in a temporary folder, so their names are not remembered.
	Led bool
	// Decided names the answers that a leader has worked out, which are not asked about.
	Decided []string
	// Thorough puts the routine questions too, and stops at every finding.
	Thorough bool
	// Errand narrows a leader's walk to one phase of a change to the cluster.
	Errand Errand
	// Unasked makes a preview that of a run in which nobody can accept a further risk.
	Unasked bool
	// Run is the ID to journal under, and Refresh is how an earlier walk of that run has found the repositories. Both may be unset.
	Run     string
	Refresh change.Refresh
	// Sample means that the view is the tour's made-up machine.
	Sample bool
	// Pretend has the sample machine answer to a step's changes. It returns the machine as it then is, and says what has happened.
	Pretend func(name string, actions []change.Action, answers step.Answers) (after *host.View, news []string)
}

// Errand is what a walk is for.
type Errand int

const (
	// SetUp is the ordinary walk.
	SetUp Errand = iota
	// TakeBack visits no step, and only takes back what the answers no longer ask for.
	TakeBack
	// Follow fits the chosen optional steps to a change in the fabric. It asks no question, and makes no proof.
	Follow
)

// Outcome is how a walk ended.
type Outcome struct {
	// Actions are those that were run and are still in place or, in a preview, those that would be run.
	Actions []change.Action
	// Previews shows each of the actions, in a preview.
	Previews []change.Preview
	// Changed counts the actions that were run and are still in place, and those that took something back.
	Changed int
	// Left means that something is still in place which the answers no longer ask for.
	Left    bool
	Pending []Pending
	// Warnings name what was asked for and could not be had.
	Warnings []Pending
	Rows     []bench.Row
	// Failure is the first failure that was not mended.
	Failure error
	// Reboot means that the machine must restart before anything more can be done.
	Reboot  bool
	Next    Next
	Answers step.Answers
	// Summary has the lines of the closing screen.
	Summary []step.Fact
	// Refresh is how the repositories were found.
	Refresh change.Refresh
	// OnTrial means that a new kernel has yet to carry traffic.
	OnTrial bool
	// Step is where the walk stopped, or "" if it has reached its end.
	Step string
	// Repair and FallBack say what kind of walk it had become.
	Repair, FallBack bool
}

// Pending is a step that could not be planned or finished.
type Pending struct {
	Step   string `json:"step"`
	Reason string `json:"reason"`
	// Risks are those that the rest of the step may carry.
	Risks []string `json:"risks,omitempty"`
}

// Next is what the user asked to do in place of finishing the walk.
type Next string

// The things that can follow a walk.
const (
	NextTour     Next = "tour"
	NextPractice Next = "practice"
	NextUndo     Next = "undo"
	NextSudo     Next = "sudo"
)
