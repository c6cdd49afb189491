package bench

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// TCP is what ordinary networking achieves on a path, as qperf measures it.
type TCP struct {
	Gbps      float64 `json:"gbps"`
	AverageUS float64 `json:"average_us"`
	Output    string  `json:"-"`
}

var (
	tcpBandwidth = lazy.Regexp(`\bbw += +([\d.]+) +bytes/sec`)
	tcpLatency   = lazy.Regexp(`\blatency += +([\d.]+) +ns`)
)

// TCPCommands gives qperf's command lines. They use the RDMA port's own interface, where it has one.
func TCPCommands(path Path) (server, client []string) {
	server = []string{"qperf", "--listen_port", strconv.Itoa(path.tcpPort)}
	return server, append(slices.Clip(server), path.address(true).String(), "--ip_port", strconv.Itoa(path.tcpPort+1), "--unify_units",
		"tcp_bw", "tcp_lat")
}

// MeasureTCP runs qperf. Its client waits for its server by itself.
func MeasureTCP(ctx context.Context, path Path) (result TCP, err error) {
	server, client := TCPCommands(path)
	serving, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan string, 1)
	if path.Server.Typist != nil {
		served <- ""
		if err := path.Server.Typist(ctx, append([]string{"timeout", "300"}, server...)); err != nil {
			return result, err
		}
	} else {
		go func() {
			output, _ := host.Output(serving, path.Server.Programs, lineBuffered(server)) // it ends only by being stopped
			served <- output
		}()
	}
	measuring, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	output, err := host.Output(measuring, path.Client.Programs, lineBuffered(client))
	stop()
	serverOutput := <-served
	result.Output = path.Client.Name + "$ " + host.Quote(client) + "\n" + output
	bandwidth, latency := tcpBandwidth().FindStringSubmatch(output), tcpLatency().FindStringSubmatch(output)
	if bandwidth == nil || latency == nil {
		finding := explain("qperf", path, output, serverOutput, cmp.Or(err, errors.New("it printed no figures")))
		if finding.Code == codeNoPerftest {
			finding.Code, finding.Fix = "bench.qperf-missing", "Run rdma-setup on that node, and tick qperf in its package list."
		}
		return result, cmp.Or[error](ctx.Err(), finding)
	}
	bytesPerSecond, _ := strconv.ParseFloat(bandwidth[1], 64)
	nanoseconds, _ := strconv.ParseFloat(latency[1], 64)
	result.Gbps, result.AverageUS = bytesPerSecond*8/1e9, nanoseconds/1000
	return result, nil
}
