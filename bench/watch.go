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

var pulseLimit = 6 * time.Second

// watchPulse notices a peer that has died. ssh's own keep-alive cannot be as quick: it also runs during a slow login.
func watchPulse(ctx context.Context, peer host.Programs, stop context.CancelCauseFunc) {
	missed := time.AfterFunc(silenceLimit, func() { stop(errNoPulse) })
	defer missed.Stop()
	// It ends only by being stopped, or with the connection, which the server's end reports.
	_ = peer.Run(ctx, host.EndWithCaller([]string{"sh", "-c", "while echo; do sleep 1 >/dev/null 2>&1; done"}),
		func(string) { missed.Reset(pulseLimit) })
}
