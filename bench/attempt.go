package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

const (
	serverBanner = "Waiting for client"
	silenceLimit = 60 * time.Second
	// lastWords is how long one end may go on after the other has ended.
	lastWords = 500 * time.Millisecond
	// unansweredLimit is how many seconds a connection may wait for its first answer. TCP has tried three times by then.
	unansweredLimit = 4
	answerTime      = 5 * time.Second
)

var (
	errEnough      = errors.New("enough readings")
	errSilent      = errors.New("perftest has printed nothing for a minute")
	errUnanswered  = errors.New("the connection got no answer")
	errNoPulse     = errors.New("the peer has gone silent")
	errServerEnded = errors.New("the server ended early")
)

// attempt is one run of both ends.
type attempt struct {
	Test
	path   Path
	onRows func([]Row)

	table                      Table
	clientOutput, serverOutput strings.Builder
	serverErr                  error
	peerSilent                 bool
	beatsLeft                  atomic.Int64
}

func (a *attempt) run(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	server, client := a.Commands(a.path)
	var ends sync.WaitGroup
	silence := time.AfterFunc(silenceLimit, func() { stop(errSilent) })
	defer silence.Stop()
	listening := make(chan struct{})
	if a.path.Server.Typist != nil {
		silence.Stop()
		if err := a.path.Server.Typist(ctx, server); err != nil {
			return err
		}
		close(listening)
	} else {
		ends.Go(func() { a.serve(ctx, server, sync.OnceFunc(func() { close(listening) }), stop) })
	}
	var err error
	select {
	case <-ctx.Done():
	case <-listening:
		go a.watchConnection(ctx, stop)
		if a.path.Server.MayVanish {
			go a.watchPulse(ctx, stop)
		}
		err = a.measure(ctx, client, silence, stop)
	}
	if a.Operation == Raw && err == nil {
		silence.Reset(answerTime)
		ends.Wait()
	}
	cause := context.Cause(ctx)
	stop(nil)
	if err != nil && cause == nil {
		a.peerSilent = !answers(parent, a.path.Server)
	}
	ends.Wait()
	return a.outcome(cmp.Or(cause, err))
}

// serve runs the server. It takes one connection only, so it cannot be probed: its banner is the sign that it is ready.
func (a *attempt) serve(ctx context.Context, args []string, ready func(), stop context.CancelCauseFunc) {
	announced := false
	err := a.path.Server.Programs.Run(ctx, lineBuffered(args), func(line string) {
		a.serverOutput.WriteString(line + "\n")
		if strings.Contains(line, serverBanner) || a.Operation == Raw && strings.Contains(line, "#bytes") {
			announced = true
			ready()
		}
	})
	if ctx.Err() == nil && (err != nil || !announced) {
		a.serverErr = cmp.Or(err, errServerEnded)
		// The client may spin for ever on a server that has gone, but what it has to say comes at once.
		time.AfterFunc(lastWords, func() { stop(errServerEnded) })
	}
}

func (a *attempt) measure(ctx context.Context, args []string, silence *time.Timer, stop context.CancelCauseFunc) error {
	heard := func() { silence.Reset(silenceLimit) }
	heard()
	// A test of the admin's own length may rightly be silent for long, once it has begun. Huge messages also take long to prepare.
	if a.Readings() == 0 && a.Iterations+a.Seconds+a.Size > 0 {
		heard = func() { silence.Stop() }
		if a.Size > slices.Max(SweepSizes()) {
			silence.Stop()
		}
	}
	return a.path.Client.Programs.Run(ctx, lineBuffered(args), func(line string) {
		if errors.Is(context.Cause(ctx), errEnough) {
			return
		}
		heard()
		a.clientOutput.WriteString(line + "\n")
		if a.table.read(line) {
			a.notePulse(a.table.Rows)
			a.onRows(a.table.Rows)
		}
		if a.Readings() > 0 && (len(a.table.Rows) == a.Readings() || len(a.table.Untimed) > 2*a.Readings()+10) {
			stop(errEnough)
		}
	})
}

