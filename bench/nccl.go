package bench

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// This file reads the output of nccl-tests, and of rccl-tests, which prints the same.
// The layout is that of src/util.cu and doc/PERFORMANCE.md in NVIDIA/nccl-tests.

// Collective is one run of such a test.
type Collective struct {
	Rows []CollectiveRow `json:"rows"`
	// Hosts has each node that a rank ran on.
	Hosts []string `json:"hosts"`
	GPUs  int      `json:"gpus"`
	// Wrong means that some of the data arrived wrong, and Finished that the test printed its last line.
	Wrong    bool `json:"wrong"`
	Finished bool `json:"finished"`
	// OverSockets and OverRDMA say what NCCL's own log shows, which it prints only under NCCL_DEBUG=INFO.
	OverSockets bool `json:"over_sockets"`
	OverRDMA    bool `json:"over_rdma"`
}

// CollectiveRow is the result for one size, out of place.
type CollectiveRow struct {
	Bytes int64 `json:"bytes"`
	// BusGBps is in gigabytes a second, and is comparable with the links' speed however many ranks there are.
	BusGBps float64 `json:"bus_gigabytes_per_second"`
}

var (
	rankLine    = lazy.Regexp(`^#\s+Rank\s+(\d+)\s.*?\bon\s+(\S+)\s+device\s`)
	boundsLine  = lazy.Regexp(`^#\s*Out of bounds values\s*:\s*(\d+)`)
	networkLine = lazy.Regexp(`(?:via NET/|Using network )([A-Za-z]+(?: Libfabric)?)`)
)

// ReadCollective reads the last run among some lines. It goes by the heading, since versions and options differ in their columns.
func ReadCollective(lines []string) (c Collective, found bool) {
	var heading []string
	ranks := map[string]bool{}
	for _, line := range lines {
		line = strings.TrimSpace(line)
		words := strings.Fields(strings.TrimPrefix(line, "#"))
		if c.Finished && (slices.Contains(words, "nThread") || slices.Contains(words, "busbw")) {
			c, heading, ranks = Collective{}, nil, map[string]bool{}
		}
		if match := networkLine().FindStringSubmatch(line); match != nil {
			c.OverSockets = c.OverSockets || match[1] == "Socket"
			c.OverRDMA = c.OverRDMA || strings.HasPrefix(match[1], "IB") || strings.HasSuffix(match[1], "Libfabric")
		}
		if match := rankLine().FindStringSubmatch(line); match != nil {
			ranks[match[1]] = true
			if !slices.Contains(c.Hosts, match[2]) {
				c.Hosts = append(c.Hosts, match[2])
			}
		}
		if match := boundsLine().FindStringSubmatch(line); match != nil {
			c.Wrong, c.Finished = match[1] != "0", true
		}
		if slices.Index(words, "busbw") > 0 && words[0] == "size" {
			heading = words
		} else if row, ok := readCollectiveRow(heading, words); ok {
			c.Rows = append(c.Rows, row)
		}
	}
	c.GPUs = len(ranks)
	return c, len(c.Rows) > 0
}

func readCollectiveRow(heading, words []string) (row CollectiveRow, ok bool) {
	column := slices.Index(heading, "busbw")
	if column < 0 || len(words) < len(heading) {
		return row, false
	}
	size, sizeErr := strconv.ParseInt(words[0], 10, 64)
	bus, busErr := strconv.ParseFloat(words[column], 64)
	return CollectiveRow{size, bus}, sizeErr == nil && busErr == nil && size >= 0 && bus >= 0 && !math.IsInf(bus, 0)
}

// Largest is the row to judge by. The test's own average takes in the small sizes, which only measure latency.
func (c Collective) Largest() CollectiveRow {
	return slices.MaxFunc(c.Rows, func(a, b CollectiveRow) int { return cmp.Compare(a.Bytes, b.Bytes) })
}

// Summary gives that row, and where it was measured.
func (c Collective) Summary() string {
	words := text.Figure(c.Largest().BusGBps) + " GB/s of bus bandwidth at " + text.Size(c.Largest().Bytes)
	if c.GPUs > 0 {
		words += ", with " + text.Count(c.GPUs, "GPU") + " on " + text.Count(len(c.Hosts), "node")
	}
	return words
}

// Caveats say what the run does not show.
func (c Collective) Caveats() (caveats []string) {
	if len(c.Hosts) == 1 {
		caveats = append(caveats, "All its ranks were on one node, so it says nothing of the network.")
	}
	if !c.Finished {
		caveats = append(caveats, "It ends before the test's last line, so larger sizes may be missing.")
	}
	return caveats
}

// WrongData is the finding of a run whose own check has failed.
func (c Collective) WrongData() *check.Finding {
	if !c.Wrong {
		return nil
	}
	return &check.Finding{Code: "jobs.failed", Severity: check.Fail, Subject: "NCCL",
		Observed: "nccl-tests found wrong values in the data that arrived.",
		Why:      "Data was damaged between the GPUs. ACS or the IOMMU can do that, and so can a faulty GPU.",
		Fix:      "Run the test on each node alone, and then with NCCL_P2P_DISABLE=1, to see which path it is."}
}
