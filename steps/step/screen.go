package step

import (
	"context"
	"errors"
	"fmt"
)

// Front is whoever the walk talks to: the full-screen wizard, the line-by-line one, or nobody.
type Front interface {
	// Ask shows a screen and waits for its answer. It fails with ErrBack or ErrQuit when the user does that instead.
	Ask(ctx context.Context, screen Screen) ([]string, error)
	// Show replaces the screen while work goes on, and does not wait.
	Show(screen Screen)
	// Lend gives the terminal to a program until it ends.
	Lend(ctx context.Context, program *Interactive) error
}

// The ways of leaving a screen without answering it.
var (
	ErrBack = errors.New("go back")
	ErrQuit = errors.New("quit")
)

// Kind is a kind of screen. Fronts know these, and never a particular step.
type Kind int

// The kinds of screen. Progress and LiveChart are shown while work goes on; the others are asked.
const (
	Findings Kind = iota
	Choice
	Checklist
	Text
	Review
	Progress
	LiveChart
	// LiveTable is answered with the selected row's value, and then the shortcut's key if one was pressed in place of Enter.
	LiveTable
	// Dashboard and Tree are looked through until the user quits. Only a full screen can show them.
	Dashboard
	Tree
)

// Screen is everything that a front needs in order to show one moment of the walk.
type Screen struct {
	Frame
	Kind     Kind
	Mark     Mark // the tone of the lead
	Lead     string
	Facts    []Fact
	Notes    []string
	Commands []string // for the admin to type
	// Repeat holds the commands behind a result. A full screen leaves them to the explanation, and to the scrollback.
	Repeat   []string
	Explain  string
	Changes  []Preview // the body of a Review, and on other screens what would follow
	Question Question
	Charts   []Chart // side by side
	Work     Work
	Table    Table
	Board    Board
	Tree     []Branch
	// Refresh returns a LiveTable or Dashboard screen as it is now.
	// A full-screen front calls it once a second, outside its event loop.
	Refresh func() Screen `json:"-"`

	// Passing means that Findings need no attention. A full screen goes on at once, and keeps them one key away.
	Passing bool
	// ProvesConnection means that any answer in time shows that a change has not cut the admin off.
	ProvesConnection bool

	CanGoBack bool
	Last      bool // leaving this screen ends the program
}

// Frame is what surrounds every screen of one walk.
type Frame struct {
	Machine string
	Banner  string // says that this is a sample, or a preview
	Trail   []Stop
	Current int // index into Trail; past its end on the summary
}

// NewFrame names a machine for the top of the screen.
func NewFrame(view *View) Frame {
	return Frame{Machine: fmt.Sprintf("%s · %s · %s", view.Hostname(), view.Distribution(), view.KernelRelease())}
}

// Stop is a step's place in the trail.
type Stop struct {
	Title string
	Mark  Mark
}

// Mark grades a fact or a step.
type Mark int

// The marks. Each has a symbol as well as a colour.
const (
	Neutral Mark = iota
	Good
	Bad
	Caution
	Waiting
	Skipped
)

// Fact is one row of evidence.
type Fact struct {
	Mark  Mark
	Cells []string
}

// NewFact makes a row.
func NewFact(mark Mark, cells ...string) Fact { return Fact{mark, cells} }

// Question is what a Choice, Checklist, Text or Review screen asks.
type Question struct {
	Prompt  string
	Options []Option
	// Default is what Enter alone answers, and what an unattended run takes.
	Default []string
	PerNode bool               // no other node may be given the same answer
	Secret  bool               // a Text answer is not shown as it is typed
	Check   func(string) error `json:"-"` // vets a Text answer; it does no I/O
}

// Offer makes a question whose first option is the default.
func Offer(prompt string, options ...Option) Question {
	return Question{Prompt: prompt, Options: options, Default: []string{options[0].Value}}
}

// Option is one possible answer.
type Option struct {
	Value, Label, Hint string
	Recommended        bool
	Detail             string // shown while the cursor is on the option
	// Accepts names a risk that is accepted by choosing this option, so its Detail must give the warning.
	// An answer from a file accepts nothing.
	Accepts string
}

// Table is rows to select from. The cursor starts on the row whose value is the question's default.
type Table struct {
	Columns   []string
	Rows      []Row
	Shortcuts []Shortcut
}

// Row is one line of a table. The cursor stays with its value when the rows change.
type Row struct {
	Value string
	Mark  Mark
	Cells []string
	// Detail is shown while the cursor is on the row.
	Detail string
}

// Shortcut is a key that answers a table for the selected row.
type Shortcut struct {
	Key  string // one letter
	Help string
}

// Work is the state of something long-running.
type Work struct {
	Doing  string
	Done   float64 // from 0 to 1; negative when there is no way to know
	Line   string  // to add to the log
	Cancel func()  `json:"-"` // nil when only quitting stops it
	// Routine work is not worth a line in a log: the screen that follows says what came of it.
	Routine bool
}
