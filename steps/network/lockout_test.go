package network_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

const ownFile = "/etc/systemd/network/50-rdma-setup-eth1.network"

// lockedOut accepts the risk, and never sees the question that follows the change.
type lockedOut struct{ steptest.User }

func (l *lockedOut) Ask(ctx context.Context, screen step.Screen) ([]string, error) {
	if strings.Contains(screen.Question.Prompt, "Keep the change") {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if strings.Contains(screen.Question.Prompt, "Do you accept") {
		return []string{step.Yes}, nil
	}
	return l.User.Ask(ctx, screen)
}

// addressed has had its address set up by an earlier run, and the admin has since logged in through it.
func addressed(t *testing.T) *hosttest.Machine {
	m := steptest.Fault{Add: steptest.RoCE + "/run/systemd/netif/state:", Remove: "PORT/gids/1 /proc/net"}.Machine(t)
	m.On("ibv_devinfo", hosttest.Prints("hca_id: mlx5_0"))
	m.On("arping", hosttest.Missing)
	m.On("networkctl reload", hosttest.Prints(""))
	m.On("ip address replace 192.0.2.1/24", func([]string) (string, error) {
		m.Add(steptest.Places.Replace(steptest.RoCE))
		return "", nil
	})
	m.On("ip link set dev eth1 mtu", func(args []string) (string, error) {
		m.Add("/sys/class/net/eth1/mtu: " + args[6])
		return "", nil
	})
	first := walk.Options{Only: []string{"network"}, Answers: step.Answers{"network.address": {"192.0.2.1/24"}}}
	if outcome := steptest.WalkOn(t, m, first); outcome.Failure != nil {
		t.Fatal(outcome.Failure)
	}
	m.Add("/proc/net/tcp: 0: 010200C0:0016 630200C0:D431 01 0")
	return m
}

func mtu(m *hosttest.Machine) string { return m.Text("/sys/class/net/eth1/mtu") }

func changeMTU(m *hosttest.Machine, front step.Front) walk.Options {
	return walk.Options{
		View: m.View, Machine: m.Machine, Front: front, Attended: true,
		Only: []string{"network"}, Answers: step.Answers{"network.mtu": {"1500"}},
	}
}

func confirms() step.Front { return &steptest.User{Replies: map[string]any{"Do you accept": step.Yes}} }

func TestAnUnconfirmedChangeIsTakenBackAndTheEarlierAnswersStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := addressed(t)
		outcome, err := steptest.Walk(t.Context(), changeMTU(m, &lockedOut{}))
		must := expect.In(t, err, outcome.Changed, m.Ran)
		must.Hold(errors.Is(err, walk.ErrUnconfirmed))
		must.Hold(steptest.Ran(m, "mtu 1500"))
		expect.Equal(must, mtu(m), "9000")
		expect.Equal(must, outcome.Changed, 0)
		remembered, _ := state.Load(m.View)
		if step.First(remembered.Answers["network.address"]) != "192.0.2.1/24" || remembered.Answers["network.mtu"] != nil {
			t.Error(remembered.Answers)
		}
		outcome = steptest.MustWalk(t, changeMTU(m, confirms()))
		if outcome.Failure != nil || mtu(m) != "1500" || !strings.Contains(m.Text(ownFile), "Address=192.0.2.1/24") {
			t.Error(outcome.Failure, m.Text(ownFile))
		}
	})
}

func TestARollbackThatFailsSaysSoAndIsLeftToUndo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := addressed(t)
		time.Sleep(time.Second) // runs are named by the clock, which stands still here
		m.On("ip link set dev eth1 mtu 9000", hosttest.Fails("RTNETLINK answers: Device or resource busy"))
		outcome, err := steptest.Walk(t.Context(), changeMTU(m, &lockedOut{}))
		must := expect.In(t, err, outcome.Changed, m.Text(ownFile))
		must.NotHold(err == nil)
		must.Hold(strings.Contains(err.Error(), "still in place"))
		must.NotHold(strings.Contains(m.Text(ownFile), "1500"))
		expect.Equal(must, outcome.Changed, 1)
		m.On("ip link set dev eth1 mtu 9000", hosttest.Prints(""))
		undone, err := steptest.Undo(t, m, &steptest.User{}, "last")
		if err != nil || len(undone.Ran) != 1 || m.Ran[len(m.Ran)-1] != "ip link set dev eth1 mtu 9000" {
			t.Error(err, m.Ran)
		}
	})
}

