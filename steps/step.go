// Package steps holds the steps of a set-up, and the walk that takes any front through them.
//
// A step looks, asks and plans, all as data. The walk shows that data, changes the machine through the
// executor, and has the step prove the result. So the wizard, the preview and the unattended run cannot differ.
package steps

import (
	"context"

	"rdma-setup/internal/system/change"
)

// ordered is the whole set-up. A new step is one module and one line here.
var ordered = []step{
	hardwareStep{},
	driverStep{},
	kernelStep{},
	userspaceStep{},
	networkStep{},
	subnetStep{},
	benchmarkStep{},
}

type step interface {
	describe() description
	// plan reads the machine afresh. It is called again after every answer and every change.
	plan(ctx context.Context, l *look) (plan, error)
	// prove checks by observation that the step's work has had its effect.
	prove(ctx context.Context, t *trial) (report, error)
}

type description struct {
	name  string // for --only, the answers file and the explanation
	title string
	keys  []key
}

// plan is what a step found, and what it would do about it.
type plan struct {
	report
	actions []change.Action
	pending string // why the step cannot be planned in full yet
	// reboot says why the machine must restart, after the actions, before the step can go on.
	reboot string
	// trial is a kernel that the actions install or start, and that must prove itself before it becomes the default.
	trial string
	// allOrNothing takes back the step's changes if one of its actions fails.
	allOrNothing bool
	// measures means that the proof is the step's whole work, and needs no introduction.
	measures bool
}

// report is something to tell the admin: one plain sentence, then the evidence.
type report struct {
	mark     Mark
	lead     string
	facts    []Fact
	notes    []string
	commands []string
	charts   []Chart
	repeat   []string
	// explain adds to the step's explanation.
	explain string
	// shown means that the proof has put this on the screen itself.
	shown bool
	// earned is what may be changed now that the proof has succeeded.
	earned []change.Action
	// works is the step's line in the closing summary.
	works *Fact
}

// onto fills a screen with the report.
func (r report) onto(screen Screen) Screen {
	screen.Mark, screen.Lead, screen.Facts, screen.Notes = r.mark, r.lead, r.facts, r.notes
	screen.Commands, screen.Charts, screen.Repeat = r.commands, r.charts, r.repeat
	return screen
}

// Names lists the steps in order.
func Names() []string {
	names := make([]string, len(ordered))
	for i, s := range ordered {
		names[i] = s.describe().name
	}
	return names
}
