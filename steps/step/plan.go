package step

// Plan is what a step has found, and what it would do about it.
type Plan struct {
	Report
	Actions []Action
	// Pending says why the step cannot be planned in full yet.
	Pending string
	// PendingRisks names the risks that the pending work may carry.
	PendingRisks []string
	// Requests adds values to list answers of earlier steps. The engine goes back to such a step, and then plans this one again.
	Requests Answers
	// Warnings name what was asked for and cannot be had. They stay on the closing screen, and in the JSON.
	Warnings []string
	// Reboot says why the machine must restart, after the actions, before the step can go on.
	Reboot string
	// TrialKernel is a kernel that the actions install or start. It becomes the default only once it has carried traffic.
	TrialKernel string
	// AllOrNothing takes back the step's changes if one of its actions fails.
	AllOrNothing bool
}

// ThenAgain marks a plan whose actions lead to more, and are taken back together if one of them fails.
// The sentence says what will follow.
func (p Plan) ThenAgain(pending string) Plan {
	if len(p.Actions) > 0 {
		ReplanAfter(p.Actions)
		p.AllOrNothing, p.Pending = true, pending
	}
	return p
}

// ReplanAfter has the engine plan the step again after the last of these actions, before it runs any that follow.
func ReplanAfter(actions []Action) {
	if len(actions) > 0 {
		actions[len(actions)-1].Replan = true
	}
}

// Report is something to tell the admin: one plain sentence, then the evidence.
type Report struct {
	Mark  Mark
	Lead  string
	Facts []Fact
	Notes []string
	// Commands are for the admin to type.
	Commands []string
	Charts   []Chart
	// Repeat holds the commands behind a result.
	Repeat []string
	// Explain adds to the step's explanation.
	Explain string
	// Summary is the step's line on the closing screen.
	Summary *Fact
}

// Summarise sets the step's line on the closing screen.
func (r *Report) Summarise(mark Mark, line string) { r.Summary = new(NewFact(mark, line)) }

// Add adds a row of evidence.
func (r *Report) Add(mark Mark, cells ...string) { r.Facts = append(r.Facts, NewFact(mark, cells...)) }

// Screen puts the report on a screen.
func (r Report) Screen(frame Frame, kind Kind) Screen {
	return Screen{
		Frame: frame, Kind: kind, Mark: r.Mark, Lead: r.Lead, Facts: r.Facts, Notes: r.Notes,
		Commands: r.Commands, Charts: r.Charts, Repeat: r.Repeat, Explain: r.Explain,
	}
}
