package cli

import (
	"context"
	"fmt"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lab"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

var practiceFrame = step.Frame{Banner: "practice", Machine: "two throwaway virtual machines"}

// preparePractice says what practice will cost and, with consent, installs the tools that it lacks.
func preparePractice(ctx context.Context, front step.Front, kind practiceKind, attended bool, progress lab.Progress) error {
	needs, err := lab.Survey(kind.profile)
	if err != nil {
		return err
	}
	here := host.Local()
	screen := needsScreen(needs, kind)
	var install []host.Command
	if len(needs.Packages) > 0 {
		manager, err := pkgmgr.For(here.View)
		if err != nil {
			return err
		}
		install = []host.Command{*manager.Refresh(), manager.Install(needs.Packages)}
		screen.Changes = []change.Preview{{Summary: "Install " + text.List(needs.Packages, "and") + " on this computer", Commands: install,
			Details: []string{"These stay afterwards; remove them with your package manager."}}}
	}
	if answer, err := front.Ask(ctx, screen); err != nil {
		return err
	} else if answer[0] != "start" {
		return step.ErrQuit
	}
	if (len(install) > 0 || !needs.Cached) && !here.Privileged() {
		if err := unlockSudo(ctx, front, attended); err != nil {
			return fmt.Errorf("building the practice machines needs root once, and sudo did not give it: %w", err)
		}
	}
	for _, command := range install {
		err := lab.RunAsRoot(ctx, command, func(line string) { progress("Installing the tools that practice needs", -1, line) })
		if err != nil {
			return err
		}
	}
	return nil
}

func unlockSudo(ctx context.Context, front step.Front, attended bool) error {
	if attended {
		return front.Lend(ctx, host.OnTerminal(host.Sudo("true")))
	}
	return lab.RunAsRoot(ctx, host.Command{Args: []string{"true"}}, nil)
}

func needsScreen(needs lab.Needs, kind practiceKind) step.Screen {
	image := step.NewFact(step.Waiting, "Disk image", "to build once, as root: about 170 MB to download, and a minute or two")
	room := "1 GB"
	if kind.profile != nil {
		image, room = step.NewFact(step.Waiting, "Disk image", "to build once, as root: about 550 MB to download, and a few minutes"), "2 GB"
	}
	if needs.Cached {
		image = step.NewFact(step.Good, "Disk image", "already built")
	}
	speed := step.NewFact(step.Caution, "Speed", "emulated, since KVM is not usable: about 2 minutes to start")
	if needs.Accelerated {
		speed = step.NewFact(step.Good, "Speed", "KVM is usable")
	}
	return step.Screen{
		Frame: practiceFrame, Kind: step.Review, Explain: assets.Explanation("practice"),
		Lead:     "Practice runs the real wizard, with " + kind.over + ", on two throwaway virtual machines.",
		Facts:    []step.Fact{image, speed, step.NewFact(step.Neutral, "Room", "3 GB of memory, and "+room+" kept in "+needs.Cache)},
		Question: step.Offer("", step.Option{Value: "start", Label: "Start"}, step.Option{Value: "quit", Label: "Not now"}),
	}
}
