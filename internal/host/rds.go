package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// PingRDS sends a message over RDS's RDMA transport to a kernel that answers it, and returns the time until the answer.
func (m *Machine) PingRDS(ctx context.Context, from, to netip.Addr) (time.Duration, error) {
	const transportOption, overRDMA = 8, 0
	socket, err := unix.Socket(unix.AF_RDS, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, fmt.Errorf("open an RDS socket: %w", err)
	}
	defer unix.Close(socket)
	// Left to itself, RDS would take TCP where it finds no RDMA device.
	if err := errors.Join(unix.SetsockoptInt(socket, unix.SOL_RDS, transportOption, overRDMA),
		unix.Bind(socket, &unix.SockaddrInet4{Addr: from.As4()})); err != nil {
		return 0, fmt.Errorf("bind RDS to the RDMA device at %s: %w", from, err)
	}
	var took time.Duration
	for range 2 { // the first one also makes the connection
		start := time.Now()
		// Port 0 is the kernel's own echo.
		if err := unix.Sendto(socket, nil, 0, &unix.SockaddrInet4{Addr: to.As4()}); err != nil {
			return 0, fmt.Errorf("send to %s: %w", to, err)
		}
		for {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}, 200) // the read says what came of it
			if _, _, err := unix.Recvfrom(socket, nil, unix.MSG_DONTWAIT); err == nil {
				break
			}
			if ctx.Err() != nil {
				return 0, fmt.Errorf("%s did not answer", to)
			}
		}
		took = time.Since(start)
	}
	return took, nil
}
