package walk

import (
	"context"
	"maps"
	"slices"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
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

// lessReady holds those of the rails that are less ready now, as they were before. One that has been renamed is not among them.
func lessReady(before, now map[string]readiness) map[string]readiness {
	less := map[string]readiness{}
	for name, ready := range now {
		if ready < before[name] {
			less[name] = before[name]
		}
	}
	return less
}

// readinessNow looks at every port afresh, since one without a link may no longer count as a rail.
func (w *walk) readinessNow() map[string]readiness {
	survey := w.lookFor(w.current().Step).SurveyOf(w.View)
	return readinessOf(survey, survey.Ports())
}

// awaitRails waits until the rails are steadily as ready as before, and notes those that are not. It fails only if the admin stops it.
func (w *walk) awaitRails(ctx context.Context, before map[string]readiness) error {
	if before == nil || w.View.IsImage() {
		return nil
	}
	last, since := before, time.Now()
	err := stoppable(ctx, func(ctx context.Context, stop func()) error {
		w.proof(stop).Await(ctx, func() (string, bool) {
			if now := w.readinessNow(); !maps.Equal(now, last) {
				last, since = now, time.Now()
			}
			return "Waiting for the links to settle", len(lessReady(before, last)) == 0 && time.Since(since) >= steadyTime
		})
		return ctx.Err()
	})
	missed := lessReady(before, last)
	maps.Copy(missed, w.current().missedRails)
	w.current().missedRails = missed
	return err
}

// lostRails names the rails that the step's changes took away, and that have still not returned.
func (w *walk) lostRails() []string {
	missed := w.current().missedRails
	if len(missed) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(lessReady(missed, w.readinessNow())))
}

// warnOfLostRails speaks up where the step itself has found nothing amiss.
func (w *walk) warnOfLostRails() {
	if here, lost := w.current(), w.lostRails(); len(lost) > 0 && !here.unfinished() {
		here.warnings = append(here.warnings, step.DescribeLostRails(lost))
	}
}
