package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"rdma-setup/internal/system/host"
	"rdma-setup/steps"
)

// handover is what a wizard passes to its own copy under sudo. It travels as an argument, since a root run
// should not trust a file that another user wrote.
type handover struct {
	Answers           steps.Answers
	Step              string
	Repair, OldKernel bool
}

func (a *app) wizardCommand() *cobra.Command {
	var answersFile, handedOver string
	command := &cobra.Command{
		Use:   "rdma-setup",
		Short: "Take a bare Linux node to working, measured RDMA",
		Long: "Take a bare Linux node to working, measured RDMA.\n\n" +
			"With no command, a wizard explains each step, shows every change before making it,\n" +
			"and ends by measuring real traffic. New to RDMA? Start with \"rdma-setup tour\".",
		RunE: func(command *cobra.Command, _ []string) error {
			answers, err := a.readAnswers(answersFile)
			if err != nil {
				return err
			}
			state := handover{Answers: answers}
			if handedOver != "" {
				if err := json.Unmarshal([]byte(handedOver), &state); err != nil {
					return usagef("--handover: %w", err)
				}
			}
			return a.wizard(command.Context(), steps.Setup{Answers: state.Answers, ResumeAt: state.Step, Repair: state.Repair, OldKernel: state.OldKernel})
		},
	}
	answersFlag(command, &answersFile)
	a.rootFlag(command)
	a.plainFlag(command)
	command.Flags().StringVar(&handedOver, "handover", "", "")
	command.Flag("handover").Hidden = true
	return command
}

func (a *app) wizard(ctx context.Context, setup steps.Setup) (err error) {
	if setup.View, err = a.view(); err != nil {
		return err
	}
	if setup.Attended = true; a.root == "" {
		setup.Machine = host.Local()
	}
	var outcome steps.Outcome
	err = a.attend(ctx, "\"rdma-setup plan\" to preview, \"rdma-setup apply --yes\" to set up", func(ctx context.Context, front steps.Front) (err error) {
		setup.Front = front
		outcome, err = steps.Walk(ctx, setup)
		return err
	})
	if err != nil {
		return err
	}
	switch outcome.Next {
	case steps.NextTour:
		return a.tour(ctx)
	case steps.NextPractice:
		return a.practice(ctx)
	case steps.NextUndo:
		return a.undo(ctx, undoFlags{})
	case steps.NextSudo:
		state, err := json.Marshal(handover{outcome.Answers, outcome.Step, outcome.Repair, outcome.OldKernel})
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
