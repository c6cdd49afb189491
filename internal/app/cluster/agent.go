package cluster

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"
	"sync"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/steps"
)

const heartbeat = 3 * time.Second

// agent is this program's side on a node.
type agent struct {
	machine *host.Machine
	input   *bufio.Scanner
	out     io.Writer
	sending sync.Mutex
	stop    func()
	doing   string
}

func bootID(view *host.View) string { return view.Text("/proc/sys/kernel/random/boot_id") }

// Serve carries out one request from the node that leads. It stops in good order when that one has gone.
func Serve(ctx context.Context, machine *host.Machine, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a := &agent{machine: machine, input: bufio.NewScanner(in), out: out, stop: stop}
	a.input.Buffer(nil, 16<<20)
	var r request
	if !a.receive(&r) {
		return errors.New("this is how \"rdma-setup cluster\" talks to a node, and no request came")
	}
	go func() {
		for steps.Pause(ctx, heartbeat) {
			a.send(message{})
		}
	}()
	answer, err := a.carryOut(ctx, r)
	if answer.ID = bootID(machine.View); err != nil {
		answer.Failure = describe(err)
	}
	a.send(message{Reply: &answer})
	return nil
}

func describe(err error) string {
	words, facts := steps.Describe(err)
	for _, fact := range facts {
		if fact.Cells[0] == "Error" || fact.Cells[0] == "Fix" {
			words += " " + fact.Cells[1]
		}
	}
	return words
}

func (a *agent) receive(into any) bool {
	for a.input.Scan() {
		if body, ours := strings.CutPrefix(a.input.Text(), marker); ours && json.Unmarshal([]byte(body), into) == nil {
			return true
		}
	}
	return false
}

func encode(value any) string {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // every message is of plain types
	}
	return marker + string(body) + "\n"
}

func (a *agent) send(m message) {
	a.sending.Lock()
	defer a.sending.Unlock()
	if _, err := io.WriteString(a.out, encode(m)); err != nil {
		a.stop()
	}
}

func (a *agent) carryOut(ctx context.Context, r request) (answer reply, err error) {
	view := a.machine.View
	switch r.Task {
	case taskSurvey:
		if !a.machine.Privileged() {
			_, err := host.Output(ctx, a.machine, host.Command{Args: []string{"sudo", "-n", "true"}})
			answer.NeedsPassword = err != nil
		}
		for _, address := range view.Addresses() {
			answer.Addresses = append(answer.Addresses, address.Prefix)
		}
		answer.Cloud = hw.AssignsAddresses(view)
	case taskPlan, taskApply:
		return a.walk(ctx, r)
	case taskSubnets:
		answer.Ports, answer.RunsManager = surveySubnets(ctx, view)
	case taskReboot:
		a.send(message{Reply: &reply{}}) // there may be no time for it afterwards
		_, err = host.Output(ctx, a.machine, host.Command{Args: []string{"reboot"}, Steadfast: true})
	case taskDoctor:
		if r.Root != "" {
			if view, err = host.Root(r.Root); err != nil {
				return answer, err
			}
		}
		survey := hw.NewSurvey(view)
		answer.Findings, answer.Traits = steps.Diagnose(ctx, survey, nil), traits(ctx, survey)
	case taskRelay:
		a.relay(ctx)
	default:
		err = fmt.Errorf("unknown task %q", r.Task)
	}
	return answer, err
}

func (a *agent) walk(ctx context.Context, r request) (reply, error) {
	setup := steps.Setup{View: a.machine.View, Front: a, Answers: steps.Answers{}, Only: r.Only, Skip: r.Skip, Accepted: r.Accept, Repair: r.Repair, Led: true}
	maps.Copy(setup.Answers, r.Answers)
	maps.Copy(setup.Answers, r.Own[bootID(a.machine.View)])
	// What was built has been copied to beside this program.
	setup.Answers.Relocate(func(file string) string { return path.Join(path.Dir(host.SelfPath()), file) })
	if r.Task == taskApply {
		setup.Machine = a.machine
	}
	outcome, err := steps.Walk(ctx, setup)
	answer := reply{Previews: outcome.Previews, Pending: outcome.Pending, Changed: outcome.Changed, Reboot: outcome.Reboot}
	if finding, ok := errors.AsType[*check.Finding](outcome.Failure); ok && finding.Code == "setup.risk-not-accepted" {
		return answer, fmt.Errorf("it needs --accept %s: %s", finding.Subject, finding.Why)
	}
	return answer, cmp.Or(err, outcome.Failure)
}

// The agent is a front that takes every default, and passes on what it is doing.

func (*agent) Ask(_ context.Context, screen steps.Screen) ([]string, error) {
	return screen.Question.Default, nil
}

func (a *agent) Show(screen steps.Screen) {
	if screen.Work.Done >= 0 && screen.Work.Doing != a.doing {
		a.doing = screen.Work.Doing
		a.send(message{Doing: a.doing})
	}
}

func (*agent) Lend(context.Context, *host.Interactive) error {
	return errors.New("nobody is at this node's terminal")
}
