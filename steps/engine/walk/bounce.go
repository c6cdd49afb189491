package walk

import (
	"context"
	"maps"
	"slices"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
)

// This file is for changes that take a link or its address away for a moment. What looks in that gap finds a fault that is none.

// steadyTime is how long the rails must stay as they are. systemd-networkd takes an address away, to give it again,
// only after "networkctl reload" has returned, and the kernel can take a second to report a lost link.
const steadyTime = time.Second

// readiness is how far a rail is on its way to carrying traffic.
type readiness int

const (
	down readiness = iota
	active
	addressed
)

// readinessOf tells that of some ports, by their names.
func readinessOf(survey *hw.Survey, ports []hw.Port) map[string]readiness {
	found, addresses := map[string]readiness{}, survey.PortAddresses()
	for _, port := range ports {
		switch {
		case addresses[port.Name()].IsValid():
			found[port.String()] = addressed
		case port.Active():
			found[port.String()] = active
		default:
			found[port.String()] = down
		}
	}
	return found
}

// railsAtStake is how ready the rails are, or nil if none of the actions bounces a link.
func railsAtStake(actions []change.Action, survey func() *hw.Survey) map[string]readiness {
	if !slices.ContainsFunc(actions, func(a change.Action) bool { return a.BouncesLink }) {
		return nil
	}
	return readinessOf(survey(), survey().Rails())
}

// lostRails names the rails that are less ready than they were. One that has been renamed is not among them.
func lostRails(before, now map[string]readiness) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return now[name] >= before[name] })
}

// awaitRails waits until the rails are steadily as ready as before, and notes those that are not. It fails only if the admin stops it.
func (w *walk) awaitRails(ctx context.Context, before map[string]readiness) error {
	if before == nil || w.View.IsImage() {
		return nil
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	here, proof := w.current(), w.proof(cancel)
	last, since := before, time.Now()
	proof.Await(waiting, func() (string, bool) {
		survey := proof.SurveyOf(proof.View)
		now := readinessOf(survey, survey.Ports()) // a port without a link may no longer count as a rail
		if !maps.Equal(now, last) {
			last, since = now, time.Now()
		}
		here.lostRails = lostRails(before, now)
		return "Waiting for the links to settle", len(here.lostRails) == 0 && time.Since(since) >= steadyTime
	})
	if waiting.Err() != nil && ctx.Err() == nil {
		return errCancelled
	}
	return ctx.Err()
}
