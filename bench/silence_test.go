package bench

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

const latencyRow = "2 1000 1 9 1.5 1.7 0.2 3 8"

func softIWARP(name, address string, programs host.Programs) Node {
	const device = "\n/sys/class/infiniband/siw0/"
	return Node{Name: name, Programs: programs, View: host.FromListing(device + "node_type: 4: RNIC" + device + "parent: eth0" +
		device + "ports/1/state: 4: ACTIVE" + device + "ports/1/link_layer: Ethernet\n/sys/class/net/eth0/type: 1\n@ eth0 " + address + "/24\n")}
}

func TestAStalledSoftIWARPConnectionIsMadeAgain(t *testing.T) {
	const measured = latencyHeading + latencyRow + "\nsucceeds"
	for name, c := range map[string]struct {
		clients []string
		works   bool
	}{
		"once":               {[]string{"waits", measured}, true},
		"every time":         {[]string{"waits", "waits", "waits"}, false},
		"after it has begun": {[]string{latencyHeading + "waits"}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, client := &script{outputs: []string{waiting, waiting, waiting}}, &script{outputs: c.clients}
			path := pathBetween(t, softIWARP("a", "192.0.2.1", client), softIWARP("b", "192.0.2.2", server))
			result, err := Test{Operation: Write, Latency: true}.Run(t.Context(), path, func([]Row) {})
			if (err == nil) != c.works || (len(result.Rows) == 1) != c.works || len(client.outputs) != 0 {
				t.Errorf("%s: %+v, %v, with %d runs left", name, result.Rows, err, len(client.outputs))
			}
		})
	}
}

func TestAnAdapterThatStallsIsNotTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := runScripts(t, live, []string{waiting}, []string{"waits"})
		if finding, _ := errors.AsType[*check.Finding](err); !hasCode(err, "bench.failed") || !strings.HasSuffix(finding.Observed, ".") {
			t.Error(err)
		}
	})
}

// slowClient takes its time to prepare a test, and to run it.
type slowClient struct{ preparing, running time.Duration }

func (s slowClient) Run(ctx context.Context, _ host.Command, onLine func(string)) error {
	for i, line := range []string{latencyHeading, latencyRow} {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After([]time.Duration{s.preparing, s.running}[i]):
			onLine(line)
		}
	}
	return nil
}

func TestHowLongATestMayBeSilent(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		client  slowClient
		works   bool
	}{
		"the usual test runs for an hour":    {Options{}, slowClient{running: time.Hour}, false},
		"many iterations run for an hour":    {Options{Iterations: 1e9}, slowClient{running: time.Hour}, true},
		"many iterations never begin":        {Options{Iterations: 1e9}, slowClient{preparing: time.Hour}, false},
		"huge messages take long to prepare": {Options{Size: 1 << 30}, slowClient{preparing: 5 * time.Minute}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := card("a", "15b3:101b", "", 0, 0, ""), card("b", "15b3:101b", "", 0, 0, "")
			a.Programs, b.Programs = c.client, &script{outputs: []string{waiting}}
			_, err := Test{Operation: Write, Latency: true, Options: c.options}.Run(t.Context(), pathBetween(t, a, b), func([]Row) {})
			if (err == nil) != c.works {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
