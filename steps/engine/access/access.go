// Package access lets a user of this node log in to others without a prompt, on a cluster that has only passwords so far.
// It shows the host keys for the person to confirm, makes a key if there is none, and installs it with ssh-copy-id.
// All of that is journalled here, so undo takes it back.
package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// Step is the name under which the journal lists these changes.
const Step = "access"

// Visit says who is to get in where.
type Visit struct {
	Machine *host.Machine
	Front   step.Front
	Frame   step.Frame
	// Run is the ID to journal under.
	Run string
	// User is "" for root.
	User  string
	Nodes []string
	// Fold spells nodes as a set.
	Fold func(nodes []string) string
	// ReadPassword asks for one, where the front cannot. It may be nil.
	ReadPassword func(prompt string) (string, error)
}

// Outcome is what came of a visit.
type Outcome struct {
	Changed int
	// Password is the last one that a node has taken, or "".
	Password string
}

// Arrange shows what it takes to get in, and does that. A node that the admin declines, or that cannot be reached, stays shut.
func (v Visit) Arrange(ctx context.Context) (outcome Outcome, err error) {
	// Whether a node takes a key that the user has already shows only once its host key is trusted, so there may be a second plan.
	for range 2 {
		v.Front.Show(step.Screen{Frame: v.Frame, Kind: step.Progress, Work: step.Work{Doing: "Trying ssh to " + v.Fold(v.Nodes), Done: -1}})
		plan, err := v.plan(ctx)
		if err != nil || len(plan.prepare)+len(plan.install) == 0 {
			return outcome, err
		}
		if agreed, err := v.review(ctx, plan); !agreed {
			return outcome, err
		}
		if err := v.apply(ctx, plan, &outcome); err != nil || len(plan.install) > 0 && !plan.mayNeedMore {
			return outcome, err
		}
	}
	return outcome, nil
}

func (v Visit) review(ctx context.Context, p plan) (agreed bool, err error) {
	screen := step.Screen{Frame: v.Frame, Kind: step.Review, Explain: assets.Explanation("access"), Facts: p.fingerprints,
		Lead:    cmp.Or(v.User, "root") + " cannot log in to " + v.Fold(v.Nodes) + " without a prompt yet. These changes see to that.",
		Changes: change.Previews(ctx, v.Machine.View, slices.Concat(p.prepare, p.install))}
	// One line stands for all the nodes that get the key.
	if len(p.install) > 1 {
		screen.Changes = screen.Changes[:len(p.prepare)+1]
		shown := &screen.Changes[len(p.prepare)]
		shown.Summary, shown.Details = installSummary(v.Fold(p.needKey)), []string{"Shown as it is for " + p.needKey[0] + "."}
	}
	apply := "Apply"
	if len(p.fingerprints) > 0 {
		apply = "These are my nodes: apply"
		screen.Notes = []string{"A host key proves that a node is yours. To compare, run this on its console: " +
			"for key in /etc/ssh/ssh_host_*.pub; do ssh-keygen -lf $key; done"}
	}
	screen.Question = step.Offer("", step.Option{Value: step.Yes, Label: apply}, step.Option{Value: step.No, Label: "Leave it"})
	answer, err := v.Front.Ask(ctx, screen)
	return step.First(answer) == step.Yes, err
}

func (v Visit) apply(ctx context.Context, p plan, outcome *Outcome) (err error) {
	executor, err := change.OpenRun(v.Machine, v.Run)
	if err != nil {
		return err
	}
	defer func() {
		outcome.Changed += len(executor.Made())
		err = errors.Join(err, executor.Close())
	}()
	if err := executor.Apply(ctx, change.InStep(Step, p.prepare), screens.Progress(v.Front, step.Screen{Frame: v.Frame})); err != nil {
		return err
	}
	for i, node := range p.needKey {
		if err := v.installKey(ctx, executor, node, p.install[i], outcome); err != nil {
			return err
		}
	}
	return nil
}

// installKey tries the password that the node before has taken, and asks for another where that is refused.
func (v Visit) installKey(ctx context.Context, executor *change.Executor, node string, install change.Action,
	outcome *Outcome) (err error) {
	screen := step.Screen{Frame: v.Frame, Lead: "ssh-copy-id needs the password for " + v.login(node) + ".",
		Explain: assets.Explanation("access"),
		Notes:   []string{"It goes straight to ssh, and is kept nowhere. The other nodes are tried with the same one."}}
	for password := outcome.Password; ; password = "" {
		if password == "" {
			if password, err = screens.AskPassword(ctx, v.Front, screen, v.ReadPassword); err != nil || password == "" {
				return err
			}
		}
		mark := executor.Mark()
		err := v.withPassword(ctx, executor, install, password)
		if err == nil {
			outcome.Password = password
			return nil
		}
		if err := cmp.Or(ctx.Err(), executor.RollBackTo(ctx, mark, func(change.Update) {})); err != nil {
			return err
		}
		screen.Mark, screen.Lead = step.Caution, "The key was not installed for "+v.login(node)+": "+lastWords(err)
		screen.Notes = []string{"Try another password, or leave it empty to pass over this node. " +
			"Many systems take no password for root: then name the node as USER@NODE, with a user who may use sudo."}
	}
}

func (v Visit) withPassword(ctx context.Context, executor *change.Executor, install change.Action, password string) error {
	owner, err := v.uid(ctx)
	if err != nil {
		return err
	}
	env, stop, err := host.OfferPassword(password, owner)
	if err != nil {
		return err
	}
	defer stop()
	install.Step, install.Command = Step, &host.Command{Args: install.Command.Args, Env: env}
	return executor.Apply(ctx, []change.Action{install}, screens.Progress(v.Front, step.Screen{Frame: v.Frame}))
}

func (v Visit) login(node string) string {
	if strings.Contains(node, "@") {
		return node
	}
	return cmp.Or(v.User, "root") + " on " + node
}

func lastWords(err error) string {
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		lines := strings.Split(strings.TrimSpace(exit.Output), "\n")
		return lines[len(lines)-1]
	}
	return err.Error()
}
