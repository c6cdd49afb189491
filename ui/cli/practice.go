package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"rdma-setup/bench"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lab"
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

const practiceAnswersPath = "/root/answers.toml"

// practiceKind is the kind of RDMA that the practice machines have.
type practiceKind struct {
	over    string // what the data moves over
	profile *lab.Profile
	// rails is how many cables there are beside the one that carries ssh.
	rails int
	// answers and flags are what an unattended run needs, on machines that nothing else is cabled to.
	answers, flags string
	// workloads means that the wizard can go on to Storage and Jobs.
	workloads bool
	// guide tells the admin what to expect of the wizard.
	guide []string
}

var (
	softRoCEPractice = practiceKind{
		over:      "Soft-RoCE",
		rails:     1,
		answers:   "hardware.software = \"rxe\"\n",
		workloads: true,
		guide: []string{"The other node, node2, is filled in for you, and Enter alone takes you to a measurement. " +
			"The two have no adapter, and a spare cable between them that the wizard will find.",
			"At the end you can tick Storage, to share a folder, and Jobs, to run MPI on both."},
	}
	infiniBandPractice = practiceKind{
		over:    "a simulated InfiniBand card",
		profile: &lab.InfiniBand,
		flags:   " --accept " + fabric.RiskStartManager,
		guide: []string{"Each machine has a simulated InfiniBand card. It calls itself a QLogic adapter, but it is software, " +
			"and its speed says nothing of a real one. The kernel, the subnet manager and the tools are real.",
			"Both ports wait in INIT until you start a manager. Enter alone takes you all the way."},
	}
)

type practiceOptions struct {
	yes, infiniBand bool
}

func (a *app) practiceCommand() *cobra.Command {
	var options practiceOptions
	command := &cobra.Command{
		Use:   "practice",
		Short: "Run the wizard on two throwaway virtual machines, with software RDMA",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runPractice(command.Context(), options) },
	}
	command.Flags().BoolVarP(&options.yes, "yes", "y", false, "install what is missing, set up both machines and measure, with no questions")
	command.Flags().BoolVar(&options.infiniBand, "infiniband", false, "give the machines a simulated InfiniBand card, in place of Soft-RoCE")
	a.plainFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runPractice(ctx context.Context, given practiceOptions) error {
	kind := softRoCEPractice
	if given.infiniBand {
		kind = infiniBandPractice
	}
	switch {
	case given.yes:
		return a.practiceUnattended(ctx, kind)
	case a.json:
		return usagef("--json asks no questions, so it needs --yes")
	}
	return a.practice(ctx, kind)
}

func (a *app) practice(ctx context.Context, kind practiceKind) (err error) {
	var machines *lab.Lab
	err = a.attend(ctx, "--yes", func(ctx context.Context, front step.Front) (err error) {
		if machines, err = a.startPractice(ctx, front, kind, true); err != nil {
			return err
		}
		_, err = front.Ask(ctx, step.Screen{Frame: practiceFrame, Mark: step.Good, Lead: "Both machines are running, and both are bare.",
			Notes: append([]string{"Next comes the wizard on node1. Nothing that you do there can touch this computer."},
				kind.guide...)})
		return err
	})
	if machines != nil {
		defer func() { err = errors.Join(err, machines.Close()) }()
	}
	if errors.Is(err, step.ErrQuit) {
		return nil
	} else if err != nil {
		return err
	}
	err = passOnStatus(host.OnTerminal(machines.Guests[0].Terminal(a.guestWizard()...)).Run())
	ui.Print(a.stdout, step.Screen{Notes: []string{"Practice is over, and both machines are being deleted."}})
	return err
}

// guestWizard is the wizard's command line on a guest, with the settings that ssh does not carry.
func (a *app) guestWizard() []string {
	args := []string{"env", "NO_COLOR=" + os.Getenv("NO_COLOR")}
	if ui.Unicode() {
		args = append(args, "LANG=C.UTF-8")
	}
	args = append(args, "rdma-setup", "--answers", practiceAnswersPath)
	if a.plain {
		args = append(args, "--plain")
	}
	return args
}

func (a *app) practiceUnattended(ctx context.Context, kind practiceKind) (err error) {
	front := a.unattended()
	machines, err := a.startPractice(ctx, front, kind, false)
	if machines != nil {
		defer func() { err = errors.Join(err, machines.Close()) }()
	}
	if err != nil {
		return err
	}
	node1 := machines.Guests[0]
	relay := func(line string) { _, _ = fmt.Fprintln(a.stderr, line) }
	script := "rdma-setup cluster apply --yes --nodes node1,node2 --addresses 192.168.100.1/24 --skip benchmark --answers " +
		practiceAnswersPath + kind.flags + "; rdma-setup bench node2 --json >result.json"
	if _, err := node1.Stream(ctx, nil, relay, "sh", "-ec", script); err != nil {
		return err
	}
	output, err := node1.Run(ctx, "cat", "result.json")
	if err != nil {
		return err
	}
	var result struct{ Rows []bench.Row }
	if err := json.Unmarshal([]byte(output), &result); err != nil || len(result.Rows) == 0 {
		return errors.Join(errors.New("the practice run measured nothing"), err)
	}
	if a.json {
		return printJSON(a.stdout, fields{"rows": result.Rows, "over": kind.over})
	}
	ui.Print(a.stdout, step.Screen{Mark: step.Good, Lead: "Data moved over " + kind.over + " between the two practice machines.",
		Facts: benchmark.RowFacts(result.Rows)})
	return nil
}

// startPractice boots both machines. It returns a lab to close even with an error.
func (a *app) startPractice(ctx context.Context, front step.Front, kind practiceKind, attended bool) (*lab.Lab, error) {
	var showing sync.Mutex // both guests report while they boot
	progress := func(doing string, done float64, line string) {
		showing.Lock()
		defer showing.Unlock()
		front.Show(step.Screen{Frame: practiceFrame, Kind: step.Progress, Work: step.Work{Doing: doing, Done: done, Line: line}})
	}
	if err := preparePractice(ctx, front, kind, attended, progress); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	options := lab.Options{Guests: 2, Rails: kind.rails, Program: self, First: kind.profile, Alike: true}
	if attended && kind.workloads {
		options.Packages = lab.WorkloadPackages
	}
	machines, err := lab.Start(ctx, options, progress)
	if err != nil {
		return nil, err
	}
	answers := kind.answers + "benchmark.peer = \"" + machines.Guests[1].Name + "\"\n"
	_, err = machines.Guests[0].Stream(ctx, strings.NewReader(answers), nil, "tee", practiceAnswersPath)
	return machines, err
}
