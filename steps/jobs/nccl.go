package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// This file runs nccl-tests across the nodes, which is how people judge a fabric of GPUs. It needs MPI to start it.

const ncclProgram = "all_reduce_perf"

// slowShare is the share of the rails' sum under which a run is called slow.
const slowShare = 0.7

var fullPath = lazy.Regexp(`^(/[\w.@+-]+)+$`)

func checkProgram(file string) error {
	if !fullPath().MatchString(file) {
		return errors.New("give a program's full path, of letters, digits, dots and dashes")
	}
	return nil
}

// findNCCLTest looks on the PATH, and where people usually build it. It returns "" if there is none.
func findNCCLTest(look *step.Look) string {
	if look.IsAnswered(ncclKey) {
		return ncclKey.Value(look)
	}
	built := slices.Concat(look.Glob("/opt/[nr]ccl-tests/build/"+ncclProgram), look.Glob("/usr/local/[nr]ccl-tests/build/"+ncclProgram))
	return cmp.Or(look.Program(ncclProgram), step.First(built))
}

// proveNCCL adds to the report, where the nodes have GPUs and the test. Only a run over sockets, or a broken one, is a failure.
func (j *job) proveNCCL(ctx context.Context, report *step.Report) error {
	survey, program := j.proof.Survey(), findNCCLTest(j.proof.Look)
	if program == "" || len(survey.GPUs()) == 0 || j.alone() {
		return nil
	}
	// The log names the transport. Between two nodes a tree can beat the network, and a ring cannot (nccl-tests, issue 196).
	line := j.line([]setting{{"NCCL_DEBUG", "INFO"}, {"NCCL_ALGO", "RING"}},
		program, "-b", "64M", "-e", "1G", "-f", "4", "-g", strconv.Itoa(len(survey.GPUs())))
	again := "To see all that it says, run this as " + cmp.Or(j.user, "yourself") + ": " + host.Quote(line)
	j.proof.ShowWork("Running nccl-tests", -1)
	output, err := j.run(ctx, line)
	run, found := bench.ReadCollective(text.Undecorated([]byte(output)))
	switch {
	case run.Wrong:
		return run.WrongData()
	case err != nil || !found || !run.Finished:
		return failed.Finding("NCCL", "nccl-tests failed. "+firstComplaint(output, cmp.Or(err, errors.New("it printed no results"))), again)
	case run.OverSockets:
		return fellBack.Finding("NCCL", "nccl-tests ran, but over TCP: "+run.Summary()+".",
			"Run \"rdma-setup doctor\" on each node, which reads NCCL's settings. "+again)
	}
	mark, verdict := judge(run, survey)
	report.Add(mark, "NCCL", verdict)
	report.Commands = append(slices.Clip(report.Commands), host.Quote(line))
	report.Explain += "\n\n" + persistent.NotOnHardware("The run of nccl-tests has")
	if mark != step.Good {
		report.Mark = step.Caution
		report.Summarise(step.Caution, report.Summary.Cells[0]+"; NCCL: "+verdict)
	}
	return nil
}

// judge compares the largest size with what this node's rails can carry together.
func judge(run bench.Collective, survey *hw.Survey) (step.Mark, string) {
	const bitsInAByte = 8
	sum := 0.0
	for _, rail := range survey.Rails() {
		sum += survey.Gbps(rail) / bitsInAByte
	}
	bus := run.Largest().BusGBps
	switch {
	case len(run.Hosts) < 2:
		return step.Caution, "not proved: each node ran alone, so it was probably built without MPI=1"
	case !run.OverRDMA:
		return step.Caution, text.Figure(bus) + " GB/s, but its log does not show RDMA"
	case sum == 0:
		return step.Good, text.Figure(bus) + " GB/s over RDMA"
	}
	verdict := fmt.Sprintf("%s GB/s over RDMA, %.0f%% of the rails' %s GB/s", text.Figure(bus), 100*bus/sum, text.Figure(sum))
	if bus < slowShare*sum {
		return step.Caution, verdict + ", which is slow"
	}
	return step.Good, verdict
}
