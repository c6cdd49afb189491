package cluster

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/step"
)

const heartbeat = 10 * time.Second

// Agent is this program's side on a node.
type Agent struct {
	Steps   *catalog.Catalog
	Machine *host.Machine
	// Sample stands in for the machine on the tour.
	Sample Sample
	// Lend gives a program the terminal, where the admin sits at this node. It may be nil.
	Lend func(context.Context, *host.Interactive) error

	out     io.Writer
	sending sync.Mutex
	stop    func()
	// refresh is how the last walk has found the repositories, and listener is the search for cables that is under way.
	refresh  change.Refresh
	listener *cabling.Listener
}

// Sample is a made-up machine that answers to the steps' changes.
type Sample interface {
	View() *host.View
	Pretend(name string, actions []change.Action, answers step.Answers) (after *host.View, news []string)
}

// job is one request that an agent is carrying out.
type job struct {
	*Agent
	request
	number  int
	cancel  func()
	answers chan answer
	// shown is the progress that was last sent.
	shown step.Work
}

func (a *Agent) view() *host.View {
	if a.Sample != nil {
		return a.Sample.View()
	}
	return a.Machine.View
}

func bootID(view *host.View) string { return view.Text("/proc/sys/kernel/random/boot_id") }

// Serve carries out the leader's orders until its input ends. It then stops in good order, and leaves nothing running.
func (a *Agent) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a.out, a.stop = out, stop
	a.send(message{Hello: &hello{
		BootID: bootID(a.view()), Root: a.Sample != nil || a.Machine.Privileged(), Fresh: !a.view().Exists(state.Path),
	}})
	orders, jobs := readOrders(ctx, in), map[int]*job{}
	for beat := time.Tick(heartbeat); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-beat:
			a.send(message{})
		case o, open := <-orders:
			switch j := jobs[o.Job]; {
			case !open:
				return nil
			case o.Request != nil:
				jobCtx, cancel := context.WithCancel(ctx)
				j = &job{Agent: a, request: *o.Request, number: o.Job, cancel: cancel, answers: make(chan answer, 1)}
				jobs[o.Job] = j
				running.Go(func() { j.run(jobCtx) })
			case j == nil:
			case o.Answer != nil:
				j.answers <- *o.Answer
			default:
				j.cancel()
			}
		}
	}
}

func readOrders(ctx context.Context, in io.Reader) <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, 16<<20)
		for lines.Scan() {
			var o order
			if !decode(lines.Text(), &o) {
				continue
			}
			select {
			case orders <- o:
			case <-ctx.Done():
				return
			}
		}
	}()
	return orders
}

func (a *Agent) send(m message) {
	a.sending.Lock()
	defer a.sending.Unlock()
	if _, err := io.WriteString(a.out, encode(m)); err != nil {
		a.stop()
	}
}

func (j *job) tell(m message) {
	m.Job = j.number
	j.send(m)
}

func (j *job) run(ctx context.Context) {
	defer j.cancel()
	result, err := j.carryOut(ctx)
	if err != nil {
		result.Failure = describe(err)
	}
	j.tell(message{Reply: &result})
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
