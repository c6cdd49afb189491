package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

const stoppedAnswering = "It stopped answering."

// session is the leader's end of a running agent. It lasts for as long as the program that carries it, such as ssh,
// whose own keep-alive tells a dead node from a busy one.
type session struct {
	hello
	orders *os.File
	cancel func()
	// greeted is closed when the agent has said hello, and ended when its program is over.
	greeted, ended chan struct{}
	password       string
	// isHere means that the agent runs on this node, which is never given up on.
	isHere bool

	mutex   sync.Mutex
	jobs    map[int]func(message)
	lastJob int
	// lacking is the node's word that it needs our files, and said is all that it has printed besides messages.
	lacking message
	said    string
	prompts int
	// leader and reached are the addresses at the two ends of ssh.
	leader, reached netip.Addr
}

// carrier runs an agent with the given input, and hands over each line of its output.
type carrier func(ctx context.Context, input io.Reader, onLine func(string)) error

// startSession returns once the agent has said hello, or has failed to start.
func startSession(ctx context.Context, carry carrier, password string) (*session, error) {
	// A pipe of the system's goes straight to the program, which so can end without waiting for our next order.
	input, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &session{orders: orders, cancel: cancel, password: password,
		greeted: make(chan struct{}), ended: make(chan struct{}), jobs: map[int]func(message){}}
	go func() {
		defer close(s.ended)
		defer input.Close()
		err := carry(lasting, input, s.take)
		if _, exited := errors.AsType[*host.ExitError](err); err != nil && !exited && lasting.Err() == nil {
			s.take(text.Sentence(err.Error()))
		}
	}()
	select {
	case <-s.greeted:
	case <-s.ended:
	case <-ctx.Done():
		cancel()
		s.close()
	}
	return s, ctx.Err()
}

func (s *session) take(line string) {
	const mostKept = 2000
	var m message
	isMessage := decode(line, &m)
	s.mutex.Lock()
	onMessage := s.jobs[m.Job]
	switch {
	case !isMessage && len(s.said) < mostKept:
		s.said += line + "\n"
	case m.Hello != nil:
		s.hello, s.said = *m.Hello, ""
		close(s.greeted)
	case len(strings.Fields(m.Connection)) == 4:
		s.leader, _ = netip.ParseAddr(strings.Fields(m.Connection)[0])
		s.reached, _ = netip.ParseAddr(strings.Fields(m.Connection)[2])
	case m.Needs != "":
		s.lacking = m
	case m.Sudo && s.prompts == 0:
		s.prompts++
		_, _ = io.WriteString(s.orders, s.password+"\n") // if sudo has gone, its last words say why
	case m.Sudo:
		s.said += wrongPassword
		_ = s.orders.Close()
	}
	s.mutex.Unlock()
	if onMessage != nil {
		onMessage(m)
	}
}

func (s *session) lost() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// lastWords is what the node has printed that was no message.
func (s *session) lastWords() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.said
}

// patience is how long another node is given to stop, before it is left to do that alone.
func (s *session) patience() <-chan time.Time {
	if s.isHere {
		return nil
	}
	return time.After(5 * time.Second)
}

func (s *session) close() {
	_ = s.orders.Close() // which ends the agent
	select {
	case <-s.ended:
	case <-s.patience():
	}
	s.cancel()
}

func (s *session) send(o order) {
	_, _ = io.WriteString(s.orders, encode(o)) // a node that has gone shows by the end of its session
}

// errLost reads as ssh's own failure would.
var errLost = &host.ExitError{Program: "ssh", Status: 255, Output: "the node has stopped answering"}

// do has the node carry out a request, and passes on its other messages. After a cancel it still waits a moment for the end.
func (s *session) do(ctx context.Context, r request, onMessage func(message)) (reply, error) {
	replies := make(chan reply, 2) // a reboot replies twice
	s.mutex.Lock()
	s.lastJob++
	number := s.lastJob
	s.jobs[number] = func(m message) {
		if m.Reply != nil {
			replies <- *m.Reply
		} else if onMessage != nil {
			onMessage(m)
		}
	}
	s.mutex.Unlock()
	defer func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.jobs, number)
	}()
	s.send(order{Job: number, Request: &r})
	var giveUp <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case result := <-replies:
			return result, ctx.Err()
		case <-s.ended:
			if len(replies) == 0 {
				return reply{}, cmp.Or[error](ctx.Err(), errLost)
			}
		case <-cancelled:
			s.send(order{Job: number})
			cancelled, giveUp = nil, s.patience()
		case <-giveUp:
			return reply{}, ctx.Err()
		}
	}
}

// Run has the agent run a program. So the nodes need no ssh between them, and a pair is measured by the same code as two machines are.
func (s *session) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	result, err := s.do(ctx, request{Task: taskRun, Args: command.Args, EndsWithCaller: command.EndsWithCaller}, func(m message) {
		for _, line := range m.Lines {
			onLine(line)
		}
	})
	if err == nil && result.Status != 0 {
		return &host.ExitError{Program: command.Args[0], Status: result.Status}
	}
	return err
}
