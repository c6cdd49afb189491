package bench

import (
	"context"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

type printing string

func (p printing) Run(_ context.Context, _ host.Command, onLine func(string)) error {
	for line := range strings.Lines(string(p)) {
		onLine(strings.TrimSuffix(line, "\n"))
	}
	return nil
}

func TestTCPNeedsBothOfQperfsFigures(t *testing.T) {
	const bandwidth, latency = "tcp_bw:\n    bw  =  1250000000 bytes/sec\n", "tcp_lat:\n    latency  =  25000 ns\n"
	for output, want := range map[printing]TCP{bandwidth + latency: {Gbps: 10, AverageUS: 25}, bandwidth: {}, "failed to connect": {}} {
		client, server := roce("a", "192.0.2.1", 3, ""), roce("b", "192.0.2.2", 3, "")
		client.Programs, server.Programs = output, printing("")
		got, err := MeasureTCP(t.Context(), pathBetween(t, client, server))
		if got.Gbps != want.Gbps || got.AverageUS != want.AverageUS || (err == nil) != (want.Gbps > 0) {
			t.Errorf("of %q got %+v and %v, want %+v", output, got, err, want)
		}
	}
}
