package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
)

// script stands in for one end. Each run prints the next output, and then ends as its last word says.
type script struct {
	outputs []string
	running int
}

func (s *script) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	if !command.EndsWithCaller {
		return nil // the question whether the node still answers
	}
	output := s.outputs[0]
	s.outputs = s.outputs[1:]
	s.running++
	defer func() { s.running-- }()
	for line := range strings.SplitSeq(output, "\n") {
		onLine(line)
	}
	switch output[strings.LastIndex(output, "\n")+1:] {
	case "waits":
		<-ctx.Done()
		return ctx.Err()
	case "succeeds":
		return nil
	case "is killed":
		return &host.ExitError{Program: "ssh", Status: 137}
	case "is lost":
		return &host.ExitError{Program: "ssh", Status: 255}
	}
	return &host.ExitError{Program: "perftest", Status: 1}
}

const (
	banner   = "* Waiting for client to connect... *\n"
	waiting  = banner + "waits"
	badClock = "Correlation coefficient r^2: 0.7 < 0.9\n"
)

func runScripts(t *testing.T, test Test, servers, clients []string) (Result, error) {
	t.Helper()
	server, client := &script{outputs: servers}, &script{outputs: clients}
	a, b := card("a", "15b3:101b", "", 0, 0, ""), card("b", "15b3:101b", "", 0, 0, "")
	a.Programs, b.Programs = client, server
	result, err := test.Run(t.Context(), pathBetween(t, a, b), func([]Row) {})
	if server.running+client.running+len(server.outputs)+len(client.outputs) != 0 {
		t.Errorf("left running or never run: %+v %+v", server, client)
	}
	return result, err
}

var live = Test{Operation: Write, Options: Options{Seconds: 3}}

func TestAFailedCalibrationIsRetriedAndNeverCounted(t *testing.T) {
	readings := bandwidthHeading + "64 9 0 3.00 1\n" + badClock + "64 9 0 0.00 0\n64 9 0 1.00 1\n64 9 0 2.00 1\n64 9 0 9.00 1\nwaits"
	result, err := runScripts(t, live, []string{waiting, waiting}, []string{badClock, readings})
	if err != nil || len(result.Rows) != 3 || *result.Headline().Gbps != 2 {
		t.Errorf("%+v, %v", result.Rows, err)
	}
}

func TestASweepRepeatsOnlyTheSizeThatWasNotTimed(t *testing.T) {
	result, err := runScripts(t, Test{Operation: Write, Options: Options{Sweep: true}}, []string{waiting, waiting},
		[]string{bandwidthHeading + badClock + "2 9 0 0.00 0\n4 9 0 4.00 1\nsucceeds", bandwidthHeading + "2 9 0 2.00 1\nsucceeds"})
	must := expect.In(t, fmt.Sprintf("%+v, %v", result, err))
	must.NoError(err)
	expect.Equal(must, len(result.Rows), 2)
	expect.Equal(must, *result.Rows[0].Gbps, 2)
	must.Hold(strings.Contains(result.Output, "-n 9 -s 2"))
}

func TestAFailureIsLaidAtTheRightEnd(t *testing.T) {
	for _, c := range []struct {
		server, client, code, end string
	}{
		{"stdbuf: failed to run command 'ib_write_bw'", "", codeNoPerftest, "on b"},
		{banner + "Couldn't allocate MR\nwaits", "Failed to exchange data between server and clients", "userspace.memlock-low", "on b"},
		{banner + "Failed to exchange data between server and clients\nwaits", "Couldn't allocate MR", "userspace.memlock-low", "on a"},
		{banner + "is killed", "waits", "bench.server-died", "on b"},
		{banner + "is lost", "waits", "bench.peer-lost", "b stopped"},
	} {
		var clients []string
		if c.client != "" {
			clients = []string{c.client}
		}
		_, err := runScripts(t, live, []string{c.server}, clients)
		if !hasCode(err, c.code) || !strings.Contains(err.Error(), c.end) {
			t.Errorf("want %s, got %v", c.code, err)
		}
	}
}

func TestRawBandwidthIsWhatArrived(t *testing.T) {
	const mellanox = "/sys/class/infiniband/mlx5_0/device/vendor: 0x15b3\n/sys/class/infiniband/mlx5_0/device/device: " +
		"0x1017\n/sys/class/net/eth0/address: "
	a, b := roce("a", "192.0.2.1", 3, mellanox+"02:00:00:00:00:0a"), roce("b", "192.0.2.2", 3, mellanox+"02:00:00:00:00:0b")
	a.Programs, b.Programs = &script{outputs: []string{bandwidthHeading +
		"64 9 0 9.00 1\nsucceeds"}}, &script{outputs: []string{bandwidthHeading + "64 9 0 4.00 1\nsucceeds"}}
	result, err := Test{Operation: Raw}.Run(t.Context(), pathBetween(t, a, b), func([]Row) {})
	if err != nil || *result.Headline().Gbps != 4 || !strings.Contains(result.Output, "--client -B 02:00:00:00:00:0a -E 02:00:00:00:00:0b") {
		t.Errorf("%+v, %v", result, err)
	}
	_, err = (Test{Operation: Raw}).Run(t.Context(), pathBetween(t, a, roce("b", "192.0.2.2", 3, "")), nil)
	if !Unsupported(err) {
		t.Error(err)
	}
}

func TestACrashCostsOnlyAResultThatWasNotPrinted(t *testing.T) {
	const crash = "Segmentation fault"
	result, err := runScripts(t, Test{Operation: Write, Latency: true}, []string{waiting, waiting},
		[]string{crash, latencyHeading + "2 1000 1 9 1.5 1.7 0.2 3 8\n" + crash})
	if err != nil || *result.Headline().TypicalUS != 1.5 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestAPeerWhosePulseStopsEndsTheTest(t *testing.T) {
	beat = time.Millisecond
	a, b := card("a", "15b3:101b", "", 0, 0, ""), card("b", "15b3:101b", "", 0, 0, "")
	a.Programs, b.Programs, b.MayVanish = frozen(""), frozen(banner), true
	if _, err := live.Run(t.Context(), pathBetween(t, a, b), func([]Row) {}); !hasCode(err, "bench.peer-lost") {
		t.Error(err)
	}
}

// frozen prints one line for every command, and then nothing.
type frozen string

func (f frozen) Run(ctx context.Context, _ host.Command, onLine func(string)) error {
	onLine(string(f))
	<-ctx.Done()
	return ctx.Err()
}

func TestARunThatPrintsNoRowIsNoSuccess(t *testing.T) {
	result, err := runScripts(t, Test{Operation: Write, Latency: true}, []string{waiting}, []string{latencyHeading + "succeeds"})
	if err == nil {
		t.Errorf("%+v", result)
	}
}

func TestDataThatMovesIsASignOfLife(t *testing.T) {
	var a attempt
	for gbps, want := range map[float64]int64{0: 1, 0.01: mostMissedBeats} {
		a.beatsLeft.Store(1)
		a.notePulse([]Row{{Gbps: &gbps}})
		if a.beatsLeft.Load() != want {
			t.Errorf("%v Gb/s leaves %d beats", gbps, a.beatsLeft.Load())
		}
	}
}
