package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// handover is what a wizard passes to its own copy under sudo. It travels as an argument, since a root run
// should not trust a file that another user wrote.
type handover struct {
	Answers              step.Answers
	Step                 string
	Only, Skip, Accepted []string
	Repair, FallBack     bool
	Nodes                []string
}

type wizardOptions struct {
	flags      walkFlags
	handedOver string
}

func (a *app) wizardCommand() *cobra.Command {
	var options wizardOptions
	command := &cobra.Command{
		Use:   "rdma-setup",
		Short: "Take bare Linux nodes to working, measured RDMA",
		Long: "Take bare Linux nodes to working, measured RDMA.\n\n" +
			"With no command, a wizard explains each step, shows every change before making it,\n" +
			"and ends by measuring real traffic. New to RDMA? Start with \"rdma-setup tour\".\n\n" + a.stepsHelp(),
		RunE: func(command *cobra.Command, _ []string) error { return a.runWizard(command.Context(), options) },
	}
	a.stepFlags(command, &options.flags)
	a.rootFlag(command)
	a.plainFlag(command)
	command.Flags().StringVar(&options.handedOver, "handover", "", "")
	command.Flag("handover").Hidden = true
	return command
}

func (a *app) runWizard(ctx context.Context, given wizardOptions) error {
	options, err := a.walkOptions(given.flags)
	if err != nil {
		return err
	}
	if given.handedOver != "" {
		var h handover
		if err := json.Unmarshal([]byte(given.handedOver), &h); err != nil {
			return usagef("--handover: %w", err)
		}
		options = walk.Options{
			Answers: h.Answers, ResumeAt: h.Step, Only: h.Only, Skip: h.Skip, Accepted: h.Accepted,
			Repair: h.Repair, FallBack: h.FallBack,
		}
		return a.wizardOn(ctx, options, h.Nodes)
	}
	return a.wizard(ctx, options)
}

// stepsHelp lists the steps, each with its purpose.
func (a *app) stepsHelp() string {
	var help strings.Builder
	help.WriteString("Steps:\n")
	for _, s := range a.steps.Steps {
		fmt.Fprintf(&help, "\n    %-12s %s", s.Name, s.Purpose)
		if s.Optional {
			help.WriteString(" (optional)")
		}
	}
	return help.String()
}

func (a *app) wizard(ctx context.Context, options walk.Options) error {
	return a.wizardOn(ctx, options, nil)
}

// wizardOn sets up the given nodes, of which this one is the first. With none, it asks.
func (a *app) wizardOn(ctx context.Context, options walk.Options, nodes []string) (err error) {
	if options.View, err = a.view(); err != nil {
		return err
	}
	options.Steps, options.Attended = a.steps, true
	if a.root == "" {
		options.Machine, options.Guard = host.Local(), true
	}
	var outcome walk.Outcome
	const instead = `"rdma-setup plan" to preview, "rdma-setup apply --yes" to set up`
	err = a.attend(ctx, instead, func(ctx context.Context, front step.Front) (err error) {
		options.Front = front
		if nodes == nil {
			nodes, err = chooseNodes(ctx, &options)
		}
		if err == nil {
			outcome, err = a.walkNodes(ctx, options, nodes)
		}
		if errors.Is(err, step.ErrQuit) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	switch outcome.Next {
	case walk.NextTour:
		return a.tour(ctx, "")
	case walk.NextPractice:
		return a.practice(ctx, softRoCEPractice)
	case walk.NextUndo:
		return a.undo(ctx, undoFlags{})
	case walk.NextSudo:
		state, err := json.Marshal(handover{
			Answers: outcome.Answers, Step: outcome.Step, Repair: outcome.Repair, FallBack: outcome.FallBack,
			Only: options.Only, Skip: options.Skip, Accepted: options.Accepted, Nodes: nodes,
		})
		if err != nil {
			return err
		}
		return a.againWithSudo("--handover", string(state))
	}
	return statusOf(outcome)
}

// againWithSudo runs this program as root on the same terminal, and ends as that run ends.
func (a *app) againWithSudo(args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if a.plain {
		args = append(args, "--plain")
	}
	return passOnStatus(host.OnTerminal(host.Sudo(slices.Insert(args, 0, self)...)).Run())
}

func passOnStatus(err error) error {
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		if exit.Status < 0 {
			return exitWith(exitInterrupted)
		}
		return exitWith(exit.Status)
	}
	return err
}
