package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/engine/health"
	"rdma-setup/steps/step"
)

// TimedOut is the finding of a look that did not end.
var TimedOut = step.Failure{
	Code: "monitoring.timed-out",
	Why:  "Reading a device that has hung never returns, and jobs that use it hang too.",
}

const lockPath = "/run/rdma-setup-monitor.lock"

// Look examines a machine without loading its fabric, which all nodes would do at once. As root it also remembers the counters.
func Look(ctx context.Context, steps *catalog.Catalog, machine *host.Machine) (Health, error) {
	view := host.WithoutSweeps(host.Allow(machine.View, steps.Queries()...), func() {})
	if machine.Privileged() {
		// A look that hangs keeps the lock, so later ones wait here, where they can be ended, and do not pile up on the device.
		lock, err := machine.Lock(lockPath)
		for errors.Is(err, host.ErrLocked) && host.Pause(ctx, time.Second/5) {
			lock, err = machine.Lock(lockPath)
		}
		if err != nil {
			return Health{}, err
		}
		defer lock.Close()
		if err := counters.Remember(machine, hw.NewSurvey(view)); err != nil {
			return Health{}, err
		}
	}
	survey := hw.NewSurvey(view)
	found := Assess(survey, doctor.Diagnose(ctx, steps, survey, nil))
	if machine.Privileged() && ctx.Err() == nil {
		_ = health.NoteFindings(ctx, machine, survey, found.Findings) // the findings matter more; a measurement reports this
	}
	return found, ctx.Err()
}

// LookWithin has another process look, since one that waits in a hung driver cannot even be killed. It does not wait past the limit.
func LookWithin(ctx context.Context, programs host.Programs, command []string, limit time.Duration) (Health, error) {
	type result struct {
		output string
		err    error
	}
	ended := make(chan result, 1)
	lookCtx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		output, err := host.Output(lookCtx, programs, host.Command{Args: command})
		ended <- result{output, err}
	}()
	var h Health
	select {
	case r := <-ended:
		if r.err != nil {
			return h, r.err
		}
		return h, json.NewDecoder(strings.NewReader(r.output)).Decode(&h)
	case <-ctx.Done():
		return h, ctx.Err()
	case <-time.After(limit):
	}
	// Give it a moment to end, if it can.
	stop()
	select {
	case <-ended:
	case <-time.After(time.Second):
	}
	h.Findings = []check.Finding{*TimedOut.Finding("doctor",
		fmt.Sprintf("The checks did not end within %s, so a device may have hung.", limit),
		"Read the end of dmesg. A hung device usually takes a reboot.")}
	return h, nil
}
