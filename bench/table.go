// Package bench runs perftest between two RDMA ports, reads what it prints, and judges the result.
package bench

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
)

// gbpsPerMiB converts perftest's "MB/sec", which has always meant MiB/s, to decimal Gb/s.
const gbpsPerMiB = (1 << 20) * 8 / 1e9

// Row is one line of a perftest table: a bandwidth or a latency. A figure that the table lacks is nil.
type Row struct {
	Program    string   `json:"program,omitempty"`
	Bytes      int      `json:"bytes"`
	Iterations int      `json:"iterations"`
	Gbps       *float64 `json:"gbps,omitempty"`
	// TypicalUS is the median. A test that runs for a duration prints none, and there it repeats the average.
	TypicalUS *float64 `json:"typical_us,omitempty"`
	AverageUS *float64 `json:"average_us,omitempty"`
	P99US     *float64 `json:"p99_us,omitempty"`
	P999US    *float64 `json:"p99_9_us,omitempty"`
	// TypicalCycles takes the place of the times in a report of processor cycles.
	TypicalCycles *float64 `json:"typical_cycles,omitempty"`
}

// Figure is the row's main figure, with its unit.
func (r Row) Figure() (value float64, unit string) {
	switch {
	case r.Gbps != nil:
		return *r.Gbps, "Gb/s"
	case r.TypicalCycles != nil:
		return *r.TypicalCycles, "cycles"
	}
	return *r.TypicalUS, "µs"
}

// Table is what has been read of perftest's output.
type Table struct {
	Rows []Row
	// Times holds every message's latency in the last table, where perftest listed them.
	Times []float64
	// Untimed lists the sizes of the rows that were left out because perftest had failed to time its clock.
	Untimed []int
	// Unread lists the numbers of the lines that start like a row, and are none.
	Unread []int
	MTU    int

	lines       int
	program     string
	columns     []string // of the last heading: they differ between versions and flags
	labels      int      // words that pdsh, clush or a logger has put before each line
	cycles      bool
	clockFailed bool
}

var (
	heading   = lazy.Regexp(`#\w+|(?:bw |msgrate )?[\w.%]+(?: percentile)?\s?\[[^\]]*\]|tps average`)
	title     = lazy.Regexp(`(?:rdma_)?(write|read|send|atomic)\S*(?: \w+){0,3} (bw|latency) test`)
	mtuLine   = lazy.Regexp(`\bmtu ?: (\d+)`)
	timeLine  = lazy.Regexp(`(?:^| )\d+, ([\d.e+]+)$`)
	looksLike = lazy.Regexp(`^\d+ \d+\b`)
)

// read takes the next line, and reports whether it was a row.
func (t *Table) read(line string) bool {
	t.lines++
	fields := strings.Fields(strings.ToLower(line))
	line = strings.Join(fields, " ")
	if before, _, isHeading := strings.Cut(line, "#bytes"); isHeading {
		t.columns, t.labels = heading().FindAllString(line[len(before):], -1), len(strings.Fields(before))
		return false
	}
	if t.remark(line) || len(fields) <= t.labels {
		return false
	}
	row, ok := t.row(fields[t.labels:])
	switch {
	case t.clockFailed && row.Bytes > 0:
		// Told not to mind the clock, perftest goes on and prints zeros.
		t.Untimed, t.clockFailed = append(t.Untimed, row.Bytes), false
		return false
	case ok:
		t.Rows = append(t.Rows, row)
	case looksLike().MatchString(strings.Join(fields[t.labels:], " ")):
		t.Unread = append(t.Unread, t.lines)
	}
	return ok
}

// remark takes a line that says something about the rows to come.
func (t *Table) remark(line string) bool {
	switch {
	case strings.Contains(line, ", "):
		if strings.Contains(line, "#, ") {
			t.Times, t.cycles = nil, t.cycles || strings.HasSuffix(line, "cycles")
		} else if match := timeLine().FindStringSubmatch(line); match != nil {
			if value, err := strconv.ParseFloat(match[1], 64); err == nil {
				t.Times = append(t.Times, value)
			}
		}
	case strings.Contains(line, clockFailure):
		t.clockFailed = true
	case strings.Contains(line, " test"):
		if match := title().FindStringSubmatch(line); match != nil {
			t.program, t.clockFailed, t.Times = Test{Operation: match[1], Latency: match[2] == "latency"}.Program(), false, nil
		}
	case strings.Contains(line, "mtu"):
		if match := mtuLine().FindStringSubmatch(line); match != nil {
			t.MTU, _ = strconv.Atoi(match[1])
		}
	default:
		return false
	}
	return true
}

func (t *Table) row(fields []string) (row Row, ok bool) {
	row.Program = t.program
	if len(fields) != len(t.columns) {
		return row, false
	}
	for i, column := range t.columns {
		if strings.HasPrefix(column, "t_stdev") {
			continue // perftest's sum of squares overflows on large times, and it prints "-nan"
		}
		value, err := strconv.ParseFloat(fields[i], 64)
		if err != nil || math.IsNaN(value) || value < 0 || value > 1e15 || column[0] == '#' && value != math.Trunc(value) {
			return row, false
		}
		switch strings.ReplaceAll(column, " [", "[") {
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
		case "t_avg[usec]":
			row.AverageUS = new(value)
		case "99% percentile[usec]":
			row.P99US = new(value)
		case "99.9% percentile[usec]":
			row.P999US = new(value)
		}
	}
	if row.TypicalUS == nil {
		row.TypicalUS = row.AverageUS
	}
	ok = row.Gbps != nil || row.TypicalUS != nil
	// The heading says usec even over cycles.
	if t.cycles && row.TypicalUS != nil {
		row = Row{Program: row.Program, Bytes: row.Bytes, Iterations: row.Iterations, TypicalCycles: row.TypicalUS}
	}
	return row, ok
}

// median picks the middle one of a run's readings, so that the figure is one that perftest printed.
func median(rows []Row) Row {
	sorted := slices.SortedFunc(slices.Values(rows), func(a, b Row) int {
		x, _ := a.Figure()
		y, _ := b.Figure()
		return cmp.Compare(x, y)
	})
	middle := sorted[(len(sorted)-1)/2]
	// A link that moves data in bursts has nothing in most readings. Their mean says what it carried.
	if middle.Gbps != nil && *middle.Gbps == 0 {
		sum := 0.0
		for _, row := range rows {
			sum += *row.Gbps
		}
		middle.Gbps = new(sum / float64(len(rows)))
	}
	return middle
}
