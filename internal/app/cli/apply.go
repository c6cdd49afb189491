package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
	"rdma-setup/steps"
	"rdma-setup/ui"
)

// walkFlags are the flags that plan and apply share.
type walkFlags struct {
	answers            string
	only, skip, accept []string
}

func (f *walkFlags) register(command *cobra.Command) {
	answersFlag(command, &f.answers)
	command.Flags().StringSliceVar(&f.only, "only", nil, "do only this `STEP`: "+strings.Join(steps.Names(), ", "))
	command.Flags().StringSliceVar(&f.skip, "skip", nil, "leave out this `STEP`")
	command.Flags().StringSliceVar(&f.accept, "accept", nil, "accept this `RISK`: "+strings.Join(steps.Risks(), ", "))
}

func answersFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "answers", "", "take answers from this TOML `FILE`, as the wizard saves it")
}

func (a *app) readAnswers(name string) (steps.Answers, error) {
	if name == "" {
		return nil, nil
	}
	data, err := host.ReadInput(name, a.stdin, steps.MaxAnswersSize)
	if err != nil {
		return nil, usageError{err}
	}
	answers, err := steps.ParseAnswers(data)
	if err != nil {
		return nil, usagef("%s: %s", name, strings.ReplaceAll(err.Error(), "\nline ", "\nrdma-setup: "+name+": line "))
	}
	return answers, nil
}

func (a *app) setup(flags walkFlags) (setup steps.Setup, err error) {
	err = errors.Join(checkNames("step", flags.only, steps.Names()), checkNames("step", flags.skip, steps.Names()),
		checkNames("risk", flags.accept, steps.Risks()))
	if err != nil {
		return setup, err
	}
	setup = steps.Setup{Only: flags.only, Skip: flags.skip, Accepted: flags.accept}
	if setup.Answers, err = a.readAnswers(flags.answers); err != nil {
		return setup, err
	}
	setup.View, err = a.view()
	return setup, err
}

// checkNames also puts the names into lower case.
func checkNames(kind string, names, known []string) error {
	for i, name := range names {
		if names[i] = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(known, names[i]) {
			return usagef("there is no %s %q; %s", kind, name, text.Suggest(names[i], known))
		}
	}
	return nil
}

func (a *app) planCommand() *cobra.Command {
	var flags walkFlags
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what set-up would change; changes nothing",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			setup, err := a.setup(flags)
			if err != nil {
				return err
			}
			return a.preview(command.Context(), setup)
		},
	}
	flags.register(command)
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) applyCommand() *cobra.Command {
	var (
		flags walkFlags
		yes   bool
	)
	command := &cobra.Command{
		Use:   "apply --yes",
		Short: "Set up with no questions",
		Long:  "Set up with no questions. An unanswered question takes the recommended choice.\n--yes accepts no named risk; only --accept does.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			setup, err := a.setup(flags)
			switch {
			case err != nil:
				return err
			case !yes && a.root == "":
				return usagef("apply changes this machine without asking, so it needs --yes; \"rdma-setup plan\" shows what it would do")
			}
			return a.applyUnattended(command.Context(), setup)
		},
	}
	flags.register(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "make the changes")
	a.rootFlag(command)
	command.Flag("root").Hidden = true
	a.jsonFlag(command)
	return command
}

func (a *app) preview(ctx context.Context, setup steps.Setup) error {
	if setup.Front = ui.Unattended(a.stdout, a.stdout); a.json {
		setup.Front = ui.Unattended(io.Discard, io.Discard)
	}
	outcome, err := steps.Walk(ctx, setup)
	if err != nil {
		return err
	}
	return a.report(outcome, fields{})
}

func (a *app) applyUnattended(ctx context.Context, setup steps.Setup) error {
	switch setup.Machine, setup.Front = host.Local(), a.unattended(); {
	case a.root != "":
		return usagef("--root only reads; use \"rdma-setup plan --root\"")
	case !setup.Machine.Privileged():
		return errNeedsRoot
	}
	outcome, err := steps.Walk(ctx, setup)
	if err != nil {
		return err
	}
	return a.report(outcome, fields{"changed": outcome.Changed, "rows": list(outcome.Rows), "reboot_needed": outcome.Reboot})
}

var errNeedsRoot = errors.New("only root can change this machine; run the same command with sudo")