func TestASavedAddressSurvivesAnMTUChangeEvenWithoutItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := addressed(t)
		m.Delete(state.Path)
		steptest.MustWalk(t, changeMTU(m, confirms()))
		file := m.Text(ownFile)
		if !strings.Contains(file, "Address=192.0.2.1/24") || !strings.Contains(file, "MTUBytes=1500") {
			t.Error(file)
		}
	})
}

func TestUnattendedTheAdminsInterfaceNeedsBothRisksAndThePreviewNamesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := addressed(t)
		setup := changeMTU(m, nil)
		setup.Attended = false
		for _, accepted := range []string{"change-network", "unconfirmed-change"} {
			setup.Accepted = []string{accepted}
			outcome := steptest.MustWalk(t, setup)
			if steptest.CodeOf(outcome.Failure) != "setup.risk-not-accepted" || mtu(m) != "9000" {
				t.Errorf("with only %s: %+v", accepted, outcome)
			}
		}
		setup.Machine = nil
		if risks := steptest.MustWalk(t, setup).Previews[0].Risks; len(risks) != 2 {
			t.Error(risks)
		}
	})
}

func changeMTUGuarded(t *testing.T, m *hosttest.Machine, front step.Front) {
	t.Helper()
	all, err := catalog.New(steps.All()...)
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := walk.Run(t.Context(), walk.Options{
		Steps: all, View: m.View, Machine: m.Machine, Front: front, Attended: true, Guard: true,
		Only: []string{"network"}, Answers: step.Answers{"network.mtu": {"1500"}},
	})
	if err != nil || outcome.Failure != nil {
		t.Fatal(err, outcome.Failure)
	}
}

// killedAtTheQuestion leaves the machine's files as they are while the wizard waits for the admin.
func killedAtTheQuestion(t *testing.T, m *hosttest.Machine) {
	t.Helper()
	var left map[string]string
	front := &watching{atQuestion: func() {
		left = m.Files("/etc")
		maps.Copy(left, m.Files("/var/lib"))
	}}
	front.Replies = map[string]any{"Do you accept": step.Yes}
	changeMTUGuarded(t, m, front)
	for name, content := range left {
		if err := m.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m.Ran = nil
}

type watching struct {
	steptest.User
	atQuestion func()
}

func (w *watching) Ask(ctx context.Context, screen step.Screen) ([]string, error) {
	if strings.Contains(screen.Question.Prompt, "Keep the change") {
		w.atQuestion()
	}
	return w.User.Ask(ctx, screen)
}

const guardUnit = "/etc/systemd/system/rdma-setup-guard.service"

func withServiceManager(t *testing.T) *hosttest.Machine {
	m := addressed(t)
	m.Add("/run/systemd/system/x:")
	for _, program := range []string{"install -D", "rm -f", "systemctl enable", "systemctl restart", "systemctl disable", "systemctl daemon-reload"} {
		m.On(program, hosttest.Prints(""))
	}
	return m
}

func TestTheGuardIsArmedBeforeTheChangeAndGoneOnceItIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := withServiceManager(t)
		changeMTUGuarded(t, m, confirms())
		ran := strings.Join(m.Ran, "\n")
		_, afterArming, _ := strings.Cut(ran, "systemctl restart rdma-setup-guard")
		if !strings.Contains(afterArming, "mtu 1500") || m.Exists(guardUnit) {
			t.Fatal(ran)
		}
		if err := walk.Guard(t.Context(), m.Machine, 0, io.Discard); err != nil || mtu(m) != "1500" {
			t.Error("the guard took a confirmed change back", err)
		}
	})
}

func TestTheGuardTakesBackWhatAKilledWizardLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := withServiceManager(t)
		killedAtTheQuestion(t, m)
		if !m.Exists(guardUnit) || mtu(m) != "1500" {
			t.Fatal("nothing is armed")
		}
		if err := walk.Guard(t.Context(), m.Machine, 0, io.Discard); err != nil {
			t.Fatal(err)
		}
		remembered, _ := state.Load(m.View)
		must := expect.In(t, m.Ran, remembered.Answers)
		expect.Equal(must, mtu(m), "9000")
		must.NotHold(m.Exists(guardUnit))
		must.Hold(strings.Contains(m.Text(ownFile), "192.0.2.1/24"))
		must.NotHold(remembered.Answers["network.mtu"] != nil)
	})
}
