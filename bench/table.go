// Package bench runs perftest between two RDMA ports, and reads what it prints.
package bench

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// gbpsPerMiB converts perftest's "MB/sec", which has always meant MiB/s, to decimal Gb/s.
const gbpsPerMiB = (1 << 20) * 8 / 1e9

// Row is one line of a perftest table: a bandwidth or a latency.
type Row struct {
	Bytes      int      `json:"bytes"`
	Iterations int      `json:"iterations"`
	Gbps       *float64 `json:"gbps,omitempty"`
	TypicalUS  *float64 `json:"typical_us,omitempty"`
	P99US      *float64 `json:"p99_us,omitempty"`
}

// table reads rows under the last heading that it saw, since columns and units differ between versions and flags.
type table struct{ columns []string }

var heading = regexp.MustCompile(`#\w+|[\w.%]+(?: [a-z]+)?\s?\[[^\]]*\]|tps average`)

func (t *table) read(line string) (Row, bool) {
	if line := strings.ToLower(strings.TrimSpace(line)); strings.HasPrefix(line, "#bytes") {
		t.columns = heading.FindAllString(line, -1)
		return Row{}, false
	}
	fields := strings.Fields(line)
	if len(fields) != len(t.columns) {
		return Row{}, false
	}
	var row Row
	for i, column := range t.columns {
		value, err := strconv.ParseFloat(fields[i], 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || value < 0 {
			return Row{}, false
		}
		switch column {
		case "#bytes":
			row.Bytes = int(value)
		case "#iterations":
			row.Iterations = int(value)
		case "bw average[gb/sec]":
			row.Gbps = new(value)
		case "bw average[mb/sec]", "bw average[mib/sec]":
			row.Gbps = new(value * gbpsPerMiB)
		case "t_typical[usec]":
			row.TypicalUS = new(value)
		case "99% percentile[usec]":
			row.P99US = new(value)
		}
	}
	return row, row.Gbps != nil || row.TypicalUS != nil
}

// Rows reads every table in perftest's output.
func Rows(output string) []Row {
	var (
		reader table
		rows   []Row
	)
	for line := range strings.Lines(output) {
		if row, ok := reader.read(line); ok {
			rows = append(rows, row)
		}
	}
	return rows
}
