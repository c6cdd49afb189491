package userspace

import (
	"context"
	"net/netip"
	"slices"
	"testing"

	"rdma-setup/internal/host"
)

// ends stands in for both ends of rping, of which the server waits to be stopped.
type ends struct{ server, client string }

func (e ends) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	if slices.Contains(command.Args[4:], "-c") {
		onLine(e.client)
		return nil
	}
	onLine(e.server)
	if e.server == "rdma_listen" {
		<-ctx.Done()
	}
	return nil
}

func TestOnlyDataThatCameBackCountsAsAPing(t *testing.T) {
	for name, c := range map[string]struct {
		ends
		want bool
	}{
		"an answer":            {ends{"rdma_listen", "ping data: rdma-ping-0"}, true},
		"a refused connection": {ends{"rdma_listen", "cma event RDMA_CM_EVENT_REJECTED"}, false},
		"no listener":          {ends{"rdma_bind_addr: No such device", "ping data: from another server"}, false},
	} {
		if err := Ping(t.Context(), c.ends, netip.MustParseAddr("192.0.2.1")); (err == nil) != c.want {
			t.Errorf("%s: got %v, want success to be %v", name, err, c.want)
		}
	}
}