func (a *attempt) outcome(err error) error {
	if err != nil && !errors.Is(err, errEnough) && !a.reportedInFull() {
		return err
	}
	// Raw frames are not acknowledged, so only their receiver knows how many arrived.
	if a.Operation == Raw && !a.Latency {
		a.table = Table{}
		for line := range strings.Lines(a.serverOutput.String()) {
			a.table.read(line)
		}
	}
	// The server's figure is half of a bidirectional one.
	untimed := a.Bidirectional && a.Readings() == 0 && strings.Contains(strings.ToLower(a.serverOutput.String()), clockFailure)
	if untimed || !slices.ContainsFunc(a.table.Rows, func(row Row) bool { return row.Iterations > 0 }) {
		return errors.New("perftest ended without moving any data")
	}
	return nil
}

// reportedInFull lets a result stand when perftest fails only afterwards, as it can in taking a connection down.
func (a *attempt) reportedInFull() bool {
	rows := len(a.table.Rows) + len(a.table.Untimed)
	return a.Readings() == 0 && a.Operation != Raw && (rows > 0 && !a.Sweep || rows == len(SweepSizes()))
}

// missedFirstMessage recognises a race in Soft-iWARP. It accepts a connection before it listens to it, and never reads a message
// that arrives in between. Both ends then wait for ever, before the test has begun. A new connection usually works.
// See the order of the steps in siw_accept of Linux 6.1, drivers/infiniband/sw/siw/siw_cm.c.
func (a *attempt) missedFirstMessage(err error) bool {
	server := a.path.Server.device
	return errors.Is(err, errSilent) && a.table.columns == nil && server.IWARP && server.Parent != ""
}

// canTunnel reports whether a handshake that did not get through could go inside ssh instead. On InfiniBand the data passes
// no firewall and needs no IP address, so nothing else stands in the way, and no port has to be opened.
func (a *attempt) canTunnel(err error) bool {
	if !a.path.Server.Port.InfiniBand || a.connectsByCM(a.path) || a.path.Server.Tunnel == nil || a.path.handshake == loopback {
		return false
	}
	return errors.Is(err, errUnanswered) || strings.Contains(a.clientOutput.String(), "Couldn't connect to")
}

// firewallFix names the rule that lets the handshake through. The Network step offers one only on a rail that has an address.
func (a *attempt) firewallFix() string {
	peer, called := a.path.Server.Name, a.path.address(a.connectsByCM(a.path))
	if called == a.path.Server.network.Addr() {
		return "Run rdma-setup on " + peer + ": its Network step offers a narrow firewall rule."
	}
	return fmt.Sprintf("On %s, let %s reach TCP port %d at %s. Or give both nodes an address on the fabric, "+
		"for which the Network step offers a rule.", peer, a.path.Client.Name, a.path.tcpPort, cmp.Or(a.path.Server.Reached, called))
}

func (a *attempt) diagnose(cause error) *check.Finding {
	peer := a.path.Server.Name
	finding := explain(a.Program(), a.path, a.clientOutput.String(), a.serverOutput.String(), cmp.Or(a.serverErr, cause))
	known, _ := match(a.serverOutput.String())
	switch {
	case a.peerSilent || errors.Is(cause, errNoPulse) || host.Lost(a.serverErr):
		return fault("bench.peer-lost", peer, peer+" stopped answering during the test.", "It went down, or the network to it did.",
			"Check that it is up, and that \"ssh "+peer+"\" works.")
	case errors.Is(cause, errUnanswered):
		return fault(codeFirewall, peer, fmt.Sprintf("%s does not answer on TCP port %d.", peer, a.path.tcpPort),
			"The test begins with a connection to that port, and a firewall drops it.", a.firewallFix())
	case killed(a.serverErr) && (known.Code == "" || known.Code == codeClock):
		return fault("bench.server-died", peer, a.Program()+" on "+peer+" was killed during the test.",
			"Somebody stopped it, or it crashed or ran out of memory.", "See \"dmesg\" there, and try again.")
	}
	return finding
}

// killed goes by the status with which a shell reports a signal.
func killed(err error) bool {
	exit, ok := errors.AsType[*host.ExitError](err)
	return ok && exit.Status > 128
}

// lineBuffered keeps perftest from holding its output back until it exits, as it does on a pipe.
func lineBuffered(args []string) host.Command {
	return host.EndWithCaller(append([]string{"stdbuf", "-oL"}, args...))
}
