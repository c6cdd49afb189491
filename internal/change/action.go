// Package change is the one way in which a machine is altered: actions as data, an executor that journals
// each one with its inverse before running it, and undo.
package change

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Kind says what sort of change an action is. Kinds appear in JSON output and in the journal.
type Kind string

// The kinds of action.
const (
	WriteFile       Kind = "write-file"
	RestoreFile     Kind = "restore-file"
	RefreshPackages Kind = "refresh-packages"
	InstallPackages Kind = "install-packages"
	RemovePackages  Kind = "remove-packages"
	LoadModules     Kind = "load-modules"
	RunCommand      Kind = "run-command"
	Compile         Kind = "compile"
	Download        Kind = "download"
	RunInstaller    Kind = "run-installer"
	InstallTree     Kind = "install-tree"
	RemoveFiles     Kind = "remove-files"
)

// Action is one change to a machine. Its kind says which of the groups of fields it uses.
type Action struct {
	Step    string   `json:"step"`
	Kind    Kind     `json:"kind"`
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"` // consequences that the command does not show
	Risks   []Risk   `json:"risks,omitempty"`
	// Serves is the part of the set-up that the change is for.
	Serves Part `json:"serves,omitzero"`
	// Displaces means that the change takes away something that later steps may go by, such as an address. It then has the risks of an undo.
	Displaces bool `json:"-"`
	// BouncesLink means that a link or its address may be gone for a moment, even after the command has returned.
	BouncesLink bool `json:"-"`
	// SharedSummary is the summary without this node's own values, so that many nodes' changes can be shown as one.
	SharedSummary string `json:"-"`
	// Replan means that the actions after this one may turn out otherwise, and are previewed again.
	Replan bool `json:"replan,omitempty"`
	// Resumable means that what the action has done so far is worth keeping if it is cut off, as a build's is.
	Resumable bool `json:"resumable,omitempty"`
	// NeedsConfirming means that the change may cut the admin off, and is taken back unless they say that it has not.
	NeedsConfirming bool `json:"-"`
	// Check must pass just before the action runs, for what only earlier actions can bring about.
	Check func(*host.View) error `json:"-"`
	// Verify must pass just after the action has run, for a command whose success proves nothing.
	Verify func(*host.View) error `json:"-"`

	Running
	File
	Install
	Unpacked
	Reversal
}

// Running is the part of an action that starts programs.
type Running struct {
	Command *host.Command  `json:"command,omitempty"`
	Then    []host.Command `json:"then,omitempty"` // further commands that belong to the same change
	// Terminal means that the command talks to the user.
	Terminal bool `json:"-"`
	// Watch says how far a command is that does not say so itself, from 0 to 1.
	Watch func(*host.View) float64 `json:"-"`
	// OwnLog is a file to which the command writes its real errors.
	OwnLog string `json:"-"`
}

// Reversal says how an action is taken back or, in an inverse, how that is run.
type Reversal struct {
	// Undo is the inverse of a command. The executor works out those of files and packages; for a file, this follows that.
	Undo []Action `json:"undo,omitempty"`
	// Irreversible says what undo cannot take back.
	Irreversible string `json:"lasting,omitempty"`
	// BestEffort marks an inverse that may fail without harm, such as unloading a module that is in use.
	// Any other inverse that fails leaves its change in the journal, for the next undo.
	BestEffort bool `json:"best_effort,omitempty"`
	// NotWhileRunning is a kernel release under which this inverse must wait.
	NotWhileRunning string `json:"not_while_running,omitempty"`
	// Moot says why an inverse is no longer to be run.
	Moot string `json:"-"`
}

// Risk is a danger that the admin must accept by name. It is never the default, and never saved.
type Risk struct {
	Name    string `json:"name"`
	Warning string `json:"warning"`
}

// Run makes an action of a command.
func Run(summary string, args ...string) Action {
	return Action{Kind: RunCommand, Summary: summary, Running: Running{Command: &host.Command{Args: args}}}
}

// UndoneBy returns the action with its inverse.
func (a Action) UndoneBy(inverse ...Action) Action {
	a.Undo = inverse
	return a
}

// IfPossible returns the action as an inverse that may fail without harm.
func (a Action) IfPossible() Action {
	a.BestEffort = true
	return a
}

