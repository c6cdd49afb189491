package userspace

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"rdma-setup/internal/host"
)

const (
	pingAttempts = 3
	pingDeadline = 10 * time.Second
)

// Ping connects to one of the machine's own addresses through the RDMA connection manager, as most programs do.
func Ping(ctx context.Context, programs host.Programs, address netip.Addr) error {
	for range pingAttempts {
		if pingOnce(ctx, programs, address) {
			return nil
		}
	}
	return errors.New("no answer came")
}

// pingOnce goes by what the two ends print: on iWARP, rping may never exit, whether it has succeeded or not.
func pingOnce(ctx context.Context, programs host.Programs, address netip.Addr) (answered bool) {
	ctx, stop := context.WithTimeout(ctx, pingDeadline)
	rping := func(role string, onLine func(string)) {
		rping := []string{"stdbuf", "-oL", "rping", role, "-a", address.String(), "-C", "1", "-v", "-d"}
		_ = programs.Run(ctx, host.EndWithCaller(rping), onLine)
	}
	listening, served := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(served)
		rping("-s", func(line string) {
			if line == "rdma_listen" && len(listening) == 0 {
				listening <- struct{}{}
			}
		})
	}()
	select {
	case <-listening:
		rping("-c", func(line string) {
			if strings.HasPrefix(line, "ping data") {
				answered = true
				stop()
			}
		})
	case <-served:
	}
	stop()
	<-served
	return answered
}
