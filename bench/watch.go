package bench

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"rdma-setup/internal/host"
)

// watchConnection notices a filtered port, on which the client would wait for minutes.
func (a *attempt) watchConnection(ctx context.Context, stop context.CancelCauseFunc) {
	const synSent, watched = "02", 30
	waiting := regexp.MustCompile(fmt.Sprintf(`:%04X %s `, a.path.tcpPort, synSent))
	for second, unanswered := 0, 0; second < watched; second++ {
		if !host.Pause(ctx, time.Second) {
			return
		}
		if !waiting.MatchString(a.path.Client.View.Text("/proc/net/tcp")) {
			unanswered = 0
			continue
		}
		unanswered++
		if unanswered == unansweredLimit {
			stop(errUnanswered)
		}
	}
}

// answers reports whether a node still runs programs.
func answers(ctx context.Context, node End) bool {
	if node.Typist != nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	answered := make(chan error, 1)
	go func() { answered <- node.Programs.Run(ctx, host.Command{Args: []string{"true"}}, func(string) {}) }()
	select {
	case err := <-answered:
		return err == nil
	case <-ctx.Done():
		return false
	}
}

// A peer is given up after so many beats without a sign of life. They are counted and not timed, so that a stall of this node is not
// blamed on the peer.
const mostMissedBeats = 6

var beat = time.Second

// watchPulse notices a peer that has died. ssh's own keep-alive cannot be as quick: it also runs during a slow login.
func (a *attempt) watchPulse(ctx context.Context, stop context.CancelCauseFunc) {
	a.beatsLeft.Store(int64(silenceLimit / time.Second))
	go func() {
		// It ends only by being stopped, or with the connection, which the server's end reports.
		_ = a.path.Server.Programs.Run(ctx, host.EndWithCaller([]string{"sh", "-c", "while echo; do sleep 1 >/dev/null 2>&1; done"}),
			func(string) { a.beatsLeft.Store(mostMissedBeats) })
	}()
	for host.Pause(ctx, beat) {
		if a.beatsLeft.Add(-1) <= 0 {
			stop(errNoPulse)
		}
	}
}

// notePulse takes data that has moved for a sign of life, since the load can keep a peer from answering ssh.
func (a *attempt) notePulse(rows []Row) {
	if len(rows) == 0 {
		return
	}
	if gbps := rows[len(rows)-1].Gbps; gbps != nil && *gbps > 0 && a.beatsLeft.Load() < mostMissedBeats {
		a.beatsLeft.Store(mostMissedBeats)
	}
}