// AndThen returns the action with one more command, which runs where and as the first one does.
func (a Action) AndThen(args ...string) Action {
	next := *a.Command
	next.Args = args
	a.Then = append(slices.Clip(a.Then), next)
	return a
}

// Same reports whether two actions do the same, with the same lasting effects.
func (a Action) Same(other Action) bool {
	sameArgs := func(one, two host.Command) bool { return slices.Equal(one.Args, two.Args) }
	return a.Summary == other.Summary && a.Path == other.Path && a.Content == other.Content && a.Irreversible == other.Irreversible &&
		slices.EqualFunc(a.Commands(), other.Commands(), sameArgs)
}

// Carries reports whether the action has the named risk.
func (a Action) Carries(risk string) bool {
	return slices.ContainsFunc(a.Risks, func(r Risk) bool { return r.Name == risk })
}

// Commands lists all that the action runs.
func (a Action) Commands() []host.Command {
	if a.Command == nil {
		return nil
	}
	return append([]host.Command{*a.Command}, a.Then...)
}

// Preview is an action as the admin is shown it, before it runs.
type Preview struct {
	Summary       string
	SharedSummary string
	Commands      []host.Command
	Diff          string
	Details       []string
	// Lasting says what undo cannot take back.
	Lasting string
	Risks   []Risk
}

// Previews shows what each action would do to the machine as it is now.
func Previews(ctx context.Context, view *host.View, actions []Action) []Preview {
	previews := make([]Preview, len(actions))
	restoredBefore := map[string]fileState{}
	for i, action := range actions {
		action.restoredBefore = restoredBefore
		previews[i] = Preview{Summary: action.Summary, SharedSummary: action.SharedSummary, Details: slices.Clone(action.Details),
			Risks: action.Risks, Lasting: action.Irreversible}
		handlerOf(action).preview(ctx, view, action, &previews[i])
	}
	return previews
}

// handler is how one kind of action is shown, reversed and run.
type handler interface {
	preview(ctx context.Context, view *host.View, action Action, into *Preview)
	// inverse is worked out before the action runs, and must also suit a run that was cut off.
	inverse(ctx context.Context, view *host.View, action Action) ([]Action, error)
	run(ctx context.Context, job *job) error
}

func handlerOf(action Action) handler {
	if action.Moot != "" {
		return skipper{}
	}
	switch action.Kind {
	case WriteFile:
		return fileWriter{}
	case RestoreFile:
		return fileRestorer{}
	case InstallPackages:
		return packageInstaller{}
	case RemovePackages:
		return packageRemover{}
	case RefreshPackages:
		return refresher{}
	case RunInstaller:
		return vendorInstaller{}
	case Download:
		return downloader{}
	case InstallTree:
		return treeInstaller{}
	case RemoveFiles:
		return fileRemover{}
	default:
		return commandRunner{}
	}
}

type commandRunner struct{}

func (commandRunner) preview(_ context.Context, _ *host.View, action Action, into *Preview) {
	into.Commands = action.Commands()
}

func (commandRunner) inverse(_ context.Context, _ *host.View, action Action) ([]Action, error) {
	return action.Undo, nil
}

func (commandRunner) run(ctx context.Context, job *job) error {
	for _, command := range job.Commands() {
		if err := job.command(ctx, command, nil); err != nil {
			return job.withOwnLog(err)
		}
	}
	return nil
}

// skipper stands in for an inverse that is moot.
type skipper struct{ final }

func (skipper) preview(_ context.Context, _ *host.View, action Action, into *Preview) {
	into.Summary = strings.TrimSuffix(action.Moot, ".")
}

func (skipper) run(_ context.Context, job *job) error {
	job.note(job.Moot)
	return nil
}

// InStep returns the actions as belonging to a step.
func InStep(step string, actions []Action) []Action {
	actions = slices.Clone(actions)
	for i := range actions {
		actions[i].Step = step
	}
	return actions
}

// UpToReplan returns the actions as far as the first that calls for a new plan.
func UpToReplan(actions []Action) []Action {
	if i := slices.IndexFunc(actions, func(a Action) bool { return a.Replan }); i >= 0 {
		return actions[:i+1]
	}
	return actions
}
