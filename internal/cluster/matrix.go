package cluster

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/text"
	"rdma-setup/steps"
)

// Among like nodes, a pair is an outlier below this share of the best pairs' bandwidth, or above this many times their latency.
const (
	outlierBandwidth = 0.9
	outlierLatency   = 2.1
)

// PairResult is the measurement of one pair.
type PairResult struct {
	Client    string      `json:"client"`
	Server    string      `json:"server"`
	Gbps      float64     `json:"gbps,omitempty"`
	TypicalUS float64     `json:"typical_us,omitempty"`
	Grade     bench.Grade `json:"grade,omitempty"`
	Outlier   bool        `json:"outlier"`
	Retested  bool        `json:"retested"`
	// Failure is why there is no figure, and Reason why there is a poor one.
	Failure string `json:"failure,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

func (p PairResult) bad() bool { return p.Failure != "" || p.Outlier || p.Grade == bench.Slow }

// Matrix is the measurement of many pairs.
type Matrix []PairResult

// markOutliers compares each pair with the best tenth. Software and cloud devices vary too much for that.
func (m Matrix) markOutliers() {
	var bandwidths, latencies []float64
	judged := func(p PairResult) bool { return p.Failure == "" && p.Grade != bench.Unjudged }
	for _, p := range m {
		if judged(p) {
			bandwidths, latencies = append(bandwidths, p.Gbps), append(latencies, p.TypicalUS)
		}
	}
	slices.Sort(bandwidths)
	slices.Sort(latencies)
	tenth := len(bandwidths) / 10
	for i, p := range m {
		m[i].Outlier = judged(p) && (p.Gbps < outlierBandwidth*bandwidths[len(bandwidths)-1-tenth] || p.TypicalUS > outlierLatency*latencies[tenth])
	}
}

// Blame is a node, or else a pair, that is at fault.
type Blame struct {
	Nodes  []string `json:"nodes"`
	Reason string   `json:"reason"`
}

// Blames lays bad pairs at a node's door when most of its pairs are bad, worst node first. The rest stand as pairs.
func (m Matrix) Blames() []Blame {
	blames, left := []Blame{}, slices.Clone(m)
	for slices.ContainsFunc(left, PairResult.bad) {
		if len(left) > 1 && !slices.ContainsFunc(left, func(p PairResult) bool { return !p.bad() }) {
			return append(blames, Blame{left.nodes(), "Every pair of these is bad, so suspect what they share. " + left[0].why()})
		}
		node, bad, all := left.worstNode()
		if bad < 2 || 2*bad <= all {
			break
		}
		involved := func(p PairResult) bool { return p.Client == node || p.Server == node }
		example := left[slices.IndexFunc(left, func(p PairResult) bool { return involved(p) && p.bad() })]
		blames, left = append(blames, Blame{[]string{node}, fmt.Sprintf("%d of its %d pairs are bad. %s", bad, all, example.why())}), slices.DeleteFunc(left, involved)
	}
	for _, p := range left {
		if p.bad() {
			blames = append(blames, Blame{[]string{p.Client, p.Server}, "Only this pair is bad, so suspect the path between them. " + p.why()})
		}
	}
	return blames
}

func (p PairResult) why() string {
	if p.Failure != "" {
		return p.Failure
	}
	return strings.TrimSpace(fmt.Sprintf("%s to %s: %s Gb/s and %s µs. %s", p.Client, p.Server, text.Figure(p.Gbps), text.Figure(p.TypicalUS), p.Reason))
}

func (m Matrix) nodes() []string {
	seen := map[string]bool{}
	for _, p := range m {
		seen[p.Client], seen[p.Server] = true, true
	}
	return sorted(slices.Collect(maps.Keys(seen)))
}

func (m Matrix) worstNode() (worst string, worstBad, worstAll int) {
	bad, all := map[string]int{}, map[string]int{}
	for _, p := range m {
		for _, node := range []string{p.Client, p.Server} {
			if all[node]++; p.bad() {
				bad[node]++
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(bad)) {
		if ahead := bad[node]*worstAll - worstBad*all[node]; worst == "" || ahead > 0 || ahead == 0 && bad[node] > worstBad {
			worst, worstBad, worstAll = node, bad[node], all[node]
		}
	}
	return worst, worstBad, worstAll
}

// The heat map has room for this many rows and columns on a terminal of 80 by 24.
const mapRows, mapColumns = 11, 56

// heatMap shows each pair twice, so that a bad node makes a cross. A cell that stands for several pairs shows the worst.
func (m Matrix) heatMap(nodes []string) steps.Chart {
	rows, columns := min(len(nodes), mapRows), min(len(nodes), mapColumns)
	chart := steps.Chart{Shape: steps.HeatMap, Title: "Write bandwidth", Unit: "Gb/s", Cells: make([][]steps.Cell, rows)}
	index := map[string]int{}
	for i, node := range nodes {
		if index[node] = i; i*rows/len(nodes) == len(chart.Labels) {
			chart.Cells[len(chart.Labels)], chart.Labels = make([]steps.Cell, columns), append(chart.Labels, node)
		}
	}
	chart.Labels = append(chart.Labels, nodes[len(nodes)-1])
	chart.Slots = len(nodes)
	severity := []steps.Mark{steps.Neutral, steps.Good, steps.Caution, steps.Bad}
	for _, p := range m {
		now := steps.Cell{Mark: steps.Good, Value: p.Gbps}
		if p.Failure != "" {
			now.Mark = steps.Bad
		} else if p.bad() {
			now.Mark = steps.Caution
		}
		a, b := index[p.Client], index[p.Server]
		for _, at := range [][2]int{{a, b}, {b, a}} {
			if cell := &chart.Cells[at[0]*rows/len(nodes)][at[1]*columns/len(nodes)]; slices.Index(severity, now.Mark) > slices.Index(severity, cell.Mark) {
				*cell = now
			}
		}
	}
	return chart
}

// CSV spells the matrix for a spreadsheet, one pair a row.
func (m Matrix) CSV() []byte {
	figure := func(value float64) string {
		if value == 0 {
			return ""
		}
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	records := [][]string{{"client", "server", "gbps", "typical_us", "grade", "outlier", "retested", "failure"}}
	for _, p := range m {
		records = append(records, []string{p.Client, p.Server, figure(p.Gbps), figure(p.TypicalUS), string(p.Grade), strconv.FormatBool(p.Outlier), strconv.FormatBool(p.Retested), p.Failure})
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(records) // a buffer takes everything
	return out.Bytes()
}
