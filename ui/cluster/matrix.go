package cluster

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"

	"rdma-setup/bench"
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
	// Rails has each rail's own figures. Those above are the worst of them.
	Rails        []bench.RailResult `json:"rails,omitempty"`
	TogetherGbps float64            `json:"together_gbps,omitempty"`
	// apart means that the two share no network, which is no failure.
	apart bool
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
		m[i].Outlier = judged(p) &&
			(p.Gbps < outlierBandwidth*bandwidths[len(bandwidths)-1-tenth] || p.TypicalUS > outlierLatency*latencies[tenth])
	}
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
		records = append(records,
			[]string{p.Client, p.Server, figure(p.Gbps), figure(p.TypicalUS), string(p.Grade), strconv.FormatBool(p.Outlier),
				strconv.FormatBool(p.Retested), p.Failure})
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(records) // a buffer takes everything
	return out.Bytes()
}
