package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

// walkFlags are the flags that plan and apply share.
type walkFlags struct {
	answers            string
	only, skip, accept []string
}

func (a *app) walkFlags(command *cobra.Command, flags *walkFlags) {
	a.stepFlags(command, flags)
	a.acceptFlag(command, &flags.accept)
}

// stepFlags are the flags that say which steps to take, and with which answers.
func (a *app) stepFlags(command *cobra.Command, flags *walkFlags) {
	answersFlag(command, &flags.answers)
	command.Flags().StringSliceVar(&flags.only, "only", nil, "do only this `STEP`: "+strings.Join(a.steps.Names(), ", "))
	command.Flags().StringSliceVar(&flags.skip, "skip", nil, "leave out this `STEP`")
}

func (a *app) acceptFlag(command *cobra.Command, names *[]string) {
	command.Flags().StringSliceVar(names, "accept", nil, "accept this `RISK`: "+strings.Join(a.riskNames(), ", "))
}

func (a *app) riskNames() []string { return catalog.RiskNames(a.steps.Risks()) }

func answersFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "answers", "", "take answers from this TOML `FILE`, as the wizard saves it")
}

func (a *app) readAnswers(name string) (step.Answers, error) {
	if name == "" {
		return nil, nil
	}
	data, err := host.ReadInput(name, a.stdin, answers.MaxSize)
	if err != nil {
		return nil, usageError{err}
	}
	parsed, err := answers.Parse(a.steps, data)
	if mistakes, ok := errors.AsType[answers.Mistakes](err); ok {
		var lines []string
		for _, mistake := range mistakes {
			lines = append(lines, name+": "+mistake.Error())
		}
		return nil, usagef("%s", strings.Join(lines, "\nrdma-setup: "))
	}
	if err != nil {
		return nil, usagef("%s: %w", name, err)
	}
	return parsed, nil
}

// walkOptions checks the flags, and reads the answers and the machine that they name.
func (a *app) walkOptions(flags walkFlags) (options walk.Options, err error) {
	err = errors.Join(
		checkNames("step", flags.only, a.steps.Names()),
		checkNames("step", flags.skip, a.steps.Names()),
		checkNames("risk", flags.accept, a.riskNames()))
	if err != nil {
		return options, err
	}
	options = walk.Options{Steps: a.steps, Only: flags.only, Skip: flags.skip, Accepted: flags.accept}
	if options.Answers, err = a.readAnswers(flags.answers); err != nil {
		return options, err
	}
	options.View, err = a.view()
	return options, err
}

// checkNames also puts the names into lower case.
func checkNames(kind string, names, known []string) error {
	for i, name := range names {
		names[i] = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(known, names[i]) {
			return usagef("there is no %s %q; %s", kind, name, text.Suggest(names[i], known))
		}
	}
	return nil
}

type planOptions struct {
	flags walkFlags
	image imageFlags
}

func (a *app) planCommand() *cobra.Command {
	var options planOptions
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what set-up would change; changes nothing",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runPlan(command.Context(), options) },
	}
	options.image.addTo(command)
	a.walkFlags(command, &options.flags)
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runPlan(ctx context.Context, given planOptions) error {
	options, err := a.walkOptions(given.flags)
	if err == nil {
		_, err = a.adjustForImage(given.image, &options)
	}
	if err != nil {
		return err
	}
	return a.preview(ctx, options)
}

type applyOptions struct {
	flags walkFlags
	image imageFlags
	yes   bool
}

func (a *app) applyCommand() *cobra.Command {
	var options applyOptions
	command := &cobra.Command{
		Use:   "apply --yes",
		Short: "Set up with no questions",
		Long:  "Set up with no questions. An unanswered question takes the recommended choice.\n--yes accepts no named risk; only --accept does.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runApply(command.Context(), options) },
	}
	options.image.addTo(command)
	a.walkFlags(command, &options.flags)
	command.Flags().BoolVarP(&options.yes, "yes", "y", false, "make the changes")
	a.rootFlag(command)
	command.Flag("root").Hidden = true
	a.jsonFlag(command)
	return command
}

func (a *app) runApply(ctx context.Context, given applyOptions) error {
	options, err := a.walkOptions(given.flags)
	switch {
	case err != nil:
		return err
	case !given.yes && a.root == "":
		return usagef("apply changes this machine without asking, so it needs --yes; \"rdma-setup plan\" shows what it would do")
	}
	if options.Machine, err = a.adjustForImage(given.image, &options); err != nil {
		return err
	}
	return a.applyUnattended(ctx, options)
}

func (a *app) preview(ctx context.Context, options walk.Options) error {
	options.Front = ui.Unattended(a.stdout, a.stdout)
	if a.json {
		options.Front = ui.Unattended(io.Discard, io.Discard)
	}
	outcome, err := walk.Run(ctx, options)
	if err != nil {
		return err
	}
	if doubt := doubtAboutSnapshot(options.View, outcome.Actions); doubt != "" {
		outcome.Warnings = append(outcome.Warnings, walk.Pending{Step: "snapshot", Reason: doubt})
		if !a.json {
			ui.Print(a.stdout, step.Screen{Mark: step.Caution, Lead: doubt})
		}
	}
	return a.report(outcome, fields{})
}

func (a *app) applyUnattended(ctx context.Context, options walk.Options) error {
	options.Machine, options.Front = cmp.Or(options.Machine, host.Local()), a.unattended()
	switch {
	case a.root != "":
		return usagef("--root only reads; use \"rdma-setup plan --root\"")
	case !host.Local().Privileged():
		return errNeedsRoot
	}
	outcome, err := walk.Run(ctx, options)
	if err != nil {
		return err
	}
	return a.report(outcome, fields{"changed": outcome.Changed, "rows": list(outcome.Rows), "reboot_needed": outcome.Reboot})
}

var errNeedsRoot = errors.New("only root can change this machine; run the same command with sudo")
