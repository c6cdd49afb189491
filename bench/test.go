package bench

import (
	"cmp"
	"slices"
	"strconv"
)

// Test is one perftest program with its options.
type Test struct {
	Program string
	// Samples is how many one-second readings to take. With none, perftest ends by itself.
	Samples int
}

// The two tests that prove a set-up.
var (
	WriteBandwidth = Test{Program: "ib_write_bw", Samples: 10}
	WriteLatency   = Test{Program: "ib_write_lat"}
)

// Commands gives the command lines of both ends, as they can be typed by hand.
func (t Test) Commands(path Path) (server, client []string) {
	return t.command(path, path.Server), append(t.command(path, path.Client), path.address.String())
}

func (t Test) command(path Path, end End) []string {
	args := []string{t.Program, "-d", end.Port.Device, "-F"}
	if end.Port.Number != 1 {
		args = append(args, "-i", strconv.Itoa(end.Port.Number))
	}
	if end.gid >= 0 {
		args = append(args, "-x", strconv.Itoa(end.gid))
	}
	if end.iwarp {
		args = append(args, "-R") // iWARP connects only through the RDMA connection manager
	}
	if path.tcpPort != defaultTCPPort {
		args = append(args, "-p", strconv.Itoa(path.tcpPort))
	}
	if path.address.Is6() {
		args = append(args, "--ipv6-addr")
	}
	if t.Samples > 0 {
		args = append(args, "--report_gbits", "--run_infinitely", "-D", "1")
	}
	return args
}

// Median picks the middle one of a run's bandwidth readings, so that the figure is one that perftest printed.
func Median(rows []Row) Row {
	sorted := slices.SortedFunc(slices.Values(rows), func(a, b Row) int { return cmp.Compare(*a.Gbps, *b.Gbps) })
	return sorted[(len(sorted)-1)/2]
}
