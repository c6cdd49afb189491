package walk_test

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// watcher calls a function whenever a progress screen is drawn.
type watcher struct {
	steptest.User
	onShow func()
}

func (w *watcher) Show(step.Screen) { w.onShow() }

func TestTheWalkWaitsForAnAddressAndNamesOneThatStaysAway(t *testing.T) {
	for name, c := range map[string]struct {
		away, waited time.Duration
		lost         string
	}{
		"it returns":    {3 * time.Second, 4 * time.Second, ""},
		"it stays away": {time.Hour, 30 * time.Second, "mlx5_1 port 1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				files := host.ListedFiles(hosttest.Server(hosttest.Management, hosttest.RoCE.Addressed("10.0.0.1/24")))
				view := host.FromFiles(files, host.Address{Interface: "eth1", Prefix: netip.MustParsePrefix("10.0.0.1/24")})
				setGIDs := func(from, to string) {
					for _, file := range files {
						file.Data = []byte(strings.ReplaceAll(string(file.Data), from, to))
					}
				}
				m, start := hosttest.New(t, ""), time.Now()
				m.On("bounce", func([]string) (string, error) {
					setGIDs("ffff:10.0.0.1", "ffff:0.0.0.0")
					return "", nil
				})
				front := &watcher{onShow: func() {
					if time.Since(start) >= c.away {
						setGIDs("ffff:0.0.0.0", "ffff:10.0.0.1")
					}
				}}

				var toldToProof []string
				bouncing := planning(func(context.Context, *step.Look) (step.Plan, error) {
					action := change.Run("Bounce the link", "bounce")
					action.BouncesLink = true
					return step.Plan{Actions: []change.Action{action}}, nil
				})
				bouncing.Prove = func(_ context.Context, proof *step.Proof) (step.Result, error) {
					toldToProof = proof.LostRails
					return step.Result{}, nil
				}
				steps, err := catalog.New(bouncing)
				if err != nil {
					t.Fatal(err)
				}
				outcome, err := walk.Run(t.Context(), walk.Options{Steps: steps, View: view, Machine: m.Machine, Front: front})
				if waited := time.Since(start); err != nil || outcome.Failure != nil || waited < c.waited || waited > c.waited+time.Second {
					t.Errorf("after %s: %v, %v", waited, err, outcome.Failure)
				}
				if strings.Join(toldToProof, ",") != c.lost || front.Saw(c.lost+" has not come back") != (c.lost != "") {
					t.Errorf("the proof was told %q, and the warnings are %v", toldToProof, outcome.Warnings)
				}
			})
		})
	}
}
