package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/engine/health"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

type benchOptions struct {
	m              benchmark.Measurement
	size, peerRoot string
	planOnly       bool
}

func (a *app) benchCommand() *cobra.Command {
	var options benchOptions
	command := &cobra.Command{
		Use:   "bench [PEER] [-- PERFTEST-OPTION... | -- COMMAND...]",
		Short: "Measure bandwidth and latency, and say whether they are good",
		Long: "Measure bandwidth and latency, and say whether they are good.\n\n" +
			"PEER is another node, which is reached over ssh. With none, this node talks to itself.\n" +
			"Every rail is measured alone, and then all at once. An option goes to those of the tests that take it.\n\n" +
			"With a COMMAND, such as mpirun, it runs that instead, and says how much went over each rail by RDMA and by TCP.\n" +
			"PEER may then be a set of nodes, and by default is the cluster.",
		Example: "  rdma-setup bench node02\n  rdma-setup bench node02 --sweep\n  rdma-setup bench node02 --test read_bw --size 1M --qps 4\n" +
			"  rdma-setup bench -- mpirun --host node01,node02 ./solver",
		RunE: func(command *cobra.Command, args []string) error {
			return a.runBench(command.Context(), command, options, args)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&options.m.Tests, "test", nil,
		"run these `TESTS`: write, read, send, atomic or raw, each also with _bw or _lat; or all")
	flags.BoolVar(&options.m.Sweep, "sweep", false, "try every message size from 2 bytes to 8 MiB")
	flags.BoolVar(&options.m.Compare, "compare", false, "compare write, read and send")
	flags.BoolVar(&options.m.TCP, "tcp", false, "also measure ordinary TCP, with qperf")
	flags.BoolVar(&options.m.Typed, "no-ssh", false, "show the server's command, for somebody to type on the peer")
	flags.StringVar(&options.m.Device, "device", "", "use only the RDMA device of this `NAME`")
	flags.IntVar(&options.m.Port, "port", 0, "use the device's port `N`")
	flags.StringVar(&options.m.PeerDevice, "peer-device", "", "use the peer's device of this `NAME`")
	flags.IntVar(&options.m.PeerPort, "peer-port", 0, "use port `N` of the peer's device")
	flags.StringVar(&options.size, "size", "", "send messages of this `SIZE`, such as 4096, 64K or 1M")
	optionFlags(flags, &options.m.Options)
	flags.BoolVar(&options.planOnly, "plan", false, "show which ports would be paired, and measure nothing")
	flags.StringVar(&options.peerRoot, "peer-root", "", "with --plan, take the machine in `DIR`, or in a snapshot, for the peer")
	a.rootFlag(command)
	a.jsonFlag(command)
	a.plainFlag(command)
	command.AddCommand(a.benchReportCommand())
	return command
}

func (a *app) runBench(ctx context.Context, command *cobra.Command, given benchOptions, args []string) (err error) {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, given.m.Extra = args[:dash], args[dash:]
	}
	if len(given.m.Extra) > 0 && !strings.HasPrefix(given.m.Extra[0], "-") {
		if flags := command.Flags().NFlag(); flags > 1 || flags == 1 && !a.json {
			return usagef("a command goes with no flag of bench but --json")
		}
		return a.benchJob(ctx, strings.Join(args, ","), given.m.Extra)
	}
	if len(args) > 1 {
		return usagef("bench takes one peer; for many nodes, use \"rdma-setup cluster bench\"")
	}
	given.m.Peer = strings.Join(args, "")
	if given.size != "" {
		given.m.Size, err = bench.ParseSize(given.size)
	}
	if err = cmp.Or(err, givenAsZero(command.Flags()), given.m.Check()); err != nil {
		return usageError{err}
	}
	if given.planOnly {
		return a.planBench(ctx, given.m, given.peerRoot)
	}
	if a.root != "" || given.peerRoot != "" {
		return usagef("a copy of a machine cannot be measured, so --root and --peer-root need --plan")
	}
	return a.bench(ctx, given.m)
}

// gpuFlag adds --gpu. It is no plain number, since 0 is a GPU and not the lack of a choice.
func gpuFlag(flags *pflag.FlagSet, gpu **int) {
	flags.Func("gpu", "measure bandwidth from the memory of GPU `N`, on the rail that is nearest to it", func(value string) error {
		number, err := strconv.ParseUint(value, 10, 16)
		*gpu = new(int(number))
		if err != nil {
			return errors.New("give the GPU's number, counted from 0")
		}
		return nil
	})
}

