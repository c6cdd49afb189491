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
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui/report"
)

const heartbeat = 3 * time.Second

// agent is this program's side on a node.
type agent struct {
	steps   *catalog.Catalog
	machine *host.Machine
	input   *bufio.Scanner
	out     io.Writer
	sending sync.Mutex
	stop    func()
	// doing and done are the progress that was last sent.
	doing string
	done  float64
}

func bootID(view *host.View) string { return view.Text("/proc/sys/kernel/random/boot_id") }

// Serve carries out one request from the node that leads. It stops in good order when that one has gone.
func Serve(ctx context.Context, steps *catalog.Catalog, machine *host.Machine, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a := &agent{steps: steps, machine: machine, input: bufio.NewScanner(in), out: out, stop: stop}
	a.input.Buffer(nil, 16<<20)
	var r request
	if !a.receive(&r) {
		return errors.New("this is how \"rdma-setup cluster\" talks to a node, and no request came")
	}
	go func() {
		for host.Pause(ctx, heartbeat) {
			a.send(message{})
		}
	}()
	answer, err := a.carryOut(ctx, r)
	answer.ID = bootID(machine.View)
	if err != nil {
		answer.Failure = describe(err)
	}
	a.send(message{Reply: &answer})
	return nil
}

// describe words an error in one paragraph: what happened, and what to do about it.
func describe(err error) string {
	sentences := []string{text.Sentence(err.Error())}
	if finding, ok := errors.AsType[*check.Finding](err); ok {
		sentences = []string{finding.Observed, finding.Fix}
	} else if failure, ok := errors.AsType[*change.Failure](err); ok {
		sentences = append(sentences, failure.Cause.Error())
	}
	return strings.TrimSpace(strings.Join(append(sentences, change.Advice(err)), " "))
}

func (a *agent) receive(into any) bool {
	for a.input.Scan() {
		if decode(a.input.Text(), into) {
			return true
		}
	}
	return false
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
	if r.Root != "" {
		if view, err = host.Root(r.Root); err != nil {
			return answer, err
		}
		var tooLarge error
		view.OnTooLarge(func(cause error) { tooLarge = cause })
		defer func() { err = cmp.Or(tooLarge, err) }()
	}
	if r.NoSweeps {
		view = host.WithoutSweeps(view, func() { answer.WouldSweep = true })
	}
	switch r.Task {
	case taskSurvey:
		if !a.machine.Privileged() {
			_, err := host.Output(ctx, a.machine, host.Command{Args: []string{"sudo", "-n", "true"}})
			answer.NeedsPassword = err != nil
		}
		for _, address := range view.Addresses() {
			answer.Addresses = append(answer.Addresses, address.Prefix)
		}
		answer.Cloud, answer.GPUs = hw.AssignsAddresses(view), walk.Survey(a.steps, view).GPUPairs()
	case taskPlan, taskApply:
		return a.walk(ctx, r)
	case taskPlanUndo:
		answer.Previews, err = undo.Preview(ctx, undo.Options{Steps: a.steps, Machine: a.machine}, r.Runs)
	case taskUndo:
		return a.undo(ctx, r)
	case taskPlacement:
		placed := a.steps.Steps[a.steps.Index(r.Only[0])]
		survey := walk.Survey(a.steps, host.Confine(view, placed.Queries, nil))
		answer.Report, err = json.Marshal(placed.Cluster.Placement.Survey(ctx, survey))
	case taskReboot:
		a.send(message{Reply: &reply{}}) // there may be no time for it afterwards
		_, err = host.Output(ctx, a.machine, host.Command{Args: []string{"reboot"}, Uninterruptible: true})
	case taskDoctor:
		survey := hw.NewSurvey(host.Confine(view, a.steps.Queries(), nil))
		result := doctor.Diagnose(ctx, a.steps, survey, nil, r.Answers)
		answer.Findings, answer.Unexamined, err = result.Findings, result.Unexamined, doctor.CheckExaminable(survey, result)
		answer.Traits = traits(ctx, survey)
		answer.PortGUIDs = fabric.SweptPorts(ctx, survey)
	case taskStatus:
		answer.Ports = fabric.Overview(walk.Survey(a.steps, view))
	case taskFirmware:
		answer.Firmware = hw.NewSurvey(view).Firmware(ctx)
	case taskReport:
		answer.Node = new(report.Collect(ctx, a.steps, host.Allow(view, a.steps.Queries()...), change.ResultDir(a.machine)))
	case taskWatch:
		a.watch(ctx, view, r)
	case taskRelay:
		a.relay(ctx)
	default:
		err = fmt.Errorf("unknown task %q", r.Task)
	}
	return answer, err
}

func (a *agent) walk(ctx context.Context, r request) (reply, error) {
	options := walk.Options{
		Steps: a.steps, View: a.machine.View, Front: a, Remote: true,
		Answers: step.Answers{}, Only: r.Only, Skip: r.Skip, Accepted: r.Accept, Repair: r.Repair,
	}
	maps.Copy(options.Answers, r.Answers)
	maps.Copy(options.Answers, r.Own[bootID(a.machine.View)])
	// What was built has been copied to beside this program.
	answers.Relocate(a.steps, options.Answers, func(file string) string { return path.Join(path.Dir(host.SelfPath()), file) })
	if r.Task == taskApply {
		options.Machine = a.machine
	}
	outcome, err := walk.Run(ctx, options)
	answer := reply{Previews: outcome.Previews, Pending: outcome.Pending, Changed: outcome.Changed, Reboot: outcome.Reboot}
	if outcome.Changed > 0 {
		if runs, _ := undo.Runs(a.machine); len(runs) > 0 { // without its ID, only an undo from afar is lost
			answer.Run = runs[0].ID
		}
	}
	finding, ok := errors.AsType[*check.Finding](outcome.Failure)
	if ok && finding.Code == catalog.RiskNotAccepted.Code {
		return answer, fmt.Errorf("it needs --accept %s: %s", finding.Subject, finding.Why)
	}
	return answer, cmp.Or(err, outcome.Failure)
}

// The agent is a front that takes every default, and passes on what it is doing.

func (*agent) Ask(_ context.Context, screen step.Screen) ([]string, error) {
	return screen.Question.Default, nil
}

func (a *agent) Show(screen step.Screen) {
	const worthSending = 0.05
	if screen.Work.Done < 0 {
		return
	}
	done := 0.0 // tidying up after an earlier run comes before the steps
	if len(screen.Trail) > 0 {
		done = (float64(screen.Current) + screen.Work.Done) / float64(len(screen.Trail))
	}
	switch {
	case screen.Work.Doing != a.doing:
		a.send(message{Doing: screen.Work.Doing, Done: done})
	case done >= a.done+worthSending:
		a.send(message{Done: done})
	default:
		return
	}
	a.doing, a.done = screen.Work.Doing, done
}

func (*agent) Lend(context.Context, *host.Interactive) error {
	return errors.New("nobody is at this node's terminal")
}
