package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
)

func TestRowsTakeTheirUnitFromTheHeading(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		unit := rapid.SampledFrom([]string{"Gb/sec", "MB/sec", "MiB/sec"}).Draw(t, "unit")
		gap := rapid.StringMatching("[ \t]{1,4}").Draw(t, "gap")
		want := float64(rapid.IntRange(1, 99999).Draw(t, "hundredths")) / 100
		rows := Rows(fmt.Sprintf(" #bytes  #iterations  BW peak[%s]  BW average[%[1]s]  MsgRate[Mpps]\n 65536%s5000%[2]s1.00%[2]s%.2f%[2]s0.1\n----\n", unit, gap, want))
		if unit != "Gb/sec" {
			want *= 0.008388608
		}
		if len(rows) != 1 || rows[0].Bytes != 65536 || math.Abs(*rows[0].Gbps-want) > 1e-9 {
			t.Fatalf("%+v, want %v", rows, want)
		}
	})
}

// roce is a node with one RoCE port, whose IPv4 GID is in the given slot.
func roce(name, address string, slot int, more string) Node {
	const port = "\n/sys/class/infiniband/mlx5_0/ports/1/"
	return Node{Name: name, View: host.FromListing(fmt.Sprintf(port+"state: 4: ACTIVE"+port+"link_layer: Ethernet"+
		port+"gids/0: fe80::1"+port+"gids/%[1]d: ::ffff:%[3]s"+port+"gid_attrs/types/%[1]d: IB/RoCE v1"+
		port+"gids/%[2]d: ::ffff:%[3]s"+port+"gid_attrs/types/%[2]d: RoCE v2\n@ eth0 %[3]s/24\n", slot-1, slot, address) + more)}
}

func TestEachEndGetsItsOwnGIDAndTheServerAFreePort(t *testing.T) {
	path, err := FindPath(roce("a", "192.0.2.1", 3, ""), roce("b", "192.0.2.2", 11, "/proc/net/tcp: 0: 00000000:4853 00000000:0000 0A"))
	if err != nil {
		t.Fatal(err)
	}
	server, client := WriteLatency.Commands(path)
	if host.Quote(server) != "ib_write_lat -d mlx5_0 -F -x 11 -p 18516" || host.Quote(client) != "ib_write_lat -d mlx5_0 -F -x 3 -p 18516 192.0.2.2" {
		t.Error(server, client)
	}
}

func TestAPeerThatCannotTakePartIsExplained(t *testing.T) {
	const port = "\n/sys/class/infiniband/x/ports/1/"
	for listing, code := range map[string]string{
		"":                      "bench.no-device",
		port + "state: 1: DOWN": "network.no-link",
		port + "state: 4: ACTIVE" + port + "link_layer: Ethernet":   "network.no-address",
		port + "state: 4: ACTIVE" + port + "link_layer: InfiniBand": "bench.no-common-transport",
	} {
		_, err := FindPath(roce("a", "192.0.2.1", 3, ""), Node{Name: "b", View: host.FromListing(listing)})
		if finding, ok := errors.AsType[*check.Finding](err); !ok || finding.Code != code {
			t.Errorf("want %s, got %v", code, err)
		}
	}
}

// script stands in for one end. Each run prints the next output; one that ends in "…" then waits to be stopped.
type script struct {
	outputs []string
	running int
}

func (s *script) Run(ctx context.Context, _ host.Command, onLine func(string)) error {
	output := s.outputs[0]
	s.outputs = s.outputs[1:]
	s.running++
	defer func() { s.running-- }()
	for line := range strings.SplitSeq(output, "\n") {
		onLine(line)
	}
	if !strings.HasSuffix(output, "…") {
		return &host.ExitError{Program: "perftest", Status: 1}
	}
	<-ctx.Done()
	return ctx.Err()
}

const (
	banner   = "* Waiting for client to connect... *\n…"
	readings = "#bytes #iterations BW average[Gb/sec]\n64 9 3.00\n64 9 1.00\n64 9 2.00\n64 9 9.00\n…"
)

func runScripts(t *testing.T, server, client *script) (Result, error) {
	t.Helper()
	path := Path{Client: End{Node: Node{Name: "a", Programs: client}}, Server: End{Node: Node{Name: "b", Programs: server}}}
	result, err := Test{Program: "ib_write_bw", Samples: 3}.Run(t.Context(), path, func([]Row) {})
	if server.running+client.running+len(server.outputs)+len(client.outputs) != 0 {
		t.Errorf("left running or never run: %+v %+v", server, client)
	}
	return result, err
}

func TestAFailedCalibrationIsRetried(t *testing.T) {
	result, err := runScripts(t, &script{outputs: []string{banner, banner}}, &script{outputs: []string{"Correlation coefficient r^2: 0.7 < 0.9", readings}})
	if err != nil || len(result.Rows) != 3 || *Median(result.Rows).Gbps != 2 {
		t.Errorf("%+v, %v", result.Rows, err)
	}
}

func TestAServerThatCannotStartIsNamed(t *testing.T) {
	_, err := runScripts(t, &script{outputs: []string{"stdbuf: failed to run command 'ib_write_bw'"}}, &script{})
	if finding, ok := errors.AsType[*check.Finding](err); !ok || finding.Code != "bench.perftest-missing" || !strings.Contains(finding.Observed, "on b") {
		t.Error(err)
	}
}
