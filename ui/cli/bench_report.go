package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

func (a *app) benchReportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report FILE",
		Short: "Read the saved output of perftest or nccl-tests; - is stdin",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return a.runBenchReport(args) },
	}
	a.jsonFlag(command)
	return command
}

func (a *app) runBenchReport(args []string) error {
	data, err := host.ReadInput(args[0], a.stdin, bench.MaxSavedSize)
	if err != nil {
		return usageError{err}
	}
	if run, found := bench.ReadCollective(text.Undecorated(data)); found {
		return a.reportCollective(run)
	}
	table, err := bench.ReadSaved(data)
	switch {
	case errors.Is(err, bench.ErrNotOutput):
		return usagef("%s: %w", args[0], err)
	case err != nil:
		return a.failedWithout("rows", err)
	case a.json:
		return printJSON(a.stdout, fields{"rows": table.Rows, "warnings": list(benchmark.SavedWarnings(table))})
	}
	for _, screen := range benchmark.DescribeSaved(table) {
		ui.Print(a.stdout, screen)
	}
	return nil
}

// reportCollective ends with status 1 for a run that got wrong data, or went over sockets.
func (a *app) reportCollective(run bench.Collective) error {
	screen := step.Screen{Lead: "nccl-tests: " + run.Summary() + ". Nothing was measured now.", Notes: run.Caveats()}
	var status error
	if run.OverSockets {
		screen.Facts, status = []step.Fact{step.NewFact(step.Bad, "It went over TCP between the nodes, and not over RDMA.")}, exitWith(exitFailed)
	}
	if wrong := run.WrongData(); wrong != nil {
		screen.Facts, status = append(screen.Facts, step.NewFact(step.Bad, wrong.Observed)), exitWith(exitFailed)
	}
	if a.json {
		return cmp.Or(printJSON(a.stdout, fields{"rows": []any{}, "collective": run, "warnings": list(run.Caveats())}), status)
	}
	if len(run.Hosts) > 1 {
		screen.Notes = append(screen.Notes, "Compare that with the sum of one node's rails: eight of 400 Gb/s make 400 GB/s.")
	}
	ui.Print(a.stdout, screen)
	return status
}
