// Package change is the one way in which a machine is altered: actions as data, an executor that journals
// each one with its inverse before running it, and undo.
package change

import (
	"context"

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
)

// Action is one change to a machine.
type Action struct {
	Step    string   `json:"step"`
	Kind    Kind     `json:"kind"`
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"` // consequences that the command does not show
	Risk    *Risk    `json:"risk,omitempty"`
	// Replan means that the actions after this one may turn out otherwise, and are previewed again.
	Replan bool `json:"replan,omitempty"`

	Command  *host.Command `json:"command,omitempty"`
	Packages []string      `json:"packages,omitempty"`
	Path     string        `json:"path,omitempty"`
	Content  string        `json:"content,omitempty"`

	// Undo is the inverse of a command. The executor works out those of files and packages.
	Undo []Action `json:"undo,omitempty"`
	// Lasting says what undo cannot take back.
	Lasting string `json:"lasting,omitempty"`

	Before *FileBefore     `json:"before,omitempty"`
	Added  *PackagesRecord `json:"added,omitempty"`
}

// Risk is a danger that the admin must accept by name. It is never the default, and never saved.
type Risk struct {
	Name    string `json:"name"`
	Warning string `json:"warning"`
}

// Run makes an action of a command.
func Run(summary string, args ...string) Action {
	return Action{Kind: RunCommand, Summary: summary, Command: &host.Command{Args: args}}
}

// UndoneBy returns the action with its inverse.
func (a Action) UndoneBy(inverse ...Action) Action {
	a.Undo = inverse
	return a
}

// Preview is an action as the admin is shown it, before it runs.
type Preview struct {
	Summary string
	Command string
	Diff    string
	Details []string
	Risk    *Risk
}

// Previews shows what each action would do to the machine as it is now.
func Previews(ctx context.Context, view *host.View, actions []Action) []Preview {
	previews := make([]Preview, len(actions))
	for i, action := range actions {
		previews[i] = Preview{Summary: action.Summary, Details: action.Details, Risk: action.Risk}
		handlerOf(action).preview(ctx, view, action, &previews[i])
		if action.Lasting != "" {
			previews[i].Details = append(previews[i].Details, action.Lasting)
		}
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
	switch action.Kind {
	case WriteFile:
		return fileWriter{}
	case RestoreFile:
		return fileRestorer{}
	case InstallPackages:
		return packageInstaller{}
	case RemovePackages:
		return packageRemover{}
	default:
		return commandRunner{}
	}
}

type commandRunner struct{}

func (commandRunner) preview(_ context.Context, _ *host.View, action Action, into *Preview) {
	into.Command = action.Command.String()
}

func (commandRunner) inverse(_ context.Context, _ *host.View, action Action) ([]Action, error) {
	return action.Undo, nil
}

func (commandRunner) run(ctx context.Context, job *job) error {
	return job.command(ctx, *job.Command, nil)
}