func optionFlags(flags *pflag.FlagSet, o *bench.Options) {
	gpuFlag(flags, &o.GPU)
	flags.IntVar(&o.Iterations, "iterations", 0, "send `N` messages")
	flags.IntVar(&o.Seconds, "duration", 0, "run for this many `SECONDS`")
	flags.IntVar(&o.QueuePairs, "qps", 0, "use `N` queue pairs (connections) at once")
	flags.BoolVar(&o.Bidirectional, "bidirectional", false, "send both ways at once")
	flags.IntVar(&o.TxDepth, "tx-depth", 0, "keep `N` messages under way")
	flags.IntVar(&o.RxDepth, "rx-depth", 0, "keep `N` buffers ready to receive")
	flags.BoolVar(&o.NoPeak, "no-peak", false, "do not work out the peak bandwidth")
	flags.BoolVar(&o.Histogram, "histogram", false, "list every latency in the kept output, sorted")
	flags.BoolVar(&o.Unsorted, "unsorted", false, "list every latency in the kept output, as it came")
	flags.BoolVar(&o.Cycles, "cycles", false, "give latency in processor cycles")
	flags.BoolVar(&o.Multicast, "multicast", false, "send to a multicast group")
	flags.IntVar(&o.QPTimeout, "qp-timeout", 0, "resend after 4.096 microseconds times 2 to the power `N`")
	flags.StringVar(&o.ForceLink, "force-link", "", "have perftest take the link for this `TYPE`: IB or Ethernet")
	flags.BoolVar(&o.HugePages, "huge-pages", false, "put the buffers in huge pages")
	flags.StringVar(&o.RateLimit, "rate-limit", "", "send at most at this `RATE`, such as 10Gb/s, 500MiB/s or 1000pps")
}

// givenAsZero refuses a number that would be taken for no choice at all.
func givenAsZero(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if n, notNumber := flags.GetInt(flag.Name); notNumber == nil && n < 1 {
			err = fmt.Errorf("--%s must be 1 or more", flag.Name)
		}
	})
	return err
}

func (a *app) bench(ctx context.Context, m benchmark.Measurement) (err error) {
	var measured benchmark.Measured
	attended := a.canAsk() && !a.json
	measure := func(ctx context.Context, front step.Front) (err error) {
		setting := benchmark.Setting{Machine: host.Local(), Front: front, Attended: attended}
		setting.SurveyOf = func(view *host.View) *hw.Survey { return walk.Survey(a.steps, view) }
		measured, err = benchmark.Run(ctx, setting, m)
		return err
	}
	switch {
	case attended:
		// The last question only offers further tests.
		err = a.attend(ctx, "", measure)
		if errors.Is(err, ui.ErrNoInput) && len(measured.Rows) > 0 {
			err = nil
		}
		if _, bare := errors.AsType[benchmark.BarePeer](err); bare {
			return a.offerSetUp(ctx, m.Peer, err)
		}
	case m.Typed:
		return usagef("--no-ssh waits for somebody to start the server, so it needs a terminal or --plain, and cannot go with --json")
	default:
		err = measure(ctx, a.unattended())
	}
	if err != nil {
		return a.failedWithout("rows", err)
	}
	var status error
	if measured.Failure != nil || measured.Verdict != nil && measured.Verdict.Grade == bench.Slow {
		status = exitWith(exitFailed)
	} else if len(measured.Rows) > 0 {
		if err := health.Note(ctx, host.Local(), walk.Survey(a.steps, a.localView()), health.Measured); err != nil {
			_, _ = fmt.Fprintln(a.stderr, "rdma-setup: "+text.Safe(err.Error()))
		}
	}
	if !a.json {
		return status
	}
	report := fields{
		"rows": measured.Rows, "verdict": measured.Verdict, "tcp": measured.TCP, "skipped": list(measured.Skipped),
		"loopback": measured.Loopback, "commands": measured.Commands, "output": measured.Kept, "rails": measured.Rails,
	}
	if measured.TogetherGbps > 0 {
		report["together_gbps"] = measured.TogetherGbps
	}
	if measured.Failure != nil {
		report["failure"] = measured.Failure
	}
	return cmp.Or(printJSON(a.stdout, report), status)
}

// failedWithout also gives a program the cause of a failure, beside the list that it expects, which is empty.
func (a *app) failedWithout(listName string, err error) error {
	if finding, ok := errors.AsType[*check.Finding](err); ok && a.json {
		return cmp.Or(printJSON(a.stdout, fields{listName: []any{}, "failure": finding}), err)
	}
	return err
}
