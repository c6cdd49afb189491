package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	if proveKey.Value(proof.Look) || !proof.IsAnswered(proveKey) {
		return proveByJob(ctx, proof)
	}
	result.Summarise(step.Neutral, "installed; the first node starts the test job")
	return result, nil
}

func proveByJob(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	j, err := newJob(ctx, proof)
	if err != nil {
		return result, err
	}
	if j.alone() {
		if _, err := bench.FindPath(j.here(), j.here()); err != nil {
			return result, err
		}
	}
	proof.ShowWork("Starting a program on each node with "+j.launcher, -1)
	ready, err := j.checkReady(ctx)
	if err != nil {
		return result, cmp.Or(ctx.Err(), err)
	}
	proof.ShowWork("Running the test job", -1)
	line := j.line(j.throughTheAdapter(), j.program()...)
	rdma, err := j.measure(ctx, line)
	if err != nil {
		return result, cmp.Or(ctx.Err(), j.explain(ctx, err, ready))
	}
	carried, bypassed, uncounted := rdma.byCounters(int64(j.mebibytes())<<20, j.fabric.infiniBand)
	if len(bypassed) > 0 {
		return result, j.whyFellBack(ctx, bypassed, ready)
	}
	result.Report = j.compare(ctx, rdma)
	result.Notes, result.Commands = []string{"This is the line that worked, as " + cmp.Or(j.user, "you") + ":"}, []string{host.Quote(line)}
	if load := j.mpi.howToUse(proof.View); load != "" {
		result.Commands = append(result.Commands, load+"  # puts mpirun and mpicc on a user's PATH")
	}
	figures := fmt.Sprintf("%s and %s with %s", text.Rate(rdma.gbps), text.Measured(rdma.latencyUS, "µs"), j.mpi.Title)
	if len(uncounted) > 0 {
		result.Mark, result.Lead = step.Caution, "The job ran, but RDMA is not proved: the device on "+text.Few(uncounted)+" has no counters."
		result.Summarise(step.Caution, figures+"; RDMA not proved")
		return result, ctx.Err()
	}
	result.Mark, result.Lead = step.Good, j.mpi.Title+" ran over RDMA on "+text.Few(carried)+": "+
		rdma.growth["0"].Received(j.fabric.infiniBand).String()+" on "+rdma.hosts["0"]+"."
	result.Summarise(step.Good, figures)
	result.Closing = result.Commands
	err = j.proveNCCL(ctx, &result.Report)
	return result, cmp.Or(ctx.Err(), err)
}

// mebibytes is enough to fill a fast link for a moment, and no more than a software device moves in a few seconds.
func (j *job) mebibytes() int {
	if j.fabric.software {
		return 8
	}
	return 1024
}

func (j *job) program() []string { return []string{j.mpi.testProgram(), strconv.Itoa(j.mebibytes())} }

func (j *job) measure(ctx context.Context, line []string) (results, error) {
	output, err := j.run(ctx, line)
	r := parseResults(output)
	if err != nil || !r.complete(j.ranks()) {
		return r, failed.Finding(j.mpi.Name, "The test job failed. "+firstComplaint(output, cmp.Or(err, errors.New("it printed no results"))),
			"To see all that it says, run this as "+cmp.Or(j.user, "yourself")+": "+host.Quote(line))
	}
	return r, nil
}

// explain prefers a known cause to an MPI's own words.
func (j *job) explain(ctx context.Context, err error, ready readiness) error {
	if cause := j.proof.Examine(ctx, func(exam *step.Exam) []step.Check { return checksOf(exam, []mpi{j.mpi}) }); cause != nil {
		return cause
	}
	if finding, ok := errors.AsType[*step.Finding](err); ok && len(ready.forced) > 0 {
		finding.Why += " These settings outrank the site's: " + text.List(ready.forced, "and") + "."
		finding.Fix = "Try without them. " + finding.Fix
	}
	return err
}

func (j *job) whyFellBack(ctx context.Context, nodes []string, ready readiness) error {
	observed := "The job ran, but not over RDMA: the device on " + text.Few(nodes) + " did not receive its data."
	if len(ready.forced) > 0 {
		return fellBack.Finding(j.mpi.Name, observed+" It is told otherwise by "+text.List(ready.forced, "and")+".", "Remove that setting.")
	}
	return j.explain(ctx, fellBack.Finding(j.mpi.Name, observed+" I cannot tell why.",
		"Run \"rdma-setup doctor\" there, and the job with UCX_LOG_LEVEL=info and FI_LOG_LEVEL=warn."), ready)
}
