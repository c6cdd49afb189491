package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/host/hosttest"
)

// sampleNode is the tour's machine, made changeable: an InfiniBand node on a fabric with no manager.
func sampleNode(t *testing.T) *hosttest.Machine {
	m := hosttest.New(t, assets.Text("sample/node.txt"))
	m.Delete("/var/lib/dpkg/status")
	repository := map[string][]string{"libibverbs1": nil}
	for name := range strings.FieldsSeq("rdma-core ibverbs-providers ibverbs-utils iproute2 rdmacm-utils infiniband-diags perftest qperf ibutils opensm") {
		repository[name] = []string{"libibverbs1"}
	}
	m.Apt(repository)
	for _, program := range []string{"lspci", "ibstat", "ibnetdiscover"} {
		m.On(program, hosttest.Missing)
	}
	m.On("dpkg --configure --pending", hosttest.Prints(""))
	m.Add("/usr/bin/rdma-setup:")
	m.On("ibv_devinfo", hosttest.Prints("hca_id:\tmlx5_0"))
	m.On("sminfo", hosttest.Fails(noManager))
	m.On("modprobe --remove", hosttest.Prints(""))
	m.On("modprobe --all", func(args []string) (string, error) {
		return "", m.WriteFile("/proc/modules", []byte(m.Text("/proc/modules")+"\n"+strings.Join(args[2:], " 0\n")+" 0\n"), 0o644)
	})
	m.On("systemctl enable opensm.service", hosttest.Prints(""))
	m.On("systemctl disable opensm.service", hosttest.Prints(""))
	m.On("systemctl stop opensm.service", hosttest.Prints(""))
	m.On("systemctl restart opensm.service", func([]string) (string, error) {
		m.On("sminfo", hosttest.Prints(masterAnswers))
		m.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
		return "", nil
	})
	return m
}

const (
	noManager     = "sminfo: iberror: failed: query"
	masterAnswers = "sminfo: sm lid 1 sm guid 0x100001, activity count 7 priority 0 state 3 SMINFO_MASTER"
)

// user presses Enter on every screen, except where a reply is waiting for a screen that says its key.
type user struct {
	replies map[string]any // a value to answer with, or ErrBack or ErrQuit; each is used once
	seen    []Screen
}

func (u *user) Ask(_ context.Context, screen Screen) ([]string, error) {
	if u.seen = append(u.seen, screen); len(u.seen) > 200 {
		return nil, fmt.Errorf("going in circles at %q: %w", screen.Lead, ErrQuit)
	}
	for cue, reply := range u.replies {
		if strings.Contains(screen.Lead+screen.Question.Prompt, cue) {
			delete(u.replies, cue)
			if err, ok := reply.(error); ok {
				return nil, err
			}
			return strings.Fields(reply.(string)), nil
		}
	}
	return screen.Question.Default, nil
}

func (*user) Show(Screen)                                   {}
func (*user) Lend(context.Context, *host.Interactive) error { return nil }

func (u *user) saw(words string) bool {
	return slices.ContainsFunc(u.seen, func(s Screen) bool {
		return strings.Contains(fmt.Sprint(s.Lead, s.Question.Prompt, s.Facts, s.Notes), words)
	})
}

func walkOn(t *testing.T, m *hosttest.Machine, setup Setup) Outcome {
	t.Helper()
	setup.View, setup.Machine = m.View, m.Machine
	return mustWalk(t, setup)
}

func mustWalk(t *testing.T, setup Setup) Outcome {
	t.Helper()
	if setup.Front == nil {
		setup.Front = &user{}
	}
	outcome, err := Walk(t.Context(), setup)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func ran(m *hosttest.Machine, words string) bool {
	return slices.ContainsFunc(m.Ran, func(command string) bool { return strings.Contains(command, words) })
}
