package step

import (
	"slices"

	"rdma-setup/hw"
)

// Look is all that a step sees while it plans: a read-only machine, the answers, and what kind of run this is.
// The engine makes a new one for every call.
type Look struct {
	*View
	// Survey returns the machine's adapters, devices, ports and interfaces. It reads them on first use.
	Survey func() *hw.Survey
	// SurveyOf reads any machine afresh, such as a peer, as amended by what that machine has saved.
	SurveyOf func(view *View) *hw.Survey
	// Supply plans the install of packages.
	Supply Supply
	// Answers holds every step's answers so far. Read one through its key.
	Answers Answers
	// Records is what earlier runs have noted. Read one through a Record.
	Records Records

	// Peer is the node that the benchmark measures against, or "".
	Peer string

	// Attended means that somebody answers the questions.
	Attended bool
	// Thorough means that they are put the routine ones too.
	Thorough bool
	// Led means that the node is being set up together with others.
	Led bool
	// Repairing means that the run redoes only what a change of kernel has broken.
	Repairing bool
	// Sample means that the machine is the tour's made-up one.
	Sample bool
	// SetUpByOthers means that rdma-setup did not set this machine up, so a repair must change as little as it can.
	SetUpByOthers bool
	// Changed means that this step has already changed something in this run.
	Changed bool
	// TrialKernel is the release of a kernel that is installed and has not yet carried traffic, or "".
	TrialKernel string
	// Unfinished names those of the step's Needs whose changes have not been made, as in a preview.
	// It has the step's own name while something of it is still to be taken back.
	Unfinished []string

	// Asked collects the step's questions, for the engine to put.
	Asked []KeyedQuestion
}

// KeyedQuestion is a question whose answer is kept under a key.
type KeyedQuestion struct {
	Question
	Key  Key
	Kind Kind
	// Table returns the rows of a LiveTable question. It is called again for as long as the question is on screen.
	Table func() Table
	// Edit makes a LiveTable's shortcuts change the answer, where they would otherwise be the answer. It returns the new one,
	// and the table is shown again. Enter then only goes on.
	Edit func(row, shortcut string) []string
	// OfferTour adds the tour and the practice machines to the options.
	OfferTour bool
}

// LookAgain is the value of an option that has the step planned again. It is never kept as an answer.
const LookAgain = "look-again"

// Ask notes a question for the engine to put, and returns the answer so far: the one given, or else the recommended one.
// It never waits. The engine plans the step again once the admin has answered.
func (l *Look) Ask(q KeyedQuestion) []string {
	if given, ok := l.Answers[q.Key.Info().Name]; ok || q.Edit != nil {
		q.Default = given
	} else {
		for _, option := range q.Options {
			if option.Recommended {
				q.Default = append(q.Default, option.Value)
			}
		}
	}
	if q.Kind == Text && q.Check == nil {
		q.Check = q.Key.Info().vet
	}
	l.Asked = append(l.Asked, q)
	return q.Default
}

// Choose asks for one of the options.
func (l *Look) Choose(key TextKey, prompt string, options ...Option) string {
	return First(l.Ask(KeyedQuestion{Key: key, Kind: Choice, Question: Question{Prompt: prompt, Options: options}}))
}

// Confirm asks for yes or no. The two options have the values Yes and No.
func (l *Look) Confirm(key YesNoKey, prompt string, options ...Option) bool {
	return First(l.Ask(KeyedQuestion{Key: key, Kind: Choice, Question: Question{Prompt: prompt, Options: options}})) == Yes
}

// Tick asks for any number of the options.
func (l *Look) Tick(key ListKey, prompt string, options []Option) []string {
	return l.Ask(KeyedQuestion{Key: key, Kind: Checklist, Question: Question{Prompt: prompt, Options: options}})
}

// Enter asks for a line of text, which the key vets. The suggestion is the answer until another is given.
func (l *Look) Enter(key Key, prompt, suggestion string) string {
	q := KeyedQuestion{Key: key, Kind: Text, Question: Question{Prompt: prompt}}
	if suggestion != "" {
		q.Default = []string{suggestion}
	}
	return First(l.Ask(q))
}

// IsAnswered reports whether the key has been given an answer, even an empty one.
func (l *Look) IsAnswered(key Key) bool { return l.Answers[key.Info().Name] != nil }

// Forget drops an answer that no longer holds.
func (l *Look) Forget(key Key) { delete(l.Answers, key.Info().Name) }

// Awaits reports whether any of the named steps, which must be among the step's Needs, has changes that were not made.
func (l *Look) Awaits(steps ...string) bool {
	return slices.ContainsFunc(steps, func(name string) bool { return slices.Contains(l.Unfinished, name) })
}
