package step

import (
	"context"
	"time"

	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// settleTime is how long Await waits: enough for a port or a subnet manager to come up.
const settleTime = 30 * time.Second

// Proof is all that a step has while it proves its work: a look at the machine, and a way to run and show tests.
type Proof struct {
	*Look
	// Machine runs test programs. Nothing that it does is journalled, so a proof must not change the set-up.
	// It is nil on the tour's sample machine.
	Machine *Machine
	Front   Front
	// Screen puts a report into the frame of this step.
	Screen func(kind Kind, report Report) Screen
	// Cancel stops the proof, for a screen to offer.
	Cancel func()
	// Baseline is what the step measured before it changed anything in this run, or nil.
	Baseline []bench.Row
	// LostRails names the rails that had a link or an address before the step's changes, and have not got it back.
	LostRails []string
}

// DescribeLostRails says in a sentence that a proof's LostRails are lost.
func DescribeLostRails(names []string) string {
	return "The link or the address of " + text.Few(names) + " has not come back."
}

// Result is what a proof has shown. One with no lead leaves the plan's report standing.
type Result struct {
	Report
	// Rows are measurements of traffic. They count even if the proof also returns an error.
	Rows []bench.Row
	// Shown means that the proof has put the report on the screen itself.
	Shown bool
	// Closing holds commands that are worth repeating on the closing screen.
	Closing []string
	// FollowUp holds changes that are safe only now that the proof has succeeded. The admin sees them first.
	FollowUp []Action
	// TakeBack offers to undo what the step has changed in this run, as the options Yes and No. Unattended, it all stays.
	// It may come with a finding as the proof's error, which stands unless the changes are taken back.
	TakeBack *Question
}

// ShowWork says what the proof is busy with. Done runs from 0 to 1, and is negative where that is unknown.
func (p *Proof) ShowWork(doing string, done float64) {
	screen := p.Screen(Progress, Report{})
	screen.Work = Work{Doing: doing, Done: done, Cancel: p.Cancel}
	p.Front.Show(screen)
}

// Await shows what watch sees until it is ready, and reports whether that happened within half a minute.
func (p *Proof) Await(ctx context.Context, watch func() (seen string, ready bool)) bool {
	start := time.Now()
	for {
		seen, ready := watch()
		waited := time.Since(start)
		if ready || waited > settleTime {
			return ready
		}
		p.ShowWork(seen, float64(waited)/float64(settleTime))
		if !host.Pause(ctx, 100*time.Millisecond) {
			return false
		}
	}
}

// Examine runs a step's own checks, as doctor does. It returns the worst finding that is more than advice, or nil.
func (p *Proof) Examine(ctx context.Context, checks func(*Exam) []Check) error {
	findings := check.Run(ctx, checks(&Exam{Survey: p.Survey(), Answers: p.Answers, Records: p.Records})).Findings
	if len(findings) == 0 || findings[0].Severity == Info {
		return nil
	}
	return &findings[0]
}
