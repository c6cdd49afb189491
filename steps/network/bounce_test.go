package network_test

import (
	"testing"
	"testing/synctest"
	"time"

	"rdma-setup/steps/steptest"
)

func TestTheProofWaitsForALinkThatTheChangeHasBounced(t *testing.T) {
	const (
		linkUp   = "PORT/state: 4: ACTIVE;PORT/phys_state: 5: LinkUp"
		linkDown = "PORT/state: 1: DOWN;PORT/phys_state: 2: Polling"
	)
	for name, c := range map[string]struct {
		goes, returns string
		away          time.Duration
		least, most   time.Duration
		want          string
	}{
		"nothing happens":     {linkUp, linkUp, 0, time.Second, 2 * time.Second, "is ACTIVE"},
		"the link goes":       {linkDown, linkUp, 8 * time.Second, 9 * time.Second, 10 * time.Second, "is ACTIVE"},
		"the link stays away": {linkDown, linkDown, 0, 30 * time.Second, 31 * time.Second, "has no link"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := addressed(t)
				m.Delete("/proc/net/tcp")
				// As systemd-networkd does, this acts only after the command has returned.
				m.On("networkctl reload", func([]string) (string, error) {
					time.AfterFunc(50*time.Millisecond, func() { m.Add(steptest.Places.Replace(c.goes)) })
					time.AfterFunc(60*time.Millisecond+c.away, func() { m.Add(steptest.Places.Replace(c.returns)) })
					return "", nil
				})
				front, start := &steptest.User{}, time.Now()
				outcome := steptest.MustWalk(t, changeMTU(m, front))
				if waited := time.Since(start); outcome.Failure != nil || waited < c.least || waited > c.most || !front.Saw(c.want) {
					t.Errorf("after %s: %v, %+v", waited, outcome.Failure, front.Seen[len(front.Seen)-1].Facts)
				}
			})
		})
	}
}
