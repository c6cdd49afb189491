package userspace

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"rdma-setup/internal/host"
)

const (
	pingAttempts = 10
	pingDeadline = 30 * time.Second
)

// Ping connects to one of the machine's own addresses through the RDMA connection manager, as most programs do.
func Ping(ctx context.Context, programs host.Programs, address netip.Addr) (err error) {
	ctx, stop := context.WithTimeout(ctx, pingDeadline)
	args := []string{"-a", address.String(), "-C", "1", "-v"}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_, _ = host.Output(ctx, programs, host.Leash(append([]string{"rping", "-s"}, args...))) // the client tells how it went
	}()
	defer func() {
		stop()
		<-served
	}()
	// The server does not say when it listens, and a refused client does it no harm.
	for range pingAttempts {
		var output string
		if output, err = host.Output(ctx, programs, host.Command{Args: append([]string{"rping", "-c"}, args...)}); strings.Contains(output, "ping data") {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
	return cmp.Or(err, errors.New("rping ended without an answer"))
}
